//! Starting, listing and stopping jobs, and `interrupt`.

use std::fmt::Write;
use std::time::Duration;

use castellan_actors::{Code, Command, Conversation, Ending, Failure, Interruption, Job, JobState, Plan, millis};
use castellan_audit::AuditOperation;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::commands::{CommandView, command_reply, failure_of, shown_note};
use super::schema::{ANY_LENGTH, HostArguments, NoArguments};
use super::{Context, Reply, echo};

const DEFAULT_MAX_DURATION: u64 = 300;
const LISTED_COMMAND_CHARS: usize = 200;

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct StartArguments {
    #[serde(flatten)]
    host: HostArguments,
    #[schemars(length(max = ANY_LENGTH))]
    command: String,
    /// Seconds, default 300
    #[schemars(range(min = 1, max = 900))]
    max_duration: Option<u64>,
}

pub async fn start(context: Context, arguments: StartArguments) -> Result<Reply, Failure> {
    let StartArguments { host, command, max_duration } = arguments;
    let timeout = Duration::from_secs(max_duration.unwrap_or(DEFAULT_MAX_DURATION));
    let conversation = &context.conversation;
    let command = Command::new(command, timeout, None);
    let result = conversation.run_step(&context.call, Plan::background(host.destination(), command)).await?;
    let (view, job) = (CommandView::new(conversation, &result, None), &result.job);
    if view.failure.is_some() && job.state() != JobState::Exited {
        return Ok(command_reply(&context, &result));
    }
    let id = job.id().unwrap_or_default();
    let message = format!(
        "job {id} started, for at most {}; read it with jumpserver_job_read",
        humantime::format_duration(timeout)
    );
    Ok(job_lines(Reply::ok(message), conversation, job).field("delivery", view.delivery.as_str()))
}

fn job_lines(reply: Reply, conversation: &Conversation, job: &Job) -> Reply {
    reply
        .state_lines(conversation, job.state().as_str(), Some(job.target()))
        .line("target", Some(job.target()))
        .line("hostname", job.place().map(|place| place.host.hostname))
        .line("exitCode", job.exit_code())
        .line("jobId", job.id())
}

/// Why a job ended, if not by itself, and whatever else its reader should know.
pub(super) fn ending_notes(conversation: &Conversation, job: &Job) -> Vec<String> {
    let Some(ending) = job.ending() else { return Vec::new() };
    let notes = if let Ending::Command(report) = &ending { report.notes() } else { Vec::new() };
    let why = failure_of(&ending).map(|failure| failure.to_string());
    why.iter().chain(&notes).map(|note| shown_note(conversation, note)).collect()
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct StopArguments {
    job_id: String,
}

pub async fn stop(context: Context, StopArguments { job_id }: StopArguments) -> Result<Reply, Failure> {
    let conversation = &context.conversation;
    let job = conversation.jobs().get(&job_id)?;
    let head = match job.stop().await {
        JobState::Exited => Reply::ok(format!("job {job_id} had ended by itself")),
        JobState::Lost => {
            let message = format!(
                "job {job_id} is lost: its shell was not verified again, and the remote process may have survived"
            );
            Reply::failed(conversation, &Failure::new(Code::CommandStateUnknown, message))
        }
        _ => Reply::ok(format!("job {job_id} is stopped")),
    };
    Ok(job_lines(head, conversation, &job).notes(&ending_notes(conversation, &job)))
}

pub async fn list(context: Context, _: NoArguments) -> Result<Reply, Failure> {
    let jobs = context.conversation.jobs().list();
    let mut text = format!("jobs={}", jobs.len());
    let rows = jobs.iter().map(|job| {
        let (id, state, hostname) =
            (job.id().unwrap_or_default(), job.state().as_str(), job.place().map(|place| place.host.hostname));
        let (elapsed, bytes) = (millis(job.elapsed()), job.log().stats().bytes);
        let command = echo::start(job.command(), LISTED_COMMAND_CHARS).replace('\n', " ");
        let _ = write!(
            text,
            "\n{id} | {state} | {} | {} | {elapsed}ms | {bytes}B | {command}",
            job.target(),
            hostname.as_deref().unwrap_or("-")
        );
        json!({
            "jobId": id, "state": state, "target": job.target(), "hostname": hostname,
            "elapsedMs": elapsed, "bytes": bytes, "command": command, "exitCode": job.exit_code(),
        })
    });
    let rows: Value = rows.collect();
    Ok(Reply::new(text, json!({"ok": true, "count": jobs.len(), "jobs": rows})))
}

pub async fn interrupt(context: Context, _: NoArguments) -> Result<Reply, Failure> {
    let conversation = &context.conversation;
    let (mode, stopped_jobs) = match conversation.interrupt(context.audit_entry(AuditOperation::Interrupt)).await? {
        Interruption::Nothing => ("none", Vec::new()),
        Interruption::Foreground(stopped_jobs) => ("shell", stopped_jobs),
        Interruption::Jobs(stopped_jobs) => ("job", stopped_jobs),
    };
    let verified = stopped_jobs.iter().all(|job| job.state() != JobState::Lost);
    let jobs: Vec<&Job> = stopped_jobs.iter().filter(|job| job.id().is_some()).collect();
    let message = match (stopped_jobs.len(), verified) {
        (0, _) => "nothing was running, so no Ctrl+C was sent",
        _ if stopped_jobs.iter().all(|job| job.ending().as_ref().is_some_and(Ending::nothing_was_sent)) => {
            "stopped before anything was sent"
        }
        (_, true) => "stopped, and the shell was verified again",
        (_, false) => "the prompt did not come back, so the channel was closed; the remote process may have survived",
    };
    let stopped: Vec<String> =
        stopped_jobs.iter().map(|job| format!("{}: {}", job.target(), job.state().as_str())).collect();
    Ok(Reply::ok(message)
        .session_lines(conversation)
        .line("stopped", Some(stopped.join(", ")).filter(|stopped| !stopped.is_empty()))
        .field("interrupted", stopped_jobs.iter().any(|job| job.state() != JobState::Exited))
        .field("verified", verified)
        .field("mode", mode)
        .field("jobId", jobs.first().and_then(|job| job.id()))
        .field("jobState", jobs.first().map(|job| job.state().as_str()))
        .field("jobsStopped", jobs.len()))
}
