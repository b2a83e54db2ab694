//! Where Windows' port of OpenSSH differs from the original.

#[cfg(unix)]
pub use self::unix::*;
#[cfg(windows)]
pub use self::windows::*;

/// How Windows' `ssh -G` begins a path under the system's configuration folder.
pub(super) const PROGRAM_DATA: &str = "__PROGRAMDATA__";

#[cfg(unix)]
mod unix {
    use std::path::PathBuf;

    use tokio::process::Command;

    use crate::openssh::local::Local;

    /// The agent that is used where SSH_AUTH_SOCK is not set.
    pub const DEFAULT_AGENT: Option<&str> = None;
    pub(crate) const HOME_VARIABLE: &str = "HOME";

    pub(crate) fn system_folder(_: &Local) -> PathBuf {
        "/etc/ssh".into()
    }

    pub(crate) fn program(name: &str) -> PathBuf {
        name.into()
    }

    pub(crate) fn proxy_command(line: &str, local: &Local) -> Command {
        let mut shell = local.command(local.variable("SHELL").filter(|shell| !shell.is_empty()).unwrap_or("/bin/sh"));
        shell.arg("-c").arg(format!("exec {line}"));
        shell
    }
}

#[cfg(windows)]
mod windows {
    use std::env;
    use std::path::PathBuf;

    use tokio::process::Command;

    use crate::openssh::local::Local;

    /// The agent that is used where SSH_AUTH_SOCK is not set.
    pub const DEFAULT_AGENT: Option<&str> = Some(r"\\.\pipe\openssh-ssh-agent");
    pub(crate) const HOME_VARIABLE: &str = "USERPROFILE";

    pub(crate) fn system_folder(local: &Local) -> PathBuf {
        local.path(super::PROGRAM_DATA).join("ssh")
    }

    /// Git's and Cygwin's builds are passed over, because they print paths such as `/c/Users` that only they can open.
    pub(crate) fn program(name: &str) -> PathBuf {
        let (path, file) = (env::var_os("PATH").unwrap_or_default(), format!("{name}.exe"));
        let built_in =
            PathBuf::from(env::var_os("SystemRoot").unwrap_or(r"C:\Windows".into())).join(r"System32\OpenSSH");
        let has_native = |folder: &PathBuf| {
            let has = |file: &str| folder.join(file).is_file();
            folder.is_absolute() && has(&file) && !has("msys-2.0.dll") && !has("cygwin1.dll")
        };
        env::split_paths(&path).find(has_native).unwrap_or(built_in).join(&file)
    }

    /// No shell reads the line: the program gets the rest of it as it stands.
    pub(crate) fn proxy_command(line: &str, local: &Local) -> Command {
        let split = match line.strip_prefix('"') {
            Some(quoted) => quoted.split_once('"'),
            None => line.split_once([' ', '\t']),
        };
        let (program, arguments) = split.unwrap_or((line, ""));
        let mut command = local.command(program);
        command.raw_arg(arguments);
        command
    }
}
