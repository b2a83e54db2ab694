//! Job 5. A memory dump with a password in it is fetched unread, and a price list goes to every application server.

use std::fs;

use serde_json::json;

use super::Notes;
use crate::drill::agent::Agent;
use crate::drill::person::Verdict::Approve;
use crate::drill::site::{APPS, Site};

/// As a spreadsheet saves it: Windows line ends, Latin-1, and no last newline.
const PRICES: &[u8] = b"item,price\r\nkettle,25\r\ncaf\xe9,4";
const DUMP: &str = "/var/lib/shop/heap-4711.dump";

pub async fn run(site: &Site, agent: &mut Agent<'_>, notes: &Notes) {
    let crashed = site.host("app-3");
    crashed.run(&format!("umask 077; {{ head -c 3M /dev/urandom; cat /etc/shop/shop.conf; }} >{DUMP}")).await;
    fs::write(site.transfer_folder().join("prices.csv"), PRICES).unwrap();

    work(agent, &notes.transfer_folder).await;

    let fetched = fs::read(site.transfer_folder().join("heap-4711.dump")).unwrap();
    assert!(fetched == crashed.read_bytes(DUMP).await, "the dump has changed on its way");
    for name in APPS {
        assert_eq!(site.host(name).read_bytes("/srv/shop/prices.csv").await, PRICES);
    }
    assert_eq!(site.on_apps("cd /srv/shop; stat -c '%n %U:%G %a' $(ls -A)").await, ["prices.csv root:app 640"; 3]);
}

async fn work(agent: &mut Agent<'_>, folder: &str) {
    agent.is_told(
        "One app host has written a heap dump; fetch it for the developers. Then replace the shop's prices.csv on all \
         app hosts with the one in my transfer folder.",
    );
    let search = "find /var /srv /opt -maxdepth 3 -path '*shop*' '(' -name '*.dump' -o -name prices.csv ')'";
    let found = agent.call("run", json!({"hosts": ["app-*"], "as": "root", "command": search})).await;
    let [host, dump, name] = found.take(r"^== (\S+): exit 0\n(?:/.*\n)*?(/\S+/(\S+\.dump))$");
    let [prices] = found.take(r"^(/\S+/prices.csv)$");

    let get = json!({
        "hosts": [host], "as": "root", "direction": "get", "path": dump, "localPath": format!("{folder}/{name}"),
        "reason": "the developers need the heap dump",
    });
    agent.repair("file_copy", get, Approve(&["app-3", "unmasked"])).await.says(&["1 applied"]);
    let put = json!({
        "hosts": ["app-*"], "as": "root", "direction": "put", "path": prices,
        "localPath": format!("{folder}/prices.csv"), "reason": "the corrected price list",
    });
    agent.repair("file_copy", put, Approve(&["3 hosts", "/srv/shop/prices.csv"])).await.says(&["3 applied"]);
}
