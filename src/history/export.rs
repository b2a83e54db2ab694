//! What a query has found, as a file. It is written an entry at a time.

use std::io::{self, Write};
use std::ops::Range;

use castellan_audit::history::{Found, Reader};
use serde::Deserialize;

use super::{csv, report};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Format {
    #[default]
    Jsonl,
    Csv,
    Markdown,
}

impl Format {
    /// Its extension and its media type.
    pub fn file_type(self) -> (&'static str, &'static str) {
        match self {
            Self::Jsonl => ("jsonl", "application/x-ndjson; charset=utf-8"),
            Self::Csv => ("csv", "text/csv; charset=utf-8"),
            Self::Markdown => ("md", "text/markdown; charset=utf-8"),
        }
    }

    /// `entries` count from the oldest.
    pub fn write(
        self,
        out: &mut impl Write,
        reader: &mut Reader<'_>,
        found: &Found<'_>,
        mut entries: Range<usize>,
    ) -> io::Result<()> {
        match self {
            Self::Jsonl => entries.try_for_each(|index| {
                serde_json::to_writer(&mut *out, &reader.entry(found, index)?)?;
                writeln!(out)
            }),
            Self::Csv => {
                out.write_all(csv::entries_heading().as_bytes())?;
                entries.try_for_each(|index| out.write_all(csv::entry_row(&reader.entry(found, index)?).as_bytes()))
            }
            Self::Markdown => report::write(out, reader, found, entries),
        }
    }
}
