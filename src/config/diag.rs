//! The `diag` toolset: where logs may be read, and linux-diag-mcp's file of calls.

use std::path::{Path, PathBuf};

use castellan_facts::diag::paths;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::loader::{Loader, non_blank};
use super::{ConfigError, Origin};

pub(super) const DIRECTORIES_VARIABLE: &str = "LINUX_DIAG_MCP_ALLOW_DIRS";

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct DiagKeys {
    /// Where `list_logs` and `read_log` may look, on any host. `--allow-dir` and `LINUX_DIAG_MCP_ALLOW_DIRS` together
    /// replace it.
    #[schemars(extend("derived" = "`/var/log`", "restricts" = true, "mistakenFor" = ["allowDirs", "allowedDirs"]))]
    log_dirs: Option<Vec<String>>,
    /// A file that gains one line for each call of a `diag` tool.
    #[schemars(extend("text" = "path"))]
    diag_audit_path: Option<PathBuf>,
}

#[derive(Debug, Clone)]
pub struct DiagSettings {
    /// As they were given. Another host resolves them for itself.
    pub log_dirs: Vec<String>,
    /// Those that this machine had at the start, resolved.
    pub local_log_dirs: Vec<String>,
    pub audit_path: Option<PathBuf>,
}

impl DiagKeys {
    pub fn resolve(&self, loader: &mut Loader<'_>) -> Result<DiagSettings, ConfigError> {
        let audit_path = loader.flags.diag_audit.as_ref().or(self.diag_audit_path.as_ref());
        let audit_path = audit_path.map(|path| loader.path("diagAuditPath", path)).transpose()?;
        if audit_path.as_ref().is_some_and(|path| path.is_dir()) {
            return Err(loader.error("diagAuditPath", "is a directory; name a file"));
        }
        let mut settings = DiagSettings { log_dirs: Vec::new(), local_log_dirs: Vec::new(), audit_path };
        for (directory, origin) in self.directories(loader) {
            let problem = |problem: &str| origin.clone().error("logDirs", format!("{directory:?} {problem}"));
            paths::check(&directory).map_err(|bad| problem(&bad.to_string()))?;
            let resolved = Path::new(&directory).canonicalize().ok().filter(|path| path.is_dir());
            if castellan_policy::path::components(&directory).is_empty()
                || resolved.as_ref().is_some_and(|path| path.parent().is_none())
            {
                return Err(problem("is the root directory, which would allow every file"));
            }
            match resolved.and_then(|path| path.into_os_string().into_string().ok()) {
                Some(resolved) => add_once(&mut settings.local_log_dirs, resolved),
                None if origin == Origin::Default => {}
                None => loader.warn(
                    "logDirs",
                    format!("{directory:?} is not a directory on this machine, so it counts only for targets"),
                ),
            }
            add_once(&mut settings.log_dirs, directory);
        }
        Ok(settings)
    }

    /// The flag and the variable add up, as they do in linux-diag-mcp.
    fn directories(&self, loader: &mut Loader<'_>) -> Vec<(String, Origin)> {
        let variable = non_blank(loader.env, DIRECTORIES_VARIABLE).unwrap_or_default();
        let from_variable = variable.split(':').map(str::trim).filter(|directory| !directory.is_empty());
        let from_flags =
            loader.flags.allow_dir.iter().map(|directory| (directory.clone(), Origin::Flag("--allow-dir")));
        let given: Vec<_> = from_flags
            .chain(from_variable.map(|directory| (directory.to_owned(), Origin::Variable(DIRECTORIES_VARIABLE))))
            .collect();
        if let Some((_, origin)) = given.first() {
            let shown = Value::from_iter(given.iter().map(|(directory, _)| directory.as_str()));
            loader.settings.record("logDirs", shown, origin.clone());
            return given;
        }
        let in_file = self.log_dirs.clone().unwrap_or_else(|| vec!["/var/log".to_owned()]);
        let with_origin = |(index, directory)| (directory, loader.settings.origin(&format!("logDirs[{index}]")));
        in_file.into_iter().enumerate().map(with_origin).collect()
    }
}

fn add_once(directories: &mut Vec<String>, directory: String) {
    if !directories.contains(&directory) {
        directories.push(directory);
    }
}
