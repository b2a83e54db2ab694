//! The tools that stop a session, answer for it, and change its permissions or its model.

use castellan_actors::Failure;
use castellan_agents::{Applied, Decision, PermissionChange};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::gate::{GRANT, Id, MODEL, RESTRICT, STOP, SessionArguments, act, read};
use crate::tools::{Context, Reply, invalid_arguments};

fn when(applied: Applied) -> &'static str {
    match applied {
        Applied::Now => "now",
        Applied::NextTurn => "from its next turn",
    }
}

pub(super) async fn stop_agent(context: Context, session: SessionArguments) -> Result<Reply, Failure> {
    STOP.check(&context).await?;
    let (agents, session) = (context.server.agents()?, session.find(&context).await?);
    let key = session.key();
    let stopped = act(&context, &STOP.on_session(&session, "stop".to_owned()), agents.stop(&key)).await?;
    let what = match (stopped.was_running, stopped.is_out_of_sight) {
        (true, _) => "was stopped",
        (false, true) => "is not loaded here, so nothing was stopped; a turn that another program runs goes on",
        (false, false) => "had no turn under way",
    };
    Ok(Reply::ok(format!("{key} {what}. It takes no message until one has humanRequested:true"))
        .field("wasRunning", stopped.was_running)
        .line("deferredMessages", Some(stopped.deferred).filter(|count| *count > 0)))
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Response {
    Allow,
    Deny,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct RespondArguments {
    #[serde(flatten)]
    session: SessionArguments,
    permission_id: Id,
    response: Response,
    /// Also allow similar requests
    remember: Option<bool>,
}

pub(super) async fn respond_permission(context: Context, arguments: RespondArguments) -> Result<Reply, Failure> {
    let RespondArguments { session, permission_id, response, remember } = arguments;
    let (rule, decision, verb) = match (response, remember) {
        (Response::Allow, Some(true)) => (GRANT, Decision::AllowAlways, "allow from now on"),
        (Response::Allow, _) => (GRANT, Decision::Allow, "allow once"),
        (Response::Deny, _) => (RESTRICT, Decision::Deny, "deny"),
    };
    rule.check(&context).await?;
    let (agents, session) = (context.server.agents()?, session.find(&context).await?);
    let (key, id) = (session.key(), &*permission_id);
    let request = read(&context, agents.permission(&key, id)).await?;
    let action = rule.on_session(&session, format!("{verb} ({id}): {}", request.description));
    act(&context, &action, agents.respond_permission(&key, id, decision)).await?;
    Ok(Reply::ok(format!("answered {id} of {key}: {verb}")))
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct PermissionArguments {
    #[serde(flatten)]
    session: SessionArguments,
    /// Separated by commas
    #[schemars(length(min = 0, max = 4000))]
    allowed_tools: Option<String>,
    /// default, plan, fullAuto, or one of the harness's own
    mode: Option<Id>,
}

pub(super) async fn set_permissions(context: Context, arguments: PermissionArguments) -> Result<Reply, Failure> {
    let PermissionArguments { session, allowed_tools, mode } = arguments;
    let tools = allowed_tools.as_deref().unwrap_or_default().split(',').map(str::trim).filter(|tool| !tool.is_empty());
    let mode = mode.map(|mode| mode.trim().to_owned()).filter(|mode| !mode.is_empty());
    let change = PermissionChange { allowed_tools: tools.map(str::to_owned).collect(), mode };
    // Even `default` widens a session that was in `plan`.
    let rule = match (change.mode.as_deref(), change.allowed_tools.is_empty()) {
        (None, true) => return Err(invalid_arguments("give `mode`, `allowedTools` or both")),
        (Some("plan"), true) => RESTRICT,
        _ => GRANT,
    };
    rule.check(&context).await?;
    let (agents, session) = (context.server.agents()?, session.find(&context).await?);
    let tools = (!change.allowed_tools.is_empty()).then(|| format!("allow unasked {:?}", change.allowed_tools));
    let parts: Vec<String> = change.mode.iter().map(|mode| format!("set the mode {mode:?}")).chain(tools).collect();
    let (key, action) = (session.key(), rule.on_session(&session, parts.join(", and ")));
    let applied = act(&context, &action, agents.set_permissions(&key, &change)).await?;
    Ok(Reply::ok(format!("{key} has these permissions {}", when(applied))).field("applied", json!(applied)))
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct ModelArguments {
    harness: Option<Id>,
    model: Id,
    session_id: Option<Id>,
}

pub(super) async fn change_model(context: Context, arguments: ModelArguments) -> Result<Reply, Failure> {
    let ModelArguments { harness, model, session_id } = arguments;
    MODEL.check(&context).await?;
    let (agents, model) = (context.server.agents()?, &*model);
    let Some(session_id) = session_id else {
        let harness = harness.as_deref().ok_or_else(|| invalid_arguments("give `harness` or `sessionId`"))?;
        let action = MODEL.on(format!("new {harness} sessions"), None, format!("use the model {model}"));
        act(&context, &action, agents.set_default_model(harness, model)).await?;
        return Ok(Reply::ok(format!("{harness} sessions that Castellan creates will use {model}")));
    };
    let session = SessionArguments { session_id, harness }.find(&context).await?;
    let (key, action) = (session.key(), MODEL.on_session(&session, format!("use the model {model}")));
    let applied = act(&context, &action, agents.set_model(&key, model)).await?;
    Ok(Reply::ok(format!("{key} uses {model} {}", when(applied))).field("applied", json!(applied)))
}
