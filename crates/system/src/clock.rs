//! The clock by which everything expires. It counts the time that the machine sleeps, and never goes back.
//!
//! `Instant` and tokio's timers stand still during a suspend on Linux and macOS, so they serve only to limit a wait.
//! This clock moves on by the longest step that the monotonic, the boot or the wall clock has taken. Setting the date
//! forward therefore ends things early, and setting it back extends nothing.

use std::collections::BTreeMap;
use std::sync::{LazyLock, Mutex};
use std::time::{Duration, Instant, SystemTime};

pub use castellan_policy::Moment;
use jiff::Timestamp;

use crate::lock;

/// The clocks are read one after another, so they always disagree a little.
const TOLERANCE: Duration = Duration::from_millis(250);
/// No portable timer counts sleep, so a long wait looks at the clock this often.
const RECHECK: Duration = Duration::from_secs(5);
/// Past this many, the earliest deadline is forgotten and is then judged by the wall clock alone.
const MAX_DEADLINES: usize = 4096;

static CLOCK: LazyLock<Mutex<Clock>> = LazyLock::new(|| Mutex::new(Clock::starting_at(Readings::take())));
static DEADLINES: Mutex<BTreeMap<Timestamp, Moment>> = Mutex::new(BTreeMap::new());

pub fn now() -> Moment {
    lock(&CLOCK).advance(Readings::take())
}

pub fn since(earlier: Moment) -> Duration {
    now().since(earlier)
}

/// Like tokio's, but ends within [`RECHECK`] of waking if its time passed during a suspend.
pub fn sleep(span: Duration) -> impl Future<Output = ()> {
    let end = now() + span;
    async move {
        while let left = end.since(now())
            && !left.is_zero()
        {
            tokio::time::sleep(left.min(RECHECK)).await;
        }
    }
}

/// `None` if `limit` passed first.
pub async fn timeout<T>(limit: Duration, work: impl Future<Output = T>) -> Option<T> {
    tokio::select! {
        biased;
        done = work => Some(done),
        () = sleep(limit) => None,
    }
}

/// The time left until a deadline that processes share as a date. Once this process has seen the deadline, setting the
/// system's date back does not extend it.
pub fn time_until(deadline: Timestamp) -> Duration {
    let (now, by_date) = (now(), time_by_date(deadline));
    let seen = lock(&DEADLINES).get(&deadline).copied();
    if seen.is_none() {
        note_deadline(deadline);
    }
    seen.map_or(by_date, |end| end.since(now).min(by_date))
}

/// Starts the count for [`time_until`] on a deadline that has just been set.
pub fn note_deadline(deadline: Timestamp) {
    let end = now() + time_by_date(deadline);
    let mut deadlines = lock(&DEADLINES);
    if deadlines.len() >= MAX_DEADLINES {
        deadlines.pop_first();
    }
    deadlines.insert(deadline, end);
}

fn time_by_date(deadline: Timestamp) -> Duration {
    deadline.duration_since(Timestamp::now()).try_into().unwrap_or_default()
}

#[derive(Clone, Copy)]
struct Readings {
    monotonic: Instant,
    boot: Duration,
    wall: Duration,
}

impl Readings {
    fn take() -> Self {
        let wall = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        Self { monotonic: Instant::now(), boot: since_boot(), wall }
    }
}

/// Linux counts sleep in `CLOCK_BOOTTIME`, and macOS in `CLOCK_MONOTONIC`.
#[cfg(unix)]
fn since_boot() -> Duration {
    #[cfg(target_os = "linux")]
    let clock = rustix::time::ClockId::Boottime;
    #[cfg(not(target_os = "linux"))]
    let clock = rustix::time::ClockId::Monotonic;
    rustix::time::clock_gettime(clock).try_into().unwrap_or_default()
}

/// On Windows `Instant` counts sleep already.
#[cfg(not(unix))]
fn since_boot() -> Duration {
    Duration::ZERO
}

struct Clock {
    last: Readings,
    now: Moment,
}

impl Clock {
    fn starting_at(readings: Readings) -> Self {
        Self { last: readings, now: Moment::default() + readings.wall }
    }

    fn advance(&mut self, readings: Readings) -> Moment {
        let last = std::mem::replace(&mut self.last, readings);
        let awake = readings.monotonic.duration_since(last.monotonic);
        let longest = readings.boot.saturating_sub(last.boot).max(readings.wall.saturating_sub(last.wall));
        self.now = self.now + if longest > awake + TOLERANCE { longest } else { awake };
        self.now
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_longest_step_of_any_clock_counts_and_none_goes_back() {
        let seconds = Duration::from_secs;
        for (monotonic, boot, wall, counted) in [
            (5, 1005, 90_005, 5),
            (5, 29_800, 118_800, 28_800),
            (5, 1005, 118_800, 28_800),
            (5, 29_800, 90_000, 28_800),
            (5, 29_800, 100, 28_800),
            (5, 1005, 100, 5),
        ] {
            let start = Readings { monotonic: Instant::now(), boot: seconds(1000), wall: seconds(90_000) };
            let mut clock = Clock::starting_at(start);
            let before = clock.advance(start);
            let later =
                Readings { monotonic: start.monotonic + seconds(monotonic), boot: seconds(boot), wall: seconds(wall) };
            assert_eq!(clock.advance(later).since(before), seconds(counted), "boot {boot}, wall {wall}");
            assert_eq!(clock.advance(later).since(before), seconds(counted));
        }
    }
}
