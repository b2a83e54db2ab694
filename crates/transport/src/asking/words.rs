//! The banners and instructions that a server sends during a login, made safe to show.

use castellan_policy::consent::visible;
use tokio::sync::watch;

const MAX_WORDS_CHARS: usize = 2000;

/// What a server has told the person during one login.
#[derive(Debug, Clone, Default)]
pub struct Words(watch::Sender<Said>);

#[derive(Debug, Default)]
pub(super) struct Said {
    pub text: String,
    /// Some of it came as a keyboard-interactive instruction. A banner may be only a legal notice.
    pub is_instruction: bool,
    pub has_credential: bool,
}

impl Words {
    pub fn add_banner(&self, text: &str) {
        self.add(text, false);
    }

    pub fn add_instruction(&self, name: &str, text: &str) {
        self.add(&format!("{name} {text}"), true);
    }

    /// A prompt is kept only for a link or a code in it.
    pub fn keep_if_needed(&self, prompt: &str) {
        if needs_reading(prompt) {
            self.add(prompt, true);
        }
    }

    fn add(&self, text: &str, is_instruction: bool) {
        let text = readable(text);
        self.0.send_if_modified(|said| {
            // A server that polls repeats itself.
            let is_new = !said.text.contains(&text);
            if is_new {
                said.text = readable(&format!("{} {text}", said.text));
                said.is_instruction |= is_instruction;
            }
            is_new
        });
    }

    pub(super) fn subscribe(&self) -> watch::Receiver<Said> {
        self.0.subscribe()
    }

    pub fn note_credential(&self) {
        self.0.send_modify(|said| said.has_credential = true);
    }

    pub fn has_instruction(&self) -> bool {
        self.0.borrow().is_instruction
    }

    /// Safe to show.
    pub fn text(&self) -> String {
        self.0.borrow().text.clone()
    }

    /// The text as a quotation to append to an error message. Empty if the server has said nothing.
    pub fn quoted(&self) -> String {
        let text = self.text();
        if text.is_empty() { text } else { format!("; the server said: \"{text}\"") }
    }
}

/// A server's text as one safe line, without the rules and QR codes that it draws. If it is long, its end is kept.
pub(super) fn readable(text: &str) -> String {
    let is_drawing = |word: &str| {
        !word.contains("://") && (word.starts_with('\x1b') || (word.len() > 2 && !word.contains(char::is_alphanumeric)))
    };
    let line = visible(&text.split_whitespace().filter(|word| !is_drawing(word)).collect::<Vec<_>>().join(" "));
    match line.char_indices().nth_back(MAX_WORDS_CHARS - 1) {
        Some((start, _)) if start > 0 => format!("…{}", &line[start..]),
        _ => line,
    }
}

/// Guesses whether the text holds a link, or a code to enter elsewhere. Such text is passed to the model early.
pub(super) fn needs_reading(text: &str) -> bool {
    let names_a_code = text
        .split(|c: char| !c.is_ascii_alphabetic())
        .any(|word| ["code", "number"].iter().any(|name| word.eq_ignore_ascii_case(name)));
    text.contains("://") || ((names_a_code || text.contains("验证码")) && text.contains(|c: char| c.is_ascii_digit()))
}
