//! `castellan setup`: Castellan's entry in an MCP client's configuration. It never holds a secret.

mod advice;
mod clients;
mod entry;
mod launch;

use std::error::Error;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use castellan_policy::redact::Redactor;
use clap::{ArgMatches, Command, Parser};
use serde_json::Value;

pub use self::clients::Client;
pub use self::entry::name_of;
use self::entry::{CommandLine, Entry};
pub use self::launch::{Flag, flags as given_flags};
use super::edit::TextFile;
use super::{Cli, Outcome, note, print, variable};
use crate::config::directories::{Directories, Platform};
use crate::config::http::TokenError;
use crate::config::{Config, ConfigError, Env, Flags, Source, Variables};
use crate::login::Login;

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
    /// Drop the flags that the entry has now. Its toolsets, variables and other settings stay
    #[arg(long, requires = "write")]
    reset: bool,
    #[arg(skip)]
    outdated: &'static [&'static str],
}

impl Arguments {
    /// The flags that `outdated` names are taken out of an existing entry.
    pub fn writing(client: Client, outdated: &'static [&'static str]) -> Self {
        Self { client, write: true, file: None, reset: false, outdated }
    }
}

pub fn setup(flags: &Flags, demo: bool, arguments: Arguments, command: &Command, matches: &ArgMatches) -> Outcome {
    let given = launch::flags(command, matches, &Directories::new(&variable, Platform::CURRENT))?;
    add_entry(flags, demo, given, arguments).map(|()| ExitCode::SUCCESS)
}

/// `given` is `flags` and `demo` as the entry is to spell them.
pub fn add_entry(flags: &Flags, demo: bool, given: Vec<Flag>, arguments: Arguments) -> Result<(), Box<dyn Error>> {
    let Arguments { client, write, file, reset, outdated } = arguments;
    let directories = Directories::new(&variable, Platform::CURRENT);
    // A client shows little of why a server did not start, so a mistake is better found now.
    let checked = Server::load(flags, demo, &variable)?;
    if let (Some(_), Err(pasted @ TokenError::NotAName(_))) = (&flags.http.attach, flags.http.attach_token(&variable)) {
        return Err(pasted.into());
    }
    let redactor = Redactor::new(checked.config.secrets());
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
    let left_alone = |cause: &dyn std::fmt::Display| format!("{} was left as it is: {cause}", file.display());
    // Whatever is wrong with the file is reported when it is written.
    let existing = TextFile::read(&file).ok().and_then(|file| client.parse(file.text()).ok());
    let existing = existing.map(|document| document.value()).unwrap_or_default();

    let name = if flags.practice { entry::PRACTICE_NAME } else { entry::NAME };
    let mut entry = Entry { client, name, program, flags: given, reset, outdated };
    let old = entry.find(&existing);
    entry.choose_toolsets(old, checked.config.source("toolsets") == Source::Config);
    let line = entry.command_line(if write { old } else { &Value::Null }).map_err(|cause| left_alone(&cause))?;
    if !write && !old.is_null() {
        note("The file has such an entry already. --write would keep its other flags, which are not shown here.");
    }
    let server = Server::started_by(&line, entry::environment(client, old)).unwrap_or(checked);
    match write {
        true => merge(&entry, &line, &server.variables, &file).map_err(|cause| left_alone(&cause))?,
        false => show(&entry, &line, &server.variables, &file)?,
    }
    advice::give(&entry, &line, &existing, &server);
    Ok(())
}

/// The server that an entry starts, as far as it can be told from here.
struct Server {
    /// With the active saved account laid over it.
    config: Config,
    variables: Variables,
    /// The demo and a relay have no hosts of the user's to set up.
    has_own_hosts: bool,
}

impl Server {
    fn load(flags: &Flags, demo: bool, env: Env<'_>) -> Result<Self, ConfigError> {
        let config = match demo && flags.config.is_none() {
            true => Config::load_without_file(flags, env)?,
            false => Config::load(flags, env)?,
        };
        let config = super::with_tools_checked(config)?;
        let config = Config::clone(&Login::stored(&config).config);
        let variables = match (&flags.http.attach, demo) {
            (Some(_), _) => {
                Variables { secrets: [flags.http.attach_variable().to_owned()].into(), ..Variables::default() }
            }
            (None, true) => Variables::default(),
            (None, false) => config.variables(env, Platform::CURRENT),
        };
        Ok(Self { config, variables, has_own_hosts: !demo && flags.http.attach.is_none() })
    }

    /// With the flags and variables that were kept from an earlier entry. `None` if only its client can make sense of
    /// them, as with a path under `${workspaceFolder}`.
    fn started_by(line: &CommandLine, environment: &Value) -> Option<Self> {
        let Cli { flags, demo, .. } = Cli::try_parse_from(line.own_words()).ok()?;
        let in_entry = |name: &str| environment[name].as_str().filter(|value| !value.starts_with('$'));
        Self::load(&flags, demo || flags.practice, &|name| in_entry(name).map(str::to_owned).or_else(|| variable(name)))
            .ok()
    }
}

/// Prints the entry alone.
fn show(entry: &Entry, line: &CommandLine, variables: &Variables, file: &Path) -> Result<(), Box<dyn Error>> {
    let mut document = entry.client.parse("")?;
    entry.write(document.as_mut(), line, variables)?;
    print(document.text().trim())?;
    note(format_args!("Add this to {}, or run the same command with --write.", file.display()));
    Ok(())
}

fn merge(entry: &Entry, line: &CommandLine, variables: &Variables, path: &Path) -> Result<(), Box<dyn Error>> {
    let file = TextFile::read(path)?;
    let mut document = entry.client.parse(file.text())?;
    let before = document.value();
    entry.write(document.as_mut(), line, variables)?;
    let after = document.value();
    if after == before {
        note(format_args!("{} has this entry already.", path.display()));
        return Ok(());
    }
    let text = document.text();
    if entry.client.parse(&text).map(|written| written.value()).as_ref() != Ok(&after) {
        return Err("the entry does not fit its layout; run this without --write and add it by hand".into());
    }
    let backup = file.replace(&text)?;
    let which = if entry.name == entry::NAME { String::new() } else { format!(" {:?}", entry.name) };
    note(format_args!("Wrote the entry{which} to {}. Restart {} to use it.", path.display(), entry.client.name()));
    backup.iter().for_each(|backup| note(format_args!("The file as it was is in {}.", backup.display())));
    Ok(())
}
