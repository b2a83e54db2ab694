//! The Agents tab's buttons. Any link may stop; the rest is routed behind the operator link.

use axum::Json;
use castellan_agents::board::Author;
use castellan_agents::{Decision, Mode, Sent, SessionKey};
use serde::Deserialize;

use crate::console::ConsoleState;
use crate::console::error::{Answer, Posted, Problem};
use crate::console::wire::{self, AgentStopped, DONE, Done};
use crate::coordination::acts::{self, Act};
use crate::coordination::autopilot;
use crate::tools::agents::failure;
use crate::tools::agents::gate::GRANT;

pub async fn stop(console: ConsoleState, Posted(session): Posted<SessionKey>) -> Answer<AgentStopped> {
    let (server, agents) = (&console.server, console.server.agents()?);
    let act = Act::new(server, "stop_agent", &Author::from(&session), "stop", true).await?;
    let stopped = act.restraining(async { agents.stop(&session).await.map_err(failure) }).await?;
    Ok(Json(AgentStopped { was_running: stopped.was_running }))
}

#[derive(Deserialize)]
pub struct Message {
    #[serde(flatten)]
    session: SessionKey,
    message: String,
    mode: Mode,
}

pub async fn send(console: ConsoleState, Posted(posted): Posted<Message>) -> Answer<wire::Sent> {
    let Message { session, message, mode } = posted;
    if message.trim().is_empty() || mode == Mode::Sync {
        return Err(Problem::InvalidArgument.because("give a message that is not blank, and the mode queue or steer"));
    }
    let Sent { delivery, note, .. } =
        acts::send(&console.server, "send_message", &Author::from(&session), message, mode).await?;
    Ok(Json(wire::Sent { delivery, note }))
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Response {
    #[serde(flatten)]
    session: SessionKey,
    permission_id: String,
    allow: bool,
}

pub async fn respond(console: ConsoleState, Posted(posted): Posted<Response>) -> Answer<Done> {
    let Response { session, permission_id, allow } = posted;
    let (server, agents) = (&console.server, console.server.agents()?);
    let request = agents.permission(&session, &permission_id).await?;
    let (verb, decision) = if allow { ("allow", Decision::Allow) } else { ("deny", Decision::Deny) };
    let text = format!("{verb}: {}", request.description);
    let act = Act::new(server, "respond_permission", &Author::from(&session), &text, true).await?;
    let responding = async { agents.respond_permission(&session, &permission_id, decision).await.map_err(failure) };
    if allow { act.empowering(GRANT, responding).await } else { act.restraining(responding).await }?;
    Ok(Json(DONE))
}

#[derive(Deserialize)]
pub struct Switch {
    harness: Option<String>,
    id: String,
    on: bool,
}

pub async fn switch(console: ConsoleState, Posted(Switch { harness, id, on }): Posted<Switch>) -> Answer<Done> {
    let author = Author::new(id, harness).map_err(|error| Problem::InvalidArgument.because(error))?;
    autopilot::switch(&console.server, author, on, true).await?;
    Ok(Json(DONE))
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Pick {
    question_id: String,
    choice_id: String,
}

pub async fn choose(console: ConsoleState, Posted(pick): Posted<Pick>) -> Answer<wire::Sent> {
    let Sent { delivery, note, .. } = autopilot::choose(&console.server, pick.question_id, pick.choice_id).await?;
    Ok(Json(wire::Sent { delivery, note }))
}
