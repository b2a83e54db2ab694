//! JSON Schemas, derived from the structs that hold a tool's arguments and results.
//!
//! The doc comment of an argument is its description, which costs context in every conversation: a name that says it
//! all needs none. Input schemas are flat, with no `$ref` and no unions, because some clients reject the rest.

use castellan_actors::Destination;
use schemars::generate::SchemaSettings;
use schemars::transform::{RecursiveTransform, Transform};
use schemars::{JsonSchema, Schema};
use serde::Deserialize;
use serde_json::{Value, json};

/// The `maxLength` of a command or other long text, which a result may repeat only through [`super::echo`]. A string
/// that states no length is taken for a name, and limited like one.
pub const ANY_LENGTH: usize = usize::MAX;
/// The `format` of a list that some clients send as one string: a JSON array, or items separated by commas.
pub const COMMA_SEPARATED: &str = "comma-separated";
pub const MAX_ACCOUNT_INDEX: u32 = 9999;

#[derive(Deserialize, JsonSchema)]
pub struct NoArguments {}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct HostArguments {
    /// Exact asset name or address
    pub target: String,
    /// From ACCOUNT_SELECTION_REQUIRED
    #[schemars(range(max = MAX_ACCOUNT_INDEX))]
    pub account_index: Option<u32>,
}

impl HostArguments {
    pub fn destination(&self) -> Destination {
        Destination { target: self.target.trim().to_owned(), account_index: self.account_index }
    }
}

/// What the arguments are checked against. [`published`] gives the form that clients see.
pub fn of_arguments<A: JsonSchema>() -> Value {
    let mut schema = inlined::<A>(SchemaSettings::default(), |schema| {
        // An optional argument is left out, not null.
        if let Some(Value::Array(types)) = schema.get("type") {
            schema.insert("type".to_owned(), types[0].clone());
        }
        if let Some(Value::Array(choices)) = schema.get_mut("enum") {
            choices.retain(|choice| !choice.is_null());
        }
        if schema.get("additionalProperties") == Some(&json!(false)) {
            schema.remove("additionalProperties");
        }
        if let Some(Value::Array(mut required)) = schema.remove("required") {
            let properties = &schema.as_value()["properties"];
            required.retain(|name| name.as_str().is_some_and(|name| properties[name]["default"].is_null()));
            if !required.is_empty() {
                schema.insert("required".to_owned(), required.into());
            }
        }
    });
    schema.remove("description");
    schema.ensure_object().entry("properties").or_insert(json!({}));
    schema.into()
}

/// Without what only Castellan's own check reads.
pub fn published(arguments: Value) -> Value {
    let mut schema = Schema::try_from(arguments).unwrap_or_default();
    let hide = |schema: &mut Schema| {
        schema.remove("format");
        if schema.get("maxLength") == Some(&json!(ANY_LENGTH)) {
            schema.remove("maxLength");
        }
    };
    RecursiveTransform(hide).transform(&mut schema);
    schema.into()
}

/// Gives only each field's type. None is required and others are allowed, so that a pruned result or a failure fits too.
pub fn of_result<R: JsonSchema>() -> Value {
    let types_only = |schema: &mut Schema| {
        schema.ensure_object().retain(|keyword, _| ["type", "properties", "items"].contains(&keyword.as_str()));
    };
    inlined::<R>(SchemaSettings::default().for_serialize(), types_only).into()
}

fn inlined<T: JsonSchema>(settings: SchemaSettings, simplify: fn(&mut Schema)) -> Schema {
    let mut schema = settings.with(|settings| settings.inline_subschemas = true).into_generator().subschema_for::<T>();
    RecursiveTransform(simplify).transform(&mut schema);
    schema
}
