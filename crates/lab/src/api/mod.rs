//! JumpServer core's REST API for the lab's user, as far as a client needs it to list assets and get tokens.

mod access;
mod assets;
mod tokens;

use std::collections::{HashMap, HashSet};
use std::net::Ipv4Addr;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post, put};
use axum::{Json, Router, middleware};
use serde_json::json;
use tokio::net::{TcpListener, TcpStream};

use crate::host::lock;
use crate::state::Shared;
use crate::{Lab, LabError, carry_delayed};

/// The release of core to imitate.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum CoreVersion {
    /// 3.10.23.
    V3,
    /// 4.10.19.
    #[default]
    V4,
    /// Development commits after that: a signature must be fresh and serves once, and a login rule gives an
    /// inactive token instead of a refusal.
    Newest,
}

#[derive(Clone, Debug, Default)]
pub struct ApiOptions {
    pub version: CoreVersion,
    /// The most rows in a page, whatever is asked for.
    pub page_cap: Option<usize>,
    /// By how many seconds its clock is ahead of this machine's.
    pub clock_offset: i64,
    /// How long a token lasts, instead of five minutes.
    pub token_lifetime: Option<Duration>,
    /// A page starts one row early, as when rows of one name are in no fixed order.
    pub unsteady_pages: bool,
    /// The user may connect only in the browser.
    pub web_only: bool,
}

#[derive(Clone, Debug)]
pub struct SeenRequest {
    pub method: String,
    /// The path with its query.
    pub target: String,
    pub headers: HashMap<String, String>,
}

#[derive(Clone, Debug)]
pub struct IssuedToken {
    pub id: String,
    pub value: String,
    pub protocol: String,
    /// The logins that have named it.
    pub uses: usize,
}

/// The API of one [`Lab`], which ends with it. It shares the lab's round trip.
pub struct LabApi {
    core: Arc<Core>,
    port: u16,
}

struct Core {
    shared: Arc<Shared>,
    options: ApiOptions,
    key_id: String,
    key_secret: String,
    private_token: String,
    bearer_token: String,
    state: Mutex<CoreState>,
}

#[derive(Default)]
struct CoreState {
    requests: Vec<SeenRequest>,
    signatures: HashSet<String>,
    is_revoked: bool,
    /// By name.
    withdrawn_accounts: HashSet<String>,
    /// How many more requests are refused, and the `Retry-After` that they get.
    throttled: (usize, u64),
    tickets: HashMap<String, tokens::ReviewTicket>,
}

impl Lab {
    pub async fn start_api(&self, options: ApiOptions) -> Result<LabApi, LabError> {
        let core = Arc::new(Core {
            shared: self.shared.clone(),
            options,
            key_id: random_id(),
            key_secret: format!("k{:032x}Key", rand::random::<u128>()),
            private_token: format!("{:032x}{:08x}", rand::random::<u128>(), rand::random::<u32>()),
            bearer_token: format!("b{:032x}Tok", rand::random::<u128>()),
            state: Mutex::default(),
        });
        let routes = Router::new()
            .route("/users/profile/", get(assets::profile))
            .route("/users/profile/permissions/", get(assets::permissions))
            .route("/perms/users/self/assets/", get(assets::list))
            .route("/perms/users/self/assets/{id}/", get(assets::detail))
            .route("/perms/users/self/nodes/", get(assets::nodes))
            .route("/terminal/components/connect-methods/", get(tokens::connect_methods))
            .route("/authentication/connection-token/", post(tokens::create))
            .route("/tickets/tickets/{id}/", get(tokens::ticket))
            .route("/tickets/tickets/{id}/close/", put(tokens::close_ticket));
        let guard = middleware::from_fn_with_state(core.clone(), access::admit);
        let routes = Router::new().nest("/api/v1", routes).route_layer(guard).with_state(core.clone());

        let (listener, mut port) = listen().await?;
        let shutdown = &self.shared.shutdown;
        tokio::spawn(shutdown.clone().run_until_cancelled_owned(axum::serve(listener, routes).into_future()));
        let round_trip = self.shared.settings.round_trip;
        if !round_trip.is_zero() {
            let (front, front_port) = listen().await?;
            tokio::spawn(shutdown.clone().run_until_cancelled_owned(delay(front, port, round_trip)));
            port = front_port;
        }
        Ok(LabApi { core, port })
    }
}

async fn listen() -> Result<(TcpListener, u16), LabError> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await.map_err(LabError::Listen)?;
    let port = listener.local_addr().map_err(LabError::Listen)?.port();
    Ok((listener, port))
}

async fn delay(front: TcpListener, port: u16, round_trip: Duration) {
    while let Ok((near, _)) = front.accept().await {
        if let Ok(far) = TcpStream::connect((Ipv4Addr::LOCALHOST, port)).await {
            tokio::spawn(carry_delayed(near, far, round_trip));
        }
    }
}

impl LabApi {
    pub fn port(&self) -> u16 {
        self.port
    }

    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}", self.port)
    }

    /// Its id and its secret.
    pub fn access_key(&self) -> (&str, &str) {
        (&self.core.key_id, &self.core.key_secret)
    }

    pub fn private_token(&self) -> &str {
        &self.core.private_token
    }

    pub fn bearer_token(&self) -> &str {
        &self.core.bearer_token
    }

    /// Oldest first, including those that were refused.
    pub fn requests(&self) -> Vec<SeenRequest> {
        lock(&self.core.state).requests.clone()
    }

    /// In no order.
    pub fn tokens(&self) -> Vec<IssuedToken> {
        let state = self.core.shared.state();
        let issued = state.tokens.0.iter().map(|(id, token)| IssuedToken {
            id: id.clone(),
            value: token.value.clone(),
            protocol: token.login.protocol.clone(),
            uses: token.uses,
        });
        issued.collect()
    }

    /// The key and both tokens stop working, as when they are disabled or have expired.
    pub fn revoke(&self) {
        lock(&self.core.state).is_revoked = true;
    }

    /// No asset offers an account of this name any more.
    pub fn withdraw_account(&self, name: &str) {
        lock(&self.core.state).withdrawn_accounts.insert(name.to_owned());
    }

    /// The next `requests` are answered with 429.
    pub fn throttle(&self, requests: usize, retry_after_seconds: u64) {
        lock(&self.core.state).throttled = (requests, retry_after_seconds);
    }
}

fn problem(status: StatusCode, code: &str, detail: &str) -> Response {
    (status, Json(json!({"detail": detail, "code": code}))).into_response()
}

fn not_found() -> Response {
    problem(StatusCode::NOT_FOUND, "object_does_not_exist", "Object object does not exist")
}

fn random_id() -> String {
    uuid::Uuid::new_v4().to_string()
}
