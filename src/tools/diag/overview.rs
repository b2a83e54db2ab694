//! `system_overview`

use castellan_actors::Failure;
use castellan_facts::diag::{Memory, cores, labelled_number, load_average, os_release_value, rounded, uptime_seconds};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::machine::{Machine, STEP_TIMEOUT, system};
use super::{DiagRules, Diagnostic, text};

const OS_RELEASE: [&str; 2] = ["/etc/os-release", "/usr/lib/os-release"];

#[derive(Clone, Deserialize, JsonSchema)]
pub struct Overview {}

#[derive(Serialize, JsonSchema)]
pub struct System {
    hostname: Option<String>,
    os: Option<String>,
    kernel: Option<String>,
    architecture: Option<String>,
    uptime_seconds: Option<u64>,
    booted_at: Option<String>,
    cpus: Option<u64>,
    load: Load,
    memory: Memory,
}

#[derive(Serialize, JsonSchema)]
struct Load {
    m1: Option<f64>,
    m5: Option<f64>,
    m15: Option<f64>,
    m1_per_cpu: Option<f64>,
}

impl Diagnostic for Overview {
    const NAME: &str = "system_overview";
    type Output = System;

    async fn examine(self, machine: &mut Machine<'_>, rules: &DiagRules) -> Result<System, Failure> {
        let ([hostname, kernel, architecture], cpus) = identity(machine).await?;
        let files =
            machine.files(&["/proc/uptime", "/proc/loadavg", "/proc/meminfo", OS_RELEASE[0], OS_RELEASE[1]]).await?;
        let stat = machine.files_for(&["/proc/stat"], "^btime ").await?;

        let name = |name: Option<&str>, limit| name.map(|name| rules.cuts.name(name, limit));
        let os = OS_RELEASE.iter().find_map(|path| os_release_value(files.get(path)?, &["PRETTY_NAME"]));
        let booted_at = stat.get("/proc/stat").and_then(|stat| labelled_number(stat, "btime ")?.try_into().ok());
        let [m1, m5, m15] = files.get("/proc/loadavg").and_then(load_average).map_or([None; 3], |load| load.map(Some));
        let m1_per_cpu = m1.zip(cpus).map(|(load, cpus)| rounded(load / cpus as f64, 2));
        Ok(System {
            hostname: name(hostname.as_deref(), 255),
            os: name(os, 200),
            kernel: name(kernel.as_deref(), 200),
            architecture: name(architecture.as_deref(), 50),
            uptime_seconds: files.get("/proc/uptime").and_then(uptime_seconds).map(|seconds| seconds as u64),
            booted_at: booted_at.and_then(text::utc),
            cpus,
            load: Load { m1, m5, m15, m1_per_cpu },
            memory: Memory::from_meminfo(files.get("/proc/meminfo").unwrap_or_default()),
        })
    }
}

/// The three names of [`system::uname`], and the number of processors.
async fn identity(machine: &mut Machine<'_>) -> Result<([Option<String>; 3], Option<u64>), Failure> {
    let Machine::There(shell) = machine else { return Ok((system::uname(), system::cpus())) };
    let mut answers = [None, None, None, None];
    for (answer, command) in answers.iter_mut().zip(["uname -n", "uname -r", "uname -m", "nproc"]) {
        let output = shell.probe(command, STEP_TIMEOUT).await?;
        *answer = output.text.content.lines().next_back().filter(|_| output.succeeded).map(str::to_owned);
    }
    let [hostname, kernel, architecture, cpus] = answers;
    Ok(([hostname, kernel, architecture], cpus.as_deref().and_then(cores)))
}
