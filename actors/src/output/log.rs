//! The readers' side of an output.

use std::sync::{Arc, Mutex, MutexGuard, Weak};
use std::time::Duration;
use std::{fmt, io};

use castellan_system::blocking;
use castellan_system::lock;
use castellan_terminal::output::{CompiledBudget, Excerpt, Excerpter, Flags, MAX_READ_CHARS, first_chars};
use tokio::sync::Notify;

use super::disk::WriteBlock;
use super::found::Follower;
use super::store::{Block, MEMORY_TAIL_CHARS, Store, Text};

/// How long a terminal waits for a disk that does not answer, before its log does without.
const DISK_PATIENCE: Duration = Duration::from_secs(10);

/// Totals over the whole stream, dropped text included.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct OutputStats {
    pub chars: u64,
    /// Bytes of the cleaned and redacted text.
    pub bytes: u64,
    pub lines: u64,
    /// Masks written.
    pub masked: u64,
    pub flags: Flags,
    pub finished: bool,
    /// The character offset of the oldest text still stored.
    pub first_kept: u64,
}

/// An unbroken stretch of an output.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Chunk {
    pub text: String,
    /// The offset to read from next.
    pub next: u64,
    /// Characters between the requested offset and `text` that are no longer stored.
    pub dropped: u64,
    /// Whether text after `next` has already arrived.
    pub more: bool,
}

/// A cleaned and redacted output, addressed by absolute character offsets.
#[derive(Clone)]
pub struct OutputLog(Arc<Shared>);

struct Shared {
    state: Mutex<State>,
    changed: Notify,
    /// Makes the excerpt, if its budget has a pattern.
    follower: Option<Follower>,
}

struct State {
    store: Store,
    excerpter: Excerpter,
    progress: Progress,
    held: String,
}

/// What only the writer knows.
#[derive(Clone, Copy, Default)]
pub(super) struct Progress {
    pub masked: u64,
    pub flags: Flags,
    pub finished: bool,
}

impl OutputLog {
    pub(super) fn new(store: Store, budget: Option<CompiledBudget>, follower: Option<Follower>) -> Self {
        let state =
            State { store, excerpter: Excerpter::new(budget), progress: Progress::default(), held: String::new() };
        Self(Arc::new(Shared { state: Mutex::new(state), changed: Notify::new(), follower }))
    }

    pub(super) fn append(&self, text: &str, progress: Progress) {
        let mut state = self.state();
        let to_spill = state.store.append(text);
        let queue_spill = |_| {
            let log = Arc::downgrade(&self.0);
            state.store.disk.queue_spill(move |write| spill(&log, write))
        };
        if !(0..to_spill).all(queue_spill) {
            state.store.leave_disk("the thread that writes it is not running");
        }
        state.excerpter.push(text);
        state.progress = progress;
        if progress.finished {
            state.held.clear();
            state.store.shrink();
        }
        drop(state);
        self.0.changed.notify_waiters();
    }

    pub(super) fn hold(&self, text: String) {
        self.state().held = text;
    }

    /// If the log ends at `offset`, a safe view of what has arrived since and may yet turn out to start a secret.
    pub fn held_at(&self, offset: u64) -> String {
        let state = self.state();
        if state.store.end().chars == offset { state.held.clone() } else { String::new() }
    }

    /// Ends the log as it stands.
    pub(super) fn abandon(&self) {
        self.state().progress.finished = true;
        self.0.changed.notify_waiters();
    }

    /// If text is arriving faster than it is stored or searched, what to await before more is read.
    pub(super) fn backlog(&self) -> Option<impl Future<Output = ()> + use<>> {
        let store = &self.state().store;
        let disk = (store.spills() && store.disk.is_behind()).then(|| store.disk.clone());
        // The search may lag by a part of what is kept, so that no text is dropped before it has been searched.
        let lag = if store.uses_disk { store.disk.limits.log_bytes / 8 } else { MEMORY_TAIL_CHARS / 4 };
        let due = store.end().chars.saturating_sub(lag);
        if disk.is_none() && self.0.follower.as_ref().is_none_or(|follower| !follower.is_before(due)) {
            return None;
        }
        let log = self.clone();
        Some(async move {
            if let Some(disk) = disk
                && tokio::time::timeout(DISK_PATIENCE, disk.caught_up()).await.is_err()
            {
                log.state().store.leave_disk("its disk does not answer");
            }
            if let Some(follower) = &log.0.follower {
                follower.reached(due).await;
            }
        })
    }

    /// Lets the budget's pattern catch up with the text so far, unless `give_up` comes first, and then stops applying it.
    pub async fn finish_excerpt(&self, give_up: impl Future) {
        let Some(follower) = &self.0.follower else { return };
        tokio::select! {
            biased;
            () = follower.reached(self.stats().chars) => {}
            _ = give_up => {}
        }
        follower.stop.cancel();
    }

    /// The excerpt of the whole stream so far, exact even when stored text was dropped. With a pattern, it is of as much
    /// as has been searched, and says so: see [`Self::finish_excerpt`].
    pub fn excerpt(&self) -> Excerpt {
        self.excerpt_within(usize::MAX)
    }

    pub fn excerpt_within(&self, max_chars: usize) -> Excerpt {
        let Some(follower) = &self.0.follower else { return self.state().excerpter.excerpt_within(max_chars) };
        let (excerpt, stats) = (follower.found.borrow().excerpt_within(max_chars), self.stats());
        excerpt.of_first_part(stats.chars, stats.lines)
    }

    pub fn stats(&self) -> OutputStats {
        let state = self.state();
        let Progress { masked, flags, finished } = state.progress;
        OutputStats {
            chars: state.store.end().chars,
            bytes: state.store.end().bytes,
            lines: state.excerpter.total_lines(),
            masked,
            flags,
            finished,
            first_kept: state.store.first_kept(),
        }
    }

    /// Up to `max_chars` characters, and never more than [`MAX_READ_CHARS`], from offset `since`.
    /// An offset past the end counts as the end.
    pub async fn read(&self, since: u64, max_chars: usize) -> io::Result<Chunk> {
        let stretch = self.stretch(since, max_chars.min(MAX_READ_CHARS) as u64);
        let (next, dropped) = (stretch.end, stretch.start.saturating_sub(since));
        let text = match stretch.blocks.iter().any(Block::is_on_disk) {
            true => blocking::run(move |_| stretch.load()).await?,
            false => stretch.load()?,
        };
        Ok(Chunk { text, next, dropped, more: next < self.stats().chars })
    }

    /// Some of the oldest text at or after `from` and before `end`, with its offset. Blocks.
    pub(super) fn rest_of_block(&self, from: u64, end: u64) -> io::Result<(u64, String)> {
        let mut stretch = self.stretch(from, 1);
        stretch.end = end.max(stretch.start);
        Ok((stretch.start, stretch.load()?))
    }

    /// The oldest `chars` characters at or after `from`.
    fn stretch(&self, from: u64, chars: u64) -> Stretch {
        let store = &self.state().store;
        let start = from.max(store.first_kept()).min(store.end().chars);
        let end = store.end().chars.min(start + chars);
        Stretch { start, end, blocks: store.blocks_between(start, end) }
    }

    /// Resolves once the log is longer than `past` characters, or finished.
    pub async fn changed(&self, past: u64) {
        loop {
            // Created before looking, so that an append in between is not missed.
            let notified = self.0.changed.notified();
            let stats = self.stats();
            if stats.chars > past || stats.finished {
                return;
            }
            notified.await;
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.0.state)
    }
}

/// Characters of a log, and the blocks that keep them readable whatever the log drops meanwhile.
struct Stretch {
    start: u64,
    end: u64,
    blocks: Vec<Block>,
}

impl Stretch {
    /// Blocks if any of it is on the disk.
    fn load(&self) -> io::Result<String> {
        let mut loaded = String::new();
        for block in &self.blocks {
            let text = block.load()?;
            let wanted = first_chars(&text, self.end.saturating_sub(block.start.chars) as usize);
            let skipped = first_chars(wanted, self.start.saturating_sub(block.start.chars) as usize);
            loaded.push_str(&wanted[skipped.len()..]);
        }
        Ok(loaded)
    }
}

/// Moves one block to the disk, holding no lock meanwhile.
fn spill(log: &Weak<Shared>, write: WriteBlock<'_>) {
    let Some(log) = log.upgrade().map(OutputLog) else { return };
    let Some(block) = log.state().store.next_to_spill() else { return };
    match block.load().and_then(|text| write(&text)) {
        Ok(slot) => log.state().store.relocate(Block { text: Text::Disk(Arc::new(slot)), ..block }),
        Err(error) => {
            let tail = log.state().store.leave_disk(error);
            for block in tail {
                if let Ok(text) = block.load() {
                    log.state().store.relocate(Block { text: Text::Memory(text), ..block });
                }
            }
        }
    }
}

impl fmt::Debug for OutputLog {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_tuple("OutputLog").field(&self.stats()).finish()
    }
}
