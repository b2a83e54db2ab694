use std::io::{Seek, SeekFrom};

use super::*;

#[test]
fn tail_gives_the_last_matches_oldest_first() {
    let log = Log::of(300);
    log.add("cat /srv/Ärger");
    log.add_raw(format!("\n{OLD_RECORD}\n{{\"torn"));
    let all = tail(&log.path, 3, None).unwrap();
    assert_eq!((commands(&all.records), all.total), (vec!["c300", "cat /srv/Ärger", "old"], Some(302)));
    assert_eq!(commands(&tail(&log.path, 2, Some("\"C1")).unwrap().records), ["c198", "c199"]);
    assert_eq!(commands(&tail(&log.path, 9, Some("äRGER")).unwrap().records), ["cat /srv/Ärger"]);
    // Four hex digits, which some of the hashes would contain.
    assert_eq!(commands(&tail(&log.path, 9, Some("c257")).unwrap().records), ["c257"]);
    assert_eq!(tail(Log::new().path, 9, None).unwrap(), Tail { total: Some(0), ..Tail::default() });
}

#[test]
fn only_the_end_of_a_huge_file_is_read() {
    let log = Log::of(1);
    // A sparse stretch with a line end each megabyte stands in for years of records.
    let first = fs::read(&log.path).unwrap();
    let mut file = fs::OpenOptions::new().write(true).open(&log.path).unwrap();
    for megabyte in 1..=40 {
        file.seek(SeekFrom::Start(megabyte << 20)).unwrap();
        file.write_all(b"\n").unwrap();
    }
    assert_eq!(tail(&log.path, 0, None).unwrap().total, None);
    log.add_raw(first);
    log.add("last");
    let last = tail(&log.path, 1, None).unwrap();
    assert_eq!((commands(&last.records), last.total, last.stopped_early), (vec!["last"], Some(2), false));

    let search = page(&log.path, Cursor::Newest, 9, Some("\"c1\"")).unwrap();
    assert_eq!((search.records.len(), search.stopped_early), (1, true));
    let rest = page(&log.path, Cursor::Before(search.before.unwrap()), 9, Some("\"c1\"")).unwrap();
    assert_eq!((rest.records.len(), rest.stopped_early, rest.before), (1, false, None));
}

#[test]
fn paging_either_way_visits_every_record_once() {
    let log = Log::of(200);
    let all = tail(&log.path, 999, None).unwrap().records;
    assert_eq!(all.len(), 200);
    let (mut backwards, mut cursor) = (Vec::new(), Some(Cursor::Newest));
    while let Some(at) = cursor {
        let page = page(&log.path, at, 7, None).unwrap();
        cursor = page.before.map(Cursor::Before);
        backwards.splice(..0, page.records);
    }
    let (mut forwards, mut after) = (Vec::new(), 0);
    for _ in 0..40 {
        let page = page(&log.path, Cursor::After(after), 7, None).unwrap();
        after = page.after;
        forwards.extend(page.records);
    }
    assert!(backwards == all && forwards == all);
}

#[test]
fn following_waits_for_a_half_written_line_and_notices_archiving() {
    let log = Log::of(2);
    let (first_half, second_half) = OLD_RECORD.split_at(20);
    log.add_raw(first_half);
    let after = page(&log.path, Cursor::Newest, 9, None).unwrap().after;
    assert_eq!(page(&log.path, Cursor::After(after), 9, None).unwrap().after, after);
    log.add_raw(format!("{second_half}\n"));
    let next = page(&log.path, Cursor::After(after), 9, None).unwrap();
    assert_eq!((commands(&next.records), next.restarted), (vec!["old"], false));
    log.archive();
    log.add("fresh");
    let fresh = page(&log.path, Cursor::After(next.after), 9, None).unwrap();
    assert_eq!((commands(&fresh.records), fresh.restarted), (vec!["fresh"], true));
}

#[test]
#[ignore = "needs CASTELLAN_REFERENCE_DIR"]
fn the_reference_log_loads_and_is_continued_in_its_field_order() {
    let reference = std::env::var_os("CASTELLAN_REFERENCE_DIR").unwrap();
    let log = Log::new();
    log.add_raw(fs::read(PathBuf::from(reference).join("jumpserver-samples/audit.jsonl")).unwrap());
    log.add("uptime");
    let Tail { records, total, .. } = tail(&log.path, 99, None).unwrap();
    assert_eq!((records.len(), total, log.intact().unchained), (16, Some(16), 15));
    let keys = |record: &Value| record.as_object().unwrap().keys().cloned().collect::<Vec<_>>();
    assert!(keys(&records[15]).starts_with(&keys(&records[0])));
}

#[test]
fn known_and_unknown_operations_and_results_come_back_as_they_were_written() {
    let log = Log::new();
    let written = [("job-stop", "DENIED"), ("read_log", "COMPLETED"), ("Exec", "denied")];
    for (operation, result) in written {
        let record = AuditRecord { operation: operation.into(), result: result.into(), ..record("c") };
        log::append(&log.path, vec![body(&record)]).unwrap();
    }
    let records = tail(&log.path, 9, None).unwrap().records;
    assert_eq!(log.intact().records, 3);
    for (record, (operation, result)) in records.iter().zip(written) {
        assert!(record["operation"] == operation && record["result"] == result, "{record}");
    }
    let read: Vec<_> = records.iter().map(|record| (AuditOperation::of(record), AuditResult::of(record))).collect();
    let expected = [
        (AuditOperation::JobStop, AuditResult::NotApproved),
        (AuditOperation::Other("read_log".into()), AuditResult::Other("COMPLETED".into())),
        (AuditOperation::Other("Exec".into()), AuditResult::Denied),
    ];
    assert_eq!(read, expected);
}
