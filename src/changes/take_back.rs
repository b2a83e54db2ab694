//! What it takes to put one host back, worked out from a change's journal and the host's files as they are now.
//! A rollback and `undo` both go by this.

use std::io;

use castellan_actors::{Code, Failure};
use castellan_edits::MAX_TEXT_BYTES;
use castellan_policy::Risk;
use castellan_policy::files::{FileWrite, Look, State};
use castellan_policy::gate::Gate;
use castellan_system::blocking;

use super::Journal;
use super::diff::add_diff;
use super::plan::Shared;
use super::record::{Action, Direction, Entry, FileRecord, HostRecord, Progress, StepProgress, StepState};
use super::step::{Bytes, INLINE_BYTES, PlannedStep, Source, TEXT_BYTES, file_record, state_of};
use super::transfer::Transfer;

pub struct TakeBack<'a> {
    pub transfer: Transfer<'a>,
    pub journal: &'a Journal,
    /// The host's number in the journal.
    pub number: usize,
    pub host: &'a HostRecord,
}

/// A command of the change that may have run, and has not been undone.
pub struct Standing<'a> {
    pub step: usize,
    pub command: &'a str,
    pub undo: Option<&'a str>,
    pub seconds: u64,
    pub progress: StepProgress,
}

/// Last first.
pub fn commands<'a>(host: &'a HostRecord, progress: &Progress) -> Vec<Standing<'a>> {
    let standing =
        host.steps.iter().zip(&progress.steps).enumerate().rev().filter_map(|(step, (record, &progress))| {
            let Action::Run { command, undo, seconds } = &record.action else { return None };
            Some(Standing { step, command, undo: undo.as_deref(), seconds: *seconds, progress })
        });
    standing.filter(|one| one.progress.may_stand()).collect()
}

/// A sentence on each command whose effect no `undo` will take back.
pub fn what_stays(host: &HostRecord, progress: &Progress, gate: &Gate) -> Vec<String> {
    let remark = |one: &Standing<'_>| match (one.step + 1, one.undo, one.progress.undo) {
        (_, None, _) if gate.judge(one.command).verdict().risk <= Risk::PrivilegedRead => None,
        (step, None, _) => Some(format!("step {step} has no `undo`, so what it did stays")),
        (step, _, StepState::Failed) => Some(format!("the `undo` of step {step} has failed, and is not run again")),
        (step, _, StepState::Started) => {
            Some(format!("the `undo` of step {step} may have run, and is not run again; check its effect"))
        }
        _ => None,
    };
    commands(host, progress).iter().rev().filter_map(remark).collect()
}

impl<'a> Standing<'a> {
    /// Its `undo`, if that has certainly not run.
    pub fn undo_to_run(&self) -> Option<&'a str> {
        self.undo.filter(|_| !self.progress.undo.may_have_acted())
    }
}

impl<'a> TakeBack<'a> {
    fn progress(&self, step: usize) -> StepProgress {
        self.journal.progress(self.number).of_step(step)
    }

    fn with_own_folders(&self, step: usize, write: FileWrite) -> FileWrite {
        FileWrite { new_folders: self.progress(step).new_folders.unwrap_or(write.new_folders), ..write }
    }

    /// Discards the drafts of steps that did not end. No commit can follow that, so each file then tells its own story.
    pub async fn settle(&self) -> Result<(), Failure> {
        let (host, shell, roots) = (self.number, self.transfer.shell, self.transfer.staging_roots());
        for (step, file) in Vec::from_iter(self.host.files()) {
            let StepProgress { state, undo, .. } = self.progress(step);
            if state.may_have_left_draft() {
                shell.own(self.with_own_folders(step, file.write(false)).discard(&roots), &file.path).await?;
                let is_old = state == StepState::Abandoned || {
                    let (found, _) = shell.inspect(&file.path, Look::ToRemove(0)).await?;
                    file.before != file.after && state_of(&found).is_ok_and(|now| now == file.before)
                };
                self.journal
                    .note(Entry::Step { host, step, state: if is_old { StepState::NotDone } else { StepState::Done } })
                    .await;
            }
            if undo.may_have_left_draft() {
                shell
                    .own(self.with_own_folders(step, file.reversed(Direction::Back)).discard(&roots), &file.path)
                    .await?;
                self.journal.note(Entry::Undo { host, step, state: StepState::NotDone }).await;
            }
        }
        Ok(())
    }

    /// The first step on each file that has been written and not put back, last first.
    pub fn files(&self) -> Vec<(usize, &'a FileRecord)> {
        self.host.first_steps().into_iter().rev().filter(|(step, _)| self.progress(*step).may_stand()).collect()
    }

    /// The step that gives a file what it had before `first`. It changes nothing if the file has that already.
    pub async fn restoring(&self, step: usize, first: &FileRecord, shared: &Shared) -> Result<PlannedStep, Failure> {
        let (shell, path) = (self.transfer.shell, &first.path);
        let (mut found, charset) =
            shell.inspect(path, Look::ToRemove(if first.is_text { TEXT_BYTES } else { INLINE_BYTES })).await?;
        let ours = Vec::from_iter(
            self.host.files().filter(|(_, file)| file.path == *path).map(|(step, file)| (self.progress(step), file)),
        );
        let is_torn = ours.iter().any(|(progress, _)| [progress.state, progress.undo].contains(&StepState::Failed));
        let now = state_of(&found).ok().filter(|_| found.path == *path);
        let is_ours =
            |now: &State| ours.iter().any(|(progress, file)| progress.state.may_have_acted() && file.after == *now);
        if !now.as_ref().is_some_and(|now| *now == first.before || is_torn || is_ours(now)) {
            let message =
                format!("{path} has been altered since {} wrote it, and was not touched", self.journal.record.id);
            return Err(Failure::new(Code::FileChanged, message).next(
                "if a later change did that, undo it first; otherwise make a new change from the file as it is",
            ));
        }
        let is_back = now.as_ref() == Some(&first.before) && ours.iter().all(|(_, file)| file.before != file.after);
        let wanted = if is_back { found.attributes.clone() } else { first.old_attributes.clone() };
        let mut file = file_record(&found, first.before.clone(), wanted, first.reversed(Direction::Back).tag)?;
        (file.is_text, file.encoding, file.drafts_beside) =
            (first.is_text, first.encoding.clone(), first.drafts_beside);
        if file.after == State::Absent {
            file.new_folders = self.progress(step).new_folders.unwrap_or(first.new_folders);
        }
        let new = match file
            .after
            .content()
            .filter(|_| !file.changes_nothing())
            .map(|content| (content, self.journal.backup(content)))
        {
            None => Source::Nothing,
            Some((content, backup)) => {
                let name = backup.path().display().to_string();
                let loaded = blocking::run(move |_| {
                    let pieces = backup.pieces()?;
                    let is_small = content.size <= MAX_TEXT_BYTES as u64;
                    Ok((
                        is_small.then(|| pieces.collect::<io::Result<Vec<_>>>()).transpose()?.map(|all| all.concat()),
                        backup,
                    ))
                });
                match loaded.await.map_err(|error: io::Error| {
                    Failure::new(Code::BackupFailed, format!("the backup of {path}, {name}: {error}"))
                })? {
                    (Some(bytes), _) => Source::Memory(shared.keep(bytes)?.1),
                    (None, backup) => Source::Backup(backup),
                }
            }
        };
        let old = shared.keep_old(&mut found)?;
        let mut planned = PlannedStep::file(
            file,
            Bytes { old, new, may_be_typed: true, takes_unicode: charset.is_utf8(), is_copy: !first.is_text },
        );
        planned.record.undoes = Some(step);
        let named = first.encoding.as_ref().and_then(|name| encoding_rs::Encoding::for_label(name.as_bytes()));
        add_diff(&shell.caller, &mut planned, named.unwrap_or(charset.encoding())).await;
        Ok(planned)
    }
}
