//! `castellan call`: one tool from a terminal or cron.

use castellan_actors::{Call, Conversation, Failure};
use castellan_terminal::output::MAX_READ_CHARS;
use futures::FutureExt;
use futures::future::BoxFuture;
use serde_json::{Map, Value};

use super::{Outcome, exit_code, login_question, print, progress, question, serve};
use crate::config::Flags;
use crate::server::Server;
use crate::tools::{CallRequest, ClientTraits, Reply};

#[derive(clap::Args)]
pub struct Arguments {
    /// The tool's name; the prefix jumpserver_ may be left out
    tool: String,
    /// Its arguments, as a JSON object
    #[arg(value_name = "JSON", default_value = "{}")]
    arguments: String,
    /// Print the structured result instead of the text
    #[arg(long)]
    json: bool,
}

pub async fn call(flags: &Flags, demo: bool, arguments: Arguments) -> Outcome {
    let Arguments { tool, arguments, json } = arguments;
    let arguments: Map<String, Value> =
        serde_json::from_str(&arguments).map_err(|error| format!("the arguments must be a JSON object: {error}"))?;
    let terminated = serve::termination()?.shared();
    // Nothing could read a job once this process has ended, so the call waits for its work.
    let running = serve::start(flags, demo, |config| config.reply_within = None).await?;
    let server = &running.server;
    let (registry, grants) = (&server.tools().registry, server.tools().grants.clone());
    let Some(tool) = registry.find(&tool).or_else(|| registry.find(&format!("jumpserver_{tool}"))) else {
        let known: Vec<&str> = registry.listed(&grants).iter().map(|tool| tool.name).collect();
        return Err(format!("there is no tool named {tool:?}; known: {}", known.join(", ")).into());
    };

    let conversation = conversation_of_terminal(server).await?;
    let attendant = login_question::attend(server);
    let (dialog, client) = (question::terminal_dialog(), ClientTraits::default());
    let request = CallRequest { id: None, arguments, dialog, grants, meta: Map::new(), client };
    let (call, reply) = tool.call(server, &conversation, request);
    let reply = until_answered(server, &call, reply, terminated.clone()).await;
    drop(attendant);
    if !question::has_person() && conversation.pending_approvals().await.is_ok_and(|waiting| !waiting.is_empty()) {
        tracing::warn!(
            "an approvalId ends with this process: to approve, run `castellan call` on a terminal, which asks"
        );
    }
    let shown = match json {
        true => uncut_json(&conversation, &reply).await.unwrap_or_else(|| format!("{:#}", reply.structured)),
        false => reply.text.trim_end_matches('\n').to_owned(),
    };
    conversation.close(None).await;
    let printed = print(shown);
    tokio::select! {
        () = crate::tools::agents::outlast_turn(server, &reply), if printed.is_ok() => {}
        () = terminated, if printed.is_ok() => {}
        else => {}
    }
    server.shutdown().await;
    printed?;
    Ok(exit_code(reply.succeeded()))
}

pub async fn conversation_of_terminal(server: &Server) -> Result<Conversation, Failure> {
    if let Ok(coordination) = server.coordination() {
        coordination.speak_for_the_terminal();
    }
    let conversation = server.conversation().await?;
    conversation.set_client("command line");
    Ok(conversation)
}

/// Shows the call's progress meanwhile. A signal cancels the call, which still gives its reply.
pub async fn until_answered(
    server: &Server,
    call: &Call,
    mut reply: BoxFuture<'static, Reply>,
    terminated: impl Future<Output = ()>,
) -> Reply {
    let answered = async {
        tokio::select! {
            reply = &mut reply => reply,
            () = terminated => {
                call.cancel();
                reply.await
            }
        }
    };
    progress::showing(server.core().events().progress_of(call), answered).await
}

/// A result that was cut to fit an answer is whole in a job, which will not outlive this process.
async fn uncut_json(conversation: &Conversation, reply: &Reply) -> Option<String> {
    let job = conversation.jobs().get(reply.structured["cut"]["jobId"].as_str()?).ok()?;
    let (mut json, mut since) = (String::new(), 0);
    loop {
        let chunk = job.log().read(since, MAX_READ_CHARS).await.ok().filter(|chunk| chunk.dropped == 0)?;
        json.push_str(&chunk.text);
        since = chunk.next;
        if !chunk.more {
            return Some(json);
        }
    }
}
