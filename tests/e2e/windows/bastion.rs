//! A Windows laptop in front of a bastion.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use castellan_lab::{Asset, Lab};
use serde_json::{Value, json};

use super::approved;
use super::wine::{DATA, PROFILE, Wine, files_under};
use crate::fleet::{assert_holds, config};
use crate::support::{Browser, ReservedPort, at_terminal_of, merged, two_hosts};

async fn lab() -> Lab {
    let web =
        |number| Asset::new(format!("web-{number}"), format!("203.0.113.{number}")).file("app.conf", "pool = 2\n");
    Lab::builder().assets([web(1), web(2), Asset::new("数据库", "203.0.113.3")]).start().await.unwrap()
}

fn pointing_at(lab: &Lab, more: Value) -> Value {
    config("AUTO", merged(json!({"host": "127.0.0.1", "port": lab.port(), "username": lab.username()}), more))
}

async fn laptop(lab: &Lab, more: Value) -> Wine {
    Wine::with(pointing_at(lab, more), &[("JUMPSERVER_PASSWORD", lab.password())]).await
}

fn edit() -> Value {
    json!({"hosts": "web-1", "path": "app.conf", "old": "2", "new": "20"})
}

#[tokio::test]
#[ignore = "needs scripts/cross"]
async fn on_windows_it_lists_runs_edits_and_takes_a_persons_answers() {
    let lab = lab().await;
    let wine = laptop(&lab, json!({})).await;
    let conf = || fs::read_to_string(lab.home("web-1").join("app.conf")).unwrap();
    assert_holds(&wine.cli(&["doctor", "--connect"]).await, &["login: accepted", "3 asset(s)"]);
    let client = wine.serve().await;
    assert_holds(&client.fleet("hosts", json!({"format": "text"})).await.text, &["web-1", "web-2", "数据库"]);
    assert_eq!(client.run_on("数据库", "echo 你好").await.ok().printed(), "你好\n");

    let waiting = client.fleet("file_edit", edit()).await;
    assert_holds(&wine.cli(&["approve"]).await, &[waiting.string("approvalId"), "+pool = 20"]);
    wine.cli(&["deny", waiting.string("approvalId"), "--reason", "not now"]).await;
    assert_holds(&client.read_until(&waiting, |read| !read.is_unfinished()).await.text, &["not now"]);
    assert_eq!(conf(), "pool = 2\n");

    let change = approved(&wine, &client, "file_edit", merged(edit(), json!({"new": "30"}))).await.ok();
    assert_eq!(conf(), "pool = 30\n");
    assert!(client.finish().await.0.success());
    let client = wine.serve().await;
    approved(&wine, &client, "undo", json!({"changeId": change.string("changeId")})).await.ok();
    assert_eq!(conf(), "pool = 2\n");

    assert_holds(&wine.cli(&["report"]).await, &["+pool = 30", "lina"]);
    wine.cli(&["audit", "verify"]).await;
}

#[tokio::test]
#[ignore = "needs scripts/cross"]
async fn on_windows_the_pipe_and_every_stored_file_are_the_users_alone() {
    let lab = lab().await;
    let wine = laptop(&lab, json!({})).await;
    let stale = format!(r"{DATA}\control\1-00000000.pipe");
    let client = wine.serve().await;
    approved(&wine, &client, "file_edit", edit()).await.ok();

    let announced = files_under(&wine.path(&format!(r"{DATA}\control"))).remove(0);
    let pipe = format!(r"\\.\pipe\castellan-{}", announced.file_stem().unwrap().display());
    let access = wine.run("stand-in", &["access", &pipe]).await;
    let (owner, entries) = access.trim().strip_prefix("O:").and_then(|rest| rest.split_once("D:")).unwrap();
    assert!(owner.starts_with("S-1-5-21-"), "{access}");
    assert_eq!(entries.trim_start_matches('P'), format!("(A;;FA;;;{owner})"));

    // Wine turns an access list into mode bits. A file without a list of its own is readable by others.
    let stored = [files_under(&wine.path(DATA)), vec![wine.path(DATA)]].concat();
    assert!(
        ["audit.jsonl", "vault.key", "plan"].iter().all(|name| stored.iter().any(|path| path.ends_with(name))),
        "{stored:?}"
    );
    for path in stored {
        assert_eq!(path.metadata().unwrap().permissions().mode() & 0o007, 0, "{}", path.display());
    }

    wine.write(&stale, "");
    wine.cli(&["approve"]).await;
    assert!(!wine.path(&stale).exists());
    client.finish().await;
    assert!(!announced.exists());
}

#[tokio::test]
#[ignore = "needs scripts/cross"]
async fn on_windows_the_console_serves_its_page_and_approves() {
    let (lab, port) = (lab().await, ReservedPort::take());
    let mut wine = laptop(&lab, port.in_config(json!({}))).await;
    wine.home.env.push(("CASTELLAN_CONSOLE".into(), "true".into()));
    let client = wine.serve().await;
    let waiting = client.fleet("file_edit", edit()).await;
    let operator = Browser::opening(wine.cli(&["console", "--no-open"]).await.lines().next().unwrap());
    assert_holds(&operator.get("/").await.body, &["<script"]);
    operator.post("/api/approvals/approve", json!({"id": waiting.string("approvalId")})).await.ok();
    assert_eq!(
        client.read_until(&waiting, |read| !read.is_unfinished()).await.ok().each("outcome"),
        json!(["applied"])
    );
}

#[tokio::test]
#[ignore = "needs scripts/cross"]
async fn on_windows_copies_stay_inside_their_folder_however_a_path_is_spelled() {
    let lab = lab().await;
    let wine = laptop(&lab, json!({"transferDirs": [PROFILE]})).await;
    wine.write(&format!(r"{PROFILE}\My Files\up.bin"), b"\0\r\n\x1a\xff");
    wine.write(r"C:\outside.txt", "no");
    let client = wine.serve().await;
    let copy = |direction, local: &str| json!({"hosts": "web-1", "path": "up.bin", "localPath": local, "direction": direction});
    approved(&wine, &client, "file_copy", copy("put", r"~\My Files\up.bin")).await.ok();
    approved(&wine, &client, "file_copy", copy("get", r"Fetched\today\")).await.ok();
    assert_eq!(fs::read(wine.path(&format!(r"{PROFILE}\Fetched\today\up.bin"))).unwrap(), b"\0\r\n\x1a\xff");

    let key = format!(r"{DATA}\vault.key");
    for own in [
        &key,
        &key.to_uppercase(),
        &key.replace('\\', "/"),
        &format!(r"\\?\{key}"),
        r"appdata\LOCAL\Castellan\vault.key",
    ] {
        assert_holds(&client.fleet("file_copy", copy("put", own)).await.fails("TRANSFER_REFUSED").text, &["own files"]);
    }
    for outside in
        [r"C:\outside.txt", r"\outside.txt", r"..\..\outside.txt", r"\\.\pipe\x", r"\\?\UNC\localhost\share\x"]
    {
        assert_holds(
            &client.fleet("file_copy", copy("put", outside)).await.fails("TRANSFER_REFUSED").text,
            &["outside"],
        );
    }
}

#[tokio::test]
#[ignore = "needs scripts/cross"]
async fn on_windows_a_code_is_typed_unseen() {
    let lab = two_hosts().totp("GEZDGNBVGY3TQOJQ").start().await.unwrap();
    let wine = laptop(&lab, json!({})).await;
    // Wine stops the terminal's own echo only once a program reads, so it is stopped here. What is left is the console's.
    let mut hosts = wine.home.program("sh", &["-c", "stty raw -echo; exec wine castellan call hosts"]);
    hosts.env_remove("XDG_CONFIG_HOME").env_remove("CASTELLAN_DATA_DIR");
    let code = lab.totp_code().unwrap();
    let (succeeded, screen) = at_terminal_of(hosts, "shown):", &[format!("{code}\r")], async |_| {}).await;
    assert!(succeeded && screen.contains("web-2") && !screen.contains(&code), "{screen}");
}

#[tokio::test]
#[ignore = "needs scripts/cross"]
async fn on_windows_the_password_can_live_in_the_credential_manager() {
    let lab = lab().await;
    let wine = Wine::with(pointing_at(&lab, json!({})), &[]).await;
    wine.write(r"C:\password.txt", format!("{}\r\n", lab.password()));
    wine.run("cmd", &["/c", r"castellan keychain set < C:\password.txt"]).await;
    assert_holds(&wine.cli(&["call", "hosts"]).await, &["web-2"]);
    wine.cli(&["keychain", "remove"]).await;
    assert!(wine.serve().await.run_on("web-1", "true").await.is_error);
    assert_eq!(lab.login_attempts(), 1);
}

#[tokio::test]
#[ignore = "needs scripts/cross"]
async fn on_windows_setup_writes_an_entry_that_starts() {
    let lab = lab().await;
    let wine = laptop(&lab, json!({})).await;
    let file = format!(r"{PROFILE}\AppData\Roaming\Code\User\mcp.json");
    wine.write(&file, "{\r\n  // mine\r\n  \"servers\": {}\r\n}\r\n");
    wine.cli(&["setup", "vscode", "--write"]).await;
    let written = fs::read_to_string(wine.path(&file)).unwrap();
    let settings: Value = serde_json::from_str(&written.replace("// mine\r\n", "")).unwrap();
    let program = settings["servers"]["castellan"]["command"].as_str().unwrap();
    assert_eq!(program, r"C:\My Programs\castellan.exe");
    assert_holds(&wine.run(program, &["call", "hosts"]).await, &["web-2"]);
}
