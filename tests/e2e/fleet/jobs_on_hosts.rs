//! Real interactive programs, and detached jobs, on hosts of their own.

use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;

use super::jobs::{send, started};
use super::{assert_holds, config};
use crate::support::test_host::{Route, TestHost};
use crate::support::{Answer, eventually};

const OPEN_SUDO: &str = "ops ALL=(ALL:ALL) NOPASSWD: ALL";

#[tokio::test]
#[ignore = "needs root"]
async fn the_question_of_apt_get_remove_is_answered() {
    let host = TestHost::builder().sudoers(OPEN_SUDO).start().await;
    let install = "mkdir -p /tmp/p/DEBIAN /tmp/p/opt; touch /tmp/p/opt/shop; cd /tmp
        printf 'Package: shop-old\\nVersion: 1\\nArchitecture: all\\nMaintainer: a <a@example.org>\\nDescription: x\\n' >p/DEBIAN/control
        dpkg-deb -b p shop.deb && dpkg -i shop.deb";
    for (route, user, command) in
        [(Route::Ssh, "root", "apt-get remove shop-old"), (Route::Bastion, "", "sudo apt-get remove shop-old")]
    {
        host.run(install).await;
        let access = host.access(route, config("FULL_ACCESS", json!({}))).await;
        let (client, home) = (access.serve().await, &access.home);
        let job =
            started(&client, home, json!({"hosts": access.target, "as": user, "command": command}), "[Y/n]").await;
        host.run("test -e /opt/shop").await;
        send(&client, home, &job, "y").await;
        let ended = client.read_until(&job, |read| read["state"] == "EXITED").await.ok();
        assert_eq!(ended["hosts"][0]["exitCode"], 0, "{route:?}");
        host.run("test ! -e /opt/shop").await;
    }
}

#[tokio::test]
#[ignore = "needs root"]
async fn redis_cli_reads_unasked_and_writes_with_an_approval() {
    let host = TestHost::start("cache-1").await;
    host.run(
        "redis-server --daemonize yes --save '' --dir /tmp >/dev/null; until redis-cli ping; do sleep 0.02; done 2>&1",
    )
    .await;
    for route in [Route::Ssh, Route::Bastion] {
        host.run("redis-cli set cart:7 apples").await;
        let access = host.access(route, config("AUTO", json!({}))).await;
        let (client, home) = (access.serve().await, &access.home);
        let job = started(&client, home, json!({"hosts": access.target, "command": "redis-cli"}), "6379>").await;
        let typed =
            async |text: &str| client.fleet("job_send", json!({"jobId": job.string("jobId"), "text": text})).await;

        let read = typed("GET cart:7").await.ok();
        let has_answer = |read: &Answer| read.printed().contains("\"apples\"");
        if !has_answer(&read) {
            client.read_until(&job, has_answer).await;
        }
        let flush = typed("FLUSHALL").await;
        assert!(home.cli(&["deny", flush.string("approvalId")]).await.status.success());
        send(&client, home, &job, "SET cart:7 pears").await.ok();
        typed("quit").await;
        client.read_until(&job, |read| read["state"] == "EXITED").await.ok();
        assert_eq!(host.run("redis-cli get cart:7").await, "pears\n", "{route:?}");
    }
}

#[tokio::test]
#[ignore = "needs root"]
async fn a_detached_job_is_read_after_the_server_was_killed() {
    let host = TestHost::builder().sudoers(OPEN_SUDO).start().await;
    for (route, user) in [(Route::Ssh, "app"), (Route::Bastion, ""), (Route::Spawn, "")] {
        host.run("rm -f /tmp/go").await;
        let access = host.access(route, config("FULL_ACCESS", json!({}))).await;
        let client = access.serve().await;
        let command = "echo \"it's $(id -un) in $PWD\"\nuntil test -e /tmp/go; do sleep 0.05; done\necho migrated >&2; sh -c 'exit 4'";
        let arguments = json!({"hosts": access.target, "as": user, "cwd": "/srv", "command": command, "detach": true});
        let job = client.approved(&access.home, client.fleet("run", arguments).await).await.ok();
        let first = format!("it's {} in /srv\n", if user.is_empty() { "ops" } else { user });
        client.read_until(&job, |read| read.printed() == first).await;

        kill_process(Pid::from_raw(client.pid().try_into().unwrap()).unwrap(), Signal::KILL).unwrap();
        client.exited().await;
        let client = access.serve().await;
        assert_holds(&client.fleet("job_read", json!({})).await.text, &[job.string("jobId"), "DETACHED"]);
        let running = client.fleet("job_read", json!({"jobId": job.string("jobId")})).await.ok();
        assert_eq!((&running["state"], running.printed()), (&json!("RUNNING"), ""));
        host.write("/tmp/go", "").await;
        let ended = client.read_until(&job, |read| read["state"] == "EXITED").await;
        assert_eq!(
            (ended.printed(), &ended["hosts"][0]["exitCode"]),
            (format!("{first}migrated\n").as_str(), &json!(4))
        );
        client.fleet("job_read", json!({"jobId": job.string("jobId")})).await;
        let entry = client.fleet("history", json!({"id": job.string("jobId")})).await["entries"][0].clone();
        assert_eq!(
            json!([entry["status"], entry["exitCode"], entry["what"]]),
            json!(["failed", 4, command]),
            "{entry}"
        );
        assert_eq!(entry["hosts"].as_array().unwrap().len(), 1, "{entry}");
        assert_eq!(access.home.audit().iter().filter(|record| record["operation"] == "job-stop").count(), 1);
        assert_eq!(host.run(&format!("stat -c %a /var/tmp/castellan-{}", job.string("jobId"))).await, "700\n");
    }
}

#[tokio::test]
#[ignore = "needs root"]
async fn a_detached_job_outlives_its_link_and_only_its_own_process_is_stopped() {
    let host = TestHost::builder().login_shell("dash").start().await;
    let access = host.access(Route::Ssh, config("FULL_ACCESS", json!({}))).await;
    let client = access.serve().await;
    let runs = |line: &str| host.processes().iter().any(|process| process.command_line == line);
    let detach = async |command: &str| {
        client.fleet("run", json!({"hosts": "app-1", "command": command, "detach": true})).await.ok()
    };
    let stop = async |job: &Answer| client.fleet("job_stop", json!({"jobId": job.string("jobId")})).await;

    let (first, second) = (detach("sleep 601").await, detach("sleep 602").await);
    eventually("both jobs", || runs("sleep 601") && runs("sleep 602")).await;
    host.link.cut();
    eventually("the hang-up", || !runs("-dash")).await;
    host.link.restore();
    // The first call may find the link dead only as it sends.
    client.run_on("app-1", "true").await;
    assert_eq!(stop(&first).await.ok()["state"], "STOPPED");
    assert!(!runs("sleep 601") && runs("sleep 602"));
    assert_eq!(client.read_until(&first, |_| true).await["hosts"][0]["exitCode"], 143);

    // As after a reboot, the numbers in its folder now belong to another process of the same user.
    let folder = format!("/var/tmp/castellan-{}", second.string("jobId"));
    host.run(&format!("read group _ <{folder}/pid; kill -9 -$group; su ops -c 'setsid -f sleep 603' >/dev/null 2>&1"))
        .await;
    eventually("the other process", || runs("sleep 603") && !runs("sleep 602")).await;
    host.run(&format!("p=$(pgrep -xf 'sleep 603'); echo $p $p >{folder}/pid")).await;
    assert_eq!(stop(&second).await["state"], "LOST");
    assert!(runs("sleep 603"));
    let changes = client.fleet("history", json!({"changesOnly": true})).await;
    assert_eq!(
        json!([changes["entries"][0]["status"], changes["entries"][1]["status"]]),
        json!(["interrupted", "unknown"])
    );
}
