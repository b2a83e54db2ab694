//! The test hosts are what other tests take them for.

use std::fs;
use std::path::Path;

use castellan_lab::Lab;
use serde_json::json;

use crate::support::test_host::{APP_PASSWORD, OPS_PASSWORD, ROOT_PASSWORD, Route, TestHost};
use crate::support::{Home, eventually, unguarded};

#[tokio::test]
#[ignore = "needs root"]
async fn every_route_leads_to_a_test_host_as_ops() {
    let host = TestHost::builder().hostname("shop-7").chinese().start().await;
    host.write("/srv/shop/name", "corner shop\n").await;
    for route in Route::ALL {
        let access = host.access(route, unguarded()).await;
        let client = access.serve().await;
        let answer = client.run(&access.target, "id -un; hostname; cat /srv/shop/name; echo $LANG").await.ok();
        assert_eq!(answer.output(), "ops\nshop-7\ncorner shop\nzh_CN.UTF-8\n", "{route:?}");
        // Castellan sets a prompt of its own.
        let sudo = format!("echo {OPS_PASSWORD} | env -u SUDO_PROMPT sudo -kS id -un 2>/tmp/prompt");
        assert_eq!(client.run(&access.target, &sudo).await.ok().output(), "root\n", "{route:?}");
        assert_eq!(host.run("cat /tmp/prompt; rm /tmp/prompt").await, "[sudo] ops 的密码：", "{route:?}");
    }
    let su = host.run(&format!("echo {ROOT_PASSWORD} | su - ops -c 'su -c whoami' 2>&1")).await;
    assert!(su.contains("密码") && su.ends_with("root\n"), "{su}");
}

#[tokio::test]
#[ignore = "needs root"]
async fn a_test_host_has_the_users_shell_and_sudoers_asked_for() {
    let builder = TestHost::builder().login_shell("zsh").root_password("it's $ecret");
    let host = builder.sudoers("ops ALL=(svc) NOPASSWD: /usr/bin/whoami").start().await;
    for route in [Route::Ssh, Route::Spawn] {
        let access = host.access(route, unguarded()).await;
        let answer = access.serve().await.run(&access.target, "echo $ZSH_NAME; sudo -nu svc whoami").await.ok();
        assert_eq!(answer.output(), "zsh\nsvc\n", "{route:?}");
    }
    assert!(!host.try_run("su ops -c 'sudo -n whoami'").await.status.success());
    assert!(!host.try_run("su svc -c true").await.status.success());
    assert_eq!(host.run(r#"echo "it's \$ecret" | su ops -c 'su -c whoami'"#).await, "root\n");
    assert_eq!(host.run(&format!("echo {APP_PASSWORD} | su ops -c 'su - app -c pwd'")).await, "/home/app\n");
}

#[tokio::test]
#[ignore = "needs root"]
async fn the_labs_sftp_reaches_a_test_host_as_the_chosen_account() {
    let (host, home) = (TestHost::start("app-1").await, Home::empty());
    let key = home.path("id").display().to_string();
    assert!(
        home.program("ssh-keygen", &["-q", "-N", "", "-t", "ed25519", "-f", &key]).status().await.unwrap().success()
    );
    let lab = Lab::builder().asset(host.asset("203.0.113.1").accounts(["app", "ops"]));
    let lab = lab.authorized_key(fs::read_to_string(home.path("id.pub")).unwrap()).start().await.unwrap();
    let script = format!("put {key}.pub /Default/app-1/app/sent\nput {key}.pub /Default/app-1/ops/sent\n");
    fs::write(home.path("batch"), script).unwrap();

    let mut sftp = home.program("sftp", &["-F", "/dev/null", "-i", &key, "-P", &lab.port().to_string()]);
    sftp.args(["-oUserKnownHostsFile=/dev/null", "-oStrictHostKeyChecking=no", "-b"]).arg(home.path("batch"));
    let errors = sftp.arg(format!("{}@127.0.0.1", lab.username())).output().await.unwrap().stderr;
    assert_eq!(host.run("stat -c '%U %a' /tmp/sent").await, "app 644\n");
    assert_eq!(host.read("/tmp/sent").await, fs::read_to_string(home.path("id.pub")).unwrap());
    // KoKo passes on the host's own refusal as a plain failure.
    assert!(String::from_utf8_lossy(&errors).contains("Failure"));
    let log: Vec<_> = lab.file_log().into_iter().map(|entry| (entry.account, entry.success)).collect();
    assert_eq!(log, [("app".into(), true), ("ops".into(), false)]);
    eventually("the end of sftp-server", || host.processes().len() == 2).await;
}

#[tokio::test]
#[ignore = "needs root"]
async fn the_link_to_a_test_host_can_be_cut_and_restored() {
    let host = TestHost::start("app-1").await;
    let access = host.access(Route::Ssh, unguarded()).await;
    let client = access.serve().await;
    let running = client.begin("run", json!({"target": "ssh:app-1", "command": "sleep 600", "confirm": true}));
    let is_sleeping = || host.processes().iter().any(|process| process.command_line == "sleep 600");
    eventually("the command", is_sleeping).await;
    host.link.cut();
    assert!(running.answer().await.is_error);
    eventually("the hang-up", || !is_sleeping()).await;
    host.link.restore();
    assert_eq!(access.serve().await.run("ssh:app-1", "hostname").await.ok().output(), "app-1\n");
}

#[tokio::test]
#[ignore = "needs root"]
async fn a_test_host_changes_nothing_here_and_leaves_nothing() {
    let files = || {
        ["passwd", "shadow", "sudoers", "hostname", "ssh/sshd_config"]
            .map(|name| fs::read(Path::new("/etc").join(name)).ok())
    };
    let before = files();
    let host = TestHost::start("app-1").await;
    let idle = host.processes();
    assert_eq!(idle.len(), 2, "{idle:?}");
    assert!(!format!("{idle:?}").contains(OPS_PASSWORD));
    assert_eq!(host.run("ls -A /root /home; ls /sys/class/net | grep -x lo").await, "/home:\napp\nops\n\n/root:\nlo\n");

    let marker = format!("marker-{}", uuid::Uuid::new_v4());
    let path = format!("/etc/{marker}");
    host.write(&path, [0xff, b'\r']).await;
    assert_eq!(host.read_bytes(&path).await, [0xff, b'\r']);
    host.run(&format!("setsid -f bash -c 'trap \"\" HUP TERM; exec -a {marker} sleep 600' >/dev/null 2>&1")).await;
    let command_line = format!("{marker} 600");
    let has_started = || host.processes().iter().any(|process| process.command_line == command_line);
    eventually("the process", has_started).await;
    let runs_here = || {
        let mut processes = fs::read_dir("/proc").unwrap().flatten();
        processes
            .any(|entry| fs::read(entry.path().join("cmdline")).is_ok_and(|line| line.starts_with(marker.as_bytes())))
    };
    assert!(runs_here());
    let home = host.local_home().path("");

    drop(host);
    assert!(!runs_here());
    assert!(!Path::new(&path).exists() && !home.parent().unwrap().exists());
    assert!(files() == before, "a file in this machine's /etc has changed");
}
