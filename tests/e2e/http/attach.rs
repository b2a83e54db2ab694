//! `--attach`: a client on standard input and output, and a shared server behind it.

use super::*;
use crate::support::shared::sessionless_meta;
use crate::support::{Client, Pending, ReservedPort};

/// A client of either generation, through the shim.
struct Attached {
    client: Client,
    meta: Value,
    _home: Home,
}

impl Attached {
    fn spawn(url: &str, token: &str) -> Self {
        let mut home = Home::empty();
        home.write_config("the shim reads no configuration");
        home.env.push(("CASTELLAN_TOKEN".into(), token.into()));
        Self { client: Client::spawn(home.command(&["--attach", url])), meta: json!({}), _home: home }
    }

    async fn to(url: &str, version: &str, capabilities: Value) -> Self {
        let mut attached = Self::spawn(url, ALICE);
        match version {
            SESSIONLESS => attached.meta = sessionless_meta(&capabilities),
            _ => assert_eq!(attached.client.initialize(version, capabilities).await["protocolVersion"], version),
        }
        attached
    }

    fn begin(&self, tool: &str, arguments: Value, more: Value) -> Pending {
        let meta = merged(self.meta.clone(), json!({"progressToken": tool}));
        let call = json!({"name": format!("jumpserver_{tool}"), "arguments": arguments, "_meta": meta});
        self.client.request("tools/call", merged(call, more))
    }

    fn run(&self, command: &str) -> Pending {
        self.begin("run", merged(on_web1(command), json!({"confirm": true})), json!({}))
    }
}

async fn fault(pending: Pending, delivery: &str, cause: &str) {
    let error = pending.response().await["error"].take();
    assert!(error["data"]["delivery"] == delivery && error["message"].as_str().unwrap().contains(cause), "{error}");
}

#[tokio::test]
async fn the_process_is_one_conversation_with_progress_and_cancellation() {
    for version in BOTH {
        let site = Site::start(unguarded()).await;
        let mut beacon = Beacon::on(&site.lab, "web-1");
        let attached = Attached::to(&site.url, version, json!({})).await;
        let tools = attached.client.request("tools/list", json!({"_meta": attached.meta})).response().await;
        assert!(tools["result"]["tools"][0].is_object() && !tools.to_string().contains("\"conversation\""), "{tools}");
        assert!(attached.run("cd /tmp").answer().await.ok().text.starts_with("ok\n"));

        let endless = attached.run(&beacon.endless());
        let process = beacon.lit().await;
        let tasks = json!({"tasks": [{"target": "web-2", "commands": ["hostname"]}]});
        attached.begin("batch", tasks, json!({})).answer().await.ok();
        assert_eq!(attached.client.next_other().await["params"]["progressToken"], "batch");
        attached.client.cancel(&endless);
        assert_eq!(attached.run("pwd").answer().await.ok().output(), "/tmp\n");
        assert!(!process.is_running());

        let (status, log) = attached.client.finish().await;
        assert!(status.success() && log.is_empty(), "{log}");
        site.until("the conversation's end", |lab| lab.open_connections() == 0).await;
    }
}

#[tokio::test]
async fn a_question_reaches_the_person_in_both_generations() {
    let site = Site::start(json!({"permissionMode": "AUTO"})).await;
    let old = Attached::to(&site.url, WITH_SESSIONS, json!({"elicitation": {}})).await;
    let pending = old.run(TALLY);
    old.client.send(json!({"id": old.client.next_other().await["id"], "result": yes()}));
    pending.answer().await.ok();

    let new = Attached::to(&site.url, SESSIONLESS, json!({"elicitation": {"form": {}}})).await;
    let asked = new.begin("run", on_web1(TALLY), json!({})).response().await;
    let answer = json!({"requestState": asked["result"]["requestState"], "inputResponses": {"approval": yes()}});
    new.begin("run", on_web1(TALLY), answer).answer().await.ok();
    assert_eq!(runs(&site.lab), 2);
}

#[tokio::test]
async fn a_restart_repeats_nothing_and_the_next_calls_work() {
    for version in BOTH {
        let (lab, port) = (two_hosts().start().await.unwrap(), ReservedPort::take());
        let home = Home::with_lab(&lab, with_tokens(unguarded())).with_token_variables();
        let start = || Daemon::spawn(home.command(&["--http", &port.number.to_string()]));
        let (daemon, mut beacon) = (start().await, Beacon::on(&lab, "web-1"));
        let attached = Attached::to(&daemon.url, version, json!({})).await;
        attached.run("cd /tmp").answer().await.ok();

        let pending = attached.run(&format!("{TALLY}; {}", beacon.endless()));
        beacon.lit().await;
        daemon.crash().await;
        fault(pending, "unknown", "may have run").await;
        fault(attached.run(TALLY), "not_sent", "cannot be reached").await;

        let _daemon = start().await;
        assert_ne!(attached.run("pwd").answer().await.ok().output(), "/tmp\n");
        fault(attached.run(TALLY), "not_sent", "directories").await;
        assert_eq!(runs(&lab), 1);
        attached.run(TALLY).answer().await.ok();
        assert_eq!(runs(&lab), 2);
    }
}

#[tokio::test]
async fn a_yes_from_before_a_restart_approves_nothing_after_it() {
    let (lab, port) = (two_hosts().start().await.unwrap(), ReservedPort::take());
    let home = Home::with_lab(&lab, with_tokens(json!({"permissionMode": "AUTO"}))).with_token_variables();
    let start = || Daemon::spawn(home.command(&["--http", &port.number.to_string()]));
    let daemon = start().await;
    let attached = Attached::to(&daemon.url, WITH_SESSIONS, json!({"elicitation": {}})).await;
    let (lost, old_question) = (attached.run("touch harmless"), attached.client.next_other().await);
    daemon.crash().await;
    fault(lost, "unknown", "may have run").await;

    let _daemon = start().await;
    fault(attached.run(TALLY), "not_sent", "directories").await;
    let (pending, new_question) = (attached.run(TALLY), attached.client.next_other().await);
    attached.client.send(json!({"id": old_question["id"], "result": yes()}));
    attached.client.send(json!({"id": new_question["id"], "result": {"action": "decline"}}));
    assert!(pending.answer().await.is_error);
    assert_eq!(runs(&lab), 0);
}

#[tokio::test]
async fn what_keeps_it_from_attaching_is_named() {
    let site = Site::start(json!({})).await;
    assert!(failed_start(&site.home, &["--attach", &site.url]).await.contains("CASTELLAN_TOKEN is not set"));
    let with_password = ["--attach", "http://me:secret@127.0.0.1:1/", "--token-env", "BOB_TOKEN"];
    assert!(failed_start(&site.home, &with_password).await.contains("no user, password"));

    let closed = ReservedPort::take();
    for (url, token, cause) in [
        (site.url.clone(), "not-one-of-the-tokens", "401 Unauthorized: the bearer token is none"),
        (format!("{}/elsewhere", site.url), ALICE, "MCP is at /mcp"),
        (format!("127.0.0.1:{}", closed.number), ALICE, "cannot be reached"),
    ] {
        let greeting = Remote::new(&url, token, WITH_SESSIONS, json!({})).greeting();
        let attached = Attached::spawn(&url, token);
        fault(attached.client.request("initialize", greeting["params"].clone()), "not_sent", cause).await;
    }
}

#[tokio::test]
async fn a_mode_that_would_have_no_effect_is_pointed_out() {
    let site = Site::start(json!({})).await;
    let attach = site.home.command(&["--mode", "READ_ONLY", "--attach", &site.url, "--token-env", "BOB_TOKEN"]);
    assert!(Client::spawn(attach).finish().await.1.contains("no effect with --attach"));
}
