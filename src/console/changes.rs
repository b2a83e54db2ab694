//! The Changes tab: how each change stands, stopping one, and taking one back.

use axum::{Extension, Json};
use castellan_actors::new_id;
use castellan_audit::AuditOperation;
use castellan_terminal::output::clip;
use serde::Deserialize;

use super::actions::ById;
use super::error::{Answer, ApiError, Asked, Posted, Problem};
use super::guard::VerifiedToken;
use super::wire::{self, DONE, Done};
use super::{Console, ConsoleState};
use crate::tools::by_person::Undo;

const DEFAULT_LISTED: usize = 20;
const MAX_LISTED: usize = 200;
/// Past this the oldest result is forgotten, or a new undo is refused if all are still under way.
const MAX_UNDOS: usize = 32;
const MAX_RESULT_CHARS: usize = 8_000;
const MAX_ID_BYTES: usize = 64;

#[derive(Deserialize)]
pub struct HowMany {
    #[serde(default, deserialize_with = "super::error::unless_empty")]
    limit: Option<usize>,
}

pub async fn list(console: ConsoleState, Asked(HowMany { limit }): Asked<HowMany>) -> Answer<wire::Changes> {
    let limit = limit.unwrap_or(DEFAULT_LISTED).min(MAX_LISTED);
    // Read first, so that an undo which shows as ended has its outcomes in the list.
    let undos = console.undos.borrow().clone();
    let mut changes = console.server.changes().list(limit + 1).await?;
    let has_more = changes.len() > limit && limit < MAX_LISTED;
    changes.truncate(limit);
    Ok(Json(wire::Changes { changes, has_more, undos }))
}

/// Answers at once, since the rollback may take long.
pub async fn stop(
    console: ConsoleState,
    Extension(verified): Extension<VerifiedToken>,
    Posted(ById { id }): Posted<ById>,
) -> Answer<Done> {
    let job = console.server.changes().running_job(&id);
    let Some((conversation, job)) = job.and_then(|job| Some((console.server.core().conversation_of(&job)?, job)))
    else {
        let why = "this instance is not running that change: it has ended, or is another's";
        return Err(Problem::NotFound.because(why));
    };
    conversation.clone().spawn(async move { conversation.stop_for_person(&job, verified.pass.operator()).await });
    Ok(Json(DONE))
}

/// Answers once the undo has been started. Its approval, progress and result then come as they happen.
pub async fn undo(console: ConsoleState, Posted(ById { id }): Posted<ById>) -> Answer<Done> {
    if id.len() > MAX_ID_BYTES {
        return Err(Problem::InvalidArgument.because("that is too long for a changeId"));
    }
    let mut admitted = Ok(());
    console.undos.send_modify(|undos| admitted = admit(undos, &id));
    admitted?;
    console.spawn({
        let console = console.0.clone();
        async move {
            let result = console.take_back(&id).await;
            let result = result.unwrap_or_else(|error| wire::UndoResult { ok: false, text: error.message });
            console.undos.send_modify(|undos| {
                if let Some(undo) = undos.iter_mut().find(|undo| undo.change_id == id) {
                    undo.result = Some(result);
                }
            });
        }
    });
    Ok(Json(DONE))
}

fn admit(undos: &mut Vec<wire::Undo>, id: &str) -> Result<(), ApiError> {
    undos.retain(|undo| undo.change_id != id || undo.result.is_none());
    if undos.iter().any(|undo| undo.change_id == id) {
        return Err(Problem::InvalidArgument.because("that change is being taken back already"));
    }
    if undos.len() >= MAX_UNDOS {
        let oldest = undos.iter().position(|undo| undo.result.is_some());
        undos.remove(oldest.ok_or_else(|| Problem::Failed.because(format!("{MAX_UNDOS} undos are under way")))?);
    }
    undos.push(wire::Undo { change_id: id.to_owned(), result: None });
    Ok(())
}

impl Console {
    async fn take_back(&self, id: &str) -> Result<wire::UndoResult, ApiError> {
        // It shares no shell, approval or denial with an agent.
        let conversation = self.server.core().conversation(&new_id("console"), None).await?;
        conversation.set_client("console");
        let undo = Undo { change_id: id.to_owned(), ..Undo::default() };
        let reply = undo.start(&self.server, &conversation, None).1.await;
        self.server.core().remove(&conversation, AuditOperation::Close).await;
        Ok(wire::UndoResult { ok: reply.succeeded(), text: clip(&reply.text, MAX_RESULT_CHARS).text })
    }
}
