//! `session_create`: from execkit's transports to the targets that the operator has enabled.

use std::sync::Arc;

use castellan_actors::{Destination, Failure, NamedShellOptions};
use castellan_audit::AuditOperation;
use castellan_policy::Target;
use castellan_policy::checkpoints::Selection;
use castellan_policy::files::check_path;
use castellan_terminal::output::Budget;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::checkpoints::{self, Wanted};
use super::reply;
use crate::tools::commands::compile_for_plan;
use crate::tools::schema::MAX_ACCOUNT_INDEX;
use crate::tools::{Context, Reply, invalid_arguments};

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Transport {
    Local,
    Ssh,
    Docker,
}

#[derive(Deserialize, JsonSchema)]
pub struct Arguments {
    transport: Option<Transport>,
    /// For ssh: an alias of the user's SSH configuration
    host: Option<String>,
    /// For ssh: refuse unless the alias has this user
    user: Option<String>,
    /// The same for its port
    #[schemars(range(min = 1))]
    port: Option<u16>,
    /// For docker: a name under `spawn` in the configuration
    container: Option<String>,
    /// local, ssh:ALIAS, spawn:NAME, or a bastion asset
    target: Option<String>,
    /// From ACCOUNT_SELECTION_REQUIRED
    #[serde(rename = "accountIndex")]
    #[schemars(range(max = MAX_ACCOUNT_INDEX))]
    account_index: Option<u32>,
    /// For commands that give no budget
    output_budget: Option<Budget>,
    /// The folder to keep checkpoints of. Needs git on the host
    #[schemars(length(max = 4096))]
    workspace: Option<String>,
    /// A checkpoint before each command that is not a read. Default true
    auto_snapshot: Option<bool>,
    /// Keep only these parts of the workspace
    paths: Option<Vec<String>>,
    /// Further gitignore patterns
    checkpoint_ignores: Option<Vec<String>>,
}

pub async fn create(context: &Context, arguments: Arguments) -> Result<Reply, Failure> {
    let (target, label) = arguments.target_and_label().map_err(invalid_arguments)?;
    let wanted = arguments.checkpoints().map_err(|problem| invalid_arguments(&problem))?;
    arguments.check_login(context, Target::parse(&target)).await?;
    let destination = Destination { target, account_index: arguments.account_index };
    let budget = compile_for_plan(context, arguments.output_budget).await?;
    let options = NamedShellOptions { destination, label, budget, checkpoints: Arc::default() };
    let (id, place) = context.conversation.open_named_shell(&context.call, options).await?;
    let cwd = context.redact(&place.cwd);
    let mut facts = json!({
        "session_id": id, "target": place.target, "hostname": place.host.hostname, "user": place.host.user, "cwd": cwd,
    });
    if let Some(wanted) = wanted {
        let workspace = checkpoints::set_up(context, &id, &place, wanted).await;
        if workspace.is_err() {
            context.conversation.close_named_shell(&context.call, &id).await?;
        }
        facts["workspace"] = workspace?.into();
    }
    Ok(reply(facts, true))
}

impl Arguments {
    /// An argument that would be ignored is refused, since its sender may be expecting another host.
    fn target_and_label(&self) -> Result<(String, String), &'static str> {
        let [host, container, target] = [&self.host, &self.container, &self.target]
            .map(|text| text.as_deref().map(str::trim).filter(|text| !text.is_empty()));
        let target = match (self.transport, host, container, target) {
            (None, None, None, Some(target)) => Target::parse(target),
            (_, _, _, Some(_)) => return Err("`target` stands alone, without `transport`, `host` or `container`"),
            (Some(Transport::Local), None, None, _) => Target::Local,
            (Some(Transport::Ssh), Some(alias), None, _) => Target::Ssh(alias),
            (Some(Transport::Docker), None, Some(name), _) => {
                return Ok((Target::Spawn(name).to_string(), format!("docker:{name}")));
            }
            (Some(Transport::Local), ..) => return Err("the transport local takes neither `host` nor `container`"),
            (Some(Transport::Ssh), ..) => return Err("the transport ssh needs `host`, and takes no `container`"),
            (Some(_), ..) => return Err("the transport docker needs `container`, and takes no `host`"),
            (None, ..) => return Err("`transport` or `target` is required"),
        };
        let label = if let Target::Bastion(name) = target { format!("bastion:{name}") } else { target.to_string() };
        Ok((target.to_string(), label))
    }

    fn checkpoints(&self) -> Result<Option<Wanted>, String> {
        let [paths, ignores] = [&self.paths, &self.checkpoint_ignores].map(|list| list.clone().unwrap_or_default());
        let Some(path) = self.workspace.clone().filter(|path| !path.is_empty()) else {
            let is_plain = paths.is_empty() && ignores.is_empty();
            return is_plain.then_some(None).ok_or("`paths` and `checkpoint_ignores` need `workspace`".to_owned());
        };
        check_path(&path).map_err(|problem| format!("`workspace`: {problem}"))?;
        let selection = Selection::new(&paths, ignores).map_err(|problem| problem.to_string())?;
        Ok(Some(Wanted { path, selection, are_automatic: self.auto_snapshot != Some(false) }))
    }

    /// The caller cannot choose user or port, but may say which it expects.
    async fn check_login(&self, context: &Context, target: Target<'_>) -> Result<(), Failure> {
        let user = self.user.as_deref().filter(|user| !user.is_empty());
        if user.is_none() && self.port.is_none() {
            return Ok(());
        }
        let Target::Ssh(alias) = target else { return Err(invalid_arguments("`user` and `port` are only for ssh")) };
        let host = match context.server.core().ssh_host(alias).await {
            Ok(host) => host,
            Err(failure) => {
                return Err(context
                    .refuse(AuditOperation::SessionCreate, Some(&target.to_string()), None, failure)
                    .await);
            }
        };
        let (name, actual) = match (user, self.port) {
            (Some(user), _) if user != host.user() => ("user", host.user().to_owned()),
            (_, Some(port)) if port != host.port() => ("port", host.port().to_string()),
            _ => return Ok(()),
        };
        Err(invalid_arguments(&format!(
            "`{name}` cannot be chosen, and the SSH configuration gives {actual} for {alias}; leave it out, or use another alias"
        )))
    }
}
