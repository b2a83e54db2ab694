//! The commands really run, on files in a scratch folder. `machine.rs` has the means.

mod arguments;
mod following;
mod journal;
mod machine;
mod reading;
mod results;

use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::{Arguments, Merged, Query};

/// Takes each word as a path, or as a unit if it has no slash.
fn ask(sources: &[&str]) -> Arguments {
    let (paths, units) = sources.iter().map(|source| source.to_string()).partition(|source| source.contains('/'));
    Arguments { paths, units, ..Arguments::default() }
}

impl Arguments {
    fn grep(self, pattern: &str) -> Self {
        Self { grep: Some(pattern.to_owned()), ..self }
    }

    fn between(self, since: &str, until: &str) -> Self {
        Self { since: Some(since.to_owned()), until: Some(until.to_owned()), ..self }
    }

    fn following(self) -> Self {
        Self { follow: true, ..self }
    }

    fn query(&self) -> Query {
        Query::new(self, 1, Timestamp::now(), TimeZone::UTC).unwrap()
    }
}

fn at(time: &str) -> Timestamp {
    format!("{time}Z").parse().unwrap()
}

/// The first host's entries, as they stand in its logs.
fn texts(merged: &Merged) -> Vec<String> {
    merged.data(usize::MAX).remove(0).entries.into_iter().map(|entry| entry.text).collect()
}

/// The whole text, without the summary and the dates.
fn body(merged: &Merged) -> String {
    let is_heading =
        |line: &str| line.starts_with("-- ") || line.contains(" entries from ") || line.contains(" entry from ");
    merged.whole().split_inclusive('\n').filter(|line| !is_heading(line)).collect()
}
