//! A secret goes only to the host, port and user that it is for.

use castellan_lab::Lab;

use super::*;
use crate::support::Browser;

/// Two bastions that differ only in their port, and a server that is configured for the first.
struct Bastions {
    first: Lab,
    second: Lab,
    home: Home,
    _port: ReservedPort,
}

impl Bastions {
    async fn start() -> Self {
        let (first, second) = (two_hosts().start().await.unwrap(), two_hosts().start().await.unwrap());
        let port = ReservedPort::take();
        Self { home: Home::with_lab(&first, port.in_config(json!({}))).with_console(), first, second, _port: port }
    }
}

fn account(lab: &Lab) -> Value {
    json!({"label": "saved", "host": "127.0.0.1", "port": lab.port(), "username": lab.username()})
}

/// Saves the account and makes it the active one. Gives `{id}`.
async fn activate(operator: &Browser, account: Value) -> Value {
    let id = json!({"id": operator.post("/api/accounts/save", account).await.ok()["id"]});
    operator.post("/api/accounts/activate", id.clone()).await.ok();
    id
}

async fn connect(client: &Client) -> Answer {
    client.call("connect", json!({})).await
}

#[tokio::test]
async fn an_account_without_a_password_gets_the_configured_one_only_for_the_same_login() {
    let Bastions { first, second, home, .. } = &Bastions::start().await;
    let client = home.serve().await;
    let operator = home.operator(&[]).await;
    let others = [json!({"port": second.port()}), json!({"host": "localhost"}), json!({"username": "other"})];
    for other in others {
        activate(&operator, merged(account(first), other)).await;
        assert_holds(&connect(&client).await.fails("NOT_CONFIGURED").text, &["a password of its own"]);
        connect(&home.serve().await).await.fails("NOT_CONFIGURED");
    }
    assert_holds(&client.call("status", json!({})).await.text, &["is for another host, port or user"]);
    assert_eq!((first.connections(), second.connections()), (0, 0));
    activate(&operator, account(first)).await;
    assert_eq!(client.run("web-1", &format!("echo {}", first.password())).await.ok().output(), "******\n");
}

#[tokio::test]
async fn with_no_host_configured_the_password_serves_one_account_but_not_two() {
    let Bastions { first, second, home, _port: port } = &Bastions::start().await;
    home.write_config(&port.in_config(json!({})).to_string());
    let client = home.serve().await;
    let operator = home.operator(&[]).await;
    activate(&operator, account(first)).await;
    connect(&client).await.ok();
    activate(&operator, account(second)).await;
    connect(&client).await.fails("NOT_CONFIGURED");
    assert_eq!(second.connections(), 0);
}

#[tokio::test]
async fn an_edited_account_does_not_take_its_password_along() {
    let Bastions { first, second, home, .. } = &Bastions::start().await;
    let client = home.serve().await;
    let operator = home.operator(&[]).await;
    let id = activate(&operator, merged(account(first), json!({"password": first.password()}))).await;
    operator.post("/api/accounts/save", merged(account(second), id)).await.ok();
    connect(&client).await.fails("NOT_CONFIGURED");
    assert_eq!(operator.get("/api/settings").await.ok()["accounts"]["profiles"][0]["password"], "none");
    assert_eq!(second.connections(), 0);
}

#[tokio::test]
async fn a_code_goes_to_no_other_port() {
    let (first, port) = (two_hosts().start().await.unwrap(), ReservedPort::take());
    let second = two_hosts().totp("GEZDGNBVGY3TQOJQ").start().await.unwrap();
    let home = Home::with_lab(&first, port.in_config(json!({"mfa": {"command": ["echo", "12345"]}}))).with_console();
    let client = home.serve().await;
    activate(&home.operator(&[]).await, merged(account(&second), json!({"password": second.password()}))).await;
    connect(&client).await.fails("LOGIN_INPUT_REQUIRED");
    assert_eq!(second.mfa_attempts(), 0);
}

#[tokio::test]
async fn the_files_password_does_not_follow_a_variable_to_another_login() {
    let (first, second) = (two_hosts().start().await.unwrap(), two_hosts().start().await.unwrap());
    for secret in [json!({"password": first.password()}), json!({"passwordEnv": "FIRST_PASSWORD"})] {
        let mut home = Home::with_lab(&first, secret);
        home.env.clear();
        set(&mut home, "FIRST_PASSWORD", first.password());
        set(&mut home, "JUMPSERVER_PORT", first.port());
        connect(&home.serve().await).await.ok();

        let before = second.connections();
        set(&mut home, "JUMPSERVER_PORT", second.port());
        connect(&home.serve().await).await.fails("NOT_CONFIGURED");
        assert_holds(&printed(&home, &["doctor"]).await, &["another `port` than the file"]);
        assert_eq!(second.connections(), before);
        set(&mut home, "JUMPSERVER_PASSWORD", second.password());
        connect(&home.serve().await).await.ok();
    }
}

#[tokio::test]
async fn an_import_joins_no_password_to_another_login() {
    let login = json!({"host": "a.invalid", "username": "ops"});
    for (ours, theirs, absent) in [
        (
            merged(login.clone(), json!({"port": 22})),
            merged(login.clone(), json!({"password": "theirs-1"})),
            "password",
        ),
        (merged(login.clone(), json!({"password": "ours-1"})), merged(login.clone(), json!({"port": 22})), "port"),
        (json!({"password": "ours-1"}), login.clone(), "host"),
    ] {
        let home = Home::empty();
        home.write_config(&ours.to_string());
        std::fs::create_dir(home.path("old")).unwrap();
        std::fs::write(home.path("old/config.json"), merged(theirs, json!({"maxSessions": 3})).to_string()).unwrap();
        let report = printed(&home, &["import", "old"]).await;
        let config: Value =
            serde_json::from_slice(&std::fs::read(home.path(".config/castellan/config.json")).unwrap()).unwrap();
        assert!(config["maxSessions"] == 3 && config[absent].is_null(), "{config}\n{report}");
    }
}

#[tokio::test]
#[ignore = "needs sshd"]
async fn a_jump_as_another_user_or_port_does_not_get_the_aliass_password() {
    let (own, other) = (two_hosts().start().await.unwrap(), two_hosts().start().await.unwrap());
    let user = own.username();
    for (hop, pattern, attempts) in [
        ("admin@gate".to_owned(), "gate", (0, 0)),
        (format!("gate:{}", other.port()), "gate", (0, 0)),
        (format!("{user}@gate"), "gate", (1, 0)),
        (format!("gate:{}", other.port()), "*@gate:*", (1, 1)),
    ] {
        let mut home = Home::empty();
        let hosts = format!(
            "Host gate\n Port {}\n User {user}\nHost web\n ProxyJump {hop}\nHost *\n HostName 127.0.0.1\n \
             PreferredAuthentications password\n StrictHostKeyChecking accept-new\n UserKnownHostsFile {}\n",
            own.port(),
            home.path("known_hosts").display()
        );
        let mut config = with_ssh(&home, hosts);
        config["ssh"]["credentials"] = json!([{"hosts": [pattern], "passwordEnv": "GATE_PASSWORD"}]);
        home.write_config(&config.to_string());
        set(&mut home, "GATE_PASSWORD", "for-the-gate");
        let answer = home.serve().await.run("ssh:web", "true").await;
        assert_eq!((own.login_attempts(), other.login_attempts()), attempts, "{hop}: {}", answer.text);
    }
}
