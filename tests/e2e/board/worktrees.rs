use std::process::Stdio;

use serde_json::json;
use tokio::process::Command;

use super::{home, real_path, tool};
use crate::support::Home;

async fn shell(home: &Home, script: &str) {
    let mut shell = Command::new("sh");
    shell
        .args(["-ec", script])
        .current_dir(home.path(""))
        .env_clear()
        .env("HOME", home.path(""))
        .env("PATH", "/usr/bin:/bin");
    let output = shell.output().await.unwrap();
    assert!(output.status.success(), "{output:?}");
}

const REPOSITORY: &str = "git init -q -b main app; cd app; echo one > a.txt; git add .
    git -c user.name=t -c user.email=t@example.org commit -qm first";

#[tokio::test]
#[ignore = "needs git"]
async fn dirty_locked_and_occupied_worktrees_are_shown() {
    let home = home(json!({}));
    shell(&home, &format!("{REPOSITORY}; for name in clean busy stale; do git worktree add -q ../$name; done")).await;
    // It ends when its input closes.
    let mut agent = Command::new("cat");
    let agent = agent.arg0("codex").current_dir(home.path("busy")).stdin(Stdio::piped()).spawn().unwrap();
    let pid = agent.id().unwrap();
    let script = format!(
        "cd app; echo two > a.txt; mkdir new; touch 'new/b c'; git worktree lock --reason 'agent (pid {pid})' ../busy
        git worktree lock --reason 'pid 4999999' ../stale"
    );
    shell(&home, &script).await;

    let (client, path) = (home.serve().await, real_path(&home, "app"));
    let audit = tool(&client, "audit_worktrees", json!({"repoPath": path})).await.ok();
    let [main, busy, stale] = &audit["worktrees"].as_array().unwrap()[..] else { panic!("{}", audit.text) };
    assert_eq!((&main["branch"], &main["dirtyFiles"]), (&json!("main"), &json!([" M a.txt", "?? new/b c"])));
    if cfg!(target_os = "linux") {
        assert_eq!(
            (&busy["lock"]["pidStatus"], &stale["lock"]["pidStatus"]),
            (&json!("running"), &json!("not_running"))
        );
        assert_eq!(
            (&busy["activeAgents"][0]["pid"], &busy["activeAgents"][0]["harness"]),
            (&json!(pid), &json!("codex"))
        );
    }
    let all = tool(&client, "audit_worktrees", json!({"repoPath": path, "includeClean": true})).await.ok();
    assert_eq!(all["worktrees"].as_array().unwrap().len(), 4);
    tool(&client, "audit_worktrees", json!({"repoPath": real_path(&home, "nowhere")})).await.fails("INVALID_ARGUMENT");
}

#[tokio::test]
#[ignore = "needs git"]
async fn a_repositorys_own_configuration_gets_nothing_run_or_written() {
    let home = home(json!({}));
    let script = format!(
        r#"{REPOSITORY}; git config core.fsmonitor 'touch ../ran-monitor; false'; echo '* filter=a.B' > .git/info/attributes
        git config filter.a.B.clean 'touch ../ran-filter; cat'; git config filter.a.B.required true
        printf '#!/bin/sh\ntouch ../ran-hook' > .git/hooks/post-index-change; chmod +x .git/hooks/post-index-change
        touch -t 200101010000 a.txt; cp .git/index ../index"#
    );
    shell(&home, &script).await;
    let client = home.serve().await;
    let audit = tool(&client, "audit_worktrees", json!({"repoPath": real_path(&home, "app")})).await.ok();
    assert_eq!(audit["worktrees"], json!([]));
    shell(&home, "cmp index app/.git/index; test -z \"$(ls | grep ran-)\"").await;
    // A plain status does run all three.
    shell(&home, "git -C app status; ls ran-monitor ran-filter ran-hook").await;
}
