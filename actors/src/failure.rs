//! Why a call did not do what it was asked, in the form that every client of the core reports.

use castellan_policy::gate::Refusal;
use castellan_policy::redact::Redactor;
use castellan_policy::{Findings, Risk};
use castellan_system::descriptors::Shortage;
use serde_json::Value;

macro_rules! codes {
    ($($variant:ident = $text:literal,)*) => {
        #[derive(Debug, Clone, Copy, PartialEq, Eq)]
        pub enum Code {
            $($variant,)*
            /// One that a toolset declares for itself. The thin reference keeps every `Result` small.
            Toolset(&'static &'static str),
        }

        impl Code {
            /// Without the toolsets' own.
            pub const ALL: &[Self] = &[$(Self::$variant,)*];

            pub fn as_str(self) -> &'static str {
                match self {
                    $(Self::$variant => $text,)*
                    Self::Toolset(text) => text,
                }
            }
        }
    };
}

codes! {
    ConfigIncomplete = "CONFIG_INCOMPLETE",
    NotConfigured = "NOT_CONFIGURED",
    Disabled = "DISABLED",
    ConsoleNotRunning = "CONSOLE_NOT_RUNNING",
    NotArmed = "JUMPSERVER_NOT_ARMED",
    PermissionDenied = "PERMISSION_DENIED",
    AuthFailed = "AUTH_FAILED",
    LoginInputRequired = "LOGIN_INPUT_REQUIRED",
    ConnectionTimeout = "CONNECTION_TIMEOUT",
    ConnectionLost = "CONNECTION_LOST",
    HostKeyMismatch = "HOST_KEY_MISMATCH",
    HostKeyUnknown = "HOST_KEY_UNKNOWN",
    NoCommonAlgorithm = "NO_COMMON_ALGORITHM",
    SshConfigUnusable = "SSH_CONFIG_UNUSABLE",
    HostKeyStoreUnreadable = "HOST_KEY_STORE_UNREADABLE",
    MenuNotDetected = "MENU_NOT_DETECTED",
    NotAtMenu = "NOT_AT_MENU",
    NotInAsset = "NOT_IN_ASSET",
    UnknownState = "UNKNOWN_STATE",
    AssetNotFound = "ASSET_NOT_FOUND",
    AssetAmbiguous = "ASSET_AMBIGUOUS",
    AssetUnreachable = "ASSET_UNREACHABLE",
    AssetEnterTimeout = "ASSET_ENTER_TIMEOUT",
    AssetInputRequired = "ASSET_INPUT_REQUIRED",
    AssetVerifyFailed = "ASSET_VERIFY_FAILED",
    AccountSelectionRequired = "ACCOUNT_SELECTION_REQUIRED",
    AccountSelectionExpired = "ACCOUNT_SELECTION_EXPIRED",
    TargetDenied = "TARGET_DENIED",
    TargetVerificationFailed = "TARGET_VERIFICATION_FAILED",
    CommandBlocked = "COMMAND_BLOCKED",
    ApprovalRequired = "COMMAND_APPROVAL_REQUIRED",
    AuditUnavailable = "AUDIT_UNAVAILABLE",
    BastionRejected = "BASTION_REJECTED",
    CommandNotTypeable = "COMMAND_NOT_TYPEABLE",
    CommandExitNonzero = "COMMAND_EXIT_NONZERO",
    CommandTimeout = "COMMAND_TIMEOUT",
    CommandInterrupted = "COMMAND_INTERRUPTED",
    CommandStateUnknown = "COMMAND_STATE_UNKNOWN",
    PasswordPrompt = "PASSWORD_PROMPT",
    InteractiveProgram = "INTERACTIVE_PROGRAM",
    NotRun = "NOT_RUN",
    CallTimeout = "CALL_TIMEOUT",
    HostRecentlyChanged = "HOST_RECENTLY_CHANGED",
    FileNotFound = "FILE_NOT_FOUND",
    FileUnusable = "FILE_UNUSABLE",
    FileChanged = "FILE_CHANGED",
    EditRefused = "EDIT_REFUSED",
    WriteFailed = "WRITE_FAILED",
    ValidationFailed = "VALIDATION_FAILED",
    CheckFailed = "CHECK_FAILED",
    TransferRefused = "TRANSFER_REFUSED",
    BackupFailed = "BACKUP_FAILED",
    LockedOut = "LOCKED_OUT",
    UnknownChange = "UNKNOWN_CHANGE",
    OutOfDescriptors = "OUT_OF_DESCRIPTORS",
    SessionBusy = "SESSION_BUSY",
    UnknownJob = "UNKNOWN_JOB",
    UnknownSession = "UNKNOWN_SESSION",
    UnknownConversation = "UNKNOWN_CONVERSATION",
    RepeatedRequest = "REPEATED_REQUEST",
    NothingToInterrupt = "NOTHING_TO_INTERRUPT",
    InvalidGroup = "INVALID_GROUP",
    InvalidBatch = "INVALID_BATCH",
    TooManyTargets = "TOO_MANY_TARGETS",
    UnknownRunbook = "UNKNOWN_RUNBOOK",
    UnknownBaseline = "UNKNOWN_BASELINE",
    RunbookNoReadSteps = "RUNBOOK_NO_READ_STEPS",
    ProfileRiskMismatch = "PROFILE_RISK_MISMATCH",
    InvalidArgument = "INVALID_ARGUMENT",
    Failed = "FAILED",
}

const TO_LIFT_MODE: &str =
    "tell the user, who can give the host the mode AUTO in the configuration to be asked instead";

#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[error("{}: {message}", code.as_str())]
pub struct Failure {
    pub code: Code,
    pub message: String,
    pub detail: Option<String>,
    /// What the caller should do now.
    pub next: Option<String>,
    /// Further fields of the structured result.
    pub facts: Vec<(&'static str, Value)>,
    /// The server allowed no further channel, so closing one may help.
    pub is_channel_refusal: bool,
    /// The host's mode blocks it, where another mode would not.
    pub is_by_mode: bool,
}

impl Failure {
    pub fn new(code: Code, message: impl Into<String>) -> Self {
        Self {
            code,
            message: message.into(),
            detail: None,
            next: None,
            facts: Vec::new(),
            is_channel_refusal: false,
            is_by_mode: false,
        }
    }

    /// It counts as a refused channel, so that a survey goes on with fewer hosts at once.
    pub(crate) fn out_of_descriptors() -> Self {
        Self::new(Code::OutOfDescriptors, format!("{Shortage}; the host was not tried"))
            .next("end some jobs or sessions and try again, or ask the user to raise `ulimit -Hn`")
            .channel_refusal()
    }

    pub fn blocked(refusal: &Refusal, findings: &Findings, redactor: &Redactor) -> Self {
        let verdict = &findings.verdict;
        let code = if let Refusal::OutOfScope(_) = refusal { Code::TargetDenied } else { Code::CommandBlocked };
        let reason = redactor.redact(&findings.reason()).into_owned();
        let next = match (refusal, &verdict.hint) {
            (Refusal::WritesMask, _) => "change the file without retyping the masked value".to_owned(),
            (Refusal::NamesCastellan, _) => "leave Castellan's own files to the user".to_owned(),
            (Refusal::OpensShell, _) => castellan_policy::INSTEAD_OF_SHELL.to_owned(),
            (_, Some(hint)) => format!("{hint}. confirm cannot lift a block"),
            _ if refusal.is_by_mode() => {
                format!("use a command that only reads, or {TO_LIFT_MODE}. confirm cannot lift a block")
            }
            _ => "use a command that only reads, or tell the user. confirm cannot lift a block".to_owned(),
        };
        let failure = Self::new(code, format!("{refusal}: [{}] {reason}; nothing was sent", verdict.risk));
        Self { is_by_mode: refusal.is_by_mode(), ..failure.next(next).verdict(verdict) }
    }

    /// For a shell of another user on a host whose mode allows none.
    pub(crate) fn other_user_blocked(refusal: Refusal) -> Self {
        let message = format!("{refusal}: [{}] reads as another user; nothing was sent", Risk::PrivilegedRead);
        Self {
            is_by_mode: true,
            ..Self::new(Code::CommandBlocked, message).next(format!("leave `as` out, or {TO_LIFT_MODE}"))
        }
    }

    pub fn detail(self, detail: impl Into<String>) -> Self {
        Self { detail: Some(detail.into()), ..self }
    }

    pub fn next(self, next: impl Into<String>) -> Self {
        Self { next: Some(next.into()), ..self }
    }

    pub(crate) fn verdict(self, verdict: &castellan_policy::Verdict) -> Self {
        self.fact("risk", verdict.risk.as_str()).fact("ruleId", verdict.rule_id.clone())
    }

    pub(crate) fn channel_refusal(self) -> Self {
        Self { is_channel_refusal: true, ..self.fact("channelRefused", true) }
    }

    pub fn fact(mut self, name: &'static str, value: impl Into<Value>) -> Self {
        self.facts.push((name, value.into()));
        self
    }
}

impl From<castellan_policy::scope::Denial> for Failure {
    fn from(denial: castellan_policy::scope::Denial) -> Self {
        Self::new(Code::TargetDenied, denial.to_string())
    }
}
