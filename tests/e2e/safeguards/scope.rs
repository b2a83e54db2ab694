//! Deny entries against aliases, and what `doctor` says of each entry.

use super::*;
use crate::support::sshd::Sshd;

#[tokio::test]
#[ignore = "needs sshd"]
async fn a_deny_matches_the_bare_alias_in_every_toolset_and_shows_in_the_listing() {
    let (sshd, home) = (Sshd::start().await, Home::empty());
    let config = json!({
        "deniedTargets": ["db-*"], "spawn": {"DB-2": ["sh"]}, "toolsets": ["jumpserver", "sessions", "diag"],
    });
    home.write_config(&merged(config, with_ssh(&home, sshd.host_block("db-1 web", ""))).to_string());
    let client = home.serve().await;
    for target in ["ssh:db-1", "spawn:DB-2"] {
        for (name, arguments) in [
            ("jumpserver_run", json!({"target": target, "command": "hostname"})),
            ("jumpserver_job_start", json!({"target": target, "command": "hostname"})),
            ("jumpserver_enter", json!({"target": target})),
            ("jumpserver_inspect", json!({"targets": [target]})),
            ("session_create", json!({"target": target})),
            ("system_overview", json!({"target": target})),
        ] {
            let answer = client.request("tools/call", json!({"name": name, "arguments": arguments})).answer().await;
            assert_holds(&answer.text, &["denied by the deniedTargets entry"]);
        }
    }
    assert_eq!(sshd.connections(), 0);
    client.run("ssh:web", "true").await.ok();

    let listed = client.call("assets", json!({})).await.ok();
    let rows = listed["assets"].as_array().unwrap().iter().map(|row| json!([row["name"], row["denied"]]));
    assert_eq!(rows.collect::<Value>(), json!([["spawn:DB-2", true], ["ssh:db-1", true], ["ssh:web", null]]));
    assert_holds(&listed.text, &["refused: spawn:DB-2, ssh:db-1"]);
}

#[tokio::test]
async fn doctor_says_what_each_entry_matches() {
    let lab = two_hosts().start().await.unwrap();
    let config = json!({
        "spawn": {"db-1": ["sh"]}, "allowedTargets": ["203.0.113.0/24"], "deniedTargets": ["db-*", "web-2", "wbe-1", "ssh:x"],
    });
    let home = Home::with_lab(&lab, config);
    let unmatched = "[WARN] deniedTargets: \"ssh:x\" matches nothing";
    assert_holds(
        &printed(&home, &["doctor"]).await,
        &["\"db-*\" matches spawn:db-1", "\"wbe-1\" is not checked", unmatched],
    );
    assert_eq!(lab.connections(), 0);
    assert_holds(
        &printed(&home, &["doctor", "--connect"]).await,
        &[
            "[OK  ] allowedTargets: \"203.0.113.0/24\" matches web-1, web-2\n",
            "[OK  ] deniedTargets: \"web-2\" matches web-2\n",
            "[WARN] deniedTargets: \"wbe-1\" matches nothing",
            unmatched,
        ],
    );
}
