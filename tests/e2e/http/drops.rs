//! A dropped connection never makes a command run twice.

use reqwest::Method;

use super::*;

fn counted_and_endless(beacon: &Beacon) -> Value {
    merged(on_web1(&format!("{TALLY}; {}", beacon.endless())), json!({"confirm": true}))
}

#[tokio::test]
async fn in_a_session_the_call_goes_on_and_its_answer_can_be_fetched() {
    let site = Site::start(unguarded()).await;
    let mut beacon = Beacon::on(&site.lab, "web-1");
    let alice = site.connect(ALICE, WITH_SESSIONS).await;
    let call = alice.calling("run", counted_and_endless(&beacon));
    let last_event = alice.post(&call).await.event().await.id.unwrap();
    let process = beacon.lit().await;

    let mut resumed = Reply::to(alice.http(Method::GET).header("last-event-id", last_event)).await;
    alice.answer(&call).await.fails("REPEATED_REQUEST");
    assert!(process.is_running());
    alice.call("interrupt", json!({})).await.ok();
    Answer::from(resumed.response().await).fails("COMMAND_INTERRUPTED");
    alice.answer(&call).await.fails("REPEATED_REQUEST");
    assert_eq!(runs(&site.lab), 1);
    assert!(site.home.audit().iter().any(|record| record["errorCode"] == "REPEATED_REQUEST"));
}

#[tokio::test]
async fn without_a_session_the_call_is_stopped_and_not_run_again() {
    let site = Site::start(unguarded()).await;
    let mut beacon = Beacon::on(&site.lab, "web-1");
    for (round, has_a_handle) in [(1, false), (2, true)] {
        let alice = site.connect(ALICE, SESSIONLESS).await;
        if has_a_handle {
            alice.call("status", json!({})).await.ok();
        }
        let call = alice.calling("run", counted_and_endless(&beacon));
        tokio::select! {
            _ = alice.post(&call) => panic!("an endless command ended"),
            _ = beacon.lit() => {}
        }
        site.until("the Ctrl+C", |lab| lab.interrupts() == round).await;
        alice.answer(&call).await.fails("REPEATED_REQUEST");
        assert_eq!(runs(&site.lab), round);
    }
}

#[tokio::test]
async fn an_id_is_free_again_where_the_protocol_says_so_or_nothing_was_sent() {
    let site = Site::start(json!({"permissionMode": "AUTO"})).await;
    let new = site.connect(ALICE, SESSIONLESS).await;
    new.call("status", json!({})).await.ok();
    let read = new.calling("run", on_web1("true"));
    for _ in 0..2 {
        new.answer(&read).await.ok();
    }
    let old = site.connect(ALICE, WITH_SESSIONS).await;
    let write = old.calling("run", on_web1(TALLY));
    let asked = old.answer(&write).await.fails("COMMAND_APPROVAL_REQUIRED");
    assert!(site.home.cli(&["approve", asked.string("approvalId")]).await.status.success());
    old.answer(&write).await.ok();
}

#[tokio::test]
async fn no_fleet_call_that_changes_a_host_runs_again() {
    let site = Site::start(json!({"permissionMode": "FULL_ACCESS", "toolsets": ["fleet"]})).await;
    let alice = site.connect(ALICE, WITH_SESSIONS).await;
    for (tool, arguments) in [
        ("run", json!({"command": "echo >> tally"})),
        ("change", json!({"reason": "count", "steps": [{"run": "echo >> tally"}]})),
        ("file_write", json!({"path": "grows", "content": "a"})),
        ("file_edit", json!({"path": "grows", "old": "a", "new": "ab"})),
    ] {
        let params = json!({"name": tool, "arguments": merged(json!({"hosts": "web-1", "format": "json"}), arguments)});
        let call = merged(alice.calling(tool, json!({})), json!({"params": params}));
        alice.answer(&call).await.ok();
        alice.answer(&call).await.fails("REPEATED_REQUEST");
    }
    assert_eq!(runs(&site.lab), 2);
    assert_eq!(std::fs::read_to_string(site.lab.home("web-1").join("grows")).unwrap(), "ab");
}
