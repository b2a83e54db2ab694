//! Lists of aliases and their host names.

use std::fs;
use std::process::Command;

use serde_json::{Value, json};

use super::Site;
use crate::support::Client;

/// Each listed name and its address.
async fn listed(client: &Client, arguments: Value) -> Vec<[String; 2]> {
    let answer = client.call("assets", arguments).await.ok();
    let row = |asset: &Value| ["name", "ip"].map(|key| asset[key].as_str().unwrap_or_default().to_owned());
    answer["assets"].as_array().unwrap().iter().map(row).collect()
}

#[tokio::test]
#[ignore = "needs sshd"]
async fn two_thousand_aliases_are_listed_without_running_ssh_and_every_edit_shows() {
    let site = Site::start().await;
    let (asked, folder) = (site.home.path("asked"), site.home.path("hosts"));
    fs::create_dir(&folder).unwrap();
    let block = |n: usize| format!("Host node-{n:04}\n HostName 198.18.{}.{}\n User ops\n", n / 250, n % 250);
    let blocks: String = (0..2000).map(block).collect();
    let file = folder.join("nodes.conf");
    fs::write(&file, &blocks).unwrap();
    site.ssh_config(&format!(
        "Include {}/*.conf\nMatch exec \"touch {}\"\n Port 2\n",
        folder.display(),
        asked.display()
    ));
    let client = site.home.serve().await;
    let last = || listed(&client, json!({"filter": "node-1999"}));
    assert_eq!(last().await, [["ssh:node-1999", "198.18.7.249"]]);

    let modified = fs::metadata(&file).unwrap().modified().unwrap();
    fs::write(&file, blocks.replace("198.18.7.249", "198.19.7.249")).unwrap();
    fs::File::open(&file).unwrap().set_modified(modified).unwrap();
    assert_eq!(last().await, [["ssh:node-1999", "198.19.7.249"]]);

    fs::write(folder.join("first.conf"), "Host node-19??\n HostName %h.example\n").unwrap();
    assert_eq!(last().await, [["ssh:node-1999", "node-1999.example"]]);
    fs::remove_file(&file).unwrap();
    assert!(last().await.is_empty());
    assert!(!asked.exists());
}

#[tokio::test]
#[ignore = "needs sshd"]
async fn ssh_is_asked_only_about_names_that_the_files_leave_open_and_once_for_each_edit() {
    let site = Site::start().await;
    let asked = site.home.path("asked");
    let client = site.home.serve().await;
    for (edits, name) in [(1, "one.example"), (2, "two.example")] {
        let check = format!("Match exec \"echo %n >>{}\"\n HostName {name}", asked.display());
        site.ssh_config(&format!("Host a\n HostName a.example\n{check}\nHost b\n"));
        for _ in 0..3 {
            assert_eq!(listed(&client, json!({})).await, [["ssh:a", "a.example"], ["ssh:b", name]]);
        }
        assert_eq!(fs::read_to_string(&asked).unwrap(), "b\n".repeat(edits));
    }
}

#[tokio::test]
#[ignore = "needs sshd"]
async fn listed_host_names_are_those_that_ssh_gives() {
    let site = Site::start().await;
    let included = site.home.path("included");
    fs::write(&included, "HostName top.example\nHost a\n HostName inner.example\n").unwrap();
    let client = site.home.serve().await;
    for lines in [
        "",
        "HostName ALL.example",
        "Host a\n HostName=\"First.example\" # note\n HostName second\nHost *\n HostName %h.corp",
        "Host * !b\n HostName x-%h-%h\nHost b\n HostName 192.0.2.1",
        "Host B\n HostName upper\nHost c\n HostName %h.example",
        "Host b\n Include $FILE\nHost a\n HostName outer.example",
        "Host b\n Port 2\nMatch all\n Include $FILE",
        "Match originalhost b\n Include $FILE",
        "Match originalhost c,A exec true\n HostName matched\nMatch exec false\n HostName never",
        "Match originalhost *,!a\n HostName others\nMatch host a\n HostName own",
        "Match final\n HostName late",
        "Host a\n HostName 192.0.513\nHost b\n HostName 2001:DB8:0::1\nHost C\n HostName 0xc0.0.2.1",
        "Host a\n HostName 100%%h\nHost b\n HostName 192.0.2.010",
        "Host *\n CanonicalizeHostname yes\n HostName 192.0.2.7",
    ] {
        site.ssh_config(&format!("{}\nHost a b C\n", lines.replace("$FILE", included.to_str().unwrap())));
        let hosts = listed(&client, json!({})).await;
        assert!(hosts.len() >= 3, "{lines}");
        for [name, address] in hosts {
            let mut ssh = Command::new("ssh");
            let output = ssh.args(["-G", "-F"]).arg(site.home.path("ssh_config")).arg(&name["ssh:".len()..]).output();
            let printed = String::from_utf8(output.unwrap().stdout).unwrap();
            let expected = printed.lines().find_map(|line| line.strip_prefix("hostname "));
            assert_eq!(Some(address.as_str()), expected, "{name} under {lines}");
        }
    }
}
