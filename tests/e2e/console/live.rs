//! What the socket pushes, and what the buttons do.

use serde_json::{Value, json};

use super::{Stage, list};
use crate::support::unguarded;

fn numbers(messages: &[Value]) -> Vec<u64> {
    messages.iter().flat_map(|message| list(&message["events"])).map(|event| event["seq"].as_u64().unwrap()).collect()
}

#[tokio::test]
async fn a_socket_resumes_where_the_last_one_stopped() {
    let stage = Stage::start(unguarded()).await;
    let mut feed = stage.viewer.watch("", json!({})).await;
    stage.client.run("web-1", &format!("echo {} first", stage.lab.password())).await.ok();
    let first = feed.until_output("****** first").await;
    assert!(!json!(first).to_string().contains(stage.lab.password()));
    drop(feed);

    stage.client.exec("echo second").await.ok();
    let mut feed = stage.viewer.watch("", json!({"test": numbers(&first).last()})).await;
    let seen = numbers(&[first, feed.until_output("second").await].concat());
    assert_eq!(seen, (1..=seen.len() as u64).collect::<Vec<_>>());

    let mut stale = stage.viewer.watch("", json!({"test": u64::MAX})).await;
    assert_eq!(numbers(&stale.until_output("second").await)[0], 1);
}

#[tokio::test]
async fn a_stalled_viewer_holds_nothing_up_and_learns_what_it_missed() {
    let stage = Stage::start(unguarded()).await;
    let mut stalled = stage.viewer.watch("", json!({})).await;
    stage.client.run("web-1", "yes $(printf %0999d 7) | head -n 24000").await.ok();
    stage.client.exec("echo the-end").await.ok();
    let mut next = 1;
    let messages = stalled.until_output("the-end").await;
    for message in &messages {
        let seen = numbers(std::slice::from_ref(message));
        assert_eq!(seen[0], next + message["gap"].as_u64().unwrap());
        next = seen.last().unwrap() + 1;
    }
    assert!(messages.iter().any(|message| message["gap"] != 0));
}

#[tokio::test]
async fn the_console_is_told_how_each_command_ended() {
    let stage = Stage::start(json!({})).await;
    let mut feed = stage.viewer.watch("", json!({})).await;
    for (command, ending) in [
        ("test -e missing", json!(["EXIT_NONZERO", 1, "ran", "main"])),
        ("touch a", json!(["BLOCKED", null, "not_sent", null])),
    ] {
        stage.client.run("web-1", command).await;
        let ended = feed.until("commandEnded", |_| true).await["command"].clone();
        assert_eq!(json!([ended["sessionId"], ended["target"], ended["command"]]), json!(["test", "web-1", command]));
        assert_eq!(json!([ended["result"], ended["exitCode"], ended["delivery"], ended["shell"]]), ending);
    }
}

#[tokio::test]
async fn a_job_is_pushed_and_a_viewer_stops_it() {
    let stage = Stage::start(unguarded()).await;
    let mut feed = stage.viewer.watch("", json!({})).await;
    let start = json!({"target": "web-2", "command": "sh -c 'echo started; exec sleep 600'", "confirm": true});
    for route in ["/api/interrupt", "/api/jobs/stop"] {
        let id = stage.client.call("job_start", start.clone()).await.ok()["jobId"].clone();
        let job =
            |message: &Value| list(&message["jobs"]).iter().find(|job| job["id"] == id).cloned().unwrap_or_default();
        feed.until("jobs", |message| job(message)["state"] == "RUNNING" && job(message)["tail"] == "started\n").await;
        let tree = stage.viewer.get("/api/supervision").await.ok();
        let conversation = list(&tree["root"]["children"]).last().unwrap();
        let actor = list(&conversation["children"]).iter().find(|actor| actor["label"] == id).unwrap();
        let line = std::iter::successors(Some(actor), |actor| actor["children"].get(0)).map(|actor| &actor["kind"]);
        assert_eq!(line.collect::<Vec<_>>(), ["JobActor", "TargetWorker", "Shell", "PtyOwner"]);

        stage.viewer.post(route, json!({"id": id})).await.ok();
        feed.until("jobs", |message| job(message)["state"] == "STOPPED").await;
    }
    let stops: Vec<Value> =
        stage.home.audit().into_iter().filter(|record| record["operation"] == "interrupt").collect();
    assert!(stops.len() == 2 && stops.iter().all(|record| record["actor"] == "HUMAN"), "{stops:?}");

    assert_eq!(stage.viewer.post("/api/sessions/close", json!({"all": true})).await.ok()["closed"], 1);
    feed.until("sessions", |message| message["sessions"][0]["status"]["state"] == "DISCONNECTED").await;
}

#[tokio::test]
async fn the_operator_approves_and_denies() {
    let stage = Stage::start(json!({"permissionMode": "AUTO", "approval": "human"})).await;
    let operator = stage.home.operator(&[]).await;
    let mut feed = operator.watch("", json!({})).await;
    for (command, route) in [("touch yes", "approve"), ("touch no", "deny")] {
        let id = stage.client.run("web-1", command).await.fails("COMMAND_APPROVAL_REQUIRED")["approvalId"].clone();
        let shown = feed.until("approvals", |message| message["approvals"][0]["id"] == id).await;
        assert_eq!(shown["approvals"][0]["command"], command);
        operator.post(&format!("/api/approvals/{route}"), json!({"id": id})).await.ok();
        feed.until("approvals", |message| list(&message["approvals"]).is_empty()).await;
    }
    stage.client.run("web-1", "touch yes").await.ok();
    assert_eq!(stage.home.audit().last().unwrap()["approvedBy"], "console");
    assert!(stage.client.run("web-1", "touch no").await.text.contains("a person denied this"));
    operator.post("/api/approvals/approve", json!({"id": "apr_000000"})).await.refused(404, "NOT_FOUND");
}

#[tokio::test]
async fn a_lost_link_shows_as_a_restart() {
    let stage = Stage::start(unguarded()).await;
    let mut feed = stage.viewer.watch("", json!({})).await;
    stage.client.run("web-1", "true").await.ok();
    stage.lab.drop_links();
    let shell = |message: &Value| {
        list(&message["supervision"]["root"]["children"]).last().unwrap()["children"][0]["children"][0].clone()
    };
    let message = feed.until("supervision", |message| shell(message)["restarts"] == 1).await;
    assert_eq!(message["supervision"]["restarts"][0]["reason"], "link lost");
}

#[tokio::test]
async fn assets_and_topology_announce_themselves() {
    let stage = Stage::start(unguarded()).await;
    assert!(stage.viewer.get("/api/assets").await.ok()["updatedAt"].is_null());
    assert_eq!(stage.viewer.get("/api/topology").await.ok()["nodes"], json!([]));
    let mut feed = stage.viewer.watch("", json!({})).await;
    stage.client.call("assets", json!({})).await.ok();
    feed.until("changed", |message| message["topic"] == "assets").await;
    stage.client.call("topology", json!({"targets": ["web-2"], "profiles": ["network"]})).await.ok();
    feed.until("changed", |message| message["topic"] == "topology").await;

    assert_eq!(stage.viewer.get("/api/topology").await.ok()["nodes"][0]["target"], "web-2");
    let assets = stage.viewer.get("/api/assets").await.ok();
    let rows: Vec<Value> =
        list(&assets["assets"]).iter().map(|asset| json!([asset["name"], asset["active"]])).collect();
    assert_eq!(rows, [json!(["web-1", false]), json!(["web-2", true])]);
}
