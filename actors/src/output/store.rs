//! Holds a log's text in indexed blocks: the newest in memory, the rest on disk. Nothing here touches the disk.

use std::collections::VecDeque;
use std::io;
use std::sync::Arc;

use castellan_terminal::output::{MAX_READ_CHARS, char_count};

use super::disk::{Disk, Slot};

/// What stays readable when the disk cannot be used.
pub(super) const MEMORY_TAIL_CHARS: u64 = MAX_READ_CHARS as u64;

/// A place in the stream.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Position {
    pub chars: u64,
    pub bytes: u64,
}

pub(super) struct Store {
    pub disk: Arc<Disk>,
    /// Until the disk, or the total cap, refuses a block.
    pub uses_disk: bool,
    /// Full blocks. The newest stays in memory, so small outputs never reach the disk.
    blocks: VecDeque<Block>,
    /// The block that is being filled.
    open: String,
    open_start: Position,
    end: Position,
}

#[derive(Clone)]
pub(super) struct Block {
    pub start: Position,
    pub text: Text,
}

#[derive(Clone)]
pub(super) enum Text {
    Memory(Arc<String>),
    Disk(Arc<Slot>),
}

impl Block {
    pub fn is_on_disk(&self) -> bool {
        matches!(self.text, Text::Disk(_))
    }

    /// Blocks if the text is on the disk.
    pub fn load(&self) -> io::Result<Arc<String>> {
        match &self.text {
            Text::Memory(text) => Ok(text.clone()),
            Text::Disk(slot) => slot.read().map(Arc::new),
        }
    }
}

impl Store {
    pub fn new(disk: Arc<Disk>) -> Self {
        let start = Position::default();
        Self { disk, uses_disk: true, blocks: VecDeque::new(), open: String::new(), open_start: start, end: start }
    }

    pub fn end(&self) -> Position {
        self.end
    }

    /// The character offset of the oldest readable text.
    pub fn first_kept(&self) -> u64 {
        let oldest = self.start_of(0).chars;
        if self.uses_disk { oldest } else { oldest.max(self.end.chars.saturating_sub(MEMORY_TAIL_CHARS)) }
    }

    /// Whether any text is on the disk, or on its way there.
    pub fn spills(&self) -> bool {
        self.uses_disk && self.blocks.len() > 1
    }

    /// Gives the number of blocks that should now go to the disk.
    pub fn append(&mut self, mut text: &str) -> usize {
        let mut to_spill = 0;
        loop {
            let (piece, rest) = text.split_at(text.floor_char_boundary(self.disk.block_bytes() - self.open.len()));
            self.open.push_str(piece);
            self.end.chars += char_count(piece);
            self.end.bytes += piece.len() as u64;
            if rest.is_empty() {
                self.drop_oldest();
                return to_spill;
            }
            text = rest;
            let mut full = std::mem::replace(&mut self.open, String::with_capacity(self.disk.block_bytes()));
            full.shrink_to_fit();
            self.blocks.push_back(Block { start: self.open_start, text: Text::Memory(Arc::new(full)) });
            self.open_start = self.end;
            to_spill += usize::from(self.spills());
        }
    }

    /// Gives back the memory reserved for growth.
    pub fn shrink(&mut self) {
        self.open.shrink_to_fit();
    }

    /// The blocks that hold the characters from `from`, which must be kept, up to `to`.
    pub fn blocks_between(&self, from: u64, to: u64) -> Vec<Block> {
        let after = self.blocks.partition_point(|block| block.start.chars <= from);
        let first = if from < self.open_start.chars { after.saturating_sub(1) } else { after };
        let full = self.blocks.range(first..).take_while(|block| block.start.chars < to).cloned();
        let open = || Block { start: self.open_start, text: Text::Memory(Arc::new(self.open.clone())) };
        full.chain((self.open_start.chars < to).then(open)).collect()
    }

    /// The oldest block that belongs on the disk and is not there yet.
    pub fn next_to_spill(&self) -> Option<Block> {
        let index = self.blocks.partition_point(Block::is_on_disk);
        self.blocks.get(index).filter(|_| self.uses_disk && index + 1 < self.blocks.len()).cloned()
    }

    /// Changes where a block's text is, unless the block has been dropped meanwhile.
    pub fn relocate(&mut self, block: Block) {
        if let Ok(index) = self.blocks.binary_search_by_key(&block.start.bytes, |kept| kept.start.bytes) {
            self.blocks[index] = block;
        }
    }

    /// Keeps only the memory tail from now on. Gives those of its blocks that are still on the disk.
    pub fn leave_disk(&mut self, why: impl std::fmt::Display) -> Vec<Block> {
        tracing::warn!("cannot spool output, so only its last {MEMORY_TAIL_CHARS} characters are kept: {why}");
        self.uses_disk = false;
        self.drop_oldest();
        self.blocks.iter().filter(|block| block.is_on_disk()).cloned().collect()
    }

    fn start_of(&self, index: usize) -> Position {
        self.blocks.get(index).map_or(self.open_start, |block| block.start)
    }

    fn drop_oldest(&mut self) {
        let oldest_byte = self.end.bytes.saturating_sub(self.disk.limits.log_bytes);
        while !self.blocks.is_empty()
            && (self.start_of(0).bytes < oldest_byte || self.start_of(1).chars <= self.first_kept())
        {
            self.blocks.pop_front();
        }
    }
}
