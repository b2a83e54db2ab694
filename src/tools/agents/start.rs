//! Starting the agents crate, waiting for its last turn, and converting its errors.

use castellan_actors::{Code, Failure};
use castellan_agents::{AgentError, Agents, Environment, HarnessError, SessionKey, Settings};
use castellan_policy::redact::Redactor;

use super::codes;
use crate::config::Config;
use crate::server::Server;
use crate::tools::{Reply, Toolset};

/// `None` while the toolset is off.
pub async fn start(config: &Config, redactor: &Redactor) -> Result<Option<Agents>, Failure> {
    if !config.has(Toolset::Agents) {
        return Ok(None);
    }
    if let Err(error) = crate::machine::guard_against_children() {
        tracing::warn!("coding agents may be able to read this process or to detach from it: {error}");
    }
    // A silent harness must be given up while there is still time to list the others.
    let longest = config.reply_within.map(|within| within.mul_f32(0.8));
    let settings = Settings {
        harnesses: config.agents.harnesses.clone(),
        timeout: longest.map_or(config.agents.timeout, |longest| longest.min(config.agents.timeout)),
        directory: config.data_dir.join("agents"),
    };
    let agents = Agents::start(settings, Environment(crate::machine::environment(config)), redactor.clone());
    agents
        .await
        .map(Some)
        .map_err(|error| Failure::new(Code::Failed, format!("the agents toolset did not start: {error}")))
}

/// For a process that ends after one call: the programs that it started end with it, and so would the turn.
pub async fn outlast_turn(server: &Server, reply: &Reply) {
    let [delivery, harness, id] = ["delivery", "harness", "sessionId"].map(|name| reply.structured[name].as_str());
    if let (Ok(agents), Some("accepted"), Some(harness), Some(id)) = (server.agents(), delivery, harness, id)
        && agents.outlast_turn(&SessionKey::new(harness, id)).await == Ok(false)
    {
        tracing::warn!(
            "the session waits for a permission that only a running server could give, so its turn ends here"
        );
    }
}

pub fn failure(error: AgentError) -> Failure {
    let (code, next) = match &error {
        AgentError::UnknownHarness { .. } | AgentError::Invalid(_) => (Code::InvalidArgument, None),
        AgentError::NotFound { .. } => (codes::AGENT_NOT_FOUND, Some("list_agents shows the sessions")),
        AgentError::NoSuchPermission { .. } => {
            (codes::AGENT_NOT_FOUND, Some("agent_info shows what it is waiting for"))
        }
        AgentError::Ambiguous { .. } => (codes::AGENT_AMBIGUOUS, Some("give sessionId and harness")),
        AgentError::NameTaken { .. } => (codes::AGENT_NAME_TAKEN, Some("choose another name, or use new_or_resume")),
        AgentError::Held(_) => {
            (codes::AGENT_STOPPED, Some("only if the user asks for it, repeat this with humanRequested:true"))
        }
        AgentError::Full(_) => (Code::SessionBusy, None),
        AgentError::GivenUp => (Code::CallTimeout, Some("mode queue does not wait for a busy session")),
        AgentError::Storage(_) => (Code::Failed, None),
        AgentError::Harness { error, .. } => match error {
            HarnessError::Unavailable(_) => (codes::HARNESS_UNAVAILABLE, None),
            HarnessError::NoAnswer(_) => {
                (codes::HARNESS_UNAVAILABLE, Some("it may have acted; check before repeating"))
            }
            HarnessError::Unsupported(_) | HarnessError::OpenElsewhere => (codes::HARNESS_UNSUPPORTED, None),
            HarnessError::Refused(_) => (codes::HARNESS_REFUSED, None),
        },
    };
    Failure { next: next.map(str::to_owned), ..Failure::new(code, error.to_string()) }
}
