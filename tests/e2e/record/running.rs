//! A person stops one request or one command, and the model is told.

use super::*;
use crate::support::holding::Beacon;

const ENDLESS: &str = "echo ready; tail -f /dev/null";

fn with_commands(message: &Value, count: usize) -> bool {
    let requests = message["running"].as_array().unwrap().iter();
    requests.flat_map(|request| request["commands"].as_array().unwrap()).filter(|one| one["chars"] != 0).count()
        == count
}

#[tokio::test]
async fn a_stop_ends_only_its_own_request_however_often_it_is_sent() {
    let stage = Stage::start(json!({})).await;
    let mut feed = stage.viewer.watch("", json!({})).await;
    let (mut beacon, operator) = (Beacon::on(&stage.lab, "web-1"), stage.home.operator(&["--name", "Mei"]).await);
    let job = stage.client.start_job("web-1", &beacon.endless()).await;
    let bystander = beacon.lit().await;
    for (tool, arguments) in [("run", json!({"hosts": "web-1"})), ("jumpserver_run", json!({"target": "web-1"}))] {
        let arguments = merged(arguments, json!({"command": ENDLESS}));
        let pending = stage.client.request("tools/call", json!({"name": tool, "arguments": arguments}));
        let is_shown = |message: &Value| with_commands(message, 2) && message["running"][1]["tool"] == tool;
        let request = feed.until("running", is_shown).await["running"][1].clone();
        let printed =
            stage.viewer.get(&format!("/api/running/output?number={}", request["commands"][0]["number"])).await;
        assert_eq!(printed.ok()["text"], "ready\n");

        let stop = async || operator.post("/api/running/stop", json!({"id": request["id"]})).await.ok();
        let (one, other) = tokio::join!(stop(), stop());
        let stopped = [one, other, stop().await].map(|answer| answer["stopped"].as_u64().unwrap());
        assert!(stopped[0] + stopped[1] >= 1 && stopped[2] == 0, "{stopped:?}");
        assert_holds(&pending.answer().await.text, &["a person stopped `echo ready"]);
        let entry = stage.viewer.get(&format!("/api/history/entry?id={}", id_of(&request))).await.ok();
        assert_eq!(fields(&entry, "status stoppedBy"), json!(["interrupted", "Mei"]));
    }
    assert!(bystander.is_running());

    stage.viewer.post("/api/jobs/stop", json!({"id": job})).await.ok();
    assert!(stage.client.run("web-1", "uptime").await.has_note("a person stopped"));
    assert!(!stage.client.run("web-1", "uptime").await.has_note("a person stopped"));
}

#[tokio::test]
async fn one_host_of_a_request_can_be_stopped_alone() {
    let stage = Stage::start(json!({})).await;
    let mut feed = stage.viewer.watch("", json!({})).await;
    let pending = stage.client.begin_fleet("run", json!({"hosts": "*", "command": ENDLESS, "timeout": 600}));
    let request = feed.until("running", |message| with_commands(message, 2)).await["running"][0].clone();
    let one = json!({"id": request["id"], "number": request["commands"][0]["number"]});
    assert_eq!(stage.viewer.post("/api/running/stop", one).await.ok(), json!({"stopped": 1, "verified": true}));
    let left = feed.until("running", |message| with_commands(message, 1)).await;
    assert_eq!(left["running"][0]["commands"][0]["number"], request["commands"][1]["number"]);
    stage.viewer.post("/api/running/stop", json!({"id": request["id"]})).await.ok();
    assert_eq!(pending.answer().await.each("code"), json!(["COMMAND_INTERRUPTED", "COMMAND_INTERRUPTED"]));
    feed.until("running", |message| message["running"] == json!([])).await;
}
