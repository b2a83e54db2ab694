//! The figures in docs/performance.md. `scripts/bench` measures them all; `scripts/bench NAME` measures some.
//!
//! Each measurement drives the real binary over stdio, against the lab bastion or a real sshd, and compares within one run.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic, clippy::print_stdout)]

mod api;
mod console;
mod fleet;
mod flood;
mod gate;
mod latency;
mod leaks;
mod measure;
mod neighbours;
mod output;
mod peers;
mod record;
#[allow(unused, reason = "the tests use more of their support than the benchmarks do")]
#[path = "../../tests/e2e/support/mod.rs"]
mod support;
mod surveys;

use futures::FutureExt;
use futures::future::LocalBoxFuture;

type Measurement = fn() -> LocalBoxFuture<'static, ()>;

const MEASUREMENTS: &[(&str, Measurement)] = &[
    ("peers", || peers::run().boxed_local()),
    ("latency", || latency::run().boxed_local()),
    ("api", || api::run().boxed_local()),
    ("gate", || gate::run().boxed_local()),
    ("surveys", || surveys::run().boxed_local()),
    ("output", || output::run().boxed_local()),
    ("flood", || flood::run().boxed_local()),
    ("neighbours", || neighbours::run().boxed_local()),
    ("leaks", || leaks::run().boxed_local()),
    ("console", || console::run().boxed_local()),
    ("record", || record::run().boxed_local()),
    // Last, because a missed target ends the run.
    ("fleet", || fleet::run().boxed_local()),
    ("changes", || fleet::changes::run().boxed_local()),
];

#[tokio::main]
async fn main() {
    let wanted: Vec<String> = std::env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    for (name, run) in MEASUREMENTS {
        if wanted.is_empty() || wanted.iter().any(|wanted| wanted == name) {
            println!("\n## {name}");
            run().await;
        }
    }
}
