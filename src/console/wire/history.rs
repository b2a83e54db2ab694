//! The record's pages, and requests that are under way.

use castellan_audit::OutputState;
use castellan_audit::history::{Entry, EntryConversation};

wire_types! {
    pub struct EntryPage {
        /// Of all that match.
        pub total: usize,
        /// Newest first, each with at most 8 of its steps.
        pub entries: Vec<Entry>,
        /// The oldest archives, if the log is past the size that is read.
        pub files_left_out: usize,
        pub audit_enabled: bool,
        pub recording_enabled: bool,
    }

    pub struct OutputLines { pub state: OutputState, pub total: usize, pub from: usize, pub lines: Vec<String> }

    pub struct RunningRequest {
        /// That of its entry, which may not be there yet.
        pub id: String,
        pub conversation: EntryConversation,
        pub tool: Option<&'static str>,
        pub what: String,
        pub target: String,
        pub reason: Option<String>,
        pub job_id: Option<String>,
        pub started_at: String,
        /// For a person.
        pub is_waiting: bool,
        /// Commands that have not been typed yet.
        pub queued: usize,
        /// The first 64 that have. One leaves this list once its record is in the log.
        pub commands: Vec<RunningCommand>,
    }

    pub struct RunningCommand {
        pub number: u64,
        pub host: String,
        pub user: Option<String>,
        pub command: String,
        pub started_at: String,
        pub chars: u64,
        pub is_stopping: bool,
    }

    pub struct RunningOutput { pub text: String, pub from: u64, pub next: u64 }

    pub struct RunningStopped { pub stopped: usize, pub verified: bool }
}
