//! `service_status`, `failed_units` and `journal_tail`

use std::time::Duration;

use castellan_actors::{Code, Failure};
use castellan_facts::diag::units;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::machine::{Machine, STEP_TIMEOUT, off_thread};
use super::{DiagRules, Diagnostic, codes, text};
use crate::tools::invalid_arguments;

const PROPERTIES: &str = "--property=Id,Description,LoadState,ActiveState,SubState,UnitFileState,MainPID,\
    ExecMainStatus,Result,NRestarts,ActiveEnterTimestamp,FragmentPath";
const SYSTEMCTL_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_FAILED_UNITS: usize = 100;
const MAX_TEXT_CHARS: usize = 300;

fn full_name(unit: &str) -> Result<String, Failure> {
    units::full_name(unit).map_err(|problem| invalid_arguments(&format!("`unit` {problem}")))
}

fn no_systemd(sign: &str) -> Failure {
    Failure::new(codes::NO_SYSTEMD, format!("this host does not run systemd: {sign}"))
        .next("use top_processes, list_logs and read_log instead")
}

async fn systemctl(machine: &mut Machine<'_>, arguments: &[&str]) -> Result<String, Failure> {
    let finished = machine.run("systemctl", arguments, SYSTEMCTL_TIMEOUT).await?;
    if finished.is_missing() {
        return Err(no_systemd("systemctl is not installed"));
    }
    match finished.stderr.lines().find(|line| units::denies_systemd(line)) {
        Some(complaint) => Err(no_systemd(&text::quoted(complaint))),
        None => Ok(finished.output("systemctl")?.content),
    }
}

#[derive(Clone, Deserialize, JsonSchema)]
pub struct ServiceStatus {
    /// Such as nginx or fstrim.timer
    #[schemars(length(min = 1, max = units::MAX_NAME_CHARS))]
    unit: String,
}

#[derive(Serialize, JsonSchema)]
pub struct Service {
    unit: String,
    found: bool,
    description: Option<String>,
    load_state: Option<String>,
    active_state: Option<String>,
    sub_state: Option<String>,
    unit_file_state: Option<String>,
    main_pid: Option<i64>,
    exec_main_status: Option<i64>,
    result: Option<String>,
    restarts: Option<i64>,
    active_since: Option<String>,
    fragment_path: Option<String>,
}

impl Diagnostic for ServiceStatus {
    const NAME: &str = "service_status";
    type Output = Service;

    fn check(&self) -> Result<(), Failure> {
        full_name(&self.unit).map(drop)
    }

    async fn examine(self, machine: &mut Machine<'_>, rules: &DiagRules) -> Result<Service, Failure> {
        let unit = full_name(&self.unit)?;
        let output = systemctl(machine, &["show", "--no-pager", PROPERTIES, "--", &unit]).await?;
        let properties = units::properties(&output);
        let words = |name: &str| properties.get(name).map(|value| rules.cuts.name(value, MAX_TEXT_CHARS));
        let number = |name: &str| properties.get(name).and_then(|value| value.parse::<i64>().ok());
        let load_state = words("LoadState")
            .ok_or_else(|| Failure::new(Code::Failed, format!("systemctl gave no state for {unit}")))?;
        Ok(Service {
            unit: words("Id").unwrap_or(unit),
            found: load_state != "not-found",
            description: words("Description"),
            load_state: Some(load_state),
            active_state: words("ActiveState"),
            sub_state: words("SubState"),
            unit_file_state: words("UnitFileState"),
            main_pid: number("MainPID"),
            exec_main_status: number("ExecMainStatus"),
            result: words("Result"),
            restarts: number("NRestarts"),
            active_since: words("ActiveEnterTimestamp"),
            fragment_path: properties.get("FragmentPath").map(|path| rules.cuts.name(path, text::MAX_PATH_CHARS)),
        })
    }
}

#[derive(Clone, Deserialize, JsonSchema)]
pub struct FailedUnits {}

#[derive(Serialize, JsonSchema)]
pub struct Units {
    units: Vec<Unit>,
    count: usize,
}

#[derive(Serialize, JsonSchema)]
struct Unit {
    unit: String,
    load: String,
    active: String,
    sub: String,
    description: String,
}

impl Diagnostic for FailedUnits {
    const NAME: &str = "failed_units";
    type Output = Units;

    async fn examine(self, machine: &mut Machine<'_>, rules: &DiagRules) -> Result<Units, Failure> {
        let output =
            systemctl(machine, &["list-units", "--failed", "--no-legend", "--no-pager", "--plain", "--full"]).await?;
        let failed = units::listed(&output);
        let rows = failed.iter().take(MAX_FAILED_UNITS).map(|(words, description)| {
            let [unit, load, active, sub] = words.map(|word| rules.cuts.name(word, MAX_TEXT_CHARS));
            let description = rules.cuts.name(description, MAX_TEXT_CHARS);
            Unit { unit, load, active, sub, description }
        });
        Ok(Units { units: Vec::from_iter(rows), count: failed.len() })
    }
}

#[derive(Clone, Deserialize, JsonSchema)]
pub struct JournalTail {
    #[schemars(length(min = 1, max = units::MAX_NAME_CHARS))]
    unit: Option<String>,
    #[schemars(range(min = 1, max = 200), extend("default" = 50))]
    lines: usize,
    /// This and everything more severe
    #[schemars(extend("enum" = ["emerg", "alert", "crit", "err", "warning", "notice", "info", "debug"]))]
    priority: Option<String>,
    #[schemars(range(min = 1, max = 10_080))]
    since_minutes: Option<u32>,
}

#[derive(Serialize, JsonSchema)]
pub struct Journal {
    lines: Vec<String>,
    count: usize,
    redacted_lines: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(skip)]
    unread_bytes: Option<usize>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    only_own_entries: bool,
}

impl Diagnostic for JournalTail {
    const NAME: &str = "journal_tail";
    type Output = Journal;

    fn check(&self) -> Result<(), Failure> {
        self.unit.as_deref().map(full_name).transpose().map(drop)
    }

    async fn examine(self, machine: &mut Machine<'_>, rules: &DiagRules) -> Result<Journal, Failure> {
        let filters = [
            Some(format!("--lines={}", self.lines)),
            self.unit.as_deref().map(full_name).transpose()?.map(|unit| format!("--unit={unit}")),
            self.priority.map(|priority| format!("--priority={priority}")),
            self.since_minutes.map(|minutes| format!("--since=-{minutes}min")),
        ];
        let mut arguments = vec!["--no-pager", "--quiet", "--output=short-iso"];
        arguments.extend(filters.iter().flatten().map(String::as_str));
        let finished = machine.run("journalctl", &arguments, STEP_TIMEOUT).await?;
        if finished.is_missing() {
            return Err(no_systemd("journalctl is not installed"));
        }
        let (unread_bytes, output) = (finished.unread_bytes, finished.output("journalctl")?);
        if output.content.is_empty() && has_no_journal(machine).await? {
            return Err(Failure { message: "this host has no systemd journal".to_owned(), ..no_systemd("") });
        }
        let only_own_entries = is_kept_from_system_journal(machine).await?;
        if only_own_entries && output.content.is_empty() {
            return Err(Failure::new(
                Code::Failed,
                "this account may not read the system's journal, and its own has no match",
            )
            .next("tell the user; the account needs the group systemd-journal or adm"));
        }
        let (count, redactor, cuts) = (self.lines, rules.redactor.clone(), rules.cuts.clone());
        let tail =
            off_thread("masking", STEP_TIMEOUT, move || text::tail(&output, count, None, &redactor, &cuts)).await?;
        let text::Tail { lines, redacted_lines, .. } = tail;
        let unread_bytes = (unread_bytes > 0).then_some(unread_bytes);
        Ok(Journal { count: lines.len(), lines, redacted_lines, unread_bytes, only_own_entries })
    }
}

/// An account with a journal of its own is shown that one, without an error.
async fn is_kept_from_system_journal(machine: &mut Machine<'_>) -> Result<bool, Failure> {
    let probe = machine.run("journalctl", &["--no-pager", "--quiet", "--system", "--lines=0"], STEP_TIMEOUT).await?;
    Ok(probe.stderr.contains("insufficient permissions"))
}

/// With `--quiet`, a missing journal looks like one in which nothing matched.
async fn has_no_journal(machine: &mut Machine<'_>) -> Result<bool, Failure> {
    let header = machine.run("journalctl", &["--no-pager", "--header"], STEP_TIMEOUT).await?;
    Ok(header.stderr.contains("No journal files were found"))
}
