//! `castellan setup`: Castellan's entry in an MCP client's configuration. It never holds a secret.

mod clients;
mod entry;
mod launch;

use std::error::Error;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use castellan_policy::redact::Redactor;
use clap::{ArgMatches, Command};
use serde_json::Value;

use self::clients::Client;
use self::entry::Entry;
use super::edit::TextFile;
use super::{Outcome, load_config, note, print, variable};
use crate::config::directories::{Directories, Platform};
use crate::config::http::TokenError;
use crate::config::{Config, Flags};

#[derive(clap::Args)]
pub struct Arguments {
    #[arg(ignore_case = true)]
    client: Client,
    /// Merge the entry into the client's file, keeping a backup, instead of printing it
    #[arg(long)]
    write: bool,
    /// The client's file, such as a project's own [default: the one for all your projects]
    #[arg(long, value_name = "FILE")]
    file: Option<PathBuf>,
    /// Drop the flags that the entry has now. Its variables and other settings stay
    #[arg(long, requires = "write")]
    reset: bool,
}

pub fn setup(flags: &Flags, demo: bool, arguments: Arguments, command: &Command, matches: &ArgMatches) -> Outcome {
    let Arguments { client, write, file, reset } = arguments;
    let directories = Directories::new(&variable, Platform::CURRENT);
    let given = launch::flags(command, matches, &directories)?;
    // A client shows little of why a server did not start, so a mistake is better found now.
    let config = match demo && flags.config.is_none() {
        true => super::with_tools_checked(Config::load_without_file(flags, &variable)?)?,
        false => load_config(flags)?,
    };
    let mut variables = config.variables(&variable);
    if flags.http.attach.is_some() {
        if let Err(pasted @ TokenError::NotAName(_)) = flags.http.attach_token(&variable) {
            return Err(pasted.into());
        }
        variables.push(flags.http.attach_variable().to_owned());
    }
    let redactor = Redactor::new(config.secrets());
    if given.iter().flatten().any(|word| word.contains("://") && redactor.redact(word) != *word) {
        return Err("a URL among the flags holds a secret, which an entry must not; pass it in a variable".into());
    }
    let file = match file {
        Some(file) => directories.resolve(&file).map_err(|problem| format!("--file {problem}"))?,
        None => {
            client.file(&variable, Platform::CURRENT).ok_or("HOME is not set; name the client's file with --file")?
        }
    };
    let (program, copied) = launch::program(&directories)?;
    if copied {
        note(format_args!("A package runner's cache does not last, so this program was copied to {program}."));
    }
    let entry = Entry { client, program, flags: given, variables, reset };
    let content = match write {
        true => merge(&entry, &file).map_err(|cause| format!("{} was left as it is: {cause}", file.display()))?,
        false => show(&entry, &file)?,
    };

    for name in entry::predecessors(client, &content) {
        note(format_args!(
            "The entry {name} still starts jumpserver-mcp, whose tools have the same names. Move its variables to \
             the entry {:?} and remove it; `castellan import` brings over its data.",
            entry::NAME
        ));
    }
    if !demo {
        advise(&entry, &config);
    }
    Ok(ExitCode::SUCCESS)
}

/// Prints the entry alone, and gives what the client's file holds, if it can be read.
fn show(entry: &Entry, file: &Path) -> Result<Value, Box<dyn Error>> {
    let mut document = entry.client.parse("")?;
    entry.merge_into(document.as_mut())?;
    print(document.text().trim())?;
    note(format_args!("Add this to {}, or run the same command with --write.", file.display()));
    let existing = TextFile::read(file).ok().and_then(|file| entry.client.parse(file.text()).ok());
    Ok(existing.map(|document| document.value()).unwrap_or_default())
}

/// Gives what the file holds afterwards.
fn merge(entry: &Entry, path: &Path) -> Result<Value, Box<dyn Error>> {
    let file = TextFile::read(path)?;
    let mut document = entry.client.parse(file.text())?;
    let before = document.value();
    let kept = entry.merge_into(document.as_mut())?;
    let after = document.value();
    if after == before {
        note(format_args!("{} has this entry already.", path.display()));
    } else {
        let text = document.text();
        if entry.client.parse(&text).map(|written| written.value()).as_ref() != Ok(&after) {
            return Err("the entry does not fit its layout; run this without --write and add it by hand".into());
        }
        let backup = file.replace(&text)?;
        note(format_args!("Wrote the entry to {}. Restart {} to use it.", path.display(), entry.client.name()));
        backup.iter().for_each(|backup| note(format_args!("The file as it was is in {}.", backup.display())));
    }
    if entry.is_switched_off(&after) {
        note("The entry is switched off in that file, and was left so.");
    }
    if !kept.is_empty() {
        let kept = Redactor::default().redact(&kept.join(" ")).to_string();
        note(format_args!("Kept from the entry, unless you add --reset: {kept}"));
    }
    Ok(after)
}

fn advise(entry: &Entry, config: &Config) {
    // A desktop session usually has these itself.
    let is_ours = |name: &&str| !name.starts_with("XDG_") && *name != "SSH_AUTH_SOCK";
    let names = entry.variables.iter().map(String::as_str).filter(is_ours);
    let set_here: Vec<&str> = names.filter(|name| variable(name).is_some()).collect();
    if !entry.client.runs_in_a_terminal() && !set_here.is_empty() {
        note(format_args!(
            "{} may not see this shell's variables. Add those it needs to the entry's \"env\": {}.",
            entry.client.name(),
            set_here.join(", ")
        ));
    }
    if config.host.is_some() || entry.flags.is_empty() {
        note(
            "The bastion's password is never written to the entry: set JUMPSERVER_PASSWORD, or once the client is \
             running, save an account in `castellan console`.",
        );
    }
    let flags = if entry.flags.is_empty() { "" } else { ", given the same flags," };
    note(format_args!("Settings go in {}. `castellan doctor`{flags} checks them.", config.file_hint.display()));
}
