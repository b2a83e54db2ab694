//! Streamable HTTP: one long-lived server for many conversations, each bound to a bearer token.

mod arguments;
mod conversation;
mod conversations;
mod endpoint;
pub mod guard;
mod handle;
mod handler;
mod repeats;

use std::convert::Infallible;
use std::io::{self, Write};
use std::net::SocketAddr;
use std::sync::Arc;

use axum::Router;
use axum::extract::DefaultBodyLimit;
use axum::http::StatusCode;
use axum::middleware::from_fn_with_state;
use axum::routing::any;
use axum::serve::Listener;
use castellan_system::descriptors::{self, Shortage};
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use secrecy::ExposeSecret;
use tokio::io::AsyncWriteExt;
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;

pub(super) use self::conversation::Lease;
pub(super) use self::endpoint::CONVERSATION_HEADER;
use self::endpoint::Endpoint;
use self::guard::{Guard, HttpRefusal, LocalAddress};
use crate::config::http::Token;
use crate::server::Server;

pub(super) const PATH: &str = "/mcp";
const MAX_CONNECTIONS: usize = 768;
const MAX_HEADER_BYTES: usize = 64 * 1024;

/// Every route here is behind the Host, Origin and token checks. Its body has arrived whole, and its handler can take
/// `Extension<guard::Caller>`.
fn routes(server: &Server) -> Router {
    Router::new()
        .route(PATH, any(endpoint::respond).with_state(Arc::new(Endpoint::new(server))))
        .merge(crate::coordination::routes::routes(server))
}

#[derive(Debug, thiserror::Error)]
pub enum NotListening {
    #[error(
        "{0} is in use. If Castellan is already serving there, join it with --attach http://{0}{PATH}; \
         otherwise give --http another port"
    )]
    Taken(SocketAddr),
    #[error("cannot listen on {0}: {1}")]
    Failed(SocketAddr, io::Error),
}

/// The bound address keeps a second server out, so there is no lock file for a crash to leave behind.
pub struct Listening {
    listener: TcpListener,
    address: SocketAddr,
    tokens: Vec<Token>,
}

impl Listening {
    pub async fn on(address: SocketAddr, tokens: Vec<Token>) -> Result<Self, NotListening> {
        let failed = |cause: io::Error| match cause.kind() {
            io::ErrorKind::AddrInUse => NotListening::Taken(address),
            _ => NotListening::Failed(address, cause),
        };
        let listener = listen(address).map_err(failed)?;
        Ok(Self { address: listener.local_addr().map_err(failed)?, listener, tokens })
    }

    /// Once this is dropped, calls in flight still get their answers and new requests are refused.
    pub async fn serve(self, server: Server) -> Infallible {
        let Self { mut listener, address, tokens } = self;
        // The demo loads its configuration without the environment.
        tokens.iter().for_each(|token| server.core().settings().redactor.add_secret(token.secret.expose_secret()));
        let stopping = CancellationToken::new();
        let guard = Arc::new(Guard::new(&server, tokens, stopping.clone()));
        let _stop_when_dropped = stopping.drop_guard();
        let router = routes(&server)
            .fallback(async || {
                HttpRefusal::new(StatusCode::NOT_FOUND, format!("there is no such route; MCP is at {PATH}"))
            })
            .layer(DefaultBodyLimit::disable())
            .layer(from_fn_with_state(guard, guard::admit));
        announce(address);

        let connections = Arc::new(Semaphore::new(MAX_CONNECTIONS));
        loop {
            let (stream, _) = Listener::accept(&mut listener).await;
            if descriptors::is_over_budget(&stream) {
                turn_away(stream, &Shortage.to_string()).await;
                continue;
            }
            let Ok(permit) = connections.clone().try_acquire_owned() else {
                turn_away(stream, &format!("{MAX_CONNECTIONS} connections are already open")).await;
                continue;
            };
            let _ = stream.set_nodelay(true);
            let reached = LocalAddress(stream.local_addr().unwrap_or(address).ip().to_canonical());
            let service = TowerToHyperService::new(router.clone());
            let service = service_fn(move |mut request: hyper::Request<hyper::body::Incoming>| {
                request.extensions_mut().insert(reached);
                service.call(request)
            });
            let connection = http1::Builder::new()
                .timer(TokioTimer::new())
                .header_read_timeout(server.config().http.request_timeout)
                .max_buf_size(MAX_HEADER_BYTES)
                .serve_connection(TokioIo::new(stream), service);
            tokio::spawn(async move {
                let _ = connection.await;
                drop(permit);
            });
        }
    }
}

/// With the usual backlog of 128, a burst of connections would be dropped, and tried again only after a second.
fn listen(address: SocketAddr) -> io::Result<TcpListener> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    // On Windows this would let another process take the port.
    socket.set_reuseaddr(cfg!(unix))?;
    socket.bind(address)?;
    socket.listen(MAX_CONNECTIONS as u32)
}

fn announce(address: SocketAddr) {
    if !address.ip().is_loopback() {
        tracing::warn!(
            "{address} can be reached from other machines, and Castellan has no TLS: tokens, commands and output travel \
             in the clear. Listen on 127.0.0.1 behind a reverse proxy or an SSH tunnel"
        );
    }
    // In one write, for a script that reads the port from it.
    let _ = io::stderr().write_all(format!("[castellan] serving MCP at http://{address}{PATH}\n").as_bytes());
}

/// The answer fits a fresh socket's buffer, so this never waits for the client.
async fn turn_away(mut stream: TcpStream, why: &str) {
    let body = format!("{why}\n");
    let head = format!("HTTP/1.1 503 Service Unavailable\r\nconnection: close\r\ncontent-length: {}", body.len());
    let _ = stream.write_all(format!("{head}\r\n\r\n{body}").as_bytes()).await;
}
