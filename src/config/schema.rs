//! What the declared keys say about themselves: the JSON Schema that schemars derives from `Keys`.
//!
//! Deriving it would add a third to the start-up time, so the program reads stored copies, which a test keeps current.
//! After changing a key, run `CASTELLAN_UPDATE_DOCS=1 cargo test --lib config::generated`.
//!
//! A field's doc comment is its description. Each field of [`Key`] is a keyword that it may give in
//! `#[schemars(extend(…))]`.

use std::sync::LazyLock;
use std::time::Duration;

use serde::Deserialize;
use serde_json::Value;

use super::keys::in_order;

/// A JSON Schema for editors. It describes the canonical spelling; the loader accepts more, such as quoted numbers.
pub const JSON_SCHEMA: &str = include_str!("../../config.schema.json");
const DECLARED_KEYS: &str = include_str!("declared_keys.json");

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub(super) struct Key {
    #[serde(rename = "type")]
    pub kind: Kind,
    pub description: String,
    /// On a list or an object of named entries, it applies to the strings inside.
    pub text: Text,
    /// Makes the key a length of time: a number of these, or text such as `90s`. Its bounds are in this unit.
    pub unit: Option<Unit>,
    pub minimum: Option<f64>,
    pub exclusive_minimum: Option<f64>,
    pub maximum: Option<f64>,
    /// An accepted time is then raised to `floor` and lowered to `cap`.
    pub floor: Option<f64>,
    pub cap: Option<f64>,
    /// Matched ignoring case and word separators.
    #[serde(rename = "enum")]
    pub choices: Vec<String>,
    pub items: Option<Box<Key>>,
    /// The entries of an object in which the user names each.
    #[serde(rename = "additionalProperties")]
    pub entries: Option<Box<Key>>,
    #[serde(deserialize_with = "in_order")]
    pub properties: Vec<(String, Key)>,
    pub required: Vec<String>,
    /// An object that is shown as one setting, where each of its keys would otherwise be one.
    pub one_setting: bool,
    /// Checked like a value from a user.
    pub default: Option<Value>,
    /// Describes a default that depends on something else.
    pub derived: Option<String>,
    /// An environment variable that overrides the file.
    pub variable: Option<String>,
    /// Losing this key would widen access, so a misspelt, misplaced or contradicted one stops the start.
    /// `#[serde(deny_unknown_fields)]` says this of every field of a struct.
    pub restricts: bool,
    /// Wrong names that are likely, yet too far from the right one for edit distance.
    pub mistaken_for: Vec<String>,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Kind {
    /// A string, a number or a boolean, kept as it is.
    #[default]
    Scalar,
    Boolean,
    String,
    Integer,
    Number,
    Array,
    Object,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Text {
    /// Blank counts as unset.
    #[default]
    Trimmed,
    /// Kept exactly, because its spaces mean something.
    Verbatim,
    /// Kept exactly and never shown; empty counts as unset.
    Secret,
    /// The name of a variable that holds a secret. People paste the secret itself here, so it is shown with care.
    Variable,
    /// Shown without credentials or query.
    Url,
    Path,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Unit {
    Milliseconds,
    Seconds,
    Minutes,
}

impl Unit {
    pub fn name_and_length(self) -> (&'static str, Duration) {
        match self {
            Self::Milliseconds => ("milliseconds", Duration::from_millis(1)),
            Self::Seconds => ("seconds", Duration::from_secs(1)),
            Self::Minutes => ("minutes", Duration::from_mins(1)),
        }
    }
}

impl Key {
    /// The whole file.
    #[expect(clippy::expect_used, reason = "no input reaches it, and every test that loads a configuration does")]
    pub fn root() -> &'static Self {
        static ROOT: LazyLock<Key> =
            LazyLock::new(|| serde_json::from_str(DECLARED_KEYS).expect("the keys use known keywords"));
        &ROOT
    }

    /// Whether each of its keys is a setting with a default and a source of its own.
    pub fn is_section(&self) -> bool {
        !self.properties.is_empty() && !self.one_setting
    }

    /// What a value must be, for errors and the manual.
    pub fn expectation(&self) -> String {
        let range = match (self.minimum, self.maximum, self.exclusive_minimum) {
            (Some(minimum), Some(maximum), _) => format!(" from {minimum} to {maximum}"),
            (Some(minimum), None, _) => format!(" from {minimum} up"),
            (None, _, Some(bound)) => format!(" above {bound}"),
            (None, _, None) => String::new(),
        };
        if let Some(unit) = self.unit {
            return format!("{}{range}", unit.name_and_length().0);
        }
        let holds_strings = |item: &Self| item.kind == Kind::String && item.text != Text::Path;
        let expected = match (self.kind, self.text) {
            (Kind::Scalar, _) => "a string, a number, true or false",
            (Kind::Boolean, _) => "true or false",
            (Kind::String, _) if !self.choices.is_empty() => return format!("one of {}", self.choices.join(", ")),
            (Kind::String, Text::Variable) => "a variable's name",
            (Kind::String, Text::Url) => "a URL",
            (Kind::String, Text::Path) => "a path",
            (Kind::String, _) => "a string",
            (Kind::Integer, _) => "an integer",
            (Kind::Number, _) => "a number",
            (Kind::Array, _) if self.items.as_deref().is_some_and(holds_strings) => "a list of strings",
            (Kind::Array, _) => "a list",
            (Kind::Object, _) if self.entries.is_some() => "an object of named entries",
            (Kind::Object, _) => "an object",
        };
        format!("{expected}{range}")
    }
}
