//! A command of any length in one write, for a shell that no bastion watches.
//!
//! Nothing waits for an echo. The command is sent twice, once readable and once as octal escapes, and the shell runs it
//! only if both decode to the same text. So a command that was cut, or that a line editor changed, does not run.
//! bash reads its input one byte at a time, so a long command has its checksum in place of the second copy.
//!
//! The readable copy holds no quote and no comment sign. A line that has lost its start is therefore either left
//! inside an open quote, or begins with a word that names no program.

use std::fmt::Write;

use crc::{CRC_32_CKSUM, Crc};

use super::dialect::Dialect;
use super::prompt::Token;

/// Below the 1,022 bytes that BusyBox's editor takes in one line.
const PIECE_BYTES: usize = 400;
/// From here on, starting `cksum` takes less time than reading a second copy.
const CHECKSUM_FROM_BYTES: usize = 256;
/// What the set-up prints where there is a `cksum`: its line for no input.
pub(super) const HAS_CHECKSUM: &[u8] = b"4294967295 0";
/// Goes before the command. The shell gets here only once it has parsed all of it.
const ANNOUNCE_START: &str = "{ _cp && :; } 2>/dev/null";
/// Goes after it. `eval` then ends with 0, so that it does not trip `set -e` where the command itself would not.
const KEEP_STATUS: &str = "{ _cv=$?; } 2>/dev/null";
/// A checksum begins with a digit, and a second copy never does.
const COMPARE: &str =
    r#"case $2 in [0-9]*) [ "$(\printf "$1" | command -p cksum)" = "$2" ];; *) [ "$_ca" = "$_cb" ];; esac"#;
/// How each typed line begins.
pub(super) const LINE_START: &str = "{ _ck ";
/// Forgets a command that was checked and then interrupted.
pub(super) const FORGET: &str = "_cc=";

/// What the shell says about a line.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Mark {
    /// It has arrived unchanged.
    Checked,
    /// The command has been parsed, and what follows is its output.
    Started,
    /// The line is over, and the command was not run.
    Skipped,
}

impl Mark {
    pub fn bytes(self, token: Token) -> Vec<u8> {
        format!("\x1b]133;B;{token}{}\x07", self as u8).into_bytes()
    }

    fn printed(self, token: Token) -> String {
        format!(r"\printf '\033]133;B;{token}{}\a'", self as u8)
    }
}

/// The shell functions that the lines call. Each keeps `$?`. Where there is a history, it gets the command alone.
pub(super) fn functions(dialect: Dialect, token: Token) -> String {
    let decode = match dialect {
        Dialect::Bash => r#"\printf -v _ca "$1"; \printf -v _cb "$2""#,
        _ => r#"_ca=$(\printf "$1") _cb=$(\printf "$2")"#,
    };
    let remember = match dialect {
        Dialect::Bash => r#"_cb=${_ca#*$'\n'}; \history -s -- "${_cb%$'\n'*}"; "#,
        Dialect::Zsh => r#"_cb=${_ca#*$'\n'}; \print -rs -- "${_cb%$'\n'*}"; "#,
        _ => "",
    };
    let [checked, started, skipped] = [Mark::Checked, Mark::Started, Mark::Skipped].map(|mark| mark.printed(token));
    // zsh would otherwise put `(eval)` before its messages.
    let options = if dialect == Dialect::Zsh { "setopt no_eval_lineno; " } else { "" };
    format!(
        "{options}command -p cksum </dev/null 2>&-; _ck() {{ _cr=$? _cc= _cv=n; {decode}; {COMPARE} && {{ {remember}_cc=$_ca; {checked}; }}; \
         _ca= _cb=; return $_cr; }}; _cp() {{ _cr=$? _cc= _cv=; {started}; return $_cr; }}; \
         _cx() {{ _ca=$?; case $_cv in n) {skipped};; ?*) _ca=$_cv;; esac; _cc= _cv=n; [ $# = 0 ] || _ce $1; return $_ca; }}"
    )
}

/// What the shell is to run. `opening` and `closing` have one line each, and hold the braces of a block.
pub(super) fn payload(opening: &str, command: &str, closing: &str) -> String {
    format!("{ANNOUNCE_START}; {opening}\n{command}\n{closing}; {KEEP_STATUS}")
}

/// All that is written, with its last line break. `seal` is the number of the relay's seal that follows the command.
pub(super) fn line(payload: &[u8], seal: Option<u64>, dialect: Dialect, has_checksum: bool) -> String {
    // Only these two let a function take the place of `eval`.
    let eval = if matches!(dialect, Dialect::Bash | Dialect::Zsh) { "builtin eval" } else { "eval" };
    let is_plain = |byte: u8| (b' '..=b'~').contains(&byte) && !br#"'"\#$`!%"#.contains(&byte);
    let readable = word(payload, is_plain);
    let proof = match has_checksum && payload.len() >= CHECKSUM_FROM_BYTES {
        true => format!("'{} {}'", checksum(payload), payload.len()),
        false => word(payload, |_| false),
    };
    let between = if payload.len() * 4 > PIECE_BYTES { " \\\n" } else { " " };
    let seal = seal.map(|number| format!(" {number}")).unwrap_or_default();
    format!(
        "{LINE_START}{readable}{between}{proof} && :; }} 2>/dev/null; {eval} \"$_cc\"; {{ _cx{seal} && :; }} 2>/dev/null\n"
    )
}

/// As POSIX defines `cksum`: over the text, and then over the bytes of its length that are needed, lowest first.
fn checksum(text: &[u8]) -> u32 {
    static CKSUM: Crc<u32> = Crc::<u32>::new(&CRC_32_CKSUM);
    let mut digest = CKSUM.digest();
    digest.update(text);
    let needed_bytes = (usize::BITS - text.len().leading_zeros()).div_ceil(8) as usize;
    digest.update(&text.len().to_le_bytes()[..needed_bytes]);
    digest.finalize()
}

/// A format for `printf` that gives `text`, as one word on lines of bounded length. `%s` prints nothing here.
fn word(text: &[u8], is_plain: impl Fn(u8) -> bool) -> String {
    let (mut word, mut line_start) = (String::from("'%s"), 0);
    for &byte in text {
        if word.len() - line_start >= PIECE_BYTES {
            word.push_str("%s'\\\n'%s");
            line_start = word.len();
        }
        if is_plain(byte) {
            word.push(byte.into());
        } else {
            let _ = write!(word, "\\{byte:03o}");
        }
    }
    word + "%s'"
}
