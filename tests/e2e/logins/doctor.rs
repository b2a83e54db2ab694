//! `castellan doctor --connect`.

use super::person::HIDDEN_PROMPT;
use super::*;
use crate::support::{ReservedPort, at_terminal};

async fn connect(home: &Home) -> (bool, String) {
    piped(home, &["doctor", "--connect"], "").await
}

#[tokio::test]
async fn every_step_is_walked_and_the_code_asked_for() {
    let lab = with_mfa().start().await.unwrap();
    let home = Home::with_lab(&lab, json!({}));
    assert_holds(&connect(&home).await.1, &["[FAIL] login: ", "an MFA code", "on a terminal"]);
    let code = [lab.totp_code().unwrap()];
    let (usable, report) = at_terminal(&home, &["doctor", "--connect", "web-2"], HIDDEN_PROMPT, &code).await;
    assert!(usable && report.contains(&lab.fingerprint()), "{report}");
    for step in ["name lookup", "tcp", "host key", "login", "menu", "listing: 2 asset", "target: web-2: a shell"] {
        assert_holds(&report, &[&format!("[OK  ] {step}")]);
    }
}

#[tokio::test]
async fn the_step_that_fails_is_the_last() {
    let (lab, closed) = (two_hosts().start().await.unwrap(), ReservedPort::take());
    let not_ssh = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let not_ssh_port = not_ssh.local_addr().unwrap().port();
    tokio::spawn(async move { while not_ssh.accept().await.is_ok() {} });
    let other_key = format!("SHA256:{}", "A".repeat(43));
    for (config, step, next) in [
        (json!({"port": closed.number}), "tcp", "host key"),
        (json!({"port": not_ssh_port}), "ssh handshake", "login"),
        (json!({"hostFingerprint": other_key}), "host key", "login"),
        (json!({"username": "mallory"}), "login", "menu"),
    ] {
        let (usable, report) = connect(&Home::with_lab(&lab, config)).await;
        assert!(!usable && report.contains(&format!("[FAIL] {step}: ")), "{report}");
        assert!(!report.contains(&format!("] {next}: ")), "{report}");
    }
    assert_eq!(lab.login_attempts(), 1);
}

#[tokio::test]
async fn a_pause_is_reported_and_only_connecting_lifts_it() {
    let lab = two_hosts().start().await.unwrap();
    let home = home_with(&lab, json!({}), &[("JUMPSERVER_PASSWORD", "not this one")]);
    let client = home.serve().await;
    for _ in 0..3 {
        uptime(&client).await.fails("AUTH_FAILED");
    }
    assert_holds(&piped(&home, &["doctor"], "").await.1, &["[FAIL] failed logins: ", "doctor --connect"]);
    assert_eq!(lab.login_attempts(), 2);
    assert_holds(&connect(&home).await.1, &["[FAIL] login: the bastion rejected", "seven failures"]);
    assert_eq!(lab.login_attempts(), 3);
}

#[tokio::test]
async fn a_set_up_without_a_bastion_needs_none() {
    let home = Home::empty();
    let (usable, report) = piped(&home, &["--toolsets", "diag", "doctor", "--connect"], "").await;
    assert!(usable && !report.contains("credential"), "{report}");
    let (usable, report) = piped(&home, &["--ssh", "web-*", "doctor", "--connect"], "").await;
    assert!(!usable && report.contains("[FAIL] ssh hosts: "), "{report}");
    home.write_config(r#"{"local": true, "spawn": {"broken": ["/nonexistent/program"]}}"#);
    assert!(piped(&home, &["doctor"], "").await.0);
    let (usable, report) = connect(&home).await;
    assert!(!usable, "{report}");
    assert_holds(&report, &["[OK  ] target: local: a shell", "[FAIL] target: spawn:broken: /nonexistent/program"]);
}
