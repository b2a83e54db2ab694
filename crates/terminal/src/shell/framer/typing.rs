//! Getting a command's lines past the bastion's filter and into the shell.

use std::time::{Duration, Instant};

use memchr::memmem;

use super::{Command, Framer, Phase};
use crate::koko::filter::{self, Reaction, Review};
use crate::shell::echo::{Echoed, ExactEcho};
use crate::shell::outcome::{BastionQuestion, Delivery, End, StopCause};
use crate::shell::prompt::Scan;

/// How long a shell at its prompt may take to react to a key.
pub(super) const RESPONSE_TIMEOUT: Duration = Duration::from_secs(5);
/// The bastion's objection follows its line break at once, so a longer silence is a quiet command.
pub(super) const OBJECTION_QUIET: Duration = Duration::from_millis(300);

/// Typing has gone on for this long, and for so many lines, before its pace is trusted.
const PACE_SAMPLE: (Duration, usize) = (Duration::from_secs(2), 10);

impl Command {
    pub(super) fn on_last_line(&self) -> bool {
        self.typed == self.script.lines.len()
    }

    /// How long typing takes in all, if at its pace so far it clearly cannot be submitted in time.
    fn hopeless_typing_time(&self, now: Instant) -> Option<Duration> {
        let (began, submit_by) = (self.first_typed_at?, self.limits.submit_by?);
        let whole = (now - began).mul_f64(self.script.lines.len() as f64 / self.typed.max(1) as f64);
        (now - began >= PACE_SAMPLE.0 && self.typed >= PACE_SAMPLE.1 && began + whole.mul_f64(0.9) > submit_by)
            .then_some(whole)
    }
}

impl Framer {
    pub(super) fn type_next_line(&mut self, now: Instant) {
        let Some(command) = &mut self.command else { return };
        let Some(line) = command.script.lines.get(command.typed) else { return };
        let line = self.setup.wire_charset().encode(line).into_owned();
        let prompt = if command.typed == 0 { &self.prompts.last_row } else { &self.prompts.continuation };
        command.typed += 1;
        command.first_typed_at.get_or_insert(now);
        let echo = ExactEcho::new(&line, prompt);
        if !line.is_empty() {
            self.send(line);
        }
        self.enter(Phase::Echo(echo), None);
        self.on_echo(now);
    }

    pub(super) fn on_echo(&mut self, now: Instant) {
        let (Phase::Echo(echo), Some(command)) = (&mut self.phase, &mut self.command) else { return };
        match echo.feed(&self.pending) {
            Echoed::NotYet => {
                self.pending.clear();
                self.phase_deadline = Some(now + RESPONSE_TIMEOUT);
            }
            Echoed::Wrong => match self.shell_has_ended() {
                true => self.abandon(End::ShellEnded(None)),
                false => self.drop_line(End::Garbled, now),
            },
            Echoed::Whole if command.limits.submit_by.is_some_and(|by| by <= now) => {
                self.stop(StopCause::Withdrawn, now);
            }
            Echoed::Whole => {
                let line = command.script.lines.get(command.typed.saturating_sub(1)).map_or("", String::as_str);
                let line = self.setup.wire_charset().encode(line).into_owned();
                if self.give_up_if_blind_to(&line) {
                    return;
                }
                let Some(command) = &mut self.command else { return };
                command.submitted = command.typed;
                let last = command.on_last_line();
                if last {
                    command.delivery = Delivery::Unknown;
                    command.timeout_at = Some(now + command.limits.timeout);
                }
                self.pending.clear();
                self.send("\r");
                self.enter(Phase::Held, (!last).then(|| now + RESPONSE_TIMEOUT));
            }
        }
    }

    pub(super) fn on_held(&mut self, now: Instant) {
        // The echo of trailing blanks may come after our CR.
        let blanks = self.pending.iter().take_while(|byte| matches!(byte, b' ' | b'\t')).count();
        self.pending.drain(..blanks);
        // Ahead of our CR's echo, this notice means that the CR may have gone to the menu.
        if filter::cut_off(&self.pending).is_some_and(|cut_off| cut_off.start == 0) {
            return self.abandon(End::ShellEnded(None));
        }
        let Some(command) = &mut self.command else { return };
        match if self.setup.direct { Reaction::None } else { filter::reaction(&self.pending) } {
            Reaction::Undecided if command.on_last_line() => command.quiet_until = Some(now + OBJECTION_QUIET),
            Reaction::Undecided => {}
            Reaction::None => {
                // The first line break is the echo of our CR. A Ctrl+C can flush it before it is sent.
                let caret = memmem::find(&self.pending, b"^C").filter(|_| command.interrupted_at.is_some());
                match (memchr::memchr(b'\n', &self.pending), caret) {
                    (Some(line_break), caret) if caret.is_none_or(|caret| line_break < caret) => {
                        self.pending.drain(..=line_break);
                    }
                    (None, None) if filter::ends_with_menu_prompt(&self.pending).is_none() => return,
                    _ => {}
                }
                self.passed_on(now);
            }
            objection if command.script.sudo.is_some() && command.typed == 1 && command.end.is_none() => {
                if !matches!(objection, Reaction::Rejected { .. }) {
                    self.pending.clear();
                    self.send("n");
                }
                self.do_without_sudo_function(now);
            }
            Reaction::Rejected { message } => self.refused(End::Rejected(message), now),
            Reaction::ReviewQuestion => self.answer(BastionQuestion::Review, now),
            Reaction::WarnQuestion => self.answer(BastionQuestion::Warning, now),
        }
    }

    /// The objection was to our own line. The command is still typed, as its `sudo` may need no password.
    fn do_without_sudo_function(&mut self, now: Instant) {
        let Some(command) = &mut self.command else { return };
        self.setup.lacks_sudo_function = true;
        let Some(script) = command.script.without_sudo_function(&self.setup) else {
            return self.refused(End::Garbled, now);
        };
        (command.script, command.sudo, command.submitted, command.typed) = (script, None, 0, 0);
        self.enter(Phase::Dropping, Some(now + RESPONSE_TIMEOUT));
        self.on_dropping(now);
    }

    fn answer(&mut self, question: BastionQuestion, now: Instant) {
        let Some(command) = &mut self.command else { return };
        self.pending.clear();
        if command.limits.submit_by.is_some_and(|by| by <= now) {
            command.end.get_or_insert(End::Stopped(StopCause::Withdrawn));
        }
        // After a yes to its warning KoKo passes on CR and LF, so the shell gets one line more than we typed.
        let adds_line = question == BastionQuestion::Warning;
        if adds_line && !command.script.takes_empty_line(command.typed) {
            command.end.get_or_insert(End::WarnedMidCommand);
        }
        if !command.limits.approved || command.end.is_some() {
            self.send("n");
            return self.refused(End::Declined(question), now);
        }
        if adds_line && command.script.lines.len() == 1 {
            // The command would read that line as Enter, and so as a yes to its own question. A block absorbs it.
            command.script.enclose("{", "}");
            command.submitted = 0;
            command.typed = 0;
            command.delivery = Delivery::NotSent;
            command.timeout_at = None;
            self.send("n");
            return self.enter(Phase::Dropping, Some(now + RESPONSE_TIMEOUT));
        }
        command.extra_line = adds_line;
        command.timeout_at = Some(now + command.limits.timeout);
        self.send("y");
        match question {
            BastionQuestion::Review => self.enter(Phase::Review, None),
            BastionQuestion::Warning => {
                self.unsettled = true;
                self.enter(Phase::Held, None);
            }
        }
    }

    pub(super) fn on_review(&mut self, now: Instant) {
        match filter::review_outcome(&self.pending) {
            Review::Approved { consumed } => {
                self.pending.drain(..consumed.min(self.pending.len()));
                if let Some(command) = &mut self.command {
                    command.timeout_at = Some(now + command.limits.timeout);
                }
                self.phase = Phase::Held;
                self.on_held(now);
            }
            Review::Rejected { message } => self.refused(End::Rejected(message), now),
            // A prompt with no verdict before it: the bastion took our Ctrl+C and dropped the line.
            Review::Waiting if self.shows_a_prompt() => self.refused(End::Declined(BastionQuestion::Review), now),
            Review::Waiting if self.shell_has_ended() => self.abandon(End::ShellEnded(None)),
            Review::Waiting => {}
        }
    }

    fn shows_a_prompt(&self) -> bool {
        matches!(self.prompts.scan(&self.pending), Scan::Found { .. }) || self.continuation_end().is_some()
    }

    pub(super) fn continuation_end(&self) -> Option<usize> {
        let continuation = &self.prompts.continuation;
        memmem::rfind(&self.pending, continuation.as_bytes()).map(|start| start + continuation.len())
    }

    /// The bastion has dropped the line. That is the reported outcome even if a stop was requested after our CR.
    fn refused(&mut self, end: End, now: Instant) {
        if let Some(command) = &mut self.command {
            // A Ctrl+C sent into the bastion's question never reached the shell, where the block is still open.
            if matches!(end, End::Declined(_)) && command.typed > 1 {
                command.interrupted_at = None;
            }
            command.delivery = Delivery::NotSent;
            command.end.get_or_insert(end);
        }
        self.enter(Phase::Dropping, Some(now + RESPONSE_TIMEOUT));
        self.on_dropping(now);
    }

    fn passed_on(&mut self, now: Instant) {
        let Some(command) = &self.command else { return };
        if command.on_last_line() {
            self.begin_running(now);
        } else if command.end.is_some() {
            self.drop_block(now);
        } else {
            self.enter(Phase::Continuing, Some(now + RESPONSE_TIMEOUT));
            self.on_continuing(now);
        }
    }

    pub(super) fn on_continuing(&mut self, now: Instant) {
        let continuation = self.prompts.continuation.as_bytes();
        if let Some(command) = self.command.as_mut().filter(|command| command.extra_line)
            && let Some(start) = memmem::find(&self.pending, continuation)
        {
            command.extra_line = false;
            self.pending.drain(..start + continuation.len());
        }
        if let Some((_, complaint)) = self.take_prompt() {
            self.emit_last_output(complaint, false);
            self.doubt_block();
            self.decide(End::BrokenBlock);
            self.finish(true);
        } else if let Some(end) = self.continuation_end() {
            self.pending.drain(..end);
            match self.command.as_ref().and_then(|command| command.hopeless_typing_time(now)) {
                Some(time) => self.drop_line(End::TooSlow(time.as_secs()), now),
                None => self.type_next_line(now),
            }
        } else if self.shell_has_ended() {
            self.doubt_block();
            self.abandon(End::ShellEnded(None));
        }
    }

    /// The shell did something other than ask for the next line.
    pub(super) fn doubt_block(&mut self) {
        if let Some(command) = &mut self.command
            && command.script.may_close_block(command.typed)
        {
            command.delivery = Delivery::Unknown;
        }
    }
}
