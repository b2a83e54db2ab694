//! `/api/coordination/*` on a shared server, for harnesses that report over HTTP instead of running `castellan hook`.

use axum::body::Bytes;
use axum::extract::State;
use axum::http::StatusCode;
use axum::routing::post;
use axum::{Extension, Json, Router};
use castellan_actors::{Code, Failure};
use castellan_agents::board::Author;
use castellan_agents::hooks::{Event, HookReport};
use serde::Deserialize;
use serde_json::{Value, json};

use super::hooks;
use crate::mcp::http::guard::Caller;
use crate::server::Server;
use crate::tools::Permission;

#[derive(Clone, Copy)]
enum Route {
    Lifecycle,
    Context,
    Activity,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Body {
    session_id: String,
    harness: Option<String>,
    cwd: String,
    event: Option<String>,
    #[serde(default)]
    paths: Vec<String>,
}

/// There are none while the toolset is off.
pub fn routes(server: &Server) -> Router {
    let all = [("lifecycle", Route::Lifecycle), ("context", Route::Context), ("activity", Route::Activity)];
    all.into_iter().filter(|_| server.coordination().is_ok()).fold(Router::new(), |router, (name, route)| {
        router.route(&format!("/api/coordination/{name}"), post(respond).with_state((server.clone(), route)))
    })
}

async fn respond(
    State((server, route)): State<(Server, Route)>,
    Extension(caller): Extension<Caller>,
    body: Bytes,
) -> (StatusCode, Json<Value>) {
    let failure = match attend(&server, route, &caller, &body).await {
        Ok(context) => return (StatusCode::OK, Json(json!({"ok": true, "context": context}))),
        Err(failure) => failure,
    };
    let status = match failure.code {
        Code::PermissionDenied => StatusCode::FORBIDDEN,
        Code::InvalidArgument => StatusCode::BAD_REQUEST,
        _ => StatusCode::SERVICE_UNAVAILABLE,
    };
    let message = server.core().settings().redactor.redact(&failure.message);
    (status, Json(json!({"ok": false, "code": failure.code.as_str(), "message": message})))
}

/// The board only. Autopilot and deferred messages are for hooks of this machine.
async fn attend(server: &Server, route: Route, caller: &Caller, body: &[u8]) -> Result<Option<String>, Failure> {
    if !caller.grants.holds(Permission::AgentsRead) {
        return Err(Failure::new(Code::PermissionDenied, "this token lacks the permission agents.read"));
    }
    let invalid = |problem: String| Failure::new(Code::InvalidArgument, problem);
    let body: Body =
        serde_json::from_slice(body).map_err(|error| invalid(format!("the body is not as expected: {error}")))?;
    let event = match (route, body.event.as_deref()) {
        (Route::Lifecycle, Some("start")) => Event::SessionStart,
        (Route::Lifecycle, Some("turn-start")) | (Route::Context, _) => Event::UserPromptSubmit,
        (Route::Lifecycle, Some("turn-end")) => Event::Stop,
        (Route::Lifecycle, Some("end")) => Event::SessionEnd,
        (Route::Lifecycle, _) => return Err(invalid("`event` must be start, turn-start, turn-end or end".to_owned())),
        (Route::Activity, _) => Event::PreToolUse,
    };
    let author = Author::new(body.session_id, body.harness).map_err(super::failure)?;
    // A session's status decides whether messages reach it.
    if !matches!(route, Route::Context) && caller.grants.holds(Permission::AgentsControl) {
        hooks::observe(server, event, &author);
    }
    server.coordination()?.attend(&HookReport::new(event, author, body.cwd, body.paths)).await
}
