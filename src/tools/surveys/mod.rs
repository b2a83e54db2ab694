//! The survey tools. Each picks a [`Fleet`], makes an [`inquiry::Inquiry`], runs it on every host, and presents the report.

mod answer;
pub mod baselines;
pub mod drift;
mod fleet;
pub mod host;
pub mod inquiry;
mod run;
mod vetting;

use castellan_actors::{Code, Failure};
use castellan_facts::compare::ComparePlan;
use castellan_facts::inspect::InspectReport;
use castellan_facts::runbook::{self, Runbook};
use castellan_facts::topology::Topology;
use castellan_facts::{ErrorInfo, Profiles};
use schemars::JsonSchema;
use serde::Deserialize;

use self::answer::{Format, Presentation};
use self::fleet::Fleet;
pub(super) use self::fleet::FleetArguments;
pub(super) use self::host::whole_output;
use self::inquiry::TopologyInquiry;
pub(super) use self::vetting::Surveyor;
use super::schema::{ANY_LENGTH, COMMA_SEPARATED};
use super::{Context, Reply, invalid_arguments};

/// Only a topology can be drawn.
const TEXT_OR_JSON: [&str; 2] = ["text", "json"];

#[derive(Deserialize, JsonSchema)]
pub struct InspectArguments {
    #[serde(flatten)]
    fleet: FleetArguments,
    /// basic (default), network, process, service, web, java, database, container, full, triage (faults), changes (last week), config
    #[schemars(extend("format" = COMMA_SEPARATED))]
    profile: Option<Vec<String>>,
    #[schemars(extend("enum" = TEXT_OR_JSON))]
    format: Option<Format>,
}

pub async fn inspect(context: Context, arguments: InspectArguments) -> Result<Reply, Failure> {
    let InspectArguments { profile, fleet, format } = arguments;
    let profiles = profiles_or(&profile.unwrap_or_default(), "basic")?;
    let fleet = Fleet::chosen(&context, fleet).await?;
    let presentation = Presentation::new(format!("inspect {profiles}"), format);
    let surveyor = Surveyor::new(context, "ins");
    let inquiry = surveyor.inspection(profiles, fleet.len()).await?;
    surveyor.run(fleet, inquiry, Presentation { json_heading: Some(InspectReport::headline), ..presentation }).await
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
    let profiles = profiles_or(&profiles.unwrap_or_default(), TopologyInquiry::PROFILES)?;
    let fleet = Fleet::chosen(&context, fleet).await?;
    let presentation = Presentation::new(format!("topology {profiles}"), format);
    let surveyor = Surveyor::new(context, "topo");
    let mut inquiry = surveyor.topology(profiles, fleet.len()).await?;
    (inquiry.depth, inquiry.group) = (depth.unwrap_or(1), fleet.group.clone());
    surveyor.run(fleet, inquiry, Presentation { diagram: Some(Topology::mermaid), ..presentation }).await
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
    runbook: Runbook,
    fleet: FleetArguments,
    format: Option<Format>,
) -> Result<Reply, Failure> {
    let fleet = Fleet::chosen(&context, fleet).await?;
    let mut surveyor = Surveyor::new(context, "rbk");
    let inquiry = surveyor.runbook(name, runbook, fleet.len()).await?;
    surveyor.run(fleet, inquiry, Presentation::new(format!("runbook {name}"), format)).await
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
    let mut surveyor = Surveyor::new(context, "cmp");
    let command = command.map(|command| surveyor.mask(&command));
    let prefixes = strip_prefixes.unwrap_or_default();
    let plan = surveyor.plan(|gate| ComparePlan::new(command.as_deref(), profile.as_deref(), prefixes, gate)).await?;
    let fleet = Fleet::chosen(&surveyor.context, fleet).await?;
    if fleet.len() < 2 {
        return Err(invalid_arguments("compare needs at least two different targets"));
    }
    surveyor.run(fleet, plan, Presentation::new("compare".to_owned(), format)).await
}

pub(super) fn profiles_or(names: &[String], default: &str) -> Result<Profiles, Failure> {
    let none_given = names.iter().all(|name| name.trim().is_empty());
    if none_given { Profiles::parse([default]) } else { Profiles::parse(names) }.map_err(failure)
}

pub(super) fn failure(error: ErrorInfo) -> Failure {
    let code = Code::ALL.iter().copied().find(|code| code.as_str() == error.code).unwrap_or(Code::Failed);
    Failure { detail: error.detail, ..Failure::new(code, error.message) }
}

/// ISO 8601 in UTC, with milliseconds.
fn now() -> String {
    format!("{:.3}", jiff::Timestamp::now())
}
