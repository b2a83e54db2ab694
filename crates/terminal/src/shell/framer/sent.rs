//! Sending a command in one [checked](crate::shell::checked) write, and reading what the shell says of it.

use std::time::{Duration, Instant};

use memchr::memmem;

use super::{Framer, Phase};
use crate::shell::checked::Mark;
use crate::shell::outcome::{Delivery, End, StopCause};
use crate::shell::prompt::{Marker, Scan};

/// After a prompt with no mark before it, which may be left from an earlier line.
const MARK_TIMEOUT: Duration = Duration::from_secs(3);

impl Framer {
    /// `errors` is the relay's seal and whether input is closed, if standard error is kept apart.
    pub(super) fn send_checked(&mut self, errors: Option<(u64, bool)>, now: Instant) {
        let Some(command) = &mut self.command else { return };
        if command.limits.submit_by.is_some_and(|by| by <= now) {
            self.decide(End::Stopped(StopCause::Withdrawn));
            return self.finish(true);
        }
        let line = command.script.checked_line(errors, &self.setup);
        let is_one_line = line.lines().count() == 1;
        command.delivery = Delivery::Unknown;
        command.timeout_at = Some(now + command.limits.timeout);
        self.pending.clear();
        self.send(line);
        self.enter(Phase::Sent { is_one_line }, None);
    }

    pub(super) fn on_sent(&mut self, now: Instant) {
        let token = self.prompts.token;
        let end_of = |mark: Mark| {
            let bytes = mark.bytes(token);
            memmem::find(&self.pending, &bytes).map(|start| start + bytes.len())
        };
        let (checked, started, skipped) = (end_of(Mark::Checked), end_of(Mark::Started), end_of(Mark::Skipped));
        let wants_more = matches!(self.phase, Phase::Sent { is_one_line: true }) && self.continuation_end().is_some();
        let Some(command) = &mut self.command else { return };
        if let Some(end) = started {
            self.pending.drain(..end);
            command.stream.note_start();
            return self.begin_running(now);
        }
        // A Ctrl+C throws away output that is on its way, so after one a missing mark proves nothing.
        let was_interrupted = command.interrupted_at.is_some();
        match self.prompts.scan(&self.pending) {
            Scan::Found { marker: Marker::Ended { .. }, .. } => {
                if !was_interrupted {
                    command.delivery = Delivery::NotSent;
                }
                self.abandon(End::ShellEnded(None));
            }
            Scan::Found { .. } if was_interrupted => {
                self.take_prompt();
                self.verify(now);
            }
            Scan::Found { start, .. } if let Some(end) = checked.filter(|end| *end <= start) => {
                self.pending.drain(..end);
                self.on_syntax_error(now);
            }
            Scan::Found { .. } if skipped.is_none() && checked.is_none() => {
                self.take_prompt();
                self.phase_deadline.get_or_insert(now + MARK_TIMEOUT);
            }
            Scan::Found { .. } if checked.is_some() => {
                self.take_prompt();
                self.on_sent(now);
            }
            // Whatever changed this line may change the next, so the shell is replaced.
            scan if matches!(scan, Scan::Found { .. }) || (wants_more && !was_interrupted) => {
                command.delivery = Delivery::NotSent;
                self.abandon(End::Garbled);
            }
            _ => {}
        }
    }

    /// `pending` holds the shell's complaint and its next prompt.
    fn on_syntax_error(&mut self, now: Instant) {
        let Some((status, complaint)) = self.take_prompt() else { return };
        let Some(command) = &mut self.command else { return };
        command.stream.note_start();
        if command.script.is_compound() || command.end.is_some() {
            command.delivery = Delivery::NotSent;
            command.end.get_or_insert(End::Unparsable);
        } else {
            command.delivery = Delivery::Ran;
        }
        self.emit_last_output(complaint, false);
        self.conclude(status, now);
    }
}
