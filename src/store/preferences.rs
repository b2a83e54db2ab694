//! `console-prefs.json`: the tabs that a person has hidden. Everything here blocks.

use std::path::Path;

use serde::{Deserialize, Serialize};

use super::private::{PrivateFile, StoreError};

pub const TABS: [&str; 10] =
    ["terminal", "assets", "topology", "jobs", "changes", "agents", "audit", "stats", "sessions", "settings"];
/// The tab with the switches, which therefore cannot be hidden.
pub const ALWAYS_VISIBLE: &str = "settings";

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Content {
    hidden_tabs: Vec<String>,
}

pub struct Preferences(PrivateFile<Content>);

impl Preferences {
    pub fn in_directory(directory: &Path) -> Self {
        Self(PrivateFile::at(directory.join("console-prefs.json")))
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    pub fn hidden_tabs(&self) -> Result<Vec<String>, StoreError> {
        Ok(self.0.load()?.unwrap_or_default().hidden_tabs)
    }

    pub fn set_hidden(&self, tab: &str, hidden: bool) -> Result<(), StoreError> {
        self.0.change(|content| {
            content.hidden_tabs.retain(|other| other != tab && TABS.contains(&other.as_str()));
            content.hidden_tabs.extend(hidden.then(|| tab.to_owned()));
            Ok(())
        })
    }
}
