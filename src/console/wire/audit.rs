//! The audit log and its totals.

use serde_json::Value;

wire_types! {
    /// The records that this process could not write.
    pub struct AuditLoss {
        pub records: u64,
        /// Nothing has been written since the last loss.
        pub ongoing: bool,
        pub cause: String,
    }

    pub struct AuditPage {
        /// Oldest first.
        #[cfg_attr(test, ts(type = "AuditEntry[]"))]
        pub items: Vec<Value>,
        /// Null at the start of the log.
        pub before: Option<u64>,
        pub after: u64,
        /// Records in the live log, whatever the filter; null if unknown.
        pub total: Option<u64>,
        /// The search stopped at its limit; the cursors continue it.
        pub stopped_early: bool,
        /// The cursor no longer fits, as after archiving: replace what is shown.
        pub restarted: bool,
        /// False under `enableAudit: false`.
        pub enabled: bool,
        pub lost: AuditLoss,
    }

    pub struct Entries {
        #[cfg_attr(test, ts(type = "AuditEntry[]"))]
        pub items: Vec<Value>,
        pub total: u64,
        pub next_index: i64,
        pub windowed: bool,
        pub first_index: i64,
    }

    /// Checking reads every archive: ask when the tab opens or on request, not on each change.
    pub struct Chain {
        pub status: ChainStatus,
        pub records: u64,
        pub files: usize,
        pub unchained: u64,
        pub torn: u64,
        /// Commands that were announced and have no result yet.
        pub open_intents: usize,
        pub head: Option<String>,
        pub outputs: castellan_audit::OutputCounts,
        pub findings: Vec<Finding>,
        pub checked_at: String,
    }

    pub enum ChainStatus { Intact, Broken, Empty }

    pub struct Finding { pub file: String, pub line: u64, pub problem: String }

    /// Of all requests, in the shape that jumpserver-mcp gave. `/api/history/stats` has more, and takes filters.
    pub struct Stats {
        pub total: u64,
        /// Non-zero exits, errors and refusals.
        pub failed: u64,
        /// Blocked, or denied by a person.
        pub refused: u64,
        /// Distinct targets and days.
        pub targets: usize,
        pub days: usize,
        /// Largest first; `byTarget` has the top 10.
        pub by_risk: Vec<Count>,
        pub by_operation: Vec<Count>,
        pub by_target: Vec<Count>,
        /// The last 14 days, oldest first, empty ones included.
        pub by_day: Vec<Day>,
    }

    pub struct Count { pub key: String, pub count: u64 }

    /// `key` is YYYY-MM-DD in the configured zone.
    pub struct Day { pub key: String, pub count: u64, pub failed: u64 }
}
