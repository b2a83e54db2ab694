//! One command's results on any number of hosts as one short text: failures first, and equal hosts folded.

use std::fmt::Write;

use castellan_actors::output::OutputLog;
use castellan_actors::{Code, Conversation, Job};
use castellan_terminal::shell::Delivery;
use indexmap::IndexMap;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::answer::{Limit, pointer};
use super::outcome::{HostRun, Outcome, Rank};
use super::work::Output;
use crate::tools::reply::{error_json, error_text, present_fields};
use crate::tools::surveys::whole_output;
use crate::tools::{Context, Reply, echo};

/// With less of each output than this, it is better to show fewer hosts.
const MIN_OUTPUT_CHARS: usize = 240;
const MAX_NAME_CHARS: usize = 44;
/// Of all hosts' outputs together, in the structure.
const MAX_JSON_CHARS: usize = 200_000;
/// Of all hosts' outputs together, in the job that holds what was cut.
const MAX_WHOLE_BYTES: usize = 64 << 20;
pub const HEADER: &str = "== ";

/// Hosts with the same result.
struct Group<'a> {
    hosts: Vec<&'a str>,
    outcome: &'a Outcome,
    /// The failure's lines, and the notes.
    remarks: String,
}

/// `heading` comes first. With `output`, what is cut is kept in its job.
pub async fn report(context: &Context, runs: &[HostRun], heading: &str, output: Option<&Output>) -> Reply {
    let conversation = &context.conversation;
    let outcomes: Vec<Outcome> = runs.iter().map(|run| run.outcome(conversation)).collect();
    let groups = fold(conversation, runs, &outcomes).await;
    let summary = summary(&outcomes);
    let heading: String =
        [heading, &summary].iter().filter(|line| !line.is_empty()).map(|line| format!("{line}\n")).collect();
    let job_id = output.and_then(|output| output.job.id());
    let render = |shown: usize, chars: usize| render(&heading, &groups, shown, MIN_OUTPUT_CHARS + chars, job_id);

    let limit = Limit::of(context);
    let (shown, _) = limit.largest(groups.len(), |shown| render(shown, 0).0);
    let shown = shown.max(1);
    let (chars, text) = limit.largest(limit.chars, |chars| render(shown, chars).0);
    let json_chars = (MAX_JSON_CHARS / runs.len().max(1)).min(limit.chars);
    let is_json = context.arguments["format"] == "json";
    let hosts: Vec<Value> =
        runs.iter().zip(&outcomes).map(|(run, one)| host_json(conversation, run, one, json_chars)).collect();
    let is_cut = render(shown, chars).1 || (is_json && hosts.iter().any(|host| host["truncated"] == true));
    if let Some(output) = output.filter(|_| is_cut) {
        conversation.jobs().keep(&output.job);
        write_whole(output, &groups).await;
    }

    let failures = || outcomes.iter().filter_map(|outcome| outcome.failure.as_ref());
    let worst = failures().find(|failure| failure.code != Code::CommandExitNonzero).or(failures().next());
    let mut reply = match worst {
        Some(failure) => Reply::failed(conversation, failure),
        None => {
            Reply::new(String::new(), json!({"ok": outcomes.iter().all(|outcome| outcome.rank == Rank::Succeeded)}))
        }
    };
    reply.text = text;
    reply.extend(present_fields(json!({"jobId": job_id.filter(|_| is_cut), "hosts": hosts})))
}

async fn fold<'a>(conversation: &Conversation, runs: &'a [HostRun], outcomes: &'a [Outcome]) -> Vec<Group<'a>> {
    let mut groups: IndexMap<_, Group<'a>> = IndexMap::new();
    for (run, outcome) in runs.iter().zip(outcomes) {
        let failure = outcome.failure.as_ref().filter(|failure| failure.code != Code::CommandExitNonzero);
        let error = failure.map(|failure| error_text(&error_json(conversation, failure), &["detail", "next"]) + "\n");
        let remarks: String =
            error.into_iter().chain(outcome.notes.iter().map(|note| format!("note: {note}\n"))).collect();
        let anonymous = remarks.replace(&run.target, "HOST");
        let digest = if runs.len() > 1 { digest(outcome.job.as_ref()).await } else { Vec::new() };
        let group = groups.entry((&outcome.verdict, anonymous.clone(), digest));
        let group = group.or_insert(Group { hosts: Vec::new(), outcome, remarks: remarks.clone() });
        if group.remarks != remarks {
            group.remarks = anonymous;
        }
        group.hosts.push(&run.host);
    }
    let mut groups: Vec<Group<'a>> = groups.into_values().collect();
    groups.sort_by_key(|group| (group.outcome.rank, group.hosts.len()));
    groups
}

/// Outputs that differ only in a part that is not shown must not be folded, unless a budget asked for just the rest.
async fn digest(job: Option<&Job>) -> Vec<u8> {
    let mut digest = Sha256::new();
    for log in job.into_iter().flat_map(|job| [Some(job.log()), job.errors()]) {
        let excerpt = log.map(OutputLog::excerpt);
        digest.update(excerpt.as_ref().map_or("", |excerpt| &excerpt.text));
        if let Some(log) = log.filter(|_| excerpt.is_some_and(|excerpt| excerpt.truncated && excerpt.budget.is_none()))
        {
            digest.update(whole_output(log).await.unwrap_or_default().0);
        }
        digest.update([0]);
    }
    digest.finalize().to_vec()
}

fn summary(outcomes: &[Outcome]) -> String {
    let ranks = [
        (Rank::Failed, "failed"),
        (Rank::Unfinished, "unfinished"),
        (Rank::LeftOut, "untouched"),
        (Rank::Succeeded, "ok"),
    ];
    let counts = ranks.map(|(rank, word)| (outcomes.iter().filter(|outcome| outcome.rank == rank).count(), word));
    let counts: Vec<String> =
        counts.iter().filter(|(count, _)| *count > 0).map(|(count, word)| format!("{count} {word}")).collect();
    if outcomes.len() > 1 { format!("{} hosts: {}", outcomes.len(), counts.join(", ")) } else { String::new() }
}

/// The first `shown` groups, with at most `chars` of each stream. Also says whether anything is left out.
fn render(heading: &str, groups: &[Group<'_>], shown: usize, chars: usize, job_id: Option<&str>) -> (String, bool) {
    let is_one_host = matches!(groups, [only] if only.hosts.len() == 1);
    let (mut text, mut is_cut) = (heading.to_owned(), shown < groups.len());
    for group in groups.iter().take(shown) {
        let (names, are_all) = names(&group.hosts, chars);
        let job = group.outcome.job.as_ref();
        let [output, errors] =
            [job.map(Job::log), job.and_then(Job::errors)].map(|log| log.map(|log| log.excerpt_within(chars)));
        is_cut |= !are_all || output.iter().chain(&errors).any(|excerpt| excerpt.truncated);
        let streams = [output, errors].map(|excerpt| excerpt.map(|excerpt| excerpt.text).unwrap_or_default());
        text += &section(&names, group, &streams, is_one_host);
    }
    let hidden = groups.get(shown..).unwrap_or_default();
    if !hidden.is_empty() {
        let count = |rank: Option<Rank>| -> usize {
            hidden
                .iter()
                .filter(|group| rank.is_none_or(|rank| group.outcome.rank == rank))
                .map(|group| group.hosts.len())
                .sum()
        };
        let (all, failed) = (count(None), count(Some(Rank::Failed)));
        let _ =
            writeln!(text, "{HEADER}not shown: {all} hosts ({failed} failed), with {} different results", hidden.len());
    }
    text.extend(job_id.filter(|_| is_cut).map(|id| pointer(id) + "\n"));
    text.pop();
    (text, is_cut)
}

/// Also says whether all are named.
pub fn names(hosts: &[&str], max_chars: usize) -> (String, bool) {
    if let [only] = hosts {
        return (echo::start(only, max_chars).into_owned(), true);
    }
    let mut length = 0;
    let fits = |host: &&&str| {
        length += host.len() + 2;
        length <= max_chars
    };
    let named = hosts.iter().take_while(fits).count().max(1);
    let more = if named < hosts.len() { format!(" and {} more", hosts.len() - named) } else { String::new() };
    (format!("{} hosts, {}{more}", hosts.len(), hosts[..named].join(", ")), named == hosts.len())
}

fn section(names: &str, group: &Group<'_>, [output, errors]: &[String; 2], is_one_host: bool) -> String {
    let verdict = &group.outcome.verdict;
    let mut text = match is_one_host {
        true if names.len() > MAX_NAME_CHARS => format!("{verdict}\n"),
        true => format!("{names}: {verdict}\n"),
        false => format!("{HEADER}{names}: {verdict}\n"),
    };
    // A host must not be able to print another's header.
    let mut add = |lines: &str| {
        for line in lines.lines() {
            let indent = if !is_one_host && line.starts_with(HEADER) { " " } else { "" };
            let _ = writeln!(text, "{indent}{line}");
        }
    };
    add(output);
    if !errors.is_empty() {
        add("--- stderr ---");
        add(errors);
    }
    add(&group.remarks);
    text
}

/// One host's own logs are read in its place.
async fn write_whole(output: &Output, groups: &[Group<'_>]) {
    let mut bytes = 0;
    for group in groups.iter().filter(|group| groups.len() > 1 || group.hosts.len() > 1) {
        let mut streams = [String::new(), String::new()];
        let logs = group.outcome.job.iter().flat_map(|job| [Some(job.log()), job.errors()]);
        for (text, log) in streams.iter_mut().zip(logs).filter_map(|(text, log)| Some((text, log?))) {
            let read = if bytes < MAX_WHOLE_BYTES { whole_output(log).await.ok() } else { None };
            let (whole, omitted) = read.unwrap_or_else(|| (String::new(), log.stats().chars));
            bytes += whole.len();
            *text = if omitted > 0 { format!("{whole}[... {omitted} characters are not kept ...]") } else { whole };
        }
        output.write(&section(&names(&group.hosts, usize::MAX).0, group, &streams, false));
    }
}

fn host_json(conversation: &Conversation, run: &HostRun, outcome: &Outcome, chars: usize) -> Value {
    let job = outcome.job.as_ref().filter(|_| outcome.delivery != Delivery::NotSent || outcome.rank == Rank::Failed);
    let [output, errors] =
        [job.map(Job::log), job.and_then(Job::errors)].map(|log| log.map(|log| log.excerpt_within(chars)));
    let is_cut = output.iter().chain(&errors).any(|excerpt| excerpt.truncated);
    let error = outcome.failure.as_ref().map(|failure| error_json(conversation, failure)).unwrap_or_default();
    let fields = json!({
        "host": run.host, "ok": outcome.rank == Rank::Succeeded, "code": error.get("code"), "message": error.get("message"),
        "delivery": outcome.delivery, "exitCode": outcome.exit_code, "output": output.map(|excerpt| excerpt.text),
        "stderr": errors.map(|excerpt| excerpt.text), "truncated": is_cut.then_some(true),
        "outcome": run.is_rollout.then(|| outcome.of_change()), "notes": Some(&outcome.notes).filter(|notes| !notes.is_empty()),
    });
    present_fields(fields).collect()
}
