//! What a harness must be given so that it runs `castellan hook`.

use std::error::Error;
use std::path::Path;

use castellan_agents::hooks::Event;
use castellan_policy::quote;
use serde_json::{Map, Value, json};

use crate::cli::load_config;
use crate::config::{Flags, Source};

const OPENCODE_PLUGIN: &str = include_str!("opencode.js");
const PLUGIN_COMMAND: &str = r#"["castellan", "hook", "opencode"]"#;
/// Longer than a judge may take.
const STOP_TIMEOUT_SECONDS: u64 = 60;

pub fn text(flags: &Flags, harness: &str) -> Result<String, Box<dyn Error>> {
    let config = load_config(flags)?;
    // With forward slashes a Windows path needs no quotes, which the shells there read differently.
    let text = |path: &Path| {
        path.to_str().map(crate::machine::with_slashes).ok_or_else(|| format!("{} is not UTF-8", path.display()))
    };
    let mut command = vec![text(&std::env::current_exe()?)?];
    // The harness does not have this terminal's flags or environment.
    if config.source("dataDir") != Source::Default {
        command.extend(["--data-dir".to_owned(), text(&config.data_dir)?]);
    }
    command.extend(["hook", harness].map(str::to_owned));
    match harness {
        "opencode" => Ok(OPENCODE_PLUGIN.trim_end().replace(PLUGIN_COMMAND, &json!(command).to_string())),
        "claude" | "codex" | "zcode" => Ok(format!("{:#}", hooks(&command))),
        _ => Err(format!("{harness:?} has no hooks; expected claude, codex, zcode or opencode").into()),
    }
}

fn hooks(command: &[String]) -> Value {
    let line = command.iter().map(|word| quote::if_needed(word)).collect::<Vec<_>>().join(" ");
    let entry = |event: Event| {
        let mut hook = json!({"type": "command", "command": line});
        if event == Event::Stop {
            hook["timeout"] = STOP_TIMEOUT_SECONDS.into();
        }
        (format!("{event:?}"), json!([{"hooks": [hook]}]))
    };
    json!({"hooks": Event::ALL.into_iter().map(entry).collect::<Map<_, _>>()})
}
