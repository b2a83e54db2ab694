//! Where a secret value starts and ends. In a command, it never extends over something that a shell would run.

use super::extent::{self, Extent};
use super::harmless;
use super::line::{self, Indent};
use super::names::Certainty;
use super::scan::{
    self, Bytes, Kind, MAX_WORD_BYTES, Reading, Scan, Text, Wait, is_base64, is_blank, is_key, is_line_end, is_quote,
    is_visible, is_word,
};
use super::shell::ShellContext;

const MAX_NAME_BYTES: usize = 64;
const MAX_SUBSTITUTION_BYTES: usize = 256;
/// How much of a value is read to judge it.
const HEAD_BYTES: usize = 96;
/// JSON in a string in a string writes a quote with three backslashes.
const MAX_ESCAPES: usize = 3;

/// What ends no value.
static ORDINARY: Bytes = Bytes::alphanumeric_and(b"+/=-_.:@!%^*~?#");

/// What is known about the text around a value.
#[derive(Clone, Copy)]
pub(super) struct Surroundings {
    pub reading: Reading,
    /// The quote that was already open before the value.
    pub enclosing: Option<u8>,
    /// In a command, operators end the value even between quotes.
    pub evaluates_again: bool,
}

/// A value of any length, read as far as the text goes.
#[derive(Clone, Copy)]
pub(super) struct Value {
    pub position: usize,
    pub kind: Kind,
    pub shape: Shape,
    pub then: Then,
}

#[derive(Clone, Copy)]
pub(super) enum Shape {
    Bare(Extent, Surroundings),
    Quoted {
        quote: u8,
        /// How many backslashes each quote is written with, as in JSON inside JSON.
        escapes: usize,
        around: Surroundings,
    },
    /// The bytes that the function accepts.
    Run(fn(u8) -> bool),
}

/// Another secret that may follow a value.
#[derive(Clone, Copy)]
pub(super) enum Then {
    Nothing,
    /// `; name=value`.
    Cookie,
    /// The next line, if it is indented further than this.
    Line(Indent),
    /// The next line, if it is a line of an OpenVPN key.
    KeyLine,
    /// SNMPv3's privacy protocol and its passphrase.
    Privacy(Surroundings),
    /// Another `>password` of a Redis user.
    RedisPassword,
}

impl Value {
    pub fn secret(position: usize, shape: Shape) -> Self {
        Self { position, kind: Kind::Secret, shape, then: Then::Nothing }
    }

    /// No text at `position`, and then whatever follows.
    pub fn before(position: usize, then: Then) -> Self {
        Self { then, ..Self::secret(position, Shape::Run(|_| false)) }
    }

    /// The value at `start`, where a secret certainly stands.
    pub fn of_secret(text: Text<'_>, start: usize, extent: Extent, around: Surroundings) -> Scan<Option<Self>> {
        Self::at(text, start, extent, around, Certainty::Certain)
    }

    /// The value at `start`, quoted or not, unless it is plainly no secret.
    pub fn at(
        text: Text<'_>,
        start: usize,
        extent: Extent,
        around: Surroundings,
        certainty: Certainty,
    ) -> Scan<Option<Self>> {
        let text = text.holding(start);
        let Some(value) = Self::opening_at(text, start, extent, around)? else { return Ok(None) };
        let is_quoted = matches!(value.shape, Shape::Quoted { .. });
        if certainty == Certainty::Certain && harmless::is_plainly_secret(text, value.position)? {
            return Ok(Some(value));
        }
        let is_harmless = if around.reading == Reading::Log && certainty == Certainty::Certain {
            harmless::is_bracketed(text, value.position)?
        } else {
            let head = value.head(text)?;
            // Most values are one run of letters and digits, which is no expression.
            harmless::is_harmless(head, certainty)
                || !head.iter().all(u8::is_ascii_alphanumeric)
                    && (harmless::is_bracketed(text, value.position)?
                        || harmless::is_expression(text, value.position, is_quoted)?)
        };
        Ok((!is_harmless).then_some(value))
    }

    fn opening_at(text: Text<'_>, start: usize, extent: Extent, around: Surroundings) -> Scan<Option<Self>> {
        let opening = text.skip(start, MAX_ESCAPES, |byte| byte == b'\\')?;
        let (quote, escapes) = (text.at(opening)?, opening - start);
        let is_command = around.reading == Reading::Command;
        let (position, shape) = if !is_quote(quote) {
            (start, Shape::Bare(extent, around))
        } else if !is_command
            && around.enclosing == Some(quote)
            && text.has(start, "''")?
            && ORDINARY.has(text.at(start + 2)?)
        {
            // PostgreSQL doubles the quotes inside a string.
            (start + 2, Shape::Bare(Extent::Rest, around))
        } else if escapes == 0 && around.enclosing == Some(quote) {
            // As in `grep "password=" file`: this quote closes a string.
            (start + 1, Shape::Bare(Extent::Word, Surroundings { enclosing: None, ..around }))
        } else if is_command && escapes == 0 && is_operator(text.at(start + 1)?) && is_blank(text.at(start + 2)?) {
            // As in `token='; rm file`: more likely the end of a string that began on an earlier line.
            return Ok(None);
        } else {
            let is_triple = !is_command && text.at(opening + 1)? == quote && text.at(opening + 2)? == quote;
            (opening + if is_triple { 3 } else { 1 }, Shape::Quoted { quote, escapes, around })
        };
        Ok(Some(Self::secret(position, shape)))
    }

    /// The value as the shell that has read up to it sees it, or nothing where that shell would run it.
    ///
    /// A format's rule may pass quotes and words between a name and its value, which mean something else to a shell.
    pub fn in_command(self, text: Text<'_>, mut shell: ShellContext) -> Option<Self> {
        let (start, around) = match self.shape {
            Shape::Run(_) => return Some(self),
            Shape::Bare(_, around) => (self.position, around),
            Shape::Quoted { escapes, around, .. } if is_quote(text.before(self.position)) => {
                (self.position - 1 - escapes, around)
            }
            Shape::Quoted { .. } => return Some(self),
        };
        let seen = shell.around(text, start, Reading::Command);
        let around = Surroundings { evaluates_again: around.evaluates_again || seen.evaluates_again, ..seen };
        // In `NAME=password: wipe` the next word is a command.
        let blanks = text.skip_back(start, MAX_WORD_BYTES, is_blank);
        let in_word = |byte: u8| is_visible(byte) && !is_quote(byte) && !is_operator(byte);
        let word = &text.bytes[text.skip_back(blanks, MAX_WORD_BYTES, in_word)..blanks];
        let name = word.iter().take_while(|&&byte| is_word(byte) && byte != b'-').count();
        if blanks < start
            && name > 0
            && word.get(name) == Some(&b'=')
            && word.get(name + 1) != Some(&b'>')
            && (seen.enclosing.is_none() || seen.evaluates_again)
        {
            return None;
        }
        let shape = match self.shape {
            Shape::Quoted { quote, escapes: 0, .. } if seen.enclosing == Some(quote) => {
                Shape::Bare(Extent::Word, Surroundings { enclosing: None, ..around })
            }
            Shape::Quoted { quote, escapes, .. } => {
                // Outside a string, `\"` opens none.
                let evaluates_again = around.evaluates_again || escapes > 0 && seen.enclosing.is_none();
                Shape::Quoted { quote, escapes, around: Surroundings { evaluates_again, ..around } }
            }
            _ => Shape::Bare(Extent::Word, around),
        };
        Some(Self { shape, ..self })
    }

    /// The value, or the start of a long one.
    fn head<'a>(&self, text: Text<'a>) -> Scan<&'a [u8]> {
        let (mut end, last) = (self.position, self.position + HEAD_BYTES);
        while end < last {
            end = text.skip(end, last - end, |byte| ORDINARY.has(byte))?;
            match self.step(text, end)? {
                0 => break,
                len => end += len,
            }
        }
        Ok(text.bytes.get(self.position..end).unwrap_or_default())
    }

    /// Moves to the value's end, or as far as is certain before waiting.
    pub fn advance(&mut self, text: Text<'_>) -> Scan<()> {
        loop {
            let rest = text.bytes.get(self.position..).unwrap_or_default();
            self.position += match self.shape {
                Shape::Run(accept) => rest.iter().take_while(|&&byte| accept(byte)).count(),
                _ => scan::position(rest, |byte| !ORDINARY.has(byte)).unwrap_or(rest.len()),
            };
            match self.step(text, self.position) {
                Ok(0) => return Ok(()),
                Ok(len) => self.position += len,
                Err(_) => return Err(Wait(self.position)),
            }
        }
    }

    /// The next value, after this one has ended.
    pub fn following(&self, text: Text<'_>) -> Scan<Option<Self>> {
        let end = self.position;
        let whole_line = |position| Self { position, shape: Shape::Run(|byte| !is_line_end(byte)), ..*self };
        Ok(match self.then {
            Then::Nothing => None,
            Then::Cookie if text.at(end)? == b';' => {
                let name = text.skip(end + 1, 1, is_blank)?;
                let equals = text.skip(name, MAX_NAME_BYTES, is_key)?;
                (equals > name && text.at(equals)? == b'=').then_some(Self { position: equals + 1, ..*self })
            }
            Then::Cookie => None,
            Then::Line(indent) => {
                let Some(start) = indent.deeper_line(text, end)? else { return Ok(None) };
                // A key's BEGIN and END lines say what was masked.
                let held = text.holding(start);
                if held.has(start, "-----")? {
                    let in_marker = |byte: u8| byte.is_ascii_uppercase() || b" -".contains(&byte);
                    return Ok(Some(whole_line(held.skip(start, MAX_NAME_BYTES, in_marker)?)));
                }
                Some(whole_line(start))
            }
            Then::KeyLine => {
                let Some(next) = line::next(text, end)? else { return Ok(None) };
                let end = text.holding(next).skip(next, MAX_SUBSTITUTION_BYTES, |byte| !is_line_end(byte))?;
                let start = text.skip_back(end, end - next, is_base64);
                // A line of a key has an even length, so an odd one starts with the `+` of `diff`.
                (start < end).then(|| whole_line(start + usize::from(text.bytes[start] == b'+') * ((end - start) % 2)))
            }
            Then::Privacy(around) => {
                let start = text.skip_word(text.skip_word(end)?)?;
                Self::of_secret(text, start, Extent::Word, around)?
            }
            Then::RedisPassword => text.after_any(end, &[" >", " #"])?.map(|position| Self { position, ..*self }),
        })
    }

    /// How many bytes at `index` belong to the value; 0 at its end.
    fn step(&self, text: Text<'_>, index: usize) -> Scan<usize> {
        let byte = text.at(index)?;
        match self.shape {
            Shape::Run(accept) => Ok(usize::from(accept(byte))),
            _ if is_line_end(byte) => Ok(0),
            Shape::Bare(_, around) | Shape::Quoted { around, .. }
                if around.reading == Reading::Command && byte == b'$' && text.at(index + 1)? == b'(' =>
            {
                Ok(0)
            }
            Shape::Bare(_, around) if around.reading == Reading::Command => bare_step(text, index, around),
            Shape::Bare(extent, around) => extent.step(text, index, around.enclosing),
            Shape::Quoted { quote, escapes, around } if around.reading == Reading::Command => {
                quoted_step(text, index, quote, escapes > 0, around)
            }
            Shape::Quoted { quote, escapes, .. } => extent::quoted_step(text, index, quote, escapes),
        }
    }
}

fn is_operator(byte: u8) -> bool {
    matches!(byte, b';' | b'&' | b'|' | b'<' | b'>')
}

/// A step through a shell's word.
fn bare_step(text: Text<'_>, index: usize, around: Surroundings) -> Scan<usize> {
    let byte = text.at(index)?;
    Ok(match byte {
        b' ' | b'\t' | b'"' | b'\'' | b'`' | b')' => 0,
        _ if is_operator(byte) => 0,
        b'\\' => match text.at(index + 1)? {
            b'\n' | b'\r' | b'"' | b'\'' | b'`' | b'$' => 0,
            _ if around.evaluates_again || around.enclosing.is_some() => 1,
            _ => 2,
        },
        // A comma ends the value where a list goes on, as in `password=a,uid=5`.
        b',' => {
            let end = text.skip(index + 1, MAX_NAME_BYTES, is_word)?;
            usize::from(end > index + 1 && text.at(end)? != b'=')
        }
        _ => 1,
    })
}

/// A step through a shell's string.
fn quoted_step(text: Text<'_>, index: usize, quote: u8, escaped: bool, around: Surroundings) -> Scan<usize> {
    let byte = text.at(index)?;
    Ok(match byte {
        _ if byte == quote || Some(byte) == around.enclosing => 0,
        _ if is_operator(byte) && around.evaluates_again => 0,
        b'\\' => match text.at(index + 1)? {
            b'\n' | b'\r' => 0,
            next if escaped && next == quote => 0,
            b'\\' | b'"' if quote == b'"' => 2,
            _ => 1,
        },
        // Single quotes disarm backticks, but not in a here-document, so a pair of them stays visible.
        b'`' if quote == b'\'' && around.enclosing.is_none() => {
            let end = text.skip(index + 1, MAX_SUBSTITUTION_BYTES, |byte| !matches!(byte, b'`' | b'\n'))?;
            usize::from(text.at(end)? == b'\n')
        }
        b'`' => 0,
        _ => 1,
    })
}
