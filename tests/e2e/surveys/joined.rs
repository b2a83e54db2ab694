//! Probes that share a line: how few lines that makes, and what a refusal or a hang costs.

use castellan_lab::{Lab, RuleAction};
use serde_json::{Value, json};

use super::{fleet, names, web};
use crate::support::Scene;

#[track_caller]
fn assert_only_cores_are_lost(host: &Value, cause: &str) {
    assert!(host["unknown"]["cores"].as_str().is_some_and(|why| why.contains(cause)), "{host}");
    for field in ["hostname", "kernel", "disks"] {
        assert!(!host[field].is_null(), "{field}: {host}");
    }
}

#[tokio::test]
async fn a_bastions_filter_sees_each_probe_and_costs_only_the_one_that_it_rejects() {
    for (action, code) in [(RuleAction::Reject, "BASTION_REJECTED"), (RuleAction::Review, "APPROVAL_REQUIRED")] {
        let scene = Scene::start(fleet(1).rule(r"\bnproc\b", action), json!({"replyWithin": 0})).await;
        let answer = scene.call("inspect", json!({"targets": names(1)})).await.ok();
        assert_only_cores_are_lost(&answer["inventories"][0], code);
        assert!(scene.lab.audit().iter().all(|entry| !entry.command.contains("cpuinfo")));
    }
}

#[tokio::test]
async fn a_bastion_that_rejects_the_markers_gets_each_probe_alone() {
    let scene = Scene::start(fleet(1).rule(r"echo p\d{10}", RuleAction::Reject), json!({"replyWithin": 0})).await;
    let answer = scene.call("inspect", json!({"targets": names(1)})).await.ok();
    assert!(answer["inventories"][0]["kernel"].is_string() && !answer.text.contains("REJECTED"), "{}", answer.text);
    assert_eq!(scene.lab.audit().iter().filter(|entry| entry.command.contains("; echo p")).count(), 1);
}

#[tokio::test]
async fn an_operators_rule_on_a_fallback_costs_only_its_probe() {
    let lab = Lab::builder().asset(web(1).program("nproc", "exit 1").program("uptime", "exit 1"));
    let rules = json!([{"program": "grep", "args": ["-c"], "risk": "MODIFY"}]);
    let scene = Scene::start(lab, json!({"commandRules": rules, "replyWithin": 0})).await;
    let answer = scene.call("inspect", json!({"targets": names(1)})).await.ok();
    assert_only_cores_are_lost(&answer["inventories"][0], "COMMAND_BLOCKED");
    assert_eq!(answer["inventories"][0]["uptime"].is_string(), cfg!(target_os = "linux"));
}

#[tokio::test]
async fn a_probe_that_ignores_ctrl_c_loses_the_shell_but_not_the_other_probes() {
    let lab = Lab::builder().asset(web(1).program("nproc", "trap '' INT; exec sleep 600"));
    let scene = Scene::start(lab, json!({"commandTimeout": 5, "replyWithin": 0})).await;
    let answer = scene.call("inspect", json!({"targets": names(1)})).await.ok();
    assert_only_cores_are_lost(&answer["inventories"][0], "COMMAND_TIMEOUT");
}

#[cfg(target_os = "linux")]
#[tokio::test]
#[ignore = "needs root"]
async fn every_profile_takes_at_most_six_lines_in_every_shell_directly_and_through_a_bastion() {
    use super::real_host::{alerts, clean_host};
    use crate::support::test_host::{Route, TestHost};

    for shell in ["bash", "dash", "zsh", "ash"] {
        let host = clean_host(TestHost::builder().login_shell(shell)).await;
        host.run("nginx; touch /var/log/{wtmp,dpkg.log} /etc/resolv.conf; rm -f /usr/{,local/}bin/{docker,podman}")
            .await;
        if shell == "ash" {
            host.run(
                "mkdir /opt/busybox; busybox --install -s /opt/busybox; echo PATH=/opt/busybox >/home/ops/.profile",
            )
            .await;
        }
        for route in [Route::Ssh, Route::Bastion] {
            let access = host.access(route, json!({"replyWithin": 0})).await;
            let client = access.serve().await;
            for profile in ["full", "triage", "changes", "config"] {
                let before = access.home.audit().len();
                let answer = client.call("inspect", json!({"targets": [access.target], "profile": profile})).await.ok();
                let lines = access.home.audit().split_off(before);
                let sent = lines.iter().filter(|record| record["result"] != "BLOCKED");
                let lines = Vec::from_iter(sent.filter_map(|record| record["command"].as_str()));
                let (case, found) = (format!("{profile}, {shell}, {route:?}"), &answer["inventories"][0]);
                println!("{case}: {} lines", lines.len());
                assert!(!lines.concat().contains("******"), "a probe is masked in the audit: {lines:#?}");
                assert!((1..=6).contains(&lines.len()), "{case}: {lines:#?}");
                // BusyBox has no package manager, and its `last` shows no year. Nor has it `lsof`, and over SSH this
                // host counts as Castellan's own machine, where the gate lets no command name every process's folder.
                let excused = ["logins", "packages", "deletedFiles", "restarted"];
                let excused = if shell != "ash" {
                    &[]
                } else if route == Route::Ssh {
                    &excused[..]
                } else {
                    &excused[..2]
                };
                let mut unknown = found["unknown"].as_object().unwrap().keys();
                assert!(unknown.all(|field| excused.contains(&&**field)), "{case}: {}", answer.text);
                assert!(profile != "full" || found["nginx"].is_object(), "{case}: {}", answer.text);
                assert!(profile != "triage" || alerts(found).is_empty(), "{case}: {}", answer.text);
            }
        }
    }
}
