//! Turns a command into the lines to type, or says why it cannot be typed.

use castellan_policy::quote;

use super::dialect::{Dialect, LOGIN_COLUMNS, SHELL_COLUMNS};
use super::needs::{self, Asks, Room, mentions};
use super::outcome::Merged;
use super::quoting::ends_in_the_open;
use super::relay;
use super::setup::{MARK_END, Part, RESTORE, Setup};
use crate::Unencodable;

const MAX_COMMAND_BYTES: usize = 64 * 1024;
const MAX_LINES: usize = 1_000;

/// A pager shows up to this many rows without waiting for a key.
const PAGER_ROWS: u16 = 30_000;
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

/// The set-up line that takes a fresh shell back to a directory.
pub fn change_directory(directory: &str) -> String {
    format!("cd -- {}", quote::always(directory))
}

#[derive(Debug, Default)]
pub(super) struct Script {
    /// Never empty. Nothing runs before the last one is submitted.
    pub lines: Vec<String>,
    /// The command as it was given.
    command: String,
    closing: Closing,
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
    then: Vec<&'static str>,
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
    pub fn new(command: &str, setup: &Setup) -> Result<Self, Untypeable> {
        let lines = typeable_lines(command, setup)?;
        let asks = needs::asks_for_password(command);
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
            closing: Closing::default(),
            may_end_shell: needs::may_end_shell(command),
            may_start_background: needs::may_start_background(command),
            may_change_locale: needs::may_change_locale(command),
            needs_terminal,
        };
        if !setup.single_lines_only {
            script.add_block(setup, asks, room);
        }
        Ok(script)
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
        modes.extend(asks.map(|_| " icanon"));
        modes.extend(
            room.map(|room| format!(" cols {}", if room == Room::Ordinary { LOGIN_COLUMNS } else { SHELL_COLUMNS })),
        );
        modes.extend((room == Some(Room::WideAndTall)).then(|| format!(" rows {PAGER_ROWS}")));
        let mut opening = vec!["{".to_owned()];
        // The prompt's counter is held still, so that a prompt printed by the command itself is recognised as stale.
        opening.extend((can_restore && mentions(command, &["PS1"])).then(|| "_cs=0;".to_owned()));
        opening.extend((can_restore && !modes.is_empty()).then(|| format!("stty{modes} <&1 2>&-")));

        let restores = can_restore && (opening.len() > 1 || needs::may_disturb_terminal(command));
        self.closing = Closing {
            without_input: asks.is_some() || (!setup.closes_input() && needs::plainly_reads_terminal(command)),
            needs_input: asks == Some(Asks::OnStandardInput),
            restores_streams: needs::may_redirect_shell(command),
            then: [restores.then_some(RESTORE), setup.noisy_prompt.then_some(MARK_END)].into_iter().flatten().collect(),
        };
        let closing = self.closing.text(None);
        if self.lines.len() > 1 || closing.len() > 1 {
            self.enclose(&opening.join(" "), &closing);
        }
    }

    /// Sends standard error to the relay, with the seal `number` after it. Most single lines stay single.
    ///
    /// Says whether the line will show that it was parsed: if it is unfinished, our `}` makes it a syntax error.
    pub fn divert_errors(&mut self, without_input: bool, number: u64, setup: &Setup) -> bool {
        self.closing.without_input |= without_input;
        let closing = format!("{}; {}", self.closing.text(Some(relay::REDIRECT)), relay::seal(number));
        let limit = setup.dialect.max_line_bytes();
        let mut shows_parse = false;
        match &mut self.lines[..] {
            // 64 bytes are more than the opening takes.
            [line] if takes_semicolon(line) && line.len() + closing.len() + 64 <= limit => {
                shows_parse = mentions(line, &OPENING);
                let opening = if shows_parse { format!("{}; {{", relay::PARSED) } else { "{".to_owned() };
                *line = format!("{opening} {line}; {closing}");
            }
            [_] => self.enclose("{", &closing),
            [.., last] => *last = closing,
            [] => {}
        }
        if let Some(first) = self.lines.first_mut().filter(|_| setup.dialect.has_hooks() && setup.keeps_history) {
            let remembered = format!("{}; {first}", relay::remember(&self.command));
            if remembered.len() <= limit {
                *first = remembered;
            }
        }
        shows_parse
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
    let lines: Vec<String> = command.trim_matches('\n').lines().map(str::to_owned).collect();
    if setup.single_lines_only && lines.len() > 1 { Err(Untypeable::SeveralLines) } else { Ok(lines) }
}

/// Whether `;` can follow on the same line. Quoting is ignored, since a false negative only adds a block.
fn takes_semicolon(line: &str) -> bool {
    let may_be_comment = |(at, _)| line[..at].chars().next_back().is_none_or(|c: char| " \t;&|()".contains(c));
    !line.trim_end().ends_with(['&', ';', '\\']) && !line.contains("<<") && !line.match_indices('#').any(may_be_comment)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lines(command: &str, dialect: Dialect) -> Vec<String> {
        Script::new(command, &Setup::new(dialect, false)).unwrap().lines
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
    fn diverting_errors_adds_no_line_to_a_plain_command() {
        let diverted = |command: &str| {
            let setup = Setup::new(Dialect::Bash, true);
            let mut script = Script::new(command, &setup).unwrap();
            script.divert_errors(false, 2, &setup);
            let lines = script.lines.join("\n").replace(&relay::seal(2), "SEAL");
            lines.strip_prefix(&format!("{}; ", relay::remember(command))).unwrap().to_owned()
        };
        assert_eq!(diverted("grep '^#' f"), "{ grep '^#' f; } 2>&7 7>&-; SEAL");
        assert_eq!(diverted("ls # all"), "{\nls # all\n} 2>&7 7>&-; SEAL");
        assert_eq!(diverted("stty sane"), "{\nstty sane\n} 2>&7 7>&-; _castellan; SEAL");
    }

    #[test]
    fn a_shell_without_a_history_is_given_the_command_once() {
        let setup = Setup { keeps_history: false, ..Setup::new(Dialect::Bash, true) };
        let mut script = Script::new("ls", &setup).unwrap();
        script.divert_errors(false, 2, &setup);
        assert_eq!(script.lines, [format!("{{ ls; }} 2>&7 7>&-; {}", relay::seal(2))]);
    }

    #[test]
    fn what_cannot_arrive_whole_is_refused() {
        let refusal = |command: &str, dialect| Script::new(command, &Setup::new(dialect, false)).unwrap_err();
        assert_eq!(refusal("ls\r", Dialect::Bash), Untypeable::Control { code: 13, position: 3 });
        assert_eq!(refusal(" \n# note", Dialect::Bash), Untypeable::Empty);
        assert_eq!(refusal("a\tb", Dialect::BusyBox), Untypeable::Tab);
        assert_eq!(refusal(&"a\n".repeat(1_001), Dialect::Bash), Untypeable::TooBig);
        assert!(matches!(refusal(&"x".repeat(8_000), Dialect::Posix), Untypeable::LineTooLong { line: 1, .. }));
    }
}
