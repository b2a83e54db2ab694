//! A person stops what the model has started, and the model is told.

use castellan_audit::{AuditOperation, AuditResult};
use castellan_policy::consent::visible;
use castellan_system::lock;
use castellan_terminal::output::first_chars;
use castellan_terminal::shell::StopCause;

use super::handle::Conversation;
use crate::activity::RunningRequest;
use crate::job_view::Job;
use crate::report::{Ending, JobState};

/// Untold news past this is dropped. Each result still says how its own command ended.
const MAX_NEWS: usize = 8;
const MAX_QUOTED_CHARS: usize = 80;

impl Conversation {
    /// Stops `job`, which is all or part of a request, and nothing else. Says whether the stop was verified, or gives
    /// `None` if the job had ended or was stopping already.
    pub async fn stop_for_person(&self, job: &Job, person: Option<&str>) -> Option<bool> {
        if job.ended_at().is_some() || job.state() == JobState::Stopping {
            return None;
        }
        let request = self.services().auditor.activity.request_of(job);
        let is_whole = |request: &&RunningRequest| request.wholes().contains(job);
        let commands = request.iter().filter(is_whole).flat_map(RunningRequest::commands).map(|(_, job, _)| job);
        let commands: Vec<&Job> = commands.filter(|command| command.is_typed()).collect();
        if let Some(request) = &request {
            let _ = request.call.request().stopped_by.set(person.unwrap_or("a person").to_owned());
        }
        self.tell_of_stop(job);
        let is_verified = job.stop_for(StopCause::Person).await != JobState::Lost
            && commands.iter().all(|command| command.state() != JobState::Lost);

        let mut entry = self.audit_entry(None, AuditOperation::Interrupt).by_person().command(Some(job.command()));
        entry.record.decided_by = person.map(str::to_owned);
        if let Some(place) = commands.first().unwrap_or(&job).place().filter(|_| commands.len() <= 1) {
            entry.set_place(&place);
        }
        let result = if is_verified { AuditResult::Ok } else { AuditResult::Unverified };
        self.record(entry, Ending::Done(result)).written_or_late().await;
        Some(is_verified)
    }

    pub(super) fn tell_of_stop(&self, job: &Job) {
        let (command, target) =
            (first_chars(job.command(), MAX_QUOTED_CHARS), first_chars(job.target(), MAX_QUOTED_CHARS));
        let on = if target.is_empty() { String::new() } else { format!(" on {target}") };
        self.tell_model(visible(&format!("a person stopped `{command}`{on}; ask the user before you run it again")));
    }

    /// For the conversation's next result.
    pub fn tell_model(&self, news: String) {
        let mut untold = lock(&self.0.news);
        if untold.len() < MAX_NEWS && !untold.contains(&news) {
            untold.push(news);
        }
    }

    pub fn take_news(&self) -> Vec<String> {
        std::mem::take(&mut lock(&self.0.news))
    }
}
