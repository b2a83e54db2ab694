//! Judges the text handed to a database client: SQL, Redis commands and MongoDB shell scripts.
//!
//! Each analyser recognises a small language of reads and calls everything else UNKNOWN or worse.
//! None can see into the database, so a view, a trigger or a redefined built-in that writes goes unnoticed.

mod mongo;
mod redis;
mod sql;

pub(crate) use self::mongo::mongo;
pub(crate) use self::redis::redis;
pub(crate) use self::sql::{Dialect, sql};
use crate::risk::{Risk, Verdict, verdict};
use crate::words::Words;

/// Longer query text is UNKNOWN without being read.
const MAX_QUERY_BYTES: usize = 64 * 1024;

/// How much of a name from the query a reason repeats.
const MAX_QUOTED_CHARS: usize = 48;

/// The first of the two wins a tie.
fn worse(first: Verdict, second: Verdict) -> Verdict {
    if second.risk > first.risk { second } else { first }
}

fn too_long(rule_id: &str) -> Verdict {
    verdict(Risk::Unknown, rule_id, format!("the query is longer than {MAX_QUERY_BYTES} bytes"))
}

fn shown(name: &str) -> String {
    name.chars().take(MAX_QUOTED_CHARS).flat_map(char::escape_debug).collect()
}
