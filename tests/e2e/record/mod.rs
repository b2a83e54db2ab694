//! The record: the tool `history`, its commands and routes, kept output, stopping by a person, and spans.

mod history;
mod output;
mod running;
mod spans;

use castellan_lab::Lab;
use serde_json::{Value, json};

use crate::fleet::assert_holds;
use crate::support::{Browser, Client, Home, ReservedPort, merged, two_hosts, unguarded};

const WEB_1: &str = "203.0.113.1";

struct Stage {
    client: Client,
    viewer: Browser,
    home: Home,
    lab: Lab,
    _port: ReservedPort,
}

impl Stage {
    async fn start(config: Value) -> Self {
        let (lab, port) = (two_hosts().start().await.unwrap(), ReservedPort::take());
        let config =
            merged(merged(unguarded(), json!({"toolsets": ["fleet", "jumpserver"], "replyWithin": 0})), config);
        let home = Home::with_lab(&lab, port.in_config(config)).with_console();
        let client = home.serve().await;
        Self { viewer: client.viewer().await, client, home, lab, _port: port }
    }
}

impl Home {
    async fn prints(&self, arguments: &[&str]) -> String {
        let output = self.cli(arguments).await;
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }

    /// Oldest first.
    pub async fn entries(&self, filters: &[&str]) -> Vec<Value> {
        let lines = self.prints(&[&["history", "--format", "jsonl"], filters].concat()).await;
        lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    async fn last_entry(&self) -> Value {
        self.entries(&["--limit", "1"]).await.remove(0)
    }
}

fn id_of(entry: &Value) -> &str {
    entry["id"].as_str().unwrap()
}

fn fields(entry: &Value, names: &str) -> Value {
    names.split(' ').map(|name| entry.pointer(&format!("/{name}")).cloned().unwrap_or_default()).collect()
}
