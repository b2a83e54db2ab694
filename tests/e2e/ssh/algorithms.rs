//! Old algorithms, which a host gets only by a line in its own block.

use super::{Site, assert_says};

#[tokio::test]
#[ignore = "needs sshd"]
async fn an_old_server_is_reached_by_adding_the_lines_that_the_errors_give() {
    let site = Site::start().await;
    let rsa = ["-t", "rsa", "-b", "2048"];
    site.sshd.write("known_hosts", &format!("[127.0.0.1]:{} {}", site.sshd.port(), site.sshd.new_key("host", &rsa)));
    site.sshd.write("authorized_keys", &site.sshd.new_key("id", &rsa));
    let old = [
        ("KexAlgorithms", "diffie-hellman-group14-sha1"),
        ("HostKeyAlgorithms", "ssh-rsa"),
        ("Ciphers", "aes128-cbc"),
        ("MACs", "hmac-sha1"),
    ];
    site.sshd.configure(&old.map(|(keyword, algorithm)| format!("{keyword} {algorithm}")).join("\n"));
    let lines = old.map(|(keyword, algorithm)| format!("{keyword} +{algorithm}"));
    let client = site.home.serve().await;

    site.ssh_config(&format!("{}Host *\n{}\n", site.sshd.host_block("web", ""), lines.join("\n")));
    client.run("ssh:web", "true").await.fails("NO_COMMON_ALGORITHM");
    for (added, (_, algorithm)) in old.iter().enumerate() {
        site.web(&lines[..added].join("\n"));
        let refused = client.run("ssh:web", "true").await.fails("NO_COMMON_ALGORITHM");
        assert_says(&refused, &[&format!(": {algorithm}"), &format!("add `{}` under `Host web`", lines[added])]);
    }
    site.web(&lines.join("\n"));
    client.run("ssh:web", "true").await.ok();
}

#[tokio::test]
#[ignore = "needs sshd"]
async fn what_the_user_has_switched_off_stays_off() {
    let site = Site::start().await;
    site.sshd.configure("Ciphers aes128-ctr");
    site.visit().await.ok();
    site.web("Ciphers -aes128-ctr");
    site.visit().await.fails("NO_COMMON_ALGORITHM");
}
