//! The bastion's filter and audit see every command, and nothing that is not one.

use castellan_lab::{CommandSource, Flavour, LabBuilder, RuleAction};
use futures::future::join_all;

use super::*;
use crate::support::Scene;

/// Each way in which KoKo has read commands.
fn bastions(asset: &Asset) -> [LabBuilder; 3] {
    let lab = || Lab::builder().asset(asset.clone());
    [lab().flavour(Flavour::V3), lab(), lab().command_source(CommandSource::CursorRow)]
}

fn web() -> Asset {
    Asset::new("web", "203.0.113.1")
}

fn rejected(lab: &Lab) -> Vec<String> {
    lab.audit().into_iter().filter(|entry| entry.rejected).map(|entry| entry.command).collect()
}

#[tokio::test]
async fn no_output_lets_the_next_command_past_the_filter() {
    let outputs = [
        r"printf '\030%017d\n' 0",
        "head -c 200000 /bin/bash",
        r"printf '\030B0100000023be50\r\212'",
        r"printf '\033[?1049h\033[2;1H'",
        r"printf '\033[?47h\033[2;1H%01010d\033[?47l' 0",
        "yes r | head -c 300000",
        r"printf '\n\n\nr\033[3A'",
        r"printf 'Password:\377\n'",
        r"printf '\377\n'",
        r"sh -c 'trap : INT; yes r | head -c 200000; sleep 99; yes r | head -c 200000'",
        r#"sh -c 'f() { printf "\033[2K\033[1J"; }; trap f INT; printf r; sleep 99'"#,
    ];
    join_all(bastions(&web().file("work/keep", "")).map(async |lab| {
        let scene = Scene::start(lab.rule("rm", RuleAction::Reject), unguarded()).await;
        scene.run("web", "cd work").await.ok();
        for (before, output) in outputs.iter().enumerate() {
            let timeout = if output.contains("sleep") { 2 } else { 100 };
            scene.call("exec", json!({"command": output, "timeout": timeout, "confirm": true})).await;
            let refused = scene.exec("rm -f keep\u{3000} keep").await;
            assert_eq!(refused["code"], "BASTION_REJECTED", "after {output}: {}", refused.text);
            let recorded = rejected(&scene.lab);
            assert!(
                recorded.len() == before + 1 && recorded[before].starts_with("rm -f keep"),
                "{output}: {recorded:?}"
            );
            assert_eq!(scene.exec("ls").await.ok().output(), "keep\n");
        }
    }))
    .await;
}

#[tokio::test]
async fn binary_output_between_commands_or_at_login_is_noticed_too() {
    let noisy = Asset::new("noisy", "203.0.113.2").rc(r"printf '\030%017d\n' 0");
    let lab = Lab::builder().assets([web().file("keep", ""), noisy]).rule("rm", RuleAction::Reject);
    let scene = Scene::start(lab, unguarded()).await;
    let printed = scene.run("web", r"printf '\030'").await.ok();
    assert!(printed.text.contains("file transfer"), "{}", printed.text);

    // The child prints once the test opens one FIFO, and opens another when it has.
    scene.exec(r"mkfifo go gone; (cat go; printf '\030%017d\n' 0; : > gone) &").await.ok();
    tokio::fs::write(scene.lab.home("web").join("go"), "").await.unwrap();
    tokio::fs::read(scene.lab.home("web").join("gone")).await.unwrap();
    scene.exec("rm keep").await.fails("BASTION_REJECTED");

    assert!(scene.run("noisy", "true").await.fails("ASSET_VERIFY_FAILED").text.contains("binary"));
}

#[tokio::test]
async fn a_host_is_entered_under_a_strict_filter_and_nothing_is_disguised() {
    let words = ["rm", "su", "exec", "eval", "trap", "unset", "history", "export", "chmod", "kill"];
    let shells = if full_tier() { &["bash", "dash", "zsh", "ksh", "fish"][..] } else { &["bash"] };
    for action in [RuleAction::Reject, RuleAction::Review, RuleAction::NotifyAndWarn] {
        join_all(shells.iter().map(async |name| {
            let lab = Lab::builder().asset(web().shell([*name]));
            let scene = Scene::start(words.iter().fold(lab, |lab, word| lab.rule(*word, action)), unguarded()).await;
            let first = scene.run("web", "echo \"a${PAGER-}\"").await.ok();
            assert!(
                first.output() == "a\n" && first.text.contains("refused optional set-up"),
                "{name}: {}",
                first.text
            );
            assert_eq!(scene.exec("cat\n(exit 3)").await["exitCode"], 3, "{name}");

            scene.call("leave", json!({})).await.ok();
            let alarms = rejected(&scene.lab).len();
            assert_eq!(scene.run("web", "echo again").await.ok().output(), "again\n");
            assert_eq!((rejected(&scene.lab).len(), scene.lab.pending_reviews()), (alarms, 0), "{name}");
        }))
        .await;
    }
}

#[tokio::test]
async fn any_optional_part_may_be_refused() {
    join_all(["stty", "unalias", "bind", "PROMPT_COMMAND", "HISTIGNORE", r"\(\)"].map(async |word| {
        let scene = Scene::start(Lab::builder().asset(web()).rule(word, RuleAction::Reject), unguarded()).await;
        assert_eq!(scene.run("web", "kept='a!b'; cat").await.ok().output(), "", "{word}");
        scene
            .call("exec", json!({"command": "sleep 99", "timeout": 1, "confirm": true}))
            .await
            .fails("COMMAND_TIMEOUT");
        assert_eq!(scene.exec("echo \"$kept!c\"").await.ok().output(), "a!b!c\n", "{word}");
    }))
    .await;
}

#[tokio::test]
async fn where_history_expansion_stays_on_nothing_that_it_would_change_is_typed() {
    let scene = Scene::start(Lab::builder().asset(web()).rule("hist.*", RuleAction::Reject), unguarded()).await;
    assert_eq!(scene.run("web", "echo a").await.ok().output(), "a\n");
    assert!(scene.exec("echo !!").await.fails("COMMAND_NOT_TYPEABLE").text.contains("history expansion"));
}

#[tokio::test]
async fn the_essential_line_is_quoted_when_it_is_refused() {
    let scene = Scene::start(Lab::builder().asset(web()).rule("uname", RuleAction::Reject), json!({})).await;
    let refused = scene.run("web", "uptime").await.fails("BASTION_REJECTED");
    assert!(refused.string("next").contains("allow this line: echo") && refused.string("next").len() < 400);
    assert!(scene.lab.audit().iter().all(|entry| entry.command != "uptime"));
}

#[tokio::test]
async fn neither_output_nor_the_directory_becomes_a_command_after_ctrl_c() {
    let shells = if full_tier() { &["bash", "dash", "zsh"][..] } else { &["bash"] };
    for name in shells {
        let chatty = "trap 'echo kill; exit 130' INT; while :; do echo kill; sleep 0.05; done";
        join_all(bastions(&web().shell([*name]).file("kill/file", "").program("chatty", chatty)).map(async |lab| {
            let scene = Scene::start(lab.rule("kill", RuleAction::Reject), unguarded()).await;
            let stop = async |command: &str| {
                let stopped = scene.call("exec", json!({"command": command, "timeout": 1, "confirm": true})).await;
                assert_eq!(stopped["commandStatus"], "TIMEOUT", "{name}: {}", stopped.text);
            };
            scene.run("web", "kept=yes").await.ok();
            stop("chatty").await;
            // Only bash can clear KoKo's screen, and so keep its variables.
            assert_eq!(
                scene.exec("echo ${kept-no}").await.ok().output(),
                if *name == "bash" { "yes\n" } else { "no\n" }
            );
            scene.exec("cd k*ll; kept=again").await.ok();
            stop("sleep 99").await;
            assert_eq!(scene.exec("echo $kept; ls").await.ok().output(), "again\nfile\n", "{name}");
            assert_eq!(rejected(&scene.lab), [""; 0], "{name}");
        }))
        .await;
    }
}
