//! Who has just changed which host, and who has been told.

use std::time::Duration;

use castellan_policy::gate::Host;
use serde::{Deserialize, Serialize};

use super::context::quoted;
use super::{Time, shortened};

/// Past these limits, the oldest entry is dropped.
const MAX_CHANGES: usize = 2000;
const MAX_WARNINGS: usize = 2000;
const MAX_CHANGES_NAMED: usize = 3;
const MAX_TEXT_CHARS: usize = 300;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct HostBoard {
    /// Oldest first.
    pub changes: Vec<Change>,
    warnings: Vec<Warning>,
}

/// A host, whichever route, spelling or account led to it.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
pub struct Machine {
    name: String,
    address: String,
    hostname: String,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS), ts(rename = "HostChange"))]
pub struct Change {
    pub id: String,
    /// Equal only for the same conversation, in any process.
    pub conversation: String,
    /// The conversation, for a reader.
    pub who: String,
    pub host: Machine,
    pub account: String,
    /// Redacted.
    pub command: String,
    /// When it was sent, and later when it ended.
    pub at: Time,
}

/// The tool call that wants to make a change.
#[derive(Debug, Clone)]
pub struct Asking {
    /// The same for a repeated call.
    pub fingerprint: String,
    pub arrived: Time,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
struct Warning {
    conversation: String,
    host: Machine,
    /// The call that was refused, until the conversation has made a change there.
    call: Option<String>,
    /// The ids of the changes that it named.
    known: Vec<String>,
    at: Time,
}

#[derive(Debug, PartialEq, Eq)]
pub enum OthersChanges {
    Undisturbed,
    /// Others have made these changes, and the conversation has been told.
    Known(String),
    /// Others have made these changes, and this call is to be refused with them.
    News(String),
}

impl From<&Host> for Machine {
    fn from(host: &Host) -> Self {
        let [name, address, hostname] =
            [&host.name, &host.address, &host.hostname].map(|text| shortened(text, MAX_TEXT_CHARS));
        Self { name, address, hostname }
    }
}

impl Machine {
    /// Routes disagree about addresses, so what the shell calls itself decides. Clones that kept one hostname are
    /// therefore taken for one host, which costs a needless warning rather than a missing one.
    fn is(&self, other: &Self) -> bool {
        let is_telling = !matches!(self.hostname.split('.').next(), None | Some("" | "localhost" | "unknown"));
        let same_hostname = self.hostname.eq_ignore_ascii_case(&other.hostname);
        let same_address = self.address == other.address;
        (same_hostname && (is_telling || (same_address && !self.address.is_empty())))
            || (same_address && self.name == other.name)
    }
}

impl Change {
    fn describe(&self, now: Time) -> String {
        format!(
            "{} s ago ({}), {} sent {} to {} as {}",
            now.since(self.at).as_secs(),
            self.at,
            self.who,
            quoted(&self.command),
            quoted(&self.host.name),
            quoted(&self.account)
        )
    }
}

impl HostBoard {
    pub fn prune(&mut self, window: Duration, now: Time) {
        self.changes.retain(|change| now.since(change.at) < window);
        self.warnings.retain(|warning| now.since(warning.at) < window);
    }

    /// Whether `wanted` may go ahead. [`OthersChanges::News`] is remembered, so that the call's repetition may.
    pub fn consult(&mut self, wanted: &Change, asking: &Asking, now: Time) -> OthersChanges {
        let is_rival = |change: &&Change| change.conversation != wanted.conversation && change.host.is(&wanted.host);
        let rivals: Vec<&Change> = self.changes.iter().rev().filter(is_rival).collect();
        let Some(latest) = rivals.first() else { return OthersChanges::Undisturbed };
        let mut named: Vec<String> = rivals.iter().take(MAX_CHANGES_NAMED).map(|change| change.describe(now)).collect();
        named.extend(
            (rivals.len() > MAX_CHANGES_NAMED).then(|| format!("and {} earlier", rivals.len() - MAX_CHANGES_NAMED)),
        );
        let named = named.join("; ");

        // A call that began before the warning, such as the rest of a batch, does not count as having seen it.
        let mut seen = self.warnings.iter().filter(|warning| warning.concerns(wanted) && warning.at < asking.arrived);
        if seen.any(|warning| warning.known.contains(&latest.id) || warning.call.as_ref() == Some(&asking.fingerprint))
        {
            return OthersChanges::Known(named);
        }
        let warning = Warning {
            conversation: wanted.conversation.clone(),
            host: wanted.host.clone(),
            call: Some(asking.fingerprint.clone()),
            known: rivals.iter().take(MAX_CHANGES_NAMED).map(|change| change.id.clone()).collect(),
            at: now,
        };
        push_within(&mut self.warnings, warning, MAX_WARNINGS);
        OthersChanges::News(named)
    }

    /// Adds a change, or moves it to its new time.
    pub fn post(&mut self, change: Change) {
        for warning in self.warnings.iter_mut().filter(|warning| warning.concerns(&change)) {
            warning.call = None;
        }
        self.retract(&change.id);
        let command = shortened(&change.command, MAX_TEXT_CHARS);
        push_within(&mut self.changes, Change { command, ..change }, MAX_CHANGES);
    }

    /// For a change that was never sent after all.
    pub fn retract(&mut self, id: &str) {
        self.changes.retain(|change| change.id != id);
    }
}

impl Warning {
    fn concerns(&self, change: &Change) -> bool {
        self.conversation == change.conversation && self.host.is(&change.host)
    }
}

fn push_within<T>(list: &mut Vec<T>, item: T, max: usize) {
    list.push(item);
    list.drain(..list.len().saturating_sub(max));
}
