//! Detached jobs, which live on their host. This machine keeps only where each one is.

use std::time::{Duration, Instant};

use castellan_actors::{Code, Ending, Failure, Job, JobState, Plan, ShellChoice, Step, Visit};
use castellan_audit::AuditOperation;
use castellan_policy::detached::{DetachedJob, MAX_READ_BYTES, Query, Status};
use castellan_system::blocking;
use castellan_terminal::output::CompiledBudget;
use jiff::Timestamp;
use serde_json::json;

use super::answer::Limit;
use super::jobs::Wanted;
use super::work::{self, About, Worker};
use crate::store::detached::{DetachedJobs, Record};
use crate::store::private::StoreError;
use crate::tools::reply::present_fields;
use crate::tools::{Context, Reply, echo};

/// For a read's heading and notes.
const HEADING_CHARS: usize = 500;
const MAX_RECORDED_COMMAND_CHARS: usize = 1_000;
/// Each look at the host is a command in its audit, so a wait looks less and less often.
const FIRST_PAUSE: Duration = Duration::from_millis(500);
const LONGEST_PAUSE: Duration = Duration::from_secs(8);

async fn with_store<T: Send + 'static>(
    context: &Context,
    work: impl FnOnce(&DetachedJobs) -> Result<T, StoreError> + Send + 'static,
) -> Result<T, Failure> {
    let store = DetachedJobs::in_directory(context.config().private_dir());
    blocking::run(move |_| work(&store)).await.map_err(|error| Failure::new(Code::Failed, error.to_string()))
}

pub async fn remember(
    context: &Context,
    job: &DetachedJob,
    host: &str,
    visit: &Visit,
    command: &str,
) -> Result<(), Failure> {
    let record = Record {
        id: job.id().to_owned(),
        host: host.to_owned(),
        target: visit.target.clone(),
        account: visit.account.clone(),
        run_as: visit.run_as.clone(),
        command: echo::start(&context.redact(command), MAX_RECORDED_COMMAND_CHARS).into_owned(),
        started_at: Timestamp::now().as_second(),
        token_name: context.conversation.token_name().map(str::to_owned),
        lines_read: 0,
        open_request: Some(context.call.request().id.clone()),
    };
    with_store(context, |store| store.add(record)).await
}

/// For a job that never started, or whose folder is gone.
pub async fn forget(context: &Context, job: &DetachedJob) {
    let id = job.id().to_owned();
    let _ = with_store(context, move |store| store.remove(&id)).await;
}

/// Newest first. On a shared server, each token has its own.
pub async fn list(context: &Context) -> Result<Vec<Record>, Failure> {
    let all = with_store(context, DetachedJobs::list).await?.into_iter().rev();
    Ok(all.filter(|record| record.token_name.as_deref() == context.conversation.token_name()).collect())
}

async fn find(context: &Context, job: &DetachedJob) -> Result<Record, Failure> {
    list(context).await?.into_iter().find(|record| record.id == job.id()).ok_or_else(|| {
        Failure::new(Code::UnknownJob, format!("no detached job {} is on record here", job.id()))
            .next("list the jobs with job_read")
    })
}

pub fn started(job: &DetachedJob, host: &str) -> Reply {
    let message = format!("RUNNING detached on {host}, with its output in {}", job.folder());
    let hosts = json!([{"host": host, "ok": true, "delivery": "ran"}]);
    Reply::new(message.clone(), json!({"ok": true, "state": JobState::Running, "message": message, "hosts": hosts}))
        .line("jobId", Some(job.id()))
        .line("next", Some("job_read and job_stop find it by this id, also after a restart"))
}

/// One job, and the way to ask its host about it.
struct Remote {
    context: Context,
    job: DetachedJob,
    record: Record,
}

pub async fn read(context: Context, job: DetachedJob, wanted: Wanted) -> Result<Reply, Failure> {
    on_host(context, job, "reading", async move |remote: Remote| {
        let since = wanted.since.unwrap_or(remote.record.lines_read);
        let (give_up, mut pause) = (Instant::now() + wanted.wait, FIRST_PAUSE);
        loop {
            match remote.status(Query::Status).await? {
                Status::Running(lines) if lines <= since && Instant::now() < give_up => {}
                status => return remote.describe(status, wanted).await,
            }
            tokio::time::sleep(pause.min(give_up.saturating_duration_since(Instant::now()))).await;
            pause = LONGEST_PAUSE.min(pause * 2);
        }
    })
    .await
}

pub async fn stop(context: Context, job: DetachedJob) -> Result<Reply, Failure> {
    on_host(context, job, "stopping", async |remote: Remote| {
        let (id, host) = (remote.job.id(), &remote.record.host);
        let had_ended = !matches!(remote.status(Query::Status).await?, Status::Running(_));
        let (state, message) = match remote.status(if had_ended { Query::Status } else { Query::Stop }).await? {
            Status::Running(_) => {
                let message = format!("job {id} on {host} has survived TERM and KILL; it may be stuck in the kernel");
                return Err(Failure::new(Code::CommandStateUnknown, message));
            }
            Status::Exited(_) if had_ended => (JobState::Exited, "it had ended already, so no signal was sent"),
            _ if had_ended => (JobState::Lost, "its process is gone, so no signal was sent"),
            _ => (JobState::Stopped, "it is stopped"),
        };
        let hosts = json!([{"host": host, "ok": true, "delivery": "ran"}]);
        let fields = json!({"ok": true, "message": message, "state": state, "jobId": id, "hosts": hosts});
        Ok(Reply::new(format!("{} jobId={id} on {host}: {message}", state.as_str()), fields))
    })
    .await
}

/// Getting there may need a password, so this is work like any other.
async fn on_host<F>(
    context: Context,
    job: DetachedJob,
    doing: &str,
    work: impl FnOnce(Remote) -> F,
) -> Result<Reply, Failure>
where
    F: Future<Output = Result<Reply, Failure>> + Send + 'static,
{
    let record = find(&context, &job).await?;
    let (hosts, what) = (record.host.clone(), format!("{doing} {}", job.id()));
    let about = About { hosts: &hosts, what: &what, reason: None };
    work::start(context, about, |Worker { context, .. }| work(Remote { context, job, record })).await
}

/// A model that takes a lost link for a lost job would start it a second time.
fn not_the_jobs_end(failure: Failure) -> Failure {
    match failure.code {
        Code::ConnectionLost | Code::ConnectionTimeout | Code::AssetUnreachable | Code::AssetEnterTimeout => {
            failure.next("the job does not need this link, so do not start it again; repeat this call later")
        }
        _ => failure,
    }
}

impl Remote {
    async fn ask(&self, query: Query, budget: Option<CompiledBudget>) -> Result<Job, Failure> {
        let Record { target, account, run_as, .. } = self.record.clone();
        let shell = ShellChoice::Kept(Visit { target, account, run_as, cwd: None });
        let plan = Plan::single(shell, Step::QueryDetached(self.job.clone(), query, budget));
        let job = self.context.conversation.run_step(&self.context.call, plan).await?.job;
        job.ended().await.failure().map_or(Ok(job), Err)
    }

    async fn status(&self, query: Query) -> Result<Status, Failure> {
        let (id, host) = (self.job.id(), &self.record.host);
        let answer = self.ask(query, None).await.map_err(not_the_jobs_end)?;
        match Status::read(&answer.log().excerpt().text) {
            Some(Status::Missing) => {
                let message =
                    format!("job {id} has no folder on {host}: it never started, or {} was removed", self.job.folder());
                Err(Failure::new(Code::UnknownJob, message))
            }
            Some(status) => {
                self.record_end(&status, matches!(query, Query::Stop)).await;
                Ok(status)
            }
            None => Err(Failure::new(Code::UnknownState, format!("{host} did not say how job {id} stands"))),
        }
    }

    /// The first look that finds the job ended completes its entry in the record.
    async fn record_end(&self, status: &Status, was_stopped: bool) {
        let Record { id, target, run_as, command, open_request, .. } = &self.record;
        let (state, exit_code) = match status {
            Status::Running(_) => return,
            Status::Exited(code) => (JobState::Exited, Some(*code)),
            _ => (JobState::Lost, None),
        };
        if open_request.is_none() {
            return;
        }
        let job_id = id.clone();
        let Ok(Some(request)) = with_store(&self.context, move |store| store.take_open_request(&job_id)).await else {
            return;
        };
        let conversation = &self.context.conversation;
        // A command that was cut would pass for a second one.
        let command = Some(command.as_str()).filter(|command| command.chars().count() < MAX_RECORDED_COMMAND_CHARS);
        let entry = conversation.audit_entry(None, AuditOperation::JobStop).target(Some(target)).command(command);
        let state = if was_stopped { JobState::Stopped } else { state };
        let entry = entry.ending_job(request, id, run_as.as_deref(), exit_code);
        conversation.record(entry, Ending::Done(state.as_str().into())).written_or_late().await;
    }

    /// A running job gives the lines since the last read, and one that has ended all of its output.
    async fn describe(&self, status: Status, Wanted { since, budget, .. }: Wanted) -> Result<Reply, Failure> {
        let (state, verdict, exit_code, lines) = match status {
            Status::Running(lines) => (JobState::Running, format!("{lines} lines so far"), None, Some(lines)),
            Status::Exited(code) => (JobState::Exited, format!("exit {code}"), Some(code), None),
            _ => {
                (JobState::Lost, "it was killed or its host restarted, so it has no exit status".to_owned(), None, None)
            }
        };
        let follows = lines.is_some() && budget.is_none();
        let since = since.unwrap_or(if follows { self.record.lines_read } else { 0 });
        let (mut output, mut notes) = (String::new(), Vec::new());
        if lines.is_none_or(|lines| lines > since) {
            let read = self.ask(Query::Lines(since, lines), budget).await?;
            let limit = Limit::of(&self.context).less(HEADING_CHARS);
            let (chars, text) = limit.largest(limit.chars, |chars| read.log().excerpt_within(chars).text);
            output = text;
            let is_cut = read.log().excerpt_within(chars).truncated;
            notes.extend(
                is_cut.then(|| "cut; `budget` searches all of it, and `sinceSeq` skips so many lines".to_owned()),
            );
            let is_end_only = read.log().stats().bytes >= MAX_READ_BYTES / 10 * 9;
            notes.extend(
                is_end_only
                    .then(|| format!("only the last {MAX_READ_BYTES} bytes of {}/output are read", self.job.folder())),
            );
        }
        if let Some(lines) = lines.filter(|lines| follows && *lines > self.record.lines_read) {
            let id = self.record.id.clone();
            with_store(&self.context, move |store| store.note_read(&id, lines)).await?;
        }
        let (id, host) = (self.job.id(), &self.record.host);
        let code = match (state, exit_code) {
            (JobState::Lost, _) => Some(Code::CommandStateUnknown.as_str()),
            (_, code) => code.filter(|code| *code != 0).map(|_| Code::CommandExitNonzero.as_str()),
        };
        let row = json!({"host": host, "ok": code.is_none(), "code": code, "delivery": "ran", "exitCode": exit_code, "output": output});
        let row: serde_json::Value = present_fields(row).collect();
        let fields =
            json!({"ok": code.is_none(), "code": code, "state": state, "jobId": id, "nextSeq": lines, "hosts": [row]});
        let skipped = if since > 0 { format!("; after line {since}") } else { String::new() };
        let heading = format!("{} jobId={id} on {host}: {verdict}{skipped}", state.as_str());
        let shown = if output.is_empty() { "(no new output)" } else { output.trim_end_matches('\n') };
        Ok(Reply::new(heading, present_fields(fields).collect()).section(shown).notes(&notes))
    }
}
