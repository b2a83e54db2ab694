//! A loopback port that leads to a server over a link that a test can delay, cut and restore.

use std::io;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use castellan_lab::carry_delayed;
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

pub struct Relay {
    port: u16,
    /// Cancelled while the link is cut.
    link: Arc<Mutex<CancellationToken>>,
    listener: JoinHandle<()>,
}

impl Relay {
    /// `connect` reaches the server, once for each client.
    pub async fn start<Connecting>(round_trip: Duration, connect: impl Fn() -> Connecting + Send + 'static) -> Self
    where
        Connecting: Future<Output = io::Result<TcpStream>> + Send + 'static,
    {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let port = listener.local_addr().unwrap().port();
        let link: Arc<Mutex<CancellationToken>> = Arc::default();
        let current_link = Arc::clone(&link);
        let listener = tokio::spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                let link = current_link.lock().unwrap().clone();
                if !link.is_cancelled() {
                    tokio::spawn(link.run_until_cancelled_owned(carry(client, connect(), round_trip)));
                }
            }
        });
        Self { port, link, listener }
    }

    pub fn port(&self) -> u16 {
        self.port
    }

    /// Closes every connection, and each new one at once, until [`Self::restore`].
    pub fn cut(&self) {
        self.link.lock().unwrap().cancel();
    }

    pub fn restore(&self) {
        let mut link = self.link.lock().unwrap();
        if link.is_cancelled() {
            *link = CancellationToken::new();
        }
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        self.listener.abort();
        self.cut();
    }
}

async fn carry(client: TcpStream, server: impl Future<Output = io::Result<TcpStream>>, round_trip: Duration) {
    // TCP's own handshake would take this long.
    tokio::time::sleep(round_trip).await;
    if let Ok(server) = server.await {
        carry_delayed(client, server, round_trip).await;
    }
}
