//! Secrets known by their own shape: vendors' tokens, JWTs, password hashes, HTTP credentials and secrets in URLs.

use super::harmless::{is_variable, looks_random};
use super::scan::{Bytes, Kind, Reading, Scan, Span, Text, is_base64, is_blank, is_key, is_word};
use super::site::Site;
use super::value::{Shape, Value};

/// The longest user or password in a URL, and the longest JWT header.
const MAX_FIELD_BYTES: usize = 4096;
const MIN_CREDENTIAL_BYTES: usize = 8;
/// No word of prose is this long.
const MAX_PROSE_BYTES: usize = 20;

pub(super) struct Vendor {
    pub prefixes: &'static [&'static str],
    kind: Kind,
    /// The fewest bytes after the prefix.
    min_len: usize,
}

pub(super) const VENDORS: &[Vendor] = &[
    Vendor { kind: Kind::Jwt, min_len: 1, prefixes: &["eyJ"] },
    Vendor { kind: Kind::AwsKey, min_len: 16, prefixes: &["AKIA", "ASIA"] },
    Vendor { kind: Kind::GithubToken, min_len: 30, prefixes: &["ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_"] },
    Vendor { kind: Kind::SlackToken, min_len: 10, prefixes: &["xoxa-", "xoxb-", "xoxp-", "xoxr-", "xoxs-"] },
    Vendor { kind: Kind::Token, min_len: 20, prefixes: &["glpat-", "sk-ant-", "sk-proj-", "sk_live_", "rk_live_"] },
    Vendor { kind: Kind::Token, min_len: 30, prefixes: &["glsa_"] },
    Vendor { kind: Kind::Token, min_len: 24, prefixes: &["hvs."] },
    Vendor { kind: Kind::Token, min_len: 35, prefixes: &["AIza"] },
    Vendor { kind: Kind::Token, min_len: 20, prefixes: &["dckr_pat_"] },
];

impl Vendor {
    /// The token whose prefix, in some case, is at `start..body`.
    pub fn token(&self, text: Text<'_>, start: usize, body: usize) -> Scan<Option<Value>> {
        let is_in_same_case = |prefix: &&str| text.bytes.get(start..body) == Some(prefix.as_bytes());
        if !self.can_start_at(text, start) || !self.prefixes.iter().any(is_in_same_case) {
            return Ok(None);
        }
        let text = text.holding(start);
        let accept: fn(u8) -> bool = match self.kind {
            Kind::AwsKey => |byte| byte.is_ascii_uppercase() || byte.is_ascii_digit(),
            Kind::Jwt => |byte| is_word(byte) || byte == b'.',
            _ => is_word,
        };
        let is_token = text.skip(body, self.min_len, accept)? == body + self.min_len
            && match self.kind {
                Kind::AwsKey => !is_base64(text.at(body + self.min_len)?) || text.at(body + self.min_len)? == b'/',
                Kind::Jwt => has_jwt_parts(text, body)?,
                _ => true,
            };
        Ok(is_token.then_some(Value { kind: self.kind, ..Value::secret(start, Shape::Run(accept)) }))
    }

    fn can_start_at(&self, text: Text<'_>, start: usize) -> bool {
        let previous = text.before(start);
        // Each `eyJ` in one long word would otherwise look ahead over the rest of it.
        if self.kind == Kind::Jwt { !is_word(previous) } else { !previous.is_ascii_alphanumeric() }
    }
}

fn has_jwt_parts(text: Text<'_>, header: usize) -> Scan<bool> {
    let dot = text.skip(header, MAX_FIELD_BYTES, is_word)?;
    if text.at(dot)? != b'.' {
        return Ok(false);
    }
    let end = text.skip(dot + 1, MAX_FIELD_BYTES, is_word)?;
    Ok(end > dot + 1 && (end - dot > MAX_FIELD_BYTES || text.at(end)? == b'.'))
}

/// Where the text ends in the first letters of a vendor's prefix.
pub(super) fn unfinished_prefix(text: Text<'_>, earliest: usize) -> Option<usize> {
    let len = text.bytes.len();
    (text.skip_back(len, len.saturating_sub(earliest), is_key)..len).find(|&start| {
        let begun = |vendor: &Vendor| vendor.prefixes.iter().any(|prefix| text.ends_inside(start, prefix.as_bytes()));
        !text.before(start).is_ascii_alphanumeric() && VENDORS.iter().any(begun)
    })
}

/// The credential after `Bearer ` or `Basic `, found at `start..end`.
pub(super) fn after_scheme(text: Text<'_>, (start, end): (usize, usize), reading: Reading) -> Scan<Option<Value>> {
    fn accept(byte: u8) -> bool {
        is_base64(byte) || matches!(byte, b'.' | b'_' | b'~' | b'-')
    }
    // In `MODE=basic ./deploy.sh` the next word is a command.
    let is_assigned =
        reading != Reading::Log && text.before(start) == b'=' && !text.follows(start, &["authorization="]);
    if text.before(start).is_ascii_alphanumeric() || is_assigned {
        return Ok(None);
    }
    let first = text.skip(end, MIN_CREDENTIAL_BYTES, is_blank)?;
    let word = &text.bytes[first..text.holding(first).skip(first, MAX_PROSE_BYTES, accept)?];
    let is_prose = reading != Reading::Log
        && word.len() < MAX_PROSE_BYTES
        && word.iter().skip(1).all(|byte| matches!(byte, b'a'..=b'z' | b'.' | b'-' | b'/'));
    Ok((word.len() >= MIN_CREDENTIAL_BYTES && !is_prose).then_some(Value::secret(first, Shape::Run(accept))))
}

/// The rest of a password hash whose scheme ends at `start`.
pub(super) fn hash(site: &mut Site<'_, '_>, start: usize) -> Scan<Option<Value>> {
    static HASH: Bytes = Bytes::alphanumeric_and(b"./+=$,:");
    let text = site.text;
    // To a shell, `$1$2/usr/bin/name` is two variables and a path.
    if site.is_command()
        && text.before(site.trigger) != b':'
        && (site.around().enclosing != Some(b'\'') || site.around().evaluates_again)
    {
        return Ok(None);
    }
    // A colon parts the keys of a SCRAM verifier, and anywhere else the fields of a line.
    let is_scram = text.follows(start, &["-256$"]);
    let accept: fn(u8) -> bool = if is_scram { |byte| HASH.has(byte) } else { |byte| HASH.has(byte) && byte != b':' };
    let head = text.holding(start).run(start, MAX_PROSE_BYTES, accept)?;
    let is_hash = head.len() == MAX_PROSE_BYTES && head.iter().any(u8::is_ascii_alphabetic);
    Ok(is_hash.then_some(Value::secret(start, Shape::Run(accept))))
}

/// The secret part of a webhook's address, at `start`.
pub(super) fn webhook(start: usize) -> Value {
    Value::secret(start, Shape::Run(|byte| is_word(byte) || matches!(byte, b'/' | b':')))
}

/// The password in the URL whose `://` ends at `user`, or a token in place of the user. In logs, the user too.
pub(super) fn url_credentials(text: Text<'_>, user: usize, reading: Reading) -> Scan<Option<Span>> {
    static USER: Bytes = Bytes::alphanumeric_and(b"-_.~%!$()*+,=@#?{}\\");
    let colon = text.skip(user, MAX_FIELD_BYTES, |byte| USER.has(byte) || !byte.is_ascii());
    let name = text.holding(user).run(user, MAX_FIELD_BYTES, |byte| byte.is_ascii_alphanumeric())?;
    if name.len() >= MAX_PROSE_BYTES && text.at(user + name.len())? == b'@' && looks_random(name) {
        return Ok(Some(Span { start: user, end: user + name.len(), kind: Kind::Credentials }));
    }
    let colon = colon?;
    if text.at(colon)? != b':' {
        return Ok(None);
    }
    let (start, text) = (colon + 1, text.holding(colon + 1));
    let in_word = |byte: u8| byte > b' ' && byte != b'"' && (reading != Reading::Command || !b"'`<>".contains(&byte));
    let mut rest = text.run(start, MAX_FIELD_BYTES, |byte| in_word(byte) && byte != b'/')?;
    // What is neither a port nor a variable is a password with a slash in it.
    let digits = rest.iter().take_while(|byte| byte.is_ascii_digit()).count();
    let is_port = rest.get(digits).is_none_or(|byte| b"$%{<,;?'".contains(byte));
    if !is_port && !rest.contains(&b'@') {
        let word = text.run(start, MAX_FIELD_BYTES, in_word)?;
        rest = &word[..memchr::memchr(b'@', word).map_or(0, |at| at + 1)];
    }
    let Some(len) = memchr::memrchr(b'@', rest).filter(|&len| len > 0) else { return Ok(None) };
    let (start_of_mask, len) = match reading {
        Reading::Log => (user, len),
        _ if is_variable(&rest[..len]) => return Ok(None),
        Reading::Output => (start, len),
        Reading::Command => (start, inert_len(&rest[..len])),
    };
    Ok((len > 0).then_some(Span { start: start_of_mask, end: start + len, kind: Kind::Credentials }))
}

/// How much of a URL's password can be masked without hiding a command. One stray operator hides none, because the
/// word after it runs on into the `@`.
pub(super) fn inert_len(password: &[u8]) -> usize {
    let is_operator = |byte: &u8| b";&|".contains(byte);
    let is_live = |at: &usize| password[at + 1..].iter().any(|byte| is_operator(byte) || b"${(".contains(byte));
    let operator = password.iter().position(is_operator).filter(is_live);
    let substitution = password.windows(2).position(|pair| pair == b"$(");
    operator.into_iter().chain(substitution).min().unwrap_or(password.len())
}
