//! One approval for a command and for the answer to its yes-or-no question.

use crate::Moment;
use crate::consent::{APPROVAL_LIFETIME, Action, Approval, Decision, Subject};
use crate::gate::Host;

/// What the person who approves such a command is told.
pub const SHOWN: &str = "approving also lets the agent answer its first question with yes or no, once";
const ANSWERS: [&str; 4] = ["y", "yes", "n", "no"];

/// The part of a command's approval that is left for its first line of input. Not `Clone`: that line uses it up.
#[derive(Debug)]
pub struct FirstAnswer {
    host: Host,
    decision: Decision,
    expires: Moment,
}

impl FirstAnswer {
    pub(crate) fn new(host: Host, decision: Decision, started: Moment) -> Self {
        Self { host, decision, expires: started + APPROVAL_LIFETIME }
    }

    /// `None` for any other line than yes or no, which then needs an approval of its own.
    pub fn approve(self, line: &Action, now: Moment) -> Option<Approval> {
        let is_covered = now < self.expires
            && line.host.as_deref() == Some(&self.host)
            && ANSWERS.iter().any(|answer| answer.eq_ignore_ascii_case(&line.text));
        is_covered.then(|| Approval::new(Subject::Action(line.clone()), self.decision))
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;
    use crate::PermissionMode;
    use crate::consent::Approver;
    use crate::gate::tests::host;
    use crate::gate::{Gate, Judged, Refusal, Ruling};

    fn approval_of(judged: &Judged) -> Option<Approval> {
        Some(Approval::new(Subject::command(judged, &host(), "/"), Approver::Terminal.into()))
    }

    fn line(text: &str, host: Host) -> Action {
        let verdict = Gate::default().judge_input("shopctl requeue", text, false).unwrap();
        Action { target: "input".into(), host: Some(Box::new(host)), cwd: None, text: text.into(), verdict }
    }

    #[test]
    fn only_a_person_who_was_shown_it_gives_leave_to_answer() {
        let gate = Gate { modes: PermissionMode::FullAccess.into(), ..Gate::default() };
        for command in ["uptime", "rm -i old", "shopctl requeue"] {
            let (plain, asking) = (gate.judge(command), gate.judge(command).with_first_answer());
            assert_eq!(gate.ruling_at(&asking, &host(), "/"), Ok(Ruling::Ask), "{command}");
            assert_eq!(gate.clear(&asking, &host(), "/", approval_of(&plain)).unwrap_err(), Refusal::NotApproved);
            assert!(Approval::by_judge(&asking, &host(), "/").is_none());
            assert!(Subject::command(&asking, &host(), "/").grantable().is_err());

            let cleared = gate.clear(&plain, &host(), "/", approval_of(&plain)).unwrap();
            assert!(cleared.first_answer(Moment::default()).is_none());
        }
    }

    #[test]
    fn it_covers_yes_or_no_on_that_host_while_an_approval_lasts() {
        let gate = Gate { modes: PermissionMode::Auto.into(), ..Gate::default() };
        let (judged, start) = (gate.judge("shopctl requeue").with_first_answer(), Moment::default());
        let cleared = gate.clear(&judged, &host(), "/", approval_of(&judged)).unwrap();
        let covers = |line: Action, after| cleared.first_answer(start).unwrap().approve(&line, start + after).is_some();
        for text in ["y", "Y", "yes", "YES", "n", "No"] {
            assert!(covers(line(text, host()), Duration::ZERO), "{text}");
        }
        for text in ["", "a", "yy", "y ", "yes; reboot", "Yes, do as I say!"] {
            assert!(!covers(line(text, host()), Duration::ZERO), "{text}");
        }
        assert!(!covers(line("y", Host { name: "web-2".into(), ..host() }), Duration::ZERO));
        assert!(!covers(line("y", host()), APPROVAL_LIFETIME));
    }
}
