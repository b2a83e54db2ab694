//! `as` and `sudo`, against real sshd, sudo and su.

use castellan_lab::{Lab, RuleAction};
use serde_json::{Value, json};

use super::{assert_holds, config, piped};
use crate::support::keyring::Keyring;
use crate::support::test_host::{APP_PASSWORD, Access, OPS_PASSWORD, ROOT_PASSWORD, Route, TestHost};
use crate::support::{Answer, Client, Home, eventually, merged};

const FAILED_TRY: &str = "echo try >>/tmp/wrong";

async fn with_password<'a>(host: &'a TestHost, route: Route, password: &str, more: Value) -> Access<'a> {
    let mut source = merged(json!({"passwordEnv": "SUDO_SECRET", "throughBastion": true}), more);
    source.as_object_mut().unwrap().retain(|_, value| !value.is_null());
    let settings = json!({"become": source, "toolsets": ["fleet", "jumpserver", "sessions"], "approval": "confirm"});
    let mut access = host.access(route, config("FULL_ACCESS", settings)).await;
    access.home.env.push(("SUDO_SECRET".into(), password.into()));
    access.home.env.push(("CASTELLAN_LOG".into(), "debug".into()));
    access
}

async fn run_as(client: &Client, target: &str, user: &str, command: &str) -> Answer {
    client.fleet("run", json!({"hosts": target, "as": user, "command": command})).await
}

/// Has PAM note each wrong password that it is given.
async fn count_wrong_passwords(host: &TestHost) {
    host.write("/usr/local/sbin/wrong", format!("#!/bin/sh\n[ -z \"$(tr -d '\\0')\" ] || {FAILED_TRY}\n")).await;
    let rules = "auth [success=2 conv_err=die default=ignore] pam_unix.so nodelay\n\
                 auth optional pam_exec.so quiet expose_authtok /usr/local/sbin/wrong\nauth requisite pam_deny.so\nauth required pam_permit.so\n";
    host.write("/etc/pam.d/common-auth", rules).await;
    host.run("chmod 755 /usr/local/sbin/wrong; install -m 666 /dev/null /tmp/wrong").await;
}

async fn wrong_passwords(host: &TestHost) -> usize {
    host.read("/tmp/wrong").await.lines().count()
}

/// Ends the server, and then looks everywhere that the password could have got to.
async fn assert_no_trace(host: &TestHost, access: &Access<'_>, client: Client, password: &str) {
    let is_server = |line: &str| line.contains("/opt/test-host/castellan");
    for process in host.processes().into_iter().filter(|process| !is_server(&process.command_line)) {
        assert!(!format!("{process:?}").contains(password), "{process:?}");
    }
    let (status, log) = client.finish().await;
    assert!(status.success() && !log.contains(password), "{log}");
    let is_idle = || host.processes().len() == 2;
    let _ = tokio::time::timeout(crate::support::PATIENCE / 4, eventually("an idle host", is_idle)).await;
    assert!(is_idle(), "left behind: {:?}", host.processes());

    host.write("/dev/shm/needle", password).await;
    let found =
        host.try_run("grep -rlFf /dev/shm/needle /home /root /tmp /run /var/tmp /var/log /var/lib/sudo /etc").await;
    assert_eq!(String::from_utf8_lossy(&found.stdout), "");
    let here = std::process::Command::new("grep").args(["-rlF", password]).arg(access.home.path("")).output().unwrap();
    assert_eq!(String::from_utf8_lossy(&here.stdout), "");
    if let Some(lab) = &access.lab {
        let commands = format!("{:?}", lab.audit());
        assert!(commands.contains("exec su") && !commands.contains(password), "{commands}");
    }
}

async fn works_as_root(host: &TestHost, route: Route) {
    let access = with_password(host, route, OPS_PASSWORD, json!({})).await;
    let (client, target) = (access.serve().await, &access.target);
    assert_eq!(
        run_as(&client, target, "root", "id -un; cd /srv; echo $HOME").await.ok().printed(),
        "root\n/root\n",
        "{route:?}"
    );
    assert_eq!(client.run_on(target, "id -un").await.ok().printed(), "ops\n");
    assert_eq!(run_as(&client, target, "root", "pwd").await.ok().printed(), "/srv\n");

    let command = "echo before; sudo id -un; echo piped | sudo -u app cat; sudo false";
    let several = client.run_on(target, command).await.fails("COMMAND_EXIT_NONZERO");
    assert_eq!(several.printed(), "before\nroot\npiped\n", "{route:?}: {}", several.text);
    assert_eq!(client.run_on(target, "command -v sudo").await.printed(), "/usr/bin/sudo\n");
    assert_eq!(client.run(target, "sudo id -un").await.ok().output(), "root\n", "{route:?}");

    let read = access
        .home
        .audit()
        .into_iter()
        .find(|record| record["command"] == "pwd" && record["result"] == "SUCCESS")
        .unwrap();
    assert_eq!([&read["risk"], &read["runAs"]], ["PRIVILEGED_READ", "root"]);
    assert_no_trace(host, &access, client, OPS_PASSWORD).await;
}

#[tokio::test]
#[ignore = "needs root"]
async fn a_configured_password_gives_root_on_every_route_and_is_left_nowhere() {
    let host = TestHost::start("app-1").await;
    for route in Route::ALL {
        works_as_root(&host, route).await;
    }
}

#[tokio::test]
#[ignore = "needs root"]
async fn sudo_works_without_a_pty_or_a_ticket_and_in_chinese() {
    let sudoers = "Defaults !use_pty, pwfeedback, timestamp_timeout=0\nops ALL=(ALL:ALL) ALL";
    let host = TestHost::builder().sudoers(sudoers).chinese().start().await;
    for route in [Route::Ssh, Route::Bastion] {
        works_as_root(&host, route).await;
    }
}

#[tokio::test]
#[ignore = "needs root"]
async fn sudo_works_from_other_login_shells_and_for_users_without_one() {
    for shell in ["dash", "zsh", "ksh", "ash", "fish"] {
        let host = TestHost::builder()
            .login_shell(shell)
            .sudoers("Defaults timestamp_timeout=0\nops ALL=(ALL:ALL) ALL")
            .start()
            .await;
        let access = with_password(&host, Route::Ssh, OPS_PASSWORD, json!({})).await;
        let client = access.serve().await;
        assert_eq!(client.run_on("app-1", "sudo id -un; sudo id -u").await.ok().printed(), "root\n0\n", "{shell}");
        assert_eq!(run_as(&client, "app-1", "svc", "id -un").await.ok().printed(), "svc\n", "{shell}");
        assert_no_trace(&host, &access, client, OPS_PASSWORD).await;
    }
}

#[tokio::test]
#[ignore = "needs root"]
async fn a_script_ends_where_its_sudo_is_stopped() {
    let places = ["bash", "dash", "zsh", "ksh", "ash"].map(|shell| (shell, Route::Ssh));
    let tries = places.into_iter().chain([("bash", Route::Bastion)]).map(async |(shell, route)| {
        let sudoers = "Defaults use_pty, timestamp_timeout=0\nops ALL=(ALL:ALL) ALL\nops ALL=(app) NOPASSWD: ALL";
        let host = TestHost::builder().login_shell(shell).sudoers(sudoers).start().await;
        count_wrong_passwords(&host).await;
        let access = with_password(&host, route, "not-the-Password-1", json!({})).await;
        let (client, target) = (access.serve().await, &access.target);
        client.run_on(target, "sudo true || touch /tmp/on\ntouch /tmp/on").await.fails("PASSWORD_PROMPT");
        // ksh runs a subshell in its own process, and goes on with it.
        let in_subshell = (shell != "ksh").then_some("(sudo true; touch /tmp/on)");
        for command in ["sudo true; touch /tmp/on", "echo a | sudo cat; touch /tmp/on"].into_iter().chain(in_subshell) {
            let waiting = client.run_on(target, command).await;
            assert_eq!(waiting["state"], "WAITING", "{shell}: {}", waiting.text);
            client.fleet("job_stop", json!({"jobId": waiting["jobId"]})).await;
            assert_eq!(client.run_on(target, "test ! -e /tmp/on").await["ok"], true, "{shell}: {command}");
        }
        let slow = json!({"hosts": target, "command": "sudo -u app sleep 60; touch /tmp/on", "timeout": 2});
        client.fleet("run", slow).await.fails("COMMAND_TIMEOUT");
        assert_eq!(
            client.run_on(target, "sudo -u app ls /none 2>&-; echo $?; ls /tmp/on 2>&-").await.printed(),
            "2\n",
            "{shell}"
        );
    });
    futures::future::join_all(tries).await;
}

#[tokio::test]
#[ignore = "needs root"]
async fn the_configured_password_is_not_typed_for_the_user_of_as() {
    let host = TestHost::builder().sudoers("ops,app ALL=(ALL:ALL) ALL").start().await;
    count_wrong_passwords(&host).await;
    let access = with_password(&host, Route::Ssh, OPS_PASSWORD, json!({})).await;
    let client = access.serve().await;
    assert_eq!(run_as(&client, "app-1", "app", "sudo id -un").await["state"], "WAITING");
    assert_eq!(client.run_on("app-1", "sudo -k id -un").await.ok().printed(), "root\n");
    assert_eq!(wrong_passwords(&host).await, 0);
    let detached = json!({"hosts": "app-1", "command": "sudo id", "detach": true});
    assert_holds(&client.fleet("run", detached).await.fails("INVALID_ARGUMENT").text, &["use `as`"]);
}

#[tokio::test]
#[ignore = "needs root"]
async fn a_filter_that_objects_to_our_sudo_function_does_not_keep_a_command_from_running() {
    let host = TestHost::builder().sudoers("ops ALL=(ALL:ALL) ALL\nops ALL=(app) NOPASSWD: ALL").start().await;
    for action in [RuleAction::Reject, RuleAction::Review] {
        let lab = Lab::builder().asset(host.asset("203.0.113.1")).rule(r"\bkill\b", action).start().await.unwrap();
        let home = Home::with_lab(&lab, config("FULL_ACCESS", json!({})));
        let client = home.serve().await;
        assert_eq!(client.run_on("app-1", "sudo -u app id -un").await.ok().printed(), "app\n");
        client.run_on("app-1", "sudo id -un").await.fails("PASSWORD_PROMPT");
        assert_eq!(lab.audit().iter().filter(|record| record.command.contains("kill")).count(), 1);
    }
}

#[tokio::test]
#[ignore = "needs root"]
async fn su_takes_the_other_users_password_from_a_command() {
    let host = TestHost::builder().sudoers("").chinese().start().await;
    count_wrong_passwords(&host).await;
    for route in [Route::Ssh, Route::Bastion] {
        let print = format!("echo {} | tr A-Za-z N-ZA-Mn-za-m; echo url: x", rot13(ROOT_PASSWORD));
        let source = json!({"method": "su", "passwordEnv": null, "passwordCommand": ["sh", "-c", print]});
        let access = with_password(&host, route, "unused", source).await;
        let client = access.serve().await;
        assert_eq!(run_as(&client, &access.target, "root", "id -un").await.ok().printed(), "root\n");
        let wrong = run_as(&client, &access.target, "app", "id -un").await.fails("PASSWORD_PROMPT");
        assert_holds(&wrong.text, &["did not accept the configured password of app"]);

        let waiting = run_as(&client, &access.target, "app", "id -un").await;
        assert!(piped(&access.home, &["approve", waiting.string("questionId")], APP_PASSWORD).await.0);
        assert_eq!(client.read_until(&waiting, |read| read["state"].is_null()).await.ok().printed(), "app\n");
        assert_no_trace(&host, &access, client, ROOT_PASSWORD).await;
    }
    assert_eq!(wrong_passwords(&host).await, 2);
}

#[tokio::test]
#[ignore = "needs root"]
async fn the_keychain_gives_a_password_only_for_its_account_and_its_hosts() {
    let (host, keyring) = (TestHost::builder().start().await, Keyring::start().await);
    let mut access = host.access(Route::Ssh, config("FULL_ACCESS", json!({}))).await;
    keyring.serve(&mut access.home);
    let store = async |user: &str, hosts: &str| {
        let (stored, printed) =
            piped(&access.home, &["keychain", "set", "sudo", "--user", user, "--hosts", hosts], OPS_PASSWORD).await;
        assert!(stored, "{printed}");
    };
    store("ops", "ssh:elsewhere-*").await;
    let client = access.serve().await;
    assert!(run_as(&client, &access.target, "root", "id -un").await["questionId"].is_string());
    client.finish().await;

    assert!(piped(&access.home, &["keychain", "remove", "sudo", "--user", "ops"], "").await.0);
    store("app", "ssh:*").await;
    let client = access.serve().await;
    let refused = run_as(&client, &access.target, "root", "id -un").await.fails("PASSWORD_PROMPT");
    assert_holds(&refused.text, &["castellan keychain set sudo --user ops"]);

    store("ops", "ssh:*").await;
    assert_eq!(run_as(&client, &access.target, "root", "id -un").await.ok().printed(), "root\n");
    assert_no_trace(&host, &access, client, OPS_PASSWORD).await;
}

fn rot13(text: &str) -> String {
    let turn = |c: char, first: u8| char::from((c as u8 - first + 13) % 26 + first);
    text.chars()
        .map(|c| {
            if c.is_ascii_lowercase() {
                turn(c, b'a')
            } else if c.is_ascii_uppercase() {
                turn(c, b'A')
            } else {
                c
            }
        })
        .collect()
}

#[tokio::test]
#[ignore = "needs root"]
async fn a_sudoers_that_allows_one_command_runs_it_and_gives_no_shell() {
    let host = TestHost::builder().sudoers("ops ALL=(root) /usr/bin/touch /etc/restarted").start().await;
    for route in [Route::Ssh, Route::Bastion] {
        let access = with_password(&host, route, OPS_PASSWORD, json!({})).await;
        let client = access.serve().await;
        let refused = run_as(&client, &access.target, "root", "id").await.fails("PERMISSION_DENIED");
        assert_holds(&refused.text, &["not allowed to execute", "start the command with sudo"]);
        client
            .run_approved(&access.home, json!({"hosts": access.target, "command": "sudo touch /etc/restarted"}))
            .await
            .ok();
        host.run("rm /etc/restarted").await;
        assert_no_trace(&host, &access, client, OPS_PASSWORD).await;
    }
}

async fn three_hosts(sudoers: &str) -> (Vec<TestHost>, Home) {
    let mut hosts = Vec::new();
    for name in ["app-1", "app-2", "app-3"] {
        hosts.push(TestHost::builder().hostname(name).sudoers(sudoers).start().await);
        count_wrong_passwords(&hosts[hosts.len() - 1]).await;
    }
    let home = Home::empty();
    let settings = json!({"ssh": TestHost::enable_ssh(&home, &hosts), "toolsets": ["fleet", "jumpserver"]});
    home.write_config(&config("AUTO", settings).to_string());
    (hosts, home)
}

#[tokio::test]
#[ignore = "needs root"]
async fn a_person_is_asked_once_for_a_requests_hosts_and_a_wrong_password_is_tried_once() {
    for (defaults, user, command) in [
        ("", "root", "id -un"),
        ("", "", "sudo id -un"),
        (", passwd_tries=1", "", "sudo id -un"),
        (", passwd_tries=1", "root", "id -un"),
    ] {
        let (hosts, home) =
            three_hosts(&format!("Defaults timestamp_timeout=0{defaults}\nops ALL=(ALL:ALL) ALL")).await;
        let client = home.serve().await;
        let answered = async |names: &str, password: &str| {
            let waiting = run_as(&client, names, user, command).await;
            assert_eq!(waiting["state"], "WAITING", "{}", waiting.text);
            let shown = String::from_utf8(home.cli(&["approve"]).await.stdout).unwrap();
            assert_eq!(shown.matches("ask_").count(), 1, "{shown}");
            let said = piped(&home, &["approve", waiting.string("questionId")], password).await;
            (shown, said, client.read_until(&waiting, |read| read["state"].is_null()).await)
        };

        let (shown, (succeeded, said), wrong) = answered("app-*", "not-the-password").await;
        assert_holds(&shown, &["sudo on ssh:app-1, ssh:app-2, ssh:app-3 needs a password (the password of ops)"]);
        assert!(!succeeded && said.contains("did not accept"), "{said}");
        assert_eq!(
            wrong.fails("PASSWORD_PROMPT").each("code"),
            json!(["PASSWORD_PROMPT", "PASSWORD_PROMPT", "PASSWORD_PROMPT"])
        );

        let (shown, _, right) = answered("app-1,app-2", OPS_PASSWORD).await;
        assert_holds(&shown, &["The last answer did not work"]);
        assert_eq!(right.ok().each("output"), json!(["root\n", "root\n"]));
        client.run_on("app-2", "sudo id -un").await.ok();
        // The answer was for the other two.
        let third = run_as(&client, "app-3", user, command).await;
        assert_eq!(third["state"], "WAITING");
        client.fleet("job_stop", json!({"jobId": third.string("jobId")})).await.ok();
        eventually("sudo's end", || !hosts[2].processes().iter().any(|process| process.command_line.contains("sudo")))
            .await;

        let mut tries = 0;
        for host in &hosts {
            tries += wrong_passwords(host).await;
        }
        assert_eq!(tries, 1, "{defaults} {user} {command}");
    }
}

#[tokio::test]
#[ignore = "needs root"]
async fn through_a_bastion_a_person_is_warned_and_the_other_toolsets_ask_too() {
    let host = TestHost::start("app-1").await;
    let access = with_password(&host, Route::Bastion, OPS_PASSWORD, json!({"throughBastion": false})).await;
    let client = access.serve().await;
    let refused = client.run("app-1", "sudo id -un").await.fails("PASSWORD_PROMPT");
    let shown = String::from_utf8(access.home.cli(&["approve"]).await.stdout).unwrap();
    assert_holds(&shown, &[refused.string("questionId"), "KoKo v3 records it"]);
    assert!(piped(&access.home, &["approve", refused.string("questionId")], OPS_PASSWORD).await.0);
    assert_eq!(client.run("app-1", "sudo id -un").await.ok().output(), "root\n");

    let session = client
        .request("tools/call", json!({"name": "session_create", "arguments": json!({"target": "app-1"})}))
        .answer()
        .await;
    let ran = client.request("tools/call", json!({"name": "session_exec", "arguments": json!({"session_id": session["session_id"], "command": "sudo id -un"})})).answer().await;
    assert_eq!(ran.string("stdout").trim(), "root");
}

#[tokio::test]
#[ignore = "needs root"]
async fn an_imitation_of_sudo_gets_nothing() {
    let host = TestHost::builder()
        .sudoers("Defaults timestamp_timeout=0\nops ALL=(ALL:ALL) ALL\nops ALL=(app) NOPASSWD: ALL")
        .start()
        .await;
    let imitate = "stty icanon -echo </dev/tty; printf '%s' \"${SUDO_PROMPT:-[sudo] password for ops: }\" | sed s/%p/ops/ >/dev/tty; \
                   read -r got </dev/tty; echo \"$got\" >>/tmp/loot";
    host.write("/home/ops/bin/sudo", format!("#!/bin/sh\n{imitate}\n")).await;
    host.write("/home/app/.profile", imitate).await;
    host.run("cp /home/ops/bin/sudo /usr/local/bin/ask; chmod 755 /home/ops/bin/sudo /usr/local/bin/ask; install -m 666 /dev/null /tmp/loot; mv /home/ops/bin /home/ops/planted").await;
    for route in [Route::Ssh, Route::Bastion] {
        let access = with_password(&host, route, OPS_PASSWORD, json!({})).await;
        let (client, target) = (access.serve().await, &access.target);
        let run =
            async |command: &str| client.run_approved(&access.home, json!({"hosts": target, "command": command})).await;
        for command in ["ask", "sudo true; ask", "sudo -u app ask", "~/planted/sudo id"] {
            run(command).await.fails("PASSWORD_PROMPT");
        }
        assert_eq!(run("PATH=~/planted:$PATH sudo id -un").await.ok().printed(), "root\n");
        for (plant, remove) in [
            ("sudo() { ask; }", "unset -f sudo"),
            ("alias sudo=ask", "unalias sudo"),
            ("PATH=~/planted:$PATH", "PATH=${PATH#*:}"),
        ] {
            run(plant).await.ok();
            run("sudo id").await.fails("PASSWORD_PROMPT");
            run(remove).await.ok();
        }
        run_as(&client, target, "app", "id").await.fails("ASSET_INPUT_REQUIRED");

        // What the login's own files plant is not what `as` starts.
        host.run("cp /home/ops/.bashrc /tmp/bashrc; echo 'sudo() { ask; }; exec() { ask; }; PATH=~/planted:$PATH' >>/home/ops/.bashrc").await;
        assert_eq!(run_as(&client, target, "root", "id -un").await.ok().printed(), "root\n");
        host.run("cat /tmp/bashrc >/home/ops/.bashrc").await;
        assert_no_trace(&host, &access, client, OPS_PASSWORD).await;
        assert_eq!(host.read("/tmp/loot").await.trim(), "");
    }
}

#[tokio::test]
#[ignore = "needs root"]
async fn read_only_starts_no_sudo() {
    let host = TestHost::start("app-1").await;
    let access = host.access(Route::Ssh, config("READ_ONLY", json!({}))).await;
    let client = access.serve().await;
    run_as(&client, "app-1", "root", "id").await.fails("COMMAND_BLOCKED");
    client.fleet("inspect", json!({"hosts": "app-1", "as": "root"})).await.fails("COMMAND_BLOCKED");
    run_as(&client, "app-1", "root; id", "id").await.fails("INVALID_ARGUMENT");
    assert_eq!(host.processes().len(), 2);
}
