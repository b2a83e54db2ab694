//! Shells and files behind a connection token.

use castellan_lab::{Account, CutOff, Fault, Flavour, RuleAction, V5Build};

use super::*;
use crate::fleet::config;

#[tokio::test]
async fn each_token_serves_one_login_and_is_never_shown() {
    let lab = with(|db| db.fault(Fault::AuthFailed)).totp("GEZDGNBVGY3TQOJQGEZDGNBVGY3TQOJQ").start().await.unwrap();
    let api = lab.start_api(of(CoreVersion::Newest)).await.unwrap();
    let mut home = Home::with_api(&lab, &api, json!({}));
    home.env.push(("CASTELLAN_LOG".into(), "trace".into()));
    let client = home.serve().await;
    let mut shown = String::new();
    for (tool, arguments) in [
        ("run", json!({"target": "web-1", "command": "hostname"})),
        ("compare", json!({"targets": ["web-1", "web-2"], "command": "uname"})),
        ("run", json!({"target": "db-1", "command": "hostname"})),
        ("status", json!({})),
    ] {
        let answer = client.call(tool, arguments).await;
        shown += &format!("{}{}", answer.text, answer.data);
    }
    shown += &format!("{}{}", client.finish().await.1, json!(home.audit()));
    assert_holds(&shown, &["web-1\n", "Authentication failed", "waiting for a connection token"]);
    assert_eq!((api.tokens().len(), lab.login_attempts(), lab.mfa_attempts()), (4, 0, 0));
    for token in api.tokens() {
        assert!(token.uses == 1 && !shown.contains(&token.id) && !shown.contains(&token.value), "{token:?}");
    }
}

#[tokio::test]
async fn connect_enter_leave_and_close_keep_their_meaning_and_leave_no_connection() {
    let (scene, _api) = start(two_hosts(), json!({})).await;
    let enter = async || scene.call("enter", json!({"target": "web-1"})).await;
    enter().await.fails("CONNECTION_LOST");
    assert_eq!(scene.call("connect", json!({})).await.ok()["state"], "JUMPSERVER_MENU");
    assert_eq!(enter().await.ok()["state"], "ASSET_SHELL");
    enter().await.fails("NOT_AT_MENU");
    assert_eq!(scene.call("leave", json!({})).await.ok()["state"], "JUMPSERVER_MENU");
    scene.exec("true").await.fails("NOT_IN_ASSET");
    scene.until("the first connection's end", |lab| lab.open_connections() == 0).await;
    enter().await.ok();
    assert_eq!(scene.call("close", json!({})).await.ok()["state"], "DISCONNECTED");
    scene.until("the second connection's end", |lab| lab.open_connections() == 0 && lab.open_shells() == 0).await;
}

#[tokio::test]
async fn commands_are_typed_as_before_so_the_bastion_records_and_filters_them() {
    let (scene, _api) = start(two_hosts().rule("flagged", RuleAction::Reject), unguarded()).await;
    scene.run("web-1", "echo one").await.ok();
    scene.exec("touch flagged").await.fails("BASTION_REJECTED");
    let audit = scene.lab.audit();
    assert!(audit.iter().any(|entry| entry.command.contains("echo one") && !entry.rejected), "{audit:?}");
    assert!(!scene.lab.home("web-1").join("flagged").exists());
    // A menu's prompt means nothing here.
    assert_eq!(scene.exec("printf '[Host]> '").await.ok().output(), "[Host]> ");
}

#[tokio::test]
async fn a_lost_shell_gets_its_place_back_by_a_new_token_and_repeats_nothing() {
    let (scene, api) = start(two_hosts(), unguarded()).await;
    scene.run("web-1", "mkdir work; cd work").await.ok();
    for (round, words) in ["CONNECTION_LOST", "Terminated by admin"].into_iter().enumerate() {
        let runs = scene.lab.home("web-1").join(format!("work/runs{round}"));
        let running =
            scene.begin("exec", json!({"command": format!("echo ran >> runs{round}; sleep 600"), "confirm": true}));
        crate::support::eventually("the command", || runs.exists()).await;
        if round == 0 {
            scene.lab.drop_links()
        } else {
            scene.lab.cut_off(CutOff::Admin)
        }
        assert_holds(&running.answer().await.text, &[words]);
        assert_eq!(scene.exec(&format!("cat runs{round}")).await.ok().output(), "ran\n");
    }
    assert_eq!((api.tokens().len(), scene.lab.login_attempts()), (3, 0));
}

#[tokio::test]
async fn a_name_that_the_menu_would_cut_is_entered_and_judged_whole() {
    let name =
        |middle: &str| format!("生产环境核心交易系统数据库主节点{middle}生产环境核心交易系统数据库北京机房一号机柜");
    let assets =
        [("甲", 1), ("乙", 2), ("丙", 3)].map(|(middle, n)| Asset::new(name(middle), format!("203.0.113.{n}")));
    let (scene, api) = start(Lab::builder().assets(assets), json!({"deniedTargets": ["*丙*"]})).await;
    assert_eq!(scene.run(&name("乙"), "hostname").await.ok().output(), "host-203-0-113-2\n");
    scene.run("203.0.113.3", "hostname").await.fails("TARGET_DENIED");
    assert_eq!(api.tokens().len(), 1);
}

#[tokio::test]
async fn accounts_have_the_numbers_that_the_menu_gives_them() {
    for version in VERSIONS {
        let accounts = [Account::new("Admin", "root"), Account::new("Deploy", "app")];
        let (scene, api) = Scene::with_api(with(|db| db.accounts(accounts)), of(version), json!({})).await;
        let run = async |index: Value| {
            scene.call("run", json!({"target": "db-1", "command": "true", "accountIndex": index})).await
        };
        assert_holds(&run(json!(3)).await.fails("ACCOUNT_SELECTION_REQUIRED").text, &["1) Admin | 2) Deploy"]);
        assert_eq!(api.tokens().len(), 0);
        run(json!(2)).await.ok();
        assert_eq!(entered(&scene.lab), ["app@db-1"]);
    }
}

#[tokio::test]
async fn each_failure_to_enter_says_why() {
    for (fault, code, words) in [
        (Fault::Refused, "ASSET_UNREACHABLE", " refused"),
        (Fault::AuthFailed, "ASSET_ENTER_TIMEOUT", "Authentication failed"),
        (Fault::NoAccount, "BASTION_REJECTED", "none of its accounts"),
        (Fault::AclReject, "BASTION_REJECTED", "closed-hosts"),
    ] {
        for flavour in [Flavour::V4, Flavour::V5(V5Build::FullScreenOnly)] {
            let (scene, _api) = start(with(|db| db.fault(fault)).flavour(flavour), json!({})).await;
            assert_holds(&scene.run("db-1", "true").await.fails(code).text, &["db-1", words]);
            scene.until("the connection's end", |lab| lab.open_connections() == 0).await;
            uptime(&scene).await.ok();
        }
    }
}

#[tokio::test]
async fn a_token_goes_only_to_the_trusted_host_key_and_another_bastion_is_named() {
    let (scene, api) = start(two_hosts(), json!({})).await;
    uptime(&scene).await.ok();
    scene.lab.rotate_host_key();
    scene.run("web-2", "true").await.fails("HOST_KEY_MISMATCH");
    assert_eq!(api.tokens().iter().map(|token| token.uses).sum::<usize>(), 1);

    let other = two_hosts().start().await.unwrap();
    let home = Home::with_api(&other, &api, json!({}));
    assert_holds(&uptime(&home.serve().await).await.fails("AUTH_FAILED").text, &["`host` and `port`"]);
}

#[tokio::test]
async fn files_go_by_a_token_of_their_own_for_the_same_account() {
    let lab = |asset: fn(Asset) -> Asset| with(|db| asset(db).accounts(["app", "ops"]).file("app.conf", "port = 80\n"));
    let edit = json!({"hosts": "db-1", "account": "ops", "path": "app.conf", "old": "80", "new": "8080"});
    let (scene, api) = start(lab(|db| db), config("FULL_ACCESS", json!({}))).await;
    scene.fleet("file_edit", edit.clone()).await.ok();
    assert_eq!(std::fs::read_to_string(scene.lab.home("db-1").join("app.conf")).unwrap(), "port = 8080\n");
    assert_holds(&format!("{:?}", scene.lab.file_log()), &["Upload", "\"ops\""]);
    assert!(
        api.tokens().iter().any(|token| token.protocol == "sftp") && api.tokens().iter().all(|token| token.uses == 1)
    );
    scene.until("the end of the transfer's connection", |lab| lab.open_connections() == 1).await;

    let (scene, _api) =
        start(lab(Asset::without_sftp), config("FULL_ACCESS", json!({"transferDirs": ["~/shared"]}))).await;
    std::fs::create_dir(scene.home.path("shared")).unwrap();
    let copy =
        json!({"hosts": "db-1", "account": "ops", "direction": "get", "path": "app.conf", "localPath": "app.conf"});
    assert_holds(&scene.fleet("file_copy", copy.clone()).await.fails("TRANSFER_REFUSED").text, &["sftp protocol"]);
    scene.lab.set_fault("db-1", Some(Fault::AclReject));
    assert_holds(&scene.fleet("file_copy", copy).await.fails("TRANSFER_REFUSED").text, &["no SFTP", "closed-hosts"]);
    // It is typed instead.
    scene.fleet("file_edit", edit).await.ok();
}

#[tokio::test]
async fn an_index_means_the_account_that_was_shown_under_it() {
    for (withdrawn, opened) in
        [(&["a"][..], Some("b@db-1")), (&["a", "c"], Some("b@db-1")), (&["b"], None), (&["a", "b"], None)]
    {
        let (scene, api) = start(with(|db| db.accounts(["a", "b", "c"])), json!({})).await;
        scene.call("connect", json!({})).await.ok();
        scene.call("enter", json!({"target": "db-1"})).await.fails("ACCOUNT_SELECTION_REQUIRED");
        withdrawn.iter().for_each(|name| api.withdraw_account(name));
        let answer = scene.call("enter", json!({"target": "db-1", "accountIndex": 2})).await;
        if opened.is_some() {
            scene.call("run", json!({"target": "db-1", "command": "true", "accountIndex": 2})).await.ok();
        }
        assert_eq!(entered(&scene.lab), Vec::from_iter(opened), "{withdrawn:?}: {}", answer.text);
        assert_eq!(answer["code"] == "ACCOUNT_SELECTION_REQUIRED", opened.is_none(), "{}", answer.text);
    }
}
