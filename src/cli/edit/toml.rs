//! TOML. Only strings and lists of them can be set.

use serde_json::Value;
use toml_edit::{Array, DocumentMut, Item, Table, TableLike};

use super::Document;

pub struct TomlDocument {
    document: DocumentMut,
    original: String,
    /// The original as `toml_edit` writes it, which gathers scattered dotted keys.
    rewritten: String,
}

impl TomlDocument {
    pub fn parse(text: &str) -> Result<Self, String> {
        let document: DocumentMut = text.parse().map_err(|error: toml_edit::TomlError| {
            let before = error.span().and_then(|span| text.get(..span.start)).unwrap_or_default();
            format!("invalid TOML at line {}: {}", 1 + before.matches('\n').count(), error.message().trim())
        })?;
        Ok(Self { original: text.to_owned(), rewritten: document.to_string(), document })
    }
}

impl Document for TomlDocument {
    fn value(&self) -> Value {
        read_table(self.document.as_table())
    }

    fn set(&mut self, path: &[&str], value: &Value) -> Result<(), String> {
        let Some((name, parents)) = path.split_last() else { return Ok(()) };
        let mut table: &mut dyn TableLike = self.document.as_table_mut();
        for parent in parents {
            if !table.contains_key(parent) {
                let mut new = Table::new();
                new.set_implicit(true);
                table.insert(parent, Item::Table(new));
            }
            let inner = table.get_mut(parent).and_then(Item::as_table_like_mut);
            table = inner.ok_or_else(|| format!("{parent:?} is not a table"))?;
        }
        match (table.get_mut(name).and_then(Item::as_value_mut), value) {
            (Some(old), _) if read(old) == *value => {}
            (Some(toml_edit::Value::Array(list)), Value::Array(items)) => set_items(list, items),
            (Some(old), _) => {
                let comments = old.decor().clone();
                *old = input(value);
                *old.decor_mut() = comments;
            }
            (None, _) => {
                table.insert(name, Item::Value(input(value)));
            }
        }
        Ok(())
    }

    fn text(&self) -> String {
        let edited = self.document.to_string();
        let [original, rewritten, new] =
            [&self.original, &self.rewritten, &edited].map(|text| Vec::from_iter(text.lines()));
        let head = rewritten.iter().zip(&new).take_while(|(old, new)| old == new).count();
        let tails = rewritten[head..].iter().rev().zip(new[head..].iter().rev());
        let tail = tails.take_while(|(old, new)| old == new).count();
        let changed = head..rewritten.len() - tail;
        if original.len() != rewritten.len() || original[changed.clone()] != rewritten[changed.clone()] {
            return edited;
        }
        // Around the change the original's own lines are used, so that they keep their order.
        let lines = [&original[..head], &new[head..new.len() - tail], &original[changed.end..]].concat();
        lines.into_iter().flat_map(|line| [line, "\n"]).collect()
    }
}

fn set_items(list: &mut Array, items: &[Value]) {
    for (index, item) in items.iter().enumerate() {
        match list.get(index).map(read) {
            None => list.push(input(item)),
            Some(old) if old == *item => {}
            Some(_) => {
                list.replace(index, input(item));
            }
        }
    }
    while list.len() > items.len() {
        list.remove(items.len());
    }
}

fn read_table(table: &dyn TableLike) -> Value {
    let item = |item: &Item| match item.as_table_like() {
        Some(table) => read_table(table),
        None => item.as_value().map(read).unwrap_or_default(),
    };
    Value::Object(table.iter().map(|(name, value)| (name.to_owned(), item(value))).collect())
}

/// Numbers and dates, which nothing here looks at, read as null.
fn read(value: &toml_edit::Value) -> Value {
    match value {
        toml_edit::Value::String(text) => text.value().as_str().into(),
        toml_edit::Value::Boolean(value) => (*value.value()).into(),
        toml_edit::Value::Array(list) => list.iter().map(read).collect(),
        toml_edit::Value::InlineTable(table) => read_table(table),
        _ => Value::Null,
    }
}

fn input(value: &Value) -> toml_edit::Value {
    match value {
        Value::Array(items) => items.iter().map(input).collect::<Array>().into(),
        value => value.as_str().unwrap_or_default().into(),
    }
}
