//! The SSH side: listener, links, logins and channels.

mod connection;
pub(crate) mod link;
mod login;
pub(crate) mod totp;

use std::sync::Arc;
use std::time::Duration;

use aws_lc_rs::encoding::AsDer;
use aws_lc_rs::rsa::{KeyPair, KeySize};
use russh::keys::ssh_key::private::Ed25519Keypair;
use russh::keys::{PrivateKey, pkcs8};
use russh::server::Config;
use russh::{Preferred, SshId, kex};
use tokio::net::{TcpListener, TcpStream};

use self::connection::Connection;
use self::link::Link;
use crate::host::lock;
use crate::state::Shared;
use crate::{Flavour, HostKey, LabError};

/// Small, so that one channel's flood puts little in front of its siblings' output.
const LINK_BUFFER: usize = 128 * 1024;
/// KoKo lets 2 MiB pass in a round trip. russh refills a window only when half is used, so it needs twice that.
const CHANNEL_WINDOW: u32 = 4 * 1024 * 1024;
const ACCEPT_RETRY: Duration = Duration::from_millis(50);

pub(crate) fn generate_host_key(kind: HostKey) -> Result<PrivateKey, LabError> {
    fn failed(error: impl ToString) -> LabError {
        LabError::HostKey(error.to_string())
    }
    match kind {
        HostKey::Ed25519 => Ok(Ed25519Keypair::from_seed(&rand::random()).into()),
        // The pure Rust generator takes many seconds in a debug build.
        HostKey::Rsa => {
            let der = KeyPair::generate(KeySize::Rsa2048).and_then(|pair| pair.as_der()).map_err(failed)?;
            pkcs8::decode_pkcs8(der.as_ref(), None).map_err(failed)
        }
    }
}

pub(crate) async fn listen(listener: TcpListener, shared: Arc<Shared>) {
    while let Some(accepted) = shared.shutdown.run_until_cancelled(listener.accept()).await {
        match accepted {
            Ok((socket, _)) => {
                tokio::spawn(serve(socket, shared.clone()));
            }
            Err(error) => {
                // Out of descriptors, most likely: retrying at once would spin.
                tracing::warn!(%error, "the lab cannot accept a connection");
                tokio::time::sleep(ACCEPT_RETRY).await;
            }
        }
    }
}

async fn serve(socket: TcpStream, shared: Arc<Shared>) {
    let link = Arc::new(Link::new(&shared));
    let number = shared.update(|state| {
        state.connections += 1;
        state.links.insert(state.connections, link.clone());
        state.connections
    });
    let (outer, inner) = tokio::io::duplex(LINK_BUFFER);
    let connection = Connection::new(shared.clone(), link.clone());
    let session = async { russh::server::start_stream(config(&shared), inner, connection).await?.1.await };
    let ((), ended) = tokio::join!(link.carry(socket, outer, &shared), session);
    if let Err(error) = ended {
        tracing::debug!(%error, "a lab connection ended");
    }
    shared.update(|state| state.links.remove(&number));
}

fn config(shared: &Shared) -> Arc<Config> {
    // KoKo's short list, with the names that switch protocol extensions on.
    const KEX: &[kex::Name] = &[
        kex::CURVE25519,
        kex::CURVE25519_PRE_RFC_8731,
        kex::ECDH_SHA2_NISTP256,
        kex::ECDH_SHA2_NISTP384,
        kex::ECDH_SHA2_NISTP521,
        kex::EXTENSION_SUPPORT_AS_SERVER,
        kex::EXTENSION_OPENSSH_STRICT_KEX_AS_SERVER,
    ];
    let flavour = shared.settings.flavour;
    let version = if flavour >= Flavour::V4 { "SSH-2.0-JumpServer" } else { "SSH-2.0-Go" };
    Arc::new(Config {
        server_id: SshId::Standard(version.into()),
        methods: login::first_factors(flavour),
        auth_rejection_time: Duration::ZERO,
        keys: vec![lock(&shared.host_key).clone()],
        preferred: Preferred { kex: KEX.into(), ..Preferred::default() },
        window_size: CHANNEL_WINDOW,
        max_auth_attempts: 6,
        inactivity_timeout: None,
        ..Config::default()
    })
}
