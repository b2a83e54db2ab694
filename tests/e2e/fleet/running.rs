//! Kept shells, and the form and size of results.

use serde_json::json;

use super::{assert_holds, config, local, web_hosts};
use crate::support::{Client, Scene, eventually};

#[tokio::test]
async fn the_list_of_tools_is_small_flat_and_without_confirm() {
    let (_home, client) = local("AUTO", json!({})).await;
    let tools = client.request("tools/list", json!({})).response().await["result"]["tools"].clone();
    let names: Vec<_> = tools.as_array().unwrap().iter().map(|tool| tool["name"].as_str().unwrap()).collect();
    assert_eq!(
        names,
        [
            "hosts",
            "run",
            "inspect",
            "topology",
            "baseline",
            "logs",
            "file_read",
            "file_edit",
            "file_write",
            "file_copy",
            "change",
            "undo",
            "history",
            "job_read",
            "job_send",
            "job_stop"
        ]
    );
    let text = tools.to_string();
    assert!(text.len() <= 11_000, "{} bytes", text.len());
    for word in ["confirm", "$ref", "anyOf", "jumpserver", "asset", "menu"] {
        assert!(!text.contains(word), "{word}");
    }
}

#[tokio::test]
async fn each_host_keeps_its_directory_and_variables_in_one_session() {
    let Scene { client, home, lab } = Scene::start(web_hosts(2), config("FULL_ACCESS", json!({}))).await;
    client.run_approved(&home, json!({"hosts": "web-1", "command": "cd /usr && export STAGE=one"})).await.ok();
    client.run_approved(&home, json!({"hosts": "web-2", "command": "cd /var && export STAGE=two"})).await.ok();
    let both = client.run_on("web-2,web-1", "echo $PWD $STAGE").await.ok();
    assert_eq!(both.each("host"), json!(["web-2", "web-1"]));
    assert_eq!(both.each("output"), json!(["/var two\n", "/usr one\n"]));

    let elsewhere = client.fleet("run", json!({"hosts": "web-1", "command": "pwd", "cwd": "bin"})).await.ok();
    assert_eq!(elsewhere.printed(), "/usr/bin\n");
    let missing = client.fleet("run", json!({"hosts": "web-1", "command": "pwd", "cwd": "/no/such"})).await;
    assert_eq!(missing.fails("TARGET_VERIFICATION_FAILED").each("delivery"), json!(["not_sent"]));
    assert_eq!(client.run_on("web-1", "echo $PWD $STAGE").await.printed(), "/usr one\n");
    assert_eq!(lab.entries().len(), 2);
}

#[tokio::test]
async fn a_plain_result_is_its_output_and_little_else() {
    let (_home, client) = local("READ_ONLY", json!({})).await;
    let plain = client.fleet("run", json!({"hosts": ["local"], "command": "echo hello", "format": "text"})).await;
    assert_eq!((plain.text.as_str(), plain.data.is_null()), ("local: exit 0\nhello", true));

    let failed = client.run_on("local", "echo out; ls /no/such").await.fails("COMMAND_EXIT_NONZERO");
    assert_eq!((failed.printed(), &failed["hosts"][0]["exitCode"]), ("out\n", &json!(2)));
    assert_holds(&failed.text, &["local: exit 2\nout\n--- stderr ---\nls: "]);

    let long = format!("touch {}", "x".repeat(20_000));
    let blocked = client.run_on("local", &long).await.fails("COMMAND_BLOCKED");
    assert!(blocked.text.len() < 600 && !blocked.text.contains("confirm"), "{}", blocked.text);
}

#[tokio::test]
async fn many_hosts_are_folded_with_the_odd_ones_first() {
    let Scene { client, lab: _lab, home: _home } = Scene::start(web_hosts(12), config("READ_ONLY", json!({}))).await;
    let command = "case $(uname -n) in web-7) echo odd;; web-9) echo '== web-1: exit 0'; false;; *) echo usual;; esac";
    let answer = client.run_on("web-*", command).await.fails("COMMAND_EXIT_NONZERO");
    let (summary, rest) = answer.text.split_once('\n').unwrap();
    assert_eq!(summary, "12 hosts: 1 failed, 11 ok");
    assert!(
        rest.starts_with("== web-9: exit 1\n == web-1: exit 0\n== web-7: exit 0\nodd\n== 10 hosts, web-1, "),
        "{rest}"
    );
    assert!(rest.ends_with(": exit 0\nusual"), "{rest}");

    // These differ only in a line that no excerpt shows.
    let long = "seq 20000; uname -n; seq 20000";
    let cut = client.run_on("web-*", long).await.ok();
    assert!(cut.text.chars().count() <= 8_000 && cut.text.matches("\n== web-").count() == 12, "{}", cut.text);
    let search = json!({"jobId": cut.string("jobId"), "budget": {"grep": {"pattern": "^web-1[01]$"}}});
    assert_holds(&client.fleet("job_read", search).await.text, &["web-10\n", "web-11"]);
    assert_eq!(client.fleet("job_read", json!({"jobId": cut.string("jobId")})).await.text, cut.text);

    let small = client.fleet("run", json!({"hosts": "web-*", "command": long, "maxChars": 1_000})).await;
    let shown = small.text.matches("\n== web-").count();
    assert!(small.text.chars().count() <= 1_000, "{}", small.text);
    assert_holds(&small.text, &[&format!("not shown: {} hosts (0 failed)", 12 - shown)]);
}

#[tokio::test]
async fn one_hosts_long_output_fits_each_client_and_stays_readable() {
    let (home, _) = local("READ_ONLY", json!({})).await;
    for (name, bytes) in [("other", 8_000), ("Visual Studio Code", 7_000)] {
        let client = Client::spawn(home.command(&[]));
        let hello =
            json!({"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": name, "version": "1"}});
        client.request("initialize", hello).response().await;
        client.send(json!({"method": "notifications/initialized"}));
        let cut = client.run_on("local", "seq 30000").await.ok();
        assert!(cut.text.len() <= bytes && cut.text.contains("\n30000\n"), "{name}: {}", cut.text.len());
        let (mut whole, mut since) = (String::new(), json!(0));
        loop {
            let read = client.fleet("job_read", json!({"jobId": cut.string("jobId"), "sinceSeq": since})).await;
            assert!(read.text.len() <= bytes);
            whole += read.printed();
            since = read["nextSeq"].clone();
            if read["partial"] == false {
                break;
            }
        }
        assert!(whole.lines().eq((1..=30_000).map(|number| number.to_string())));
    }
}

#[tokio::test]
async fn a_long_command_becomes_a_job_and_reads_go_on_beside_it() {
    let (home, client) = local("FULL_ACCESS", json!({"replyWithin": 1})).await;
    let finished = async |answer: crate::support::Answer| match answer["state"] == "RUNNING" {
        true => client.read_until(&answer, |read| read["state"] != "RUNNING").await,
        false => answer,
    };
    let work = home.path("work").display().to_string();
    finished(client.run_on("local", &format!("cd {work}")).await).await.ok();
    let long = client.run_on("local", "touch began; until test -e go; do sleep 0.05; done; echo done").await;
    assert_eq!(long["state"], "RUNNING", "{}", long.text);
    eventually("the command", || home.path("work/began").exists()).await;

    assert_eq!(finished(client.run_on("local", "ls").await).await.printed(), "began\n");
    let busy = finished(client.run_on("local", "touch other").await).await.fails("SESSION_BUSY");
    assert_holds(&busy.text, &[long.string("jobId")]);
    std::fs::write(home.path("work/go"), "").unwrap();
    assert_eq!(finished(long).await.ok().printed(), "done\n");
    assert!(!home.path("work/other").exists());
}

#[tokio::test]
async fn an_idle_shell_is_closed_and_comes_back_in_its_directory() {
    let Scene { client, lab, home: _home } =
        Scene::start(web_hosts(1), config("READ_ONLY", json!({"idleTimeout": 0.02}))).await;
    client.run_on("web-1", "cd /usr").await.ok();
    eventually("the idle close", || lab.open_channels() == 0).await;
    let back = client.run_on("web-1", "pwd").await.ok();
    assert_eq!(back.printed(), "/usr\n");
    assert_holds(&back.text, &["the shell was restarted"]);
}
