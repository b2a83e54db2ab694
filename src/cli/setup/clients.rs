//! Where each client keeps its servers, and in what form.

use std::path::{Path, PathBuf};

use clap::ValueEnum;
use jsonc_parser::ParseOptions;
use serde_json::Value;

use crate::cli::edit::{Document, JsonDocument, TomlDocument};
use crate::config::directories::{Directories, Platform};
use crate::config::{self, Env};

/// What the most lenient of the clients accepts. Anything else is a mistake that its owner should hear about.
const DIALECT: ParseOptions = ParseOptions {
    allow_loose_object_property_names: false,
    allow_single_quoted_strings: false,
    allow_unary_plus_numbers: false,
    allow_bare_decimal_point_numbers: false,
    ..config::DIALECT
};

#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Client {
    #[value(alias = "claude")]
    ClaudeCode,
    ClaudeDesktop,
    Codex,
    #[value(alias = "copilot-cli")]
    Copilot,
    Cursor,
    #[value(alias = "gemini-cli")]
    Gemini,
    #[value(name = "vscode", aliases = ["vs-code", "code"])]
    VsCode,
    #[value(name = "opencode")]
    OpenCode,
    #[value(name = "workbuddy")]
    WorkBuddy,
    Zed,
}

impl Client {
    pub fn name(self) -> &'static str {
        match self {
            Self::ClaudeCode => "Claude Code",
            Self::ClaudeDesktop => "Claude Desktop",
            Self::Codex => "Codex",
            Self::Copilot => "Copilot CLI",
            Self::Cursor => "Cursor",
            Self::Gemini => "Gemini CLI",
            Self::VsCode => "VS Code",
            Self::OpenCode => "OpenCode",
            Self::WorkBuddy => "WorkBuddy",
            Self::Zed => "Zed",
        }
    }

    /// As it is typed after `setup`.
    pub fn word(self) -> String {
        self.to_possible_value().map(|value| value.get_name().to_owned()).unwrap_or_default()
    }

    /// Whether it has left its settings on this machine, or its program is on the `PATH`. Nothing is run.
    pub fn is_installed(self, env: Env<'_>, platform: Platform) -> bool {
        let home = Directories::new(env, platform).home;
        let has_settings = self.file(env, platform).is_some_and(|file| {
            file.exists() || file.parent().is_some_and(|folder| Some(folder) != home.as_deref() && folder.is_dir())
        });
        let program = match self {
            Self::ClaudeCode => "claude".to_owned(),
            Self::VsCode => "code".to_owned(),
            _ => self.word(),
        };
        let endings: &[&str] = if platform == Platform::Windows { &[".exe", ".cmd"] } else { &[""] };
        let holds_program =
            |folder: PathBuf| endings.iter().any(|end| folder.join(format!("{program}{end}")).is_file());
        // On Linux, `zed` is also the name of ZFS's event daemon.
        has_settings
            || (self != Self::Zed && std::env::split_paths(&env("PATH").unwrap_or_default()).any(holds_program))
    }

    /// Whether it is started from a shell, and so has that shell's variables.
    pub fn runs_in_a_terminal(self) -> bool {
        matches!(self, Self::ClaudeCode | Self::Codex | Self::Copilot | Self::Gemini | Self::OpenCode)
    }

    /// An entry's `type`, where the client wants one.
    pub fn transport(self) -> Option<&'static str> {
        match self {
            Self::ClaudeCode | Self::Copilot | Self::Cursor | Self::VsCode | Self::WorkBuddy => Some("stdio"),
            Self::OpenCode => Some("local"),
            Self::ClaudeDesktop | Self::Codex | Self::Gemini | Self::Zed => None,
        }
    }

    /// The path to the object that holds the servers in `file`.
    pub fn servers(self, file: &Value) -> &'static [&'static str] {
        match self {
            Self::Codex => &["mcp_servers"],
            Self::VsCode => &["servers"],
            // Version 2 reads both forms, and version 1 only the shorter.
            Self::OpenCode if file["mcp"]["servers"].is_object() && !file["mcp"]["servers"]["type"].is_string() => {
                &["mcp", "servers"]
            }
            Self::OpenCode => &["mcp"],
            Self::Zed => &["context_servers"],
            Self::ClaudeCode | Self::ClaudeDesktop | Self::Copilot | Self::Cursor | Self::Gemini | Self::WorkBuddy => {
                &["mcpServers"]
            }
        }
    }

    pub fn parse(self, text: &str) -> Result<Box<dyn Document>, String> {
        match self {
            Self::Codex => Ok(Box::new(TomlDocument::parse(text)?)),
            _ => Ok(Box::new(JsonDocument::parse(text, &DIALECT)?)),
        }
    }

    /// The file that applies to all of the user's projects. `None` without a home directory.
    pub fn file(self, env: Env<'_>, platform: Platform) -> Option<PathBuf> {
        let home = Directories::new(env, platform).home?;
        let folder = |variable: &str, under_home: &str| {
            env(variable).map(PathBuf::from).filter(|path| path.has_root()).unwrap_or_else(|| home.join(under_home))
        };
        let applications = match platform {
            Platform::Xdg => folder("XDG_CONFIG_HOME", ".config"),
            Platform::MacOs => home.join("Library/Application Support"),
            Platform::Windows => folder("APPDATA", "AppData/Roaming"),
        };
        Some(match self {
            Self::ClaudeCode => folder("CLAUDE_CONFIG_DIR", "").join(".claude.json"),
            Self::ClaudeDesktop => {
                let packaged =
                    (platform == Platform::Windows).then(|| packaged(&folder("LOCALAPPDATA", "AppData/Local")));
                packaged.flatten().unwrap_or_else(|| applications.join("Claude")).join("claude_desktop_config.json")
            }
            Self::Codex => folder("CODEX_HOME", ".codex").join("config.toml"),
            Self::Copilot => folder("COPILOT_HOME", ".copilot").join("mcp-config.json"),
            Self::Cursor => home.join(".cursor/mcp.json"),
            Self::Gemini => folder("GEMINI_CLI_HOME", "").join(".gemini/settings.json"),
            Self::VsCode => applications.join("Code/User/mcp.json"),
            Self::OpenCode => {
                let plain = folder("XDG_CONFIG_HOME", ".config").join("opencode/opencode.json");
                Some(plain.with_extension("jsonc")).filter(|commented| commented.exists()).unwrap_or(plain)
            }
            Self::WorkBuddy => home.join(".workbuddy/mcp.json"),
            Self::Zed => match platform {
                Platform::Xdg => applications.join("zed/settings.json"),
                Platform::MacOs => home.join(".config/zed/settings.json"),
                Platform::Windows => applications.join("Zed/settings.json"),
            },
        })
    }
}

/// Installed as an MSIX package, Claude Desktop reads a private copy of `%APPDATA%`.
fn packaged(local: &Path) -> Option<PathBuf> {
    let packages = std::fs::read_dir(local.join("Packages")).ok()?.flatten();
    let claude = packages.filter(|package| package.file_name().to_string_lossy().starts_with("Claude_"));
    claude.map(|package| package.path().join("LocalCache/Roaming/Claude")).find(|folder| folder.is_dir())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn desktop_clients_follow_each_platform() {
        let home = tempfile::tempdir().unwrap();
        let env = |name: &str| (name == "HOME").then(|| home.path().display().to_string());
        let check = |client: Client, platform, file: &str| {
            assert_eq!(client.file(&env, platform), Some(home.path().join(file)));
        };
        check(Client::VsCode, Platform::MacOs, "Library/Application Support/Code/User/mcp.json");
        check(Client::VsCode, Platform::Windows, "AppData/Roaming/Code/User/mcp.json");
        check(Client::Zed, Platform::MacOs, ".config/zed/settings.json");
        check(Client::Zed, Platform::Windows, "AppData/Roaming/Zed/settings.json");
        check(Client::OpenCode, Platform::MacOs, ".config/opencode/opencode.json");
        check(Client::ClaudeDesktop, Platform::Windows, "AppData/Roaming/Claude/claude_desktop_config.json");
        let packaged = "AppData/Local/Packages/Claude_abc/LocalCache/Roaming/Claude";
        std::fs::create_dir_all(home.path().join(packaged)).unwrap();
        check(Client::ClaudeDesktop, Platform::Windows, &format!("{packaged}/claude_desktop_config.json"));
    }
}
