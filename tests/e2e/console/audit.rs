//! The audit and statistics routes.

use serde_json::{Value, json};

use super::{Stage, list};

fn commands(items: &Value) -> Vec<&str> {
    list(items).iter().map(|record| record["command"].as_str().unwrap()).collect()
}

#[tokio::test]
async fn the_log_is_paged_counted_checked_and_archived() {
    let stage = Stage::start(json!({})).await;
    let viewer = &stage.viewer;
    assert_eq!(viewer.get("/api/audit/chain").await.ok()["status"], "empty");
    let mut feed = viewer.watch("", json!({})).await;
    for command in ["echo one", "echo two", "rm three"] {
        stage.client.run("web-1", command).await;
    }
    feed.until("changed", |message| message["topic"] == "audit").await;

    let newest = viewer.get("/api/audit?limit=2").await.ok();
    assert_eq!((commands(&newest["items"]), &newest["total"]), (vec!["echo two", "rm three"], &json!(3)));
    assert_eq!(
        commands(&viewer.get(&format!("/api/audit?before={}", newest["before"])).await.ok()["items"]),
        ["echo one"]
    );
    assert_eq!(commands(&viewer.get("/api/audit?filter=blocked").await.ok()["items"]), ["rm three"]);
    assert_eq!(list(&viewer.get("/api/entries").await.ok()).len(), 3);
    let entries = viewer.get("/api/entries?since=0&limit=1").await.ok();
    assert_eq!((commands(&entries["items"]), &entries["nextIndex"]), (vec!["echo two"], &json!(1)));
    let stats = viewer.get("/api/stats").await.ok();
    assert_eq!(
        json!([stats["total"], stats["refused"], stats["byTarget"]]),
        json!([3, 1, [{"key": "web-1", "count": 3}]])
    );
    assert_eq!(viewer.get("/api/audit/chain").await.ok()["status"], "intact");

    let path = stage.home.path("data/audit.jsonl");
    let log = std::fs::read_to_string(&path).unwrap();
    assert_eq!(viewer.get("/api/audit/export?format=jsonl").await.body, log);
    std::fs::write(&path, log.replace("echo two", "echo 2")).unwrap();
    let chain = viewer.get("/api/audit/chain").await.ok();
    assert_eq!((&chain["status"], &chain["findings"][0]["line"]), (&json!("broken"), &json!(2)));

    let archived = stage.home.operator(&[]).await.post("/api/audit/archive", json!({})).await.ok();
    assert_eq!(archived["records"], 3);
    assert_eq!(viewer.get("/api/stats").await.ok()["byTarget"], stats["byTarget"]);
}

#[tokio::test]
async fn csv_keeps_host_text_as_text_over_any_length() {
    let stage = Stage::start(json!({})).await;
    let odd = json!({"target": "=1+1", "hostname": " @SUM(A1)", "exitCode": -1, "command": "echo \"a,b\"\n你好"});
    let plain = format!("{}\n", json!({"operation": "run"})).repeat(1200);
    std::fs::write(stage.home.path("data/audit.jsonl"), format!("{odd}\nnot a record\n{plain}")).unwrap();
    let csv = stage.viewer.get("/api/audit/export?format=csv").await;
    assert!(csv.head.contains("content-disposition: attachment;"));
    let rows: Vec<&str> = csv.body.split_terminator("\r\n").collect();
    assert!(rows[0].starts_with("\u{feff}timestamp,operation,actor,target,"));
    assert_eq!(rows[1], ",,,\"'=1+1\",\"' @SUM(A1)\",,,-1,,,,,,,\"echo \"\"a,b\"\"\n你好\",,,,");
    assert_eq!(rows.len(), 1202);
}

#[test]
fn the_page_has_words_for_every_way_to_approve() {
    let words = include_str!("../../../console-ui/src/tabs/audit/en.ts");
    for way in <castellan_policy::consent::Approver as strum::VariantNames>::VARIANTS {
        assert!(words.contains(&format!("\"via.{way}\":")), "{way}");
    }
}
