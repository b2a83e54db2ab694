//! An incident's timeline in Markdown.

use std::io::{self, Write};
use std::ops::Range;

use castellan_audit::history::{Entry, EntryStatus, Found, Query, Reader, StepRole};
use castellan_terminal::output::with_ellipsis;
use jiff::tz::TimeZone;

use super::markdown::{block, span};
use super::text::{self, duration, local, verdict};

const MAX_STEPS: usize = 6;
const MAX_NAMED_HOSTS: usize = 8;
const MAX_LINE_CHARS: usize = 500;
const MAX_TITLE_CHARS: usize = 120;
/// How many lines are quoted: the first of a diff, and the last of an output.
const DIFF_LINES: usize = 200;
const FAILURE_LINES: usize = 20;
const OUTPUT_LINES: usize = 8;

pub fn write(
    out: &mut impl Write,
    reader: &mut Reader<'_>,
    found: &Found<'_>,
    entries: Range<usize>,
) -> io::Result<()> {
    let (statistics, zone) = (found.statistics(), found.zone());
    writeln!(out, "# Timeline\n\n{}", scope(found.query(), zone))?;
    writeln!(out, "\n{}, on {} host(s).", text::totals(&statistics.total), statistics.hosts)?;
    if statistics.total.changes > 0 {
        writeln!(out, "\n## What may have changed\n")?;
    }
    for index in entries.clone().filter(|index| found.is_change(*index)) {
        let entry = reader.entry(found, index)?;
        let approver =
            entry.approval.as_ref().map_or("no approval was needed".to_owned(), |one| text::answered(one, span));
        let title = span(&with_ellipsis(&text::title(&entry), MAX_TITLE_CHARS));
        writeln!(out, "- {}: {title}, {approver}", heading(&entry, zone))?;
    }
    if !entries.is_empty() {
        writeln!(out, "\n## All requests")?;
    }
    for index in entries {
        write_entry(out, reader, found, index)?;
    }
    Ok(())
}

fn scope(query: &Query, zone: &TimeZone) -> String {
    let since = query.since.map_or("the start of the record".to_owned(), |since| local(since, zone));
    let until = local(query.until.unwrap_or_else(jiff::Timestamp::now), zone);
    let offset = jiff::Timestamp::now().to_zoned_datetime(zone.clone()).strftime("UTC%:z").to_string();
    let quoted = |label: &str, value: Option<String>| Some(format!("{label} {}", span(&value?)));
    let conditions = [
        quoted("on", Some(query.hosts.join(", ")).filter(|hosts| !hosts.is_empty())),
        query.changes_only.then(|| "changes".to_owned()),
        query.failed_only.then(|| "failures".to_owned()),
        query.refused_only.then(|| "refusals".to_owned()),
        quoted("with the status", query.status.map(|status| status.to_string())),
        quoted("of the kind", query.kind.map(|kind| kind.to_string())),
        quoted("of the risk", query.risk.map(|risk| risk.to_string())),
        quoted("answered by", query.approver.clone()),
        quoted("in the conversation", query.conversation.clone()),
        quoted("with the text", query.text.clone()),
    ];
    let conditions = Vec::from_iter(conditions.into_iter().flatten()).join(", ");
    let only = if conditions.is_empty() { conditions } else { format!(" Only: {conditions}.") };
    format!("From {since} to {until}, in {}.{only}", zone.iana_name().map_or(offset, span))
}

fn heading(entry: &Entry, zone: &TimeZone) -> String {
    let mut hosts: Vec<String> = entry.hosts.iter().take(MAX_NAMED_HOSTS).map(|host| span(&host.name)).collect();
    hosts
        .extend((entry.hosts.len() > MAX_NAMED_HOSTS).then(|| format!("{} more", entry.hosts.len() - MAX_NAMED_HOSTS)));
    let on = if hosts.is_empty() { String::new() } else { format!(" on {}", hosts.join(", ")) };
    let verdict = verdict(entry.status, entry.exit_code).replace('_', " ");
    let verdict = if entry.status == EntryStatus::Ok { verdict } else { format!("**{verdict}**") };
    format!("{} {}{on}, {verdict}", local(entry.started_at, zone), entry.kind)
}

fn write_entry(out: &mut impl Write, reader: &mut Reader<'_>, found: &Found<'_>, index: usize) -> io::Result<()> {
    let mut entry = reader.entry(found, index)?;
    write!(out, "\n### {}\n\n{}\n", heading(&entry, found.zone()), block("text", &text::title(&entry)))?;
    for (label, value) in text::facts(&entry) {
        writeln!(out, "- {label}: {}", span(&value))?;
    }
    writeln!(out, "- entry: {}, {}", span(&entry.id), duration(entry.duration_ms))?;
    // What a survey's probes printed is too much for a timeline.
    entry.steps.retain(|step| step.role != StepRole::Internal || step.lacks_answer());
    let steps = entry.steps.len();
    entry.keep_steps(MAX_STEPS);
    for step in &entry.steps {
        if steps > 1 && step.role != StepRole::Diff {
            let message = step.message.as_ref().map(|message| format!(", {}", span(message))).unwrap_or_default();
            writeln!(out, "\n{}: {}{message}", span(&text::prompt(step)), verdict(step.status, step.exit_code))?;
        }
        let transcript = match step.output_lines.map(|_| reader.output(found, index, step.step)).transpose()? {
            Some(Ok(transcript)) => transcript,
            Some(Err(state)) => {
                writeln!(out, "\n({state})")?;
                continue;
            }
            None => continue,
        };
        let total = transcript.text.lines().count();
        let (language, end, most) = match (step.role, step.status) {
            (StepRole::Diff, _) => ("diff", "first", DIFF_LINES),
            (_, EntryStatus::Ok) => ("text", "last", OUTPUT_LINES),
            _ => ("text", "last", FAILURE_LINES),
        };
        let lines =
            transcript.text.lines().skip(if step.role == StepRole::Diff { 0 } else { total.saturating_sub(most) });
        let shorten = |line: &str| with_ellipsis(line, MAX_LINE_CHARS) + "\n";
        if total > most {
            writeln!(out, "\nThe {end} {most} of {total} lines:")?;
        }
        write!(out, "\n{}", block(language, &String::from_iter(lines.take(most).map(shorten))))?;
    }
    if steps > MAX_STEPS {
        writeln!(out, "\n{} more step(s) are not shown.", steps - MAX_STEPS)?;
    }
    Ok(())
}
