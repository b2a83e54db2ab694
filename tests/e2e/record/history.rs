//! What the entries say, and who may read them.

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

use super::*;
use crate::support::shared::{ALICE, BOB, WITH_SESSIONS, with_tokens};

#[tokio::test]
async fn a_change_is_found_by_name_after_a_restart_with_its_diff_and_approver() {
    let Stage { client, home, lab: _lab, _port, .. } =
        Stage::start(json!({"permissionMode": "AUTO", "approval": "human"})).await;
    let edit = json!({"hosts": WEB_1, "path": "~/new.conf", "content": "db_password=hunter2x\npool=20\n", "reason": "pool exhausted"});
    let waiting = client.fleet("file_write", edit).await;
    assert_eq!(fields(&home.last_entry().await, "status isChange changeId"), json!(["waiting", false, null]));
    assert_holds(&home.prints(&["history", waiting.string("approvalId")]).await, &["+pool=20"]);
    home.prints(&["approve", waiting.string("approvalId"), "--comment", "go on"]).await;
    let change = client.read_until(&waiting, |read| !read.is_unfinished()).await.ok();
    client.run_on("web-1", "uptime").await.ok();
    client.finish().await;

    let client = home.serve().await;
    let found = client.fleet("history", json!({"hosts": "web-1", "changesOnly": true, "since": "1h"})).await.ok();
    let entry = &found["entries"][0];
    assert_eq!((&found["total"], &entry["changeId"]), (&json!(1), &change["changeId"]));
    assert_eq!(
        fields(
            entry,
            "kind status reason approval/via approval/comment hosts/0/name hosts/0/outcome conversation/client"
        ),
        json!(["change", "ok", "pool exhausted", "cli", "go on", "web-1", "applied", "test"])
    );
    let whole = client.fleet("history", json!({"id": change["changeId"]})).await.ok().text;
    assert_holds(&whole, &["approved by: ", " (on the command line)", "+pool=20", "+db_password=******"]);
    assert_eq!(whole, home.prints(&["history", id_of(entry)]).await.trim_end());
    for arguments in [
        json!({"since": "the other day"}),
        json!({"hosts": "@web"}),
        json!({"id": "req_000000000000"}),
        json!({"since": "1h", "until": "2h"}),
    ] {
        client.fleet("history", arguments).await.fails("INVALID_ARGUMENT");
    }
}

#[tokio::test]
async fn a_change_that_fails_says_what_it_left_on_each_host() {
    let Stage { client, home, lab: _lab, _port, .. } = Stage::start(json!({})).await;
    let steps = json!([{"path": "~/a.conf", "content": "new"}, {"run": "touch ~/left"}]);
    let change = |more| {
        merged(
            json!({"hosts": "*", "reason": "why", "steps": steps, "check": "grep -x web-1 <(uname -n)", "checkTimeout": 1}),
            more,
        )
    };
    let run = async |tool, arguments| {
        let answer = client.approved(&home, client.fleet(tool, arguments).await).await;
        let answer = if answer.is_unfinished() {
            client.read_until(&answer, |read| !read.is_unfinished()).await
        } else {
            answer
        };
        (answer, home.last_entry().await)
    };
    let (_, dry) = run("change", change(json!({"dryRun": true}))).await;
    assert!(dry["what"].as_str().unwrap().starts_with("dry run: ") && dry["isChange"] == false, "{dry}");
    let (_, rolled_back) = run("change", change(json!({}))).await;
    assert!(
        rolled_back["status"] == "rolled_back"
            && rolled_back["message"].as_str().unwrap().contains("what it did stays"),
        "{rolled_back}"
    );

    let whole = home.prints(&["history", id_of(&rolled_back)]).await;
    let steps = rolled_back["steps"].as_array().unwrap();
    let tries = steps.iter().filter(|step| step["host"] == "web-2" && step["status"] == "failed").count();
    assert_eq!(whole.contains("more time(s), with the same result"), tries > 1, "{whole}");

    let (stopped, entry) = run("change", change(json!({"onFailure": "stop"}))).await;
    assert_eq!(fields(&entry, "status hosts/0/status hosts/1/status"), json!(["failed", "ok", "failed"]));
    let user = client.run_on("web-1", "id -un").await;
    assert_eq!(entry["users"], json!([user.printed().trim_end()]));
    assert_eq!(home.entries(&["--hosts", "web-1", "--failed"]).await.len(), 1);
    let (undone, entry) = run("undo", json!({"changeId": stopped["changeId"], "hosts": "web-1"})).await;
    assert_eq!(fields(&entry, "changeId undoes"), json!([undone["changeId"], stopped["changeId"]]));
    assert_holds(&client.fleet("history", json!({"hosts": "web-99"})).await.text, &["no record names a host web-99"]);
}

#[tokio::test]
async fn failures_that_reach_no_command_are_on_record() {
    let Stage { client, mut home, lab: _lab, _port, .. } = Stage::start(json!({})).await;
    client.run_on("web-9", "uptime").await;
    client.fleet("file_read", json!({"host": "web-1", "path": "/no/such/file"})).await;
    client.call("inspect", json!({"targets": ["web-1", "web-9"]})).await;
    client.finish().await;
    home.env.push(("JUMPSERVER_PASSWORD".into(), "not-the-password".into()));
    home.serve().await.call("connect", json!({})).await.fails("AUTH_FAILED");

    let entries = home.entries(&["--failed"]).await;
    assert_eq!(
        Value::from_iter(entries.iter().map(|entry| fields(entry, "kind errorCode"))),
        json!([
            ["command", "ASSET_NOT_FOUND"],
            ["file", "FILE_NOT_FOUND"],
            ["survey", "ASSET_NOT_FOUND"],
            ["session", "AUTH_FAILED"]
        ])
    );
    assert_eq!(home.entries(&[]).await.len(), 4);
    assert_eq!(home.entries(&["--hosts", "web-1"]).await[1]["status"], "ok");
}

#[tokio::test]
async fn archiving_is_on_record_and_hides_nothing() {
    let stage = Stage::start(json!({})).await;
    stage.client.run_on("web-1", "echo before").await.ok();
    let operator = stage.home.operator(&["--name", "Mei"]).await;
    let archived = operator.post("/api/audit/archive", json!({})).await.ok();
    let page = stage.viewer.get("/api/history").await.ok();
    assert_eq!(fields(&page["entries"][0], "operation person what"), json!(["archive", "Mei", archived["file"]]));
    assert_eq!(stage.viewer.get("/api/history?text=BEFORE").await.ok()["entries"][0]["matches"][0]["text"], "before");
    stage.viewer.get("/api/history/export?since=never").await.refused(400, "INVALID_ARGUMENT");
    stage.viewer.get("/api/history/cast?id=req_000000000000").await.refused(404, "NOT_FOUND");
}

#[tokio::test]
async fn output_is_withheld_from_a_caller_who_could_not_get_it_now() {
    let Stage { client, home, lab: _lab, _port: port, .. } = Stage::start(json!({})).await;
    client.run_on("web-1", "expr 4000 + 242").await.ok();
    let id = home.last_entry().await["id"].clone();
    for (config, is_shown) in
        [(json!({}), true), (json!({"deniedTargets": [WEB_1]}), false), (json!({"permissions": ["read"]}), false)]
    {
        home.write_config(&merged(port.in_config(json!({"toolsets": ["fleet"]})), config).to_string());
        let client = home.serve().await;
        assert_eq!(client.fleet("history", json!({"id": id})).await.ok().text.contains("  4242"), is_shown);
        assert_eq!(client.fleet("history", json!({"text": "4242"})).await["total"], u8::from(is_shown));
    }
}

#[tokio::test]
async fn on_a_shared_server_each_token_has_its_own_history() {
    let lab = two_hosts().start().await.unwrap();
    let home = Home::with_lab(&lab, with_tokens(json!({"toolsets": ["fleet", "jumpserver"]}))).with_token_variables();
    let daemon = home.share().await;
    daemon.connect(ALICE, WITH_SESSIONS).await.run("web-1", "uptime").await.ok();
    let id = home.last_entry().await["id"].clone();
    for (token, total) in [(ALICE, 1), (BOB, 0)] {
        let remote = daemon.connect(token, WITH_SESSIONS).await;
        let call = |arguments| remote.message("tools/call", json!({"name": "history", "arguments": arguments}));
        assert_eq!(remote.answer(&call(json!({"format": "json"}))).await["total"], total);
        assert_eq!(remote.answer(&call(json!({"id": id}))).await.text.contains("uptime"), total == 1);
    }
}

#[tokio::test]
async fn host_text_stays_text_in_the_report_the_listing_and_the_csv() {
    let stage = Stage::start(json!({})).await;
    let hostile = "```\n# Owned <img src=x> [a](http://e) @all\n~~~\n````` | *b*\u{202e}\n";
    std::fs::write(stage.lab.home("web-1").join("page"), hostile).unwrap();
    let run =
        json!({"hosts": "web-1", "command": "cat ~/page # ` ](x) <b>\nfalse", "reason": format!("=cmd {hostile}")});
    stage.client.fleet("run", run).await;
    stage.client.run("`<i>` **host**", "id").await;

    let report = stage.home.prints(&["report", "--since", "2h"]).await;
    let (mut prose, mut code, mut is_in_block) = (String::new(), String::new(), false);
    for event in Parser::new_ext(&report, Options::all()) {
        match event {
            Event::Start(Tag::CodeBlock(_)) => is_in_block = true,
            Event::End(TagEnd::CodeBlock) => is_in_block = false,
            Event::Text(text) if !is_in_block => prose += &text,
            Event::Text(text) | Event::Code(text) => code += &text,
            Event::Start(Tag::Heading { .. } | Tag::Paragraph | Tag::List(_) | Tag::Item | Tag::Strong)
            | Event::End(_) => {}
            other => panic!("{other:?} in {report}"),
        }
    }
    assert!(["Owned", "@all", "<", "=cmd"].iter().all(|word| !prose.contains(word)), "{prose}");
    assert_holds(&code, &[&hostile.replace('\u{202e}', "<U+202E>"), "`<i>` **host**"]);
    assert_holds(&prose, &["2 request(s)", "failed (exit 1)"]);
    assert_eq!(stage.home.prints(&["history"]).await.lines().count(), 2);
    assert!(stage.home.prints(&["history", "--format", "csv"]).await.contains(",\"'=cmd ```\n"));
}
