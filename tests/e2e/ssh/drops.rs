//! Servers that close a connection before the login, as sshd does under `MaxStartups`.

use serde_json::json;

use super::{Site, assert_reaches, assert_says};
use crate::support::sshd::Sshd;

/// Drops its first `count` connections in sshd's own way.
async fn busy_server(count: usize) -> Sshd {
    let script = format!(
        r#"echo >>seen; [ $(wc -l <seen) -gt {count} ] && exec "$@"; read -r greeting; printf 'Exceeded MaxStartups\r\n'"#
    );
    Sshd::start_under(&["sh", "-c", &script, "sh"]).await
}

fn through_gate(site: &Site, gate: &Sshd, way: &str) {
    let way = way.replace("$SSH", &format!("ssh -F {}", site.home.path("ssh_config").display()));
    site.ssh_config(
        &(site.sshd.host_block("web", &way) + &gate.host_block("gate", "BatchMode yes\nIdentitiesOnly yes")),
    );
}

#[tokio::test]
#[ignore = "needs sshd"]
async fn a_connection_dropped_before_the_login_is_made_again_on_every_way() {
    for (way, gate_drops) in
        [("", 0), ("ProxyCommand busybox nc %h %p", 0), ("ProxyJump gate", 1), ("ProxyCommand $SSH -W %h:%p gate", 0)]
    {
        let (site, gate) = (Site::around(busy_server(2).await), busy_server(gate_drops).await);
        through_gate(&site, &gate, way);
        assert_reaches(&site.home.serve().await, "web", &site.sshd).await;
        assert_eq!(site.sshd.connections(), 3, "{way}");
    }
}

#[tokio::test]
#[ignore = "needs sshd"]
async fn a_proxy_is_started_again_if_it_was_dropped_but_not_if_its_login_failed() {
    let (site, gate) = (Site::start().await, Sshd::start().await);
    // What `ssh` prints for a drop depends on its version, so a script says it.
    let dropped_once = "mkdir $DIR/dropped 2>/dev/null || exec nc $1 $2\n\
                        echo 'kex_exchange_identification: read: Connection reset by peer' >&2; exit 255";
    site.sshd.write("proxy", dropped_once);
    site.web("ProxyCommand sh $DIR/proxy %h %p");
    assert_reaches(&site.home.serve().await, "web", &site.sshd).await;
    assert!(site.sshd.path("dropped").exists());

    site.sshd.write("proxy", "echo >>$DIR/starts; echo 'Connection closed by 192.0.2.1 port 22' >&2; exit 255");
    assert_says(&site.visit().await.fails("CONNECTION_LOST"), &["Connection closed by", "MaxStartups", "try again"]);
    assert_eq!(site.sshd.read("starts"), "\n");

    gate.write("authorized_keys", "");
    for (options, logins) in [("", 1), ("-q", 2)] {
        through_gate(&site, &gate, &format!("ProxyCommand $SSH {options} -W %h:%p gate"));
        site.visit().await.fails("ASSET_UNREACHABLE");
        assert_eq!(gate.connections(), logins);
    }
}

#[tokio::test]
#[ignore = "needs sshd"]
async fn a_host_that_is_always_dropped_is_reported_as_worth_another_try() {
    let site = Site::around(busy_server(100).await);
    site.ssh_config(&site.sshd.host_block("web db", ""));
    let client = site.home.serve().await;
    let survey = client.begin("inspect", json!({"targets": ["ssh:db"]}));
    let command = client.run("ssh:web", "true").await.fails("CONNECTION_LOST");
    assert_eq!(command["delivery"], "not_sent");
    for answer in [command, survey.answer().await] {
        assert_says(&answer, &["CONNECTION_LOST", "MaxStartups", "a later try may work"]);
        assert!(!answer.text.to_lowercase().contains("not retry"), "{}", answer.text);
    }
    assert_eq!(site.sshd.connections(), 2 * 6);
    site.sshd.write("seen", &"\n".repeat(100));
    assert_reaches(&client, "web", &site.sshd).await;
}
