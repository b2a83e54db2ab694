//! The demo's made-up shop. Every host is a real shell on this machine, in a scratch home directory.

use castellan_lab::{Asset, Fault, Lab, LabBuilder};
use serde_json::json;

use crate::config::{AssetGroup, Config};

const HEALTHY_LOG: &str = "\
09:14:02 INFO  GET /cart 200 12ms
09:14:05 INFO  POST /checkout 200 88ms
09:14:09 INFO  GET /products 200 9ms
";

const FAILING_LOG: &str = "\
09:14:01 INFO  GET /cart 200 11ms
09:14:04 ERROR POST /checkout 503 no free connection to postgres://shop:s3cr3t-demo@203.0.113.31/shop
09:14:06 INFO  GET /products 200 10ms
09:14:08 ERROR POST /checkout 503 pool exhausted (2 of 2 in use)
";

fn web(number: u8, pool_size: u8, log: &str) -> Asset {
    Asset::new(format!("shop-web-{number}"), format!("203.0.113.2{number}"))
        .comment("storefront")
        .file("shop/app.log", log)
        .file("shop/app.conf", format!("listen = 8080\ndatabase = 203.0.113.31\npool_size = {pool_size}\n"))
}

pub fn fleet() -> LabBuilder {
    let assets = [
        web(1, 20, HEALTHY_LOG),
        web(2, 2, FAILING_LOG),
        web(3, 20, HEALTHY_LOG),
        Asset::new("shop-db", "203.0.113.31")
            .comment("orders")
            .accounts(["dba", "readonly"])
            .file("db/status", "connections: 42 of 200\nreplication lag: 0s\n"),
        Asset::new("商城缓存", "203.0.113.41").hostname("shop-cache").comment("cache"),
        Asset::new("shop-legacy", "203.0.113.99").comment("retired").fault(Fault::Refused),
    ];
    // SFTP would reach this machine's own files.
    Lab::builder().assets(assets.map(Asset::without_sftp))
}

/// Adds the shop's groups and runbook. They come last, so that a user's own of the same name wins.
pub fn describe(config: &mut Config) -> serde_json::Result<()> {
    let group = |name: &str, keyword: &str| AssetGroup {
        name: name.to_owned(),
        keywords: vec![keyword.to_owned()],
        ..AssetGroup::default()
    };
    config.asset_groups.extend([group("storefront", "storefront"), group("shop", "203.0.113.")]);
    let checkout = json!({"title": "Can customers pay?", "steps": [{
        "id": "pool",
        "title": "Database pool",
        "command": "grep pool_size shop/app.conf",
        "expect": {"matches": r"= \d{2,}$", "message": "fewer than 10 connections"},
    }]});
    config.runbooks.push(("checkout".to_owned(), serde_json::from_value(checkout)?));
    Ok(())
}
