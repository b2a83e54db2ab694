//! Entries as plain text, for a model or a terminal. Nothing that a host or client wrote can start a line of ours.

use std::borrow::Cow;
use std::io::{self, Write};

use castellan_audit::AuditOperation;
use castellan_audit::history::{
    Entry, EntryApproval, EntryConversation, EntryKind, EntryStatus, EntryStep, Found, Reader, StepRole, Tally,
};
use castellan_policy::consent::{Approver, visible, visible_lines};
use castellan_terminal::output::with_ellipsis;
use jiff::Timestamp;
use jiff::tz::TimeZone;

const MAX_LISTED_HOSTS: usize = 4;
const MAX_LISTED_CHARS: usize = 160;

pub fn local(time: Timestamp, zone: &TimeZone) -> String {
    zone.to_datetime(time).strftime("%Y-%m-%d %H:%M:%S").to_string()
}

pub fn duration(millis: u64) -> String {
    match millis {
        0..1_000 => format!("{millis} ms"),
        1_000..60_000 => format!("{:.1} s", millis as f64 / 1000.0),
        _ => humantime::format_duration(std::time::Duration::from_secs(millis / 1000)).to_string(),
    }
}

pub fn verdict(status: EntryStatus, exit_code: Option<i64>) -> String {
    match exit_code {
        Some(code) if code != 0 => format!("{status} (exit {code})"),
        _ => status.to_string(),
    }
}

pub fn totals(Tally { requests, changes, failed, refused, .. }: &Tally) -> String {
    format!("{requests} request(s): {changes} may have changed a host, {failed} failed, {refused} refused")
}

/// What was asked, or for want of that the tool.
pub fn title(entry: &Entry) -> Cow<'_, str> {
    let name = entry.tool.as_deref().unwrap_or(&entry.operation);
    match entry.kind {
        EntryKind::Survey if entry.what.is_empty() => entry.tool.as_deref().unwrap_or("survey").into(),
        // What is recorded of these is a key of the bastion's menu, or nothing.
        EntryKind::Session if entry.operation == AuditOperation::ListAssets.as_str() => "listed the hosts".into(),
        EntryKind::Session if name == AuditOperation::Enter.as_str() => "opened a shell".into(),
        _ if entry.what.is_empty() => name.into(),
        EntryKind::Control if entry.operation == "undo" => format!("a person asked to undo {}", entry.what).into(),
        EntryKind::Change => entry.what.replace('\n', "; ").into(),
        EntryKind::Control => format!("{} {}", entry.operation, entry.what).into(),
        EntryKind::Session | EntryKind::Agent => format!("{name} {}", entry.what).into(),
        _ => entry.what.as_str().into(),
    }
}

pub fn answer(approval: &EntryApproval) -> &'static str {
    if approval.approved { "approved" } else { "denied" }
}

/// Such as `approved by Mei`. `quote` makes a name safe to show.
pub fn answered(approval: &EntryApproval, quote: impl Fn(&str) -> String) -> String {
    let by = approval.approver().map(|name| format!(" by {}", quote(name))).unwrap_or_default();
    format!("{}{by}{}", answer(approval), if approval.grant_id.is_some() { " under a grant" } else { "" })
}

/// `via` has the audit's names for the ways in which a person answered, with commas between them.
fn ways_in_words(via: &str) -> String {
    let words = via.split(", ").map(|way| match way.parse() {
        Ok(Approver::Dialog) => "in the client's dialog",
        Ok(Approver::Terminal) => "on the command line",
        Ok(Approver::Console) => "in the console",
        _ => way,
    });
    Vec::from_iter(words).join(", ")
}

/// Why an answer may have less in it than was expected.
pub fn remarks(found: &Found<'_>) -> Vec<String> {
    let (unknown, left_out) = (found.unknown_hosts(), found.files_left_out());
    let remarks = [
        (!unknown.is_empty()).then(|| format!("no record names a host {}", short(&unknown.join(", ")))),
        (found.is_empty() && found.query().text.is_some())
            .then(|| "output that is no longer kept was not searched".to_owned()),
        (left_out > 0).then(|| format!("the oldest {left_out} archive(s) are past the limit, and were not read")),
    ];
    remarks.into_iter().flatten().collect()
}

pub fn conversation(EntryConversation { key, name, client, folder, token_name }: &EntryConversation) -> String {
    let name = Some(name).filter(|name| !["", crate::server::ANONYMOUS].contains(&name.as_str()));
    let parts = [token_name.as_ref(), client.as_ref(), folder.as_ref(), name, Some(key)];
    Vec::from_iter(parts.into_iter().flatten().map(String::as_str)).join(", ")
}

fn short(text: &str) -> String {
    visible(&with_ellipsis(text, MAX_LISTED_CHARS))
}

/// One line, and one more for each match in its output.
pub fn listed(entry: &Entry, zone: &TimeZone) -> String {
    let mut hosts: Vec<String> = entry.hosts.iter().take(MAX_LISTED_HOSTS).map(|host| short(&host.name)).collect();
    hosts.extend((entry.hosts.len() > MAX_LISTED_HOSTS).then(|| format!("+{}", entry.hosts.len() - MAX_LISTED_HOSTS)));
    let user = if let [user] = &entry.users[..] { format!("{}@", short(user)) } else { String::new() };
    let place = if hosts.is_empty() { String::new() } else { format!(" {user}{}", hosts.join(",")) };
    let remarks = [
        entry.damage.map(|damage| format!("RECORD {}", damage.to_string().to_uppercase())),
        entry.change_id.as_deref().map(short),
        entry.approval.as_ref().map(|approval| answered(approval, short)),
        entry.person.as_ref().map(|person| format!("by {}", short(person))),
        entry.stopped_by.as_ref().map(|person| format!("stopped by {}", short(person))),
        entry
            .error_code
            .as_deref()
            .filter(|_| entry.exit_code.is_none() && entry.status == EntryStatus::Failed)
            .map(short),
        entry.reason.as_ref().map(|reason| format!("reason: {}", short(reason))),
    ];
    let remarks = Vec::from_iter(remarks.into_iter().flatten()).join("; ");
    let remarks = if remarks.is_empty() { remarks } else { format!(" [{remarks}]") };
    let (time, verdict) = (local(entry.started_at, zone), verdict(entry.status, entry.exit_code));
    let mut text = format!("{time} {} {verdict}{place}{remarks}: {}", entry.id, short(&title(entry)));
    text.extend(
        entry.matches.iter().map(|found| format!("\n  line {}: {}", found.line + 1, visible_lines(&found.text))),
    );
    let more = entry.match_count - entry.matches.len();
    text.extend((more > 0).then(|| format!("\n  and {more} more matching line(s)")));
    text
}

/// Labels and values. The values are as hosts and clients wrote them.
pub fn facts(entry: &Entry) -> Vec<(&'static str, String)> {
    let hosts = entry.hosts.iter().map(|host| {
        let address = host.address.iter().filter(|address| **address != host.name).cloned();
        let went = host.outcome.clone().or_else(|| (entry.hosts.len() > 1).then(|| host.status.to_string()));
        let details = Vec::from_iter(address.chain(went)).join(", ");
        if details.is_empty() { host.name.clone() } else { format!("{} ({details})", host.name) }
    });
    let approval = entry.approval.as_ref();
    let by = |approval: &EntryApproval| {
        let ways = approval.via.as_deref().filter(|_| approval.person.is_some()).map(ways_in_words);
        let how = Vec::from_iter([ways, approval.grant_id.clone()].into_iter().flatten()).join(" ");
        approval.approver().unwrap_or("(not recorded)").to_owned()
            + &if how.is_empty() { how } else { format!(" ({how})") }
    };
    let facts = [
        ("damaged record", entry.damage.map(|damage| damage.to_string())),
        ("hosts", Some(Vec::from_iter(hosts).join(", "))),
        ("as", Some(entry.users.join(", "))),
        ("reason", entry.reason.clone()),
        (if approval.is_some_and(|one| one.approved) { "approved by" } else { "denied by" }, approval.map(by)),
        ("comment", approval.and_then(|approval| approval.comment.clone())),
        ("by", entry.person.clone()),
        ("stopped by", entry.stopped_by.clone()),
        (
            if entry.status.is_failure() { "error" } else { "note" },
            Some(Vec::from_iter([&entry.error_code, &entry.message].into_iter().flatten().cloned()).join(": "))
                .filter(|_| entry.exit_code.is_none()),
        ),
        ("change", entry.change_id.clone()),
        ("takes back", entry.undoes.clone()),
        ("conversation", entry.conversation.as_ref().map(conversation)),
    ];
    facts.into_iter().filter_map(|(label, value)| Some((label, value.filter(|value| !value.is_empty())?))).collect()
}

/// Such as `root@web-1 $ uptime`.
pub fn prompt(step: &EntryStep) -> String {
    let user = step.user.as_ref().map(|user| format!("{user}@")).unwrap_or_default();
    match (step.role, &step.host) {
        (StepRole::Diff, _) => "diff".to_owned(),
        // A probe's script is long, and its record has all of it.
        (StepRole::Internal, Some(host)) => format!("{user}{host} $ {}", short(&step.command)),
        (_, Some(host)) => format!("{user}{host} $ {}", step.command),
        (_, None) => step.command.clone(),
    }
}

/// A line of our own that printed nothing and went well tells a reader nothing.
pub fn is_worth_showing(step: &EntryStep) -> bool {
    step.role != StepRole::Internal || step.output_lines.is_some() || step.lacks_answer()
}

/// All of one entry. Each line of output is indented. After `max_bytes` of output the rest is only counted.
pub fn write_whole(
    out: &mut impl Write,
    (reader, found, index): (&mut Reader<'_>, &Found<'_>, usize),
    zone: &TimeZone,
    mut max_bytes: usize,
) -> io::Result<()> {
    let entry = reader.entry(found, index)?;
    let (time, took) = (local(entry.started_at, zone), duration(entry.duration_ms));
    writeln!(out, "{time} {} {} in {took}", entry.id, verdict(entry.status, entry.exit_code))?;
    writeln!(out, "{}: {}", entry.kind, visible(&title(&entry)))?;
    facts(&entry).iter().try_for_each(|(label, value)| writeln!(out, "{label}: {}", visible(value)))?;
    let (mut last_try, mut repeats) = (None, 0);
    for step in entry.steps.iter().filter(|step| is_worth_showing(step) && !step.command.is_empty()) {
        let is_read = max_bytes > 0 && step.output_lines.is_some();
        let output = is_read.then(|| reader.output(found, index, step.step)).transpose()?;
        // A change's check is tried again and again, mostly with the same result.
        let printed = match &output {
            Some(Ok(transcript)) => Some(transcript.text.clone()),
            _ => step.output_lines.is_none().then(String::new),
        };
        let may_repeat = entry.kind == EntryKind::Change && step.status == EntryStatus::Failed;
        let this_try = printed.filter(|_| may_repeat).map(|text| (prompt(step), step.exit_code, &step.message, text));
        if this_try.is_some() && this_try == last_try {
            repeats += 1;
            continue;
        }
        last_try = this_try;
        write_repeats(out, std::mem::take(&mut repeats))?;
        let took = step.duration_ms.map(|millis| format!(", {}", duration(millis))).unwrap_or_default();
        let is_other = |name: &&String| {
            entry
                .approval
                .as_ref()
                .is_some_and(|all| all.approver() != Some(name) || step.status == EntryStatus::Denied)
        };
        let took = took
            + &step
                .approver
                .as_ref()
                .filter(is_other)
                .map(|name| format!(", answered by {}", visible(name)))
                .unwrap_or_default();
        let message = step.message.as_ref().map(|message| format!(": {}", visible(message))).unwrap_or_default();
        writeln!(out, "--- {} [{}{took}]{message}", visible(&prompt(step)), verdict(step.status, step.exit_code))?;
        let Some(lines) = step.output_lines else { continue };
        match output {
            Some(Ok(transcript)) => {
                let (shown, rest) = transcript.text.split_at(transcript.text.floor_char_boundary(max_bytes));
                max_bytes = if rest.is_empty() { max_bytes - shown.len() } else { 0 };
                shown.lines().try_for_each(|line| writeln!(out, "  {}", visible_lines(line)))?;
                if !rest.is_empty() {
                    writeln!(out, "[{} more line(s); `castellan history {}` has all]", rest.lines().count(), entry.id)?;
                }
            }
            Some(Err(state)) => writeln!(out, "[{state}]")?,
            None => writeln!(out, "[{lines} line(s) not shown]")?,
        }
    }
    write_repeats(out, repeats)
}

fn write_repeats(out: &mut impl Write, repeats: usize) -> io::Result<()> {
    if repeats > 0 { writeln!(out, "[tried {repeats} more time(s), with the same result]") } else { Ok(()) }
}
