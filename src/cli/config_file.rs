//! Castellan's own configuration file, while a command changes it. Its comments and other keys stay.

use std::error::Error;
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::edit::{Document, JsonDocument, TextFile};
use super::{note, variable, with_tools_checked};
use crate::config::{self, Config, ConfigError, Flags};

#[derive(Clone)]
pub struct ConfigFile {
    path: PathBuf,
    flags: Flags,
    saved: TextFile,
    /// With the changes so far.
    text: String,
}

impl ConfigFile {
    /// The file need not exist. One that does not load is refused, so that no change is built on a mistake.
    pub fn open(flags: &Flags) -> Result<Self, Box<dyn Error>> {
        let path = Config::locate(flags, &variable)?.ok_or("HOME is not set; name the configuration with --config")?;
        let saved = TextFile::read(&path).map_err(|cause| format!("{} cannot be changed: {cause}", path.display()))?;
        let text = if saved.text().trim().is_empty() { "{}\n" } else { saved.text() }.to_owned();
        let file = Self { path, flags: flags.clone(), saved, text };
        file.load()?;
        Ok(file)
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// What a server would make of the file as it is now.
    pub fn load(&self) -> Result<Config, ConfigError> {
        Config::load_text(&self.path, &self.text, &self.flags, &variable).and_then(with_tools_checked)
    }

    /// What the file itself says.
    pub fn value(&self) -> Value {
        self.document().map(|document| document.value()).unwrap_or_default()
    }

    pub fn set(&mut self, path: &[&str], value: impl Into<Value>) -> Result<(), String> {
        let mut document = self.document()?;
        document.set(path, &value.into())?;
        self.text = document.text();
        Ok(())
    }

    /// Removes a top-level key.
    pub fn remove(&mut self, name: &str) -> Result<(), String> {
        let mut document = self.document()?;
        document.remove(name);
        self.text = document.text();
        Ok(())
    }

    /// Keeps a backup, and says what it did.
    pub fn save(&self) -> Result<(), Box<dyn Error>> {
        let path = self.path.display();
        if self.text == self.saved.text() {
            note(format_args!("{path} has these settings already."));
            return Ok(());
        }
        self.load()?;
        let backup = self.saved.replace(&self.text).map_err(|cause| format!("{path} was left as it is: {cause}"))?;
        note(format_args!("Wrote the settings to {path}."));
        backup.iter().for_each(|backup| note(format_args!("The file as it was is in {}.", backup.display())));
        Ok(())
    }

    fn document(&self) -> Result<JsonDocument, String> {
        JsonDocument::parse(&self.text, &config::DIALECT)
    }
}
