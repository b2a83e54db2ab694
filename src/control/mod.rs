//! The private socket through which a person's terminal reaches a running server. On Windows it is a named pipe.
//!
//! Each server has one in `control/` under the data directory. A connection carries one [`ControlRequest`] and one
//! [`ControlResponse`], each a line of JSON. To add a request, add a variant to both and an arm to `respond`.

mod client;
mod folder;
pub mod hooks;
mod listener;
mod peer;
#[cfg(unix)]
mod unix;
pub mod watchers;
#[cfg(windows)]
mod windows;
mod wire;

use std::time::Duration;

use castellan_actors::{Code, Conversation, Failure, PendingApproval};
use castellan_policy::consent::{Approver, Decision};
use castellan_system::user;
use castellan_transport::asking::{AnswerOutcome, OpenQuestion};
pub use client::{Endpoint, ask_all, require_outsider_to_all, tell_all};
pub use listener::listen;
use secrecy::{ExposeSecret, SecretString};
use serde::{Deserialize, Serialize, Serializer};

#[cfg(unix)]
use self::unix as system;
#[cfg(windows)]
use self::windows as system;
use crate::console::Role;
use crate::login;
use crate::rules::answering::{self, Choice, Keep};
use crate::server::Server;

#[derive(Debug, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "camelCase")]
pub enum ControlRequest {
    /// Every request that waits for a person.
    Pending,
    /// One request, answered or not.
    Show {
        id: String,
    },
    Approve {
        id: String,
        /// For the model.
        #[serde(default)]
        comment: Option<String>,
        #[serde(default)]
        has_seen_denial: bool,
    },
    /// A request of its own, so that a server of an earlier release refuses it and does not approve once instead.
    ApproveAndKeep {
        id: String,
        comment: Option<String>,
        has_seen_denial: bool,
        keep: Keep,
    },
    /// Another process has changed the grants or the kept rules.
    GrantsChanged,
    Deny {
        id: String,
        /// For the model.
        #[serde(default)]
        reason: Option<String>,
    },
    /// Every question that a login waits on.
    Questions,
    /// Without an answer, the login is given up.
    Answer {
        id: String,
        #[serde(serialize_with = "exposed")]
        answer: Option<SecretString>,
    },
    /// The operator link. Without a lifetime, the configured one.
    ConsoleLink {
        lifetime: Option<Duration>,
        /// Of the person who is to hold it.
        #[serde(default)]
        name: Option<String>,
    },
    RevokeConsoleLinks,
}

impl ControlRequest {
    /// Whether the server's own descendants may send it. Anything that grants power stays off this list.
    fn is_open_to_descendants(&self) -> bool {
        matches!(self, Self::Pending | Self::Show { .. } | Self::Questions | Self::GrantsChanged)
    }
}

/// The answer crosses the socket as it is, and shows nowhere else.
fn exposed<S: Serializer>(answer: &Option<SecretString>, serializer: S) -> Result<S::Ok, S::Error> {
    answer.as_ref().map(ExposeSecret::expose_secret).serialize(serializer)
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "camelCase")]
pub enum ControlResponse {
    /// What was listed, shown or answered. Empty if this server has no such request.
    Approvals {
        approvals: Vec<PendingApproval>,
        /// The grant or rule that an answer has left, in words.
        #[serde(default)]
        kept: Option<String>,
    },
    Questions {
        questions: Vec<OpenQuestion>,
    },
    Answered {
        outcome: AnswerOutcome,
    },
    ConsoleLink {
        url: String,
    },
    Done,
    Refused {
        reason: String,
    },
}

async fn respond(server: &Server, request: ControlRequest) -> Result<ControlResponse, Failure> {
    match &request {
        ControlRequest::Pending => {
            gather(server, |conversation| async move { conversation.pending_approvals().await }).await
        }
        ControlRequest::Show { id } => {
            gather(server, |conversation| async move { Ok(conversation.approval(id).await?.map(|(shown, _)| shown)) })
                .await
        }
        ControlRequest::Approve { id, comment, has_seen_denial } => {
            answer(server, id, Choice::Approve(None), decision(comment, *has_seen_denial)).await
        }
        ControlRequest::ApproveAndKeep { id, comment, has_seen_denial, keep } => {
            answer(server, id, Choice::Approve(Some(keep.clone())), decision(comment, *has_seen_denial)).await
        }
        ControlRequest::Deny { id, reason } => answer(server, id, Choice::Deny, decision(reason, false)).await,
        ControlRequest::GrantsChanged => {
            server.rules().note_change();
            Ok(ControlResponse::Done)
        }
        ControlRequest::Questions => Ok(ControlResponse::Questions { questions: server.questions().list() }),
        ControlRequest::Answer { id, answer } => {
            let outcome = login::answer(server, id, answer.clone()).await;
            let outcome = outcome.map_err(|error| Failure::new(Code::Failed, error.to_string()))?;
            Ok(ControlResponse::Answered { outcome })
        }
        ControlRequest::ConsoleLink { lifetime, name } => {
            Ok(ControlResponse::ConsoleLink { url: server.console()?.operator_link(*lifetime, name.clone()).await.url })
        }
        ControlRequest::RevokeConsoleLinks => {
            if let Ok(console) = server.console() {
                console
                    .rotate_links(Role::Operator)
                    .await
                    .map_err(|error| Failure::new(Code::Failed, error.to_string()))?;
            }
            Ok(ControlResponse::Done)
        }
    }
}

/// The socket serves only this process's own user, so that is the person.
fn decision(comment: &Option<String>, has_seen_denial: bool) -> Decision {
    let person = Some(user::name().to_owned());
    Decision { person, comment: comment.clone(), has_seen_denial, ..Approver::Terminal.into() }
}

async fn answer(server: &Server, id: &str, choice: Choice, decision: Decision) -> Result<ControlResponse, Failure> {
    let (approval, kept) =
        answering::answer(server, id, choice, decision).await?.map(|one| (one.approval, one.kept)).unzip();
    Ok(ControlResponse::Approvals { approvals: Vec::from_iter(approval), kept: kept.flatten() })
}

async fn gather<Found: IntoIterator<Item = PendingApproval>, Asking: Future<Output = Result<Found, Failure>>>(
    server: &Server,
    ask: impl Fn(Conversation) -> Asking,
) -> Result<ControlResponse, Failure> {
    let mut approvals = Vec::new();
    for conversation in server.core().conversations() {
        match ask(conversation.clone()).await {
            Ok(found) => approvals.extend(found),
            Err(failure) if server.core().has(&conversation) => return Err(failure),
            // It ended meanwhile.
            Err(_) => {}
        }
    }
    Ok(ControlResponse::Approvals { approvals, kept: None })
}
