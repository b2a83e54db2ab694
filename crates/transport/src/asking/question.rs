//! What is asked, and which answers can be right.

use std::time::Duration;

use castellan_policy::consent::visible;
use serde::{Deserialize, Serialize};

use super::words::{Words, needs_reading, readable};

const MAX_SUBJECT_CHARS: usize = 400;
const MAX_ANSWER_BYTES: usize = 1024;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS), ts(rename = "QuestionKind"))]
pub enum Kind {
    MfaCode,
    /// One of [`Ask::choices`], by name or by its number from 1.
    MfaMethod,
    Passphrase,
    Password,
    Username,
    /// Whether to ask the bastion's reviewers for this login. Any answer means yes.
    LoginReview,
    /// Not a question but a wait for the bastion's reviewer, which a person can only give up.
    Reviewer,
    /// Not a question either, but a wait for the person to confirm a push or open a link.
    Confirmation,
    /// A server's prompt that we do not know. Treated as a secret.
    #[default]
    Other,
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum AnswerError {
    #[error("no such question is open; it was answered, or its login has ended")]
    NotOpen,
    #[error("the answer was not sent, because {0}")]
    Unfit(String),
}

impl Kind {
    pub fn is_secret(self) -> bool {
        !matches!(self, Self::MfaMethod | Self::Username | Self::LoginReview) && !self.is_a_wait()
    }

    /// Whether it takes no answer.
    pub fn is_a_wait(self) -> bool {
        matches!(self, Self::Reviewer | Self::Confirmation)
    }

    /// Whether one answer can be reused for every login that asks the same question.
    pub(super) fn is_lasting(self) -> bool {
        matches!(self, Self::Passphrase | Self::Password | Self::Username)
    }

    pub fn noun(self) -> &'static str {
        match self {
            Self::MfaCode => "an MFA code",
            Self::MfaMethod => "a choice of MFA method",
            Self::Passphrase => "a passphrase",
            Self::Password => "a password",
            Self::Username => "a user name",
            Self::LoginReview => "consent to a login review",
            Self::Reviewer => "the decision of the bastion's reviewer",
            Self::Confirmation => "a confirmation elsewhere, such as a push or a link",
            Self::Other => "an answer",
        }
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
pub struct Ask {
    pub kind: Kind,
    /// What the answer unlocks: `user@host:port`, or a key's file.
    pub subject: String,
    /// The server's own words, made safe to show.
    pub prompt: String,
    /// The server's banner and instructions so far, made safe to show.
    #[serde(default)]
    pub instructions: String,
    /// For a confirmation that needs a link or code from `instructions`: how long a call waits before returning with
    /// them.
    #[serde(skip)]
    pub interrupt_after: Option<Duration>,
    pub choices: Vec<String>,
    /// The last answer did not work.
    pub again: bool,
    /// The last answer was a code that had been used, so it was not sent.
    pub already_used: bool,
}

impl Ask {
    pub fn new(kind: Kind, subject: &str) -> Self {
        Self { kind, subject: showable(subject), ..Self::default() }
    }

    pub fn prompt(self, words: &str) -> Self {
        Self { prompt: readable(words), ..self }
    }

    pub fn after(self, words: &Words) -> Self {
        Self { instructions: words.text(), ..self }
    }

    /// Those of the server's words that a person may need in order to go on. A model is told no others.
    pub fn words_to_pass_on(&self) -> Option<String> {
        let words = format!("{} {}", self.instructions, self.prompt).trim().to_owned();
        let is_needed = needs_reading(&words) || (self.kind == Kind::Confirmation && !words.is_empty());
        is_needed.then_some(words)
    }

    /// What the person is told of a confirmation.
    pub fn announcement(&self) -> String {
        let words = self.words_to_pass_on().map(|words| format!(". The server says: {words}")).unwrap_or_default();
        format!("{} needs {}{words}", self.subject, self.kind.noun())
    }

    pub fn choices<'a>(self, choices: impl IntoIterator<Item = &'a str>) -> Self {
        Self { choices: choices.into_iter().map(showable).collect(), ..self }
    }

    pub fn again(self, again: bool) -> Self {
        Self { again, ..self }
    }

    /// The answer as it is to be sent. One that cannot be right is refused here, where it costs no attempt.
    pub(super) fn tidy(&self, answer: &str) -> Result<String, AnswerError> {
        let unfit = |why: &str| Err(AnswerError::Unfit(why.to_owned()));
        let answer = match self.kind {
            Kind::LoginReview => return Ok("y".to_owned()),
            Kind::Reviewer => return unfit("only the bastion's reviewer can decide"),
            Kind::Confirmation => return unfit("this login is confirmed elsewhere"),
            // Authenticators show a code in groups.
            Kind::MfaCode if answer.chars().all(|c| c.is_ascii_digit() || c.is_whitespace()) => {
                answer.split_whitespace().collect()
            }
            Kind::MfaCode | Kind::MfaMethod | Kind::Username => answer.trim().to_owned(),
            Kind::Passphrase | Kind::Password | Kind::Other => answer.to_owned(),
        };
        // A server may want only Enter, once its link has been opened.
        if answer.is_empty() && self.kind != Kind::Other {
            return unfit("it is empty");
        }
        if answer.len() > MAX_ANSWER_BYTES {
            return unfit(&format!("it is longer than {MAX_ANSWER_BYTES} bytes"));
        }
        if answer.contains(char::is_control) {
            return unfit("it holds a control character");
        }
        if self.kind != Kind::MfaMethod {
            return Ok(answer);
        }
        let mut numbered = self.choices.iter().zip(1..);
        match numbered.find(|(name, number)| name.eq_ignore_ascii_case(&answer) || answer.parse() == Ok(*number)) {
            Some((name, _)) => Ok(name.clone()),
            None => unfit(&format!("it is none of {}", self.choices.join(", "))),
        }
    }
}

fn showable(words: &str) -> String {
    let line = words.split_whitespace().collect::<Vec<_>>().join(" ");
    visible(&line.chars().take(MAX_SUBJECT_CHARS).collect::<String>())
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS), ts(rename = "Question"))]
pub struct OpenQuestion {
    pub id: String,
    #[serde(flatten)]
    pub ask: Ask,
}
