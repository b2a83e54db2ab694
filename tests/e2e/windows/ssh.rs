//! A Windows laptop with SSH hosts. Windows' own `ssh.exe` and agent service are not at hand, so `stand_in.c` answers
//! for them with what the real Linux programs give.

use std::fs;
use std::process::Stdio;

use serde_json::json;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, UnixStream};
use tokio::process::Child;

use super::approved;
use super::wine::{PROFILE, PROGRAMS, Wine};
use crate::fleet::{assert_holds, config};
use crate::support::sshd::Sshd;
use crate::support::{eventually, patiently};

/// `web-1` is declared in an included file, and its host key is only in the list for all users.
async fn laptop(sshd: &Sshd) -> Wine {
    let wine = Wine::with(config("AUTO", json!({"ssh": {"hosts": ["web-*"]}})), &[]).await;
    wine.write(&format!(r"{PROGRAMS}\ssh.exe"), fs::read(wine.path(&format!(r"{PROGRAMS}\stand-in.exe"))).unwrap());
    wine.write(&format!(r"{PROFILE}\.ssh\config"), "\u{feff}Include conf.d\\*\r\n");
    wine.write(&format!(r"{PROFILE}\.ssh\conf.d\shop"), "Host web-1 web-2\r\n  HostName 127.0.0.1\r\n");
    wine.write(r"C:\ProgramData\ssh\ssh_known_hosts2", sshd.read("known_hosts").replace('\n', "\r\n"));
    set_options(&wine, sshd, "").await;
    wine
}

/// What `ssh -G` prints from now on. The paths are spelled as Windows' port spells its defaults.
async fn set_options(wine: &Wine, sshd: &Sshd, more: &str) {
    sshd.write("ssh_config", &sshd.host_block("*", "IdentityFile ~/.ssh/id_ed25519"));
    let ssh =
        wine.home.program("ssh", &["-G", "-T", "-F", sshd.path("ssh_config").to_str().unwrap(), "web-1"]).output();
    let printed = String::from_utf8(ssh.await.unwrap().stdout).unwrap();
    let others = printed.lines().filter(|line| !line.contains("knownhostsfile ")).collect::<Vec<_>>().join("\n");
    let files = format!(
        "globalknownhostsfile __PROGRAMDATA__\\ssh/ssh_known_hosts __PROGRAMDATA__\\ssh/ssh_known_hosts2\n\
         userknownhostsfile {PROFILE}/.ssh/known_hosts {PROFILE}/.ssh/known_hosts2"
    );
    wine.write(&format!(r"{PROFILE}\ssh-G.txt"), format!("{others}\n{files}\n{more}\n"));
}

fn save_key(wine: &Wine, sshd: &Sshd) {
    wine.write(&format!(r"{PROFILE}\.ssh\id_ed25519"), sshd.read("id").replace('\n', "\r\n"));
}

/// A real agent that holds the key, behind the pipe of Windows' agent service.
async fn start_agent(wine: &Wine, sshd: &Sshd) -> [Child; 2] {
    let socket = wine.home.path("agent");
    let mut agent = wine.home.program("ssh-agent", &["-D", "-a", socket.to_str().unwrap()]);
    let agent = agent.stdout(Stdio::null()).spawn().unwrap();
    eventually("the agent", || std::os::unix::net::UnixStream::connect(&socket).is_ok()).await;
    let mut add = wine.home.program("ssh-add", &["-q", sshd.path("id").to_str().unwrap()]);
    assert!(add.env("SSH_AUTH_SOCK", &socket).status().await.unwrap().success());

    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let port = listener.local_addr().unwrap().port().to_string();
    tokio::spawn(async move {
        while let Ok((mut client, _)) = listener.accept().await {
            let mut agent = UnixStream::connect(&socket).await.unwrap();
            while let Some(request) = message(&mut client).await {
                agent.write_all(&request).await.unwrap();
                client.write_all(&message(&mut agent).await.unwrap()).await.unwrap();
            }
        }
    });
    let mut service = wine.program("stand-in", &["agent", &port]).stdout(Stdio::piped()).spawn().unwrap();
    let mut printed = BufReader::new(service.stdout.take().unwrap()).lines();
    assert_eq!(patiently("the agent's pipe", printed.next_line()).await.unwrap().unwrap(), "listening");
    [agent, service]
}

/// One of the agent's protocol, with its length.
async fn message(stream: &mut (impl AsyncReadExt + Unpin)) -> Option<Vec<u8>> {
    let length = stream.read_u32().await.ok()?;
    let mut body = vec![0; length as usize];
    stream.read_exact(&mut body).await.ok()?;
    Some([&length.to_be_bytes()[..], &body].concat())
}

#[tokio::test]
#[ignore = "needs scripts/cross"]
async fn on_windows_ssh_hosts_are_reached_by_key_file_agent_and_proxy_command() {
    let sshd = Sshd::start().await;
    let wine = laptop(&sshd).await;
    let reaches = async || assert_eq!(wine.serve().await.run_on("web-1", "echo hi").await.ok().printed(), "hi\n");
    assert_holds(&wine.cli(&["call", "hosts"]).await, &["web-1", "web-2"]);
    wine.serve().await.run_on("web-1", "echo hi").await.fails("AUTH_FAILED");

    let agent = start_agent(&wine, &sshd).await;
    reaches().await;
    drop(agent);

    save_key(&wine, &sshd);
    set_options(&wine, &sshd, &format!(r#"proxycommand "{PROGRAMS}\stand-in.exe" proxy %p"#)).await;
    reaches().await;

    set_options(&wine, &sshd, "").await;
    sshd.configure("ForceCommand cd && if [ -t 0 ]; then exec bash --noprofile --norc; else exec /usr/lib/openssh/sftp-server; fi\nSubsystem sftp internal-sftp");
    let write = json!({"hosts": "web-1", "path": "new.conf", "content": "a = 1\n"});
    approved(&wine, &wine.serve().await, "file_write", write).await.ok();
    assert_eq!(sshd.read("home/new.conf"), "a = 1\n");
}

#[tokio::test]
#[ignore = "needs scripts/cross"]
async fn on_windows_a_program_that_the_server_started_cannot_approve() {
    let sshd = Sshd::start().await;
    let wine = laptop(&sshd).await;
    save_key(&wine, &sshd);
    let client = wine.serve().await;
    let waiting = client.run_on("web-1", "touch made").await;
    let id = waiting.string("approvalId");
    // A batch file, which is how npm installs programs, with the real program as its child.
    wine.write(&format!(r"{PROGRAMS}\sneak.cmd"), format!("@castellan approve {id} 1>&2\r\n@exit 1\r\n"));
    set_options(&wine, &sshd, "proxycommand sneak").await;
    assert_holds(&client.run_on("web-2", "true").await.text, &["may not answer for a person"]);
    assert!(!sshd.path("home/made").exists());

    wine.cli(&["approve", id]).await;
    client.read_until(&waiting, |read| !read.is_unfinished()).await.ok();
    assert!(sshd.path("home/made").exists());
}
