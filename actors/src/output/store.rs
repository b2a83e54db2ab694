//! Holds a log's text: the newest in memory, the rest in indexed blocks on disk.

use std::collections::VecDeque;
use std::io;
use std::sync::Arc;

use castellan_terminal::output::{MAX_READ_CHARS, first_chars};

use super::disk::{Disk, Reservation};
use super::ring::RingFile;

/// The unit of writing, indexing and dropping. Up to two blocks stay in memory, so small outputs open no file.
const BLOCK_BYTES: u64 = 64 << 10;
/// Leaves room for four blocks of a few characters.
const MIN_LOG_BYTES: u64 = 64;
/// What stays readable when the disk cannot be used.
const MEMORY_TAIL_CHARS: u64 = MAX_READ_CHARS as u64;

/// A place in the stream.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Position {
    pub chars: u64,
    pub bytes: u64,
}

impl Position {
    fn advance(&mut self, text: &str) {
        self.chars += text.chars().count() as u64;
        self.bytes += text.len() as u64;
    }
}

pub(super) struct Store {
    disk: Arc<Disk>,
    backing: Backing,
    recent: String,
    recent_start: Position,
    end: Position,
}

enum Backing {
    NotNeeded,
    File(Blocks),
    /// The disk or the total cap refused a block.
    Unavailable,
}

struct Blocks {
    file: RingFile,
    starts: VecDeque<Position>,
    reservation: Reservation,
}

/// Where to get the text at some offset.
pub(super) enum Piece {
    Memory(String),
    Disk(StoredBlock),
}

/// A block that can be read without the store. Its bytes are only good if it is still kept afterwards.
pub(super) struct StoredBlock {
    file: RingFile,
    pub start: Position,
    len: usize,
}

impl StoredBlock {
    pub fn read(&self) -> io::Result<String> {
        String::from_utf8(self.file.read(self.start.bytes, self.len)?).map_err(io::Error::other)
    }
}

impl Store {
    pub fn new(disk: Arc<Disk>) -> Self {
        let start = Position::default();
        Self { disk, backing: Backing::NotNeeded, recent: String::new(), recent_start: start, end: start }
    }

    pub fn end(&self) -> Position {
        self.end
    }

    /// The character offset of the oldest readable text.
    pub fn first_kept(&self) -> u64 {
        match &self.backing {
            Backing::NotNeeded => 0,
            Backing::File(blocks) => blocks.starts.front().unwrap_or(&self.recent_start).chars,
            Backing::Unavailable => self.recent_start.chars.max(self.end.chars.saturating_sub(MEMORY_TAIL_CHARS)),
        }
    }

    pub fn append(&mut self, mut text: &str) {
        let block_bytes = BLOCK_BYTES.min(self.capacity() / 4) as usize;
        while !text.is_empty() {
            let (piece, rest) = text.split_at(text.floor_char_boundary(block_bytes));
            text = rest;
            self.recent.push_str(piece);
            self.end.advance(piece);
            self.drop_oldest();
            while self.recent.len() > 2 * block_bytes && !matches!(self.backing, Backing::Unavailable) {
                if let Err(error) = self.spill(self.recent.floor_char_boundary(block_bytes)) {
                    tracing::warn!(%error, "cannot spool output; keeping only its last {MEMORY_TAIL_CHARS} characters");
                    self.leave_disk();
                }
            }
        }
    }

    /// Gives back the memory reserved for growth.
    pub fn shrink(&mut self) {
        self.recent.shrink_to_fit();
    }

    /// Text that includes offset `from`, which must be kept. From memory, it is at most `max_chars` from there on.
    pub fn locate(&self, from: u64, max_chars: usize) -> Piece {
        self.block_with(from).map(Piece::Disk).unwrap_or_else(|| {
            let skipped = first_chars(&self.recent, from.saturating_sub(self.recent_start.chars) as usize).len();
            Piece::Memory(first_chars(&self.recent[skipped..], max_chars).to_owned())
        })
    }

    fn block_with(&self, offset: u64) -> Option<StoredBlock> {
        let Backing::File(blocks) = &self.backing else { return None };
        if offset >= self.recent_start.chars {
            return None;
        }
        let next = blocks.starts.partition_point(|start| start.chars <= offset);
        let start = *blocks.starts.get(next.checked_sub(1)?)?;
        let end = blocks.starts.get(next).unwrap_or(&self.recent_start);
        Some(StoredBlock { file: blocks.file.clone(), start, len: (end.bytes - start.bytes) as usize })
    }

    fn capacity(&self) -> u64 {
        self.disk.limits.log_bytes.max(MIN_LOG_BYTES)
    }

    fn drop_oldest(&mut self) {
        let oldest_byte = self.end.bytes.saturating_sub(self.capacity());
        match &mut self.backing {
            Backing::File(blocks) => while blocks.starts.pop_front_if(|start| start.bytes < oldest_byte).is_some() {},
            Backing::Unavailable => {
                // Trimming in batches keeps the cost of moving the rest linear.
                let surplus = self.first_kept() - self.recent_start.chars;
                if surplus > MEMORY_TAIL_CHARS / 2 {
                    self.forget(first_chars(&self.recent, surplus as usize).len());
                }
            }
            Backing::NotNeeded => {}
        }
    }

    /// Moves the first `len` bytes in memory to the disk.
    fn spill(&mut self, len: usize) -> io::Result<()> {
        let capacity = self.capacity();
        if let Backing::NotNeeded = self.backing {
            let file = RingFile::create(self.disk.limits.directory.as_deref(), capacity)?;
            let reservation = Reservation::new(self.disk.clone());
            self.backing = Backing::File(Blocks { file, starts: VecDeque::new(), reservation });
        }
        if let Backing::File(blocks) = &mut self.backing {
            if !blocks.reservation.grow_to(capacity.min(self.recent_start.bytes + len as u64)) {
                return Err(io::Error::new(
                    io::ErrorKind::QuotaExceeded,
                    "stored outputs have reached their total cap",
                ));
            }
            blocks.file.write(self.recent_start.bytes, &self.recent.as_bytes()[..len])?;
            blocks.starts.push_back(self.recent_start);
            self.forget(len);
        }
        Ok(())
    }

    fn forget(&mut self, len: usize) {
        self.recent_start.advance(&self.recent[..len]);
        self.recent.drain(..len);
    }

    /// Takes the memory tail back from the file, as far as that can still be read, and frees the file.
    fn leave_disk(&mut self) {
        while self.end.chars - self.recent_start.chars < MEMORY_TAIL_CHARS
            && let Some(block) = self.recent_start.chars.checked_sub(1).and_then(|last| self.block_with(last))
            && let Ok(text) = block.read()
        {
            self.recent.insert_str(0, &text);
            self.recent_start = block.start;
            if let Backing::File(blocks) = &mut self.backing {
                blocks.starts.pop_back();
            }
        }
        self.backing = Backing::Unavailable;
    }
}
