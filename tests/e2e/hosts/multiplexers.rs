//! Real tmux and screen, with a session that a person has open and a line half typed in it.

use std::process::Command;

use super::*;

/// Each on a socket in the account's home. The second form of each stays off the alternate screen.
const TMUX: &str = "tmux -S ~/tmux -f ~/settings";
const SCREEN: &str = "env SCREENDIR=$HOME/screens screen -c ~/settings";

struct Session {
    program: &'static str,
    settings: &'static str,
    start: &'static str,
    attach: &'static str,
    /// The keys follow.
    press: &'static str,
    end: &'static str,
}

const fn tmux(settings: &'static str) -> Session {
    let (start, attach) = ("new-session -d -s main 'cat > keys; touch over'", "new-session -A -s main");
    Session { program: TMUX, settings, start, attach, press: "send-keys -t main", end: "kill-server" }
}

const fn screen(settings: &'static str) -> Session {
    let (start, attach) = ("-dmS main sh -c 'cat > keys; touch over'", "-x main");
    Session { program: SCREEN, settings, start, attach, press: "-S main -p 0 -X stuff", end: "-S main -X quit" }
}

const SESSIONS: [Session; 4] = [
    tmux(""),
    tmux("set -g terminal-overrides 'xterm*:smcup@:rmcup@'\n"),
    screen(""),
    screen("termcapinfo xterm* ti@:te@\n"),
];

/// The person, who ends the session in any case.
struct Person<'a>(&'a Session, PathBuf);

impl<'a> Person<'a> {
    async fn open(session: &'a Session, host: &Host) -> Self {
        std::fs::write(host.directory.join("settings"), session.settings).unwrap();
        let person = Self(session, host.directory.clone());
        assert!(person.tell(session.start));
        person.until("keys").await;
        assert!(person.tell(&format!("{} half-typed", session.press)));
        person
    }

    fn tell(&self, arguments: &str) -> bool {
        let mut command = Command::new("sh");
        command.args(["-c", &format!("{} {arguments}", self.0.program)]).current_dir(&self.1).env_clear();
        command
            .env("HOME", &self.1)
            .env("PATH", "/usr/bin:/bin")
            .env("SHELL", "/bin/sh")
            .output()
            .unwrap()
            .status
            .success()
    }

    /// Neither program can be asked to say when its pane has got so far.
    async fn until(&self, file: &str) {
        let exists = async {
            while !self.1.join(file).exists() {
                tokio::time::sleep(std::time::Duration::from_millis(20)).await;
            }
        };
        crate::support::patiently(file, exists).await;
    }

    /// Finishes the line, and gives all that the pane has been sent.
    async fn finish(self) -> String {
        assert!(self.tell(&format!("{} \"$(printf '\\r\\004')\"", self.0.press)));
        self.until("over").await;
        std::fs::read_to_string(self.1.join("keys")).unwrap()
    }
}

impl Drop for Person<'_> {
    fn drop(&mut self) {
        self.tell(self.0.end);
    }
}

fn attaching(session: &Session) -> Account {
    bash(&format!("echo >> ~/logins; exec {} {}", session.program, session.attach))
}

#[tokio::test]
#[ignore = "needs tmux, screen and sshd"]
async fn over_ssh_a_shell_of_our_own_takes_the_multiplexers_place() {
    for session in &SESSIONS {
        let host = attaching(session).over_ssh("").await;
        let person = Person::open(session, &host).await;
        let first = host.run("echo a").await.ok();
        assert!(first.output() == "a\n" && first.text.contains("not the user's"), "{}", first.text);
        host.client.call("leave", json!({})).await.ok();
        host.works(session.program).await;
        assert_eq!(host.read("logins"), "\n", "the session was attached to again");
        assert_eq!(person.finish().await, "half-typed\n");
    }
}

#[tokio::test]
#[ignore = "needs tmux, screen and sshd"]
async fn where_no_other_shell_can_be_had_the_cause_is_named() {
    for session in &SESSIONS {
        let account = attaching(session);
        for host in [account.behind_bastion().await, account.over_ssh("ForceCommand cd && exec bash").await] {
            let person = Person::open(session, &host).await;
            let refused = host.run("echo a").await.fails("ASSET_VERIFY_FAILED");
            assert!(refused.text.contains("tmux, screen") && !refused.text.contains("half-typed"), "{}", refused.text);
            assert_eq!(person.finish().await, "half-typed\n");
        }
    }
}

#[tokio::test]
#[ignore = "needs tmux, screen and sshd"]
async fn a_command_that_attaches_is_hung_up_on_and_gets_no_ctrl_c() {
    futures::future::join_all(SESSIONS.iter().map(async |session| {
        for host in bash("").hosts().await {
            let person = Person::open(session, &host).await;
            host.run(&format!("{} {}", session.program, session.attach)).await.fails("INTERACTIVE_PROGRAM");
            assert_eq!(host.output("echo a").await, "a\n");
            assert_eq!(person.finish().await, "half-typed\n");
        }
    }))
    .await;
}
