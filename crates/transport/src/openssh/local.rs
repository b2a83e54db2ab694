//! This machine's side: the user, their home, and the environment that helper programs get.

use std::ffi::{OsStr, OsString};
use std::path::PathBuf;
use std::process::Stdio;

use tokio::process::Command;

#[derive(Default)]
pub(super) struct Local {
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
        let home = local.variable("HOME").filter(|home| !home.is_empty()).map(PathBuf::from);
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

    #[cfg(not(unix))]
    fn of_account() -> Self {
        Self {
            account_home: std::env::home_dir(),
            user: std::env::var("USERNAME").unwrap_or_default(),
            hostname: std::env::var("COMPUTERNAME").unwrap_or_default(),
            ..Self::default()
        }
    }

    pub fn variable(&self, name: &str) -> Option<&str> {
        self.environment.iter().find(|(candidate, _)| candidate == name)?.1.to_str()
    }

    /// Expands a leading `~/`.
    pub fn path(&self, text: &str) -> PathBuf {
        text.strip_prefix("~/").map_or_else(|| text.into(), |rest| self.home.join(rest))
    }

    /// Every stream is a pipe: Castellan's own carry MCP.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.env_clear().envs(self.environment.iter().cloned()).kill_on_drop(true);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        // In the background, so that it cannot prompt on the terminal of whatever started Castellan.
        #[cfg(unix)]
        command.process_group(0);
        command
    }
}
