//! `castellan undo`: a person takes a change back, with no agent and no running server.

use std::error::Error;

use castellan_actors::{Code, Line, Style};
use castellan_policy::consent::visible;
use castellan_policy::{ApprovalMode, PermissionMode};
use castellan_terminal::output::with_ellipsis;
use jiff::Timestamp;

use super::{Outcome, call, exit_code, load_config, login_question, note, paint, print, question, serve};
use crate::changes::Changes;
use crate::changes::summary::{ChangeState, Summary};
use crate::config::{Config, Flags};
use crate::tools::by_person::Undo;

const LISTED_CHANGES: usize = 20;
const LISTED_STEPS: usize = 3;
const LISTED_CHARS: usize = 200;
const LACKS_SETTINGS: &str = "`castellan undo` connects to the hosts itself. Give it the flags and variables that your client's \
    entry has, such as --ssh, or press Undo in `castellan console`.";

#[derive(clap::Args)]
pub struct Arguments {
    /// The changeId; without one, the latest changes are listed
    id: Option<String>,
    /// Only these of the change's hosts: names, globs and !exclusions
    #[arg(long, value_name = "A,B", value_delimiter = ',', requires = "id")]
    hosts: Vec<String>,
    /// Show what would be done, and change nothing
    #[arg(long, requires = "id")]
    dry_run: bool,
}

pub async fn undo(flags: &Flags, demo: bool, Arguments { id, hosts, dry_run }: Arguments) -> Outcome {
    let config = load_config(flags)?;
    let Some(change_id) = id else { return list(&config).await };
    if !dry_run {
        require_person(&config).await?;
    }
    let terminated = serve::termination()?;
    let always_asking = |config: &mut Config| {
        (config.modes, config.approval) = (PermissionMode::Auto.into(), ApprovalMode::Human);
        config.reply_within = None;
    };
    let running = serve::start(flags, demo, always_asking).await?;
    let server = &running.server;
    let conversation = call::conversation_of_terminal(server).await?;
    let attendant = login_question::attend(server);
    let (call, reply) = Undo { change_id, hosts, dry_run }.start(server, &conversation, question::terminal_dialog());
    let reply = match call {
        Some(call) => call::until_answered(server, &call, reply, terminated).await,
        None => reply.await,
    };
    drop(attendant);
    conversation.close(None).await;
    server.shutdown().await;
    if reply.structured["code"] == Code::ApprovalRequired.as_str() && reply.structured["changeId"].is_null() {
        return Err("not approved, so nothing was taken back".into());
    }
    let unreachable = [Code::TargetDenied, Code::ConfigIncomplete, Code::NotConfigured].map(Code::as_str);
    let mut hosts = reply.structured["hosts"].as_array().into_iter().flatten();
    let lacks_settings = hosts.any(|host| unreachable.iter().any(|code| host["code"] == *code));
    // Only a dry run's text is sure to hold no output of a command, which must not be coloured like a diff.
    let line = |text: &str| if dry_run { Style::of_diff_line(text) } else { Style::Plain }.line(printable(text));
    print(paint::for_stdout(&Vec::from_iter(reply.text.lines().map(line))))?;
    if lacks_settings {
        note(LACKS_SETTINGS);
    }
    Ok(exit_code(reply.succeeded()))
}

/// The shells that a server opens for the model are terminals too, so having one is not enough.
async fn require_person(config: &Config) -> Result<(), Box<dyn Error>> {
    if !question::has_person() {
        return Err(
            "`castellan undo` asks before it changes anything, so it needs a terminal; --dry-run does not".into()
        );
    }
    Ok(crate::control::require_outsider_to_all(&config.data_dir).await?)
}

/// Keeps tabs, and what is spelled out already.
fn printable(text: &str) -> String {
    text.chars().map(|c| if c == '\t' { c.into() } else { visible(c.encode_utf8(&mut [0; 4])) }).collect()
}

async fn list(config: &Config) -> Outcome {
    let changes = Changes::new(config).list(LISTED_CHANGES).await?;
    if changes.is_empty() {
        let data_dir = config.data_dir.display();
        print(format_args!("no changes are kept in the data directory {data_dir}; name another with --data-dir"))?;
    }
    for change in &changes {
        print(paint::for_stdout(&describe(change, config)))?;
    }
    if !changes.is_empty() {
        note("This is only a list. `castellan undo ID` takes one of these back.");
    }
    Ok(exit_code(true))
}

fn describe(change: &Summary, config: &Config) -> Vec<Line> {
    let began = Timestamp::from_second(change.began_at).unwrap_or_default().to_zoned_datetime(config.time_zone.clone());
    let style = if change.state == ChangeState::Unfinished { Style::Warning } else { Style::Heading };
    let heading = format!("{}  {}  {}  {}", change.id, began.strftime("%F %T"), change.state, change.brief());
    let mut lines = vec![style.line(visible(&heading))];
    let mut add = |label: &str, text: &str| {
        lines.push(Style::Plain.line(format!("  {label}{}", visible(&with_ellipsis(text, LISTED_CHARS)))));
    };
    change.reason.iter().for_each(|reason| add("reason: ", reason));
    change.description.lines().take(LISTED_STEPS).for_each(|step| add("| ", step));
    if let Some(more @ 1..) = change.description.lines().count().checked_sub(LISTED_STEPS) {
        add("", &format!("and {more} more line(s)"));
    }
    lines
}
