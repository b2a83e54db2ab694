//! Finds the password in `user:password@tcp(host)/db`, the data source name of Go's MySQL driver.
//!
//! Only what follows the password shows that it is one, so a stream holds back an unfinished `word:word`.

use super::harmless::is_variable;
use super::line;
use super::scan::{Kind, Reading, Span, Text, is_visible};
use super::tokens::inert_len;

/// The longest user and password together.
const MAX_LOGIN_BYTES: usize = 256;
const NETWORKS: &[&str] = &["tcp(", "tcp4(", "tcp6(", "unix(", "cloudsql(", "("];

#[derive(Default)]
pub(super) struct DsnScanner {
    pub reading: Reading,
    /// Where the next `@` can be.
    pub position: usize,
}

impl DsnScanner {
    /// Adds the passwords in the new text, and says from where a later one may start.
    pub fn scan(&mut self, text: Text<'_>, spans: &mut Vec<Span>) -> usize {
        let len = text.bytes.len();
        while let Some(offset) = memchr::memchr(b'@', &text.bytes[self.position..]) {
            let at = self.position + offset;
            let Ok(network) = text.after_any(at + 1, NETWORKS) else {
                self.position = at;
                return self.password_start(text, at).or_else(|| self.password_start(text, len)).unwrap_or(len);
            };
            self.position = at + 1;
            let Some(start) = network.and_then(|_| self.password_start(text, at)) else { continue };
            let password = &text.bytes[start..at];
            let end = if self.reading == Reading::Command { start + inert_len(password) } else { at };
            if end > start && !is_variable(password) {
                spans.push(Span { start, end, kind: Kind::Secret });
            }
        }
        self.position = len;
        if text.complete { len } else { self.password_start(text, len).unwrap_or(len) }
    }

    /// What follows the first `user:` in the word that ends at `end`. Paths and line numbers from `grep` are no users.
    fn password_start(&self, text: Text<'_>, end: usize) -> Option<usize> {
        let is_command = self.reading == Reading::Command;
        let in_word = |byte: u8| is_visible(byte) && byte != b'"' && !(is_command && b"'`<>".contains(&byte));
        let word = text.skip_back(end, MAX_LOGIN_BYTES, in_word);
        let follows_user = |&start: &usize| {
            let (user, rest) = (line::name_start(text, start - 1), &text.bytes[start..end]);
            let is_number = rest.iter().find(|byte| !byte.is_ascii_digit()) == Some(&b':');
            text.bytes[user].is_ascii_alphabetic()
                && text.before(user) != b'/'
                && !rest.starts_with(b"//")
                && !is_number
        };
        memchr::memchr_iter(b':', &text.bytes[word..end]).map(|colon| word + colon + 1).find(follows_user)
    }
}
