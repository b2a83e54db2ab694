//! Completion scripts in real shells, and the schema.

use serde_json::Value;

use super::{cli, program, run, write};
use crate::support::Home;

async fn home_with_script(shell: &str, file: &str) -> Home {
    let home = Home::empty();
    write(&home, file, cli(&home, &["completions", shell]).await.ok().out);
    home
}

#[tokio::test]
async fn bash_completes_a_client() {
    let home = home_with_script("bash", "script").await;
    let script = r#". ./script; COMP_WORDS=(castellan setup cod); COMP_CWORD=2
        _castellan castellan cod setup; echo "${COMPREPLY[@]}""#;
    assert_eq!(run(program(&home, "bash").args(["-c", script])).await.ok().out, "codex\n");
}

#[tokio::test]
#[ignore = "needs fish"]
async fn fish_completes_a_command_and_a_flag() {
    let home = home_with_script("fish", "script").await;
    let script = "source script; complete -C 'castellan imp'; complete -C 'castellan setup codex --wr'";
    run(program(&home, "fish").args(["--no-config", "-c", script])).await.ok().says(&["import\t", "--write\t"]);
}

#[tokio::test]
#[ignore = "needs zsh"]
async fn zsh_completes_a_client_at_its_prompt() {
    let home = home_with_script("zsh", "functions/_castellan").await;
    let start_up = r#"fpath=(~/functions $fpath); autoload -U compinit; compinit -u
        castellan() { print "ran:${*}:end" }; PS1='ready>'"#;
    write(&home, ".zshrc", start_up);
    let script = r#"zmodload zsh/zpty; zpty shell zsh -d -i; zpty -r shell seen '*ready>*'
        zpty -w shell $'castellan setup workb\t'; zpty -r shell seen '*ran:*:end*'; print -r -- $seen"#;
    run(program(&home, "zsh").args(["-f", "-c", script]).env("TERM", "xterm")).await.says(&["ran:setup workbuddy:end"]);
}

#[tokio::test]
async fn the_schema_is_printed_even_while_the_configuration_is_broken() {
    let home = Home::empty();
    home.write_config("{");
    let schema: Value = cli(&home, &["schema"]).await.ok().out.parse().unwrap();
    assert_eq!(schema["properties"]["port"]["default"], 2222);
}
