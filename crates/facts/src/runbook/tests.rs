use serde_json::{Value, json};

use super::*;
use crate::testing::{CUT, Fake, HANGS, fixture, gate, whole};
use crate::{Report, Summary};

fn run(steps: Value, fleet: &[Fake]) -> RunbookReport {
    let runbook = serde_json::from_value(json!({"steps": steps})).unwrap();
    let plan = RunbookPlan::new("check", &runbook, fleet.len(), &gate).unwrap();
    plan.report(fleet.iter().map(|host| host.run(plan.script()).0).collect(), 7)
}

fn passes(expect: Value, code: i32, output: &str) -> bool {
    !run(json!([{"id": "s", "command": "uptime", "expect": expect}]), &[Fake::new("a").exits("uptime", code, output)])
        .failed()
}

#[test]
fn every_expect_key_passes_and_fails() {
    for (expect, good, bad) in [
        (json!({"contains": "ÄCTIVE"}), (3, "äctive"), (0, "dead")),
        (json!({"notContains": "err"}), (0, "ok"), (0, "ERR")),
        (json!({"notContains": "err"}), (0, "ok"), (CUT, "ok")),
        (json!({"notContains": "err"}), (0, ""), (HANGS, "")),
        (json!({"exitCode": 3}), (3, ""), (0, "")),
        (json!({"notEmpty": true}), (0, "x"), (0, " \n")),
        (json!({"minLines": 2}), (0, "a\nb"), (0, "a\n\n")),
    ] {
        assert!(passes(expect.clone(), good.0, good.1) && !passes(expect.clone(), bad.0, bad.1), "{expect}");
    }
}

#[test]
fn patterns_mean_what_they_do_in_javascript() {
    for (pattern, good, bad) in [
        (r"(?<!in)active\s*(\n|$)", "Active\n", "inactive\n"),
        (r"^active$", "active\n", "x\nactive\n"),
        (r"(\w+) \1", "ab AB", "ab cd"),
        (r"(?<n>\d)-\k<n>", "1-1", "1-2"),
        (r"\bup\b", "状态up", "setup"),
        (r"^\d+$", "12", "１２"),
        (r"a[^]b[[]\/{x}", "a\nb[/{x}", "ab[/{x}"),
        (r"^[\w-.&&]{2,3}\h\u0041", "-&hA", "-&1A"),
        (r"(?<=port\s+)22", "port   22", "pid 22"),
    ] {
        assert!(
            passes(json!({"matches": pattern}), 0, good) && !passes(json!({"matches": pattern}), 0, bad),
            "{pattern}"
        );
    }
    assert!(!passes(json!({"matches": "("}), 0, "("));
    assert!(!passes(json!({"matches": r"^(a|aa)*\1(?=b)"}), 0, &"a".repeat(200)));
}

#[test]
fn a_probe_is_judged_on_whichever_fallback_answered() {
    let steps = json!([{"id": "ports", "profile": "Network", "expect": {"probe": "listen", "notContains": ":6379 ", "message": "no redis"}}]);
    let json = whole(&run(
        steps,
        &[Fake::new("proc").says("cat /proc/net/tcp", fixture!("debian/proc-net-tcp")), Fake::new("blind")],
    ));
    let failure = |host: usize| json["results"][host]["steps"][0]["check"]["failures"][0].as_str().unwrap();
    assert_eq!(failure(0), "output contains \":6379 \" (no redis)");
    assert!(failure(1).starts_with("cannot tell"));
}

#[test]
fn skipped_steps_and_unreachable_hosts() {
    let steps = json!([{"id": "both", "profile": "basic", "command": "id"}, {"id": "typo", "profile": "netwrk"},
        {"id": "probe", "profile": "basic", "expect": {"probe": "listen", "notEmpty": true}},
        {"id": "writes", "command": "touch x", "expect": {"exitCode": 0}}, {"id": "runs", "command": "uptime"}]);
    let json = whole(&run(steps, &[Fake::debian("a"), Fake::down("b")]));
    let rules = [0, 1, 2].map(|step| json["plan"]["steps"][step]["skipped"]["ruleId"].as_str().unwrap());
    assert_eq!(rules, ["runbook.invalid", "runbook.unknown-profile", "runbook.unknown-probe"]);
    assert_eq!((&json["plan"]["runnable"], &json["verdict"]), (&json!(1), &json!(null)));

    let fleet =
        Vec::from_iter((0..50).map(|n| Fake::debian(&format!("h{n}"))).chain([Fake::new("bad"), Fake::down("dead")]));
    let text = run(json!([{"id": "up", "command": "uptime", "expect": {"exitCode": 0}}]), &fleet).text();
    assert!(
        text.contains("verdict: FAIL (asserted steps=1, targets passed=50 failed=2)")
            && text.contains("[up] FAIL, 1 host: bad")
    );
}

#[test]
fn a_check_that_never_ran_fails_the_run_but_not_the_verdict() {
    let up = json!({"id": "up", "command": "uptime"});
    let skipped = json!([up, {"id": "w", "command": "touch x", "expect": {"exitCode": 0}}]);
    for (steps, host, cause) in
        [(skipped, Fake::debian("a"), "checks were skipped: w"), (json!([up]), Fake::down("a"), "no host was reached")]
    {
        let report = run(steps, &[host]);
        assert!(report.failed() && report.text().contains(cause), "{}", report.text());
        assert_eq!(whole(&report)["verdict"], Value::Null);
    }
    assert!(!run(json!([up, {"id": "w", "command": "touch x"}]), &[Fake::debian("a"), Fake::down("b")]).failed());
}

#[test]
fn a_pass_on_masked_output_or_a_failed_command_is_noted() {
    let fleet = [Fake::new("a").exits("cat", 2, "password=******\n")];
    let warnings = |expect: Value| {
        whole(&run(json!([{"id": "s", "command": "cat f", "expect": expect}]), &fleet))["warnings"].take()
    };
    let masked = "step \"s\" could not check masked values (******) on a";
    let exit = "step \"s\" asserts no exitCode, and passed although its command exited with 2 on a";
    assert_eq!(warnings(json!({"notContains": "changeme"})), json!([masked, exit]));
    assert_eq!(warnings(json!({"exitCode": 2})), json!([masked]));
    assert_eq!(warnings(json!({})), json!([]));
}

#[test]
fn a_summary_gives_failures_first_and_folds_equal_output() {
    let steps =
        json!([{"id": "up", "command": "uptime", "expect": {"exitCode": 0}}, {"id": "kernel", "command": "uname -r"}]);
    let fleet = Vec::from_iter((0..900).map(|n| Fake::debian(&format!("h{n}"))).chain([Fake::new("bad")]));
    let report = run(steps, &fleet);
    let text = report.summary(1_000).text;
    let order = [
        "FAIL (1 failed, 900 passed)",
        "!! [up] FAIL: bad",
        "bad| sh: not found",
        "PASS, 900 hosts",
        "[kernel] exit 0, 900 hosts",
    ];
    assert!(order.map(|part| text.find(part).expect(&text)).is_sorted() && text.chars().count() <= 1_000, "{text}");
    assert_eq!(report.hosts().iter().position(|host| !host.ok), Some(900));
}

#[test]
fn a_host_too_large_for_the_json_is_shortened_and_not_left_out() {
    let report = run(json!([{"id": "s", "command": "cat f"}]), &[Fake::new("a").says("cat", &"row\n".repeat(50_000))]);
    let cut = report.structured_within(16_000);
    assert!(cut.is_shortened && cut.value["results"][0]["steps"][0]["output"].as_str().unwrap().ends_with(" chars)…"));
}
