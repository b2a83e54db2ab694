//! A test host that can be surveyed as its ordinary user and as root.

use serde_json::{Value, json};

use super::control_group::ControlGroup;
use crate::support::test_host::{TestHost, TestHostBuilder};
use crate::support::{Answer, Client, Home};

pub const OPS: &str = "ssh:app-1";
pub const ROOT: &str = "spawn:root";

pub struct Surveyed {
    pub client: Client,
    pub home: Home,
    pub host: TestHost,
}

/// Without the disk, the mount table and the certificates of this machine, whose state no test controls.
pub async fn clean_host(builder: TestHostBuilder) -> TestHost {
    let host = builder.start().await;
    host.run(
        r"umount --lazy /opt/test-host/castellan $(findmnt -rno TARGET | grep '/shared$')
          : >/etc/fstab
          find /etc -type f \( -name '*.pem' -o -name '*.crt' -o -name '*.cer' \) -delete",
    )
    .await;
    host
}

impl Surveyed {
    pub async fn start() -> Self {
        let (host, home) = (clean_host(TestHost::builder()).await, Home::empty());
        let root = host.argv(&["env", "HOME=/root", "setsid", "--ctty", "--wait", "bash", "-l"]);
        let config = json!({"ssh": TestHost::enable_ssh(&home, [&host]), "spawn": {"root": root}, "replyWithin": 0});
        home.write_config(&config.to_string());
        Self { client: home.serve().await, home, host }
    }

    pub async fn inspect(&self, target: &str, profile: &str) -> Answer {
        self.client.call("inspect", json!({"targets": [target], "profile": profile})).await.ok()
    }

    /// The host's inventory.
    pub async fn triage(&self, target: &str) -> Value {
        self.inspect(target, "triage").await["inventories"][0].clone()
    }

    /// Starts systemd as a user's manager, which changes nothing of the machine, with its socket where `systemctl`
    /// looks for the system's. It knows only `services`: a name, and the lines of its section `[Service]`.
    pub async fn start_systemd(&self, group: &ControlGroup, services: &[(&str, &str)]) {
        self.host.write("/srv/units/default.target", "[Unit]\n").await;
        for (name, lines) in services {
            let unit = format!("[Unit]\nDefaultDependencies=no\nStartLimitIntervalSec=0\n[Service]\n{lines}\n");
            self.host.write(&format!("/srv/units/{name}.service"), unit).await;
        }
        group.mount_on(&self.host).await;
        let start = "mkdir -p /run/systemd/system; rm -rf /usr/lib/systemd/user-*generators
            HOME=/root XDG_RUNTIME_DIR=/run SYSTEMD_UNIT_PATH=/srv/units /lib/systemd/systemd --user &>/var/log/systemd &
            until systemctl is-active default.target; do kill -0 $! || { cat /var/log/systemd; exit 1; }; sleep 0.05; done";
        group.run(&self.host, start).await;
    }
}

/// What each alert is about.
#[track_caller]
pub fn alerts(host: &Value) -> Vec<&str> {
    let mut all =
        Vec::from_iter(host["alerts"].as_array().unwrap().iter().map(|alert| alert["what"].as_str().unwrap()));
    all.sort_unstable();
    all
}
