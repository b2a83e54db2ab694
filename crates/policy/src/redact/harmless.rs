//! What follows a secret's name and is no secret: a state, a reference, a path, or the rest of a sentence.

use super::names::Certainty;
use super::scan::{Bytes, MAX_WORD_BYTES, Scan, Text, is_base64, is_key, is_quote, is_visible};
use super::words::Words;

const MIN_GENERATED_BYTES: usize = 7;
/// How many words are read to tell a sentence from a passphrase.
const MAX_SENTENCE_WORDS: usize = 4;

/// Whole values that are settings and states. Words that people do use as passwords are left out.
static STATES: Words<256> = Words::new(
    "yes no true false on off null nil none undefined enabled disabled required optional always never auto files compat
     systemd sss ldap nis winbind prohibit-password without-password include omit same-origin invalid expired missing
     incorrect failed denied unset empty ok valid unknown unchanged redacted hidden eof filtered masked sensitive string
     str int bool boolean text varchar bytes md5 bcrypt scram-sha-256 n/a",
);
/// Words that say what became of a secret.
static REPORTS: Words<512> = Words::new(
    "not cannot can't could must should please error errors failed failure fails failing invalid incorrect wrong bad
     missing empty unknown unexpected unable unauthorized unauthenticated forbidden denied refused rejected revoked
     expired expires expiring expiry expiration timeout timed connection context permission authentication authorization
     operation required requisite sufficient optional include substack changed updated unchanged accepted created
     deleted removed saved stored found loaded generated refreshed renewed rotated issued configured mismatch mismatched
     matches verification validation entered provided supplied successful successfully succeeded sorry exceeded
     malformed unavailable unreachable unsupported dial rpc inactive locked disabled enabled needed manipulation warning
     contains exists skipped ignored shorter too such already given",
);
/// Other words that carry a sentence on. A passphrase may have them too.
static FILLERS: Words<256> = Words::new(
    "a an the is was are were be been has have had no for from to of in into on at by as with without and or but if that
     which this it its you your may can will would does did do ok only via again now here then when while after before
     because since per using used also still all any new old access request response change changes update reset set
     match check policy length file prompt success try enter read open get post command aging string value name type
     unless keys source hash based login protected auth",
);
static TOP_FOLDERS: Words<64> = Words::new(
    "etc var run usr opt home root srv tmp mnt data app bin sbin lib dev proc path secrets certs config vault",
);
static FILE_TYPES: Words<128> = Words::new(
    "pem key crt cer der p12 pfx jks pub gpg asc keytab txt conf cfg cnf ini json yml yaml toml xml env properties log
     so sh py php js rb go db sql bak md",
);
/// The start of an expression that fetches a secret.
static OBJECTS: Words<64> = Words::new(
    "process os self this var local config conf cfg settings env environ data module request req args opts options
     params user rails system vault secrets",
);

pub(super) fn is_prose_word(word: &[u8]) -> bool {
    REPORTS.has(word) || FILLERS.has(word)
}

/// Whether a word of a sentence could be a password if it stood alone, as `access` could and `required` could not.
pub(super) fn may_be_password(word: &[u8]) -> bool {
    word.len() > 3 && FILLERS.has(word)
}

/// Whether the value at `start` opens with letters and digits mixed, as no word, path or expression does. Most
/// secrets do, and this spares them every other test.
#[inline]
pub(super) fn is_plainly_secret(text: Text<'_>, start: usize) -> Scan<bool> {
    static ALPHANUMERIC: Bytes = Bytes::alphanumeric_and(b"");
    let Some(head) = text.bytes.get(start..start + 6) else {
        // Too short, unless the text goes on.
        return text.skip(start, 6, |byte| ALPHANUMERIC.has(byte)).map(|_| false);
    };
    Ok(head.iter().all(|&byte| ALPHANUMERIC.has(byte))
        && head.windows(2).any(|pair| pair[0].is_ascii_digit() && !pair[1].is_ascii_digit()))
}

/// Whether `value` is harmless after a name of this certainty. A long value is judged by its start.
pub(super) fn is_harmless(value: &[u8], certainty: Certainty) -> bool {
    // Paths are common and long, so they are spared the tests that read every byte.
    if value.starts_with(b"/") && is_path(value) {
        return true;
    }
    let is_spared = match certainty {
        Certainty::Certain => false,
        Certainty::Likely => is_amount(value),
        Certainty::Doubtful => is_amount(value) || is_plain(value),
        Certainty::Possible => !looks_generated(value),
    };
    if is_spared {
        return true;
    }
    if value.iter().all(u8::is_ascii_alphanumeric) {
        return is_placeholder(value) || STATES.has(value);
    }
    // A shell's word takes in the brackets that close a JSON object.
    let state = &value[..value.len() - value.iter().rev().take_while(|byte| matches!(byte, b'}' | b']')).count()];
    is_placeholder(state) || STATES.has(state) || is_variable(value) || is_path(value)
}

/// Nothing, a switch or a mask.
fn is_placeholder(value: &[u8]) -> bool {
    matches!(value, b"0" | b"1" | b"..." | [b'!'..=b'/' | b':'..=b'@' | b'[' | b']' | b'{'..=b'~'] | [b'#', b' ', ..])
        || value.iter().all(|&byte| byte == b'*')
}

/// Whether words in brackets stand for the value at `start`, as `<redacted>` and `(not set)` do.
pub(super) fn is_bracketed(text: Text<'_>, start: usize) -> Scan<bool> {
    let closer = match text.at(start)? {
        b'<' => b'>',
        b'(' => b')',
        b'[' => b']',
        _ => return Ok(false),
    };
    let inner = text.run(start + 1, MAX_WORD_BYTES, |byte| byte != closer && byte >= b' ')?;
    let end = start + 1 + inner.len();
    let mut words = inner.split(|&byte| byte == b' ' || is_quote(byte));
    let is_known =
        words.next().is_some_and(|word| STATES.has(word) || is_prose_word(word) || closer == b'>' && is_plain(word));
    Ok(is_known && text.at(end)? == closer && !text.at(end + 1)?.is_ascii_alphanumeric())
}

/// `$NAME`, `${name}`, `%NAME%`, `%s`, `{name}` and their like.
pub(super) fn is_variable(value: &[u8]) -> bool {
    match value {
        [b'$' | b'#' | b'%', b'{', name @ .., b'}'] => {
            let end = name.iter().position(|&byte| !is_key(byte)).unwrap_or(name.len());
            // What follows another colon is a default value.
            matches!(name[end..], [] | [b':'] | [b':', b'-'] | [b':', b'?', ..] | [b':', b'/', ..] | [b'[' | b'(', ..])
                || name.starts_with(b"env:")
        }
        [b'$', b'_', b'_', .., b'}'] | [b'%', b's' | b'd' | b'v' | b'q' | b'w'] | [b'$', b'1'..=b'9' | b'@' | b'*'] => {
            true
        }
        // Nagios' macros.
        [b'$', b'A', b'R', b'G', number @ .., b'$'] | [b'$', b'U', b'S', b'E', b'R', number @ .., b'$'] => {
            number.iter().all(u8::is_ascii_digit)
        }
        [b'$', name @ .., b'$'] if name.starts_with(b"_HOST") || name.starts_with(b"_SERVICE") => is_plain(name),
        [b'$', name @ ..] => {
            let has = |part: &[u8]| name.windows(part.len()).any(|found| found == part);
            let is_upper = !name.iter().any(u8::is_ascii_lowercase);
            let is_name =
                name.split(|&byte| byte == b'>').all(is_plain) || is_upper && has(b"_") && !looks_random(name);
            is_name && (is_upper || has(b"_") || has(b"pass") || has(b"token"))
        }
        [b'%', b'(', name @ .., b')', b's'] | [b'%', name @ .., b'%'] | [b'{', name @ .., b'}'] => {
            name.starts_with(b"env(") || is_plain(name.strip_prefix(b"$").unwrap_or(name))
        }
        _ => false,
    }
}

/// Whether code or a template at `start` fetches the secret from elsewhere, or a nested structure opens there.
pub(super) fn is_expression(text: Text<'_>, start: usize, is_quoted: bool) -> Scan<bool> {
    let first = text.at(start)?;
    if !first.is_ascii_alphanumeric() {
        let second = text.at(start + 1)?;
        match (first, second) {
            (b'{', b'{' | b'%') | (b'<', b'%') => {
                return Ok(matches!(text.at(start + 2)?, b' ' | b'.' | b'=' | b'-') || is_template(text, start)?);
            }
            (b'$', b'{') if text.at(start + 2)? == b'{' => return Ok(true),
            (b'$', b'(') => {
                return Ok(is_plain(text.run(start + 2, MAX_WORD_BYTES, |byte| is_visible(byte) && byte != b')')?));
            }
            (b'{' | b'[', b' ' | b'\r' | b'\n' | b'"' | b'\'' | b'{' | b'}' | b']' | b'\\') => return Ok(!is_quoted),
            (b'!', _) => return Ok(text.after_any(start + 1, &["secret ", "vault ", "env ", "ref "])?.is_some()),
            (b'$', _) => {}
            _ => return Ok(false),
        }
    }
    if is_quoted {
        return Ok(false);
    }
    let name = text.run(start + usize::from(first == b'$'), MAX_WORD_BYTES, is_key)?;
    let end = start + usize::from(first == b'$') + name.len();
    if !matches!(text.at(end)?, b'(' | b'[') {
        let dot = name.iter().position(|&byte| byte == b'.');
        return Ok(dot.is_some_and(|dot| OBJECTS.has(&name[..dot])) && is_plain(name));
    }
    // An argument in quotes is the name of a variable, unless it looks like the secret itself.
    let next = text.at(end + 1)?;
    let argument = text.run(end + 1 + usize::from(is_quote(next)), MAX_WORD_BYTES, is_key)?;
    let is_call =
        is_quote(next) || matches!(next, b')' | b':' | b'$') || name.iter().any(|byte| matches!(byte, b'.' | b'_'));
    Ok(is_call && !looks_random(name) && is_plain(argument))
}

/// `{{name}}`, written without blanks.
fn is_template(text: Text<'_>, start: usize) -> Scan<bool> {
    text.has(text.skip(start + 2, MAX_WORD_BYTES, is_key)?, "}}")
}

/// How readily words after a secret's name are taken for a sentence. People choose plain words as passwords.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Sentence {
    /// The name starts its line, as a key does: one of the first words must report something.
    Unlikely,
    /// A password's name in the middle of a line: or the first word is a common one.
    Possible,
    /// A token's name in the middle of a line: any two plain words.
    Likely,
}

/// Whether a sentence goes on at `start`, as in `failed to fetch token: connection refused`.
pub(super) fn is_prose(text: Text<'_>, mut start: usize, sentence: Sentence) -> Scan<bool> {
    for count in 0..MAX_SENTENCE_WORDS {
        let word = text.run(start, MAX_WORD_BYTES, |byte| is_visible(byte) && !is_quote(byte))?;
        let (bare, end) = (without_punctuation(word), start + word.len());
        let goes_on = text.at(end)? == b' ' && is_visible(text.at(end + 1)?);
        let is_status = bare.len() == 3 && bare.iter().all(u8::is_ascii_digit);
        if count == 0 && goes_on && word.ends_with(b":") {
            return Ok(!looks_random(bare));
        }
        if bare.is_empty() || !is_status && !is_plain(bare) {
            return Ok(count == 1 && sentence == Sentence::Likely && !word.contains(&b'='));
        }
        let is_common = || count == 0 && goes_on && sentence != Sentence::Unlikely && FILLERS.has(bare);
        if count == 1 && sentence == Sentence::Likely || REPORTS.has(bare) || is_common() {
            return Ok(true);
        }
        // In `password: sunshine, login failed` the sentence goes on only after the password.
        let is_over = count > 0 && sentence == Sentence::Possible && FILLERS.has(bare) && bare != b"is";
        if !goes_on || word.ends_with(b",") || is_over {
            break;
        }
        start = end + 1;
    }
    Ok(false)
}

pub(super) fn without_punctuation(mut word: &[u8]) -> &[u8] {
    while let [b'(' | b'[', rest @ ..] | [rest @ .., b'.' | b',' | b':' | b';' | b')' | b']'] = word {
        word = rest;
    }
    word
}

/// Words, with no digit and no symbol.
pub(super) fn is_plain(value: &[u8]) -> bool {
    value.iter().all(|&byte| is_key(byte) && !byte.is_ascii_digit() || byte == b'/') && !looks_random(value)
}

/// Whether it is anything but words, numbers and names such as `sha256`, joined as identifiers and paths are.
pub(super) fn looks_random(value: &[u8]) -> bool {
    let mut rest = value;
    while !rest.is_empty() {
        // In camel case a word has several letters, so the case changes seldom.
        let (mut letters, mut changes, mut was_lower) = (0, 0, false);
        while let Some(byte) = rest.get(letters).filter(|byte| byte.is_ascii_alphabetic()) {
            let is_lower = byte.is_ascii_lowercase();
            letters += 1;
            changes += usize::from(was_lower && !is_lower);
            was_lower = is_lower;
        }
        let mut len = letters + rest[letters..].iter().take_while(|byte| byte.is_ascii_digit()).count();
        if letters > 0 && len - letters > 3 || changes > 1 && changes * 4 >= letters || letters > 30 {
            return true;
        }
        // `k8s` and `30m` are short enough.
        while len < 3 && rest.get(len).is_some_and(u8::is_ascii_alphanumeric) {
            len += 1;
        }
        match &rest[len..] {
            [b'-' | b'_' | b'.' | b'/' | b':' | b',' | b' ', later @ ..] => rest = later,
            end => return !end.is_empty(),
        }
    }
    false
}

/// Whether its first word is made as keys and tokens are.
fn looks_generated(value: &[u8]) -> bool {
    let word = value.split(|&byte| byte == b' ').next().unwrap_or(value);
    let is_mixed = || word.iter().any(u8::is_ascii_digit) || word.iter().all(|&byte| is_base64(byte));
    word.len() >= MIN_GENERATED_BYTES && word[0] != b'$' && is_mixed() && looks_random(word) && !is_address(word)
}

/// A count or a duration: `5`, `3600`, `30m`.
fn is_amount(value: &[u8]) -> bool {
    let value = value.strip_prefix(b"-").unwrap_or(value);
    let (digits, unit) = value.split_at(value.iter().take_while(|byte| byte.is_ascii_digit()).count());
    matches!(unit, b"" | b"s" | b"ms" | b"m" | b"h" | b"d" | b"%") && (digits.len() <= 3 || digits.ends_with(b"00"))
}

/// A URL, whose own secrets are found by other rules, a mail address, or a key's fingerprint.
fn is_address(value: &[u8]) -> bool {
    let has_domain = value
        .rsplit(|&byte| byte == b'@')
        .next()
        .is_some_and(|host| host.len() < value.len() && host.contains(&b'.') && !looks_random(host));
    value.windows(3).any(|part| part == b"://")
        || has_domain && !value.contains(&b':')
        || value.starts_with(b"SHA256:")
        || value.starts_with(b"ssh-")
}

fn is_path(value: &[u8]) -> bool {
    match value.strip_prefix(b"file:").unwrap_or(value) {
        [b'/', rest @ ..] => {
            rest.split(|&byte| byte == b'/').find(|part| !part.is_empty()).is_some_and(|top| TOP_FOLDERS.has(top))
                || is_file_name(rest)
        }
        [b'.' | b'~', b'/', rest @ ..] | [b'.', b'.', b'/', rest @ ..] => !looks_random(rest),
        [b'$', rest @ ..] if rest.contains(&b'/') => !looks_random(rest),
        name => is_file_name(name) && !looks_random(name),
    }
}

pub(super) fn is_file_name(value: &[u8]) -> bool {
    let tail = &value[value.len().saturating_sub(".properties".len())..];
    tail.iter().rposition(|&byte| byte == b'.').is_some_and(|dot| FILE_TYPES.has(&tail[dot + 1..]))
}
