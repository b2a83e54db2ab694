use castellan_policy::redact::Redactor;
use castellan_terminal::output::{Budget, CompiledBudget, Grep, MAX_READ_CHARS};
use futures::FutureExt;

use super::*;

const TAIL: u64 = MAX_READ_CHARS as u64;

fn spool(total_bytes: u64, log_bytes: u64) -> Spool {
    Spool::with_limits(Redactor::default(), SpoolLimits { total_bytes, log_bytes, directory: None })
}

fn grep(pattern: &str) -> CompiledBudget {
    Budget { grep: Some(Grep { pattern: pattern.to_owned(), context: None }), ..Budget::default() }.compile().unwrap()
}

/// Lines of ten characters, so that any offset's text is known.
fn numbered(lines: std::ops::Range<u64>) -> String {
    lines.map(|number| format!("{number:07} 中\n")).collect()
}

fn expected(offset: u64, chars: u64) -> String {
    let lines = numbered(offset / 10..(offset + chars).div_ceil(10));
    lines.chars().skip((offset % 10) as usize).take(chars as usize).collect()
}

fn fill(spool: &Spool, lines: u64, step: usize) -> OutputLog {
    let (mut writer, log) = spool.open(None);
    for piece in numbered(0..lines).as_bytes().chunks(step) {
        writer.push(piece);
    }
    log
}

#[track_caller]
fn check_read(log: &OutputLog, since: u64, max_chars: usize) -> Chunk {
    let chunk = log.read(since, max_chars).unwrap();
    let start = since + chunk.dropped;
    assert!(chunk.text == expected(start, chunk.next - start), "wrong text at {since}");
    chunk
}

#[test]
fn cleans_and_redacts_before_storing() {
    let spool = Spool::new(Redactor::new(["hunter2".to_owned()]));
    let (mut writer, log) = spool.open(None);
    assert_eq!(writer.push(b"\xffa\r\nhun\x1b[1m"), "\u{fffd}a\n");
    assert_eq!(writer.settle(), "");
    assert_eq!(writer.pending(), "******");
    assert_eq!(writer.push(b"ter2\r\n"), "******\n");
    writer.push_text("[token=ours]\n");
    assert_eq!(writer.push(b"hunt"), "");
    assert_eq!(writer.finish(), "hunt");
    assert_eq!(writer.push(b"late"), "");

    let text = "\u{fffd}a\n******\n[token=ours]\nhunt";
    assert_eq!(log.excerpt().text, text);
    assert_eq!(log.read(0, 100).unwrap(), Chunk { text: text.to_owned(), next: 27, dropped: 0, more: false });
    assert_eq!(log.read(99, 100).unwrap(), Chunk { next: 27, ..Chunk::default() });
    let stats = log.stats();
    assert_eq!((stats.chars, stats.bytes, stats.lines, stats.masked, stats.flags.invalid_bytes), (27, 29, 4, 1, 1));
    assert_eq!(spool.used_bytes(), 0);
}

#[test]
fn reads_any_offset_of_a_spooled_log() {
    let log = fill(&Spool::new(Redactor::default()), 60_000, 4001);
    for since in (0..600_000).step_by(54_611) {
        assert_eq!(check_read(&log, since, 70_000).next, (since + 70_000).min(600_000));
    }
    let capped = check_read(&log, 5, usize::MAX);
    assert_eq!((capped.next, capped.more), (5 + TAIL, true));
}

#[test]
fn keeps_the_newest_text_however_it_was_cut() {
    let spool = spool(1 << 20, 1200);
    assert_eq!(fill(&spool, 100, 7).stats().first_kept, 0);
    let first_kept = fill(&spool, 1000, usize::MAX).stats().first_kept;
    assert!((9000..9300).contains(&first_kept));
    for step in [1, 13, 700] {
        let log = fill(&spool, 1000, step);
        let chunk = check_read(&log, 10, 5000);
        assert_eq!((chunk.dropped, chunk.next), (first_kept - 10, 10_000));
        assert!(log.excerpt().text == numbered(0..1000));
        assert_eq!(spool.used_bytes(), 1200);
    }
}

#[test]
fn finds_one_line_in_the_middle_of_a_large_output() {
    let (mut writer, log) = Spool::new(Redactor::default()).open(Some(grep("^0100000 ")));
    writer.push(numbered(0..200_000).as_bytes());
    let (found, next, dropped) = log.search(0, grep("^0100000 ")).unwrap();
    let found = found.excerpt();
    assert_eq!(found.text, "[... 100000 lines omitted ...]\n0100000 中\n[... 99999 lines omitted ...]\n");
    assert_eq!((next, dropped), (2_000_000, 0));
    assert_eq!(found, log.excerpt());
}

#[test]
fn past_the_total_cap_a_log_keeps_a_memory_tail_until_space_returns() {
    let spool = spool(1_000_000, 1 << 30);
    let first = fill(&spool, 50_000, 9000);
    let used = spool.used_bytes();
    for lines in [60_000, 100_000] {
        let degraded = fill(&spool, lines, 9000);
        let chunk = check_read(&degraded, 0, usize::MAX);
        assert_eq!((chunk.dropped, chunk.next), (lines * 10 - TAIL, lines * 10));
        assert_eq!(degraded.search(0, grep("x")).unwrap().2, lines * 10 - TAIL);
        assert_eq!(spool.used_bytes(), used);
    }
    let clone = first.clone();
    drop(first);
    assert_eq!(check_read(&clone, 0, 10).dropped, 0);
    drop(clone);
    assert_eq!(spool.used_bytes(), 0);
    assert_eq!(fill(&spool, 60_000, 9000).stats().first_kept, 0);
}

#[test]
fn files_have_no_name_and_an_unusable_directory_only_shortens_the_log() {
    let directory = tempfile::tempdir().unwrap();
    let limits = SpoolLimits { directory: Some(directory.path().to_owned()), ..SpoolLimits::default() };
    let spool = Spool::with_limits(Redactor::default(), limits);
    let log = fill(&spool, 30_000, 9000);
    assert!(spool.used_bytes() > 0);
    #[cfg(unix)]
    assert_eq!(std::fs::read_dir(&directory).unwrap().count(), 0);
    drop(log);

    directory.close().unwrap();
    assert_eq!(check_read(&fill(&spool, 30_000, 9000), 0, 10).dropped, 300_000 - TAIL);
}

#[test]
fn a_reader_that_is_overtaken_never_gets_wrong_text() {
    let (mut writer, log) = spool(1 << 20, 2000).open(None);
    let writing =
        std::thread::spawn(move || (0..2000).for_each(|n| _ = writer.push(numbered(n * 20..n * 20 + 20).as_bytes())));
    while !log.stats().finished {
        check_read(&log, 0, 1500);
    }
    writing.join().unwrap();
    assert_eq!(check_read(&log, 0, 5000).next, 400_000);
}

#[test]
fn waiters_wake_on_new_text_and_on_the_end() {
    let (mut writer, log) = Spool::new(Redactor::default()).open(None);
    let (mut grown, mut ended) = (Box::pin(log.changed(2)), Box::pin(log.changed(100)));
    writer.push(b"1\n");
    assert!((&mut grown).now_or_never().is_none());
    writer.push(b"3");
    writer.settle();
    assert!(grown.now_or_never().is_some());
    assert!((&mut ended).now_or_never().is_none());
    drop(writer);
    assert!(ended.now_or_never().is_some());
}
