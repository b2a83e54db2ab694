//! The user's directories, taken from the given environment and never from the process's own.

use std::path::{Path, PathBuf};

use super::Env;
use super::loader::non_blank;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Platform {
    Xdg,
    MacOs,
    Windows,
}

impl Platform {
    pub const CURRENT: Self = if cfg!(windows) {
        Self::Windows
    } else if cfg!(target_os = "macos") {
        Self::MacOs
    } else {
        Self::Xdg
    };
}

pub(crate) struct Directories {
    pub home: Option<PathBuf>,
    /// Castellan's own directories; `None` when the environment names nothing to put them under.
    pub config: Option<PathBuf>,
    pub state: Option<PathBuf>,
}

impl Directories {
    pub fn new(env: Env<'_>, platform: Platform) -> Self {
        // The XDG specification says to ignore a relative path; the others would be just as surprising.
        let variable = |name: &str| non_blank(env, name).map(PathBuf::from).filter(|path| path.has_root());
        let on_windows = |name: &str| variable(name).filter(|_| platform == Platform::Windows);
        let home = on_windows("USERPROFILE").or_else(|| variable("HOME"));
        let (config, state) = match platform {
            Platform::Xdg => (".config", ".local/state"),
            Platform::MacOs => ("Library/Application Support", "Library/Application Support"),
            Platform::Windows => ("AppData/Roaming", "AppData/Local"),
        };
        let own = |xdg: &str, windows: &str, under_home: &str| {
            let base = variable(xdg).or_else(|| on_windows(windows)).or_else(|| Some(home.as_ref()?.join(under_home)));
            base.map(|base| base.join("castellan"))
        };
        let (config, state) = (own("XDG_CONFIG_HOME", "APPDATA", config), own("XDG_STATE_HOME", "LOCALAPPDATA", state));
        Self { home, config, state }
    }

    /// Expands a leading `~` and resolves a relative path against the working directory.
    pub fn resolve(&self, path: &Path) -> Result<PathBuf, String> {
        let expanded = match (path.strip_prefix("~"), &self.home) {
            (Ok(rest), Some(home)) => home.join(rest),
            (Ok(_), None) => return Err("starts with ~, but HOME is not set".into()),
            (Err(_), _) if path.to_string_lossy().starts_with(['$', '%']) => {
                return Err("starts with a variable, which is not expanded; write ~ for the home directory".into());
            }
            (Err(_), _) => path.to_owned(),
        };
        std::path::absolute(expanded).map_err(|cause| format!("is not a usable path: {cause}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_platform_has_its_own_places() {
        let check = |platform, variables: &[(&str, &str)], config: &str, state: &str| {
            let env = |name: &str| variables.iter().find(|(key, _)| *key == name).map(|(_, value)| (*value).into());
            let found = Directories::new(&env, platform);
            assert_eq!(found.config, Some(Path::new(config).join("castellan")));
            assert_eq!(found.state, Some(Path::new(state).join("castellan")));
        };
        check(Platform::Xdg, &[("HOME", "/h"), ("APPDATA", "/a")], "/h/.config", "/h/.local/state");
        check(Platform::Xdg, &[("HOME", "/h"), ("XDG_CONFIG_HOME", "c"), ("XDG_STATE_HOME", "/s")], "/h/.config", "/s");
        check(Platform::MacOs, &[("HOME", "/h"), ("XDG_CONFIG_HOME", "/c")], "/c", "/h/Library/Application Support");
        check(Platform::Windows, &[("HOME", "/h"), ("USERPROFILE", "/u"), ("APPDATA", "/a")], "/a", "/u/AppData/Local");
    }
}
