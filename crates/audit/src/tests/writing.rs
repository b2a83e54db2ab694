use std::io;

use castellan_policy::{Risk, Verdict};
use sha2::{Digest, Sha256};

use super::*;

#[test]
fn a_line_has_the_documented_fields_order_and_hash() {
    let log = Log::new();
    let verdict = Verdict { risk: Risk::Modify, rule_id: "rm".into(), reason: "removes".into(), hint: None };
    let full = AuditRecord {
        verdict: Some(verdict),
        classifier_version: Some(4),
        approval_result: ApprovalResult::Approved,
        batch_index: Some(0),
        account: Some("root".into()),
        ..record("rm  \"日志\"\nx")
    };
    log::append(&log.path, vec![body(&full)]).unwrap();
    let covered = [
        r#"{"timestamp":"1970-01-01T00:00:00.000Z","operation":"exec","gateway":"","target":null,"hostname":null,"#,
        r#""command":"rm  \"日志\"\nx","redactedCommand":"rm  \"日志\"\nx","#,
        r#""normalizedRedactedCommand":"rm \"日志\" x","actor":"AGENT","risk":"MODIFY","riskReason":"removes","#,
        r#""riskRuleId":"rm","riskConfidence":"HIGH","classifierVersion":4,"normalizedCommand":"rm \"日志\" x","#,
        r#""approvalRequired":false,"approvalResult":"approved","sequence":1,"batchIndex":0,"permissionMode":"","#,
        r#""result":"","exitCode":null,"durationMs":null,"account":"root","formatVersion":1,"position":1,"#,
        &format!(r#""prevHash":"{}""#, "0".repeat(64)),
    ]
    .concat();
    let hash = hex::encode(Sha256::digest(&covered));
    assert_eq!(fs::read_to_string(&log.path).unwrap(), format!("{covered},\"hash\":\"{hash}\"}}\n"));
    assert_eq!(log.intact().head, Some(hash));
}

#[cfg(unix)]
#[test]
fn files_are_private() {
    use std::os::unix::fs::PermissionsExt;
    let log = Log::of(1);
    for path in [&log.archive(), &log.path, log.path.parent().unwrap()] {
        assert_eq!(fs::metadata(path).unwrap().permissions().mode() & 0o077, 0, "{}", path.display());
    }
}

#[test]
fn a_disk_that_fills_at_any_byte_leaves_a_valid_chain_and_a_true_count() {
    let log = Log::of(1);
    let before = fs::read(&log.path).unwrap();
    for space in 0..=2 * before.len() {
        fs::write(&log.path, &before).unwrap();
        let mut left = space;
        let write = |mut file: &fs::File, bytes: &[u8]| match left.min(bytes.len()) {
            0 => Err(io::ErrorKind::StorageFull.into()),
            length => file.write(&bytes[..length]).inspect(|written| left -= written),
        };
        let appended = log::append_with(&log.path, vec![body(&record("c2")), body(&record("c3"))], write).unwrap();
        assert_eq!(appended.error.is_some(), space < 2 * before.len());
        log.add("later");
        let records = 2 + appended.written as u64;
        assert_eq!((log.intact().records, tail(&log.path, 0, None).unwrap().total), (records, Some(records)));
    }
}

#[test]
fn the_chain_runs_through_old_records_torn_lines_and_archives() {
    let log = Log::new();
    log.add_raw(format!("\u{feff}{OLD_RECORD}\r\n\n{OLD_RECORD}"));
    log.archive();
    log.add_raw(format!("{OLD_RECORD}\n"));
    log.add("a");
    log.add_raw(b"{\"timestamp\":\"\xE6\x97");
    log.add("b");
    log.add_raw(format!("{OLD_RECORD}\n"));
    log.archive();
    assert_eq!(log.intact().uncovered, 1);
    assert_eq!(log::archive(&log.path).unwrap(), Archived::default());
    log.add("c");
    let Verification { records, unchained, torn, uncovered, files, .. } = log.intact();
    assert_eq!((records, unchained, torn, uncovered, files.len()), (7, 4, 1, 0, 3));
}

#[test]
fn an_archive_sorts_last_even_if_the_clock_went_back() {
    let log = Log::of(1);
    fs::rename(&log.path, log.path.with_file_name("audit.jsonl.2999-01-01T00-00-00-999Z.jsonl")).unwrap();
    log.add("next");
    assert!(log.archive().ends_with("audit.2999-01-01T00-00-01-000Z.jsonl"));
    assert_eq!(log.intact().records, 2);
}

#[test]
fn huge_commands_are_cut_and_huge_lines_are_passed_over() {
    let log = Log::new();
    log.add(&"\u{1}".repeat(300_000));
    log.add_raw(vec![b'x'; lines::MAX_LINE + 70_000]);
    log.add("after");
    let records = tail(&log.path, 9, None).unwrap().records;
    assert!(commands(&records)[0].ends_with(" [37856 more bytes not recorded]"));
    assert_eq!((records.len(), log.intact().torn), (2, 1));
}
