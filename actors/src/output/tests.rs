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

fn never() -> impl Future {
    std::future::pending::<()>()
}

/// Lines of ten characters, so that any offset's text is known.
fn numbered(lines: std::ops::Range<u64>) -> String {
    lines.map(|number| format!("{number:07} 中\n")).collect()
}

fn expected(offset: u64, chars: u64) -> String {
    let lines = numbered(offset / 10..(offset + chars).div_ceil(10));
    lines.chars().skip((offset % 10) as usize).take(chars as usize).collect()
}

async fn fill(spool: &Spool, lines: u64, step: usize) -> OutputLog {
    let (mut writer, log) = spool.open(None);
    for piece in numbered(0..lines).as_bytes().chunks(step) {
        writer.push(piece);
    }
    written(spool).await;
    log
}

async fn written(spool: &Spool) {
    spool.disk.queued.subscribe().wait_for(|&queued| queued == 0).await.unwrap();
}

fn used_bytes(spool: &Spool) -> u64 {
    spool.disk.used.load(std::sync::atomic::Ordering::Relaxed)
}

async fn check_read(log: &OutputLog, since: u64, max_chars: usize) -> Chunk {
    let chunk = log.read(since, max_chars).await.unwrap();
    let start = since + chunk.dropped;
    assert!(chunk.text == expected(start, chunk.next - start), "wrong text at {since}");
    chunk
}

#[tokio::test]
async fn cleans_and_redacts_before_storing() {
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
    assert_eq!(log.read(0, 100).await.unwrap(), Chunk { text: text.to_owned(), next: 27, dropped: 0, more: false });
    assert_eq!(log.read(99, 100).await.unwrap(), Chunk { next: 27, ..Chunk::default() });
    let stats = log.stats();
    assert_eq!((stats.chars, stats.bytes, stats.lines, stats.masked, stats.flags.invalid_bytes), (27, 29, 4, 1, 1));
    assert_eq!(used_bytes(&spool), 0);
}

#[tokio::test]
async fn reads_any_offset_of_a_spooled_log() {
    let log = fill(&Spool::new(Redactor::default()), 60_000, 4001).await;
    for since in (0..600_000).step_by(54_611) {
        assert_eq!(check_read(&log, since, 70_000).await.next, (since + 70_000).min(600_000));
    }
    let capped = check_read(&log, 5, usize::MAX).await;
    assert_eq!((capped.next, capped.more), (5 + TAIL, true));
}

#[tokio::test]
async fn keeps_the_newest_text_however_it_was_cut() {
    let spool = spool(1 << 20, 1200);
    assert_eq!(fill(&spool, 100, 7).await.stats().first_kept, 0);
    let first_kept = fill(&spool, 1000, usize::MAX).await.stats().first_kept;
    assert!((9000..9300).contains(&first_kept));
    for step in [1, 13, 700] {
        let log = fill(&spool, 1000, step).await;
        let chunk = check_read(&log, 10, 5000).await;
        assert_eq!((chunk.dropped, chunk.next), (first_kept - 10, 10_000));
        assert!(log.excerpt().text == numbered(0..1000));
        assert_eq!(used_bytes(&spool), 600, "of four blocks, the two newest are in memory");
    }
}

#[tokio::test]
async fn finds_one_line_in_the_middle_of_a_large_output() {
    let (mut writer, log) = Spool::new(Redactor::default()).open(Some(grep("^0100000 ")));
    writer.push(numbered(0..200_000).as_bytes());
    let searched = log.search(0, grep("^0100000 "), never()).await.unwrap();
    let (found, next, dropped) = (searched.excerpt_within(usize::MAX), searched.next, searched.dropped);
    log.finish_excerpt(never()).await;
    assert_eq!(found.text, "[... 100000 lines omitted ...]\n0100000 中\n[... 99999 lines omitted ...]\n");
    assert_eq!((next, dropped), (2_000_000, 0));
    assert_eq!(found, log.excerpt());
}

#[tokio::test]
async fn past_the_total_cap_a_log_keeps_a_memory_tail_until_space_returns() {
    let spool = spool(1_000_000, 1 << 30);
    let first = fill(&spool, 50_000, 9000).await;
    let used = used_bytes(&spool);
    for lines in [60_000, 100_000] {
        let degraded = fill(&spool, lines, 9000).await;
        let chunk = check_read(&degraded, 0, usize::MAX).await;
        assert_eq!((chunk.dropped, chunk.next), (lines * 10 - TAIL, lines * 10));
        assert_eq!(degraded.search(0, grep("x"), never()).await.unwrap().dropped, lines * 10 - TAIL);
        assert_eq!(used_bytes(&spool), used);
    }
    let clone = first.clone();
    drop(first);
    assert_eq!(check_read(&clone, 0, 10).await.dropped, 0);
    drop(clone);
    assert_eq!(used_bytes(&spool), 0);
    assert_eq!(fill(&spool, 60_000, 9000).await.stats().first_kept, 0);
}

#[tokio::test]
async fn files_have_no_name_and_an_unusable_directory_only_shortens_the_log() {
    let directory = tempfile::tempdir().unwrap();
    let limits = SpoolLimits { directory: Some(directory.path().to_owned()), ..SpoolLimits::default() };
    let spool = Spool::with_limits(Redactor::default(), limits);
    let log = fill(&spool, 30_000, 9000).await;
    assert!(used_bytes(&spool) > 0);
    #[cfg(unix)]
    assert_eq!(std::fs::read_dir(&directory).unwrap().count(), 0);
    drop(log);

    directory.close().unwrap();
    assert_eq!(check_read(&fill(&spool, 30_000, 9000).await, 0, 10).await.dropped, 300_000 - TAIL);
}

#[tokio::test]
async fn a_reader_that_is_overtaken_never_gets_wrong_text() {
    let (mut writer, log) = spool(1 << 20, 2000).open(None);
    let writing =
        std::thread::spawn(move || (0..2000).for_each(|n| _ = writer.push(numbered(n * 20..n * 20 + 20).as_bytes())));
    while !log.stats().finished {
        check_read(&log, 0, 1500).await;
    }
    writing.join().unwrap();
    assert_eq!(check_read(&log, 0, 5000).await.next, 400_000);
}

#[tokio::test]
async fn waiters_wake_on_new_text_and_on_the_end() {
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

#[tokio::test]
async fn logs_that_share_the_file_and_reuse_its_slots_keep_their_own_text() {
    let spool = spool(1 << 20, 4000);
    let kept = fill(&spool, 300, 50).await;
    for _ in 0..3 {
        let (mut other, _) = spool.open(None);
        other.push_text(&"x".repeat(3500));
        let newer = fill(&spool, 310, 50).await;
        assert_eq!(check_read(&newer, 0, 5000).await.next, 3100);
    }
    assert_eq!(check_read(&kept, 0, 5000).await.next, 3000);
}

#[tokio::test]
async fn a_writer_is_told_to_wait_while_the_disk_is_behind_and_small_logs_are_not() {
    let spool = Spool::new(Redactor::default());
    let ((mut big, _), (mut small, _)) = (spool.open(None), spool.open(None));
    big.push_text(&numbered(0..20_000));
    small.push_text("hi\n");
    assert!(big.backlog().is_none());

    spool.disk.queued.send_modify(|queued| *queued += 100);
    assert!(small.backlog().is_none());
    let mut backlog = Box::pin(big.backlog().unwrap());
    assert!((&mut backlog).now_or_never().is_none());
    spool.disk.queued.send_modify(|queued| *queued -= 100);
    backlog.await;
}

#[tokio::test]
async fn a_pattern_sees_all_of_a_stream_that_is_far_longer_than_what_is_kept() {
    let (mut writer, log) = spool(1 << 20, 8000).open(Some(grep("000 ")));
    for hundred in 0..100 {
        writer.push_text(&numbered(hundred * 100..hundred * 100 + 100));
        if let Some(backlog) = writer.backlog() {
            backlog.await;
        }
    }
    log.finish_excerpt(never()).await;
    let report = log.excerpt().budget.unwrap();
    assert_eq!((report.lines_total, report.lines_matched, report.next_seq), (10_000, Some(10), None));
}

#[tokio::test]
async fn a_search_that_is_given_up_says_where_to_go_on() {
    let (mut writer, log) = Spool::new(Redactor::default()).open(Some(grep("1 ")));
    writer.push_text(&numbered(0..10));
    log.finish_excerpt(never()).await;
    writer.push_text(&numbered(10..20));
    let excerpt = log.excerpt();
    assert_eq!((excerpt.truncated, excerpt.total_chars, excerpt.omitted_chars), (true, 200, 190));
    assert_eq!(excerpt.budget.unwrap().next_seq, Some(100));

    assert_eq!(log.search(100, grep("1 "), async {}).await.unwrap().next, 100);
    let rest = log.search(100, grep("1 "), never()).await.unwrap();
    assert_eq!(rest.excerpt_within(100).text, "[... 1 line omitted ...]\n0000011 中\n[... 8 lines omitted ...]\n");
}

#[tokio::test]
async fn word_boundaries_hold_on_text_that_is_not_ascii() {
    let (mut writer, log) = Spool::new(Redactor::default()).open(None);
    writer.push_text("请求 12345ms\n请求12345ms\n请求 123456ms\n请求 1234ms\n");
    let found = log.search(0, grep(r"\b\w+\b.*(\b\d{5}ms|\bnever)+"), never()).await.unwrap();
    assert_eq!(found.excerpt_within(100).text, "请求 12345ms\n[... 3 lines omitted ...]\n");
}
