//! From the first bytes of an unknown login to a shell with our prompt and a known identity.
//!
//! This file decides when a line may be typed. `waiting` reads the screen for that, and `steps` reads each line's answer
//! and chooses the next. `switching` has what is particular to a shell of another user.

mod error;
mod steps;
mod switching;
mod waiting;

use std::time::{Duration, Instant};

use memchr::memmem;

pub use self::error::LoginError;
use self::steps::{Line, Steps};
use self::switching::{ECHO_OFF_PAUSE, Password, Switch};
use self::waiting::{PAUSE, Waiting};
use super::echo::{Echoed, LooseEcho};
use super::framer::Framer;
use super::other_user::{ENTER_PAUSE, Method, password_keys, switch_line};
use super::prompt::Token;
use super::screen::{Modes, Screen};
use super::setup::Parts;
use crate::koko::filter::{self, Reaction};
use crate::koko::{Blind, Watch};

/// Silence after which a typed line is taken to have no echo.
const ECHO_TIMEOUT: Duration = Duration::from_secs(6);
/// Silence after which a line is taken to have no answer, or a row to be no prompt.
const GIVE_UP_QUIET: Duration = Duration::from_secs(4);
/// Silence after which no prompt hook is taken to be still at work.
const SLOW_HOOK: Duration = Duration::from_secs(15);
const MAX_RAW_BYTES: usize = 128 * 1024;
/// How much of what the login printed an error quotes.
const QUOTED_BYTES: usize = 1200;

/// What a shell said about itself.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Greeting {
    pub hostname: String,
    pub user: String,
    /// What the bastion's filter has refused on this host. Typing it again would only alarm its administrator.
    pub refused: Parts,
}

#[derive(Debug)]
pub enum LoginEffect {
    /// The window must be as wide as a shell's first.
    Send(Vec<u8>),
    /// Change the window's width. A line editor answers by repainting its prompt, and a question does not.
    Nudge,
    /// The real sudo or su waits for this user's password. Answer with [`Login::give_password`].
    PasswordWanted {
        whose: String,
    },
    Ready(Box<Framer>, Greeting),
    Failed(LoginError),
}

#[derive(Debug)]
enum Phase {
    /// For the first prompt, or the one after this line.
    Prompt(Option<Submitted>),
    Echo(Line, LooseEcho),
    Over,
}

#[derive(Debug)]
struct Submitted {
    line: Line,
    /// The bastion's reason, if it did not pass the line on.
    refusal: Option<String>,
}

/// What is known of the row at which the login has paused.
#[derive(Debug, PartialEq, Eq)]
enum Nudge {
    NotSent,
    /// The row as it was then, and whether the cursor has since gone back to its start.
    Sent {
        row: Vec<u8>,
        returned: bool,
    },
}

enum Action {
    GoOn,
    Nudge,
    WantPassword(String),
    SubmitPassword,
    Fail(LoginError),
}

#[derive(Debug)]
pub struct Login {
    steps: Steps,
    phase: Phase,
    /// Everything since our last CR, raw and as shown.
    raw: Vec<u8>,
    screen: Screen,
    /// What the login printed before anything was typed.
    banner: String,
    modes: Modes,
    full_screen_since: Option<Instant>,
    was_full_screen: bool,
    nudge: Nudge,
    last_heard: Instant,
    /// `None` where no bastion is watching.
    watch: Option<Watch>,
    /// Until the other user's shell has shown its first prompt.
    switch: Option<Switch>,
}

impl Login {
    /// `refused` is what an earlier [`Greeting`] from this host said.
    pub fn behind_bastion(token: Token, refused: Parts, now: Instant) -> Self {
        Self { steps: Steps::new(token, false, refused), watch: Some(Watch::default()), ..Self::direct(token, now) }
    }

    /// For a terminal with no bastion in front of it.
    pub fn direct(token: Token, now: Instant) -> Self {
        Self {
            steps: Steps::new(token, true, Parts::default()),
            phase: Phase::Prompt(None),
            raw: Vec::new(),
            screen: Screen::default(),
            banner: String::new(),
            modes: Modes::default(),
            full_screen_since: None,
            was_full_screen: false,
            nudge: Nudge::NotSent,
            last_heard: now,
            watch: None,
            switch: None,
        }
    }

    /// Turns the idle `shell` into one of `user`, which must be a [plain name](super::is_user_name). Also gives the line
    /// to type first. `tokens` are two fresh ones.
    pub fn as_other_user(
        shell: Framer,
        (method, user): (Method, &str),
        [token, nonce]: [Token; 2],
        refused: Parts,
        now: Instant,
    ) -> (Self, Vec<u8>) {
        let (watch, line) = (shell.into_watch(), switch_line(method, user, nonce));
        let login = Self {
            steps: Steps::new(token, watch.is_none(), refused),
            phase: Phase::Echo(Line::OtherUser(line.clone()), LooseEcho::new(&line)),
            switch: Some(Switch { method, user: user.to_owned(), nonce, password: Password::NotAsked }),
            watch,
            ..Self::direct(token, now)
        };
        (login, line.into_bytes())
    }

    /// The keys that answer [`LoginEffect::PasswordWanted`]. `None` if the program no longer waits at its prompt.
    pub fn give_password(&mut self, password: &str, now: Instant) -> Option<Vec<u8>> {
        let is_open = matches!(self.phase, Phase::Prompt(_)) && self.screen.row().ends_with(b": ");
        self.switch.as_mut().filter(|switch| is_open && switch.password == Password::Wanted)?.password =
            Password::Typed;
        self.last_heard = now;
        Some(password_keys(password.as_bytes(), self.watch.is_some()))
    }

    pub fn feed(&mut self, bytes: &[u8], now: Instant) -> Option<LoginEffect> {
        // A line that was sent with its Enter may be answered in the same read as it is echoed.
        let echo_length = match &self.phase {
            Phase::Echo(_, echo) if self.enters_at_once() => echo.length_in(bytes),
            _ => None,
        };
        match echo_length.map(|length| bytes.split_at(length)) {
            Some((echo, answer)) => self.take(echo, now).or_else(|| self.take(answer, now)),
            None => self.take(bytes, now),
        }
    }

    /// The echo is awaited for a bastion's filter, and to learn that a shell is reading. Otherwise it only costs a round trip.
    fn enters_at_once(&self) -> bool {
        self.steps.setup.direct && self.steps.found_shell
    }

    fn take(&mut self, bytes: &[u8], now: Instant) -> Option<LoginEffect> {
        self.observe(bytes, now);
        if let Some(blind @ Blind::FileTransfer) = self.watch.as_ref().and_then(|watch| watch.blind_to(b"", "")) {
            return self.fail(LoginError::BlindsBastion(blind));
        }
        match &mut self.phase {
            Phase::Over => None,
            Phase::Echo(..) if self.full_screen_since.is_some() => self.fail(LoginError::Multiplexer),
            Phase::Echo(line, echo) => match echo.feed(bytes) {
                Echoed::NotYet => None,
                Echoed::Wrong => self.closed(),
                Echoed::Whole => {
                    self.phase = Phase::Prompt(Some(Submitted { line: line.clone(), refusal: None }));
                    self.raw.clear();
                    self.screen = Screen::default();
                    self.nudge = Nudge::NotSent;
                    (!self.enters_at_once()).then(|| LoginEffect::Send(b"\r".to_vec()))
                }
            },
            Phase::Prompt(_) if self.watch.is_some() && filter::ends_with_menu_prompt(&self.raw).is_some() => {
                self.closed()
            }
            Phase::Prompt(Some(Submitted { refusal: refusal @ None, .. })) if self.watch.is_some() => {
                match filter::reaction(&self.raw) {
                    Reaction::Undecided => return None,
                    Reaction::None => {}
                    Reaction::Rejected { message } => *refusal = Some(message),
                    Reaction::ReviewQuestion | Reaction::WarnQuestion => {
                        *refusal = Some("it asks for a review or a confirmation".to_owned());
                        self.raw.clear();
                        self.screen = Screen::default();
                        return Some(LoginEffect::Send(b"n".to_vec()));
                    }
                }
                self.tick(now)
            }
            Phase::Prompt(_) => self.tick(now),
        }
    }

    fn observe(&mut self, bytes: &[u8], now: Instant) {
        self.last_heard = now;
        self.raw.extend_from_slice(bytes);
        self.raw.drain(..self.raw.len().saturating_sub(MAX_RAW_BYTES));
        self.screen.feed(bytes);
        self.modes.feed(bytes);
        if self.full_screen_since.is_some() && !self.modes.is_full_screen() {
            // What was drawn there is gone from a terminal too.
            self.screen = Screen::of(bytes.rsplit(|byte| *byte == b'\n').next().unwrap_or_default());
        }
        self.full_screen_since = self.modes.is_full_screen().then(|| self.full_screen_since.unwrap_or(now));
        self.was_full_screen |= self.full_screen_since.is_some();
        self.steps.asked_position |= memmem::find(&self.raw, b"\x1b[6n").is_some();
        if let Some(watch) = &mut self.watch {
            watch.feed(bytes);
            watch.overlook_drawing();
        }
        if let Nudge::Sent { row, returned } = &mut self.nudge {
            *returned |= bytes.contains(&b'\r');
            if !row.starts_with(self.screen.row()) || (row.is_empty() && bytes.contains(&b'\n')) {
                self.nudge = Nudge::NotSent;
            }
        }
    }

    /// The terminal has closed, or the bastion's menu is back.
    pub fn closed(&mut self) -> Option<LoginEffect> {
        self.fail(match &self.switch {
            _ if self.was_full_screen => LoginError::Multiplexer,
            Some(switch) => switch.failure(&self.screen),
            None => LoginError::ShellEnded,
        })
    }

    /// When [`Self::tick`] has something to do. The overall time limit is the caller's.
    pub fn deadline(&self) -> Option<Instant> {
        self.next_action().map(|(at, _)| at)
    }

    pub fn tick(&mut self, now: Instant) -> Option<LoginEffect> {
        match self.next_action().filter(|(at, _)| *at <= now)?.1 {
            Action::GoOn => self.go_on(now),
            Action::Fail(error) => self.fail(error),
            Action::SubmitPassword => {
                self.switch.as_mut()?.password = Password::Submitted;
                self.raw.clear();
                self.screen = Screen::default();
                self.nudge = Nudge::NotSent;
                Some(LoginEffect::Send(b"\r".to_vec()))
            }
            Action::WantPassword(whose) => {
                self.switch.as_mut()?.password = Password::Wanted;
                Some(LoginEffect::PasswordWanted { whose })
            }
            Action::Nudge => {
                self.nudge = Nudge::Sent { row: self.screen.row().to_vec(), returned: false };
                Some(LoginEffect::Nudge)
            }
        }
    }

    /// What to do if nothing more arrives, and when.
    fn next_action(&self) -> Option<(Instant, Action)> {
        let submitted = match (&self.phase, self.full_screen_since) {
            (Phase::Over, _) => return None,
            // Some shells visit the alternate screen for a moment, to ask the terminal a question.
            (_, Some(since)) => return Some((since + PAUSE, Action::Fail(LoginError::Multiplexer))),
            (Phase::Echo(..), _) => return Some((self.last_heard + ECHO_TIMEOUT, Action::Fail(LoginError::NoEcho))),
            (Phase::Prompt(submitted), _) => submitted.as_ref(),
        };
        let (quiet, action) = match submitted {
            None => self.await_first_prompt()?,
            Some(Submitted { refusal: None, .. }) if let Some(switch) = &self.switch => {
                self.await_other_user(switch)?
            }
            Some(_) if !self.screen.has_several_rows() && self.watch.is_some() => return None,
            Some(_) if !self.screen.has_several_rows() => (ECHO_TIMEOUT, Action::Fail(LoginError::NoEcho)),
            Some(Submitted { line: Line::Switch(_), refusal: None }) => self.await_first_prompt()?,
            Some(submitted) => self.await_later_prompt(submitted)?,
        };
        Some((self.last_heard + quiet, action))
    }

    fn waiting(&self) -> Waiting {
        let repainted = matches!(&self.nudge, Nudge::Sent { row, returned: true } if row == self.screen.row());
        waiting::judge(&self.screen, repainted || waiting::editor_announced(&self.raw))
    }

    /// Start-up files have just run, and may be asking something.
    fn await_first_prompt(&self) -> Option<(Duration, Action)> {
        Some(match self.waiting() {
            Waiting::Prompt(quiet) if quiet <= PAUSE => (quiet, Action::GoOn),
            Waiting::Question(quiet) => (quiet, Action::Fail(LoginError::AsksForInput)),
            _ if self.nudge == Nudge::NotSent && !self.raw.is_empty() => (PAUSE, Action::Nudge),
            Waiting::Prompt(quiet) => (quiet, Action::GoOn),
            Waiting::Unknown => (GIVE_UP_QUIET, Action::Fail(LoginError::UnknownPrompt)),
            Waiting::Busy => return None,
        })
    }

    fn await_other_user(&self, switch: &Switch) -> Option<(Duration, Action)> {
        match (switch.password, switch.asks_for(&self.screen)) {
            (Password::Wanted, _) => None,
            (Password::NotAsked, Some(whose)) => Some((ECHO_OFF_PAUSE, Action::WantPassword(whose))),
            (Password::Typed, _) => {
                Some((if self.watch.is_some() { ENTER_PAUSE } else { Duration::ZERO }, Action::SubmitPassword))
            }
            (Password::Submitted, Some(_)) => Some((Duration::ZERO, Action::Fail(LoginError::WrongPassword))),
            (_, None) if !self.screen.has_several_rows() => None,
            (_, None) => self.await_first_prompt(),
        }
    }

    /// The shell has had a line of ours. Once that has been answered, whatever row follows is its prompt.
    fn await_later_prompt(&self, Submitted { line, refusal }: &Submitted) -> Option<(Duration, Action)> {
        if self.steps.shows_our_prompt(&self.raw) {
            return Some((Duration::ZERO, Action::GoOn));
        }
        let answered = refusal.is_none() && self.steps.is_answered(line, &self.screen);
        let quiet = match self.waiting() {
            Waiting::Prompt(quiet) if answered => quiet,
            Waiting::Question(quiet) => return Some((quiet, Action::Fail(LoginError::AsksForInput))),
            _ if self.screen.row().is_empty() && !self.steps.prompt_is_empty => SLOW_HOOK,
            _ if answered || refusal.is_some() => PAUSE,
            _ => GIVE_UP_QUIET,
        };
        Some((quiet, Action::GoOn))
    }

    /// The shell is at a prompt.
    fn go_on(&mut self, now: Instant) -> Option<LoginEffect> {
        let Phase::Prompt(submitted) = std::mem::replace(&mut self.phase, Phase::Over) else { return None };
        Some(self.next_step(submitted, now).unwrap_or_else(LoginEffect::Failed))
    }

    fn next_step(&mut self, submitted: Option<Submitted>, now: Instant) -> Result<LoginEffect, LoginError> {
        self.switch = None;
        match submitted {
            None => {
                self.banner = self.screen_tail();
                self.steps.prompt_is_empty = self.screen.row().is_empty();
            }
            Some(Submitted { line, refusal: Some(reason) }) => self.steps.refused(line, reason)?,
            Some(Submitted { line, refusal: None }) => self.steps.answered(line, &self.screen, &self.raw)?,
        }
        let Some((line, text)) = self.steps.next_line(&self.raw) else {
            let (framer, greeting) = self.steps.finish(&self.screen, &self.raw, self.watch.take())?;
            return Ok(LoginEffect::Ready(Box::new(framer), greeting));
        };
        self.phase = Phase::Echo(line, LooseEcho::new(&text));
        self.last_heard = now;
        let enter = if self.enters_at_once() { "\r" } else { "" };
        Ok(LoginEffect::Send((text + enter).into_bytes()))
    }

    /// Whether `sudo` or `su` has yet to give its shell.
    pub fn switches_user(&self) -> bool {
        self.switch.is_some()
    }

    /// Whether a shell has answered, so that a timeout means "not verified" and not "no shell".
    pub fn found_shell(&self) -> bool {
        self.steps.found_shell
    }

    /// The end of what the login printed. A multiplexer's screen is somebody's own, and is never quoted.
    pub fn screen_tail(&self) -> String {
        if self.full_screen_since.is_some() {
            return String::new();
        }
        let tail = |text: &str, bytes| {
            let text = text.trim();
            text[text.floor_char_boundary(text.len().saturating_sub(bytes))..].to_owned()
        };
        match self.banner.is_empty() {
            true => tail(&self.screen.text(), QUOTED_BYTES),
            false => format!("{}\n{}", self.banner, tail(&self.screen.text(), QUOTED_BYTES / 3)).trim_end().to_owned(),
        }
    }

    fn fail(&mut self, error: LoginError) -> Option<LoginEffect> {
        let was_over = matches!(std::mem::replace(&mut self.phase, Phase::Over), Phase::Over);
        (!was_over).then_some(LoginEffect::Failed(error))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const PROMPT: &str = "\x1b[?2004hops@web:~$ ";

    /// What is typed in answer to `printed`, which arrives in reads of `size` bytes.
    fn typed_after(login: &mut Login, printed: &str, size: usize) -> String {
        let effects = printed.as_bytes().chunks(size).filter_map(|read| login.feed(read, Instant::now()));
        let text = |effect| match effect {
            LoginEffect::Send(bytes) => String::from_utf8(bytes).unwrap(),
            effect => panic!("{effect:?}"),
        };
        effects.map(text).collect()
    }

    /// Gives the first set-up line.
    fn pass_probe(login: &mut Login, size: usize) -> String {
        let probe = typed_after(login, PROMPT, size);
        assert!(!probe.contains('\r'));
        assert_eq!(typed_after(login, &probe, size), "\r");
        typed_after(login, &format!("\r\ncastellan-shell,5.2.15,,,,7,\r\n{PROMPT}"), size)
    }

    #[test]
    fn set_up_lines_carry_their_enter_only_where_no_bastion_watches() {
        let token = Token::new(1);
        for size in [1, 7, usize::MAX] {
            let mut login = Login::direct(token, Instant::now());
            let first = pass_probe(&mut login, size);
            assert!(first.ends_with('\r'), "{first}");
            let answer = format!("{first}\n[castellan-{token} is web,ops,i,web,ops]\r\n{PROMPT}");
            let second = typed_after(&mut login, &answer, size);
            assert!(second.starts_with(" unalias -a") && second.find('\r') == Some(second.len() - 1), "{second}");
        }
        let mut login = Login::behind_bastion(token, Parts::default(), Instant::now());
        let first = pass_probe(&mut login, usize::MAX);
        assert!(!first.contains('\r'), "{first}");
        assert_eq!(typed_after(&mut login, &first, usize::MAX), "\r");
    }
}
