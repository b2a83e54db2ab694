//! The `agents` toolset.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use castellan_agents::{Argv, HarnessKind, HarnessSettings};
use schemars::{JsonSchema, Schema};
use serde::Deserialize;

use super::ConfigError;
use super::check::join;
use super::coordination::{CoordinationKeys, CoordinationSettings};
use super::keys::in_order;
use super::loader::{Loader, web_url};

/// What `agents.acp` may not call a harness.
const TAKEN_NAMES: [&str; 8] = ["all", "opencode", "claude", "codex", "zcode", "qoder", "fast-agent", "fast-agent-acp"];

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct AgentKeys {
    /// Wait for a harness to answer one request.
    #[schemars(extend("unit" = "seconds", "default" = 15))]
    timeout: Duration,
    /// OpenCode.
    opencode: OpenCode,
    /// Claude Code.
    #[schemars(transform = preset(true, "ENABLE_CLAUDE", "`claude`"))]
    claude: Claude,
    /// Codex.
    #[schemars(transform = preset(true, "ENABLE_CODEX", "`codex app-server`"))]
    codex: Program,
    /// ZCode.
    #[schemars(transform = preset(true, "ENABLE_ZCODE", "the server in `~/.zcode/server`, else `zcode app-server`"))]
    zcode: ZCode,
    /// Qoder.
    #[schemars(transform = preset(false, "ENABLE_QODER", "`qodercli --acp`"))]
    qoder: Program,
    /// Fast Agent's session files.
    #[schemars(transform = preset(false, "ENABLE_FAST_AGENT", "`fast-agent`"))]
    fast_agent: FastAgent,
    /// Fast Agent, over the Agent Client Protocol.
    #[schemars(transform = preset(false, "ENABLE_FAST_AGENT_ACP", "`fast-agent-acp`"))]
    fast_agent_acp: Program,
    /// Further Agent Client Protocol agents: each harness name with its program and arguments.
    #[serde(default, deserialize_with = "in_order")]
    #[schemars(with = "BTreeMap<String, Argv>", extend("text" = "verbatim"))]
    acp: Vec<(String, Argv)>,
    #[serde(flatten)]
    coordination: CoordinationKeys,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct OpenCode {
    /// Whether this harness is used.
    #[schemars(extend("default" = true, "variable" = "ENABLE_OPENCODE"))]
    enabled: bool,
    /// Where `opencode serve` listens.
    #[schemars(extend("text" = "url", "default" = "http://127.0.0.1:4096"))]
    url: String,
    /// The variable that holds that server's password.
    #[schemars(extend("text" = "variable", "default" = "OPENCODE_SERVER_PASSWORD"))]
    password_env: String,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
struct Program {
    /// Whether this harness is used.
    enabled: bool,
    /// The program and its first arguments.
    #[schemars(extend("text" = "verbatim"))]
    command: Option<Argv>,
}

/// Gives the keys of a [`Program`] the keywords that differ between harnesses.
fn preset(enabled: bool, variable: &'static str, command: &'static str) -> impl FnMut(&mut Schema) {
    move |schema| {
        let Some(keys) = schema.get_mut("properties") else { return };
        keys["enabled"]["default"] = enabled.into();
        keys["enabled"]["variable"] = variable.into();
        keys["command"]["derived"] = command.into();
    }
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
struct Claude {
    #[serde(flatten)]
    program: Program,
    /// Holds `projects`.
    #[schemars(extend("text" = "path", "derived" = "`~/.claude`", "variable" = "CLAUDE_CONFIG_DIR"))]
    home: Option<PathBuf>,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
struct ZCode {
    #[serde(flatten)]
    program: Program,
    /// Directories whose sessions are listed.
    #[schemars(extend("text" = "path", "derived" = "the working directory"))]
    workspaces: Option<Vec<PathBuf>>,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
struct FastAgent {
    #[serde(flatten)]
    program: Program,
    /// Holds `sessions`.
    #[schemars(extend("text" = "path", "derived" = "`.fast-agent` in the working directory"))]
    home: Option<PathBuf>,
}

#[derive(Debug, Clone)]
pub struct AgentSettings {
    pub harnesses: Vec<HarnessSettings>,
    pub timeout: Duration,
    pub coordination: CoordinationSettings,
}

impl AgentKeys {
    pub fn resolve(&self, loader: &mut Loader<'_>) -> Result<AgentSettings, ConfigError> {
        let mut harnesses = self.built_in(loader)?;
        for (name, command) in self.acp.iter().cloned() {
            let error = |problem| Err(loader.error(&join("agents.acp", &name), problem));
            if name.is_empty() || !name.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c)) {
                return error("a harness name is made of letters, digits, - and _");
            }
            if TAKEN_NAMES.contains(&name.as_str()) {
                return error("this name is taken; choose another");
            }
            if command.first().is_none_or(String::is_empty) {
                return error("must start with a program");
            }
            harnesses.push(HarnessSettings { name, kind: HarnessKind::Acp { command } });
        }
        Ok(AgentSettings { harnesses, timeout: self.timeout, coordination: self.coordination.clone().resolve(loader) })
    }

    fn built_in(&self, loader: &mut Loader<'_>) -> Result<Vec<HarnessSettings>, ConfigError> {
        let mut harnesses = Vec::new();
        let mut add = |name: &str, kind| harnesses.push(HarnessSettings { name: name.to_owned(), kind });
        let user_home = loader.directories.home.clone().unwrap_or_default();
        if self.opencode.enabled {
            const KEY: &str = "agents.opencode.url";
            let url = web_url(&self.opencode.url, "passwordEnv").map_err(|problem| loader.error(KEY, problem))?;
            loader.warn_if_unprotected(KEY, &url);
            let password = loader.api_key("agents.opencode.passwordEnv", &self.opencode.password_env);
            add("opencode", HarnessKind::OpenCode { url, password });
        }
        if let Some(command) = self.claude.program.command(loader, "claude", &["claude"])? {
            let home = directory(loader, "agents.claude.home", &self.claude.home, user_home.join(".claude"))?;
            add("claude", HarnessKind::Claude { command, home });
        }
        if let Some(command) = self.codex.command(loader, "codex", &["codex", "app-server"])? {
            add("codex", HarnessKind::Codex { command });
        }
        let bundled = ["node", "zcode-server.cjs"].map(|file| user_home.join(".zcode/server").join(file));
        let zcode = match bundled.iter().all(|file| file.is_absolute() && file.is_file()) {
            true => bundled.each_ref().map(|file| file.to_str().unwrap_or_default()),
            false => ["zcode", "app-server"],
        };
        if let Some(command) = self.zcode.program.command(loader, "zcode", &zcode)? {
            let workspaces = match &self.zcode.workspaces {
                Some(paths) => paths.iter().map(|path| loader.directories.resolve(path)).collect(),
                None => Ok(loader.directories.resolve(Path::new(".")).into_iter().collect()),
            };
            let workspaces = workspaces.map_err(|problem| loader.error("agents.zcode.workspaces", problem))?;
            add("zcode", HarnessKind::ZCode { command, workspaces });
        }
        if let Some(command) = self.qoder.command(loader, "qoder", &["qodercli", "--acp"])? {
            add("qoder", HarnessKind::Acp { command });
        }
        if let Some(command) = self.fast_agent.program.command(loader, "fastAgent", &["fast-agent"])? {
            let home = directory(loader, "agents.fastAgent.home", &self.fast_agent.home, ".fast-agent".into())?;
            add("fast-agent", HarnessKind::FastAgent { command, home });
        }
        if let Some(command) = self.fast_agent_acp.command(loader, "fastAgentAcp", &["fast-agent-acp"])? {
            add("fast-agent-acp", HarnessKind::Acp { command });
        }
        Ok(harnesses)
    }
}

impl Program {
    /// `None` if the harness is off.
    fn command(&self, loader: &Loader<'_>, section: &str, default: &[&str]) -> Result<Option<Argv>, ConfigError> {
        let argv = self.command.clone().unwrap_or_else(|| default.iter().map(|word| (*word).to_owned()).collect());
        if self.enabled && argv.first().is_none_or(String::is_empty) {
            return Err(loader.error(&format!("agents.{section}.command"), "must start with a program"));
        }
        Ok(self.enabled.then_some(argv))
    }
}

/// The default stays as it is if the working directory is gone, which must not stop a server that may never use it.
fn directory(
    loader: &mut Loader<'_>,
    key: &str,
    given: &Option<PathBuf>,
    default: PathBuf,
) -> Result<PathBuf, ConfigError> {
    match given {
        Some(path) => loader.path(key, path),
        None => Ok(std::path::absolute(&default).unwrap_or(default)),
    }
}

#[cfg(test)]
mod tests {
    use crate::config::tests::{assert_refused, load};

    #[test]
    fn presets_are_switched_and_further_agents_are_named() {
        let config =
            load(r#"{"agents": {"zcode": {"enabled": false}, "qoder": {"enabled": true}, "acp": {"mine": ["m"]}}}"#);
        let names: Vec<&str> = config.agents.harnesses.iter().map(|harness| harness.name.as_str()).collect();
        assert_eq!(names, ["opencode", "claude", "codex", "qoder", "mine"]);
    }

    #[test]
    fn a_harness_that_could_not_work_stops_the_start() {
        assert_refused(r#"{"agents": {"acp": {"codex": ["x"]}}}"#, "line 1: agents.acp.codex: this name is taken");
        assert_refused(r#"{"agents": {"acp": {"mine": []}}}"#, "line 1: agents.acp.mine: must start with a program");
        assert_refused(
            r#"{"agents": {"opencode": {"url": "http://u:p@h"}}}"#,
            "line 1: agents.opencode.url: must not hold a user or password",
        );
    }
}
