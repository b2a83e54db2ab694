//! A notification on a Linux or macOS desktop, by the system's own program for that.

use std::ffi::OsString;
use std::io;
use std::process::Stdio;
use std::time::Duration;

use tokio::process::Command;

use super::message::{Message, escaped};
use crate::config::Config;
use crate::machine;

const PATIENCE: Duration = Duration::from_secs(10);
/// The texts are arguments, so that nothing in them is read as script.
const APPLESCRIPT: [&str; 3] =
    ["on run argv", "display notification (item 2 of argv) with title (item 1 of argv)", "end run"];

pub struct Desktop {
    environment: Vec<(OsString, OsString)>,
}

impl Desktop {
    pub fn new(config: &Config) -> Self {
        Self { environment: machine::environment(config) }
    }

    pub async fn show(&self, message: &Message) -> io::Result<()> {
        let program = if cfg!(target_os = "macos") { "osascript" } else { "notify-send" };
        let (mut command, body) = (Command::new(program), message.lines.join("\n"));
        command.env_clear().stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).kill_on_drop(true);
        if cfg!(target_os = "macos") {
            command.args(APPLESCRIPT.iter().flat_map(|line| ["-e", line])).args([message.title, &body]);
        } else {
            // Many MCP clients pass on few variables, and the session's bus is found by this one.
            command.env("XDG_RUNTIME_DIR", format!("/run/user/{}", rustix::process::geteuid().as_raw()));
            // notify-send decodes backslash escapes in the body.
            command.args(["--app-name=Castellan", "--", message.title, &escaped(&body).replace('\\', r"\\")]);
        }
        let running = tokio::time::timeout(PATIENCE, command.envs(self.environment.clone()).status());
        match running.await {
            Ok(Ok(status)) if status.success() => Ok(()),
            Ok(Ok(status)) => Err(io::Error::other(format!("{program} ended with {status}"))),
            Ok(Err(error)) => Err(io::Error::other(format!("{program} cannot be run: {error}"))),
            Err(_) => Err(io::Error::other(format!("{program} did not end in {} s", PATIENCE.as_secs()))),
        }
    }
}
