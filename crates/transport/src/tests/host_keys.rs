use std::fs;

use russh::keys::PrivateKey;
use russh::keys::ssh_key::private::RsaKeypair;
use serde_json::{Value, json};

use super::super::known_hosts::HostTrust;
use super::server::{ed25519, fingerprint};
use super::*;

fn recorded(login: &BastionLogin) -> Value {
    serde_json::from_slice::<Value>(&fs::read(&login.known_hosts).unwrap()).unwrap()["hosts"][login.address()].take()
}

fn write_store(login: &BastionLogin, text: &str) {
    fs::create_dir_all(login.known_hosts.parent().unwrap()).unwrap();
    fs::write(&login.known_hosts, text).unwrap();
}

#[tokio::test]
async fn a_changed_key_gets_no_password_until_it_is_pinned() {
    let server = Server::start(Script::default()).await;
    let (old, new) = (fingerprint(&ed25519(1)), fingerprint(&ed25519(2)));
    dial(&server.login).await.unwrap();
    let first = recorded(&server.login);
    let seen = &first["firstSeenAt"];
    assert_eq!(first, json!({"algorithm": "ssh-ed25519", "fingerprint": old, "firstSeenAt": seen, "source": "tofu"}));

    server.script.send_modify(|script| script.keys = vec![ed25519(2)]);
    let mismatch = ConnectError::HostKeyMismatch { expected: old.clone(), presented: new.clone() };
    assert_eq!(dial(&server.login).await.unwrap_err(), mismatch);
    assert_eq!((server.passwords(), recorded(&server.login)), (1, first));

    dial(&BastionLogin { pinned: new.parse().ok(), ..server.login.clone() }).await.unwrap();
    let pinned = recorded(&server.login);
    assert_eq!((&pinned["fingerprint"], &pinned["source"]), (&json!(new), &json!("pinned")));

    // A pin outranks the store.
    let error = dial(&BastionLogin { pinned: old.parse().ok(), ..server.login.clone() }).await.unwrap_err();
    assert_eq!((error, server.passwords()), (ConnectError::HostKeyMismatch { expected: old, presented: new }, 2));
}

#[tokio::test]
async fn a_recorded_rsa_key_is_asked_for_when_the_server_gains_another() {
    let rsa = PrivateKey::from(RsaKeypair::random(&mut rand::rng(), 2048).unwrap());
    let server = Server::start(Script { keys: vec![rsa.clone()], ..Script::default() }).await;
    dial(&server.login).await.unwrap();
    assert_eq!(recorded(&server.login)["algorithm"], "ssh-rsa");
    server.script.send_modify(|script| script.keys.insert(0, ed25519(1)));
    dial(&server.login).await.unwrap();
    assert_eq!(recorded(&server.login)["fingerprint"], fingerprint(&rsa));
}

#[tokio::test]
async fn a_damaged_store_is_an_error_and_is_left_alone() {
    let server = Server::start(Script::default()).await;
    let malformed = json!({"version": 1, "hosts": {server.login.address(): {"fingerprint": "x"}}}).to_string();
    for (text, cause) in [
        ("", "JSON"),
        (r#"{"version":1,"hosts":{"#, "line 1"),
        ("[]", "version"),
        (r#"{"version":2,"hosts":{}}"#, "version 2"),
        (r#"{"version":1}"#, "hosts"),
        (&malformed, "malformed"),
    ] {
        write_store(&server.login, text);
        let error = dial(&server.login).await.unwrap_err();
        assert!(matches!(&error, ConnectError::HostKeyStore { reason, .. } if reason.contains(cause)), "{error}");
        assert_eq!(fs::read_to_string(&server.login.known_hosts).unwrap(), text);
    }
    assert_eq!(server.connections(), 0);
}

#[tokio::test]
async fn a_store_saved_by_an_editor_keeps_its_other_content() {
    let server = Server::start(Script::default()).await;
    let other = json!({"fingerprint": fingerprint(&ed25519(9)), "firstSeenAt": "then", "source": "tofu", "note": "dr"});
    let store = json!({"version": 1, "hosts": {"other:22": other}});
    write_store(&server.login, &format!("\u{feff}{store:#}\n").replace('\n', "\r\n"));
    dial(&server.login).await.unwrap();
    let text = fs::read_to_string(&server.login.known_hosts).unwrap();
    assert!(text.starts_with("{\n  \"version\": 1,\n") && text.ends_with("}\n"));
    assert_eq!(serde_json::from_str::<Value>(&text).unwrap()["hosts"]["other:22"], other);
}

#[tokio::test]
async fn a_first_key_that_cannot_be_saved_gets_no_password_unless_it_is_pinned() {
    let server = Server::start(Script::default()).await;
    fs::write(server.directory.path().join("keys"), "a file where the directory should be").unwrap();
    let login = BastionLogin { known_hosts: server.directory.path().join("keys/hosts.json"), ..server.login.clone() };
    assert!(matches!(dial(&login).await, Err(ConnectError::HostKeyUnsaved { .. })));
    assert_eq!(server.passwords(), 0);
    dial(&BastionLogin { pinned: fingerprint(&ed25519(1)).parse().ok(), ..login }).await.unwrap();
}

#[tokio::test]
async fn of_several_first_keys_at_once_only_one_is_trusted() {
    let server = Server::start(Script::default()).await;
    let login = &server.login;
    let trusted = std::thread::scope(|scope| {
        let racers: Vec<_> =
            (0..8).map(|key| scope.spawn(move || HostTrust::new(login).check("ssh-ed25519", &[key]))).collect();
        racers.into_iter().filter_map(|racer| racer.join().unwrap().ok()).count()
    });
    assert_eq!(trusted, 1);
}

#[tokio::test]
#[ignore = "needs CASTELLAN_REFERENCE_DIR"]
async fn the_reference_store_loads() {
    let reference = std::env::var_os("CASTELLAN_REFERENCE_DIR").unwrap();
    let server = Server::start(Script::default()).await;
    // Only looked up in the store, never dialled.
    let login = BastionLogin { host: "Bastion.Example.test".into(), port: 2222, ..server.login.clone() };
    let sample = std::path::Path::new(&reference).join("jumpserver-samples/known_hosts.json");
    write_store(&login, &fs::read_to_string(sample).unwrap());
    assert_eq!(HostTrust::new(&login).recorded_algorithm().unwrap().unwrap(), "ssh-rsa");
}
