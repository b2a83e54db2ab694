//! The socket's messages, and the state that they and the routes carry.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use castellan_actors::mirror::{ShellState, TerminalRecord};
use castellan_actors::{JobState, PendingApproval, Supervision};
use castellan_facts::topology::Graph;
use castellan_policy::PermissionMode;
use castellan_transport::asking::OpenQuestion;
use serde::{Deserialize, Serialize};

use super::AuditLoss;
use crate::console::keys::Role;

/// The page's only message. Send it once, after `hello`; terminal events start to flow then.
#[derive(Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(tag = "type", rename_all = "camelCase")]
pub enum ClientMessage {
    /// The last `seq` seen of each conversation. Send none if `hello.access.bootId` is new.
    Resume { cursors: HashMap<String, u64> },
}

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum ListingHealth {
    #[serde(rename = "ok")]
    Ok,
    AssetListEmpty,
    AssetCaptureIncomplete,
}

wire_types! {
    /// `hello` comes first. Each state message then comes once, and again whole whenever it changes.
    #[serde(tag = "type", rename_all_fields = "camelCase")]
    pub enum ServerMessage {
        Hello { access: Access },
        Terminal {
            session_id: String,
            /// The events between the cursor and the first of `events` that are no longer kept.
            gap: u64,
            events: Vec<Arc<TerminalRecord>>,
        },
        CommandEnded { command: Arc<castellan_actors::CommandEnd> },
        Sessions { sessions: Vec<Session> },
        Jobs { jobs: Vec<Job> },
        Running { running: Vec<super::RunningRequest> },
        Approvals { approvals: Vec<PendingApproval> },
        Questions { questions: Vec<OpenQuestion> },
        AuditLoss { audit_loss: AuditLoss },
        Supervision { supervision: Supervision },
        Instances { instances: Instances },
        Changed { topic: Topic },
    }

    /// What to fetch again if it is on screen. `audit` covers stats too, and `rules` covers grants, assets and settings.
    /// After a reconnect, assume that all changed.
    #[derive(Clone, Copy)]
    pub enum Topic { Audit, Assets, Topology, Settings, Agents, Board, Changes, Rules }

    pub struct Access {
        pub role: Role,
        /// Under whose name an operator's decisions are recorded.
        pub person: Option<String>,
        /// When the token stops working; null for never.
        pub expires_at: Option<String>,
        pub pid: u32,
        /// New for every process. When it changes, drop all cursors and mirrored text.
        pub boot_id: String,
        pub version: &'static str,
        pub demo: bool,
        pub permission_mode: PermissionMode,
        /// `host:port` of the bastion.
        pub gateway: Option<String>,
        /// An IANA name for showing times, or `local`.
        pub time_zone: String,
        /// Lines that a terminal should keep.
        pub scrollback: usize,
        /// What a person runs to get the operator link.
        pub operator_command: String,
    }

    pub struct Rules {
        /// Of a host that no policy names.
        pub mode: PermissionMode,
        pub source: String,
        pub policies: usize,
        /// Why the files and the rules in force differ.
        pub problems: Vec<String>,
    }

    pub struct Instances {
        pub self_pid: u32,
        pub self_port: u16,
        #[cfg_attr(test, ts(type = "Instance['role']"))]
        pub self_role: &'static str,
        /// The one that answered comes first.
        pub instances: Vec<Instance>,
    }

    /// As it describes itself. It may be of another release.
    pub struct Instance {
        pub pid: u32,
        pub boot_id: String,
        pub port: u16,
        #[cfg_attr(test, ts(type = "'owner' | 'follower'"))]
        pub role: String,
        pub started_at: String,
        pub age_ms: i64,
        #[serde(rename = "self")]
        pub is_self: bool,
        #[serde(flatten)]
        pub summary: Summary,
        /// True: reach it with `inst=`. False (`stableUrl: false`): only a plain link to `url`, with no token.
        pub relayed: bool,
        pub url: String,
    }

    /// Instances also tell each other this, and write it in their discovery files.
    #[derive(Debug, Clone, Default, PartialEq, Deserialize)]
    #[serde(default)]
    pub struct Summary {
        #[cfg_attr(test, ts(as = "ShellState"))]
        pub state: String,
        pub target: Option<String>,
        /// The name of its MCP client, and of the folder that it was started in.
        pub client: Option<String>,
        pub folder: Option<String>,
        pub sessions: usize,
        /// Approvals and logins' questions that wait there.
        pub approvals: usize,
    }

    /// One conversation.
    pub struct Session {
        pub id: String,
        pub conversation: castellan_audit::history::EntryConversation,
        pub started_at: String,
        pub status: SessionStatus,
        pub last_used_at: String,
        pub last_seq: u64,
    }

    pub struct SessionStatus {
        pub state: ShellState,
        pub target: Option<String>,
        pub hostname: Option<String>,
        pub user: Option<String>,
        pub pwd: Option<String>,
        pub reconnect_count: u64,
        /// A command, job or survey is at work, so Interrupt has something to stop.
        pub busy: bool,
    }

    pub struct Terminals { pub sessions: Vec<SessionWithEvents> }

    pub struct SessionWithEvents {
        #[serde(flatten)]
        pub session: Session,
        pub events: Vec<Arc<TerminalRecord>>,
    }

    pub struct Job {
        pub id: String,
        pub session_id: String,
        pub state: JobState,
        pub target: String,
        pub hostname: Option<String>,
        pub command: String,
        /// The passing of time is not pushed: count from here while the job runs.
        pub started_at: String,
        pub elapsed_ms: u64,
        pub bytes: u64,
        pub exit_code: Option<i32>,
        /// The last 400 characters of output.
        pub tail: String,
    }

    pub struct Interrupted { pub interrupted: bool, pub verified: bool, pub jobs_stopped: usize }

    pub struct Closed { pub closed: usize }

    pub struct JobStopped { pub stopped: bool, pub state: JobState }

    /// The last listing, whole.
    pub struct Assets {
        /// Null before the first listing.
        pub updated_at: Option<String>,
        pub origin: Origin,
        pub filter: (),
        pub group: (),
        pub reported_total: Option<usize>,
        pub health: Option<ListingHealth>,
        pub assets: Vec<Asset>,
        pub baselines: Vec<String>,
        /// From the last topology, by target: an asset's name or address.
        pub roles: BTreeMap<String, Vec<String>>,
    }

    pub struct Asset {
        pub name: String,
        pub ip: String,
        pub platform: Option<String>,
        pub node: Option<String>,
        pub comment: Option<String>,
        /// Reached in the last 30 minutes, and at the last attempt.
        pub active: bool,
        /// The last attempt failed to reach it.
        pub unreachable: bool,
        pub last_contact_at: Option<String>,
        pub mode: PermissionMode,
        pub mode_source: String,
    }

    /// Where a listing or a topology came from.
    #[derive(Default)]
    pub struct Origin {
        /// This process has none of its own, so it shows the one kept for its login.
        pub restored: bool,
        /// Why the kept one cannot be read.
        pub problem: Option<String>,
    }

    #[derive(Default)]
    pub struct Topology<'a> {
        /// Null before the first survey.
        pub updated_at: Option<String>,
        pub origin: Origin,
        pub group: Option<String>,
        pub targets: Vec<String>,
        #[serde(flatten)]
        pub graph: Graph<'a>,
    }
}
