//! `revertAfter`, with changes that really lock Castellan out.

use super::*;
use crate::support::eventually;
use crate::support::test_host::{Access, Route, TestHost};

const SSHD_CONFIG: &str = "/etc/ssh/sshd_config";
const RELOAD: &str = "kill -HUP $(cat /run/sshd.pid); sleep 0.5; echo reloaded >>/run/ran";
const SECONDS: u64 = 10;

async fn start(host: &TestHost, route: Route) -> (Access<'_>, Client) {
    let access = host.access(route, config("FULL_ACCESS", json!({}))).await;
    let client = access.serve().await;
    (access, client)
}

fn change(access: &Access<'_>, seconds: u64, steps: Value) -> Value {
    json!({"hosts": access.target, "as": "root", "reason": "harden the host", "revertAfter": seconds, "steps": steps})
}

async fn assert_nothing_left(host: &TestHost) {
    assert_eq!(host.run("find /var/tmp /tmp /etc/ssh /srv -name '*castellan*'").await, "");
    eventually("the timer's end", || host.processes().iter().all(|process| !process.command_line.contains("-revert")))
        .await;
}

#[tokio::test]
#[ignore = "needs root"]
async fn a_change_that_still_lets_us_in_is_confirmed_from_a_new_login() {
    for route in [Route::Ssh, Route::Bastion] {
        let host = TestHost::builder().sudoers(NOPASSWD).start().await;
        let (access, client) = start(&host, route).await;
        let steps = json!([
            {"path": SSHD_CONFIG, "old": "X11Forwarding yes", "new": "X11Forwarding no", "validate": "sshd -t -f %s"},
            {"path": "/srv/new/banner", "content": "hello\n"},
            {"run": RELOAD, "undo": RELOAD},
        ]);
        client.finished(&access.home, "change", change(&access, 600, steps)).await.ok();
        assert_nothing_left(&host).await;
        assert!(!host.read(SSHD_CONFIG).await.contains("\nX11Forwarding yes"));
        assert_eq!(host.read("/run/ran").await, "reloaded\n");
        let logins =
            if route == Route::Ssh { host.read("/var/log/sshd.log").await.matches("Accepted").count() } else { 2 };
        assert_eq!(logins, 2);
    }
}

#[tokio::test]
#[ignore = "needs root"]
async fn a_change_that_breaks_sshd_reverts() {
    let host = TestHost::builder().sudoers(NOPASSWD).start().await;
    let (before, (access, client)) = (host.read(SSHD_CONFIG).await, start(&host, Route::Ssh).await);
    let steps = json!([
        {"path": SSHD_CONFIG, "old": "X11Forwarding yes", "new": "AllowUsers nobody"},
        {"path": "/srv/new/banner", "content": "hello\n"},
        {"run": RELOAD, "undo": RELOAD},
    ]);
    let failed = client.finished(&access.home, "change", change(&access, 600, steps)).await.fails("LOCKED_OUT");
    assert_eq!(failed.each("outcome"), json!(["rolled_back"]), "{}", failed.text);
    assert_eq!(
        (host.read(SSHD_CONFIG).await, host.run("ls /srv; cat /run/ran").await.as_str()),
        (before, "reloaded\nreloaded\n")
    );
    assert_nothing_left(&host).await;
    access.serve().await.run_on(&access.target, "true").await.ok();
}

#[tokio::test]
#[ignore = "needs root"]
async fn a_host_whose_sshd_is_gone_reverts_with_nobody_connected() {
    let host = TestHost::builder().sudoers(NOPASSWD).start().await;
    let (before, (access, client)) = (host.read(SSHD_CONFIG).await, start(&host, Route::Ssh).await);
    let restart = "pkill -x sshd; sleep 0.5; /usr/sbin/sshd && echo started >>/run/ran";
    let steps = json!([
        {"path": SSHD_CONFIG, "old": "X11Forwarding yes", "new": "NoSuchOption yes"},
        {"run": restart, "undo": restart},
    ]);
    let waiting = client.fleet("change", change(&access, SECONDS, steps)).await;
    assert!(access.home.cli(&["approve", waiting.string("approvalId")]).await.status.success());
    eventually("the end of sshd", || host.processes().iter().all(|process| !process.command_line.starts_with("sshd")))
        .await;
    drop(client);

    let folder = || names_in(host.outside("/var/tmp")).into_iter().find(|name| name.ends_with("-revert")).unwrap();
    eventually("the revert", || host.outside(&format!("/var/tmp/{}/done", folder())).exists()).await;
    assert_eq!(host.read(SSHD_CONFIG).await, before);
    let id = names_in(access.home.path("data/changes")).remove(0);
    let undone = access.serve().await.fleet("undo", json!({"changeId": id})).await.ok();
    assert_eq!((undone.each("outcome"), host.read("/run/ran").await.as_str()), (json!(["unchanged"]), "started\n"));
    assert_nothing_left(&host).await;
}

#[tokio::test]
#[ignore = "needs root"]
async fn a_change_that_firewalls_us_out_reverts() {
    let host = TestHost::builder().sudoers(NOPASSWD).start().await;
    host.write(
        "/srv/rules.nft",
        "flush ruleset\ntable inet filter { chain input { type filter hook input priority 0; policy accept; }; }\n",
    )
    .await;
    let (access, client) = start(&host, Route::Ssh).await;
    let load = "echo loaded >>/run/ran; nft -f /srv/rules.nft";
    let steps = json!([{"path": "/srv/rules.nft", "old": "accept", "new": "drop"}, {"run": load, "undo": load}]);
    let failed = client.finished(&access.home, "change", change(&access, SECONDS, steps)).await;
    assert_eq!((&failed["ok"], failed.each("outcome")), (&json!(false), json!(["rolled_back"])), "{}", failed.text);
    assert_holds(&host.run("nft list ruleset").await, &["policy accept"]);
    assert_eq!(host.read("/run/ran").await, "loaded\nloaded\n");
    assert_nothing_left(&host).await;
}
