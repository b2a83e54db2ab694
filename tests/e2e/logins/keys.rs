//! Keys that OpenSSH's own programs made and hold.

use std::path::PathBuf;

use futures::future::join_all;
use tempfile::TempDir;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{Child, Command};

use super::*;

const PASSPHRASE: &str = "open sesame";

struct Keys(TempDir);

impl Keys {
    fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn program(&self, name: &str) -> Command {
        let mut command = Command::new(name);
        command.env_clear().env("PATH", "/usr/bin:/bin").env("HOME", self.0.path()).current_dir(self.0.path());
        command.env("SSH_AUTH_SOCK", self.path("agent")).kill_on_drop(true);
        command
    }

    async fn run(&self, name: &str, arguments: &[&str]) -> String {
        let output = patiently(name, self.program(name).args(arguments).output()).await.unwrap();
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stdout).unwrap()
    }

    /// Gives the public key. One round of bcrypt, which an unoptimised build is slow at.
    async fn make(&self, name: &str, passphrase: &str, options: &[&str]) -> String {
        self.run("ssh-keygen", &[&["-q", "-a", "1", "-f", name, "-C", name, "-N", passphrase], options].concat()).await;
        std::fs::read_to_string(self.path(&format!("{name}.pub"))).unwrap()
    }

    async fn agent(&self, holding: &[&str]) -> Child {
        let mut agent = self.program("ssh-agent");
        let mut agent = agent.args(["-D", "-s", "-a"]).arg(self.path("agent")).stdout(Stdio::piped()).spawn().unwrap();
        let mut listening = BufReader::new(agent.stdout.as_mut().unwrap()).lines();
        patiently("the agent", listening.next_line()).await.unwrap();
        self.run("ssh-add", holding).await;
        agent
    }
}

fn without_password(lab: &Lab, config: Value, env: &[(&str, &str)]) -> Home {
    let mut home = home_with(lab, config, env);
    home.env.retain(|(name, _)| name != "JUMPSERVER_PASSWORD");
    home
}

#[tokio::test]
#[ignore = "needs OpenSSH's client"]
async fn keys_of_each_type_and_format_log_in() {
    let keys = Keys::new();
    for (name, passphrase, options) in [
        ("plain", "", &["-t", "ed25519"][..]),
        ("locked", PASSPHRASE, &["-t", "ed25519"]),
        ("pem", PASSPHRASE, &["-t", "rsa", "-b", "2048", "-m", "PEM"]),
        ("pkcs8", PASSPHRASE, &["-t", "ecdsa", "-m", "PKCS8"]),
    ] {
        let lab = two_hosts().authorized_key(keys.make(name, passphrase, options).await).start().await.unwrap();
        let home = without_password(
            &lab,
            json!({"identityFile": "~/key", "passphraseEnv": "PHRASE"}),
            &[("PHRASE", PASSPHRASE)],
        );
        let as_saved_on_windows = std::fs::read_to_string(keys.path(name)).unwrap().replace('\n', "\r\n");
        std::fs::write(home.path("key"), format!("\u{feff}{as_saved_on_windows}")).unwrap();
        let (usable, report) = piped(&home, &["doctor", "--connect"], "").await;
        assert!(usable && report.contains("[OK  ] credential: the key SHA256:"), "{name}: {report}");
        assert_eq!(lab.login_attempts(), 1);
    }
}

#[tokio::test]
#[ignore = "needs OpenSSH's client"]
async fn a_person_gives_the_passphrase_once_and_before_anything_is_dialled() {
    let keys = Keys::new();
    let lab = two_hosts().authorized_key(keys.make("key", PASSPHRASE, &["-t", "ed25519"]).await).start().await.unwrap();
    let home = without_password(&lab, json!({"identityFile": keys.path("key")}), &[]);
    let client = home.serve().await;
    piped(&home, &["approve", &asked(&client).await], "open barley\n").await;
    let again = uptime(&client).await.fails(ASKED);
    assert_holds(&again.text, &["did not work", "a passphrase"]);
    assert_eq!(lab.connections(), 0);

    answer(&home, again.string("questionId"), PASSPHRASE).await;
    assert_eq!(client.run("web-1", &format!("echo {PASSPHRASE}")).await.ok().output(), "******\n");
    client.call("close", json!({})).await.ok();
    uptime(&client).await.ok();
}

#[tokio::test]
#[ignore = "needs OpenSSH's client"]
async fn a_wrong_key_is_offered_twice_in_all_and_the_password_never() {
    let keys = Keys::new();
    keys.make("stranger", "", &["-t", "ed25519"]).await;
    for builder in [two_hosts(), two_hosts().key_and_password()] {
        let lab = builder.start().await.unwrap();
        let home = Home::with_lab(&lab, json!({"identityFile": keys.path("stranger")}));
        let clients = join_all((0..4).map(|_| home.serve())).await;
        for answer in join_all(clients.iter().map(uptime)).await {
            answer.fails("AUTH_FAILED");
        }
        assert_eq!(lab.login_attempts(), 2);
    }
}

#[tokio::test]
#[ignore = "needs OpenSSH's client"]
async fn a_bastion_may_demand_key_password_and_code() {
    let keys = Keys::new();
    let public = keys.make("key", "", &["-t", "ed25519"]).await;
    let lab = with_mfa().authorized_key(public).key_and_password().start().await.unwrap();
    let only_password = Home::with_lab(&lab, json!({}));
    assert_holds(&uptime(&only_password.serve().await).await.fails("AUTH_FAILED").text, &["demands both"]);
    let config = json!({"identityFile": keys.path("key"), "mfa": {"totpSecretEnv": "MY_TOTP"}});
    let home = home_with(&lab, config, &[("MY_TOTP", SECRET)]);
    uptime(&home.serve().await).await.ok();
}

#[tokio::test]
#[ignore = "needs OpenSSH's client"]
async fn only_the_chosen_key_of_an_agent_is_offered() {
    let keys = Keys::new();
    keys.make("first", "", &["-t", "ed25519"]).await;
    let public = keys.make("work", "", &["-t", "rsa", "-b", "2048"]).await;
    let _agent = keys.agent(&["first", "work"]).await;
    let listed = keys.run("ssh-keygen", &["-l", "-f", "work.pub"]).await;
    let (socket, file) = (keys.path("agent"), keys.path("work.pub"));
    let agent = [("SSH_AUTH_SOCK", socket.to_str().unwrap())];
    let lab = two_hosts().authorized_key(public.as_str()).start().await.unwrap();
    let connect = async |name: &str, env: &[(&str, &str)]| {
        piped(&without_password(&lab, json!({"agentKey": name}), env), &["call", "connect"], "").await
    };
    for name in ["work", listed.split(' ').nth(1).unwrap(), file.to_str().unwrap(), &public] {
        let (succeeded, printed) = connect(name, &agent).await;
        assert!(succeeded, "{name}: {printed}");
    }
    assert_holds(&connect("absent", &agent).await.1, &["holds no key that fits", "SHA256:"]);
    assert_holds(&connect("work", &[]).await.1, &["SSH_AUTH_SOCK is not set"]);
    assert_eq!((lab.connections(), lab.login_attempts()), (4, 4));
}

#[tokio::test]
async fn an_unusable_key_is_named_and_nothing_is_dialled() {
    let lab = two_hosts().start().await.unwrap();
    let home = Home::with_lab(&lab, json!({"identityFile": "~/key"}));
    let client = home.serve().await;
    assert_holds(&uptime(&client).await.fails("AUTH_FAILED").text, &["No such file"]);
    for (text, cause) in [
        ("ssh-ed25519 AAAA me", "public key"),
        ("hello", "not a private key"),
        ("-----BEGIN OPENSSH PRIVATE KEY-----\nAAAA\n-----END OPENSSH PRIVATE KEY-----", "damaged"),
        ("-\0-\0", "UTF-16"),
    ] {
        std::fs::write(home.path("key"), text).unwrap();
        assert_holds(&uptime(&client).await.fails("AUTH_FAILED").text, &[cause]);
    }
    assert_holds(&piped(&home, &["doctor"], "").await.1, &["[FAIL] credential"]);
    assert_eq!(lab.connections(), 0);
}
