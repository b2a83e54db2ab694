//! Runs a list of probes on one host, choosing each fallback from what came before.

use std::collections::VecDeque;

use super::nginx::{FileReader, Master};
use super::table::SYSV_SERVICES;
use super::{Fact, Probe};
use crate::parse::nginx::Config;
use crate::text::{left_out, line, other_lines};
use crate::{Ran, Reason};

const NOT_FOUND: Option<i32> = Some(127);

#[derive(Debug)]
pub enum Finding {
    Known(Fact),
    /// True as far as it goes, and why it goes no further.
    Partial(Fact, Reason),
    /// The host has no such thing.
    Absent(String),
    Unknown(Reason),
}

pub struct Probed {
    pub probe: Probe,
    /// The command that answered, or else the one whose failure says most.
    pub ran: Ran,
    pub finding: Finding,
}

#[derive(Default)]
pub struct Prober {
    queue: VecDeque<Probe>,
    /// The current probe's attempts that gave no answer.
    tried: Vec<Ran>,
    attempt: usize,
    files: Option<FileReader>,
    /// `None` until the process list is known.
    nginx_master: Option<Option<Master>>,
}

impl Prober {
    pub fn new(probes: impl IntoIterator<Item = Probe>) -> Self {
        Self { queue: probes.into_iter().collect(), ..Self::default() }
    }

    pub fn command(&self) -> Option<String> {
        match &self.files {
            Some(files) => files.command(),
            None => Some(self.queue.front()?.attempts().get(self.attempt)?.command.to_owned()),
        }
    }

    pub fn pending(&self) -> impl Iterator<Item = Probe> {
        self.queue.iter().copied()
    }

    /// Drops a probe that has not started. Call it only between probes.
    pub fn skip(&mut self, probe: Probe) {
        self.queue.retain(|&pending| pending != probe);
    }

    /// Gives the probe's result once no fallback is left to try.
    pub fn record(&mut self, ran: Ran) -> Option<Probed> {
        let probe = *self.queue.front()?;
        let (ran, finding) =
            if self.files.is_some() { self.record_file(ran)? } else { self.record_attempt(probe, ran)? };
        if let Finding::Known(Fact::Processes(processes)) = &finding {
            self.nginx_master = Some(Master::find(processes));
        }
        self.queue.pop_front();
        self.tried.clear();
        self.attempt = 0;
        Some(Probed { probe, ran, finding })
    }

    fn record_attempt(&mut self, probe: Probe, mut ran: Ran) -> Option<(Ran, Finding)> {
        // A refusal is not to be worked around, and what hung once would hang again.
        if ran.interruption().is_some() {
            let reason = ran.complaint();
            return Some((ran, Finding::Unknown(reason)));
        }
        let attempt = probe.attempts().get(self.attempt)?;
        let succeeded = ran.exit_code == Some(0);
        let readable = succeeded || probe.survives_nonzero_exit() || attempt.command == SYSV_SERVICES;
        if let Some(fact) = readable.then(|| (attempt.parse)(&ran.output)).flatten() {
            if probe == Probe::NginxConf && self.runs_another_config(&ran) {
                return self.read_files(ran);
            }
            if let Some(decoded) = attempt.reads_kernel_tables().then(|| fact.decoded()).flatten() {
                ran.output = decoded;
            }
            let finding = if ran.truncated {
                let reason = format!("the output of `{}` was cut{}", ran.command, left_out(ran.omitted_chars));
                Finding::Partial(fact, reason.into())
            } else if !succeeded && probe == Probe::Disk {
                let complaints = Vec::from_iter(ran.output.lines().filter(|line| line.starts_with("df:")));
                let first = line(complaints.first().unwrap_or(&"df failed"), 200);
                let text = first + &other_lines(complaints.len());
                Finding::Partial(fact, Reason { text, cause: "df".to_owned() })
            } else {
                Finding::Known(fact)
            };
            return Some((ran, finding));
        }

        let missing = ran.exit_code == NOT_FOUND;
        self.attempt += 1;
        let next = probe.attempts().get(self.attempt).map(|attempt| attempt.command);
        let go_on = match probe {
            Probe::NginxConf if missing && matches!(self.nginx_master, Some(None)) => false,
            Probe::NginxConf if !missing || next.is_none() => return self.read_files(ran),
            Probe::DockerPs => missing,
            // It runs every init script, so it is kept for hosts that have no systemd at all.
            Probe::Services if next == Some(SYSV_SERVICES) => self.tried.iter().all(|ran| ran.exit_code == NOT_FOUND),
            _ => true,
        };
        self.tried.push(ran);
        if go_on && next.is_some() { None } else { self.give_up(probe) }
    }

    fn master_file(&self) -> Option<&str> {
        self.nginx_master.as_ref()?.as_ref()?.file.as_deref()
    }

    fn runs_another_config(&self, dump: &Ran) -> bool {
        let dumped = |file| Config::parse(&dump.output).is_some_and(|config| config.main_file() == file);
        self.master_file().is_some_and(|file| !dumped(file))
    }

    fn read_files(&mut self, ran: Ran) -> Option<(Ran, Finding)> {
        self.tried.push(ran);
        self.files = Some(FileReader::new(self.master_file()));
        None
    }

    fn record_file(&mut self, ran: Ran) -> Option<(Ran, Finding)> {
        let files = self.files.as_mut()?;
        files.record(&ran);
        if files.command().is_some() {
            return None;
        }
        let FileReader { dump, gap, .. } = self.files.take()?;
        if let Some(nginx) = Config::parse(&dump).map(|config| Fact::Nginx(config.summary())) {
            let truncated = gap.is_some();
            let ran = Ran { output: dump, exit_code: Some(0), truncated, error: None, ..ran };
            let finding = match gap {
                Some(gap) => Finding::Partial(nginx, gap.into()),
                None => Finding::Known(nginx),
            };
            return Some((ran, finding));
        }
        let dumped = self.tried.pop_if(|tried| tried.exit_code == Some(0) && Config::parse(&tried.output).is_some());
        if let Some(dumped) = dumped {
            let nginx = Fact::Nginx(Config::parse(&dumped.output)?.summary());
            let reason =
                Reason::new("this is the default configuration, not the running one".to_owned(), &ran.complaint().text);
            return Some((dumped, Finding::Partial(nginx, reason)));
        }
        self.tried.push(ran);
        self.give_up(Probe::NginxConf)
    }

    fn give_up(&mut self, probe: Probe) -> Option<(Ran, Finding)> {
        let tried = std::mem::take(&mut self.tried);
        let missing = |ran: &Ran| ran.exit_code == NOT_FOUND;
        let first = tried.first()?;
        let absent = match probe {
            Probe::NginxConf if missing(first) && matches!(self.nginx_master, Some(None)) => {
                Some("nginx is not installed")
            }
            Probe::Jps if missing(first) => Some("jps is not installed"),
            Probe::DockerPs if tried.iter().all(missing) => Some("neither docker nor podman is installed"),
            Probe::Route if tried.iter().any(|ran| ran.exit_code == Some(0)) => Some("there is no default route"),
            Probe::Services
                if first.output.contains("not been booted")
                    || (missing(first) && tried.last().is_some_and(missing)) =>
            {
                Some("no service manager is running")
            }
            _ => None,
        };
        let finding = match absent {
            Some(reason) => Finding::Absent(reason.to_owned()),
            None => {
                let text = Vec::from_iter(tried.iter().map(|ran| ran.complaint().text)).join("; ");
                Finding::Unknown(Reason { text, cause: first.complaint().cause })
            }
        };
        let telling = tried.iter().position(|ran| !missing(ran)).filter(|_| absent.is_none()).unwrap_or(0);
        Some((tried.into_iter().nth(telling)?, finding))
    }
}
