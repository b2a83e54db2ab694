//! What the Agents tab shows.

use axum::Json;
use castellan_actors::Failure;
use castellan_agents::autopilot::AutopilotState;
use castellan_agents::board::{Filter, Source, Time};
use castellan_agents::{Listing, SessionKey, Transcript, excerpt};
use serde_json::Value;

use crate::console::error::{Answer, Asked};
use crate::console::{ConsoleState, wire};
use crate::coordination::autopilot;

const MAX_SESSIONS: usize = 200;
const MAX_MESSAGES: usize = 100;
const MAX_MESSAGE_CHARS: usize = 8000;
const MAX_NOTES: usize = 200;
const MAX_HOST_CHANGES: usize = 50;

pub async fn roster(console: ConsoleState) -> Answer<wire::Roster> {
    let agents = console.server.agents()?;
    let Listing { sessions, failures } = agents.list(None).await?;
    let shown =
        sessions.iter().enumerate().filter(|(index, session)| *index < MAX_SESSIONS || session.status.is_busy());
    let failures =
        failures.into_iter().map(|(harness, error)| wire::HarnessFailure { harness, message: error.to_string() });
    Ok(Json(wire::Roster {
        harnesses: agents.harnesses(),
        sessions: shown.map(|(_, session)| session.clone()).collect(),
        total: sessions.len(),
        failures: failures.collect(),
    }))
}

pub async fn conversation(console: ConsoleState, Asked(session): Asked<SessionKey>) -> Answer<wire::Conversation> {
    let agents = console.server.agents()?;
    let record = agents.find(&session.id, Some(&session.harness)).await?;
    // The record's description may be cut, and a person must see all that they allow.
    let permission = match record.permission_details {
        Some(request) => agents.permission(&session, &request.id).await.ok(),
        None => None,
    };
    let transcript = agents.transcript(&session).await;
    let problem = transcript.as_ref().err().map(ToString::to_string);
    let Transcript { mut messages, partial } = transcript.unwrap_or_default();
    let left_out = messages.drain(..messages.len().saturating_sub(MAX_MESSAGES)).count();
    messages.iter_mut().for_each(|message| message.text = excerpt(&message.text, MAX_MESSAGE_CHARS));
    let held = agents.is_held(&session).await == Ok(true);
    let SessionKey { harness, id } = session;
    Ok(Json(wire::Conversation { harness, id, messages, partial: partial || left_out > 0, held, permission, problem }))
}

/// A file that cannot be read costs only its own part.
pub async fn board(console: ConsoleState) -> Answer<Value> {
    let coordination = console.server.coordination()?;
    let board = coordination.read_board(|board| {
        let mut notes = board.list(&Filter::default());
        notes.sort_by_key(|note| (note.source == Source::Hook, std::cmp::Reverse(note.created_at)));
        notes.truncate(MAX_NOTES);
        let participants = board.roster(Time::now()).map(|participant| wire::Participant {
            session_id: participant.author.session_id.clone(),
            harness: participant.author.harness.clone(),
            cwd: participant.board.clone(),
            last_seen: participant.last_seen,
        });
        Ok((notes.into_iter().cloned().collect::<Vec<_>>(), participants.collect::<Vec<_>>()))
    });
    let mut problems = Vec::new();
    let (notes, seats) = or_empty(board.await, &mut problems);
    let host_changes = or_empty(coordination.host_changes(MAX_HOST_CHANGES).await, &mut problems);
    let pilot = or_empty(coordination.autopilot().await, &mut problems);
    let rules = console.config().agents.coordination.autopilot;
    let autopilot = wire::AutopilotState {
        unavailable: autopilot::unavailable(&console.server),
        on_by_default: rules.on_by_default,
        budget: rules.budget,
        sessions: pilot.sessions.iter().map(piloted).collect(),
    };
    Ok(Json(coordination.shown(wire::Board { notes, seats, host_changes, problems, autopilot })))
}

fn or_empty<T: Default>(read: Result<T, Failure>, problems: &mut Vec<String>) -> T {
    problems.extend(read.as_ref().err().map(|failure| failure.message.clone()));
    read.unwrap_or_default()
}

fn piloted(session: &AutopilotState) -> wire::Piloted {
    let question = session.question.as_ref().filter(|question| question.picked.is_none()).map(|question| {
        let choices = question.choices.iter().cloned();
        let choices = choices.map(|choice| wire::Choice { choice_id: choice.choice_id, label: choice.label });
        wire::AutopilotQuestion { id: question.id.clone(), choices: choices.collect() }
    });
    wire::Piloted {
        session_id: session.author.session_id.clone(),
        harness: session.author.harness.clone(),
        switch: session.switch,
        continuations: session.continuations(),
        notice: session.notice.clone(),
        question,
        updated_at: session.updated_at,
    }
}
