//! This machine's side: the user, their home, and the environment that helper programs get.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::Stdio;

use castellan_system::program;
use tokio::process::Command;

use super::platform::{HOME_VARIABLE, PROGRAM_DATA};

#[derive(Default)]
pub(crate) struct Local {
    /// `$HOME`, else `account_home`.
    pub home: PathBuf,
    /// From the password database, which is where `ssh` looks.
    pub account_home: Option<PathBuf>,
    pub user: String,
    pub uid: u32,
    pub hostname: String,
    environment: Vec<(OsString, OsString)>,
}

impl Local {
    /// May block on a directory service.
    pub fn new(environment: Vec<(OsString, OsString)>) -> Self {
        let mut local = Self { environment, ..Self::of_account() };
        let home = local.variable(HOME_VARIABLE).filter(|home| !home.is_empty()).map(PathBuf::from);
        local.home = home.or_else(|| local.account_home.clone()).unwrap_or_else(|| "/".into());
        local
    }

    #[cfg(unix)]
    fn of_account() -> Self {
        use uzers::os::unix::UserExt;

        let uid = uzers::get_current_uid();
        let account = uzers::get_user_by_uid(uid);
        Self {
            account_home: account.as_ref().map(|account| account.home_dir().to_owned()),
            user: account.map(|account| account.name().to_string_lossy().into_owned()).unwrap_or_default(),
            uid,
            hostname: rustix::system::uname().nodename().to_string_lossy().into_owned(),
            ..Self::default()
        }
    }

    #[cfg(windows)]
    fn of_account() -> Self {
        Self {
            account_home: std::env::home_dir(),
            user: castellan_system::user::name().to_lowercase(),
            hostname: std::env::var("COMPUTERNAME").unwrap_or_default(),
            ..Self::default()
        }
    }

    pub fn variable(&self, name: &str) -> Option<&str> {
        let is_named = |candidate: &OsStr| candidate == name || (cfg!(windows) && candidate.eq_ignore_ascii_case(name));
        self.environment.iter().find(|(candidate, _)| is_named(candidate))?.1.to_str()
    }

    /// Expands a leading `~`, and Windows' name for the folder of all users' settings.
    pub fn path(&self, text: &str) -> PathBuf {
        let under = |name: &str, folder: &Path| Some(folder.join(Path::new(text).strip_prefix(name).ok()?));
        let program_data = Path::new(self.variable("ProgramData").unwrap_or(r"C:\ProgramData"));
        under("~", &self.home).or_else(|| under(PROGRAM_DATA, program_data)).unwrap_or_else(|| text.into())
    }

    /// Every stream is a pipe: Castellan's own carry MCP.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = program::in_background(program);
        command.env_clear().envs(self.environment.iter().cloned()).kill_on_drop(true);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }
}
