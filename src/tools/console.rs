//! The console as the model meets it: its link in status, the hint before results, and rotation.

use std::sync::Arc;

use castellan_actors::{Code, Conversation, Ending, Failure};
use castellan_audit::AuditOperation;

use super::Context;
use super::reply::Reply;
use super::schema::NoArguments;
use crate::console::{Console, Role};
use crate::server::{Server, terminal_command};

/// The console, if this conversation's model may have its link. The link shows and stops every conversation.
pub(super) fn shown_to(server: &Server, conversation: &Conversation) -> Result<Arc<Console>, Failure> {
    let console = server.console()?;
    if conversation.token_name().is_some() && !server.config().http.console_link {
        let command = terminal_command(server.config(), "console");
        let message = format!("a shared server gives models no console link; its operator opens it with `{command}`");
        return Err(Failure::new(Code::PermissionDenied, message));
    }
    Ok(console)
}

pub async fn rotate_token(context: Context, _: NoArguments) -> Result<Reply, Failure> {
    let console = shown_to(&context.server, &context.conversation).map_err(|failure| match failure.code {
        Code::PermissionDenied => failure,
        _ => Failure { code: Code::ConsoleNotRunning, ..failure },
    })?;
    console.rotate_links(Role::View).await.map_err(|error| Failure::new(Code::Failed, error.to_string()))?;
    let entry = context.audit_entry(AuditOperation::RotateToken);
    context.conversation.record(entry, Ending::OK).written().await;
    let rotated = Reply::ok("every earlier view link has stopped working; give the user this one");
    Ok(link_lines(rotated, &context).await.session_lines(&context.conversation))
}

pub(super) async fn link_lines(reply: Reply, Context { server, conversation, .. }: &Context) -> Reply {
    let link = match shown_to(server, conversation) {
        Ok(console) => Some(console.view_link().await),
        Err(_) => None,
    };
    let expired = link.as_ref().is_some_and(|link| link.has_expired());
    reply
        .line("consoleUrl", link.as_ref().map(|link| link.url.as_str()))
        .field("consoleTokenTtlMinutes", server.config().console.token_ttl.map_or(0, |ttl| ttl.as_secs() / 60))
        .field("consoleTokenExpiresAt", link.as_ref().and_then(|link| link.expires_at()))
        .field("consoleTokenExpired", expired)
}

/// What the user should hear about a console that is on but not in order.
pub(super) async fn trouble(context: &Context) -> Option<String> {
    match shown_to(&context.server, &context.conversation) {
        Ok(console) if console.view_link().await.has_expired() => {
            Some("the console link has expired; jumpserver_console_rotate_token gives a new one".to_owned())
        }
        Ok(console) => console.key_problem(),
        Err(failure) => (failure.code != Code::Disabled).then_some(failure.message),
    }
}

pub(super) async fn with_hint(mut reply: Reply, server: &Server, conversation: &Conversation) -> Reply {
    if let Ok(console) = shown_to(server, conversation)
        && let Some(hint) = console.hint().await
    {
        reply.text = format!("{hint}\n\n{}", reply.text);
        // Some clients show the model only the structure.
        if let Some(fields) = reply.structured.as_object_mut() {
            fields.insert("consoleHint".to_owned(), hint.into());
        }
    }
    reply
}
