//! Copying files, and the backups that changes keep.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Deserialize;

use super::ConfigError;
use super::loader::Loader;

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct FileSettings {
    /// The folders of this machine that `file_copy` may read from and write to.
    #[serde(default)]
    #[schemars(extend("mistakenFor" = ["transferDir"]))]
    pub transfer_dirs: Vec<PathBuf>,
    /// Where the bastion's SFTP starts on its assets, if that is not `/tmp`, `/` or the account's home.
    pub sftp_root: Option<String>,
    /// The old content of files that changes replace.
    pub backups: BackupSettings,
}

#[derive(Debug, Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct BackupSettings {
    /// Of all backups together. A change that would go over it is refused.
    #[serde(rename = "maxMiB")]
    #[schemars(range(min = 1, max = 10_000_000), extend("default" = 1024))]
    pub max_mib: u64,
    /// How long a change can be undone.
    #[schemars(range(min = 1, max = 36_500), extend("default" = 30))]
    pub keep_days: u64,
}

impl FileSettings {
    pub(super) fn complete(&mut self, loader: &mut Loader<'_>) -> Result<(), ConfigError> {
        for (index, folder) in self.transfer_dirs.iter_mut().enumerate() {
            let key = format!("transferDirs[{index}]");
            *folder = loader.directories.resolve(folder).map_err(|problem| loader.error(&key, problem))?;
            if folder.parent().is_none() {
                return Err(loader.error(&key, "is the root directory, which would allow every file"));
            }
        }
        match &self.sftp_root {
            Some(root) if !root.starts_with('/') => Err(loader.error("sftpRoot", "must be an absolute path")),
            _ => Ok(()),
        }
    }
}
