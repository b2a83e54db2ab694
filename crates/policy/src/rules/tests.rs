//! Runs the rule files' own examples. Tests read the files from disk, so that editing one needs no rebuild.

use std::collections::HashSet;
use std::fs;

use super::*;
use crate::Classifier;

pub(super) fn on_disk() -> Vec<(&'static str, &'static str)> {
    let entries = fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/rules")).unwrap();
    let mut paths: Vec<_> = entries.map(|entry| entry.unwrap().path()).collect();
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "rules"));
    paths.sort();
    let load = |path: &std::path::PathBuf| {
        let name = path.file_name().unwrap().to_str().unwrap().to_owned();
        (&*name.leak(), &*fs::read_to_string(path).unwrap().leak())
    };
    paths.iter().map(load).collect()
}

#[test]
fn every_program_parses_once_and_keeps_to_its_examples() {
    let classifier = Classifier::default();
    let (mut problems, mut seen) = (Vec::new(), HashSet::new());
    for block in &INDEX.blocks {
        let name = block.names().next().unwrap_or_default();
        problems.extend(block.names().filter(|name| !seen.insert(*name)).map(|name| format!("{name}: defined twice")));
        problems.extend(block.node().as_ref().err().map(|problem| format!("{name}: {problem}")));
        if format::examples(block.text).next().is_none() {
            problems.push(format!("{name}: no example"));
        }
        for (expected, command) in format::examples(block.text) {
            let verdict = classifier.classify(&command);
            if verdict.risk != expected {
                problems.push(format!("{command:?}: expected {expected}, got {} ({})", verdict.risk, verdict.reason));
            }
        }
    }
    assert!(problems.is_empty(), "\n{}", problems.join("\n"));
    let examples: usize = INDEX.blocks.iter().map(|block| format::examples(block.text).count()).sum();
    eprintln!("{} programs, {examples} examples", seen.len());
}

#[test]
fn no_reason_reads_like_a_secret() {
    let (classifier, redactor) = (Classifier::default(), crate::redact::Redactor::default());
    let commands = INDEX.blocks.iter().flat_map(|block| format::examples(block.text));
    let reasons = commands.map(|(_, command)| classifier.classify(&command).reason);
    let shown = reasons.flat_map(|reason| [format!("Risk: [MODIFY] {reason} (rule a.b)"), reason]);
    let masked: HashSet<_> = shown.filter(|reason| redactor.redact(reason) != *reason).collect();
    assert!(masked.is_empty(), "{masked:#?}");
}

#[test]
fn embedded_families_start_with_a_program() {
    for (name, text) in embedded() {
        let first = text.lines().find(|line| !line.is_empty() && !line.starts_with('#'));
        assert!(first.is_some_and(|line| line.starts_with("program ")), "{name}");
    }
}

#[test]
fn mistakes_in_a_rule_are_named() {
    for (block, expected) in [
        ("program x = harmless: y", "unknown risk"),
        ("program x = read", "no reason"),
        ("program x = read: y\n  valeus -a", "unknown keyword"),
        ("program x = read: y\n  when arg=@devise = modify: z", "unknown class"),
        ("program x = read: y\n  when delete = modify: z", "not a term"),
        ("program x = read: y\nwhen -a = modify: z", "not indented"),
    ] {
        assert!(format::parse(block).unwrap_err().contains(expected), "{block}");
    }
}

#[test]
#[ignore = "prints verdicts for rules/check"]
fn explain() {
    for command in std::env::var("CASTELLAN_EXPLAIN").unwrap_or_default().lines() {
        let verdict = Classifier::default().classify(&command.replace('⏎', "\n"));
        eprintln!("{:<15} {command}    # {}: {}", verdict.risk.as_str(), verdict.rule_id, verdict.reason);
    }
}
