//! The user's known_hosts decides, before any login is tried.

use std::fs;

use super::{Site, assert_says};

impl Site {
    /// `$NAME` stands for the host's name with its port.
    fn known_hosts(&self, lines: &str) {
        self.sshd.write("known_hosts", &lines.replace("$NAME", &format!("[127.0.0.1]:{}", self.sshd.port())));
    }

    fn fingerprint(&self, key: &str) -> String {
        let listed = std::process::Command::new("ssh-keygen").arg("-lf").arg(self.sshd.path(key)).output().unwrap();
        String::from_utf8(listed.stdout).unwrap().split(' ').nth(1).unwrap().to_owned()
    }
}

#[tokio::test]
#[ignore = "needs sshd"]
async fn a_host_is_found_in_each_form_of_entry() {
    let site = Site::start().await;
    let (key, old) = (site.sshd.read("host.pub"), site.sshd.new_key("old", &[]));
    for lines in [
        format!("\u{feff}other,$NAME\t{}", key.replace(' ', "\t").replace('\n', "\r\n")),
        format!("# ours\nnonsense\n$NAME {old}$NAME {key}"),
        format!("[127.0.?.*]:* {key}"),
        format!("127.0.0.1 {key}"),
    ] {
        site.known_hosts(&lines);
        site.visit().await.ok();
    }
    site.known_hosts(&format!("$NAME {key}"));
    site.sshd.keygen(&["-H", "-f", "known_hosts"]);
    assert!(site.sshd.read("known_hosts").starts_with("|1|"));
    site.visit().await.ok();

    site.known_hosts(&format!("Stable-Name {key}"));
    site.web("HostKeyAlias stable-name\nUserKnownHostsFile none\nGlobalKnownHostsFile $DIR/gone $DIR/known_hosts");
    site.visit().await.ok();
}

#[tokio::test]
#[ignore = "needs sshd"]
async fn the_type_of_key_that_is_known_is_the_one_asked_for() {
    let site = Site::start().await;
    site.known_hosts(&format!("$NAME {}", site.sshd.new_key("second", &["-t", "ecdsa"])));
    site.sshd.configure("HostKey $DIR/second");
    site.visit().await.ok();
}

#[tokio::test]
#[ignore = "needs sshd"]
async fn an_unknown_host_is_refused_unless_the_user_accepts_new_ones() {
    let site = Site::start().await;
    let (key, other) = (site.sshd.read("host.pub"), site.sshd.new_key("other", &[]));
    site.known_hosts(&format!("*,!$NAME,!127.0.0.1 {key}[127.0.0.1]:1 {key}127.0.0.1 {}", other.trim_end()));
    assert_says(&site.visit().await.fails("HOST_KEY_UNKNOWN"), &[&site.fingerprint("host"), "accept-new"]);
    assert_eq!(site.logged("publickey"), 0);

    site.web("StrictHostKeyChecking accept-new\nHashKnownHosts yes");
    site.visit().await.ok();
    assert!(site.sshd.read("known_hosts").lines().nth(3).unwrap().starts_with("|1|"));
    site.sshd.keygen(&["-F", &format!("[127.0.0.1]:{}", site.sshd.port()), "-f", "known_hosts"]);
    site.web("");
    site.visit().await.ok();
}

#[tokio::test]
#[ignore = "needs sshd"]
async fn a_changed_revoked_or_uncheckable_key_is_refused_however_lenient_the_user_is() {
    let site = Site::start().await;
    site.web("StrictHostKeyChecking no");
    let (key, old) = (site.sshd.read("host.pub"), site.sshd.new_key("old", &[]));
    let line_two = format!("{}:2", site.sshd.path("known_hosts").display());
    site.known_hosts(&format!("\n$NAME {old}"));
    let changed = site.visit().await.fails("HOST_KEY_MISMATCH");
    assert_says(&changed, &[&site.fingerprint("host"), &site.fingerprint("old"), &line_two]);
    assert_eq!(site.sshd.connections(), 1);

    site.known_hosts(&format!("$NAME {key}@revoked * {key}"));
    assert_says(&site.visit().await.fails("HOST_KEY_MISMATCH"), &["revoked", &line_two]);
    site.known_hosts("$NAME ssh-ed25519 AAAA!\n");
    assert_says(&site.visit().await.fails("HOST_KEY_STORE_UNREADABLE"), &["line 1"]);
    fs::write(site.sshd.path("known_hosts"), b"\xFF\xFE#\0").unwrap();
    assert_says(&site.visit().await.fails("HOST_KEY_STORE_UNREADABLE"), &["UTF-16"]);
    site.web("StrictHostKeyChecking no\nUserKnownHostsFile $DIR/home");
    site.visit().await.fails("HOST_KEY_STORE_UNREADABLE");
    assert_eq!(site.logged("publickey"), 0);
}

#[tokio::test]
#[ignore = "needs sshd"]
async fn revoked_host_keys_may_be_a_list_or_a_krl() {
    let site = Site::start().await;
    site.sshd.keygen(&["-k", "-f", "host.krl", "host.pub"]);
    site.sshd.keygen(&["-k", "-f", "id.krl", "id.pub"]);
    for kind in ["pub", "krl"] {
        site.web(&format!("RevokedHostKeys $DIR/host.{kind}"));
        assert_says(&site.visit().await.fails("HOST_KEY_MISMATCH"), &["revoked"]);
        site.web(&format!("RevokedHostKeys $DIR/id.{kind}"));
        site.visit().await.ok();
    }
    site.web("RevokedHostKeys $DIR/gone");
    site.visit().await.fails("HOST_KEY_STORE_UNREADABLE");
}

#[tokio::test]
#[ignore = "needs sshd"]
async fn a_host_certificate_must_be_current_for_this_host_and_from_a_trusted_authority() {
    let site = Site::start().await;
    let (authority, stranger) = (site.sshd.new_key("ca", &[]), site.sshd.new_key("stranger", &[]));
    let certify =
        |options: &[&str]| site.sshd.keygen(&[&["-s", "ca", "-I", "web", "-h"], options, &["host.pub"]].concat());
    site.sshd.configure("HostCertificate $DIR/host-cert.pub");
    certify(&["-n", "other,127.0.0.1"]);
    site.known_hosts(&format!("@cert-authority * {stranger}@cert-authority *.test {authority}"));
    site.visit().await.fails("HOST_KEY_UNKNOWN");
    site.known_hosts(&format!("@cert-authority 127.0.0.* {authority}"));
    site.visit().await.ok();

    site.web("StrictHostKeyChecking accept-new");
    site.known_hosts(&format!("@cert-authority * {authority}@revoked * {authority}"));
    assert_says(&site.visit().await.fails("HOST_KEY_MISMATCH"), &["the authority", "revoked"]);
    site.known_hosts(&format!("@cert-authority * {authority}"));
    for (options, cause) in [
        (&["-n", "other"][..], "principals are [other]"),
        (&[], "principals are []"),
        (&["-n", "127.0.0.1", "-V", "-2w:-1w"], "expired"),
        (&["-n", "127.0.0.1", "-V", "+1w:+2w"], "not valid before"),
    ] {
        certify(options);
        assert_says(&site.visit().await.fails("HOST_KEY_MISMATCH"), &[cause]);
    }
    assert_eq!(site.logged("Accepted publickey"), 1);
}
