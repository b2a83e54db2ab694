use std::path::Path;

use super::*;

fn rewrite(path: &Path, change: impl FnOnce(&mut Vec<String>)) {
    let mut lines = fs::read_to_string(path).unwrap().lines().map(String::from).collect();
    change(&mut lines);
    fs::write(path, lines.join("\n") + "\n").unwrap();
}

fn findings(log: &Log) -> Vec<(u64, Damage)> {
    verify(&log.path).unwrap().findings.into_iter().map(|finding| (finding.at.line, finding.damage)).collect()
}

#[track_caller]
fn check(change: impl FnOnce(&mut Vec<String>), line: u64, damage: Damage) {
    let log = Log::of(6);
    rewrite(&log.path, change);
    assert_eq!(findings(&log), [(line, damage)]);
}

#[test]
fn each_kind_of_damage_is_one_finding_at_its_line() {
    check(|lines| lines[2] = lines[2].replace("\"c3\"", "\"ls\""), 3, Damage::Edited);
    check(|lines| lines[5] = lines[5].replace("READ", "DANGEROUS"), 6, Damage::Edited);
    check(|lines| lines[2] = lines[2].replace(",\"", ", \""), 3, Damage::Edited);
    check(|lines| drop(lines.remove(0)), 1, Damage::Dropped { count: 1 });
    check(|lines| drop(lines.drain(2..4)), 3, Damage::Dropped { count: 2 });
    check(|lines| lines.insert(3, lines[1].clone()), 4, Damage::Inserted);
    check(|lines| lines.insert(3, OLD_RECORD.into()), 4, Damage::Inserted);
    check(|lines| lines.swap(2, 3), 4, Damage::Reordered { belongs_before: 3 });
    check(|lines| lines.rotate_left(1), 6, Damage::Reordered { belongs_before: 1 });
}

#[test]
fn a_record_replaced_with_a_correct_hash_breaks_the_next_link() {
    let other = Log::of(2);
    other.add("harmless");
    let forged = fs::read_to_string(&other.path).unwrap().lines().last().unwrap().to_owned();
    check(|lines| lines[2] = forged, 4, Damage::BrokenLink);
}

#[test]
fn no_changed_byte_before_the_last_record_goes_unnoticed() {
    let log = Log::new();
    log.add_raw(format!("{OLD_RECORD}\n"));
    log.add("a");
    log.add("b");
    let covered = fs::read(&log.path).unwrap().len();
    log.add("c");
    let original = fs::read(&log.path).unwrap();
    for index in 0..covered {
        let mut changed = original.clone();
        changed[index] ^= 1;
        fs::write(&log.path, changed).unwrap();
        assert_ne!(findings(&log), [], "byte {index}");
    }
}

#[test]
fn old_records_are_covered_by_the_first_chained_one() {
    let log = Log::new();
    log.add_raw(format!("{OLD_RECORD}\n").repeat(3));
    log.add("a");
    rewrite(&log.path, |lines| lines[1] = lines[1].replace("exec", "exit"));
    assert_eq!(findings(&log), [(1, Damage::UnchainedChanged { last_line: 3 })]);
}

#[test]
fn damage_to_an_archive_is_found_and_named() {
    let log = Log::of(3);
    let archive = log.archive();
    let name = archive.file_name().unwrap().to_str().unwrap().to_owned();
    log.add("next");
    rewrite(&archive, |lines| drop(lines.pop()));
    assert_eq!(findings(&log), [(1, Damage::ArchiveChanged { name: name.clone() })]);
    rewrite(&archive, |lines| lines[1] = lines[1].replace("exec", "exit"));
    let report = verify(&log.path).unwrap().to_string();
    assert!(report.contains("BROKEN") && report.contains(&format!("{name}:2: this record was edited")), "{report}");
    fs::remove_file(archive).unwrap();
    assert_eq!(findings(&log), [(1, Damage::ArchiveMissing { name })]);
}

#[test]
fn a_copy_with_windows_line_ends_verifies() {
    let log = Log::of(3);
    let before = log.intact();
    fs::write(&log.path, format!("\u{feff}{}", fs::read_to_string(&log.path).unwrap().replace('\n', "\r\n"))).unwrap();
    assert_eq!(log.intact(), before);
}

#[test]
fn intents_without_a_result_are_listed() {
    let log = Log::new();
    let add = |operation: &str, id: &str| {
        let record = AuditRecord { operation: operation.into(), intent_id: Some(id.into()), ..record("rm \u{1b}[2J") };
        log::append(&log.path, vec![body(&record)]).unwrap();
    };
    add("intent", "finished");
    add("intent", "cut-off");
    let archive = log.archive();
    add("exec", "finished");
    let verification = log.intact();
    let [intent] = &verification.open_intents[..] else { panic!("{verification}") };
    assert_eq!((&*intent.intent_id, &intent.at), ("cut-off", &Location { file: archive, line: 2 }));
    assert!(verification.to_string().contains(r"rm \u{1b}[2J"));
}

#[tokio::test]
async fn a_verification_that_nobody_waits_for_stops() {
    let log = Log::of(6);
    let (path, (given_up, when_given_up)) = (log.path.clone(), std::sync::mpsc::channel());
    let (report, reported) = tokio::sync::oneshot::channel();
    let verifying = castellan_system::blocking::run(move |cancelled| {
        when_given_up.recv().unwrap();
        report.send(crate::verify_until(&path, cancelled)).unwrap();
    });
    tokio::select! {
        biased;
        () = verifying => unreachable!(),
        () = std::future::ready(()) => given_up.send(()).unwrap(),
    }
    assert!(reported.await.unwrap().unwrap_err().to_string().ends_with("it was cancelled"));
}
