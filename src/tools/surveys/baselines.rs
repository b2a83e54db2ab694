//! The tools `baseline_capture` and `baseline_compare`.

use castellan_actors::Failure;
use castellan_facts::Profiles;
use schemars::JsonSchema;
use serde::Deserialize;

use super::answer::{Format, Presentation};
use super::drift::{NewBaseline, load_baseline};
use super::fleet::{Fleet, FleetArguments, VisitArguments};
use super::{Surveyor, TEXT_OR_JSON, failure};
use crate::tools::{Context, Reply};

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
    let profiles = Profiles::for_baseline(given(&profile).unwrap_or("full")).map_err(failure)?;
    let new = NewBaseline::named(&context, &name, overwrite == Some(true)).await?;
    let fleet = Fleet::chosen(&context, fleet).await?;
    let surveyor = Surveyor::new(context, "bl");
    let inquiry = surveyor.capture(new, profiles, fleet.len()).await?;
    let presentation = Presentation::new(format!("baseline_capture {name}"), None);
    surveyor.run(fleet, inquiry, Presentation { repeat_with: Some("overwrite:true"), ..presentation }).await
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
    let baseline = load_baseline(&context, &name).await?;
    let profiles = given(&profile).map(Profiles::for_baseline).transpose().map_err(failure)?;
    let fleet = Fleet::of(&context, baseline.targets(), visit)?;
    let surveyor = Surveyor::new(context, "bld");
    let inquiry = surveyor.drift(baseline, profiles, fleet.len()).await?;
    surveyor.run(fleet, inquiry, Presentation::new(format!("baseline_compare {name}"), format)).await
}

fn given(profile: &Option<String>) -> Option<&str> {
    profile.as_deref().filter(|profile| !profile.trim().is_empty())
}
