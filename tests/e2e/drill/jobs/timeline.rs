//! Job 8. A new conversation, with a new server, tells what was changed and what went wrong.

use jiff::Timestamp;
use serde_json::json;

use crate::drill::agent::Agent;
use crate::drill::site::{APPS, Site};

pub async fn run(site: &Site, agent: &mut Agent<'_>) {
    agent.start_afresh().await;
    agent.is_told("For the post-mortem: what was changed in the last hour, who allowed it, and what went wrong?");
    let list = agent.call("history", json!({"since": "1h", "changesOnly": true})).await;
    let [failed] = list.take(r"(req_\w+) rolled_back");
    let entry = agent.call("history", json!({"id": failed})).await;

    let changes = list.all(r"^(\S+ \S+) req_\w+ (\S+) (\S+) \[.*approved by \w+.*?\]: (.+)");
    let all_apps = "root@ssh:app-1,ssh:app-2,ssh:app-3";
    let expected = [
        ("ok", "root@ssh:app-2", "change /etc/shop/shop.conf"),
        ("ok", "root@ssh:web-1", "run nginx -s reopen"),
        ("rolled_back", all_apps, "change /etc/shop/shop.conf"),
        ("ok", all_apps, "run chown app:app"),
        ("ok", "root@ssh:app-3", "download /var/lib/shop/heap-4711.dump"),
        ("ok", all_apps, "change /srv/shop/prices.csv"),
        ("ok", "app@ssh:app-1", "shopctl requeue"),
        ("ok", "app@ssh:app-1", "input for "),
        ("ok", "app@ssh:app-1", "shopctl migrate"),
    ];
    assert_eq!(changes.len(), expected.len(), "{}", list.0);
    for ([_, status, place, what], expected) in changes.iter().zip(expected) {
        assert!((&**status, &**place) == (expected.0, expected.1) && what.starts_with(expected.2), "{}", list.0);
    }
    entry.says(&["CHECK_FAILED", "+price_cache = on", "returned error: 500", "untouched"]);

    // By the hosts' own clocks, the price list was replaced after its entry began and before the next one did.
    let began = |index: usize| format!("{}Z", changes[index][0]).parse::<Timestamp>().unwrap().as_second();
    for written in site.on_apps("stat -c %Z /srv/shop/prices.csv").await {
        // A file's time comes from a coarser clock, and can be a moment behind.
        assert!((began(5) - 1..=began(6)).contains(&written.parse::<i64>().unwrap()), "{written}: {}", list.0);
    }
    let restarts = APPS.map(|host| entry.0.matches(&format!("ssh:{host} $ service shop restart [ok")).count());
    assert_eq!(restarts, [2, 2, 0], "job 3 counted these on the hosts");
    assert!(site.home.cli(&["audit", "verify"]).await.status.success());
}
