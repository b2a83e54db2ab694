//! Following a submitted command to its prompt.

use std::ops::Range;
use std::time::{Duration, Instant};

use super::{Command, Effect, Framer, Phase};
use crate::koko::filter;
use crate::shell::outcome::{Delivery, End, Note, StopCause};
use crate::shell::prompt::{Marker, Scan};
use crate::shell::screen::Screen;
use crate::shell::stream::MENU_PROMPTS;

/// The status of a command that SIGINT ended: 128 + 2, or in ksh 256 + 2.
const INTERRUPTED: [i32; 2] = [130, 258];
const MAX_REPAINT_BYTES: usize = 256;
/// Silence after what looks like the bastion's menu, before it is nudged.
const MENU_QUIET: Duration = Duration::from_millis(200);
/// Silence after a nudge, a password prompt or a full screen, before we act on it.
pub(super) const WAITING_QUIET: Duration = Duration::from_millis(1500);

impl Command {
    fn waits_for_keys(&self) -> bool {
        self.stream.modes.is_full_screen() || self.stream.ends_like_pager()
    }

    pub(super) fn asks_for_password(&self) -> bool {
        self.stream.ends_like_password_prompt()
            || self.errors.as_ref().is_some_and(|errors| errors.came_last && errors.stream.ends_like_password_prompt())
    }
}

impl Framer {
    /// `pending` holds the command's first bytes, if any.
    pub(super) fn begin_running(&mut self, now: Instant) {
        let is_stopping = self.command.as_ref().is_some_and(|command| command.end.is_some());
        self.enter(Phase::Running, self.phase_deadline.filter(|_| is_stopping));
        let first = std::mem::take(&mut self.pending);
        self.on_running(&first, now);
    }

    pub(super) fn on_running(&mut self, bytes: &[u8], now: Instant) {
        if self.command.as_ref().is_some_and(|command| command.sudo.is_some()) {
            self.on_output_with_sudo(bytes, now);
        } else {
            self.pending.extend_from_slice(bytes);
            self.on_output(bytes, now);
        }
        self.follow_input(bytes, now);
    }

    /// `fresh` is the end of `pending` that has not been looked at yet.
    pub(super) fn on_output(&mut self, fresh: &[u8], now: Instant) {
        let Some(command) = &mut self.command else { return };
        command.stream.observe(fresh);
        if let Some(errors) = command.errors.as_mut().filter(|_| fresh.ends_with(b"\n") && command.started) {
            errors.came_last = false;
        }
        if command.stream.saw_start_mark {
            self.marks_starts = true;
            command.read_at.get_or_insert(now);
        }

        if command.leaving && command.stream.ends_like_menu() {
            self.command = None;
            self.enter(Phase::Gone, None);
            return self.effects.push_back(Effect::Gone { at_menu: true });
        }
        if let Some(screen) = &mut command.since_nudge {
            screen.feed(fresh);
            let text = screen.text();
            if filter::ends_with_menu_prompt(text.trim_start().as_bytes()) == Some(0) {
                return self.fell_to_menu();
            }
            let shown = text.trim_start().as_bytes();
            if !MENU_PROMPTS.iter().any(|prompt| prompt.starts_with(shown)) || self.pending.len() > MAX_REPAINT_BYTES {
                command.since_nudge = None;
            }
        }
        if !command.started {
            let continuation = self.prompts.continuation.as_bytes();
            let shown = Screen::of(&self.pending);
            if !command.stream.saw_start_mark && !shown.has_several_rows() && shown.row() == continuation {
                command.delivery = Delivery::NotSent;
                return self.drop_line(End::Incomplete, now);
            }
            if !command.stream.saw_start_mark && !shown.has_several_rows() && continuation.starts_with(shown.row()) {
                command.quiet_until = Some(now + MENU_QUIET);
                return;
            }
            self.announce_start(now);
        }

        match self.prompts.scan(&self.pending) {
            Scan::Found { marker: Marker::Prompt { .. }, .. } => self.on_prompt(now),
            Scan::Found { marker: Marker::Ended { status }, start, end } => self.on_shell_exit(status, start..end, now),
            Scan::Pending { undecided } => self.release_output(undecided, now),
        }
    }

    fn announce_start(&mut self, now: Instant) {
        let Some(command) = &mut self.command else { return };
        command.started = true;
        if !self.marks_starts {
            command.read_at = Some(now);
        }
        // A Ctrl+C right after the CR may have flushed the line before the shell read it.
        if command.interrupted_at.is_none() || command.stream.saw_start_mark {
            command.delivery = Delivery::Ran;
            self.effects.push_back(Effect::Started);
        }
    }

    fn release_output(&mut self, undecided: usize, now: Instant) {
        let Some(command) = &mut self.command else { return };
        // What follows a nudge may be the menu repainting itself.
        let undecided = if command.since_nudge.is_some() { 0 } else { undecided };
        let output = command.stream.release(&mut self.pending, undecided);
        command.quiet_until = if command.stream.ends_like_menu() {
            Some(now + MENU_QUIET)
        } else if command.waits_for_keys() || command.asks_for_password() {
            Some(now + WAITING_QUIET)
        } else {
            None
        };
        if !output.is_empty() {
            self.effects.push_back(Effect::Output(output));
        }
        self.interrupt_if_safe(now);
        self.allow_for_backlog(now);
    }

    fn on_prompt(&mut self, now: Instant) {
        let Some((status, output)) = self.take_prompt() else { return };
        self.emit_last_output(output, false);
        let Some(command) = &mut self.command else { return };
        if status != 0 && command.stream.sudo_asked() {
            command.notes.push(Note::AskedForPassword);
        }
        if command.owes_interrupt() {
            // It ended before it could be stopped.
            command.end = None;
            command.delivery = Delivery::Ran;
        }
        if command.end.is_some() {
            if !INTERRUPTED.contains(&status) {
                command.notes.push(Note::OutlivedInterrupt(status));
            }
            self.verify(now);
        } else {
            self.conclude(status, now);
        }
    }

    fn on_shell_exit(&mut self, status: i32, marker: Range<usize>, now: Instant) {
        if self.command.as_ref().is_some_and(|command| command.leaving) {
            self.pending.drain(..marker.end);
        } else {
            self.pending.truncate(marker.start);
            self.abandon_when_sealed(End::ShellEnded(Some(status)), now);
        }
    }

    pub(super) fn emit_last_output(&mut self, output: Vec<u8>, shell_ended: bool) {
        let Some(command) = &mut self.command else { return };
        let output = command.stream.finish(output, shell_ended);
        command.notes.extend(command.stream.notices.drain(..).map(Note::JobNotice));
        // Where a background process may be writing, not all that follows the output is a prompt hook's.
        let late = std::mem::take(&mut command.stream.after_end);
        command.notes.extend((self.has_background && late > 0).then_some(Note::StrayOutput(late)));
        if command.stream.modes.wants_keys && command.end.is_some() {
            command.notes.push(Note::WantedKeys);
        }
        if !output.is_empty() && !command.leaving {
            self.effects.push_back(Effect::Output(output));
        }
    }

    pub(super) fn on_quiet(&mut self, now: Instant) {
        let Some(command) = &mut self.command else { return };
        command.quiet_until = None;
        if !command.started {
            command.quiet_until = command.asks_for_password().then(|| now + WAITING_QUIET);
            self.announce_start(now);
        } else if command.stream.ends_like_menu() {
            if command.since_nudge.is_none() {
                command.since_nudge = Some(Screen::default());
                command.quiet_until = Some(now + WAITING_QUIET);
                // The resize undoes our terminal modes.
                self.unsettled = true;
                self.effects.push_back(Effect::Nudge);
            } else if command.script.may_end_shell
                || command.stream.cut_off().is_some()
                // v5 shows its list again, and does not repaint its prompt.
                || filter::list_start(&self.pending).is_some()
            {
                self.fell_to_menu();
            }
        } else if command.waits_for_keys() {
            self.stop(StopCause::FullScreen, now);
        } else if command.asks_for_password() {
            self.stop(StopCause::PasswordPrompt, now);
        }
    }

    fn fell_to_menu(&mut self) {
        let Some(command) = &mut self.command else { return };
        // Held back since the first menu prompt: that prompt, and its repaint.
        let first_prompt = (1..=self.pending.len()).find_map(|end| filter::ends_with_menu_prompt(&self.pending[..end]));
        self.pending.truncate(first_prompt.unwrap_or(self.pending.len()));
        let before_list = || filter::cut_off(&self.pending).map(|cut_off| cut_off.message);
        let end = match command.stream.cut_off().or_else(before_list) {
            Some(message) => End::CutOff(message),
            None => End::ShellEnded(None),
        };
        let never_began = self.marks_starts && !command.stream.saw_start_mark;
        if matches!(end, End::CutOff(_)) || never_began || !command.script.may_end_shell {
            command.delivery = Delivery::Unknown;
        }
        self.abandon(end);
    }
}
