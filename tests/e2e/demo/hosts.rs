//! The simulated hosts of `--demo` and `--practice`, as an agent meets them.

use serde_json::{Value, json};

use super::{assert_nothing_of_this_machine, call, serve};
use crate::support::{Answer, Client, Home};

const PRACTICE: [&str; 1] = ["--practice"];

/// A demo in its most permissive mode, and a person who approves whatever it still asks.
struct Scene {
    home: Home,
    client: Client,
}

impl Scene {
    async fn start(config: Value) -> Self {
        let home = Home::empty();
        std::fs::write(home.path("demo.json"), config.to_string()).unwrap();
        let flags = ["--mode", "FULL_ACCESS", "--data-dir", "data", "--config", "demo.json"];
        Self { client: serve(&home, &[&PRACTICE[..], &flags].concat()).await, home }
    }

    async fn call(&self, tool: &str, mut arguments: Value) -> Answer {
        arguments["format"] = json!("json");
        let answer = call(&self.client, tool, arguments).await;
        let Some(approval) = answer["approvalId"].as_str().filter(|_| answer["state"] == "WAITING") else {
            return answer;
        };
        let approved = self.home.cli(&["--demo", "--data-dir", "data", "approve", approval]).await;
        assert!(approved.status.success(), "{approved:?}");
        call(&self.client, "job_read", json!({"jobId": answer["jobId"], "wait": 30, "format": "json"})).await
    }

    /// The exit status and the output.
    async fn run(&self, host: &str, command: &str) -> (i64, String) {
        let answer = self.call("run", json!({"hosts": [host], "command": command})).await;
        let ran = &answer["hosts"][0];
        let status = ran["exitCode"].as_i64().unwrap_or_else(|| panic!("{command}: {}", answer.text));
        (status, ran["output"].as_str().unwrap_or_default().to_owned())
    }
}

#[tokio::test]
async fn every_survey_answers_in_full_and_shows_nothing_of_this_machine() {
    let home = Home::empty();
    let client = serve(&home, &PRACTICE).await;
    let everything =
        "cat /etc/* /proc/meminfo /proc/self/mountinfo; ls -la ~ /home /tmp; uname -a; id; ps -ef; df; free -m";
    for (tool, mut arguments, expected) in [
        ("inspect", json!({"as": "root"}), "shop-web-2"),
        ("inspect", json!({"profile": "full"}), "nginx"),
        ("inspect", json!({"profile": "changes"}), "/etc/shop/app.conf"),
        ("inspect", json!({"profile": "config"}), "6 hosts"),
        ("topology", json!({}), "5432"),
        ("logs", json!({}), "POST /checkout 200"),
        ("logs", json!({"units": ["shop"], "grep": "error", "since": "1h"}), "pool exhausted"),
        ("run", json!({"command": everything}), "Shop Linux"),
    ] {
        (arguments["hosts"], arguments["maxChars"]) = (json!(["*"]), json!(100_000));
        let text = call(&client, tool, arguments.clone()).await.text;
        assert!(text.contains(expected), "{tool} {arguments}: {text}");
        assert!(
            !["simulate ", "unknown", "not found"].iter().any(|gap| text.contains(gap)),
            "{tool} {arguments}: {text}"
        );
        assert_nothing_of_this_machine(&text, &home);
    }
}

#[tokio::test]
async fn nothing_that_is_approved_on_a_demo_host_reaches_this_machine() {
    let folder = tempfile::tempdir().unwrap();
    let (real, new) = (folder.path().join("real"), folder.path().join("new"));
    std::fs::write(&real, "of this machine").unwrap();
    let scene = Scene::start(json!({"transferDirs": [folder.path()]})).await;
    let (path, hosts) = (real.display(), json!(["shop-web-1"]));
    for command in [format!("cat {path}"), format!("sudo /bin/sh -c 'cat <../../..{path}'"), format!("sudo rm {path}")]
    {
        let (status, output) = scene.run("shop-web-1", &command).await;
        assert!(status != 0 && output.contains("No such file"), "{command}: {output}");
    }
    assert_eq!(scene.call("file_read", json!({"host": "shop-web-1", "path": real})).await["ok"], false);
    for (direction, local) in [("put", &real), ("get", &new)] {
        let copy = json!({"hosts": hosts, "path": "/etc/hostname", "localPath": local, "direction": direction});
        let refused = scene.call("file_copy", copy).await;
        assert!(refused["ok"] == false && refused.text.contains("transferDirs"), "{}", refused.text);
    }
    scene.call("file_write", json!({"hosts": hosts, "path": real, "content": "simulated\n", "as": "root"})).await.ok();
    assert_eq!(scene.run("shop-web-1", &format!("cat {path}")).await, (0, "simulated\n".to_owned()));
    assert_eq!(scene.run("shop-web-3", &format!("cat {path}")).await.0, 1);
    assert!(std::fs::read_to_string(&real).unwrap() == "of this machine" && !new.exists());
}

#[tokio::test]
async fn the_health_check_follows_the_configuration_that_the_service_has_read() {
    let scene = Scene::start(json!({})).await;
    let health = async || scene.run("shop-web-2", "curl -s localhost:8080/health").await;
    let set = async |size: &str| {
        let edit = format!("sudo sed -i 's/^pool_size = .*/pool_size = {size}/' /etc/shop/app.conf");
        assert_eq!(scene.run("shop-web-2", &edit).await, (0, String::new()));
    };
    set("20").await;
    assert!(health().await.1.starts_with("pool exhausted"));
    assert!(scene.run("shop-web-2", "systemctl restart shop").await.1.contains("Access denied"));
    for (size, restart_status, expected) in
        [("61", 0, "60 of its 100 are free"), ("many", 1, "Failed to connect"), ("60", 0, "ok\n")]
    {
        set(size).await;
        assert_eq!(scene.run("shop-web-2", "sudo systemctl restart shop").await.0, restart_status);
        assert!(health().await.1.contains(expected), "{size}");
    }
    assert_eq!(scene.run("shop-lb", "curl -fsS localhost/health").await, (0, "ok\n".to_owned()));
    scene.run("shop-db", "sudo systemctl stop postgresql").await;
    assert_eq!(health().await.1, "cannot connect to the database\n");
}

#[tokio::test]
async fn the_shell_runs_common_commands_and_says_what_it_does_not_simulate() {
    let scene = Scene::start(json!({})).await;
    for (command, status, expected) in [
        ("for f in /etc/host*; do\necho ${f##*/} $(wc -l <$f)\ndone", 0, "hostname 1\nhosts 1\n"),
        ("grep -c 'x:10[45]' /etc/passwd && false || echo \"$? 商城\"", 0, "2\n1 商城\n"),
        ("cut -d: -f1 /etc/passwd | sort -r | head -2 | tr a-z A-Z", 0, "SHOP\nROOT\n"),
        ("cd /tmp; echo a >f; echo b >>f; cp f g; rm f; cat g f", 1, "a\nb\ncat: f: No such file or directory\n"),
        ("echo x >/etc/hosts", 2, "sh: /etc/hosts: Permission denied\n"),
        ("top -bn1", 127, "sh: top: not found (the demo does not simulate it)\n"),
        ("ls --sort=size", 1, "ls: the demo does not simulate the option --sort=size\n"),
        ("while true; do :; done", 2, "sh: stopped, because that is more work than the demo simulates\n"),
        ("x=a; while :; do x=$x$x; done", 2, "sh: the demo's shell has no room for more variables\n"),
        ("f() { f; }; f", 2, "sh: the demo does not simulate commands that are nested so deeply\n"),
        ("echo a >big; while cat big big >>big; do :; done", 2, "sh: /tmp/big: No space left on device\n"),
        ("hostname", 0, "shop-web-1\n"),
    ] {
        assert_eq!(scene.run("shop-web-1", command).await, (status, expected.to_owned()), "{command}");
    }
}

#[tokio::test]
async fn the_demo_only_reads_and_so_does_practice_beside_real_agents() {
    let home = Home::empty();
    for (flag, toolsets) in
        [("--demo", "jumpserver"), ("--demo", "jumpserver,fleet"), ("--practice", "jumpserver,fleet,agents")]
    {
        let client = serve(&home, &[flag, "--mode", "FULL_ACCESS", "--toolsets", toolsets]).await;
        assert!(client.call("status", json!({})).await.text.contains("its hosts are simulated"));
        client.run("shop-web-1", "touch f").await.fails("COMMAND_BLOCKED");
    }
    let touch = json!({"hosts": ["shop-web-1"], "command": "touch f", "format": "json"});
    assert_eq!(call(&serve(&home, &PRACTICE).await, "run", touch.clone()).await["state"], "WAITING");
    let read_only = serve(&home, &[&PRACTICE[..], &["--mode", "READ_ONLY"]].concat()).await;
    assert!(call(&read_only, "run", touch).await.text.contains("COMMAND_BLOCKED"));
}

#[tokio::test]
async fn a_grant_in_the_demo_stays_out_of_the_named_data_directory() {
    let home = Home::empty();
    let demo = [&PRACTICE[..], &["--data-dir", "data"]].concat();
    let client = serve(&home, &demo).await;
    let waiting = call(&client, "run", json!({"hosts": ["shop-web-1"], "command": "touch f", "format": "json"})).await;
    let grant = ["approve", waiting.string("approvalId"), "--for", "30m", "--hosts", "*"];
    let granted = home.cli(&[&demo[..], &grant].concat()).await;
    assert!(granted.status.success(), "{granted:?}");
    let lists_it = async |flags: &[&str]| {
        String::from_utf8_lossy(&home.cli(&[flags, &["grants"]].concat()).await.stdout).contains("touch f")
    };
    assert!(lists_it(&demo).await && !lists_it(&["--data-dir", "data"]).await);
    assert!(!home.path("data/audit.jsonl").exists());
}

#[tokio::test]
async fn a_damaged_shop_is_reported_and_left_as_it_is() {
    let home = Home::empty();
    let hosts = [&PRACTICE[..], &["--data-dir", "data", "call", "hosts"]].concat();
    assert!(home.cli(&hosts).await.status.success());
    std::fs::write(home.path("data/demo/shop.json"), "{").unwrap();
    let refused = home.cli(&hosts).await;
    assert!(!refused.status.success() && String::from_utf8_lossy(&refused.stderr).contains("shop.json cannot be used"));
    assert_eq!(std::fs::read_to_string(home.path("data/demo/shop.json")).unwrap(), "{");
}
