//! The Agents tab's buttons. Any link may stop; the rest is routed behind the operator link.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use castellan_actors::Failure;
use castellan_agents::board::Author;
use castellan_agents::{Decision, Mode, Sent, SessionKey};
use serde::Deserialize;

use super::refusal;
use crate::console::Console;
use crate::console::actions::to_the_end;
use crate::console::error::{Answer, Posted, Problem};
use crate::console::wire::{self, AgentStopped, DONE, Done};
use crate::coordination::acts::{self, Act};
use crate::coordination::autopilot;
use crate::tools::agents::failure;
use crate::tools::agents::gate::GRANT;

async fn answer<T: Send + 'static>(action: impl Future<Output = Result<T, Failure>> + Send + 'static) -> Answer<T> {
    to_the_end(async { action.await.map(Json).map_err(refusal) }).await
}

fn sent(sent: Sent) -> wire::Sent {
    wire::Sent { delivery: sent.delivery, note: sent.note }
}

pub async fn stop(State(console): State<Arc<Console>>, Posted(session): Posted<SessionKey>) -> Answer<AgentStopped> {
    answer(async move {
        let (server, agents) = (&console.server, console.server.agents()?);
        let act = Act::new(server, "stop_agent", &Author::from(&session), "stop", true).await?;
        let stopped = act.restraining(async { agents.stop(&session).await.map_err(failure) }).await?;
        Ok(AgentStopped { was_running: stopped.was_running })
    })
    .await
}

#[derive(Deserialize)]
pub struct Message {
    #[serde(flatten)]
    session: SessionKey,
    message: String,
    mode: Mode,
}

pub async fn send(State(console): State<Arc<Console>>, Posted(posted): Posted<Message>) -> Answer<wire::Sent> {
    let Message { session, message, mode } = posted;
    if message.trim().is_empty() || mode == Mode::Sync {
        return Err(Problem::InvalidArgument.because("give a message that is not blank, and the mode queue or steer"));
    }
    let to = Author::from(&session);
    answer(async move { acts::send(&console.server, "send_message", &to, message, mode).await.map(sent) }).await
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Response {
    #[serde(flatten)]
    session: SessionKey,
    permission_id: String,
    allow: bool,
}

pub async fn respond(State(console): State<Arc<Console>>, Posted(posted): Posted<Response>) -> Answer<Done> {
    let Response { session, permission_id, allow } = posted;
    answer(async move {
        let (server, agents) = (&console.server, console.server.agents()?);
        let request = agents.permission(&session, &permission_id).await.map_err(failure)?;
        let (verb, decision) = if allow { ("allow", Decision::Allow) } else { ("deny", Decision::Deny) };
        let text = format!("{verb}: {}", request.description);
        let act = Act::new(server, "respond_permission", &Author::from(&session), &text, true).await?;
        let responding = async { agents.respond_permission(&session, &permission_id, decision).await.map_err(failure) };
        if allow { act.empowering(GRANT, responding).await } else { act.restraining(responding).await }?;
        Ok(DONE)
    })
    .await
}

#[derive(Deserialize)]
pub struct Switch {
    harness: Option<String>,
    id: String,
    on: bool,
}

pub async fn switch(
    State(console): State<Arc<Console>>,
    Posted(Switch { harness, id, on }): Posted<Switch>,
) -> Answer<Done> {
    let author = Author::new(id, harness).map_err(|error| Problem::InvalidArgument.because(error))?;
    answer(async move { autopilot::switch(&console.server, author, on, true).await.map(|()| DONE) }).await
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Pick {
    question_id: String,
    choice_id: String,
}

pub async fn choose(State(console): State<Arc<Console>>, Posted(pick): Posted<Pick>) -> Answer<wire::Sent> {
    answer(async move { autopilot::choose(&console.server, pick.question_id, pick.choice_id).await.map(sent) }).await
}
