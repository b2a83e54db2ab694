//! The server's end of the control socket.

use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use tokio::task::JoinSet;
use tokio_util::task::AbortOnDropHandle;

use super::system::Stream;
use super::{ControlRequest, ControlResponse, folder, hooks, peer, respond, wire};
use crate::coordination;
use crate::server::Server;

/// More connections wait to be accepted.
const MAX_CONNECTIONS: usize = 32;
/// Accepting fails while file descriptors are exhausted. No event says when that ends, so it is retried.
const ACCEPT_RETRY: Duration = Duration::from_millis(250);

/// Listens until dropped, and then removes its socket.
pub struct Listening {
    socket: PathBuf,
    _accepting: AbortOnDropHandle<()>,
}

impl Drop for Listening {
    fn drop(&mut self) {
        let _ = std::fs::remove_file(&self.socket);
    }
}

/// A server works without its sockets, so a failure is only a warning. Hooks are heard only with their toolset on.
pub fn listen(server: &Server) -> Vec<Listening> {
    let (data_dir, hooks_dir) = (&server.config().data_dir, coordination::directory(server.config()));
    let (for_control, for_hooks) = (server.clone(), server.clone());
    let control = listen_in(data_dir, move |stream| wire::within_patience(serve(stream, for_control.clone())));
    if let Err(error) = &control {
        let data_dir = data_dir.display();
        tracing::warn!("`castellan approve` cannot reach this server: no control socket in {data_dir}: {error}");
    }
    let hooks = server
        .coordination()
        .is_ok()
        .then(|| listen_in(&hooks_dir, move |stream| hooks::serve(stream, for_hooks.clone())));
    if let Some(Err(error)) = &hooks {
        tracing::warn!("hooks cannot reach this server: no socket in {}: {error}", hooks_dir.display());
    }
    control.into_iter().chain(hooks.into_iter().flatten()).collect()
}

pub(super) fn listen_in<Serving: Future<Output = io::Result<()>> + Send + 'static>(
    directory: &Path,
    serve: impl Fn(Stream) -> Serving + Send + 'static,
) -> io::Result<Listening> {
    let others = folder::list_sockets(directory).unwrap_or_default();
    let (mut listener, socket) = folder::bind(directory)?;
    let accepting = tokio::spawn(async move {
        // Connecting removes the sockets of servers that were killed.
        for other in others {
            let _ = folder::connect(&other).await;
        }
        let mut connections = JoinSet::new();
        loop {
            tokio::select! {
                Some(_) = connections.join_next() => {}
                accepted = listener.accept(), if connections.len() < MAX_CONNECTIONS => match accepted {
                    Ok(stream) => {connections.spawn(serve(stream));}
                    Err(_) => tokio::time::sleep(ACCEPT_RETRY).await,
                },
            }
        }
    });
    Ok(Listening { socket, _accepting: AbortOnDropHandle::new(accepting) })
}

async fn serve(mut stream: Stream, server: Server) -> io::Result<()> {
    peer::require_same_user(&stream)?;
    let response = match admit(&mut stream).await {
        Ok(request) => respond(&server, request).await.map_err(|failure| failure.message),
        Err(error) => Err(error.to_string()),
    };
    wire::send(&mut stream, &response.unwrap_or_else(|reason| ControlResponse::Refused { reason })).await
}

async fn admit(stream: &mut Stream) -> io::Result<ControlRequest> {
    let request: ControlRequest = wire::receive(stream, wire::MAX_REQUEST_BYTES).await?;
    if !request.is_open_to_descendants()
        && let Err(why) = peer::require_outsider(stream).await
    {
        tracing::warn!("a control request was refused: {why}");
        return Err(why);
    }
    Ok(request)
}
