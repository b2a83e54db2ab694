//! An asset's files, and the command line that makes its shell read our start-up script and not the machine's.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::{fs, io};

use castellan_policy::quote;
use pty_process::Command;

use crate::Asset;

const SYSTEM_PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

#[derive(Clone, Copy, PartialEq, Eq)]
enum Dialect {
    Bash,
    Zsh,
    Fish,
    Csh,
    Ash,
    Posix,
}

impl Dialect {
    fn of(word: &str) -> Option<Self> {
        Some(match word.rsplit('/').next()? {
            "bash" => Self::Bash,
            "zsh" => Self::Zsh,
            "fish" => Self::Fish,
            "tcsh" | "csh" => Self::Csh,
            "ash" => Self::Ash,
            "sh" | "dash" | "ksh" | "ksh93" | "mksh" => Self::Posix,
            _ => return None,
        })
    }
}

pub(super) struct Profile<'a> {
    asset: &'a Asset,
    directory: PathBuf,
    dialect: Dialect,
    /// Where the shell's own name stands in its command line.
    shell_word: usize,
}

impl<'a> Profile<'a> {
    pub fn new(root: &Path, index: usize, asset: &'a Asset) -> Self {
        let known = asset.shell.iter().enumerate().find_map(|(at, word)| Some((at, Dialect::of(word)?)));
        let (shell_word, dialect) = known.unwrap_or((0, Dialect::Posix));
        Self { asset, directory: root.join(index.to_string()), dialect, shell_word }
    }

    pub fn home(&self) -> PathBuf {
        self.directory.join("home")
    }

    fn bin(&self) -> PathBuf {
        self.directory.join("bin")
    }

    fn rc_path(&self) -> PathBuf {
        match self.dialect {
            Dialect::Zsh => self.directory.join(".zshrc"),
            // tcsh cannot be pointed at another file.
            Dialect::Csh => self.home().join(".cshrc"),
            _ => self.directory.join("rc"),
        }
    }

    fn short_hostname(&self) -> &str {
        self.asset.hostname.split('.').next().unwrap_or_default()
    }

    pub fn install(&self) -> io::Result<()> {
        fs::create_dir_all(self.home())?;
        fs::create_dir_all(self.bin())?;
        fs::write(self.rc_path(), self.preamble() + &self.asset.rc)?;
        let print = |name: &str| format!("printf '%s\\n' {}", quote::always(name));
        let (long, short) = (print(&self.asset.hostname), print(self.short_hostname()));
        let shim = |real: &str, cases: String| {
            format!("case \"$*\" in\n{cases}\n*) PATH={SYSTEM_PATH}; exec {real} \"$@\";;\nesac\n")
        };
        self.write_program("hostname", &shim("hostname", format!("'') {long};;\n-s|--short) {short};;")))?;
        self.write_program("uname", &shim("uname", format!("-n|--nodename) {long};;")))?;
        for (name, script) in &self.asset.programs {
            self.write_program(name, script)?;
        }
        for (relative, contents) in &self.asset.files {
            let path = self.home().join(relative);
            path.parent().map_or(Ok(()), fs::create_dir_all)?;
            fs::write(path, contents)?;
        }
        Ok(())
    }

    fn write_program(&self, name: &str, script: &str) -> io::Result<()> {
        let path = self.bin().join(name);
        let interpreter = if script.starts_with("#!") { "" } else { "#!/bin/sh\n" };
        fs::write(&path, format!("{interpreter}{script}\n"))?;
        fs::set_permissions(path, fs::Permissions::from_mode(0o755))
    }

    /// Sets a prompt like a real host's, and removes the variable that led the shell here.
    fn preamble(&self) -> String {
        let host = self.short_hostname().replace(|c: char| !c.is_alphanumeric() && c != '_', "-");
        let posix = format!("unset ENV\nPS1=\"$USER@{host}:~\"'$ '\n");
        match self.dialect {
            Dialect::Bash => format!("unset HISTFILE\nHOSTNAME={host}\nPS1=\"$USER@{host}:\"'\\w$ '\n"),
            Dialect::Zsh => format!("unset ZDOTDIR\nPS1=\"$USER@{host}:%~%% \"\n"),
            Dialect::Fish => {
                format!("set -g fish_greeting\nfunction fish_prompt; echo -n $LOGNAME'@{host} ~> '; end\n")
            }
            Dialect::Csh => format!("set prompt = \"$USER@{host}:%~> \"\n"),
            Dialect::Posix => posix,
            // BusyBox may prefer its own applets to anything on PATH, but not to a function.
            Dialect::Ash => {
                let stubs = self.asset.programs.iter().map(|(name, _)| name.as_str());
                let names = stubs.filter(|name| name.chars().all(char::is_alphanumeric)).chain(["hostname", "uname"]);
                let function = |name| format!("{name}() {{ {} \"$@\"; }}\n", quote_path(&self.bin().join(name)));
                names.map(function).fold(posix, |script, function| script + &function)
            }
        }
    }

    pub fn command(&self, user: &str, term: &str) -> Command {
        let rc = self.rc_path();
        let (options, hook) = match self.dialect {
            // With `--rcfile`, Debian's bash would still read /etc/bash.bashrc.
            Dialect::Bash => {
                let once = format!("unset PROMPT_COMMAND; . {}; eval \"${{PROMPT_COMMAND-}}\"", quote_path(&rc));
                (vec!["--noprofile".into(), "--norc".into()], Some(("PROMPT_COMMAND", once)))
            }
            Dialect::Zsh => (vec!["-d".into()], Some(("ZDOTDIR", self.directory.display().to_string()))),
            Dialect::Fish => (vec!["--no-config".into(), "-C".into(), format!("source {}", quote_path(&rc))], None),
            Dialect::Csh => (Vec::new(), None),
            // The leading `/.` keeps ksh from reading its system file.
            Dialect::Ash | Dialect::Posix => (Vec::new(), Some(("ENV", format!("/.{}", rc.display())))),
        };
        let mut argv = self.asset.shell.clone();
        argv.splice(self.shell_word + 1..self.shell_word + 1, options);
        let path = self.asset.env.iter().rfind(|(name, _)| name == "PATH").map_or(SYSTEM_PATH, |(_, value)| value);
        Command::new(&argv[0])
            .args(&argv[1..])
            .current_dir(self.home())
            .env_clear()
            .env("HOME", self.home())
            .envs([("TERM", term), ("USER", user), ("LOGNAME", user), ("LANG", "C.UTF-8")])
            .envs(self.asset.env.iter().cloned())
            .envs(hook)
            .env("PATH", format!("{}:{path}", self.bin().display()))
    }

    /// `None` for an asset whose files are this machine's.
    pub fn sftp_command(&self, user: &str) -> Option<tokio::process::Command> {
        let (program, arguments) = self.asset.sftp_server.split_first()?;
        let mut command = tokio::process::Command::new(program);
        command.args(arguments).current_dir(self.home()).process_group(0);
        command.env_clear().env("HOME", self.home()).envs([("USER", user), ("PATH", SYSTEM_PATH)]);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
        Some(command)
    }
}

fn quote_path(path: &Path) -> String {
    quote::always(&path.to_string_lossy())
}
