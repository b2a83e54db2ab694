//! What a call needs before its handler starts: a grant, a configured way to its hosts, and arming.

use castellan_actors::{Code, Failure};
use castellan_policy::Target;
use serde_json::Value;

use super::{Context, Grants, Needs};

pub(super) async fn check_grants(grants: &Grants, context: &Context) -> Result<(), Failure> {
    if grants.allow(context.tool) {
        return Ok(());
    }
    let failure = Failure::new(Code::PermissionDenied, format!("this caller may not use {}", context.tool.name))
        .next("tell the user; the operator grants tools with `permissions` in the configuration");
    Err(refuse(context, context.tool.name, failure).await)
}

pub(super) async fn admit(needs: Needs, context: &Context) -> Result<(), Failure> {
    let Context { conversation, arguments, .. } = context;
    let (Needs::Arming(operation) | Needs::Bastion(operation)) = needs else { return Ok(()) };
    // Otherwise each target gets its own answer, and a route that is not enabled an audited refusal.
    if matches!(needs, Needs::Bastion(_))
        && !conversation.settings().has_direct_routes()
        && !names_direct_target(arguments)
    {
        conversation.settings().bastion.login()?;
    }
    if !conversation.settings().require_arm || conversation.armed_for().await.is_some() {
        return Ok(());
    }
    let failure = Failure::new(Code::NotArmed, "Castellan is locked until it is armed")
        .next("if the user wants this, call jumpserver_arm first");
    Err(refuse(context, operation, failure).await)
}

async fn refuse(context: &Context, operation: &str, failure: Failure) -> Failure {
    let argument = |name| context.arguments.get(name).and_then(Value::as_str);
    context.refuse(operation.into(), argument("target"), argument("command"), failure).await
}

fn names_direct_target(arguments: &Value) -> bool {
    let list = |name: &str| arguments[name].as_array().into_iter().flatten();
    let targets = list("tasks").chain([arguments]).map(|task| &task["target"]).chain(list("targets"));
    targets.filter_map(Value::as_str).any(|target| Target::parse(target).is_direct())
}
