//! What is kept of a change: its plan, which never alters, and the entries that say how far it has got.

use castellan_actors::{Place, Visit};
use castellan_policy::files::{Attributes, FileWrite, State};
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Record {
    pub id: String,
    /// In seconds since 1970.
    pub began_at: i64,
    /// Both redacted.
    pub reason: Option<String>,
    pub description: String,
    /// The change that this one takes back.
    pub undoes: Option<String>,
    /// For the names of its backups.
    pub salt: String,
    pub settings: Settings,
    pub hosts: Vec<HostRecord>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Settings {
    pub check: Option<String>,
    pub check_seconds: u64,
    /// The last repeats. Without any, one host and then a quarter at a time.
    pub waves: Vec<usize>,
    pub rolls_back: bool,
    pub revert_after: Option<u64>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct HostRecord {
    /// As the caller named it.
    pub name: String,
    pub target: String,
    pub account: Option<String>,
    pub run_as: Option<String>,
    pub cwd: String,
    /// What its shell confirmed, as [`identity`] writes it.
    pub identity: String,
    /// Its number in the change that this one takes back.
    pub undoes: Option<usize>,
    pub steps: Vec<StepRecord>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct StepRecord {
    /// The number of the step that it takes back.
    pub undoes: Option<usize>,
    pub action: Action,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Action {
    File(Box<FileRecord>),
    Run { command: String, undo: Option<String>, seconds: u64 },
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct FileRecord {
    pub path: String,
    /// Names its draft on the host.
    pub tag: String,
    pub before: State,
    pub after: State,
    pub old_attributes: Attributes,
    /// Only those that the step sets.
    pub new_attributes: Attributes,
    pub is_text: bool,
    /// The one that the caller named.
    pub encoding: Option<String>,
    pub in_place: bool,
    pub drafts_beside: bool,
    pub new_folders: usize,
}

/// A line of the journal. Hosts and steps go by their numbers in the plan, from 0.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(tag = "entry", rename_all = "camelCase")]
pub enum Entry {
    Step {
        host: usize,
        step: usize,
        state: StepState,
    },
    Undo {
        host: usize,
        step: usize,
        state: StepState,
    },
    /// How many folders a step makes, where an earlier command may have made some since the plan.
    Folders {
        host: usize,
        step: usize,
        count: usize,
    },
    /// Whether the host may have a timer, or its folder.
    Timer {
        host: usize,
        present: bool,
    },
    Stage {
        host: usize,
        stage: Stage,
    },
    Outcome {
        host: usize,
        outcome: Outcome,
        code: Option<String>,
    },
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum StepState {
    #[default]
    NotDone,
    /// It may or may not have been done.
    Started,
    /// The file is as it was, and a draft may be left.
    Abandoned,
    Done,
    /// The command ran and failed, or the file was left half written.
    Failed,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
#[cfg_attr(test, derive(ts_rs::TS), ts(rename = "ChangeStage"))]
pub enum Stage {
    #[default]
    Waiting,
    Applying,
    Checking,
    /// Logging in anew, to cancel its timer.
    Confirming,
    RollingBack,
    Ended,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
#[cfg_attr(test, derive(ts_rs::TS), ts(rename = "ChangeOutcome"))]
pub enum Outcome {
    Unknown,
    Failed,
    RolledBack,
    Untouched,
    Applied,
    Unchanged,
}

/// What the entries say of one host.
#[derive(Debug, Clone, Default)]
pub struct Progress {
    pub steps: Vec<StepProgress>,
    pub has_timer: bool,
    pub stage: Stage,
    pub outcome: Option<Outcome>,
    pub code: Option<String>,
}

#[derive(Debug, Clone, Copy, Default)]
pub struct StepProgress {
    pub state: StepState,
    pub undo: StepState,
    /// In place of the plan's.
    pub new_folders: Option<usize>,
}

/// Why a file's draft is written.
#[derive(Clone, Copy)]
pub enum Direction {
    Back,
    ByTimer,
}

pub fn identity(place: &Place) -> String {
    format!("{} on {}, hostname {}", place.host.user, place.host, place.host.hostname)
}

impl Record {
    pub fn progress(&self, entries: impl IntoIterator<Item = Entry>) -> Vec<Progress> {
        let not_begun = |host: &HostRecord| Progress {
            steps: vec![StepProgress::default(); host.steps.len()],
            ..Progress::default()
        };
        let mut hosts: Vec<Progress> = self.hosts.iter().map(not_begun).collect();
        entries.into_iter().for_each(|entry| entry.apply_to(&mut hosts));
        hosts
    }
}

impl Settings {
    /// All hosts of a wave have a shell open, and there are 128 of those.
    pub const MAX_WAVE: usize = 100;

    /// How many of `hosts` each wave has.
    pub fn wave_sizes(&self, hosts: usize) -> Vec<usize> {
        let usual = [1, hosts.div_ceil(4).min(32)];
        let wanted = if self.waves.is_empty() { &usual[..] } else { &self.waves };
        let sizes = wanted.iter().chain(wanted.last().into_iter().cycle());
        let take = |left: &mut usize, size: &usize| {
            Some((*size).clamp(1, Self::MAX_WAVE).min(*left)).inspect(|size| *left -= size)
        };
        sizes.scan(hosts, take).take_while(|size| *size > 0).collect()
    }
}

impl HostRecord {
    pub fn visit(&self) -> Visit {
        Visit { target: self.target.clone(), account: self.account.clone(), run_as: self.run_as.clone(), cwd: None }
    }

    pub fn files(&self) -> impl DoubleEndedIterator<Item = (usize, &FileRecord)> {
        let steps = self.steps.iter().enumerate();
        steps.filter_map(
            |(index, step)| if let Action::File(file) = &step.action { Some((index, &**file)) } else { None },
        )
    }

    /// The first step on each file, which knows what the file was before the change.
    pub fn first_steps(&self) -> Vec<(usize, &FileRecord)> {
        let writes = || self.files().filter(|(_, file)| !file.changes_nothing());
        writes().filter(|(index, file)| !writes().any(|(other, one)| other < *index && one.path == file.path)).collect()
    }

    pub fn changes_nothing(&self) -> bool {
        self.steps.iter().all(|step| matches!(&step.action, Action::File(file) if file.changes_nothing()))
    }
}

impl FileRecord {
    pub fn changes_nothing(&self) -> bool {
        self.before == self.after && self.new_attributes == Attributes::default()
    }

    pub fn write(&self, takes_back: bool) -> FileWrite {
        FileWrite {
            path: self.path.clone(),
            tag: self.tag.clone(),
            from: vec![self.before.clone()],
            to: self.after.clone(),
            attributes: self.new_attributes.clone(),
            in_place: self.in_place,
            drafts_beside: self.drafts_beside,
            new_folders: self.new_folders,
            removes_own: takes_back,
        }
    }

    /// The write that gives the file its old content again. A timer's draft is made before the file's folder is.
    pub fn reversed(&self, direction: Direction) -> FileWrite {
        let (suffix, drafts_beside) = match direction {
            Direction::Back => ("back", self.drafts_beside),
            Direction::ByTimer => ("timer", self.drafts_beside && self.before != State::Absent),
        };
        let Attributes { mode, owner, .. } = self.old_attributes;
        FileWrite {
            tag: format!("{}-{suffix}", self.tag),
            from: vec![self.after.clone()],
            to: self.before.clone(),
            attributes: Attributes { mode, owner, ..Attributes::default() },
            drafts_beside,
            ..self.write(true)
        }
    }
}

impl StepState {
    /// Whether the host may be any different for it.
    pub fn may_have_acted(self) -> bool {
        matches!(self, Self::Started | Self::Done | Self::Failed)
    }

    /// For a step on a file.
    pub fn may_have_left_draft(self) -> bool {
        matches!(self, Self::Started | Self::Abandoned)
    }
}

impl StepProgress {
    /// It may have acted, and has not been taken back.
    pub fn may_stand(self) -> bool {
        self.state.may_have_acted() && self.undo != StepState::Done
    }
}

impl Progress {
    pub fn of_step(&self, step: usize) -> StepProgress {
        self.steps.get(step).copied().unwrap_or_default()
    }

    pub fn may_have_undone(&self) -> bool {
        self.steps.iter().any(|step| step.undo.may_have_acted())
    }

    pub fn is_touched(&self) -> bool {
        self.steps.iter().any(|step| step.state.may_have_acted())
    }

    /// For a host that has had all that can be taken back.
    pub fn outcome_once_undone(&self) -> Outcome {
        let has = |state| self.steps.iter().any(|step| step.undo == state);
        match (has(StepState::Started), has(StepState::Failed)) {
            (true, _) => Outcome::Unknown,
            (_, true) => Outcome::Failed,
            _ => Outcome::RolledBack,
        }
    }

    pub fn is_in_doubt(&self) -> bool {
        let is_in_doubt = |step: &StepProgress| match step.undo {
            StepState::Started => true,
            StepState::Done | StepState::Failed => false,
            StepState::NotDone | StepState::Abandoned => step.state == StepState::Started,
        };
        self.has_timer || self.steps.iter().any(is_in_doubt)
    }
}

impl Entry {
    /// Only what announces an action must reach the disk before it.
    pub fn is_durable(&self) -> bool {
        use StepState::Started;
        matches!(
            self,
            Self::Step { state: Started, .. } | Self::Undo { state: Started, .. } | Self::Timer { present: true, .. }
        )
    }

    pub fn apply_to(self, hosts: &mut [Progress]) {
        let (Self::Step { host, .. }
        | Self::Undo { host, .. }
        | Self::Folders { host, .. }
        | Self::Timer { host, .. }
        | Self::Stage { host, .. }
        | Self::Outcome { host, .. }) = self;
        let Some(host) = hosts.get_mut(host) else { return };
        match self {
            Self::Step { step, state, .. } => host.steps.get_mut(step).into_iter().for_each(|step| step.state = state),
            Self::Undo { step, state, .. } => {
                host.steps.get_mut(step).into_iter().for_each(|step| step.undo = state);
                host.outcome.take_if(|_| state == StepState::Started);
            }
            Self::Folders { step, count, .. } => {
                host.steps.get_mut(step).into_iter().for_each(|step| step.new_folders = Some(count))
            }
            Self::Timer { present, .. } => host.has_timer = present,
            Self::Stage { stage, .. } => (host.stage, host.outcome) = (stage, None),
            Self::Outcome { outcome, code, .. } => {
                (host.stage, host.outcome, host.code) = (Stage::Ended, Some(outcome), code)
            }
        }
    }
}
