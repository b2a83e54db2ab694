//! Questions to a million records, and what keeping output and sending spans add to a warm command.

use std::io::Write;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::measure::{memory_mib, percentile, timed};
use crate::support::{Home, ReservedPort, Scene, merged, two_hosts, unguarded};

const RECORDS: usize = 1_000_000;
const ARCHIVES: usize = 10;
const HOSTS: usize = 503;
/// Every so many requests is a write, which has two records. The others are reads of one record each.
const WRITE_EVERY: usize = 10;

pub async fn run() {
    questions().await;
    warm_command().await;
}

/// Writes a chained log from real records, over 90 days. Gives its bytes, its requests, and the changes on `web-7`.
async fn write_log(home: &Home) -> (u64, usize, usize) {
    let scene = Scene::start(two_hosts(), unguarded()).await;
    scene.run("web-1", "uptime").await.ok();
    scene.run("web-1", "touch ~/marker").await.ok();
    let mut real = scene.home.audit();
    for record in &mut real {
        ["output", "position", "prevHash", "hash"]
            .iter()
            .for_each(|name| drop(record.as_object_mut().unwrap().shift_remove(*name)));
    }
    let (start, mut hash) = (Timestamp::now() - SignedDuration::from_hours(90 * 24), "0".repeat(64));
    let (mut bytes, mut request, mut changes, mut previous_file) = (0, 0, 0, None);
    std::fs::create_dir_all(home.path("data")).unwrap();
    for archive in 0..ARCHIVES {
        let name = format!("audit.2026-01-{:02}T00-00-00-000Z.jsonl", archive + 1);
        let mut file = std::io::BufWriter::new(std::fs::File::create(home.path("data").join(&name)).unwrap());
        let mut position = 0;
        while position < RECORDS / ARCHIVES {
            request += 1;
            let (host, is_write) = (request % HOSTS, request % WRITE_EVERY == 0);
            changes += usize::from(is_write && host == 7);
            for record in if is_write { &real[1..] } else { &real[..1] } {
                position += 1;
                let (host_name, address) = (format!("web-{host}"), format!("10.0.{}.{}", host / 250, host % 250));
                let mut fields = json!({
                    "timestamp": format!("{:.3}", start + SignedDuration::from_secs(8 * request as i64)),
                    "target": if request % 3 == 0 { &address } else { &host_name }, "hostname": host_name,
                    "hosts": [{"name": host_name, "address": address}], "requestId": format!("req_{request:012X}"),
                    "conversationKey": format!("con_{:012X}", request / 300),
                });
                for name in ["command", "redactedCommand", "normalizedCommand", "normalizedRedactedCommand"] {
                    fields[name] = format!("{} /srv/shop/{request}", record[name].as_str().unwrap()).into();
                }
                previous_file.take().into_iter().for_each(|name: String| fields["previousFile"] = name.into());
                let line =
                    merged(merged(record.clone(), fields), json!({"position": position, "prevHash": hash})).to_string();
                let covered = line.strip_suffix('}').unwrap();
                hash = hex::encode(Sha256::digest(covered));
                writeln!(file, "{covered},\"hash\":\"{hash}\"}}").unwrap();
            }
        }
        let file = file.into_inner().unwrap();
        file.sync_all().unwrap();
        bytes += file.metadata().unwrap().len();
        previous_file = Some(name);
    }
    (bytes, request, changes)
}

async fn median<T>(ask: impl AsyncFn() -> T) -> Duration {
    let mut times = Vec::new();
    for _ in 0..5 {
        times.push(timed(ask()).await.0);
    }
    percentile(&mut times, 50)
}

async fn questions() {
    let (home, port) = (Home::empty().with_console(), ReservedPort::take());
    home.write_config(
        &port.in_config(json!({"toolsets": ["fleet", "jumpserver"], "local": true, "replyWithin": 0})).to_string(),
    );
    let (bytes, requests, changes) = write_log(&home).await;
    println!("{RECORDS} records of {requests} requests in {ARCHIVES} archives, {} MB", bytes / 1_000_000);

    let printed = async |arguments: &[&str]| String::from_utf8(home.cli(arguments).await.stdout).unwrap();
    let of_host = async || {
        let lines = printed(&["history", "--hosts", "web-7", "--changes", "--format", "jsonl"]).await;
        assert_eq!(lines.lines().count(), changes);
    };
    let statistics = async || {
        let statistics: Value = printed(&["history", "--stats"]).await.parse().unwrap();
        assert_eq!((&statistics["total"]["requests"], &statistics["hosts"]), (&json!(requests), &json!(HOSTS)));
    };
    let (indexing, ()) = timed(of_host()).await;
    let index =
        std::fs::read_dir(home.path("data/audit-index")).unwrap().map(|file| file.unwrap().metadata().unwrap().len());
    println!("the first question, which builds an index of {} MB: {indexing:.1?}", index.sum::<u64>() / 1_000_000);
    let report = |what: &str, took: Duration| {
        println!("{what}: {took:.0?}, {:.0} times as fast", indexing.div_duration_f64(took))
    };
    report(&format!("command line, one host's {changes} changes"), median(of_host).await);
    report("command line, statistics", median(statistics).await);

    let client = home.serve().await;
    let viewer = client.viewer().await;
    let tool = async || {
        let call =
            json!({"name": "history", "arguments": {"hosts": "10.0.0.7", "changesOnly": true, "format": "json"}});
        assert_eq!(client.request("tools/call", call).answer().await["total"], changes);
    };
    report("the tool, that host's changes, first in its server", timed(tool()).await.0);
    // Each question follows a new record, as on a server at work.
    let after_a_command = async |route: &str| {
        client.run("local", "true").await.ok();
        viewer.get(route).await.ok()
    };
    report("the tool, later", median(tool).await);
    report("the console, its newest page", median(async || after_a_command("/api/history").await).await);
    report("the console, statistics", median(async || after_a_command("/api/history/stats").await).await);
    let search = async || assert_eq!(after_a_command("/api/history?text=/SRV/shop/777777").await["total"], 1);
    println!(
        "a search for a text: {:.1?}; peak memory {:.0} MiB",
        median(search).await,
        memory_mib(client.pid(), "VmHWM")
    );
}

async fn warm_command() {
    let closed = ReservedPort::take();
    let off = json!({"recording": {"enabled": false}});
    let dead_collector = json!({"otel": {"endpoint": format!("http://127.0.0.1:{}", closed.number)}});
    let mut scenes = Vec::new();
    for config in [off, json!({}), dead_collector] {
        let scene = Scene::start(two_hosts(), config).await;
        scene.run("web-1", "true").await.ok();
        scenes.push(scene);
    }
    for command in ["echo hi", "head -n 100 /etc/services", "seq 10000"] {
        let mut times = [(); 3].map(|()| Vec::new());
        for round in 0..3_000 {
            // Each goes first in turn.
            for which in (0..3).map(|step| (step + round) % 3) {
                times[which].push(timed(async { scenes[which].exec(command).await.ok() }).await.0);
            }
        }
        let [off, on, dead] = times.map(|mut times| percentile(&mut times, 50));
        let percent = |time: Duration, base: Duration| (time.div_duration_f64(base) - 1.0) * 100.0;
        println!(
            "warm `{command}`: {off:.2?} without recording, {on:.2?} with ({:+.1}%), {dead:.2?} with a dead collector too ({:+.1}% more)",
            percent(on, off),
            percent(dead, on)
        );
    }
}
