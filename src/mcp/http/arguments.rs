//! A tool call's arguments travel beside its request. rmcp would parse them again, on the runtime's thread.

use std::sync::{Arc, Mutex};

use castellan_system::lock;
use rmcp::model::JsonObject;
use serde_json::Value;

/// Clones share the arguments, since a request's extensions may be copied.
#[derive(Clone, Default)]
pub struct Arguments(Arc<Mutex<Option<JsonObject>>>);

impl Arguments {
    /// Arguments that are not an object stay in the message, for rmcp to refuse.
    pub fn take_from(message: &mut Value) -> Self {
        let is_call = message["method"] == "tools/call";
        match message.pointer_mut("/params/arguments") {
            Some(Value::Object(arguments)) if is_call => Self(Arc::new(Mutex::new(Some(std::mem::take(arguments))))),
            _ => Self::default(),
        }
    }

    pub fn take(&self) -> Option<JsonObject> {
        lock(&self.0).take()
    }
}
