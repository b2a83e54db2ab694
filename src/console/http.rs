//! The routes, and the loop that accepts connections for them.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::DefaultBodyLimit;
use axum::http::StatusCode;
use axum::middleware::{from_fn, from_fn_with_state};
use axum::routing::{any, get, post};
use axum::serve::Listener;
use axum::{Json, Router};
use castellan_system::descriptors;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::net::TcpListener;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::error::{ApiError, MAX_BODY_BYTES, Problem};
use super::{
    Console, ConsoleState, MAX_SOCKETS, actions, agents, approvals, audit, changes, export, guard, history, instances,
    page, peers, questions, running, settings, socket, state,
};

/// Past this, connections are dropped, so that a flood cannot use up the descriptors that shells need.
const MAX_CONNECTIONS: usize = 128;
const MAX_HEADER_BYTES: usize = 64 * 1024;
/// Also ends connections that have gone idle.
const HEADER_TIMEOUT: Duration = Duration::from_secs(30);

fn routes(console: Arc<Console>) -> Router {
    let operator = Router::new()
        .route("/api/approvals/approve", post(approvals::approve))
        .route("/api/approvals/deny", post(approvals::deny))
        .route("/api/grants/revoke", post(approvals::revoke))
        .route("/api/changes/undo", post(changes::undo))
        .route("/api/questions/answer", post(questions::answer))
        .route("/api/questions/decline", post(questions::decline))
        .route("/api/audit/archive", post(audit::archive))
        .route("/api/console/tabs", post(settings::switch_tab))
        .route("/api/accounts/save", post(settings::save_account))
        .route("/api/accounts/activate", post(settings::activate_account))
        .route("/api/accounts/remove", post(settings::remove_account))
        .route("/api/agents/send", post(agents::actions::send))
        .route("/api/agents/permission", post(agents::actions::respond))
        .route("/api/agents/autopilot", post(agents::actions::switch))
        .route("/api/agents/choose", post(agents::actions::choose))
        .route_layer(from_fn_with_state(console.clone(), guard::operator_only));
    let buttons = Router::new()
        .route("/api/interrupt", post(actions::interrupt))
        .route("/api/sessions/close", post(actions::close))
        .route("/api/running/stop", post(running::stop))
        .route("/api/jobs/stop", post(actions::stop_job))
        .route("/api/changes/stop", post(changes::stop))
        .route("/api/agents/stop", post(agents::actions::stop))
        .merge(operator)
        .route_layer(from_fn(guard::run_to_the_end));
    let api = Router::new()
        .route("/api/ws", get(socket::open))
        .route("/api/access", get(state::get_access))
        .route("/api/instances", get(instances::get))
        .route("/api/sessions", get(async |console: ConsoleState| Json(state::sessions(&console))))
        .route("/api/jobs", get(async |console: ConsoleState| Json(state::jobs(&console).await)))
        .route("/api/approvals", get(async |console: ConsoleState| Json(state::approvals(&console).await)))
        .route("/api/grants", get(approvals::grants))
        .route("/api/rules", get(async |console: ConsoleState| Json(state::rules(&console))))
        .route("/api/questions", get(async |console: ConsoleState| Json(console.server.questions().list())))
        .route("/api/supervision", get(async |console: ConsoleState| Json(console.server.core().supervision())))
        .route("/api/terminal", get(state::get_terminal))
        .route("/api/changes", get(changes::list))
        .route("/api/assets", get(state::get_assets))
        .route("/api/topology", get(state::get_topology))
        .route("/api/running", get(async |console: ConsoleState| Json(running::list(&console))))
        .route("/api/running/output", get(running::output))
        .route("/api/history", get(history::list))
        .route("/api/history/entry", get(history::entry))
        .route("/api/history/output", get(history::output))
        .route("/api/history/text", get(history::text))
        .route("/api/history/cast", get(history::cast))
        .route("/api/history/stats", get(history::statistics))
        .route("/api/history/conversations", get(history::conversations))
        .route("/api/history/export", get(history::export))
        .route("/api/audit", get(audit::page))
        .route("/api/audit/chain", get(audit::chain))
        .route("/api/audit/export", get(export::export))
        .route("/api/entries", get(audit::entries))
        .route("/api/stats", get(audit::stats))
        .route("/api/settings", get(settings::get))
        .route("/api/agents", get(agents::views::roster))
        .route("/api/agents/conversation", get(agents::views::conversation))
        .route("/api/agents/board", get(agents::views::board))
        .merge(buttons)
        .route("/api/{*unknown}", any(async || Problem::NotFound.because("there is no such route")))
        .route_layer(from_fn_with_state(console.clone(), guard::token_and_instance));
    Router::new()
        .merge(api)
        .route("/ping", get(async || StatusCode::NO_CONTENT))
        .route("/peer", get(peers::receive_follower))
        .fallback(get(page::file))
        .layer(DefaultBodyLimit::max(MAX_BODY_BYTES))
        .layer(from_fn(guard::same_origin))
        .with_state(console)
}

pub async fn serve(console: Arc<Console>, mut listener: TcpListener) {
    let connections = Arc::new(Semaphore::new(MAX_CONNECTIONS));
    // Most processes never see a request, so start-up does not pay for the routes.
    let mut router = None;
    loop {
        let (stream, _) = Listener::accept(&mut listener).await;
        let permit = connections.clone().try_acquire_owned().ok();
        let Some(permit) = permit.filter(|_| !descriptors::is_over_budget(&stream)) else { continue };
        let _ = stream.set_nodelay(true);
        let service = TowerToHyperService::new(router.get_or_insert_with(|| routes(console.clone())).clone());
        let connection = http1::Builder::new()
            .timer(TokioTimer::new())
            .header_read_timeout(HEADER_TIMEOUT)
            .max_buf_size(MAX_HEADER_BYTES)
            .serve_connection(TokioIo::new(stream), service)
            .with_upgrades();
        console.spawn(async move {
            let _ = connection.await;
            drop(permit);
        });
    }
}

impl Console {
    pub(super) fn admit_socket(&self) -> Result<OwnedSemaphorePermit, ApiError> {
        let permit = self.sockets.clone().try_acquire_owned();
        permit.map_err(|_| Problem::TooManyViewers.because(format!("{MAX_SOCKETS} sockets are open; close some pages")))
    }
}
