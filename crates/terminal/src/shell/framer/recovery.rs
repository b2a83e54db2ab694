//! The one path by which a command is stopped: one Ctrl+C, one verification, one verdict.

use std::time::{Duration, Instant};

use super::{Command, Effect, Framer, Phase};
use crate::shell::dialect::Dialect;
use crate::shell::echo::{Echoed, LooseEcho};
use crate::shell::outcome::{Delivery, End, StopCause};

/// Silence after a Ctrl+C at which the prompt is given up.
const PROMPT_TIMEOUT: Duration = Duration::from_secs(2);
/// The same while output keeps coming, since much may have been on its way.
const BACKLOG_TIMEOUT: Duration = Duration::from_secs(5);
/// How long a Ctrl+C waits for the shell to show that it has read the line just submitted. Interrupted while reading,
/// bash drops the line's first characters and runs the rest.
const READ_GRACE: Duration = Duration::from_secs(1);
/// How long it then waits for the shell to start the program. Interrupted while it forks, bash may ignore the key, or
/// show its prompt and leave the program running.
pub(super) const FORK_GRACE: Duration = Duration::from_millis(100);
const VERIFY_TIMEOUT: Duration = Duration::from_secs(3);

impl Command {
    pub(super) fn owes_interrupt(&self) -> bool {
        matches!(self.end, Some(End::Stopped(_))) && self.interrupted_at.is_none()
    }

    fn unsubmitted_line(&self) -> &str {
        self.script.lines.get(self.submitted..self.typed).and_then(<[String]>::last).map_or("", String::as_str)
    }
}

impl Framer {
    /// Stops the command, if there is one. Further calls add nothing.
    pub fn stop(&mut self, cause: StopCause, now: Instant) {
        let Some(command) = &mut self.command else { return };
        if command.end.is_some() {
            return;
        }
        if command.leaving {
            return self.abandon(End::Stopped(cause));
        }
        match self.phase {
            Phase::Echo(_) => self.drop_line(End::Stopped(cause), now),
            Phase::Continuing => {
                self.decide(End::Stopped(cause));
                self.drop_block(now);
            }
            Phase::Held | Phase::Sent { .. } | Phase::Review | Phase::Running => {
                // The shell may still be reading the command until it prints the start mark or some output.
                if self.marks_starts && !command.stream.saw_start_mark && command.delivery == Delivery::Ran {
                    command.delivery = Delivery::Unknown;
                }
                command.end = Some(End::Stopped(cause));
                self.phase_deadline = Some(now + READ_GRACE);
                self.interrupt_if_safe(now);
            }
            _ => command.end = Some(End::Stopped(cause)),
        }
    }

    /// Sends a stop's Ctrl+C, unless the shell may still be reading or starting the command.
    pub(super) fn interrupt_if_safe(&mut self, now: Instant) {
        let Some(command) = self.command.as_ref().filter(|command| command.owes_interrupt()) else { return };
        match command.read_at.map(|read_at| read_at + FORK_GRACE) {
            _ if matches!(self.phase, Phase::Review) => self.interrupt(now),
            Some(safe_at) if safe_at <= now => self.interrupt(now),
            Some(safe_at) => self.phase_deadline = Some(safe_at),
            None => {}
        }
    }

    /// Throws an open block away, as soon as the shell asks for its next line.
    pub(super) fn drop_block(&mut self, now: Instant) {
        self.doubt_block();
        self.enter(Phase::Dropping, Some(now + READ_GRACE));
        self.on_dropping(now);
    }

    /// The only place that sends Ctrl+C, and at most one for a command reaches the shell.
    fn interrupt(&mut self, now: Instant) {
        let Some(command) = self.command.as_mut().filter(|command| command.interrupted_at.is_none()) else { return };
        // In a multiplexer the key would go to somebody's pane. A pager would outlive its parent, and draw over later output.
        if command.stream.modes.may_be_multiplexer() || command.stream.ends_like_pager() {
            return self.abandon(End::Stopped(StopCause::FullScreen));
        }
        // KoKo keeps this key for itself during a review. Ending the shell would hang up on its background processes,
        // which is worse than a wrong line in KoKo's record.
        if let Some(watch) =
            self.watch.as_mut().filter(|_| !matches!(self.phase, Phase::Review) && !self.has_background)
        {
            watch.note_interrupt(command.unsubmitted_line());
        }
        command.interrupted_at = Some(now);
        command.stream.caret_due = true;
        self.phase_deadline = Some(now + PROMPT_TIMEOUT);
        if let Some(relay) = &mut self.relay {
            relay.sorter.flushed = true;
        }
        self.effects.push_back(Effect::Send(vec![0x03]));
        // Without its editor, zsh acts on Ctrl+C at a prompt only when the next line ends.
        if self.setup.dialect == Dialect::Zsh && matches!(self.phase, Phase::Dropping) {
            self.send("\r");
        }
    }

    pub(super) fn allow_for_backlog(&mut self, now: Instant) {
        if let Some(interrupted_at) = self.command.as_ref().and_then(|command| command.interrupted_at) {
            self.phase_deadline = Some((now + PROMPT_TIMEOUT).min(interrupted_at + BACKLOG_TIMEOUT));
        }
    }

    /// Throws away what has been typed and not submitted.
    pub(super) fn drop_line(&mut self, end: End, now: Instant) {
        // The channel is about to close anyway, so no Ctrl+C is needed.
        if self.command.as_ref().is_some_and(|command| command.leaving) {
            return self.abandon(end);
        }
        self.decide(end);
        self.enter(Phase::Dropping, Some(now + PROMPT_TIMEOUT));
        self.interrupt(now);
    }

    pub(super) fn on_dropping(&mut self, now: Instant) {
        if self.take_prompt().is_some() {
            if let Some(command) = self.command.as_mut().filter(|command| command.end == Some(End::Silent)) {
                command.end = Some(End::EchoOff);
                return self.finish(false);
            }
            self.verify(now);
        } else if self.shell_has_ended() {
            self.abandon(End::ShellEnded(None));
        } else if self.continuation_end().is_some() {
            // The bastion dropped one line of a block. The rest must not run without it.
            self.interrupt(now);
        }
    }

    /// Proves that the shell reads our keys and that no earlier prompt is still on its way.
    pub(super) fn verify(&mut self, now: Instant) {
        self.pending.clear();
        if self.clear_screen(now) {
            return;
        }
        // Ctrl+U first, so that the CR cannot submit a remnant. The empty line closes the bastion's open record.
        self.send([0x15]);
        self.send("\r");
        self.enter(Phase::Blank, Some(now + VERIFY_TIMEOUT));
    }

    pub(super) fn on_verifying(&mut self, now: Instant) {
        if self.shell_has_ended() {
            return self.abandon(End::ShellEnded(None));
        }
        if let Phase::SyncEcho(echo) = &mut self.phase {
            match echo.feed(&std::mem::take(&mut self.pending)) {
                Echoed::NotYet => {}
                Echoed::Wrong => self.abandon(End::ShellEnded(None)),
                Echoed::Whole => {
                    self.send("\r");
                    self.enter(Phase::SyncPrompt, Some(now + VERIFY_TIMEOUT));
                }
            }
        } else if self.take_prompt().is_none() {
        } else if let Phase::Blank = self.phase {
            let mut line = self.setup.verification(self.prompts.skip_ahead());
            line.extend(self.next_seal().map(|seal| format!("; {seal}")));
            self.enter(Phase::SyncEcho(LooseEcho::new(&line)), self.phase_deadline);
            self.send(line);
        } else if matches!(self.phase, Phase::SyncPrompt) && self.watch.is_some() {
            // Older KoKo keeps a wrong prompt for as long as it holds output that it cannot parse. It drops that output
            // only at the key after a recorded command, and so learns our prompt from what this line brings.
            self.send("\r");
            self.enter(Phase::LastBlank, Some(now + VERIFY_TIMEOUT));
        } else {
            self.unsettled = false;
            match self.command.as_ref().and_then(|command| command.end.as_ref()) {
                Some(_) => self.finish_when_sealed(now),
                None => self.start_typing(now),
            }
        }
    }

    pub(super) fn on_phase_overdue(&mut self, now: Instant) {
        let decided = self.command.as_ref().is_some_and(|command| command.end.is_some());
        let owes_interrupt = self.command.as_ref().is_some_and(Command::owes_interrupt);
        match self.phase {
            Phase::Held | Phase::Sent { .. } | Phase::Running | Phase::Dropping if owes_interrupt => {
                self.interrupt(now)
            }
            Phase::Sent { .. } => self.abandon(End::Garbled),
            // If Ctrl+C brings a prompt, the shell only has its echo off. If not, the session is dead or locked.
            Phase::Echo(_) => self.drop_line(End::Silent, now),
            Phase::Continuing if !decided => {
                self.doubt_block();
                self.drop_line(End::BrokenBlock, now);
            }
            Phase::Clearing => self.verify(now),
            Phase::SyncEcho(_) | Phase::RelayEcho(_) => self.abandon(End::EchoOff),
            Phase::Sealing { .. } => self.stop_sealing(false, now),
            _ => self.abandon(End::Silent),
        }
    }
}
