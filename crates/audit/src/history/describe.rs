//! From a request's records to its entry.

use std::collections::{HashMap, HashSet};

use castellan_policy::Risk;
use jiff::Timestamp;

use super::fields::Fields;
use super::hosts::Hosts;
use super::progress::{ByHost, Outline, Placed};
use super::row::{Part, Row, Tables, flag, format_id};
use super::{Entry, EntryApproval, EntryHost, EntryKind, EntryStatus, EntryStep, StepRole};
use crate::{AuditOperation, AuditRecord};

/// Of a batch, in `what`. Its steps have them all.
const MAX_NAMED_COMMANDS: usize = 10;

type Record<'a> = (Placed<'a>, Fields);

/// The entry that the log will give for these records, each with the time at which it was written.
pub fn entry_of(records: &[(Timestamp, AuditRecord)]) -> Entry {
    let mut tables = Tables::default();
    let (rows, fields): (Vec<Row>, Vec<Fields>) = records
        .iter()
        .map(|(at, record)| {
            let line = [&record.body(*at, 0)[..], b"}"].concat();
            let fields = Fields::parse(&line).unwrap_or_default();
            (Row::of(&line, Some(&fields), 0, &mut tables), fields)
        })
        .unzip();
    let hosts = Hosts::resolve(&[&tables]);
    let placed = rows.iter().map(|row| Placed { row, tables: &tables, file: 0, hosts: hosts.of(0, row.hosts) });
    describe(
        &Vec::from_iter(placed.zip(fields)),
        &hosts,
        |placed| Some(placed.row.status),
        Timestamp::now().as_millisecond(),
    )
}

pub(super) fn describe(
    records: &[Record<'_>],
    hosts: &Hosts,
    scope: impl Fn(&Placed<'_>) -> Option<EntryStatus>,
    now: i64,
) -> Entry {
    let (rows, all) = (|| records.iter().map(|(placed, _)| *placed), || records.iter().map(|(_, fields)| fields));
    let first = |field: fn(&Fields) -> Option<&str>| all().find_map(field).map(str::to_owned);
    let outline = Outline::of(rows(), &scope);
    let status = outline.progress.status(now);
    let in_scope = || records.iter().filter(|(placed, _)| placed.hosts.is_empty() || scope(placed).is_some());
    // The record that the entry has its status from.
    let cause = in_scope().rev().find(|(Placed { row, .. }, _)| match row.part {
        Part::Ending => row.status == status && !row.has(flag::IN_CHANGE | flag::IS_ANSWER),
        Part::Verdict => status.is_failure() || row.status == status,
        _ => row.status == status,
    });
    let cause = cause.map(|(_, fields)| fields);
    let outcomes =
        all().flat_map(|fields| &fields.hosts).filter_map(|host| Some((&*host.name, host.outcome.as_ref()?)));
    let (outcomes, mut by_host) = (HashMap::<_, _>::from_iter(outcomes), ByHost::default());
    let entry_hosts = by_host.of(rows()).iter().map(|(mention, progress)| EntryHost {
        name: hosts.name(mention).to_owned(),
        address: Some(mention.address.clone()).filter(|address| !address.is_empty()),
        status: progress.status(now),
        outcome: outcomes.get(hosts.name(mention)).map(|outcome| (*outcome).clone()),
    });
    let mut entry_hosts = Vec::from_iter(entry_hosts);
    entry_hosts.sort_by(|one, other| one.name.cmp(&other.name));
    let by_person =
        all().next().is_some_and(|fields| fields.is_by_person() && fields.operation != AuditOperation::Approval);
    let steps = steps(records, hosts, outline.kind, status);
    Entry {
        id: format_id(rows().next().map_or(0, |placed| placed.row.id)),
        started_at: time(outline.began),
        duration_ms: outline.ended.abs_diff(outline.began),
        kind: outline.kind,
        operation: outline.operation.to_owned(),
        tool: first(|fields| fields.tool.as_deref()),
        by_person,
        person: first(|fields| fields.decided_by.as_deref()).filter(|_| by_person),
        conversation: outline.conversation.cloned(),
        what: what(records, outline.kind),
        reason: first(|fields| fields.reason.as_deref()),
        hosts: entry_hosts,
        accounts: distinct(all().filter_map(|fields| fields.account.as_deref())),
        users: distinct(all().filter_map(user)),
        risk: outline.risk,
        is_change: outline.progress.is_change(),
        status,
        exit_code: cause.and_then(|fields| fields.exit_code),
        error_code: cause.and_then(|fields| fields.error_code.clone()),
        message: cause.and_then(|fields| fields.refusal_reason.clone()),
        approval: approval(in_scope().collect()),
        stopped_by: first(|fields| fields.stopped_by.as_deref()),
        change_id: records
            .iter()
            .find(|(placed, _)| has_begun_change(*placed))
            .and_then(|(_, fields)| fields.batch_id.clone()),
        undoes: first(|fields| fields.undoes.as_deref()),
        job_id: first(|fields| fields.task_id.as_deref()),
        damage: rows().find_map(|placed| placed.row.damage),
        step_count: steps.len(),
        steps,
        match_count: 0,
        matches: Vec::new(),
    }
}

/// A change that was only planned has nothing to take back.
fn has_begun_change(Placed { row, .. }: Placed<'_>) -> bool {
    row.has(flag::IN_CHANGE) && (row.part == Part::Verdict || (row.part == Part::Intent && row.risk() >= Risk::Unknown))
}

fn time(millis: i64) -> Timestamp {
    Timestamp::from_millisecond(millis).unwrap_or_default()
}

fn user(fields: &Fields) -> Option<&str> {
    [&fields.user, &fields.run_as, &fields.account].into_iter().find_map(Option::as_deref)
}

fn distinct<'a>(texts: impl Iterator<Item = &'a str>) -> Vec<String> {
    let mut seen = HashSet::new();
    texts.filter(|text| !text.is_empty() && seen.insert(*text)).map(str::to_owned).collect()
}

fn what(records: &[Record<'_>], kind: EntryKind) -> String {
    let of_kind = || {
        records
            .iter()
            .map(|(_, fields)| fields)
            .filter(|fields| kind == EntryKind::Session || !fields.is_housekeeping())
    };
    let summary =
        of_kind().find(|fields| matches!(fields.operation, AuditOperation::ChangePlan | AuditOperation::Change));
    if let Some(text) =
        summary.and_then(Fields::command).or_else(|| of_kind().find_map(|fields| fields.asked.as_deref()))
    {
        return text.to_owned();
    }
    let mut commands = distinct(of_kind().filter(|fields| !fields.is_internal()).filter_map(Fields::command));
    if commands.is_empty() && kind != EntryKind::Survey {
        commands = distinct(of_kind().filter_map(Fields::command).take(1));
    }
    if commands.len() > MAX_NAMED_COMMANDS {
        let more = commands.split_off(MAX_NAMED_COMMANDS).len();
        commands.push(format!("[and {more} more]"));
    }
    commands.join("\n")
}

/// An approval that was used outranks any later answer, so that nothing seems to have run against a no.
fn approval(mut records: Vec<&Record<'_>>) -> Option<EntryApproval> {
    records.retain(|(placed, _)| placed.row.part == Part::No || placed.row.has(flag::APPROVED));
    let is_used = records.iter().any(|(placed, _)| !matches!(placed.row.part, Part::Yes | Part::No));
    let approved = is_used || records.last()?.0.row.part != Part::No;
    let alike = records.iter().filter(|(placed, _)| approved != (placed.row.part == Part::No));
    let alike = Vec::from_iter(alike.map(|(_, fields)| fields));
    let all = |field: fn(&Fields) -> &Option<String>, separator| {
        Some(distinct(alike.iter().filter_map(|fields| field(fields).as_deref())).join(separator))
            .filter(|all| !all.is_empty())
    };
    Some(EntryApproval {
        approved,
        person: all(|fields| &fields.decided_by, ", "),
        via: all(|fields| &fields.approved_by, ", "),
        comment: all(|fields| &fields.comment, "; "),
        grant_id: all(|fields| &fields.grant_id, ", "),
    })
}

/// Going backwards, so that a record which a later one has overtaken is left out.
fn steps(records: &[Record<'_>], hosts: &Hosts, kind: EntryKind, status: EntryStatus) -> Vec<EntryStep> {
    let (mut ended_ids, mut later, mut steps) = (HashSet::new(), HashSet::new(), Vec::new());
    for (number, (Placed { row, tables, hosts: mentions, .. }, fields)) in records.iter().enumerate().rev() {
        let host = if let [only] = mentions { Some(hosts.name(only)) } else { None };
        let ids = || [&fields.intent_id, &fields.task_id].into_iter().flatten();
        let is_new = later.insert((host, fields.command()));
        let is_step = match row.part {
            Part::Intent | Part::JobStart => !ids().any(|id| ended_ids.contains(id)),
            Part::Ask | Part::No => is_new && kind != EntryKind::Change && status != EntryStatus::Ok,
            Part::Yes | Part::Verdict => false,
            Part::Plan => row.has(flag::HAS_OUTPUT),
            Part::Ending => kind == EntryKind::Session || !fields.is_housekeeping() || row.status != EntryStatus::Ok,
        };
        ended_ids.extend(ids());
        if !is_step {
            continue;
        }
        // jumpserver-mcp wrote a job's command only at its start.
        let of_start = || records.iter().find(|(placed, _)| placed.row.part == Part::JobStart)?.1.command();
        let not_kept = fields.output_error.as_ref().map(|why| format!("its output was not kept: {why}"));
        steps.push(EntryStep {
            step: number,
            role: match row.part {
                Part::Plan => StepRole::Diff,
                _ if fields.is_internal() => StepRole::Internal,
                _ => StepRole::Command,
            },
            host: host.map(str::to_owned),
            user: user(fields).map(str::to_owned),
            approver: tables.words.get(row.approver).cloned(),
            cwd: fields.cwd.clone(),
            command: fields
                .command()
                .or_else(|| row.has(flag::ENDS_JOB).then(of_start)?)
                .unwrap_or_default()
                .to_owned(),
            status: if row.status == EntryStatus::Waiting && status != row.status {
                EntryStatus::Unapproved
            } else {
                row.status
            },
            exit_code: fields.exit_code,
            error_code: fields.error_code.clone(),
            message: fields.refusal_reason.clone().or(not_kept),
            started_at: time(row.began()),
            duration_ms: fields.duration_ms(),
            output_lines: fields.output.as_ref().map(|output| output.lines),
        });
    }
    steps.reverse();
    steps
}
