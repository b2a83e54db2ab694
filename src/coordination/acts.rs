//! What a person or autopilot does to an agent, with its entries in the audit.

use std::time::Duration;

use castellan_actors::{Asker, CallOptions, Conversation, Ending, Failure, PermittedAction};
use castellan_agents::board::Author;
use castellan_agents::{Mode, Sent, SessionKey};
use castellan_audit::AuditResult;
use castellan_terminal::shell::Delivery;

use crate::server::Server;
use crate::tools::agents::failure;
use crate::tools::agents::gate::{Rule, SEND, finish_sending};

const SEND_PATIENCE: Duration = Duration::from_secs(60);

pub struct Act {
    conversation: Conversation,
    operation: &'static str,
    asker: Asker,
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
        let asker = if by_person { Asker::Person } else { Asker::Autopilot };
        Ok(Self { conversation: server.conversation().await?, operation, asker, target, text: text.to_owned() })
    }

    async fn begin(self, rule: Rule) -> Result<PermittedAction, Failure> {
        let (call, action) =
            (self.conversation.begin_call(CallOptions::default()), rule.on(self.target, None, self.text));
        self.conversation.permit(&call, self.operation.into(), action, self.asker).await
    }

    pub async fn record(self, ending: Ending) {
        let entry = self.conversation.audit_entry(None, self.operation.into());
        let entry = entry.target(Some(&self.target)).command(Some(&self.text));
        let entry = if self.asker == Asker::Person { entry.by_person() } else { entry };
        self.conversation.record(entry, ending).written().await;
    }

    /// For an action that lets an agent do more. It is audited on disk first, and `requireAudit` can refuse it.
    pub async fn empowering<T>(self, rule: Rule, step: impl Future<Output = Result<T, Failure>>) -> Result<T, Failure> {
        let (underway, result) = (self.begin(rule).await?, step.await);
        match &result {
            Ok(_) => underway.finish(AuditResult::Ok, Delivery::Ran, None).await,
            Err(failure) => underway.finish(AuditResult::Error, Delivery::Unknown, Some(failure)).await,
        }
        result
    }

    /// For an action that stops or restricts an agent. It is audited afterwards, so that the audit cannot delay it.
    pub async fn restraining<T>(self, step: impl Future<Output = Result<T, Failure>>) -> Result<T, Failure> {
        let result = step.await;
        self.record(Ending::Done(AuditResult::of_success(result.is_ok()))).await;
        result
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
    let sent = agents.send(&session, text, mode, true, tokio::time::sleep(SEND_PATIENCE)).await.map_err(failure);
    finish_sending(underway, sent.as_ref()).await;
    sent
}
