//! A pretend host that answers commands from a table.

use serde_json::Value;

use crate::inspect::{InspectPlan, InspectReport};
use crate::{ErrorInfo, Host, Profiles, Ran, Refusal, Report, Script};

macro_rules! fixture {
    ($name:literal) => {
        include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures/", $name, ".txt"))
    };
}
pub(crate) use fixture;

/// Exit codes that stand for a command that never returns, one whose output is cut, and one that a bastion rejects.
pub const HANGS: i32 = -1;
pub const CUT: i32 = -2;
pub const REJECTED: i32 = -3;
/// The time at which every command runs, in seconds since 1970.
pub const NOW: i64 = 1_798_733_687;

/// Refuses `touch` and lets all else through.
pub fn gate(command: &str) -> Option<Refusal> {
    let refusal = Refusal { risk: "MODIFY".into(), rule_id: "mutation.verb".into(), reason: "it writes".into() };
    command.starts_with("touch").then_some(refusal)
}

#[derive(Clone, Default)]
pub struct Fake {
    target: String,
    answers: Vec<(String, i32, String)>,
    down: bool,
}

impl Fake {
    pub fn new(target: &str) -> Self {
        Self { target: target.to_owned(), ..Self::default() }
    }

    pub fn down(target: &str) -> Self {
        Self { down: true, ..Self::new(target) }
    }

    pub fn debian(target: &str) -> Self {
        Self::new(target)
            .says("hostname", "web-1\n")
            .says("cat /etc/os-release", fixture!("debian/os-release"))
            .says("uname -r", "6.1.0-18-amd64\n")
            .says("uptime", fixture!("debian/uptime"))
            .says("nproc", "4\n")
            .says("free", fixture!("debian/free"))
            .says("timeout 4 df -h", fixture!("debian/df"))
            .says("ip -o addr", fixture!("debian/ip-addr"))
            .says("ip route", fixture!("debian/ip-route"))
            .says("ip neigh", "")
            .says("cat /etc/hosts", "127.0.0.1 localhost\n")
            .says("cat /etc/resolv.conf", "nameserver 192.0.2.1\n")
            .says("ss -lntp", fixture!("debian/ss-listen"))
            .says("ss -tnp", fixture!("debian/ss-conns"))
            .says("ps", fixture!("debian/ps"))
            .says("jps", fixture!("debian/jps"))
            .exits("systemctl", 1, fixture!("debian/systemctl-not-booted"))
    }

    pub fn says(self, start: &str, output: &str) -> Self {
        self.exits(start, 0, output)
    }

    /// Answers commands that begin with `start`. Later answers win; any other command is not found.
    pub fn exits(mut self, start: &str, code: i32, output: &str) -> Self {
        self.answers.push((start.to_owned(), code, output.to_owned()));
        self
    }

    fn answer(&self, command: &str) -> (i32, &str) {
        let bare = command.trim_start_matches("LC_ALL=C ").trim_start_matches("TZ=UTC ");
        let answer = self.answers.iter().rfind(|(start, ..)| bare.starts_with(start));
        answer.map_or((127, "sh: not found\n"), |(_, code, output)| (*code, output))
    }

    /// Does what a shell would with one command, or with several and their markers.
    fn answer_line(&self, line: &str) -> Ran {
        let parts = match line.strip_prefix("{ ") {
            Some(joined) => joined.split("$?; ").filter_map(|part| part.rsplit_once("; echo ")).collect(),
            None => vec![(line, "")],
        };
        let span_ms = Some((NOW * 1000, NOW * 1000 + 50));
        let mut ran = Ran { command: line.to_owned(), duration_ms: 1, span_ms, ..Ran::default() };
        if parts.iter().any(|(command, _)| self.answer(command).0 == REJECTED) {
            return Ran { error: Some(ErrorInfo::new("BASTION_REJECTED", "the filter rejected it")), ..ran };
        }
        for (command, marker) in parts {
            let (code, output) = self.answer(command);
            ran.output.push_str(output);
            match code {
                HANGS => return Ran { error: Some(ErrorInfo::new("COMMAND_TIMEOUT", "no answer in time")), ..ran },
                CUT => return Ran { exit_code: Some(0), truncated: true, ..ran },
                _ if marker.is_empty() => return Ran { exit_code: Some(code), ..ran },
                _ => ran.output.push_str(&format!("{marker}{code}\n")),
            }
        }
        Ran { exit_code: Some(0), ..ran }
    }

    pub fn run<S: Script>(&self, mut script: S) -> (Host<S::Output>, Vec<String>) {
        let mut typed = Vec::new();
        while let Some(step) = script.next().filter(|_| !self.down) {
            let ran = self.answer_line(&step.command);
            typed.push(step.command);
            script.record(ran, &|| false);
        }
        let unreachable = ErrorInfo::new("ASSET_UNREACHABLE", format!("no route to {}", self.target));
        let result = if self.down { Err(unreachable) } else { Ok(script.finish()) };
        (Host { target: self.target.clone(), hostname: None, result }, typed)
    }
}

pub fn inspect(profiles: &str, fleet: &[Fake]) -> InspectReport {
    let plan = InspectPlan::new(Profiles::parse([profiles]).unwrap(), fleet.len(), &gate).unwrap();
    plan.report(fleet.iter().map(|host| host.run(plan.script()).0).collect(), 7)
}

pub fn whole(report: &impl Report) -> Value {
    serde_json::to_value(report.view(report.host_count())).unwrap()
}
