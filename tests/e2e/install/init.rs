//! `castellan init`, and what a newcomer is told before it.

use castellan_lab::Lab;
use serde_json::{Value, json};

use super::{assert_nowhere, cli, files_in, read, read_json, write};
use crate::logins::{assert_holds, piped};
use crate::support::keyring::Keyring;
use crate::support::sshd::Sshd;
use crate::support::{Client, Home, Person, ReservedPort, two_hosts};

const CONFIG: &str = ".config/castellan/config.json";
const HIDDEN: &str = "(not shown): ";

fn newcomer() -> Home {
    let mut home = Home::empty();
    Keyring::withhold(&mut home);
    // So that no client of this machine is found.
    home.env.push(("PATH".into(), home.path("bin").display().to_string()));
    std::fs::create_dir(home.path("bin")).unwrap();
    let _ = std::os::unix::fs::symlink("/usr/bin/ssh", home.path("bin/ssh"));
    home
}

/// The server as Cursor's entry starts it.
async fn cursors_server(home: &Home) -> Client {
    let arguments = read_json(home, ".cursor/mcp.json")["mcpServers"]["castellan"]["args"].take();
    let arguments = Vec::from_iter(arguments.as_array().unwrap().iter().filter_map(Value::as_str));
    let client = Client::spawn(home.command(&arguments));
    client.initialize("2025-11-25", json!({})).await;
    client
}

async fn give_address(person: &mut Person, port: u16, username: &str) {
    person.answer("Host name or address", "127.0.0.1").await;
    person.answer("SSH port [", &port.to_string()).await;
    person.answer("JumpServer user name", username).await;
}

async fn at_the_password(home: &Home, lab: &Lab) -> Person {
    let mut person = Person::runs(home, &["init"]);
    person.answer("Choice: ", "bastion").await;
    give_address(&mut person, lab.port(), lab.username()).await;
    person.answer("Choice [variable]", "").await;
    person
}

#[tokio::test]
#[ignore = "needs sshd"]
async fn ssh_hosts_are_shown_chosen_checked_and_then_reached() {
    let (sshd, home, closed) = (Sshd::start().await, newcomer(), ReservedPort::take());
    let down = sshd.host_block("down", &format!("Port {}", closed.number));
    write(&home, ".ssh/config", down + &sshd.host_block("web-1 web-2 db", ""));
    write(&home, ".cursor/other.json", "");

    let mut person = Person::runs(&home, &["init"]);
    person.answer("Choice [ssh]", "").await;
    for mistake in ["", "9", "ops@web-1", "mail-*", "* !bd", "1"] {
        person.answer("Hosts: ", mistake).await;
    }
    person.answer("Choice [again]", "").await;
    person.answer("Hosts [down]", "web-*, !3").await;
    person.answer("Choice [READ_ONLY]", "2").await;
    person.answer("Clients [cursor]", "").await;
    let (succeeded, screen) = person.finish().await;
    assert!(succeeded && !screen.contains("JUMPSERVER_PASSWORD"), "{screen}");
    assert_holds(
        &screen,
        &["(it names 4)", "2. web-1  127.0.0.1", "[FAIL] target: ssh:down", "[OK  ] target: ssh:web-1"],
    );

    assert_eq!(read_json(&home, CONFIG), json!({"ssh": {"hosts": ["web-*", "!web-2"]}, "permissionMode": "AUTO"}));
    let client = cursors_server(&home).await;
    assert_eq!(client.fleet("hosts", json!({})).await.ok().each("host"), json!(["web-1"]));
    assert_eq!(client.run_on("web-1", "echo hi").await.ok().printed(), "hi\n");
    assert_holds(&client.run_on("db", "echo hi").await.fails("ASSET_NOT_FOUND").text, &["enabled it in `ssh.hosts`"]);
}

#[tokio::test]
#[ignore = "needs gnome-keyring"]
async fn a_wrong_port_and_password_are_corrected_and_the_right_one_goes_to_the_keychain() {
    let (lab, keyring, closed) = (two_hosts().start().await.unwrap(), Keyring::start().await, ReservedPort::take());
    let mut home = newcomer();
    keyring.serve(&mut home);
    let mut person = Person::runs(&home, &["init"]);
    person.answer("Choice: ", "2").await;
    person.answer("Host name or address", "https://127.0.0.1/ui").await;
    for (port, password) in [(closed.number, lab.password()), (lab.port(), "mistyped"), (lab.port(), lab.password())] {
        give_address(&mut person, port, lab.username()).await;
        person.answer("Choice [keychain]", "").await;
        person.answer(HIDDEN, password).await;
        if (port, password) != (lab.port(), lab.password()) {
            person.answer("Choice [again]", "").await;
        }
    }
    person.answer("Choice [READ_ONLY]", "").await;
    person.answer("Clients [none]", "cursor").await;
    let (succeeded, screen) = person.finish().await;
    assert!(succeeded && !screen.contains(lab.password()) && !screen.contains("mistyped"), "{screen}");
    assert_holds(&screen, &["without https://", "[FAIL] tcp", "[FAIL] login", "[OK  ] listing: 2 asset"]);
    assert_eq!(lab.login_attempts(), 2);

    assert_eq!(cursors_server(&home).await.run_on("web-1", "echo hi").await.ok().printed(), "hi\n");
    assert_nowhere(&home, lab.password());
}

#[tokio::test]
async fn three_failed_logins_end_it_and_a_repeated_password_is_sent_twice_at_most() {
    for (passwords, sent) in [(["one", "two", "three"], 3), (["same", "same", "same"], 2)] {
        let (lab, home) = (two_hosts().start().await.unwrap(), newcomer());
        let mut person = at_the_password(&home, &lab).await;
        for password in &passwords[..2] {
            person.answer(HIDDEN, password).await;
            person.answer("Choice [again]", "").await;
            give_address(&mut person, lab.port(), "").await;
            person.answer("Choice [variable]", "").await;
        }
        person.answer(HIDDEN, passwords[2]).await;
        let (succeeded, screen) = person.finish().await;
        assert!(!succeeded && screen.contains("more could lock the account"), "{screen}");
        assert_eq!((lab.login_attempts(), home.path(CONFIG).exists()), (sent, false));
    }
}

#[tokio::test]
async fn ctrl_c_at_the_password_gives_the_echo_back_and_writes_nothing() {
    let (lab, home) = (two_hosts().start().await.unwrap(), newcomer());
    let mut person = at_the_password(&home, &lab).await;
    person.wait_for(HIDDEN).await;
    assert!(!person.sees_own_typing());
    person.interrupt();
    person.wait_for("nothing was written: interrupted").await;
    assert!(person.sees_own_typing());
    assert!(!person.finish().await.0 && !home.path(CONFIG).exists());
}

#[tokio::test]
async fn without_a_keychain_another_way_is_offered() {
    let (lab, home) = (two_hosts().start().await.unwrap(), newcomer());
    let mut person = Person::runs(&home, &["init"]);
    person.answer("Choice: ", "bastion").await;
    give_address(&mut person, lab.port(), lab.username()).await;
    person.answer("Choice [variable]", "keychain").await;
    person.answer("Choice [variable]", "key").await;
    person.answer("The key's file", "absent.pem").await;
    person.answer("The key's file", "back").await;
    person.answer("Choice [key]", "variable").await;
    person.answer(HIDDEN, lab.password()).await;
    person.answer("Choice [READ_ONLY]", "").await;
    person.answer("Clients [none]", "gemini").await;
    let (succeeded, screen) = person.finish().await;
    assert!(succeeded, "{screen}");
    assert_holds(&screen, &["no keychain can be reached", "absent.pem", "[OK  ] login", "or set JUMPSERVER_PASSWORD"]);
    assert_holds(&screen, &["No login works until you export the secret as JUMPSERVER_PASSWORD"]);
    assert_nowhere(&home, lab.password());
}

#[tokio::test]
async fn another_bastion_gets_none_of_the_old_ones_secrets_and_the_rest_of_the_file_stays() {
    let (lab, mut home) = (two_hosts().start().await.unwrap(), newcomer());
    let before = "// ours\r\n{\r\n  \"host\": \"127.0.0.1\",\r\n  \"port\": 9,\r\n  \"username\": \"old\",\r\n  \
        \"password\": \"old secret\",\r\n  \"mfa\": {\"command\": [\"false\"]},\r\n  \"deniedTargets\": [\"db\"] // never\r\n}\r\n";
    home.write_config(before);
    home.env.push(("JUMPSERVER_PASSWORD".into(), lab.password().into()));
    let answers = format!("\r\nchange\r\n\r\n{}\r\n{}\r\n\r\nauto\r\nnone\r\n", lab.port(), lab.username());
    let (succeeded, printed) = piped(&home, &["init"], &answers).await;
    assert!(succeeded && !printed.contains("old secret"), "{printed}");
    assert_holds(&printed, &["only in the backup: password, mfa", "[OK  ] login"]);
    let after = read(&home, CONFIG);
    assert!(!after.contains("old") && !after.contains("mfa") && !after.replace("\r\n", "").contains('\n'), "{after}");
    assert_holds(&after, &["// ours", "\"deniedTargets\": [\"db\"]", "// never", "\"permissionMode\": \"AUTO\""]);
    let [_, backup] = &files_in(&home, ".config/castellan")[..] else { panic!("not one backup") };
    assert_eq!(read(&home, &format!(".config/castellan/{backup}")), before);

    let (succeeded, printed) = piped(&home, &["init"], "\n\n\n\n").await;
    assert!(succeeded && printed.contains("has these settings already"), "{printed}");
}

#[tokio::test]
async fn a_key_is_named_by_a_path_that_holds_in_any_folder() {
    let home = newcomer();
    let key = russh::keys::PrivateKey::from(russh::keys::ssh_key::private::Ed25519Keypair::from_seed(&rand::random()));
    write(&home, "my key", key.to_openssh(Default::default()).unwrap().as_bytes());
    let lab = two_hosts().authorized_key(key.public_key().to_openssh().unwrap()).start().await.unwrap();
    let answers = format!("bastion\n127.0.0.1\n{}\n{}\nkey\n'my key'\n\n\n", lab.port(), lab.username());
    let (succeeded, printed) = piped(&home, &["init"], &answers).await;
    assert!(succeeded && printed.contains("[OK  ] login"), "{printed}");
    assert_eq!(read_json(&home, CONFIG)["identityFile"], json!(home.path("my key").canonicalize().unwrap()));
}

#[tokio::test]
async fn piped_answers_that_end_early_are_wrong_or_fail_the_check_write_nothing() {
    let (lab, home) = (two_hosts().start().await.unwrap(), newcomer());
    let login = format!("bastion\n127.0.0.1\n{}\n{}\nvariable\n", lab.port(), lab.username());
    for (answers, cause) in [
        (String::new(), "the input ended"),
        ("\n".to_owned(), "this needs an answer"),
        ("hunter2\n".to_owned(), "give a number from 1 to 3"),
        ("bastion\n127.0.0.1\n70000\n".to_owned(), "from 1 to 65535"),
        (format!("{login}hunter2\n{}\n", lab.password()), "the check failed"),
        (format!("{login}{}\nauto\n", lab.password()), "the input ended"),
        (format!("{login}{}\nauto\nemacs\n", lab.password()), "use the names above"),
    ] {
        let (succeeded, printed) = piped(&home, &["init"], &answers).await;
        assert!(!succeeded && !printed.contains("hunter2") && !home.path(".config").exists(), "{printed}");
        assert_holds(&printed, &["nothing was written", cause]);
    }
    home.write_config("{\"host\": ");
    assert_holds(&piped(&home, &["init"], &login).await.1, &["invalid JSON"]);
    assert_eq!((read(&home, CONFIG).as_str(), lab.login_attempts()), ("{\"host\": ", 3));
}

#[tokio::test]
async fn flags_are_the_usual_answers_and_stay_out_of_the_entry() {
    let home = newcomer();
    write(&home, "hosts", "Host web-1\nHostName 127.0.0.1\n");
    let flags =
        ["init", "--no-check", "--ssh", "web-*", "--ssh-config", "~/hosts", "--mode", "AUTO", "--config", "~/new.json"];
    let (succeeded, printed) = piped(&home, &flags, "\n\n\nzed\n").await;
    assert!(succeeded, "{printed}");
    let ssh = json!({"configFile": home.path("hosts"), "hosts": ["web-*"]});
    assert_eq!(read_json(&home, "new.json"), json!({"ssh": ssh, "permissionMode": "AUTO"}));
    let entry = &read_json(&home, ".config/zed/settings.json")["context_servers"]["castellan"];
    assert_eq!(entry["args"], json!(["--toolsets", "fleet", "--config", home.path("new.json")]));
}

#[tokio::test]
async fn every_first_message_offers_both_ways_and_init() {
    const WAYS: &[&str] = &["castellan init", "--ssh", "JUMPSERVER_HOST"];
    let home = Home::empty();
    for toolset in ["fleet", "jumpserver"] {
        cli(&home, &["doctor", "--toolsets", toolset]).await.fails().says(WAYS);
    }
    cli(&home, &["setup", "cursor", "--write"]).await.ok().says(WAYS);
    let client = cursors_server(&home).await;
    assert_holds(&client.fleet("hosts", json!({})).await.fails("CONFIG_INCOMPLETE").text, WAYS);
    assert_holds(&client.finish().await.1, WAYS);
    let client = home.serve().await;
    assert_holds(&client.call("status", json!({})).await.text, WAYS);
    assert_holds(&client.run("web-1", "uptime").await.text, WAYS);
}

#[tokio::test]
async fn neither_an_older_entrys_flags_nor_the_demos_shop_override_the_answers() {
    let home = newcomer();
    write(&home, ".ssh/config", "Host web-1\nHostName 127.0.0.1\n");
    let servers = || read_json(&home, ".cursor/mcp.json")["mcpServers"].clone();
    let earlier = ["setup", "cursor", "--write", "--mode", "FULL_ACCESS", "--ssh", "*", "--local"];
    assert!(home.cli(&earlier).await.status.success());
    let real = servers()["castellan"].clone();
    assert!(home.cli(&["setup", "cursor", "--write", "--practice", "--data-dir", "shop"]).await.status.success());
    assert_eq!(servers()["castellan"], real);
    let practice = servers()["castellan-practice"].clone();
    assert!(practice["args"].as_array().unwrap().contains(&json!("--practice")), "{practice}");

    let (succeeded, printed) = piped(&home, &["init", "--no-check"], "ssh\nweb-1\nREAD_ONLY\ncursor\n").await;
    assert!(succeeded, "{printed}");
    assert_eq!(servers()["castellan"]["args"], json!(["--toolsets", "fleet", "--local"]));
    assert_eq!(servers()["castellan-practice"], practice);
}
