//! The forms in which a survey's result is handed out.

use std::io;

use serde::Serialize;
use serde_json::{Value, json};

use crate::shorten::{LEVELS, shorten};

/// The most bytes of compact JSON in a structured result.
pub const STRUCTURED_LIMIT: usize = 256 * 1024;
/// Room for the keys that announce a cut, and for those the caller adds.
const RESERVE: usize = 1024;
/// Shortening is not tried for more hosts than would fit at this size.
const MIN_HOST_BYTES: usize = 500;
/// Up to this many hosts and characters, the text names every host in input order.
const SMALL_FLEET: usize = 20;
const TEXT_LIMIT: usize = 16_000;

pub struct Structured {
    pub value: Value,
    /// Hosts left out at the end. When not zero, `value` has `truncated`, `omittedHosts` and `note`.
    pub omitted_hosts: usize,
    /// Lists and texts inside the hosts are shortened. `value` then has those three keys too.
    pub is_shortened: bool,
}

impl Structured {
    pub fn is_cut(&self) -> bool {
        self.omitted_hosts > 0 || self.is_shortened
    }

    fn new(mut value: Value, kept: usize, total: usize, is_shortened: bool) -> Self {
        let notes = [
            (kept < total).then(|| {
                format!("only the first {kept} of {total} hosts fit in this answer; totals cover all of them")
            }),
            is_shortened
                .then(|| "long lists and texts are shortened; `totals` beside a list has its true length".to_owned()),
        ];
        if let (Some(object), Some(note)) =
            (value.as_object_mut(), notes.into_iter().flatten().reduce(|a, b| format!("{a}; {b}")))
        {
            object.insert("truncated".into(), json!(true));
            object.insert("omittedHosts".into(), json!(total - kept));
            object.insert("note".into(), json!(note));
        }
        Self { value, omitted_hosts: total - kept, is_shortened }
    }
}

pub trait Report {
    /// Lists of which the rows with the highest figure are kept when they are shortened: the list, and the figure.
    const RANKED_BY: &[(&str, &str)] = &[];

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
    /// If not even one host fits whole, hosts are shortened.
    fn structured_within(&self, limit: usize) -> Structured {
        let (total, room) = (self.host_count(), limit.saturating_sub(RESERVE));
        let kept = most_that_fit(total, |hosts| fits_in(&self.view(hosts), room));
        let shortened = |hosts| shortened(self, hosts, LEVELS[LEVELS.len() - 1]);
        if kept == 0 && total > 0 {
            let kept = most_that_fit(total.min(room / MIN_HOST_BYTES), |hosts| fits_in(&shortened(hosts), room));
            if let Some(value) = least_shortened(self, kept, room).filter(|_| kept > 0) {
                return Structured::new(value, kept, total, true);
            }
        }
        Structured::new(serde_json::to_value(self.view(kept)).unwrap_or_default(), kept, total, false)
    }

    /// The same, for JSON that a model reads: every host shortened is of more use there than a few hosts whole.
    fn overview_within(&self, limit: usize) -> Structured {
        let (total, room) = (self.host_count(), limit.saturating_sub(RESERVE));
        let whole = self.structured_within(limit);
        let may_fit = whole.omitted_hosts > 0 && total <= room / MIN_HOST_BYTES;
        let all = may_fit.then(|| least_shortened(self, total, room)).flatten();
        all.map_or(whole, |value| Structured::new(value, total, total, true))
    }
}

fn most_that_fit(total: usize, fits: impl Fn(usize) -> bool) -> usize {
    if fits(total) { total } else { Vec::from_iter(1..total).partition_point(|&hosts| fits(hosts)) }
}

fn shortened<R: Report + ?Sized>(report: &R, hosts: usize, level: (usize, usize)) -> Value {
    let mut value = serde_json::to_value(report.view(hosts)).unwrap_or_default();
    shorten(&mut value, level, R::RANKED_BY);
    value
}

fn least_shortened(report: &(impl Report + ?Sized), hosts: usize, room: usize) -> Option<Value> {
    LEVELS.into_iter().map(|level| shortened(report, hosts, level)).find(|value| fits_in(value, room))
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
