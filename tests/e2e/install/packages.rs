//! What `scripts/package` makes, used outside the checkout with an empty home.

use std::fs;
use std::path::Path;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;
use tokio::process::Command;

use super::{program, read, read_json, run, write};
use crate::support::{Client, Home};

const VERSION: &str = env!("CARGO_PKG_VERSION");

fn in_checkout(file: &str) -> String {
    format!("{}/{file}", env!("CARGO_MANIFEST_DIR"))
}

fn shell(home: &Home, script: &str) -> Command {
    let mut command = program(home, "sh");
    command.args(["-ec", script]);
    command
}

async fn serving(command: Command) -> Client {
    let client = Client::spawn(command);
    client.initialize("2025-11-25", json!({})).await;
    assert_eq!(client.call("status", json!({})).await.ok()["permissionMode"], "READ_ONLY");
    client
}

#[tokio::test]
#[ignore = "needs Node, npm and zip"]
async fn the_demo_runs_from_the_archive_and_from_the_npm_package() {
    let build = Home::empty();
    // Compressing a debug build's symbols would take most of a minute.
    run(program(&build, "strip").args(["-o", "castellan", env!("CARGO_BIN_EXE_castellan")])).await.ok();
    write(&build, "other.exe", "a binary for another system");
    let binaries = ["--binary", "castellan", "--binary", "x86_64-pc-windows-msvc=other.exe"];
    run(program(&build, in_checkout("scripts/package")).args(binaries).args(["--out", "dist"])).await.ok();
    let checked = run(&mut shell(&build, "cd dist; sha256sum -c SHA256SUMS; unzip -l *windows*.zip")).await.ok();
    assert_eq!(checked.says(&["/castellan.exe"]).out.matches(": OK").count(), 4);

    from_the_archive(&build.path("dist")).await;
    from_npm(&build.path(&format!("dist/castellan-mcp-{VERSION}.tgz"))).await;
}

async fn from_the_archive(dist: &Path) {
    let home = Home::empty();
    let script = r#"tar -xzf "$DIST"/castellan-*.tar.gz; cd castellan-*; ls . completions; ./castellan demo"#;
    let expected = ["LICENSE", "config.schema.json", "castellan.bash", "_castellan", "castellan.fish", "rolled_back"];
    run(shell(&home, script).env("DIST", dist)).await.ok().says(&expected);
}

async fn from_npm(tarball: &Path) {
    let home = Home::empty();
    let npx = |arguments: &[&str]| {
        let mut command = program(&home, "npx");
        command.args(["--yes", "--offline", "--no-update-notifier", "--package"]).arg(tarball);
        command.arg("castellan").args(arguments);
        command
    };
    run(&mut npx(&["demo"])).await.ok().says(&["rolled_back"]);
    run(&mut npx(&["setup", "cursor", "--demo", "--toolsets", "jumpserver", "--write"]))
        .await
        .ok()
        .says(&["was copied to"]);
    assert!(serving(npx(&["--demo"])).await.finish().await.0.success());

    let unpacked = fs::read_dir(home.path(".npm/_npx")).unwrap().next().unwrap().unwrap().path();
    let launcher = |arguments: &[&str]| {
        let mut command = program(&home, unpacked.join("node_modules/.bin/castellan-mcp"));
        command.args(arguments);
        command
    };
    assert_eq!(launcher(&["--no-such-flag"]).output().await.unwrap().status.code(), Some(2));
    let client = serving(launcher(&["--demo"])).await;
    kill_process(Pid::from_raw(client.pid().cast_signed()).unwrap(), Signal::TERM).unwrap();
    assert_eq!(client.exited().await.code(), Some(0));

    run(shell(&home, "rm -r node_modules/castellan-mcp/vendor/linux-*").current_dir(&unpacked)).await.ok();
    run(&mut launcher(&["demo"])).await.fails().says(&["has no binary for linux-", "only for win32-x64"]);

    fs::remove_dir_all(home.path(".npm")).unwrap();
    let entry = &read_json(&home, ".cursor/mcp.json")["mcpServers"]["castellan"];
    let mut server = program(&home, entry["command"].as_str().unwrap());
    server.args(entry["args"].as_array().unwrap().iter().map(|word| word.as_str().unwrap()));
    serving(server).await.finish().await;
}

#[tokio::test]
#[ignore = "needs Node, npm and zip"]
async fn the_connectors_validation_finds_each_kind_of_mistake() {
    for (file, from, to, valid, finding) in [
        ("icon.svg", "</svg>", "<!-- 192.168.1.7 --></svg>", true, "warning: icon.svg holds a private address"),
        ("mcp.json", "${JUMPSERVER_PORT}", "${jumpserver_port}", false, "jumpserver_port has no field"),
        ("mcp.json", "${JUMPSERVER_PASSWORD}", "hunter2", false, "JUMPSERVER_PASSWORD holds a credential"),
        ("mcp.json", "\"npx\"", "\"/home/alice/bin/npx\"", false, "holds an absolute path"),
        ("mcp.json", "{", "", false, "mcp.json is missing or is not JSON"),
        ("token-schema.json", "\"password\"", "\"text\"", false, "its type must be password"),
        ("token-schema.json", "User name", "builder7", false, "the builder's user or host name"),
        ("connector-meta.json", "5.0.0", "4.100.0", false, "runtime needs minWorkbuddyVersion 5.0.0"),
        (".env", "", "A=1", false, ".env does not belong"),
    ] {
        let home = Home::empty();
        let copy = r#"cp -R "$SOURCE" c; touch "c/$FILE"; sed -i s/@VERSION@/1.2.3/ c/*.json"#;
        run(shell(&home, copy).env("SOURCE", in_checkout("packaging/workbuddy")).env("FILE", file)).await.ok();
        let file = format!("c/{file}");
        write(&home, &file, read(&home, &file).replacen(from, to, 1));
        let mut check = shell(&home, r#"cd c; zip -qr "../$NAME" .; node "$VALIDATE" "../$NAME""#);
        check.env("NAME", "jumpserver-connector-v1.2.3.zip").env("USER", "builder7");
        let printed = run(check.env("VALIDATE", in_checkout("packaging/validate-connector.mjs"))).await;
        assert_eq!(printed.says(&[finding]).succeeded, valid, "{finding}");
    }
}
