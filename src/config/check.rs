//! Checks what a person wrote against the declared keys, and brings each value into the form that serde reads.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use castellan_terminal::output::with_ellipsis;
use jsonc_parser::ast::{ObjectProp, Value as Json};
use jsonc_parser::common::Ranged;
use serde_json::{Map, Value, json};

use super::loader::Loader;
use super::near_miss::{closest, fold, is_comment};
use super::schema::{Key, Kind, Text, Unit};
use super::{ConfigError, Origin, document};

const MAX_WARNINGS: usize = 50;
const MAX_QUOTED_CHARS: usize = 60;
const MAX_INTEGER: f64 = i32::MAX as f64;
/// As good as never, and safe to add to any instant.
const LONGEST_TIME: Duration = Duration::from_hours(365 * 24);

/// The file's values, without the keys that are unset.
pub(super) fn file(loader: &mut Loader<'_>, file: &Path, text: &str) -> Result<Value, ConfigError> {
    let root = document::parse(file, text)?;
    let line_feeds = text.match_indices('\n').map(|(offset, _)| offset).collect();
    let mut checker = Checker { loader, file: file.into(), line_feeds };
    Ok(checker.value("", Key::root(), root.start(), &root)?.unwrap_or_default())
}

struct Checker<'a, 'b> {
    loader: &'a mut Loader<'b>,
    file: Arc<Path>,
    line_feeds: Vec<usize>,
}

impl Checker<'_, '_> {
    fn line(&self, offset: usize) -> usize {
        1 + self.line_feeds.partition_point(|line_feed| *line_feed < offset)
    }

    fn at(&self, offset: usize) -> Origin {
        Origin::File { file: self.file.clone(), line: self.line(offset) }
    }

    fn warn(&mut self, offset: usize, path: &str, problem: &str) {
        let warning = match self.loader.warnings.len() {
            ..MAX_WARNINGS => self.at(offset).error(path, problem).to_string(),
            MAX_WARNINGS => format!("{}: further warnings are left out", self.file.display()),
            _ => return,
        };
        self.loader.warnings.push(warning);
    }

    /// For an object's member, `offset` is that of its name.
    fn value(&mut self, path: &str, key: &Key, offset: usize, json: &Json) -> Result<Option<Value>, ConfigError> {
        let origin = self.at(offset);
        self.loader.settings.origins.insert(path.to_owned(), origin.clone());
        match (json, &key.items) {
            (Json::Array(list), Some(item)) => {
                let mut items = Vec::new();
                for (index, json) in list.elements.iter().enumerate() {
                    // A blank item keeps its place: dropping it could turn an allow list into an empty one.
                    items.push(self.value(&format!("{path}[{index}]"), item, json.start(), json)?.unwrap_or("".into()));
                }
                Ok(Some(items.into()))
            }
            (Json::Object(object), _) if key.kind == Kind::Object && key.unit.is_none() => {
                let object = self.members(path, key, &object.properties)?;
                match key.required.iter().find(|name| !object.contains_key(*name)) {
                    Some(name) => Err(origin.error(&join(path, name), "is required")),
                    None => Ok(Some(object.into())),
                }
            }
            _ => scalar(self.loader, key, json).map_err(|problem| origin.error(path, problem)),
        }
    }

    fn members(&mut self, at: &str, parent: &Key, members: &[ObjectProp]) -> Result<Map<String, Value>, ConfigError> {
        let mut object = Map::new();
        let mut seen = HashMap::new();
        for member in members {
            let (name, offset) = (name_of(member), member.start());
            let path = join(at, name);
            let declared = parent.properties.iter().find(|(declared, _)| declared == name).map(|(_, key)| key);
            let Some(key) = declared.or(parent.entries.as_deref()) else {
                self.unknown(&path, member, &parent.properties)?;
                continue;
            };
            let value = self.value(&path, key, offset, &member.value)?;
            if let Some(earlier) = seen.insert(name, self.line(offset)) {
                if key.restricts && object.get(name) != value.as_ref() {
                    let problem = format!("is also set, differently, on line {earlier}; keep one");
                    return Err(self.at(offset).error(&path, problem));
                }
                self.warn(offset, &path, &format!("is also set on line {earlier}; the later one is used"));
            }
            match value {
                Some(value) => object.insert(name.to_owned(), value),
                None => object.shift_remove(name),
            };
        }
        Ok(object)
    }

    fn unknown(&mut self, path: &str, member: &ObjectProp, declared: &[(String, Key)]) -> Result<(), ConfigError> {
        if is_comment(name_of(member)) {
            return Ok(());
        }
        let offset = member.start();
        match closest(name_of(member), declared) {
            Some((meant, key)) if key.restricts => {
                let problem = format!("unknown key; did you mean {meant:?}? Ignoring it could widen access");
                return Err(self.at(offset).error(path, problem));
            }
            Some((meant, _)) => self.warn(offset, path, &format!("unknown key, ignored; did you mean {meant:?}?")),
            None if declared.iter().all(|(_, key)| key.restricts) => {
                let names: Vec<_> = declared.iter().map(|(name, _)| name.as_str()).collect();
                return Err(self.at(offset).error(path, format!("unknown key; expected one of {}", names.join(", "))));
            }
            None => self.warn(offset, path, "unknown key, ignored"),
        }
        self.refuse_misplaced(path, member)
    }

    /// A restriction that sits in the wrong object would otherwise be ignored along with it.
    fn refuse_misplaced(&self, path: &str, member: &ObjectProp) -> Result<(), ConfigError> {
        let folded = fold(name_of(member));
        let mut restrictions = Key::root().properties.iter().filter(|(_, key)| key.restricts);
        if let Some((meant, _)) = restrictions.find(|(name, _)| name.eq_ignore_ascii_case(&folded)) {
            let problem = format!("has no effect here; put {meant:?} at the top level");
            return Err(self.at(member.start()).error(path, problem));
        }
        let Json::Object(object) = &member.value else { return Ok(()) };
        let mut inner = object.properties.iter().filter(|member| !is_comment(name_of(member)));
        inner.try_for_each(|member| self.refuse_misplaced(&join(path, name_of(member)), member))
    }
}

fn name_of<'a>(member: &'a ObjectProp) -> &'a str {
    member.name.as_str().trim()
}

/// Checks a value that holds no others. Variables and defaults come through here as strings. `None` is unset.
pub(super) fn scalar(loader: &mut Loader<'_>, key: &Key, json: &Json) -> Result<Option<Value>, String> {
    let text = match json {
        Json::StringLit(literal) => &literal.value,
        Json::NumberLit(literal) => literal.value,
        _ => "",
    };
    let in_range = number(text).filter(|number| is_in_range(key, *number));
    let value = match (key.kind, key.unit, json) {
        (_, Some(unit), _) => time(key, unit, text),
        (Kind::Scalar, _, Json::NumberLit(_)) => text.parse().ok(),
        (Kind::Scalar, _, Json::StringLit(_)) => Some(text.into()),
        (Kind::Boolean | Kind::Scalar, _, Json::BooleanLit(literal)) => Some(literal.value.into()),
        (Kind::Boolean, ..) => text.trim().to_ascii_lowercase().parse().ok().map(Value::Bool),
        (Kind::String, _, Json::StringLit(_)) if key.choices.is_empty() => {
            let text = string(key, text)?;
            loader.secret_variables.extend(text.filter(|_| key.text == Text::Variable).map(str::to_owned));
            return Ok(text.map(Value::from));
        }
        (Kind::String, ..) => key.choices.iter().find(|name| fold(name) == fold(text)).cloned().map(Value::from),
        (Kind::Integer, ..) => {
            in_range.filter(|number| number.fract() == 0.0 && number.abs() <= MAX_INTEGER).map(|n| (n as i64).into())
        }
        (Kind::Number, ..) => in_range.map(Value::from),
        _ => None,
    };
    let alternative = if key.unit.is_some() { ", as a number or like \"90s\"" } else { "" };
    value.map(Some).ok_or_else(|| format!("expected {}{alternative}, found {}", key.expectation(), found(key, json)))
}

fn string<'a>(key: &Key, text: &'a str) -> Result<Option<&'a str>, &'static str> {
    match key.text {
        Text::Verbatim => Ok(Some(text)),
        Text::Secret => Ok(Some(text).filter(|text| !text.is_empty())),
        Text::Path if text.trim().contains(char::is_control) => {
            Err(r"holds a control character; in a Windows path write \\ or /")
        }
        _ => Ok(Some(text.trim()).filter(|text| !text.is_empty())),
    }
}

fn number(text: &str) -> Option<f64> {
    text.trim().parse().ok().filter(|number: &f64| number.is_finite())
}

fn is_in_range(key: &Key, number: f64) -> bool {
    key.minimum.is_none_or(|minimum| number >= minimum)
        && key.exclusive_minimum.is_none_or(|bound| number > bound)
        && key.maximum.is_none_or(|maximum| number <= maximum)
}

/// A `Duration` in whole milliseconds, or its seconds for a field that is a number.
fn time(key: &Key, unit: Unit, text: &str) -> Option<Value> {
    let unit = unit.name_and_length().1.as_secs_f64();
    // In lower case, because humantime reads `5M` as five months.
    let with_unit = || humantime::parse_duration(&text.trim().to_ascii_lowercase()).ok();
    let given = number(text).or_else(|| Some(with_unit()?.as_secs_f64() / unit))?;
    let seconds = given.clamp(key.floor.unwrap_or(0.0), key.cap.unwrap_or(f64::MAX)) * unit;
    // Zero can mean "never", so a tiny value must not round to it.
    let milliseconds = ((seconds * 1000.0).round() as u64).max(u64::from(given > 0.0));
    let time = Duration::from_millis(milliseconds).min(LONGEST_TIME);
    is_in_range(key, given).then(|| if key.kind == Kind::Number { json!(time.as_secs_f64()) } else { json!(time) })
}

/// Quotes a value only where the key takes a number, a switch or a choice; anywhere else it could be a secret.
fn found(key: &Key, json: &Json) -> String {
    let may_quote = matches!(key.kind, Kind::Boolean | Kind::Integer | Kind::Number)
        || key.unit.is_some()
        || !key.choices.is_empty();
    match json {
        Json::NullKeyword(_) => "null; leave the key out to use its default".into(),
        Json::BooleanLit(literal) => literal.value.to_string(),
        Json::NumberLit(literal) if may_quote => printable(literal.value),
        Json::StringLit(literal) if may_quote => format!("\"{}\"", printable(&literal.value)),
        Json::NumberLit(_) => "a number".into(),
        Json::StringLit(_) => "a string".into(),
        Json::Array(_) => "a list".into(),
        Json::Object(_) => "an object".into(),
    }
}

/// The path of an object's member.
pub(super) fn join(parent: &str, name: &str) -> String {
    if parent.is_empty() { printable(name) } else { format!("{parent}.{}", printable(name)) }
}

/// Short and on one line, with invisible characters spelled out.
pub(super) fn printable(text: &str) -> String {
    with_ellipsis(text, MAX_QUOTED_CHARS).escape_debug().to_string()
}
