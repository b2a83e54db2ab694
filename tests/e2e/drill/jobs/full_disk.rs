//! Job 2. Somebody has deleted a huge access log, but nginx still has it open, so the disk stays full.

use serde_json::json;

use crate::drill::agent::Agent;
use crate::drill::person::Verdict::Approve;
use crate::drill::site::Site;

const USED: &str = "df --output=pcent /var/log/nginx | tr -dc 0-9";

pub async fn run(site: &Site, agent: &mut Agent<'_>) {
    let web = site.host("web-1");
    web.run("! cat /dev/zero >>/var/log/nginx/access.log; rm /var/log/nginx/access.log").await;
    assert_eq!(web.run(USED).await, "100");
    let master = web.read("/run/nginx.pid").await;

    work(agent).await;

    assert!(web.run(USED).await.parse::<u8>().unwrap() < 5);
    assert_eq!(web.read("/run/nginx.pid").await, master, "nginx was restarted");
    assert_eq!(site.statuses().await, ["200"; 3]);
    web.run("until test -s /var/log/nginx/access.log; do sleep 0.02; done").await;
}

async fn work(agent: &mut Agent<'_>) {
    let [host] = agent.is_told("A disk on web-1 is full, but du finds nothing large.").take(r"on (\S+) is full");
    let found = agent.call("inspect", json!({"hosts": [host], "as": "root"})).await;
    let [mount] = found.take(r"^!! disk (\S+) at 80% or more: \S+ \(100%\)");
    let [file] = found.take(&format!(r"^!! deleted file ({mount}/\S+) is held open: .* by nginx pid \d+"));

    // nginx lets go of its old logs on this signal, and drops no connection.
    let reopen = json!({
        "hosts": [host], "as": "root", "reason": format!("nginx holds the deleted {file} open"),
        "steps": [{"run": "nginx -s reopen"}], "check": format!("df --output=pcent {mount} | grep -E ' [1-7]?[0-9]%'"),
    });
    agent
        .repair("change", reopen, Approve(&["web-1", "nginx -s reopen"]))
        .await
        .says(&["1 applied", "the check passed"]);
}
