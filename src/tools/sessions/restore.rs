//! `session_restore`: make the list of files, have it approved, and carry out exactly that list.

use castellan_actors::{Code, Failure, NamedShell};
use castellan_policy::checkpoints::{Checkpoint, Occasion, Problem, RestoreList, Workspace, is_restored};
use castellan_system::blocking;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::checkpoints::{changed, failure, remember, run, with_checkpoints};
use super::reply;
use crate::tools::reply::present_fields;
use crate::tools::{Context, Reply, invalid_arguments};

const NOTHING_RESTORED: &str = "nothing was restored";

#[derive(Deserialize, JsonSchema)]
pub struct Arguments {
    session_id: String,
    /// Default: the newest
    checkpoint_id: Option<String>,
}

pub async fn restore(context: &Context, Arguments { session_id, checkpoint_id }: Arguments) -> Result<Reply, Failure> {
    let shell = context.conversation.named_shell(session_id.trim())?;
    let id = checkpoint_id.as_deref().map(str::trim);
    let (workspace, checkpoint) = with_checkpoints(&shell, |all| (all.workspace.clone(), all.find(id).cloned()))?;
    let checkpoint = checkpoint.ok_or_else(|| match id {
        Some(_) => invalid_arguments("`checkpoint_id` must name one of those that session_checkpoints lists"),
        None => invalid_arguments("this session has taken no checkpoint yet"),
    })?;
    let list = compare(context, &shell, workspace.clone(), checkpoint.clone()).await?;
    // Otherwise a `confirm` that was given for one list could pass for another.
    if with_checkpoints(&shell, |all| all.differs_from_shown(id, &list))? {
        return Err(changed());
    }
    let undo = if list.is_empty() { None } else { Some(carry_out(context, &shell, &workspace, id, &list).await?) };
    let [changed, brought_back, deleted] = list.file_counts();
    let facts = present_fields(json!({
        "restored_to": checkpoint.id(), "files_changed": changed + brought_back + deleted,
        "changed": changed, "brought_back": brought_back, "deleted": deleted,
        "undo_checkpoint_id": undo.as_ref().map(Checkpoint::id),
    }));
    Ok(reply(facts.collect(), true))
}

async fn compare(
    context: &Context,
    shell: &NamedShell,
    workspace: Workspace,
    checkpoint: Checkpoint,
) -> Result<RestoreList, Failure> {
    let result = run(context, shell, workspace.compare(&checkpoint)).await?;
    let context = context.clone();
    blocking::run(move |_| {
        let as_text = |line: &[u8]| result.charset.decode(line).into_owned();
        RestoreList::read(&result.output, &workspace, checkpoint, as_text)
            .map_err(|problem| failure(&context, &result, &problem, Code::FileUnusable, NOTHING_RESTORED))
    })
    .await
}

/// Gives the checkpoint that takes it back.
async fn carry_out(
    context: &Context,
    shell: &NamedShell,
    workspace: &Workspace,
    id: Option<&str>,
    list: &RestoreList,
) -> Result<Checkpoint, Failure> {
    let result = run(context, shell, workspace.restore(list)).await?;
    if result.ending.nothing_was_sent() {
        with_checkpoints(shell, |all| all.note_shown(id, list))?;
    }
    let failed = |code, outcome| failure(context, &result, &Problem::of(&result.output), code, outcome);
    match remember(shell, &result, Occasion::BeforeRestore) {
        Some(undo) if is_restored(&result.output) => Ok(undo),
        Some(undo) => Err(failed(Code::WriteFailed, "the workspace may be restored only in part")
            .next("mend the cause and restore again, or go back by restoring undo_checkpoint_id")
            .fact("undo_checkpoint_id", undo.id())),
        None => Err(failed(Code::BackupFailed, NOTHING_RESTORED)),
    }
}
