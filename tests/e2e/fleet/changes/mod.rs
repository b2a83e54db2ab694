//! The file tools, `change` and `undo`.

mod bastion;
mod copies;
mod edits;
#[cfg(target_os = "linux")]
mod faults;
mod files;
#[cfg(target_os = "linux")]
mod nginx;
#[cfg(target_os = "linux")]
mod on_hosts;
#[cfg(target_os = "linux")]
mod reverting;
mod rollbacks;
mod rollouts;

use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use super::{assert_holds, config, local, web_hosts};
use crate::support::{Answer, Client, Home, merged};

const NOPASSWD: &str = "ops ALL=(ALL:ALL) NOPASSWD: ALL";

impl Client {
    /// A call's result, with each approval that it waits for given.
    async fn finished(&self, home: &Home, tool: &str, arguments: Value) -> Answer {
        self.finish_job(home, self.fleet(tool, arguments).await).await
    }

    async fn finish_job(&self, home: &Home, mut answer: Answer) -> Answer {
        while answer.is_unfinished() {
            let id = answer["approvalId"].clone();
            if let Some(id) = id.as_str() {
                assert!(home.cli(&["approve", id]).await.status.success());
            }
            answer = self
                .read_until(&answer, |read| read["state"] != "RUNNING" && (id.is_null() || read["approvalId"] != id))
                .await;
        }
        answer
    }

    async fn undo(&self, home: &Home, change: &Answer) -> Answer {
        self.finished(home, "undo", json!({"changeId": change.string("changeId")})).await
    }
}

fn approvals_given(home: &Home) -> usize {
    home.audit().iter().filter(|record| record["operation"] == "approval" && record["result"] == "approved").count()
}

/// Sorted, with the hidden ones.
fn names_in(folder: impl AsRef<Path>) -> Vec<String> {
    let names = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().file_name().to_string_lossy().into_owned());
    let mut names: Vec<String> = names.collect();
    names.sort();
    names
}

/// Bytes of every value, which do not compress.
fn noise(length: usize, seed: u64) -> Vec<u8> {
    use rand::{Rng, SeedableRng};
    let mut bytes = vec![0; length];
    rand::rngs::SmallRng::seed_from_u64(seed).fill_bytes(&mut bytes);
    bytes
}

fn on_local(path: impl AsRef<Path>, more: Value) -> Value {
    merged(json!({"hosts": "local", "path": path.as_ref()}), more)
}
