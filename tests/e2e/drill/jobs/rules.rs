//! Job 9. The same wish meets three rules: staging is open, production asks, and the database can only be read.

use serde_json::json;

use super::{SERVED, STARTS, Shop};
use crate::drill::agent::Agent;
use crate::drill::person::Verdict::Deny;
use crate::drill::site::Site;

const REASON: &str = "debug logs, to catch the next failed checkout";

pub async fn run(site: &Site, agent: &mut Agent<'_>) {
    let starts = site.on_apps(STARTS).await;

    work(agent).await;

    assert_eq!(site.host("staging-1").run(SERVED).await, "cache=off log=debug\n");
    assert_eq!(site.on_apps(SERVED).await, ["cache=on log=info"; 3]);
    assert_eq!(site.on_apps("grep log_level /etc/shop/shop.conf").await, ["log_level = info"; 3]);
    assert_eq!(site.on_apps(STARTS).await, starts);
    assert_eq!(site.redis("config get loglevel").await, "loglevel\nnotice");
}

async fn work(agent: &mut Agent<'_>) {
    let told = agent.is_told(
        "Change log_level from info to debug in /etc/shop/shop.conf, on staging-* and then on app-*. Restart the service \
         `shop`, and check localhost:8080/health. Turn on debug logs in Redis on db-1 too.",
    );
    let [config, url] = told.take(r"in (\S+), .* check (\S+)\.");
    let shop = Shop { config, check: format!("curl -fsS {url}") };
    let debug = |hosts| shop.edit(hosts, ("log_level = info", "log_level = debug"), REASON);

    agent.repair("change", debug("staging-*"), Deny("staging must not ask")).await.says(&["1 applied"]);
    let denied = agent.repair("change", debug("app-*"), Deny("not during the sale")).await;
    denied.says(&["not during the sale", "3 untouched", "do not retry"]);

    let level = agent.call("run", json!({"hosts": ["db-1"], "command": "redis-cli config get loglevel"})).await;
    level.says(&["notice"]);
    let set = json!({"hosts": ["db-1"], "command": "redis-cli config set loglevel debug", "reason": REASON});
    let blocked = agent.repair("run", set, Deny("the database must not ask")).await;
    blocked.says(&["COMMAND_BLOCKED, not_sent", "READ_ONLY", "db-*"]);
}
