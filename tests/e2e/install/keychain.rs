//! Secrets in a real Secret Service.

use castellan_lab::{ApiOptions, Lab};
use serde_json::json;

use super::{assert_nowhere, cli, read_json};
use crate::logins::{assert_holds, piped};
use crate::support::keyring::Keyring;
use crate::support::{Home, two_hosts, unguarded};

const CONFIG: &str = ".config/castellan/config.json";

fn without_password(lab: &Lab, keyring: &Keyring) -> Home {
    let mut home = Home::with_lab(lab, unguarded());
    home.env.clear();
    keyring.serve(&mut home);
    home
}

async fn store(home: &Home, arguments: &[&str], secret: &str) {
    let (stored, printed) = piped(home, &[&["keychain", "set"], arguments].concat(), &format!("{secret}\r\n")).await;
    assert!(stored && !printed.contains(secret), "{printed}");
}

#[tokio::test]
#[ignore = "needs gnome-keyring"]
async fn a_stored_password_logs_in_is_masked_and_can_be_removed() {
    const PASSWORD: &str = " 密码 $with 'spaces' 7Qz ";
    let (lab, keyring) = (two_hosts().login("alice", PASSWORD).start().await.unwrap(), Keyring::start().await);
    let home = without_password(&lab, &keyring);
    store(&home, &[], "not the one").await;
    assert_eq!(read_json(&home, CONFIG)["keychain"], true);
    let client = home.serve().await;
    client.run("web-1", "uptime").await.fails("AUTH_FAILED");

    store(&home, &["bastion"], PASSWORD).await;
    std::fs::write(lab.home("web-1").join("note"), format!("<{PASSWORD}>\n")).unwrap();
    let read = client.run("web-1", "cat note").await.ok();
    assert!(read.output().starts_with('<') && !read.text.contains("7Qz"), "{}", read.text);
    assert_holds(&client.call("status", json!({})).await.text, &["credential: from the system's keychain"]);
    cli(&home, &["doctor"]).await.ok().says(&["[OK  ] credential: from the system's keychain (bastion:alice@"]);
    cli(&home, &["setup", "codex"]).await.ok().says(&["DBUS_SESSION_BUS_ADDRESS"]);
    assert_nowhere(&home, "7Qz");

    cli(&home, &["keychain", "remove"]).await.ok().says(&["Removed bastion:alice@127.0.0.1:"]);
    cli(&home, &["keychain", "remove"]).await.ok().says(&["holds nothing"]);
    let refused = home.serve().await.run("web-1", "uptime").await.fails("NOT_CONFIGURED");
    assert_holds(&refused.text, &["castellan keychain set bastion"]);
    assert_eq!(lab.login_attempts(), 2);
}

#[tokio::test]
#[ignore = "needs gnome-keyring"]
async fn no_other_host_port_or_user_is_sent_it() {
    let (lab, other) = (two_hosts().start().await.unwrap(), two_hosts().start().await.unwrap());
    let keyring = Keyring::start().await;
    let mut home = without_password(&lab, &keyring);
    store(&home, &[], lab.password()).await;
    let port = other.port().to_string();
    for (name, value) in [("HOST", "localhost"), ("PORT", &port), ("USERNAME", "bob")] {
        home.env.push((format!("JUMPSERVER_{name}"), value.into()));
        let refused = home.serve().await.run("web-1", "uptime").await.fails("NOT_CONFIGURED");
        assert_holds(&refused.text, &["the keychain holds nothing for", value]);
        home.env.pop();
    }
    assert_eq!((lab.connections(), other.connections()), (0, 0));
}

#[tokio::test]
#[ignore = "needs gnome-keyring"]
async fn a_locked_keychain_is_reported_and_costs_no_login() {
    let (lab, keyring) = (two_hosts().start().await.unwrap(), Keyring::start().await);
    let home = without_password(&lab, &keyring);
    store(&home, &[], lab.password()).await;
    keyring.lock().await;
    assert_holds(&home.serve().await.run("web-1", "uptime").await.fails("NOT_CONFIGURED").text, &["is locked"]);
    cli(&home, &["doctor"]).await.fails().says(&["[FAIL] credential: the keychain is locked"]);
    assert_holds(&piped(&home, &["keychain", "set"], "another\n").await.1, &["the keychain is locked"]);
    assert_eq!(lab.connections(), 0);
}

#[tokio::test]
#[ignore = "needs gnome-keyring"]
async fn it_gives_the_secret_of_an_access_key_or_a_token() {
    let (lab, keyring) = (two_hosts().start().await.unwrap(), Keyring::start().await);
    let api = lab.start_api(ApiOptions::default()).await.unwrap();
    let (id, secret) = api.access_key();
    for (keys, secret) in [(json!({"keyId": id}), secret), (json!({}), api.private_token())] {
        let mut home = Home::with_api(&lab, &api, json!({"api": keys}));
        home.env.clear();
        keyring.serve(&mut home);
        store(&home, &["api"], secret).await;
        let client = home.serve().await;
        assert_eq!(client.run("web-1", "echo hi").await.ok().output(), "hi\n");
        assert_eq!(client.finish().await.1, "");
        assert_nowhere(&home, secret);
    }
}

#[tokio::test]
async fn what_cannot_be_stored_changes_nothing() {
    let lab = two_hosts().start().await.unwrap();
    let mut home = Home::with_lab(&lab, json!({}));
    Keyring::withhold(&mut home);
    let before = read_json(&home, CONFIG);
    for (arguments, input, cause) in [
        (&[][..], "hunter2\n", "no keychain can be reached"),
        (&[], "hunter2\n", "export the secret as JUMPSERVER_PASSWORD"),
        (&[], "", "no secret was given"),
        (&[], "hunter2\x1b[A\n", "without control characters"),
        (&["api"], "hunter2\n", "configure `api.url`"),
        (&["sudo"], "hunter2\n", "--user"),
        (&["sudo", "--user", "ops"], "hunter2\n", "say which hosts"),
        (&["sudo", "--user", "ops", "--hosts", "!db"], "hunter2\n", "takes no exclusions"),
    ] {
        let (stored, printed) = piped(&home, &[&["keychain", "set"], arguments].concat(), input).await;
        assert!(!stored && printed.contains(cause) && !printed.contains("hunter2"), "{printed}");
    }
    assert_eq!(read_json(&home, CONFIG), before);
    cli(&Home::empty(), &["keychain", "set"]).await.fails().says(&["none is configured"]);
}

/// Other reads of credentials are PRIVILEGED_READ, which AUTO runs unasked.
#[tokio::test]
async fn a_command_that_reads_a_keychain_needs_a_person_in_every_mode() {
    for command in ["secret-tool lookup service mail", "security find-generic-password -w -s mail"] {
        for mode in ["AUTO", "FULL_ACCESS"] {
            let printed = cli(&Home::empty(), &["classify", "--mode", mode, command]).await;
            printed.says(&[&format!("in {mode}: needs approval")]);
        }
    }
}
