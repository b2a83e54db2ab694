//! A login to the bastion by connection token. Its connection serves one account of one asset, and has no menu.

use std::sync::Arc;

use russh::client::AuthResult;
use secrecy::ExposeSecret;

use super::api::ConnectionToken;
use super::first_factor::unless_dropped;
use super::link::SshConnection;
use super::{ConnectError, Dialer, Link, OpenError, Sftp, Terminal, TerminalSize};

/// A connection whose host key has been checked, and which has yet to log in.
pub struct TokenConnection {
    dialer: Arc<Dialer>,
    session: SshConnection,
}

/// A logged-in connection that carries one channel, and ends with it.
pub struct TokenLink(Link);

impl Dialer {
    /// It needs no token yet, so it can be made while one is being asked for.
    pub async fn connect_for_token(self: Arc<Self>) -> Result<TokenConnection, ConnectError> {
        let (session, ..) = self.in_time(self.trusted_session()).await??;
        Ok(TokenConnection { dialer: self, session })
    }
}

impl TokenConnection {
    /// A failure counts against no user, so the login guard is not involved.
    pub async fn log_in(self, token: ConnectionToken) -> Result<TokenLink, ConnectError> {
        let Self { dialer, mut session } = self;
        let user = format!("JMS-{}", token.id.expose_secret());
        let presenting = async {
            let result = session.handle.authenticate_password(user, token.value.expose_secret()).await;
            unless_dropped(&dialer, &mut session.handle, result.map_err(|_| dialer.dropped())?).await
        };
        match dialer.in_time(presenting).await?? {
            AuthResult::Success => Ok(TokenLink(dialer.link(session))),
            AuthResult::Failure { .. } => Err(ConnectError::TokenRejected),
        }
    }
}

impl TokenLink {
    /// The link is only for asking whether the bastion still answers.
    pub async fn into_terminal(self, size: TerminalSize) -> Result<(Terminal, Link), OpenError> {
        let link = self.0.clone();
        Ok((link.open_terminal_keeping(size, None, self).await?, link))
    }

    pub async fn into_sftp(self) -> Result<Sftp, OpenError> {
        self.0.clone().open_sftp(self).await
    }
}

impl Drop for TokenLink {
    fn drop(&mut self) {
        self.0.disconnect();
    }
}
