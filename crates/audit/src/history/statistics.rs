//! Counts over the requests that a query has found.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};

use jiff::Timestamp;
use jiff::civil::DateTime;

use super::entry::{in_millis, shown};
use super::progress::{ByHost, Progress};
use super::{EntryConversation, Found};

const MAX_LISTED: usize = 20;
const MAX_DAYS: usize = 90;
const MAX_HOURS: i64 = 72;
const MAX_CONVERSATION_HOSTS: usize = 5;
const HOUR_MILLIS: i64 = 3_600_000;

shown! {
    #[derive(Default)]
    pub struct Tally {
        pub key: String,
        pub requests: u64,
        pub changes: u64,
        pub failed: u64,
        pub refused: u64,
    }

    /// Lists are largest first, except those of days and hours.
    pub struct Statistics {
        pub total: Tally,
        /// Distinct hosts and days.
        pub hosts: usize,
        pub days: usize,
        pub by_status: Vec<Tally>,
        pub by_kind: Vec<Tally>,
        pub by_risk: Vec<Tally>,
        pub by_operation: Vec<Tally>,
        /// The top 20, each request as it went on that host.
        pub by_host: Vec<Tally>,
        pub by_approver: Vec<Tally>,
        /// The last 90 days of the span, as `YYYY-MM-DD`. A request counts in each day and hour that it touches.
        pub by_day: Vec<Tally>,
        /// As `YYYY-MM-DD HH:00`. Empty if the span is over three days.
        pub by_hour: Vec<Tally>,
    }

    pub struct ConversationSummary {
        pub conversation: EntryConversation,
        #[serde(serialize_with = "in_millis")]
        #[cfg_attr(feature = "typescript", ts(as = "String"))]
        pub started_at: Timestamp,
        #[serde(serialize_with = "in_millis")]
        #[cfg_attr(feature = "typescript", ts(as = "String"))]
        pub last_at: Timestamp,
        pub requests: u64,
        pub failed: u64,
        /// The first five.
        pub hosts: Vec<String>,
    }
}

/// Requests, changes, failed and refused.
#[derive(Clone, Copy, Default)]
struct Counts([u64; 4]);

impl Counts {
    fn of(progress: &Progress, now: i64) -> Self {
        let status = progress.status(now);
        Self([true, progress.is_change(), status.is_failure(), status.is_refusal()].map(u64::from))
    }

    fn add(&mut self, other: Self) {
        self.0.iter_mut().zip(other.0).for_each(|(sum, count)| *sum += count);
    }

    fn named(self, key: impl ToString) -> Tally {
        let [requests, changes, failed, refused] = self.0;
        Tally { key: key.to_string(), requests, changes, failed, refused }
    }
}

fn largest<K: ToString>(counts: impl IntoIterator<Item = (K, Counts)>, most: usize) -> Vec<Tally> {
    let mut tallies: Vec<Tally> = counts.into_iter().map(|(key, counts)| counts.named(key)).collect();
    tallies.sort_by(|one, other| (other.requests, &one.key).cmp(&(one.requests, &other.key)));
    tallies.truncate(most);
    tallies
}

impl Found<'_> {
    pub fn total(&self) -> Tally {
        let mut total = Counts::default();
        self.firsts.iter().for_each(|first| total.add(Counts::of(&self.outline(*first).progress, self.snapshot.now)));
        total.named("total")
    }

    pub fn statistics(&self) -> Statistics {
        let (known, now) = (&self.snapshot.known, self.snapshot.now);
        let (mut total, mut by_class) = (Counts::default(), BTreeMap::<_, Counts>::new());
        let (mut by_operation, mut by_approver) = (BTreeMap::<_, Counts>::new(), BTreeMap::<_, Counts>::new());
        let (mut by_host, mut on_hosts) = (vec![Counts::default(); known.hosts.names.len()], ByHost::default());
        // By the first and the last local hour of a request.
        let mut by_span = BTreeMap::<_, Counts>::new();
        let mut is_wanted = vec![self.query.hosts.is_empty(); by_host.len()];
        for mention in known.hosts.mentions.iter().flatten().flatten() {
            is_wanted[mention.host] = is_wanted[mention.host] || known.hosts.fits(mention, &self.query.hosts);
        }
        let since = self.query.since.map_or(i64::MIN, |since| since.as_millisecond());
        let until = self.query.until.map_or(i64::MAX, |until| until.as_millisecond() - 1);
        for first in &self.firsts {
            let outline = self.outline(*first);
            let counts = Counts::of(&outline.progress, now);
            total.add(counts);
            by_class.entry((outline.progress.status(now), outline.kind, outline.risk)).or_default().add(counts);
            by_operation.entry(outline.operation).or_default().add(counts);
            outline.approvers.iter().for_each(|approver| by_approver.entry(*approver).or_default().add(counts));
            for (mention, progress) in on_hosts.of(known.rows(*first)) {
                if is_wanted[mention.host] && self.admits_progress(progress) {
                    by_host[mention.host].add(Counts::of(progress, now));
                }
            }
            let span = (self.local_hour(outline.began.max(since)), self.local_hour(outline.ended.min(until)));
            by_span.entry(span).or_default().add(counts);
        }
        let by = |key: fn(&(_, _, _)) -> &'static str| {
            let mut sums = BTreeMap::<_, Counts>::new();
            by_class.iter().for_each(|(class, counts)| sums.entry(key(class)).or_default().add(*counts));
            largest(sums, usize::MAX)
        };
        let hosts = known.hosts.names.iter().zip(by_host).filter(|(_, counts)| counts.0[0] > 0);
        let (days, by_day) = over_time(&by_span, 24, MAX_DAYS, "%Y-%m-%d");
        let first_hour = by_span.keys().next().map_or(0, |span| span.0);
        let is_short = by_span.keys().all(|span| span.1 - first_hour <= MAX_HOURS);
        Statistics {
            total: total.named("total"),
            hosts: hosts.clone().count(),
            days,
            by_status: by(|class| class.0.into()),
            by_kind: by(|class| class.1.into()),
            by_risk: by(|class| class.2.as_str()),
            by_operation: largest(by_operation, usize::MAX),
            by_host: largest(hosts, MAX_LISTED),
            by_approver: largest(by_approver, MAX_LISTED),
            by_day,
            by_hour: if is_short {
                over_time(&by_span, 1, MAX_HOURS as usize + 1, "%Y-%m-%d %H:00").1
            } else {
                Vec::new()
            },
        }
    }

    /// Hours since the start of 1970 by the local clock.
    fn local_hour(&self, millis: i64) -> i64 {
        let offset = Timestamp::from_millisecond(millis).map_or(0, |time| self.zone.to_offset(time).seconds());
        millis.saturating_add(i64::from(offset) * 1000).div_euclid(HOUR_MILLIS)
    }

    /// The latest first.
    pub fn conversations(&self, most: usize) -> Vec<ConversationSummary> {
        let (known, mut all) = (&self.snapshot.known, HashMap::new());
        let time = |millis| Timestamp::from_millisecond(millis).unwrap_or_default();
        for first in &self.firsts {
            let outline = self.outline(*first);
            let Some(conversation) = outline.conversation else { continue };
            let summary = all.entry(&conversation.key).or_insert_with(|| ConversationSummary {
                conversation: conversation.clone(),
                started_at: time(outline.began),
                last_at: time(outline.ended),
                requests: 0,
                failed: 0,
                hosts: Vec::new(),
            });
            summary.last_at = summary.last_at.max(time(outline.ended));
            summary.requests += 1;
            summary.failed += u64::from(outline.progress.status(self.snapshot.now).is_failure());
            for name in known.rows(*first).flat_map(|placed| placed.hosts).map(|mention| known.hosts.name(mention)) {
                if summary.hosts.len() < MAX_CONVERSATION_HOSTS && !summary.hosts.iter().any(|known| known == name) {
                    summary.hosts.push(name.to_owned());
                }
            }
        }
        let mut summaries: Vec<_> = all.into_values().collect();
        summaries.sort_by_key(|summary| Reverse((summary.last_at, summary.started_at)));
        summaries.truncate(most);
        summaries
    }
}

/// The number of periods in which a request began, and the last `most` periods, empty ones included.
fn over_time(by_span: &BTreeMap<(i64, i64), Counts>, hours: i64, most: usize, format: &str) -> (usize, Vec<Tally>) {
    let spans =
        by_span.iter().map(|((first, last), counts)| (first.div_euclid(hours), last.div_euclid(hours), *counts));
    let mut begun: Vec<i64> = spans.clone().map(|span| span.0).collect();
    begun.dedup();
    let (Some(first), Some(last)) = (begun.first(), spans.clone().map(|span| span.1).max()) else {
        return (0, Vec::new());
    };
    let first = (last + 1 - most as i64).max(*first);
    let mut sums: BTreeMap<i64, Counts> = (first..=last).map(|period| (period, Counts::default())).collect();
    for (from, to, counts) in spans {
        (from.max(first)..=to).for_each(|period| sums.entry(period).or_default().add(counts));
    }
    let start = |period: i64| {
        let time = Timestamp::from_second(period * hours * 3600).unwrap_or_default();
        DateTime::strftime(&jiff::tz::TimeZone::UTC.to_datetime(time), format).to_string()
    };
    (begun.len(), sums.into_iter().map(|(period, counts)| counts.named(start(period))).collect())
}
