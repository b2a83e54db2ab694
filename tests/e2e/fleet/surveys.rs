//! `inspect`, `topology`, `baseline` and `logs`.

use std::io::Write;

use serde_json::json;

use super::{assert_holds, config, local, web_hosts};
use crate::support::Scene;

#[tokio::test]
async fn surveys_use_the_kept_shells_and_name_hosts_as_asked() {
    let runbooks = json!({"runbooks": {"named": {"steps": [{"id": "name", "command": "uname -n", "expect": {"contains": "web-1"}}]}}});
    let Scene { client, lab, home: _home } = Scene::start(web_hosts(2), config("READ_ONLY", runbooks)).await;
    client.run_on("web-*", "true").await.ok();
    let before = lab.audit().len();
    let triage = client.fleet("inspect", json!({"hosts": "web-1"})).await.ok();
    assert_holds(&triage.text, &["triage"]);
    assert!(lab.audit().len() - before <= 7);

    let full = client.fleet("inspect", json!({"hosts": ["web-2", "web-1", "web-9"], "profile": "full"})).await;
    assert_eq!(
        (full.each("host"), full.each("delivery")),
        (json!(["web-2", "web-1", "web-9"]), json!(["ran", "ran", "not_sent"]))
    );
    assert!(
        full["hosts"][0]["facts"].is_object()
            && full.text.chars().count() <= 8_000
            && !full.text.contains("jumpserver_")
    );

    let checked = client.fleet("inspect", json!({"hosts": "web-*", "runbook": "named"})).await;
    assert_eq!(checked.each("ok"), json!([true, false]), "{}", checked.text);
    assert_eq!(client.fleet("topology", json!({"hosts": "web-*"})).await.ok().each("host"), json!(["web-1", "web-2"]));

    client.fleet("baseline", json!({"name": "calm"})).await.fails("UNKNOWN_BASELINE");
    client.fleet("baseline", json!({"name": "calm", "save": true})).await.fails("INVALID_ARGUMENT");
    client.fleet("baseline", json!({"name": "calm", "hosts": "web-*", "save": true})).await.ok();
    client.fleet("baseline", json!({"name": "calm", "as": "root"})).await.fails("INVALID_ARGUMENT");
    assert_eq!(client.fleet("baseline", json!({"name": "calm"})).await.ok().each("host"), json!(["web-1", "web-2"]));
    assert_eq!(
        client.fleet("baseline", json!({"name": "calm", "hosts": "web-2"})).await.ok().each("host"),
        json!(["web-2"])
    );
    assert_eq!(lab.entries().len(), 2);
}

#[tokio::test]
async fn logs_are_merged_by_time_and_followed_until_stopped() {
    let folder = tempfile::TempDir::new().unwrap();
    let shell = |name: &str| {
        std::fs::create_dir(folder.path().join(name)).unwrap();
        json!(["env", "-C", folder.path().join(name), "bash", "--norc"])
    };
    let (_home, client) = local("READ_ONLY", json!({"spawn": {"a": shell("a"), "b": shell("b")}})).await;
    let append = |host: &str, seconds_ago: i64, text: &str| {
        let time = jiff::Timestamp::now() - jiff::SignedDuration::from_secs(seconds_ago);
        let log = std::fs::File::options().create(true).append(true).open(folder.path().join(host).join("app.log"));
        writeln!(log.unwrap(), "{time:.3} {text}").unwrap();
    };
    append("a", 50, "req-7 accepted");
    append("b", 40, "req-7 failed\n    at Pool.take");
    append("b", 35, "req-8 served");
    append("a", 30, "req-7 answered 502 password=hunter22");

    let query = json!({"hosts": ["a", "b"], "paths": ["app.log"], "grep": "req-7", "since": "10m"});
    let found = client.fleet("logs", query.clone()).await.ok();
    let places =
        ["accepted", "failed", "at Pool.take", "answered 502"].map(|text| found.text.find(text).expect(&found.text));
    assert!(places.is_sorted() && !found.text.contains("req-8") && !found.text.contains("hunter22"), "{}", found.text);
    std::fs::write(folder.path().join("b/db.log"), "req-7 refused\n").unwrap();
    let of_both = async |paths: &[&str]| client.fleet("logs", json!({"hosts": ["a", "b"], "paths": paths})).await;
    assert_holds(&of_both(&["app.log", "db.log"]).await.ok().text, &["note: a: ", "db.log: no such file"]);
    // A host with none of the logs, and a log that no host has, are still failures.
    assert_eq!(of_both(&["db.log"]).await.each("ok"), json!([false, true]));
    assert_eq!(of_both(&["app.log", "typo.log"]).await.each("ok"), json!([false, false]));
    client.fleet("logs", json!({"hosts": "a", "since": "whenever"})).await.fails("INVALID_ARGUMENT");

    let job = client.fleet("logs", crate::support::merged(query, json!({"follow": true}))).await.ok();
    assert_holds(&job.text, &["RUNNING", "answered 502"]);
    append("b", 0, "req-9 served");
    append("b", 0, "req-7 retried");
    let news = client.read_until(&job, |read| read.text.contains("req-7 retried")).await;
    assert!(!news.text.contains("req-9") && !news.text.contains("answered"), "{}", news.text);
    assert_eq!(client.fleet("job_stop", json!({"jobId": job.string("jobId")})).await.ok()["state"], "STOPPED");
}
