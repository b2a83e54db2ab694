//! The `diag` toolset, on this machine and through the lab bastion.
#![cfg(target_os = "linux")]

mod logs;
mod namespaces;
mod setup;
mod system;
mod systemd;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;

use castellan_lab::{Asset, Lab};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::{Answer, Client, Home, full_tier, merged};

/// Holds every result to its tool's published schema.
struct Diag {
    client: Client,
    tools: Vec<Value>,
}

impl Diag {
    async fn start(command: tokio::process::Command) -> Self {
        let client = Client::spawn(command);
        client.initialize("2025-11-25", json!({})).await;
        let listed = client.request("tools/list", json!({})).response().await;
        Self { tools: rows(&listed["result"]["tools"]).to_vec(), client }
    }

    async fn ask(&self, target: Option<&str>, tool: &str, arguments: Value) -> Answer {
        let arguments = merged(json!({"target": target}), arguments);
        let answer = self.client.request("tools/call", json!({"name": tool, "arguments": arguments})).answer().await;
        let (mut schemas, mut compiler) = (boon::Schemas::new(), boon::Compiler::new());
        compiler.add_resource("urn:output", self.schema(tool).clone()).unwrap();
        let schema = compiler.compile("urn:output", &mut schemas).unwrap();
        schemas.validate(&answer.data, schema).unwrap_or_else(|error| panic!("{tool} on {target:?}: {error:#}"));
        answer
    }

    /// A result with all of the schema's fields and no others, and the same as text.
    async fn get(&self, target: Option<&str>, tool: &str, arguments: Value) -> Value {
        let answer = self.ask(target, tool, arguments).await;
        assert!(!answer.is_error, "{tool} on {target:?}: {}", answer.text);
        assert_eq!(answer.text, answer.data.to_string());
        assert_fields(&answer.data, self.schema(tool));
        answer.data
    }

    fn schema(&self, tool: &str) -> &Value {
        &self.tools.iter().find(|listed| listed["name"] == tool).unwrap()["outputSchema"]
    }
}

fn assert_fields(value: &Value, schema: &Value) {
    match value {
        Value::Object(fields) => {
            let names = |object: &Value| -> BTreeSet<String> {
                object
                    .as_object()
                    .unwrap()
                    .keys()
                    .filter(|name| !["cmdline", "only_own_entries", "unread_bytes"].contains(&name.as_str()))
                    .filter(|name| !name.starts_with("omitted_"))
                    .cloned()
                    .collect()
            };
            assert_eq!(names(value), names(&schema["properties"]));
            fields.iter().for_each(|(name, field)| assert_fields(field, &schema["properties"][name]));
        }
        Value::Array(items) => items.iter().for_each(|item| assert_fields(item, &schema["items"])),
        _ => {}
    }
}

/// A server with the toolset, whose hosts are shells on this machine and see the same files.
struct Fleet {
    diag: Diag,
    home: Home,
    lab: Lab,
    /// `None` is the route without a target.
    routes: Vec<Option<&'static str>>,
    _applets: TempDir,
}

impl Fleet {
    /// bash, and in the full tier also dash, zsh, and a host that has nothing but BusyBox.
    async fn start(config: Value, shape: impl Fn(Asset) -> Asset) -> Self {
        let (applets, mut routes) = (TempDir::new().unwrap(), vec![None, Some("bash")]);
        let mut assets = vec![Asset::new("bash", "203.0.113.1")];
        if full_tier() {
            output_of("busybox", &["--install", "-s", text(applets.path())]);
            let ash = applets.path().join("ash");
            assets.push(Asset::new("busybox", "203.0.113.2").shell([text(&ash)]).env("PATH", text(applets.path())));
            assets.push(Asset::new("dash", "203.0.113.3").shell(["dash"]));
            assets.push(Asset::new("zsh", "203.0.113.4").shell(["zsh"]));
            routes.extend(["busybox", "dash", "zsh"].map(Some));
        }
        let lab = Lab::builder().assets(assets.into_iter().map(shape)).start().await.unwrap();
        let home = Home::with_lab(&lab, merged(json!({"toolsets": ["diag"], "replyWithin": 0}), config));
        Self { diag: Diag::start(home.command(&[])).await, home, lab, routes, _applets: applets }
    }

    async fn plain() -> Self {
        Self::start(json!({}), |asset| asset).await
    }
}

impl std::ops::Deref for Fleet {
    type Target = Diag;

    fn deref(&self) -> &Diag {
        &self.diag
    }
}

/// A folder, and its path without links.
fn scratch() -> (TempDir, PathBuf) {
    let folder = TempDir::new().unwrap();
    let path = folder.path().canonicalize().unwrap();
    (folder, path)
}

fn text(path: &Path) -> &str {
    path.to_str().unwrap()
}

#[track_caller]
fn output_of(program: &str, arguments: &[&str]) -> String {
    let mut command = Command::new(program);
    let output = command.args(arguments).env_clear().env("PATH", "/usr/sbin:/usr/bin:/sbin:/bin").output().unwrap();
    assert!(output.status.success(), "{program}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).trim_end().to_owned()
}

#[track_caller]
fn rows(list: &Value) -> &[Value] {
    list.as_array().unwrap_or_else(|| panic!("not a list: {list}"))
}

#[track_caller]
fn row<'a>(list: &'a Value, field: &str, value: impl Into<Value>) -> &'a Value {
    let value = value.into();
    rows(list).iter().find(|row| row[field] == value).unwrap_or_else(|| panic!("no {field} {value} in {list}"))
}

/// Some fields of a row, as a program would print them.
fn line(row: &Value, fields: &str) -> String {
    let word = |field| row[field].as_str().map_or_else(|| row[field].to_string(), str::to_owned);
    Vec::from_iter(fields.split(' ').map(word)).join(" ")
}

fn squeezed(line: &str) -> String {
    Vec::from_iter(line.split_whitespace()).join(" ")
}
