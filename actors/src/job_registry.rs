//! The jobs of one conversation that have an id: work that outlived its call, and output kept for later reading.

use std::sync::Arc;
use std::time::Duration;

use castellan_system::clock;
use dashmap::DashMap;
use tokio::sync::oneshot;

use crate::events::{Event, Events};
use crate::failure::{Code, Failure};
use crate::job_view::Job;
use crate::output::{OutputWriter, Spool};
use crate::report::Ending;

/// Finished jobs stay readable this long, unless there are more than `MAX_FINISHED_JOBS`.
const RETENTION: Duration = Duration::from_secs(600);
const MAX_FINISHED_JOBS: usize = 200;

/// Clones share their contents, which outlive a restart of the conversation.
#[derive(Clone)]
pub struct JobRegistry {
    jobs: Arc<DashMap<String, Job>>,
    spool: Spool,
    events: Events,
}

/// Writes a job's output when that is a text of our own, such as a survey's report.
pub struct ResultWriter {
    output: OutputWriter,
    job: Job,
    /// A survey's JobActor ends the job when this is dropped.
    finished: Option<oneshot::Sender<()>>,
}

impl ResultWriter {
    pub fn job(&self) -> &Job {
        &self.job
    }

    /// Closed when this is dropped.
    pub(crate) fn until_finished(&mut self) -> oneshot::Receiver<()> {
        let (finished, until_finished) = oneshot::channel();
        self.finished = Some(finished);
        until_finished
    }

    /// `text` must already be safe to show.
    pub fn push(&mut self, text: &str) {
        self.output.push_text(text);
    }

    /// Adds `text`, as [`Self::push`] does, and ends the output.
    pub fn finish(mut self, text: &str) {
        self.push(text);
    }
}

impl JobRegistry {
    pub(crate) fn new(spool: Spool, events: Events) -> Self {
        Self { jobs: Arc::default(), spool, events }
    }

    /// Makes `job` readable and stoppable under an id, which it gives.
    pub fn keep(&self, job: &Job) -> String {
        let id = job.ensure_id().to_owned();
        job.work().inspect(|call| call.note_outlived());
        if self.jobs.insert(id.clone(), job.clone()).is_none() {
            let finished: Vec<Job> = self.list().into_iter().filter(|job| job.ended_at().is_some()).collect();
            for oldest in finished.iter().rev().skip(MAX_FINISHED_JOBS) {
                self.jobs.remove(oldest.ensure_id());
            }
            self.events.publish(Event::JobsChanged);
        }
        id
    }

    /// For a text that no plan produces. The caller writes it before it hands out the job's id.
    pub fn finished_writer(&self, target: &str, description: &str) -> ResultWriter {
        let writer = self.writer(target, description);
        writer.job.end(Ending::OK);
        writer
    }

    /// For a survey's report. Its job gets an id only if it is kept.
    pub fn writer(&self, target: &str, description: &str) -> ResultWriter {
        let (output, log) = self.spool.open(None);
        let job = Job::new(description.to_owned(), log);
        job.set_target(target.to_owned());
        ResultWriter { output, job, finished: None }
    }

    /// Forgets jobs that ended long ago, which frees their output. Gives the time until it is worth asking again.
    pub(crate) fn expire(&self) -> Duration {
        let (before, age) = (self.jobs.len(), |job: &Job| job.ended_at().map(clock::since));
        self.jobs.retain(|_, job| age(job).is_none_or(|age| age < RETENTION));
        if self.jobs.len() != before {
            self.events.publish(Event::JobsChanged);
        }
        RETENTION.saturating_sub(self.jobs.iter().filter_map(|job| age(&job)).max().unwrap_or_default())
    }

    /// Oldest first.
    pub fn list(&self) -> Vec<Job> {
        let mut jobs: Vec<Job> = self.jobs.iter().map(|job| job.value().clone()).collect();
        jobs.sort_by_key(Job::began);
        jobs
    }

    pub fn get(&self, id: &str) -> Result<Job, Failure> {
        self.jobs.get(id).map(|job| job.clone()).ok_or_else(|| {
            let message = format!("this conversation has no job {id}; finished jobs are kept for 10 minutes");
            Failure::new(Code::UnknownJob, message).next("list them with jumpserver_jobs")
        })
    }
}
