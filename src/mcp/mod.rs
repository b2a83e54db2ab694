//! The Model Context Protocol, in every revision from 2024-11-05 on. Nothing else names rmcp.

pub mod attach;
mod exchange;
mod handler;
pub mod http;
mod instructions;
mod known_clients;
mod message;
mod request_id;
mod stdio;

use std::time::Duration;

use rmcp::ServiceExt;
use rmcp::service::ServerInitializeError;
use tokio_util::sync::CancellationToken;

use self::stdio::OutputClosed;
use crate::server::Server;

/// For a script that closes its end of the pipe and then reads the answers.
const LAST_ANSWERS: Duration = Duration::from_secs(2);

/// Serves one client over standard input and output, until it goes away.
pub async fn serve_stdio(server: Server) -> Result<(), String> {
    let input_ended = CancellationToken::new();
    let transport = stdio::Stdio::open(input_ended.clone());
    let output = transport.output.clone();
    let serving = async {
        match handler::Handler::new(server.clone()).serve(transport).await {
            Ok(service) => service.waiting().await.map(drop).map_err(|error| error.to_string()),
            Err(ServerInitializeError::ConnectionClosed(_)) => Ok(()),
            Err(ServerInitializeError::TransportError { .. }) => Err(OutputClosed.to_string()),
            Err(error) => Err(format!("the MCP handshake failed: {error}")),
        }
    };
    let client_gone = async {
        input_ended.run_until_cancelled(output.closed()).await;
        server.core().abandon();
        tokio::time::sleep(LAST_ANSWERS).await;
        // A client that exits closes both, in either order, and that is no failure.
        if input_ended.is_cancelled() { Ok(()) } else { Err(OutputClosed.to_string()) }
    };
    tokio::select! {
        biased;
        gone = client_gone => gone,
        served = serving => served,
    }
}
