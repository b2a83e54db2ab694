//! Keeping a command's standard error apart, through the shell's [relay](crate::shell::relay).

use std::time::{Duration, Instant};

use super::running::WAITING_QUIET;
use super::{Effect, Framer, Phase};
use crate::shell::echo::{Echoed, LooseEcho};
use crate::shell::outcome::{Delivery, End, Merged, Note};
use crate::shell::relay::{self, Sorter};
use crate::shell::stream::Stream;

/// Silence after which a seal is given up, and the relay with it.
const SEAL_TIMEOUT: Duration = Duration::from_secs(5);
const SETUP_TIMEOUT: Duration = Duration::from_secs(10);

/// How a command is connected. Through a bastion, only `Merged` is typed verbatim.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Streams {
    #[default]
    Merged,
    Apart,
    /// The same, with `/dev/null` for input.
    ApartWithoutInput,
}

#[derive(Debug)]
pub(super) struct Relay {
    pub sorter: Sorter,
    works: bool,
    /// The number of the last seal asked for.
    asked: u64,
}

/// The standard error of a command that has been given the relay.
#[derive(Debug)]
pub(super) struct Errors {
    pub stream: Stream,
    pending: Vec<u8>,
    /// Nothing has been shown on the terminal since.
    pub came_last: bool,
}

impl Framer {
    /// Types a command's first line, once the relay is there if it needs one.
    pub(super) fn start_typing(&mut self, now: Instant) {
        let Some(command) = &mut self.command else { return };
        let mut errors = None;
        match (std::mem::take(&mut command.streams), &mut self.relay) {
            (Streams::Merged, _) => {}
            _ if let Some(why) = command.script.needs_terminal => command.notes.push(Note::Merged(why)),
            (streams, None) => {
                command.streams = streams;
                self.relay = Some(Relay { sorter: Sorter::new(self.prompts.token), works: false, asked: 1 });
                let line = relay::setup_line(self.setup.dialect, self.prompts.token, 1);
                self.enter(Phase::RelayEcho(LooseEcho::new(&line)), Some(now + SETUP_TIMEOUT));
                return self.send(line);
            }
            (_, Some(Relay { works: false, .. })) => command.notes.push(Note::Merged(Merged::NoRelay)),
            (streams, Some(relay)) => {
                relay.asked += 1;
                relay.sorter.seal_sent = false;
                relay.sorter.flushed = false;
                errors = Some((relay.asked, streams == Streams::ApartWithoutInput));
                command.errors = Some(Errors { stream: command.stream.twin(), pending: Vec::new(), came_last: false });
            }
        }
        if self.setup.checks_commands() && !command.leaving {
            self.send_checked(errors, now)
        } else {
            self.type_next_line(now)
        }
    }

    pub(super) fn on_starting_relay(&mut self, now: Instant) {
        if self.shell_has_ended() {
            return self.abandon(End::ShellEnded(None));
        }
        if let Phase::RelayEcho(echo) = &mut self.phase {
            if echo.feed(&std::mem::take(&mut self.pending)) == Echoed::Whole {
                self.send("\r");
                self.enter(Phase::RelayPrompt, self.phase_deadline);
            }
        } else if self.take_prompt().is_some() {
            match self.relay.as_ref().is_some_and(|relay| relay.sorter.seal_sent) {
                true => self.await_seal(now),
                false => self.go_on(now),
            }
        }
    }

    /// Bytes from the relay. Outside a command they are stray output like any other.
    pub(super) fn on_errors(&mut self, bytes: &[u8], now: Instant) {
        let Some(command) = &mut self.command else {
            self.stray_errors += bytes.len() as u64;
            return;
        };
        let Some(errors) = command.errors.as_mut().filter(|_| command.delivery != Delivery::NotSent) else {
            self.stray_errors += bytes.len() as u64;
            return;
        };
        errors.stream.observe(bytes);
        errors.pending.extend_from_slice(bytes);
        errors.came_last = true;
        let all = errors.pending.len();
        let released = errors.stream.release(&mut errors.pending, all);
        match self.phase {
            Phase::Running if errors.stream.ends_like_password_prompt() => {
                command.quiet_until = Some(now + WAITING_QUIET)
            }
            Phase::Sealing { ending: false } => self.phase_deadline = Some(now + SEAL_TIMEOUT),
            _ => {}
        }
        if !released.is_empty() {
            self.effects.push_back(Effect::Errors(released));
        }
    }

    pub(super) fn emit_last_errors(&mut self, shell_ended: bool) {
        let Some(command) = &mut self.command else { return };
        let Some(Errors { mut stream, pending, .. }) = command.errors.take() else { return };
        let rest = stream.finish(pending, shell_ended);
        command.notes.extend(stream.notices.drain(..).map(Note::JobNotice));
        if !rest.is_empty() {
            self.effects.push_back(Effect::Errors(rest));
        }
    }

    /// Whether errors of a command that has ended may still be in the pipe.
    pub(super) fn has_pending_errors(&self) -> bool {
        self.command.as_ref().is_some_and(|command| command.errors.is_some() && command.delivery != Delivery::NotSent)
    }

    /// What a verification must add to its line, if it follows such a command.
    pub(super) fn next_seal(&mut self) -> Option<String> {
        let pending_errors = self.has_pending_errors();
        let relay = self.relay.as_mut().filter(|_| pending_errors)?;
        relay.asked += 1;
        Some(relay::seal(relay.asked))
    }

    /// Ends a command that came back to the prompt by itself.
    pub(super) fn conclude(&mut self, status: i32, now: Instant) {
        self.decide(End::Exited(status));
        // An error in an expansion, for one, makes the shell drop the rest of the line.
        match self.has_pending_errors() && self.relay.as_ref().is_some_and(|relay| !relay.sorter.seal_sent) {
            true => self.verify(now),
            false => self.finish_when_sealed(now),
        }
    }

    pub(super) fn finish_when_sealed(&mut self, now: Instant) {
        if self.has_pending_errors() { self.await_seal(now) } else { self.finish(true) }
    }

    /// Like [`Self::abandon`] for a shell whose exit trap has run, but first waits for the rest of its standard error.
    pub(super) fn abandon_when_sealed(&mut self, end: End, now: Instant) {
        let pending_errors = self.has_pending_errors();
        let Some(relay) = self.relay.as_mut().filter(|_| pending_errors) else { return self.abandon(end) };
        relay.asked = relay::LAST_SEAL;
        let output = std::mem::take(&mut self.pending);
        self.emit_last_output(output, true);
        self.decide(end);
        self.enter(Phase::Sealing { ending: true }, Some(now + SEAL_TIMEOUT));
        self.on_sealing(now);
    }

    fn await_seal(&mut self, now: Instant) {
        self.enter(Phase::Sealing { ending: false }, Some(now + SEAL_TIMEOUT));
        self.on_sealing(now);
    }

    pub(super) fn on_sealing(&mut self, now: Instant) {
        if self.relay.as_ref().is_some_and(|relay| relay.sorter.sealed >= relay.asked) {
            self.stop_sealing(true, now);
        }
    }

    pub(super) fn stop_sealing(&mut self, arrived: bool, now: Instant) {
        let pending_errors = self.has_pending_errors();
        let (Some(relay), Some(command)) = (&mut self.relay, &mut self.command) else { return };
        relay.works = arrived;
        command.notes.extend((pending_errors && !arrived).then_some(Note::ErrorsIncomplete));
        match self.phase {
            Phase::Sealing { ending: true } => self.finish(false),
            _ => self.go_on(now),
        }
    }

    /// Called at a verified prompt. Finishes the command if its result is known, and otherwise starts typing it.
    fn go_on(&mut self, now: Instant) {
        match self.command.as_ref().and_then(|command| command.end.as_ref()) {
            Some(_) => self.finish(true),
            None => self.start_typing(now),
        }
    }
}
