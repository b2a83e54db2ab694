//! Finds where two texts differ: by lines, and within lines.

use std::convert::Infallible;
use std::hash::Hash;
use std::ops::Range;
use std::time::{Duration, Instant};

use similar::algorithms::{Algorithm, DiffHook, diff_slices_deadline};

/// After this long, what is left counts as changed. The result is then longer than it could be, and still true.
const SEARCH_TIME: Duration = Duration::from_secs(2);
/// Between a first and a last difference that are further apart than this, no equal words are looked for.
const MAX_WORD_SEARCH_BYTES: usize = 1 << 20;
/// Changes within a line that are closer than this are one change.
const MIN_EQUAL_BYTES: usize = 32;

/// A part of the old text and what took its place, in lines or in bytes.
#[derive(Clone)]
pub(crate) struct Change {
    pub old: Range<usize>,
    pub new: Range<usize>,
}

impl Change {
    /// Each line with its counterpart if both sides have as many, and otherwise the whole.
    pub fn line_by_line(&self) -> impl Iterator<Item = Self> + use<> {
        let Self { old, new } = self.clone();
        let (count, old_step, new_step) =
            if old.len() == new.len() { (old.len(), 1, 1) } else { (1, old.len(), new.len()) };
        (0..count).map(move |index| {
            Self { old: index..index + old_step, new: index..index + new_step }.moved(old.start, new.start)
        })
    }

    fn moved(self, old: usize, new: usize) -> Self {
        Self { old: self.old.start + old..self.old.end + old, new: self.new.start + new..self.new.end + new }
    }

    /// Without the bytes that both sides start or end with. It never cuts a UTF-8 character.
    pub fn trimmed(self, old: &[u8], new: &[u8]) -> Self {
        let (old, new) = (&old[self.old.clone()], &new[self.new.clone()]);
        let continues = |text: &[u8], at: usize| text.get(at).is_some_and(|byte| byte & 0xC0 == 0x80);
        let mut head = equal_count(old.iter(), new.iter());
        while head > 0 && (continues(old, head) || continues(new, head)) {
            head -= 1;
        }
        let mut tail = equal_count(old[head..].iter().rev(), new[head..].iter().rev());
        while tail > 0 && continues(old, old.len() - tail) {
            tail -= 1;
        }
        Self { old: head..old.len() - tail, new: head..new.len() - tail }.moved(self.old.start, self.new.start)
    }
}

fn equal_count<T: PartialEq>(old: impl Iterator<Item = T>, new: impl Iterator<Item = T>) -> usize {
    old.zip(new).take_while(|(old, new)| old == new).count()
}

/// A text cut into lines or words.
pub(crate) struct Parts<'a> {
    pub whole: &'a [u8],
    pub parts: Vec<&'a [u8]>,
}

impl<'a> Parts<'a> {
    pub fn lines(whole: &'a [u8]) -> Self {
        Self { whole, parts: whole.split_inclusive(|&byte| byte == b'\n').collect() }
    }

    fn words(whole: &'a [u8]) -> Self {
        Self { whole, parts: whole.split_inclusive(|byte| byte.is_ascii() && !byte.is_ascii_alphanumeric()).collect() }
    }

    /// The bytes that these parts take up.
    pub fn span(&self, parts: &Range<usize>) -> Range<usize> {
        let offset = |part: &&[u8]| part.as_ptr().addr() - self.whole.as_ptr().addr();
        let start = |index: usize| self.parts.get(index).map_or(self.whole.len(), offset);
        start(parts.start)..start(parts.end)
    }
}

/// A change of parts, as a change of bytes.
pub(crate) fn in_bytes(change: &Change, old: &Parts<'_>, new: &Parts<'_>) -> Change {
    Change { old: old.span(&change.old), new: new.span(&change.new) }
}

/// The comparisons for one result, which share one time limit.
pub(crate) struct Comparison {
    deadline: Instant,
}

impl Comparison {
    pub fn start() -> Self {
        Self { deadline: Instant::now() + SEARCH_TIME }
    }

    /// In order, with at least one equal item between any two.
    pub fn changes<T: Hash + Eq>(&self, old: &[T], new: &[T]) -> Vec<Change> {
        let head = equal_count(old.iter(), new.iter());
        let tail = equal_count(old[head..].iter().rev(), new[head..].iter().rev());
        let (old, new) = (&old[head..old.len() - tail], &new[head..new.len() - tail]);
        let mut gaps = Gaps::default();
        if Instant::now() < self.deadline {
            let Ok(()) = diff_slices_deadline(Algorithm::Myers, &mut gaps, old, new, Some(self.deadline));
        }
        gaps.close_at(old.len(), new.len());
        gaps.changes.into_iter().map(|change| change.moved(head, head)).collect()
    }

    /// The parts of a change of bytes that really differ.
    pub fn within(&self, change: Change, old: &[u8], new: &[u8]) -> Vec<Change> {
        let change = change.trimmed(old, new);
        if change.old.len().max(change.new.len()) > MAX_WORD_SEARCH_BYTES {
            return vec![change];
        }
        let (old_words, new_words) = (Parts::words(&old[change.old.clone()]), Parts::words(&new[change.new.clone()]));
        let of_words = self.changes(&old_words.parts, &new_words.parts).into_iter();
        let of_bytes = of_words.map(|words| in_bytes(&words, &old_words, &new_words));
        let mut changes: Vec<Change> =
            of_bytes.map(|bytes| bytes.moved(change.old.start, change.new.start).trimmed(old, new)).collect();
        changes.dedup_by(|next, kept| {
            let is_close = next.old.start - kept.old.end < MIN_EQUAL_BYTES;
            if is_close {
                (kept.old.end, kept.new.end) = (next.old.end, next.new.end);
            }
            is_close
        });
        changes
    }
}

/// Collects what lies between the equal runs.
#[derive(Default)]
struct Gaps {
    changes: Vec<Change>,
    old_end: usize,
    new_end: usize,
}

impl Gaps {
    fn close_at(&mut self, old: usize, new: usize) {
        if old > self.old_end || new > self.new_end {
            self.changes.push(Change { old: self.old_end..old, new: self.new_end..new });
        }
    }
}

impl DiffHook for Gaps {
    type Error = Infallible;

    fn equal(&mut self, old: usize, new: usize, length: usize) -> Result<(), Infallible> {
        if length > 0 {
            self.close_at(old, new);
            (self.old_end, self.new_end) = (old + length, new + length);
        }
        Ok(())
    }
}
