//! A command's two streams as one text, in the order and at the times at which they were printed.
//!
//! It holds only lengths and times. The text stays in the streams' logs.

use std::io;
use std::ops::Range;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use castellan_audit::{Packed, Packer};
use castellan_system::{blocking, lock};
use castellan_terminal::output::MAX_READ_CHARS;
use jiff::Timestamp;

use super::log::OutputLog;
use crate::ids::millis;

/// Past this many, the rest of each stream is one piece.
const MAX_PIECES: usize = 20_000;
/// Text of one stream that comes this soon counts as the same piece. The span doubles with each thousand pieces.
const PIECE_MILLIS: u64 = 20;

#[derive(Clone, Default)]
pub struct Timeline(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    typed: Option<(Instant, Timestamp)>,
    /// The output, and the errors if they are kept apart.
    logs: Vec<OutputLog>,
    pieces: Vec<Piece>,
    /// How much of each log the pieces hold.
    taken: [u64; 2],
}

#[derive(Clone)]
struct Piece {
    millis: u64,
    stream: usize,
    chars: Range<u64>,
}

impl State {
    /// What has come since the last piece.
    fn rest(&self) -> Vec<Piece> {
        let millis = self.typed.map_or(0, |(at, _)| millis(at.elapsed()));
        let rest = self.logs.iter().zip(self.taken).enumerate();
        let pieces = rest.map(|(stream, (log, taken))| Piece { millis, stream, chars: taken..log.stats().chars });
        pieces.filter(|piece| !piece.chars.is_empty()).collect()
    }
}

impl Timeline {
    pub(crate) fn start(&self, output: &OutputLog, errors: Option<&OutputLog>) {
        let mut state = lock(&self.0);
        state.typed = Some((Instant::now(), Timestamp::now()));
        state.logs = [output].into_iter().chain(errors).cloned().collect();
    }

    /// To be called whenever a log has grown.
    pub(crate) fn mark(&self) {
        let state = &mut *lock(&self.0);
        for piece in state.rest() {
            let (count, stream, end) = (state.pieces.len(), piece.stream, piece.chars.end);
            match state.pieces.last_mut() {
                _ if count >= MAX_PIECES => return,
                Some(last) if last.stream == stream && piece.millis - last.millis < PIECE_MILLIS << (count / 1000) => {
                    last.chars.end = end;
                }
                _ => state.pieces.push(piece),
            }
            state.taken[stream] = end;
        }
    }

    pub fn typed_at(&self) -> Option<Timestamp> {
        lock(&self.0).typed.map(|(_, at)| at)
    }

    pub fn chars(&self) -> u64 {
        lock(&self.0).logs.iter().map(|log| log.stats().chars).sum()
    }

    /// The pieces that make up these characters of the whole, none longer than one read.
    fn between(&self, wanted: Range<u64>) -> Vec<(u64, OutputLog, Range<u64>)> {
        let (state, mut found, mut start) = (lock(&self.0), Vec::new(), 0);
        for Piece { millis, stream, chars } in state.pieces.iter().cloned().chain(state.rest()) {
            let length = chars.end - chars.start;
            let [from, to] = [wanted.start, wanted.end].map(|at| chars.start + at.saturating_sub(start).min(length));
            let reads = (from..to).step_by(MAX_READ_CHARS).map(|from| from..to.min(from + MAX_READ_CHARS as u64));
            found.extend(reads.map(|read| (millis, state.logs[stream].clone(), read)));
            start += length;
        }
        found
    }

    /// Without what the logs no longer hold.
    pub async fn read(&self, wanted: Range<u64>) -> io::Result<String> {
        let mut text = String::new();
        for (_, log, chars) in self.between(wanted) {
            text.push_str(&read(&log, chars).await?.1);
        }
        Ok(text)
    }

    /// A text of more than `max_chars` is cut to its start and its end, with a note in between.
    pub(crate) async fn pack(&self, max_chars: u64) -> io::Result<Option<Packed>> {
        let (total, head) = (self.chars(), max_chars / 8);
        let cut = total.saturating_sub(max_chars);
        let (mut packer, mut left_out) = (Packer::default(), 0);
        for (wanted, then_cut) in [(0..head, cut), (head + cut..total, 0)] {
            for (millis, log, chars) in self.between(wanted) {
                let (dropped, text) = read(&log, chars).await?;
                left_out += dropped;
                if left_out > 0 && !text.is_empty() {
                    packer.note(millis, &format!("{} characters were not kept", std::mem::take(&mut left_out)));
                }
                packer = blocking::run_if_large(text.len(), move |_| {
                    packer.push(millis, &text);
                    packer
                })
                .await;
            }
            left_out += then_cut;
        }
        Ok(packer.finish())
    }
}

/// Also gives how many of the first characters are no longer held.
async fn read(log: &OutputLog, chars: Range<u64>) -> io::Result<(u64, String)> {
    let start = log.stats().first_kept.clamp(chars.start, chars.end);
    let text =
        if start == chars.end { String::new() } else { log.read(start, (chars.end - start) as usize).await?.text };
    Ok((start - chars.start, text))
}
