//! The shop's state, and how its services behave. A service reads its configuration file when it starts, and whether it
//! is healthy follows from what it has read and from the other services.

mod hosts;
mod story;

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

pub use self::hosts::*;
use crate::disk::{Disk, ROOT};

/// The connections that checkout needs of each storefront host.
const NEEDED_CONNECTIONS: u32 = 10;

#[derive(Serialize, Deserialize)]
pub struct Shop {
    /// When the story's alert went off, in seconds since 1970.
    began: i64,
    pub(crate) machines: [Machine; HOSTS.len()],
}

#[derive(Default, Serialize, Deserialize)]
pub struct Machine {
    pub disk: Disk,
    pub service: Service,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Service {
    pub state: State,
    pub started: i64,
    pub pid: u32,
    /// The `name = value` lines that it read when it started.
    settings: BTreeMap<String, String>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum State {
    Running,
    #[default]
    Stopped,
    Failed,
}

/// In UTC, the zone of every simulated host.
pub fn formatted_time(format: &str, seconds: i64) -> String {
    let time = Timestamp::from_second(seconds).unwrap_or_default().to_zoned_datetime(jiff::tz::TimeZone::UTC);
    jiff::fmt::strtime::format(format, &time).unwrap_or_else(|error| error.to_string())
}

fn hosts_with(role: &'static Role) -> impl Iterator<Item = usize> {
    (0..HOSTS.len()).filter(move |host| HOSTS[*host].role == role)
}

impl Shop {
    pub(crate) fn is_running(&self, host: usize) -> bool {
        self.machines[host].service.state == State::Running
    }

    fn number(&self, host: usize, setting: &str) -> Option<u32> {
        self.machines[host].service.settings.get(setting)?.parse::<u16>().ok().map(u32::from)
    }

    fn pool(&self, app: usize) -> u32 {
        self.number(app, "pool_size").unwrap_or(0)
    }

    /// The running service that a setting of an app names.
    fn peer(&self, app: usize, setting: &str, role: &'static Role) -> Option<usize> {
        let named = self.machines[app].service.settings.get(setting)?;
        hosts_with(role)
            .find(|host| [HOSTS[*host].name, HOSTS[*host].address].contains(&named.as_str()) && self.is_running(*host))
    }

    /// A line that does not fit on the disk is lost, as on a real host.
    fn log(&mut self, host: usize, time: i64, sender: &str, message: &str) {
        let line = format!("{} {} {sender}: {message}\n", formatted_time("%FT%T+00:00", time), HOSTS[host].name);
        let _ = self.machines[host].disk.append(SYSTEM_LOG, ROOT, time, line.as_bytes());
    }

    fn log_as_service(&mut self, host: usize, time: i64, message: &str) {
        self.log(host, time, &format!("{}[{}]", HOSTS[host].role.program, self.machines[host].service.pid), message);
    }

    pub(crate) fn stop(&mut self, host: usize, now: i64) {
        self.machines[host].service.state = State::Stopped;
        self.log(host, now, "systemd[1]", &format!("Stopped {}.service", HOSTS[host].role.unit));
    }

    pub(crate) fn start(&mut self, host: usize, now: i64) -> State {
        let (role, machine) = (HOSTS[host].role, &mut self.machines[host]);
        let config =
            machine.disk.read(role.config_path, role.user).map(|bytes| String::from_utf8_lossy(bytes).into_owned());
        let settings = config.iter().flat_map(|text| text.lines()).filter_map(|line| line.split_once('='));
        let settings = settings.map(|(name, value)| (name.trim().to_owned(), value.trim().to_owned())).collect();
        let pid = machine.service.pid.saturating_add(800);
        machine.service = Service { state: State::Running, started: now, pid, settings };
        let needed =
            [(&APP, "pool_size"), (&DATABASE, "max_connections")].into_iter().find(|(owner, _)| *owner == role);
        let lacking = needed.filter(|(_, setting)| self.number(host, setting).is_none());
        let problem = config.err().map(|error| error.to_string());
        if let Some(problem) = problem.or(lacking.map(|(_, setting)| format!("{setting} must be a number"))) {
            self.machines[host].service.state = State::Failed;
            self.log_as_service(host, now, &format!("ERROR {}: {problem}", role.config_path));
            self.log(host, now, "systemd[1]", &format!("Failed to start {}.service", role.unit));
            return State::Failed;
        }
        self.log(host, now, "systemd[1]", &format!("Started {}.service", role.unit));
        if role == &APP {
            self.log_as_service(
                host,
                now,
                &format!("INFO listening on port 8080 with pool_size = {}", self.pool(host)),
            );
            if let Some(refusal) = self.refusal_by_database(host) {
                self.log_as_service(host, now, &format!("ERROR {refusal}"));
            }
        }
        State::Running
    }

    /// The apps that started earlier have their connections already.
    fn refusal_by_database(&self, app: usize) -> Option<String> {
        let Some(database) = self.peer(app, "database", &DATABASE) else {
            return Some("cannot connect to the database".to_owned());
        };
        let turn = |host: usize| (self.machines[host].service.started, host);
        let earlier = hosts_with(&APP).filter(|other| self.is_running(*other) && turn(*other) < turn(app));
        let (limit, wanted) = (self.number(database, "max_connections")?, self.pool(app));
        let free = earlier.fold(limit, |free, other| free.checked_sub(self.pool(other)).unwrap_or(free));
        (wanted > free).then(|| format!("the database refused {wanted} connections: {free} of its {limit} are free"))
    }

    fn trouble(&self, app: usize) -> Option<String> {
        let pool = self.pool(app);
        self.refusal_by_database(app)
            .or_else(|| self.peer(app, "cache", &CACHE).is_none().then(|| "cannot connect to the cache".to_owned()))
            .or_else(|| {
                (pool < NEEDED_CONNECTIONS).then(|| format!("pool exhausted ({pool} of {pool} connections in use)"))
            })
    }

    /// The status and body of an HTTP answer, if anything on the host gives one.
    pub(crate) fn request(&self, host: usize, path: &str) -> Option<(u16, String)> {
        let role = HOSTS[host].role;
        let trouble = match self.is_running(host) {
            true if role == &APP => self.trouble(host),
            true if role == &BALANCER => {
                let failing =
                    hosts_with(&APP).filter(|app| !self.is_running(*app) || self.trouble(*app).is_some()).count();
                (failing > 0).then(|| format!("{failing} of {} storefront hosts failing", hosts_with(&APP).count()))
            }
            _ => return None,
        };
        Some(match trouble {
            _ if !["", "health", "checkout"].contains(&path) => (404, "not found".to_owned()),
            Some(trouble) => (503, trouble),
            None => (200, "ok".to_owned()),
        })
    }

    /// Each open connection, as the hosts at its two ends, the client first.
    pub(crate) fn connections(&self) -> Vec<(usize, usize)> {
        let mut all = Vec::new();
        for app in hosts_with(&APP).filter(|app| self.is_running(*app)) {
            all.extend(hosts_with(&BALANCER).filter(|host| self.is_running(*host)).flat_map(|host| [(host, app); 4]));
            all.extend(self.peer(app, "cache", &CACHE).map(|cache| (app, cache)));
            let database = self.peer(app, "database", &DATABASE).filter(|_| self.refusal_by_database(app).is_none());
            all.extend(
                database.into_iter().flat_map(|database| vec![(app, database); self.pool(app).min(200) as usize]),
            );
        }
        all
    }
}
