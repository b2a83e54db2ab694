//! The two inquiries about a baseline: saving one, and finding drift from it.

use std::path::{Path, PathBuf};

use castellan_actors::{Code, Failure};
use castellan_facts::baseline::{Baseline, CaptureReport, DriftReport, validate_name};
use castellan_facts::inspect::{InspectPlan, Inspection};
use castellan_facts::{ErrorInfo, Host, Profiles};
use castellan_system::blocking;

use super::inquiry::{Gathered, Inquiry};
use super::{Surveyor, failure, now};
use crate::store::baselines::{self, Error};
use crate::tools::Context;

const MAX_NAMES_LISTED: usize = 50;

/// A name under which a baseline may be saved.
pub struct NewBaseline {
    directory: PathBuf,
    name: String,
    overwrite: bool,
    pub run_as: Option<String>,
}

impl NewBaseline {
    pub async fn named(context: &Context, name: &str, overwrite: bool) -> Result<Self, Failure> {
        validate_name(name).map_err(failure)?;
        let new =
            Self { directory: context.config().baselines_dir.clone(), name: name.to_owned(), overwrite, run_as: None };
        // This only avoids a useless survey. Saving checks again, atomically.
        blocking::run(move |_| match !overwrite && baselines::exists(&new.directory, &new.name) {
            true => Err(not_saved(&new.directory, &new.name, Error::Exists)),
            false => Ok(new),
        })
        .await
    }
}

pub async fn load_baseline(context: &Context, name: &str) -> Result<Baseline, Failure> {
    validate_name(name).map_err(failure)?;
    let (directory, name) = (context.config().baselines_dir.clone(), name.to_owned());
    blocking::run(move |_| baselines::load(&directory, &name).map_err(|error| not_loaded(&directory, &name, error)))
        .await
}

impl Surveyor {
    pub async fn capture(&self, new: NewBaseline, profiles: Profiles, hosts: usize) -> Result<Capture, Failure> {
        Ok(Capture { plan: self.inspection(profiles, hosts).await?, new })
    }

    /// Without `profiles`, it checks those that the baseline was captured with.
    pub async fn drift(&self, baseline: Baseline, profiles: Option<Profiles>, hosts: usize) -> Result<Drift, Failure> {
        let profiles = profiles.map_or_else(|| baseline.profiles(), Ok).map_err(failure)?;
        Ok(Drift { plan: self.inspection(profiles, hosts).await?, baseline })
    }
}

pub struct Capture {
    plan: InspectPlan,
    new: NewBaseline,
}

impl Inquiry for Capture {
    type Script = Inspection;
    type Report = CaptureReport;

    fn script(&self) -> Inspection {
        self.plan.script()
    }

    fn conclude(self, gathered: Gathered<Self>) -> Result<CaptureReport, Failure> {
        let NewBaseline { directory, name, overwrite, run_as } = self.new;
        if gathered.stopped {
            let message = format!("the capture was stopped, so nothing was saved as {name}");
            return Err(Failure::new(Code::CommandInterrupted, message));
        }
        let unreached = why_none_was_reached(&gathered.hosts);
        let report = self.plan.report(gathered.hosts, gathered.duration_ms);
        let mut baseline = Baseline::capture(&name, &now(), &report).map_err(failure)?;
        baseline.run_as = run_as;
        let path = baselines::save(&directory, &name, &baseline.to_json(), overwrite && unreached.is_none());
        let path = path.map_err(|error| match (error, unreached) {
            (Error::Exists, Some(cause)) => {
                let message = format!("no host was reached, so the baseline {name} was kept: {}", cause.message);
                failure(ErrorInfo { message, ..cause })
            }
            (error, _) => not_saved(&directory, &name, error),
        })?;
        Ok(baseline.saved(&path.display().to_string()))
    }
}

pub struct Drift {
    plan: InspectPlan,
    baseline: Baseline,
}

impl Inquiry for Drift {
    type Script = Inspection;
    type Report = DriftReport;

    fn script(&self) -> Inspection {
        self.plan.script()
    }

    fn conclude(self, gathered: Gathered<Self>) -> Result<DriftReport, Failure> {
        Ok(self.baseline.drift(&self.plan.report(gathered.hosts, gathered.duration_ms), &now()))
    }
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
