//! One verified shell, running one command at a time.
//!
//! This file holds the state and the caller's side. `typing` gets a command past the bastion and into the shell, and
//! `sent` does so in one write where there is none. `running` follows it to its prompt, and `recovery` stops it and
//! verifies the shell again. `errors` keeps standard error apart, `passwords` answers sudo, `input` types for the running
//! program, and `keys` types only what a bastion would read rightly.

mod errors;
mod input;
mod keys;
mod passwords;
mod recovery;
mod running;
mod sent;
#[cfg(test)]
mod tests;
mod typing;

use std::collections::VecDeque;
use std::time::{Duration, Instant};

pub use self::errors::Streams;
use self::errors::{Errors, Relay};
use self::input::Typing;
pub use self::input::{InputError, check_input};
use self::passwords::SudoWatch;
use super::echo::{ExactEcho, LooseEcho};
use super::outcome::{Delivery, End, Note, Outcome, StopCause};
use super::prompt::{Marker, Prompts, Scan, Token};
use super::screen::Screen;
use super::script::{Script, Untypeable};
use super::setup::Setup;
use super::stream::Stream;
use crate::Charset;
use crate::koko::{Watch, filter};

/// Outside a command's output only the newest bytes matter: an echo, a bastion message, a prompt.
const MAX_PENDING_BYTES: usize = 128 * 1024;
const LEAVE_TIMEOUT: Duration = Duration::from_secs(3);

#[derive(Debug, Clone, Copy, Default)]
pub struct RunLimits {
    /// Counted from the moment the command is submitted.
    pub timeout: Duration,
    /// A command that has not been submitted by then is withdrawn, and never runs.
    pub submit_by: Option<Instant>,
    /// Whether the bastion's review or warning question may be answered with yes.
    pub approved: bool,
    /// The command reads what [`Framer::type_input`] types, and the shell ends with it.
    pub takes_input: bool,
    /// A fresh random word, if the command's `sudo` is to be answered.
    pub sudo: Option<Token>,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Effect {
    /// One write. A CR always comes in a write of its own.
    Send(Vec<u8>),
    /// Change the window's width. KoKo's menu answers by repainting its prompt, and a command that merely printed
    /// one does not.
    Nudge,
    /// The shell has the command.
    Started,
    /// The command's own bytes, still with escape sequences and any CRLF.
    Output(Vec<u8>),
    /// The same for its standard error, if that is kept apart.
    Errors(Vec<u8>),
    /// The real sudo waits for this user's password. Answer with [`Framer::give_password`], or stop the command.
    PasswordWanted {
        whose: String,
    },
    InputEnded(Result<(), InputError>),
    Finished(Outcome),
    /// The shell cannot be used again. If `at_menu`, it was left on purpose and the bastion's menu is waiting.
    Gone {
        at_menu: bool,
    },
}

#[derive(Debug)]
enum Phase {
    Idle,
    /// A line is typed and its echo is due.
    Echo(ExactEcho),
    /// Its CR is sent, and the bastion may be holding it.
    Held,
    /// The whole command is written, and the shell's marks are due.
    Sent {
        is_one_line: bool,
    },
    /// The bastion waits for a reviewer.
    Review,
    /// A line of a block went through, and `PS2` is due.
    Continuing,
    Running,
    /// The line is being dropped, by the bastion or by our Ctrl+C, and a prompt is due.
    Dropping,
    /// Ctrl+L is sent, and the repainted prompt is due.
    Clearing,
    /// Verification: an empty line, then a line that moves the prompt's number.
    Blank,
    SyncEcho(LooseEcho),
    SyncPrompt,
    /// Behind a bastion, one more empty line.
    LastBlank,
    /// The line that starts the relay.
    RelayEcho(LooseEcho),
    RelayPrompt,
    /// The prompt is back or the shell is `ending`, and the relay's seal is due.
    Sealing {
        ending: bool,
    },
    Gone,
}

#[derive(Debug, Default)]
struct Command {
    script: Script,
    limits: RunLimits,
    /// How many lines have been typed, and how many of them have had their CR.
    typed: usize,
    submitted: usize,
    first_typed_at: Option<Instant>,
    /// The bastion has added an empty line, whose `PS2` is still to come.
    extra_line: bool,
    leaving: bool,
    delivery: Delivery,
    started: bool,
    /// When the shell showed that it had read the whole command.
    read_at: Option<Instant>,
    timeout_at: Option<Instant>,
    /// Set once the verdict is known. The shell may still have to be verified.
    end: Option<End>,
    interrupted_at: Option<Instant>,
    /// Silence after which the state of the screen is acted on.
    quiet_until: Option<Instant>,
    /// What has arrived since a nudge.
    since_nudge: Option<Screen>,
    stream: Stream,
    /// What was asked for, until it has been arranged.
    streams: Streams,
    errors: Option<Errors>,
    sudo: Option<SudoWatch>,
    input: Option<Typing>,
    notes: Vec<Note>,
}

#[derive(Debug)]
pub struct Framer {
    prompts: Prompts,
    setup: Setup,
    /// `None` where no bastion is watching.
    watch: Option<Watch>,
    cwd: String,
    phase: Phase,
    /// When the phase has taken too long.
    phase_deadline: Option<Instant>,
    /// Received and not yet accounted for.
    pending: Vec<u8>,
    idle_bytes: u64,
    /// The shell must be verified again before anything is typed.
    unsettled: bool,
    has_background: bool,
    /// The editor may have forgotten how to take text that is not ASCII.
    locale_in_doubt: bool,
    /// The shell prints a mark when it starts a command, so a missing mark means that the command has not started.
    marks_starts: bool,
    /// For the next command's outcome.
    notes: Vec<Note>,
    /// Started by the first command that needs it.
    relay: Option<Relay>,
    /// Bytes from the relay that belong to no command.
    stray_errors: u64,
    command: Option<Command>,
    effects: VecDeque<Effect>,
}

impl Framer {
    pub(super) fn new(prompts: Prompts, setup: Setup, watch: Option<Watch>, cwd: String, pending: Vec<u8>) -> Self {
        Self {
            prompts,
            setup,
            watch,
            cwd,
            phase: Phase::Idle,
            phase_deadline: None,
            pending,
            idle_bytes: 0,
            unsettled: false,
            has_background: false,
            locale_in_doubt: !setup.wire_charset().is_utf8(),
            marks_starts: false,
            notes: Vec::new(),
            relay: None,
            stray_errors: 0,
            command: None,
            effects: VecDeque::new(),
        }
    }

    pub fn cwd(&self) -> &str {
        &self.cwd
    }

    /// The character set of the next command's output.
    pub fn charset(&self) -> Charset {
        self.setup.wire_charset()
    }

    /// That of the host's own names and files.
    pub fn host_charset(&self) -> Charset {
        self.setup.charset
    }

    /// BusyBox's editor may be built to put `?` in place of other characters.
    pub fn takes_only_ascii(&self) -> bool {
        !self.setup.checks_commands() && self.setup.dialect == super::dialect::Dialect::BusyBox
    }

    /// The longest line of a command that this shell is given whole.
    pub fn max_line_bytes(&self) -> usize {
        if self.setup.checks_commands() { usize::MAX } else { self.setup.dialect.max_line_bytes() }
    }

    /// Adds a note about the shell to the next command's outcome.
    pub fn add_note(&mut self, note: Note) {
        self.notes.push(note);
    }

    /// Has the shell verified before the next command, so that a link that has died unnoticed is not given one.
    pub fn doubt(&mut self) {
        self.unsettled = true;
    }

    /// Gives up the shell, for a login that goes on from its prompt.
    pub(super) fn into_watch(self) -> Option<Watch> {
        self.watch
    }

    pub fn is_idle(&self) -> bool {
        matches!(self.phase, Phase::Idle)
    }

    pub fn next_effect(&mut self) -> Option<Effect> {
        self.effects.pop_front()
    }

    /// Starts typing `command`. Does nothing unless the shell [is idle](Self::is_idle).
    /// Behind a bastion the streams are merged whatever is asked.
    pub fn run(&mut self, command: &str, streams: Streams, limits: RunLimits, now: Instant) -> Result<(), Untypeable> {
        let streams = if self.setup.direct { streams } else { Streams::Merged };
        let script = Script::new(command, &self.setup, limits.takes_input, limits.sudo)?;
        if !command.is_ascii() && !self.charset().is_utf8() {
            self.add_note(Note::Charset(self.charset()));
        }
        self.begin(script, streams, limits, false, now);
        Ok(())
    }

    /// Types `exit`, which unlike a hang-up leaves background processes running. Always ends in [`Effect::Gone`].
    pub fn leave(&mut self, now: Instant) {
        let script = Script::exit(if self.relay.is_some() { super::relay::QUICK_EXIT } else { "exit" });
        let limits = RunLimits { timeout: LEAVE_TIMEOUT, ..RunLimits::default() };
        self.begin(script, Streams::Merged, limits, true, now);
    }

    fn begin(&mut self, script: Script, streams: Streams, limits: RunLimits, leaving: bool, now: Instant) {
        if !self.is_idle() {
            return;
        }
        self.has_background |= script.may_start_background;
        if self.locale_in_doubt && !self.setup.checks_commands() && !script.lines.iter().all(|line| line.is_ascii()) {
            self.unsettled = true;
            self.locale_in_doubt = false;
        }
        self.locale_in_doubt |= script.may_change_locale;
        let mut stream = Stream::new(&self.setup, self.prompts.token);
        stream.launch_due = script.may_start_background;
        stream.exit_text_due = script.may_end_shell;
        stream.notices_due = self.has_background;
        let stray = Screen::of(&self.pending).had_text;
        let shown = if stray { self.idle_bytes.max(self.pending.len() as u64) } else { 0 };
        let stray_bytes = shown + std::mem::take(&mut self.stray_errors);
        let mut notes = std::mem::take(&mut self.notes);
        notes.extend((stray_bytes > 0).then_some(Note::StrayOutput(stray_bytes)));
        let sudo = script.sudo.map(SudoWatch::new);
        self.command = Some(Command { script, limits, leaving, stream, streams, sudo, notes, ..Command::default() });
        if limits.submit_by.is_some_and(|by| by <= now) {
            self.decide(End::Stopped(StopCause::Withdrawn));
            self.finish(true);
        } else if stray || self.unsettled || (!leaving && self.watch.as_ref().is_some_and(Watch::forgot_prompt)) {
            self.verify(now);
        } else {
            self.start_typing(now);
        }
    }

    pub fn feed(&mut self, bytes: &[u8], now: Instant) {
        if let Some(watch) = &mut self.watch {
            watch.feed(bytes);
        }
        let Some(relay) = &mut self.relay else { return self.on_terminal(bytes, now) };
        let sorted = relay.sorter.sort(bytes);
        if !sorted.errors.is_empty() {
            self.on_errors(&sorted.errors, now);
        }
        if !sorted.terminal.is_empty() {
            self.on_terminal(&sorted.terminal, now);
        }
        if let Phase::Sealing { .. } = self.phase {
            self.on_sealing(now);
        }
    }

    fn on_terminal(&mut self, bytes: &[u8], now: Instant) {
        if !matches!(self.phase, Phase::Running) {
            self.pending.extend_from_slice(bytes);
        }
        match self.phase {
            Phase::Idle => {
                self.idle_bytes += bytes.len() as u64;
                if self.shell_has_ended() {
                    self.abandon(End::ShellEnded(None));
                }
            }
            Phase::Echo(_) => self.on_echo(now),
            Phase::Held => self.on_held(now),
            Phase::Sent { .. } => self.on_sent(now),
            Phase::Review => self.on_review(now),
            Phase::Continuing => self.on_continuing(now),
            Phase::Running => self.on_running(bytes, now),
            Phase::Dropping => self.on_dropping(now),
            Phase::Clearing => self.on_clearing(now),
            Phase::Blank | Phase::SyncEcho(_) | Phase::SyncPrompt | Phase::LastBlank => self.on_verifying(now),
            Phase::RelayEcho(_) | Phase::RelayPrompt => self.on_starting_relay(now),
            Phase::Sealing { .. } => {}
            Phase::Gone => self.pending.clear(),
        }
        self.pending.drain(..self.pending.len().saturating_sub(MAX_PENDING_BYTES));
    }

    /// The channel has closed, or its link has.
    pub fn closed(&mut self, link_lost: bool) {
        if let Some(command) = self.command.as_mut().filter(|command| command.end.is_none()) {
            // With no menu to fall back to, this is how a command ends its own shell.
            let began = matches!(self.phase, Phase::Running) && (command.stream.saw_start_mark || !self.marks_starts);
            if self.setup.direct && !link_lost && began && command.script.may_end_shell {
                command.delivery = Delivery::Ran;
            } else if command.delivery == Delivery::Ran {
                command.delivery = Delivery::Unknown;
            }
        }
        self.abandon(if link_lost { End::LinkLost } else { End::ShellEnded(None) });
    }

    /// When [`Self::tick`] has something to do.
    pub fn deadline(&self) -> Option<Instant> {
        let command = self.command.as_ref()?;
        let (sudo, input) = (command.sudo.as_ref(), command.input.as_ref());
        let undecided = [
            command.timeout_at,
            command.quiet_until,
            self.withdraw_at(),
            sudo.and_then(SudoWatch::deadline),
            input.map(|input| input.deadline),
        ];
        undecided.into_iter().flatten().filter(|_| command.end.is_none()).chain(self.phase_deadline).min()
    }

    pub fn tick(&mut self, now: Instant) {
        let Some(command) = &self.command else { return };
        let due = |at: Option<Instant>| at.is_some_and(|at| at <= now);
        if due(self.phase_deadline) {
            self.on_phase_overdue(now);
        } else if command.end.is_some() {
        } else if due(command.quiet_until) {
            self.on_quiet(now);
        } else if due(command.timeout_at) {
            self.stop(StopCause::Timeout, now);
        } else if due(self.withdraw_at()) {
            self.stop(StopCause::Withdrawn, now);
        } else if due(command.input.as_ref().map(|input| input.deadline)) {
            self.give_up_input(false);
        } else {
            self.follow_sudo(now);
        }
    }

    fn withdraw_at(&self) -> Option<Instant> {
        let command = self.command.as_ref()?;
        let withdrawable = command.delivery == Delivery::NotSent || matches!(self.phase, Phase::Review);
        command.limits.submit_by.filter(|_| withdrawable)
    }

    fn enter(&mut self, phase: Phase, deadline: Option<Instant>) {
        if matches!(self.phase, Phase::Gone) {
            return;
        }
        self.phase = phase;
        self.phase_deadline = deadline;
        if let Some(command) = &mut self.command {
            command.quiet_until = None;
        }
    }

    /// Records the verdict, unless there is one already.
    fn decide(&mut self, end: End) {
        if let Some(command) = &mut self.command {
            command.end.get_or_insert(end);
        }
    }

    /// Consumes everything up to a fresh prompt, and gives its status and the bytes before it.
    fn take_prompt(&mut self) -> Option<(i32, Vec<u8>)> {
        let Scan::Found { start, end, marker: Marker::Prompt { number, status, charset, cwd } } =
            self.prompts.scan(&self.pending)
        else {
            return None;
        };
        self.prompts.accept(number);
        // A bastion that converts goes on doing so whatever the locale says.
        self.setup.charset = charset.filter(|_| !self.setup.converted).unwrap_or(self.setup.charset);
        // A command may have unset $PWD.
        if cwd.starts_with(b"/") {
            self.cwd = self.charset().decode(&cwd).into_owned();
        }
        let after = self.pending.split_off(end);
        let mut before = std::mem::replace(&mut self.pending, after);
        before.truncate(start);
        Some((status, before))
    }

    /// Call it only when no command is running, since a command could print the same text.
    fn shell_has_ended(&self) -> bool {
        (!self.setup.direct && filter::ends_with_menu_prompt(&self.pending).is_some())
            || matches!(self.prompts.scan(&self.pending), Scan::Found { marker: Marker::Ended { .. }, .. })
    }

    /// Gives the shell up.
    fn abandon(&mut self, end: End) {
        if matches!(self.phase, Phase::Sealing { .. }) && self.has_pending_errors() {
            self.command.iter_mut().for_each(|command| command.notes.push(Note::ErrorsIncomplete));
        }
        let cut_off = filter::cut_off(&self.pending).filter(|_| !self.setup.direct && end == End::ShellEnded(None));
        match self.phase {
            Phase::Gone => return,
            Phase::Running => {
                let mut rest = std::mem::take(&mut self.pending);
                if let Scan::Pending { undecided } = self.prompts.scan(&rest) {
                    rest.truncate(undecided);
                }
                self.emit_last_output(rest, true);
            }
            _ => {}
        }
        self.decide(cut_off.map_or(end, |cut_off| End::CutOff(cut_off.message)));
        self.finish(false);
    }

    fn finish(&mut self, mut shell_kept: bool) {
        self.give_up_input(true);
        if let Some(command) = self.command.as_mut().filter(|command| command.used_its_one_try())
            && !command.notes.contains(&Note::WrongPassword)
        {
            command.notes.push(Note::WrongPassword);
        }
        self.emit_last_errors(!shell_kept);
        if let Some(mut command) = self.command.take() {
            if let Some(blind) = self.blind_to(b"").filter(|_| shell_kept) {
                command.notes.push(Note::ShellReplaced(blind));
                shell_kept = false;
            }
            if command.leaving {
                shell_kept = false;
            } else {
                self.effects.push_back(Effect::Finished(Outcome {
                    end: match command.end {
                        Some(End::ShellEnded(Some(status))) if command.script.takes_input => End::Exited(status),
                        end => end.unwrap_or(End::Silent),
                    },
                    delivery: command.delivery,
                    cwd: self.cwd.clone(),
                    shell_kept,
                    interrupted: command.interrupted_at.is_some(),
                    notes: command.notes,
                }));
            }
        }
        self.idle_bytes = 0;
        self.enter(if shell_kept { Phase::Idle } else { Phase::Gone }, None);
        if !shell_kept {
            self.effects.push_back(Effect::Gone { at_menu: false });
        }
    }
}
