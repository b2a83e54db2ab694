//! The page's buttons: stopping, which any link may do.

use axum::{Extension, Json};
use castellan_actors::{Conversation, Interruption, JobState};
use castellan_audit::AuditOperation;
use futures::future::join_all;
use serde::Deserialize;

use super::error::{Answer, ApiError, Posted, Problem};
use super::guard::VerifiedToken;
use super::wire::{Closed, Interrupted, JobStopped};
use super::{Console, ConsoleState};
use crate::rules::revoking;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Which {
    session_id: Option<String>,
    #[serde(default)]
    all: bool,
}

#[derive(Deserialize)]
pub struct ById {
    pub id: String,
}

impl Console {
    /// Every conversation if `id` is `None`.
    fn chosen(&self, id: Option<&str>) -> Result<Vec<Conversation>, ApiError> {
        let mut conversations = self.server.core().conversations();
        conversations.retain(|conversation| id.is_none_or(|id| conversation.id() == id));
        match id {
            Some(_) if conversations.is_empty() => {
                Err(Problem::NotFound.because("this instance has no such conversation"))
            }
            _ => Ok(conversations),
        }
    }
}

pub async fn interrupt(console: ConsoleState, Posted(which): Posted<Which>) -> Answer<Interrupted> {
    let conversations = console.chosen(which.session_id.as_deref())?;
    let by_person = |conversation: &Conversation| conversation.audit_entry(None, AuditOperation::Interrupt).by_person();
    let outcomes =
        join_all(conversations.iter().map(|conversation| conversation.interrupt(by_person(conversation)))).await;
    let (mut stopped, mut jobs) = (Vec::new(), 0);
    // The only failure is that there was no session to interrupt.
    for outcome in outcomes.into_iter().flatten() {
        if let Interruption::Foreground(stopped_jobs) | Interruption::Jobs(stopped_jobs) = outcome {
            jobs += stopped_jobs.iter().filter(|job| job.id().is_some()).count();
            stopped.extend(stopped_jobs);
        }
    }
    let verified = !stopped.is_empty() && stopped.iter().all(|job| job.state() != JobState::Lost);
    Ok(Json(Interrupted { interrupted: !stopped.is_empty(), verified, jobs_stopped: jobs }))
}

pub async fn close(console: ConsoleState, Posted(which): Posted<Which>) -> Answer<Closed> {
    if which.all == which.session_id.is_some() {
        return Err(Problem::InvalidArgument.because("give either sessionId or all:true"));
    }
    let conversations = console.chosen(which.session_id.as_deref())?;
    let by_person = |conversation: &Conversation| conversation.audit_entry(None, AuditOperation::Close).by_person();
    for conversation in conversations.iter().filter(|conversation| conversation.is_busy()) {
        conversation.tell_model("a person closed this session, which stopped all that was running".to_owned());
    }
    join_all(conversations.iter().map(|conversation| conversation.close(Some(by_person(conversation))))).await;
    for conversation in &conversations {
        revoking::on_close(&console.server, conversation).await;
    }
    Ok(Json(Closed { closed: conversations.len() }))
}

pub async fn stop_job(
    console: ConsoleState,
    Extension(verified): Extension<VerifiedToken>,
    Posted(ById { id }): Posted<ById>,
) -> Answer<JobStopped> {
    let found = console
        .chosen(None)?
        .into_iter()
        .find_map(|conversation| Some((conversation.jobs().get(&id).ok()?, conversation)));
    let (job, conversation) = found.ok_or_else(|| Problem::NotFound.because("this instance has no such job"))?;
    conversation.stop_for_person(&job, verified.pass.operator()).await;
    job.ended().await;
    Ok(Json(JobStopped { stopped: job.state() != JobState::Lost, state: job.state() }))
}
