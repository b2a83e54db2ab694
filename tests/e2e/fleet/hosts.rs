//! Host patterns, and the list of hosts.

use castellan_lab::Asset;
use serde_json::json;

use super::{assert_holds, config, local, web_hosts};
use crate::support::sshd::Sshd;
use crate::support::{Home, Scene};

#[tokio::test]
async fn patterns_take_in_exactly_their_hosts_in_the_order_asked() {
    let lab = web_hosts(3).asset(Asset::new("db-1", "203.0.113.10")).asset(Asset::new("web-old", "203.0.113.11"));
    let settings = json!({"assetGroups": {"data": {"keywords": ["db-"]}}, "deniedTargets": ["web-old"]});
    let Scene { client, lab, home: _home } = Scene::start(lab, config("READ_ONLY", settings)).await;
    let hosts = async |patterns: &[&str]| client.fleet("run", json!({"hosts": patterns, "command": "uname -n"})).await;

    let chosen = hosts(&["@data", "web-?", "!203.0.113.2", "203.0.113.1"]).await.ok();
    assert_eq!(chosen.each("host"), json!(["db-1", "web-1", "web-3"]));
    assert_eq!(chosen.each("output"), json!(["db-1\n", "web-1\n", "web-3\n"]));
    assert_holds(&hosts(&["web-*"]).await.ok().text, &["1 matching host(s) are out of scope", "3 hosts: 3 ok"]);

    let entered = lab.entries().len();
    hosts(&["db-1", "app-*"]).await.fails("ASSET_NOT_FOUND");
    hosts(&["web-*", "!wbe-1"]).await.fails("ASSET_NOT_FOUND");
    hosts(&["web-1", "!web-*"]).await.fails("ASSET_NOT_FOUND");
    hosts(&["@none"]).await.fails("INVALID_GROUP");
    hosts(&["!web-1"]).await.fails("INVALID_ARGUMENT");
    hosts(&["web-old"]).await.fails("TARGET_DENIED");
    hosts(&["web"]).await.fails("ASSET_NOT_FOUND");
    assert_eq!(lab.entries().len(), entered);

    let listed = client.fleet("hosts", json!({})).await.ok();
    assert_holds(&listed.text, &["5 host(s). Mode READ_ONLY", "db-1  203.0.113.10  bastion  @data", "OUT OF SCOPE"]);
    assert_eq!(client.fleet("hosts", json!({"match": "@data"})).await.each("host"), json!(["db-1"]));
}

#[tokio::test]
async fn a_name_that_two_routes_have_is_refused_with_both_forms() {
    let spawn = json!({"spawn": {"web-1": ["bash", "--norc"], "box": ["bash", "--norc"]}});
    let Scene { client, lab, home: _home } = Scene::start(web_hosts(2), config("READ_ONLY", spawn)).await;
    let refused = client.run_on("web-1", "true").await.fails("ASSET_AMBIGUOUS");
    assert_holds(&refused.text, &["spawn:web-1 or bastion:web-1"]);
    assert!(lab.entries().is_empty());

    assert_eq!(client.run_on("bastion:web-1", "uname -n").await.printed(), "web-1\n");
    client.run_on("box", "true").await.ok();
    assert_eq!(
        client.run_on("web-*", "true").await.ok().each("host"),
        json!(["spawn:web-1", "bastion:web-1", "web-2"])
    );
    assert_eq!(client.run_on("spawn:*", "true").await.ok().each("host"), json!(["box", "spawn:web-1"]));
}

#[tokio::test]
async fn a_bastion_account_is_picked_by_its_name() {
    let lab = web_hosts(1).asset(Asset::new("db-1", "203.0.113.10").accounts(["deploy", "dba"]));
    let Scene { client, lab, home: _home } = Scene::start(lab, config("READ_ONLY", json!({}))).await;
    assert_holds(&client.run_on("db-1", "true").await.fails("ACCOUNT_SELECTION_REQUIRED").text, &["dba", "`account`"]);
    let with = async |host: &str, account: &str| {
        client.fleet("run", json!({"hosts": host, "account": account, "command": "true"})).await
    };
    with("db-1", "dba").await.ok();
    with("db-1", "root").await.fails("ACCOUNT_SELECTION_REQUIRED");
    with("web-1", "dba").await.fails("ACCOUNT_SELECTION_REQUIRED");
    let commands: Vec<_> = lab.audit().into_iter().filter(|command| command.command == "true").collect();
    assert_eq!(commands.len(), 1);
}

#[tokio::test]
async fn without_a_bastion_nothing_speaks_of_one() {
    let (home, client) = local("READ_ONLY", json!({"toolsets": ["fleet", "jumpserver"]})).await;
    let unknown = client.run_on("web-1", "true").await.fails("ASSET_NOT_FOUND");
    assert!(!unknown.text.to_lowercase().contains("jumpserver") && !unknown.text.contains("asset"), "{}", unknown.text);

    client.run("local", "cd /usr").await.ok();
    let bare = client.run("web-1", "true").await.fails("CONFIG_INCOMPLETE");
    assert!(bare.text.contains("as in local") && !bare.text.contains("JUMPSERVER_HOST"), "{}", bare.text);
    assert_eq!(client.exec("pwd").await.output(), "/usr\n");
    drop(home);

    let empty = Home::empty();
    empty.write_config(&config("READ_ONLY", json!({})).to_string());
    assert_holds(
        &empty.serve().await.fleet("hosts", json!({})).await.fails("CONFIG_INCOMPLETE").text,
        &["--ssh", "JUMPSERVER_HOST"],
    );
}

#[tokio::test]
#[ignore = "needs sshd"]
async fn a_mistyped_ssh_target_is_explained_and_costs_no_shell() {
    let (sshd, home) = (Sshd::start().await, Home::empty());
    let settings = json!({"ssh": sshd.enable(&home, "web-1"), "toolsets": ["jumpserver"]});
    home.write_config(&config("READ_ONLY", settings).to_string());
    let client = home.serve().await;
    client.run("ssh:web-1", "cd /usr").await.ok();
    assert_holds(&client.run("web-1", "true").await.fails("CONFIG_INCOMPLETE").text, &["as in ssh:web-1"]);
    assert!(client.run("ssh:wbe-1", "true").await.is_error);
    assert_eq!(client.exec("pwd").await.output(), "/usr\n");
    assert_eq!(sshd.connections(), 1);
}
