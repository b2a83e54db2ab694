//! Applies a budget to a log away from the runtime's thread, in steps that can each be the last.

use std::io;
use std::pin::pin;
use std::time::{Duration, Instant};

use castellan_system::blocking::{self, Cancelled};
use castellan_terminal::output::{CompiledBudget, char_count};
use tokio::sync::watch;

use super::found::Found;
use super::log::OutputLog;

/// The time that a search gets even if its call has none left, as after waiting for the output.
pub const SEARCH_GRACE: Duration = Duration::from_millis(500);
/// How long a step runs before it reports, and so about how much work is lost when a search is given up.
const STEP: Duration = Duration::from_millis(20);
/// About how much text is searched between two looks at the clock.
const PIECE_BYTES: usize = 2048;
const LONG_LINE_BYTES: usize = 32 << 10;

impl Found {
    /// Searches on towards `end`. Gives the search to go on with, unless it has met a hole, and its result so far.
    async fn step(mut self, log: &OutputLog, end: u64) -> io::Result<(Option<Self>, Self)> {
        let log = log.clone();
        blocking::run(move |cancelled| {
            let can_go_on = self.advance(&log, end, cancelled)?;
            let result = Self { excerpter: self.excerpter.ended(), ..self };
            Ok((can_go_on.then_some(self), result))
        })
        .await
    }

    fn advance(&mut self, log: &OutputLog, end: u64, cancelled: &Cancelled) -> io::Result<bool> {
        let began = Instant::now();
        while self.next < end {
            let (start, text) = log.rest_of_block(self.next, end)?;
            if start > self.next && self.excerpter.total_lines() > 0 {
                // Searching on across a hole would join two unrelated lines. The next search reports the loss.
                return Ok(false);
            }
            self.dropped += start - self.next;
            self.next = start;
            let mut rest = text.as_str();
            while !rest.is_empty() {
                let piece = whole_lines(rest);
                self.excerpter.push(piece);
                self.next += char_count(piece);
                rest = &rest[piece.len()..];
                // A step ends between two lines, unless the line is very long.
                let may_end = piece.ends_with('\n') || piece.len() >= LONG_LINE_BYTES;
                if cancelled.is_set() || (may_end && began.elapsed() > STEP) {
                    return Ok(true);
                }
            }
        }
        Ok(true)
    }
}

/// The first few lines of `text`, or all of it if no line ends there.
fn whole_lines(text: &str) -> &str {
    let (near, far) = text.as_bytes().split_at(text.len().min(PIECE_BYTES));
    let newline = memchr::memrchr(b'\n', near).or_else(|| Some(near.len() + memchr::memchr(b'\n', far)?));
    newline.map_or(text, |at| &text[..=at])
}

impl OutputLog {
    /// Applies `budget` to the stored text from `since` to the present end, or as far as it gets before `give_up`.
    pub async fn search(&self, since: u64, budget: CompiledBudget, give_up: impl Future) -> io::Result<Found> {
        let (end, mut give_up) = (self.stats().chars, pin!(give_up));
        let mut found = Found::nothing(budget, since.min(end));
        let mut unfinished = Some(found.clone());
        while let Some(search) = unfinished.filter(|search| search.next < end) {
            tokio::select! {
                biased;
                _ = &mut give_up => break,
                step = search.step(self, end) => (unfinished, found) = step?,
            }
        }
        Ok(found)
    }
}

/// Keeps `report` up with a growing log.
pub(super) async fn follow(log: OutputLog, report: watch::Sender<Found>) {
    let mut unfinished = Some(report.borrow().clone());
    while let Some(search) = unfinished {
        log.changed(search.next).await;
        let end = log.stats().chars;
        if search.next == end {
            return;
        }
        match search.step(&log, end).await {
            Ok((rest, found)) if found.dropped == 0 => {
                unfinished = rest;
                report.send_replace(found);
            }
            // The excerpt says how far the search came.
            _ => return,
        }
    }
}
