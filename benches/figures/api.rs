//! The API route: listing many assets, and what an entry by token costs beside one by the menu.

use std::time::Duration;

use castellan_lab::{ApiOptions, Asset, Lab, LabBuilder};
use serde_json::json;

use crate::measure::{memory_mib, percentile, timed};
use crate::support::Scene;

const RUNS: usize = 7;
const ROUND_TRIP: Duration = Duration::from_millis(100);

fn fleet(count: usize) -> LabBuilder {
    let asset = |n: usize| {
        Asset::new(format!("host-{n:05}"), format!("10.1.{}.{}", n / 250, n % 250))
            .node(format!("zone-{}/rack-{}", n % 10, n % 200))
            .labels(vec![format!("team:t{}", n % 30), "env:prod".to_owned()])
    };
    Lab::builder().assets((0..count).map(asset))
}

pub async fn run() {
    listing().await;
    entering().await;
}

async fn listing() {
    let mut smallest = None;
    for count in [2_500, 5_000, 10_000, 20_000] {
        let (scene, _api) = Scene::with_api(fleet(count), ApiOptions::default(), json!({})).await;
        let mut times = Vec::new();
        for _ in 0..RUNS {
            let (took, listed) = timed(scene.call("assets", json!({"refresh": true, "filter": "host-00001"}))).await;
            assert!(listed["complete"] == true && listed["reportedTotal"] == count, "{}", listed.text);
            times.push(took);
        }
        let (median, peak) = (percentile(&mut times, 50), memory_mib(scene.pid(), "VmHWM"));
        let each = median.as_secs_f64() / count as f64;
        let ratio = each / *smallest.get_or_insert(each);
        println!(
            "{count} assets: {median:.0?}, {:.1} µs each, {ratio:.2}× that of the smallest list; peak {peak:.0} MiB",
            each * 1e6
        );
    }
}

/// The time that a slow link adds, in its round trips. The lab does not delay TCP's own handshake, and its API has no TLS.
async fn entering() {
    for by_token in [false, true] {
        let (near, far) = (entries(by_token, Duration::ZERO).await, entries(by_token, ROUND_TRIP).await);
        let trips = [0, 1].map(|at| far[at].saturating_sub(near[at]).as_secs_f64() / ROUND_TRIP.as_secs_f64());
        println!(
            "by {}: the first host {:.1} round trips ({:.0?} on loopback), a further one {:.1} ({:.0?})",
            if by_token { "token" } else { "menu" },
            trips[0],
            near[0],
            trips[1],
            near[1]
        );
    }
}

/// Medians of a first command on the first host, and on a second in a shell of its own.
async fn entries(by_token: bool, round_trip: Duration) -> [Duration; 2] {
    let mut times = [Vec::new(), Vec::new()];
    for _ in 0..RUNS {
        let (lab, config) = (fleet(2).round_trip(round_trip), json!({"toolsets": ["fleet"]}));
        let scene = match by_token {
            true => Scene::with_api(lab, ApiOptions::default(), config).await.0,
            false => Scene::start(lab, config).await,
        };
        for (host, times) in ["host-00000", "host-00001"].into_iter().zip(&mut times) {
            let arguments = json!({"hosts": host, "command": "echo hi", "format": "json"});
            let (took, answer) =
                timed(scene.request("tools/call", json!({"name": "run", "arguments": arguments})).answer()).await;
            answer.ok();
            times.push(took);
        }
    }
    times.map(|mut times| percentile(&mut times, 50))
}
