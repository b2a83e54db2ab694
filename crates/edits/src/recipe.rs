//! How to build a file's new bytes from its old ones, typing as little as a reader of the shell's log needs.

use std::collections::HashMap;
use std::ops::Range;

use aho_corasick::{AhoCorasick, MatchKind};
use castellan_policy::files::Piece;
use castellan_policy::redact::Redactor;
use encoding_rs::{GBK, UTF_8};

use crate::compare::{Comparison, Parts, in_bytes};
use crate::document::Document;

/// A changed line up to this long is typed whole.
const SHORT_LINE_BYTES: usize = 200;
/// A shorter secret occurs by chance in ordinary text, so it counts only where it is masked.
const MIN_DISTINCT_BYTES: usize = 4;
/// Secrets are searched for in pieces of this size, which keeps the search linear.
const SEARCH_PIECE_BYTES: usize = 256;

/// The pieces that make `after` when joined. None is empty, and no `Insert` holds a secret of `before`.
pub fn recipe(before: &[u8], after: &[u8], redactor: &Redactor) -> Vec<Piece> {
    let (old, new, comparison) = (Parts::lines(before), Parts::lines(after), Comparison::start());
    let (mut changes, mut changed_lines) = (Vec::new(), Vec::new());
    for lines in comparison.changes(&old.parts, &new.parts).iter().flat_map(|change| change.line_by_line()) {
        let bytes = in_bytes(&lines, &old, &new);
        changed_lines.push(bytes.new.clone());
        if new.parts[lines.new].iter().all(|line| line.len() <= SHORT_LINE_BYTES) {
            changes.push(bytes);
        } else {
            changes.extend(comparison.within(bytes, before, after));
        }
    }
    let carried = carried_secrets(before, after, &changed_lines, redactor);
    let (mut pieces, mut kept) = (Pieces::default(), 0);
    for change in changes {
        pieces.keep(kept..change.old.start);
        kept = change.old.end;
        let Range { start: mut done, end } = change.new;
        let later = &carried[carried.partition_point(|secret| secret.after.end <= done)..];
        for secret in later.iter().take_while(|secret| secret.after.start < end) {
            let part = secret.after.start.max(done)..secret.after.end.min(end);
            let source = secret.before + (part.start - secret.after.start);
            pieces.insert(&after[done..part.start]);
            pieces.keep(source..source + part.len());
            done = part.end;
        }
        pieces.insert(&after[done..end]);
    }
    pieces.keep(kept..before.len());
    pieces.0
}

/// A secret that both files hold.
struct Carried {
    after: Range<usize>,
    /// Where it starts in the old file.
    before: usize,
}

/// Searches by value, since a secret may have moved, or have become part of a longer one.
fn carried_secrets(before: &[u8], after: &[u8], changed_lines: &[Range<usize>], redactor: &Redactor) -> Vec<Carried> {
    let mut sources = HashMap::new();
    for secret in secrets(before, redactor) {
        for (piece, start) in before[secret.clone()].chunks(SEARCH_PIECE_BYTES).zip(secret.step_by(SEARCH_PIECE_BYTES))
        {
            sources.entry(piece).or_insert(start);
        }
    }
    if sources.is_empty() {
        return Vec::new();
    }
    let mut is_masked = vec![false; after.len()];
    secrets(after, redactor).into_iter().for_each(|secret| is_masked[secret].fill(true));
    // Building fails only for gigabytes of secrets.
    let finder = AhoCorasick::builder().match_kind(MatchKind::LeftmostLongest).build(sources.keys());
    let found = finder.iter().flat_map(|finder| {
        changed_lines.iter().flat_map(|lines| finder.find_iter(aho_corasick::Input::new(after).range(lines.clone())))
    });
    found
        .filter(|found| found.len() >= MIN_DISTINCT_BYTES || is_masked[found.start()])
        .filter_map(|found| Some(Carried { after: found.range(), before: *sources.get(&after[found.range()])? }))
        .collect()
}

/// The redactor knows Chinese labels, so a file that is not UTF-8 is read as GBK too.
fn secrets(bytes: &[u8], redactor: &Redactor) -> Vec<Range<usize>> {
    let encodings = [UTF_8].into_iter().chain(str::from_utf8(bytes).is_err().then_some(GBK));
    encodings.flat_map(|encoding| Document::read_as(bytes, encoding, redactor).masks).map(|mask| mask.bytes).collect()
}

/// Joins neighbours of the same kind.
#[derive(Default)]
struct Pieces(Vec<Piece>);

impl Pieces {
    fn keep(&mut self, bytes: Range<usize>) {
        match self.0.last_mut() {
            _ if bytes.is_empty() => {}
            Some(Piece::Keep(last)) if last.end == bytes.start => last.end = bytes.end,
            _ => self.0.push(Piece::Keep(bytes)),
        }
    }

    fn insert(&mut self, bytes: &[u8]) {
        match self.0.last_mut() {
            _ if bytes.is_empty() => {}
            Some(Piece::Insert(last)) => last.extend_from_slice(bytes),
            _ => self.0.push(Piece::Insert(bytes.to_vec())),
        }
    }
}
