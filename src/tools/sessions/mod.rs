//! The `sessions` toolset: named shells, with execkit's arguments and results.

mod checkpoints;
mod create;
mod exec;
mod restore;

use castellan_actors::{Conversation, Failure};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::reply::{error_json, present_fields};
use super::schema::NoArguments;
use super::{Context, Effect, Handler, Needs, Permission, Reply, Tool};

const SESSIONS: Tool = Tool { permissions: &[Permission::Execute], answers_in_json: true, ..Tool::PLAIN };

const OWN_LOGIN: &str = "logins come from the user's SSH configuration and agent; give its alias as `host`";
const OWN_RULES: &str = "every command passes the operator's permission mode and `commandRules`; leave it out";

pub(super) static TOOLS: &[Tool] = &[
    Tool {
        name: "session_create",
        about: "Open a shell that keeps its directory and variables, on a target that the operator has enabled. \
                Give transport or target.",
        effect: Effect::Writes,
        needs: Needs::Arming("session-create"),
        unsupported: &[
            ("password", OWN_LOGIN),
            ("key_path", OWN_LOGIN),
            ("fingerprint", "host keys are checked against the user's known_hosts; leave it out"),
            ("allow", OWN_RULES),
            ("deny", OWN_RULES),
        ],
        handler: &Handler(
            |context, arguments| async move { in_json(create::create(&context, arguments).await, &context) },
        ),
        ..SESSIONS
    },
    Tool {
        name: "session_exec",
        about: "Run a command in a session, with no input. A timeout stops it with exit_code 124 and keeps the session. \
                A long command or a big output gives a jobId.",
        effect: Effect::Executes,
        needs: Needs::Arming("exec"),
        takes_confirm: true,
        handler: &Handler(|context, arguments| async move { in_json(exec::exec(&context, arguments).await, &context) }),
        ..SESSIONS
    },
    Tool {
        name: "session_list",
        about: "List the open sessions.",
        effect: Effect::Reads,
        needs: Needs::Nothing,
        handler: &Handler(|context, _: NoArguments| async move { Ok(list(&context.conversation)) }),
        ..SESSIONS
    },
    Tool {
        name: "session_destroy",
        about: "Stop a session's command, if it has one, close its shell and remove its checkpoints.",
        effect: Effect::Executes,
        needs: Needs::Nothing,
        only_stops: true,
        handler: &Handler(|context, arguments| async move { in_json(destroy(&context, arguments).await, &context) }),
        ..SESSIONS
    },
    Tool {
        name: "session_checkpoint",
        about: "Take a checkpoint of the files in a session's workspace.",
        effect: Effect::Writes,
        needs: Needs::Arming("session-checkpoint"),
        takes_confirm: true,
        handler: &Handler(|context, arguments| async move {
            in_json(checkpoints::take(&context, arguments).await, &context)
        }),
        ..SESSIONS
    },
    Tool {
        name: "session_checkpoints",
        about: "List a session's checkpoints, newest first.",
        effect: Effect::Reads,
        needs: Needs::Nothing,
        handler: &Handler(
            |context, arguments| async move { in_json(checkpoints::list(&context, &arguments), &context) },
        ),
        ..SESSIONS
    },
    Tool {
        name: "session_restore",
        about: "Put the workspace's files back as a checkpoint has them, deleting newer ones. Ignored files stay, and \
                nothing but files is undone. undo_checkpoint_id takes it back.",
        effect: Effect::Executes,
        needs: Needs::Arming("session-restore"),
        takes_confirm: true,
        handler: &Handler(|context, arguments| async move {
            in_json(restore::restore(&context, arguments).await, &context)
        }),
        ..SESSIONS
    },
];

fn list(conversation: &Conversation) -> Reply {
    let rows = conversation.named_shells().into_iter().map(|shell| {
        json!({
            "session_id": shell.id(), "transport": shell.options.label, "idle_secs": shell.idle_for().as_secs(),
            "target": shell.options.destination.target,
        })
    });
    let rows: Value = rows.collect();
    Reply::new(format!("{rows:#}"), json!({"ok": true, "sessions": rows}))
}

#[derive(Deserialize, JsonSchema)]
struct SessionArguments {
    session_id: String,
}

async fn destroy(context: &Context, SessionArguments { session_id }: SessionArguments) -> Result<Reply, Failure> {
    let (destroyed, note) = checkpoints::close(context, session_id.trim()).await?;
    Ok(reply(present_fields(json!({"destroyed": destroyed, "notes": note.map(|note| [note])})).collect(), true))
}

/// The text is `facts` alone, as execkit's clients expect it.
fn reply(mut facts: Value, ok: bool) -> Reply {
    let text = format!("{facts:#}");
    facts["ok"] = ok.into();
    Reply::new(text, facts)
}

fn in_json(result: Result<Reply, Failure>, context: &Context) -> Result<Reply, Failure> {
    Ok(result.unwrap_or_else(|failure| {
        let failure = context.server.tools().registry.without_stray_advice(failure);
        Reply { is_error: true, ..reply(error_json(&context.conversation, &failure).into(), false) }
    }))
}
