//! Pruning while reading, so that what is dropped from a fleet's result is never built.

use std::fmt;
use std::ops::Range;

use serde::de::{DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Value};

use super::Tree;

impl Tree {
    /// Fields keep the order of `source`, not of the expression.
    pub fn prune<'de, D: Deserializer<'de>>(&self, source: D) -> Result<Value, D::Error> {
        Pruner { tree: self, range: &(0..usize::MAX) }.deserialize(source)
    }
}

#[derive(Clone, Copy)]
struct Pruner<'a> {
    tree: &'a Tree,
    range: &'a Range<usize>,
}

impl<'de> DeserializeSeed<'de> for Pruner<'_> {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, source: D) -> Result<Value, D::Error> {
        source.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Pruner<'_> {
    type Value = Value;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("JSON")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut fields: A) -> Result<Value, A::Error> {
        let mut kept = Map::new();
        while let Some(name) = fields.next_key::<String>()? {
            match self.tree.node_for(&name) {
                Some(node) => {
                    kept.insert(name, fields.next_value_seed(Pruner { tree: &node.inner, range: &node.range })?);
                }
                None => {
                    let IgnoredAny = fields.next_value()?;
                }
            }
        }
        Ok(kept.into())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Value, A::Error> {
        let mut kept = Vec::new();
        for index in 0.. {
            let item = match self.range.contains(&index) {
                true => items.next_element_seed(self)?.map(|item| kept.push(item)),
                false => items.next_element::<IgnoredAny>()?.map(drop),
            };
            if item.is_none() {
                break;
            }
        }
        Ok(kept.into())
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_bool<E>(self, value: bool) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_i64<E>(self, value: i64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_u64<E>(self, value: u64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_f64<E>(self, value: f64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_str<E>(self, value: &str) -> Result<Value, E> {
        Ok(value.into())
    }
}
