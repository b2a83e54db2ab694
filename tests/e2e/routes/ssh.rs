//! `ssh:` targets in shells, scope, surveys and sessions. The transport has tests of its own.

use super::*;
use crate::support::sshd::Sshd;

async fn serve(sshd: &Sshd, config: Value) -> (Home, Client) {
    let home = Home::empty();
    home.write_config(&merged(json!({"ssh": sshd.enable(&home, "web db")}), config).to_string());
    let client = home.serve().await;
    (home, client)
}

#[tokio::test]
#[ignore = "needs sshd"]
async fn ssh_hosts_are_listed_surveyed_and_restored_after_a_loss() {
    let sshd = Sshd::start().await;
    let config = json!({"local": true, "assetGroups": {"loop": {"keywords": ["127.0.0."]}}});
    let (_home, client) = serve(&sshd, merged(unguarded(), config)).await;
    let assets = client.call("assets", json!({"filter": "web"})).await.ok();
    assert_eq!([&assets["assets"][0]["name"], &assets["assets"][0]["ip"]], ["ssh:web", "127.0.0.1"]);
    let survey =
        client.call("compare", json!({"targets": ["local"], "group": "loop", "command": "echo same"})).await.ok();
    assert!(
        ["local", "ssh:web", "ssh:db"].iter().all(|target| survey.data.to_string().contains(target)),
        "{}",
        survey.text
    );

    streams::keeps_them_apart(&client, "ssh:web").await;
    client.exec("cd /").await.ok();
    client.call("exec", json!({"target": "127.0.0.1", "command": "true"})).await.fails("TARGET_VERIFICATION_FAILED");
    client.exec(&format!("ls /proc/{}", client.pid())).await.fails("COMMAND_BLOCKED");
    client.exec("kill -9 $PPID $$").await;
    let after = client.exec("pwd").await.ok();
    assert!(after.output() == "/\n" && after.text.contains("restarted"), "{}", after.text);
}

#[tokio::test]
#[ignore = "needs sshd"]
async fn a_restarted_shell_does_not_follow_its_alias_to_a_look_alike_server() {
    let (first, second) = (Sshd::start().await, Sshd::start().await);
    let (home, client) = serve(&first, unguarded()).await;
    client.run("ssh:web", "cd /").await.ok();
    std::fs::write(home.path("ssh_config"), second.host_block("web", "Compression no")).unwrap();
    client.exec("exit").await;
    let moved = client.exec("pwd").await.fails("TARGET_VERIFICATION_FAILED");
    assert!(moved.text.contains("another port") && moved["delivery"] == "not_sent", "{}", moved.text);
}

#[tokio::test]
#[ignore = "needs sshd"]
async fn scope_sees_the_host_name_behind_an_alias() {
    let sshd = Sshd::start().await;
    let (_home, client) = serve(&sshd, json!({"allowedTargets": ["ssh:*"], "deniedTargets": ["127.0.0.0/8"]})).await;
    client.run("ssh:web", "uptime").await.fails("TARGET_DENIED");
    assert_eq!(sshd.connections(), 0);
}

#[tokio::test]
#[ignore = "needs sshd"]
async fn a_job_takes_the_conversations_channel_when_sshd_allows_no_other() {
    let sshd = Sshd::start().await;
    sshd.configure("MaxSessions 1");
    let (_home, client) = serve(&sshd, json!({})).await;
    client.run("ssh:web", "cd /").await.ok();
    let job = client.call("job_start", json!({"target": "ssh:web", "command": "tail -f /dev/null"})).await.ok();
    client.call("job_stop", json!({"jobId": job["jobId"]})).await.ok();
    assert_eq!(client.exec("pwd").await.ok().output(), "/\n");
}

#[tokio::test]
#[ignore = "needs sshd"]
async fn a_session_may_confirm_its_user_and_port_but_not_choose_them() {
    let sshd = Sshd::start().await;
    let (_home, client) = serve(&sshd, json!({"toolsets": ["sessions"]})).await;
    let wanted = json!({"transport": "ssh", "host": "web", "user": sshd.user(), "port": sshd.port()});
    let other = sessions::call(&client, "create", merged(wanted.clone(), json!({"user": "somebody"}))).await;
    assert!(other.fails("INVALID_ARGUMENT").text.contains("`user` cannot be chosen"));
    let id = sessions::call(&client, "create", wanted).await.ok()["session_id"].clone();
    let answer = sessions::call(&client, "exec", json!({"session_id": id, "command": "echo out; echo err >&2"})).await;
    assert_eq!([&answer["stdout"], &answer["stderr"]], ["out\n", "err\n"]);
}
