//! The tool's arguments, checked.

use castellan_policy::quote;
use jiff::civil::{DateTime, Time};
use jiff::fmt::temporal::Pieces;
use jiff::tz::TimeZone;
use jiff::{Span, SpanRelativeTo, Timestamp};

use super::pattern::{Pattern, PatternError};
use crate::diag::units::{self, BadUnitName};
use crate::text::{distinct, line};

/// Of paths and units together, and of the logs that they come to on one host.
pub(super) const MAX_LOGS: usize = 50;
const MAX_PATH_BYTES: usize = 400;

#[derive(Clone, Debug, Default)]
pub struct Arguments {
    pub paths: Vec<String>,
    pub units: Vec<String>,
    pub grep: Option<String>,
    pub since: Option<String>,
    pub until: Option<String>,
    pub follow: bool,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum QueryError {
    #[error("paths and units have {0} entries, and at most {MAX_LOGS} are read at once")]
    TooMany(usize),
    #[error("the path {0:?} must have 1 to {MAX_PATH_BYTES} bytes, and no control character")]
    Path(String),
    #[error("the unit {0:?} {1}")]
    Unit(String, BadUnitName),
    #[error("grep {0}")]
    Grep(#[from] PatternError),
    #[error("{0} {1}")]
    Time(&'static str, BadTime),
    #[error("since ({0}) is later than until ({1})")]
    Backwards(String, String),
    #[error("since ({0}) is in the future; a time without a zone is read in the zone of Castellan's machine")]
    Future(String),
    #[error("until cannot be given with follow, which goes on until it is stopped")]
    FollowUntil,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0:?} is not a time; write 15m, 2h, 1d, 09:14, yesterday, 2026-01-31, 2026-01-31 09:14 or 2026-01-31T09:14Z")]
pub struct BadTime(String);

#[derive(Clone, Debug)]
pub struct Query {
    /// Each as one shell word, in which only wildcards are unquoted.
    pub(super) paths: Vec<String>,
    pub(super) units: Vec<String>,
    pub(super) pattern: Option<Pattern>,
    pub(super) since: Option<Timestamp>,
    pub(super) until: Option<Timestamp>,
    pub(super) follow: bool,
    pub(super) host_count: usize,
    pub(super) now: Timestamp,
    pub(super) zone: TimeZone,
}

impl Query {
    /// `zone` is the user's: times without one are read in it, and all times are shown in it.
    pub fn new(arguments: &Arguments, host_count: usize, now: Timestamp, zone: TimeZone) -> Result<Self, QueryError> {
        let count = arguments.paths.len() + arguments.units.len();
        if count > MAX_LOGS {
            return Err(QueryError::TooMany(count));
        }
        let paths = arguments.paths.iter().map(|path| glob_word(path)).collect::<Result<Vec<_>, _>>()?;
        let unit = |name: &String| units::full_name(name).map_err(|error| QueryError::Unit(line(name, 100), error));
        let units = arguments.units.iter().map(unit).collect::<Result<Vec<_>, _>>()?;
        let pattern = given(&arguments.grep).map(Pattern::new).transpose()?;
        let time = |name: &'static str, text: &Option<String>| {
            given(text).map(|text| parse_time(text, now, &zone)).transpose().map_err(|bad| QueryError::Time(name, bad))
        };
        let since = time("since", &arguments.since)?;
        let mut until = time("until", &arguments.until)?;
        // At 09:20, "from 09:14 until 09:30" does not end yesterday.
        if let (Some(start), Some(end), Some(text)) = (since, until, given(&arguments.until))
            && end < start
            && time_of_day(text).is_some()
            && let Ok(next) = end.to_zoned_datetime(zone.clone()).tomorrow()
            && start.to_zoned_datetime(zone.clone()).time() <= next.time()
        {
            until = Some(next.timestamp());
        }
        let shown = |time: Timestamp| full_time(time, &zone);
        match (since, until) {
            (_, Some(_)) if arguments.follow => return Err(QueryError::FollowUntil),
            (Some(since), Some(until)) if since > until => {
                return Err(QueryError::Backwards(shown(since), shown(until)));
            }
            (Some(since), _) if since > now => return Err(QueryError::Future(shown(since))),
            _ => {}
        }
        let follow = arguments.follow;
        Ok(Self {
            paths: distinct(paths),
            units: distinct(units),
            pattern,
            since,
            until,
            follow,
            host_count,
            now,
            zone,
        })
    }

    pub(super) fn wants_system_log(&self) -> bool {
        self.paths.is_empty() && self.units.is_empty()
    }

    pub(super) fn has_range(&self) -> bool {
        self.since.is_some() || self.until.is_some()
    }

    /// Nothing is searched for, so the end of each log is enough.
    pub(super) fn wants_end_only(&self) -> bool {
        !self.has_range() && self.pattern.is_none()
    }

    /// By whole seconds, as the hosts compare.
    pub(super) fn covers(&self, time: Timestamp) -> bool {
        self.since.is_none_or(|since| time.as_second() >= since.as_second())
            && self.until.is_none_or(|until| time.as_second() <= until.as_second())
    }
}

/// Some clients send an empty text for an argument that they leave out.
fn given(text: &Option<String>) -> Option<&str> {
    text.as_deref().filter(|text| !text.is_empty())
}

pub(super) fn full_time(time: Timestamp, zone: &TimeZone) -> String {
    time.to_zoned_datetime(zone.clone()).strftime("%Y-%m-%d %H:%M:%S%:z").to_string()
}

/// Reads an age, a time of day (the latest that has passed), a day, or an ISO 8601 time.
pub fn parse_time(text: &str, now: Timestamp, zone: &TimeZone) -> Result<Timestamp, BadTime> {
    read_time(text.trim(), now, zone).ok_or_else(|| BadTime(line(text, 100)))
}

fn read_time(text: &str, now: Timestamp, zone: &TimeZone) -> Option<Timestamp> {
    let today = zone.to_datetime(now).date();
    let local = |time: DateTime| zone.to_timestamp(time).ok();
    let lower = text.to_ascii_lowercase();
    if let Some(time) = time_of_day(text) {
        let earlier_today = local(today.to_datetime(time)).filter(|time| *time <= now);
        return earlier_today.or_else(|| local(today.yesterday().ok()?.to_datetime(time)));
    }
    let (day, rest) = lower.split_once(' ').unwrap_or((&lower, "00:00"));
    match day {
        "now" if day == lower => return Some(now),
        "today" => return local(today.to_datetime(time_of_day(rest)?)),
        "yesterday" => return local(today.yesterday().ok()?.to_datetime(time_of_day(rest)?)),
        _ => {}
    }
    if let Ok(age) = lower.parse::<Span>() {
        return now.checked_sub(age.abs().to_duration(SpanRelativeTo::days_are_24_hours()).ok()?).ok();
    }
    let iso = text.replace(" UTC", "Z").replace(" +", "+").replace(" -", "-");
    let pieces = Pieces::parse(&iso).ok()?;
    let time = pieces.date().to_datetime(pieces.time().unwrap_or(Time::midnight()));
    match pieces.to_numeric_offset() {
        Some(offset) => offset.to_timestamp(time).ok(),
        None if pieces.time_zone_annotation().is_some() => None,
        None => local(time),
    }
}

fn time_of_day(text: &str) -> Option<Time> {
    ["%H:%M", "%H:%M:%S"].iter().find_map(|format| Time::strptime(format, text.trim()).ok())
}

/// Quotes all but `*`, `?`, simple bracket expressions and a leading `~/`. The word never starts with a dash.
fn glob_word(path: &str) -> Result<String, QueryError> {
    if path.is_empty() || path.len() > MAX_PATH_BYTES || path.contains(char::is_control) {
        return Err(QueryError::Path(line(path, 100)));
    }
    let (start, mut rest) = match path.strip_prefix("~/") {
        Some(rest) => ("~/", rest),
        None if path.starts_with('/') || path.starts_with("./") => ("", path),
        None => ("./", path),
    };
    let mut word = start.to_owned();
    while !rest.is_empty() {
        let found = rest.char_indices().find_map(|(at, _)| Some((at, wildcard(&rest[at..])?)));
        let (at, wildcard) = found.unwrap_or((rest.len(), ""));
        if at > 0 {
            word += &quote::if_needed(&rest[..at]);
        }
        word += &wildcard.replace("[^", "[!");
        rest = &rest[at + wildcard.len()..];
    }
    Ok(word)
}

/// The wildcard that `text` starts with.
fn wildcard(text: &str) -> Option<&str> {
    if text.starts_with(['*', '?']) {
        return text.get(..1);
    }
    let (inside, _) = text.strip_prefix('[')?.split_once(']')?;
    let members = inside.strip_prefix(['!', '^']).unwrap_or(inside);
    let is_simple = !members.is_empty() && members.chars().all(|c| c.is_ascii_alphanumeric() || "-._".contains(c));
    is_simple.then(|| &text[..inside.len() + 2])
}
