//! The optional risk judge: a remote model's second opinion on a command that the classifier does not know.
//!
//! At most it lets one command run without asking a person. Every failure is `None`, and then the person is asked.

mod assessment;
mod cache;
mod client;
mod network;
#[cfg(test)]
mod tests;
mod veto;

use castellan_actors::{Advice, Advisor};
use castellan_policy::redact::Redactor;
use castellan_policy::{Risk, Verdict};
use castellan_system::clock;
use futures::future::BoxFuture;

use self::cache::Cache;
use self::client::Client;
use crate::config::{AutoAllow, JudgeSettings};

/// A longer command is not sent at all: an opinion on a part of it would mislead.
const MAX_COMMAND_BYTES: usize = 8 << 10;

pub struct Judge {
    client: Client,
    cache: Cache,
    redactor: Redactor,
    redact_network: bool,
    auto_allow: AutoAllow,
}

impl Judge {
    /// `None` when the judge is off or has no key.
    pub fn new(settings: &JudgeSettings, redactor: Redactor) -> Option<Self> {
        if !settings.enabled {
            return None;
        }
        Some(Self {
            client: Client::new(settings)?,
            cache: Cache::new(settings.cache_ttl),
            redactor,
            redact_network: settings.redact_network,
            auto_allow: settings.auto_allow,
        })
    }

    /// Asks about an UNKNOWN command. For any other risk nothing is sent. The note, which goes to the prompt and the
    /// audit, holds no text from the judge or the command.
    async fn consult(&self, command: &str, verdict: &Verdict) -> Option<Advice> {
        if verdict.risk != Risk::Unknown || command.len() > MAX_COMMAND_BYTES {
            return None;
        }
        let redacted = self.redactor.redact(command);
        let sent = if self.redact_network { network::mask(&redacted)? } else { redacted.into_owned() };
        let cached = self.cache.get(&sent, clock::now());
        let assessment = match cached {
            Some(assessment) => assessment,
            None => match self.client.ask(&sent).await {
                Ok(assessment) => {
                    self.cache.insert(&sent, assessment, clock::now());
                    assessment
                }
                Err(error) => {
                    tracing::debug!("risk judge: {error}");
                    return None;
                }
            },
        };
        // Different commands can mask to the same text, so vetoes are never cached.
        let obstacle = self.auto_allow.enabled.then(|| match veto::find(command, &sent, verdict) {
            Some(veto) => Some(veto.to_string()),
            None => assessment.shortfall(&self.auto_allow),
        });
        let allow = obstacle == Some(None);
        let mut note = format!("{} · {assessment}", if allow { "AUTO_ALLOWED" } else { "ADVISORY" });
        if cached.is_some() {
            note += " · cached";
        }
        if let Some(reason) = obstacle.flatten() {
            note += &format!(" · not auto-allowed: {reason}");
        }
        Some(Advice { allow, note })
    }
}

impl Advisor for Judge {
    fn advise<'a>(&'a self, command: &'a str, verdict: &'a Verdict) -> BoxFuture<'a, Option<Advice>> {
        Box::pin(self.consult(command, verdict))
    }
}
