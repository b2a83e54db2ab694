//! Logging in, listing, entering and switching, and the bastion's own filter and audit.

use std::time::Duration;

use castellan_lab::{Account, Asset, Fault, Flavour, HostKey, Lab, Language, RuleAction};
use serde_json::json;

use crate::support::{Home, Scene, two_hosts, unguarded};

fn entered(lab: &Lab) -> Vec<String> {
    lab.entries().into_iter().map(|entry| format!("{}@{}", entry.account, entry.asset)).collect()
}

#[tokio::test]
async fn every_version_and_language_lists_enters_and_switches() {
    for flavour in [Flavour::V2, Flavour::V3, Flavour::V4] {
        for language in [Language::English, Language::Chinese] {
            let filler = (1..=25).map(|n| Asset::new(format!("app-{n:02}"), format!("198.51.100.{n}")));
            let lab = two_hosts().flavour(flavour).language(language).page_size(10).assets(filler).assets([
                Asset::new("商城 数据库", "203.0.113.3").hostname("shop-db").accounts(["dba", "ops"]),
                Asset::new("both", "203.0.113.4").protocols(["telnet", "ssh"]),
            ]);
            let scene = Scene::start(lab, json!({})).await;
            assert_eq!(scene.call("assets", json!({})).await.ok()["count"], 29, "{flavour:?} {language:?}");
            for (target, hostname) in [
                ("web-1", "web-1"),
                ("商城 数据库", "shop-db"),
                ("203.0.113.2", "web-2"),
                ("203.0.113.3", "shop-db"),
                ("198.51.100.2", "app-02"),
            ]
            .into_iter()
            .chain((flavour != Flavour::V2).then_some(("both", "both")))
            {
                let answer =
                    scene.call("run", json!({"target": target, "command": "hostname", "accountIndex": 2})).await.ok();
                assert_eq!((answer.output().trim(), answer.string("hostname")), (hostname, hostname));
            }
            assert_eq!(scene.lab.login_attempts(), 1);
        }
    }
}

#[tokio::test]
async fn only_an_exact_and_unique_match_is_entered() {
    let lab = Lab::builder().assets([
        Asset::new("only-longer", "127.0.0.10").comment("replaces 127.0.0.1"),
        Asset::new("twin-a", "203.0.113.7"),
        Asset::new("twin-b", "203.0.113.7"),
    ]);
    let scene = Scene::start(lab, json!({})).await;
    let missing = scene.run("127.0.0.1", "hostname").await.fails("ASSET_NOT_FOUND");
    assert!(missing["delivery"] == "not_sent" && missing.string("detail").contains("127.0.0.10"));
    for target in ["only", "1", "q", "twin-a\rtwin-b", ""] {
        scene.run(target, "hostname").await.fails("ASSET_NOT_FOUND");
    }
    scene.run("203.0.113.7", "hostname").await.fails("ASSET_AMBIGUOUS");
    assert_eq!(entered(&scene.lab), [""; 0]);
    assert_eq!(scene.run("twin-b", "hostname").await.ok().output(), "twin-b\n");
}

#[tokio::test]
async fn the_session_moves_through_the_documented_states() {
    let scene = Scene::start(two_hosts(), json!({})).await;
    let state = async |tool, arguments| scene.call(tool, arguments).await.ok().string("state").to_owned();
    assert_eq!(state("status", json!({})).await, "DISCONNECTED");
    scene.call("enter", json!({"target": "web-1"})).await.fails("CONNECTION_LOST");
    scene.exec("pwd").await.fails("CONNECTION_LOST");
    assert_eq!(state("connect", json!({})).await, "JUMPSERVER_MENU");
    scene.exec("pwd").await.fails("NOT_IN_ASSET");
    scene.call("leave", json!({})).await.fails("NOT_IN_ASSET");
    assert_eq!(state("enter", json!({"target": "web-1"})).await, "ASSET_SHELL");
    assert_eq!(state("connect", json!({})).await, "ASSET_SHELL");
    scene.call("enter", json!({"target": "web-2"})).await.fails("NOT_AT_MENU");

    scene.exec("cd /tmp; kept=yes").await.ok();
    scene.call("assets", json!({"refresh": true})).await.ok();
    let answer = scene.run("web-1", "echo $kept; false").await.fails("COMMAND_EXIT_NONZERO");
    assert_eq!(
        (answer.output(), answer.string("cwd"), answer.string("commandStatus")),
        ("yes\n", "/tmp", "EXIT_NONZERO")
    );
    let gateway = format!("127.0.0.1:{}", scene.lab.port());
    assert_eq!(
        answer.text,
        format!(
            "code: COMMAND_EXIT_NONZERO\nthe command exited with status 1\nstate: ASSET_SHELL\ngateway: {gateway}\n\
             target: web-1\nhostname: web-1\nexitCode: 1\n--- output ---\nyes\n"
        )
    );
    let snapshot = scene.call("snapshot", json!({})).await.ok();
    assert!(snapshot.text.contains("[input] echo $kept; false\n") && snapshot.text.contains("[target] web-1 (web-1)"));
    assert!(!snapshot.text.contains("castellan-"), "{}", snapshot.text);
    assert_eq!(scene.call("snapshot", json!({"sinceSeq": snapshot["lastSeq"]})).await["events"], 0);

    assert_eq!(state("leave", json!({})).await, "JUMPSERVER_MENU");
    assert_eq!(state("close", json!({})).await, "DISCONNECTED");
    scene.until("the logout", |lab| lab.open_connections() == 0).await;
    let operations: Vec<_> =
        scene.home.audit().iter().filter(|r| r["result"] != "error").map(|r| r["operation"].clone()).collect();
    assert_eq!(operations, ["enter", "exec", "list-assets", "run", "leave", "close"]);
}

#[tokio::test]
async fn an_account_is_never_chosen_unasked_and_its_prompt_is_answered_in_place() {
    let lab = two_hosts().asset(Asset::new("db", "203.0.113.3").accounts(["dba", "ops"]));
    let scene = Scene::start(lab, json!({})).await;
    let asked = scene.run("db", "hostname").await.fails("ACCOUNT_SELECTION_REQUIRED");
    assert_eq!((asked.string("detail"), asked.string("state")), ("accounts=1) dba | 2) ops", "ENTERING_ASSET"));
    let wrong =
        scene.call("enter", json!({"target": "db", "accountIndex": 9})).await.fails("ACCOUNT_SELECTION_REQUIRED");
    assert!(wrong.string("detail").ends_with("(requested accountIndex=9)"));
    scene.call("enter", json!({"target": "db", "accountIndex": 2})).await.ok();
    let typed = String::from_utf8_lossy(&scene.lab.typed().concat()).into_owned();
    assert_eq!(typed.matches("/db\r").count(), 1, "{typed}");

    scene.run("db", "hostname").await.ok();
    scene.call("run", json!({"target": "db", "command": "hostname", "accountIndex": 1})).await.ok();
    scene.run("203.0.113.3", "hostname").await.fails("ACCOUNT_SELECTION_REQUIRED");
    scene.run("web-1", "hostname").await.ok();
    assert_eq!(entered(&scene.lab), ["ops@db", "dba@db", "ops@web-1"]);

    scene.run("db", "hostname").await.fails("ACCOUNT_SELECTION_REQUIRED");
    scene.lab.drop_links();
    scene.until("the reconnection", |lab| lab.connections() == 2).await;
    scene.call("enter", json!({"target": "db", "accountIndex": 2})).await.fails("ACCOUNT_SELECTION_EXPIRED");
}

#[tokio::test]
async fn a_host_that_cannot_be_entered_says_why_and_costs_nothing_else() {
    let faults = [
        ("refused", Fault::Refused),
        ("auth", Fault::AuthFailed),
        ("acl", Fault::AclReject),
        ("none", Fault::NoAccount),
    ];
    let faulty =
        faults.iter().zip(10..).map(|((name, fault), n)| Asset::new(*name, format!("203.0.113.{n}")).fault(*fault));
    let manual = Asset::new("manual", "203.0.113.20").accounts([Account::manual_input("x")]);
    let nologin = Asset::new("nologin", "203.0.113.21").rc("echo This account is not available; exit");
    let scene = Scene::start(two_hosts().assets(faulty).assets([manual, nologin]), json!({})).await;

    let unreachable = scene.run("refused", "uptime").await.fails("ASSET_UNREACHABLE");
    assert!(unreachable.text.contains("retryAfterMs=120000\nnext: STOP"), "{}", unreachable.text);
    scene.lab.set_fault("refused", None);
    let typed = scene.lab.typed();
    scene.run("refused", "uptime").await.fails("ASSET_UNREACHABLE");
    assert_eq!(scene.lab.typed(), typed, "a target in its cooldown is not typed");

    for target in ["auth", "acl", "none"] {
        assert!(scene.run(target, "uptime").await.fails("ASSET_ENTER_TIMEOUT").string("detail").starts_with("koko="));
    }
    scene.run("manual", "uptime").await.fails("ASSET_INPUT_REQUIRED");
    assert!(scene.run("nologin", "uptime").await.fails("ASSET_VERIFY_FAILED").text.contains("not available"));
    scene.run("web-1", "hostname").await.ok();
    scene.call("close", json!({})).await.ok();
    scene.run("refused", "hostname").await.ok();
}

#[tokio::test]
async fn a_silent_host_times_out_and_the_menu_is_back() {
    let scene = Scene::start(
        two_hosts().asset(Asset::new("mute", "203.0.113.9").fault(Fault::Silent)),
        json!({"enterTimeout": 3}),
    )
    .await;
    scene.run("mute", "uptime").await.fails("ASSET_ENTER_TIMEOUT");
    scene.call("assets", json!({})).await.ok();
}

#[tokio::test]
async fn the_bastion_sees_each_command_verbatim_and_its_rejection_is_never_a_success() {
    let lab = two_hosts().rule("rm", RuleAction::Reject).rule("^touch anchored$", RuleAction::Reject);
    let scene = Scene::start(lab.round_trip(Duration::from_millis(20)), unguarded()).await;
    let commands = ["touch  kept", "echo \"it's\" $HOME 中文 | wc -c # why"];
    for command in commands {
        scene.run("web-1", command).await.ok();
    }
    for command in ["rm kept", "touch anchored", "touch first\nrm kept\ntouch last"] {
        let answer = scene.exec(command).await.fails("BASTION_REJECTED");
        assert!(answer["delivery"] == "not_sent" && answer["exitCode"].is_null() && answer.text.contains("forbidden"));
    }
    scene.call("exec", json!({"command": "sleep 99", "timeout": 1})).await.fails("COMMAND_TIMEOUT");
    assert_eq!(scene.exec("ls").await.ok().output(), "kept\n");

    let seen: Vec<String> = scene.lab.audit().into_iter().map(|entry| entry.command).collect();
    for command in commands.into_iter().chain(["rm kept", "touch first", "sleep 99", "ls"]) {
        assert!(seen.iter().any(|entry| entry == command), "{command} is not in {seen:#?}");
    }
    assert_eq!(scene.home.audit().iter().filter(|record| record["errorCode"] == "BASTION_REJECTED").count(), 3);
}

#[tokio::test]
async fn assets_are_filtered_grouped_and_cached() {
    let lab = two_hosts().asset(Asset::new("商城", "203.0.113.3").comment("Orders"));
    let scene = Scene::start(lab, json!({"assetGroups": {"Shop": {"keywords": ["商城", "web-2"]}}})).await;
    let grouped = scene.call("assets", json!({"group": "shop", "filter": "ORDERS"})).await.ok();
    assert!(grouped.text.starts_with("ok filter=ORDERS group=Shop groupMatched=2 count=1\n"), "{}", grouped.text);
    assert_eq!((&grouped["assets"][0]["name"], &grouped["assets"][0]["ip"]), (&json!("商城"), &json!("203.0.113.3")));
    assert!(scene.call("assets", json!({"filter": "nothing"})).await.text.ends_with("(no matching assets)"));
    assert!(scene.call("assets", json!({"group": "other"})).await.fails("INVALID_GROUP").text.contains("known: Shop"));
    assert_eq!(Vec::from_iter(scene.home.audit().iter().map(|record| record["result"].clone())), ["ok", "error"]);
    assert_eq!(scene.call("assets", json!({"refresh": true, "includeRawText": true})).await["cached"], false);
    assert_eq!(scene.home.audit()[2]["command"], "p (refresh)");
}

#[tokio::test]
async fn a_wrong_password_is_tried_once_and_never_shown() {
    let lab = two_hosts().start().await.unwrap();
    let mut home = Home::with_lab(&lab, json!({}));
    home.env =
        vec![("JUMPSERVER_PASSWORD".into(), "wrong-horse-battery".into()), ("CASTELLAN_LOG".into(), "trace".into())];
    let client = home.serve().await;
    let tasks = ["web-1", "web-2"].map(|target| json!({"target": target, "commands": ["uptime"]}));
    let mut said = client.call("batch", json!({"tasks": tasks})).await.fails("AUTH_FAILED").text;
    assert_eq!(lab.login_attempts(), 1);
    for _ in 0..3 {
        said += &client.run("web-1", "uptime").await.fails("AUTH_FAILED").text;
    }
    home.serve().await.call("connect", json!({})).await.fails("AUTH_FAILED");
    assert_eq!(lab.login_attempts(), 2, "two failures stop every process from dialling");
    said += &client.call("status", json!({})).await.data.to_string();
    said += &client.finish().await.1;
    assert!(!said.contains("wrong-horse"), "{said}");

    Home::with_lab(&lab, json!({})).serve().await.call("connect", json!({})).await.ok();
}

#[tokio::test]
async fn host_keys_are_trusted_once_or_pinned_and_a_change_names_both() {
    for kind in [HostKey::Ed25519, HostKey::Rsa] {
        let scene = Scene::start(two_hosts().host_key(kind), json!({})).await;
        let (lab, first) = (&scene.lab, scene.lab.fingerprint());
        scene.call("connect", json!({})).await.ok();
        scene.call("close", json!({})).await.ok();
        lab.rotate_host_key();
        let changed = scene.call("connect", json!({})).await.fails("HOST_KEY_MISMATCH");
        assert!(changed.string("detail").contains(&first) && changed.string("detail").contains(&lab.fingerprint()));

        std::fs::write(scene.home.path("data/known_hosts.json"), "{ torn").unwrap();
        scene.call("connect", json!({})).await.fails("HOST_KEY_STORE_UNREADABLE");
        let pinned = async |pin: String| {
            Home::with_lab(lab, json!({"hostFingerprint": pin})).serve().await.call("connect", json!({})).await
        };
        pinned(first).await.fails("HOST_KEY_MISMATCH");
        assert_eq!(lab.login_attempts(), 1, "the password went to an unverified host");
        pinned(lab.fingerprint()).await.ok();
    }
}

#[tokio::test]
async fn arming_locks_everything_but_stopping() {
    let scene = Scene::start(two_hosts(), json!({"requireArm": true})).await;
    scene.run("web-1", "uptime").await.fails("JUMPSERVER_NOT_ARMED");
    scene.call("close", json!({})).await.ok();
    assert_eq!(scene.lab.connections(), 0);
    for lock in ["disarm", "close"] {
        scene.call("arm", json!({})).await.ok();
        scene.run("web-1", "uptime").await.ok();
        scene.run("web-1", "touch f").await.fails("COMMAND_BLOCKED");
        scene.call(lock, json!({})).await.ok();
        scene.call("assets", json!({})).await.fails("JUMPSERVER_NOT_ARMED");
    }
}
