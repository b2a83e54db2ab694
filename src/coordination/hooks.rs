//! What a server does when a hook reports.

use castellan_actors::Failure;
use castellan_agents::board::{Author, Place};
use castellan_agents::hooks::{Event, HookReport, Output};
use castellan_agents::{SessionKey, SessionRecord, Status};

use super::{Coordination, autopilot};
use crate::server::Server;

pub fn session_key(author: &Author) -> Option<SessionKey> {
    Some(SessionKey::new(author.harness.as_ref()?, &author.session_id))
}

/// Every server does this for itself, since each keeps sessions' states in its own memory.
pub fn observe(server: &Server, event: Event, author: &Author) {
    let status = match event {
        Event::SessionStart | Event::UserPromptSubmit | Event::PreToolUse | Event::PostToolUse => Status::Running,
        Event::Stop => Status::Idle,
        Event::SessionEnd => Status::Stopped,
    };
    if let (Ok(agents), Some(session)) = (server.agents(), session_key(author)) {
        agents.note_status(session, status);
    }
}

/// Only one of the servers does this. If one part fails it is logged, and the other parts still run.
pub async fn act(server: &Server, report: &HookReport) -> Output {
    let Ok(coordination) = server.coordination() else { return Output::default() };
    let logged = |failure: Failure| tracing::warn!("a {:?} hook: {}", report.event, failure.message);
    let context = coordination.attend(report).await.map_err(logged).ok().flatten();
    let piloted = match report.event {
        Event::UserPromptSubmit => autopilot::prompted(server, report).await,
        Event::Stop => autopilot::stopped(server, report).await,
        _ => Ok(Output::default()),
    };
    let mut output = piloted.map_err(logged).unwrap_or_default();
    output.context.extend(context);
    output
}

/// The messages that were kept for the turn that is starting. They are now the caller's alone to deliver.
pub async fn take_deferred(server: &Server, report: &HookReport) -> Vec<String> {
    match (server.agents(), session_key(&report.author), report.event) {
        (Ok(agents), Some(session), Event::UserPromptSubmit) if agents.is_held(&session).await == Ok(false) => {
            agents.take_deferred(&session).await.unwrap_or_default()
        }
        _ => Vec::new(),
    }
}

/// Only for messages that are known not to have been delivered.
pub async fn put_back(server: &Server, report: &HookReport, messages: Vec<String>) {
    let (Ok(agents), Some(session)) = (server.agents(), session_key(&report.author)) else { return };
    for message in messages {
        if let Err(error) = agents.defer(&session, message, false).await {
            tracing::warn!("a message that was kept for {session} is lost: {error}");
        }
    }
}

impl Coordination {
    /// The board's news to attach to a message for `session`. If the board cannot be read, the message goes without.
    pub async fn news_for(&self, session: &SessionRecord) -> Option<String> {
        let author = Author::new(session.id.clone(), Some(session.harness.clone())).ok()?;
        let (cwd, timing) = (session.cwd.clone(), self.settings.timing);
        let briefing =
            self.change_board(move |board, now| Ok(board.brief(&author, &Place::board_of(&cwd)?, timing, now)));
        Some(self.redact(&briefing.await.ok()??))
    }

    /// Puts a report on the board. Gives what its session has not been told yet.
    pub async fn attend(&self, report: &HookReport) -> Result<Option<String>, Failure> {
        let HookReport { event, author, cwd, written, .. } = report.clone();
        let (timing, redactor) = (self.settings.timing, self.redactor.clone());
        let context = self.change_board(move |board, now| {
            match event {
                Event::SessionEnd => board.leave(&author.session_id),
                // Nothing that a stop hook adds reaches the model, so nothing may count as shown.
                Event::Stop => {}
                _ => {
                    let written: Vec<Place> = written.iter().filter_map(|path| Place::of(&cwd, path).ok()).collect();
                    let context = board.attend(&author, &Place::board_of(&cwd)?, &written, timing, now);
                    return Ok(context.map(|context| redactor.redact(&context).into_owned()));
                }
            }
            Ok(None)
        });
        context.await
    }
}
