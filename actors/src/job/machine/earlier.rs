//! What the earlier commands of a batch mean for its later ones.

use castellan_audit::ApprovalResult;

use crate::audit_entry::AuditEntry;
use crate::failure::{Code, Failure};
use crate::report::Ending;

/// An earlier command was not let through, so only plain reads may follow: the truncate needs its backup.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Hold {
    /// Later commands still get their requests, and keep their approvals, so that one repeated call runs them all.
    AwaitsApproval,
    /// By a person, the gate or the bastion. Later commands lose their approvals.
    Denied,
}

impl Hold {
    pub fn after(failure: &Failure, entry: &AuditEntry) -> Option<Self> {
        match failure.code {
            Code::ApprovalRequired if entry.record.approval_result == ApprovalResult::Pending => {
                Some(Self::AwaitsApproval)
            }
            Code::ApprovalRequired | Code::CommandBlocked | Code::BastionRejected => Some(Self::Denied),
            _ => None,
        }
    }

    pub fn not_run(self) -> Failure {
        let why = match self {
            Self::AwaitsApproval => "an earlier command still needs its approval",
            Self::Denied => "an earlier command of this task was denied",
        };
        Failure::new(Code::NotRun, format!("{why}; nothing was sent"))
    }
}

/// A batch with `stopOnError`, so far.
#[derive(Default)]
pub(super) struct StopOnError {
    /// Holds the commands of every later task too.
    pub hold: Option<Hold>,
    /// Set at the first failure. All that has not begun ends with it.
    pub not_run: Option<Failure>,
}

impl StopOnError {
    /// An open approval is no failure yet.
    pub fn note(&mut self, ending: &Ending, entry: &AuditEntry) {
        let Some(failure) = ending.failure().filter(|failure| failure.code != Code::NotRun) else { return };
        if Hold::after(&failure, entry) == Some(Hold::AwaitsApproval) {
            self.hold = Some(Hold::AwaitsApproval);
        } else if self.not_run.is_none() {
            let (code, target) = (failure.code.as_str(), entry.record.target.as_deref().unwrap_or("a host"));
            let message = format!("stopOnError ended the batch at {code} on {target}; nothing was sent");
            self.not_run = Some(Failure::new(Code::NotRun, message));
        }
    }
}
