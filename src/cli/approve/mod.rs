//! `castellan approve` and `castellan deny`: a person's answer, from a terminal, to any running server.

mod logins;
mod offer;
mod requests;
mod typed;
mod watch;

use std::error::Error;
use std::path::{Path, PathBuf};
use std::time::Duration;

use castellan_policy::grant::Terms;
use indexmap::IndexSet;

use self::offer::{Offered, Wanted, offer};
use self::requests::{Found, collect, find, running};
use self::typed::grant_duration;
use super::{Outcome, exit_code, load_config, paint, print, question, serve, warn};
use crate::config::Flags;
use crate::control::ControlRequest;
use crate::rules::answering::Choice;

const DEMO: &str = "a demo has a data directory of its own; run the command that the agent was given, which names it";

#[derive(clap::Args)]
pub struct Arguments {
    /// The approvalIds or questionIds that the agent was given
    #[arg(value_name = "ID")]
    ids: Vec<String>,
    /// Also grant the command, as that user, in that directory, on those hosts, for so long: 30m, or at most 8h
    #[arg(long = "for", value_name = "DURATION", value_parser = grant_duration, requires = "ids")]
    duration: Option<Duration>,
    /// Widen the grant to the hosts that fit these names, addresses, ranges or globs
    #[arg(long, value_name = "GLOB", value_delimiter = ',', requires = "duration")]
    hosts: Vec<String>,
    /// Also keep a rule that this exact UNKNOWN command only reads
    #[arg(long, requires = "ids", conflicts_with = "duration")]
    only_reads: bool,
    /// What the agent is told with the approval
    #[arg(long, visible_alias = "reason", value_name = "TEXT", requires = "ids")]
    comment: Option<String>,
    /// Stay open, and offer each request as it comes
    #[arg(long, conflicts_with = "ids")]
    watch: bool,
}

pub async fn approve(flags: &Flags, demo: bool, arguments: Arguments) -> Outcome {
    // Signals are handled so that the terminal's echo is restored on exit.
    let (terminated, is_watch) = (serve::termination()?, arguments.watch);
    tokio::select! {
        outcome = approve_or_answer(flags, demo, arguments) => outcome,
        () = terminated => if is_watch { Ok(exit_code(true)) } else { Err("interrupted".into()) },
    }
}

async fn approve_or_answer(flags: &Flags, demo: bool, arguments: Arguments) -> Outcome {
    let Arguments { ids, duration, hosts, only_reads, comment, watch } = arguments;
    let data_dir = match data_dir(flags, demo)? {
        None if ids.is_empty() => return Ok(print(DEMO).map(|()| exit_code(true))?),
        None => return Err(DEMO.into()),
        Some(data_dir) if watch => return watch::watch(&data_dir).await,
        Some(data_dir) if ids.is_empty() => return offer_all(&data_dir).await,
        Some(data_dir) => data_dir,
    };
    let wanted = Wanted { grant: duration.map(|time| Terms { seconds: time.as_secs(), hosts }), only_reads, comment };
    let mut all_approved = true;
    for id in IndexSet::<String>::from_iter(ids) {
        all_approved &= approve_one(&data_dir, &id, &wanted).await.inspect_err(|error| warn(error)).unwrap_or(false);
    }
    Ok(exit_code(all_approved))
}

async fn approve_one(data_dir: &Path, id: &str, wanted: &Wanted) -> Result<bool, Box<dyn Error>> {
    if logins::is_question_id(id) {
        return logins::find(data_dir, id).await?.answer().await;
    }
    let waiting = find(data_dir, id).await?;
    if question::has_person() {
        return Ok(offer(data_dir, &waiting, wanted).await? == Offered::Approved);
    }
    let keep = wanted.keep(&waiting.approval)?;
    print(waiting.text(paint::for_stdout))?;
    waiting.answer(data_dir, Choice::Approve(keep), wanted.comment.as_deref()).await?;
    Ok(true)
}

pub async fn deny(flags: &Flags, demo: bool, ids: &[String], reason: Option<&str>) -> Outcome {
    let data_dir = data_dir(flags, demo)?.ok_or(DEMO)?;
    let mut all_denied = true;
    for id in IndexSet::<&String>::from_iter(ids) {
        all_denied &= deny_one(&data_dir, id, reason).await.inspect_err(|error| warn(error)).is_ok();
    }
    Ok(exit_code(all_denied))
}

async fn deny_one(data_dir: &Path, id: &str, reason: Option<&str>) -> Result<(), Box<dyn Error>> {
    if logins::is_question_id(id) {
        return logins::find(data_dir, id).await?.decline().await;
    }
    let waiting = find(data_dir, id).await?;
    print(waiting.text(paint::for_stdout))?;
    waiting.answer(data_dir, Choice::Deny, reason).await
}

/// `None` for a demo, whose data directory is its own unless one is named.
fn data_dir(flags: &Flags, demo: bool) -> Result<Option<PathBuf>, Box<dyn Error>> {
    Ok(if demo && flags.data_dir.is_none() { None } else { Some(load_config(flags)?.data_dir) })
}

async fn offer_all(data_dir: &Path) -> Outcome {
    let Found { all, servers, mut complete } = collect(data_dir, &ControlRequest::Pending).await?;
    let (questions, _) = logins::collect(data_dir).await?;
    if all.is_empty() && questions.is_empty() {
        print(format_args!("nothing is waiting for approval ({})", running(servers, data_dir)))?;
    }
    for waiting in questions {
        if !question::has_person() {
            print(format_args!("{waiting}\n"))?;
        } else if let Err(error) = waiting.answer().await {
            warn(error);
            complete = false;
        }
    }
    for waiting in &all {
        if !question::has_person() {
            print(format_args!("{}\n", waiting.text(paint::for_stdout)))?;
        } else if let Err(error) = offer(data_dir, waiting, &Wanted::default()).await {
            warn(error);
            complete = false;
        }
    }
    Ok(exit_code(complete))
}
