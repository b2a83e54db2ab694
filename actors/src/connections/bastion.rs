//! The login to the bastion, which all conversations share.

use castellan_transport::{BASTION_TOPIC, ConnectError, Link};

use super::api::api_failure;
use super::connector::Connector;
use super::login_failure::connect_failure;
use super::state::ConnectionMessage;
use crate::address::Reply;
use crate::failure::Failure;
use crate::gateway::GatewayMessage;

impl Connector {
    /// Logs in to the menu's SSH port, or with the API has it accept the credential. No channel is opened.
    pub async fn log_in(&self) -> Result<(), Failure> {
        let Some(api) = self.settings().bastion.api() else { return self.link().await.map(drop) };
        self.until_closes_finish().await;
        if !self.status.borrow().uses_api {
            tracing::debug!("waiting for the API to accept the credential");
            api.confirm_user().await.map_err(api_failure)?;
            self.conversation.ask(ConnectionMessage::AcceptedByApi).await?;
        }
        Ok(())
    }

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
