//! systemd's units that have failed, or keep being restarted.

use super::answers::{Answers, Finding, NOT_FOUND, Resolved, found, unknown};
use super::{Fact, kernel};
use crate::Ran;
use crate::diag::units;
use crate::inventory::FlappingUnit;
use crate::text::line;

pub const FAILED: &str = "LC_ALL=C systemctl list-units --state=failed --plain --full --no-legend --no-pager";
pub const SERVICES: &str =
    "LC_ALL=C TZ=UTC systemctl show '*.service' --no-pager -p Id,SubState,Result,NRestarts,ExecMainStartTimestamp";
const FLAPPING_RESTARTS: u64 = 3;
/// A service that has stayed up for this long has recovered.
const FLAPPING_SECONDS: i64 = 15 * 60;

pub fn has_no_systemd(ran: &Ran) -> bool {
    ran.exit_code == NOT_FOUND || units::denies_systemd(&ran.output)
}

fn no_systemd(ran: &Ran) -> Resolved {
    Ok((ran.clone(), Finding::Absent("systemd is not running".to_owned())))
}

pub fn failed(answers: &Answers) -> Resolved {
    let ran = answers.get(FAILED)?;
    if has_no_systemd(ran) {
        return no_systemd(ran);
    } else if ran.exit_code != Some(0) {
        return unknown(ran);
    }
    let failed = units::listed(&ran.output).into_iter().filter(|([_, _, state, _], _)| *state == "failed");
    found(ran, Fact::FailedUnits(failed.map(|([unit, ..], _)| line(unit, 255)).collect()), None)
}

pub struct Service<'a> {
    pub name: &'a str,
    pub state: &'a str,
    result: &'a str,
    /// systemd counts them from version 235 on.
    restarts: Option<u64>,
    /// In seconds since 1970.
    pub started: Option<i64>,
}

/// Without the login prompts, which start again after every logout.
pub fn services(ran: &Ran) -> Vec<Service<'_>> {
    let all = ran.output.split("\n\n").map(units::properties).filter_map(|unit| {
        let started = unit.get("ExecMainStartTimestamp").and_then(|time| {
            crate::parse::seconds_since_1970("%Y-%m-%d %H:%M:%S", time.split_once(' ')?.1.strip_suffix(" UTC")?)
        });
        Some(Service {
            name: unit.get("Id")?,
            state: unit.get("SubState")?,
            result: unit.get("Result").unwrap_or(&"success"),
            restarts: unit.get("NRestarts").and_then(|count| count.parse().ok()),
            started,
        })
    });
    all.filter(|service| !service.name.contains("getty")).collect()
}

pub fn flapping(answers: &Answers) -> Resolved {
    let [ran, date] = answers.each([SERVICES, kernel::DATE])?;
    let services = services(ran);
    if has_no_systemd(ran) {
        return no_systemd(ran);
    } else if ran.exit_code != Some(0) || services.is_empty() {
        return unknown(ran);
    }
    let Some((now, _)) = kernel::host_time(date) else { return unknown(date) };
    let is_flapping = |service: &&Service| {
        let has_just_crashed = service.state.starts_with("auto-restart") && service.result != "success";
        let is_young = service.started.is_some_and(|started| now - started < FLAPPING_SECONDS);
        has_just_crashed
            || (service.restarts >= Some(FLAPPING_RESTARTS) && is_young && !matches!(service.state, "failed" | "dead"))
    };
    let flapping = services.iter().filter(is_flapping);
    let flapping = flapping.map(|service| FlappingUnit { unit: line(service.name, 255), restarts: service.restarts });
    let is_counted = services.iter().any(|service| service.restarts.is_some());
    let gap = (!is_counted).then(|| "this systemd does not count restarts".to_owned().into());
    found(ran, Fact::FlappingUnits(flapping.collect()), gap)
}
