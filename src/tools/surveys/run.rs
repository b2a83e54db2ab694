//! A survey from its first host to its answer. It is a task of its own, so that it can outlive its call.

use std::time::Instant;

use castellan_actors::{Code, Destination, Failure, Job, JobState, OpenHost, PlanKind, Survey, millis};
use castellan_facts::Host;
use castellan_system::blocking;

use super::answer::{Answer, Presentation};
use super::fleet::Fleet;
use super::inquiry::{Gathered, Inquiry};
use super::vetting::Surveyor;
use crate::tools::Reply;
use crate::tools::reply::error_info;

impl Surveyor {
    /// Gives each host a shell of its own, and answers as the `jumpserver` tools do.
    pub(super) async fn run<I: Inquiry>(
        self,
        fleet: Fleet,
        inquiry: I,
        presentation: Presentation<I::Report>,
    ) -> Result<Reply, Failure> {
        let conversation = self.context.conversation.clone();
        let mut writer = conversation.jobs().writer(&format!("{} target(s)", fleet.len()), &presentation.description);
        let job = writer.job().clone();
        let mut answer = Answer::new(&self.context, presentation.format, fleet.notes, presentation.repeat_with);
        let kind = PlanKind::Survey { id: self.id.clone(), concurrency: fleet.concurrency };
        let (survey, answered) =
            conversation.survey(&self.context.call, kind, &fleet.destinations, &mut writer).await?;

        let task = conversation.spawn(async move {
            let gathered = gather(&self, survey, writer.job(), fleet.destinations, &inquiry, &mut answer).await;
            blocking::run(move |_| match gathered.and_then(|gathered| inquiry.conclude(gathered)) {
                Ok(report) => Ok(answer.give(&report, &presentation, writer)),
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

async fn gather<I: Inquiry>(
    surveyor: &Surveyor,
    survey: Survey,
    job: &Job,
    destinations: Vec<Destination>,
    inquiry: &I,
    answer: &mut Answer,
) -> Result<Gathered<I>, Failure> {
    let conversation = &surveyor.context.conversation;
    let began = Instant::now();
    let at_host = move |mut host: OpenHost| async move {
        let output = surveyor.visit(inquiry.script(), &mut host, job).await;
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
