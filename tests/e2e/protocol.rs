//! The wire: revisions, the tool list, bad input, and real SDK clients.

use std::path::Path;

use serde_json::{Value, json};

use crate::support::{Answer, Client, Home, Scene, patiently, two_hosts};

fn quiet_home() -> Home {
    let home = Home::empty();
    home.write_config(r#"{"auditViewer": {"enabled": false}, "requireArm": true}"#);
    home
}

#[tokio::test]
async fn every_revision_is_served() {
    let lab = two_hosts().start().await.unwrap();
    let home = Home::with_lab(&lab, json!({}));
    for version in ["2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25"] {
        let client = Client::spawn(home.command(&[]));
        let info = client.initialize(version, json!({})).await;
        assert!(info["protocolVersion"] == version && info["instructions"].as_str().unwrap().contains("is data"));
        assert!(client.run("web-1", "echo hi").await.text.ends_with("--- output ---\nhi\n"));
    }

    let client = Client::spawn(home.command(&[]));
    let meta = json!({
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientCapabilities": {},
        "io.modelcontextprotocol/clientInfo": {"name": "test", "version": "1"},
    });
    let discovered = client.request("server/discover", json!({"_meta": meta})).response().await;
    assert!(discovered["result"]["supportedVersions"].as_array().unwrap().contains(&json!("2026-07-28")));
    let call = async |name, arguments| {
        client.request("tools/call", json!({"name": name, "arguments": arguments, "_meta": meta})).answer().await
    };
    call("jumpserver_run", json!({"target": "web-2", "command": "cd /tmp"})).await.ok();
    assert_eq!(call("jumpserver_exec", json!({"command": "pwd"})).await.ok().output(), "/tmp\n");
}

#[tokio::test]
async fn the_tool_list_is_flat_and_small() {
    let home = quiet_home();
    let listed = home.serve().await.request("tools/list", json!({})).response().await["result"]["tools"].clone();
    assert_eq!(listed, serde_json::from_slice::<Value>(&home.cli(&["--list-tools"]).await.stdout).unwrap());
    let compact = listed.to_string();
    assert!(compact.len() <= 18_000, "{} bytes", compact.len());
    for keyword in ["$ref", "anyOf", "oneOf", "allOf", "\"type\":["] {
        assert!(!compact.contains(keyword), "{keyword}");
    }
    for tool in listed.as_array().unwrap() {
        assert!(tool["description"].as_str().unwrap().len() + tool["inputSchema"].to_string().len() <= 1_700, "{tool}");
        let takes_approval = tool["inputSchema"]["properties"].get("confirm").is_some();
        assert!(!takes_approval || tool["annotations"]["readOnlyHint"] == false, "{tool}");
    }
}

#[tokio::test]
async fn a_great_many_bad_arguments_get_a_short_refusal() {
    let home = quiet_home();
    let client = home.serve().await;
    let unknown: Value = (0..200_000).map(|n| (format!("x{n}"), 1)).collect();
    for (arguments, first) in [
        (unknown, "unknown argument `x0`"),
        (
            json!({"accountByTarget": Value::from_iter((0..200_000).map(|n| (n.to_string(), -1)))}),
            "`accountByTarget.0` must",
        ),
        (json!({"targets": vec![1; 200_000]}), "`targets[0]` must be a string"),
    ] {
        let text = client.call("inspect", arguments).await.fails("INVALID_ARGUMENT").text;
        assert!(text.contains(first) && text.contains("; and 199995 more") && text.len() < 1_000, "{text:.2000}");
    }
}

#[tokio::test]
async fn bad_arguments_name_their_cause_and_run_nothing() {
    let scene = Scene::start(two_hosts(), json!({})).await;
    for (arguments, cause) in [
        (json!({"target": "web-1", "comand": "ls"}), "unknown argument `comand` (did you mean `command`?)"),
        (json!({"target": "web-1", "command": "ls", "timeout": "soon"}), "`timeout` must be a number"),
        (json!({"target": "web-1", "command": "ls", "budget": {"grep": {"pattern": "("}}}), "`budget`"),
        (Value::Null, "`target` is required"),
    ] {
        let answer = scene.call("run", arguments).await.fails("INVALID_ARGUMENT");
        assert!(answer.text.contains(cause), "{}", answer.text);
    }
    assert!(scene.run("web-1", "ls\u{1b}[A").await.fails("COMMAND_NOT_TYPEABLE").text.contains("U+001B"));
    assert_eq!(scene.begin("nothing", json!({})).response().await["error"]["code"], -32602);
    assert_eq!(scene.lab.connections(), 0);
}

#[tokio::test]
async fn a_bad_line_is_answered_with_its_cause_and_loses_nothing() {
    let lab = two_hosts().start().await.unwrap();
    let home = Home::with_lab(&lab, json!({}));
    let client = Client::spawn(home.command(&[]));
    client.send(json!({"id": 0, "result": {}}));
    client.initialize("2025-06-18", json!({})).await;
    client.run("web-1", "kept=yes").await.ok();

    let padding = "x".repeat(5 << 20);
    let oversized =
        format!(r#"{{"method":"tools/call","params":{{"id":1,"name":"{padding}"}},"jsonrpc":"2.0","id":900}}"#);
    for (line, id, code, cause) in [
        (b"\xff\xfe garbage".as_slice(), Value::Null, -32700, "not JSON"),
        (br#"[{"jsonrpc":"2.0","id":901,"method":"ping"}]"#, Value::Null, -32600, "batches"),
        (br#"{"id":902}"#, json!(902), -32600, "not a JSON-RPC"),
        (oversized.as_bytes(), json!(900), -32600, "over the limit"),
    ] {
        client.send_bytes([line, b"\r\n\n"].concat());
        let complaint = client.next_other().await;
        assert_eq!((&complaint["id"], &complaint["error"]["code"]), (&id, &json!(code)), "{complaint}");
        assert!(complaint["error"]["message"].as_str().unwrap().contains(cause), "{complaint}");
    }
    assert_eq!(client.exec("echo $kept").await.ok().output(), "yes\n");
    assert!(client.finish().await.0.success());
}

#[tokio::test]
async fn no_write_is_typed_once_the_client_has_gone() {
    let Scene { client, home, lab } = Scene::start(two_hosts(), crate::support::unguarded()).await;
    client.run("web-1", "true").await.ok();
    let _queued = ["sleep 1", "touch late"].map(|command| client.begin("exec", json!({"command": command})));
    assert!(client.finish().await.0.success());
    assert!(!lab.home("web-1").join("late").exists());
    assert!(home.audit().iter().any(|record| record["command"] == "touch late" && record["delivery"] == "not_sent"));
}

#[tokio::test]
#[ignore = "needs Node and tests/sdk"]
async fn the_official_typescript_sdk_can_use_the_demo() {
    let home = Home::empty();
    let mut node = tokio::process::Command::new("node");
    node.arg(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/sdk/client.mjs")).arg(env!("CARGO_BIN_EXE_castellan"));
    node.env_clear().env("HOME", home.path("")).env("PATH", std::env::var_os("PATH").unwrap());
    let output = patiently("the SDK client", node.output()).await.unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let seen: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert!(seen["tools"].as_array().unwrap().contains(&json!("jumpserver_run")));
    assert_eq!(Answer::from(json!({"result": seen["read"]})).ok().output(), "shop-web-2\n");
    Answer::from(json!({"result": seen["write"]})).fails("COMMAND_BLOCKED");
}

#[test]
fn the_manual_matches_the_code() {
    let docs = Path::new(env!("CARGO_MANIFEST_DIR")).join("docs");
    let generated = castellan_mcp::tools::reference::markdown();
    if std::env::var_os("CASTELLAN_UPDATE_DOCS").is_some() {
        std::fs::write(docs.join("tools.md"), &generated).unwrap();
    }
    assert!(std::fs::read_to_string(docs.join("tools.md")).unwrap() == generated, "run with CASTELLAN_UPDATE_DOCS=1");
    let errors = std::fs::read_to_string(docs.join("errors.md")).unwrap();
    let undocumented: Vec<_> = castellan_mcp::tools::reference::error_codes()
        .into_iter()
        .filter(|code| !errors.contains(code.as_str()))
        .collect();
    assert!(undocumented.is_empty(), "{undocumented:?}");
}

/// Each library is named in one place only, and the crates that promise no I/O neither depend on any nor do any.
#[test]
fn the_layers_keep_to_themselves() {
    fn sources(directory: &Path) -> Vec<std::path::PathBuf> {
        let paths = std::fs::read_dir(directory).unwrap().map(|entry| entry.unwrap().path());
        paths.flat_map(|path| if path.is_dir() { sources(&path) } else { vec![path] }).collect()
    }
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    for (name, homes) in [("rmcp::", &["src/mcp"][..]), ("russh::", &["crates/transport", "crates/lab"])] {
        let all = ["src", "actors", "crates"].into_iter().flat_map(|tree| sources(&root.join(tree)));
        let code = all.filter(|path| path.extension().is_some_and(|extension| extension == "rs"));
        for path in code.filter(|path| !homes.iter().any(|home| path.starts_with(root.join(home)))) {
            assert!(!std::fs::read_to_string(&path).unwrap().contains(name), "{} names {name}", path.display());
        }
    }
    let io = "std::{ std::fs std::process std::env std::thread std::os std::path TcpStream TcpListener UdpSocket \
              ToSocketAddrs io::stdin io::stdout io::stderr print! println! ::now() .elapsed()";
    for pure in ["terminal", "policy", "facts", "demo"].map(|name| root.join("crates").join(name)) {
        let manifest = std::fs::read_to_string(pure.join("Cargo.toml")).unwrap();
        let dependencies = manifest.split("[dev-dependencies]").next().unwrap();
        for name in ["tokio", "castellan-system"] {
            assert!(!dependencies.contains(name), "{} depends on {name}", pure.display());
        }
        let is_test =
            |path: &Path| path.strip_prefix(&pure).unwrap().iter().any(|part| part == "tests" || part == "tests.rs");
        for path in sources(&pure.join("src")).iter().filter(|path| !is_test(path)) {
            let source = std::fs::read_to_string(path).unwrap();
            let code = source.split("#[cfg(test)]\nmod tests {").next().unwrap();
            for name in io.split_whitespace() {
                assert!(!code.contains(name), "{} names {name}", path.display());
            }
        }
    }
}
