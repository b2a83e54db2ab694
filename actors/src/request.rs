//! One call as the record knows it. All its audit records carry its id, however many plans it takes.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use castellan_terminal::output::first_chars;
use jiff::Timestamp;

use crate::ids::new_unique_id;

/// Every probe's record repeats it.
const MAX_ASKED_CHARS: usize = 200;

#[derive(Debug)]
pub struct Request {
    pub id: String,
    pub tool: Option<&'static str>,
    pub began: Timestamp,
    /// What its work is listed as. Redacted.
    pub(crate) asked: OnceLock<String>,
    /// The person who stopped it, or a command of it.
    pub(crate) stopped_by: OnceLock<String>,
    keeps_output: AtomicBool,
    has_host_on_record: AtomicBool,
    has_setback_on_record: AtomicBool,
}

impl Request {
    pub(crate) fn new(tool: Option<&'static str>) -> Self {
        Self {
            id: new_unique_id("req"),
            tool,
            began: Timestamp::now(),
            asked: OnceLock::new(),
            stopped_by: OnceLock::new(),
            keeps_output: true.into(),
            has_host_on_record: false.into(),
            has_setback_on_record: false.into(),
        }
    }

    /// For a tool that masks more than the redactor does, once it has its commands' output.
    pub fn keep_no_output(&self) {
        self.keeps_output.store(false, Ordering::Relaxed);
    }

    pub(crate) fn keeps_output(&self) -> bool {
        self.keeps_output.load(Ordering::Relaxed)
    }

    /// The first stands.
    pub(crate) fn set_asked(&self, asked: &str) {
        let _ = self.asked.set(first_chars(asked, MAX_ASKED_CHARS).to_owned());
    }

    pub(crate) fn note_record(&self, names_host: bool, is_setback: bool) {
        self.has_host_on_record.fetch_or(names_host, Ordering::Relaxed);
        self.has_setback_on_record.fetch_or(is_setback, Ordering::Relaxed);
    }

    pub(crate) fn has_host_on_record(&self) -> bool {
        self.has_host_on_record.load(Ordering::Relaxed)
    }

    pub(crate) fn has_setback_on_record(&self) -> bool {
        self.has_setback_on_record.load(Ordering::Relaxed)
    }
}
