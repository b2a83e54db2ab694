//! Every key but Ctrl+C is sent from here. Nothing is typed that the bastion might fail to filter or record.

use std::time::{Duration, Instant};

use super::{Effect, Framer, Phase};
use crate::koko::Blind;
use crate::shell::dialect::Dialect;
use crate::shell::outcome::{End, Note};
use crate::shell::screen::Screen;

const CLEAR_TIMEOUT: Duration = Duration::from_secs(2);
const CTRL_L: u8 = 0x0c;

impl Framer {
    /// Closes the shell instead if the bastion might misread the keys.
    pub(super) fn send(&mut self, bytes: impl Into<Vec<u8>>) {
        let bytes = bytes.into();
        if self.give_up_if_blind_to(&bytes) {
            return;
        }
        if let Some(watch) = self.watch.as_mut().filter(|_| bytes == b"\r") {
            watch.note_enter();
        }
        self.effects.push_back(Effect::Send(bytes));
    }

    pub(super) fn blind_to(&self, line: &[u8]) -> Option<Blind> {
        self.watch.as_ref()?.blind_to(line, self.prompts.word())
    }

    /// Says whether the shell is gone.
    pub(super) fn give_up_if_blind_to(&mut self, line: &[u8]) -> bool {
        if matches!(self.phase, Phase::Gone) {
            return true;
        }
        let Some(blind) = self.blind_to(line) else { return false };
        match &mut self.command {
            Some(command) if command.end.is_some() => command.notes.push(Note::ShellReplaced(blind)),
            _ => self.decide(End::Unwatched(blind)),
        }
        self.finish(false);
        true
    }

    /// Where only the text since Ctrl+C stands in the way, bash can take it off KoKo's screen. Says whether it was asked.
    pub(super) fn clear_screen(&mut self, now: Instant) -> bool {
        let would_help = self.setup.dialect == Dialect::Bash && self.blind_to(b"") == Some(Blind::TextAfterInterrupt);
        let asked = would_help && self.watch.as_mut().is_some_and(|watch| watch.expect_clearing());
        if asked {
            self.effects.push_back(Effect::Send(vec![CTRL_L]));
            self.enter(Phase::Clearing, Some(now + CLEAR_TIMEOUT));
        }
        asked
    }

    pub(super) fn on_clearing(&mut self, now: Instant) {
        if self.shell_has_ended() {
            self.abandon(End::ShellEnded(None));
        } else if Screen::of(&self.pending).row() == self.prompts.last_row.as_bytes() {
            self.verify(now);
        }
    }
}
