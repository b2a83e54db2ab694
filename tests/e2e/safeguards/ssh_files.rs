//! OpenSSH's files as editors save them.

use super::*;
use crate::support::sshd::Sshd;

fn utf16(text: &str) -> Vec<u8> {
    text.encode_utf16().flat_map(u16::to_le_bytes).collect()
}

#[tokio::test]
#[ignore = "needs sshd"]
async fn a_configuration_gives_its_hosts_or_the_cause() {
    let (sshd, home) = (Sshd::start().await, Home::empty());
    let clean = format!("# my\u{a0}hosts\n{}", sshd.host_block("web", ""));
    let include = format!("Include {}\n", home.path("included").display());
    for (saved, cause) in [
        (clean.replace('\n', "\r\n").into_bytes(), None),
        (clean.replace('\n', "\r\r\n").into_bytes(), None),
        (clean.replace('\n', "\r").into_bytes(), Some("CR alone")),
        (clean.replace("Host web", "Host\u{a0}web").into_bytes(), Some("line 2 has a no-break")),
        (format!("\u{feff}{clean}").into_bytes(), Some("byte order mark")),
        (utf16(&clean), Some("UTF-16")),
    ] {
        std::fs::write(home.path("included"), &saved).unwrap();
        for (file, main) in [("ssh_config", &saved[..]), ("included", include.as_bytes())] {
            home.write_config(&with_ssh(&home, main).to_string());
            let client = home.serve().await;
            let (listed, ran) = (client.call("assets", json!({})).await, client.run("ssh:web", "true").await);
            let Some(cause) = cause else {
                assert_eq!(listed["assets"][0]["name"], ran.ok()["target"]);
                continue;
            };
            for text in [listed.text, ran.fails("SSH_CONFIG_UNUSABLE").text, printed(&home, &["doctor"]).await] {
                assert_holds(&text, &[&format!("{file} cannot be used"), cause]);
            }
        }
    }
}

#[tokio::test]
#[ignore = "needs sshd"]
async fn no_way_of_saving_known_hosts_hides_a_key_and_a_private_key_may_end_its_lines_in_cr() {
    let (sshd, home) = (Sshd::start().await, Home::empty());
    home.write_config(&with_ssh(&home, sshd.host_block("web", "StrictHostKeyChecking accept-new")).to_string());
    sshd.write("id", &sshd.read("id").replace('\n', "\r"));
    home.serve().await.run("ssh:web", "true").await.ok();

    let line = format!("[127.0.0.1]:{} {}", sshd.port(), sshd.new_key("other", &[]));
    for (saved, cause) in [
        (format!("# mine\n{line}").replace('\n', "\r").into_bytes(), "CR alone"),
        ([b"# mine\n".to_vec(), utf16(&line)].concat(), "UTF-16"),
        (format!("# mine\n\u{feff}{line}").into_bytes(), "has changed"),
        (line.replace(' ', "\u{a0}").into_bytes(), "has changed"),
    ] {
        std::fs::write(sshd.path("known_hosts"), saved).unwrap();
        assert_holds(&home.serve().await.run("ssh:web", "true").await.text, &[cause, "no login was tried"]);
    }
}
