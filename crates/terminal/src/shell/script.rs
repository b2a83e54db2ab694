//! Turns a command into the lines to type, or says why it cannot be typed.

use castellan_policy::quote;

use super::checked;
use super::dialect::{Dialect, LOGIN_COLUMNS, SHELL_COLUMNS};
use super::needs::{self, Asks, Room, mentions};
use super::other_user::{FORGET_SUDO, define_sudo};
use super::outcome::Merged;
use super::prompt::Token;
use super::quoting::ends_in_the_open;
use super::relay;
use super::setup::{MARK_END, Part, RESTORE, Setup};
use crate::Unencodable;

const MAX_COMMAND_BYTES: usize = 64 * 1024;
const MAX_LINES: usize = 1_000;

/// A pager shows up to this many rows without waiting for a key.
const PAGER_ROWS: u16 = 30_000;
/// Where a block holds nothing but a subshell, dash and ash put the block's redirections in place of the subshell's own.
/// This command prevents that, and keeps `$?`.
const SECOND_COMMAND: &str = "(exit $?) && :;";
/// Words that open a construct which the checks before typing do not follow to its end.
const OPENING: [&str; 6] = ["if", "for", "while", "until", "case", "select"];

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Untypeable {
    #[error("the command is empty, or only a comment")]
    Empty,
    #[error(
        "the command holds the control character U+{code:04X} at character {position}; only line feed and tab can be typed"
    )]
    Control { code: u32, position: usize },
    #[error("the command is over the limit of {MAX_COMMAND_BYTES} bytes or {MAX_LINES} lines")]
    TooBig,
    #[error("line {line} is {bytes} bytes long, and {shell} would cut it after {limit}; split it over several lines")]
    LineTooLong { line: usize, bytes: usize, limit: usize, shell: Dialect },
    #[error("the command holds a tab, which BusyBox ash takes for completion; write it as \"$(printf '\\t')\"")]
    Tab,
    #[error("{0}")]
    Charset(#[from] Unencodable),
    #[error("the host has made PS2 read-only, so only a command of one line can be typed")]
    SeveralLines,
    #[error("the bastion's filter kept history expansion on, which would change a `!` or a leading `^`")]
    HistoryExpansion,
}

/// The checks that hold on every shell, so that they can be made before any is entered.
pub fn check_typeable(command: &str) -> Result<(), Untypeable> {
    if command.len() > MAX_COMMAND_BYTES || command.lines().count() > MAX_LINES {
        return Err(Untypeable::TooBig);
    }
    let control = command.chars().enumerate().find(|(_, c)| c.is_control() && !matches!(c, '\n' | '\t'));
    if let Some((index, c)) = control {
        return Err(Untypeable::Control { code: c.into(), position: index + 1 });
    }
    if command.lines().map(str::trim).all(|line| line.is_empty() || line.starts_with('#')) {
        return Err(Untypeable::Empty);
    }
    Ok(())
}

/// The set-up line that takes a shell to a directory. Only a leading `~` has a meaning.
pub fn change_directory(directory: &str) -> String {
    match directory.strip_prefix("~/").or((directory == "~").then_some("")) {
        Some(below_home) => format!("cd -- ~/{}", quote::always(below_home)),
        None => format!("cd -- {}", quote::always(directory)),
    }
}

#[derive(Debug, Default)]
pub(super) struct Script {
    /// Never empty. Nothing runs before the last one is submitted.
    pub lines: Vec<String>,
    /// The command as it was given.
    command: String,
    /// The first line of its block, if it gets one.
    opening: String,
    closing: Closing,
    /// It reads the terminal, and the shell ends with it, so that no line meant for it can reach the shell.
    pub takes_input: bool,
    /// The word in the prompt of its `sudo`, if that is to be answered.
    pub sudo: Option<Token>,
    pub may_end_shell: bool,
    pub may_start_background: bool,
    pub may_change_locale: bool,
    /// Why its standard error must stay the terminal.
    pub needs_terminal: Option<Merged>,
}

/// What follows the `}` of a block.
#[derive(Debug, Default)]
struct Closing {
    without_input: bool,
    /// Standard input must stay the terminal, whatever the caller wants.
    needs_input: bool,
    /// A block that redirects both streams has the shell put them back afterwards, whatever `exec` did inside.
    restores_streams: bool,
    then: Vec<String>,
}

impl Closing {
    fn text(&self, errors: Option<&str>) -> String {
        let input = (self.without_input && !self.needs_input).then_some("</dev/null");
        let (output, merged) = if self.restores_streams { (Some(">&2"), Some("2>&1")) } else { (None, None) };
        let brace: Vec<&str> = [Some("}"), input, output, errors.or(merged)].into_iter().flatten().collect();
        self.then.iter().fold(brace.join(" "), |text, command| format!("{text}; {command}"))
    }
}

impl Script {
    pub fn new(command: &str, setup: &Setup, takes_input: bool, sudo: Option<Token>) -> Result<Self, Untypeable> {
        let lines = typeable_lines(command, setup)?;
        let takes_block = setup.checks_commands() || !setup.single_lines_only;
        let sudo = sudo.filter(|_| takes_block && !setup.restricted && !setup.lacks_sudo_function);
        let takes_input = takes_input && takes_block;
        let asks = needs::asks_for_password(command).or(sudo.map(|_| Asks::OnTheTerminal));
        let room = needs::room(command, setup.has(Part::Environment));
        let needs_terminal = if setup.dialect == Dialect::Ksh {
            Some(Merged::Ksh)
        } else if setup.restricted {
            Some(Merged::NoRelay)
        } else if needs::replaces_shell(command) {
            Some(Merged::ReplacesShell)
        } else if room == Some(Room::WideAndTall) {
            Some(Merged::Pager)
        } else {
            (mentions(command, &["nohup"]) && !command.contains("2>") && !command.contains("&>"))
                .then_some(Merged::Nohup)
        };
        let mut script = Self {
            lines,
            command: command.to_owned(),
            opening: String::new(),
            closing: Closing::default(),
            takes_input,
            sudo,
            may_end_shell: takes_input || needs::may_end_shell(command),
            may_start_background: needs::may_start_background(command),
            may_change_locale: needs::may_change_locale(command),
            needs_terminal,
        };
        if takes_block {
            script.add_block(setup, asks, room);
        }
        Ok(script)
    }

    pub fn without_sudo_function(&self, setup: &Setup) -> Option<Self> {
        Self::new(&self.command, setup, self.takes_input, None).ok()
    }

    /// A line of our own that ends the shell.
    pub fn exit(line: &str) -> Self {
        Self { lines: vec![line.to_owned()], may_end_shell: true, ..Self::default() }
    }

    /// Puts the command between `{` and `}` if it has several lines, or needs anything done before or after it.
    fn add_block(&mut self, setup: &Setup, asks: Option<Asks>, room: Option<Room>) {
        let (command, can_restore) = (&self.command, setup.has(Part::Terminal));
        let mut modes = String::new();
        // With the terminal waiting, a password prompt can be stopped before the program has tried anything.
        modes.extend((asks.is_some() || self.takes_input).then_some(" icanon"));
        modes.extend(self.takes_input.then_some(" min 1"));
        modes.extend(
            room.map(|room| format!(" cols {}", if room == Room::Ordinary { LOGIN_COLUMNS } else { SHELL_COLUMNS })),
        );
        modes.extend((room == Some(Room::WideAndTall)).then(|| format!(" rows {PAGER_ROWS}")));
        let mut opening = vec!["{".to_owned()];
        // The prompt's counter is held still, so that a prompt printed by the command itself is recognised as stale.
        opening.extend((can_restore && mentions(command, &["PS1"])).then(|| "_cs=0;".to_owned()));
        opening.extend(self.sudo.map(define_sudo));
        // Programs then draw nothing, and ask the terminal no questions.
        opening.extend(self.takes_input.then(|| "export TERM=dumb;".to_owned()));
        opening.extend((can_restore && !modes.is_empty()).then(|| format!("stty{modes} <&1 2>&-")));

        let restores = can_restore && (opening.len() > 1 || needs::may_disturb_terminal(command));
        if matches!(setup.dialect, Dialect::Posix | Dialect::BusyBox) && needs::may_be_one_subshell(command) {
            opening.insert(1, SECOND_COMMAND.to_owned());
        }
        let then = match self.takes_input {
            true => [Some("exit".to_owned()), None, None],
            false => [
                self.sudo.map(|_| format!("{{ _cr=$?; {FORGET_SUDO}; (exit $_cr) && :; }} 2>/dev/null")),
                restores.then(|| RESTORE.to_owned()),
                setup.noisy_prompt.then(|| MARK_END.to_owned()),
            ],
        };
        self.closing = Closing {
            without_input: asks.is_some() || (!setup.closes_input() && needs::plainly_reads_terminal(command)),
            needs_input: self.takes_input || asks == Some(Asks::OnStandardInput),
            restores_streams: needs::may_redirect_shell(command),
            then: then.into_iter().flatten().collect(),
        };
        self.opening = opening.join(" ");
        let closing = self.closing.text(None);
        if !setup.checks_commands() && (self.lines.len() > 1 || closing.len() > 1) {
            self.enclose(&self.opening.clone(), &closing);
        }
    }

    /// The one write for a shell that checks its commands. `errors` sends standard error to the relay, with the seal of
    /// that number after it, and says whether input is closed.
    pub fn checked_line(&mut self, errors: Option<(u64, bool)>, setup: &Setup) -> String {
        self.closing.without_input |= errors.is_some_and(|(_, without_input)| without_input);
        let closing = self.closing.text(errors.map(|_| relay::REDIRECT));
        let payload = checked::payload(&self.opening, self.command.trim_matches('\n'), &closing);
        checked::line(
            &setup.wire_charset().encode(&payload),
            errors.map(|(seal, _)| seal),
            setup.dialect,
            setup.has_checksum,
        )
    }

    /// Whether a syntax error in it may well mean that it is unfinished.
    pub fn is_compound(&self) -> bool {
        self.lines.len() > 1 || mentions(&self.command, &OPENING)
    }

    /// Puts the lines into a block.
    pub fn enclose(&mut self, opening: &str, closing: &str) {
        self.lines.insert(0, opening.to_owned());
        self.lines.push(closing.to_owned());
    }

    /// Whether the command stays the same with an empty line after its first `count` lines.
    pub fn takes_empty_line(&self, count: usize) -> bool {
        count + 1 >= self.lines.len() || ends_in_the_open(&self.lines[..count].join("\n"))
    }

    /// Whether the first `count` lines could have closed our block early, and so run.
    pub fn may_close_block(&self, count: usize) -> bool {
        self.lines.iter().take(count).skip(1).any(|line| line.contains('}'))
    }
}

/// The command's own lines, if this shell can be given each of them whole.
fn typeable_lines(command: &str, setup: &Setup) -> Result<Vec<String>, Untypeable> {
    check_typeable(command)?;
    setup.charset.check(command)?;
    let lines: Vec<String> = command.trim_matches('\n').lines().map(str::to_owned).collect();
    if setup.checks_commands() {
        return Ok(lines);
    }
    if setup.dialect == Dialect::BusyBox && command.contains('\t') {
        return Err(Untypeable::Tab);
    }
    if !setup.has(Part::NoHistoryExpansion)
        && (command.contains('!') || command.lines().any(|line| line.starts_with('^')))
    {
        return Err(Untypeable::HistoryExpansion);
    }
    let limit = setup.dialect.max_line_bytes();
    let lengths = command.lines().map(|line| setup.charset.encode(line).len());
    if let Some((index, bytes)) = lengths.enumerate().find(|(_, bytes)| *bytes > limit) {
        return Err(Untypeable::LineTooLong { line: index + 1, bytes, limit, shell: setup.dialect });
    }
    if setup.single_lines_only && lines.len() > 1 { Err(Untypeable::SeveralLines) } else { Ok(lines) }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lines(command: &str, dialect: Dialect) -> Vec<String> {
        Script::new(command, &Setup::new(dialect, false), false, None).unwrap().lines
    }

    #[test]
    fn commands_are_typed_verbatim_and_blocks_only_where_needed() {
        assert_eq!(lines("ls  -l # c\n", Dialect::Bash), ["ls  -l # c"]);
        assert_eq!(lines("a\n\nb", Dialect::Bash), ["{", "a", "", "b", "}"]);
        assert_eq!(lines("stty -echo", Dialect::Bash), ["{", "stty -echo", "}; _castellan"]);
        assert_eq!(lines("exec >log", Dialect::Bash), ["{", "exec >log", "} >&2 2>&1"]);
        assert_eq!(lines("su app -c id", Dialect::Bash), ["{ stty icanon <&1 2>&-", "su app -c id", "}; _castellan"]);
        assert_eq!(lines("cat", Dialect::Bash), ["cat"]);
        assert_eq!(lines("cat", Dialect::Posix), ["{", "cat", "} </dev/null"]);
        assert_eq!(lines("ls | cat; cat f", Dialect::Posix), ["ls | cat; cat f"]);
    }

    #[test]
    fn what_cannot_arrive_whole_is_refused() {
        let refusal =
            |command: &str, dialect| Script::new(command, &Setup::new(dialect, false), false, None).unwrap_err();
        assert_eq!(refusal("ls\r", Dialect::Bash), Untypeable::Control { code: 13, position: 3 });
        assert_eq!(refusal(" \n# note", Dialect::Bash), Untypeable::Empty);
        assert_eq!(refusal("a\tb", Dialect::BusyBox), Untypeable::Tab);
        assert_eq!(refusal(&"a\n".repeat(1_001), Dialect::Bash), Untypeable::TooBig);
        assert!(matches!(refusal(&"x".repeat(8_000), Dialect::Posix), Untypeable::LineTooLong { line: 1, .. }));
    }
}
