//! A host for tests: a scratch folder that stands for /var/log, and a `PATH` with nothing but the chosen programs.

use std::fs::{self, File, Permissions};
use std::io::Write;
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use castellan_policy::gate::{self, Gate};
use castellan_policy::redact::Redactor;
use castellan_policy::{OwnFiles, Risk};
use tempfile::TempDir;

use super::at;
use crate::logs::{Arguments, HostLogs, Merged, Query};
use crate::{ErrorInfo, Host, Ran, Script};

const PROGRAMS: &str = "sh cat date gzip head readlink sed stat tail tr wc";
const NOBODY: u32 = 65534;

/// A shell and an awk. With BusyBox as the shell, every other program is BusyBox too.
#[derive(Clone, Copy, Debug)]
pub struct Tools(&'static str, &'static str);

pub const USUAL: Tools = Tools("bash", "awk");
pub const OTHERS: [Tools; 3] = [Tools("dash", "mawk"), Tools("zsh", "gawk"), Tools("busybox", "busybox")];

/// Makes two tests of each function that takes [`Tools`].
macro_rules! with_all_tools {
    ($($name:ident),* $(,)?) => {$(
        mod $name {
            use crate::logs::tests::machine::{OTHERS, USUAL};

            #[test]
            fn in_bash() {
                super::$name(USUAL);
            }

            #[test]
            #[ignore = "needs dash, zsh, BusyBox, mawk and gawk"]
            fn in_other_shells() {
                for tools in OTHERS {
                    println!("{tools:?}");
                    super::$name(tools);
                }
            }
        }
    )*};
}
pub(super) use with_all_tools;

pub struct Machine {
    name: &'static str,
    zone: &'static str,
    tools: Tools,
    folder: TempDir,
}

pub fn program(name: &str) -> PathBuf {
    let path = std::env::var_os("PATH").unwrap();
    let found = std::env::split_paths(&path).map(|folder| folder.join(name)).find(|file| file.exists());
    found.unwrap_or_else(|| panic!("{name} is not installed"))
}

impl Machine {
    pub fn new(tools: Tools) -> Self {
        let machine = Self { name: "web", zone: "UTC0", tools, folder: tempfile::tempdir().unwrap() };
        fs::set_permissions(machine.folder.path(), Permissions::from_mode(0o755)).unwrap();
        ["bin", "log"].into_iter().for_each(|name| fs::create_dir(machine.folder.path().join(name)).unwrap());
        machine.install("awk", tools.1);
        PROGRAMS.split(' ').for_each(|name| machine.install(name, if machine.is_busybox() { "busybox" } else { name }));
        if !machine.is_busybox() {
            machine.install("stdbuf", "stdbuf");
        }
        machine
    }

    pub fn named(self, name: &'static str, zone: &'static str) -> Self {
        Self { name, zone, ..self }
    }

    fn is_busybox(&self) -> bool {
        self.tools.0 == "busybox"
    }

    pub fn install(&self, name: &str, real: &str) {
        symlink(program(real), self.path("../bin").join(name)).unwrap();
    }

    /// Another process writes it: a file that this one had open for writing could be busy when it is run.
    pub fn script(&self, name: &str, text: &str) {
        let write = r#"printf '#!/bin/sh\n%s\n' "$1" > "$0" && chmod 755 "$0""#;
        assert!(
            Command::new("sh")
                .args(["-c", write])
                .arg(self.path("../bin").join(name))
                .arg(text)
                .status()
                .unwrap()
                .success()
        );
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join("log").join(name)
    }

    pub fn append(&self, name: &str, bytes: impl AsRef<[u8]>) -> File {
        let mut file = File::options().create(true).append(true).open(self.path(name)).unwrap();
        file.set_permissions(Permissions::from_mode(0o644)).unwrap();
        file.write_all(bytes.as_ref()).unwrap();
        file
    }

    /// Compresses it if its name says so.
    pub fn write(&self, name: &str, modified: &str, bytes: impl AsRef<[u8]>) {
        let compressors = [(".gz", "gzip"), (".xz", "xz"), (".bz2", "bzip2"), (".zst", "zstd")];
        let mut bytes = bytes.as_ref().to_vec();
        if let Some((_, compressor)) = compressors.iter().find(|(ending, _)| name.ends_with(ending)) {
            let mut child = Command::new(compressor).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
            child.stdin.take().unwrap().write_all(&bytes).unwrap();
            bytes = child.wait_with_output().unwrap().stdout;
        }
        self.append(name, bytes).set_modified(at(modified).try_into().unwrap()).unwrap();
    }

    pub fn forbid(&self, name: &str) {
        fs::set_permissions(self.path(name), Permissions::from_mode(0o0)).unwrap();
    }

    fn logs(&self) -> String {
        self.folder.path().join("log").to_str().unwrap().to_owned()
    }

    pub fn takes(&self, command: &str) -> bool {
        command.lines().all(|line| line.len() <= if self.is_busybox() { 1_000 } else { 4_000 })
    }

    /// Checks that the command is a READ that can be typed, and prepares it to run without privileges.
    pub fn command(&self, command: &str) -> Command {
        let own_files =
            OwnFiles::new(None, ["/srv/config.json", "/srv/data"].map(String::from), castellan_policy::Case::Matters);
        let gate = Gate { machine: Some(gate::Machine { own_files, hostname: None }), ..Gate::default() };
        let [name, address, account, hostname, user, way] = ["local", "", "", "", "", ""].map(String::from);
        let judged = gate.judge(command);
        let place = gate.check_place(&judged, &gate::Host { name, address, account, hostname, user, way }, "/srv");
        assert_eq!(place, Ok(()), "{command}");
        let verdict = judged.verdict();
        assert_eq!(verdict.risk, Risk::Read, "{verdict:?}: {command}");
        assert!(command.len() <= 4_000 && self.takes(command), "{} bytes: {command}", command.len());
        assert!(!command.contains(|c: char| c.is_control() && !(c == '\n' && self.is_busybox())), "{command}");
        let mut shell = Command::new(program(self.tools.0));
        shell.args(self.is_busybox().then_some("sh")).arg("-c").arg(command.replace("/var/log", &self.logs()));
        shell.env_clear().env("PATH", self.folder.path().join("bin")).env("TZ", self.zone).env("LANG", "C.UTF-8");
        shell.env("HOME", self.logs()).current_dir(self.logs()).stdin(Stdio::null());
        if self.folder.path().metadata().unwrap().uid() == 0 {
            shell.uid(NOBODY).gid(NOBODY);
        }
        shell
    }

    /// As the worker would pass it on.
    pub fn text(&self, output: &[u8]) -> String {
        let is_plain = |byte: &u8| *byte == b'\n' || !byte.is_ascii_control();
        assert!(output.iter().all(is_plain), "a control character can blind a bastion: {}", output.escape_ascii());
        let text = String::from_utf8_lossy(output).replace(&self.logs(), "/var/log");
        Redactor::default().redact_output(&text).into_owned()
    }

    fn run(&self, command: &str) -> Ran {
        if self.is_busybox() && !self.takes(command) {
            return Ran { error: Some(ErrorInfo::new("COMMAND_NOT_TYPEABLE", "too long")), ..Ran::default() };
        }
        let output = self.command(command).output().unwrap();
        assert_eq!(String::from_utf8_lossy(&output.stderr), "", "{command}");
        Ran { output: self.text(&output.stdout), exit_code: output.status.code(), ..Ran::default() }
    }

    /// Also gives the commands that ran.
    pub fn survey(&self, query: &Query) -> (Host<HostLogs>, Vec<String>) {
        let (mut script, mut commands) = (query.script(), Vec::new());
        while let Some(step) = script.next() {
            let ran = self.run(&step.command);
            commands.extend(ran.error.is_none().then_some(step.command));
            script.record(ran, &|| false);
        }
        (
            Host { target: self.name.to_owned(), hostname: Some(self.name.to_owned()), result: Ok(script.finish()) },
            commands,
        )
    }

    pub fn read(&self, arguments: &Arguments) -> Merged {
        read_all(&[self], arguments)
    }
}

pub fn read_all(machines: &[&Machine], arguments: &Arguments) -> Merged {
    let query = arguments.query();
    query.merge(machines.iter().map(|machine| machine.survey(&query).0).collect())
}
