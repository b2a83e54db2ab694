//! The Agents tab.

use castellan_agents::autopilot::Notice;
use castellan_agents::board::hosts::Change;
use castellan_agents::board::{Note, Time};
use castellan_agents::{Delivery, Message, PermissionRequest, SessionRecord};

use crate::coordination::autopilot::Unavailable;

wire_types! {
    /// Follows the topic `agents`, as does `Conversation`.
    pub struct Roster {
        pub harnesses: Vec<String>,
        /// The newest 200 of `total`, and any other that is at work.
        pub sessions: Vec<SessionRecord>,
        pub total: usize,
        pub failures: Vec<HarnessFailure>,
    }

    pub struct HarnessFailure { pub harness: String, pub message: String }

    pub struct Conversation {
        pub harness: String,
        pub id: String,
        pub messages: Vec<Message>,
        /// Earlier messages are left out.
        pub partial: bool,
        /// It was stopped, and takes nothing from agents or autopilot until a person writes to it.
        pub held: bool,
        /// The oldest request that is waiting.
        pub permission: Option<PermissionRequest>,
        /// Why the messages could not be read.
        pub problem: Option<String>,
    }

    /// Follows the topic `board`.
    pub struct Board {
        pub notes: Vec<Note>,
        /// Sessions whose hooks have reported lately.
        pub seats: Vec<Participant>,
        /// Newest first.
        pub host_changes: Vec<Change>,
        /// Stores that cannot be read.
        pub problems: Vec<String>,
        pub autopilot: AutopilotState,
    }

    pub struct Participant { pub session_id: String, pub harness: Option<String>, pub cwd: String, pub last_seen: Time }

    pub struct AutopilotState {
        pub unavailable: Option<Unavailable>,
        pub on_by_default: bool,
        pub budget: u32,
        pub sessions: Vec<Piloted>,
    }

    pub struct Piloted {
        pub session_id: String,
        pub harness: Option<String>,
        /// Null follows `onByDefault`.
        pub switch: Option<bool>,
        pub continuations: u32,
        pub notice: Option<Notice>,
        /// Only while it is open.
        pub question: Option<AutopilotQuestion>,
        pub updated_at: Time,
    }

    pub struct AutopilotQuestion { pub id: String, pub choices: Vec<Choice> }

    /// The goal behind the label stays on the server.
    pub struct Choice { pub choice_id: String, pub label: String }

    pub struct Sent { pub delivery: Delivery, pub note: String }

    pub struct AgentStopped { pub was_running: bool }
}
