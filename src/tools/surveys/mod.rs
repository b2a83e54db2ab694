//! The survey tools. Each picks a [`Fleet`], makes a plan, runs its script on every host, and presents the report.

mod answer;
pub mod baselines;
mod fleet;
mod host;
mod run;
mod vetting;

use std::sync::Arc;

use castellan_actors::{Code, Failure};
use castellan_facts::compare::ComparePlan;
use castellan_facts::inspect::InspectPlan;
use castellan_facts::runbook::{self, Runbook, RunbookPlan};
use castellan_facts::topology::Topology;
use castellan_facts::{ErrorInfo, Profiles, Report};
use schemars::JsonSchema;
use serde::Deserialize;

use self::answer::{Findings, Format};
use self::fleet::Fleet;
pub(super) use self::fleet::FleetArguments;
pub(super) use self::host::whole_output;
use self::run::{Gathered, Surveyor};
use super::schema::{ANY_LENGTH, COMMA_SEPARATED};
use super::{Context, Reply, invalid_arguments};
use crate::console::wire;

const TOPOLOGY_PROFILES: &str = "network,process,web";
/// Only a topology can be drawn.
const TEXT_OR_JSON: [&str; 2] = ["text", "json"];

#[derive(Deserialize, JsonSchema)]
pub struct InspectArguments {
    #[serde(flatten)]
    fleet: FleetArguments,
    /// basic (default), network, process, service, web, java, database, container, full
    #[schemars(extend("format" = COMMA_SEPARATED))]
    profile: Option<Vec<String>>,
    #[schemars(extend("enum" = TEXT_OR_JSON))]
    format: Option<Format>,
}

pub async fn inspect(context: Context, arguments: InspectArguments) -> Result<Reply, Failure> {
    let InspectArguments { profile, fleet, format } = arguments;
    let profiles = profiles_or(&profile.unwrap_or_default(), "basic")?;
    let fleet = Fleet::chosen(&context, fleet).await?;
    let surveyor = Surveyor::new(context, "ins", format!("inspect {profiles}"), format);
    let plan = surveyor.plan(|gate| InspectPlan::new(profiles, fleet.len(), gate)).await?;
    let conclude = |plan: InspectPlan, gathered: Gathered<_>| {
        let report = plan.report(gathered.hosts, gathered.duration_ms);
        Ok(Findings { json_heading: Some(report.headline()), ..Findings::of(report) })
    };
    surveyor.run(fleet, plan, InspectPlan::script, conclude).await
}

#[derive(Deserialize, JsonSchema)]
pub struct TopologyArguments {
    #[serde(flatten)]
    fleet: FleetArguments,
    /// Default network, process, web
    #[schemars(extend("format" = COMMA_SEPARATED))]
    profiles: Option<Vec<String>>,
    /// 2 also links the backends of one proxy
    #[schemars(range(min = 1, max = 3))]
    depth: Option<u8>,
    format: Option<Format>,
}

pub async fn topology(context: Context, arguments: TopologyArguments) -> Result<Reply, Failure> {
    let TopologyArguments { profiles, depth, fleet, format } = arguments;
    let profiles = profiles_or(&profiles.unwrap_or_default(), TOPOLOGY_PROFILES)?;
    let fleet = Fleet::chosen(&context, fleet).await?;
    let surveyor = Surveyor::new(context, "topo", format!("topology {profiles}"), format);
    let plan = surveyor.plan(|gate| InspectPlan::for_topology(profiles, fleet.len(), gate)).await?;
    let server = surveyor.context.server.clone();
    let group = fleet.group.clone();
    let conclude = move |plan: InspectPlan, gathered: Gathered<_>| {
        let targets = gathered.hosts.iter().map(|host| host.target.clone()).collect();
        let topology = Topology::new(plan.report(gathered.hosts, gathered.duration_ms), depth.unwrap_or(1));
        if !gathered.stopped {
            let graph = topology.graph(topology.host_count());
            server.keep_topology(&wire::Topology { updated_at: Some(now()), group, targets, graph });
        }
        Ok(Findings { diagram: Some(Topology::mermaid), ..Findings::of(topology) })
    };
    surveyor.run(fleet, plan, InspectPlan::script, conclude).await
}

#[derive(Deserialize, JsonSchema)]
pub struct RunbookArguments {
    runbook: String,
    #[serde(flatten)]
    fleet: FleetArguments,
    #[schemars(extend("enum" = TEXT_OR_JSON))]
    format: Option<Format>,
}

pub async fn profile_run(context: Context, arguments: RunbookArguments) -> Result<Reply, Failure> {
    let RunbookArguments { runbook, fleet, format } = arguments;
    let server = context.server.clone();
    let known = server.config().runbooks.iter().map(|(name, runbook)| (name, runbook));
    let (name, runbook) = runbook::find(known, runbook.trim()).map_err(failure)?;
    run_runbook(context, name, runbook.clone(), fleet, format).await
}

pub(super) async fn run_runbook(
    context: Context,
    name: &str,
    mut runbook: Runbook,
    fleet: FleetArguments,
    format: Option<Format>,
) -> Result<Reply, Failure> {
    let fleet = Fleet::chosen(&context, fleet).await?;
    let mut surveyor = Surveyor::new(context, "rbk", format!("runbook {name}"), format);
    for command in runbook.steps.iter_mut().filter_map(|step| step.command.as_mut()) {
        *command = surveyor.mask(command);
    }
    let plan = surveyor.plan(|gate| RunbookPlan::new(name, &runbook, fleet.len(), gate)).await?;
    let conclude =
        |plan: Arc<RunbookPlan>, Gathered { hosts, duration_ms, .. }| Ok(Findings::of(plan.report(hosts, duration_ms)));
    surveyor.run(fleet, plan, RunbookPlan::script, conclude).await
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct CompareArguments {
    #[serde(flatten)]
    fleet: FleetArguments,
    #[schemars(length(max = ANY_LENGTH))]
    command: Option<String>,
    profile: Option<String>,
    /// Ignored at the start of a line
    #[schemars(inner(length(max = ANY_LENGTH)))]
    strip_prefixes: Option<Vec<String>>,
    #[schemars(extend("enum" = TEXT_OR_JSON))]
    format: Option<Format>,
}

pub async fn compare(context: Context, arguments: CompareArguments) -> Result<Reply, Failure> {
    let CompareArguments { command, profile, strip_prefixes, fleet, format } = arguments;
    let mut surveyor = Surveyor::new(context, "cmp", "compare".to_owned(), format);
    let command = command.map(|command| surveyor.mask(&command));
    let prefixes = strip_prefixes.unwrap_or_default();
    let plan = surveyor.plan(|gate| ComparePlan::new(command.as_deref(), profile.as_deref(), prefixes, gate)).await?;
    let fleet = Fleet::chosen(&surveyor.context, fleet).await?;
    if fleet.len() < 2 {
        return Err(invalid_arguments("compare needs at least two different targets"));
    }
    let conclude =
        |plan: Arc<ComparePlan>, Gathered { hosts, duration_ms, .. }| Ok(Findings::of(plan.report(hosts, duration_ms)));
    surveyor.run(fleet, plan, ComparePlan::script, conclude).await
}

fn profiles_or(names: &[String], default: &str) -> Result<Profiles, Failure> {
    let none_given = names.iter().all(|name| name.trim().is_empty());
    if none_given { Profiles::parse([default]) } else { Profiles::parse(names) }.map_err(failure)
}

fn failure(error: ErrorInfo) -> Failure {
    let code = Code::ALL.iter().copied().find(|code| code.as_str() == error.code).unwrap_or(Code::Failed);
    Failure { detail: error.detail, ..Failure::new(code, error.message) }
}

/// ISO 8601 in UTC, with milliseconds.
fn now() -> String {
    format!("{:.3}", jiff::Timestamp::now())
}
