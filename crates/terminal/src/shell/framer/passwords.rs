//! Answering the real `sudo` that a command starts. Its prompt and our marks are kept out of the output.

use std::time::{Duration, Instant};

use memchr::memmem;

use super::{Command, Effect, Framer, Phase};
use crate::shell::other_user::{ENTER_PAUSE, ONE_WRONG_TRY, is_user_name, marks, password_keys, prompt_start};
use crate::shell::outcome::{Note, StopCause};
use crate::shell::prompt::{Token, overlap};

/// With several running at once, how long the others get to show a prompt of their own.
const RIVAL_QUIET: Duration = Duration::from_millis(400);
/// A user's name, and the `: ` after it.
const MAX_PROMPT_END_BYTES: usize = 70;
/// With `pwfeedback`, sudo shows a star for each character and then erases them, which would give the length away.
const FEEDBACK: &[u8] = b"*\x08 \r";

#[derive(Debug, Default, PartialEq, Eq)]
enum Asking {
    #[default]
    No,
    /// For this user's password. It is reported at the given time.
    Seen(String, Instant),
    /// The command's clock stands still meanwhile, with this much left.
    Reported(Duration),
    /// Its Enter is due at this time.
    Typed(Instant),
    /// No further `sudo` has started since.
    Answered,
}

#[derive(Debug)]
pub(super) struct SudoWatch {
    /// The two marks, and the start of the prompt.
    needles: [Vec<u8>; 3],
    /// The start of what may be one of them.
    held: Vec<u8>,
    running: usize,
    asking: Asking,
    /// sudo ends the row of its prompt once it has read the answer.
    line_break_due: bool,
    has_answered: bool,
}

impl SudoWatch {
    pub fn new(nonce: Token) -> Self {
        let [start, end] = marks(nonce);
        let needles = [start, end, prompt_start(nonce)].map(String::into_bytes);
        Self { needles, held: Vec::new(), running: 0, asking: Asking::No, line_break_due: false, has_answered: false }
    }

    pub fn deadline(&self) -> Option<Instant> {
        if let Asking::Seen(_, at) | Asking::Typed(at) = self.asking { Some(at) } else { None }
    }

    pub fn is_asking(&self) -> bool {
        !matches!(self.asking, Asking::No | Asking::Answered)
    }

    /// Gives the command's own bytes, and why sudo must not be answered if that has just become clear.
    fn sort(&mut self, bytes: &[u8], now: Instant) -> (Vec<u8>, Option<Note>) {
        let joined = [std::mem::take(&mut self.held), bytes.to_vec()].concat();
        let (mut rest, mut output, mut trouble) = (&joined[..], Vec::new(), None);
        loop {
            if self.line_break_due {
                rest = &rest[rest.iter().take_while(|byte| FEEDBACK.contains(byte)).count()..];
                self.line_break_due = rest.is_empty();
                rest = rest.strip_prefix(b"\n").unwrap_or(rest);
            }
            let found = (0..3).filter_map(|kind| Some((memmem::find(rest, &self.needles[kind])?, kind))).min();
            let Some((start, kind)) = found else { break };
            output.extend_from_slice(&rest[..start]);
            let (needle, after) = rest[start..].split_at(self.needles[kind].len());
            if kind < 2 {
                self.note_mark(kind == 0);
                rest = after;
                continue;
            }
            let end = memmem::find(&after[..after.len().min(MAX_PROMPT_END_BYTES)], b": ");
            match end.and_then(|end| str::from_utf8(&after[..end]).ok()) {
                Some(whose) if self.running > 0 && (is_user_name(whose) || whose.contains('\\')) => {
                    trouble = trouble.or(self.note_prompt(whose, now));
                    rest = &after[whose.len() + 2..];
                }
                None if after.len() < MAX_PROMPT_END_BYTES && !after.contains(&b'\n') => {
                    self.held = rest[start..].to_vec();
                    return (output, trouble);
                }
                _ => {
                    output.extend_from_slice(needle);
                    rest = after;
                }
            }
        }
        let undecided = self.needles.iter().map(|needle| overlap(rest, needle)).max().unwrap_or(0);
        let (certain, held) = rest.split_at(rest.len() - undecided);
        output.extend_from_slice(certain);
        self.held = held.to_vec();
        (output, trouble)
    }

    fn note_mark(&mut self, starts: bool) {
        self.running = if starts { self.running + 1 } else { self.running.saturating_sub(1) };
        // One that ends may be the one that asked.
        if !starts || self.asking == Asking::Answered {
            self.asking = Asking::No;
        }
    }

    fn note_prompt(&mut self, whose: &str, now: Instant) -> Option<Note> {
        match std::mem::take(&mut self.asking) {
            Asking::No => {
                let quiet = if self.running > 1 { RIVAL_QUIET } else { Duration::ZERO };
                self.asking = Asking::Seen(whose.to_owned(), now + quiet);
                None
            }
            Asking::Answered => Some(Note::WrongPassword),
            // Each would read a part of the answer, and the first to finish would turn the echo back on.
            Asking::Seen(..) | Asking::Reported(_) | Asking::Typed(_) => Some(Note::SeveralSudoPrompts),
        }
    }
}

impl Command {
    /// Where sudo allows one try, it does not ask again.
    pub(super) fn used_its_one_try(&self) -> bool {
        let mut streams = self.errors.iter().map(|errors| &errors.stream).chain([&self.stream]);
        self.sudo.as_ref().is_some_and(|sudo| sudo.has_answered)
            && streams.any(|stream| stream.has_recent_line(ONE_WRONG_TRY))
    }
}

impl Framer {
    /// Types the password that [`Effect::PasswordWanted`] asked for, if sudo still waits for it.
    pub fn give_password(&mut self, password: &str, now: Instant) {
        let (Phase::Running, Some(command)) = (&self.phase, &mut self.command) else { return };
        let Some(sudo) = command.sudo.as_mut().filter(|_| command.end.is_none()) else { return };
        let Asking::Reported(time_left) = sudo.asking else { return };
        let pause = if self.setup.direct { Duration::ZERO } else { ENTER_PAUSE };
        sudo.asking = Asking::Typed(now + pause);
        sudo.line_break_due = true;
        command.timeout_at = Some(now + pause + time_left);
        self.send(password_keys(&self.setup.wire_charset().encode(password), !self.setup.direct));
        self.follow_sudo(now);
    }

    /// For a running command whose `sudo` is to be answered.
    pub(super) fn on_output_with_sudo(&mut self, bytes: &[u8], now: Instant) {
        let Some(command) = &mut self.command else { return };
        let Some(sudo) = &mut command.sudo else { return };
        let stopped_clock = if let Asking::Reported(time_left) = sudo.asking { Some(time_left) } else { None };
        let awaited_enter = matches!(sudo.asking, Asking::Typed(_));
        let (output, trouble) = sudo.sort(bytes, now);
        // If sudo has given up meanwhile, the password is still in the terminal's line. Ctrl+C throws that away.
        let trouble = trouble.or((awaited_enter && !sudo.is_asking()).then_some(Note::AskedForPassword));
        if let Some(time_left) = stopped_clock.filter(|_| !matches!(sudo.asking, Asking::Reported(_))) {
            command.timeout_at = Some(now + time_left);
        }
        if let Some(note) = trouble {
            self.unsettled = true;
            self.refuse_sudo(note, now);
        }
        self.pending.extend_from_slice(&output);
        self.on_output(&output, now);
        self.follow_sudo(now);
    }

    /// Reports a prompt, or sends a password's Enter, if that is due.
    pub(super) fn follow_sudo(&mut self, now: Instant) {
        let Some(command) = self.command.as_mut().filter(|command| command.end.is_none()) else { return };
        let was_wrong = command.used_its_one_try();
        let Some(sudo) = command.sudo.as_mut().filter(|sudo| sudo.deadline().is_some_and(|at| at <= now)) else {
            return;
        };
        if let Asking::Typed(_) = sudo.asking {
            sudo.asking = Asking::Answered;
            sudo.has_answered = true;
            sudo.line_break_due = true;
            return self.send("\r");
        }
        if was_wrong {
            return self.refuse_sudo(Note::WrongPassword, now);
        }
        let time_left = command.timeout_at.take().map_or(command.limits.timeout, |at| at.duration_since(now));
        if let Asking::Seen(whose, _) = std::mem::replace(&mut sudo.asking, Asking::Reported(time_left)) {
            self.effects.push_back(Effect::PasswordWanted { whose });
        }
    }

    fn refuse_sudo(&mut self, why: Note, now: Instant) {
        if let Some(command) = self.command.as_mut().filter(|command| !command.notes.contains(&why)) {
            command.notes.push(why);
        }
        self.stop(StopCause::PasswordPrompt, now);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const NONCE: u64 = 0xabc;

    /// The same at every place where the stream can be cut.
    fn sorted(text: &str) -> (String, Option<String>, Option<Note>) {
        let [start, end] = marks(Token::new(NONCE));
        let text = text.replace('<', &start).replace('~', &end).replace('?', &prompt_start(Token::new(NONCE)));
        let results = (0..=text.len()).map(|cut| {
            let (mut watch, now) = (SudoWatch::new(Token::new(NONCE)), Instant::now());
            let (first, second) = (watch.sort(&text.as_bytes()[..cut], now), watch.sort(&text.as_bytes()[cut..], now));
            let whose = if let Asking::Seen(whose, _) = watch.asking { Some(whose) } else { None };
            (String::from_utf8([first.0, second.0].concat()).unwrap(), whose, first.1.or(second.1))
        });
        let mut results: Vec<_> = results.collect();
        results.dedup();
        assert_eq!(results.len(), 1, "{results:?}");
        results.remove(0)
    }

    #[test]
    fn only_our_prompt_during_a_sudo_counts() {
        assert_eq!(sorted("one\n<?ops: "), ("one\n".into(), Some("ops".into()), None));
        assert_eq!(sorted("<?ops: ~two\n"), ("two\n".into(), None, None));
        assert_eq!(sorted("<[sudo] password for ops: "), ("[sudo] password for ops: ".into(), None, None));
        assert_eq!(sorted("<~?ops: ").1, None);
        assert_eq!(sorted("<+ SUDO_PROMPT='?%p: '\n").1, None);
        assert_eq!(sorted("<<?ops: ?ops: "), (String::new(), None, Some(Note::SeveralSudoPrompts)));
    }
}
