//! Checks a call's arguments against its tool's schema, and rewrites other accepted spellings into the published one.
//!
//! serde alone would stop at the first problem and ignore the limits, and an operator's tool has no struct.

use std::borrow::Cow;
use std::fmt::Display;

use regex_automata::meta::Regex;
use serde_json::{Map, Value};

use super::echo;
use super::schema::COMMA_SEPARATED;

const MAX_PROBLEMS_NAMED: usize = 5;
/// Results, the audit and the console repeat names whole.
const MAX_NAME_CHARS: usize = 1_024;
const QUOTED_CHARS: usize = 40;

pub fn check(schema: &Value, arguments: &mut Map<String, Value>) -> Result<(), String> {
    let mut problems = Problems::default();
    check_fields(schema, &"", arguments, &mut problems);
    match (problems.named.join("; "), problems.more) {
        (named, _) if named.is_empty() => Ok(()),
        (named, 0) => Err(named),
        (named, more) => Err(format!("{named}; and {more} more")),
    }
}

#[derive(Default)]
struct Problems {
    named: Vec<String>,
    more: usize,
}

impl Problems {
    /// Only the first few are put into words, since one request can hold a million.
    fn add(&mut self, describe: impl FnOnce() -> String) {
        if self.named.len() < MAX_PROBLEMS_NAMED { self.named.push(describe()) } else { self.more += 1 }
    }
}

fn check_fields(schema: &Value, prefix: &dyn Display, fields: &mut Map<String, Value>, problems: &mut Problems) {
    let Some(properties) = schema["properties"].as_object() else { return };
    // Some clients send null for every argument that the model left out.
    fields.retain(|_, value| !value.is_null());
    for (name, value) in fields.iter_mut() {
        match properties.get(name) {
            Some(property) => check_value(property, &format_args!("{prefix}{name}"), value, problems),
            None => problems.add(|| {
                let name = shorten(name);
                format!("unknown argument `{prefix}{name}` ({})", suggestion(properties, &name))
            }),
        }
    }
    for (name, property) in properties {
        if let Some(default) = property.get("default") {
            fields.entry(name).or_insert_with(|| default.clone());
        }
    }
    for name in strings(&schema["required"]).filter(|name| !fields.contains_key(*name)) {
        problems.add(|| format!("`{prefix}{name}` is required"));
    }
}

fn check_value(schema: &Value, path: &dyn Display, value: &mut Value, problems: &mut Problems) {
    if let Some(text) = value.as_str().filter(|_| schema["format"] == COMMA_SEPARATED) {
        let split =
            || text.split([',', '\n']).map(str::trim).filter(|item| !item.is_empty()).map(Value::from).collect();
        *value = Value::Array(serde_json::from_str(text).unwrap_or_else(|_| split()));
    }
    match (schema["type"].as_str(), &mut *value) {
        (Some("boolean"), Value::Bool(_)) | (Some("number"), Value::Number(_)) => {}
        (Some("string"), Value::String(text)) if schema["maxLength"].is_null() && schema["enum"].is_null() => {
            let length = text.chars().count();
            if length > MAX_NAME_CHARS {
                problems.add(|| format!("`{path}` has {length} characters, over the limit of {MAX_NAME_CHARS}"));
            }
        }
        (Some("string"), Value::String(text)) if allows_text(schema, text) => {}
        (Some("integer"), Value::Number(number))
            if let Some(whole) =
                whole(number).filter(|whole| is_between(*whole, &schema["minimum"], &schema["maximum"])) =>
        {
            *number = whole.into();
        }
        (Some("array"), Value::Array(items)) => {
            for (index, item) in items.iter_mut().enumerate() {
                check_value(&schema["items"], &format_args!("{path}[{index}]"), item, problems);
            }
        }
        (Some("object"), Value::Object(fields)) if let Some(each) = schema.get("additionalProperties") => {
            for (key, value) in fields {
                check_value(each, &format_args!("{path}.{}", shorten(key)), value, problems);
            }
        }
        (Some("object"), Value::Object(fields)) => check_fields(schema, &format_args!("{path}."), fields, problems),
        _ => problems.add(|| format!("`{path}` must be {}, not {}", describe(schema), describe_value(value))),
    }
}

fn allows_text(schema: &Value, text: &str) -> bool {
    is_between(text.chars().count() as u64, &schema["minLength"], &schema["maxLength"])
        && schema.get("enum").is_none_or(|choices| strings(choices).any(|choice| choice == text))
        && schema["pattern"].as_str().is_none_or(|pattern| Regex::new(pattern).is_ok_and(|regex| regex.is_match(text)))
}

fn is_between(number: u64, min: &Value, max: &Value) -> bool {
    (min.as_u64().unwrap_or(0)..=max.as_u64().unwrap_or(u64::MAX)).contains(&number)
}

/// JavaScript clients cannot tell 5 from 5.0.
fn whole(number: &serde_json::Number) -> Option<u64> {
    number
        .as_u64()
        .or_else(|| number.as_f64().filter(|n| n.fract() == 0.0 && (0.0..1e15).contains(n)).map(|n| n as u64))
}

pub fn strings(list: &Value) -> impl Iterator<Item = &str> {
    list.as_array().into_iter().flatten().filter_map(Value::as_str)
}

/// What `schema` allows, in words.
pub fn describe(schema: &Value) -> String {
    let max_length = &schema["maxLength"];
    match schema["type"].as_str().unwrap_or_default() {
        "string" if let Some(choices) = schema.get("enum") => {
            format!("one of {}", Vec::from_iter(strings(choices)).join(", "))
        }
        "string" if let Some(pattern) = schema["pattern"].as_str() => {
            format!("a string of at most {max_length} characters that matches {pattern}")
        }
        "string" if let Some(min) = schema.get("minLength") => format!("a string of {min} to {max_length} characters"),
        "boolean" => "true or false".to_owned(),
        "integer" if let Some(max) = schema.get("maximum") => format!("an integer from {} to {max}", schema["minimum"]),
        "integer" => format!("an integer from {}", schema["minimum"]),
        "array" => format!("a list, each {}", describe(&schema["items"])),
        "object" if let Some(each) = schema.get("additionalProperties") => {
            format!("an object, each value {}", describe(each))
        }
        "object" => "an object".to_owned(),
        other => format!("a {other}"),
    }
}

fn describe_value(value: &Value) -> String {
    match value {
        Value::String(text) => format!("the string {:?}", shorten(text)),
        Value::Array(_) => "a list".to_owned(),
        Value::Object(_) => "an object".to_owned(),
        other => other.to_string(),
    }
}

fn shorten(text: &str) -> Cow<'_, str> {
    echo::start(text, QUOTED_CHARS)
}

fn suggestion(properties: &Map<String, Value>, name: &str) -> String {
    let distance = |known: &&String| strsim::damerau_levenshtein(&known.to_lowercase(), &name.to_lowercase());
    match properties.keys().min_by_key(distance) {
        Some(nearest) if distance(&nearest) <= 2 => format!("did you mean `{nearest}`?"),
        Some(_) => format!("known: {}", Vec::from_iter(properties.keys().map(String::as_str)).join(", ")),
        None => "this tool takes none".to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use schemars::JsonSchema;
    use serde_json::json;
    use strum::IntoEnumIterator;

    use super::*;
    use crate::tools::{Toolset, schema};

    #[derive(JsonSchema)]
    #[expect(dead_code)]
    struct Arguments {
        #[schemars(extend("format" = COMMA_SEPARATED))]
        targets: Vec<String>,
        #[schemars(range(min = 1, max = 200))]
        limit: Option<u32>,
        inner: Option<Inner>,
    }

    #[derive(JsonSchema)]
    #[expect(dead_code)]
    struct Inner {
        on: Option<bool>,
    }

    fn checked(mut arguments: Value) -> Result<Value, String> {
        check(&schema::of_arguments::<Arguments>(), arguments.as_object_mut().unwrap()).map(|()| arguments)
    }

    #[test]
    fn other_spellings_become_the_published_one() {
        let expected = Ok(json!({"targets": ["a b", "c"], "limit": 5}));
        assert_eq!(checked(json!({"targets": "a b, c", "limit": 5.0, "inner": null})), expected);
        assert_eq!(checked(json!({"targets": r#"["a b","c"]"#, "limit": 5})), expected);
    }

    #[test]
    fn every_problem_is_named_with_its_path() {
        let problems = checked(json!({"target": [], "limit": 0, "inner": {"on": "yes"}})).unwrap_err();
        assert_eq!(
            problems,
            "unknown argument `target` (did you mean `targets`?); `limit` must be an integer from 1 to 200, not 0; \
             `inner.on` must be true or false, not the string \"yes\"; `targets` is required"
        );
    }

    #[test]
    fn problems_past_the_fifth_are_counted_without_being_put_into_words() {
        let (mut problems, mut described) = (Problems::default(), 0);
        for _ in 0..200_000 {
            problems.add(|| {
                described += 1;
                String::new()
            });
        }
        assert_eq!((described, problems.more), (5, 199_995));
    }

    /// Any other keyword would be a union or a reference, or a limit that is published and not enforced.
    #[test]
    fn every_tool_uses_only_the_keywords_that_are_checked() {
        fn assert_checked(tool: &str, schema: &Value) {
            assert!(schema["type"].is_string(), "{tool}: {schema}");
            for (keyword, value) in schema.as_object().unwrap() {
                match keyword.as_str() {
                    "properties" => value.as_object().unwrap().values().for_each(|inner| assert_checked(tool, inner)),
                    "items" | "additionalProperties" => assert_checked(tool, value),
                    "minimum" | "maximum" => assert_eq!(schema["type"], "integer", "{tool}"),
                    "minLength" | "pattern" => assert!(schema["maxLength"].is_u64(), "{tool}"),
                    "type" | "description" | "default" | "required" | "enum" | "maxLength" => {}
                    _ => panic!("{tool} uses {keyword}"),
                }
            }
        }
        for tool in Toolset::iter().flat_map(Toolset::tools) {
            assert_checked(tool.name, &tool.definition()["inputSchema"]);
        }
    }
}
