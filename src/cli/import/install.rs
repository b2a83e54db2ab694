//! Where a jumpserver-mcp install keeps things.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::is_same_file;
use crate::cli::edit::{Document, JsonDocument};
use crate::config::{self, PREDECESSOR_FOLDER};

/// Where npx unpacks packages, under the home directory: on Unix, and on Windows.
const NPX_CACHES: [&str; 2] = [".npm/_npx", "AppData/Local/npm-cache/_npx"];
const PACKAGE: &str = "node_modules/jumpserver-mcp";

pub struct Install {
    pub root: PathBuf,
    /// Holds the accounts, their key and the console's preferences.
    pub private: PathBuf,
    /// `None` without a file, and the cause if it cannot be read.
    pub config: Option<Result<OldConfig, String>>,
}

pub struct OldConfig {
    pub text: String,
    pub value: Value,
}

impl Install {
    pub fn find(given: &Path, home: Option<&Path>) -> Result<Self, String> {
        let has = |folder: &Path, name: &str| folder.join(name).exists();
        let holds_accounts = |folder: &Path| {
            has(folder, "profiles.json")
                || home.is_some_and(|home| is_same_file(folder, &home.join(PREDECESSOR_FOLDER)))
        };
        let is_install = |folder: &PathBuf| {
            if is_another_package(folder) {
                return false;
            }
            ["config.json", "data/audit.jsonl", "data/known_hosts.json", "data/baselines", "lib/server.js"]
                .iter()
                .any(|name| has(folder, name))
                || holds_accounts(folder)
        };
        let Some(root) = [given.join(PACKAGE), given.to_owned()].into_iter().find(is_install) else {
            let copies: String =
                npx_copies(home).map(|copy| format!("\n  npx has one in {}", copy.display())).collect();
            let hint = match given.parent().map(Path::to_owned) {
                _ if !given.exists() => "; it does not exist".to_owned(),
                Some(parent) if is_install(&parent) => format!("; did you mean {}?", parent.display()),
                _ => String::new(),
            };
            return Err(format!(
                "{} is not a jumpserver-mcp install, which has config.json, data or lib/server.js{hint}{copies}",
                given.display()
            ));
        };
        let private =
            home.filter(|_| !holds_accounts(&root)).map_or(root.clone(), |home| home.join(PREDECESSOR_FOLDER));
        let file = root.join("config.json");
        Ok(Self { config: file.symlink_metadata().is_ok().then(|| read_config(&file)), root, private })
    }

    pub fn config_file(&self) -> PathBuf {
        self.root.join("config.json")
    }

    pub fn keeps_data_in(&self, folder: &Path) -> bool {
        let data = self.root.join("data");
        [&self.root, &self.private].into_iter().any(|own| is_same_file(own, folder))
            || folder.ancestors().any(|outer| is_same_file(&data, outer))
    }

    /// A key of its configuration, unless blank.
    pub fn setting(&self, key: &str) -> Option<&str> {
        let config = self.config.as_ref()?.as_ref().ok()?;
        config.value[key].as_str().map(str::trim).filter(|text| !text.is_empty())
    }

    /// The file that `key` names, or else `data/<default>`.
    pub fn data_file(&self, key: &str, default: &str) -> Result<PathBuf, String> {
        let Some(named) = self.setting(key).map(Path::new) else { return Ok(self.root.join("data").join(default)) };
        // A relative path started wherever the client happened to start the program.
        let candidates = [self.root.join(named), std::path::absolute(named).unwrap_or_default()];
        match candidates.into_iter().find(|path| path.exists()) {
            Some(path) => Ok(path),
            None if named.is_absolute() => Ok(named.to_owned()),
            None => Err(format!(
                "{key} is {named:?}, which is neither under {} nor under this directory. If that file exists, import \
                 again from the directory in which your client started jumpserver-mcp",
                self.root.display()
            )),
        }
    }
}

/// Other projects have a `config.json` too, so the package's name is checked.
fn is_another_package(folder: &Path) -> bool {
    let manifest = read_config(&folder.join("package.json"));
    manifest.is_ok_and(|manifest| manifest.value["name"].as_str().is_some_and(|name| !name.contains("jumpserver")))
}

fn read_config(file: &Path) -> Result<OldConfig, String> {
    let text = config::read_text(file).map_err(|error| error.to_string())?;
    let value = JsonDocument::parse(&text, &config::DIALECT)?.value();
    Ok(OldConfig { text, value })
}

fn npx_copies(home: Option<&Path>) -> impl Iterator<Item = PathBuf> {
    let caches = home.into_iter().flat_map(|home| NPX_CACHES.map(|cache| home.join(cache)));
    let unpacked = caches.filter_map(|cache| fs::read_dir(cache).ok()).flatten().flatten();
    unpacked.map(|folder| folder.path().join(PACKAGE)).filter(|package| package.is_dir())
}
