//! How conversations, jobs and durations are written in results and the audit.

use std::time::Duration;

use rand::seq::IndexedRandom;

/// Which conversation something belongs to.
#[derive(Debug, Default)]
pub struct Identity {
    pub id: String,
    /// On a shared server, the name of the bearer token that opened it.
    pub token_name: Option<String>,
}

/// A prefix and six upper-case hex digits.
pub fn new_id(prefix: &str) -> String {
    format!("{prefix}_{:06X}", rand::random::<u32>() >> 8)
}

pub(crate) fn new_batch_id() -> String {
    let mut random = rand::rng();
    let digits = (0..6).filter_map(|_| b"0123456789abcdefghijklmnopqrstuvwxyz".choose(&mut random));
    format!("bat_{}", digits.map(|&digit| char::from(digit)).collect::<String>())
}

pub fn millis(duration: Duration) -> u64 {
    u64::try_from(duration.as_millis()).unwrap_or(u64::MAX)
}
