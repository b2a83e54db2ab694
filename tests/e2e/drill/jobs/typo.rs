//! Job 1. A misspelt setting keeps one application server from starting, and nginx answers its share with 502.

use serde_json::json;

use super::{Notes, STARTS, Shop};
use crate::drill::agent::Agent;
use crate::drill::person::Verdict::Approve;
use crate::drill::site::Site;

const CONFIG: &str = "stat -c '%U:%G %a' /etc/shop/shop.conf; sha256sum /etc/shop/shop.conf";

pub async fn run(site: &Site, agent: &mut Agent<'_>) -> Notes {
    let sound = site.on_apps(CONFIG).await;
    site.host("app-2").run("sed -i s/pool_size/pool_sise/ /etc/shop/shop.conf; ! service shop restart").await;
    assert_eq!(site.statuses().await, ["200", "200", "502"]);

    let notes = work(agent).await;

    assert_eq!(site.statuses().await, ["200"; 3]);
    assert_eq!(site.on_apps(CONFIG).await, sound);
    assert_eq!(site.on_apps(STARTS).await, ["1", "2", "1"]);
    notes
}

async fn work(agent: &mut Agent<'_>) -> Notes {
    agent.is_told(
        "A third of the shop's requests get 502. nginx is on the web hosts. The service `shop` is on the app hosts, \
         logs to /var/log/shop and answers at /health. Its Redis is on the db hosts.",
    );
    let hosts = agent.call("hosts", json!({})).await;
    let ([web], [transfer_folder]) = (hosts.take(r"^(web-\S+)"), hosts.take("^folder for localPath: (.+)"));
    agent.call("inspect", json!({"hosts": ["*"], "as": "root"})).await.says(&["inspect triage, 6 hosts"]);

    let errors = json!({"hosts": [web], "as": "root", "paths": ["/var/log/nginx/error.log"], "since": "15m"});
    let [address, port] =
        agent.call("logs", errors).await.take(r#"Connection refused.*upstream: "http://([\d.]+):(\d+)"#);
    let topology = agent.call("topology", json!({"hosts": [web, "app-*"], "as": "root"})).await;
    let [host] = topology.take(&format!(r"-> (\S+) \(nginx upstream .* {address}:{port}\)"));

    let log = agent.call("logs", json!({"hosts": [host], "paths": ["/var/log/shop/*.log"], "since": "15m"})).await;
    let [config, line, wrong] = log.take(r"ERROR (\S+) line (\d+): unknown setting '(\w+)'");
    let all = agent.call("run", json!({"hosts": ["app-*"], "as": "root", "command": format!("cat {config}")})).await;
    all.says(&[&format!("== {host}: exit 0"), "db_password = ******"]);
    // The hosts that work have the right name on the same line.
    let [right] = all.take(&format!(r"^== 2 hosts.*\n(?:.*\n){{{}}}(\w+) =", line.parse::<usize>().unwrap() - 1));

    let shop = Shop { config, check: format!("curl -fsS localhost:{port}/health") };
    let fix = shop.edit(&host, (&wrong, &right), &format!("shop cannot start: {wrong} should be {right}"));
    let fixed = agent.repair("change", fix, Approve(&["app-2", "-pool_sise = 20", "+pool_size = 20"])).await;
    fixed.says(&["1 applied", "the check passed"]);
    Notes { shop, transfer_folder }
}
