//! What is known of MCP clients by the name that they give, and the form in which each gets its results.
//!
//! Some give the model a result's structure in place of its text, and cut it blindly. They are sent the text alone.

use rmcp::RoleServer;
use rmcp::model::CallToolResponse;
use rmcp::service::RequestContext;
use serde_json::Value;

use crate::config::Config;
use crate::config::clients::ResultForm;
use crate::tools::{ClientTraits, SizeCap, Tool};

/// Under the 8 KB past which VS Code puts a result in a file. No known client takes less.
const SMALLEST_LIMIT: usize = 8_000;
/// The fields kept beside the text in a structure that a tool's `outputSchema` obliges us to send.
const VERDICT_FIELDS: [&str; 6] = ["ok", "code", "exitCode", "delivery", "checkFailed", "jobId"];

struct Known {
    /// Editions add ` - Insiders` and the like to one of these.
    names: &'static [&'static str],
    max_result_bytes: usize,
    shared_by_agents: bool,
}

const KNOWN: [Known; 3] = [
    // Its limit is 25,000 tokens, and no token is less than a byte. Its subagents use their parent's connection.
    Known { names: &["claude-code"], max_result_bytes: 24_000, shared_by_agents: true },
    // For a model that it does not know, it keeps 12,000 bytes, its own wrapping included.
    Known { names: &["codex-mcp-client"], max_result_bytes: 11_500, shared_by_agents: false },
    Known { names: &["Visual Studio Code", "Code - OSS"], max_result_bytes: SMALLEST_LIMIT, shared_by_agents: false },
];

fn find(name: &str) -> Option<&'static Known> {
    let is_edition_of =
        |base: &&str| name.strip_prefix(base).is_some_and(|rest| rest.is_empty() || rest.starts_with(' '));
    KNOWN.iter().find(|known| known.names.iter().any(is_edition_of))
}

/// The name comes with the handshake, or from 2026-07-28 with each request.
pub fn traits_of(context: &RequestContext<RoleServer>, config: &Config) -> ClientTraits {
    let (known, settings) = (context.client_info().and_then(|client| find(&client.name)), config.clients);
    let gets_text_alone = match settings.result_form {
        ResultForm::Auto => known.is_some(),
        ResultForm::Text => true,
        ResultForm::Both => false,
    };
    let limit = settings.max_result_bytes.or(known.map(|known| known.max_result_bytes)).unwrap_or(SMALLEST_LIMIT);
    ClientTraits {
        cap: gets_text_alone.then(|| SizeCap::for_limit(limit)),
        shared_by_agents: settings.shared_by_agents.unwrap_or(known.is_some_and(|known| known.shared_by_agents)),
    }
}

/// The last step before a result goes out, so that all that was added to its text reaches the model.
pub fn in_form_for(client: ClientTraits, tool: &Tool, mut response: CallToolResponse) -> CallToolResponse {
    // A `fleet` result has a structure only if its call asked for one.
    if let (Some(_), false, CallToolResponse::Complete(result)) = (client.cap, tool.is_fleet, &mut response) {
        let text = result.content.first().and_then(|block| block.as_text()).map_or("", |block| &block.text);
        let structure = result.structured_content.take().filter(|_| tool.has_output_schema());
        result.structured_content = structure.map(|structure| structure_of_text(text, &structure));
    }
    response
}

fn structure_of_text(text: &str, whole: &Value) -> Value {
    if let Ok(object @ Value::Object(_)) = serde_json::from_str(text) {
        return object;
    }
    let verdict = VERDICT_FIELDS.into_iter().filter_map(|name| Some((name, whole.get(name)?.clone())));
    verdict.chain([("text", text.into())]).collect()
}
