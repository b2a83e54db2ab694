//! Working out what a change does on each host, before anything is changed.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use castellan_actors::{Code, Failure, Place, PlanKind, ShellChoice, Step, Task, Visit};
use castellan_policy::change::{Proposal, ProposedHost, Purpose};
use castellan_policy::files::{Content, Inspection};
use castellan_system::lock;
use encoding_rs::Encoding;
use futures::{StreamExt, stream};

use super::planner::Planner;
pub use super::record::Settings;
use super::record::{HostRecord, identity};
use super::shell::HostShell;
use super::step::PlannedStep;
use super::{Caller, Journal};
use crate::store::changes::new_change_id;

/// Each may be sending a file of some megabytes.
pub(super) const HOSTS_AT_ONCE: usize = 32;
const LOGINS_AT_ONCE: usize = 128;
/// Of all distinct file contents that a plan holds.
const MAX_PLAN_BYTES: usize = 256 << 20;
/// Of all distinct diffs of a plan. Further ones are given as counts of lines.
const MAX_DIFF_BYTES: usize = 256 << 10;

/// A step as the caller gave it.
#[derive(Clone)]
pub enum Wanted {
    File {
        path: String,
        content: NewContent,
        mode: Option<u32>,
        validate: Option<String>,
        encoding: Option<&'static Encoding>,
    },
    Run {
        command: String,
        undo: Option<String>,
        seconds: u64,
    },
}

#[derive(Clone)]
pub enum NewContent {
    Edited { old: String, new: String, all: bool },
    Written(String),
    Copied(PathBuf, Content),
    Removed,
}

pub struct Plan {
    pub(super) id: String,
    pub(super) settings: Settings,
    /// In the order asked.
    pub(super) hosts: Vec<(String, Planned)>,
    /// The change that this one takes back.
    pub(super) original: Option<Journal>,
}

pub(super) enum Planned {
    Ready(Box<PlannedHost>),
    /// It is the same machine as the host at this place in the plan.
    SameAs(usize),
    /// The change that is to be undone has left nothing there that can be taken back. With notes on the rest.
    NothingToDo(Vec<String>),
    Refused(Failure),
}

pub(super) struct PlannedHost {
    pub record: HostRecord,
    pub place: Place,
    pub steps: Vec<PlannedStep>,
    pub notes: Vec<String>,
}

/// Holds each distinct content once, however many hosts have it.
#[derive(Default)]
pub(super) struct Shared {
    contents: Mutex<HashMap<Content, Arc<[u8]>>>,
}

impl Plan {
    pub async fn new(caller: &Caller, hosts: Vec<(String, Visit)>, steps: &[Wanted], settings: Settings) -> Self {
        let (id, shared) = (new_change_id(), Shared::default());
        let places = enter(caller, &id, hosts.iter().map(|(_, visit)| visit.clone()).collect()).await;
        let planning = Vec::from_iter(hosts.iter().enumerate().map(|(index, (name, visit))| {
            let (places, shared, tag) = (&places, &shared, format!("{id}-{index}"));
            async move {
                let place = places[index].clone()?;
                let is_same =
                    |other: &Result<Place, _>| other.as_ref().is_ok_and(|other| other.is_same_machine(&place));
                if let Some(earlier) = places[..index].iter().position(is_same) {
                    return Ok(Planned::SameAs(earlier));
                }
                let shell = HostShell::new(caller, visit.clone());
                let planned = Planner::new(shell, &place.cwd, shared).steps(steps, &tag).await?;
                Ok(Planned::Ready(Box::new(PlannedHost::new(name, visit, place, planned))))
            }
        }));
        let planned: Vec<Result<Planned, Failure>> = stream::iter(planning).buffered(HOSTS_AT_ONCE).collect().await;
        let planned = planned.into_iter().map(|planned| planned.unwrap_or_else(Planned::Refused));
        let hosts = hosts.iter().map(|(name, _)| name.clone()).zip(planned).collect();
        Self { id, settings, hosts, original: None }.with_diffs_in_limit()
    }

    pub(super) fn ready(&self) -> impl Iterator<Item = &PlannedHost> {
        self.hosts
            .iter()
            .filter_map(|(_, planned)| if let Planned::Ready(host) = planned { Some(&**host) } else { None })
    }

    /// The hosts that have something to do, in the order of the waves.
    pub(super) fn to_change(&self) -> Vec<&PlannedHost> {
        self.ready().filter(|host| !host.record.changes_nothing()).collect()
    }

    pub(super) fn proposal(&self) -> Proposal {
        let hosts = Vec::from_iter(self.to_change().into_iter().map(|host| ProposedHost {
            host: host.place.host.clone(),
            cwd: host.record.cwd.clone(),
            steps: host.steps.iter().map(|step| step.shown.clone()).collect(),
        }));
        Proposal {
            purpose: self
                .original
                .as_ref()
                .map_or(Purpose::Change, |original| Purpose::Undo(original.record.id.clone())),
            waves: self.settings.wave_sizes(hosts.len()),
            hosts,
            check: self.settings.check.clone(),
            rolls_back: self.settings.rolls_back,
            revert_after: self.settings.revert_after,
        }
    }

    pub(super) fn with_diffs_in_limit(mut self) -> Self {
        let (mut distinct, mut bytes) = (HashSet::<Arc<str>>::new(), 0);
        for (_, planned) in &mut self.hosts {
            let Planned::Ready(host) = planned else { continue };
            for file in host.steps.iter_mut().filter_map(PlannedStep::shown_file) {
                let Some(diff) = file.diff.take() else { continue };
                if !distinct.contains(&diff) && bytes + diff.len() <= MAX_DIFF_BYTES {
                    bytes += diff.len();
                    distinct.insert(diff.clone());
                }
                file.diff = distinct.get(&diff).cloned();
                let [added, removed] =
                    ['+', '-'].map(|sign| diff.lines().filter(|line| line.starts_with(sign)).count());
                let counts = format!("the diff is too large to show: {added} lines added, {removed} removed");
                file.details.extend(file.diff.is_none().then_some(counts));
            }
        }
        self
    }
}

impl PlannedHost {
    pub fn new(name: &str, visit: &Visit, place: Place, steps: Vec<PlannedStep>) -> Self {
        let Visit { target, account, run_as, .. } = visit.clone();
        let record = HostRecord {
            name: name.to_owned(),
            target,
            account,
            run_as,
            cwd: place.cwd.clone(),
            identity: identity(&place),
            undoes: None,
            steps: steps.iter().map(|step| step.record.clone()).collect(),
        };
        Self { record, place, steps, notes: Vec::new() }
    }
}

pub(super) async fn enter(caller: &Caller, id: &str, visits: Vec<Visit>) -> Vec<Result<Place, Failure>> {
    let tasks = visits.into_iter().map(|visit| Task { shell: ShellChoice::Kept(visit), steps: vec![Step::Enter] });
    let kind = PlanKind::Wave { id: id.to_owned(), concurrency: LOGINS_AT_ONCE };
    let underway = caller.conversation.start(&caller.call, castellan_actors::Plan::new(kind, tasks.collect())).await;
    let mut places = Vec::new();
    for job in underway.jobs() {
        places.push(job.ended().await.into_place());
    }
    places
}

pub fn in_step(failure: Failure, step: usize, steps: usize) -> Failure {
    if steps > 1 { Failure { message: format!("step {}: {}", step + 1, failure.message), ..failure } } else { failure }
}

impl Shared {
    pub fn keep(&self, bytes: Vec<u8>) -> Result<(Content, Arc<[u8]>), Failure> {
        let (content, mut contents) = (Content::of(&bytes), lock(&self.contents));
        let held: usize = contents.values().map(|bytes| bytes.len()).sum();
        if !contents.contains_key(&content) && held + bytes.len() > MAX_PLAN_BYTES {
            let message = format!("the files of this change come to more than {} MiB", MAX_PLAN_BYTES >> 20);
            return Err(Failure::new(Code::FileUnusable, message).next("change fewer hosts at a time"));
        }
        Ok((content, contents.entry(content).or_insert_with(|| bytes.into()).clone()))
    }

    pub fn keep_old(&self, found: &mut Inspection) -> Result<Option<Arc<[u8]>>, Failure> {
        Ok(found.bytes.take().map(|bytes| self.keep(bytes)).transpose()?.map(|(_, bytes)| bytes))
    }
}
