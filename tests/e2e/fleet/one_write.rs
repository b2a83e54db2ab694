//! On a direct route a command is sent in one write, and the shell runs it only if it arrived whole.

use std::time::Duration;

use serde_json::json;

use super::{assert_holds, config, web_hosts};
use crate::support::{Home, Scene, full_tier};

/// Stands between Castellan and a shell, and passes what is typed through the sed script in `damage`.
const MEDDLER: &str = r#"
import os, pty, select, subprocess, sys, tty
child, inner = pty.fork()
if child == 0:
    os.execvp(sys.argv[2], sys.argv[2:])
tty.setraw(0)
while True:
    ready = select.select([0, inner], [], [])[0]
    try:
        data = os.read(ready[0], 1 << 20)
    except OSError:
        break
    if ready[0] == 0 and b"MARKED" in data:
        data = subprocess.run(["sed", "-z", "-f", sys.argv[1]], input=data, capture_output=True).stdout
    if not data:
        break
    os.write(inner if ready[0] == 0 else 1, data)
"#;

fn shells() -> Vec<Vec<&'static str>> {
    let others = [vec!["dash"], vec!["zsh", "-f"], vec!["ksh"], vec!["busybox", "ash"]];
    [vec!["bash", "--norc"]].into_iter().chain(others.into_iter().filter(|_| full_tier())).collect()
}

#[tokio::test]
async fn any_text_of_any_length_arrives_exactly() {
    for shell in shells() {
        let home = Home::empty();
        home.write_config(&config("READ_ONLY", json!({"spawn": {"box": shell}})).to_string());
        let client = home.serve().await;
        let line = format!("\t'\"\\ #$`!%s%% é 中文 {}", "x".repeat(7_000));
        let text = format!("{line}\n{}", "a line!\n".repeat(900));
        let answer = client
            .fleet("run", json!({"hosts": "box", "command": format!("cat <<'END'\n{text}END"), "maxChars": 20_000}))
            .await;
        assert!(answer.ok().printed() == text, "{shell:?}");
        client.run_on("box", "false").await.fails("COMMAND_EXIT_NONZERO");
        assert_eq!(client.run_on("box", "echo $?").await.printed(), "1\n", "{shell:?}");
    }
}

#[tokio::test]
async fn a_subshell_keeps_its_own_redirections() {
    for shell in shells() {
        let home = Home::empty();
        home.write_config(&config("READ_ONLY", json!({"spawn": {"box": shell}})).to_string());
        let client = home.serve().await;
        assert_eq!(client.run_on("box", "(echo hidden) >/dev/null").await.ok().printed(), "", "{shell:?}");
        client.run_on("box", "false").await.fails("COMMAND_EXIT_NONZERO");
        assert_eq!(
            client.run_on("box", "(echo $?; cat) <<'END'\ntext\nEND").await.ok().printed(),
            "1\ntext\n",
            "{shell:?}"
        );
    }
}

#[tokio::test]
#[ignore = "needs python3"]
async fn a_command_that_arrives_cut_or_changed_does_not_run() {
    let damages = [
        "s/MARKED/MARKEE/",
        "s/-whole//",
        "s/^{ _ck //",
        "s/^.*touch/touch/",
        "s/^{ _ck '%s//",
        r"s/%s' .*/%s' \&\& :; }; eval \x22$_cc\x22; _cx\n/",
    ];
    for shell in shells() {
        let home = Home::empty();
        std::fs::create_dir(home.path("work")).unwrap();
        let damage = home.path("damage").display().to_string();
        let argv = [vec!["python3", "-c", MEDDLER, &damage], shell.clone()].concat();
        home.write_config(&config("FULL_ACCESS", json!({"spawn": {"box": argv}})).to_string());
        let client = home.serve().await;
        // The short one is checked against a second copy, and the long one against its checksum.
        for command in ["touch MARKED-whole".to_owned(), format!("touch MARKED-whole # {}", "long ".repeat(40))] {
            let run = async || {
                let arguments = json!({"hosts": "box", "command": command, "cwd": home.path("work"), "timeout": 2});
                client.fleet("run", arguments).await
            };
            let of_proof = if command.contains("long") { r"s/\n'\([0-9]\)/\n'1\1/" } else { r"s/\\167\\150/\\167/" };
            for script in damages.into_iter().chain([of_proof]) {
                std::fs::write(&damage, script).unwrap();
                let answer = run().await;
                assert!(
                    answer.is_error && answer["hosts"][0]["delivery"] != "ran",
                    "{shell:?} {script}: {}",
                    answer.text
                );
                assert_eq!(std::fs::read_dir(home.path("work")).unwrap().count(), 0, "{shell:?} {script}");
            }
            std::fs::write(&damage, "").unwrap();
            run().await.ok();
            std::fs::remove_file(home.path("work/MARKED-whole")).unwrap();
        }
    }
}

#[tokio::test]
async fn behind_a_bastion_a_script_that_cannot_be_typed_in_time_is_given_up_with_the_cause() {
    let lab = web_hosts(1).round_trip(Duration::from_millis(100));
    let settings = config("READ_ONLY", json!({"toolsets": ["jumpserver"], "replyWithin": 45}));
    let Scene { client, lab: _lab, home: _home } = Scene::start(lab, settings).await;
    client.run("web-1", "true").await.ok();
    let refused = client.exec(&"echo a\n".repeat(1_000)).await.fails("COMMAND_NOT_TYPEABLE");
    assert_eq!(refused["delivery"], "not_sent");
    assert_holds(&refused.text, &["line by line", "send it in parts"]);
    assert_eq!(client.exec("echo next").await.ok().output(), "next\n");
}
