//! Names and values that stand apart: `name="password" value="secret"` in either order, Kubernetes' and Hadoop's pairs
//! over two lines, and values on the lines below their name.

use super::extent::Extent;
use super::line::{self, Indent};
use super::names::{Certainty, Key};
use super::scan::{MAX_WORD_BYTES, Reading, Scan, Text, is_blank, is_key, is_line_end, is_quote, is_visible};
use super::site::Site;
use super::triggers::{self, Trigger};
use super::value::{Shape, Surroundings, Then, Value};
use super::words::Words;

/// The most text between a name and its value, with the prefix that `grep -rn` gives a line.
const MAX_GAP_BYTES: usize = 320;

/// Fields whose value is the name of something.
static LABELS: Words<32> = Words::new("name key param-name env-entry-name property-name parameterkey paramname macro");
static FIELDS: Words<32> =
    Words::new("user username email name id password token secret login host string text hidden");

/// Whether `key` is itself the value of a field such as `name`.
pub(super) fn is_label(text: Text<'_>, key: Key) -> bool {
    let is_filler = |byte: u8| is_blank(byte) || is_quote(byte) || byte == b'\\';
    let separator = text.skip_back(key.start, 8, is_filler);
    if !matches!(text.before(separator), b'=' | b':' | b'>') {
        return false;
    }
    let end = text.skip_back(separator - 1, 8, is_filler);
    LABELS.has(&text.bytes[text.skip_back(end, MAX_WORD_BYTES, is_key)..end])
}

/// Whether the quoted word at `start` is the usual name of a field.
pub(super) fn is_field_name(text: Text<'_>, start: usize) -> Scan<bool> {
    Ok(is_quote(text.at(start)?) && FIELDS.has(text.run(start + 1, MAX_WORD_BYTES, is_key)?))
}

/// The value of the pair whose name ends at `end`. `quote` is set if the name may be inside a tag.
pub(super) fn after_name(
    site: &mut Site<'_, '_>,
    end: usize,
    quote: Option<u8>,
    certainty: Certainty,
) -> Scan<Option<Value>> {
    let text = site.text;
    let (mut index, mut lines) = (end, 0);
    while index < end + MAX_GAP_BYTES {
        index = text.skip_blanks(index)?;
        let word = text.run(index, MAX_WORD_BYTES, |byte| byte.is_ascii_alphabetic())?;
        let after = index + word.len();
        match text.at(after)? {
            _ if text.follows(after, &["value"]) || word == b"string" && text.before(index) == b'<' => {
                if let Some((start, mark)) = after_field(text, after)? {
                    let mut around = site.around();
                    around.enclosing = around
                        .enclosing
                        .filter(|&open| lines == 0 && (Some(open) != quote || text.follows(end - 1, &["\\"])));
                    return match mark {
                        b'>' => element_text(site, index - 1, start, certainty),
                        b':' if line::start(text, index).is_some() => yaml_value(site, index, start, around, certainty),
                        _ => Value::at(text, start, Extent::Word, around, certainty),
                    };
                }
            }
            _ if !word.is_empty()
                && LABELS.has(word)
                && text.before(index) != b'/'
                && text.before(index) != b'-'
                && after_field(text, after)?.is_some() =>
            {
                return Ok(None);
            }
            b'>' if quote.is_some()
                && lines == 0
                && text.before(after) != b'/'
                && text.at(after + 1)? != b'<'
                && is_visible(text.at(after + 1)?) =>
            {
                return element_text(site, after, after + 1, certainty);
            }
            b'>' if text.before(after) == b'/' => return Ok(None),
            b'}' => return Ok(None),
            b';' | b'&' | b'|' | b'`' | b'(' if site.is_command() => return Ok(None),
            _ => {}
        }
        if word.is_empty() && text.at(index)? == b'\n' {
            lines += 1;
            if lines > 2 || index >= text.bytes.len() {
                return Ok(None);
            }
        }
        index = after.max(index + 1);
    }
    Ok(None)
}

/// Where the value of a field starts whose name ends at `end`, and the mark between them.
fn after_field(text: Text<'_>, end: usize) -> Scan<Option<(usize, u8)>> {
    let separator = text.skip_blanks(text.skip(end, 4, |byte| is_quote(byte) || byte == b'\\')?)?;
    let mark = text.at(separator)?;
    Ok(match mark {
        b'>' => Some((separator + 1, mark)),
        // In a command, the word after `value= ` would be run.
        b'=' if separator == end => Some((separator + 1, mark)),
        b'=' | b':' => Some((text.skip_blanks(separator + 1)?, mark)),
        _ => None,
    })
}

/// The value at `start` of the YAML key at `key`.
fn yaml_value(
    site: &mut Site<'_, '_>,
    key: usize,
    start: usize,
    around: Surroundings,
    certainty: Certainty,
) -> Scan<Option<Value>> {
    if let Some(indent) = line::start(site.text, key).filter(|_| !site.is_command())
        && let Some(block) = block(site.text, start, indent)?
    {
        return Ok(Some(block));
    }
    Value::at(site.text, start, Extent::Line, around, certainty)
}

/// The lines of the block scalar whose `|` or `>` is at `start`.
fn block(text: Text<'_>, start: usize, indent: Indent) -> Scan<Option<Value>> {
    if !matches!(text.at(start)?, b'|' | b'>') {
        return Ok(None);
    }
    let text = text.holding(start);
    let end = text.skip(start + 1, 2, |byte| matches!(byte, b'+' | b'-' | b'1'..=b'9'))?;
    Ok(is_line_end(text.at(text.skip_blanks(end)?)?).then_some(Value::before(end, Then::Line(indent))))
}

/// The value below a YAML key at `indent`, if the key's own line has none at `start`.
pub(super) fn below_name(site: &mut Site<'_, '_>, start: usize, indent: Indent) -> Scan<Option<Value>> {
    let text = site.text;
    if !is_line_end(text.at(start)?) {
        return block(text, start, indent);
    }
    let Some(start) = indent.deeper_line(text, start)? else { return Ok(None) };
    let word = text.holding(start).run(start, MAX_WORD_BYTES, is_visible)?;
    let (end, around) = (start + word.len(), site.around_line());
    match word {
        b"value:" => yaml_value(site, start, text.skip_blanks(end)?, around, Certainty::Certain),
        [] | [b'-' | b'#'] | [.., b':'] => Ok(None),
        _ if word.len() < MAX_WORD_BYTES && !is_line_end(text.holding(start).at(end)?) => Ok(None),
        _ => Value::of_secret(text, start, Extent::Line, around),
    }
}

/// The text at `start` of the XML element whose tag is at `tag`.
pub(super) fn element_text(
    site: &mut Site<'_, '_>,
    tag: usize,
    start: usize,
    certainty: Certainty,
) -> Scan<Option<Value>> {
    let (text, around) = (site.text, site.around());
    let held = text.holding(start);
    if site.is_command() {
        // Without its closing tag this may be a redirection.
        let end = held.skip(start, MAX_WORD_BYTES, |byte| is_visible(byte) && byte != b'<')?;
        let is_element = held.has(end, "</")?;
        return if is_element { Value::at(text, start, Extent::Element, around, certainty) } else { Ok(None) };
    }
    let around = Surroundings { enclosing: None, ..around };
    if let Some(data) = held.after_any(start, &["<![CDATA["])? {
        return Ok(Some(Value::secret(data, Shape::Bare(Extent::CharacterData, around))));
    }
    if let Some(indent) = line::start(text, tag)
        && is_line_end(text.at(start)?)
    {
        let Some(start) = indent.deeper_line(text, start)? else { return Ok(None) };
        let is_text = text.at(start)? != b'<';
        return if is_text { Value::at(text, start, Extent::Element, around, certainty) } else { Ok(None) };
    }
    // Without a closing tag, `<token>` is a placeholder in a usage text or a log.
    let end = held.skip(start, MAX_GAP_BYTES, |byte| !is_line_end(byte) && byte != b'<')?;
    let is_element = end - start == MAX_GAP_BYTES || held.has(end, "</")?;
    if is_element && end > start { Value::at(text, start, Extent::Element, around, certainty) } else { Ok(None) }
}

/// The value of the field `value`, which the trigger holds, if a secret's name follows in the same item.
pub(super) fn before_name(site: &mut Site<'_, '_>) -> Scan<Option<Value>> {
    let text = site.text;
    let field = text.skip(site.trigger, 2, |byte| !byte.is_ascii_alphabetic())?;
    let end = field + "value".len();
    let is_first = match (text.before(field), text.at(end)?) {
        (b' ' | b'\t', b'=') => is_quote(text.at(end + 1)?) && is_in_nameless_tag(text, field),
        (b' ', b':') => text.follows(field, &["- "]),
        (b'"', b'"') => {
            text.before(text.skip_back(field - 1, MAX_WORD_BYTES, |byte| byte.is_ascii_whitespace())) == b'{'
        }
        _ => false,
    };
    let Some((start, _)) = (if is_first { after_field(text, end)? } else { None }) else { return Ok(None) };
    let (held, quote) = (text.holding(start), text.at(start)?);
    let ends_value = |byte: u8| is_line_end(byte) || if is_quote(quote) { byte == quote } else { byte == b',' };
    let value_end = held.skip(start + 1, MAX_GAP_BYTES, |byte| !ends_value(byte))?;
    // The name is on this line or the next, and in this item.
    let in_item = |byte: u8| !matches!(byte, b'\n' | b'}' | b'>');
    let mut last = held.skip(value_end, MAX_GAP_BYTES, in_item)?;
    if held.at(last)? == b'\n' {
        last = held.skip(last + 1, MAX_GAP_BYTES, in_item)?;
    }
    let item = Text::new(&text.bytes[..last.min(text.bytes.len())], true);
    let mut from = value_end;
    while let Some((trigger, name, name_end)) = triggers::find(item.bytes, from) {
        if let Trigger::Name(stem) = trigger
            && let Some(key) = Key::around(item, stem, name, name_end)?.filter(|&key| is_label(item, key))
            && let Some(certainty) = key.certainty(item, Reading::Output)
        {
            let mut around = site.around();
            around.enclosing = around.enclosing.filter(|_| text.before(field) != b'"');
            let extent = if text.follows(field, &["- "]) { Extent::Line } else { Extent::Word };
            return Value::at(text, start, extent, around, certainty);
        }
        from = name + 1;
    }
    Ok(None)
}

/// Whether `index` is in an XML tag that has had no `name` or `key` so far.
fn is_in_nameless_tag(text: Text<'_>, index: usize) -> bool {
    let first = index.saturating_sub(MAX_WORD_BYTES);
    let Some(tag) = memchr::memrchr2(b'<', b'>', &text.bytes[first..index]).map(|at| first + at + 1) else {
        return false;
    };
    text.before(tag) == b'<' && !(tag..index).any(|at| text.bytes[at] == b'=' && text.follows(at, &[" name", " key"]))
}
