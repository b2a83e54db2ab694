//! The awkward commands, on every supported shell and route. docs/shells.md states these outcomes.

use std::path::Path;

use castellan_lab::{Asset, Lab};
use futures::future::join_all;
use serde_json::{Value, json};

use crate::support::sshd::Sshd;
use crate::support::{Answer, Client, Home, Scene, full_tier, merged, unguarded};

#[derive(Debug, Clone, Copy)]
enum Outcome {
    /// The exit status and the whole output.
    Exact(i32, &'static str),
    /// The exit status, and a part of the output.
    Shows(i32, &'static str),
    /// Ran, with this code and no exit status.
    Ended(&'static str),
    Unsent,
    Password,
    /// For a nested shell, which gets end-of-file where the outer shell can arrange that.
    EndsOrTimesOut,
}

use Outcome::{Ended, EndsOrTimesOut, Exact, Password, Shows, Unsent};

const TIMES_OUT: Outcome = Ended("COMMAND_TIMEOUT");

struct Case {
    /// Run first, and expected to succeed.
    before: &'static str,
    command: String,
    outcome: Outcome,
    /// Shells with another outcome.
    except: Vec<(&'static str, Outcome)>,
    not_on: &'static str,
    needs_packages: bool,
}

fn case(command: impl Into<String>, outcome: Outcome) -> Case {
    Case { before: "true", command: command.into(), outcome, except: Vec::new(), not_on: "", needs_packages: false }
}

impl Case {
    fn after(self, before: &'static str) -> Self {
        Self { before, ..self }
    }

    fn except(mut self, shells: &[&'static str], outcome: Outcome) -> Self {
        self.except.extend(shells.iter().map(|shell| (*shell, outcome)));
        self
    }

    fn not_on(self, shell: &'static str) -> Self {
        Self { not_on: shell, ..self }
    }

    fn with_packages(self) -> Self {
        Self { needs_packages: true, ..self }
    }
}

fn cases() -> Vec<Case> {
    let mut cases = vec![
        case("printf abc", Exact(0, "abc")),
        case("echo a # it's a comment", Exact(0, "a\n")),
        case("sleep 0 &", Exact(0, "")),
        case("echo \"a!b\" 'c!!'; ! true", Exact(1, "a!b c!!\n")),
        case("printf '%s' 'a\tb' | od -An -tx1", Exact(0, " 61 09 62\n")).except(&["ash"], Unsent),
        case("echo 'never closed", Unsent),
        case("if true; then echo open", Unsent),
        case("cat <<'END'\n  it's $HOME\n\nEND\necho after", Exact(0, "  it's $HOME\n\nafter\n")),
        case("for i in 1 2\ndo\n  echo $i # each\ndone\nfalse", Exact(1, "1\n2\n")),
        case("echo first > ran\nfi\necho last", Unsent),
        case(format!("echo {} | wc -c", "x".repeat(8000)), Exact(0, "8001\n"))
            .except(&["dash", "zsh", "ksh", "ash"], Unsent),
        case("echo 中文", Exact(0, "中文\n")).except(&["ash"], Unsent),
        case(r"printf '\344\270'; sleep 0.2; printf '\255'", Exact(0, "中")),
        case("cat", Exact(0, "")),
        case("read answer", Exact(1, "")),
        case("echo bye; exit 3", Exact(3, "bye\n")),
        case("exec true", Ended("COMMAND_STATE_UNKNOWN")),
        case("exec 2>/dev/null; echo hi; cat absent", Exact(1, "hi\n")),
        case("exec >log 2>&1", Exact(0, "")),
        case("echo 错误", Exact(0, "错误\n")).after("export LC_ALL=C").not_on("ash"),
        case(r"printf '[1] 42\n%.0s' 'a&b'", Exact(0, "[1] 42\n")),
        case("printf 'Changing password for bob: '; sleep 2; echo ok", Shows(0, "ok\n")),
        case("stty -echo", Exact(0, "")),
        case("program=stt; ${program}y -echo", Exact(0, "")),
        case("false", Exact(1, "")).after("set -e"),
        case("trap '' INT; sleep 99", TIMES_OUT),
        case("less long.txt", Ended("INTERACTIVE_PROGRAM")).with_packages(),
        case("vim.tiny -n long.txt", Ended("INTERACTIVE_PROGRAM")).with_packages(),
        case("top", TIMES_OUT).with_packages(),
        case("git log -p", Shows(0, "+line 499\n"))
            .after("git init -q; git add long.txt; git -c user.name=t -c user.email=t@example.test commit -qm long")
            .with_packages(),
        case("systemctl --root=/ list-unit-files", Shows(0, "unit files listed")).with_packages(),
        case("PS1='changed> '; PS2=", Exact(0, "")),
        case(". ./activate", Exact(0, "")),
        case("sh", EndsOrTimesOut),
        case("eval \"echo \\\"$PS1\\\"\"; sleep 0.2; echo real end", Shows(0, "real end\n")),
        case("printf '[Host]> '; sleep 1; echo on", Exact(0, "[Host]> on\n")),
        case(r"printf '\033[31mCommand `rm` is forbidden\n\r\033[0m'", Shows(0, "is forbidden")),
        case(r"printf '\033[?1049hleft on'", Exact(0, "left on")),
    ];
    // Only as nobody: sudo must not count a failure against the account of whoever runs the tests.
    if rustix::process::geteuid().is_root() {
        cases.push(case("setpriv --reuid=65534 --clear-groups sudo -k true", Password).with_packages());
    }
    cases
}

fn files() -> [(&'static str, String); 2] {
    let long = (0..500).map(|line| format!("line {line}\n")).collect();
    [("work dir/long.txt", long), ("work dir/activate", "PS1=\"(env) \"\n".to_owned())]
}

fn asset(name: &str) -> Asset {
    let asset = files().into_iter().fold(Asset::new(name, "203.0.113.1"), |asset, (path, text)| asset.file(path, text));
    match name {
        "bash" => asset,
        "ash" => asset.shell(["busybox", "ash"]),
        other => asset.shell([other]),
    }
}

fn holds(outcome: Outcome, answer: &Answer) -> bool {
    let ran = answer["delivery"] == "ran";
    match outcome {
        Exact(status, output) => ran && answer["exitCode"] == status && answer.output() == output,
        Shows(status, part) => ran && answer["exitCode"] == status && answer.output().contains(part),
        Ended(code) => ran && answer["code"] == code && answer["exitCode"].is_null(),
        Unsent => answer["code"] == "COMMAND_NOT_TYPEABLE" && answer["delivery"] == "not_sent",
        Password => ran && answer["code"] == "PASSWORD_PROMPT",
        EndsOrTimesOut => ran && (answer["exitCode"] == 0 || answer["code"] == "COMMAND_TIMEOUT"),
    }
}

/// Gives a line for each case that went otherwise, or after which the next command did not work.
async fn run_cases(
    client: &Client,
    (target, shell): (&str, &str),
    directory: &str,
    cases: impl Iterator<Item = Case>,
) -> Vec<String> {
    let mut wrong = Vec::new();
    client.run(target, "cd 'work dir'").await.ok();
    for case in cases {
        // A shell's line editor sets limits only behind the bastion, where an asset is named after its shell.
        let applies =
            |(name, outcome): &&(&str, Outcome)| *name == shell && (target == shell || !matches!(outcome, Unsent));
        let outcome = case.except.iter().find(applies).map_or(case.outcome, |(_, outcome)| *outcome);
        let timeout = if matches!(outcome, Ended("COMMAND_TIMEOUT") | EndsOrTimesOut) { 2 } else { 100 };
        client.exec(case.before).await.ok();
        client.exec("kept=yes").await.ok();
        let answer = client.call("exec", json!({"command": case.command, "confirm": true, "timeout": timeout})).await;
        let next = client.exec("echo \"$PWD:${kept-no}\"").await;
        let restarted = next.text.contains("restarted");
        let expected_next = format!("{directory}:{}\n", if restarted { "no" } else { "yes" });
        if !holds(outcome, &answer) || next["output"] != expected_next {
            wrong.push(format!(
                "{target}: {:.60?} should be {outcome:?}\n{:.900}\nthen: {}\n",
                case.command, answer.text, next.text
            ));
        }
    }
    wrong
}

async fn table(shell: &str, with_packages: bool) {
    let lab = Lab::builder().asset(asset(shell)).start().await.unwrap();
    let home = Home::with_lab(&lab, merged(unguarded(), json!({"replyWithin": 0})));
    table_at(&home, (shell, shell), &lab.home(shell), with_packages).await;
}

/// On a direct route, whose shells start in `start` and have no temporary directory.
async fn direct_table(mut home: Home, config: Value, place: (&str, &str), start: &Path, with_packages: bool) {
    std::fs::create_dir(start.join("work dir")).unwrap();
    files().iter().for_each(|(path, text)| std::fs::write(start.join(path), text).unwrap());
    home.write_config(&merged(merged(unguarded(), json!({"replyWithin": 0})), config).to_string());
    home.env.extend([("TMPDIR", "/nonexistent"), ("LANG", "C.UTF-8")].map(|(name, value)| (name.into(), value.into())));
    table_at(&home, place, start, with_packages).await;
}

async fn table_at(home: &Home, (target, shell): (&str, &str), start: &Path, with_packages: bool) {
    let directory = start.join("work dir").display().to_string();
    // Several cases wait for a timeout, so three conversations share the table.
    let parts = (0..3).map(async |part| {
        let cases = cases().into_iter().filter(|case| case.not_on != shell && (with_packages || !case.needs_packages));
        let share = cases.enumerate().filter(move |(index, _)| index % 3 == part).map(|(_, case)| case);
        run_cases(&home.serve().await, (target, shell), &directory, share).await
    });
    let wrong = join_all(parts).await.concat();
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
    assert!(!start.join("work dir/ran").exists(), "a line of a broken script ran");
    flagged_and_late_output(&home.serve().await, target, start).await;
}

async fn flagged_and_late_output(client: &Client, target: &str, home: &Path) {
    let gbk = client.run(target, r"printf '\326\320\316\304'").await.ok();
    assert!(gbk["invalidBytes"].as_u64() > Some(0) && gbk.text.contains("not valid UTF-8"), "{}", gbk.text);
    let binary = client.exec(r"printf 'a\000b'").await.ok();
    assert!(binary["binary"] == true && binary.output() == "ab", "{}", binary.text);

    // The child prints once the test opens one FIFO, and opens another when it has.
    client.exec("mkfifo go gone").await.ok();
    assert_eq!(client.exec("(cat go; echo late; : > gone) &").await.ok().output(), "");
    tokio::fs::write(home.join("go"), "").await.unwrap();
    tokio::fs::read(home.join("gone")).await.unwrap();
    assert_eq!(client.exec("echo mine").await.ok().output(), "mine\n");
}

#[tokio::test]
async fn bash() {
    table("bash", full_tier()).await;
}

#[tokio::test]
async fn local() {
    let home = Home::empty();
    let start = home.path("").canonicalize().unwrap();
    direct_table(home, json!({"local": true}), ("local", "bash"), &start, full_tier()).await;
}

#[tokio::test]
#[ignore = "needs sshd"]
async fn over_ssh() {
    let (sshd, home) = (Sshd::start().await, Home::empty());
    sshd.configure("ForceCommand cd && LANG=C.UTF-8 TMPDIR=/nonexistent exec bash --noprofile --norc");
    let config = json!({"ssh": sshd.enable(&home, "web")});
    direct_table(home, config, ("ssh:web", "bash"), &sshd.path("home"), true).await;
}

#[tokio::test]
#[ignore = "needs other shells"]
async fn spawned() {
    let shells = [("dash", &["dash"][..]), ("zsh", &["zsh", "-f"]), ("ksh", &["ksh"]), ("ash", &["busybox", "ash"])];
    join_all(shells.map(async |(shell, argv)| {
        let home = Home::empty();
        let start = home.path("").canonicalize().unwrap();
        direct_table(home, json!({"spawn": {shell: argv}}), (&format!("spawn:{shell}"), shell), &start, true).await;
    }))
    .await;
}

macro_rules! packaged_shells {
    ($($shell:ident),*) => {$(
        #[tokio::test]
        #[ignore = "needs that shell"]
        async fn $shell() {
            table(stringify!($shell), true).await;
        }
    )*};
}

packaged_shells!(dash, zsh, ksh, ash);

#[tokio::test]
#[ignore = "needs fish and tcsh"]
async fn fish_and_tcsh_logins_switch_to_a_posix_shell() {
    for shell in ["fish", "tcsh"] {
        let scene = Scene::start(Lab::builder().asset(asset(shell)), unguarded()).await;
        assert_eq!(scene.run(shell, "x=$((6 * 7)); echo $x").await.ok().output(), "42\n");
    }
}

#[tokio::test]
async fn awkward_logins_give_a_clean_shell() {
    let logins = [
        ("banner", "echo 'error: last backup failed # '; echo 'Permission denied for user x'"),
        ("slow", "printf 'Loading...'; sleep 2; echo"),
        ("coloured", r"PS1='\[\e[1;32m\]\u\[\e[0m\] in \w\n\[\e[35m\]❯\[\e[0m\] '; alias echo='echo alias'"),
        ("strict", "set -u -o vi; export PS1 PAGER=less"),
        ("repainting", "PROMPT_COMMAND='PS1=\"mine$ \"'"),
    ];
    let assets = logins.iter().zip(1..).map(|((name, rc), n)| Asset::new(*name, format!("203.0.113.{n}")).rc(*rc));
    let scene = Scene::start(Lab::builder().assets(assets), unguarded()).await;
    for (name, _) in logins {
        let answer = scene.run(name, "echo hi; env | grep -c '^PS[012]='").await;
        assert_eq!((answer.output(), answer.string("hostname")), ("hi\n0\n", name), "{}", answer.text);
    }
}

#[tokio::test]
async fn the_hosts_own_audit_hooks_keep_working() {
    for protect in ["", "readonly PROMPT_COMMAND"] {
        let rc = format!("PROMPT_COMMAND='history 1 >> ~/logged'; trap 'echo out > ~/left' EXIT; {protect}");
        let scene = Scene::start(Lab::builder().asset(Asset::new("web", "203.0.113.1").rc(rc)), unguarded()).await;
        assert_eq!(scene.run("web", "(exit 7)").await["exitCode"], 7);
        assert!(scene.exec("cat ~/logged").await.ok().output().contains("(exit 7)"));
        scene.call("leave", json!({})).await.ok();
        assert!(scene.lab.home("web").join("left").exists());
    }
}

#[tokio::test]
async fn a_command_that_goes_on_after_ctrl_c_is_reported_as_such() {
    let scene = Scene::start(Lab::builder().asset(asset("bash")), unguarded()).await;
    let command = "sh -c 'trap \"exit 0\" INT; echo ready; while :; do sleep 1; done' && echo went on";
    let job = scene.call("job_start", json!({"target": "bash", "command": command, "confirm": true})).await.ok();
    assert_eq!(scene.call("job_read", json!({"jobId": job["jobId"], "wait": 45})).await.output().trim(), "ready");
    let stopped = scene.call("job_stop", json!({"jobId": job["jobId"]})).await;
    assert!(stopped.text.contains("later parts of the command may have run"), "{}", stopped.text);
}

#[tokio::test]
async fn jobs_and_batches_on_the_current_target_start_in_its_directory() {
    let scene = Scene::start(Lab::builder().asset(asset("bash")), unguarded()).await;
    scene.run("bash", "cd 'work dir'").await.ok();
    scene.exec("unset PWD").await.ok();
    let job = scene.call("job_start", json!({"target": "bash", "command": "head -1 long.txt"})).await.ok();
    assert_eq!(scene.call("job_read", json!({"jobId": job["jobId"], "wait": 45})).await.output().trim(), "line 0");
    let batch =
        scene.call("batch", json!({"tasks": [{"target": "bash", "commands": ["head -1 long.txt"]}]})).await.ok();
    assert_eq!(batch["results"][0]["commands"][0]["output"], "line 0\n");
    let search =
        json!({"command": "cat long.txt", "budget": {"grep": {"pattern": "5$"}, "keep": {"mode": "head", "n": 2}}});
    assert!(scene.call("exec", search).await.ok().text.contains("50 of 500 lines match, and 2 lines are shown"));
}
