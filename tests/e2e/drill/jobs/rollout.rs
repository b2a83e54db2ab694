//! Job 3. A new setting works on the first host and breaks the second. It is rolled back, mended and rolled out again.

use serde_json::json;

use super::{Notes, SERVED, STARTS, Shop};
use crate::drill::agent::Agent;
use crate::drill::person::Verdict::Approve;
use crate::drill::shown::Shown;
use crate::drill::site::Site;

const CONFIG: &str = "ls -A /etc/shop; stat -c '%U:%G %a' /etc/shop/shop.conf; sha256sum /etc/shop/shop.conf";
const CACHE_ON: (&str, &str) = ("price_cache = off", "price_cache = on");

pub async fn run(site: &Site, agent: &mut Agent<'_>, notes: &Notes) {
    site.host("app-2").run("chown root: /var/cache/shop").await;
    let before = site.on_apps(CONFIG).await;

    let failure = roll_out(agent, &notes.shop).await;

    assert_eq!(site.on_apps(CONFIG).await, before);
    assert_eq!(site.on_apps(SERVED).await, ["cache=off log=info"; 3]);
    // The first two were restarted for the change and for its rollback, and the third not at all.
    assert_eq!(site.on_apps(STARTS).await, ["3", "4", "1"]);

    mend(agent, &notes.shop, &failure).await;

    assert_eq!(site.on_apps(SERVED).await, ["cache=on log=info"; 3]);
    assert_eq!(site.on_apps(STARTS).await, ["4", "5", "2"]);
}

async fn roll_out(agent: &mut Agent<'_>, shop: &Shop) -> Shown {
    agent.is_told("Change price_cache from off to on, on all app hosts.");
    let change = shop.edit("app-*", CACHE_ON, "turn the price cache on");
    let result = agent.repair("change", change, Approve(&["3 waves", "+price_cache = on"])).await;
    result.says(&["2 rolled_back, 1 untouched", "the check passes after the rollback"]);
    assert!(!result.0.contains("the check passed"), "no host has the change now: {}", result.0);
    result
}

async fn mend(agent: &mut Agent<'_>, shop: &Shop, failure: &Shown) {
    let [host] = failure.take(r"^== (\S+): rolled_back\nCHECK_FAILED");
    let errors = json!({"hosts": [host], "paths": ["/var/log/shop/*.log"], "grep": "ERROR", "since": "5m"});
    let [folder] = agent.call("logs", errors).await.take(r"cannot write (\S+)/\w+: Permission denied");
    let owners = agent.call("run", json!({"hosts": ["app-*"], "command": format!("stat -c %U:%G {folder}")})).await;
    let ([wrong], [right]) = (owners.take(&format!(r"^== {host}: .*\n(\S+)")), owners.take(r"^== 2 hosts.*\n(\S+)"));

    let reason = format!("turn the price cache on; {folder} belongs to {wrong} on {host}");
    let mut change = shop.edit("app-*", CACHE_ON, &reason);
    change["steps"].as_array_mut().unwrap().insert(0, json!({"run": format!("chown {right} {folder}")}));
    let approve = Approve(&["chown app:app /var/cache/shop", "+price_cache = on"]);
    agent.repair("change", change, approve).await.says(&["3 applied", "the check passed"]);
}
