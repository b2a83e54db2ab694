//! Strings that follow a secret's name in source code, where a call or a tuple stands in for `=`.

use super::assignment::Named;
use super::extent::Extent;
use super::names::{Certainty, Stem};
use super::scan::{MAX_WORD_BYTES, Scan, Text, is_line_end, is_quote, is_visible};
use super::site::Site;
use super::value::Value;
use super::{directives, harmless, pairs};

/// What a quote may follow at the start of a value.
const STRING_PREFIXES: &[&str] = &["<<", "[]byte(", "[", "b", "r", "u", "n", "@"];

impl Named {
    /// `define('NAME', 'secret')`, Erlang's `{name, "secret"}`, `setPassword("secret")` and `NAME || 'secret'`.
    pub fn in_code(&self, site: &mut Site<'_, '_>, separator: usize, is_spaced: bool) -> Scan<Option<Value>> {
        let (text, key) = (site.text, self.key);
        let opening = text.skip_back(key.start, 4, |byte| is_quote(byte) || matches!(byte, b' ' | b'\\' | b':'));
        let start = match text.at(separator)? {
            b',' if matches!(text.before(opening), b'(' | b'{')
                && (self.quote.is_some() || text.before(opening) == b'{') =>
            {
                let start = text.skip_blanks(separator + 1)?;
                // In `('password', 'email')` both are the names of fields.
                if self.quote.is_some() && !key.is_upper_case(text) && pairs::is_field_name(text.holding(start), start)?
                {
                    return Ok(None);
                }
                text.after_any(start, &["default="])?.unwrap_or(start)
            }
            // A command's arguments, as Docker and Kubernetes list them.
            b',' if self.quote.is_some() && key.bytes(text).starts_with(b"--") && key.end == key.name_end => {
                let start = text.skip_blanks(separator + 1)?;
                if text.has(start, "\"-")? {
                    return Ok(None);
                }
                start
            }
            // A row of a table.
            b'|' if !site.is_command() && is_spaced && text.follows(key.start, &["| "]) => {
                let start = text.skip_blanks(separator + 1)?;
                return Value::at(text, start, Extent::Word, site.around(), Certainty::Possible);
            }
            b'(' if !is_spaced && key.stem == Stem::Auth => return argument(site, separator + 1, 1),
            b'(' if !is_spaced && self.quote.is_none() => {
                let name = &text.bytes[key.start..key.name_start];
                let is_setter = matches!(name, [] | [.., b'.'])
                    || text.has(key.start, "set")?
                    || text.has(key.start, "with")?
                    || name.windows(4).any(|part| part == b".set");
                if !is_setter {
                    return Ok(None);
                }
                separator + 1
            }
            // As in `set_header "Name" "secret"`.
            b'"' | b'\'' if is_spaced => return directives::after_quoted_name(site, key, separator, self.certainty),
            // In a command, `||` leads to another command.
            _ if site.is_command() => return Ok(None),
            _ => match text
                .after_any(separator, &["||=", "||", "??", "?=", "?:", ") {", ") ||", ") ?:", ") ??", ") or "])?
            {
                Some(end) => end,
                None => return Ok(None),
            },
        };
        self.string(site, start, self.certainty)
    }

    /// The value after the blanks at `after`, if it is in quotes.
    pub fn string(&self, site: &mut Site<'_, '_>, after: usize, certainty: Certainty) -> Scan<Option<Value>> {
        let text = site.text;
        let start = string_start(text.holding(after), text.skip_blanks(after)?)?;
        if !is_quote(text.at(text.skip(start, 3, |byte| byte == b'\\')?)?) {
            return Ok(None);
        }
        Value::at(text, start, Extent::Word, self.around(site), certainty)
    }
}

/// The string that follows so many `others` in the arguments at `start`.
pub(super) fn argument(site: &mut Site<'_, '_>, mut start: usize, others: usize) -> Scan<Option<Value>> {
    let text = site.text;
    for _ in 0..others {
        start = text.skip_blanks(start)?;
        let quote = text.at(start)?;
        if is_quote(quote) {
            start = text.skip(start + 1, 2 * MAX_WORD_BYTES, |byte| byte != quote && !is_line_end(byte))?;
        }
        start = text.skip(start, MAX_WORD_BYTES, |byte| !matches!(byte, b',' | b')' | b';') && !is_line_end(byte))?;
        if text.at(start)? != b',' {
            return Ok(None);
        }
        start += 1;
    }
    let start = text.skip_blanks(start)?;
    if is_quote(text.at(start)?) { site.secret(start, Extent::Word) } else { Ok(None) }
}

/// The quote after a prefix such as Python's `b` or Erlang's `<<`, or in a call such as `Secret("…")`; else `start`.
pub(super) fn string_start(text: Text<'_>, start: usize) -> Scan<usize> {
    let name_end =
        text.skip(start, MAX_WORD_BYTES, |byte| byte.is_ascii_alphabetic() || matches!(byte, b'.' | b'_'))?;
    if name_end > start && text.at(name_end)? == b'(' && is_quote(text.at(name_end + 1)?) {
        let argument = text.run(name_end + 2, MAX_WORD_BYTES, |byte| is_visible(byte) && !is_quote(byte))?;
        return Ok(if harmless::looks_random(argument) && !argument.ends_with(b":") { name_end + 1 } else { start });
    }
    if name_end > start + 1 || !matches!(text.at(start)?, b'<' | b'[' | b'b' | b'r' | b'u' | b'N' | b'@') {
        return Ok(start);
    }
    let Some(end) = text.after_any(start, STRING_PREFIXES)? else { return Ok(start) };
    Ok(if is_quote(text.at(end)?) { end } else { start })
}
