//! The forms in which a survey's result is handed out.

use std::io;

use serde::Serialize;
use serde_json::{Value, json};

/// The most bytes of compact JSON in a structured result.
pub const STRUCTURED_LIMIT: usize = 256 * 1024;
/// Room for the keys that announce a cut, and for those the caller adds.
const RESERVE: usize = 1024;
/// Up to this many hosts and characters, the text names every host in input order.
const SMALL_FLEET: usize = 20;
const TEXT_LIMIT: usize = 16_000;

pub struct Structured {
    pub value: Value,
    /// Hosts left out at the end. When not zero, `value` has `truncated`, `omittedHosts` and `note`.
    pub omitted_hosts: usize,
}

pub trait Report {
    fn host_count(&self) -> usize;

    /// The JSON form with only the first `hosts` hosts. Totals still cover the whole fleet.
    fn view(&self, hosts: usize) -> impl Serialize;

    /// Every host, in input order.
    fn full_text(&self) -> String;

    /// What is wrong or different first, with equal hosts folded together.
    fn folded_text(&self) -> String;

    /// Whether a check failed, so that `castellan call` must exit non-zero.
    fn failed(&self) -> bool {
        false
    }

    /// The full text where a model can take it in, else the folded one.
    fn text(&self) -> String {
        let full = (self.host_count() <= SMALL_FLEET).then(|| self.full_text());
        match full {
            Some(full) if self.host_count() <= 1 || full.chars().count() <= TEXT_LIMIT => full,
            _ => self.folded_text(),
        }
    }

    /// The JSON form within [`STRUCTURED_LIMIT`], cut by whole hosts if need be.
    fn structured(&self) -> Structured {
        self.structured_within(STRUCTURED_LIMIT)
    }

    /// The JSON form within `limit` bytes when compact, cut by whole hosts if need be.
    fn structured_within(&self, limit: usize) -> Structured {
        let total = self.host_count();
        let fits = |hosts: usize| fits_in(&self.view(hosts), limit.saturating_sub(RESERVE));
        let kept = if fits(total) { total } else { Vec::from_iter(1..total).partition_point(|&hosts| fits(hosts)) };
        let mut value = serde_json::to_value(self.view(kept)).unwrap_or_default();
        let omitted_hosts = total - kept;
        if let (Some(object), true) = (value.as_object_mut(), omitted_hosts > 0) {
            let note = format!("only the first {kept} of {total} hosts fit in this answer; totals cover all of them");
            object.insert("truncated".into(), json!(true));
            object.insert("omittedHosts".into(), json!(omitted_hosts));
            object.insert("note".into(), json!(note));
        }
        Structured { value, omitted_hosts }
    }
}

/// Stops serialising at the limit, so that asking costs the same for any size of fleet.
pub(crate) fn fits_in(value: &impl Serialize, bytes: usize) -> bool {
    struct Allowance(usize);
    impl io::Write for Allowance {
        fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
            self.0 = self.0.checked_sub(bytes.len()).ok_or(io::ErrorKind::StorageFull)?;
            Ok(bytes.len())
        }
        fn flush(&mut self) -> io::Result<()> {
            Ok(())
        }
    }
    serde_json::to_writer(Allowance(bytes), value).is_ok()
}

pub(crate) fn first<T>(items: &[T], count: usize) -> &[T] {
    items.get(..count).unwrap_or(items)
}

/// Keeps a list of per-host warnings from growing with the fleet.
pub(crate) fn cap_warnings(mut warnings: Vec<String>) -> Vec<String> {
    const LIMIT: usize = 50;
    if warnings.len() > LIMIT {
        let more = warnings.len() - LIMIT;
        warnings.truncate(LIMIT);
        warnings.push(format!("{more} more warnings are not listed"));
    }
    warnings
}
