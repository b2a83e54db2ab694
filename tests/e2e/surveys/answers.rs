//! What the tools say, what they refuse, and how much of it fits in one answer.

use castellan_lab::Lab;
use serde_json::{Value, json};

use super::{column, fleet, names, refusals, web, whole_job};
use crate::support::{Home, Scene, merged, unguarded};

#[tokio::test]
async fn compare_names_the_odd_host_and_refuses_a_write_in_every_mode() {
    let scene = Scene::start(fleet(2).asset(web(3).file("conf", "pool = 2\n")), unguarded()).await;
    let answer =
        scene.call("compare", json!({"targets": names(3), "command": "cat conf", "format": "json"})).await.ok();
    let odd = json!([{"target": "web-3", "missing": ["pool = 20"], "extra": ["pool = 2"]}]);
    assert_eq!(answer["groups"][0]["outliers"], odd);
    assert_eq!(serde_json::from_str::<Value>(&answer.text).unwrap(), answer.data);

    scene
        .call("compare", json!({"targets": names(3), "command": "touch made"}))
        .await
        .fails("COMMAND_APPROVAL_REQUIRED");
    assert_eq!(refusals(&scene), json!([[null, "touch made", "DENIED"]]));
    assert_eq!(scene.lab.entries().len(), 3);
}

#[tokio::test]
async fn a_runbook_judges_each_host_and_skips_what_is_not_read() {
    let steps = json!([
        {"id": "pool", "command": "cat conf", "expect": {"matches": r"pool = (?!2$)\d+", "message": "pool too small"}},
        {"id": "write", "command": "touch made", "expect": {"exitCode": 0}},
        {"id": "name", "profile": "basic", "expect": {"probe": "hostname", "contains": "WEB-"}},
    ]);
    let runbooks = json!({"runbooks": {"Morning": {"steps": steps}, "writes": {"steps": [steps[1]]}}});
    let lab = fleet(1).asset(web(2).file("conf", "pool = 2\n"));
    let scene = Scene::start(lab, merged(unguarded(), runbooks)).await;
    let answer = scene.call("profile_run", json!({"runbook": "morning", "targets": names(2)})).await.ok();

    assert_eq!(column(&answer["results"], "/verdict"), json!(["pass", "fail"]));
    assert!(answer.text.contains("verdict: FAIL") && answer.text.contains("pool too small"), "{}", answer.text);
    assert_eq!(refusals(&scene), json!([[null, "touch made", "BLOCKED"]]));
    assert!(!scene.lab.home("web-1").join("made").exists());
    scene.call("profile_run", json!({"runbook": "writes", "targets": names(2)})).await.fails("RUNBOOK_NO_READ_STEPS");
}

#[tokio::test]
async fn a_runbook_types_its_secrets_and_never_shows_them() {
    let commands = ["hunter2-first", "hunter2-second"].map(|secret| format!("echo password={secret} | wc -c"));
    let steps = json!([{"id": "a", "command": commands[0]}, {"id": "b", "command": commands[1]}]);
    let scene = Scene::start(fleet(1), json!({"runbooks": {"login": {"steps": steps}}})).await;
    let answer = scene.call("profile_run", json!({"runbook": "login", "targets": names(1)})).await.ok();
    assert_eq!(column(&answer["results"][0]["steps"], "/exitCode"), json!([0, 0]));
    let typed: Vec<String> = scene.lab.audit().into_iter().map(|entry| entry.command).collect();
    assert!(typed.ends_with(&commands), "{typed:?}");
    assert!(!format!("{}{}{:?}", answer.text, answer.data, scene.home.audit()).contains("hunter2"), "{}", answer.data);
}

#[tokio::test]
async fn topology_can_be_drawn() {
    let host = |number: usize, peer: &str| {
        let address = format!("echo '2: eth0    inet 10.0.0.{number}/24 scope global eth0'");
        let sockets = format!(
            "echo 'State Recv-Q Send-Q Local Address:Port Peer Address:Port Process'\n\
             case $1 in -l*) echo 'LISTEN 0 128 0.0.0.0:6379 0.0.0.0:*';; *) {peer};; esac"
        );
        web(number).program("ip", address).program("ss", sockets)
    };
    let lab = Lab::builder().assets([host(1, "echo 'ESTAB 0 0 10.0.0.1:40000 10.0.0.2:6379'"), host(2, ":")]);
    let scene = Scene::start(lab, json!({})).await;
    let arguments = json!({"targets": names(2), "profiles": "network", "format": "mermaid"});
    let answer = scene.call("topology", arguments).await.ok();
    assert_eq!(
        (column(&answer["edges"], "/from"), column(&answer["edges"], "/to")),
        (json!(["web-1"]), json!(["web-2"]))
    );
    assert!(answer.text.starts_with("```mermaid\nflowchart LR\n") && answer.text.contains("6379"), "{}", answer.text);
    assert!(answer.text.contains(answer.string("mermaid").trim_end()));
}

#[tokio::test]
async fn a_big_answer_stays_within_the_limits_and_the_rest_is_a_job() {
    let page: String = (0..300).map(|line| format!("第 {line} 行 {}\n", "x".repeat(60))).collect();
    let pages = (1..=24).map(|number| web(number).file("page", page.clone() + if number == 24 { "odd\n" } else { "" }));
    let runbooks =
        json!({"pages": {"steps": [{"id": "page", "command": "cat page", "expect": {"notContains": "odd"}}]}});
    let scene = Scene::start(Lab::builder().assets(pages), json!({"runbooks": runbooks, "replyWithin": 0})).await;

    for format in ["text", "json"] {
        let arguments = json!({"runbook": "pages", "targets": names(24), "format": format});
        let answer = scene.call("profile_run", arguments).await.ok();
        assert!(answer.text.chars().count() <= 16_000 && answer.data.to_string().len() <= 256 * 1024);
        assert_eq!((&answer["truncated"], &answer["passed"], &answer["failed"]), (&json!(true), &json!(23), &json!(1)));
        let (_, whole) = whole_job(&scene, answer["cut"]["jobId"].as_str().unwrap()).await;
        let whole: Value = serde_json::from_str(&whole).unwrap();
        assert_eq!(column(&whole["results"], "/target"), json!(names(24)));
        assert_eq!(whole["results"][22]["steps"][0]["output"].as_str().unwrap().trim_end(), page.trim_end());
        if format == "json" {
            assert_eq!(serde_json::from_str::<Value>(&answer.text).unwrap()["jobId"], answer["jobId"]);
        } else {
            assert!(answer.text.find("web-24").unwrap() < answer.text.find("== PASS").unwrap(), "{}", answer.text);
            assert!(whole_job(&scene, answer.string("jobId")).await.1.contains("== web-23 "));
        }
    }
}

#[tokio::test]
async fn the_whole_tool_list_is_small_and_in_order() {
    let home = Home::empty();
    home.write_config(r#"{"requireArm": true, "auditViewer": {"enabled": false}}"#);
    let tools = home.serve().await.request("tools/list", json!({})).response().await["result"]["tools"].take();
    println!("tools/list: {} bytes", tools.to_string().len());
    assert!(tools.to_string().len() <= 18_000);
    let surveys =
        tools.as_array().unwrap().iter().skip_while(|tool| tool["name"] != "jumpserver_disarm").skip(1).take(6);
    let surveys: Value = surveys.map(|tool| json!([tool["name"], tool["annotations"]["readOnlyHint"]])).collect();
    let expected = ["inspect", "topology", "profile_run", "compare", "baseline_capture", "baseline_compare"];
    assert_eq!(surveys, json!(expected.map(|name| json!([format!("jumpserver_{name}"), name != "baseline_capture"]))));
}

#[tokio::test]
async fn compare_admits_that_it_cannot_see_masked_values() {
    let hosts = [1, 2].map(|number| web(number).file("app", format!("password=hunter2-number{number}\n")));
    let scene = Scene::start(Lab::builder().assets(hosts), json!({})).await;
    let answer = scene.call("compare", json!({"targets": names(2), "command": "cat app"})).await.ok();
    assert!(answer.text.contains("(identical apart from masked values, which may differ)"), "{}", answer.text);
    assert_eq!(
        answer["warnings"],
        json!(["masked values (******) were not compared, and may differ, on web-1, web-2"])
    );
    let plain = scene.call("compare", json!({"targets": names(2), "command": "cat conf"})).await.ok();
    assert!(plain.text.contains("(all identical)") && !plain.text.contains("masked"), "{}", plain.text);
}

#[tokio::test]
async fn the_json_of_three_busy_hosts_holds_all_three_with_their_busiest_processes() {
    let ps = "for pid in $(seq 900); do echo \"$pid 1 app $((pid / 10)).$((pid % 10)) 0.1 01:00 worker --queue orders-$pid\"; done";
    let lab = Lab::builder().assets((1..=3).map(|number| web(number).program("ps", ps).program("docker", "exit 1")));
    let scene = Scene::start(lab, json!({"replyWithin": 0})).await;
    let answer = scene.call("inspect", json!({"targets": names(3), "profile": "full", "format": "json"})).await.ok();
    let json: Value = answer.text.split_once('\n').unwrap().1.parse().unwrap();
    assert!(answer.text.chars().count() <= 16_000);
    assert_eq!(column(&json["inventories"], "/target"), json!(names(3)));
    assert_eq!(column(&json["inventories"], "/processes/0/pid"), json!([900, 900, 900]));
    assert_eq!(column(&json["inventories"], "/totals/processes"), json!([900, 900, 900]));
    let whole: Value = whole_job(&scene, json["jobId"].as_str().unwrap()).await.1.parse().unwrap();
    assert_eq!(whole["inventories"][2]["processes"].as_array().unwrap().len(), 900);
}
