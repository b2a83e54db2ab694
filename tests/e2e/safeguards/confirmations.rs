//! Logins that wait for a push or a link, on the bastion and on SSH hosts.

use super::*;
use crate::logins::piped;
use crate::support::held_login::{HeldLogin, LOGGED_IN, Style};
use crate::support::sshd::Sshd;

const WAITING: &str = "LOGIN_INPUT_REQUIRED";
const LINK: &str = "https://login.example.test/a/7f3e";
const WORDS: &str =
    "To authenticate, visit:\r\n\x1b[7m█▀▀▀█\x1b[0m\r\nhttps://login.example.test/a/7f3e and enter WDJB-MJHT\r\n";

/// The bastion's asset, and where `ssh` may be run an SSH host too. The held login stands in front of both.
fn targets() -> impl Iterator<Item = &'static str> {
    ["web-1"].into_iter().chain(full_tier().then_some("ssh:web"))
}

async fn start(style: Style, config: Value) -> (HeldLogin, Home) {
    let (server, mut home) = (HeldLogin::start(style).await, Home::empty());
    let hosts = format!(
        "Host web\n HostName 127.0.0.1\n Port {}\n StrictHostKeyChecking accept-new\n UserKnownHostsFile {}\n",
        server.port,
        home.path("known_hosts").display()
    );
    let mut ssh = with_ssh(&home, hosts);
    ssh["ssh"]["credentials"] = json!([{"hosts": ["web"], "passwordEnv": "JUMPSERVER_PASSWORD"}]);
    let bastion = json!({"host": "127.0.0.1", "port": server.port, "username": "ops"});
    home.write_config(&merged(merged(bastion, ssh), config).to_string());
    set(&mut home, "JUMPSERVER_PASSWORD", "any-6b1d");
    (server, home)
}

fn begin_with_progress(client: &Client, target: &str) -> crate::support::Pending {
    let arguments = json!({"target": target, "command": "true"});
    client
        .request("tools/call", json!({"name": "jumpserver_run", "arguments": arguments, "_meta": {"progressToken": 1}}))
}

async fn next(client: &Client, method: &str) -> Value {
    loop {
        if let Some(message) = Some(client.next_other().await).filter(|message| message["method"] == method) {
            return message;
        }
    }
}

/// Repeats a call, as an agent would, until its login has ended.
async fn outcome(client: &Client, target: &str) -> Answer {
    loop {
        if let Some(answer) = Some(client.run(target, "true").await).filter(|answer| answer["code"] != WAITING) {
            return answer;
        }
    }
}

/// Starts a login with a call, and checks that its words reach the model, progress, the terminal and the console.
async fn assert_link_is_shown(client: &Client, home: &Home, target: &str) {
    let told = begin_with_progress(client, target).answer().await.fails(WAITING);
    for shown in [
        told.string("detail"),
        &next(client, "notifications/progress").await.to_string(),
        &printed(home, &["approve"]).await,
        &client.viewer().await.get("/api/questions").await.body,
    ] {
        assert_holds(shown, &[&format!("visit: {LINK} and enter WDJB-MJHT")]);
    }
}

#[tokio::test]
async fn an_instruction_or_a_banner_reaches_the_person_and_the_login_waits() {
    let styles = [Style::Instruction(WORDS), Style::Banner(WORDS)];
    for (target, style) in targets().flat_map(|target| styles.map(|style| (target, style))) {
        let port = ReservedPort::take();
        let (server, home) = start(style, port.in_config(json!({"connectTimeout": 5}))).await;
        let home = home.with_console();
        let client = home.serve().await;
        assert_link_is_shown(&client, &home, target).await;
        server.decide(true);
        assert_holds(&outcome(&client, target).await.text, &[LOGGED_IN]);
    }
}

#[tokio::test]
async fn a_dialog_shows_the_link_and_the_same_call_goes_on() {
    for target in targets() {
        let (server, home) = start(Style::Instruction(WORDS), json!({"replyWithin": 0})).await;
        let client = Client::spawn(home.command(&[]));
        client.initialize("2025-11-25", json!({"elicitation": {}})).await;
        let call = begin_with_progress(&client, target);
        assert_holds(next(&client, "elicitation/create").await["params"]["message"].as_str().unwrap(), &[LINK]);
        server.decide(true);
        assert_holds(&call.answer().await.text, &[LOGGED_IN]);
    }
}

#[tokio::test]
async fn a_link_before_a_prompt_is_shown_and_enter_alone_answers() {
    for target in targets() {
        let (server, home) = start(Style::PressEnter(WORDS), json!({})).await;
        let client = home.serve().await;
        let asked = client.run(target, "true").await.fails(WAITING);
        assert_holds(&asked.text, &[LINK]);
        assert_holds(&printed(&home, &["approve"]).await, &[LINK, "Press Enter"]);
        server.decide(true);
        let (answered, said) = piped(&home, &["approve", asked.string("questionId")], "\n").await;
        assert!(answered, "{said}");
        assert_holds(&outcome(&client, target).await.text, &[LOGGED_IN]);
    }
}

#[tokio::test]
async fn a_silent_push_outlasts_connect_timeout() {
    for target in targets() {
        let (server, home) = start(Style::Push, json!({"replyWithin": 0, "connectTimeout": 5})).await;
        let client = home.serve().await;
        let call = begin_with_progress(&client, target);
        // This comes only once connectTimeout has passed.
        assert_holds(&next(&client, "notifications/progress").await.to_string(), &["such as a push"]);
        server.decide(true);
        assert_holds(&call.answer().await.text, &[LOGGED_IN]);
    }
}

#[tokio::test]
async fn a_wait_that_fails_says_what_it_was_for() {
    for target in targets() {
        let (_server, home) = start(Style::Instruction(WORDS), json!({"loginTimeout": 0.2})).await;
        let timed_out = outcome(&home.serve().await, target).await.fails("AUTH_FAILED");
        assert_holds(&timed_out.text, &["confirm a push or open a link", "loginTimeout", LINK]);

        let (server, home) = start(Style::Instruction(WORDS), json!({})).await;
        let client = home.serve().await;
        let waiting = client.run(target, "true").await.fails(WAITING);
        printed(&home, &["deny", waiting.string("questionId")]).await;
        assert_holds(&outcome(&client, target).await.fails("AUTH_FAILED").text, &["gave up", LINK]);
        server.decide(false);
        assert_holds(&outcome(&client, target).await.fails("AUTH_FAILED").text, &["the server said", LINK]);
    }
}

#[tokio::test]
#[ignore = "needs sshd"]
async fn opensshs_banner_reaches_the_person_and_a_held_key_gives_a_shell_once_confirmed() {
    let (sshd, home, port) = (Sshd::start().await, Home::empty().with_console(), ReservedPort::take());
    sshd.write("banner", WORDS);
    sshd.write("keys", "[ -e $DIR/confirmed ] || cat $DIR/push; cat $DIR/authorized_keys");
    assert!(std::process::Command::new("mkfifo").arg(sshd.path("push")).status().unwrap().success());
    let user = sshd.user();
    sshd.configure(&format!(
        "Banner $DIR/banner\nAuthorizedKeysFile none\nAuthorizedKeysCommand /bin/sh $DIR/keys\nAuthorizedKeysCommandUser {user}"
    ));
    let config = merged(json!({"connectTimeout": 5}), with_ssh(&home, sshd.host_block("web", "")));
    home.write_config(&port.in_config(config).to_string());
    let client = home.serve().await;
    assert_link_is_shown(&client, &home, "ssh:web").await;
    sshd.write("confirmed", "");
    tokio::fs::write(sshd.path("push"), "").await.unwrap();
    assert_eq!(client.run("ssh:web", "echo a").await.ok().output(), "a\n");
}
