//! A proposed change in words: whole for a terminal, and cut to fit a dialog.
//!
//! Every line starts with words or a margin of ours, so no text from a host or the agent can pass for a heading.

use std::collections::HashMap;

use castellan_policy::Risk;

use super::change::{Deed, ShownChange, ShownHost, ShownStep};
use crate::styled::Style::{Heading, Plain, Warning};
use crate::styled::{Line, Style};

/// With the question and the notice of what is left out, it stays within a `fleet` result's 8,000 characters.
pub(super) const MAX_DIALOG_CHARS: usize = 6_000;
/// A part is not cut shorter than this. The last steps are left out instead.
const MIN_PART_CHARS: usize = 400;

pub(super) const MASKED_SYNTAX: &str = "WARNING: the masked text holds shell syntax, so more may run than is shown";

/// Lines that are cut together, from their end.
type Part = Vec<Line>;

pub(super) struct ChangeText {
    opening: Vec<Part>,
    steps: Vec<Part>,
    closing: Vec<Part>,
}

impl ChangeText {
    pub fn new(change: &ShownChange, risk: Option<Risk>) -> Self {
        let who = if change.undoes.is_some() { "Reason given" } else { "The agent's reason" };
        let reason = change.stated_reason.iter().map(|reason| Plain.line(format!("{who}: \"{reason}\""))).collect();
        let style = if risk == Some(Risk::Dangerous) { Warning } else { Plain };
        let risk = risk.map(|risk| format!("[{risk}] ")).unwrap_or_default();
        let risk = vec![style.line(format!("Risk: {risk}{}", change.risk_reason))];
        let check = change.check.iter().flat_map(|check| command("Check, on each host after its steps: ", check));
        let mut shown_diffs = HashMap::new();
        Self {
            opening: vec![reason, risk, warnings(change), hosts(change)],
            steps: change.steps.iter().flat_map(|one| step(change, one, &mut shown_diffs)).collect(),
            closing: vec![check.collect(), safety_nets(change)],
        }
    }

    pub fn whole(self) -> Vec<Line> {
        [self.opening, self.steps, self.closing].into_iter().flatten().flatten().collect()
    }

    /// Every part gets the same share of the room, so that one long diff cannot push a command out of sight.
    pub fn fitted(&self, how_to_see_all: &str) -> String {
        let [opening, steps, closing] = [&self.opening, &self.steps, &self.closing]
            .map(|parts| parts.iter().filter(|part| !part.is_empty()).map(|part| joined(part)).collect::<Vec<_>>());
        let fits = |share: usize, shown_steps: usize| {
            let mut parts = opening.iter().chain(&steps[..shown_steps]).chain(&closing);
            let take = |room: usize, part: &String| room.checked_sub(cut(part, share).0.chars().count() + 1);
            parts.try_fold(MAX_DIALOG_CHARS, take).is_some()
        };
        let shown_steps = largest(0, steps.len(), |count| fits(MIN_PART_CHARS, count));
        let share = largest(MIN_PART_CHARS, MAX_DIALOG_CHARS, |share| fits(share, shown_steps));

        let (shown, dropped) = steps.split_at(shown_steps);
        let dropped_chars: usize = dropped.iter().map(|part| part.chars().count()).sum();
        let mut parts: Vec<_> = opening.iter().chain(shown).map(|part| cut(part, share)).collect();
        if !dropped.is_empty() {
            parts.push((format!("[the rest of the steps is left out: {dropped_chars} characters]"), dropped_chars));
        }
        parts.extend(closing.iter().map(|part| cut(part, share)));
        let notice = match parts.iter().map(|(_, left_out)| left_out).sum::<usize>() {
            0 => None,
            left_out => Some(format!("NOT ALL IS SHOWN: {left_out} characters are left out. {how_to_see_all}")),
        };
        notice.into_iter().chain(parts.into_iter().map(|(text, _)| text)).collect::<Vec<_>>().join("\n")
    }
}

pub(super) fn joined(lines: &[Line]) -> String {
    lines.iter().map(|line| line.text.as_str()).collect::<Vec<_>>().join("\n")
}

/// The largest number in the range that `fits`, or else `least`.
fn largest(mut least: usize, mut most: usize, fits: impl Fn(usize) -> bool) -> usize {
    while least < most {
        let middle = (least + most).div_ceil(2);
        if fits(middle) { least = middle } else { most = middle - 1 }
    }
    least
}

/// At most `share` characters of `text` with a mark where it was cut, and how many are left out.
fn cut(text: &str, share: usize) -> (String, usize) {
    let Some((end, _)) = text.char_indices().nth(share) else { return (text.to_owned(), 0) };
    let end = text[..end].rfind('\n').filter(|line_end| *line_end > end / 2).unwrap_or(end);
    let left_out = text[end..].chars().count();
    (format!("{}\n  [{left_out} more characters are left out]", &text[..end]), left_out)
}

/// Such as "this change on 3 hosts".
pub(super) fn title(change: &ShownChange) -> String {
    let hosts = counted(change.hosts.len(), "host");
    match &change.undoes {
        Some(id) => format!("the undo of {id} on {hosts}"),
        None if change.is_download => format!("this download from {hosts}"),
        None => format!("this change on {hosts}"),
    }
}

fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

fn warnings(change: &ShownChange) -> Part {
    let mut lines = Vec::from_iter(change.masks_shell_syntax.then(|| Warning.line(MASKED_SYNTAX)));
    for ShownStep { number, deed, .. } in change.steps.iter().filter(|step| step.deed.has_no_undo()) {
        let line = Warning.line(match deed {
            Deed::Run { command, .. } => format!("NO UNDO for step {number}: {command}"),
            Deed::File { path, .. } => format!("NO UNDO for step {number}: an unmasked copy of {path} leaves the host"),
        });
        if lines.last() != Some(&line) {
            lines.push(line);
        }
    }
    lines
}

fn hosts(change: &ShownChange) -> Part {
    let shared = |value: fn(&ShownHost) -> &String| {
        change.hosts.first().map(value).filter(|first| change.hosts.iter().all(|host| value(host) == *first))
    };
    let (account, cwd) = (shared(|host| &host.account), shared(|host| &host.cwd));
    let describe = |host: &ShownHost| {
        let own_account = if account.is_none() { format!(", as {}", host.account) } else { String::new() };
        let own_cwd = if cwd.is_none() { format!(", in {}", host.cwd) } else { String::new() };
        format!("{}{own_account}{own_cwd}", host.label)
    };
    let mut lines = Vec::from_iter(account.map(|account| Plain.line(format!("Account: {account}"))));
    lines.extend(cwd.map(|cwd| Plain.line(format!("Directory: {cwd}"))));
    if let [only] = &change.hosts[..] {
        lines.insert(0, Plain.line(format!("Host: {}", only.label)));
        return lines;
    }
    lines.push(Plain.line(format!("Hosts: {}, in {}", change.hosts.len(), counted(change.waves.len(), "wave"))));
    let mut hosts = change.hosts.iter();
    for (size, number) in change.waves.iter().zip(1..) {
        let wave: Vec<String> = hosts.by_ref().take(*size).map(describe).collect();
        lines.push(Plain.line(format!("  Wave {number}: {}", wave.join("; "))));
    }
    lines
}

/// What is done, to which hosts, and the diff. Each can be long, so each is a part of its own.
///
/// `shown_diffs` says where each diff has been shown, so that none comes twice.
fn step(
    change: &ShownChange,
    ShownStep { number, hosts, deed }: &ShownStep,
    shown_diffs: &mut HashMap<usize, String>,
) -> [Part; 3] {
    let names: Vec<&str> = hosts.iter().filter_map(|index| Some(change.hosts.get(*index)?.name.as_str())).collect();
    let (place, host_list) = match (&names[..], change.hosts.len()) {
        (_, 1) => (String::new(), None),
        ([only], _) => (format!(", on {only}"), None),
        (_, all) if names.len() == all => (format!(", on all {all} hosts"), None),
        (_, all) => (format!(", on {} of {all} hosts", names.len()), Some(format!("  Hosts: {}", names.join(", ")))),
    };
    let (mut lines, mut diff_lines) = (Vec::new(), Vec::new());
    match deed {
        Deed::Run { command: text, undo, note, only_reads } => {
            lines.push(Heading.line(format!("Step {number}{place}: run")));
            lines.extend(command("  $ ", text));
            lines.extend(note.iter().map(|note| Plain.line(format!("  Note: {note}"))));
            match undo {
                Some(undo) => lines.extend(command("  Undo: ", undo)),
                None if *only_reads => lines.push(Plain.line("  It only reads")),
                None => lines.push(Warning.line("  NO UNDO")),
            }
        }
        Deed::File { action, path, link, details, diff, line_numbers_differ, validate } => {
            let is_kept = action == "keep";
            lines.push(Heading.line(format!("Step {number}{place}: {action} {path}")));
            lines.extend(is_kept.then(|| Plain.line("  It is as wanted already")));
            lines.extend(link.iter().map(|link| Plain.line(format!("  The link {link} leads there"))));
            lines.extend(details.iter().map(|detail| Plain.line(format!("  - {detail}"))));
            lines.extend(validate.iter().flat_map(|validate| command("  Validated first by: ", validate)));
            if let (true, Some(first)) = (line_numbers_differ, names.first()) {
                lines.push(Plain.line(format!("  The line numbers are those of {first}, and differ on other hosts")));
            }
            match diff {
                Some(index) if let Some(place) = shown_diffs.get(index) => {
                    lines.push(Plain.line(format!("  The diff is that of {place}, above")));
                }
                Some(index) => {
                    shown_diffs.insert(*index, format!("step {number} on {}", names.first().unwrap_or(&"")));
                    let diff = change.diffs.get(*index).into_iter().flat_map(|diff| diff.lines());
                    diff_lines.extend(diff.map(|line| Style::of_diff_line(line).line(format!("  | {line}"))));
                }
                None if is_kept || deed.has_no_undo() => {}
                None => lines.push(Plain.line("  The content is not shown: it is not text, or too large")),
            }
        }
    }
    [lines, host_list.into_iter().map(|list| Plain.line(list)).collect(), diff_lines]
}

/// A spelled-out line feed still ends a line, so that no command hides at the end of another.
fn command(label: &str, text: &str) -> Vec<Line> {
    let margins = std::iter::once(label).chain(std::iter::repeat("  > "));
    margins.zip(text.split_inclusive("<LF>")).map(|(margin, line)| Plain.line(format!("{margin}{line}"))).collect()
}

fn safety_nets(change: &ShownChange) -> Part {
    let has_undo_commands = change.steps.iter().any(|step| matches!(step.deed, Deed::Run { undo: Some(_), .. }));
    let on_failure = match change.rolls_back {
        _ if change.is_download => None,
        true if has_undo_commands => {
            Some("no further host starts, and every host touched gets its files back and runs the undo commands")
        }
        true => Some("no further host starts, and every host touched gets its files back"),
        false => Some("no further host starts, and nothing is rolled back"),
    };
    let timer = change.revert_after_seconds.map(|seconds| {
        format!("Each host reverts by itself after {seconds} s, unless Castellan can still log in to it")
    });
    on_failure.map(|what| format!("On failure: {what}")).into_iter().chain(timer).map(|text| Plain.line(text)).collect()
}
