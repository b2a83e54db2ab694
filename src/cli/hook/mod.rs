//! `castellan hook`: what a coding agent's hooks run. Whatever goes wrong, the agent gets `{}` and goes on.

mod registration;

use std::error::Error;
use std::io::IsTerminal;
use std::process::ExitCode;
use std::time::Duration;

use castellan_agents::hooks::HookReport;
use serde_json::{Value, json};
use tokio::io::AsyncReadExt;

use super::{Outcome, load_config, print, warn};
use crate::config::Flags;
use crate::{control, coordination};

/// A tool's input holds the whole file that it writes.
const MAX_INPUT_BYTES: u64 = 16 << 20;
const MAX_PATIENCE: Duration = Duration::from_secs(600);

#[derive(clap::Args)]
pub struct Arguments {
    /// The harness that runs this hook, as list_agents names it
    harness: Option<String>,
    /// Print what registers the hooks with claude, codex or zcode, or the plugin for opencode
    #[arg(long, requires = "harness")]
    registration: bool,
    /// How long to wait for the input, and then for a server. Autopilot's judge gets longer
    #[arg(long, value_name = "TIME", default_value = "1200ms", value_parser = humantime::parse_duration)]
    timeout: Duration,
}

pub async fn hook(flags: &Flags, arguments: Arguments) -> Outcome {
    let Arguments { harness, registration, timeout } = arguments;
    if registration {
        print(registration::text(flags, &harness.unwrap_or_default())?)?;
        return Ok(ExitCode::SUCCESS);
    }
    Ok(answer(exchange(flags, harness, timeout.min(MAX_PATIENCE)).await))
}

/// Whether a faulty command line is a hook's. To a harness, clap's exit status of 2 would mean "block this".
pub fn is_run_by_a_harness(error: &clap::Error) -> bool {
    let has = |wanted: &str| std::env::args_os().any(|word| word == wanted);
    error.use_stderr() && has("hook") && !has("--registration") && !std::io::stdin().is_terminal()
}

pub fn answer(output: Result<Value, Box<dyn Error>>) -> ExitCode {
    let _ = print(output.unwrap_or_else(|error| {
        warn(format_args!("the hook did nothing: {error}"));
        json!({})
    }));
    ExitCode::SUCCESS
}

async fn exchange(flags: &Flags, harness: Option<String>, patience: Duration) -> Result<Value, Box<dyn Error>> {
    let mut input = Vec::new();
    let mut stdin = tokio::io::stdin().take(MAX_INPUT_BYTES + 1);
    let length =
        tokio::time::timeout(patience, stdin.read_to_end(&mut input)).await.map_err(|_| "its input did not end")??;
    if length as u64 > MAX_INPUT_BYTES {
        return Err(format!("its input is over {} MiB", MAX_INPUT_BYTES >> 20).into());
    }
    let report = HookReport::parse(&input, harness)?;
    let (event, directory) = (report.event, coordination::directory(&load_config(flags)?));
    Ok(control::hooks::report(&directory, report, patience).await?.to_json(event))
}
