//! An operator's typed parameters, as arguments like any other tool's.

use castellan_policy::template::Domain;
use regex_automata::meta::Regex;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::leaked;
use crate::config::tools::{Parameter as Declared, ParameterType as Type};
use crate::tools::reply::present_fields;
use crate::tools::validate;

const DEFAULT_MAX_LENGTH: usize = 256;
/// Arguments that Castellan itself reads.
const RESERVED: &str = "target targets group accountIndex accountByTarget concurrency confirm conversation format tree";

pub(super) struct Parameter {
    pub name: String,
    pub schema: Value,
    pub domain: Domain<'static>,
}

pub(super) fn parse(name: &str, parameter: &Value) -> Result<Parameter, String> {
    if !name.starts_with(|c: char| c.is_ascii_alphabetic())
        || !name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
    {
        return Err("a name is a letter, then letters, digits or _".to_owned());
    }
    if RESERVED.split(' ').any(|reserved| reserved == name) {
        return Err("this name is one of Castellan's own arguments; choose another".to_owned());
    }
    let declared = Declared::deserialize(parameter).map_err(|error| error.to_string())?;
    let mut schema = declared.schema()?;
    if !declared.description.is_empty() {
        schema["description"] = declared.description.into();
    }
    let domain = match (declared.kind, &declared.choices) {
        (Type::String, Some(choices)) => {
            Domain::OneOf(Vec::from_iter(choices.iter().map(|choice| leaked(choice))).leak())
        }
        (Type::String, None) => Domain::Text,
        (Type::Integer, _) => Domain::Number,
        (Type::Boolean, _) => Domain::OneOf(&["true", "false"]),
    };
    if let Some(default) = declared.default {
        schema["default"] = checked_default(name, declared.kind, &schema, default)?;
    }
    Ok(Parameter { name: name.to_owned(), schema, domain })
}

fn checked_default(name: &str, kind: Type, schema: &Value, default: Value) -> Result<Value, String> {
    // As everywhere in the file, a number may be quoted and a word need not be.
    let default = match (kind, default) {
        (Type::String, Value::Number(number)) => number.to_string().into(),
        (Type::Integer | Type::Boolean, Value::String(text)) => text.trim().parse().unwrap_or(Value::String(text)),
        (_, default) => default,
    };
    let mut arguments = Map::from_iter([(name.to_owned(), default)]);
    validate::check(&json!({"properties": {name: schema}}), &mut arguments)
        .map_err(|problem| format!("its default does not fit: {problem}"))?;
    Ok(arguments.shift_remove(name).unwrap_or_default())
}

impl Declared {
    /// A constraint that did nothing would leave the parameter wider than its author thinks, so it is an error.
    fn schema(&self) -> Result<Value, String> {
        let is_bounded = self.minimum.is_some() || self.maximum.is_some();
        let is_shaped = self.pattern.is_some() || self.max_length.is_some();
        let min = self.minimum.unwrap_or(0);
        let max_length = self.max_length.unwrap_or(DEFAULT_MAX_LENGTH);
        match (self.kind, &self.choices, is_shaped, is_bounded) {
            (Type::String, Some(choices), false, false) if choices.is_empty() => Err("`enum` is empty".to_owned()),
            (Type::String, Some(choices), false, false) => Ok(json!({"type": "string", "enum": choices})),
            (Type::String, None, _, false) => match &self.pattern {
                Some(pattern) => {
                    Ok(json!({"type": "string", "pattern": whole_match(pattern)?, "maxLength": max_length}))
                }
                None => Ok(json!({"type": "string", "minLength": 1, "maxLength": max_length})),
            },
            (Type::Integer, None, false, _) if self.maximum.is_some_and(|max| Some(max) < self.minimum) => {
                Err("`minimum` is above `maximum`".to_owned())
            }
            (Type::Integer, None, false, _) => {
                Ok(present_fields(json!({"type": "integer", "minimum": min, "maximum": self.maximum})).collect())
            }
            (Type::Boolean, None, false, false) => Ok(json!({"type": "boolean"})),
            _ => Err("a string takes `enum`, or `pattern` and `maxLength`; an integer takes `minimum` and `maximum`; \
                      a boolean takes none of them"
                .to_owned()),
        }
    }
}

fn whole_match(pattern: &str) -> Result<String, String> {
    // Alone first: `a)|(b` would compile inside the group, and undo its anchors.
    Regex::new(pattern).map_err(|error| match error.syntax_error() {
        Some(cause) => {
            format!("`pattern` is not a regular expression: {}", cause.to_string().lines().last().unwrap_or(""))
        }
        None => format!("`pattern` cannot be used: {error}"),
    })?;
    Ok(format!("^(?:{pattern})$"))
}
