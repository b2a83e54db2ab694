//! Working out what a change does on each host, before anything is changed.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use castellan_actors::{Code, Failure, Place, PlanKind, ShellChoice, Step, Task, Visit};
use castellan_edits::EditError;
use castellan_policy::change::{Proposal, ProposedHost, Purpose};
use castellan_policy::files::{Attributes, Content, Entry, Inspection, Look, State, with_path};
use castellan_policy::path::components;
use castellan_system::{blocking, lock};
use castellan_terminal::Charset;
use encoding_rs::Encoding;
use futures::{StreamExt, stream};

pub use super::record::Settings;
use super::record::{Action, HostRecord, identity};
use super::shell::HostShell;
use super::step::{Bytes, INLINE_BYTES, PlannedStep, Source, TEXT_BYTES, file_record, state_of};
use super::{Caller, Journal, local_files};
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
    /// The change that is to be undone has left nothing there.
    NothingToDo,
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
                let planned = Planner { shell, cwd: &place.cwd, shared, files: Vec::new() }.steps(steps, &tag).await?;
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
        let (mut distinct, mut bytes) = (std::collections::HashSet::<Arc<str>>::new(), 0);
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

/// Adds the diff, if both sides are at hand and are text.
pub(super) async fn add_diff(caller: &Caller, step: &mut PlannedStep, encoding: &'static Encoding) {
    let Action::File(file) = &step.record.action else { return };
    let side =
        |state: &State, bytes: Option<Arc<[u8]>>| if *state == State::Absent { Some(Arc::default()) } else { bytes };
    let new = if let Source::Memory(bytes) = &step.bytes.new { Some(bytes.clone()) } else { None };
    let (Some(old), Some(new)) = (side(&file.before, step.bytes.old.clone()), side(&file.after, new)) else { return };
    let redactor = caller.conversation.settings().redactor.clone();
    let diff =
        blocking::run_if_large(old.len() + new.len(), move |_| castellan_edits::diff(&old, &new, encoding, &redactor))
            .await;
    step.shown_file().into_iter().for_each(|file| file.diff = diff.as_deref().map(Arc::from));
}

/// Plans one host's steps in order.
struct Planner<'a> {
    shell: HostShell,
    cwd: &'a str,
    shared: &'a Shared,
    /// Each file as the steps so far leave it, with the path by which it was named.
    files: Vec<(String, Seen)>,
}

#[derive(Clone)]
struct Seen {
    found: Inspection,
    bytes: Option<Arc<[u8]>>,
    charset: Charset,
}

impl Planner<'_> {
    async fn steps(mut self, wanted: &[Wanted], tag: &str) -> Result<Vec<PlannedStep>, Failure> {
        let mut planned = Vec::new();
        for (number, step) in wanted.iter().enumerate() {
            let step = self.step(step, format!("{tag}-{number}")).await;
            planned.push(step.map_err(|failure| in_step(failure, number, wanted.len()))?);
        }
        Ok(planned)
    }

    async fn step(&mut self, wanted: &Wanted, tag: String) -> Result<PlannedStep, Failure> {
        let (path, content, mode, validate, encoding) = match wanted {
            Wanted::Run { command, undo, seconds } => {
                return Ok(PlannedStep::command(command, undo.as_deref(), *seconds));
            }
            Wanted::File { path, content, mode, validate, encoding } => (path, content, *mode, validate, *encoding),
        };
        let Seen { mut found, bytes: old, charset } = self.look(path, content).await?;
        let encoding = encoding.unwrap_or(charset.encoding());
        let (after, new) = self.new_content(content, &found, old.clone(), encoding).await?;
        let mut file = file_record(&found, after, Attributes { mode, ..Attributes::default() }, tag)?;
        file.is_text = matches!(content, NewContent::Edited { .. } | NewContent::Written(_));
        if validate.as_ref().is_some_and(|command| with_path(command, &file.path).is_none()) {
            let message = format!("{} has a name that is not safe inside the quotes of `validate`", file.path);
            return Err(Failure::new(Code::InvalidArgument, message).next("write `validate` without quotes"));
        }

        let left = if let Source::Memory(bytes) = &new { Some(bytes.clone()) } else { None };
        found.entry = Entry::Known(file.after.clone());
        found.attributes.mode = file.new_attributes.mode.or(found.attributes.mode);
        if file.before.content().is_none() {
            (found.access.writes_file, found.access.keeps_owner, found.access.has_other_names) = (true, true, false);
        }
        self.files.push((path.clone(), Seen { found, bytes: left, charset }));

        let is_copy = matches!(content, NewContent::Copied(..));
        let bytes = Bytes { old, new, may_be_typed: !is_copy, takes_unicode: charset.is_utf8(), is_copy };
        let mut step = PlannedStep::file(file, bytes);
        add_diff(&self.shell.caller, &mut step, encoding).await;
        if let Some(shown) = step.shown_file() {
            shown.link = self.link(path, &shown.path);
            shown.validate.clone_from(validate);
            if let NewContent::Copied(local, _) = content {
                shown.details.push(format!("from {} on this machine", local.display()));
            }
        }
        Ok(step)
    }

    /// The absolute form of `given`, if it is another path than the one that it leads to.
    fn link(&self, given: &str, resolved: &str) -> Option<String> {
        let whole = if given.starts_with(['/', '~']) { given.to_owned() } else { format!("{}/{given}", self.cwd) };
        let is_direct = match whole.strip_prefix('~') {
            Some(below_home) => components(resolved).ends_with(&components(below_home)),
            None => components(&whole) == components(resolved),
        };
        (!is_direct).then_some(whole)
    }

    async fn look(&self, path: &str, content: &NewContent) -> Result<Seen, Failure> {
        let planned = |is_it: &dyn Fn(&str, &Seen) -> bool| {
            self.files.iter().rev().find(|(given, seen)| is_it(given, seen)).map(|(_, seen)| seen.clone())
        };
        // Once a link is removed, its path no longer leads to its target.
        let removed = planned(&|given, seen| given == path && seen.found.entry == Entry::Known(State::Absent));
        let seen = match removed {
            Some(seen) => seen,
            None => {
                let look = match content {
                    NewContent::Edited { .. } | NewContent::Written(_) => Look::ToChange(TEXT_BYTES),
                    NewContent::Copied(..) => Look::ToChange(INLINE_BYTES),
                    NewContent::Removed => Look::ToRemove(INLINE_BYTES),
                };
                let (mut found, charset) = self.shell.inspect(path, look).await?;
                Seen { bytes: self.shared.keep_old(&mut found)?, found, charset }
            }
        };
        Ok(planned(&|_, earlier| earlier.found.path == seen.found.path).unwrap_or(seen))
    }

    async fn new_content(
        &self,
        content: &NewContent,
        found: &Inspection,
        old: Option<Arc<[u8]>>,
        encoding: &'static Encoding,
    ) -> Result<(State, Source), Failure> {
        let (path, before) = (&found.path, state_of(found)?);
        let redactor = self.shell.caller.conversation.settings().redactor.clone();
        let size = old.as_ref().map_or(0, |old| old.len());
        let made = match (content.clone(), old) {
            (NewContent::Removed, _) => return Ok((State::Absent, Source::Nothing)),
            (NewContent::Copied(local, content), _) if content.size > INLINE_BYTES => {
                return Ok((State::File(content), Source::Local(local)));
            }
            (NewContent::Copied(local, _), _) => {
                let unusable = |error| local_files::unusable(&local.to_string_lossy(), &error);
                Ok(tokio::fs::read(&local).await.map_err(unusable)?)
            }
            (NewContent::Edited { .. }, _) if before == State::Absent => {
                return Err(Failure::new(Code::FileNotFound, format!("{path} does not exist")));
            }
            (NewContent::Edited { .. }, None) => Err(EditError::TooLarge),
            (NewContent::Edited { old: wanted, new, all }, Some(old)) => {
                blocking::run_if_large(size, move |_| {
                    castellan_edits::replace(&old, encoding, &wanted, &new, all, &redactor)
                })
                .await
            }
            (NewContent::Written(text), old) => {
                let write = move || castellan_edits::overwrite(old.as_deref(), encoding, &text, &redactor);
                blocking::run(move |_| write()).await
            }
        };
        let (content, bytes) =
            self.shared.keep(made.map_err(|why| Failure::new(Code::EditRefused, format!("{path}: {why}")))?)?;
        Ok((State::File(content), Source::Memory(bytes)))
    }
}
