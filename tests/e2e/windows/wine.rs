//! A Windows user's machine, as a throwaway Wine prefix.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use serde_json::{Value, json};
use tokio::process::Command;

use crate::support::{Client, Home, patiently};

/// Where the programs are installed. It has a space, as `Program Files` has.
pub const PROGRAMS: &str = r"C:\My Programs";
const USER: &str = "lina";
pub const PROFILE: &str = r"C:\users\lina";
pub const DATA: &str = r"C:\users\lina\AppData\Local\castellan";

pub struct Wine {
    pub home: Home,
}

impl Wine {
    /// With Castellan installed and `config` saved as Notepad would save it.
    pub async fn with(config: Value, env: &[(&str, &str)]) -> Self {
        let built = std::env::var_os("CASTELLAN_WINDOWS_DIR").expect("scripts/cross sets CASTELLAN_WINDOWS_DIR");
        let mut wine = Self { home: Home::empty() };
        let settings = [("USER", USER), ("WINEDEBUG", "-all"), ("LANG", "C.UTF-8"), ("WINEPATH", PROGRAMS)];
        // Without these two, Wine offers to download them.
        let offline = [("WINEDLLOVERRIDES", "mscoree,mshtml=")];
        wine.home.env.extend(
            [&settings[..], &offline, env].concat().iter().map(|(name, to)| (name.to_string(), to.to_string())),
        );
        // Its server and services would otherwise keep the streams of the first program open.
        let quiet = |mut command: Command| command.stdout(Stdio::null()).stderr(Stdio::null()).status();
        fs::create_dir(wine.home.path(".wine")).unwrap();
        assert!(patiently("Wine", quiet(wine.home.program("wineserver", &["--persistent"]))).await.unwrap().success());
        assert!(patiently("Wine", quiet(wine.program("wineboot", &["--init"]))).await.unwrap().success());
        for file in fs::read_dir(built).unwrap().map(Result::unwrap) {
            wine.write(&format!(r"{PROGRAMS}\{}", file.file_name().display()), fs::read(file.path()).unwrap());
        }
        let saved = format!("\u{feff}{config:#}\n").replace('\n', "\r\n");
        wine.write(&format!(r"{PROFILE}\AppData\Roaming\castellan\config.json"), saved);
        wine
    }

    /// Where a path on the drive `C:` is on this machine.
    pub fn path(&self, on_windows: &str) -> PathBuf {
        self.home.path(&on_windows.replace("C:", ".wine/drive_c").replace('\\', "/"))
    }

    pub fn write(&self, on_windows: &str, content: impl AsRef<[u8]>) {
        let path = self.path(on_windows);
        fs::create_dir_all(path.parent().unwrap()).and_then(|()| fs::write(&path, content)).unwrap();
    }

    pub fn program(&self, program: &str, arguments: &[&str]) -> Command {
        let mut command = self.home.program("wine", &[&[program], arguments].concat());
        // So that Windows' own folders are used.
        command.env_remove("XDG_CONFIG_HOME").env_remove("CASTELLAN_DATA_DIR").stdin(Stdio::null());
        command
    }

    pub async fn serve(&self) -> Client {
        let client = Client::spawn(self.program("castellan", &[]));
        client.initialize("2025-11-25", json!({})).await;
        client
    }

    /// What a program that must succeed has printed.
    pub async fn run(&self, program: &str, arguments: &[&str]) -> String {
        let output = patiently(program, self.program(program, arguments).output()).await.unwrap();
        let printed = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
        assert!(output.status.success(), "{program} {arguments:?}: {printed}");
        printed
    }

    pub async fn cli(&self, arguments: &[&str]) -> String {
        self.run("castellan", arguments).await
    }
}

impl Drop for Wine {
    /// Ends the programs of this prefix, and no others.
    fn drop(&mut self) {
        let _ = self.home.program("wineserver", &["--kill"]).into_std().status();
    }
}

pub fn files_under(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().map(|entry| entry.unwrap().path());
    entries.flat_map(|path| [files_under(&path), vec![path]].concat()).collect()
}
