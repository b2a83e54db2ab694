//! Where each client keeps its servers, and in what form.

use std::path::{Path, PathBuf};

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

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Client {
    #[value(alias = "claude")]
    ClaudeCode,
    ClaudeDesktop,
    Codex,
    Cursor,
    #[value(name = "vscode", aliases = ["vs-code", "code"])]
    VsCode,
    #[value(name = "opencode")]
    OpenCode,
    #[value(name = "workbuddy")]
    WorkBuddy,
}

impl Client {
    pub fn name(self) -> &'static str {
        match self {
            Self::ClaudeCode => "Claude Code",
            Self::ClaudeDesktop => "Claude Desktop",
            Self::Codex => "Codex",
            Self::Cursor => "Cursor",
            Self::VsCode => "VS Code",
            Self::OpenCode => "OpenCode",
            Self::WorkBuddy => "WorkBuddy",
        }
    }

    /// Whether it is started from a shell, and so has that shell's variables.
    pub fn runs_in_a_terminal(self) -> bool {
        matches!(self, Self::ClaudeCode | Self::Codex | Self::OpenCode)
    }

    /// An entry's `type`, where the client wants one.
    pub fn transport(self) -> Option<&'static str> {
        match self {
            Self::ClaudeCode | Self::Cursor | Self::VsCode | Self::WorkBuddy => Some("stdio"),
            Self::OpenCode => Some("local"),
            Self::ClaudeDesktop | Self::Codex => None,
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
            Self::ClaudeCode | Self::ClaudeDesktop | Self::Cursor | Self::WorkBuddy => &["mcpServers"],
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
            Self::Cursor => home.join(".cursor/mcp.json"),
            Self::VsCode => applications.join("Code/User/mcp.json"),
            Self::OpenCode => {
                let plain = folder("XDG_CONFIG_HOME", ".config").join("opencode/opencode.json");
                Some(plain.with_extension("jsonc")).filter(|commented| commented.exists()).unwrap_or(plain)
            }
            Self::WorkBuddy => home.join(".workbuddy/mcp.json"),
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
        check(Client::OpenCode, Platform::MacOs, ".config/opencode/opencode.json");
        check(Client::ClaudeDesktop, Platform::Windows, "AppData/Roaming/Claude/claude_desktop_config.json");
        let packaged = "AppData/Local/Packages/Claude_abc/LocalCache/Roaming/Claude";
        std::fs::create_dir_all(home.path().join(packaged)).unwrap();
        check(Client::ClaudeDesktop, Platform::Windows, &format!("{packaged}/claude_desktop_config.json"));
    }
}
