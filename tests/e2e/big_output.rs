//! Output that is too long for a result: counted exactly, and kept for reading and searching.

use serde_json::json;

use crate::support::{Scene, eventually, merged, two_hosts, unguarded};

#[tokio::test]
async fn cut_output_is_counted_exactly_and_stays_readable() {
    let scene = Scene::start(two_hosts(), unguarded()).await;
    let whole: String = (1..=60_000).map(|number| format!("{number} 行\n")).collect();
    let total = whole.chars().count() as u64;
    let cut = scene.run("web-1", "seq 60000 | sed 's/$/ 行/'").await.ok();
    assert_eq!(
        (&cut["truncated"], &cut["totalChars"], &cut["totalLines"]),
        (&json!(true), &json!(total), &json!(60_000))
    );
    assert!(cut.output().chars().count() <= 16_000);

    let (head, rest) = cut.output().split_once("[... ").unwrap();
    let (marker, tail) = rest.split_once(" ...]\n").unwrap();
    let omitted = whole.strip_prefix(head).unwrap().strip_suffix(tail).unwrap();
    assert_eq!(marker, format!("{} characters, {} lines omitted", omitted.chars().count(), omitted.lines().count()));
    assert_eq!(cut["omittedChars"], omitted.chars().count());

    let (job, mut read_back) = (cut.string("jobId"), String::new());
    for more in [true, true, false] {
        let read = scene.read_job(job, json!({"maxChars": 200_000})).await.ok();
        assert_eq!(read["partial"], more);
        read_back.push_str(read.output());
    }
    assert!(read_back == whole);
    let last = scene.read_job(job, json!({"full": true})).await.ok();
    assert!(whole.ends_with(last.output()) && last["droppedChars"] == total - 262_144);

    let found = scene.read_job(job, json!({"budget": {"grep": {"pattern": "^30000 ", "context": 1}}})).await.ok();
    assert!(found.output().contains("\n29999 行\n30000 行\n30001 行\n"), "{}", found.text);
    assert_eq!(
        found["budget"]["stdout"],
        json!({"mode": "grep", "lines_total": 60_000, "lines_kept": 3, "lines_matched": 1})
    );
    assert_eq!(scene.exec("echo small").await.ok()["jobId"], json!(null));
}

#[tokio::test]
async fn one_line_in_the_middle_of_50_mb_is_found() {
    let scene = Scene::start(two_hosts(), merged(unguarded(), json!({"replyWithin": 0}))).await;
    let half = format!("yes {} | head -n 250000", "0123456789".repeat(10).split_off(1));
    let budget = json!({"grep": {"pattern": "needle"}});
    let command = format!("{half}; echo the needle; {half}");
    let arguments = json!({"target": "web-1", "command": command, "timeout": 600, "budget": budget, "confirm": true});
    let filtered = scene.call("run", arguments).await.ok();
    let searched = scene.read_job(filtered.string("jobId"), json!({"budget": budget})).await.ok();
    for result in [filtered, searched] {
        let shown: Vec<&str> = result.output().lines().collect();
        assert!(matches!(shown[..], [before, "the needle", after] if before.contains("250000") && before == after));
        assert_eq!(
            result["budget"]["stdout"],
            json!({"mode": "grep", "lines_total": 500_001, "lines_kept": 1, "lines_matched": 1})
        );
        assert_eq!((&result["totalChars"], &result["totalLines"]), (&json!(50_000_011), &json!(500_001)));
    }
}

/// A file without a name cannot be opened by others or left behind, however the server ends.
#[cfg(target_os = "linux")]
#[tokio::test]
async fn spooled_output_is_private_redacted_and_nameless() {
    use std::os::unix::fs::MetadataExt;

    let lab = two_hosts().start().await.unwrap();
    let mut home = crate::support::Home::with_lab(&lab, unguarded());
    let spool = home.path("tmp");
    std::fs::create_dir(&spool).unwrap();
    home.env.push(("TMPDIR".into(), spool.display().to_string()));
    let client = home.serve().await;
    let spooled = || -> Vec<_> {
        let open = std::fs::read_dir(format!("/proc/{}/fd", client.pid())).unwrap().map(|entry| entry.unwrap().path());
        open.filter(|path| std::fs::read_link(path).is_ok_and(|target| target.starts_with(&spool))).collect()
    };

    client.run("web-1", "seq 10000").await.ok();
    assert_eq!(spooled().len(), 0, "a small output stays in memory");
    client.exec("echo password=hunter22; seq 100000").await.ok();
    let holds_the_start = |file: &_| std::fs::read(file).is_ok_and(|bytes| bytes.starts_with(b"password=******\n1\n"));
    eventually("the redacted output in a file", || spooled().iter().any(holds_the_start)).await;
    let [file] = &spooled()[..] else { panic!("{:?}", spooled()) };
    let metadata = std::fs::metadata(file).unwrap();
    assert_eq!((metadata.mode() & 0o777, metadata.nlink()), (0o600, 0));
    assert_eq!(std::fs::read_dir(&spool).unwrap().count(), 0);

    // Its job is the oldest, and goes when 200 newer ones have finished.
    for _ in 0..200 {
        client.call("exec", json!({"command": "echo a; echo b", "budget": {"grep": {"pattern": "a"}}})).await.ok();
    }
    assert_eq!(client.call("jobs", json!({})).await["count"], 200);
    eventually("the file to be closed", || spooled().is_empty()).await;
}
