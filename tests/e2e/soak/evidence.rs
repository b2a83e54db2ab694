//! Holds every claim against witnesses that do not depend on it: the hosts, the bastion and the audit log.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::io::{BufRead, BufReader};

use castellan_lab::AuditEntry;
use serde::Deserialize;

use super::claim::{Claim, Fate, tags};
use super::world::{ASSETS, DENIED, LOCAL, Server, World};

const EXAMPLES: usize = 5;

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Record {
    operation: String,
    target: Option<String>,
    command: Option<String>,
    conversation: Option<String>,
    delivery: Option<String>,
    exit_code: Option<i64>,
    intent_id: Option<String>,
}

/// What the witnesses say of one command on one host.
#[derive(Debug, Default)]
struct Seen {
    marks: usize,
    /// The lines that the bastion let through.
    submitted: Vec<String>,
    /// The audit's records of what became of it.
    records: Vec<Record>,
}

#[derive(Default)]
struct Findings(BTreeMap<&'static str, Vec<String>>);

impl Findings {
    fn check(&mut self, promise: &'static str, holds: bool, about: impl std::fmt::Debug) {
        if !holds {
            self.0.entry(promise).or_default().push(format!("{about:?}"));
        }
    }
}

pub async fn judge(world: World) {
    let (mut findings, claims) = (Findings::default(), world.claims.take());
    let mut seen: HashMap<(String, String), Seen> = HashMap::new();
    for host in ASSETS.into_iter().chain([LOCAL, DENIED]) {
        let marks = std::fs::read_to_string(world.home_on(host).join("marks")).unwrap_or_default();
        // A signal can end bash's `echo` between its word and its newline, and the next mark then follows directly.
        for mark in tags(&marks.replace("zzzz", "zz zz")) {
            seen.entry((mark.to_owned(), host.to_owned())).or_default().marks += 1;
        }
    }
    let World { server, daemon, home, lab, tally, .. } = world;
    let log = daemon.stop().await;
    for AuditEntry { asset, command, .. } in lab.audit().into_iter().filter(|entry| !entry.rejected) {
        if let Some(tag) = tags(&command).next() {
            seen.entry((tag.to_owned(), asset)).or_default().submitted.push(command.clone());
        }
    }
    let mut open_intents = HashSet::new();
    for line in BufReader::new(std::fs::File::open(home.path("data/audit.jsonl")).unwrap()).lines() {
        let record: Record = serde_json::from_str(&line.unwrap()).unwrap();
        match &record.intent_id {
            Some(id) if record.operation == "intent" => drop(open_intents.insert(id.clone())),
            Some(id) => drop(open_intents.remove(id)),
            None => {}
        }
        let tag = record.command.as_deref().and_then(|command| tags(command).next());
        if let (Some(tag), Some(target), Some(_)) = (tag, &record.target, &record.delivery) {
            seen.entry((tag.to_owned(), target.clone())).or_default().records.push(record);
        }
    }

    for claim in &claims {
        compare(claim, &seen.remove(&(claim.tag.clone(), claim.target.to_owned())).unwrap_or_default(), &mut findings);
    }
    for stray in seen.iter().filter(|(_, seen)| seen.marks + seen.submitted.len() > 0) {
        findings.check("the right host", false, stray);
    }
    findings.check("one gate", lab.entries().iter().all(|entry| entry.asset != DENIED), "the denied host was entered");
    check_keystrokes(&lab.typed(), &claims, &mut findings);
    findings.check("the audit matches", open_intents.is_empty(), ("intents without a result", open_intents));
    let verified = home.cli(&["audit", "verify"]).await;
    findings.check("the audit verifies", verified.status.success(), &verified);
    let panics: Vec<_> =
        log.lines().zip(log.lines().skip(1)).filter(|(line, _)| line.contains(" panicked at ")).collect();
    for panic in &panics {
        findings.check("no panic of its own", panic.1.contains("injected by a test"), panic);
    }

    tally.borrow().iter().for_each(|(what, times)| println!("{times:>8} {what}"));
    let (logins, channels, interrupts) = (lab.connections(), lab.typed().len(), lab.interrupts());
    println!("{logins} logins, {channels} channels, {interrupts} Ctrl+C, {} panics", panics.len());
    for (promise, breaches) in &findings.0 {
        println!("BROKEN {} times: {promise}", breaches.len());
        breaches.iter().take(EXAMPLES).for_each(|breach| println!("    {breach}"));
    }
    assert!(findings.0.is_empty(), "broken: {:?}", findings.0.keys());
    // A run in which nothing happened would have shown nothing.
    assert!(claims.iter().filter(|claim| claim.fate == Fate::Ran).count() * 3 > claims.len() && interrupts > 0);
    assert_eq!(log.contains("injected by a test"), server == Server::WithPanics);
}

fn compare(claim: &Claim, seen: &Seen, findings: &mut Findings) {
    let mut check = |promise, holds| findings.check(promise, holds, (claim, seen));
    let Seen { marks, submitted, records } = seen;
    let (has_a_bastion, happened) = (claim.target != LOCAL, marks + submitted.len() > 0);
    check("at most once", *marks <= 1 && submitted.len() <= 1);
    check("at most once: not_sent is true", claim.fate != Fate::NotSent || !happened);
    check("at most once: ran is true", claim.fate != Fate::Ran || !claim.leaves_a_mark() || *marks == 1);
    check("one gate", !claim.is_forbidden || !happened);
    let must_be_seen = has_a_bastion && (*marks > 0 || matches!(claim.fate, Fate::Ran | Fate::Sent));
    check("the bastion sees what runs", !must_be_seen || !submitted.is_empty());
    check("the bastion sees it verbatim", submitted.iter().all(|line| *line == claim.command));

    let must_be_audited = happened || claim.delivery.is_some();
    check("every run and refusal is audited once", records.len() == 1 || (records.is_empty() && !must_be_audited));
    for record in records {
        let agrees = record.conversation.as_ref() == Some(&claim.conversation)
            && (claim.delivery.is_none() || claim.delivery == record.delivery)
            && (claim.exit_code.is_none() || claim.exit_code == record.exit_code)
            && !(happened && record.delivery.as_deref() == Some("not_sent"));
        check("the audit matches", agrees);
    }
}

/// Reads the bytes that each channel received.
fn check_keystrokes(channels: &[Vec<u8>], claims: &[Claim], findings: &mut Findings) {
    let forbidden: HashSet<&str> = claims.iter().filter(|claim| claim.is_forbidden).map(|claim| &*claim.tag).collect();
    for typed in channels {
        let typed = String::from_utf8_lossy(typed);
        for tag in tags(&typed) {
            findings.check("one gate", !forbidden.contains(tag), ("a refused command was typed", tag));
        }
        // Between two Ctrl+C there must be another command.
        let pieces: Vec<&str> = typed.split('\x03').collect();
        for between in pieces.iter().take(pieces.len() - 1).skip(1) {
            findings.check("one Ctrl+C", tags(between).next().is_some(), between);
        }
    }
}
