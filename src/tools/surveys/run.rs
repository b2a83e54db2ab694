//! A survey from its first host to its answer. It is a task of its own, so that it can outlive its call.

use std::collections::HashMap;
use std::time::Instant;

use castellan_actors::{Code, Destination, Failure, Job, JobState, OpenHost, PlanKind, Survey, millis, new_id};
use castellan_facts::{Host, Report, Script};
use castellan_system::blocking;
use tokio::sync::Semaphore;

use super::answer::{Answer, Findings, Format};
use super::fleet::Fleet;
use crate::tools::reply::error_info;
use crate::tools::{Context, Reply};

/// One survey. `vetting.rs` has what it does before any host is entered, and `host.rs` what it does on each.
pub(super) struct Surveyor {
    pub context: Context,
    /// The audit's `batchId`.
    pub id: String,
    description: String,
    format: Format,
    /// The commands that a person or model wrote, under the masked form that the plan holds.
    pub written: HashMap<String, String>,
    /// An argument that a repeat of this call needs besides its account choices.
    pub repeat_with: Option<&'static str>,
    /// One permit for each host whose output may be worked on at once.
    pub cores: Semaphore,
}

pub(super) struct Gathered<T> {
    /// In input order.
    pub hosts: Vec<Host<T>>,
    pub duration_ms: u64,
    pub stopped: bool,
}

impl Surveyor {
    pub fn new(context: Context, id_prefix: &str, description: String, format: Option<Format>) -> Self {
        let format = format.unwrap_or_default();
        let cores = Semaphore::new(blocking::spare_cores());
        Self { context, id: new_id(id_prefix), description, format, written: HashMap::new(), repeat_with: None, cores }
    }

    /// Runs the plan's `script` on each host. `conclude` may block.
    pub async fn run<P: Send + Sync + 'static, S: Script, R: Report>(
        self,
        fleet: Fleet,
        plan: P,
        script: fn(&P) -> S,
        conclude: impl FnOnce(P, Gathered<S::Output>) -> Result<Findings<R>, Failure> + Send + 'static,
    ) -> Result<Reply, Failure> {
        let conversation = self.context.conversation.clone();
        let mut writer = conversation.jobs().writer(&format!("{} target(s)", fleet.len()), &self.description);
        let job = writer.job().clone();
        let mut answer = Answer::new(&self.context, self.format, fleet.notes, self.repeat_with);
        let kind = PlanKind::Survey { id: self.id.clone(), concurrency: fleet.concurrency };
        let (survey, answered) =
            conversation.survey(&self.context.call, kind, &fleet.destinations, &mut writer).await?;

        let task = conversation.spawn(async move {
            let gathered = gather(&self, survey, writer.job(), fleet.destinations, || script(&plan), &mut answer).await;
            blocking::run(move |_| match gathered.and_then(|gathered| conclude(plan, gathered)) {
                Ok(findings) => Ok(answer.give(&findings, writer)),
                Err(failure) => Err(answer.fail(failure, writer)),
            })
            .await
        });
        answered.await;
        let crashed = "the survey failed unexpectedly; the server's log has the details";
        match job.ending().is_some() {
            true => task.await.unwrap_or_else(|_| Err(Failure::new(Code::Failed, crashed))),
            false => Ok(still_running(&job)),
        }
    }
}

async fn gather<S: Script>(
    surveyor: &Surveyor,
    survey: Survey,
    job: &Job,
    destinations: Vec<Destination>,
    script: impl Fn() -> S + Send + Sync,
    answer: &mut Answer,
) -> Result<Gathered<S::Output>, Failure> {
    let conversation = &surveyor.context.conversation;
    let began = Instant::now();
    let script = &script;
    let at_host = move |mut host: OpenHost| async move {
        let output = surveyor.run_script(script(), &mut host, job).await;
        (host.place().host.clone(), output)
    };
    let results = survey.on_each_host(at_host).await?;
    let stopped = job.state() == JobState::Stopping;
    if stopped {
        answer.was_stopped();
    }
    answer.note_repeats(destinations.iter().zip(&results).filter_map(|(destination, result)| {
        let (host, _) = result.as_ref().ok()?;
        Some((destination.target.as_str(), (host.name.as_str(), host.address.as_str())))
    }));
    let hosts = destinations.into_iter().zip(results).map(|(destination, result)| match result {
        Ok((host, output)) => Host { target: destination.target, hostname: Some(host.hostname), result: Ok(output) },
        Err(failure) => {
            answer.not_entered(&destination.target, &failure);
            Host { target: destination.target, hostname: None, result: Err(error_info(conversation, &failure)) }
        }
    });
    Ok(Gathered { hosts: hosts.collect(), duration_ms: millis(began.elapsed()), stopped })
}

fn still_running(job: &Job) -> Reply {
    let id = job.id().unwrap_or_default();
    let progress = job.progress();
    let message = format!(
        "the survey is still running as job {id}. Do not repeat it: its result comes through jumpserver_job_read with wait"
    );
    Reply::ok(message)
        .line("jobId", Some(id))
        .line("state", Some(job.state().as_str()))
        .field("commandStatus", "RUNNING")
        .line("done", progress.as_ref().map(|progress| progress.done))
        .line("total", progress.map(|progress| progress.total))
}
