//! What the scanners share: the text they read, the spans they report, and how they ask for more.

use std::hint::cold_path;

use super::dsn::DsnScanner;
use super::literals::{LiteralScanner, Secrets};
use super::pem::PemScanner;
use super::rules::RuleScanner;

/// The furthest that any scanner looks behind the place where it stopped.
pub(super) const LOOKBEHIND_BYTES: usize = 10 << 10;
/// The longest word, or run of blanks, that a detector reads to make up its mind.
pub(super) const MAX_WORD_BYTES: usize = 128;

/// What kind of text is being read.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Reading {
    /// Text that a shell may run. A value ends where the shell would end it, so no further command is hidden.
    Command,
    /// What a program printed. A value ends where its format ends it.
    #[default]
    Output,
    /// The same, and a setting with a secret's name in its own is masked too.
    Log,
}

/// Its name, such as `<aws-key>`, is the placeholder in logs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "kebab-case", prefix = "<", suffix = ">")]
pub(super) enum Kind {
    Secret,
    PrivateKey,
    Credentials,
    Jwt,
    AwsKey,
    GithubToken,
    SlackToken,
    Token,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Span {
    pub start: usize,
    pub end: usize,
    pub kind: Kind,
}

/// The text ran out before a decision. Nothing before this offset can be masked by it.
#[derive(Clone, Copy, Debug)]
pub(super) struct Wait(pub usize);

pub(super) type Scan<T> = Result<T, Wait>;

/// Text that may go on. Reading past its end gives [`Wait`], so no decision depends on where a read was cut.
///
/// Its methods are inlined into every detector. The end of the text is marked cold, which keeps their usual path short.
#[derive(Clone, Copy)]
pub(super) struct Text<'a> {
    pub bytes: &'a [u8],
    pub complete: bool,
    hold: usize,
}

impl<'a> Text<'a> {
    pub fn new(bytes: &'a [u8], complete: bool) -> Self {
        Self { bytes, complete, hold: bytes.len() }
    }

    /// The same text, for a decision that may mask from `start`.
    pub fn holding(self, start: usize) -> Self {
        Self { hold: self.hold.min(start), ..self }
    }

    /// The byte at `index`. A complete text is followed by newlines.
    #[inline(always)]
    pub fn at(self, index: usize) -> Scan<u8> {
        if let Some(&byte) = self.bytes.get(index) {
            return Ok(byte);
        }
        cold_path();
        if self.complete { Ok(b'\n') } else { Err(Wait(self.hold)) }
    }

    /// The byte before `index`. The text starts after a newline.
    #[inline(always)]
    pub fn before(self, index: usize) -> u8 {
        index.checked_sub(1).and_then(|previous| self.bytes.get(previous)).copied().unwrap_or(b'\n')
    }

    /// Whether `word` is at `index`, in any case.
    #[inline(always)]
    pub fn has(self, index: usize, word: &str) -> Scan<bool> {
        for (offset, expected) in word.bytes().enumerate() {
            if !self.at(index + offset)?.eq_ignore_ascii_case(&expected) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// The end of the first of `words` that is at `index`, in any case.
    #[inline(always)]
    pub fn after_any(self, index: usize, words: &[&str]) -> Scan<Option<usize>> {
        for word in words {
            if self.has(index, word)? {
                return Ok(Some(index + word.len()));
            }
        }
        Ok(None)
    }

    /// Whether one of `words` ends at `index`, in any case.
    #[inline(always)]
    pub fn follows(self, index: usize, words: &[&str]) -> bool {
        let last = self.before(index) | 0x20;
        let found = |word: &str| self.bytes.get(index.checked_sub(word.len())?..index);
        let is_found = |word: &str| found(word).is_some_and(|found| found.eq_ignore_ascii_case(word.as_bytes()));
        words.iter().any(|word| word.as_bytes().last().is_some_and(|byte| byte | 0x20 == last) && is_found(word))
    }

    /// Whether the text from `index` to its end is the start of `word`, in the same case.
    pub fn ends_inside(self, index: usize, word: &[u8]) -> bool {
        let rest = &self.bytes[index..];
        // The first byte mostly settles it, and spares a call to `memcmp`.
        rest.first() == word.first() && word.starts_with(rest)
    }

    /// The end of a run of at most `limit` accepted bytes. `accept` must refuse a newline.
    #[inline(always)]
    pub fn skip(self, start: usize, limit: usize, accept: impl Fn(u8) -> bool) -> Scan<usize> {
        let (mut end, last) = (start, self.bytes.len().min(start + limit));
        while end < last && accept(self.bytes[end]) {
            end += 1;
        }
        if end < self.bytes.len() {
            return Ok(end);
        }
        cold_path();
        if end - start < limit && !self.complete { Err(Wait(self.hold)) } else { Ok(end) }
    }

    /// The bytes of such a run.
    #[inline(always)]
    pub fn run(self, start: usize, limit: usize, accept: impl Fn(u8) -> bool) -> Scan<&'a [u8]> {
        Ok(self.bytes.get(start..self.skip(start, limit, accept)?).unwrap_or_default())
    }

    /// The end of the blanks at `start`.
    #[inline(always)]
    pub fn skip_blanks(self, start: usize) -> Scan<usize> {
        self.skip(start, MAX_WORD_BYTES, is_blank)
    }

    /// The start of the next word after the one at `start`, or the end of the line.
    pub fn skip_word(self, start: usize) -> Scan<usize> {
        self.skip_blanks(self.skip(start, MAX_WORD_BYTES, is_visible)?)
    }

    /// The start of a run of at most `limit` accepted bytes that ends at `end`.
    #[inline(always)]
    pub fn skip_back(self, end: usize, limit: usize, accept: impl Fn(u8) -> bool) -> usize {
        let (before, first) = (&self.bytes[..end], end.saturating_sub(limit));
        before[first..].iter().rposition(|&byte| !accept(byte)).map_or(first, |refused| first + refused + 1)
    }
}

/// The place of the first accepted byte. Going four bytes at a time takes a quarter of the jumps.
#[inline(always)]
pub(super) fn position(bytes: &[u8], accept: impl Fn(u8) -> bool) -> Option<usize> {
    let (fours, rest) = bytes.as_chunks::<4>();
    for (index, four) in fours.iter().enumerate() {
        if let Some(offset) = four.iter().position(|&byte| accept(byte)) {
            return Some(4 * index + offset);
        }
    }
    rest.iter().position(|&byte| accept(byte)).map(|offset| 4 * fours.len() + offset)
}

/// A set of bytes that one look-up tests.
pub(super) struct Bytes([bool; 256]);

impl Bytes {
    pub const fn of(mut bytes: &[u8]) -> Self {
        let mut set = [false; 256];
        while let [byte, rest @ ..] = bytes {
            set[*byte as usize] = true;
            bytes = rest;
        }
        Self(set)
    }

    pub const fn alphanumeric_and(others: &[u8]) -> Self {
        let (mut set, mut byte) = (Self::of(others), 0u8);
        while byte < 128 {
            set.0[byte as usize] |= byte.is_ascii_alphanumeric();
            byte += 1;
        }
        set
    }

    pub fn has(&self, byte: u8) -> bool {
        self.0[usize::from(byte)]
    }
}

static WORD: Bytes = Bytes::alphanumeric_and(b"_-");
static KEY: Bytes = Bytes::alphanumeric_and(b"_-.");
static BASE64: Bytes = Bytes::alphanumeric_and(b"+/=");

pub(super) fn is_blank(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t')
}

pub(super) fn is_quote(byte: u8) -> bool {
    matches!(byte, b'"' | b'\'')
}

pub(super) fn is_word(byte: u8) -> bool {
    WORD.has(byte)
}

pub(super) fn is_key(byte: u8) -> bool {
    KEY.has(byte)
}

pub(super) fn is_visible(byte: u8) -> bool {
    byte > b' '
}

pub(super) fn is_line_end(byte: u8) -> bool {
    matches!(byte, b'\n' | b'\r')
}

pub(super) fn is_base64(byte: u8) -> bool {
    BASE64.has(byte)
}

/// From where a later span may start.
#[derive(Clone, Copy)]
pub(super) struct Hold {
    /// The text from here on may be part of a secret.
    pub secret: usize,
    /// The text from here on may be the public prefix of a token, which is masked along with it.
    pub prefix: Option<usize>,
}

#[derive(Default)]
pub(super) struct Scanners {
    literals: LiteralScanner,
    pem: PemScanner,
    dsn: DsnScanner,
    rules: RuleScanner,
}

impl Scanners {
    pub fn new(reading: Reading) -> Self {
        Self { dsn: DsnScanner { reading, position: 0 }, rules: RuleScanner::new(reading), ..Self::default() }
    }

    /// Adds the spans in the text that is new since the last call; the text before `shown` is beyond masking.
    pub fn scan(&mut self, secrets: &Secrets, text: Text<'_>, shown: usize, spans: &mut Vec<Span>) -> Hold {
        let secret = self.literals.scan(secrets, text, shown, spans).min(self.pem.scan(text, spans));
        let secret = secret.min(self.dsn.scan(text, spans));
        let hold = self.rules.scan(text, spans);
        Hold { secret: hold.secret.min(secret), ..hold }
    }

    /// Prepares for the first `count` bytes of the text to be removed.
    pub fn forget(&mut self, text: Text<'_>, count: usize) {
        self.literals.forget(count);
        self.pem.position -= count;
        self.dsn.position -= count;
        self.rules.forget(text, count);
    }

    /// The earliest offset at which a scanner resumes.
    pub fn resumes_at(&self) -> usize {
        self.pem.position.min(self.rules.position)
    }
}

/// Sorts `spans` and joins those that touch.
pub(super) fn merge(spans: &mut Vec<Span>) {
    spans.sort_by_key(|span| span.start);
    spans.dedup_by(|next, kept| {
        let touches = next.start <= kept.end;
        if touches {
            kept.end = kept.end.max(next.end);
        }
        touches
    });
}

/// `text` with each of the merged `spans` replaced.
pub(super) fn replace(text: &str, spans: &[Span], placeholder: impl Fn(Kind) -> &'static str) -> String {
    let mut out = String::with_capacity(text.len());
    let mut copied = 0;
    for span in spans {
        out.extend([&text[copied..span.start], placeholder(span.kind)]);
        copied = span.end;
    }
    out + &text[copied..]
}
