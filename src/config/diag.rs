//! The `diag` toolset: where logs may be read, and linux-diag-mcp's file of calls.

use std::path::{Path, PathBuf};

use castellan_facts::diag::paths;

use super::load::Loader;
use super::shape::{Key, Shape};
use super::values::non_blank;
use super::{ConfigError, Flags, Origin};

pub(super) const DIRECTORIES_VARIABLE: &str = "LINUX_DIAG_MCP_ALLOW_DIRS";
const DEFAULT_DIRECTORY: &str = "/var/log";

#[rustfmt::skip]
pub(super) const KEYS: &[Key] = &[
    Key::new("logDirs", Shape::List(&Shape::Text), "Where `list_logs` and `read_log` may look, on any host. `--allow-dir` and `LINUX_DIAG_MCP_ALLOW_DIRS` together replace it")
        .derived("`/var/log`").restricts().mistaken_for(&["allowDirs", "allowedDirs"]),
    Key::new("diagAuditPath", Shape::Path, "A file that gains one line for each call of a `diag` tool"),
];

#[derive(Debug, Clone, Default, clap::Args)]
pub struct DiagFlags {
    /// A directory in which the diag tools may read logs; repeatable [default: /var/log]
    #[arg(long, global = true, value_name = "DIR")]
    pub allow_dir: Vec<String>,
    /// Append a line to this file for each call of a diag tool
    #[arg(long = "audit", global = true, value_name = "FILE")]
    pub diag_audit: Option<PathBuf>,
}

#[derive(Debug, Clone)]
pub struct DiagSettings {
    /// As they were given. Another host resolves them for itself.
    pub log_dirs: Vec<String>,
    /// Those that this machine had at the start, resolved.
    pub local_log_dirs: Vec<String>,
    pub audit_path: Option<PathBuf>,
}

pub(super) fn load(loader: &mut Loader<'_>, flags: &Flags) -> Result<DiagSettings, ConfigError> {
    let chosen = chosen_directories(loader, &flags.diag)?;
    let is_chosen = chosen.is_some();
    let mut settings =
        DiagSettings { log_dirs: Vec::new(), local_log_dirs: Vec::new(), audit_path: audit_path(loader, &flags.diag)? };
    for (directory, origin) in chosen.unwrap_or_else(|| vec![(DEFAULT_DIRECTORY.to_owned(), Origin::Default)]) {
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
            None if is_chosen => {
                let warning =
                    format!("{directory:?} is not a directory on this machine, so it counts only for targets");
                loader.values.warn("logDirs", warning);
            }
            None => {}
        }
        add_once(&mut settings.log_dirs, directory);
    }
    Ok(settings)
}

fn add_once(directories: &mut Vec<String>, directory: String) {
    if !directories.contains(&directory) {
        directories.push(directory);
    }
}

/// The flag and the variable add up, as they do in linux-diag-mcp.
fn chosen_directories(
    loader: &mut Loader<'_>,
    flags: &DiagFlags,
) -> Result<Option<Vec<(String, Origin)>>, ConfigError> {
    let variable = non_blank(loader.env, DIRECTORIES_VARIABLE).unwrap_or_default();
    let from_variable = variable.split(':').map(str::trim).filter(|directory| !directory.is_empty());
    let from_flags = flags.allow_dir.iter().map(|directory| (directory.clone(), Origin::Flag("--allow-dir")));
    let given: Vec<_> = from_flags
        .chain(from_variable.map(|directory| (directory.to_owned(), Origin::Variable(DIRECTORIES_VARIABLE))))
        .collect();
    if let Some((_, origin)) = given.first() {
        let names = Vec::from_iter(given.iter().map(|(directory, _)| directory.as_str()));
        loader.values.set("logDirs", names, origin.clone());
        return Ok(Some(given));
    }
    let with_origin = |(index, directory)| (directory, loader.values.origin(&format!("logDirs[{index}]")));
    let in_file: Option<Vec<String>> = loader.values.get("logDirs")?;
    Ok(in_file.map(|directories| directories.into_iter().enumerate().map(with_origin).collect()))
}

fn audit_path(loader: &mut Loader<'_>, flags: &DiagFlags) -> Result<Option<PathBuf>, ConfigError> {
    const KEY: &str = "diagAuditPath";
    let (path, origin) = match (&flags.diag_audit, loader.values.get::<Option<PathBuf>>(KEY)?) {
        (Some(path), _) => (path.clone(), Origin::Flag("--audit")),
        (None, Some(path)) => (path, loader.values.origin(KEY)),
        (None, None) => return Ok(None),
    };
    match loader.settle_path(KEY, &path, origin)? {
        path if path.is_dir() => Err(loader.values.error(KEY, "is a directory; name a file")),
        path => Ok(Some(path)),
    }
}
