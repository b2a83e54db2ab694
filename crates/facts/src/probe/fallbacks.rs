//! Tries a probe's commands in turn, choosing each fallback from what came before.

use super::Probe;
use super::answers::{Answers, Finding, NOT_FOUND, Resolved, found, unknown};
use super::table::{Attempt, SYSV_SERVICES};
use crate::{Ran, Reason};

pub fn first_answer(probe: Probe, attempts: &[Attempt], answers: &Answers) -> Resolved {
    let mut tried = Vec::<&Ran>::new();
    for attempt in attempts {
        // `service` runs every init script, so it is kept for hosts that have no systemd at all.
        let only_if_first_is_missing = probe == Probe::DockerPs || attempt.command == SYSV_SERVICES;
        if only_if_first_is_missing && tried.first().is_some_and(|first| first.exit_code != NOT_FOUND) {
            break;
        }
        let ran = answers.get(attempt.command)?;
        // A refusal is not to be worked around, and what hung once would hang again.
        if ran.interruption().is_some() {
            return unknown(ran);
        }
        let readable = ran.exit_code == Some(0) || probe.survives_nonzero_exit() || attempt.command == SYSV_SERVICES;
        if let Some(fact) = readable.then(|| (attempt.parse)(&ran.output)).flatten() {
            return match attempt.reads_kernel_tables().then(|| fact.decoded()).flatten() {
                Some(output) => found(&Ran { output, ..ran.clone() }, fact, None),
                None => found(ran, fact, None),
            };
        }
        tried.push(ran);
    }
    Ok(match (absence(probe, &tried), tried.first()) {
        (Some(reason), Some(&first)) => (first.clone(), Finding::Absent(reason.to_owned())),
        _ => all_failed(&tried),
    })
}

fn absence(probe: Probe, tried: &[&Ran]) -> Option<&'static str> {
    let missing = |ran: &&Ran| ran.exit_code == NOT_FOUND;
    let first = tried.first()?;
    match probe {
        Probe::Jps if missing(first) => Some("jps is not installed"),
        Probe::DockerPs if tried.iter().all(missing) => Some("neither docker nor podman is installed"),
        Probe::Packages if tried.iter().all(missing) => Some("there is no dpkg, rpm, apk or pacman"),
        Probe::Route if tried.iter().any(|ran| ran.exit_code == Some(0)) => Some("there is no default route"),
        Probe::Services
            if first.output.contains("not been booted") || (missing(first) && tried.last().is_some_and(missing)) =>
        {
            Some("no service manager is running")
        }
        _ => None,
    }
}

pub fn all_failed(tried: &[&Ran]) -> (Ran, Finding) {
    let text = Vec::from_iter(tried.iter().map(|ran| ran.complaint().text)).join("; ");
    let cause = tried.first().map(|first| first.complaint().cause).unwrap_or_default();
    let telling = tried.iter().find(|ran| ran.exit_code != NOT_FOUND).or(tried.first());
    (telling.map(|&ran| ran.clone()).unwrap_or_default(), Finding::Unknown(Reason { text, cause }))
}
