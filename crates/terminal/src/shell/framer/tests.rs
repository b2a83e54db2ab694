//! Scripted conversations with a shell. Each runs at several read sizes and must give the same result at all.

use super::recovery::FORK_GRACE;
use super::*;
use crate::output::Cleaner;
use crate::shell::{BastionQuestion, Dialect, Token};

const START: &str = "\r\n\x1b]133;C\x07";
const MORE: &str = "\r\ncastellan-000000000abc> ";
const FORBIDDEN: &str = "\r\n\x1b[31mCommand `rm` is forbidden\n\r\x1b[0m\x08\x08\x1b[K";
const REVIEW: &str = "\r\nThe command 'rm f' requires review. Continue or not [Y/n]?";

struct Session {
    framer: Framer,
    read_size: usize,
    now: Instant,
    number: u64,
    sent: Vec<String>,
    output: Vec<u8>,
    outcome: Option<Outcome>,
    nudges: usize,
}

fn at_every_read_size(conversation: impl Fn(&mut Session)) {
    for read_size in [1, 2, 3, 7, 19, 4096] {
        let (prompts, setup) = (Prompts::new(Token::new(0xabc)), Setup::new(Dialect::Bash, false));
        let framer = Framer::new(prompts, setup, Some(Watch::default()), "/".into(), Vec::new());
        let (now, sent, output) = (Instant::now(), Vec::new(), Vec::new());
        conversation(&mut Session { framer, read_size, now, number: 0, sent, output, outcome: None, nudges: 0 });
    }
}

impl Session {
    fn drain(&mut self) {
        while let Some(effect) = self.framer.next_effect() {
            match effect {
                Effect::Send(bytes) => self.sent.push(String::from_utf8(bytes).unwrap()),
                Effect::Output(bytes) => self.output.extend(bytes),
                Effect::Finished(outcome) => assert_eq!(self.outcome.replace(outcome), None),
                Effect::Nudge => self.nudges += 1,
                _ => {}
            }
        }
    }

    fn request(&self) -> RunLimits {
        RunLimits {
            timeout: Duration::from_secs(60),
            submit_by: Some(self.now + Duration::from_secs(50)),
            ..RunLimits::default()
        }
    }

    fn run(&mut self, command: &str, request: RunLimits) {
        self.framer.run(command, Streams::Merged, request, self.now).unwrap();
        self.drain();
    }

    /// Types a one-line command and echoes it.
    fn submit(&mut self, command: &str) {
        self.run(command, self.request());
        self.receive(command);
        self.expect_sent(&[command, "\r"]);
    }

    fn receive(&mut self, text: &str) {
        for chunk in text.as_bytes().chunks(self.read_size) {
            self.framer.feed(chunk, self.now);
            self.drain();
        }
    }

    fn prompt(&mut self, before: &str, status: i32) {
        self.number += 1;
        self.receive(&format!(
            "{before}\x1b]777;000000000abc {} {status} ,, /srv\x07\r\r\ncastellan-000000000abc$ ",
            self.number
        ));
    }

    fn stop(&mut self, cause: StopCause) {
        self.framer.stop(cause, self.now);
        self.drain();
    }

    fn skip_to_deadline(&mut self) {
        self.now = self.framer.deadline().unwrap();
        self.framer.tick(self.now);
        self.drain();
    }

    /// Plays the shell's part in a verification.
    fn verify(&mut self) {
        self.expect_sent(&["\x15", "\r"]);
        self.prompt("\r\n", 0);
        let line = self.sent[0].clone();
        self.number = line.strip_prefix(" _castellan ").unwrap().parse().unwrap();
        self.receive(&line);
        assert_eq!(self.sent.drain(..2).collect::<Vec<_>>(), [&line, "\r"]);
        self.prompt(START, 0);
        assert_eq!(self.sent.remove(0), "\r");
        self.prompt("\r\n", 0);
    }

    #[track_caller]
    fn expect_sent(&mut self, writes: &[&str]) {
        assert_eq!(std::mem::take(&mut self.sent), writes, "at read size {}", self.read_size);
    }

    #[track_caller]
    fn expect(&mut self, end: End, delivery: Delivery, output: &str) -> Outcome {
        let (mut cleaner, mut text) = (Cleaner::default(), String::new());
        cleaner.push(&std::mem::take(&mut self.output), &mut text);
        cleaner.finish(&mut text);
        let outcome = self.outcome.take().unwrap();
        assert_eq!(
            (&outcome.end, outcome.delivery, &*text),
            (&end, delivery, output),
            "at read size {}",
            self.read_size
        );
        self.expect_sent(&[]);
        outcome
    }
}

#[test]
fn cr_follows_the_whole_echo_and_output_ends_at_the_prompt() {
    at_every_read_size(|shell| {
        shell.run("echo 中文", shell.request());
        shell.receive("echo 中");
        shell.expect_sent(&["echo 中文"]);
        shell.receive("文");
        shell.expect_sent(&["\r"]);
        shell.prompt(&format!("{START}中文\r\n[0000 no newline"), 3);
        let outcome = shell.expect(End::Exited(3), Delivery::Ran, "中文\n[0000 no newline");
        assert!(outcome.shell_kept && outcome.cwd == "/srv");
    });
}

#[test]
fn any_number_of_stops_send_one_ctrl_c_and_keep_the_first_cause() {
    at_every_read_size(|shell| {
        shell.submit("sleep 99");
        shell.receive(&format!("{START}so far\r\n"));
        shell.skip_to_deadline();
        shell.stop(StopCause::Requested);
        shell.expect_sent(&["\x03"]);
        shell.prompt("^C\r\n", 130);
        shell.stop(StopCause::Cancelled);
        shell.verify();
        assert!(shell.expect(End::Stopped(StopCause::Timeout), Delivery::Ran, "so far\n").shell_kept);
    });
}

#[test]
fn ctrl_c_waits_until_the_shell_has_read_the_line() {
    at_every_read_size(|shell| {
        let finish_stopping = |shell: &mut Session, delivery| {
            shell.expect_sent(&["\x03"]);
            shell.prompt("^C\r\n", 130);
            shell.verify();
            shell.expect(End::Stopped(StopCause::Cancelled), delivery, "");
        };
        shell.submit("sleep 99");
        shell.stop(StopCause::Cancelled);
        shell.receive("\r\n");
        shell.expect_sent(&[]);
        shell.receive(&START[2..]);
        shell.expect_sent(&[]);
        shell.skip_to_deadline();
        finish_stopping(shell, Delivery::Ran);

        for echoed in [0, 3] {
            shell.run("cd /srv\nls", shell.request());
            shell.receive("{");
            shell.expect_sent(&["{", "\r"]);
            shell.receive(&MORE[..echoed]);
            shell.stop(StopCause::Cancelled);
            shell.expect_sent(&[]);
            shell.receive(&MORE[echoed..]);
            finish_stopping(shell, Delivery::NotSent);
        }

        // A shell that gives no sign is interrupted all the same.
        shell.submit("sleep 99");
        shell.receive("\r\n");
        shell.stop(StopCause::Cancelled);
        shell.expect_sent(&[]);
        shell.skip_to_deadline();
        finish_stopping(shell, Delivery::Unknown);
    });
}

#[test]
fn ctrl_c_waits_until_the_shell_has_had_time_to_start_the_program() {
    // A shell that prints no start mark shows by its output that it has read the line.
    for start in [START, "\r\n"] {
        at_every_read_size(|shell| {
            shell.submit("echo a; sleep 99");
            shell.receive(&format!("{start}a\r\n"));
            let safe_at = shell.now + FORK_GRACE;
            shell.now += FORK_GRACE / 2;
            shell.stop(StopCause::Requested);
            shell.receive("more\r\n");
            shell.expect_sent(&[]);
            shell.skip_to_deadline();
            assert_eq!(shell.now, safe_at);
            shell.expect_sent(&["\x03"]);
        });
    }
}

#[test]
fn a_command_that_ends_while_its_ctrl_c_waits_has_its_own_status() {
    at_every_read_size(|shell| {
        shell.submit("false");
        shell.receive(START);
        shell.stop(StopCause::Requested);
        shell.prompt("", 1);
        assert!(!shell.expect(End::Exited(1), Delivery::Ran, "").interrupted);
    });
}

#[test]
fn a_shell_that_ignores_ctrl_c_is_given_up() {
    at_every_read_size(|shell| {
        shell.submit("stubborn");
        shell.receive(START);
        shell.now += FORK_GRACE;
        shell.stop(StopCause::Requested);
        shell.expect_sent(&["\x03"]);
        shell.receive("^C");
        shell.skip_to_deadline();
        assert!(!shell.expect(End::Stopped(StopCause::Requested), Delivery::Ran, "").shell_kept);
    });
}

#[test]
fn a_rejection_is_no_success_and_takes_the_rest_of_its_block_with_it() {
    at_every_read_size(|shell| {
        shell.run("rm f\nls", shell.request());
        shell.receive("{");
        shell.receive(MORE);
        shell.receive("rm f");
        shell.receive(&format!("{FORBIDDEN}{MORE}"));
        shell.expect_sent(&["{", "\r", "rm f", "\r", "\x03"]);
        shell.prompt("^C\r\n", 0);
        shell.verify();
        shell.expect(End::Rejected("Command `rm` is forbidden".into()), Delivery::NotSent, "");
    });
}

#[test]
fn a_review_is_declined_without_approval_and_cancelled_when_the_call_ends() {
    at_every_read_size(|shell| {
        shell.submit("rm f");
        shell.receive(REVIEW);
        shell.expect_sent(&["n"]);
        shell.prompt("\r\n\x08\x1b[K\r\n", 0);
        shell.verify();
        shell.expect(End::Declined(BastionQuestion::Review), Delivery::NotSent, "");

        shell.run("rm f", RunLimits { approved: true, ..shell.request() });
        shell.receive("rm f");
        shell.receive(REVIEW);
        shell.skip_to_deadline();
        shell.expect_sent(&["rm f", "\r", "y", "\x03"]);
        shell.prompt("\r\n\r\n\x08\x1b[K\r\n", 0);
        shell.verify();
        shell.expect(End::Stopped(StopCause::Withdrawn), Delivery::NotSent, "");
    });
}

#[test]
fn nothing_is_submitted_to_a_menu_that_replaced_the_shell() {
    at_every_read_size(|shell| {
        shell.run("reboot", shell.request());
        shell.receive("\n\r\x1b[31mTerminated by admin root\n\r\x1b[0m[Host]> reboot");
        assert!(!shell.sent.iter().any(|write| write == "\r"));
        shell.framer.closed(false);
        shell.drain();
        let outcome = shell.outcome.take().unwrap();
        assert!(outcome.delivery == Delivery::NotSent && !outcome.shell_kept);
    });
}

#[test]
fn a_cut_off_after_the_cr_is_neither_output_nor_proof_that_the_command_ran() {
    for (before, output) in [(String::new(), ""), (format!("{START}begun\r\n"), "begun\n")] {
        at_every_read_size(|shell| {
            shell.submit("exec app");
            // KoKo writes its notice in one piece.
            shell.read_size = usize::MAX;
            shell.receive(&format!("{before}\n\r\x1b[31mTerminated by admin root\n\r\x1b[0m[Host]> "));
            while shell.outcome.is_none() {
                shell.skip_to_deadline();
            }
            shell.expect(End::CutOff("Terminated by admin root".into()), Delivery::Unknown, output);
        });
    }
}

#[test]
fn only_the_real_menu_answers_a_nudge() {
    at_every_read_size(|shell| {
        shell.submit("ask");
        shell.receive(&format!("{START}[Host]> "));
        shell.skip_to_deadline();
        shell.skip_to_deadline();
        shell.prompt("done\r\n", 0);
        shell.expect(End::Exited(0), Delivery::Ran, "[Host]> done\n");

        shell.run("exec true", shell.request());
        shell.verify();
        shell.receive("exec true");
        shell.expect_sent(&["exec true", "\r"]);
        shell.receive(&format!("{START}[Host]> "));
        shell.skip_to_deadline();
        shell.receive("\x1b[8D\x1b[K[Host]> ");
        assert!(!shell.expect(End::ShellEnded(None), Delivery::Ran, "").shell_kept);
        assert_eq!(shell.nudges, 2);
    });
}

#[test]
fn a_lost_link_is_not_sent_before_the_cr_and_unknown_after_it() {
    at_every_read_size(|shell| {
        shell.run("touch f", shell.request());
        shell.receive("touch");
        shell.expect_sent(&["touch f"]);
        shell.framer.closed(true);
        shell.drain();
        shell.expect(End::LinkLost, Delivery::NotSent, "");
    });
    at_every_read_size(|shell| {
        shell.submit("touch f");
        shell.receive(&format!("{START}part\x1b]777;000000000abc 1"));
        shell.framer.closed(true);
        shell.drain();
        shell.expect(End::LinkLost, Delivery::Unknown, "part");
    });
}

#[test]
fn the_shells_own_words_stay_out_of_the_output() {
    at_every_read_size(|shell| {
        shell.submit("work & echo [2] x");
        shell.prompt(&format!("{START}[1] 4242\r\n[2] x\r\n[1]+  Done      work\r\n"), 0);
        let notes = shell.expect(End::Exited(0), Delivery::Ran, "[2] x\n").notes;
        assert_eq!(notes, ["[1] 4242", "[1]+ Done work"].map(|notice| Note::JobNotice(notice.into())));

        shell.submit("echo bye; exit 3");
        shell.receive(&format!("{START}bye\r\nlogout\r\n\x1b]777;000000000abc end 3\x07\r\n"));
        shell.expect(End::ShellEnded(Some(3)), Delivery::Ran, "bye\n");
    });
}

#[test]
fn an_exit_that_is_not_echoed_closes_the_channel_without_a_ctrl_c() {
    for is_silent in [false, true] {
        at_every_read_size(|session| {
            session.framer.leave(session.now);
            session.drain();
            match is_silent {
                true => session.skip_to_deadline(),
                false => session.receive("Terminated by admin\r\n"),
            }
            session.expect_sent(&["exit"]);
            assert!(!session.framer.is_idle() && session.framer.deadline().is_none());
        });
    }
}

#[test]
fn stray_text_that_erased_itself_is_still_followed_by_a_verification() {
    at_every_read_size(|session| {
        session.receive("\rr\x08");
        session.run("rm f", session.request());
        session.verify();
        session.expect_sent(&["rm f"]);
    });
}
