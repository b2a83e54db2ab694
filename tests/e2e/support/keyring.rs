//! GNOME Keyring on a session bus of its own, with a throwaway home.

use std::process::Stdio;

use tempfile::TempDir;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::process::{Child, Command};

use super::{Home, patiently};

const SERVICE: &str = "org.freedesktop.secrets";
const LOGIN_KEYRING: &str = "/org/freedesktop/secrets/collection/login";

/// A test that uses it is `#[ignore = "needs gnome-keyring"]`.
pub struct Keyring {
    daemons: Vec<Child>,
    directory: TempDir,
}

impl Keyring {
    /// Unlocked and empty.
    pub async fn start() -> Self {
        let mut keyring = Self { daemons: Vec::new(), directory: TempDir::new().unwrap() };
        // It names no service folder, so the bus starts none of this machine's programs.
        let settings = format!(
            r#"<busconfig><type>session</type><listen>{}</listen><policy context="default">
            <allow own="*"/><allow send_destination="*"/><allow receive_sender="*"/></policy></busconfig>"#,
            keyring.address()
        );
        std::fs::write(keyring.directory.path().join("bus.conf"), settings).unwrap();
        let mut bus = keyring.program("dbus-daemon");
        bus.args(["--nofork", "--print-address", "--config-file", "bus.conf"]);
        let mut bus = bus.stdout(Stdio::piped()).spawn().unwrap();
        let mut printed = BufReader::new(bus.stdout.take().unwrap()).lines();
        patiently("the bus", printed.next_line()).await.unwrap().unwrap();

        let mut daemon = keyring.program("gnome-keyring-daemon");
        daemon.args(["--foreground", "--unlock", "--components=secrets"]).stdin(Stdio::piped()).stdout(Stdio::null());
        let mut daemon = daemon.spawn().unwrap();
        daemon.stdin.take().unwrap().write_all(b"the keyring's own password").await.unwrap();
        keyring.daemons = vec![daemon, bus];
        let has_default = async {
            while !keyring.call("ReadAlias", "string:default").await.contains(LOGIN_KEYRING) {
                tokio::time::sleep(std::time::Duration::from_millis(20)).await;
            }
        };
        patiently("the keyring", has_default).await;
        keyring
    }

    pub fn serve(&self, home: &mut Home) {
        home.env.push(("DBUS_SESSION_BUS_ADDRESS".into(), self.address()));
    }

    /// Gives `home` a bus address at which nothing listens, in place of this machine's.
    pub fn withhold(home: &mut Home) {
        home.env.push(("DBUS_SESSION_BUS_ADDRESS".into(), format!("unix:path={}", home.path("no-bus").display())));
    }

    pub async fn lock(&self) {
        assert!(self.call("Lock", &format!("array:objpath:{LOGIN_KEYRING}")).await.contains(LOGIN_KEYRING));
    }

    fn address(&self) -> String {
        format!("unix:path={}", self.directory.path().join("bus").display())
    }

    async fn call(&self, method: &str, argument: &str) -> String {
        let mut send = self.program("dbus-send");
        send.args(["--session", "--print-reply", &format!("--dest={SERVICE}"), "/org/freedesktop/secrets"]);
        let output = send.args([&format!("org.freedesktop.Secret.Service.{method}"), argument]).output().await.unwrap();
        String::from_utf8(output.stdout).unwrap()
    }

    fn program(&self, name: &str) -> Command {
        let (mut command, folder) = (Command::new(name), self.directory.path());
        command.env_clear().env("PATH", "/usr/bin:/bin").env("HOME", folder).env("XDG_RUNTIME_DIR", folder);
        command
            .env("DBUS_SESSION_BUS_ADDRESS", self.address())
            .current_dir(folder)
            .stderr(Stdio::null())
            .kill_on_drop(true);
        command
    }
}
