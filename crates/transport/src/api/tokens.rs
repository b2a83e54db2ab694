//! Connection tokens: asking for one, and waiting while a reviewer decides on it.

use std::sync::Arc;
use std::time::Duration;

use reqwest::Method;
use secrecy::SecretString;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};
use uuid::Uuid;

use super::assets::Choice;
use super::requests::Request;
use super::{Api, ApiError};

const FIRST_POLL: Duration = Duration::from_millis(250);
const LONGEST_POLL: Duration = Duration::from_secs(3);
const USUAL_LIFETIME_SECONDS: u64 = 300;
const MAX_REVIEW: Duration = Duration::from_secs(3600);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Protocol {
    Ssh,
    Sftp,
}

impl Protocol {
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Ssh => "ssh",
            Self::Sftp => "sftp",
        }
    }

    /// What the bastion's records call the client.
    fn connect_method(self) -> &'static str {
        match self {
            Self::Ssh => "ssh_client",
            Self::Sftp => "sftp_client",
        }
    }
}

/// One account of one asset.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TokenRequest {
    pub asset: Uuid,
    /// Its alias.
    pub account: String,
    /// For a manual account.
    pub username: Option<String>,
    /// The bastion has the account's secret. Otherwise KoKo asks for one, which it can do only on a terminal.
    pub has_secret: bool,
}

/// It is not `Clone`, and the login takes it, so it serves once. Its id is a secret too.
#[derive(Debug, Deserialize)]
pub struct ConnectionToken {
    pub(crate) id: SecretString,
    pub(crate) value: SecretString,
}

#[derive(Deserialize)]
struct Issued {
    #[serde(flatten)]
    token: ConnectionToken,
    is_active: bool,
    /// Seconds from now, which no difference of clocks can change.
    expire_time: Option<u64>,
    #[serde(default)]
    from_ticket: Value,
}

/// A token that a reviewer has yet to approve. Dropping it withdraws the ticket.
pub struct PendingToken {
    token: ConnectionToken,
    lifetime: Duration,
    ticket: Option<OpenTicket>,
}

struct OpenTicket {
    api: Arc<Api>,
    path: String,
    is_decided: bool,
}

#[derive(Deserialize)]
struct Ticket {
    state: Choice,
}

impl Api {
    pub async fn token(&self, wanted: &TokenRequest, protocol: Protocol) -> Result<ConnectionToken, ApiError> {
        let issued = self.issue(wanted, protocol, &[]).await?;
        if issued.is_active { Ok(issued.token) } else { Err(ApiError::TokenInactive) }
    }

    /// Opens a ticket, after [`Refusal::Review`](super::Refusal::Review).
    pub async fn token_for_review(self: &Arc<Self>, wanted: &TokenRequest) -> Result<PendingToken, ApiError> {
        let Issued { token, is_active, expire_time, from_ticket } =
            self.issue(wanted, Protocol::Ssh, &[("create_ticket", "true")]).await?;
        // There is none if the rule has gone meanwhile.
        let id = from_ticket["id"].as_str().or(from_ticket.as_str()).and_then(|id| Uuid::try_parse(id).ok());
        let ticket = id.map(|id| OpenTicket {
            api: Arc::clone(self),
            path: format!("tickets/tickets/{id}/"),
            is_decided: false,
        });
        if ticket.is_none() && !is_active {
            return Err(ApiError::TokenInactive);
        }
        let lifetime = Duration::from_secs(expire_time.unwrap_or(USUAL_LIFETIME_SECONDS)).min(MAX_REVIEW);
        Ok(PendingToken { token, lifetime, ticket })
    }

    async fn issue(
        &self,
        wanted: &TokenRequest,
        protocol: Protocol,
        query: &[(&str, &str)],
    ) -> Result<Issued, ApiError> {
        let body = json!({
            "asset": wanted.asset, "account": wanted.account, "input_username": wanted.username.as_deref().unwrap_or_default(),
            "protocol": protocol.name(), "connect_method": protocol.connect_method(),
        });
        let request = Request::get("authentication/connection-token/");
        self.fetch(Request { method: Method::POST, query, body: Some(&body), ..request }).await
    }
}

impl PendingToken {
    /// An approval does not make a token last longer, so the wait ends when the token does.
    pub async fn approved(self) -> Result<ConnectionToken, ApiError> {
        let Self { token, lifetime, ticket: Some(mut ticket) } = self else { return Ok(self.token) };
        let (expires_at, mut pause) = (Instant::now() + lifetime, FIRST_POLL);
        while Instant::now() + pause < expires_at {
            sleep(pause).await;
            pause = (pause * 2).min(LONGEST_POLL);
            let state = match ticket.api.fetch::<Ticket>(Request::get(&ticket.path)).await {
                Ok(Ticket { state }) => state.value,
                // The reviewer may be reading it, so one failed look does not end the wait.
                Err(ApiError::TimedOut | ApiError::Unreachable { .. } | ApiError::RateLimited { .. }) => continue,
                Err(ApiError::Status { status: 500.., .. }) => continue,
                Err(error) => return Err(error),
            };
            ticket.is_decided = state != "pending";
            match state.as_str() {
                "pending" => {}
                "approved" => return Ok(token),
                "rejected" => return Err(ApiError::ReviewRejected),
                _ => return Err(ApiError::ReviewClosed),
            }
        }
        Err(ApiError::ReviewTooLate(lifetime))
    }
}

impl Drop for OpenTicket {
    fn drop(&mut self) {
        let (false, Ok(runtime)) = (self.is_decided, tokio::runtime::Handle::try_current()) else { return };
        let (api, path) = (Arc::clone(&self.api), format!("{}close/", self.path));
        runtime.spawn(async move {
            let request = Request { method: Method::PUT, ..Request::get(&path) };
            if let Err(error) = api.perform(request).await {
                tracing::warn!("the ticket for a login that was given up is still open: {error}");
            }
        });
    }
}
