//! Many hosts at once: the survey tools and `batch`.

mod answers;
mod baselines;
mod batch;
#[cfg(target_os = "linux")]
mod changes;
mod command_line;
#[cfg(target_os = "linux")]
mod control_group;
mod hosts;
mod joined;
#[cfg(target_os = "linux")]
pub mod real_host;
mod stopping;
#[cfg(target_os = "linux")]
mod three_tiers;
#[cfg(target_os = "linux")]
mod triage;

use castellan_lab::{Asset, Lab, LabBuilder};
use serde_json::{Value, json};

use crate::support::{Client, Scene, patiently};

/// `web-N` at `203.0.113.N`, with a file `conf`.
fn web(number: usize) -> Asset {
    Asset::new(format!("web-{number}"), format!("203.0.113.{number}")).file("conf", "pool = 20\n")
}

fn fleet(hosts: usize) -> LabBuilder {
    Lab::builder().assets((1..=hosts).map(web))
}

fn names(hosts: usize) -> Vec<String> {
    (1..=hosts).map(|number| format!("web-{number}")).collect()
}

/// One field of every row.
#[track_caller]
fn column(rows: &Value, pointer: &str) -> Value {
    let rows = rows.as_array().unwrap_or_else(|| panic!("not a list: {rows}"));
    rows.iter().map(|row| row.pointer(pointer).cloned().unwrap_or_default()).collect()
}

/// A READ command that waits on the hosts given to [`hold`], until [`release`].
const HELD: &str = "cat latch";

fn hold(lab: &Lab, host: &str) {
    assert!(std::process::Command::new("mkfifo").arg(lab.home(host).join("latch")).status().unwrap().success());
}

/// Ends once [`HELD`] is running on `host`, which goes on until the file is dropped.
async fn reached(lab: &Lab, host: &str) -> std::fs::File {
    let (path, (opened, latch)) = (lab.home(host).join("latch"), tokio::sync::oneshot::channel());
    // Not on the runtime's threads, whose end would wait for a reader that a failed test never sends.
    std::thread::spawn(move || opened.send(std::fs::OpenOptions::new().write(true).open(path).unwrap()));
    patiently("the held command", latch).await.unwrap()
}

async fn release(lab: &Lab, host: &str) {
    drop(reached(lab, host).await);
}

/// Follows a job to its end, and gives its last state and all of its output.
async fn whole_job(client: &Client, id: &str) -> (String, String) {
    let mut output = String::new();
    let following = async {
        loop {
            let read = client.call("job_read", json!({"jobId": id, "wait": 5, "maxChars": 262_144})).await.ok();
            output.push_str(read.output());
            if !matches!(read.string("state"), "RUNNING" | "STOPPING") && read["partial"] == false {
                return read.string("state").to_owned();
            }
        }
    };
    (patiently("the job's end", following).await, output)
}

/// The target, command and result of each audit record that is a refusal.
fn refusals(scene: &Scene) -> Value {
    let refused = scene.home.audit().into_iter().filter(|record| record.get("refusalReason").is_some());
    refused.map(|record| json!([record["target"], record["command"], record["result"]])).collect()
}
