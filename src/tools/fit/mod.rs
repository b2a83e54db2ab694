//! Fitting a result into what one client passes on to its model.
//!
//! A tool that knows what matters in its result fits it first, with a [`SizeCap`]. [`Reply::fit`] then cuts whatever is
//! still too long.

mod json;
mod lines;
mod size_cap;

use castellan_actors::Conversation;
use serde_json::Value;

pub use self::json::{cut_fields, json_within};
pub use self::lines::lines_within;
pub use self::size_cap::{SizeCap, escaped_size};
use super::Reply;

/// For the line that says where the whole result is.
const POINTER_BYTES: usize = 150;

impl Reply {
    /// Cuts the text to `cap`, and JSON so that it stays JSON. The whole is kept as a job of `jobs`, which is `None`
    /// for a caller who cannot read jobs.
    pub(super) fn fit(self, cap: SizeCap, tool: &str, jobs: Option<&Conversation>) -> Self {
        if cap.holds(&self.text) {
            return self;
        }
        let keep = |text: &str| jobs.map(|conversation| keep_text(conversation, tool, text));
        let text = match serde_json::from_str::<Value>(&self.text) {
            Ok(value) if cap.holds(&value.to_string()) => value.to_string(),
            Ok(value @ Value::Object(_)) => json_within(&value, cap, keep(&format!("{value:#}")).as_deref()),
            _ => {
                let rest = match keep(&self.text) {
                    Some(id) => format!("read all of it with jumpserver_job_read, jobId={id}"),
                    None => "ask for less to see the rest".to_owned(),
                };
                let shown = lines_within(&self.text, cap.less(POINTER_BYTES));
                format!("{}\nnote: cut to fit this client; {rest}", shown.trim_end_matches('\n'))
            }
        };
        Self { text, ..self }
    }
}

/// Stores `text` as a finished job, and gives its id.
pub(super) fn keep_text(conversation: &Conversation, description: &str, text: &str) -> String {
    let stored = conversation.jobs().finished_writer("-", description);
    let id = conversation.jobs().keep(stored.job());
    stored.finish(text);
    id
}
