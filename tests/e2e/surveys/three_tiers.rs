//! A real fleet: nginx proxying to two application hosts, which hold connections to Redis.
//!
//! Each host has its own network, process, mount and host name namespaces, and links only to other hosts.

use std::process::Stdio;

use castellan_lab::{Asset, Lab};
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::process::{Child, ChildStdout, Command};

use super::column;
use crate::support::{Scene, patiently};

const PATH: &str = "/usr/sbin:/usr/bin:/sbin:/bin";
const UNSHARE: [&str; 6] = ["--net", "--uts", "--pid", "--fork", "--mount-proc", "--kill-child"];

/// Its first process is a shell that reads from us. However the test ends, that shell does, and the kernel then
/// removes the host's processes, mounts and links.
struct Host {
    name: &'static str,
    init: Child,
    output: BufReader<ChildStdout>,
}

impl Host {
    async fn boot(name: &'static str) -> Self {
        let mut command = Command::new("unshare");
        command.args(UNSHARE).args(["bash", "--norc", "-e"]).env_clear().env("PATH", PATH).current_dir("/");
        let mut init = command.stdin(Stdio::piped()).stdout(Stdio::piped()).kill_on_drop(true).spawn().unwrap();
        let mut host = Self { name, output: BufReader::new(init.stdout.take().unwrap()), init };
        host.run(&format!(
            "hostname {name}; ip link set lo up
             for private in /run /etc/nginx /var/lib/nginx /var/log/nginx; do mount -t tmpfs none $private; done
             echo '127.0.0.1 localhost' > /run/hosts; mount --bind /run/hosts /etc/hosts
             echo 4096 > /proc/sys/net/core/somaxconn
             await() {{ until ss -Htn \"$@\" | grep -q .; do sleep 0.05; done; }}"
        ))
        .await;
        host
    }

    /// Gives the script's output.
    async fn run(&mut self, script: &str) -> String {
        let input = format!("{script}\necho finished\n");
        self.init.stdin.as_mut().unwrap().write_all(input.as_bytes()).await.unwrap();
        let mut output = String::new();
        while !output.ends_with("finished\n") {
            let read = patiently(script, self.output.read_line(&mut output)).await.unwrap();
            assert!(read > 0, "this failed on {}: {script}\n{output}", self.name);
        }
        output
    }

    fn pid(&self) -> String {
        self.init.id().unwrap().to_string()
    }

    /// Joins this host, as `10.77.NET.1`, to `peer`, as `10.77.NET.2`.
    async fn link(&mut self, peer: &mut Self, net: u8) {
        let (here, there, device) = (self.pid(), peer.pid(), format!("eth{net}"));
        let mut ip = Command::new("nsenter");
        ip.env("PATH", PATH).args(["--target", &here, "--net", "ip", "link", "add", &device, "type", "veth"]);
        assert!(ip.args(["peer", "name", &device, "netns", &there]).status().await.unwrap().success());
        for (host, end) in [(self, 1), (peer, 2)] {
            host.run(&format!("ip addr add 10.77.{net}.{end}/24 dev {device}; ip link set {device} up")).await;
        }
    }

    async fn start_nginx(&mut self, http: &str, port: u16) {
        self.run(&format!(
            "echo 'events {{}} http {{ {http} }}' > /etc/nginx/nginx.conf
             nginx -g 'daemon off;' < /dev/null & nginx=$!
             await -l sport = :{port}"
        ))
        .await;
    }

    fn asset(&self, address: &str) -> Asset {
        let (pid, processes) = (self.pid(), format!("--pid=/proc/{}/ns/pid_for_children", self.pid()));
        Asset::new(self.name, address)
            .shell(["nsenter", "--target", &pid, "--net", "--uts", "--mount", &processes, "bash"])
    }
}

#[tokio::test]
#[ignore = "needs root"]
async fn topology_drift_and_compare_find_exactly_what_is_so() {
    let (mut proxy, mut redis) = (Host::boot("proxy").await, Host::boot("cache").await);
    let mut apps = [Host::boot("app-1").await, Host::boot("app-2").await];
    redis
        .run("redis-server --dir /run --save '' --protected-mode no < /dev/null > /dev/null & await -l sport = :6379")
        .await;
    for (app, net) in apps.iter_mut().zip([1, 2]) {
        proxy.link(app, net).await;
        app.link(&mut redis, net + 10).await;
        app.start_nginx(&format!("server {{ listen 8080; return 200 \"from {}\\n\"; }}", app.name), 8080).await;
        app.run(&format!("redis-cli -h 10.77.1{net}.2 subscribe orders < /dev/null > /dev/null & await state established dport = :6379")).await;
    }
    let upstream = "upstream shop { server 10.77.1.2:8080; server 10.77.2.2:8080; }";
    proxy
        .start_nginx(&format!("{upstream} server {{ listen 80; location / {{ proxy_pass http://shop; }} }}"), 80)
        .await;
    let page = proxy.run(r"(exec 3<> /dev/tcp/127.0.0.1/80; printf 'GET / HTTP/1.0\r\n\r\n' >&3; cat <&3)").await;
    assert!(page.contains("from app-"), "{page}");

    let hosts = [&proxy, &apps[0], &apps[1], &redis];
    let targets = hosts.map(|host| host.name);
    let assets = hosts.iter().zip(1..).map(|(host, number)| host.asset(&format!("203.0.113.{number}")));
    let scene = Scene::start(Lab::builder().assets(assets), json!({"replyWithin": 0})).await;

    let topology = scene.call("topology", json!({"targets": targets})).await.ok();
    let edges = topology["edges"].as_array().unwrap().iter();
    let edges: Value =
        edges.map(|edge| json!(["from", "to", "type", "port", "confidence"].map(|key| &edge[key]))).collect();
    let truth = json!([
        ["proxy", "app-1", "reverse_proxy", 8080, "HIGH"],
        ["proxy", "app-2", "reverse_proxy", 8080, "HIGH"],
        ["app-1", "cache", "tcp_client", 6379, "HIGH"],
        ["app-2", "cache", "tcp_client", 6379, "HIGH"],
    ]);
    assert_eq!(edges, truth, "{}", topology.text);
    let roles = json!([["nginx", "reverse-proxy"], ["nginx"], ["nginx"], ["redis"]]);
    assert_eq!(column(&topology["nodes"], "/roles"), roles);

    // Load, memory and disks are the test machine's, and move by themselves.
    scene
        .call("baseline_capture", json!({"name": "up", "targets": targets, "profile": "network,process,web"}))
        .await
        .ok();
    apps[1].run("kill $nginx; wait $nginx").await;
    let drift = scene.call("baseline_compare", json!({"name": "up"})).await.ok();
    let stopped = json!([{"field": "removed", "before": "8080=nginx", "after": "-"}]);
    assert_eq!(column(&drift["drift"]["hosts"], "/changes"), json!([[], [], stopped, []]), "{}", drift.text);
    assert_eq!(drift["drift"]["unchanged"], 3, "{}", drift.text);

    apps[0].run("echo 128 > /proc/sys/net/core/somaxconn").await;
    let compared =
        scene.call("compare", json!({"targets": targets, "command": "cat /proc/sys/net/core/somaxconn"})).await;
    assert_eq!(
        compared.ok()["groups"][0]["outliers"],
        json!([{"target": "app-1", "missing": ["4096"], "extra": ["128"]}])
    );
}
