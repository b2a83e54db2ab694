//! Parsers for what the probes print.
//!
//! Each answers `None` unless it recognises its program's output, so that a complaint is never read
//! as "there are none". Standard error is mixed in, so lines that fit no row are passed over.

pub mod network;
pub mod nginx;
pub mod sockets;
pub mod system;
#[cfg(test)]
mod tests;
pub mod workloads;

/// The first `N` words of a line, and the rest with its spacing.
pub fn columns<const N: usize>(line: &str) -> Option<([&str; N], &str)> {
    let mut rest = line.trim();
    let mut words = [""; N];
    for word in &mut words {
        let (head, tail) = rest.split_once(char::is_whitespace).unwrap_or((rest, ""));
        if head.is_empty() {
            return None;
        }
        (*word, rest) = (head, tail.trim_start());
    }
    Some((words, rest))
}

/// A number written with a decimal point or comma.
fn decimal(word: &str) -> Option<f64> {
    word.replace(',', ".").parse().ok().filter(|number: &f64| number.is_finite())
}

/// A name from a host, bounded and on one line.
fn name(text: &str) -> String {
    crate::text::line(text, 255)
}

fn non_empty<T>(rows: Vec<T>) -> Option<Vec<T>> {
    (!rows.is_empty()).then_some(rows)
}

/// A date and time without a zone, taken as UTC.
pub fn seconds_since_1970(format: &str, text: &str) -> Option<i64> {
    let time = jiff::civil::DateTime::strptime(format, text).ok()?;
    Some(jiff::tz::Offset::UTC.to_timestamp(time).ok()?.as_second())
}

pub fn iso_time(seconds_since_1970: i64) -> String {
    crate::text::or_unknown(jiff::Timestamp::from_second(seconds_since_1970).ok())
}
