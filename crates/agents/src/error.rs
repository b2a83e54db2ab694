//! Why something could not be done with a session.

use crate::SessionKey;

/// What went wrong between an adapter and its harness.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum HarnessError {
    /// The request never left.
    #[error("is not available: {0}")]
    Unavailable(String),
    #[error("cannot {0}")]
    Unsupported(String),
    /// The harness read the request and said no.
    #[error("refused: {0}")]
    Refused(String),
    /// The request left, and may have been carried out.
    #[error("gave no answer: {0}")]
    NoAnswer(String),
    #[error("has this session open in another program, which Castellan cannot control")]
    OpenElsewhere,
}

impl HarnessError {
    pub(crate) fn unsupported(what: &str) -> Self {
        Self::Unsupported(what.to_owned())
    }

    /// For a step that only prepares a message, which is unsent however that step ended.
    pub(crate) fn before_sending(self) -> Self {
        match self {
            Self::NoAnswer(why) => Self::Unavailable(why),
            other => other,
        }
    }

    pub(crate) fn map_text(self, change: impl FnOnce(&str) -> String) -> Self {
        match self {
            Self::Unavailable(text) => Self::Unavailable(change(&text)),
            Self::Unsupported(text) => Self::Unsupported(change(&text)),
            Self::Refused(text) => Self::Refused(change(&text)),
            Self::NoAnswer(text) => Self::NoAnswer(change(&text)),
            Self::OpenElsewhere => self,
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum AgentError {
    #[error("no harness named {name:?} is on; these are: {}", if known.is_empty() { "none".into() } else { known.join(", ") })]
    UnknownHarness { name: String, known: Vec<String> },
    /// `unasked` are the failures of harnesses that might have known it.
    #[error("no session {id:?} was found{}", unasked.iter().map(|why| format!("; {why}")).collect::<String>())]
    NotFound { id: String, unasked: Vec<String> },
    #[error("{what:?} stands for several sessions: {}", matches.iter().map(ToString::to_string).collect::<Vec<_>>().join(", "))]
    Ambiguous { what: String, matches: Vec<SessionKey> },
    #[error("{session} already has the name {name:?} in that directory")]
    NameTaken { name: String, session: SessionKey },
    #[error("{0} was stopped, and stays so until a person asks for it to go on")]
    Held(SessionKey),
    #[error("{session} is not waiting for the permission {id:?}")]
    NoSuchPermission { session: SessionKey, id: String },
    #[error("{harness} {error}")]
    Harness { harness: String, error: HarnessError },
    #[error("{0}")]
    Invalid(String),
    #[error("{0}")]
    Full(String),
    #[error("the caller stopped waiting first; nothing was sent, and nothing will be sent later")]
    GivenUp,
    #[error("Castellan's own files cannot be used: {0}")]
    Storage(String),
}

impl AgentError {
    pub fn may_have_acted(&self) -> bool {
        matches!(self, Self::Harness { error: HarnessError::NoAnswer(_), .. })
    }
}

impl From<std::io::Error> for AgentError {
    fn from(error: std::io::Error) -> Self {
        Self::Storage(error.to_string())
    }
}
