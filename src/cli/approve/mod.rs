//! `castellan approve` and `castellan deny`: a person's answer, from a terminal, to any running server.

mod logins;

use std::error::Error;
use std::path::{Path, PathBuf};

use castellan_actors::{Line, PendingApproval};
use castellan_policy::consent::visible;
use castellan_terminal::output::first_chars;

use super::{Outcome, exit_code, load_config, paint, print, question, serve, warn};
use crate::config::Flags;
use crate::control::{self, ControlRequest, ControlResponse, Endpoint};

const MAX_REASON_CHARS: usize = 500;
const DEMO: &str = "the demo only reads, so nothing there needs approving";

/// A request, and the server that holds it.
struct Waiting {
    server: Endpoint,
    approval: PendingApproval,
}

impl Waiting {
    fn text(&self, paint: fn(&[Line]) -> String) -> String {
        let PendingApproval { id, conversation, expires_in_seconds, .. } = &self.approval;
        let minutes = expires_in_seconds.div_ceil(60);
        let request = paint(&self.approval.lines());
        format!("{id}  conversation {conversation}, {}, lapses in {minutes} min\n{request}", self.server)
    }
}

pub async fn approve(flags: &Flags, demo: bool, id: Option<&str>) -> Outcome {
    // Signals are handled so that the terminal's echo is restored on exit.
    let terminated = serve::termination()?;
    tokio::select! {
        outcome = approve_or_answer(flags, demo, id) => outcome,
        () = terminated => Err("interrupted".into()),
    }
}

async fn approve_or_answer(flags: &Flags, demo: bool, id: Option<&str>) -> Outcome {
    match (data_dir(flags, demo)?, id) {
        (None, None) => Ok(print(DEMO).map(|()| exit_code(true))?),
        (None, Some(_)) => Err(DEMO.into()),
        (Some(data_dir), None) => offer_all(&data_dir).await,
        (Some(data_dir), Some(id)) if logins::is_question_id(id) => {
            Ok(exit_code(logins::find(&data_dir, id).await?.answer().await?))
        }
        (Some(data_dir), Some(id)) => {
            let waiting = find(&data_dir, id).await?;
            if question::has_person() {
                return Ok(exit_code(offer(&waiting).await? == Some(true)));
            }
            print(waiting.text(paint::for_stdout))?;
            answer(&waiting, true, None).await?;
            Ok(exit_code(true))
        }
    }
}

pub async fn deny(flags: &Flags, demo: bool, id: &str, reason: Option<&str>) -> Outcome {
    let data_dir = data_dir(flags, demo)?.ok_or(DEMO)?;
    if logins::is_question_id(id) {
        return logins::find(&data_dir, id).await?.decline().await.map(|()| exit_code(true));
    }
    let waiting = find(&data_dir, id).await?;
    print(waiting.text(paint::for_stdout))?;
    answer(&waiting, false, reason).await?;
    Ok(exit_code(true))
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
        } else if let Err(error) = offer(waiting).await {
            warn(error);
            complete = false;
        }
    }
    Ok(exit_code(complete))
}

async fn offer(waiting: &Waiting) -> Result<Option<bool>, Box<dyn Error>> {
    let decision = question::ask(format!("\n{}", waiting.text(paint::for_stderr))).await?;
    match decision {
        Some(approved) => answer(waiting, approved, None).await?,
        None => print(format_args!("left {} waiting", waiting.approval.id))?,
    }
    Ok(decision)
}

async fn answer(waiting: &Waiting, approved: bool, reason: Option<&str>) -> Result<(), Box<dyn Error>> {
    let id = &waiting.approval.id;
    let request = if approved {
        ControlRequest::Approve { id: id.clone() }
    } else {
        ControlRequest::Deny {
            id: id.clone(),
            reason: reason.map(|reason| first_chars(reason, MAX_REASON_CHARS).to_owned()),
        }
    };
    if waiting.server.ask(&request).await?.is_none_or(|response| approvals(response).is_empty()) {
        return Err(format!("{id} is no longer waiting: it was used, it lapsed, or its server ended").into());
    }
    Ok(match approved {
        true => print(format_args!(
            "approved {id}, once. A waiting job now runs; if the call has ended instead, tell the agent to repeat it"
        )),
        false => print(format_args!("denied {id}")),
    }?)
}

async fn find(data_dir: &Path, typed: &str) -> Result<Waiting, Box<dyn Error>> {
    let digits = typed.trim().to_ascii_uppercase();
    let digits = digits.strip_prefix("APR_").unwrap_or(&digits);
    if !(1..=32).contains(&digits.len()) || !digits.bytes().all(|byte| byte.is_ascii_hexdigit()) {
        return Err(format!("\"{}\" is not an approvalId, which looks like apr_3F9A1C", visible(typed)).into());
    }
    let id = format!("apr_{digits}");
    let Found { mut all, servers, .. } = collect(data_dir, &ControlRequest::Show { id: id.clone() }).await?;
    match (all.pop(), all.is_empty()) {
        (Some(waiting), true) => Ok(waiting),
        (Some(_), false) => {
            Err(format!("several servers have a request {id}; run `castellan approve` to see each").into())
        }
        (None, _) => {
            Err(format!("no request {id} is waiting: it may be used or lapsed ({})", running(servers, data_dir)).into())
        }
    }
}

struct Found {
    all: Vec<Waiting>,
    servers: usize,
    /// Every server answered.
    complete: bool,
}

async fn collect(data_dir: &Path, request: &ControlRequest) -> std::io::Result<Found> {
    let responses = control::ask_all(data_dir, request).await?;
    let mut found = Found { all: Vec::new(), servers: responses.len(), complete: true };
    for (server, response) in responses {
        match response.map(approvals) {
            Ok(held) => found.all.extend(held.into_iter().map(|approval| Waiting { server: server.clone(), approval })),
            Err(error) => {
                warn(error);
                found.complete = false;
            }
        }
    }
    Ok(found)
}

fn approvals(response: ControlResponse) -> Vec<PendingApproval> {
    if let ControlResponse::Approvals { approvals } = response { approvals } else { Vec::new() }
}

fn running(servers: usize, data_dir: &Path) -> String {
    let hint = if servers == 0 { "; name another with --data-dir" } else { "" };
    format!("{servers} running server(s) use the data directory {}{hint}", data_dir.display())
}
