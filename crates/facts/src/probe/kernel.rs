//! Pressure, OOM kills and the clock.
//!
//! In a container the kernel's counters and log are the whole machine's. The container's own figures are in its
//! control group, where that is mounted.

use super::Fact;
use super::answers::{Answers, Finding, Resolved, found, unknown};
use crate::inventory::{OomKill, OomKills, Pressure};
use crate::parse::{columns, system};
use crate::text::line;
use crate::{Ran, Reason};

pub const PID_NAMESPACE: &str = "readlink /proc/self/ns/pid";
/// The kernel gives its first namespace this number.
const FIRST_PID_NAMESPACE: &str = "pid:[4026531836]";
pub const PRESSURE: &str = "grep -sH some /proc/pressure/cpu /proc/pressure/memory /proc/pressure/io";
/// Only a group other than the root has `cgroup.events`.
const OWN_PRESSURE: &str = "grep -sHE '^(some|populated)' /sys/fs/cgroup/cgroup.events /sys/fs/cgroup/cpu.pressure \
    /sys/fs/cgroup/memory.pressure /sys/fs/cgroup/io.pressure";
pub const OOM_COUNT: &str = "grep oom_kill /proc/vmstat";
const OWN_OOM_COUNT: &str = "grep -sh oom_kill /sys/fs/cgroup/memory.events /sys/fs/cgroup/memory/memory.oom_control";
const OOM_LOGS: [&str; 2] =
    ["LC_ALL=C dmesg | grep 'Killed process'", "journalctl -kq -o short-monotonic -n 20000 | grep 'Killed process'"];
const MAX_KILLS: usize = 20;
pub const UPTIME: &str = "cat /proc/uptime";
pub const DATE: &str = "date '+%s %z'";

fn is_container(namespace: &Ran) -> bool {
    system::word(&namespace.output).is_some_and(|name| name.starts_with("pid:[") && name != FIRST_PID_NAMESPACE)
}

pub fn container(answers: &Answers) -> Resolved {
    let namespace = answers.get(PID_NAMESPACE)?;
    if namespace.interruption().is_some() {
        return unknown(namespace);
    }
    found(namespace, Fact::InContainer(is_container(namespace)), None)
}

fn not_its_own() -> Reason {
    "this container shows no control group of its own, so the figures are the whole machine's".to_owned().into()
}

pub fn pressure(answers: &Answers) -> Resolved {
    let [machine, namespace] = answers.each([PRESSURE, PID_NAMESPACE])?;
    let shared = is_container(namespace);
    if shared {
        let own = answers.get(OWN_PRESSURE)?;
        if let Some(pressure) = stalls(&own.output, false).filter(|_| own.output.contains("populated")) {
            return found(own, Fact::Pressure(pressure), None);
        }
    }
    match stalls(&machine.output, shared) {
        Some(pressure) => found(machine, Fact::Pressure(pressure), shared.then(not_its_own)),
        None if machine.interruption().is_none() && machine.output.trim().is_empty() => {
            Ok((machine.clone(), Finding::Unknown("the kernel does not measure pressure".to_owned().into())))
        }
        None => unknown(machine),
    }
}

/// Lines such as `/proc/pressure/io:some avg10=1.50 avg60=0.80 …`.
fn stalls(output: &str, shared: bool) -> Option<Pressure> {
    let share = |resource: &str| {
        output.lines().find_map(|row| {
            let (file, figures) = row.split_once(":some avg10=")?;
            let is_wanted = file.rsplit('/').next()?.trim_end_matches(".pressure") == resource;
            figures.split(' ').next()?.parse::<f64>().ok().filter(|share| is_wanted && share.is_finite())
        })
    };
    Some(Pressure { cpu: share("cpu")?, memory: share("memory")?, io: share("io")?, shared })
}

pub fn oom_kills(answers: &Answers) -> Resolved {
    let [counter, namespace, uptime] = answers.each([OOM_COUNT, PID_NAMESPACE, UPTIME])?;
    let count_in = |ran: &Ran| system::labelled_number(&ran.output, "oom_kill ");
    let shared = is_container(namespace);
    if shared {
        let own = answers.get(OWN_OOM_COUNT)?;
        if let count @ Some(_) = count_in(own) {
            return found(own, Fact::OomKills(OomKills { count, latest: Vec::new(), shared: false }), None);
        }
    }
    let mut kills = OomKills { count: count_in(counter), latest: Vec::new(), shared };
    let mut gap = None;
    // Kernels before 4.13 keep no count.
    if kills.count != Some(0) {
        let [kernel_log, journal] = answers.each(OOM_LOGS)?;
        let uptime = system::uptime_seconds(&uptime.output);
        let logged = [kernel_log, journal].map(|log| logged_kills(&log.output, uptime));
        kills.latest = logged.into_iter().max_by_key(Vec::len).unwrap_or_default();
        if kills.latest.is_empty() && kernel_log.output.contains("not permitted") {
            gap =
                Some(Reason::new("needs root".to_owned(), "the kernel's log says which process was killed, and when"));
        } else if kills.latest.is_empty() && (kernel_log.interruption().is_some() || !kernel_log.output.is_empty()) {
            gap = Some(kernel_log.complaint());
        }
    }
    match gap {
        Some(reason) if kills.count.is_none() => Ok((counter.clone(), Finding::Unknown(reason))),
        _ => found(counter, Fact::OomKills(kills), shared.then(not_its_own).or(gap)),
    }
}

/// Newest first, from lines such as `[ 812.5] Out of memory: Killed process 41 (java) total-vm:…`.
fn logged_kills(output: &str, uptime: Option<f64>) -> Vec<OomKill> {
    let kills = output.lines().rev().filter_map(|row| {
        let (start, victim) = row.split_once("Killed process ")?;
        let (pid, rest) = victim.split_once([' ', ','])?;
        let name = rest.split_once('(')?.1;
        let name = name.split_once(") ").map_or(name.trim_end_matches(')'), |(name, _)| name);
        let logged = start.strip_prefix('[').and_then(|rest| rest.split_once(']')?.0.trim().parse::<f64>().ok());
        let seconds_ago = uptime.zip(logged).map(|(now, then)| (now - then) as u64);
        Some(OomKill { pid: pid.parse().ok()?, process: line(name, 64), seconds_ago })
    });
    kills.take(MAX_KILLS).collect()
}

/// The host's time, in seconds since 1970, and how many seconds its zone is ahead of UTC.
pub fn host_time(date: &Ran) -> Option<(i64, i64)> {
    date.output.lines().find_map(|row| {
        let ([now, zone], _) = columns(row)?;
        let zone = i64::from(zone.parse::<i16>().ok()?);
        Some((now.parse::<u32>().ok()?.into(), zone / 100 * 3600 + zone % 100 * 60))
    })
}

/// The host read its clock at some moment while the line ran, so only a time outside that span is skew.
pub fn clock(answers: &Answers) -> Resolved {
    let date = answers.get(DATE)?;
    let (Some((now, _)), Some((sent, answered))) = (host_time(date), date.span_ms) else { return unknown(date) };
    let (ahead, behind) = (now * 1000 - answered, sent - (now + 1) * 1000);
    found(date, Fact::ClockSkew((ahead.max(0) - behind.max(0)) / 1000), None)
}
