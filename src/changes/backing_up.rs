//! Keeping the old content of every file before a change touches any.

use std::collections::HashSet;
use std::io::{self, Write};

use castellan_actors::{Code, Failure};
use castellan_policy::files::Content;
use castellan_system::blocking;
use futures::{StreamExt, TryStreamExt, stream};

use super::host_run::HostRun;
use super::plan::{HOSTS_AT_ONCE, PlannedHost};
use super::{Caller, write};

/// The step numbers of a host's files that have content to keep.
fn needed(host: &PlannedHost) -> Vec<(usize, Content)> {
    host.record.first_steps().into_iter().filter_map(|(step, file)| Some((step, file.before.content()?))).collect()
}

/// Backups that are still within their time are never dropped to make room.
pub async fn check_room(caller: &Caller, hosts: &[&PlannedHost]) -> Result<(), Failure> {
    let contents: HashSet<Content> = hosts.iter().flat_map(|host| needed(host)).map(|(_, content)| content).collect();
    let wanted: u64 = contents.iter().map(|content| content.size).sum();
    let (store, keep) = (caller.changes().store.clone(), caller.changes().keep);
    let (folder, limit) = (store.path(), caller.server.config().files.backups.max_mib);
    let used = blocking::run(move |_| store.prune(keep)).await;
    if wanted == 0 || used + wanted <= limit << 20 {
        return Ok(());
    }
    let message = format!(
        "the change cannot be backed up: that takes {wanted} bytes, earlier changes take {used}, and `backups.maxMiB` is \
         {limit}; nothing was changed"
    );
    let next = format!(
        "tell the user, who can raise the limit, or remove changes that need no undo from {}",
        folder.display()
    );
    Err(Failure::new(Code::BackupFailed, message).next(next))
}

/// Content that several hosts have is kept once.
pub async fn back_up(runs: &[HostRun<'_>]) -> Result<(), Failure> {
    let mut seen = HashSet::new();
    let by_host = Vec::from_iter(runs.iter().map(|run| {
        let own = Vec::from_iter(needed(run.planned).into_iter().filter(|(_, content)| seen.insert(*content)));
        async move {
            for (step, content) in own {
                keep(run, step, content).await?;
            }
            check_way_back(run).await
        }
    }));
    stream::iter(by_host).buffer_unordered(HOSTS_AT_ONCE).try_collect().await
}

/// A step that needs no upload can still destroy what only an upload brings back.
async fn check_way_back(run: &HostRun<'_>) -> Result<(), Failure> {
    if run.planned.place.is_direct() || run.original.is_some() {
        return Ok(());
    }
    for (step, file) in run.planned.record.first_steps() {
        let (bytes, transfer) = (&run.planned.steps[step].bytes, run.transfer());
        if file.before.content().is_some() && bytes.may_be_typed && !write::can_be_typed_back(&transfer, bytes).await {
            return transfer.try_upload(&file.tag).await.map_err(|failure| {
                let (path, host) = (&file.path, &run.planned.record.name);
                Failure::new(
                    Code::BackupFailed,
                    format!("{path} on {host} could not be put back: {}; nothing was changed", failure.message),
                )
            });
        }
    }
    Ok(())
}

async fn keep(run: &HostRun<'_>, step: usize, content: Content) -> Result<(), Failure> {
    let Some((_, file)) = run.planned.record.files().find(|(index, _)| *index == step) else { return Ok(()) };
    let (backup, old) = (run.journal.backup(content), run.planned.steps[step].bytes.old.clone());
    let refuse = |why: String| {
        let message =
            format!("{} on {} cannot be backed up: {why}; nothing was changed", file.path, run.planned.record.name);
        Failure::new(Code::BackupFailed, message)
    };
    let unwritable =
        |error: io::Error| refuse(format!("{}: {error}", run.shell.caller.changes().store.path().display()));
    let mut writer = blocking::run(move |_| backup.writer()).await.map_err(unwritable)?;
    if old.is_none() {
        let downloaded = run.transfer().download(&file.path, content, &file.tag, writer).await;
        writer = downloaded
            .map_err(|failure| if failure.code == Code::FileChanged { failure } else { refuse(failure.message) })?;
    }
    blocking::run(move |_| writer.write_all(&old.unwrap_or_default()).and_then(|()| writer.finish()))
        .await
        .map_err(unwritable)
}
