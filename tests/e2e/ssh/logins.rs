//! Keys, certificates, agents and passwords.

use std::fs;
use std::process::{Command, Stdio};

use serde_json::json;
use tokio::io::{AsyncBufReadExt, BufReader};

use super::{Site, assert_reaches, assert_says};
use crate::logins::piped;
use crate::support::sshd::Sshd;
use crate::support::{Answer, patiently, two_hosts};

const PASSWORD: &str = "correct horse";
const PASSWORD_HASH: &str =
    "$6$castellan$Z9wKlYf8CIGKU2DtRz2VV716s3w60MIF/iwY5qVuFDWqVCe9ADsc8V0SsCQZRaETdRDi.A5.AH582mlUcgya70";

#[tokio::test]
#[ignore = "needs sshd"]
async fn each_type_of_key_logs_in_and_a_refused_one_is_named() {
    let site = Site::start().await;
    for options in [&["-t", "ecdsa"][..], &["-t", "rsa", "-b", "2048", "-m", "PEM"]] {
        site.sshd.write("authorized_keys", &site.sshd.new_key("id", options));
        site.visit().await.ok();
    }
    // sshd logs this when it is asked about a key before the signature, which costs a round trip.
    assert_eq!(site.logged("Postponed publickey"), 0);
    site.sshd.new_key("id", &[]);
    assert_says(&site.visit().await.fails("AUTH_FAILED"), &["/id was refused", "wants publickey"]);
    assert_eq!(site.sshd.connections(), 3);
}

#[tokio::test]
#[ignore = "needs sshd"]
async fn a_passphrase_is_needed_only_for_a_key_that_the_server_takes() {
    let mut site = Site::start().await;
    let locked = site.sshd.new_key("locked", &["-N", "open sesame", "-a", "1"]);
    site.web("IdentityFile $DIR/locked\nIdentityFile $DIR/id");
    site.visit().await.ok();

    site.sshd.write("authorized_keys", &locked);
    let client = site.home.serve().await;
    assert_eq!(site.answer(client.run("ssh:web", "true").await, "a passphrase", "open sesame").await, Ok(()));
    client.run("ssh:web", "true").await.ok();
    site.configure(json!({"credentials": [{"hosts": ["w*"], "passphraseEnv": "KEY_PHRASE"}]}));
    site.set("KEY_PHRASE", "open sesame");
    site.visit().await.ok();
}

#[tokio::test]
#[ignore = "needs sshd"]
async fn a_user_certificate_is_found_beside_its_key_or_by_name() {
    let site = Site::start().await;
    site.sshd.new_key("ca", &[]);
    site.sshd.configure("TrustedUserCAKeys $DIR/ca.pub\nAuthorizedKeysFile none");
    let certify =
        |validity| site.sshd.keygen(&["-s", "ca", "-I", "me", "-n", site.sshd.user(), "-V", validity, "id.pub"]);
    certify("-2w:-1w");
    assert_says(&site.visit().await.fails("AUTH_FAILED"), &["id-cert.pub has expired"]);
    certify("-1w:+1w");
    site.visit().await.ok();
    fs::rename(site.sshd.path("id-cert.pub"), site.sshd.path("issued")).unwrap();
    site.web("CertificateFile $DIR/issued");
    site.visit().await.ok();
}

#[tokio::test]
#[ignore = "needs sshd"]
async fn an_agent_signs_and_is_never_forwarded() {
    let mut site = Site::start().await;
    let socket = site.sshd.path("agent");
    let mut agent = tokio::process::Command::new("ssh-agent");
    let mut agent =
        agent.arg("-Da").arg(&socket).env_clear().stdout(Stdio::piped()).kill_on_drop(true).spawn().unwrap();
    let mut announcements = BufReader::new(agent.stdout.take().unwrap()).lines();
    patiently("the agent", announcements.next_line()).await.unwrap();
    site.sshd.new_key("unwanted", &[]);
    let mut add = Command::new("ssh-add");
    add.args(["-q", "unwanted", "id"]).current_dir(site.sshd.path("")).env("SSH_AUTH_SOCK", &socket);
    assert!(add.status().unwrap().success());
    fs::remove_file(site.sshd.path("id")).unwrap();

    site.web("IdentityFile $DIR/gone\nIdentityAgent $DIR/agent\nForwardAgent yes");
    assert_eq!(site.home.serve().await.run("ssh:web", "echo \"[$SSH_AUTH_SOCK]\"").await.ok().output(), "[]\n");
    site.set("SSH_AUTH_SOCK", socket.to_str().unwrap());
    for lines in ["IdentityAgent none", "IdentityFile $DIR/gone\nIdentitiesOnly yes"] {
        site.web(lines);
        assert_says(&site.visit().await.fails("AUTH_FAILED"), &["no key was found"]);
    }
    site.sshd.configure("MaxAuthTries 1");
    site.web("IdentityFile $DIR/id.pub\nIdentitiesOnly yes");
    site.visit().await.ok();
}

/// A server that sees accounts of its own, in a private mount namespace. `web`, `db` and `app` lead to `tester`.
async fn password_site(lines: &str) -> Site {
    let mounts = "for f in passwd shadow pam.d; do mount --bind $f /etc/$f || exit; done; \
                  mount -t tmpfs none /var/log && exec \"$@\"";
    let sshd = Sshd::start_under(&["unshare", "-m", "sh", "-c", mounts, "sh"]).await;
    sshd.write("passwd", "tester:x:0:0::$DIR/home:/bin/sh\nsshd:x:65534:65534::/run/sshd:/bin/false\n");
    sshd.write("shadow", &format!("tester:{PASSWORD_HASH}:::::::\n"));
    fs::create_dir(sshd.path("pam.d")).unwrap();
    sshd.write(
        "pam.d/sshd",
        "auth required pam_unix.so nodelay\naccount required pam_permit.so\nsession required pam_permit.so\n",
    );
    sshd.configure(&format!("{lines}\nAuthorizedKeysFile none"));
    let site = Site::around(sshd);
    site.ssh_config(&site.sshd.host_block("web db app", "User tester"));
    site
}

impl Site {
    /// Answers the question that stopped a call, as a person would. An error is what they are told.
    async fn answer(&self, call: Answer, wanted: &str, answer: &str) -> Result<(), String> {
        let call = call.fails("LOGIN_INPUT_REQUIRED");
        assert_says(&call, &[wanted]);
        let (succeeded, printed) = piped(&self.home, &["approve", call.string("questionId")], answer).await;
        if succeeded { Ok(()) } else { Err(printed) }
    }

    fn use_password(&mut self, password: &str) {
        self.configure(json!({"credentials": [{"hosts": ["*"], "passwordEnv": "FLEET_LOGIN"}]}));
        self.set("FLEET_LOGIN", password);
    }
}

#[tokio::test]
#[ignore = "needs root"]
async fn a_password_from_a_variable_serves_either_method_or_follows_a_key() {
    for lines in [
        "PasswordAuthentication yes",
        "UsePAM yes\nKbdInteractiveAuthentication yes",
        "PasswordAuthentication yes\nAuthenticationMethods publickey,password\nAuthorizedKeysFile $DIR/authorized_keys",
    ] {
        let mut site = password_site(lines).await;
        site.use_password(PASSWORD);
        assert_reaches(&site.home.serve().await, "web", &site.sshd).await;
    }
}

#[tokio::test]
#[ignore = "needs root"]
async fn a_wrong_password_is_sent_once_to_a_host_and_to_two_hosts_in_all() {
    let both = "UsePAM yes\nKbdInteractiveAuthentication yes\nPasswordAuthentication yes";
    let mut site = password_site(both).await;
    site.use_password("wrong horse");
    let client = site.home.serve().await;
    for (alias, cause) in
        [("web", "rejected"), ("web", "not sent again"), ("db", "rejected"), ("app", "not sent again")]
    {
        let refused = client.run(&format!("ssh:{alias}"), "true").await.fails("AUTH_FAILED");
        assert_says(&refused, &[cause]);
        assert!(!refused.text.contains("horse"));
    }
    assert_eq!((site.logged("PAM: Authentication failure"), site.logged("Failed password")), (2, 0));
}

#[tokio::test]
#[ignore = "needs root"]
async fn without_a_variable_a_person_is_asked_unless_batch_mode_forbids_it() {
    let site = password_site("PasswordAuthentication yes").await;
    let client = site.home.serve().await;
    let told = site.answer(client.run("ssh:web", "true").await, "web (tester@127.0.0.1:", "wrong horse").await;
    assert!(told.unwrap_err().contains("the password was rejected"));
    assert_says(&client.run("ssh:web", "true").await.fails("AUTH_FAILED"), &["the password was rejected"]);
    assert_eq!(site.answer(client.run("ssh:web", "true").await, "did not work", PASSWORD).await, Ok(()));
    client.run("ssh:web", "true").await.ok();

    // The answer serves the next connection too.
    site.sshd.kill();
    client.call("leave", json!({})).await;
    client.run("ssh:web", "true").await.ok();

    site.web("User tester\nBatchMode yes");
    assert_says(&site.visit().await.fails("AUTH_FAILED"), &["BatchMode"]);
    assert_eq!((site.logged("Failed password"), site.logged("Accepted password")), (1, 2));
}

#[tokio::test]
#[ignore = "needs sshd"]
async fn a_second_factor_goes_to_a_person_and_never_gets_the_password() {
    let (mut site, lab) = (Site::start().await, two_hosts().totp("GEZDGNBVGY3TQOJQ").start().await.unwrap());
    site.web(&format!("Port {}\nUser {}\nStrictHostKeyChecking accept-new", lab.port(), lab.username()));
    site.use_password(lab.password());
    let client = site.home.serve().await;
    let asked = client.run("ssh:web", "true").await;
    assert_eq!(site.answer(asked, "an answer", &lab.totp_code().unwrap()).await, Ok(()));
    assert_eq!((lab.connections(), lab.mfa_attempts()), (1, 1));
}
