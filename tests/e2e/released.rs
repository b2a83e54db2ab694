//! What earlier releases offered and stored still works. Each has a folder under `released/` in the reference folder.

use std::fs;
use std::path::{Path, PathBuf};

use castellan_lab::{Asset, Lab};
use hmac::{Hmac, KeyInit, Mac};
use serde_json::{Map, Value, json};
use sha2::Sha256;

use crate::support::{Browser, Client, Home, ReservedPort};

const EVERY_TOOLSET: [&str; 4] = ["jumpserver", "sessions", "diag", "agents"];

fn releases() -> Vec<PathBuf> {
    let reference = std::env::var_os("CASTELLAN_REFERENCE_DIR").unwrap();
    let releases: Vec<PathBuf> =
        entries(&Path::new(&reference).join("released")).filter(|path| path.is_dir()).collect();
    assert!(!releases.is_empty(), "the reference folder holds no release");
    releases
}

fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path())
}

fn read_json(path: impl AsRef<Path>) -> Value {
    serde_json::from_slice(&fs::read(path).unwrap()).unwrap()
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

fn fields(object: &Value) -> impl Iterator<Item = (&String, &Value)> {
    object.as_object().into_iter().flatten()
}

/// Every way in which the schema `now` refuses what `then` accepted, or gives it another meaning.
fn narrowings(path: &str, then: &Value, now: &Value) -> Vec<String> {
    if now.is_null() {
        return vec![format!("{path} is gone")];
    }
    let as_list = |value: &Value| value.as_array().cloned().unwrap_or_else(|| vec![value.clone()]);
    let keeps =
        |key: &str| now[key].is_null() || as_list(&then[key]).iter().all(|old| as_list(&now[key]).contains(old));
    let bound = |schema: &Value, key: &str, none: f64| schema[key].as_f64().unwrap_or(none);
    let holds = |key: &&str| match *key {
        "type" | "enum" | "pattern" => keeps(key),
        "required" => items(&now[key]).iter().all(|name| items(&then[key]).contains(name)),
        "default" => then[key].is_null() || then[key] == now[key],
        _ if key.to_lowercase().contains("min") => bound(now, key, f64::MIN) <= bound(then, key, f64::MIN),
        _ => bound(now, key, f64::MAX) >= bound(then, key, f64::MAX),
    };
    let keys =
        "type enum pattern required default minimum exclusiveMinimum minLength minItems maximum maxLength maxItems";
    let broken = keys.split(' ').filter(|key| !holds(key));
    let mut found: Vec<String> =
        broken.map(|key| format!("{path}: {key} was {}, is {}", then[key], now[key])).collect();
    for (name, field) in fields(&then["properties"]) {
        found.extend(narrowings(&format!("{path}.{name}"), field, &now["properties"][name]));
    }
    for key in ["items", "additionalProperties"].into_iter().filter(|key| then[key].is_object()) {
        found.extend(narrowings(&format!("{path}[]"), &then[key], &now[key]));
    }
    for key in ["anyOf", "oneOf"] {
        let is_kept = |old: &&Value| items(&now[key]).iter().any(|new| narrowings(path, old, new).is_empty());
        found.extend(items(&then[key]).iter().filter(|old| !is_kept(old)).map(|old| format!("{path} lost {old}")));
    }
    found
}

#[test]
fn a_narrower_schema_is_noticed() {
    let then = json!({"properties": {"a": {"enum": ["x", "y"]}, "b": {"items": {"maximum": 9}}, "c": {}}});
    let now = json!({"properties": {"a": {"enum": ["x"]}, "b": {"items": {"maximum": 8}}}, "required": ["a"]});
    assert_eq!((narrowings("", &then, &now).len(), narrowings("", &then, &then).len()), (4, 0));
}

#[tokio::test]
#[ignore = "needs CASTELLAN_REFERENCE_DIR"]
async fn every_released_tool_is_still_offered() {
    for release in releases() {
        let home = Home::empty();
        home.write_config(&json!({"toolsets": EVERY_TOOLSET, "requireArm": true}).to_string());
        let listed = home.serve().await.request("tools/list", json!({})).response().await;
        let (released, mut broken) = (read_json(release.join("tools.json")), Vec::new());
        assert!(!items(&released).is_empty());
        for then in items(&released) {
            let name = then["name"].as_str().unwrap();
            let now =
                items(&listed["result"]["tools"]).iter().find(|tool| tool["name"] == name).unwrap_or(&Value::Null);
            broken.extend(narrowings(name, &then["inputSchema"], &now["inputSchema"]));
            if then["outputSchema"].is_object() {
                broken.extend(narrowings(&format!("{name}'s result"), &then["outputSchema"], &now["outputSchema"]));
            }
            let changed = fields(&then["annotations"]).filter(|(hint, value)| now["annotations"][hint] != **value);
            broken.extend(changed.map(|(hint, value)| format!("{name}: {hint} was {value}")));
        }
        assert!(broken.is_empty(), "{}: {broken:#?}", release.display());
    }
}

/// Every key that has a default, set to it.
fn defaults(schema: &Value) -> Map<String, Value> {
    let values = fields(&schema["properties"]).filter_map(|(name, key)| {
        let inner = Some(defaults(key)).filter(|inner| !inner.is_empty()).map(Value::Object);
        Some((name.clone(), key.get("default").cloned().or(inner)?))
    });
    values.collect()
}

#[tokio::test]
#[ignore = "needs CASTELLAN_REFERENCE_DIR"]
async fn every_released_key_is_still_accepted() {
    for release in releases() {
        // The schema and the loader's checks come from the same declarations.
        let then = read_json(release.join("config.schema.json"));
        let broken = narrowings("config", &then, &castellan_mcp::config::JSON_SCHEMA.parse().unwrap());
        assert!(broken.is_empty(), "{}: {broken:#?}", release.display());

        let (home, config) = (Home::empty(), defaults(&then));
        assert!(config.contains_key("permissionMode"));
        home.write_config(&Value::Object(config).to_string());
        // This loads the file and contacts nothing.
        let output = home.cli(&["--list-tools"]).await;
        assert!(output.status.success() && output.stderr.is_empty(), "{}", String::from_utf8_lossy(&output.stderr));
    }
}

/// Gives the copy the permissions that the release gave the original.
fn copy(from: &Path, to: &Path) {
    use std::os::unix::fs::PermissionsExt;
    if from.is_dir() {
        fs::create_dir(to).unwrap();
        entries(from).for_each(|path| copy(&path, &to.join(path.file_name().unwrap())));
    } else {
        fs::write(to, fs::read(from).unwrap()).unwrap();
    }
    fs::set_permissions(to, fs::Permissions::from_mode(if from.is_dir() { 0o700 } else { 0o600 })).unwrap();
}

#[tokio::test]
#[ignore = "needs CASTELLAN_REFERENCE_DIR"]
async fn a_released_data_directory_opens_whole() {
    for release in releases() {
        let (data, port) = (release.join("data"), ReservedPort::take());
        let baselines: Vec<Value> = entries(&data.join("baselines")).map(read_json).collect();
        let mut targets: Vec<&str> =
            baselines.iter().flat_map(|old| items(&old["targets"])).flat_map(Value::as_str).collect();
        targets.sort_unstable();
        targets.dedup();
        let assets = targets.iter().zip(1..).map(|(name, number)| Asset::new(*name, format!("203.0.113.{number}")));
        let lab = Lab::builder().assets(assets).start().await.unwrap();
        let home = Home::with_lab(&lab, port.in_config(json!({"toolsets": EVERY_TOOLSET}))).with_console();
        copy(&data, &home.path("data"));
        assert!(read_json(data.join("profiles.json"))["activeProfileId"].is_null(), "its bastion is not this test's");

        let client = home.serve().await;
        assert_eq!(client.call("status", json!({})).await.ok()["warnings"], json!([]));
        check_audit(&data, &home, &client).await;
        check_console(&data, port.number, &client).await;
        check_board(&data, &home, &client).await;
        check_host_keys(&data, &home, &lab).await;
        for baseline in &baselines {
            let drift = client.call("baseline_compare", json!({"name": baseline["name"]})).await.ok()["drift"].clone();
            assert_eq!(items(&drift["hosts"]).len(), items(&baseline["hosts"]).len(), "{drift}");
            let was_compared = |host: &Value| ["changed", "unchanged"].map(Value::from).contains(&host["status"]);
            assert!(
                drift["createdAt"] == baseline["createdAt"] && items(&drift["hosts"]).iter().all(was_compared),
                "{drift}"
            );
        }
        // New records have now been chained to the old.
        assert!(home.cli(&["audit", "verify"]).await.status.success());
    }
}

async fn check_audit(data: &Path, home: &Home, client: &Client) {
    let records = |path: &Path| -> Vec<Value> {
        fs::read_to_string(path).unwrap().lines().map(|line| line.parse().unwrap()).collect()
    };
    let logs: Vec<PathBuf> =
        entries(data).filter(|path| path.extension().is_some_and(|kind| kind == "jsonl")).collect();
    let total: usize = logs.iter().map(|log| records(log).len()).sum();
    let output = home.cli(&["audit", "verify"]).await;
    let said = String::from_utf8_lossy(&output.stdout);
    assert!(logs.len() > 1 && output.status.success() && said.contains(&format!("{total} ")), "{said}");

    let entries = home.entries(&[]).await;
    let steps = || entries.iter().flat_map(|entry| items(&entry["steps"]));
    for old in logs.iter().flat_map(|log| records(log)).filter(|old| old["delivery"] == "ran") {
        assert!(steps().any(|step| step["command"] == old["command"] && step["exitCode"] == old["exitCode"]), "{old}");
    }
    assert!(
        entries.len() < total
            && entries.iter().all(|entry| entry["damage"].is_null() && entry["status"] != "unfinished")
    );

    for log in logs {
        let name = log.file_name().unwrap().to_str().unwrap();
        let read = match name {
            "audit.jsonl" => client.call("audit", json!({"limit": 200})).await,
            archive => {
                let reader = Home::empty();
                reader.write_config(&json!({"auditPath": home.path("data").join(archive)}).to_string());
                reader.serve().await.call("audit", json!({"limit": 200})).await
            }
        };
        for old in records(&log) {
            let is_same = |new: &Value| fields(&old).all(|(field, value)| new[field] == *value);
            assert!(items(&read["entries"]).iter().any(is_same), "{name}: {old}");
        }
    }
}

/// Links that the release gave out still work, and show its accounts and preferences.
async fn check_console(data: &Path, port: u16, client: &Client) {
    assert_eq!(client.viewer().await.port, port);
    let keys = read_json(data.join("console-keys.json"));
    for role in ["view", "operator"] {
        let (key, claim) = (hex::decode(keys[role].as_str().unwrap()).unwrap(), format!("{role}.0"));
        let signature = Hmac::<Sha256>::new_from_slice(&key).unwrap().chain_update(&claim).finalize().into_bytes();
        let browser = Browser { port, token: format!("{claim}.{}", hex::encode(&signature[..16])) };
        let settings = browser.get("/api/settings").await.ok();
        assert_eq!(settings["consoleTabs"]["hidden"], read_json(data.join("console-prefs.json"))["hiddenTabs"]);

        let saved = read_json(data.join("profiles.json"));
        assert_eq!(items(&settings["accounts"]["profiles"]).len(), items(&saved["profiles"]).len());
        for (old, shown) in items(&saved["profiles"]).iter().zip(items(&settings["accounts"]["profiles"])) {
            assert!(
                ["id", "label", "host", "port", "username"].iter().all(|field| shown[field] == old[field]),
                "{shown}"
            );
            // A password is `saved` only once it has been decrypted and authenticated.
            assert_eq!(shown["password"], if old["secret"]["kind"] == "vault" { "saved" } else { "none" });
        }
    }
}

/// The notes have expired since, so the copy's are given more time.
async fn check_board(data: &Path, home: &Home, client: &Client) {
    let mut board = read_json(data.join("agents/board.json"));
    let later = (jiff::Timestamp::now() + std::time::Duration::from_secs(3_600)).to_string();
    board["notes"].as_array_mut().unwrap().iter_mut().for_each(|note| note["expiresAt"] = later.as_str().into());
    fs::write(home.path("data/agents/board.json"), board.to_string()).unwrap();
    assert!(!items(&board["notes"]).is_empty());
    for old in items(&board["notes"]) {
        let call = json!({"name": "coordination_note_get", "arguments": {"noteId": old["id"]}});
        let found = client.request("tools/call", call).answer().await.ok();
        let mut lasting = fields(old).filter(|(field, _)| !field.ends_with("At"));
        assert!(lasting.all(|(field, value)| found["note"][field] == *value), "{}", found.data);
    }
}

/// Each stored key is filed under the lab's address in turn, and must keep the password from the lab's other key.
async fn check_host_keys(data: &Path, home: &Home, lab: &Lab) {
    let (stored, path) = (read_json(data.join("known_hosts.json")), home.path("data/known_hosts.json"));
    assert!(fields(&stored["hosts"]).count() > 0);
    for (_, key) in fields(&stored["hosts"]) {
        let mut moved = stored.clone();
        moved["hosts"][format!("127.0.0.1:{}", lab.port())] = key.clone();
        fs::write(&path, moved.to_string()).unwrap();
        let said = String::from_utf8(home.cli(&["call", "connect"]).await.stdout).unwrap();
        assert!(said.contains("HOST_KEY_MISMATCH") && said.contains(key["fingerprint"].as_str().unwrap()), "{said}");
    }
    assert_eq!(lab.login_attempts(), 0);
    fs::write(&path, fs::read(data.join("known_hosts.json")).unwrap()).unwrap();
}
