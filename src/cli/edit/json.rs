//! JSON, with comments.

use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstArray, CstInputValue, CstNode, CstObject, CstObjectProp, CstRootNode};
use serde_json::Value;

use super::Document;

pub struct JsonDocument {
    root: CstRootNode,
    object: CstObject,
}

impl JsonDocument {
    /// A file without a value is an empty object.
    pub fn parse(text: &str, dialect: &ParseOptions) -> Result<Self, String> {
        let root = CstRootNode::parse(text, dialect).map_err(|error| {
            format!(
                "invalid JSON at line {}, column {}: {}",
                error.line_display(),
                error.column_display(),
                error.kind()
            )
        })?;
        let object = root.object_value_or_create().ok_or("it does not hold a JSON object")?;
        Ok(Self { root, object })
    }

    /// Removes a top-level key.
    pub fn remove(&mut self, name: &str) {
        while let Some(member) = member(&self.object, name) {
            member.remove();
        }
    }
}

impl Document for JsonDocument {
    fn value(&self) -> Value {
        self.object.to_serde_value().unwrap_or_default()
    }

    fn set(&mut self, path: &[&str], value: &Value) -> Result<(), String> {
        let Some((name, parents)) = path.split_last() else { return Ok(()) };
        let mut object = self.object.clone();
        for parent in parents {
            let member = member(&object, parent);
            let member = member.unwrap_or_else(|| object.append(parent, CstInputValue::Object(Vec::new())));
            object = member.object_value().ok_or_else(|| format!("{parent:?} is not an object"))?;
        }
        match member(&object, name) {
            None => {
                object.append(name, input(value));
            }
            Some(member) => match (member.array_value(), value) {
                (Some(list), Value::Array(items)) => set_items(&list, items),
                _ if member.to_serde_value().as_ref() == Some(value) => {}
                _ => member.set_value(input(value)),
            },
        }
        Ok(())
    }

    fn text(&self) -> String {
        self.root.to_string()
    }
}

/// If a key is given twice, returns the last, which is the one that takes effect.
fn member(object: &CstObject, name: &str) -> Option<CstObjectProp> {
    object.properties().into_iter().rfind(|member| member.decoded_name().as_deref() == Some(name))
}

fn set_items(list: &CstArray, items: &[Value]) {
    let mut old = list.elements().into_iter();
    for (index, item) in items.iter().enumerate() {
        match old.next() {
            None => {
                list.append(input(item));
            }
            Some(old) if old.to_serde_value().as_ref() == Some(item) => {}
            Some(old) => match old.as_string_lit() {
                Some(text) => {
                    text.replace_with(input(item));
                }
                None => {
                    old.remove();
                    list.insert(index, input(item));
                }
            },
        }
    }
    old.for_each(CstNode::remove);
}

fn input(value: &Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(value) => CstInputValue::Bool(*value),
        Value::Number(number) => CstInputValue::Number(number.to_string()),
        Value::String(text) => CstInputValue::String(text.clone()),
        Value::Array(items) => CstInputValue::Array(items.iter().map(input).collect()),
        Value::Object(members) => {
            CstInputValue::Object(members.iter().map(|(name, value)| (name.clone(), input(value))).collect())
        }
    }
}
