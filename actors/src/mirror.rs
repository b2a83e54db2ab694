//! What a conversation's shells have shown, as a capped, numbered log. Readers keep their own place, so a slow one
//! stalls nobody. Text is cleaned and redacted before it gets here.

use std::collections::VecDeque;
use std::sync::Arc;

use jiff::Timestamp;
use serde::Serialize;
use tokio::sync::watch;

const MAX_EVENTS: usize = 20_000;
const MAX_BYTES: usize = 4 << 20;
/// About what a record takes in JSON besides its text.
const RECORD_OVERHEAD: usize = 100;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
pub enum ShellState {
    Disconnected,
    Connecting,
    JumpserverMenu,
    EnteringAsset,
    AssetShell,
    CommandRunning,
}

impl ShellState {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Disconnected => "DISCONNECTED",
            Self::Connecting => "CONNECTING",
            Self::JumpserverMenu => "JUMPSERVER_MENU",
            Self::EnteringAsset => "ENTERING_ASSET",
            Self::AssetShell => "ASSET_SHELL",
            Self::CommandRunning => "COMMAND_RUNNING",
        }
    }

    pub fn is_live(self) -> bool {
        !matches!(self, Self::Disconnected | Self::Connecting)
    }
}

#[derive(Debug, Clone, Serialize)]
#[serde(tag = "type", rename_all = "lowercase")]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
pub enum ShellEvent {
    Input { text: String },
    Output { text: String },
    State { from: ShellState, to: ShellState },
    Target { target: String, hostname: String },
    Error { message: String },
}

#[derive(Debug, Clone, Serialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS), ts(rename = "TerminalEvent"))]
pub struct TerminalRecord {
    pub seq: u64,
    #[serde(serialize_with = "as_text")]
    #[cfg_attr(feature = "typescript", ts(as = "String"))]
    pub timestamp: Timestamp,
    /// [`MAIN_SHELL`], a job's id, or a survey's id and target.
    pub shell: Arc<str>,
    #[serde(flatten)]
    pub event: ShellEvent,
}

pub const MAIN_SHELL: &str = "main";

fn as_text<S: serde::Serializer>(timestamp: &Timestamp, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(&format_args!("{timestamp:.3}"))
}

impl TerminalRecord {
    fn bytes(&self) -> usize {
        match &self.event {
            ShellEvent::Input { text } | ShellEvent::Output { text } | ShellEvent::Error { message: text } => {
                text.len()
            }
            ShellEvent::State { .. } | ShellEvent::Target { .. } => 0,
        }
    }
}

#[derive(Debug, Default)]
struct Log {
    records: VecDeque<Arc<TerminalRecord>>,
    bytes: usize,
    last_seq: u64,
}

#[derive(Debug, Clone, Default)]
pub struct Mirror(watch::Sender<Log>);

impl Mirror {
    pub(crate) fn publish(&self, shell: &Arc<str>, event: ShellEvent) {
        self.0.send_modify(|log| {
            log.last_seq += 1;
            let record = TerminalRecord { seq: log.last_seq, timestamp: Timestamp::now(), shell: shell.clone(), event };
            log.bytes += record.bytes();
            log.records.push_back(Arc::new(record));
            while log.records.len() > MAX_EVENTS || log.bytes > MAX_BYTES {
                log.bytes -= log.records.pop_front().map_or(0, |oldest| oldest.bytes());
            }
        });
    }

    /// The records after `seq` that are still kept, oldest first, and the newest number given out.
    pub fn since(&self, seq: u64) -> (Vec<Arc<TerminalRecord>>, u64) {
        let log = self.0.borrow();
        let first = log.records.partition_point(|record| record.seq <= seq);
        (log.records.range(first..).cloned().collect(), log.last_seq)
    }

    /// Like [`Self::since`], but ends with the record that brings the total to about `bytes` of JSON.
    pub fn page(&self, seq: u64, bytes: usize) -> Vec<Arc<TerminalRecord>> {
        let log = self.0.borrow();
        let first = log.records.partition_point(|record| record.seq <= seq);
        let mut total = 0;
        let fits = |record: &&Arc<TerminalRecord>| {
            let before = total;
            total += record.bytes() + RECORD_OVERHEAD;
            before < bytes
        };
        log.records.range(first..).take_while(fits).cloned().collect()
    }

    pub fn last_seq(&self) -> u64 {
        self.0.borrow().last_seq
    }

    /// Resolves once there is a record after `seq`.
    pub async fn changed(&self, seq: u64) {
        let _ = self.0.subscribe().wait_for(|log| log.last_seq > seq).await;
    }
}
