//! A survey from its first host to its answer. It is a task of its own, so that it can outlive its call.

use std::time::Instant;

use castellan_actors::{
    Code, Conversation, Destination, Failure, Job, JobState, OpenHost, PlanKind, ResultWriter, Survey, millis, new_id,
};
use castellan_facts::{Host, Report, Script};
use castellan_system::blocking;

use super::answer::{Answer, Findings, Format};
use super::fleet::Fleet;
use super::host::Driver;
use super::vetting::Vetting;
use crate::tools::reply::error_info;
use crate::tools::{Context, Reply};

pub(super) struct Surveyor<'a> {
    context: &'a Context,
    description: String,
    format: Format,
    pub vetting: Vetting,
    /// An argument that a repeat of this call needs besides its account choices.
    pub repeat_with: Option<&'static str>,
}

pub(super) struct Gathered<T> {
    /// In input order.
    pub hosts: Vec<Host<T>>,
    pub duration_ms: u64,
    pub stopped: bool,
}

impl<'a> Surveyor<'a> {
    pub fn new(context: &'a Context, id_prefix: &str, description: String, format: Option<Format>) -> Self {
        let vetting = Vetting::new(context.conversation.clone(), context.call.clone(), new_id(id_prefix));
        Self { context, description, format: format.unwrap_or_default(), vetting, repeat_with: None }
    }

    /// Runs a `script` on each host. `conclude` may block.
    pub async fn run<S: Script, R: Report>(
        self,
        fleet: Fleet,
        script: impl Fn() -> S + Send + Sync + 'static,
        conclude: impl FnOnce(Gathered<S::Output>) -> Result<Findings<R>, Failure> + Send + 'static,
    ) -> Result<Reply, Failure> {
        let Self { context, description, format, vetting, repeat_with } = self;
        let conversation = context.conversation.clone();
        let mut writer = conversation.jobs().writer(&format!("{} target(s)", fleet.len()), &description);
        let job = writer.job().clone();
        let mut answer = Answer::new(context, format, fleet.notes, repeat_with);
        let kind = PlanKind::Survey { id: vetting.survey_id.clone(), concurrency: fleet.concurrency };
        let (survey, answered) = conversation.survey(&context.call, kind, &fleet.destinations, &mut writer).await?;
        let driver = Driver {
            conversation: conversation.clone(),
            survey: job.clone(),
            vetting,
            command_timeout: context.config().command_timeout,
        };

        let task = context.conversation.spawn(async move {
            let gathered = gather(survey, fleet.destinations, driver, script, &mut answer).await;
            blocking::run(move |_| match gathered.and_then(conclude) {
                Ok(findings) => Ok(answer.give(&findings, writer)),
                Err(failure) => Err(fail(&conversation, writer, answer.with_choices(failure))),
            })
            .await
        });
        answered.await;
        match job.ending().is_some() {
            true => task.await.unwrap_or_else(|_| Err(crashed())),
            false => Ok(still_running(&job)),
        }
    }
}

async fn gather<S: Script>(
    survey: Survey,
    destinations: Vec<Destination>,
    driver: Driver,
    script: impl Fn() -> S + Send + Sync + 'static,
    answer: &mut Answer,
) -> Result<Gathered<S::Output>, Failure> {
    let (conversation, began) = (driver.conversation.clone(), Instant::now());
    let (driver, script) = (&driver, &script);
    let at_host = move |mut host: OpenHost| async move {
        let output = driver.drive(script(), &mut host).await;
        (host.place().host.clone(), output)
    };
    let results = survey.on_each_host(at_host).await?;
    let stopped = driver.survey.state() == JobState::Stopping;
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
            Host { target: destination.target, hostname: None, result: Err(error_info(&conversation, &failure)) }
        }
    });
    Ok(Gathered { hosts: hosts.collect(), duration_ms: millis(began.elapsed()), stopped })
}

/// Whoever follows the job must learn of the failure too.
fn fail(conversation: &Conversation, writer: ResultWriter, failure: Failure) -> Failure {
    writer.finish(&Reply::failed(conversation, &failure).text);
    failure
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

fn crashed() -> Failure {
    Failure::new(Code::Failed, "the survey failed unexpectedly; the server's log has the details")
}
