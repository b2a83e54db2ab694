//! Telling the caller that audit records were lost.

use castellan_actors::Conversation;
use serde_json::Value;

use super::Reply;

/// Adds the warning if a record was lost since this conversation last heard. A text that is JSON stays JSON.
pub(super) fn with_warning(mut reply: Reply, conversation: &Conversation, is_json: bool) -> Reply {
    let Some(lost) = conversation.take_news_of_losses() else { return reply };
    let warning = lost.warning().unwrap_or_default();
    let add = |json: &mut Value| {
        if let Some(fields) = json.as_object_mut() {
            fields.insert("auditLostRecords".to_owned(), lost.records.into());
            fields.insert("auditWarning".to_owned(), warning.as_str().into());
        }
    };
    add(&mut reply.structured);
    reply.text = match serde_json::from_str::<Value>(&reply.text).ok().filter(|_| is_json) {
        Some(mut json) => {
            add(&mut json);
            if reply.text.contains('\n') { format!("{json:#}") } else { json.to_string() }
        }
        None => format!("[audit] {warning}. Tell the user.\n\n{}", reply.text),
    };
    reply
}
