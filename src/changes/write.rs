//! Getting a file's new content into a sealed draft on its host, by the way that suits its size and its route.

use castellan_actors::{Code, Failure};
use castellan_policy::files::{Data, FileWrite, Piece, Stages};
use castellan_system::blocking;

use super::record::StepState;
use super::shell::Halt;
use super::step::{Bytes, Source};
use super::transfer::Transfer;

/// With no more than this to type, a shell is quicker than SFTP.
const QUICK_BYTES: usize = 8 << 10;
/// Where the bastion takes no upload. It makes a command of every few lines.
const MAX_TYPED_BYTES: usize = 256 << 10;
/// A byte takes up to six characters, and a line ten more, of a command's 64 KiB.
const BYTES_PER_COMMAND: usize = 3 << 10;
/// What a part that is kept counts as, besides its path.
const KEEP_BYTES: usize = 10;

/// After a failure the file is as it was, and a draft may be left.
pub async fn draft(transfer: &Transfer<'_>, write: &FileWrite, bytes: &Bytes) -> Result<(), Halt> {
    draft_anyhow(transfer, write, bytes).await.map_err(|halt| Halt { state: StepState::Abandoned, ..halt })
}

async fn draft_anyhow(transfer: &Transfer<'_>, write: &FileWrite, bytes: &Bytes) -> Result<(), Halt> {
    let commands = recipe(transfer, bytes).await.map(|pieces| in_commands(pieces, write.path.len()));
    let typed_bytes = commands.as_deref().map_or(usize::MAX, typed_bytes);
    let is_quick = typed_bytes <= QUICK_BYTES && transfer.place.is_direct();
    if write.to.content().is_some() && !is_quick {
        match transfer.upload(write, &bytes.new).await {
            Err(halt)
                if halt.failure.code == Code::TransferRefused
                    && bytes.may_be_typed
                    && typed_bytes <= MAX_TYPED_BYTES => {}
            uploaded => return uploaded,
        }
    }
    let commands = commands.unwrap_or_else(|| vec![Vec::new()]);
    for (index, pieces) in commands.iter().enumerate() {
        let stages = Stages { begins: index == 0, seals: index + 1 == commands.len() };
        transfer.shell.own(write.write_draft(Data::Pieces(pieces, bytes.takes_unicode), stages), &write.path).await?;
    }
    Ok(())
}

/// Whether the old content could be typed back.
pub async fn can_be_typed_back(transfer: &Transfer<'_>, bytes: &Bytes) -> bool {
    let old = bytes.new.in_memory();
    let reversed = Bytes { old, new: bytes.old.clone().map_or(Source::Nothing, Source::Memory), ..Bytes::default() };
    recipe(transfer, &reversed).await.is_some_and(|pieces| typed_bytes(&[pieces]) <= MAX_TYPED_BYTES)
}

fn typed_bytes(commands: &[Vec<Piece>]) -> usize {
    commands.iter().flatten().map(|piece| cost(piece, 0)).sum()
}

/// How to make the new content from the old, if it is text.
async fn recipe(transfer: &Transfer<'_>, bytes: &Bytes) -> Option<Vec<Piece>> {
    let new = bytes.new.in_memory()?;
    let (old, redactor) =
        (bytes.old.clone().unwrap_or_default(), transfer.shell.caller.conversation.settings().redactor.clone());
    let make = move || (!new.contains(&0)).then(|| castellan_edits::recipe(&old, &new, &redactor));
    blocking::run(move |_| make()).await
}

fn cost(piece: &Piece, path_bytes: usize) -> usize {
    match piece {
        Piece::Keep(_) => KEEP_BYTES + path_bytes / 4,
        Piece::Insert(bytes) => bytes.len(),
    }
}

/// Never empty.
fn in_commands(pieces: Vec<Piece>, path_bytes: usize) -> Vec<Vec<Piece>> {
    let parts = pieces.into_iter().flat_map(|piece| match piece {
        Piece::Insert(bytes) => {
            let lines = bytes.split_inclusive(|byte| *byte == b'\n');
            lines.flat_map(|line| line.chunks(BYTES_PER_COMMAND)).map(|part| Piece::Insert(part.to_vec())).collect()
        }
        keep => vec![keep],
    });
    let (mut commands, mut command, mut used) = (Vec::new(), Vec::new(), 0);
    for part in parts {
        let needed = cost(&part, path_bytes);
        if used + needed > BYTES_PER_COMMAND {
            commands.push(std::mem::take(&mut command));
            used = 0;
        }
        used += needed;
        command.push(part);
    }
    commands.push(command);
    commands
}

/// Runs the caller's `command` on the sealed draft.
pub async fn validate(transfer: &Transfer<'_>, write: &FileWrite, command: &str, cwd: &str) -> Result<(), Halt> {
    let shell = transfer.shell;
    let refused = || {
        Failure::new(
            Code::ValidationFailed,
            format!("`validate` refused the new {}, and the old one stays", write.path),
        )
    };
    let validating = async {
        let timeout = shell.caller.server.config().command_timeout;
        let result = shell.own_in(shell.kept(Some(cwd)), write.validate(command).ok_or_else(refused)?, timeout).await?;
        if result.job.exit_code() == Some(0) { Ok(()) } else { Err(Halt { job: Some(result.job), ..refused().into() }) }
    };
    validating.await.map_err(|halt: Halt| Halt { state: StepState::Abandoned, ..halt })
}
