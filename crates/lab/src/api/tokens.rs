//! Making connection tokens, the login rules that refuse one, and the tickets of those that wait for a reviewer.

use std::collections::HashMap;
use std::sync::Arc;

use axum::Json;
use axum::extract::{Path, Query, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};
use tokio_util::task::AbortOnDropHandle;

use super::assets::choice;
use super::{Core, CoreVersion, not_found, problem, random_id};
use crate::host::lock;
use crate::token::{Token, TokenLogin};
use crate::{Account, Fault};

const LIFETIME_SECONDS: u64 = 299;

pub(super) struct ReviewTicket {
    state: &'static str,
    /// Ending it takes the request from the reviewer.
    waiting: Option<AbortOnDropHandle<()>>,
}

pub(super) async fn connect_methods(State(core): State<Arc<Core>>) -> Json<Value> {
    let methods = |web: &str, native: &str| match core.options.web_only {
        true => json!([{"type": "web", "value": web}]),
        false => json!([{"type": "web", "value": web}, {"type": "native", "value": native}]),
    };
    Json(json!({"ssh": methods("web_cli", "ssh_client"), "sftp": methods("web_sftp", "sftp_client")}))
}

pub(super) async fn create(
    State(core): State<Arc<Core>>,
    Query(query): Query<HashMap<String, String>>,
    Json(body): Json<Value>,
) -> Response {
    let text = |name: &str| body[name].as_str().unwrap_or_default();
    let refuse = |code, detail| problem(StatusCode::BAD_REQUEST, code, detail);
    let Some((index, asset)) = core.asset(text("asset")).filter(|_| !text("connect_method").is_empty()) else {
        return (StatusCode::BAD_REQUEST, Json(json!({"detail": "This field is required."}))).into_response();
    };
    let account = core.accounts(index).iter().position(|account| core.alias(asset, account) == text("account"));
    let Some(account) = account else { return refuse("perm_account_invalid", "Account not found") };
    let refuses_at_once = core.options.version != CoreVersion::Newest;
    if core.shared.state().faults[index] == Some(Fault::AclReject) {
        return refuse("acl_reject", "ACL action is reject: closed-hosts");
    } else if refuses_at_once && asset.face_check {
        return refuse("acl_face_verify", "ACL Action is face verification");
    } else if refuses_at_once && asset.login_review && !query.contains_key("create_ticket") {
        return refuse("acl_review", "ACL Action is review");
    }
    let username = match asset.accounts[account].username.as_str() {
        Account::MANUAL_USERNAME if !text("input_username").is_empty() => text("input_username"),
        stored => stored,
    };
    let login = TokenLogin { asset: index, account, username: username.into(), protocol: text("protocol").into() };
    let (id, value) = (random_id(), format!("{:016x}", rand::random::<u64>()));
    let is_active = !asset.login_review && !asset.face_check;
    core.shared
        .update(|state| state.tokens.0.insert(id.clone(), Token { value: value.clone(), login, is_active, uses: 0 }));
    let ticket =
        (refuses_at_once && !is_active).then(|| json!({"id": open_ticket(&core, &id), "name": "Login asset review"}));
    let seconds = core.options.token_lifetime.map_or(LIFETIME_SECONDS, |lifetime| lifetime.as_secs());
    let token =
        json!({"id": id, "value": value, "is_active": is_active, "from_ticket": ticket, "expire_time": seconds});
    (StatusCode::CREATED, Json(token)).into_response()
}

fn open_ticket(core: &Arc<Core>, token: &str) -> String {
    // Held until the ticket is there, so that no verdict can come before it.
    let (id, mut state) = (random_id(), lock(&core.state));
    let (mut review, decided, (ticket, token)) =
        (core.shared.open_ticket(), Arc::downgrade(core), (id.clone(), token.to_owned()));
    let waiting = tokio::spawn(async move {
        let (approved, Some(core)) = (review.approved().await, decided.upgrade()) else { return };
        core.shared.update(|state| state.tokens.0.get_mut(&token).map(|token| token.is_active = approved));
        if let Some(ticket) = lock(&core.state).tickets.get_mut(&ticket) {
            ticket.state = if approved { "approved" } else { "rejected" };
        }
    });
    state.tickets.insert(id.clone(), ReviewTicket { state: "pending", waiting: Some(AbortOnDropHandle::new(waiting)) });
    id
}

pub(super) async fn ticket(State(core): State<Arc<Core>>, Path(id): Path<String>) -> Response {
    let state = lock(&core.state).tickets.get(&id).map(|ticket| ticket.state);
    state.map_or_else(not_found, |state| Json(json!({"id": id, "state": choice(state)})).into_response())
}

pub(super) async fn close_ticket(State(core): State<Arc<Core>>, Path(id): Path<String>) -> Response {
    match lock(&core.state).tickets.get_mut(&id) {
        Some(ticket) if ticket.state == "pending" => {
            (ticket.state, ticket.waiting) = ("closed", None);
            Json("ok").into_response()
        }
        Some(_) => problem(StatusCode::CONFLICT, "ticket_already_processed", "The ticket status has changed."),
        None => not_found(),
    }
}
