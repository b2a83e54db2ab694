//! `inspect`, `topology` and `baseline`: the surveys, in kept shells and as any user.

use std::collections::HashSet;
use std::time::Instant;

use castellan_actors::{Failure, JobState, OpenHost, PlanKind, ShellChoice, millis};
use castellan_facts::{Profiles, Report, Script, Summary, runbook};
use castellan_system::blocking;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::answer::{Limit, POINTER_CHARS, in_own_words};
use super::patterns::{Chosen, Host, HostArguments, UserArguments, with_route};
use super::work::{self, About, Output, Worker};
use crate::tools::reply::{CHECK_FAILED, error_info, present_fields};
use crate::tools::schema::COMMA_SEPARATED;
use crate::tools::surveys::drift::{NewBaseline, load_baseline};
use crate::tools::surveys::host::LineRunner;
use crate::tools::surveys::inquiry::{Gathered, Inquiry, TopologyInquiry};
use crate::tools::surveys::{Surveyor, failure, profiles_or};
use crate::tools::{Context, Reply, invalid_arguments};

/// Of all hosts' facts together, in the structure. A host past this keeps its verdict.
const MAX_JSON_BYTES: usize = 256 * 1024;

#[derive(Deserialize, JsonSchema)]
pub struct InspectArguments {
    #[serde(flatten)]
    hosts: HostArguments,
    /// triage (default), changes, basic, network, process, service, web, java, database, container, full
    #[schemars(extend("format" = COMMA_SEPARATED))]
    profile: Option<Vec<String>>,
    /// A configured one, in place of a profile
    runbook: Option<String>,
}

pub async fn inspect(
    context: Context,
    InspectArguments { hosts, profile, runbook }: InspectArguments,
) -> Result<Reply, Failure> {
    let listed = hosts.describe();
    let Some(name) = runbook.as_deref().map(str::trim).filter(|name| !name.is_empty()) else {
        let profiles = profiles_or(&profile.unwrap_or_default(), "triage")?;
        let about = About { hosts: &listed, what: &format!("inspect {profiles}"), reason: None };
        return work::start(context, about, async move |Worker { context, output }| {
            let (chosen, surveyor) = (hosts.resolve(&context).await?, Surveyor::new(context, "ins"));
            let inquiry = surveyor.inspection(profiles, chosen.hosts.len()).await?;
            survey(surveyor, chosen, inquiry, output).await
        })
        .await;
    };
    if profile.is_some_and(|profile| !profile.is_empty()) {
        return Err(invalid_arguments("give `profile` or `runbook`, not both"));
    }
    let known = context.config().runbooks.iter().map(|(name, runbook)| (name, runbook));
    let (name, runbook) =
        runbook::find(known, name).map(|(name, found)| (name.to_owned(), found.clone())).map_err(failure)?;
    let about = About { hosts: &listed, what: &format!("runbook {name}"), reason: None };
    work::start(context, about, async move |Worker { context, output }| {
        let (chosen, mut surveyor) = (hosts.resolve(&context).await?, Surveyor::new(context, "rbk"));
        let inquiry = surveyor.runbook(&name, runbook, chosen.hosts.len()).await?;
        survey(surveyor, chosen, inquiry, output).await
    })
    .await
}

pub async fn topology(context: Context, hosts: HostArguments) -> Result<Reply, Failure> {
    let profiles = profiles_or(&[], TopologyInquiry::PROFILES)?;
    let about = About { hosts: &hosts.describe(), what: "topology", reason: None };
    work::start(context, about, async move |Worker { context, output }| {
        let (chosen, surveyor) = (hosts.resolve(&context).await?, Surveyor::new(context, "topo"));
        let inquiry = surveyor.topology(profiles, chosen.hosts.len()).await?;
        survey(surveyor, chosen, inquiry, output).await
    })
    .await
}

#[derive(Deserialize, JsonSchema)]
pub struct BaselineArguments {
    name: String,
    /// Needed to save; else those that were saved
    #[schemars(extend("format" = COMMA_SEPARATED))]
    hosts: Option<Vec<String>>,
    save: Option<bool>,
    overwrite: Option<bool>,
    #[serde(flatten)]
    user: UserArguments,
}

pub async fn baseline(context: Context, arguments: BaselineArguments) -> Result<Reply, Failure> {
    let BaselineArguments { name, hosts, save, overwrite, user } = arguments;
    let mut hosts = HostArguments { hosts: hosts.unwrap_or_default(), user };
    let about = About { hosts: &hosts.describe(), what: &format!("baseline {name}"), reason: None };
    // A baseline knows its hosts by their targets, which mean the same to every toolset and on a later day.
    let by_target = |mut chosen: Chosen| {
        chosen.hosts.iter_mut().for_each(|host| host.name.clone_from(&host.visit.target));
        chosen
    };
    work::start(context, about, async move |Worker { context, output }| {
        if save == Some(true) {
            let mut new = NewBaseline::named(&context, &name, overwrite == Some(true)).await?;
            new.run_as.clone_from(&hosts.user.run_as);
            let (chosen, surveyor) = (by_target(hosts.resolve(&context).await?), Surveyor::new(context, "bl"));
            let inquiry =
                surveyor.capture(new, Profiles::for_baseline("full").map_err(failure)?, chosen.hosts.len()).await?;
            return survey(surveyor, chosen, inquiry, output).await;
        }
        let baseline =
            load_baseline(&context, &name).await.map_err(|failure| failure.next("save one with `save: true`"))?;
        if hosts.user.run_as.is_some() && hosts.user.run_as != baseline.run_as {
            let user = baseline.run_as.as_deref().unwrap_or("the login's own user");
            let problem =
                format!("this baseline was saved as {user}, and another user sees other things; leave out `as`");
            return Err(invalid_arguments(&problem));
        }
        hosts.user.run_as.clone_from(&baseline.run_as);
        let is_for_all = hosts.hosts.is_empty();
        if is_for_all {
            hosts.hosts = baseline.targets().iter().map(|target| with_route(target)).collect();
        }
        let (chosen, surveyor) = (by_target(hosts.resolve(&context).await?), Surveyor::new(context, "bld"));
        let names: HashSet<&str> = chosen.hosts.iter().map(|host| host.name.as_str()).collect();
        let baseline = baseline.only(|target| is_for_all || names.contains(target));
        let inquiry = surveyor.drift(baseline, None, chosen.hosts.len()).await?;
        survey(surveyor, chosen, inquiry, output).await
    })
    .await
}

/// Runs a script on each host. Also says whether the survey was stopped, and how to go on where a host was not reached.
pub async fn gather<S: Script, R: LineRunner>(
    surveyor: &Surveyor,
    hosts: &[Host],
    script: impl Fn() -> S + Sync,
    runner: fn(OpenHost) -> R,
) -> Result<(Vec<castellan_facts::Host<S::Output>>, bool, Vec<String>), Failure> {
    let Context { conversation, call, .. } = &surveyor.context;
    let mut writer = conversation.jobs().writer("", "");
    let kind = PlanKind::Survey { id: surveyor.id.clone(), concurrency: surveyor.context.config().batch_concurrency };
    let shells = hosts.iter().map(|host| ShellChoice::Kept(host.visit.clone())).collect();
    let (survey, _) = conversation.survey_in(call, kind, shells, &mut writer).await?;
    let (job, script) = (writer.job(), &script);
    let at_host = move |host: OpenHost| async move {
        (host.place().host.hostname.clone(), surveyor.visit(script(), &mut runner(host), job).await)
    };
    let results = survey.on_each_host(at_host).await?;
    let mut advice = Vec::new();
    let results = hosts.iter().zip(results).map(|(host, result)| {
        let (hostname, result) = match result.map_err(in_own_words) {
            Ok((hostname, output)) => (Some(hostname), Ok(output)),
            Err(failure) => {
                advice.extend(failure.next.clone().filter(|next| !advice.contains(next)));
                (None, Err(error_info(conversation, &failure)))
            }
        };
        castellan_facts::Host { target: host.name.clone(), hostname, result }
    });
    let results = results.collect();
    Ok((results, job.state() == JobState::Stopping, advice))
}

/// The lines that go before a survey's own text.
pub fn remarks(notes: &[String], was_stopped: bool, advice: &[String]) -> String {
    let stopped = was_stopped.then(|| "note: stopped early, so this is incomplete\n".to_owned());
    let notes = notes.iter().map(|note| format!("note: {note}\n"));
    stopped.into_iter().chain(notes).chain(advice.iter().take(2).map(|next| format!("next: {next}\n"))).collect()
}

async fn survey<I: Inquiry<Report: Summary>>(
    surveyor: Surveyor,
    chosen: Chosen,
    inquiry: I,
    output: Output,
) -> Result<Reply, Failure> {
    let began = Instant::now();
    let (hosts, stopped, advice) = gather(&surveyor, &chosen.hosts, || inquiry.script(), |host| host).await?;
    let (remarks, context) = (remarks(&chosen.notes, stopped, &advice), surveyor.context);
    blocking::run(move |_| {
        let report = inquiry.conclude(Gathered { hosts, duration_ms: millis(began.elapsed()), stopped })?;
        let limit = Limit::of(&context).less(remarks.len() + POINTER_CHARS);
        let (chars, text) = limit.largest(limit.chars, |chars| report.summary(chars).text);
        let (hosts, is_json_cut) = hosts_json(&report, context.arguments["format"] == "json");
        let unreached = hosts.iter().find(|host| host["delivery"] == "not_sent");
        let fields = json!({
            "ok": unreached.is_none() && !stopped, "code": unreached.map(|host| &host["code"]),
            "message": unreached.map(|host| &host["message"]), CHECK_FAILED: report.failed().then_some(true),
        });
        let is_error = hosts.iter().all(|host| host["delivery"] == "not_sent");
        let reply = Reply::new(format!("{text}\n{remarks}").trim_end().to_owned(), present_fields(fields).collect());
        let reply = Reply { is_error, ..reply.field("hosts", hosts) };
        if !is_json_cut && !report.summary(chars).is_cut {
            return Ok(reply);
        }
        output.write(&report.summary(usize::MAX).text);
        Ok(output.with_pointer(reply, &context))
    })
    .await
}

/// Also says whether some host's facts were left out.
fn hosts_json(report: &impl Summary, with_facts: bool) -> (Vec<Value>, bool) {
    let (mut room, mut is_cut) = (MAX_JSON_BYTES, false);
    let rows = report.hosts().into_iter().map(|host| {
        let size = if with_facts { host.data.to_string().len() } else { usize::MAX };
        let fits = size <= room;
        room -= if fits { size } else { 0 };
        is_cut |= with_facts && !fits;
        let fields = json!({
            "host": host.host, "ok": host.ok, "code": host.error.map(|error| &error.code),
            "message": host.error.map(|error| &error.message), "delivery": if host.error.is_some() { "not_sent" } else { "ran" },
            "facts": fits.then_some(host.data), "truncated": (with_facts && !fits).then_some(true),
        });
        present_fields(fields).collect()
    });
    let rows = rows.collect();
    (rows, is_cut)
}
