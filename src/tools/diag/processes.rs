//! `top_processes`

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::time::{Duration, Instant};

use castellan_actors::Failure;
use castellan_facts::diag::processes::{self, Process};
use castellan_facts::diag::{labelled_number, uptime_seconds};
use castellan_system::blocking;
use castellan_terminal::output::first_chars;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::machine::{Machine, PLAIN_TEXT, unless_late, unreadable};
use super::text::{self, Text};
use super::{DiagRules, Diagnostic};

const UPTIME: &str = "/proc/uptime";
/// Takes the name out of each `stat`, where a mask or an escape sequence could swallow the numbers after it, and
/// drops the fields that nothing reads.
const NUMBERS_ONLY: &str = "LC_ALL=C sed '/^[^:]*stat:/s/:.*) /:/' | LC_ALL=C cut -d ' ' -f 1-22 | ";
/// Far more than is shown, because masking may shorten it.
const COMMAND_LINE_BYTES: usize = 8192;
const LOOKUP_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Clone, Copy, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Order {
    Cpu,
    Memory,
}

#[derive(Clone, Deserialize, JsonSchema)]
pub struct TopProcesses {
    #[schemars(extend("default" = Order::Cpu))]
    by: Order,
    #[schemars(range(min = 1, max = 50), extend("default" = 10))]
    limit: usize,
    /// How long CPU use is measured
    #[schemars(range(min = 100, max = 2000), extend("default" = 500))]
    sample_ms: u64,
    /// Adds command lines, with secrets masked
    #[serde(default)]
    include_cmdline: bool,
}

#[derive(Serialize, JsonSchema)]
pub struct Ranking {
    by: Order,
    sampled_ms: u64,
    total_processes: usize,
    processes: Vec<RankedProcess>,
}

#[derive(Serialize, JsonSchema)]
struct RankedProcess {
    pid: u32,
    name: Option<String>,
    user: Option<String>,
    state: char,
    threads: u64,
    cpu_percent: Option<f64>,
    cpu_seconds: f64,
    rss_bytes: Option<u64>,
    /// Absent unless asked for, and null if unknown.
    #[serde(skip_serializing_if = "Option::is_none")]
    cmdline: Option<Option<String>>,
}

impl Diagnostic for TopProcesses {
    const NAME: &str = "top_processes";
    type Output = Ranking;

    async fn examine(self, machine: &mut Machine<'_>, rules: &DiagRules) -> Result<Ranking, Failure> {
        let first = Snapshot::take(machine).await?;
        let (mut ranked, seconds) = match self.by {
            Order::Memory => (processes::by_memory(first.processes), 0.0),
            Order::Cpu => {
                tokio::time::sleep(Duration::from_millis(self.sample_ms)).await;
                let second = Snapshot::take(machine).await?;
                let seconds = second.seconds_since(&first);
                (processes::by_cpu(&first.processes, second.processes, seconds), seconds)
            }
        };
        let total = ranked.len();
        ranked.truncate(self.limit);

        let pids = Vec::from_iter(ranked.iter().map(|process| process.pid));
        let (users, page_bytes) = (users(machine, &pids).await?, page_bytes(machine).await?);
        let command_lines = if self.include_cmdline { command_lines(machine, &pids).await? } else { HashMap::new() };
        let rows = ranked.iter().map(|process| {
            let user = users.get(&process.pid);
            // A process without a user has ended since the sample.
            let line = command_lines.get(&process.pid).filter(|_| user.is_some());
            let line = line.map(|line| text::command_line(line, &rules.redactor, &rules.cuts));
            RankedProcess {
                pid: process.pid,
                name: process.name.as_ref().map(|name| rules.cuts.name(name, text::MAX_PROCESS_CHARS)),
                user: user.map(|user| rules.cuts.name(user, 64)),
                state: process.state,
                threads: process.threads,
                cpu_percent: process.cpu_percent,
                cpu_seconds: process.cpu_seconds(),
                rss_bytes: page_bytes.and_then(|bytes| bytes.checked_mul(process.rss_pages)),
                cmdline: self.include_cmdline.then_some(line),
            }
        });
        let (rows, sampled_ms) = (Vec::from_iter(rows), (seconds * 1000.0).round() as u64);
        Ok(Ranking { by: self.by, sampled_ms, total_processes: total, processes: rows })
    }
}

struct Snapshot {
    processes: BTreeMap<u32, Process>,
    /// A target's own clock, which the time that its answers travel does not distort.
    uptime: Option<f64>,
    taken: Instant,
}

impl Snapshot {
    async fn take(machine: &mut Machine<'_>) -> Result<Self, Failure> {
        let taken = Instant::now();
        let (files, uptime) = match machine {
            Machine::Here => (machine.files(&["/proc/[0-9]*/stat", "/proc/[0-9]*/comm"]).await?, None),
            Machine::There(shell) => {
                let paths = [vec![UPTIME.to_owned()], shell.of_each_process(&["stat", "comm"]).await?].concat();
                let files = shell.files(&paths, "", NUMBERS_ONLY).await?;
                let uptime = files.get(UPTIME).and_then(uptime_seconds);
                (files, uptime)
            }
        };
        let processes = blocking::run(move |_| processes::snapshot(&files)).await;
        if processes.is_empty() { Err(unreadable("the processes")) } else { Ok(Self { processes, uptime, taken }) }
    }

    fn seconds_since(&self, earlier: &Self) -> f64 {
        let by_uptime = self.uptime.zip(earlier.uptime).map(|(now, then)| now - then).filter(|seconds| *seconds > 0.0);
        by_uptime.unwrap_or_else(|| self.taken.duration_since(earlier.taken).as_secs_f64())
    }
}

async fn page_bytes(machine: &mut Machine<'_>) -> Result<Option<u64>, Failure> {
    const MAPPINGS: &str = "/proc/self/smaps";
    let files = machine.files_for(&[MAPPINGS], "^KernelPageSize:").await?;
    Ok(files.get(MAPPINGS).and_then(|mappings| labelled_number(mappings, "KernelPageSize:")?.checked_mul(1024)))
}

/// The name of each process's real uid, else its number.
async fn users(machine: &mut Machine<'_>, pids: &[u32]) -> Result<HashMap<u32, String>, Failure> {
    let path = |pid: &u32| format!("/proc/{pid}/status");
    let paths = Vec::from_iter(pids.iter().map(path));
    let statuses = machine.files_for(&paths, "^Uid:").await?;
    let uid = |pid: &u32| Some((*pid, labelled_number(statuses.get(&path(pid))?, "Uid:")?));
    let uids = Vec::from_iter(pids.iter().filter_map(uid));
    let names = user_names(machine, uids.iter().map(|(_, uid)| uid.to_string()).collect()).await?;
    Ok(uids.into_iter().map(|(pid, uid)| (pid, names.get(&uid).cloned().unwrap_or_else(|| uid.to_string()))).collect())
}

async fn user_names(machine: &mut Machine<'_>, uids: BTreeSet<String>) -> Result<HashMap<u64, String>, Failure> {
    // Without a uid, getent would list a whole directory of users.
    if uids.is_empty() {
        return Ok(HashMap::new());
    }
    let uids = Vec::from_iter(uids.iter().map(String::as_str));
    let (lookup, pattern) = ([&["passwd"], &uids[..]].concat(), format!("^[^:]*:[^:]*:({}):", uids.join("|")));
    for (program, arguments) in [("getent", lookup), ("grep", vec!["-E", &pattern, "/etc/passwd"])] {
        let answer = unless_late(machine.run(program, &arguments, LOOKUP_TIMEOUT).await)?;
        if let Some(answer) = answer.filter(|answer| !answer.is_missing()) {
            return Ok(processes::user_names(&answer.stdout.content));
        }
    }
    Ok(HashMap::new())
}

/// Reading one waits for the process's memory, which a stuck process may never release. They are unknown then.
async fn command_lines(machine: &mut Machine<'_>, pids: &[u32]) -> Result<HashMap<u32, Text>, Failure> {
    let Machine::There(shell) = machine else {
        let path = |pid: &u32| format!("/proc/{pid}/cmdline");
        let paths = Vec::from_iter(pids.iter().map(path));
        let files = unless_late(machine.files(&paths).await)?.unwrap_or_default();
        let line = |pid: &u32| {
            let content = first_chars(files.get(&path(pid))?, COMMAND_LINE_BYTES).to_owned();
            Some((*pid, Text { content, has_masks: false }))
        };
        return Ok(pids.iter().filter_map(line).collect());
    };
    let pids = Vec::from_iter(pids.iter().map(u32::to_string)).join(" ");
    let read = format!(r#"head -c {COMMAND_LINE_BYTES} "/proc/$p/cmdline" 2>/dev/null | LC_ALL=C tr '\000\n' '  '"#);
    let command = format!(r#"for p in {pids}; do printf '%s ' "$p"; {read}; echo; done | {PLAIN_TEXT}"#);
    let Text { content, has_masks } = unless_late(shell.text(&command).await)?.unwrap_or_default();
    let rows = content.lines().filter_map(|row| {
        let (pid, line) = row.split_once(' ')?;
        Some((pid.parse().ok()?, Text { content: line.to_owned(), has_masks }))
    });
    Ok(rows.collect())
}
