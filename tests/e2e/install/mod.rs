//! Setting up a client, importing, and the other first steps.

mod completions;
mod import;
mod init;
#[cfg(target_os = "linux")]
mod keychain;
mod packages;
mod real_clients;
mod saved_config;
mod setup;

use std::fs;
use std::process::Output;

use serde_json::Value;

use crate::support::{Home, patiently};

/// What a program printed.
struct Printed {
    succeeded: bool,
    out: String,
    /// Standard output, then standard error.
    all: String,
}

impl From<Output> for Printed {
    fn from(output: Output) -> Self {
        let out = String::from_utf8(output.stdout).unwrap();
        Self { succeeded: output.status.success(), all: out.clone() + &String::from_utf8_lossy(&output.stderr), out }
    }
}

impl Printed {
    #[track_caller]
    fn ok(self) -> Self {
        assert!(self.succeeded, "{}", self.all);
        self
    }

    #[track_caller]
    fn fails(self) -> Self {
        assert!(!self.succeeded, "{}", self.all);
        self
    }

    #[track_caller]
    fn says(self, parts: &[&str]) -> Self {
        for part in parts {
            assert!(self.all.contains(part), "{part:?} is not in:\n{}", self.all);
        }
        self
    }
}

async fn cli(home: &Home, arguments: &[&str]) -> Printed {
    home.cli(arguments).await.into()
}

/// Another program, with nothing but `home` and the system's programs.
fn program(home: &Home, name: impl AsRef<std::ffi::OsStr>) -> tokio::process::Command {
    let mut command = tokio::process::Command::new(name);
    command.env_clear().env("HOME", home.path("")).env("PATH", std::env::var_os("PATH").unwrap());
    command.current_dir(home.path("")).kill_on_drop(true);
    command
}

async fn run(command: &mut tokio::process::Command) -> Printed {
    patiently("a program", command.output()).await.unwrap().into()
}

fn write(home: &Home, file: &str, content: impl AsRef<[u8]>) {
    fs::create_dir_all(home.path(file).parent().unwrap()).unwrap();
    fs::write(home.path(file), content).unwrap();
}

fn read(home: &Home, file: &str) -> String {
    fs::read_to_string(home.path(file)).unwrap()
}

fn read_json(home: &Home, file: &str) -> Value {
    read(home, file).parse().unwrap()
}

fn files_in(home: &Home, folder: &str) -> Vec<String> {
    let names = fs::read_dir(home.path(folder)).unwrap().map(|file| file.unwrap().file_name().into_string().unwrap());
    let mut names: Vec<_> = names.collect();
    names.sort();
    names
}

#[track_caller]
fn assert_nowhere(home: &Home, secret: &str) {
    let found = std::process::Command::new("grep").args(["-rlF", "--", secret]).arg(home.path("")).output().unwrap();
    assert_eq!((String::from_utf8_lossy(&found.stdout).as_ref(), found.status.code()), ("", Some(1)));
}
