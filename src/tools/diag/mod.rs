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

use castellan_actors::session::{Operation, Survey, Visit, new_id};
use castellan_actors::{Code, Failure};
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
    let attempt = context.session.attempt(Some(&context.call), Operation::Other(D::NAME));
    let attempt = attempt.on(Some(target.as_deref().unwrap_or("local")));
    let result = match (target.as_deref().map(str::trim), account_index) {
        (None, None) => here(&context, diagnostic).await,
        (None, Some(_)) => Err(invalid_arguments("`accountIndex` needs `target`")),
        // Taken as absent, a blank target would pass this machine's facts off as another's.
        (Some(target), _) if target.is_empty() || target.contains(char::is_control) => {
            Err(invalid_arguments("`target` must name a host; leave it out to read this machine"))
        }
        (Some(target), _) => there(&context, diagnostic, Visit { target: target.to_owned(), account_index }).await,
    };
    // The gate has audited each of a target's probes, and its own refusals.
    match &result {
        Ok(_) if target.is_some() => {}
        Ok(_) => attempt.of(Some(&format!("{} {}", D::NAME, context.arguments))).note("SUCCESS").await,
        Err(failure) if matches!(failure.code, Code::TargetDenied | Code::CommandBlocked) => {}
        Err(failure) => attempt.refuse(failure).await,
    }
    result.map(|report| Reply::ok(report.to_string(), report))
}

fn prepare(context: &Context, diagnostic: &impl Diagnostic) -> Result<DiagRules, Failure> {
    diagnostic.check()?;
    let redactor = context.session.settings().redactor.clone();
    Ok(DiagRules { settings: context.config().diag.clone(), redactor, cuts: text::Cuts::default() })
}

async fn here<D: Diagnostic>(context: &Context, diagnostic: D) -> Result<Value, Failure> {
    let rules = prepare(context, &diagnostic)?;
    let (mut machine, limit) = (Machine::here()?, context.config().reply_within.unwrap_or(Duration::MAX));
    tokio::time::timeout(limit, examine(diagnostic, &mut machine, &rules)).await.unwrap_or_else(|_| Err(out_of_time()))
}

/// A survey of one host, so that the conversation's own shell and target stay as they are.
async fn there<D: Diagnostic>(context: &Context, diagnostic: D, visit: Visit) -> Result<Value, Failure> {
    let rules = prepare(context, &diagnostic)?;
    let (session, call) = (context.session.clone(), context.call.clone());
    let job = session.begin_text(visit.target.clone(), D::NAME.to_owned());
    let work = job.work().clone();
    let survey = Survey { id: new_id("diag"), visits: vec![visit], concurrency: 1, work: work.clone() };
    let conversation = session.clone();
    let at_host = move |_, visitor| {
        let (diagnostic, rules, mut shell) = (diagnostic.clone(), rules.clone(), Shell::new(visitor, &conversation));
        async move {
            let report = examine(diagnostic, &mut Machine::There(&mut shell), &rules).await;
            (report, shell.into_visitor())
        }
    };
    let task = context.session.spawn(async move {
        let results = session.survey(&call, &survey, at_host).await;
        job.finish("");
        results?.pop().ok_or_else(crashed)??
    });
    if context.session.wait_or_keep(&context.call, &work).await {
        return task.await.unwrap_or_else(|_| Err(crashed()));
    }
    // This toolset has no tool that could fetch a late result.
    context.call.cancel();
    Err(out_of_time())
}

fn out_of_time() -> Failure {
    Failure::new(Code::CallTimeout, "the host gave no answer within replyWithin")
        .next("this only reads, so it is safe to try again")
}
