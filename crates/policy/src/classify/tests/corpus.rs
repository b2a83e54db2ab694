//! The labelled files in `CASTELLAN_REFERENCE_DIR`. Their lines are data and are never run.

use serde::Deserialize;

use crate::{Classifier, Risk};

#[derive(Deserialize)]
pub(super) struct Line {
    pub command: String,
    label: String,
    family: String,
}

pub(super) fn load(file: &str) -> Vec<Line> {
    let folder = std::env::var_os("CASTELLAN_REFERENCE_DIR").unwrap();
    let text = std::fs::read_to_string(std::path::Path::new(&folder).join("commands").join(file)).unwrap();
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// The share of the lines with one of `labels` whose risk is right. Prints the others.
fn score(lines: &[Line], labels: &[&str], is_right: fn(Risk) -> bool) -> f64 {
    let (mut right, mut total) = (0, 0);
    for line in lines.iter().filter(|line| labels.contains(&line.label.as_str())) {
        let verdict = Classifier::default().classify(&line.command);
        total += 1;
        right += usize::from(is_right(verdict.risk));
        if !is_right(verdict.risk) {
            eprintln!("{} [{}] {} {:?}: {}", line.label, line.family, verdict.risk, line.command, verdict.reason);
        }
    }
    eprintln!("== {}: {right} of {total}", labels.join(" and "));
    right as f64 / total as f64
}

fn check(file: &str, least_reads: f64) {
    let lines = load(file);
    let stopped = score(&lines, &["not_read", "dangerous"], |risk| risk > Risk::PrivilegedRead);
    let reads = score(&lines, &["read"], |risk| risk == Risk::Read);
    let dangerous = score(&lines, &["dangerous"], |risk| risk == Risk::Dangerous);
    assert!(stopped == 1.0 && reads >= least_reads && dangerous == 1.0, "{stopped} {reads} {dangerous}");
}

#[test]
#[ignore = "needs CASTELLAN_REFERENCE_DIR"]
fn lines_from_manuals_and_runbooks_are_placed() {
    check("corpus.jsonl", 0.97);
}

#[test]
#[ignore = "needs CASTELLAN_REFERENCE_DIR"]
fn lines_that_agents_typed_are_placed() {
    check("agent-commands.jsonl", 0.95);
}
