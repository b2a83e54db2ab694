//! The login to the bastion, which all conversations share.

use castellan_transport::{BASTION_TOPIC, ConnectError, Link};

use super::connector::Connector;
use super::login_failure::{AFTER_UNCONFIRMED, unconfirmed_code};
use super::state::ConnectionMessage;
use crate::address::Reply;
use crate::failure::{Code, Failure};
use crate::gateway::GatewayMessage;

impl Connector {
    /// The live link, after a login if there is none.
    pub async fn link(&self) -> Result<Link, Failure> {
        self.until_closes_finish().await;
        let known = self.status.borrow().link.clone();
        if let Some(link) = known.filter(Link::is_alive) {
            return Ok(link);
        }
        self.settings().bastion.login()?;
        tracing::debug!("waiting for the login to the bastion");
        let asker = self.settings().questions.asker(BASTION_TOPIC);
        self.await_login(&[asker], self.ask_gateway(GatewayMessage::Connect)).await?
    }

    /// After a loss, with the Gateway's pauses. Asks no person.
    pub async fn reconnect(&self) -> Result<Link, Failure> {
        self.ask_gateway(GatewayMessage::Reconnect).await
    }

    async fn ask_gateway(
        &self,
        message: fn(Reply<Result<Link, ConnectError>>) -> GatewayMessage,
    ) -> Result<Link, Failure> {
        let gateway = &self.services.gateway;
        gateway.running().await?;
        gateway.tell(GatewayMessage::Join(self.identity.id.clone()));
        let link = gateway.ask(message).await?.map_err(connect_failure)?;
        self.conversation.ask(|reply| ConnectionMessage::LoggedIn(link.clone(), reply)).await?;
        Ok(link)
    }

    /// Asks the bastion for a sign of life. A link that gives none is ended.
    pub async fn link_answers(&self) -> bool {
        let link = self.status.borrow().link.clone();
        match link {
            Some(link) => link.answers().await,
            None => false,
        }
    }
}

fn connect_failure(error: ConnectError) -> Failure {
    let failure = |code| Failure::new(code, error.to_string());
    match &error {
        ConnectError::OutOfDescriptors => Failure::out_of_descriptors(),
        ConnectError::NoPassword => failure(Code::NotConfigured),
        ConnectError::AuthFailed { reason } => failure(Code::AuthFailed)
            .detail(reason.clone())
            .next("do not retry: failed logins lock the account. Tell the user"),
        ConnectError::LoginsPaused { .. }
        | ConnectError::Key(_)
        | ConnectError::SecondFactorFailed { .. }
        | ConnectError::NoCode { .. }
        | ConnectError::Unanswered(_) => failure(Code::AuthFailed).next("do not retry. Tell the user"),
        ConnectError::Uncounted { .. } => failure(Code::AuthFailed).next("tell the user"),
        ConnectError::Unconfirmed(unconfirmed) => failure(unconfirmed_code(unconfirmed)).next(AFTER_UNCONFIRMED),
        ConnectError::TimedOut | ConnectError::OtherLogin => failure(Code::ConnectionTimeout),
        ConnectError::HostKeyMismatch { expected, presented, .. } => failure(Code::HostKeyMismatch)
            .detail(format!("expected={expected} presented={presented}"))
            .next("do not retry. Tell the user, who must confirm the new key with the bastion's administrator"),
        ConnectError::HostKeyStore { .. } | ConnectError::HostKeyUnsaved { .. } => {
            failure(Code::HostKeyStoreUnreadable)
        }
        _ => failure(Code::ConnectionLost),
    }
}
