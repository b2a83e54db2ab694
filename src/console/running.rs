//! This instance's requests that are under way: what they print, and stopping exactly one.

use axum::{Extension, Json};
use castellan_actors::activity::RunningRequest;
use castellan_actors::{Job, JobState};
use castellan_terminal::output::first_chars;
use serde::Deserialize;

use super::error::{Answer, Asked, Posted, Problem};
use super::guard::VerifiedToken;
use super::{Console, ConsoleState, time, wire};

const MAX_COMMANDS: usize = 64;
const MAX_COMMAND_CHARS: usize = 4_000;
const MAX_READ_CHARS: u64 = 65_536;

pub fn list(console: &Console) -> Vec<wire::RunningRequest> {
    console.server.core().activity().list().iter().filter_map(view).collect()
}

/// `None` for a request that has nothing to show or stop, such as reading a job.
fn view(running: &RunningRequest) -> Option<wire::RunningRequest> {
    let (request, wholes) = (running.call.request(), running.wholes());
    let whole = wholes.first()?;
    let typed =
        || running.commands().filter_map(|(number, job, timeline)| Some((number, job, timeline, timeline.typed_at()?)));
    let commands = typed().take(MAX_COMMANDS).map(|(number, job, timeline, typed_at)| wire::RunningCommand {
        number,
        host: job.place().map_or_else(|| job.target().to_owned(), |place| place.host.name),
        user: job.place().map(|place| place.host.user),
        command: first_chars(job.command(), MAX_COMMAND_CHARS).to_owned(),
        started_at: time(typed_at),
        chars: timeline.chars(),
        is_stopping: job.state() == JobState::Stopping,
    });
    Some(wire::RunningRequest {
        id: request.id.clone(),
        conversation: running.conversation.described(),
        tool: request.tool,
        what: first_chars(whole.command(), MAX_COMMAND_CHARS).to_owned(),
        target: first_chars(whole.target(), MAX_COMMAND_CHARS).to_owned(),
        reason: running.call.reason().map(str::to_owned),
        job_id: whole.id().map(str::to_owned),
        started_at: time(request.began),
        is_waiting: !running.call.waits().borrow().is_empty(),
        queued: running.commands().count() - typed().count(),
        commands: commands.collect(),
    })
}

#[derive(Deserialize)]
pub struct From {
    number: u64,
    from: Option<u64>,
}

pub async fn output(console: ConsoleState, Asked(From { number, from }): Asked<From>) -> Answer<wire::RunningOutput> {
    let timeline = console.server.core().activity().timeline(number);
    let timeline = timeline.ok_or_else(|| Problem::NotFound.because("that command has ended"))?;
    let end = timeline.chars();
    let from = from.unwrap_or(end.saturating_sub(MAX_READ_CHARS)).min(end);
    let next = end.min(from + MAX_READ_CHARS);
    let text = timeline.read(from..next).await.map_err(|error| Problem::Failed.because(error))?;
    Ok(Json(wire::RunningOutput { text, from, next }))
}

#[derive(Deserialize)]
pub struct Which {
    id: String,
    number: Option<u64>,
}

pub async fn stop(
    console: ConsoleState,
    Extension(verified): Extension<VerifiedToken>,
    Posted(Which { id, number }): Posted<Which>,
) -> Answer<wire::RunningStopped> {
    let (core, mut stopped) = (console.server.core(), wire::RunningStopped { stopped: 0, verified: true });
    let Some(running) = core.activity().get(&id) else { return Ok(Json(stopped)) };
    let chosen = running.commands().filter(|(own, ..)| number.is_none_or(|number| number == *own));
    let chosen: Vec<Job> = chosen.map(|(_, job, _)| job.clone()).collect();
    let typed = chosen.iter().filter(|job| job.is_typed()).count();
    for job in if number.is_some() { chosen } else { running.wholes() } {
        let Some(conversation) = core.conversation_of(&job) else { continue };
        if let Some(is_verified) = conversation.stop_for_person(&job, verified.pass.operator()).await {
            stopped = wire::RunningStopped { stopped: typed.max(1), verified: stopped.verified && is_verified };
        }
    }
    Ok(Json(stopped))
}
