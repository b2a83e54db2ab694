//! `change` and `undo`, and the tools that are a change of one step.

use std::sync::Arc;

use castellan_actors::{Failure, Visit};
use schemars::JsonSchema;
use serde::Deserialize;

use super::change_report::reply;
use super::change_steps::{StepArguments, check_command, check_file_path};
use super::patterns::{Chosen, HostArguments};
use super::work::{self, About, Output, Worker};
use crate::changes::download::download;
use crate::changes::plan::{Plan, Settings, Wanted};
use crate::changes::report::Report;
use crate::changes::rollout::AsJob;
use crate::changes::{self, Caller, Journal};
use crate::tools::schema::{ANY_LENGTH, COMMA_SEPARATED};
use crate::tools::{Context, Reply, invalid_arguments};

const MAX_STEPS: usize = 50;
const CHECK_SECONDS: u64 = 30;

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Arguments {
    #[serde(flatten)]
    hosts: HostArguments,
    /// Each is {path,old,new}, {path,content}, {path,localPath}, {path,remove} or {run,undo}
    #[schemars(length(max = MAX_STEPS))]
    steps: Vec<StepArguments>,
    #[schemars(length(max = 1000))]
    reason: String,
    /// Command, retried until it exits 0
    #[schemars(length(max = ANY_LENGTH))]
    check: Option<String>,
    #[schemars(range(min = 1, max = 3600))]
    check_timeout: Option<u64>,
    /// Hosts per wave; the last repeats
    #[schemars(length(max = 100), inner(range(min = 1, max = Settings::MAX_WAVE)))]
    waves: Option<Vec<usize>>,
    on_failure: Option<OnFailure>,
    /// Seconds. For sshd or firewall changes: reverts unless a new login works
    #[schemars(range(min = 5, max = 3600))]
    revert_after: Option<u64>,
    dry_run: Option<bool>,
}

#[derive(PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum OnFailure {
    Rollback,
    Stop,
}

/// What the tools of one step share.
#[derive(Deserialize, JsonSchema)]
pub struct FileArguments {
    #[serde(flatten)]
    hosts: HostArguments,
    #[schemars(length(max = 4096))]
    path: String,
    #[schemars(length(max = 1000))]
    reason: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
pub struct EditArguments {
    #[serde(flatten)]
    file: FileArguments,
    #[schemars(length(max = ANY_LENGTH))]
    old: String,
    #[schemars(length(max = ANY_LENGTH))]
    new: String,
    all: Option<bool>,
    /// Command; %s is the new file
    #[schemars(length(max = ANY_LENGTH))]
    validate: Option<String>,
    encoding: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
pub struct WriteArguments {
    #[serde(flatten)]
    file: FileArguments,
    #[schemars(length(max = ANY_LENGTH))]
    content: String,
    /// Octal
    mode: Option<String>,
    #[schemars(length(max = ANY_LENGTH))]
    validate: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct CopyArguments {
    #[serde(flatten)]
    file: FileArguments,
    #[schemars(length(max = 4096))]
    local_path: String,
    direction: Direction,
    mode: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Direction {
    Put,
    Get,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct UndoArguments {
    change_id: String,
    #[schemars(extend("format" = COMMA_SEPARATED))]
    hosts: Option<Vec<String>>,
    #[schemars(length(max = 1000))]
    reason: Option<String>,
    dry_run: Option<bool>,
}

pub async fn change(context: Context, arguments: Arguments) -> Result<Reply, Failure> {
    let Arguments { hosts, steps, reason, check, check_timeout, waves, on_failure, revert_after, dry_run } = arguments;
    let check = check.filter(|check| !check.trim().is_empty());
    check.iter().try_for_each(|check| check_command("check", check))?;
    if steps.is_empty() {
        return Err(invalid_arguments("`steps` must have at least one step"));
    }
    if revert_after.is_some() && hosts.user.run_as.is_none() && steps.iter().any(StepArguments::undoes_with_sudo) {
        return Err(invalid_arguments("the timer of `revertAfter` has no terminal for sudo's password; use `as`"));
    }
    let settings = Settings {
        check,
        check_seconds: check_timeout.unwrap_or(CHECK_SECONDS),
        waves: waves.unwrap_or_default(),
        rolls_back: on_failure != Some(OnFailure::Stop),
        revert_after,
    };
    start(context, (hosts, Some(reason)), steps, settings, dry_run == Some(true)).await
}

pub async fn edit(
    context: Context,
    EditArguments { file, old, new, all, validate, encoding }: EditArguments,
) -> Result<Reply, Failure> {
    file.change(
        context,
        StepArguments { old: Some(old), new: Some(new), all, validate, encoding, ..StepArguments::default() },
    )
    .await
}

pub async fn write(
    context: Context,
    WriteArguments { file, content, mode, validate }: WriteArguments,
) -> Result<Reply, Failure> {
    file.change(context, StepArguments { content: Some(content), mode, validate, ..StepArguments::default() }).await
}

pub async fn copy(
    context: Context,
    CopyArguments { file, local_path, direction, mode }: CopyArguments,
) -> Result<Reply, Failure> {
    if let Direction::Put = direction {
        return file
            .change(context, StepArguments { local_path: Some(local_path), mode, ..StepArguments::default() })
            .await;
    }
    if mode.is_some_and(|mode| !mode.is_empty()) {
        return Err(invalid_arguments("`mode` is for `put`; what is fetched is private to the user"));
    }
    let FileArguments { hosts, path, reason } = file;
    check_file_path(&path)?;
    let about = About { hosts: &hosts.describe(), what: &format!("download {path}"), reason: given(&reason) };
    work::start(context, about, move |Worker { context, output }| async move {
        let (chosen, notes) = resolve(&hosts, &context).await?;
        let report = download(&caller(&context), chosen, &path, &local_path).await;
        Ok(reply(&context, Report { notes, ..report }, &output))
    })
    .await
}

pub async fn undo(
    context: Context,
    UndoArguments { change_id, hosts, reason, dry_run }: UndoArguments,
) -> Result<Reply, Failure> {
    let (id, hosts, kept_reason) = (change_id.trim().to_owned(), hosts.unwrap_or_default(), reason.clone());
    let about = About { hosts: &hosts.join(", "), what: &format!("undo {id}"), reason: given(&reason) };
    work::start(context, about, move |Worker { context, output }| async move {
        let plan = changes::undo::plan(&caller(&context), &id, &hosts, dry_run == Some(true)).await?;
        let report = carry_out(plan, &context, &output, given(&kept_reason), dry_run == Some(true)).await;
        Ok(reply(&context, report, &output))
    })
    .await
}

impl FileArguments {
    async fn change(self, context: Context, step: StepArguments) -> Result<Reply, Failure> {
        let settings = Settings {
            check: None,
            check_seconds: CHECK_SECONDS,
            waves: Vec::new(),
            rolls_back: true,
            revert_after: None,
        };
        start(
            context,
            (self.hosts, self.reason),
            vec![StepArguments { path: Some(self.path), ..step }],
            settings,
            false,
        )
        .await
    }
}

async fn start(
    context: Context,
    (hosts, reason): (HostArguments, Option<String>),
    steps: Vec<StepArguments>,
    settings: Settings,
    is_dry: bool,
) -> Result<Reply, Failure> {
    let (what, kept_reason) = (Vec::from_iter(steps.iter().map(StepArguments::describe)).join("; "), reason.clone());
    let what = if is_dry { format!("dry run: {what}") } else { what };
    let about = About { hosts: &hosts.describe(), what: &what, reason: given(&reason) };
    work::start(context, about, move |Worker { context, output }| async move {
        let (count, mut wanted) = (steps.len(), Vec::<Wanted>::new());
        for (index, step) in steps.into_iter().enumerate() {
            wanted.push(step.check(&context).await.map_err(|failure| changes::plan::in_step(failure, index, count))?);
        }
        let (chosen, notes) = resolve(&hosts, &context).await?;
        let plan = Plan::new(&caller(&context), chosen, &wanted, settings).await;
        let report = carry_out(plan, &context, &output, given(&kept_reason), is_dry).await;
        Ok(reply(&context, Report { notes, ..report }, &output))
    })
    .await
}

async fn carry_out(plan: Plan, context: &Context, output: &Output, reason: Option<&str>, is_dry: bool) -> Report {
    if is_dry {
        return plan.dry_run(&caller(context)).await;
    }
    let begun = |journal: &Arc<Journal>| drop(output.shown.change.set(Arc::downgrade(journal)));
    plan.carry_out(&caller(context), AsJob { job: &output.job, reason, begun: &begun }).await
}

async fn resolve(hosts: &HostArguments, context: &Context) -> Result<(Vec<(String, Visit)>, Vec<String>), Failure> {
    let Chosen { hosts, notes } = hosts.resolve(context).await?;
    Ok((hosts.into_iter().map(|host| (host.name, host.visit)).collect(), notes))
}

pub fn caller(context: &Context) -> Caller {
    Caller { server: context.server.clone(), conversation: context.conversation.clone(), call: context.call.clone() }
}

fn given(reason: &Option<String>) -> Option<&str> {
    reason.as_deref().map(str::trim).filter(|reason| !reason.is_empty())
}
