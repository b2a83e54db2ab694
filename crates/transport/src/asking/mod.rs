//! Questions that only a person may answer: a code, a passphrase, a password.
//!
//! A login puts its question in [`PendingQuestions`] through an [`Asker`] and waits. A person answers in the console or
//! a terminal. A tool call learns only that a question is open, so no answer ever passes through the model.

mod asker;
mod confirmation;
mod pending;
mod question;

pub use asker::{Asker, Unanswered};
pub use confirmation::{Unconfirmed, Words};
pub use pending::{AnswerError, AnswerOutcome, Audience, PendingQuestions};
pub use question::{Ask, Kind, OpenQuestion};

/// A question's id looks like `ask_3F9A1C`.
pub const ID_PREFIX: &str = "ask";
