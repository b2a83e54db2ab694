//! russh's callbacks. They run inside its session loop, so none of them waits.

use std::sync::{Arc, OnceLock};

use russh::client::{ChannelOpenHandle, Handler, Msg, Session};
use russh::keys::PublicKeyOrCertificate;
use russh::{Channel, ChannelId, ChannelOpenFailure, Error};
use tokio::sync::watch;

use crate::asking::Words;

const MAX_REASON_CHARS: usize = 200;
/// KoKo v4 shows this to everyone, so it explains nothing.
const KOKO_GREETING: &str = "Welcome to JumpServer SSH Server";

pub(super) struct Callbacks {
    /// The key of the first exchange. The dialer judges it once the server has proved that it holds it.
    pub host_key: Arc<OnceLock<PublicKeyOrCertificate>>,
    /// The server's words for the latest channel it refused, which russh gives to this handler alone.
    pub refusal: watch::Sender<String>,
    pub words: Words,
}

/// russh's type cannot be cloned. There is a certificate only if we offered to take one.
pub(super) fn owned(presented: &PublicKeyOrCertificate) -> PublicKeyOrCertificate {
    presented.certificate().cloned().map_or_else(|| presented.public_key().into(), Into::into)
}

/// russh accepts channels that the server opens unless told otherwise. Dropping the reply refuses them.
macro_rules! refuse {
    ($($callback:ident($($argument:ty),*);)*) => {$(
        async fn $callback(
            &mut self, _: Channel<Msg>, $(_: $argument,)* _: ChannelOpenHandle, _: &mut Session,
        ) -> Result<(), Error> {
            Ok(())
        }
    )*};
}

impl Handler for Callbacks {
    type Error = Error;

    async fn check_server_key(&mut self, presented: &PublicKeyOrCertificate) -> Result<bool, Error> {
        let first = self.host_key.get_or_init(|| owned(presented));
        Ok(first.public_key().key_data() == presented.public_key().key_data())
    }

    async fn auth_banner(&mut self, banner: &str, _: &mut Session) -> Result<(), Error> {
        if banner.trim() != KOKO_GREETING {
            self.words.add_banner(banner);
        }
        Ok(())
    }

    async fn channel_open_failure(
        &mut self,
        _: ChannelId,
        code: ChannelOpenFailure,
        description: &str,
        _: &str,
        _: &mut Session,
    ) -> Result<(), Error> {
        let words: String = description.chars().filter(|c| !c.is_control()).take(MAX_REASON_CHARS).collect();
        self.refusal.send_replace(if words.is_empty() { format!("{code:?}") } else { words });
        Ok(())
    }

    refuse! {
        server_channel_open_session();
        server_channel_open_agent_forward();
        server_channel_open_x11(&str, u32);
        server_channel_open_direct_tcpip(&str, u32, &str, u32);
        server_channel_open_forwarded_tcpip(&str, u32, &str, u32);
        server_channel_open_direct_streamlocal(&str);
        server_channel_open_forwarded_streamlocal(&str);
    }
}
