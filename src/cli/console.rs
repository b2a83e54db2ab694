//! `castellan console`: the operator link, which a running server gives only to a person's own terminal.

use std::io::{self, IsTerminal};
use std::path::Path;
use std::process::{Command, ExitCode, Stdio};
use std::time::Duration;

use castellan_policy::consent::visible;
use castellan_system::draft::Draft;

use super::{Outcome, load_config, note, print};
use crate::config::Flags;
use crate::config::directories::Platform;
use crate::control::{self, ControlRequest, ControlResponse};

const MAX_NAME_CHARS: usize = 64;
const LONGEST_LIFETIME: Duration = Duration::from_secs(365 * 24 * 3600);

#[derive(clap::Args)]
pub struct Arguments {
    /// Only print the link
    #[arg(long)]
    no_open: bool,
    /// How long the link works, such as 30m or 7d [default: auditViewer.tokenTtlMinutes]
    #[arg(long, value_name = "DURATION", value_parser = lifetime)]
    valid_for: Option<Duration>,
    /// Who is to hold the link, for the record of what they decide [default: your system user]
    #[arg(long, value_parser = person)]
    name: Option<String>,
    /// First end every link given out so far, the operator's too
    #[arg(long)]
    revoke: bool,
}

fn person(text: &str) -> Result<String, String> {
    let name = text.trim();
    match (1..=MAX_NAME_CHARS).contains(&name.chars().count()) && visible(name) == name {
        true => Ok(name.to_owned()),
        false => Err(format!("it must have 1 to {MAX_NAME_CHARS} characters, all of them visible")),
    }
}

fn lifetime(text: &str) -> Result<Duration, String> {
    let lifetime = humantime::parse_duration(text).map_err(|error| error.to_string())?;
    if lifetime.is_zero() || lifetime > LONGEST_LIFETIME {
        return Err("it must be more than zero and at most 365 days".to_owned());
    }
    Ok(lifetime)
}

pub async fn console(flags: &Flags, demo: bool, arguments: Arguments) -> Outcome {
    if demo && flags.data_dir.is_none() {
        return Err(
            "a demo has a data directory of its own; name it with --data-dir, as the agent's approval requests do"
                .into(),
        );
    }
    let data_dir = load_config(flags)?.data_dir;
    // Every server revokes before any gives a link, or one server's revocation could end another's new link.
    if arguments.revoke {
        for (_, revoked) in control::ask_all(&data_dir, &ControlRequest::RevokeConsoleLinks).await? {
            revoked?;
        }
    }
    let (mut links, mut problems) = (Vec::<String>::new(), Vec::new());
    for (_, response) in control::ask_all(
        &data_dir,
        &ControlRequest::ConsoleLink { lifetime: arguments.valid_for, name: arguments.name },
    )
    .await?
    {
        match response {
            Ok(ControlResponse::ConsoleLink { url }) if links.iter().all(|link| address(link) != address(&url)) => {
                links.push(url)
            }
            Ok(_) => {}
            Err(error) => problems.push(error.to_string()),
        }
    }
    let Some(first) = links.first() else {
        if arguments.revoke {
            crate::console::revoke_keys(&data_dir)?;
            problems.iter().for_each(note);
            note(format_args!(
                "Every link made with the keys in {} has ended. No console is running to give a new one.",
                data_dir.display()
            ));
            return Ok(ExitCode::SUCCESS);
        }
        let none = format!(
            "no Castellan is running with the data directory {}; start your MCP client first",
            data_dir.display()
        );
        return Err(if problems.is_empty() { none } else { problems.join("\n") }.into());
    };
    links.iter().try_for_each(print)?;
    note("This link approves commands and edits accounts. Keep it from the agent.");
    problems.iter().for_each(note);
    if !arguments.no_open
        && io::stdout().is_terminal()
        && let Err(error) = open_browser(&data_dir, first)
    {
        note(format_args!("No browser was opened ({error}); open the link yourself."));
    }
    Ok(ExitCode::SUCCESS)
}

fn address(link: &str) -> &str {
    link.split_once('#').map_or(link, |(address, _)| address)
}

/// By way of a private file, since every user of the machine can read a browser's arguments.
fn open_browser(data_dir: &Path, link: &str) -> io::Result<()> {
    let (program, arguments): (&str, &[&str]) = match Platform::CURRENT {
        Platform::Xdg => ("xdg-open", &[]),
        Platform::MacOs => ("open", &[]),
        Platform::Windows => ("rundll32", &["url.dll,FileProtocolHandler"]),
    };
    let has_no_display = ["DISPLAY", "WAYLAND_DISPLAY"].iter().all(|name| std::env::var_os(name).is_none());
    if Platform::CURRENT == Platform::Xdg && has_no_display {
        return Err(io::Error::other("there is no display"));
    }
    let path = data_dir.join("open-console.html");
    let page =
        format!("<!doctype html><meta http-equiv=refresh content=\"0;url={link}\"><a href=\"{link}\">Castellan</a>");
    Draft::new(&path, page)?.replace()?;
    let mut opener = Command::new(program);
    opener.args(arguments).arg(path).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().map(drop)
}
