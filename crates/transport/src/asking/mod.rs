//! Questions that only a person may answer: a code, a passphrase, a password.
//!
//! A login puts its question in [`PendingQuestions`] through an [`Asker`] and waits. A person answers in the console or
//! a terminal. A tool call learns only that a question is open, so no answer ever passes through the model.

mod asker;
mod confirmation;
mod pending;
mod question;
mod words;

pub use asker::Asker;
pub use confirmation::Unconfirmed;
pub use pending::{AnswerOutcome, Audience, ID_PREFIX, PendingQuestions, Unanswered};
pub use question::{AnswerError, Ask, Kind, OpenQuestion};
pub use words::Words;
