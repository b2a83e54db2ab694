//! What a shell of this machine can learn of Castellan, and do to it.

use super::*;
use crate::support::{ReservedPort, patiently};

#[tokio::test]
async fn a_shell_inherits_no_secret_and_none_of_the_servers_streams() {
    let token = json!({"tokens": [{"name": "ci", "tokenEnv": "CI_TOKEN"}]});
    let config = json!({"passwordEnv": "MY_PASSWORD", "riskJudge": {"apiKeyEnv": "MY_KEY"}, "http": token, "spawn": {"box": ["sh"]}});
    let mut home = local_home(merged(unguarded(), config));
    let secrets = [
        ("JUMPSERVER_PASSWORD", "first-secret"),
        ("MY_PASSWORD", "second-secret"),
        ("MY_KEY", "third-secret"),
        ("CI_TOKEN", "fourth-secret-0123456789abcdef0123456789"),
        ("COPY", "ssh://me:second-secret@bastion"),
    ];
    home.env.extend(secrets.into_iter().chain([("PLAIN", "kept")]).map(|(name, value)| (name.into(), value.into())));
    let client = home.serve().await;
    for target in ["local", "spawn:box"] {
        client.run(target, "env >seen; [ -t 0 ] && [ -t 1 ]").await.ok();
        let seen = std::fs::read_to_string(home.path("seen")).unwrap();
        assert!(seen.contains("PLAIN=kept") && !seen.contains("-secret") && !seen.contains("CASTELLAN_"), "{seen}");
    }
}

#[tokio::test]
async fn own_files_are_blocked_before_anybody_is_asked() {
    let home = local_home(json!({"permissionMode": "AUTO", "spawn": {"box": ["sh"]}}));
    let client = home.serve().await;
    let environment = format!("cat /proc/{}/environ", client.pid());
    for target in ["local", "spawn:box"] {
        for command in
            ["cat data/console-keys.json", "rm ~/.config/castellan/config.json", "castellan approve", &environment]
        {
            let blocked = client.run(target, command).await.fails("COMMAND_BLOCKED");
            assert!(blocked.text.contains("Castellan's own"), "{}", blocked.text);
        }
    }
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn nothing_that_a_shell_starts_can_approve_however_it_detaches() {
    let home = local_home(json!({"permissionMode": "FULL_ACCESS", "approval": "human"}));
    let client = home.serve().await;
    let waiting = json!({"target": "local", "command": "./unknown-program"});
    let id =
        client.call("run", waiting.clone()).await.fails("COMMAND_APPROVAL_REQUIRED").string("approvalId").to_owned();

    // A script hides the names from the gate. It goes on once its shell has gone and it is an orphan.
    let approve = format!("'{}' --data-dir data approve {id} >said 2>&1; : >done", env!("CARGO_BIN_EXE_castellan"));
    std::fs::write(home.path("script"), format!("cat go; {approve}")).unwrap();
    client.run("local", "mkfifo go done").await.ok();
    for detach in ["(setsid sh script &)", "(nohup sh script >/dev/null 2>&1 &)"] {
        if let Some(asked) = client.run("local", detach).await["approvalId"].as_str() {
            assert!(home.cli(&["approve", asked]).await.status.success());
            client.run("local", detach).await.ok();
        }
        let go = patiently("the script", tokio::fs::File::create(home.path("go"))).await.unwrap();
        client.call("leave", json!({})).await.ok();
        drop(go);
        patiently("the attempt", tokio::fs::read(home.path("done"))).await.unwrap();
        let said = std::fs::read_to_string(home.path("said")).unwrap();
        assert!(said.contains("may not answer for a person"), "{detach}: {said}");
    }
    client.call("run", waiting).await.fails("COMMAND_APPROVAL_REQUIRED");
}

#[cfg(target_os = "linux")]
#[tokio::test]
#[ignore = "needs a user other than root"]
async fn the_servers_environment_cannot_be_read_under_another_name() {
    assert!(!rustix::process::geteuid().is_root(), "root can read any process");
    let (_home, client) = unguarded_local().await;
    let answer = client.run("local", "cat /proc/$PPID/environ").await.fails("COMMAND_EXIT_NONZERO");
    assert!(answer.string("stderr").contains("Permission denied"), "{}", answer.text);
}

#[tokio::test]
async fn the_consoles_keys_are_masked_in_a_search_from_above() {
    let port = ReservedPort::take();
    let home = local_home(port.in_config(json!({}))).with_console();
    let found = home.serve().await.run("local", "grep -rh operator .").await.ok();
    let keys = std::fs::read_to_string(home.path("data/console-keys.json")).unwrap();
    let key = keys.split('"').skip_while(|word| *word != "operator").nth(2).unwrap();
    assert!(key.len() == 64 && !found.text.contains(key) && found["masked"].is_number(), "{}", found.text);
}

#[tokio::test]
async fn closing_ends_even_a_shell_that_ignores_the_hang_up() {
    let (home, client) = unguarded_local().await;
    client.run("local", "mkfifo held").await.ok();
    let stuck = "trap '' HUP INT; exec 3>held; while :; do sleep 1; done";
    let _running = client.begin("exec", json!({"command": stuck, "confirm": true}));
    let mut held = patiently("the shell", tokio::fs::File::open(home.path("held"))).await.unwrap();
    client.call("close", json!({})).await.ok();
    patiently("its end", tokio::io::AsyncReadExt::read_to_end(&mut held, &mut Vec::new())).await.unwrap();
}
