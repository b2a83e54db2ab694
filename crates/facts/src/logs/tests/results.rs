use serde_json::json;

use super::{ask, body};
use crate::logs::{HostLogs, Query};
use crate::{ErrorInfo, Host, Ran, Script};

const APP: &str = "/var/log/app.log";

fn says(output: &str) -> Ran {
    Ran { output: output.to_owned(), exit_code: Some(0), ..Ran::default() }
}

fn listing(now: i64) -> Ran {
    says(&format!("now {now} +0000\npath {APP}\nkind regular file\nfile 0,1706700000,9,{APP}\n"))
}

fn host(query: &Query, name: &str, answers: Vec<Ran>) -> Host<HostLogs> {
    let mut script = query.script();
    for answer in answers {
        script.next().unwrap();
        script.record(answer, &|| false);
    }
    Host { target: name.to_owned(), hostname: None, result: Ok(script.finish()) }
}

fn host_with(query: &Query, name: &str, output: &str) -> Host<HostLogs> {
    host(query, name, vec![listing(query.now.as_second()), says(output)])
}

fn down(name: &str, message: &str) -> Host<HostLogs> {
    Host { target: name.to_owned(), hostname: None, result: Err(ErrorInfo::new("TIMEOUT", message)) }
}

#[test]
fn the_text_keeps_its_limit_and_counts_what_it_leaves_out() {
    let query = ask(&[APP]).query();
    let speaking = (0..300).map(|number| {
        let line = |second: u8| format!("0:2024-01-31 09:14:0{second} 请求 {number}.{second}\n");
        host_with(&query, &format!("web-{number}"), &(line(1) + &line(2) + "0=2 2\n"))
    });
    let failing = (0..700).map(|number| down(&format!("db-{number}"), &format!("no answer in {} s", number % 350)));
    let merged = query.merge(speaking.chain(failing).collect());
    assert_eq!(merged.whole().matches("请求").count(), 600);
    assert_eq!(merged.text(usize::MAX), merged.whole());
    for limit in [1_000, 8_000, 20_000] {
        let text = merged.text(limit);
        assert!((limit - 200..=limit).contains(&text.chars().count()), "{text}");
        assert!(text.starts_with("!! db-0, db-350: ") && text.ends_with("09:14:02 web-299| 请求 299.2\n"), "{text}");
        assert!(text.contains("\n600 entries from 300 of 1000 hosts"), "{text}");
        assert!(text.contains(&format!("\n… {} older entries are not shown\n", 600 - text.matches("请求").count())));
        assert!(text.contains(&format!("\n… {} more problems and notes\n", 350 - text.matches("!! ").count())));
    }
    (0..300).step_by(37).for_each(|limit| assert!(merged.text(limit).chars().count() <= limit));
}

#[test]
fn a_long_trace_keeps_its_start_and_end() {
    let query = ask(&[APP]).query();
    let frames = String::from_iter((1..=150).map(|frame| format!("0: at shop.Frame{frame}\n")));
    let output = format!("0:2024-01-31 09:14:00 {}\n{frames}0=1 1\n", "x".repeat(5_000));
    let text = query.merge(vec![host_with(&query, "web", &output)]).text(2_000);
    let hidden = 150 - text.matches("shop.Frame").count();
    for expected in [" chars)…\n   at shop.Frame1\n", &format!("\n  … {hidden} more lines\n"), "shop.Frame150\n"] {
        assert!(text.contains(expected), "{text}");
    }
}

#[test]
fn the_data_has_each_host_in_order_and_the_newest_entries() {
    let query = ask(&[APP]).query();
    let output = "0:2024-01-31 09:14:00 one\n0:2024-01-31 09:14:01.5 two\n0: at a\n0=5 2\n";
    let merged = query.merge(vec![down("db", "no answer"), host_with(&query, "web", output)]);
    let entry = json!({"time": "2024-01-31T09:14:01.5Z", "source": APP, "text": "2024-01-31 09:14:01.5 two\n at a"});
    assert_eq!(
        json!(merged.data(150)),
        json!([
            {"host": "db", "ok": false, "code": "TIMEOUT", "message": "no answer", "problems": [], "entries": [],
             "omittedEntries": 0, "untimedLines": 0},
            {"host": "web", "ok": true, "problems": [], "entries": [entry], "omittedEntries": 4, "untimedLines": 1},
        ])
    );
}

#[test]
fn work_that_did_not_finish_is_no_empty_log() {
    let query = ask(&[APP]).query();
    let listed = || listing(query.now.as_second());
    let failed = |code: &str| Ran { error: Some(ErrorInfo::new(code, "why")), ..Ran::default() };
    let refused = || failed("COMMAND_NOT_TYPEABLE");
    for (answers, expected) in [
        (vec![], "its logs were not listed"),
        (vec![says("sh: not found")], "its logs could not be listed: sh: not found"),
        (vec![refused(), refused()], "its logs could not be listed: COMMAND_NOT_TYPEABLE: why"),
        (vec![listed()], "not read, as the work ended early"),
        (vec![listed(), failed("COMMAND_TIMEOUT")], "it took too long; narrow since and until"),
        (vec![listed(), failed("COMMAND_BLOCKED")], "not read to the end: COMMAND_BLOCKED: why"),
        (vec![listed(), Ran { truncated: true, ..says("0:x\n") }], "the host's answer was too long"),
        (vec![listed(), says("awk: not found\n")], "awk: not found"),
    ] {
        let merged = query.merge(vec![host(&query, "web", answers)]);
        assert!(!merged.is_ok() && merged.whole().contains(expected), "{}", merged.whole());
    }
}

#[test]
fn a_clock_that_is_behind_is_noted() {
    let query = ask(&[APP]).query();
    let host = host(&query, "web", vec![listing(query.now.as_second() - 90), says("0=0 0\n")]);
    assert_eq!(body(&query.merge(vec![host])), "note: web: its clock is at least 90 s behind, and so are its times\n");
}
