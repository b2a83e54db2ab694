//! What every call of a diagnostic ends with, even one that was refused before its handler: the size limit, the
//! wording of a failure, and a line in the file that `--audit` names.

use std::io::Write;
use std::time::{Duration, Instant};

use castellan_actors::millis;
use castellan_system::private_file;
use serde_json::{Map, Value, json};

use super::codes;
use super::machine::off_thread;
use super::text;
use crate::server::Server;
use crate::tools::Reply;
use crate::tools::declaration::LastStep;
use crate::tools::reply::error_text;

const MAX_RESULT_BYTES: usize = 256 * 1024;
const MAX_ARGUMENTS: usize = 10;
const MAX_ARGUMENT_CHARS: usize = 200;
const WRITE_TIMEOUT: Duration = Duration::from_secs(5);
/// They describe the conversation's shell, which a diagnostic never uses.
const SESSION_FIELDS: [&str; 6] = ["state", "gateway", "target", "hostname", "user", "cwd"];

pub fn on_call(tool: &'static str, server: &Server, arguments: &Map<String, Value>) -> LastStep {
    let began = Instant::now();
    let time = text::utc(jiff::Timestamp::now().as_second());
    let arguments: Value = arguments.iter().take(MAX_ARGUMENTS).map(shortened).collect();
    let file = server.config().diag.audit_path.clone();
    let last_step = move |mut reply: Reply| async move {
        if reply.text.len() > MAX_RESULT_BYTES {
            let message = "the result is over 256 KiB; ask for less, with a lower `lines` or `limit`, or with `tree`";
            reply.structured = json!({"ok": false, "code": codes::RESULT_TOO_LARGE.as_str(), "message": message});
            reply.is_error = true;
        }
        if reply.is_error {
            reword(&mut reply);
        }
        if let Some(file) = file {
            let (ok, ms, bytes) = (!reply.is_error, millis(began.elapsed()), reply.text.len());
            let line = json!({"time": time, "tool": tool, "arguments": arguments, "ok": ok, "ms": ms, "bytes": bytes});
            // One write to a file opened for appending, so that lines of several processes do not mix.
            let append = move || private_file::open_for_append(&file)?.write_all(format!("{line}\n").as_bytes());
            match off_thread("writing it", WRITE_TIMEOUT, append).await {
                Ok(Ok(())) => {}
                Ok(Err(error)) => tracing::warn!("the --audit file did not get a line: {error}"),
                Err(failure) => tracing::warn!("the --audit file did not get a line: {}", failure.message),
            }
        }
        reply
    };
    Box::new(|reply| Box::pin(last_step(reply)))
}

fn shortened((name, value): (&String, &Value)) -> (String, Value) {
    let value = match value {
        Value::String(string) => text::cut(string, MAX_ARGUMENT_CHARS).into(),
        Value::Array(_) | Value::Object(_) => text::cut(&value.to_string(), MAX_ARGUMENT_CHARS).into(),
        scalar => scalar.clone(),
    };
    (text::cut(name, MAX_ARGUMENT_CHARS), value)
}

/// Clients of linux-diag-mcp expect a failure's text to begin with its message.
fn reword(reply: &mut Reply) {
    let Some(fields) = reply.structured.as_object_mut() else { return };
    fields.retain(|name, _| !SESSION_FIELDS.contains(&name.as_str()));
    reply.text = error_text(fields, &["code", "detail", "next"]);
}
