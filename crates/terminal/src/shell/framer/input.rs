//! Typing a line for the program that a command runs. Its Enter follows only its echo, so no password prompt gets one.

use std::time::Instant;

use super::passwords::SudoWatch;
use super::typing::{OBJECTION_QUIET, RESPONSE_TIMEOUT};
use super::{Effect, Framer, Phase};
use crate::koko::filter::{self, Reaction};
use crate::shell::echo::{Echoed, LooseEcho};

/// A terminal's own line buffer holds 4,095 bytes.
const MAX_INPUT_BYTES: usize = 4_000;
const CTRL_U: u8 = 0x15;

/// Why a line was not submitted.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum InputError {
    #[error("the text must be one line of at most {MAX_INPUT_BYTES} bytes, without control characters")]
    NotOneLine,
    #[error("the job is not running, or takes no input")]
    NotRunning,
    #[error("an earlier line is still being typed")]
    Busy,
    #[error("the job is at a password prompt, which is never answered from a tool's argument")]
    PasswordPrompt,
    #[error("the program did not echo the text, as at a password prompt, so it was erased and no Enter was sent")]
    NoEcho,
    #[error("the job ended while the text was being typed, so no Enter was sent")]
    Ended,
    #[error("the bastion's command filter did not let the line pass: {0}")]
    Rejected(String),
}

pub fn check_input(text: &str) -> Result<(), InputError> {
    if text.len() > MAX_INPUT_BYTES || text.contains(char::is_control) { Err(InputError::NotOneLine) } else { Ok(()) }
}

#[derive(Debug)]
pub(super) struct Typing {
    stage: Stage,
    pub deadline: Instant,
}

#[derive(Debug)]
enum Stage {
    Echo(LooseEcho),
    /// What has followed the Enter, while the bastion may still object.
    Submitted(Vec<u8>),
}

impl Framer {
    /// Whether a line could be typed now.
    pub fn check_takes_input(&self) -> Result<(), InputError> {
        let command = self.command.as_ref().filter(|command| command.script.takes_input && command.end.is_none());
        match (&self.phase, command) {
            (Phase::Running, Some(command)) if command.input.is_some() => Err(InputError::Busy),
            (Phase::Running, Some(command)) => {
                let sudo_asks = command.sudo.as_ref().is_some_and(SudoWatch::is_asking);
                if sudo_asks || command.asks_for_password() { Err(InputError::PasswordPrompt) } else { Ok(()) }
            }
            _ => Err(InputError::NotRunning),
        }
    }

    /// Unless it fails here, [`Effect::InputEnded`] follows.
    pub fn type_input(&mut self, text: &str, now: Instant) -> Result<(), InputError> {
        check_input(text)?;
        self.check_takes_input()?;
        let command = self.command.as_mut().ok_or(InputError::NotRunning)?;
        let line = self.setup.wire_charset().encode(text).into_owned();
        let stage = Stage::Echo(LooseEcho::of_bytes(&line));
        command.input = Some(Typing { stage, deadline: now + RESPONSE_TIMEOUT });
        if !line.is_empty() {
            self.send(line);
        }
        self.follow_input(b"", now);
        Ok(())
    }

    /// Comes after `bytes` have been taken as output, so that a command that has ended gets no Enter.
    pub(super) fn follow_input(&mut self, bytes: &[u8], now: Instant) {
        let Some(command) = &mut self.command else { return };
        let Some(typing) = &mut command.input else { return };
        match &mut typing.stage {
            Stage::Echo(_) if command.end.is_some() => self.end_input(Err(InputError::Ended)),
            Stage::Echo(echo) => match echo.feed(bytes) {
                Echoed::NotYet => {}
                Echoed::Wrong => self.end_input(Err(InputError::Ended)),
                Echoed::Whole => {
                    *typing = Typing { stage: Stage::Submitted(Vec::new()), deadline: now + RESPONSE_TIMEOUT };
                    self.send("\r");
                    if self.setup.direct {
                        self.end_input(Ok(()));
                    }
                }
            },
            Stage::Submitted(answer) => {
                answer.extend_from_slice(bytes);
                typing.deadline = now + OBJECTION_QUIET;
                match filter::reaction(answer) {
                    Reaction::Undecided => {}
                    Reaction::None => self.end_input(Ok(())),
                    Reaction::Rejected { message } => self.end_input(Err(InputError::Rejected(message))),
                    Reaction::ReviewQuestion | Reaction::WarnQuestion => {
                        self.send("n");
                        self.end_input(Err(InputError::Rejected("it asks for a review or a confirmation".to_owned())));
                    }
                }
            }
        }
    }

    /// For a line whose time is up, or whose command is over.
    pub(super) fn give_up_input(&mut self, has_ended: bool) {
        match self.command.as_ref().and_then(|command| command.input.as_ref()).map(|typing| &typing.stage) {
            None => {}
            Some(Stage::Submitted(_)) => self.end_input(Ok(())),
            Some(Stage::Echo(_)) if has_ended => self.end_input(Err(InputError::Ended)),
            Some(Stage::Echo(_)) => {
                self.end_input(Err(InputError::NoEcho));
                self.send([CTRL_U]);
            }
        }
    }

    fn end_input(&mut self, result: Result<(), InputError>) {
        if self.command.as_mut().and_then(|command| command.input.take()).is_some() {
            self.effects.push_back(Effect::InputEnded(result));
        }
    }
}
