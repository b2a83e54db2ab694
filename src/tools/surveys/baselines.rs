//! `baseline_capture` and `baseline_compare`.

use std::path::Path;

use castellan_actors::{Code, Failure};
use castellan_facts::baseline::{Baseline, validate_name};
use castellan_facts::inspect::InspectPlan;
use castellan_facts::{ErrorInfo, Host, Profiles};
use castellan_system::blocking;
use schemars::JsonSchema;
use serde::Deserialize;

use super::answer::{Findings, Format};
use super::fleet::{Fleet, FleetArguments, VisitArguments};
use super::run::{Gathered, Surveyor};
use super::{TEXT_OR_JSON, failure, now, profiles_or};
use crate::store::baselines::{self, Error};
use crate::tools::{Context, Reply};

const MAX_NAMES_LISTED: usize = 50;

#[derive(Deserialize, JsonSchema)]
pub struct CaptureArguments {
    name: String,
    #[serde(flatten)]
    fleet: FleetArguments,
    /// Default full
    profile: Option<String>,
    overwrite: Option<bool>,
}

pub async fn capture(context: Context, arguments: CaptureArguments) -> Result<Reply, Failure> {
    let CaptureArguments { name, fleet, profile, overwrite } = arguments;
    let overwrite = overwrite == Some(true);
    validate_name(&name).map_err(failure)?;
    let profiles = profiles_or(profile.as_slice(), "full")?;
    let directory = context.config().baselines_dir.clone();
    // This only avoids a useless survey. Saving checks again, atomically.
    let (folder, wanted) = (directory.clone(), name.clone());
    if !overwrite && blocking::run(move |_| baselines::exists(&folder, &wanted)).await {
        return Err(not_saved(&directory, &name, Error::Exists));
    }
    let fleet = Fleet::chosen(&context, fleet).await?;
    let mut surveyor = Surveyor::new(context, "bl", format!("baseline_capture {name}"), None);
    surveyor.repeat_with = Some("overwrite:true");
    let plan = surveyor.plan(|gate| InspectPlan::new(profiles, fleet.len(), gate)).await?;
    let conclude = move |plan: InspectPlan, gathered: Gathered<_>| {
        if gathered.stopped {
            let message = format!("the capture was stopped, so nothing was saved as {name}");
            return Err(Failure::new(Code::CommandInterrupted, message));
        }
        let unreached = why_none_was_reached(&gathered.hosts);
        let report = plan.report(gathered.hosts, gathered.duration_ms);
        let baseline = Baseline::capture(&name, &now(), &report).map_err(failure)?;
        let path = baselines::save(&directory, &name, &baseline.to_json(), overwrite && unreached.is_none());
        let path = path.map_err(|error| match (error, unreached) {
            (Error::Exists, Some(cause)) => {
                let message = format!("no host was reached, so the baseline {name} was kept: {}", cause.message);
                failure(ErrorInfo { message, ..cause })
            }
            (error, _) => not_saved(&directory, &name, error),
        })?;
        Ok(Findings::of(baseline.saved(&path.display().to_string())))
    };
    surveyor.run(fleet, plan, InspectPlan::script, conclude).await
}

#[derive(Deserialize, JsonSchema)]
pub struct CompareArguments {
    name: String,
    /// Default as captured
    profile: Option<String>,
    #[schemars(extend("enum" = TEXT_OR_JSON))]
    format: Option<Format>,
    #[serde(flatten)]
    visit: VisitArguments,
}

pub async fn compare(context: Context, arguments: CompareArguments) -> Result<Reply, Failure> {
    let CompareArguments { name, profile, format, visit } = arguments;
    validate_name(&name).map_err(failure)?;
    let directory = context.config().baselines_dir.clone();
    let surveyor = Surveyor::new(context, "bld", format!("baseline_compare {name}"), format);
    let load = move || baselines::load(&directory, &name).map_err(|error| not_loaded(&directory, &name, error));
    let baseline = blocking::run(move |_| load()).await?;
    let profiles = match profile.filter(|profile| !profile.trim().is_empty()) {
        Some(profile) => Profiles::parse([profile]),
        None => baseline.profiles(),
    };
    let profiles = profiles.map_err(failure)?;
    let fleet = Fleet::of(&surveyor.context, baseline.targets(), visit)?;
    let plan = surveyor.plan(|gate| InspectPlan::new(profiles, fleet.len(), gate)).await?;
    let conclude = move |plan: InspectPlan, gathered: Gathered<_>| {
        Ok(Findings::of(baseline.drift(&plan.report(gathered.hosts, gathered.duration_ms), &now())))
    };
    surveyor.run(fleet, plan, InspectPlan::script, conclude).await
}

/// The first host's error, if every host has one.
fn why_none_was_reached<T>(hosts: &[Host<T>]) -> Option<ErrorInfo> {
    let first = hosts.first()?.result.as_ref().err()?;
    hosts.iter().all(|host| host.result.is_err()).then(|| first.clone())
}

fn not_saved(directory: &Path, name: &str, error: Error) -> Failure {
    match error {
        Error::Exists => Failure::new(Code::InvalidArgument, format!("the baseline {name} already exists"))
            .next("choose another name, or pass overwrite:true to replace it"),
        _ => {
            Failure::new(Code::Failed, format!("the baseline {name} was not saved in {}: {error}", directory.display()))
        }
    }
}

fn not_loaded(directory: &Path, name: &str, error: Error) -> Failure {
    let mut names = baselines::names(directory);
    if names.len() > MAX_NAMES_LISTED {
        let more = names.split_off(MAX_NAMES_LISTED).len();
        names.push(format!("and {more} more"));
    }
    let message = match error {
        Error::Missing if names.is_empty() => format!("there is no baseline {name}; none has been captured"),
        Error::Missing => format!("there is no baseline {name}; known: {}", names.join(", ")),
        _ => format!("the baseline {name} in {} cannot be read: {error}", directory.display()),
    };
    Failure::new(Code::UnknownBaseline, message)
}
