//! One message from a client, read the same way on every transport.

use castellan_system::text::without_mark;
use rmcp::model::ClientJsonRpcMessage;
use serde::Deserialize;
use serde_json::{Value, json};

use super::request_id::{self, IdFinder};
use crate::tools::echo;

pub const MAX_MESSAGE_BYTES: usize = 4 << 20;
const MAX_METHOD_BYTES: usize = 256;
const QUOTED_CHARS: usize = 200;
const PARSE_ERROR: i32 = -32700;
const INVALID_REQUEST: i32 = -32600;
/// The transport could not take the message any further.
pub const NOT_SERVED: i32 = -32000;
pub const UNKNOWN_SESSION: i32 = -32001;

pub struct Message {
    pub json: Value,
    pub typed: ClientJsonRpcMessage,
}

/// A JSON-RPC error.
pub struct RpcError {
    pub id: Value,
    pub code: i32,
    pub message: String,
}

impl RpcError {
    pub fn to_json(&self) -> Value {
        json!({"jsonrpc": "2.0", "id": self.id, "error": {"code": self.code, "message": self.message}})
    }
}

pub fn trimmed(text: &[u8]) -> &[u8] {
    without_mark(text).trim_ascii()
}

pub fn parse(text: &[u8]) -> Result<Message, RpcError> {
    let text = trimmed(text);
    let rpc_error = |code, message| RpcError { id: request_id::find(text), code, message };
    let unreadable = |cause| rpc_error(PARSE_ERROR, format!("the message is not JSON that can be read: {cause}"));
    let utf8 = str::from_utf8(text)
        .map_err(|error| unreadable(format!("byte {} is not valid UTF-8", error.valid_up_to() + 1)))?;
    let mut json: Value = serde_json::from_str(utf8).map_err(|error| unreadable(explain(&error)))?;
    if let Some(params) = json.get_mut("params").and_then(Value::as_object_mut)
        && params.get("arguments").is_some_and(Value::is_null)
    {
        params.shift_remove("arguments");
    }
    // Some clients send the arguments as a string of JSON, all of which rmcp would quote in its error.
    if let Some(Value::String(arguments)) = json.pointer_mut("/params/arguments") {
        *arguments = echo::start(arguments, QUOTED_CHARS).into_owned();
    }
    let cause = match ClientJsonRpcMessage::deserialize(&json) {
        // rmcp would repeat the whole name in its error.
        Ok(_) if json["method"].as_str().is_some_and(|method| method.len() > MAX_METHOD_BYTES) => {
            format!("the method's name is over the limit of {MAX_METHOD_BYTES} bytes")
        }
        Ok(typed) => return Ok(Message { json, typed }),
        Err(_) if json.is_array() => "batches are not supported; send one message at a time".to_owned(),
        Err(_) if json["id"].is_number() && !json["id"].is_i64() => "the id must be a string or an integer".to_owned(),
        Err(_) => "the message is not a JSON-RPC 2.0 request, notification or response".to_owned(),
    };
    Err(rpc_error(INVALID_REQUEST, cause))
}

/// The parser's own words, and plainer ones for text that other parsers accept.
fn explain(error: &serde_json::Error) -> String {
    let said = error.to_string();
    let plainly = if ["hex escape", "surrogate", "code point"].iter().any(|words| said.contains(words)) {
        "a \\u escape is half of a surrogate pair, such as half an emoji"
    } else if said.contains("recursion limit") {
        "it is nested more than 127 levels deep"
    } else if said.contains("out of range") {
        "a number is too large"
    } else {
        return said;
    };
    format!("{plainly} ({said})")
}

/// A message that arrives in pieces. Past the limit it keeps nothing but the id.
#[derive(Default)]
pub struct PartialMessage {
    kept: Vec<u8>,
    length: usize,
    overflow: Option<IdFinder>,
}

impl PartialMessage {
    pub fn push(&mut self, piece: &[u8]) {
        self.length = self.length.saturating_add(piece.len());
        self.kept.extend_from_slice(piece);
        if self.length > MAX_MESSAGE_BYTES {
            self.overflow.get_or_insert_default().push(&std::mem::take(&mut self.kept));
        }
    }

    pub fn is_empty(&self) -> bool {
        self.length == 0
    }

    pub fn finish(self) -> Result<Vec<u8>, RpcError> {
        let Some(finder) = self.overflow else { return Ok(self.kept) };
        let message = format!("the message is {} bytes long, over the limit of {MAX_MESSAGE_BYTES} bytes", self.length);
        Err(RpcError { id: finder.finish(), code: INVALID_REQUEST, message })
    }
}
