//! The closed set of lines that prepare a shell.
//!
//! Only the prompt is essential. Every other part is independent, so that a bastion's filter or the host may refuse it.
//! A refused part is left out, and is never reworded to get past the filter.

use super::checked;
use super::dialect::{Dialect, SHELL_COLUMNS, SHELL_ROWS};
use super::prompt::Token;
use super::relay;
use crate::Charset;

/// The shell function that puts prompts and terminal modes back, and keeps `$?`.
pub(super) const RESTORE: &str = "_castellan";
/// The shell function that prints the mark after which nothing is the command's output.
pub(super) const MARK_END: &str = "_castellan_end";
/// Printed by bash and zsh once they have accepted a command and before they run it.
pub(super) const START_MARK: &[u8] = b"\x1b]133;C\x07";
/// Shows whether the bastion converts the host's character set: these two bytes are text in all but UTF-8.
pub(super) const CHARSET_PROBE: &str = r" printf 'castellan \260\241\n'";
pub(super) const CHARSET_PROBE_UNCONVERTED: &[u8] = b"castellan \xb0\xa1";

/// Commands read end-of-file instead of waiting. Only safe under a line editor, which sets its own modes.
const NO_INPUT: &str = "-icanon min 0 time 0";
const LOCALES: &str = "${LC_ALL-},${LC_CTYPE-},${LANG-}";

/// Displays as what the part is for.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::Display)]
pub(super) enum Part {
    #[strum(to_string = "keeping set-up lines out of the history")]
    History,
    #[strum(to_string = "commands that hold `!`")]
    NoHistoryExpansion,
    /// Only where no bastion is watching.
    #[strum(to_string = "commands in one write")]
    Checks,
    /// The essential one. It also reports who and where we are.
    #[strum(to_string = "the prompt")]
    Prompt,
    #[strum(to_string = "turning aliases off")]
    Aliases,
    #[strum(to_string = "turning pagers and colour off")]
    Environment,
    #[strum(to_string = "keeping the prompt from child shells")]
    PrivatePrompt,
    #[strum(to_string = "the status of a command that ends the shell")]
    ExitStatus,
    #[strum(to_string = "restoring a changed prompt")]
    Hooks,
    /// Last, because it uses what the others have defined.
    #[strum(to_string = "end-of-file for commands that read the terminal")]
    Terminal,
}

impl Part {
    /// What each line holds, unless something in it is refused.
    pub const LINES: [&[Self]; 2] = [
        &[Self::History, Self::NoHistoryExpansion, Self::Checks, Self::Prompt],
        &[Self::Aliases, Self::Environment, Self::PrivatePrompt, Self::ExitStatus, Self::Hooks, Self::Terminal],
    ];
}

/// A set of optional parts of the set-up.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Parts(u16);

impl Parts {
    pub(super) fn insert(&mut self, part: Part) {
        self.0 |= 1 << part as u8;
    }

    pub(super) fn contains(self, part: Part) -> bool {
        self.0 & (1 << part as u8) != 0
    }

    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    pub(super) fn purposes(self) -> String {
        let parts = Part::LINES.into_iter().flatten().filter(|part| self.contains(**part));
        parts.map(Part::to_string).collect::<Vec<_>>().join("; ")
    }
}

/// What a shell is, and what its set-up achieved.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Setup {
    pub dialect: Dialect,
    /// No bastion is watching.
    pub direct: bool,
    pub lacks: Parts,
    /// rbash or its like: no redirection to a file, and perhaps no `stty`.
    pub restricted: bool,
    /// `PS2` is read-only, so there is no telling when the shell wants a command's next line.
    pub single_lines_only: bool,
    /// A prompt hook that runs before ours prints something.
    pub noisy_prompt: bool,
    pub marks_starts: bool,
    /// The host has `cksum`.
    pub has_checksum: bool,
    /// The bastion has objected to the line with which `sudo` is answered.
    pub lacks_sudo_function: bool,
    /// What the host's locale declares now.
    pub charset: Charset,
    /// The bastion turns that into UTF-8 and back.
    pub converted: bool,
}

impl Setup {
    pub fn new(dialect: Dialect, direct: bool) -> Self {
        Self { dialect, direct, ..Self::default() }
    }

    pub fn has(&self, part: Part) -> bool {
        !self.lacks.contains(part)
    }

    /// The character set of the bytes that we send and receive.
    pub fn wire_charset(&self) -> Charset {
        if self.converted { Charset::default() } else { self.charset }
    }

    /// Whether commands, `read` included, get end-of-file from the terminal without a redirection.
    pub fn closes_input(&self) -> bool {
        self.dialect.has_hooks() && self.has(Part::Terminal) && self.has(Part::Hooks) && !self.restricted
    }

    /// Whether a command is sent in one write, which the shell [checks](checked).
    pub fn checks_commands(&self) -> bool {
        self.direct && !self.restricted
    }

    /// The line that makes the prompt count on from `number`.
    pub fn verification(&self, number: u64) -> String {
        if self.has(Part::Terminal) { format!(" {RESTORE} {number}") } else { format!(" _cn={number}") }
    }

    /// One line, which reports back to show that it ran. `None` if the parts have nothing to do in this shell.
    pub fn line(&self, parts: &[Part], token: Token) -> Option<String> {
        let texts: Vec<String> = parts.iter().filter_map(|part| self.text(*part, token)).collect();
        let report =
            if parts.contains(&Part::Prompt) { String::new() } else { format!("; echo \"[castellan-{token} ok]\"") };
        (!texts.is_empty()).then(|| format!(" {}{report}", texts.join("; ")))
    }

    fn text(&self, part: Part, token: Token) -> Option<String> {
        match part {
            Part::History => self.history(),
            Part::NoHistoryExpansion => match self.dialect {
                Dialect::Bash => Some("histchars=".to_owned()),
                Dialect::Zsh => Some("setopt no_bang_hist".to_owned()),
                _ => None,
            },
            Part::Checks => self.direct.then(|| checked::functions(self.dialect, token)),
            Part::Prompt => Some(self.prompt(token)),
            Part::Aliases => Some("unalias -a".to_owned()),
            Part::Environment => Some(self.environment()),
            Part::PrivatePrompt => match self.dialect {
                Dialect::Bash => None,
                Dialect::Zsh | Dialect::Ksh => Some("typeset +x PS1 PS2".to_owned()),
                Dialect::BusyBox | Dialect::Posix => Some("unset PS1 PS2; PS1=$_c1 PS2=$_c2".to_owned()),
            },
            Part::ExitStatus => Some(self.exit_status(token)),
            Part::Hooks => self.hooks(token),
            Part::Terminal => Some(self.terminal()),
        }
    }

    /// Our own lines start with a blank and hold our name. In bash `printf -v` leaves a read-only variable alone
    /// without ending the line. Before bash 5 its status does not show that.
    fn history(&self) -> Option<String> {
        match self.dialect {
            Dialect::Bash => {
                // An ignored entry takes the place of this very line. To a bastion's auditor that would look like tampering.
                let this_line =
                    if self.direct { "; [[ ${HISTIGNORE-} = *castellan* ]] && history -s ' castellan'" } else { "" };
                Some(format!("printf -v HISTIGNORE %s \"${{HISTIGNORE:+$HISTIGNORE:}} *castellan*\"{this_line}"))
            }
            Dialect::Zsh => Some(format!(
                "_castellan_skip() {{ emulate -L zsh; [[ $1 != (' '*castellan|'{}')* ]]; }}; zshaddhistory_functions+=(_castellan_skip)",
                checked::LINE_START
            )),
            _ => None,
        }
    }

    fn prompt(&self, token: Token) -> String {
        // zsh's and ksh's editors would change a command's echo.
        let (options, status_and_place) = match self.dialect {
            Dialect::Zsh => (
                "setopt no_zle no_correct no_correct_all no_notify no_prompt_cr no_prompt_sp prompt_subst \
                 prompt_percent interactive_comments rm_star_silent; RPS1= ",
                format!("%%? {LOCALES} %%/"),
            ),
            Dialect::Ksh => ("set +o emacs +o vi; ", format!("$? {LOCALES} $PWD")),
            Dialect::Bash | Dialect::BusyBox | Dialect::Posix => ("", format!("$? {LOCALES} $PWD")),
        };
        // The empty expansion keeps a printed `$PS2` from looking like the prompt itself. ksh would not expand it.
        let nothing = if self.dialect == Dialect::Ksh { "" } else { "${_cz-}" };
        let prompt_type = if self.dialect == Dialect::Zsh { ",${(t)PS1}" } else { "" };
        format!(
            "echo \"[castellan-{token} is $(uname -n),$(id -un),$-,${{HOSTNAME-${{HOST-}}}},${{USER-}}{prompt_type}]\"; \
             {options}_cn=0 _cs=1 _c2='castellan-{token}{nothing}> ' \
             _c1=$(printf '\\033]777;{token} $((_cn+=_cs)) {status_and_place}\\a\\ncastellan-{token}$ '); PS2=$_c2 PS1=$_c1"
        )
    }

    fn environment(&self) -> String {
        // In a multibyte locale ksh keeps its editor, which echoes a line twice if it comes right after the prompt.
        // So the shell alone moves to the C locale, and its children keep their character set through LANG.
        let first = match self.dialect {
            Dialect::Ksh => {
                "_cr=${LC_ALL:-${LC_CTYPE-}}; export LANG=${_cr:-${LANG-C}}; unset LC_ALL LC_CTYPE; LC_CTYPE=C; "
            }
            // bash keeps its prompts from child shells by the same word, so the two are refused together.
            Dialect::Bash => "export -n PS0 PS1 PS2; ",
            _ => "",
        };
        // Zero columns stop `ss` and `dnf` from padding every row to our width; editors and `ps` follow $COLUMNS.
        let width = if self.dialect == Dialect::BusyBox { "" } else { "; _cw=0" };
        format!(
            "{first}export PAGER=cat GIT_PAGER=cat MANPAGER=cat SYSTEMD_PAGER= AWS_PAGER= PSQL_PAGER=cat NO_COLOR=1 \
             SYSTEMD_COLORS=0 MANWIDTH=120 SUDO_PROMPT='[sudo] password for %p: ' COLUMNS{width}"
        )
    }

    fn exit_status(&self, token: Token) -> String {
        let last = if self.direct { relay::ON_EXIT } else { "sleep 0.1 2>&-" };
        let unless_taken = if self.dialect == Dialect::Bash { "[ -n \"$(trap -p 0)\" ] || " } else { "" };
        // A hang-up can find the output redirected, and the mark must not land in somebody's file.
        format!(
            "{unless_taken}trap '_cq=$?; if [ -t 1 ]; then printf \"\\033]777;{token} end %s\\a\\n\" $_cq; {last}; fi' 0"
        )
    }

    /// One hook runs before the host's own and marks the end of the output. Another runs after them, and puts our prompt
    /// back and both hooks in their places. With that one counting the prompts, even the shell's own expansion of `$PS1` is a stale copy.
    fn hooks(&self, token: Token) -> Option<String> {
        let end = format!("{MARK_END}() {{ _cq=$?; printf '\\033]133;D;{token}\\a'; return $_cq; }}");
        // zsh complains of a closed standard error, and a restricted shell may not open a file.
        let quiet = if self.restricted { "2>&-" } else { "2>/dev/null" };
        match self.dialect {
            // Where PS1 is read-only, the hook prints the prompt's first row itself.
            Dialect::Bash => Some(format!(
                "{end}; _castellan_hook() {{ _castellan_hooks; _cn=$((_cn+1)) _cs=0; printf -v PS2 %s \"$_c2\"; printf -v PS1 %s \"$_c1\"; \
                 [ \"$PS1\" = \"$_c1\" ] || printf '\\033]777;{token} %s %s\\a\\n' $_cn \"$_cq {LOCALES} $PWD\"; }}; \
                 _c3='{{ ${{_cn+{MARK_END}}} && :; }} >&2 2>&-'$'\\n' _c4=$'\\n''{{ ${{_cn+_castellan_hook}}; }} >&2 2>&-'; \
                 _castellan_hooks() {{ _cb=${{PROMPT_COMMAND-}}; [[ $_cb = \"$_c3\"*\"$_c4\" ]] || \
                 {{ _cb=${{_cb/\"$_c3\"}}; _cb=${{_cb/\"$_c4\"/$'\\n:'}}; printf -v PROMPT_COMMAND %s \"$_c3$_cb$_c4\" || return 0; }}; \
                 [[ ${{PROMPT_COMMAND[*]}} = *\"$_c4\" || $BASH_VERSINFO -lt 5 ]] || PROMPT_COMMAND+=(\"$_c4\"); }}; _castellan_hooks 2>&-; \
                 {{ printf -v PS1 %s \"$_c1\"; printf -v PS2 %s \"$_c2\"; }} 2>&-; \
                 [ \"$PS1\" = \"$_c1\" ] || echo \"[castellan-{token} locked PS1]\"; \
                 [ \"$PS2\" = \"$_c2\" ] || echo \"[castellan-{token} locked PS2]\""
            )),
            // Frameworks set options before every prompt, so our hook does too.
            Dialect::Zsh => Some(format!(
                "{end}; _castellan_first() {{ {{ {MARK_END} || :; }} {quiet}; }}; _cy=${{commands[stty]-:}}; \
                 _castellan_hook() {{ {{ _castellan_hooks; _cn=$((_cn+1)) _cs=0 PS1=$_c1 \
                 PS2=$_c2 RPS1=; setopt prompt_subst prompt_percent no_prompt_cr no_prompt_sp; $_cy echo icanon; }} {quiet}; }}; \
                 _castellan_start() {{ {{ _castellan_hooks; printf '\\033]133;C\\a'; $_cy {NO_INPUT}; }} {quiet}; }}; \
                 _castellan_hooks() {{ precmd_functions+=() preexec_functions+=(); \
                 precmd_functions=(_castellan_first ${{precmd_functions:#_castellan_*}} _castellan_hook) \
                 preexec_functions=(${{preexec_functions:#_castellan_*}} _castellan_start); }}; _c3=; _castellan_hooks"
            )),
            _ => None,
        }
    }

    fn terminal(&self) -> String {
        let (once, prompts, modes) = match self.dialect {
            // The editor is set each time, because readline forgets its settings for 8-bit text when the locale changes.
            // Passing through C keeps it from reading bytes as UTF-8 where the declared locale is not installed.
            Dialect::Bash => (
                "set -o emacs; shopt -s promptvars; shopt -u checkwinsize; _c0=${PS0-}'\\e]133;C\\a'; ",
                "{ printf -v PS0 %s \"$_c0\"; printf -v PS1 %s \"$_c1\"; printf -v PS2 %s \"$_c2\"; ${_c3+_castellan_hooks}; \
                 _cb=${LC_ALL-}; printf -v LC_ALL C; printf -v LC_ALL %s \"$_cb\"; \
                 for _cb in 'convert-meta off' 'input-meta on' 'output-meta on' 'enable-bracketed-paste off' \
                 'show-mode-in-prompt off' 'blink-matching-paren off' 'mark-modified-lines off'; do bind \"set $_cb\"; done; \
                 bind 'TAB: self-insert'; } 2>&-",
                NO_INPUT,
            ),
            Dialect::Zsh => ("", "PS1=$_c1 PS2=$_c2; ${_c3+_castellan_hooks}", ""),
            Dialect::BusyBox => ("", "PS1=$_c1 PS2=$_c2", NO_INPUT),
            Dialect::Ksh | Dialect::Posix => ("", "PS1=$_c1 PS2=$_c2", ""),
        };
        // Adding a CR to each line costs the kernel more than all else in a long output, and only a bastion needs it.
        let line_ends = if self.direct { "-opost" } else { "" };
        let stty =
            format!("stty sane -istrip {line_ends} {modes} rows {SHELL_ROWS} cols ${{_cw-{SHELL_COLUMNS}}} 2>&-");
        let forget = if self.direct { format!(" {}", checked::FORGET) } else { String::new() };
        // A mailbox that does not exist is never announced, and MAIL stays as it is for programs.
        format!(
            "{once}MAILPATH=/none; {RESTORE}() {{ _cr=$?; _cn=${{1-$_cn}} _cs=1{forget}; {prompts}; {}; COLUMNS={SHELL_COLUMNS}; \
             return $_cr; }}; {RESTORE}",
            stty.split_whitespace().collect::<Vec<_>>().join(" ")
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const DIALECTS: [Dialect; 5] = [Dialect::Bash, Dialect::Zsh, Dialect::Ksh, Dialect::BusyBox, Dialect::Posix];

    #[test]
    fn every_line_fits_its_shell() {
        for (dialect, parts) in DIALECTS.into_iter().flat_map(|dialect| Part::LINES.map(|parts| (dialect, parts))) {
            // ksh's editor, which may still be on while the line is typed, has BusyBox's limit.
            let limit = if dialect == Dialect::Ksh { 1_000 } else { dialect.max_line_bytes() };
            for direct in [false, true] {
                let line = Setup::new(dialect, direct).line(parts, Token::new(u64::MAX)).unwrap();
                assert!(line.len() <= limit, "{dialect:?}: {}", line.len());
            }
        }
    }

    #[test]
    fn the_essential_part_is_short_and_only_prints_and_assigns() {
        for dialect in DIALECTS {
            let line = Setup::new(dialect, false).line(&[Part::Prompt], Token::new(u64::MAX)).unwrap();
            assert!(line.len() < if dialect == Dialect::Zsh { 450 } else { 320 }, "{line}");
            for word in ["exec", "eval", "trap", "unset", "export", "history", ">/", "()"] {
                assert!(!line.contains(word), "{line}");
            }
        }
    }
}
