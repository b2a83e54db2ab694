//! Requests that the Conversation answers itself, and those that need a plan only at times.

use std::sync::Arc;
use std::time::Duration;

use castellan_audit::{AuditActor, AuditOperation, AuditResult};
use castellan_policy::Target;
use castellan_policy::consent::{Answer, Subject};
use castellan_terminal::koko::{Asset, Listing};
use castellan_terminal::shell::StopCause;
use castellan_transport::Link;
use futures::FutureExt;
use futures::future::join_all;

use super::handle::Conversation;
use super::messages::{ConversationMessage, RunningPlan};
use crate::address::{Reply, restarted};
use crate::audit_entry::AuditEntry;
use crate::call::Call;
use crate::connections::{ConnectionMessage, api, direct_assets};
use crate::consent::{ConsentMessage, PendingApproval};
use crate::failure::{Code, Failure};
use crate::job_view::Job;
use crate::plan::{Plan, ShellChoice, Step};
use crate::report::{Ending, JobState};

/// What `interrupt` stopped.
pub enum Interruption {
    Nothing,
    Foreground(Vec<Job>),
    Jobs(Vec<Job>),
}

pub struct Assets {
    /// The direct targets, then the bastion's assets. Every name is a target.
    pub listing: Arc<Listing>,
    pub cached: bool,
    /// Why the bastion's assets are missing.
    pub bastion_failure: Option<Failure>,
    pub ssh_failure: Option<Failure>,
}

impl Conversation {
    /// Stops what is in the foreground, or else the running jobs. `entry` is recorded if there was anything.
    pub async fn interrupt(&self, mut entry: AuditEntry) -> Result<Interruption, Failure> {
        let (background, foreground): (Vec<_>, Vec<_>) =
            self.plans_at_work().await.into_iter().partition(RunningPlan::is_in_background);
        let is_foreground = !foreground.is_empty();
        let jobs: Vec<Job> =
            if is_foreground { foreground } else { background }.into_iter().map(|plan| plan.job).collect();
        let Some(first) = jobs.first() else {
            let no_session = || Failure::new(Code::NothingToInterrupt, "there is no session, so nothing is running");
            return self.is_open().then_some(Interruption::Nothing).ok_or_else(no_session);
        };
        let is_by_person = entry.record.actor == AuditActor::Human;
        let cause = if is_by_person { StopCause::Person } else { StopCause::Requested };
        jobs.iter().filter(|_| is_by_person).for_each(|job| self.tell_of_stop(job));
        let is_verified = !join_all(jobs.iter().map(|job| job.stop_for(cause))).await.contains(&JobState::Lost);
        if let Some(place) = first.place() {
            entry.set_place(&place);
        }
        self.record(entry, Ending::Done(if is_verified { AuditResult::Ok } else { AuditResult::Unverified }))
            .written_or_late()
            .await;
        Ok(if is_foreground { Interruption::Foreground(jobs) } else { Interruption::Jobs(jobs) })
    }

    /// Includes the plans that were sent just before, and are still being judged or started.
    async fn plans_at_work(&self) -> Vec<RunningPlan> {
        let all_are_submitted = self.0.submitting.lock().await;
        let running = self.0.actor.ask(ConversationMessage::RunningPlans);
        drop(all_are_submitted);
        let running = running.await.unwrap_or_default();
        let at_work = join_all(running.iter().map(RunningPlan::is_at_work_by_now)).await;
        running.into_iter().zip(at_work).filter_map(|(plan, is_at_work)| is_at_work.then_some(plan)).collect()
    }

    /// Stops every command and job, closes the channels, and forgets all that was granted. Then records `entry`.
    pub async fn close(&self, entry: Option<AuditEntry>) {
        // A Conversation that fails meanwhile is restarted with its place, so it is asked once more.
        if self.0.actor.ask(ConversationMessage::Close).await.is_err() {
            let _ = self.0.actor.ask(ConversationMessage::Close).await;
        }
        if let Some(entry) = entry {
            self.record(entry, Ending::OK).written_or_late().await;
        }
    }

    /// Says whether there was such a shell.
    pub async fn close_named_shell(&self, call: &Call, id: &str) -> Result<bool, Failure> {
        let closed = self.0.actor.ask(|reply| ConversationMessage::CloseNamed(id.to_owned(), reply)).await?;
        let Some(named) = closed else { return Ok(false) };
        self.record(named.closing_entry(self.audit_entry(Some(call), AuditOperation::SessionDestroy)), Ending::OK)
            .written_or_late()
            .await;
        Ok(true)
    }

    /// Ends whatever has been idle for too long. It comes before each call, since timers are late after a suspend.
    pub async fn apply_expiries(&self) {
        let _ = self.0.actor.ask(|reply| ConversationMessage::Expire(Some(reply))).await;
    }

    pub fn note_shared_by_agents(&self) {
        self.0.actor.tell(ConversationMessage::SharedByAgents);
    }

    /// How much longer the conversation is armed, if it is.
    pub async fn armed_for(&self) -> Option<Duration> {
        self.ask_consent(ConsentMessage::ArmedFor).await.ok().flatten()
    }

    /// Requests that a person can still answer, oldest first.
    pub async fn pending_approvals(&self) -> Result<Vec<PendingApproval>, Failure> {
        self.ask_consent(ConsentMessage::Pending).await
    }

    /// One request, answered or not, unless it has been used or has lapsed.
    pub async fn approval(&self, id: &str) -> Result<Option<(PendingApproval, Subject)>, Failure> {
        self.ask_consent(|reply| ConsentMessage::Show(id.to_owned(), reply)).await
    }

    /// A person's answer from outside the client. Gives what was answered, if this conversation has that request.
    pub async fn answer_approval(&self, id: &str, answer: Answer) -> Result<Option<PendingApproval>, Failure> {
        let answered = self.ask_consent(|reply| ConsentMessage::Answer(id.to_owned(), answer, reply)).await?;
        let Some((approval, recording)) = answered else { return Ok(None) };
        recording.written().await;
        Ok(Some(approval))
    }

    async fn ask_consent<T>(&self, message: impl FnOnce(Reply<T>) -> ConsentMessage) -> Result<T, Failure> {
        self.0.actor.ask(|reply| ConversationMessage::Consent(message(reply))).await
    }

    /// Logs in to the bastion, and opens no channel.
    pub async fn log_in(&self, call: &Call) -> Result<(), Failure> {
        call.bounded(self.connector().for_call(call).log_in()).await
    }

    /// The login that the menu's channels share, for finding out what it allows. It must not be asked for with the API.
    pub async fn bastion_link(&self, call: &Call) -> Result<Link, Failure> {
        call.bounded(self.connector().for_call(call).link()).await
    }

    /// Logs in and waits for the menu. A shell that is already live is left as it is, without waiting for a turn.
    pub async fn connect(&self, call: &Call) -> Result<(), Failure> {
        let shell = &self.0.main_shell;
        if shell.status().is_on_direct_route() {
            self.log_in(call).await?;
        } else if !shell.status().readiness().state().is_live() {
            self.perform(call, Plan::single(ShellChoice::Main, Step::Connect)).await?;
        }
        Ok(())
    }

    /// Every asset, without disturbing the current target. `description` is the audit's command text.
    pub async fn assets(&self, call: &Call, refresh: bool, description: &str) -> Result<Assets, Failure> {
        let (direct, ssh_failure) = call.bounded(direct_assets(self.services()).map(Ok)).await?;
        let (listing, cached, bastion_failure) = match self.bastion_assets(call, refresh, description).await {
            Ok((listing, cached)) => (Listing::clone(&listing), cached, None),
            Err(failure) if !self.settings().has_direct_routes() => return Err(failure),
            Err(failure) => {
                let failure =
                    Some(failure).filter(|failure| ![Code::ConfigIncomplete, Code::Disabled].contains(&failure.code));
                let complete = failure.is_none();
                (
                    Listing { assets: Vec::new(), reported_total: None, complete, raw_text: String::new() },
                    false,
                    failure,
                )
            }
        };
        let as_target = |asset: Asset| Asset { name: Target::Bastion(&asset.name).to_string(), ..asset };
        let assets = direct.into_iter().chain(listing.assets.into_iter().map(as_target)).collect();
        let listing = Arc::new(Listing { assets, ..listing });
        if !cached {
            self.services().events.listed(Some(listing.clone()));
        }
        Ok(Assets { listing, cached, bastion_failure, ssh_failure })
    }

    /// Fills in the accounts of those that came from the API.
    pub async fn add_accounts(&self, call: &Call, assets: Vec<&mut Asset>) -> Result<(), Failure> {
        let Some(client) = self.settings().bastion.api() else { return Ok(()) };
        call.bounded(api::add_accounts(&client, assets)).await
    }

    /// Also says whether they came from the cache.
    async fn bastion_assets(
        &self,
        call: &Call,
        refresh: bool,
        description: &str,
    ) -> Result<(Arc<Listing>, bool), Failure> {
        self.log_in(call).await?;
        let conversation = &self.connector().conversation;
        if let Some(listing) = conversation.ask(ConnectionMessage::CachedListing).await?.filter(|_| !refresh) {
            return Ok((listing, true));
        }
        let plan = Plan::single(ShellChoice::AtMenu, Step::ListAssets { description: description.to_owned() });
        let Ending::Listed(listing) = self.perform(call, plan).await? else { return Err(restarted()) };
        if listing.complete {
            conversation.tell(ConnectionMessage::Listed(listing.clone()));
        }
        Ok((listing, false))
    }
}
