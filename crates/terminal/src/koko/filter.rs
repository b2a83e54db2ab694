//! What KoKo itself says inside an asset session: its command filter, its forced ends and its returning menu.
//!
//! KoKo ends a warning with a bare `\n\r`, which a command cannot imitate while its terminal turns `\n` into `\r\n`.
//! The questions have no line end at all. A command that prints exactly one of them as its first output, under a
//! shell that prints nothing of its own after Enter, is mistaken for it until its next byte arrives.

use memchr::memmem;

use super::texts::{self, Message};

const RED: &[u8] = b"\x1b[31m";
const GREEN: &[u8] = b"\x1b[32m";
const RESET: &[u8] = b"\x1b[0m";
const WARNING_END: &[u8] = b"\n\r\x1b[0m";
/// Go's formatter appends this and the command when a translated message has no placeholder for it.
const SPARE_ARGUMENT: &[u8] = b"%!(EXTRA string=";
/// KoKo reads at most 100 KiB of a command, so no message that quotes one is longer than this.
const MAX_MESSAGE_BYTES: usize = 104 * 1024;
/// How the list starts that v5 shows again after a session: a cleared screen, then the table's first label.
pub const LIST_OPENING: &[u8] = b"\x1b[H\x1b[2J  \x1b[1;32m";
/// Room for a full page of that list.
const MAX_LIST_BYTES: usize = 120 * 1024;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Reaction {
    /// Still the possible start of a message. None is longer than the command plus 4 KiB.
    Undecided,
    /// The asset's own output.
    None,
    Rejected {
        message: String,
    },
    /// KoKo waits for one byte, `y` or `n`, before it asks a reviewer.
    ReviewQuestion,
    /// KoKo waits for one byte, `y` or `n`, before it runs the command and alerts an administrator.
    WarnQuestion,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Review {
    Waiting,
    /// The asset's output starts at `consumed`.
    Approved {
        consumed: usize,
    },
    Rejected {
        message: String,
    },
}

/// KoKo's notice that it ended the asset session.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CutOff {
    /// Where the asset's own output ends.
    pub start: usize,
    pub message: String,
}

/// Reads everything received since a command's lone CR was sent.
pub fn reaction(after_cr: &[u8]) -> Reaction {
    let Some(body) = after_cr.strip_prefix(b"\r\n") else { return undecided_if(b"\r\n".starts_with(after_cr)) };
    if let Some(warning) = body.strip_prefix(RED) {
        return rejection(warning);
    }
    let (text, rest) = split_text(body);
    if !rest.is_empty() {
        return undecided_if(RED.starts_with(body));
    }
    if asks(&texts::REVIEW_QUESTION, text) {
        Reaction::ReviewQuestion
    } else if asks(&texts::WARN_QUESTION, text) {
        Reaction::WarnQuestion
    } else {
        undecided_if(texts::REVIEW_QUESTION.could_start_with(text) || texts::WARN_QUESTION.could_start_with(text))
    }
}

/// Reads everything received since `y` answered a review question. A cancelled review prints no verdict.
pub fn review_outcome(after_y: &[u8]) -> Review {
    let mut verdict = None;
    for at in memchr::memchr_iter(0x1b, after_y) {
        let from_here = &after_y[at..];
        if let Some((_, length)) = wrapped(from_here, GREEN, &texts::APPROVED, RESET) {
            return Review::Approved { consumed: at + length };
        } else if let Some((text, _)) = wrapped(from_here, RED, &texts::REJECTED, RESET) {
            verdict = Some(text);
        } else if let Some((text, _)) = wrapped(from_here, RED, &texts::FORBIDDEN, WARNING_END) {
            return Review::Rejected { message: verdict.map(|verdict| format!("{verdict}: {text}")).unwrap_or(text) };
        }
    }
    Review::Waiting
}

/// Where the menu prompt that ends `tail` starts. It may be glued to the asset's last output, and a command can
/// print the same bytes, so this alone does not prove that the asset session is over.
pub fn ends_with_menu_prompt(tail: &[u8]) -> Option<usize> {
    texts::PROMPTS.iter().find_map(|prompt| tail.strip_suffix(prompt.as_bytes())).map(<[u8]>::len)
}

/// Where v5's list starts, if `tail` may end in it. A command can print the same bytes.
pub fn list_start(tail: &[u8]) -> Option<usize> {
    let recent = tail.len().saturating_sub(MAX_LIST_BYTES);
    // All output passes through here, and only the forward search uses vector instructions.
    memmem::find_iter(&tail[recent..], LIST_OPENING).last().map(|at| recent + at)
}

/// The notice in `tail` of an idle limit, a time limit, an expired permission or an administrator's termination.
pub fn cut_off(tail: &[u8]) -> Option<CutOff> {
    const OPENING: &[u8] = b"\n\r\x1b[31m";
    memmem::find_iter(tail, OPENING).find_map(|start| {
        let notice = |message| wrapped(&tail[start..], OPENING, message, WARNING_END);
        let (message, _) = notice(&texts::IDLE).or_else(|| notice(&texts::FORCED_END))?;
        Some(CutOff { start, message })
    })
}

fn undecided_if(possible: bool) -> Reaction {
    if possible { Reaction::Undecided } else { Reaction::None }
}

fn rejection(warning: &[u8]) -> Reaction {
    let (text, rest) = split_text(warning);
    if rest.is_empty() {
        return undecided_if(texts::FORBIDDEN.could_start_with(text));
    }
    let message = String::from_utf8_lossy(text);
    if !texts::FORBIDDEN.matches(&message) {
        Reaction::None
    } else if rest.starts_with(WARNING_END) {
        Reaction::Rejected { message: message.into_owned() }
    } else {
        undecided_if(WARNING_END.starts_with(rest))
    }
}

/// Whether `text` is the question, with or without as much of a spare argument as has arrived.
fn asks(question: &Message, text: &[u8]) -> bool {
    let partly_spare = (0..SPARE_ARGUMENT.len()).filter_map(|length| text.strip_suffix(&SPARE_ARGUMENT[..length]));
    let before_spare = memmem::find(text, SPARE_ARGUMENT).map(|at| &text[..at]);
    partly_spare.chain(before_spare).any(|text| question.matches(&String::from_utf8_lossy(text)))
}

/// The message that starts `bytes` between `opening` and `closing`, and the length of all three.
fn wrapped(bytes: &[u8], opening: &[u8], message: &Message, closing: &[u8]) -> Option<(String, usize)> {
    let (text, rest) = split_text(bytes.strip_prefix(opening)?);
    let rest = rest.strip_prefix(closing)?;
    let text = String::from_utf8_lossy(text);
    message.matches(&text).then(|| (text.trim().to_owned(), bytes.len() - rest.len()))
}

/// Splits off the leading run of bytes that a message could be made of.
fn split_text(bytes: &[u8]) -> (&[u8], &[u8]) {
    let is_text = |byte: &&u8| !byte.is_ascii_control() || **byte == b'\t';
    bytes.split_at(bytes.iter().take(MAX_MESSAGE_BYTES).take_while(is_text).count())
}
