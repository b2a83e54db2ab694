//! How a survey's time and the server's memory grow with concurrency and hosts, at a 20 ms round trip and a 150 ms dial.

use std::time::Duration;

use castellan_lab::{Asset, Lab};
use serde_json::json;

use crate::measure::{memory_mib, timed};
use crate::support::Scene;

/// A debug build only checks that the measurement works.
const SCALE: usize = if cfg!(debug_assertions) { 12 } else { 1 };

struct Figure {
    hosts: usize,
    took: Duration,
    peak_mib: f64,
}

/// A fresh server each time, so the login is included and the peak is this survey's.
async fn inspect(hosts: usize, at_once: usize, profile: &str) -> Figure {
    let hosts = hosts / SCALE;
    let names: Vec<String> = (0..hosts).map(|host| format!("host-{host:04}")).collect();
    let assets = names.iter().zip(0..).map(|(name, n)| Asset::new(name, format!("198.18.{}.{}", n / 250, n % 250 + 1)));
    let lab =
        Lab::builder().assets(assets).round_trip(Duration::from_millis(20)).dial_delay(Duration::from_millis(150));
    let scene = Scene::start(lab, json!({"maxSessions": at_once, "replyWithin": 0})).await;
    let pending = scene.begin("inspect", json!({"targets": names, "profile": profile}));
    let (took, answer) = timed(pending.answer_however_late()).await;
    assert_eq!(answer["reachable"], hosts, "{}", answer.text);
    let peak_mib = memory_mib(scene.pid(), "VmHWM");
    println!("{hosts} hosts, {profile} profile, {at_once} at once: {took:.1?}, server's peak memory {peak_mib:.1} MiB");
    Figure { hosts, took, peak_mib }
}

pub async fn run() {
    let (one, sixteen) = (inspect(48, 1, "basic").await, inspect(48, 16, "basic").await);
    println!("=> 16 at once are {:.1} times as fast as one", one.took.div_duration_f64(sixteen.took));

    inspect(127, 16, "full").await;

    let (small, large) = (inspect(100, 16, "basic").await, inspect(1000, 16, "basic").await);
    println!(
        "=> {} hosts take {:.1} times as long as {}, within {:.1} MiB (basic profile)",
        large.hosts,
        large.took.div_duration_f64(small.took),
        small.hosts,
        large.peak_mib
    );
}
