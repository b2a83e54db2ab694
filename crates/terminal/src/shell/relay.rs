//! Standard error apart from standard output, on one terminal and without a file.
//!
//! Once for each shell, a relay is started at the far end of a pipe. Commands write their errors to that pipe, and the
//! relay passes them on to the terminal in frames, each in one write. After a command the shell sends a numbered seal
//! down the pipe, and says on the terminal that it has. When the seal arrives, so has all that came before it.

use memchr::memmem;

use super::dialect::Dialect;
use super::prompt::{Token, overlap};

/// Makes a command's standard error the pipe, and leaves its programs no other handle on it.
pub(super) const REDIRECT: &str = "2>&7 7>&-";
/// Run by the exit trap, where it seals the pipe for good. It then lingers, since sshd stops reading when the shell ends.
pub(super) const ON_EXIT: &str = "${_castellan_exit-}";
/// Leaves without that.
pub(super) const QUICK_EXIT: &str = " _castellan_exit=; exit";
/// The number of that last seal.
pub(super) const LAST_SEAL: u64 = 999_999_999_999;
const SEAL_DIGITS: usize = 12;

/// Follows a command. It keeps `$?`, and neither trips `set -e` nor shows under `set -x`.
pub(super) fn seal(number: u64) -> String {
    format!("{{ _ce {number} && :; }} 2>/dev/null")
}

/// Ends with status 0 and a seal if the relay could be started.
pub(super) fn setup_line(dialect: Dialect, token: Token, number: u64) -> String {
    let (zsh, pipe) = (if dialect == Dialect::Zsh { "emulate sh; " } else { "" }, open_pipe(dialect));
    // It outlives a hang-up, or a daemon that still holds the pipe would die of SIGPIPE. Perl is quick and passes on
    // half a line. If it is absent or killed the shell takes over, in pieces that every `printf` writes at once.
    format!(
        " _castellan_relay() {{ {zsh}trap '' HUP INT QUIT PIPE TSTP TTOU; set +eux; exec <&8 8<&- 7>&- 2>/dev/null; \
         true >/dev/tty && exec >/dev/tty; cd /; export LC_ALL=C; \
         perl -e 'syswrite STDOUT, \"\\036{token}<$b\\036{token}>\" while sysread STDIN, $b, 4000'; \
         _cq=????????; _cq=$_cq$_cq$_cq$_cq; _cq=$_cq$_cq$_cq$_cq; _cq=$_cq$_cq$_cq$_cq; \
         while IFS= read -r _cb; do while [ ${{#_cb}} -gt 512 ]; \
         do printf '\\036{token}<%.512s\\036{token}>' \"$_cb\"; _cb=${{_cb#$_cq}}; done; \
         printf '\\036{token}<%s\\036{token}/' \"$_cb\"; done; }}; \
         _ce() {{ _cr=$?; printf '\\037{token} %0{SEAL_DIGITS}d\\n' $1 >&7; printf '\\036{token}.'; return $_cr; }}; \
         _castellan_last() {{ [ -t 2 ] || exec 7>&2; _ce {LAST_SEAL}; trap '' HUP; sleep .3 2>&-; }}; \
         {pipe} && _castellan_exit=_castellan_last && _ce {number}"
    )
}

/// The relay is left an orphan, so that `wait` and `jobs` do not see it.
fn open_pipe(dialect: Dialect) -> &'static str {
    match dialect {
        Dialect::Bash | Dialect::Zsh | Dialect::Ksh => {
            "eval 'exec 7> >(exec 8<&0; _castellan_relay &)' && [ -p /dev/fd/7 ]"
        }
        // Here a here-document is a pipe, and Linux lets its other end be opened.
        Dialect::BusyBox | Dialect::Posix => {
            "eval \"$(printf 'command exec 8<<E\\nE')\" && [ -p /dev/fd/8 ] && command exec 7>/dev/fd/8 \
             && (_castellan_relay &) && exec 8<&-"
        }
    }
}

/// What one read held.
#[derive(Debug, Default, PartialEq, Eq)]
pub(super) struct Sorted {
    pub terminal: Vec<u8>,
    pub errors: Vec<u8>,
}

/// Takes the relay's frames out of a terminal's bytes.
#[derive(Debug)]
pub(super) struct Sorter {
    mark: memmem::Finder<'static>,
    seal: memmem::Finder<'static>,
    prompt: Vec<u8>,
    in_frame: bool,
    /// The start of what may be a mark, and of what may be a seal.
    held: Vec<u8>,
    held_errors: Vec<u8>,
    /// A Ctrl+C flushes the terminal, and may take the end of a frame with it. The prompt then ends the frame.
    pub flushed: bool,
    /// The shell has said that a seal is on its way.
    pub seal_sent: bool,
    /// The highest seal that has arrived.
    pub sealed: u64,
}

impl Sorter {
    pub fn new(token: Token) -> Self {
        Self {
            mark: memmem::Finder::new(&format!("\x1e{token}")).into_owned(),
            seal: memmem::Finder::new(&format!("\x1f{token} ")).into_owned(),
            prompt: token.opening().into_bytes(),
            in_frame: false,
            held: Vec::new(),
            held_errors: Vec::new(),
            flushed: false,
            seal_sent: false,
            sealed: 0,
        }
    }

    pub fn sort(&mut self, bytes: &[u8]) -> Sorted {
        let mut joined = std::mem::take(&mut self.held);
        let mut rest = bytes;
        if !joined.is_empty() {
            joined.extend_from_slice(bytes);
            rest = &joined;
        }
        let mut sorted = Sorted { terminal: Vec::new(), errors: std::mem::take(&mut self.held_errors) };
        let length = self.mark.needle().len();
        loop {
            let mark = self.mark.find(rest);
            let mut end = mark.unwrap_or(rest.len() - overlap(rest, self.mark.needle()));
            if self.in_frame && self.flushed {
                if let Some(prompt) = memmem::find(&rest[..end], &self.prompt) {
                    sorted.errors.extend_from_slice(&rest[..prompt]);
                    rest = &rest[prompt..];
                    self.in_frame = false;
                    continue;
                }
                end = end.min(mark.unwrap_or(rest.len() - overlap(rest, &self.prompt)));
            }
            let stream = if self.in_frame { &mut sorted.errors } else { &mut sorted.terminal };
            stream.extend_from_slice(&rest[..end]);
            let Some(&kind) = mark.and_then(|mark| rest.get(mark + length)) else {
                self.held = rest[end..].to_vec();
                break;
            };
            match kind {
                b'<' => self.in_frame = true,
                b'>' => self.in_frame = false,
                b'/' => {
                    sorted.errors.extend_from_slice(b"\r\n");
                    self.in_frame = false;
                }
                b'.' => self.seal_sent = true,
                _ => {}
            }
            rest = &rest[end + length + usize::from(b"<>/.".contains(&kind))..];
        }
        self.take_seals(&mut sorted.errors);
        sorted
    }

    fn take_seals(&mut self, errors: &mut Vec<u8>) {
        let length = self.seal.needle().len();
        let mut from = 0;
        while let Some(start) = self.seal.find(&errors[from..]).map(|start| from + start) {
            let after = &errors[start + length..];
            let line = &after[..after.len().min(SEAL_DIGITS + b"\r\r\r\n".len())];
            let Some(line_end) = memchr::memchr(b'\n', line) else {
                if line.len() == after.len() {
                    self.held_errors = errors.split_off(start);
                    return;
                }
                from = start + length;
                continue;
            };
            let number = str::from_utf8(&line[..line_end]).ok().and_then(|number| number.trim().parse().ok());
            self.sealed = self.sealed.max(number.unwrap_or(0));
            errors.drain(start..=start + length + line_end);
            from = start;
        }
        self.held_errors = errors.split_off(errors.len() - overlap(errors, self.seal.needle()));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `~` stands for the mark and `^` for the start of a seal.
    fn check(wire: &str, flushed: bool, terminal: &str, errors: &str, sealed: u64) {
        let wire = wire.replace('~', "\x1e000000000abc").replace('^', "\x1f000000000abc ");
        for size in 1..=wire.len() {
            let (mut sorter, mut all) = (Sorter { flushed, ..Sorter::new(Token::new(0xabc)) }, Sorted::default());
            for sorted in wire.as_bytes().chunks(size).map(|chunk| sorter.sort(chunk)) {
                all.terminal.extend(sorted.terminal);
                all.errors.extend(sorted.errors);
            }
            let expected = Sorted { terminal: terminal.into(), errors: errors.into() };
            assert_eq!((all, sorter.sealed), (expected, sealed), "in reads of {size}");
        }
    }

    #[test]
    fn frames_and_seals_are_found_however_the_reads_fall() {
        check("a\x1e~<b\r\n~>c~.$ ~<d^0000~>~<00000007\r\n~>", false, "a\x1ec$ ", "b\r\nd", 7);
        check("~<one~/out~<half^000000000002~/", false, "out", "one\r\nhalf", 2);
        check(
            "~<^not a seal, and far too long\r\n~>",
            false,
            "",
            "\x1f000000000abc not a seal, and far too long\r\n",
            0,
        );
    }

    #[test]
    fn a_prompt_ends_a_frame_only_after_a_flush() {
        check("~<cut\x1b]777;000000000abc 5 130", true, "\x1b]777;000000000abc 5 130", "cut", 0);
        check("~<\x1b]777;000000000abc 5~>", false, "", "\x1b]777;000000000abc 5", 0);
    }

    #[test]
    fn the_setup_line_fits_every_shell() {
        for dialect in [Dialect::Bash, Dialect::Zsh, Dialect::Ksh, Dialect::BusyBox, Dialect::Posix] {
            let length = setup_line(dialect, Token::new(u64::MAX), 1_000_000).len();
            assert!(length <= dialect.max_line_bytes(), "{dialect:?}: {length}");
        }
    }
}
