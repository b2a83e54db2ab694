//! What the declared keys say about themselves: the JSON Schema that schemars derives from [`Keys`].
//!
//! A field's doc comment is its description. Each field of [`Key`] is a keyword that it may give in
//! `#[schemars(extend(…))]`.

use std::sync::LazyLock;
use std::time::Duration;

use schemars::Schema;
use schemars::generate::SchemaSettings;
use schemars::transform::{RecursiveTransform, Transform};
use serde::Deserialize;
use serde_json::{Value, json};

use super::keys::{Keys, in_order};
use super::near_miss::COMMENT_PATTERN;

/// The keywords that are not JSON Schema's own, and so are not published.
const OWN_KEYWORDS: [&str; 9] =
    ["text", "unit", "floor", "cap", "derived", "variable", "restricts", "mistakenFor", "oneSetting"];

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
            LazyLock::new(|| serde_json::from_value(declared().to_value()).expect("the keys use known keywords"));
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

fn declared() -> Schema {
    let settings = SchemaSettings::draft2020_12().with(|settings| {
        settings.inline_subschemas = true;
        settings.meta_schema = None;
    });
    settings.with_transform(RecursiveTransform(tidy)).into_generator().into_root_schema_for::<Keys>()
}

/// Turns what schemars says of a Rust type into what holds for the file. A parent comes before its children.
fn tidy(schema: &mut Schema) {
    let Some(key) = schema.as_object_mut() else { return };
    key.retain(|keyword, _| keyword != "format" && keyword != "title");
    // An `Option` may be left out, but may not be null.
    if let Some(Value::Array(types)) = key.get("type") {
        key.insert("type".into(), types.first().cloned().unwrap_or_default());
    }
    let is_empty = |value: &Value| [json!(null), json!(""), json!([]), json!({})].contains(value);
    if key.contains_key("derived") || key.get("default").is_some_and(is_empty) {
        key.remove("default");
    }
    // A `Duration`, which must be above zero unless it gives a minimum.
    if key.contains_key("unit") && key.remove("properties").is_some() {
        key.remove("required");
        if !key.contains_key("minimum") {
            key.insert("exclusiveMinimum".into(), 0.into());
        }
    }
    if let Some(Value::Array(mut required)) = key.remove("required") {
        let is_filled_in = |inner: &Value| !is_empty(&inner["default"]) || inner.get("properties").is_some();
        required.retain(|name| !is_filled_in(&key["properties"][name.as_str().unwrap_or_default()]));
        key.extend((!required.is_empty()).then(|| ("required".to_owned(), required.into())));
    }
    if key.get("additionalProperties") == Some(&Value::Bool(false)) {
        key.remove("additionalProperties");
        let fields = key.get_mut("properties").and_then(Value::as_object_mut);
        fields.into_iter().flatten().for_each(|(_, field)| field["restricts"] = true.into());
    }
    if let Some(inside) = ["items", "additionalProperties"].into_iter().find(|inside| key.contains_key(*inside))
        && let Some(text) = key.remove("text")
    {
        key[inside]["text"] = text;
    }
    if let Some(Value::String(comment)) = key.remove("description") {
        let mut sentences = vec![comment.trim_end_matches('.').replace('\n', " ")];
        sentences.extend(key.get("floor").map(|floor| format!("Raised to at least {floor}")));
        sentences.extend(key.get("cap").map(|cap| format!("Capped at {cap}")));
        sentences.extend(key.get("variable").and_then(Value::as_str).map(|name| format!("`{name}` overrides it")));
        key.insert("description".into(), sentences.join(". ").into());
    }
}

/// A JSON Schema for editors. It describes the canonical spelling; the loader accepts more, such as quoted numbers.
pub fn json_schema() -> Value {
    let mut schema = declared();
    RecursiveTransform(publish).transform(&mut schema);
    schema.insert("$schema".into(), schemars::consts::meta_schemas::DRAFT2020_12.into());
    schema.insert("title".into(), "Castellan configuration".into());
    // Serializing puts the keywords in their usual order.
    json!(schema)
}

fn publish(schema: &mut Schema) {
    let Some(key) = schema.as_object_mut() else { return };
    let word = |keyword| key.get(keyword).and_then(Value::as_str);
    let unit = word("unit").map(|unit| format!(" ({unit})"));
    let derived = word("derived").map(|default| format!(". Defaults to {default}"));
    if word("text") == Some("secret") {
        key.insert("writeOnly".into(), true.into());
    }
    if unit.is_some() {
        key.insert("type".into(), json!(["number", "string"]));
    }
    key.entry("type").or_insert(json!(["string", "number", "boolean"]));
    if let Some(Value::String(description)) = key.get_mut("description") {
        description.extend(unit.into_iter().chain(derived));
    }
    if key.contains_key("properties") {
        // An editor then flags the same keys that the loader warns about.
        key.insert("patternProperties".into(), json!({COMMENT_PATTERN: true}));
        key.insert("additionalProperties".into(), false.into());
    }
    key.retain(|keyword, _| !OWN_KEYWORDS.contains(&keyword.as_str()));
}
