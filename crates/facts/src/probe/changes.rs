//! What was installed, edited under `/etc`, restarted or logged in during the last week, by the host's own clock.

use super::answers::{Answers, Finding, Resolved, denied_paths, found, needs_root, unknown, walk_failure};
use super::config::is_bookkeeping;
use super::kernel::{DATE, UPTIME, host_time};
use super::{Fact, processes, units};
use crate::Ran;
use crate::inventory::Event;
use crate::parse::{columns, iso_time, seconds_since_1970, system};
use crate::text::line;

const WEEK_SECONDS: i64 = 7 * 86_400;
pub const DPKG_LOG: &str = "LC_ALL=C grep -hE ' (install|upgrade|remove) ' /var/log/dpkg.log.1 /var/log/dpkg.log";
const RPM_TIMES: &str = r"rpm -qa --qf '%{INSTALLTIME} %{NAME} %{VERSION}-%{RELEASE}\n'";
/// The time of the last change to the inode also shows a file that was moved or copied in with an old date.
pub const EDITED: &str = r"LC_ALL=C find /etc -xdev \( -type f -o -type l \) -ctime -7 -exec stat -c '%Z %n' {} +";
/// What starts this soon after the boot was started by it.
const BOOT_SECONDS: i64 = 120;
pub const LOGINS: &str = "LC_ALL=C TZ=UTC last -Fw -n 200";
const MAX_LOGINS: usize = 200;

/// Those of the last week, newest first.
fn lately(now: i64, events: impl IntoIterator<Item = (i64, String)>) -> Vec<Event> {
    let mut events = Vec::from_iter(events.into_iter().filter(|(time, _)| now.saturating_sub(*time) <= WEEK_SECONDS));
    events.sort_by_key(|(time, _)| std::cmp::Reverse(*time));
    let event = |(time, what): (i64, String)| Event {
        at: iso_time(time),
        seconds_ago: now.saturating_sub(time).max(0) as u64,
        what: line(&what, 300),
    };
    events.into_iter().map(event).collect()
}

/// `SECONDS TEXT`
fn timed(row: &str) -> Option<(i64, &str)> {
    let (time, text) = row.split_once(' ')?;
    Some((time.parse().ok()?, text))
}

pub fn installed(answers: &Answers) -> Resolved {
    let [log, date] = answers.each([DPKG_LOG, DATE])?;
    let Some((now, zone)) = host_time(date) else { return unknown(date) };
    if !log.output.contains("dpkg.log: No such file") {
        let event = |row: &str| {
            let ([day, time, action, package, old, new], _) = columns(row)?;
            let package = package.split(':').next()?;
            let what = match action {
                "install" => format!("installed {package} {new}"),
                "upgrade" => format!("upgraded {package} {old} -> {new}"),
                _ => format!("removed {package} {old}"),
            };
            Some((seconds_since_1970("%Y-%m-%d %H:%M:%S", &format!("{day} {time}"))? - zone, what))
        };
        if let Some(reason) = walk_failure(log, |row| event(row).is_some()) {
            return Ok((log.clone(), Finding::Unknown(reason)));
        }
        let gap = needs_root(&Vec::from_iter(denied_paths(&log.output)));
        return found(log, Fact::Installed(lately(now, log.output.lines().filter_map(event))), gap);
    }
    let rpm = answers.get(RPM_TIMES)?;
    let packages =
        Vec::from_iter(rpm.output.lines().filter_map(timed).map(|(time, name)| (time, format!("installed {name}"))));
    match (packages.is_empty(), rpm.interruption()) {
        (_, Some(_)) => unknown(rpm),
        (true, _) => {
            Ok((log.clone(), Finding::Unknown("there is neither a log of dpkg nor an rpm database".to_owned().into())))
        }
        (false, _) => found(rpm, Fact::Installed(lately(now, packages)), None),
    }
}

pub fn edited(answers: &Answers) -> Resolved {
    let [ran, date] = answers.each([EDITED, DATE])?;
    let Some((now, _)) = host_time(date) else { return unknown(date) };
    let files = ran.output.lines().filter_map(timed).filter(|(_, path)| !is_bookkeeping(path));
    let files = lately(now, files.map(|(time, path)| (time, path.to_owned())));
    match walk_failure(ran, |row| timed(row).is_some()) {
        Some(reason) if files.is_empty() => Ok((ran.clone(), Finding::Unknown(reason))),
        failure => found(ran, Fact::Edited(files), failure.or(needs_root(&Vec::from_iter(denied_paths(&ran.output))))),
    }
}

/// The boot, and the services started since. Without systemd, a service is a child of the first process.
pub fn restarted(answers: &Answers) -> Resolved {
    let [shown, date, uptime] = answers.each([units::SERVICES, DATE, UPTIME])?;
    let Some((now, _)) = host_time(date) else { return unknown(date) };
    let Some(boot) = system::uptime_seconds(&uptime.output).map(|up| now - i64::from(up as u32)) else {
        return unknown(uptime);
    };
    let (ran, mut starts, gap): (&Ran, Vec<(i64, String)>, _) = if units::has_no_systemd(shown) {
        let (ran, all) = processes::table(answers, processes::AGES)?;
        if all.is_empty() {
            return unknown(ran);
        }
        let daemons = all.iter().filter(|process| process.parent == 1);
        let daemons = daemons.filter_map(|process| Some((process.start_time(boot, now)?, process.name.to_owned())));
        (ran, daemons.collect(), processes::hidden(&all))
    } else if shown.exit_code == Some(0) {
        let running = units::services(shown).into_iter().filter(|service| service.state == "running");
        // A user's manager starts with each login, ours included.
        let running = running.filter(|service| !service.name.starts_with("user@"));
        (shown, running.filter_map(|service| Some((service.started?, service.name.to_owned()))).collect(), None)
    } else {
        return unknown(shown);
    };
    starts.retain(|(time, _)| *time > boot + BOOT_SECONDS);
    starts.push((boot, "the machine".to_owned()));
    found(ran, Fact::Restarted(lately(now, starts)), gap)
}

/// `ops  pts/0  192.0.2.7  Thu Dec 31 16:00:00 2026   still logged in`. A login at the console has no origin.
fn login(row: &str) -> Option<(i64, String)> {
    let ([user, _terminal], rest) = columns(row)?;
    let time = |text: &str| seconds_since_1970("%a %b %d %H:%M:%S %Y", &columns::<5>(text)?.0.join(" "));
    if matches!(user, "reboot" | "shutdown") || row.contains(" begins ") {
        return None;
    }
    time(rest).map(|time| (time, user.to_owned())).or_else(|| {
        let ([origin], rest) = columns(rest)?;
        Some((time(rest)?, format!("{user} from {origin}")))
    })
}

pub fn logins(answers: &Answers) -> Resolved {
    let [ran, date] = answers.each([LOGINS, DATE])?;
    let Some((now, _)) = host_time(date) else { return unknown(date) };
    if ran.exit_code != Some(0) {
        return unknown(ran);
    }
    let all = Vec::from_iter(ran.output.lines().filter_map(login));
    let may_be_more =
        ran.output.lines().count() > MAX_LOGINS && all.last().is_some_and(|(time, _)| now - time < WEEK_SECONDS);
    let gap = may_be_more.then(|| format!("only the last {MAX_LOGINS} logins were read").into());
    found(ran, Fact::Logins(lately(now, all)), gap)
}
