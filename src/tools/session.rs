//! Tools that report on the session or move it: status, connect, enter, leave, close, arm and disarm.

use castellan_actors::{ARMED_FOR, Ending, Failure, Place, Plan, ShellChoice, Step};
use castellan_audit::AuditOperation;
use castellan_policy::Target;
use serde_json::Value;

use super::reply::Reply;
use super::schema::{HostArguments, NoArguments};
use super::{Context, console};
use crate::rules::revoking;
use crate::server::missing_connection_keys;

const DEMO_NOTICE: &str =
    "this is the built-in demo bastion: its hosts are simulated, and nothing on them reaches this machine";

pub async fn status(context: Context, _: NoArguments) -> Result<Reply, Failure> {
    let (login, conversation) = (context.server.login(), &context.conversation);
    let config = &*login.config;
    let settings = conversation.settings();
    let armed_for = conversation.armed_for().await;
    let (status, missing) = (conversation.status(), missing_connection_keys(config));
    let mut notes = config.warnings.clone();
    // Somebody who has other routes and has set nothing for a bastion does not want one.
    let without_bastion = settings.has_direct_routes() && !config.names_a_bastion();
    let direct = settings.direct_routes();
    notes.extend(settings.bastion.login().err().filter(|_| !without_bastion).map(|failure| failure.message));
    notes.extend(context.server.is_demo().then(|| DEMO_NOTICE.to_owned()));
    notes.extend(console::trouble(&context).await);
    notes.extend(context.server.problems());
    let (gate, mode) = (settings.gate(), context.mode_here());
    if !gate.modes.policies.is_empty() {
        let whose = status.place.as_ref().map_or("a host that none names", |place| &place.target);
        notes.push(format!("`policies` give hosts modes of their own; that of {whose} is {mode}"));
    }
    let lost = conversation.take_news_of_losses().unwrap_or_else(|| context.server.core().audit_losses().now());
    notes.extend(lost.warning());
    let connection = if missing.is_empty() {
        "complete".to_owned()
    } else if without_bastion {
        "no bastion".to_owned()
    } else {
        format!("INCOMPLETE — missing {}", missing.join(", "))
    };
    let source = |key| config.source(key).as_str();
    let credential = match config.password_label() {
        _ if config.logs_in_by_keychain() => "from the system's keychain".to_owned(),
        _ if let Some(api) = config.api.settings() => api.describe_credential(),
        _ if config.credentials.key.is_some() => "a key, from config".to_owned(),
        Some(label) => format!("from {}（{label}）", source("password")),
        None if !config.names_a_bastion() => "none".to_owned(),
        None => "none; set JUMPSERVER_PASSWORD".to_owned(),
    };
    let scope = match (conversation.token_name(), &config.session_id) {
        (Some(_), _) => "http",
        (None, Some(_)) => "env",
        (None, None) => "process",
    };
    let sources = Value::from_iter(["host", "port", "username", "password"].map(|key| (key, source(key))));
    let running = conversation.jobs().list().iter().filter(|job| job.ending().is_none()).count();

    let reply = Reply::ok(format!("Castellan {}", env!("CARGO_PKG_VERSION")))
        .line("connection", Some(connection))
        .line("credential", Some(credential))
        .text_line("connection host", format_args!("from {}", source("host")))
        .text_line("username", format_args!("from {}", source("username")))
        .session_lines(conversation)
        .line("routes", (!direct.is_empty()).then(|| direct.join(", ")))
        .line("permissionMode", Some(mode.mode.as_str()))
        .field("permissionModeSource", mode.source.to_string())
        .line("approval", Some(gate.approval.as_str()))
        .field("connected", status.state.is_live())
        .field("configured", missing.is_empty())
        .field("missing", missing)
        .field("pwd", status.place.map(|place| context.redact(&place.cwd)))
        .field("reconnectCount", status.reconnects)
        .field("runningJobs", running)
        .field("auditLostRecords", lost.records)
        .field("auditWarning", lost.warning())
        .field("armedSeconds", armed_for.map(|left| left.as_secs()))
        .field("version", env!("CARGO_PKG_VERSION"))
        .field("sessionScope", scope)
        .field("sessionId", conversation.id())
        .field("sources", sources)
        .field("demo", context.server.is_demo())
        .field("warnings", config.warnings.clone());
    Ok(console::link_lines(reply, &context).await.notes(&notes))
}

pub async fn connect(context: Context, _: NoArguments) -> Result<Reply, Failure> {
    context.conversation.connect(&context.call).await?;
    Ok(moved(&context, "connected"))
}

pub async fn enter(context: Context, host: HostArguments) -> Result<Reply, Failure> {
    let conversation = &context.conversation;
    let plan = Plan::single(ShellChoice::EnterFromMenu(host.destination()), Step::Enter);
    Ok(match conversation.perform(&context.call, plan).await.and_then(Ending::into_place) {
        Ok(Place { host, .. }) => moved(&context, &format!("entered {host} as {}", host.account)),
        Err(failure) if Target::parse(&host.target).is_direct() && conversation.status().place.is_none() => {
            let state = conversation.status().state.as_str();
            Reply::failed(conversation, &failure).state_lines(conversation, state, Some(&host.target))
        }
        Err(failure) => return Err(failure),
    })
}

pub async fn leave(context: Context, _: NoArguments) -> Result<Reply, Failure> {
    let left = context.conversation.status().place.filter(|place| place.is_direct() || place.was_entered_by_token());
    context.conversation.perform(&context.call, Plan::single(ShellChoice::Main, Step::Leave)).await?;
    let message = left.map_or("back at the bastion's menu".to_owned(), |place| format!("left {}", place.target));
    Ok(moved(&context, &message))
}

pub async fn close(context: Context, _: NoArguments) -> Result<Reply, Failure> {
    Ok(closed(&context, AuditOperation::Close, "the session is closed").await)
}

pub async fn arm(context: Context, _: NoArguments) -> Result<Reply, Failure> {
    context.conversation.perform(&context.call, Plan::single(ShellChoice::None, Step::Arm)).await?;
    Ok(moved(&context, &format!("armed for {}", humantime::format_duration(ARMED_FOR))))
}

pub async fn disarm(context: Context, _: NoArguments) -> Result<Reply, Failure> {
    Ok(closed(&context, AuditOperation::Disarm, "disarmed, and the session is closed").await)
}

async fn closed(context: &Context, operation: AuditOperation, message: &str) -> Reply {
    context.conversation.close(Some(context.audit_entry(operation))).await;
    let grants = revoking::on_close(&context.server, &context.conversation).await;
    moved(context, message).notes(grants.as_slice())
}

fn moved(context: &Context, message: &str) -> Reply {
    Reply::ok(message).session_lines(&context.conversation)
}
