//! What a person or autopilot does to an agent, with its entries in the audit.

use std::time::Duration;

use castellan_actors::Failure;
use castellan_actors::session::{Attempt, Operation, Underway};
use castellan_agents::board::Author;
use castellan_agents::{Mode, OutgoingMessage, Sent, SessionKey};
use castellan_terminal::shell::Delivery;

use crate::server::Server;
use crate::tools::agents::failure;
use crate::tools::agents::gate::{Rule, SEND};

const SEND_PATIENCE: Duration = Duration::from_secs(60);

pub struct Act {
    attempt: Attempt,
    target: String,
    text: String,
}

impl Act {
    pub async fn new(
        server: &Server,
        operation: &'static str,
        on: &Author,
        text: &str,
        by_person: bool,
    ) -> Result<Self, Failure> {
        let target = SessionKey::new(on.harness.as_deref().unwrap_or("agent"), &on.session_id).to_string();
        let attempt =
            server.session().await?.attempt(None, Operation::Other(operation)).on(Some(&target)).of(Some(text));
        Ok(Self { attempt: if by_person { attempt.by_person() } else { attempt }, target, text: text.to_owned() })
    }

    async fn begin(self, rule: Rule) -> Result<Underway, Failure> {
        self.attempt.begin_action(&rule.on(self.target, None, self.text)).await
    }

    /// For an action that lets an agent do more. It is audited on disk first, and `requireAudit` can refuse it.
    pub async fn empowering<T>(self, rule: Rule, step: impl Future<Output = Result<T, Failure>>) -> Result<T, Failure> {
        let (underway, result) = (self.begin(rule).await?, step.await);
        match &result {
            Ok(_) => underway.finish("ok", Delivery::Ran, None).await,
            Err(failure) => underway.finish("error", Delivery::Unknown, Some(failure)).await,
        }
        result
    }

    /// For an action that stops or restricts an agent. It is audited afterwards, so that the audit cannot delay it.
    pub async fn restraining<T>(self, step: impl Future<Output = Result<T, Failure>>) -> Result<T, Failure> {
        let result = step.await;
        self.note(if result.is_ok() { "ok" } else { "error" }).await;
        result
    }

    pub async fn note(self, result: &str) {
        self.attempt.note(result).await;
    }

    pub async fn refused(self, failure: Failure) -> Failure {
        self.attempt.refuse(&failure).await;
        failure
    }
}

/// A person's message, which also lifts a stop hold. An error means that nothing was sent.
pub async fn send(
    server: &Server,
    operation: &'static str,
    to: &Author,
    text: String,
    mode: Mode,
) -> Result<Sent, Failure> {
    let agents = server.agents()?;
    let session = match &to.harness {
        Some(harness) => SessionKey::new(harness, &to.session_id),
        None => agents.find(&to.session_id, None).await.map_err(failure)?.key(),
    };
    let underway = Act::new(server, operation, to, &text, true).await?.begin(SEND).await?;
    let outgoing = OutgoingMessage { text, mode, human_requested: true };
    let sent = agents.send(&session, outgoing, tokio::time::sleep(SEND_PATIENCE)).await.map_err(failure);
    match &sent {
        Ok(Sent { delivery, .. }) => {
            let is_sure = *delivery != castellan_agents::Delivery::AcceptedUnconfirmed;
            underway.finish(delivery.as_str(), if is_sure { Delivery::Ran } else { Delivery::Unknown }, None).await;
        }
        Err(failure) => underway.finish("error", Delivery::NotSent, Some(failure)).await,
    }
    sent
}
