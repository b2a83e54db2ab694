//! The values of a record's `operation` and `result`.

use serde_json::Value;

/// Declares an enum whose variants are written as the given names. Any other name is kept as it is.
macro_rules! names {
    ($(#[$doc:meta])* $type:ident in $field:literal { $($(#[$variant_doc:meta])* $variant:ident = $name:literal,)* }) => {
        $(#[$doc])*
        #[derive(Debug, Clone, PartialEq, Eq, serde::Deserialize)]
        #[serde(from = "Option<String>")]
        pub enum $type {
            $($(#[$variant_doc])* $variant,)*
            /// Made by `From<&str>`, so that it never holds a name which has a variant.
            #[non_exhaustive]
            Other(String),
        }

        impl $type {
            /// From a record as the readers give it. One without the field has the empty name.
            pub fn of(record: &Value) -> Self {
                record[$field].as_str().unwrap_or_default().into()
            }

            pub fn as_str(&self) -> &str {
                match self {
                    $(Self::$variant => $name,)*
                    Self::Other(name) => name,
                }
            }
        }

        impl From<&str> for $type {
            fn from(name: &str) -> Self {
                match name {
                    $($name => Self::$variant,)*
                    _ => Self::Other(name.to_owned()),
                }
            }
        }

        impl From<Option<String>> for $type {
            fn from(name: Option<String>) -> Self {
                name.as_deref().unwrap_or_default().into()
            }
        }

        impl Default for $type {
            fn default() -> Self {
                Self::Other(String::new())
            }
        }
    };
}

names! {
    /// What was asked. `Other` is a tool's name, or comes from jumpserver-mcp or a later version.
    AuditOperation in "operation" {
        Exec = "exec",
        Run = "run",
        /// A command of a batch or survey that was blocked.
        RunBatch = "run-batch",
        RunBatchCommand = "run-batch-cmd",
        JobStart = "job-start",
        JobStop = "job-stop",
        JobSend = "job-send",
        FileRead = "file-read",
        FileWrite = "file-write",
        /// A change as a whole. Its steps have records of their own, with its id as `batchId`.
        Change = "change",
        /// A change has been worked out. Its output is the diff.
        ChangePlan = "change-plan",
        /// A person has asked for a change to be taken back. A `change` record follows if there is anything to do.
        Undo = "undo",
        Interrupt = "interrupt",
        Connect = "connect",
        Enter = "enter",
        Leave = "leave",
        Close = "close",
        ListAssets = "list-assets",
        Arm = "arm",
        Disarm = "disarm",
        Approval = "approval",
        Grant = "grant",
        /// A person's "this only reads".
        KeepRule = "keep-rule",
        /// Of a grant or a kept rule.
        Revoke = "revoke",
        /// The configuration file has changed.
        Reload = "reload",
        SessionCreate = "session-create",
        SessionDestroy = "session-destroy",
        SwitchAccount = "switch-account",
        RotateToken = "rotate-token",
        LoginQuestion = "login-question",
        Import = "import",
        /// The log before this record has been moved aside.
        Archive = "archive",
        /// The files of output that `command` names are about to be removed, ahead of the time in their names.
        ExpireOutput = "expire-output",
        /// A command is about to be typed. Its result repeats the `intentId`.
        Intent = "intent",
        /// Marks where records could not be written.
        AuditGap = "audit-gap",
    }
}

names! {
    /// How it ended. `Other` is a coding agent's own outcome, or comes from jumpserver-mcp or a later version.
    AuditResult in "result" {
        Ok = "ok",
        Error = "error",
        /// Ctrl+C was sent, and the prompt did not come back.
        Unverified = "unverified",
        Idle = "idle",
        Answered = "answered",
        Declined = "declined",
        /// A person's yes to an approval.
        Approved = "approved",
        /// A person's no to an approval.
        Denied = "denied",
        /// A call that was turned away because it had no approval.
        NotApproved = "DENIED",
        Blocked = "BLOCKED",
        Pending = "PENDING",
        Running = "RUNNING",
        Success = "SUCCESS",
        ExitNonzero = "EXIT_NONZERO",
        Timeout = "TIMEOUT",
        Interrupted = "INTERRUPTED",
        ConnectionLost = "CONNECTION_LOST",
        Unknown = "UNKNOWN",
        Exited = "EXITED",
        Stopped = "STOPPED",
        Lost = "LOST",
    }
}

impl AuditResult {
    pub fn of_success(is_ok: bool) -> Self {
        if is_ok { Self::Ok } else { Self::Error }
    }

    /// Whether it says that something was refused, failed or was stopped.
    pub fn is_setback(&self) -> bool {
        !matches!(self, Self::Ok | Self::Success | Self::Running | Self::Pending | Self::Approved | Self::Exited)
    }
}
