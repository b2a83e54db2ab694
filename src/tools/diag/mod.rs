//! The `diag` toolset: read-only diagnostics of this machine or of a target.
//!
//! Each tool is one [`Diagnostic`], written against a [`Machine`] that is either of the two.

mod disks;
mod logged;
mod logs;
mod machine;
mod network;
mod overview;
mod processes;
mod systemd;
mod table;
mod text;

use std::time::Duration;

use castellan_actors::{Code, Destination, Ending, Failure, PlanKind, new_id};
use castellan_audit::AuditResult;
use castellan_policy::redact::Redactor;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use self::machine::{Machine, Shell};
pub(super) use self::table::TOOLS;
use super::schema::MAX_ACCOUNT_INDEX;
use super::{Context, Reply, crashed, invalid_arguments};
use crate::config::diag::DiagSettings;

toolset_codes! { PATH_REFUSED, NO_SYSTEMD, RESULT_TOO_LARGE }

/// A tool's own arguments, and what it does with them.
trait Diagnostic: DeserializeOwned + JsonSchema + Clone + Send + Sync + 'static {
    const NAME: &str;
    type Output: Serialize + JsonSchema;

    /// What the schema cannot check. It runs before any host is entered.
    fn check(&self) -> Result<(), Failure> {
        Ok(())
    }

    fn examine(
        self,
        machine: &mut Machine<'_>,
        rules: &DiagRules,
    ) -> impl Future<Output = Result<Self::Output, Failure>> + Send;
}

/// What may be read, what must be hidden, and what has been cut.
#[derive(Clone)]
struct DiagRules {
    settings: DiagSettings,
    redactor: Redactor,
    cuts: text::Cuts,
}

async fn examine<D: Diagnostic>(diagnostic: D, machine: &mut Machine<'_>, rules: &DiagRules) -> Result<Value, Failure> {
    let mut report = json!(diagnostic.examine(machine, rules).await?);
    if let omitted @ 1.. = rules.cuts.omitted_chars() {
        report["omitted_chars"] = omitted.into();
    }
    Ok(report)
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Arguments<D> {
    #[serde(flatten)]
    diagnostic: D,
    /// A host to read instead of this machine
    #[schemars(length(min = 1, max = 256))]
    target: Option<String>,
    /// From ACCOUNT_SELECTION_REQUIRED
    #[schemars(range(max = MAX_ACCOUNT_INDEX))]
    account_index: Option<u32>,
}

async fn diagnose<D: Diagnostic>(context: Context, arguments: Arguments<D>) -> Result<Reply, Failure> {
    let Arguments { diagnostic, target, account_index } = arguments;
    let result = match (target.as_deref().map(str::trim), account_index) {
        (None, None) => here(&context, diagnostic).await,
        (None, Some(_)) => Err(invalid_arguments("`accountIndex` needs `target`")),
        // Taken as absent, a blank target would pass this machine's facts off as another's.
        (Some(target), _) if target.is_empty() || target.contains(char::is_control) => {
            Err(invalid_arguments("`target` must name a host; leave it out to read this machine"))
        }
        (Some(target), _) => {
            there(&context, diagnostic, Destination { target: target.to_owned(), account_index }).await
        }
    };
    // The gate has audited each of a target's probes, and its own refusals.
    let report = match result {
        Ok(report) => report,
        Err(failure) if matches!(failure.code, Code::TargetDenied | Code::CommandBlocked) => return Err(failure),
        Err(failure) => {
            return Err(context.refuse(D::NAME.into(), target.as_deref().or(Some("local")), None, failure).await);
        }
    };
    if target.is_none() {
        let entry = context.audit_entry(D::NAME.into()).target(Some("local"));
        let entry = entry.command(Some(&format!("{} {}", D::NAME, context.arguments)));
        context.conversation.record(entry, Ending::Done(AuditResult::Success)).written().await;
    }
    Ok(Reply::new(report.to_string(), report))
}

fn prepare(context: &Context, diagnostic: &impl Diagnostic) -> Result<DiagRules, Failure> {
    diagnostic.check()?;
    let redactor = context.conversation.settings().redactor.clone();
    Ok(DiagRules { settings: context.config().diag.clone(), redactor, cuts: text::Cuts::default() })
}

async fn here<D: Diagnostic>(context: &Context, diagnostic: D) -> Result<Value, Failure> {
    let rules = prepare(context, &diagnostic)?;
    let (mut machine, limit) = (Machine::here()?, context.config().reply_within.unwrap_or(Duration::MAX));
    tokio::time::timeout(limit, examine(diagnostic, &mut machine, &rules)).await.unwrap_or_else(|_| Err(out_of_time()))
}

/// A survey of one host, so that the conversation's own shell and target stay as they are.
async fn there<D: Diagnostic>(context: &Context, diagnostic: D, destination: Destination) -> Result<Value, Failure> {
    let rules = prepare(context, &diagnostic)?;
    let Context { conversation, call, .. } = context;
    call.request().keep_no_output();
    let mut result = conversation.jobs().writer(&destination.target, D::NAME);
    let kind = PlanKind::Survey { id: new_id("diag"), concurrency: 1 };
    let (survey, answered) = conversation.survey(call, kind, &[destination], &mut result).await?;
    let examined = survey.on_each_host(async |host| {
        examine(diagnostic.clone(), &mut Machine::There(&mut Shell::new(host, conversation)), &rules).await
    });
    let mut answered = std::pin::pin!(answered);
    tokio::select! {
        biased;
        reports = examined => {
            // The call ends only once the host's shell is closed.
            result.finish("");
            answered.await;
            reports?.pop().ok_or_else(crashed)??
        }
        () = &mut answered => {
            // This toolset has no tool that could fetch a late result.
            call.cancel();
            Err(out_of_time())
        }
    }
}

fn out_of_time() -> Failure {
    Failure::new(Code::CallTimeout, "the host gave no answer within replyWithin")
        .next("this only reads, so it is safe to try again")
}
