//! A connection's life: shared, lost, dialled again, and closed when idle.

use serde_json::{Value, json};
use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe;

use super::{Site, assert_reaches, assert_says};
use crate::support::sshd::Sshd;
use crate::support::{Home, ReservedPort, patiently};

#[tokio::test]
#[ignore = "needs sshd"]
async fn a_killed_server_leaves_the_outcome_unknown_and_the_next_call_works() {
    let (site, jump) = (Site::start().await, Sshd::start().await);
    site.ssh_config(&(site.sshd.host_block("web", "ProxyJump gate") + &jump.host_block("gate", "")));
    let client = site.home.serve().await;
    client.run("ssh:web", "mkdir work && cd work && mkfifo started").await.ok();
    let mut options = pipe::OpenOptions::new();
    // Opened for writing too, or the end of one command's signal would read as the next's.
    let path = site.sshd.path("home/work/started");
    let (mut started, _held) =
        (options.open_receiver(&path).unwrap(), options.unchecked(true).open_sender(&path).unwrap());

    for (server, marks) in [(&site.sshd, "x\n"), (&jump, "x\nx\n")] {
        let held =
            client.begin("exec", json!({"command": "echo x >> marks; echo > started; sleep 600", "confirm": true}));
        patiently("the command", started.read_u8()).await.unwrap();
        server.kill();
        assert_eq!(held.answer().await.fails("CONNECTION_LOST")["delivery"], "unknown");
        assert_eq!(client.exec("cat marks").await.ok().output(), marks);
    }
    assert_eq!((site.sshd.connections(), jump.connections()), (3, 2));
}

#[tokio::test]
#[ignore = "needs sshd"]
async fn a_hosts_shells_share_one_connection_and_a_survey_dials_each_host_once() {
    let site = Site::start().await;
    site.ssh_config(&site.sshd.host_block("web app-*", ""));
    let client = site.home.serve().await;
    assert_reaches(&client, "web", &site.sshd).await;
    let job = client.start_job("ssh:web", "echo done").await;
    assert_eq!(client.job_end(&job).await["state"], "EXITED");
    assert_eq!(site.sshd.connections(), 1);

    let targets: Vec<String> = (1..=6).map(|number| format!("ssh:app-{number}")).collect();
    for _ in 0..2 {
        client.call("compare", json!({"targets": targets, "command": "uname"})).await.ok();
        assert_eq!(site.sshd.connections(), 7);
    }
}

#[tokio::test]
#[ignore = "needs sshd"]
async fn a_gateway_shows_in_the_tree_until_it_has_been_idle() {
    let (sshd, port, home) = (Sshd::start().await, ReservedPort::take(), Home::empty().with_console());
    let mut ssh = sshd.enable(&home, "web");
    ssh["idleTimeout"] = "50ms".into();
    home.write_config(&port.in_config(json!({"ssh": ssh})).to_string());
    let client = home.serve().await;
    let viewer = client.viewer().await;
    let shows_web = |tree: &Value| {
        let is_web = |node: &Value| node["kind"] == "Gateway" && node["label"].as_str().unwrap().starts_with("ssh:web");
        tree["root"]["children"].as_array().unwrap().iter().any(is_web)
    };
    client.run("ssh:web", "uname").await.ok();
    assert!(shows_web(&viewer.get("/api/supervision").await.ok()));

    let mut feed = viewer.watch("", json!({})).await;
    client.call("leave", json!({})).await.ok();
    feed.until("supervision", |message| !shows_web(&message["supervision"])).await;
    client.run("ssh:web", "uname").await.ok();
    assert_eq!(sshd.connections(), 2);
}

#[tokio::test]
#[ignore = "needs sshd"]
async fn a_refused_terminal_a_closed_port_and_a_silent_one_are_told_apart() {
    let (site, closed) = (Site::start().await, ReservedPort::take());
    site.sshd.configure("PermitTTY no");
    assert_says(&site.visit().await.fails("ASSET_UNREACHABLE"), &["PermitTTY"]);
    site.web(&format!("Port {}", closed.number));
    assert_says(&site.visit().await.fails("ASSET_UNREACHABLE"), &[&format!("127.0.0.1:{}", closed.number)]);
    let silent = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    site.web(&format!("Port {}\nConnectTimeout 1", silent.local_addr().unwrap().port()));
    assert_says(&site.visit().await.fails("CONNECTION_TIMEOUT"), &["ConnectTimeout"]);
}
