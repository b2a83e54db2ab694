//! Job 6. The shop's own tool runs only as the user `app`, and asks before it acts.

use serde_json::json;

use crate::drill::agent::Agent;
use crate::drill::person::Verdict::Approve;
use crate::drill::shown::Shown;
use crate::drill::site::Site;

/// Gives the tool's usage, as the agent has read it.
pub async fn run(site: &Site, agent: &mut Agent<'_>) -> Shown {
    site.redis("rpush orders:stuck 7001 7002 7003").await;

    let usage = work(agent).await;

    assert_eq!(site.redis("lrange orders:queue 0 -1").await, "7001\n7002\n7003");
    assert_eq!(site.redis("llen orders:stuck").await, "0");
    usage
}

async fn work(agent: &mut Agent<'_>) -> Shown {
    let told = agent.is_told("3 orders are stuck. shopctl on app-1 can put them back in the queue.");
    let [count, tool, host] = told.take(r"(\d+) orders are stuck. (\S+) on (\S+)");
    // Running an unknown program for its `--help` would need an approval, and reading it does not.
    let usage = agent.call("run", json!({"hosts": [host], "command": format!("head \"$(command -v {tool})\"")})).await;
    let ([user], [command]) =
        (usage.take(r"as the user (\w+)"), usage.take(r"^(\w+ \w+) +Lists the stuck orders, asks"));

    let start = json!({"hosts": [host], "as": user, "command": command, "yesNo": true, "reason": "orders are stuck"});
    let mut job =
        agent.repair("run", start, Approve(&["runs as app", "shopctl requeue", "with yes or no, once"])).await;
    let [id] = job.take(r"^RUNNING jobId=(\S+)");
    while job.starts_with("RUNNING") && !job.0.contains("it waits for input") {
        job = agent.read_job(&id).await;
    }
    // It says yes only to a question about as many orders as it was told of.
    job.says(&[&format!("at: Requeue {count} stuck orders"), "[y/N]"]);
    job = agent.call("job_send", json!({"jobId": id, "text": "y"})).await;
    while job.starts_with("RUNNING") {
        job = agent.read_job(&id).await;
    }
    job.says(&["EXITED", "exit 0"]);
    usage
}
