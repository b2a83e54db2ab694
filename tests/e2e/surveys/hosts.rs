//! Which hosts are visited, and what each kind of host yields.

use std::time::Duration;

use castellan_lab::{Fault, Lab};
use serde_json::{Value, json};

use super::{column, fleet, names, refusals, web};
use crate::support::Scene;

#[tokio::test]
async fn results_keep_input_order_over_one_login_and_progress_counts_each_host() {
    let slow = web(3).echo_delay(Duration::from_millis(30));
    let scene = Scene::start(fleet(2).asset(slow), json!({})).await;
    let arguments = json!({"targets": "web-3, web-1,web-3, web-2"});
    let params = json!({"name": "jumpserver_inspect", "arguments": arguments, "_meta": {"progressToken": "p"}});
    let answer = scene.request("tools/call", params).answer().await.ok();

    assert_eq!(column(&answer["inventories"], "/target"), json!(["web-3", "web-1", "web-2"]));
    assert_eq!(column(&answer["inventories"], "/hostname"), json!(["web-3", "web-1", "web-2"]));
    assert!(answer.text.starts_with("ok inspect profile=basic targets=3 reachable=3 "), "{}", answer.text);
    assert_eq!((scene.lab.connections(), scene.lab.entries().len()), (1, 3));
    for done in 0..=3 {
        let progress = &scene.next_other().await["params"];
        assert_eq!((progress["progress"].as_f64(), progress["total"].as_f64()), (Some(done.into()), Some(3.0)));
    }
    let audit = scene.home.audit();
    let probes = audit.iter().filter_map(|record| record["command"].as_str());
    assert_eq!(
        probes.filter(|line| ["hostname;", "nproc;", "df -h;"].iter().all(|probe| line.contains(probe))).count(),
        3
    );
    assert!(audit.iter().all(|record| record["batchId"].as_str().unwrap().starts_with("ins_")));
}

#[tokio::test]
async fn dead_silent_and_stuck_hosts_cost_only_their_own_results() {
    let stuck = web(3).program("df", "trap '' INT; exec sleep 600");
    let lab = Lab::builder().assets([web(1).fault(Fault::Refused), web(2).fault(Fault::Silent), stuck, web(4)]);
    let scene = Scene::start(lab, json!({"enterTimeout": 20, "replyWithin": 0})).await;
    let answer = scene.call("inspect", json!({"targets": names(5)})).await.ok();

    let hosts = &answer["inventories"];
    assert_eq!(column(hosts, "/reachable"), json!([false, false, true, true, false]), "{}", answer.text);
    for (host, code) in [(0, "ASSET_UNREACHABLE"), (1, "ASSET_ENTER_TIMEOUT"), (4, "ASSET_NOT_FOUND")] {
        assert!(hosts[host]["error"].as_str().unwrap().starts_with(code), "{}", hosts[host]);
    }
    assert!(hosts[2]["warnings"].to_string().contains("df -h`: COMMAND_TIMEOUT"), "{}", hosts[2]);
    assert!(hosts[2]["kernel"].is_string() && hosts[3]["disks"].is_array());
}

#[tokio::test]
async fn a_rejected_login_fails_the_call_and_is_tried_once() {
    let mut scene = Scene::start(fleet(3), json!({})).await;
    scene.home.env = vec![("JUMPSERVER_PASSWORD".into(), "not-the-password".into())];
    scene.home.serve().await.call("inspect", json!({"targets": names(3)})).await.fails("AUTH_FAILED");
    assert_eq!(scene.lab.connections(), 1);
}

#[tokio::test]
async fn a_denied_target_costs_only_its_own_result_and_is_audited_once() {
    let scene = Scene::start(fleet(3), json!({"deniedTargets": ["web-2"]})).await;
    let targets = ["web-1", "web-2", "203.0.113.2", "web-3"];
    let answer = scene.call("compare", json!({"targets": targets, "command": "cat conf"})).await.ok();
    assert_eq!(column(&answer["results"], "/error/code"), json!([null, "TARGET_DENIED", "TARGET_DENIED", null]));
    assert_eq!(refusals(&scene), json!([["web-2", null, "BLOCKED"], ["203.0.113.2", null, "BLOCKED"]]));
    assert!(scene.lab.entries().iter().all(|entry| entry.asset != "web-2"));
}

#[tokio::test]
async fn all_hosts_that_need_an_account_are_reported_at_once() {
    let lab = fleet(1).assets([2, 3].map(|number| web(number).accounts(["dba", "ops"])));
    let scene = Scene::start(lab, json!({})).await;
    let mut arguments = json!({"targets": names(3), "command": "cat conf"});
    let asked = scene.call("compare", arguments.clone()).await.ok();
    assert_eq!(column(&asked["accountChoices"], "/targets"), json!([["web-2", "web-3"]]));
    assert!(asked.text.contains("1) dba | 2) ops") && asked.text.contains("accountByTarget"), "{}", asked.text);

    arguments["accountByTarget"] = json!({"web-2": 1, "web-3": 2});
    assert_eq!(scene.call("compare", arguments).await.ok()["succeeded"], 3);
    let account = |host| scene.lab.entries().into_iter().find(|entry| entry.asset == host).unwrap().account;
    assert_eq!([account("web-2"), account("web-3")], ["dba", "ops"]);
}

#[tokio::test]
async fn a_group_adds_its_hosts_once_and_bad_choices_are_named() {
    let twin = castellan_lab::Asset::new("web-twin", "203.0.113.3").file("conf", "pool = 20\n");
    let groups = json!({"assetGroups": {"web": {"keywords": ["web-"]}, "none": {"keywords": ["absent"]}}});
    let scene = Scene::start(fleet(3).asset(twin), groups).await;
    let answer = scene.call("compare", json!({"targets": ["web-2"], "group": "WEB", "command": "cat conf"})).await.ok();
    assert_eq!(column(&answer["results"], "/target"), json!(["web-2", "203.0.113.1", "web-3", "web-twin"]));
    assert_eq!(scene.call("inspect", json!({"group": "web"})).await.ok()["reachable"], 4);

    for (tool, arguments, code) in [
        ("inspect", json!({}), "ASSET_NOT_FOUND"),
        ("inspect", json!({"group": "none"}), "ASSET_NOT_FOUND"),
        ("inspect", json!({"group": "other"}), "INVALID_GROUP"),
        ("inspect", json!({"targets": names(1001)}), "TOO_MANY_TARGETS"),
        ("inspect", json!({"targets": ["a\nb"]}), "INVALID_ARGUMENT"),
        ("inspect", json!({"targets": names(1), "profile": "nonsense"}), "INVALID_ARGUMENT"),
        ("inspect", json!({"targets": names(1), "concurrency": 65}), "INVALID_ARGUMENT"),
        ("compare", json!({"targets": ["web-1", "web-1"], "command": "true"}), "INVALID_ARGUMENT"),
        ("compare", json!({"targets": names(2)}), "INVALID_ARGUMENT"),
        ("profile_run", json!({"targets": names(1), "runbook": "absent"}), "UNKNOWN_RUNBOOK"),
    ] {
        scene.call(tool, arguments).await.fails(code);
    }
}

#[tokio::test]
async fn a_survey_completes_on_two_channels_or_one_and_restores_the_current_target() {
    for cap in [2, 1] {
        let scene = Scene::start(fleet(6).channel_cap(cap), json!({"replyWithin": 0})).await;
        let cwd = scene.run("web-2", "cd /usr").await.ok()["cwd"].clone();
        let answer = scene.call("compare", json!({"targets": names(6), "command": "hostname"})).await.ok();
        assert_eq!(column(&answer["results"], "/lines/0"), json!(names(6)), "cap {cap}: {}", answer.text);
        let after = scene.exec("hostname").await.ok();
        assert_eq!((after.output(), &after["cwd"]), ("web-2\n", &cwd));
    }
}

#[tokio::test]
async fn probes_still_parse_once_their_secrets_are_masked() {
    let ps = "echo '  PID  PPID USER     %CPU %MEM     ELAPSED COMMAND'\n\
              echo '   41     1 app       9.5  1.0    01:02:03 java -Ddb.password=hunter2hunter2 -jar shop.jar'\n\
              echo '   42     1 redis     0.5  0.1       02:03 redis-server *:6379 --requirepass hunter2hunter2'";
    let scene = Scene::start(Lab::builder().asset(web(1).program("ps", ps)), json!({})).await;
    let answer = scene.call("inspect", json!({"targets": ["web-1"], "profile": ["process"]})).await.ok();
    let host = &answer["inventories"][0];
    assert_eq!(column(&host["processes"], "/pid"), json!([41, 42]), "{host}");
    assert_eq!(host["roles"], json!(["java", "redis"]));
    assert!(!format!("{}{}", answer.text, answer.data).contains("hunter2"));
}

#[tokio::test]
#[ignore = "needs BusyBox, ps, ss and ip"]
async fn gnu_and_busybox_hosts_yield_the_same_facts() {
    let applets = tempfile::tempdir().unwrap();
    assert!(
        std::process::Command::new("busybox").args(["--install", "-s"]).arg(applets.path()).status().unwrap().success()
    );
    let ash = applets.path().join("ash").display().to_string();
    let busybox = web(2).shell([ash]).env("PATH", applets.path().display().to_string());
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let scene = Scene::start(fleet(1).asset(busybox), json!({"replyWithin": 0})).await;
    let answer = scene.call("inspect", json!({"targets": names(2), "profile": "full"})).await.ok();

    assert_eq!(answer["skippedProbes"], json!([]));
    let [gnu, busybox] = [0, 1].map(|host| &answer["inventories"][host]);
    for field in ["/os", "/kernel", "/cores", "/interfaces"] {
        assert_eq!(gnu.pointer(field), busybox.pointer(field), "{field}");
        assert_ne!(gnu.pointer(field).unwrap_or(&Value::Null), &Value::Null, "{field}: {}", answer.text);
    }
    // BusyBox rounds where procps truncates.
    let [gnu_mb, busybox_mb] = [gnu, busybox].map(|host| host["memory"]["totalMb"].as_u64().unwrap());
    assert!(gnu_mb.abs_diff(busybox_mb) <= 1, "{gnu_mb} and {busybox_mb}");
    let port = json!(listener.local_addr().unwrap().port());
    for host in [gnu, busybox] {
        assert!(column(&host["listening"], "/port").as_array().unwrap().contains(&port), "{host}");
        for field in ["uptime", "load", "disks", "connections", "hosts", "processes"] {
            assert!(!host[field].is_null(), "{field}: {}", host["unknown"]);
        }
    }
}

#[tokio::test]
async fn an_asset_named_twice_and_an_empty_group_are_noted() {
    let groups = json!({"assetGroups": {"web": {"keywords": ["web-"]}, "none": {"keywords": ["absent"]}}});
    let scene = Scene::start(fleet(1).asset(web(2).accounts(["dba", "ops"])), groups).await;
    let arguments =
        json!({"targets": ["WEB-1"], "group": "web", "accountByTarget": {"Web-2": 2}, "command": "cat conf"});
    let answer = scene.call("compare", arguments).await.ok();
    assert_eq!(column(&answer["results"], "/target"), json!(["WEB-1", "203.0.113.2"]));
    assert_eq!(answer["succeeded"], 2);

    let arguments = json!({"targets": ["web-1", "203.0.113.1"], "group": "none", "command": "cat conf"});
    let notes = [
        "no asset is in the group none, so only the targets were surveyed",
        "web-1 and 203.0.113.1 are the same asset, which is counted twice",
    ];
    assert_eq!(scene.call("compare", arguments).await.ok()["notes"], json!(notes));
}
