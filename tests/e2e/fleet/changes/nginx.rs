//! A rollout to three real web servers.

use castellan_lab::Lab;
use futures::future::join_all;

use super::*;
use crate::support::test_host::{OPS_PASSWORD, TestHost};

const SITE: &str = "/etc/nginx/conf.d/shop.conf";
const RESTART: &str = "nginx -s stop; while test -e /run/nginx.pid; do sleep 0.05; done; nginx";

async fn start(number: usize) -> TestHost {
    let host = TestHost::start(&format!("web-{number}")).await;
    host.write(SITE, "server {\r\n\tlisten 8080;\r\n\tlocation / { return 200 'old'; }\r\n}").await;
    host.run(&format!(
        "rm -f /etc/nginx/sites-enabled/*; sed -i 's/^worker_processes.*/worker_processes 1;/' /etc/nginx/nginx.conf
         chown app:ops {SITE}; chmod 640 {SITE}; mkdir /srv/v2 /srv/v3; echo -n new >/srv/v3/index.html
         test {number} = 2 || echo -n new >/srv/v2/index.html; nginx </dev/null >/dev/null 2>&1"
    ))
    .await;
    host
}

async fn on_each(hosts: &[TestHost], script: &str) -> Vec<String> {
    join_all(hosts.iter().map(|host| host.run(script))).await
}

async fn fails_on_the_second_host_then_applies_and_is_undone(through_bastion: bool) {
    let hosts = join_all((1..=3).map(start)).await;
    let settings = config("AUTO", json!({"become": {"passwordEnv": "SUDO_SECRET", "throughBastion": true}}));
    let assets = hosts.iter().zip(1..).map(|(host, number)| host.asset(&format!("203.0.113.{number}")));
    let lab = Lab::builder().assets(assets).start().await.unwrap();
    let mut home = if through_bastion { Home::with_lab(&lab, settings.clone()) } else { Home::empty() };
    if !through_bastion {
        home.write_config(&merged(json!({"ssh": TestHost::enable_ssh(&home, &hosts)}), settings).to_string());
    }
    home.env.push(("SUDO_SECRET".into(), OPS_PASSWORD.into()));
    let (served, files) = (
        "curl -fsS localhost:8080",
        format!("ls -A /etc/nginx/conf.d /tmp /var/tmp; stat -c '%U:%G %a' {SITE}; od -c {SITE}"),
    );
    let identity = format!("stat -c '%i %z' {SITE}; cat /run/nginx.pid");
    let (before, third_before) = (on_each(&hosts, &files).await, hosts[2].run(&identity).await);
    let change = |root: &str| {
        json!({
            "hosts": "web-*", "as": "root", "reason": "serve the new site", "checkTimeout": 2,
            "steps": [{"path": SITE, "old": "return 200 'old';", "new": format!("root {root};")}, {"run": RESTART, "undo": RESTART}],
            "check": "curl -fsS localhost:8080",
        })
    };

    let client = home.serve().await;
    let failed = client.finished(&home, "change", change("/srv/v2")).await.fails("CHECK_FAILED");
    assert_eq!(failed.each("outcome"), json!(["rolled_back", "rolled_back", "untouched"]), "{}", failed.text);
    assert_eq!(failed.each("code"), json!([null, "CHECK_FAILED", null]));
    assert_holds(&failed.text, &["403", "the check passes after the rollback"]);
    assert_eq!((on_each(&hosts, served).await, approvals_given(&home)), (vec!["old".to_owned(); 3], 1));
    assert_eq!((on_each(&hosts, &files).await, hosts[2].run(&identity).await), (before.clone(), third_before));

    let mended = client.finished(&home, "change", change("/srv/v3")).await.ok();
    assert_eq!((on_each(&hosts, served).await, approvals_given(&home)), (vec!["new".to_owned(); 3], 2));
    assert_eq!(mended.text.matches("root /srv/v3;").count(), 1, "{}", mended.text);
    client.finish().await;

    home.serve().await.undo(&home, &mended).await.ok();
    assert_eq!((on_each(&hosts, served).await, approvals_given(&home)), (vec!["old".to_owned(); 3], 3));
    assert_eq!(on_each(&hosts, &files).await, before);
}

#[tokio::test]
#[ignore = "needs root"]
async fn a_failed_rollout_over_ssh_leaves_nginx_as_it_was() {
    fails_on_the_second_host_then_applies_and_is_undone(false).await;
}

#[tokio::test]
#[ignore = "needs root"]
async fn a_failed_rollout_through_the_bastion_leaves_nginx_as_it_was() {
    fails_on_the_second_host_then_applies_and_is_undone(true).await;
}
