//! Finds the id of a message that cannot be parsed, so that its sender gets the error and does not wait for ever.
//!
//! It follows only strings and brackets, in constant memory, so it works at any depth and length and on any bytes.

use serde_json::Value;

/// Of one key and its value.
const MAX_MEMBER_BYTES: usize = 1024;

#[derive(Default)]
pub struct IdFinder {
    depth: usize,
    in_string: bool,
    after_backslash: bool,
    /// The start of the outermost object's current `"key": value`, without spaces between tokens.
    member: Vec<u8>,
    id: Option<Value>,
    /// A response's id names one of our requests. The client would match an error with that id to one of its own.
    is_answer: bool,
    has_ended: bool,
}

impl IdFinder {
    pub fn push(&mut self, bytes: &[u8]) {
        for &byte in bytes {
            if self.has_ended {
                return;
            }
            self.step(byte);
        }
    }

    /// Null if there is none. An id at which the message breaks off does not count, as it may have lost digits.
    pub fn finish(self) -> Value {
        self.id.filter(|_| !self.is_answer).unwrap_or_default()
    }

    fn step(&mut self, byte: u8) {
        match byte {
            _ if self.in_string => {
                self.in_string = self.after_backslash || byte != b'"';
                self.after_backslash = !self.after_backslash && byte == b'\\';
            }
            _ if self.depth == 0 => {
                self.depth = usize::from(byte == b'{');
                // A batch has no id of its own.
                self.has_ended = byte == b'[';
                return;
            }
            _ if byte.is_ascii_whitespace() => return,
            b',' | b'}' | b']' if self.depth == 1 => {
                self.has_ended = byte == b'}';
                return self.end_member();
            }
            b'"' => self.in_string = true,
            b'{' | b'[' => self.depth += 1,
            b'}' | b']' => self.depth -= 1,
            _ => {}
        }
        if self.member.len() < MAX_MEMBER_BYTES {
            self.member.push(byte);
        }
    }

    fn end_member(&mut self) {
        let member = std::mem::take(&mut self.member);
        self.is_answer |= member.starts_with(br#""result":"#) || member.starts_with(br#""error":"#);
        if let Some(value) = member.strip_prefix(br#""id":"#) {
            self.id = serde_json::from_slice(value).ok().filter(|id: &Value| id.is_string() || id.is_number());
        }
    }
}

pub fn find(message: &[u8]) -> Value {
    let mut finder = IdFinder::default();
    finder.push(message);
    finder.finish()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_the_requests_own_id_is_taken() {
        for (message, id) in [
            (r#"{"params":{"id":1,"a":"\ud83d\\"},"s":"\",\"id\":2,", "id" : "a b,}" }"#, json!("a b,}")),
            (r#"{"id":7,"method":"x","params":{"a":"never closed"#, json!(7)),
            (r#"{"params":[[{"id":1}]],"id":-3} {"id":4}"#, json!(-3)),
            (r#"{"method":"x","params":{"id":1,"n":1e999}}"#, Value::Null),
            (r#"{"method":"x","id":12"#, Value::Null),
            (r#"{"id":1,"result":{"n":1e999}}"#, Value::Null),
            (r#"{"id":{"id":1},"n":1e999}"#, Value::Null),
            (r#"[{"id":1,"n":1e999}]"#, Value::Null),
        ] {
            assert_eq!(find(message.as_bytes()), id, "{message}");
        }
    }
}
