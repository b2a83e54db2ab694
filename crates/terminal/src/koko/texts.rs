//! KoKo's translated texts, in every language and wording from v2.28 to v5. The client cannot choose the
//! language, so all are accepted at once. Screens are read by their shape wherever that is enough.

use std::sync::OnceLock;

/// The wordings of one message, one a line. Each has at most one placeholder: `%s` for any text or `%d` for a number.
pub(super) struct Message {
    text: &'static str,
    wordings: OnceLock<Vec<&'static str>>,
}

impl Message {
    const fn new(text: &'static str) -> Self {
        Self { text, wordings: OnceLock::new() }
    }

    fn wordings(&self) -> impl Iterator<Item = &&'static str> {
        self.wordings.get_or_init(|| self.text.lines().map(str::trim).filter(|line| !line.is_empty()).collect()).iter()
    }

    /// Whether the whole of `text` is this message.
    pub fn matches(&self, text: &str) -> bool {
        self.wordings().any(|wording| match around_placeholder(wording) {
            None => text == *wording,
            Some((before, after)) => text
                .strip_prefix(before)
                .and_then(|rest| rest.strip_suffix(after))
                .is_some_and(|value| !wording.contains("%d") || value.parse::<u64>().is_ok()),
        })
    }

    /// Whether more bytes could turn `start` into this message.
    pub fn could_start_with(&self, start: &[u8]) -> bool {
        self.wordings().any(|wording| match around_placeholder(wording) {
            None => wording.as_bytes().starts_with(start),
            Some((before, _)) => before.as_bytes().starts_with(start) || start.starts_with(before.as_bytes()),
        })
    }

    /// Whether `text` holds one of the wordings, in any case.
    pub fn occurs_in(&self, text: &str) -> bool {
        let text = text.to_lowercase();
        self.wordings().any(|wording| text.contains(&wording.to_lowercase()))
    }
}

fn around_placeholder(wording: &str) -> Option<(&str, &str)> {
    wording.split_once("%s").or_else(|| wording.split_once("%d"))
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Prompt {
    Main,
    List,
    /// A choice before v5. Before v4.10.2 the main menu keeps it after an account or protocol was chosen.
    Id,
    /// A choice in v5.
    Choice,
}

/// The prompts that may follow an asset's session. No prompt is translated.
pub(super) const PROMPTS: [&str; 6] = ["Opt> ", "[Host]> ", "[DB]> ", "[K8S]> ", "Asset> ", "ID> "];

impl Prompt {
    /// The prompt that is the whole of `line`.
    pub fn of(line: &[u8]) -> Option<Self> {
        match line {
            b"Opt> " => Some(Self::Main),
            b"ID> " => Some(Self::Id),
            b"Account> " | b"Protocol> " => Some(Self::Choice),
            _ => PROMPTS.iter().any(|prompt| line == prompt.as_bytes()).then_some(Self::List),
        }
    }
}

pub(super) static NO_ASSETS: Message = Message::new(include_str!("texts/no_assets.txt"));

pub(super) static ORGANIZATION_COLUMN: Message = Message::new(include_str!("texts/organization_column.txt"));

/// Printed with no line end, so the prompt follows on the same line.
pub(super) static UNTERMINATED_REFUSAL: Message = Message::new(include_str!("texts/unterminated_refusal.txt"));

/// KoKo's own reasons for a failed dial, then those of Go and of gateways, which it passes on as they are.
pub(super) static NETWORK_FAILURE: Message = Message::new(include_str!("texts/network_failure.txt"));

/// A word for a review. The newest v5 has another question that ends in `(y/n)`, about making an account on the asset.
pub(super) static REVIEW_WORD: Message = Message::new(include_str!("texts/review_word.txt"));

pub(super) static IDLE: Message = Message::new(include_str!("texts/idle.txt"));

/// Maximum session time, expired permission, and termination by an administrator.
pub(super) static FORCED_END: Message = Message::new(include_str!("texts/forced_end.txt"));

pub(super) static FORBIDDEN: Message = Message::new(include_str!("texts/forbidden.txt"));

pub(super) static REVIEW_QUESTION: Message = Message::new(include_str!("texts/review_question.txt"));

/// Japanese v4 has a mistranslation, which speaks of a database.
pub(super) static WARN_QUESTION: Message = Message::new(include_str!("texts/warn_question.txt"));

pub(super) static APPROVED: Message = Message::new(include_str!("texts/approved.txt"));

pub(super) static REJECTED: Message = Message::new(include_str!("texts/rejected.txt"));
