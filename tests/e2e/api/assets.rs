//! The list of assets: pages, organisations, and nodes, labels and accounts as groups.

use castellan_lab::Account;

use super::*;
use crate::fleet::config;

fn shop() -> LabBuilder {
    let labels = |labels: &[&str]| Vec::from_iter(labels.iter().map(|label| label.to_string()));
    Lab::builder().assets([
        Asset::new("web 1", "203.0.113.1").node("prod/web").labels(labels(&["env:prod", "role:web"])),
        Asset::new("web-2", "203.0.113.2").node("preprod").labels(labels(&["env:test", "role:web"])),
        Asset::new("db-1", "203.0.113.3")
            .node("prod")
            .other_nodes(labels(&["/Default/数据库"]))
            .comment("first line\n203.0.113.66  forged")
            .accounts([Account::new("Database admin", "dba")]),
        Asset::new("mail", "203.0.113.4").organization("Office"),
        Asset::new("db-1 mysql", "203.0.113.3").protocols(["mysql"]),
    ])
}

#[tokio::test]
async fn nodes_labels_and_accounts_are_shown_and_choose_hosts_on_every_release() {
    let groups = json!({
        "live-web": {"nodes": ["/Default/prod"], "labels": ["role=web"]},
        "admins": {"keywords": ["db", "web"], "accounts": ["dba"]},
        "by-word": {"keywords": ["prod"]},
    });
    for version in VERSIONS {
        let (scene, _api) =
            Scene::with_api(shop(), of(version), config("READ_ONLY", json!({"assetGroups": groups}))).await;
        let listed = scene.fleet("hosts", json!({})).await.ok();
        assert_eq!(listed.each("host"), json!(["db-1", "mail", "web 1", "web-2"]));
        assert_eq!(listed["hosts"][0]["nodes"], json!(["/Default/prod", "/Default/数据库"]));
        assert_eq!(
            (&listed["hosts"][0]["accounts"], &listed["hosts"][0]["groups"]),
            (&json!(["Database admin"]), &json!(["admins"]))
        );
        assert_eq!(listed["hosts"][2]["labels"], json!(["env=prod", "role=web"]));
        for (pattern, hosts) in [
            ("@node:prod", json!(["db-1", "web 1"])),
            ("@node:/Default/数据库", json!(["db-1"])),
            ("@label:role=web", json!(["web 1", "web-2"])),
            ("@account:dba", json!(["db-1"])),
            ("@node:prod&account:ops", json!(["web 1"])),
            ("@live-web", json!(["web 1"])),
            ("@admins", json!(["db-1"])),
            ("@by-word", json!([])),
            ("env=test", json!(["web-2"])),
        ] {
            assert_eq!(scene.fleet("hosts", json!({"match": pattern})).await.ok().each("host"), hosts, "{pattern}");
        }
        let ran = scene.run_on("@node:prod, @label:env, !@account:dba", "hostname").await.ok();
        assert_eq!(ran.each("host"), json!(["web 1", "web-2"]));
        scene.run_on("*, !@label:env=prd", "hostname").await.fails("ASSET_NOT_FOUND");
    }
}

#[tokio::test]
async fn the_older_tools_take_the_same_groups_and_a_comment_stays_on_its_line() {
    let (scene, _api) = start(shop(), json!({})).await;
    let listed = scene.call("assets", json!({"group": "account:dba"})).await.ok();
    assert_holds(
        &listed.text,
        &["first line 203.0.113.66  forged  nodes: /Default/prod, /Default/数据库  accounts: Database admin"],
    );
    assert_eq!(listed["count"], 1);
    scene.call("compare", json!({"group": "label:role=web", "command": "uname"})).await.ok();
    let mut hosts = entered(&scene.lab);
    hosts.sort();
    assert_eq!(hosts, ["ops@web 1", "ops@web-2"]);
}

#[tokio::test]
async fn without_the_api_such_a_group_is_an_error_and_not_a_wider_group() {
    let groups = json!({"assetGroups": {"live": {"keywords": ["web"], "nodes": ["prod"]}}});
    let scene = Scene::start(shop(), config("READ_ONLY", groups)).await;
    for hosts in ["@live", "@node:prod"] {
        assert_holds(&scene.run_on(hosts, "hostname").await.fails("INVALID_GROUP").text, &["api.url"]);
    }
}

fn many(count: usize) -> LabBuilder {
    Lab::builder()
        .assets((0..count).map(|n| Asset::new(format!("host-{n:04}"), format!("10.0.{}.{}", n / 250, n % 250))))
}

#[tokio::test]
async fn every_page_is_read_whatever_its_size() {
    for (count, page_cap, pages) in [(0, None, 1), (2001, None, 3), (21, Some(7), 3), (22, Some(7), 4)] {
        let (scene, api) =
            Scene::with_api(many(count), ApiOptions { page_cap, ..ApiOptions::default() }, json!({})).await;
        let listed = scene.call("assets", json!({"filter": format!("-{:04}", count.saturating_sub(1))})).await.ok();
        assert_eq!((&listed["complete"], &listed["reportedTotal"]), (&json!(true), &json!(count)));
        assert_eq!(listed["count"], count.min(1));
        assert_eq!(api.requests().iter().filter(|request| request.target.contains("/assets/?")).count(), pages);
    }
}

#[tokio::test]
async fn pages_that_overlap_make_the_list_partial_and_nothing_is_entered_from_them() {
    let options = ApiOptions { page_cap: Some(5), unsteady_pages: true, ..ApiOptions::default() };
    let (scene, api) = Scene::with_api(many(12), options, json!({})).await;
    assert_eq!(scene.call("assets", json!({})).await["complete"], false);
    scene.run("host", "uptime").await.fails("UNKNOWN_STATE");
    assert_eq!(api.tokens().len(), 0);
}

#[tokio::test]
async fn accounts_are_asked_for_only_within_a_limit() {
    let (scene, api) = start(many(1001), config("READ_ONLY", json!({}))).await;
    assert_holds(&scene.run_on("@account:ops", "true").await.fails("TOO_MANY_TARGETS").text, &["&account"]);
    scene.fleet("hosts", json!({})).await.ok();
    assert!(api.requests().len() < 10);
}

#[tokio::test]
async fn one_organisation_can_be_chosen_and_a_wrong_one_is_an_error() {
    let twins = || shop().asset(Asset::new("web-2", "198.51.100.2").organization("Office"));
    let (scene, _api) = start(twins(), json!({})).await;
    scene.run("web-2", "true").await.fails("ASSET_AMBIGUOUS");
    for version in [CoreVersion::V3, CoreVersion::V4] {
        let (scene, api) = Scene::with_api(twins(), of(version), json!({"api": {"org": "office"}})).await;
        assert_eq!(scene.call("assets", json!({})).await.ok()["count"], 2);
        assert_holds(&scene.call("enter", json!({"target": "web-2"})).await.ok().text, &["198.51.100.2"]);
        scene.run("db-1", "true").await.fails("ASSET_NOT_FOUND");

        let home = Home::with_api(&scene.lab, &api, json!({"api": {"org": "Ofice"}}));
        assert_holds(&uptime(&home.serve().await).await.fails("NOT_CONFIGURED").text, &["are Default, Office"]);
    }
}

#[tokio::test]
async fn assets_that_share_name_and_address_go_by_their_ids() {
    let twin = |organisation| Asset::new("web", "10.0.0.1").organization(organisation).hostname(organisation);
    let lab = Lab::builder().assets([twin("Default"), twin("Office"), Asset::new("Mail 1", "10.0.0.2")]);
    let (scene, _api) = start(lab, config("READ_ONLY", json!({}))).await;
    let listed = scene.fleet("hosts", json!({"match": "web"})).await.ok();
    assert_eq!(listed.each("sharedName"), json!(["web in Default", "web in Office"]));
    let id = listed["hosts"][1]["host"].as_str().unwrap();
    assert_holds(&scene.run_on("web", "hostname").await.text, &["ASSET_AMBIGUOUS", "in Office", id, "api.org"]);
    for hosts in ["@node:/Office", id, "*, !@node:/Default"] {
        assert_eq!(scene.run_on(hosts, "hostname").await.ok().each("output"), json!(["Office\n"]), "{hosts}");
    }
    // An exclusion takes no notice of case, or of `_` for a space.
    assert_eq!(scene.run_on(&format!("*, !mail_*, !{id}"), "hostname").await.ok().each("output"), json!(["Default\n"]));
    assert_eq!(scene.run_on("*, !WEB", "true").await.ok().each("host"), json!(["Mail 1"]));
}
