//! `castellan doctor`.

use serde_json::json;

use super::Stage;
use crate::support::Home;

async fn doctor(home: &Home, spelling: &str) -> (bool, String) {
    let output = home.cli(&[spelling]).await;
    (output.status.success(), String::from_utf8(output.stdout).unwrap())
}

#[tokio::test]
async fn a_good_setup_is_usable_under_every_spelling() {
    let stage = Stage::start(json!({"deniedTargets": ["db-1", "db-2"]})).await;
    for spelling in ["doctor", "--doctor", "-doctor"] {
        let (usable, report) = doctor(&stage.home, spelling).await;
        assert!(usable && !report.contains(stage.lab.password()), "{report}");
        let in_use = format!("[OK  ] ops console: port {} is in use", stage.port.number);
        for line in ["[OK  ] credential: from env", &in_use, "] console page: ", "deniedTargets=2", "\nResult: usable"]
        {
            assert!(report.contains(line), "no {line} in {report}");
        }
    }
    assert_eq!(std::fs::read_dir(stage.home.path("data/baselines")).unwrap().count(), 0);
}

#[tokio::test]
async fn the_source_of_sudos_password_is_named_and_not_read() {
    let mut home = Home::empty();
    home.env.push(("SUDO_SECRET".into(), "hunter2".into()));
    for (source, line) in [
        (json!({}), "a person is asked"),
        (json!({"passwordEnv": "SUDO_SECRET"}), "from the variable that `become.passwordEnv` names\n"),
        (json!({"passwordCommand": ["touch", home.path("ran")]}), "from `become.passwordCommand`\n"),
        (json!({"keychain": ["ssh:web-*"]}), "from the keychain, for ssh:web-*\n"),
    ] {
        home.write_config(&json!({"local": true, "become": source}).to_string());
        let (_, report) = doctor(&home, "doctor").await;
        assert!(report.contains(&format!("[OK  ] sudo password: {line}")), "{report}");
        assert!(!report.contains("hunter2") && !home.path("ran").exists(), "{report}");
    }
}

#[tokio::test]
async fn a_reader_that_stops_early_gets_no_complaint() {
    let home = Home::empty();
    for arguments in [&["doctor"][..], &["--list-tools"], &["completions", "bash"]] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let running = home.command(arguments).stdout(writer).stderr(std::process::Stdio::piped()).spawn().unwrap();
        let output = running.wait_with_output().await.unwrap();
        assert_eq!(String::from_utf8_lossy(&output.stderr), "", "{arguments:?}");
    }
}

#[tokio::test]
async fn each_problem_is_named() {
    let mut home = Home::empty();
    let names = async |home: &Home, line: &str| {
        let (usable, report) = doctor(home, "doctor").await;
        assert!(!usable && report.contains(line), "no {line} in {report}");
    };
    names(&home, "[FAIL] connection: missing host, username").await;
    std::fs::write(home.path("a-file"), "").unwrap();
    home.write_config(r#"{"auditPath": "a-file/audit.jsonl"}"#);
    names(&home, "[FAIL] audit sink: cannot write").await;
    home.env.push(("JUMPSERVER_PORT".into(), "ssh".into()));
    names(&home, "[FAIL] connector env: ").await;
    home.write_config("{");
    names(&home, "[FAIL] config file: ").await;
}

#[tokio::test]
async fn corrupt_stores_are_warnings() {
    let stage = Stage::start(json!({})).await;
    for (name, check) in [("console-prefs.json", "console preferences"), ("vault.key", "password vault")] {
        std::fs::write(stage.home.path(&format!("data/{name}")), "{").unwrap();
        let (usable, report) = doctor(&stage.home, "doctor").await;
        assert!(
            usable && report.contains(&format!("[WARN] {check}: ")) && !report.contains("(1 warnings)"),
            "{report}"
        );
    }
}
