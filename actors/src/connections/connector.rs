//! What a shell or job holds in order to use its conversation's logins.

use std::sync::Arc;

use tokio::sync::watch;

use super::state::{ConnectionMessage, ConnectionStatus};
use crate::address::Address;
use crate::call::Call;
use crate::failure::{Code, Failure};
use crate::ids::Identity;
use crate::services::Services;
use crate::settings::Settings;

#[derive(Clone)]
pub(crate) struct Connector {
    pub services: Arc<Services>,
    pub identity: Arc<Identity>,
    pub conversation: Address<ConnectionMessage>,
    pub status: watch::Receiver<ConnectionStatus>,
    /// The call that is told when a login waits for a person.
    pub call: Option<Call>,
}

impl Connector {
    pub fn settings(&self) -> &Settings {
        &self.services.settings
    }

    pub fn for_call(&self, call: &Call) -> Self {
        Self { call: Some(call.clone()), ..self.clone() }
    }

    /// A close ends by giving up the conversation's logins, so work that was sent after it must not use one before.
    pub(super) async fn until_closes_finish(&self) {
        let _ = self.status.clone().wait_for(|status| status.closes_under_way == 0).await;
    }

    /// Fails unless the conversation has logged in to the bastion since it was last closed.
    pub fn check_logged_in(&self) -> Result<(), Failure> {
        if self.status.borrow().has_logged_in() {
            return Ok(());
        }
        self.settings().bastion.login()?;
        Err(not_connected())
    }

    pub fn no_current_target(&self) -> Failure {
        if !self.status.borrow().is_open() && !self.settings().has_direct_routes() {
            return not_connected();
        }
        Failure::new(Code::NotInAsset, "no asset is entered").next("use jumpserver_run, or jumpserver_enter first")
    }
}

fn not_connected() -> Failure {
    Failure::new(Code::ConnectionLost, "there is no session with the bastion")
        .next("call jumpserver_connect, or use jumpserver_run, which connects by itself")
}
