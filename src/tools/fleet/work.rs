//! A call's work as one job. The call gets its result if that comes in time, and otherwise the job's id.

use std::panic::AssertUnwindSafe;
use std::sync::{Arc, Mutex, OnceLock, Weak};

use castellan_actors::{Call, Code, Failure, Job, JobState, Wait, WaitsFor, Work};
use castellan_system::lock;
use castellan_terminal::output::first_chars;
use futures::FutureExt;
use serde_json::json;
use tokio::sync::watch;

use super::answer::{failed, pointer};
use super::folding::report;
use super::outcome::HostRun;
use crate::changes::Journal;
use crate::tools::notices::with_notes;
use crate::tools::{Context, Reply, crashed};

/// Past this many unfinished jobs of one conversation, a call is refused.
const MAX_UNFINISHED: usize = 64;
/// Of a failure that has only its reply to explain it.
const MAX_RECORDED_CHARS: usize = 500;

/// What readers of the job see of the work. It is attached to the job.
pub struct Shown {
    call: Call,
    /// The hosts of a command, as far as it has got.
    pub runs: Mutex<Vec<HostRun>>,
    /// Set once a change has begun.
    pub change: OnceLock<Weak<Journal>>,
    /// Set once there is output that is to be read as it comes.
    stream: watch::Sender<Option<Stream>>,
    reply: OnceLock<Reply>,
}

#[derive(Clone, Copy)]
pub enum Stream {
    /// That of a command in the background.
    Command,
    /// What the work itself writes.
    Own,
}

/// What the work is given. Its context has a patient call.
pub struct Worker {
    pub context: Context,
    pub output: Output,
}

#[derive(Clone)]
pub struct Output {
    pub job: Job,
    pub shown: Arc<Shown>,
    work: Arc<Mutex<Work>>,
}

impl Output {
    /// `text` must already be safe to show.
    pub fn write(&self, text: &str) {
        lock(&self.work).output.push(text);
    }

    /// For a reply that leaves out some of what has been written here.
    pub fn with_pointer(&self, reply: Reply, context: &Context) -> Reply {
        let id = context.conversation.jobs().keep(&self.job);
        reply.section(&pointer(&id)).field("jobId", id)
    }

    /// The call is answered now, and the work goes on as a job.
    pub fn stream(&self, stream: Stream) {
        self.shown.stream.send_replace(Some(stream));
    }
}

impl Shown {
    pub fn stream(&self) -> Option<Stream> {
        *self.stream.borrow()
    }

    /// Adds what people have said with their approvals, and the model has not been told.
    pub fn with_notes(&self, reply: Reply) -> Reply {
        with_notes(reply, self.call.take_notes(), false)
    }

    pub fn reply(&self) -> Option<Reply> {
        self.reply.get().cloned()
    }

    pub fn wait(&self) -> Option<Wait> {
        self.call.waits().borrow().first().cloned()
    }

    pub async fn streams(&self) {
        let _ = self.stream.subscribe().wait_for(Option::is_some).await;
    }

    /// Resolves when the work waits for something that is `new`.
    pub async fn needs_person(&self, is_new: impl Fn(&Wait) -> bool) {
        let _ = self.call.waits().wait_for(|waits| waits.iter().any(&is_new)).await;
    }
}

/// How the work is listed.
pub struct About<'a> {
    pub hosts: &'a str,
    pub what: &'a str,
    pub reason: Option<&'a str>,
}

pub async fn start<F>(context: Context, about: About<'_>, work: impl FnOnce(Worker) -> F) -> Result<Reply, Failure>
where
    F: Future<Output = Result<Reply, Failure>> + Send + 'static,
{
    let jobs = context.conversation.jobs();
    let unfinished: Vec<Job> = jobs.list().into_iter().filter(|job| job.ending().is_none()).collect();
    // A model that repeats a waiting call must not get it run twice.
    for job in unfinished.iter().filter(|job| job.state() == JobState::Waiting) {
        if let Some(shown) =
            job.attached::<Shown>().filter(|shown| shown.call.fingerprint() == context.call.fingerprint())
        {
            return Ok(so_far(&context, job, &shown).await);
        }
    }
    if unfinished.len() >= MAX_UNFINISHED {
        let message = format!("{MAX_UNFINISHED} jobs are unfinished already; nothing was sent");
        return Err(
            Failure::new(Code::SessionBusy, message).next("list them with job_read, and end some with job_stop")
        );
    }

    let (job, shown) = spawn(&context, &about, work);
    let needs_absent_person = async {
        shown.needs_person(|wait| !wait.is_in_dialog).await;
        if context.server.is_watched().await {
            std::future::pending().await
        }
    };
    tokio::select! {
        biased;
        _ = job.ended() => {}
        () = context.call.stopped() => drop(job.stop().await),
        () = context.call.must_answer() => {}
        () = shown.streams() => {}
        () = needs_absent_person => {}
    }
    if shown.stream().is_some() {
        jobs.keep(&job);
        return super::jobs::first_read(&context, &job).await;
    }
    match shown.reply() {
        Some(reply) => Ok(reply),
        None => {
            jobs.keep(&job);
            Ok(so_far(&context, &job, &shown).await)
        }
    }
}

fn spawn<F>(context: &Context, about: &About<'_>, work: impl FnOnce(Worker) -> F) -> (Job, Arc<Shown>)
where
    F: Future<Output = Result<Reply, Failure>> + Send + 'static,
{
    let conversation = context.conversation.clone();
    let begun = conversation.begin_work(&context.call, about.hosts, about.what, about.reason);
    let (job, call) = (begun.job().clone(), begun.call.clone());
    let shown = Shown {
        call: call.clone(),
        runs: Mutex::default(),
        change: OnceLock::new(),
        stream: watch::Sender::new(None),
        reply: OnceLock::new(),
    };
    let shown = Arc::new(shown);
    job.attach(shown.clone());
    let output = Output { job: job.clone(), shown: shown.clone(), work: Arc::new(Mutex::new(begun)) };
    let working = work(Worker { context: Context { call, ..context.clone() }, output: output.clone() });
    let tool = context.tool;
    context.conversation.spawn(async move {
        let result = AssertUnwindSafe(working).catch_unwind().await.unwrap_or_else(|_| Err(crashed()));
        let reply = result.unwrap_or_else(|failure| failed(&conversation, failure));
        if reply.structured["ok"] == false {
            let (job, said) = (&output.job, |name: &str| reply.structured[name].as_str());
            let message = said("message").unwrap_or_else(|| first_chars(&reply.text, MAX_RECORDED_CHARS));
            let about = [Some(job.target()), Some(job.command())];
            tool.record_failure(&conversation, &output.shown.call, about, said("code"), message).await;
        }
        let reply = output.shown.with_notes(reply);
        // For the console, and for a reader who asks for all of it.
        if output.job.log().stats().chars == 0 {
            output.write(&reply.text);
        }
        let _ = output.shown.reply.set(reply);
    });
    (job, shown)
}

/// For work that has not ended: what it waits for, and what its hosts have done so far.
pub async fn so_far(context: &Context, job: &Job, shown: &Shown) -> Reply {
    let runs = lock(&shown.runs).clone();
    let heading = heading(context, job, shown);
    if runs.iter().all(HostRun::is_pending) {
        let hosts: Vec<_> =
            runs.iter().map(|run| json!({"host": run.host, "ok": false, "delivery": "not_sent"})).collect();
        return heading.field("hosts", hosts);
    }
    let report = report(context, &runs, &heading.text, None).await;
    Reply { text: report.text, ..heading.field("hosts", report.structured["hosts"].clone()) }
}

pub fn heading(context: &Context, job: &Job, shown: &Shown) -> Reply {
    let (id, approve) = (job.id().unwrap_or_default(), &context.conversation.settings().approve_command);
    let (state, wait) = (job.state().as_str(), shown.wait());
    let or_console = if context.server.console().is_ok() { " or to answer in the console" } else { "" };
    let (message, next) = match &wait {
        None => (
            format!("for {} s so far. Do not repeat the call", job.elapsed().as_secs()),
            "job_read with `wait` gives the result".to_owned(),
        ),
        Some(Wait { id, what: WaitsFor::Approval, .. }) => (
            "for a person's approval. It then goes on by itself, so do not repeat the call".to_owned(),
            format!("ask the user to run `{approve} {id}`{or_console}; then job_read with `wait`"),
        ),
        Some(Wait { id, what: WaitsFor::Password, .. }) => (
            "for a password from a person. It then goes on by itself, so do not repeat the call".to_owned(),
            format!(
                "ask the user to run `{approve} {id}` in their own terminal{or_console}, never in the conversation; \
                 then job_read with `wait`"
            ),
        ),
    };
    let message = format!("{state} {message}");
    let reply =
        Reply::new(message.clone(), json!({"ok": wait.is_none(), "state": state, "message": message, "hosts": []}));
    let reply = match wait {
        None => reply,
        Some(Wait { id, what: WaitsFor::Approval, .. }) => {
            reply.field("code", Code::ApprovalRequired.as_str()).line("approvalId", Some(id))
        }
        Some(Wait { id, .. }) => reply.field("code", Code::PasswordPrompt.as_str()).line("questionId", Some(id)),
    };
    let reply = match shown.change.get().and_then(Weak::upgrade).map(|journal| journal.summary()) {
        Some(change) => reply.line("progress", Some(change.brief())).line("changeId", Some(change.id)),
        None => reply,
    };
    reply.line("jobId", Some(id)).line("next", Some(next))
}
