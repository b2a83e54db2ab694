//! A pruned result as an answer: the same JSON as text and as structure, each within its limit.

use castellan_actors::{Conversation, ResultWriter};
use castellan_facts::STRUCTURED_LIMIT;
use castellan_terminal::output::INLINE_CHARS;
use serde_json::Value;

use super::Tree;
use crate::tools::Reply;
use crate::tools::fit::cut_fields;
use crate::tools::reply::CHECK_FAILED;

/// Whether a field says that the result is a failure or is not whole. No `tree` drops these.
fn is_warning(name: &str, value: &Value) -> bool {
    match name {
        CHECK_FAILED | "stopped" | "accountChoices" | "next" | "omitted_chars" => true,
        "complete" => *value == false,
        "truncated" | "only_own_entries" => *value == true,
        _ => false,
    }
}

pub fn keep_warnings(pruned: &mut Value, whole: &Value) {
    let warnings = whole.as_object().into_iter().flatten().filter(|(name, value)| is_warning(name, value));
    if let Some(fields) = pruned.as_object_mut() {
        fields.extend(warnings.map(|(name, value)| (name.clone(), value.clone())));
    }
}

impl Tree {
    /// A failure, or work that is still running, is left whole. With `limits`, what is cut becomes a job there.
    pub fn apply(&self, reply: Reply, limits: Option<&Conversation>) -> Reply {
        if reply.is_final || !reply.succeeded() || reply.structured["commandStatus"] == "RUNNING" {
            return reply;
        }
        let Ok(mut pruned) = self.prune(&reply.structured) else { return reply };
        keep_warnings(&mut pruned, &reply.structured);
        match limits {
            Some(conversation) => within_limits(pruned, conversation, conversation.jobs().finished_writer("-", "tree")),
            None => Reply::new(pruned.to_string(), pruned),
        }
    }
}

/// Ends `writer`, whose log becomes the uncut result.
pub fn within_limits(pruned: Value, conversation: &Conversation, writer: ResultWriter) -> Reply {
    let (indented, compact) = (format!("{pruned:#}"), pruned.to_string());
    let (text, structured) = if indented.chars().count() <= INLINE_CHARS {
        (indented.clone(), pruned)
    } else if compact.chars().count() <= INLINE_CHARS {
        (compact, pruned)
    } else {
        let id = conversation.jobs().keep(writer.job());
        let text = cut_fields(pruned.clone(), INLINE_CHARS, Some(&id)).to_string();
        (text, cut_fields(pruned, STRUCTURED_LIMIT, Some(&id)))
    };
    writer.finish(&indented);
    Reply { is_final: true, ..Reply::new(text, structured) }
}
