//! Which aliases are targets, and where the user's SSH configuration sends them.

use std::fs;

use serde_json::json;

use super::{Site, assert_reaches, assert_says};
use crate::support::Client;
use crate::support::sshd::Sshd;

#[tokio::test]
#[ignore = "needs sshd"]
async fn only_enabled_and_declared_names_are_targets() {
    let site = Site::start().await;
    let seen = site.home.path("seen");
    let blocks = site.sshd.host_block("web db app-*", "") + &site.sshd.host_block("*", "");
    site.ssh_config(&format!("Match exec \"echo %n >> {}\"\n{blocks}", seen.display()));
    let flags = ["--ssh", "*", "--ssh", "!db", "--ssh", "named", "--ssh-config", "ssh_config"];
    site.home.write_config(&crate::support::unguarded().to_string());
    let client = Client::spawn(site.home.command(&flags));
    client.initialize("2025-11-25", json!({})).await;

    for alias in ["db", "other", "app-1.other.test"] {
        assert_says(&client.run(&format!("ssh:{alias}"), "true").await.fails("TARGET_DENIED"), &["--ssh"]);
    }
    for alias in ["-V", "me@web", "web:22", "ssh://web", "app-$(true)", "app-;true", "app-%h", "app- x"] {
        client.run(&format!("ssh:{alias}"), "true").await.fails("TARGET_DENIED");
    }
    assert!(!seen.exists() && site.sshd.connections() == 0);
    for alias in ["web", "app-1", "named"] {
        assert_reaches(&client, alias, &site.sshd).await;
    }
    assert_eq!(fs::read_to_string(seen).unwrap().lines().next(), Some("web"));
    let assets = client.call("assets", json!({})).await.ok();
    let names: Vec<_> = assets["assets"].as_array().unwrap().iter().map(|asset| &asset["name"]).collect();
    assert_eq!(names, ["ssh:web", "ssh:named"]);
}

#[tokio::test]
#[ignore = "needs sshd"]
async fn include_match_and_tokens_apply_and_an_edit_needs_no_restart() {
    let (site, other) = (Site::start().await, Sshd::start().await);
    let included = site.home.path("web.conf");
    fs::rename(site.sshd.path("id"), site.sshd.path("web-key")).unwrap();
    fs::write(&included, site.sshd.host_block("web", "").replace('\n', "\r\n")).unwrap();
    let key = site.sshd.path("%n-key");
    let matching = format!("Match originalhost web\nIdentityFile {}\nMatch originalhost db\nPort 1\n", key.display());
    site.ssh_config(&format!("{matching}Match all\nInclude {}\n", site.home.path("*.conf").display()));
    let client = site.home.serve().await;
    assert_reaches(&client, "web", &site.sshd).await;

    client.call("leave", json!({})).await.ok();
    fs::write(&included, other.host_block("web", "")).unwrap();
    assert_reaches(&client, "web", &other).await;
}

#[tokio::test]
#[ignore = "needs sshd"]
async fn a_configuration_that_cannot_be_followed_is_refused_with_its_cause() {
    let mut site = Site::start().await;
    let client = site.home.serve().await;
    let circle = site.sshd.host_block("web", "ProxyJump a")
        + &site.sshd.host_block("a", "ProxyJump b\nPort 1")
        + &site.sshd.host_block("b", "ProxyJump a\nPort 2");
    for (config, cause) in [
        (site.sshd.host_block("web", "Prot 22"), "line 2"),
        (site.sshd.host_block("web", "RemoteCommand docker exec -it app sh"), "RemoteCommand"),
        (circle, "web via a via b via a"),
    ] {
        site.ssh_config(&config);
        assert_says(&client.run("ssh:web", "true").await.fails("SSH_CONFIG_UNUSABLE"), &[cause]);
    }
    site.web("");
    site.set("PATH", "/nonexistent");
    assert_says(&site.visit().await.fails("SSH_CONFIG_UNUSABLE"), &["`ssh`", "PATH"]);
    assert_eq!(site.sshd.connections(), 0);
}

#[tokio::test]
#[ignore = "needs sshd"]
async fn two_jump_hosts_are_each_checked_and_shared() {
    let (site, outer, inner) = (Site::start().await, Sshd::start().await, Sshd::start().await);
    let jumps = outer.host_block("outer", "") + &inner.host_block("inner", "Port 1");
    site.ssh_config(&(jumps + &site.sshd.host_block("web db", &format!("ProxyJump outer,inner:{}", inner.port()))));
    site.configure(json!({"hosts": ["web", "db"]}));
    let client = site.home.serve().await;
    assert_reaches(&client, "web", &site.sshd).await;
    assert_reaches(&client, "db", &site.sshd).await;
    assert_eq!((outer.connections(), inner.connections(), site.sshd.connections()), (1, 1, 2));
    client.run("ssh:outer", "true").await.fails("TARGET_DENIED");
    assert_eq!(client.run("ssh:web", "seq 300000").await.ok().output().lines().last(), Some("300000"));

    let key = outer.read("authorized_keys");
    outer.write("authorized_keys", "");
    let refused = site.home.serve().await;
    for target in ["ssh:web", "ssh:db"] {
        assert_says(&refused.run(target, "true").await.fails("AUTH_FAILED"), &["at its jump host outer"]);
    }
    assert_eq!(outer.connections(), 2);
    outer.write("authorized_keys", &key);
    inner.configure("AllowTcpForwarding no");
    assert_says(&site.visit().await.fails("ASSET_UNREACHABLE"), &["jump host inner could not forward"]);
    inner.new_key("host", &[]);
    assert_says(&site.visit().await.fails("HOST_KEY_MISMATCH"), &["ssh:web, at its jump host inner"]);
    assert_eq!(site.sshd.connections(), 2);
}

#[tokio::test]
#[ignore = "needs sshd"]
async fn a_proxy_command_carries_the_connection_and_sees_no_secret() {
    let mut site = Site::start().await;
    site.configure(json!({"credentials": [{"hosts": ["db"], "passwordEnv": "DB_LOGIN"}]}));
    for (variable, value) in [("DB_LOGIN", "hush-one"), ("JUMPSERVER_PASSWORD", "hush-two"), ("CLOUD_PROFILE", "ops")] {
        site.set(variable, value);
    }
    site.web("ProxyCommand sh -c 'env > $DIR/env; exec nc %h %p'");
    assert_reaches(&site.home.serve().await, "web", &site.sshd).await;
    let environment = site.sshd.read("env");
    assert!(environment.contains("CLOUD_PROFILE=ops") && !environment.contains("hush"), "{environment}");

    site.web("ProxyCommand sh -c 'echo your token has expired >&2'");
    assert_says(&site.visit().await.fails("ASSET_UNREACHABLE"), &["ProxyCommand failed: your token has expired"]);
}
