//! Character sets, drawing in place, and programs that page or ask under another user.

use super::*;
use crate::support::Scene;

const GBK_LOG: &[u8] = b"ok\n\xca\xa7\xb0\xdc: disk\n";

#[tokio::test]
async fn the_hosts_character_set_is_used_both_ways() {
    for host in bash("export LANG=zh_CN.GBK").file("app.log", GBK_LOG).file("new.log", "失败\n").hosts().await {
        let counted = host.run("grep -c 失败 app.log").await.ok();
        assert!(counted.output() == "1\n" && counted.text.contains("declares GBK"), "{}", counted.text);
        assert_eq!(host.output("tail -1 app.log").await, "失败: disk\n");
        assert!(host.run("tail -1 app.log >&2; false").await.text.contains("失败: disk"));
        assert!(host.run("mkdir 目录 && cd 目录").await.ok().string("cwd").ends_with("/目录"));
        host.run("exit").await;
        assert!(host.output("pwd; cd").await.ends_with("/目录\n"));
        // The second byte of this character is `|`.
        assert!(host.run("echo 億touch ran").await.fails("COMMAND_NOT_TYPEABLE").text.contains("syntax"));
        assert!(host.run("echo 😀").await.fails("COMMAND_NOT_TYPEABLE").text.contains("GBK"));

        host.output("export LC_ALL=C.UTF-8").await;
        assert_eq!(host.output("grep 失败 new.log").await, "失败\n");
    }
}

#[tokio::test]
async fn text_that_the_bastion_converts_is_not_converted_twice() {
    let asset = Asset::new("web", "203.0.113.1").env("LANG", "zh_CN.GBK").file("app.log", GBK_LOG).converted_to_gbk();
    let scene = Scene::start(Lab::builder().asset(asset), unguarded()).await;
    assert_eq!(scene.run("web", "grep 失败 app.log").await.ok().output(), "失败: disk\n");
    scene.exec("echo 😀").await.fails("COMMAND_NOT_TYPEABLE");
}

#[tokio::test]
async fn drawing_in_place_gives_what_a_terminal_would_show() {
    for host in bash("").hosts().await {
        let bar =
            host.run(r"echo start; for i in $(seq 1001 3000); do printf '\r%d' $i; done; echo; echo end").await.ok();
        assert_eq!((bar.output(), &bar["overwrittenChars"]), ("start\n3000\nend\n", &json!(4 * 1999)));
        assert!(bar.text.contains("7996 character(s) were drawn over"), "{}", bar.text);
        let rows = r"printf '\033[?25l'; for i in 1 2 3; do printf 'a %d\nb %d\n\033[2A' $i $i; done; printf '\033[2B'";
        assert_eq!(host.output(rows).await, "a 3\nb 3\n");
        assert_eq!(host.output(r"printf 'password=hunter2222\rport=1\n'").await, "port=1\n");
    }
}

#[tokio::test]
async fn a_jobs_unfinished_row_can_be_read() {
    for host in bash("").hosts().await {
        let job = json!({"target": host.target, "command": "printf 'Waiting...'; sleep 99", "confirm": true});
        let id = host.client.call("job_start", job).await.ok()["jobId"].clone();
        assert_eq!(host.client.call("job_read", json!({"jobId": id, "wait": 45})).await.output(), "Waiting...");
    }
}

#[tokio::test]
#[ignore = "needs less, git, ps and systemctl"]
async fn under_sudo_nothing_is_paged_or_cut() {
    // Like the real one it starts with a fresh environment. Unlike it, it keeps to the throwaway home.
    let account = bash("").file("bin/sudo", "#!/bin/sh\nexec env -i PATH=$PATH TERM=$TERM HOME=$HOME \"$@\"\n");
    let long = format!("{}end", "word ".repeat(60));
    for host in account.file("long.txt", format!("{long}\n").repeat(500)).hosts().await {
        host.output("git init -q; git add long.txt; git -c user.name=t -c user.email=t@example.test commit -qm long")
            .await;
        let counting = json!({"command": "sudo git log -p", "confirm": true, "budget": {"grep": {"pattern": "^\\+(word ){60}end$"}}});
        let log = host.client.call("exec", counting).await.ok();
        assert!(log.text.contains("500 of"), "{:.600}", log.text);
        assert!(host.output("sudo systemctl --root=/ list-unit-files").await.contains("unit files listed"));
        assert!(host.output(&format!("sudo sh -c 'ps -o args -p $$; : {long}'")).await.contains(&long));
        // A pager that the command's words do not give away is stopped with the cure.
        let hidden = host.run("program=gi; sudo ${program}t log -p").await.fails("INTERACTIVE_PROGRAM");
        assert!(hidden.text.contains("--no-pager"));
        assert_eq!(host.output("sleep 1; echo a").await, "a\n");
    }
}

#[tokio::test]
async fn a_program_that_wants_a_password_is_stopped_before_it_tries_an_empty_one() {
    let asking = |from| format!("#!/bin/sh\nprintf 'Password: ' >&2\nhead -n 1 {from}\necho >> ~/failures\nexit 1\n");
    let account = bash("").file("bin/su", asking("")).file("bin/ssh", asking("/dev/tty"));
    futures::future::join_all(account.hosts().await.iter().map(async |host| {
        for command in ["su - app -c id", "cd / && ssh db uptime"] {
            host.run(command).await.fails("PASSWORD_PROMPT");
        }
        assert!(!host.has("failures"));
        assert_eq!(host.output("cat").await, "");
    }))
    .await;
}
