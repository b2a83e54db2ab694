//! Normalised lines, stored once however many hosts print them.

use std::collections::HashSet;
use std::sync::{Arc, Mutex, PoisonError};

use serde::{Serialize, Serializer};

use crate::ErrorInfo;

pub type Lines = Arc<[Arc<str>]>;

/// The most distinct output that one comparison holds.
const POOL_BYTES: usize = 48 << 20;
/// Roughly what a stored line costs beyond its text.
const LINE_OVERHEAD: usize = 56;

pub fn normalise<'a>(output: &'a str, prefixes: &'a [String]) -> impl Iterator<Item = String> + 'a {
    output.split(['\n', '\r']).filter_map(|line| {
        let line = prefixes.iter().fold(line, |line, prefix| line.strip_prefix(prefix.as_str()).unwrap_or(line));
        let words = Vec::from_iter(line.trim().split([' ', '\t']).filter(|word| !word.is_empty()));
        (!words.is_empty()).then(|| words.join(" "))
    })
}

#[derive(Debug, Default)]
pub struct Pool(Mutex<Stored>);

#[derive(Debug, Default)]
struct Stored {
    lines: HashSet<Arc<str>>,
    outputs: HashSet<Lines>,
    bytes: usize,
}

impl Pool {
    pub fn share(&self, lines: Vec<String>) -> Result<Lines, ErrorInfo> {
        let mut stored = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let lines: Lines = lines
            .into_iter()
            .map(|line| stored.lines.get(line.as_str()).cloned().unwrap_or_else(|| line.into()))
            .collect();
        if let Some(known) = stored.outputs.get(&lines) {
            return Ok(known.clone());
        }
        let new = lines.iter().filter(|line| !stored.lines.contains(*line));
        let cost = size_of_val(&*lines) + new.map(|line| line.len() + LINE_OVERHEAD).sum::<usize>();
        if stored.bytes + cost > POOL_BYTES {
            let message = "the hosts' differing output exceeds 48 MiB; compare a narrower command or fewer hosts";
            return Err(ErrorInfo::new("OUTPUT_TOO_LARGE", message));
        }
        stored.bytes += cost;
        stored.lines.extend(lines.iter().cloned());
        stored.outputs.insert(lines.clone());
        Ok(lines)
    }
}

/// The lines that `of` has more often than `over`, each once. Both are sorted. The lines are worked out while they are
/// written, so that those of all hosts are never held at once.
#[derive(Clone, Copy)]
pub struct Surplus<'a> {
    pub of: &'a Lines,
    pub over: &'a Lines,
}

impl Surplus<'_> {
    pub fn lines(&self) -> Vec<&str> {
        let mut other = self.over.iter().peekable();
        let mut surplus: Vec<&str> = Vec::new();
        for line in self.of.iter() {
            while other.next_if(|candidate| *candidate < line).is_some() {}
            if other.next_if_eq(&line).is_none() && surplus.last() != Some(&&**line) {
                surplus.push(line);
            }
        }
        surplus
    }
}

impl Serialize for Surplus<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.lines().serialize(serializer)
    }
}
