//! Reads the time stamp of a line. The programs in `filter` look for the same shapes, with the same expressions.

use std::ops::Range;
use std::sync::LazyLock;

use jiff::civil::DateTime;
use jiff::tz::{Offset, TimeZone};
use jiff::{SignedDuration, Timestamp};
use regex_automata::meta::Regex;

/// `2026-01-31T09:14:00`, `31/Jan/2026:09:14:00` or `Jan 31 09:14:00`, with their usual separators.
pub(super) const STAMP: &str = concat!(
    r"([12][0-9][0-9][0-9][-\/][01][0-9][-\/][0-3][0-9][T ]",
    r"|[0-3][0-9][-\/ ][A-Z][a-z][a-z][-\/ ][12][0-9][0-9][0-9][: ]",
    r"|[A-Z][a-z][a-z] +[0-3]?[0-9] )[0-2][0-9]:[0-5][0-9]:[0-6][0-9]",
);
pub(super) const OFFSET: &str = "^ ?[-+](0[0-9]|1[0-4])(:?(00|30|45))?([^0-9:]|$)";
pub(super) const UTC: &str = "^(Z| UTC| GMT)([^-+A-Za-z]|$)";
pub(super) const JSON_KEY: &str =
    r#""(@?timestamp|time(Stamp|Millis|_local|_iso8601)?|ts|@?t|[$]?date(time)?|asctime)"[ :]+["0-9]"#;
/// How the lines of a stack trace begin.
pub(super) const TRACE: &str = concat!(
    "( |#[0-9]|Caused by|Traceback|Stack trace|goroutine |created by |PHP (Stack|  )",
    "|([A-Za-z0-9_.$]+)?(Error|Exception)(:|$)|[a-z][^ (]*[.][^ ]*[(].*[)]$)",
);
/// The host and process that follow the stamp in syslog and the journal.
pub(super) const SENDER: &str = "^ [^ ]+ [^ ]*[]a-z]:( |$)";
pub(super) const MONTHS: &str = "JanFebMarAprMayJunJulAugSepOctNovDec";
/// A stamp is looked for in so many bytes of a line.
pub(super) const HEAD_BYTES: usize = 200;
/// Further into the line than this, a stamp must follow `[`, `=` or `="`. Any other is part of the message.
pub(super) const MAX_PREFIX_BYTES: usize = 24;

struct Shapes {
    stamp: Regex,
    offset: Regex,
    utc: Regex,
    json_key: Regex,
    trace: Regex,
    sender: Regex,
}

#[expect(clippy::expect_used, reason = "the expressions are constants")]
static SHAPES: LazyLock<Shapes> = LazyLock::new(|| {
    let compile = |pattern: &str| Regex::new(pattern).expect("a valid expression");
    Shapes {
        stamp: compile(STAMP),
        offset: compile(OFFSET),
        utc: compile(UTC),
        json_key: compile(JSON_KEY),
        sender: compile(SENDER),
        trace: compile(&format!("^{TRACE}")),
    }
});

pub(super) fn is_trace(text: &str) -> bool {
    SHAPES.trace.is_match(text)
}

/// Splits what follows a stamp into the sender and the message.
pub(super) fn split_sender(text: &str) -> Option<(&str, &str)> {
    Some(text.split_at(SHAPES.sender.find(text)?.end()))
}

/// What a stamp may leave unsaid.
#[derive(Clone, Debug)]
pub(super) struct Clock {
    pub zone: TimeZone,
    /// When the log was last written.
    pub written: Timestamp,
    /// The time of the line before, which tells the two passes apart when the clocks go back.
    pub previous: Option<Timestamp>,
}

impl Clock {
    /// The latest year and month that a stamp without a year can be in. The margin is for senders in other zones.
    pub fn last_month(&self) -> (i16, i8) {
        let limit =
            self.zone.to_datetime(self.written.checked_add(SignedDuration::from_hours(48)).unwrap_or(self.written));
        (limit.year(), limit.month())
    }

    fn place(&self, time: DateTime) -> Option<Timestamp> {
        let readings = self.zone.to_ambiguous_timestamp(time);
        let first = readings.compatible().ok()?;
        let goes_back = self.previous.is_some_and(|previous| previous.as_second() - first.as_second() > 60);
        if goes_back { readings.later().ok() } else { Some(first) }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Stamp {
    pub time: Timestamp,
    /// The part of the line that says no more than the time.
    pub place: Range<usize>,
}

pub(super) fn read(line: &str, clock: &Clock) -> Option<Stamp> {
    if line.starts_with('{') {
        return read_json(line, clock);
    }
    if is_trace(line) {
        return None;
    }
    let Stamp { time, place } = read_text(line, clock)?;
    let before = &line[..place.start];
    if before.len() > MAX_PREFIX_BYTES && !before.ends_with(['[', '=']) && !before.ends_with("=\"") {
        return None;
    }
    // Apache's error log has the day of the week inside the brackets.
    let bracket = before.rfind('[').filter(|at| matches!(place.start - at, 1 | 5));
    let key = || before.rfind(' ').map_or(0, |space| space + 1);
    let place = match (bracket, line[place.end..].chars().next()) {
        (Some(start), Some(']')) => start..place.end + 1,
        (_, Some('"')) if before.ends_with("=\"") => key()..place.end + 1,
        _ if before.ends_with('=') => key()..place.end,
        _ => place,
    };
    Some(Stamp { time, place })
}

fn read_json(line: &str, clock: &Clock) -> Option<Stamp> {
    let key = SHAPES.json_key.find(line)?;
    let start = if line[..key.end()].ends_with('"') { key.end() } else { key.end() - 1 };
    let value = line[start..].split(['"', '}']).next()?;
    let whole = digits(value);
    let (time, length) = if whole.len() >= 10 && whole.starts_with('1') {
        // Seconds have ten digits, so any more are milliseconds or finer.
        let fraction = value[whole.len()..].strip_prefix('.').map_or("", digits);
        let time = Timestamp::new(whole[..10].parse().ok()?, nanoseconds(&[&whole[10..], fraction].concat())).ok()?;
        (time, value.find(',').unwrap_or(value.len()))
    } else {
        (read_text(value, clock)?.time, value.len())
    };
    let after = line[start + length..].trim_start_matches('"');
    // One comma goes with the member: the one after it, or else the one before.
    let (before, after) = match after.strip_prefix(',') {
        Some(after) => (&line[..key.start()], after.trim_start()),
        None => (line[..key.start()].trim_end_matches([',', ' ']), after),
    };
    Some(Stamp { time, place: before.len()..line.len() - after.len() })
}

fn read_text(line: &str, clock: &Clock) -> Option<Stamp> {
    let found = SHAPES.stamp.find(&line[..line.floor_char_boundary(HEAD_BYTES)])?;
    let fields = Vec::from_iter(line[found.range()].split(['-', '/', ' ', 'T', ':']).filter(|field| !field.is_empty()));
    let mut rest = &line[found.end()..];
    let fraction = rest.strip_prefix(['.', ',']).map_or("", digits);
    if !fraction.is_empty() {
        rest = &rest[fraction.len() + 1..];
    }
    let (date, [hour, minute, second]) = fields.split_last_chunk::<3>()?;
    let (year, month, day): (i16, i8, &str) = match *date {
        [year, month, day] if year.len() == 4 => (year.parse().ok()?, month.parse().ok()?, day),
        [day, month, year] => (year.parse().ok()?, month_number(month)?, day),
        [month, day] => {
            let month = month_number(month)?;
            let (last_year, last_month) = clock.last_month();
            match rest.strip_prefix(' ').map(digits).filter(|year| year.len() == 4 && year.starts_with("20")) {
                Some(year) => {
                    rest = &rest[5..];
                    (year.parse().ok()?, month, day)
                }
                None => (last_year - i16::from(month > last_month), month, day),
            }
        }
        _ => return None,
    };
    let second = second.parse::<i8>().ok()?.min(59);
    let (day, hour, minute) = (day.parse().ok()?, hour.parse().ok()?, minute.parse().ok()?);
    let wall = DateTime::new(year, month, day, hour, minute, second, nanoseconds(fraction)).ok()?;
    let (time, zone_bytes) = match offset(rest) {
        Some((offset, bytes)) => (offset.to_timestamp(wall).ok()?, bytes),
        None => (clock.place(wall)?, 0),
    };
    Some(Stamp { time, place: found.start()..line.len() - rest.len() + zone_bytes })
}

/// The zone that `text` starts with, and its length.
pub(super) fn offset(text: &str) -> Option<(Offset, usize)> {
    if SHAPES.utc.is_match(text) {
        return Some((Offset::UTC, if text.starts_with('Z') { 1 } else { 4 }));
    }
    let written = text[SHAPES.offset.find(text)?.range()].trim_end_matches(|c: char| !c.is_ascii_digit());
    let figures = written.replace([' ', '+', '-', ':'], "");
    let seconds = figures[..2].parse::<i32>().ok()? * 3600 + figures[2..].parse::<i32>().unwrap_or(0) * 60;
    let offset = Offset::from_seconds(if written.contains('-') { -seconds } else { seconds }).ok()?;
    Some((offset, written.len()))
}

fn month_number(name: &str) -> Option<i8> {
    i8::try_from(MONTHS.find(name)? / 3 + 1).ok()
}

/// The digits that `text` starts with.
fn digits(text: &str) -> &str {
    text.split(|c: char| !c.is_ascii_digit()).next().unwrap_or_default()
}

fn nanoseconds(fraction: &str) -> i32 {
    format!("{fraction:0<9.9}").parse().unwrap_or(0)
}
