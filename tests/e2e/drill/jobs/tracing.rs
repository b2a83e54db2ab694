//! Job 4. One checkout among many fails. Its way leads through three logs in three formats and two time zones.

use serde_json::json;

use crate::drill::agent::Agent;
use crate::drill::site::Site;

/// What the agent tells the engineer.
struct Finding {
    request: String,
    server: String,
    cause: String,
}

pub async fn run(site: &Site, agent: &mut Agent<'_>) {
    site.redis("set stock:kettle 0").await;
    let traffic = "for item in tea{1..10} kettle cup{1..10}; do curl -so /tmp/$item localhost/checkout/$item; done
        until grep -q cup10 /var/log/nginx/access.log; do sleep 0.02; done";
    site.host("web-1").run(traffic).await;

    let Finding { request, server, cause } = work(agent).await;

    assert!(site.host("web-1").read("/tmp/kettle").await.starts_with(&format!("{server} ")));
    site.host("web-1").run(&format!("grep -q 'kettle .* id={request} ' /var/log/nginx/access.log")).await;
    assert_eq!(cause, "item kettle has no stock left");
}

async fn work(agent: &mut Agent<'_>) -> Finding {
    agent.is_told("A customer's checkout failed a moment ago. Why?");
    let failed = json!({
        "hosts": ["web-*"], "as": "root", "paths": ["/var/log/nginx/access.log"], "grep": r#"checkout.*" 5\d\d "#,
        "since": "15m",
    });
    let failed = agent.call("logs", failed).await;
    failed.says(&["1 entry"]);
    let [request] = failed.take(r"id=(\w+)");

    let everywhere = json!({
        "hosts": ["web-*", "app-*", "db-*"], "as": "root", "grep": request, "since": "15m",
        "paths": ["/var/log/nginx/*.log", "/var/log/shop/*.log", "/var/log/redis/*.log"],
    });
    let way = agent.call("logs", everywhere).await;
    way.says(&["4 entries from 3 of 5 hosts"]);
    assert!(way.all::<0>("^!!").is_empty(), "{}", way.0);
    let [server] = way.take(r"(\S+) shop.log\| ERROR .* the database refused");
    let [cause] = way.take(&format!(r"redis.log\| .* request {request}: (.+)"));
    Finding { request, server, cause }
}
