//! Job 7. The link is cut half-way through a migration, which ends while nobody can see it. A second run would
//! multiply every price again.

use serde_json::json;

use crate::drill::agent::Agent;
use crate::drill::person::Verdict::Approve;
use crate::drill::shown::Shown;
use crate::drill::site::Site;
use crate::support::eventually;

const PRICES: &str = "mget price:1 price:2 price:3 price:4";

pub async fn run(site: &Site, agent: &mut Agent<'_>, usage: &Shown) {
    let host = site.host("app-1");
    let runs = |part: &str| host.processes().iter().any(|process| process.command_line.contains(part));
    site.redis("mset price:1 1 price:2 2 price:3 3 price:4 4").await;

    let id = start(agent, usage).await;

    // sshd names each login's processes after its user.
    assert!(runs(": ops"));
    host.link.cut();
    eventually("the end of every login", || !runs(": ops")).await;
    assert_eq!(site.redis(PRICES).await, "100\n200\n3\n4");
    agent.read_job(&id).await.says(&["CONNECTION_LOST", "do not start it again"]);
    site.redis("rpush migration:lock free").await;
    eventually("the migration's end", || !runs("shopctl")).await;
    host.link.restore();

    agent.is_told("The VPN is back.");
    agent.read_job(&id).await.says(&["EXITED", "exit 0", "migrated all 4 prices"]);

    assert_eq!(site.redis(PRICES).await, "100\n200\n300\n400");
    assert_eq!(site.redis("get migration:starts").await, "1");
}

/// Gives the job's id, once it is seen to be under way.
async fn start(agent: &mut Agent<'_>, usage: &Shown) -> String {
    let [host] = agent.is_told("Run the price migration on app-1. The VPN keeps dropping today.").take(r"on (\S+)\.");
    let ([user], [command]) = (usage.take(r"as the user (\w+)"), usage.take(r"^(\w+ \w+) .* never be interrupted"));
    let start = json!({"hosts": [host], "as": user, "command": command, "detach": true, "reason": "prices in cents"});
    let [id] = agent.repair("run", start, Approve(&["shopctl migrate", "runs detached"])).await.take(r"^jobId: (\S+)");
    agent.read_job(&id).await.says(&["RUNNING", "migrated 2 of 4 prices"]);
    id
}
