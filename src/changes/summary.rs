//! How a change stands, for people. Its texts are redacted.

use std::collections::BTreeMap;
use std::io;

use serde::Serialize;

pub use super::record::Stage;
use super::record::{Outcome, Progress, Record, StepState};
use crate::store::changes::ChangeStore;

const MAX_NAMED_HOSTS: usize = 5;

#[derive(Debug, Clone, Serialize)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(test, derive(ts_rs::TS), ts(rename = "Change"))]
pub struct Summary {
    pub id: String,
    /// In seconds since 1970.
    #[cfg_attr(test, ts(type = "number"))]
    pub began_at: i64,
    pub reason: Option<String>,
    /// A line for each distinct step.
    pub description: String,
    /// The change that this one takes back.
    pub undoes: Option<String>,
    pub state: ChangeState,
    pub hosts: Vec<HostSummary>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
#[cfg_attr(test, derive(ts_rs::TS))]
pub enum ChangeState {
    Running,
    /// Its process ended before it did.
    Unfinished,
    Ended,
}

#[derive(Debug, Clone, Serialize)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(test, derive(ts_rs::TS), ts(rename = "ChangeHost"))]
pub struct HostSummary {
    pub host: String,
    /// From 1.
    pub wave: usize,
    pub stage: Stage,
    pub steps_done: usize,
    pub steps: usize,
    /// Absent only while the change runs. A host that an `undo` has taken back is `rolled_back`.
    pub outcome: Option<Outcome>,
    /// Of its failure.
    pub code: Option<String>,
}

impl Summary {
    pub(super) fn new(record: &Record, progress: &[Progress], state: ChangeState) -> Self {
        let sizes = record.settings.wave_sizes(record.hosts.len());
        let waves = sizes.into_iter().zip(1..).flat_map(|(size, wave)| std::iter::repeat_n(wave, size));
        let hosts = record.hosts.iter().zip(progress).zip(waves).map(|((host, progress), wave)| {
            let otherwise =
                if progress.is_touched() || progress.has_timer { Outcome::Unknown } else { Outcome::Untouched };
            HostSummary {
                host: host.name.clone(),
                wave,
                stage: if state == ChangeState::Running { progress.stage } else { Stage::Ended },
                steps_done: progress.steps.iter().filter(|step| step.state == StepState::Done).count(),
                steps: host.steps.len(),
                outcome: progress.outcome.or((state != ChangeState::Running).then_some(otherwise)),
                code: progress.code.clone(),
            }
        });
        let Record { id, began_at, reason, description, undoes, .. } = record.clone();
        Self { id, began_at, reason, description, undoes, state, hosts: hosts.collect() }
    }

    /// Blocks.
    pub(super) fn read(store: &ChangeStore, id: &str) -> io::Result<Self> {
        let folder = store.open(id)?;
        let state = match (folder.is_running(), folder.has_ended()) {
            (_, true) => ChangeState::Ended,
            (true, false) => ChangeState::Running,
            (false, false) => ChangeState::Unfinished,
        };
        let record: Record = folder.plan()?;
        Ok(Self::new(&record, &record.progress(folder.entries()?), state))
    }

    /// Such as `unknown: web-2; applied: web-1`.
    pub fn brief(&self) -> String {
        let mut groups = BTreeMap::<_, Vec<&str>>::new();
        for host in &self.hosts {
            let word = host.outcome.map_or_else(|| host.stage.to_string(), |outcome| outcome.to_string());
            groups.entry((host.outcome, word)).or_default().push(&host.host);
        }
        let named = groups.into_iter().map(|((_, word), hosts)| match hosts.len() {
            0..=MAX_NAMED_HOSTS => format!("{word}: {}", hosts.join(", ")),
            count => format!("{word}: {count} hosts"),
        });
        named.collect::<Vec<_>>().join("; ")
    }

    pub(super) fn as_unfinished(&self) -> String {
        let (id, to_undo) = (&self.id, self.undoes.as_ref().unwrap_or(&self.id));
        let is_untouched = self.hosts.iter().all(|host| host.outcome == Some(Outcome::Untouched));
        // An undo that touched nothing has left the whole of the original change in place.
        let advice = match is_untouched && self.undoes.is_none() {
            true => format!("It changed nothing, and an `undo` of {to_undo} only ends this note"),
            false => format!("An `undo` of {to_undo} takes it back"),
        };
        format!("the change {id} was cut off, and will not resume ({}). {advice}", self.brief())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_note_on_a_change_that_was_cut_off_says_whether_anything_is_left_to_take_back() {
        let note = |undoes: Option<&str>, outcomes: [Outcome; 2]| {
            let host = |outcome| HostSummary {
                host: "web".to_owned(),
                wave: 1,
                stage: Stage::Ended,
                steps_done: 0,
                steps: 1,
                outcome: Some(outcome),
                code: None,
            };
            let (id, hosts, state) = ("chg_1".to_owned(), outcomes.map(host).to_vec(), ChangeState::Unfinished);
            let undoes = undoes.map(str::to_owned);
            Summary { id, began_at: 0, reason: None, description: String::new(), undoes, state, hosts }.as_unfinished()
        };
        assert!(note(None, [Outcome::Untouched; 2]).contains("It changed nothing"));
        assert!(note(None, [Outcome::Untouched, Outcome::Unknown]).ends_with("An `undo` of chg_1 takes it back"));
        assert!(note(Some("chg_0"), [Outcome::Untouched; 2]).ends_with("An `undo` of chg_0 takes it back"));
    }
}
