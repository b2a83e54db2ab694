//! A change's result as one short text: what went wrong first, equal hosts folded, and each distinct diff once.

use std::collections::BTreeMap;
use std::fmt::Write;

use castellan_actors::{Failure, Job};
use castellan_terminal::output::{char_count, clip};
use castellan_terminal::shell::Delivery;
use indexmap::IndexMap;
use serde_json::{Value, json};

use super::answer::{Limit, in_own_words};
use super::folding::{HEADER, names};
use super::work::Output;
use crate::changes::Outcome;
use crate::changes::report::{HostReport, Report};
use crate::tools::reply::{error_json, nested_error, present_fields};
use crate::tools::{Context, Reply, echo};

/// Of each command's output.
const MAX_OUTPUT_CHARS: usize = 4_000;
const MAX_COMMAND_CHARS: usize = 80;
const MIN_SECTION_CHARS: usize = 400;
/// Of all hosts' diffs and outputs together, in the structure.
const MAX_JSON_CHARS: usize = 200_000;

/// Hosts that have the same to say.
struct Section<'a> {
    hosts: Vec<&'a str>,
    title: String,
    body: String,
}

pub fn reply(context: &Context, report: Report, output: &Output) -> Reply {
    let failure =
        report.failure.as_ref().or_else(|| report.hosts.iter().find_map(|host| host.remarks.failure.as_ref()));
    let reply = match failure {
        Some(failure) => {
            Reply { is_error: true, ..Reply::failed(&context.conversation, &in_own_words(failure.clone())) }
        }
        None => Reply::new(String::new(), json!({"ok": true})),
    };
    let (heading, sections) = (heading(context, &report), sections(context, &report));
    let render = |shown: usize, chars: usize| {
        let mut text = heading.clone();
        for Section { hosts, title, body } in sections.iter().take(shown) {
            let _ = write!(text, "\n{HEADER}{}: {title}", names(hosts, chars).0);
            // A host must not be able to print another's header.
            for line in clip(body, chars).text.lines() {
                let _ = write!(text, "\n{}{line}", if line.starts_with(HEADER) { " " } else { "" });
            }
        }
        text.extend(
            (shown < sections.len()).then(|| format!("\n{HEADER}not shown: {} more sections", sections.len() - shown)),
        );
        text
    };
    let (whole, limit) = (render(sections.len(), usize::MAX / 4), Limit::of(context));
    let chars = (MAX_JSON_CHARS / report.hosts.len().max(1)).min(limit.chars);
    let hosts = Vec::from_iter(report.hosts.iter().map(|host| host_json(context, host, failure.is_none(), chars)));
    let risk = report.would.as_ref().map(|(risk, _)| risk);
    let reply = reply.extend(present_fields(json!({"changeId": report.id, "risk": risk, "hosts": hosts})));
    if limit.holds(&whole) {
        return Reply { text: whole, ..reply };
    }
    let limit = limit.less(super::answer::POINTER_CHARS);
    let shown = limit.largest(sections.len(), |shown| render(shown, MIN_SECTION_CHARS)).0.max(1);
    output.write(&whole);
    output.with_pointer(
        Reply { text: limit.largest(limit.chars, |chars| render(shown, MIN_SECTION_CHARS + chars)).1, ..reply },
        context,
    )
}

fn heading(context: &Context, report: &Report) -> String {
    let mut counts = BTreeMap::<Outcome, usize>::new();
    report.hosts.iter().for_each(|host| *counts.entry(host.outcome).or_default() += 1);
    let counts = Vec::from_iter(counts.iter().map(|(outcome, count)| format!("{count} {outcome}"))).join(", ");
    let is_of_a_host =
        |failure: &&Failure| report.hosts.iter().any(|host| host.remarks.failure.as_ref() == Some(failure));
    let lines = [
        report.failure.as_ref().filter(|failure| !is_of_a_host(failure)).map(|failure| error(context, failure)),
        Some(match (&report.would, &report.id) {
            (Some((risk, would)), _) => format!("dry run, nothing was changed. [{risk}] {would}"),
            (_, Some(id)) if let Some(undone) = &report.undoes => {
                format!("taking back {undone}: {counts}. changeId: {id}")
            }
            (_, Some(id)) => format!("{counts}. changeId: {id}"),
            _ => counts,
        }),
    ];
    lines
        .into_iter()
        .flatten()
        .chain(report.notes.iter().map(|note| format!("note: {note}")))
        .collect::<Vec<_>>()
        .join("\n")
}

fn error(context: &Context, failure: &Failure) -> String {
    nested_error(&error_json(&context.conversation, &in_own_words(failure.clone())))
}

fn sections<'a>(context: &Context, report: &'a Report) -> Vec<Section<'a>> {
    let (mut results, mut diffs) = (IndexMap::<_, Vec<&str>>::new(), IndexMap::<&str, Vec<&str>>::new());
    for host in &report.hosts {
        let notes = host.remarks.notes.iter().map(|note| format!("note: {}", context.redact(note)));
        let failure = host.remarks.failure.as_ref().map(|failure| error(context, failure));
        let lines =
            failure.into_iter().chain(Some(printed(&host.remarks.jobs)).filter(|text| !text.is_empty())).chain(notes);
        // Saying so spares the model a call to see for itself.
        let checked = host.remarks.passed_check_as.filter(|then| *then == host.outcome).map(|then| match then {
            Outcome::RolledBack => "the check passes after the rollback".to_owned(),
            _ => "the check passed".to_owned(),
        });
        let body = lines.chain(checked).collect::<Vec<_>>().join("\n");
        let is_shown = report.would.is_some() || !matches!(host.outcome, Outcome::Untouched);
        if is_shown && !host.diff.is_empty() {
            diffs.entry(&host.diff).or_default().push(&host.name);
        }
        if report.would.is_none() || host.diff.is_empty() || !body.is_empty() {
            results.entry((host.remarks.failure.is_none(), host.outcome, body)).or_default().push(&host.name);
        }
    }
    results.sort_by_key(|(is_well, outcome, _), hosts| (*is_well, *outcome, hosts.len()));
    let mut sections = Vec::from_iter(results.into_iter().map(|((_, outcome, body), hosts)| Section {
        hosts,
        title: outcome.to_string(),
        body,
    }));
    for (diff, hosts) in diffs {
        match sections
            .iter_mut()
            .find(|section| section.hosts == hosts && section.title == Outcome::Applied.to_string())
        {
            Some(section) => section.body = format!("{diff}{}", section.body),
            None => sections.push(Section {
                hosts,
                title: if report.would.is_some() { "would get" } else { "the change's diff" }.to_owned(),
                body: diff.to_owned(),
            }),
        }
    }
    sections
}

/// The commands that printed something, each with its output.
fn printed(jobs: &[Job]) -> String {
    let outputs = jobs
        .iter()
        .map(|job| (job, job.log().excerpt_within(MAX_OUTPUT_CHARS).text))
        .filter(|(_, text)| !text.trim().is_empty());
    let shown =
        outputs.map(|(job, text)| format!("$ {}\n{}", echo::start(job.command(), MAX_COMMAND_CHARS), text.trim_end()));
    shown.collect::<Vec<_>>().join("\n")
}

fn host_json(context: &Context, host: &HostReport, is_ok: bool, chars: usize) -> Value {
    let HostReport { name, outcome, remarks, diff } = host;
    let error =
        remarks.failure.as_ref().map(|failure| error_json(&context.conversation, &in_own_words(failure.clone())));
    let (error, output) = (error.unwrap_or_default(), printed(&remarks.jobs));
    let delivery = match outcome {
        Outcome::Unknown => Delivery::Unknown,
        Outcome::Untouched | Outcome::Unchanged => Delivery::NotSent,
        Outcome::Applied | Outcome::RolledBack | Outcome::Failed => Delivery::Ran,
    };
    let within = |text: &str| (!text.is_empty()).then(|| clip(text, chars).text);
    let is_cut = [&**diff, &output].iter().any(|text| char_count(text) as usize > chars);
    let notes = Vec::from_iter(remarks.notes.iter().map(|note| context.redact(note)));
    let fields = json!({
        "host": name, "ok": remarks.failure.is_none() && (is_ok || matches!(outcome, Outcome::Applied | Outcome::Unchanged)),
        "code": error.get("code"), "message": error.get("message"), "detail": error.get("detail"), "delivery": delivery,
        "exitCode": remarks.exit_code, "output": within(&output), "outcome": outcome, "diff": within(diff),
        "truncated": is_cut.then_some(true), "notes": (!notes.is_empty()).then_some(notes),
    });
    present_fields(fields).collect()
}
