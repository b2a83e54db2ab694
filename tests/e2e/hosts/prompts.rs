//! Prompts, their hooks, line editors and restricted shells.

use super::*;

#[tokio::test]
async fn a_prompt_may_have_any_shape() {
    let shapes = ["'\\h: '", "'what now? '", "'[\\u@\\h \\W]'", "'➜  \\W '", "''", "'\\t\\n'"];
    let without_sign = bash("bind 'set enable-bracketed-paste off'; PS1='web: '");
    all_work(shapes.map(|shape| bash(&format!("PS1={shape}"))).into_iter().chain([without_sign])).await;
}

#[tokio::test]
async fn what_the_host_has_made_read_only_is_left_alone() {
    all_work([
        bash("readonly PS1"),
        bash("PS1='\\[\\e[32m\\]\\w\\n\\t ❯\\[\\e[0m\\] '; readonly PS1 PS0"),
        bash("readonly PAGER=less HISTIGNORE= HISTCONTROL= TMOUT=900"),
        bash("readonly PROMPT_COMMAND='history -a'"),
    ])
    .await;
    for host in bash("readonly PS1 PS2").hosts().await {
        assert_eq!(host.output("echo a").await, "a\n");
        let several = host.run("echo a\necho b").await;
        match host.server {
            Server::Lab(_) => assert!(several.fails("COMMAND_NOT_TYPEABLE").text.contains("PS2 read-only")),
            Server::Sshd(_) => assert_eq!(several.ok().output(), "a\nb\n"),
        }
    }
}

#[tokio::test]
async fn a_command_is_stopped_under_a_read_only_prompt_too() {
    for host in bash("readonly PS1").hosts().await {
        host.output("cd /").await;
        let slow = json!({"command": "sleep 99", "timeout": 1, "confirm": true});
        assert_eq!(host.client.call("exec", slow).await["commandStatus"], "TIMEOUT");
        assert_eq!(host.output("pwd").await, "/\n");
    }
}

#[tokio::test]
async fn a_prompt_that_cannot_be_had_is_refused_with_the_cure() {
    for rc in ["readonly PROMPT_COMMAND='PS1=\"mine$ \"'", "readonly PS1 PROMPT_COMMAND"] {
        for host in bash(rc).hosts().await {
            let refused = host.run("touch ran").await.fails("ASSET_VERIFY_FAILED");
            assert!(refused.text.contains("read-only") && refused.string("next").contains("administrator"));
            assert!(!host.has("ran"));
        }
    }
}

#[tokio::test]
async fn what_prompt_hooks_print_is_not_output() {
    all_work([
        bash("PROMPT_COMMAND='echo \"[took 0s]\"'"),
        bash("readonly PROMPT_COMMAND='echo audited'"),
        bash("PROMPT_COMMAND=('echo one' 'PS1=\"two$ \"; echo two')"),
        bash("PS0='started at \\t\\n'"),
    ])
    .await;
}

#[tokio::test]
async fn a_bash_hook_may_keep_itself_last_or_write_titles() {
    let theme = |rearrange: &str| bash(&format!("theme() {{ PS1='x> '; {rearrange}; }}; PROMPT_COMMAND=theme"));
    all_work([
        theme("PROMPT_COMMAND=theme"),
        theme("PROMPT_COMMAND=\"${PROMPT_COMMAND//;theme};theme\""),
        theme("[[ ${PROMPT_COMMAND[*]} = *' theme' ]] || PROMPT_COMMAND+=(theme)"),
        bash(r#"trap 'printf "\033]0;%s\007" "$BASH_COMMAND"' DEBUG"#),
    ])
    .await;
}

#[tokio::test]
async fn the_hosts_hooks_still_learn_each_status_and_outlive_a_second_reading_of_the_profile() {
    for host in bash("PROMPT_COMMAND='echo $? >> ~/statuses; PS1=\"mine$ \"'").hosts().await {
        host.output(". ~/.rc").await;
        host.output("PROMPT_COMMAND=\"$PROMPT_COMMAND; PS1=later\"").await;
        assert_eq!(host.run("(exit 42)").await["exitCode"], 42);
        assert!(host.read("statuses").ends_with("\n42\n"), "{}", host.read("statuses"));
    }
}

#[tokio::test]
async fn new_mail_is_not_output() {
    let shells = if full_tier() { &["bash", "dash", "zsh", "ksh"][..] } else { &["bash"] };
    for name in shells {
        for host in shell(name, "MAIL=$HOME/mail MAILCHECK=0").file("mail", "old\n").hosts().await {
            assert_eq!(host.output("echo new >> mail; touch -m -d tomorrow mail; echo a").await, "a\n", "{name}");
            assert_eq!(host.output("echo $MAIL | grep -c mail").await, "1\n", "{name}");
        }
    }
}

#[tokio::test]
#[ignore = "needs zsh"]
async fn zsh_frameworks_keep_neither_the_prompt_nor_the_last_word() {
    // As powerlevel10k does.
    let stays_last = "theme() { precmd_functions=(${precmd_functions:#theme} theme); setopt prompt_cr prompt_sp; \
                      PROMPT=$'%~\\n❯ ' RPROMPT=%T; }; precmd_functions=(theme)";
    let accounts = [stays_last, "precmd() { echo noise; }", "preexec() { echo \"running $1\"; }", "setopt no_unset"];
    all_work(accounts.map(|rc| shell("zsh", rc))).await;
    for host in shell("zsh", "REPORTTIME=0").hosts().await {
        assert_eq!(host.output("echo a").await, "a\n");
    }
    for host in shell("zsh", "typeset -r PS1").hosts().await {
        assert!(host.run("echo a").await.fails("ASSET_VERIFY_FAILED").text.contains("read-only"));
    }
}

#[tokio::test]
async fn readline_and_terminal_settings_do_not_change_commands() {
    let inputrc = |line: &str| bash("bind -f ~/keys").file("keys", format!("{line}\n"));
    all_work([
        inputrc("set blink-matching-paren on"),
        inputrc("set editing-mode vi\nset show-mode-in-prompt on"),
        inputrc("set horizontal-scroll-mode on\nset mark-modified-lines on\nset bell-style visible"),
        inputrc("TAB: menu-complete\nSpace: magic-space"),
        bash("stty intr ^G erase ^H kill ^X ixany tab3 istrip"),
        bash("stty -onlcr rows 5 cols 20"),
    ])
    .await;
    for host in bash("stty intr ^G").hosts().await {
        let slow = json!({"target": host.target, "command": "sleep 99", "timeout": 1, "confirm": true});
        assert_eq!(host.client.call("run", slow).await["commandStatus"], "TIMEOUT");
    }
}

#[tokio::test]
async fn a_terminal_without_echo_is_refused_with_the_cure() {
    futures::future::join_all(bash("stty -echo").hosts().await.iter().map(async |host| {
        assert!(host.run("true").await.fails("ASSET_VERIFY_FAILED").string("next").contains("stty -echo"));
    }))
    .await;
}

#[tokio::test]
async fn a_restricted_shell_works_and_stays_restricted() {
    for rc in ["set -r", "USER=ops PATH=$HOME/bin; set -r"] {
        for host in bash(rc).hosts().await {
            host.works(rc).await;
            for forbidden in ["cd /", "echo a > file", "/bin/true"] {
                let answer = host.run(forbidden).await.fails("COMMAND_EXIT_NONZERO");
                assert!(answer.text.contains("restricted"), "{}", answer.text);
            }
        }
    }
}

#[tokio::test]
async fn the_history_gets_the_commands_and_none_of_their_wrapping() {
    let commands = ["uptime", r"printf 'a\n\\'", "echo 'it'\\''s' # a\tcomment", "(exit 3)"];
    for control in ["ignoredups", "ignoreboth"] {
        let rc = format!("HISTFILE=~/saved HISTCONTROL={control} PROMPT_COMMAND='history -a; history 1 >> ~/audited'");
        for host in bash(&rc).hosts().await {
            for command in commands {
                host.run(command).await;
                assert!(host.read("audited").ends_with(&format!("  {command}\n")), "{}", host.read("audited"));
            }
            // Where blanks hide nothing, the probe is kept, and through a bastion the essential line too.
            let saved = host.read("saved");
            let ours = saved.strip_suffix(&format!("{}\n", commands.join("\n"))).unwrap_or_else(|| panic!("{saved}"));
            let allowed =
                if control == "ignoreboth" { 0 } else { 1 + usize::from(matches!(host.server, Server::Lab(_))) };
            assert_eq!(ours.lines().count(), allowed, "{saved}");
        }
    }
}

#[tokio::test]
#[ignore = "needs zsh and sshd"]
async fn zshs_history_gets_the_commands_and_none_of_their_wrapping() {
    let host = shell("zsh", "HISTFILE=~/saved SAVEHIST=99; setopt hist_ignore_space").over_ssh("").await;
    host.output("uptime").await;
    host.client.call("leave", json!({})).await.ok();
    assert_eq!(host.read("saved"), "uptime\n");
}
