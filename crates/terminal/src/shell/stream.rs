//! Separates a running command's output from what the shell and the bastion add around it.

use std::sync::LazyLock;

use memchr::memmem;
use regex_automata::meta::Regex;

use super::prompt::{Token, overlap};
use super::screen::{Modes, Screen};
use super::setup::{START_MARK, Setup};
use crate::Charset;
use crate::koko::filter;

const TAIL_BYTES: usize = 1024;
/// More text than this, before the start mark or after the end mark, is not a hook's, and stays in the output.
const MAX_HOOK_BYTES: usize = 16 * 1024;
/// Further job notices stay in the output.
const MAX_NOTICES: usize = 20;
const SUDO_PROMPT: &[u8] = b"[sudo] password for ";
const CARETS: [&[u8]; 2] = [b"^C\r\n", b"^C\n"];
/// What KoKo may show once a shell has ended.
pub(super) const MENU_PROMPTS: [&[u8]; 4] = [b"[Host]> ", b"Asset> ", b"ID> ", b"Opt> "];
const FAREWELLS: [&[u8]; 4] = [b"exit\r\n", b"logout\r\n", b"exit\n", b"logout\n"];
/// How the prompts of sudo, su, doas, passwd, ssh, git, ldapsearch, mysql and psql begin.
const PASSWORD_PROMPTS: &str = "[sudo] |doas (|password:|password for |enter password|enter passphrase|enter ldap password|\
    current password|(current) |new password|username for |verification code|are you sure you want to continue connecting|\
    密码|口令|密碼|パスワード|암호|passwort|mot de passe|contraseña|senha|пароль";

static JOB_NOTICE: LazyLock<Option<Regex>> = LazyLock::new(|| {
    Regex::new(r"(?-u)^\[\d+\][ +\-\t]+(\d+[\r\n]|(\d+ +)?(?i:done|exit|terminated|killed|hangup)\b)").ok()
});

#[derive(Debug, Default)]
pub(super) struct Stream {
    /// The last bytes received, whether or not they were passed on.
    tail: Vec<u8>,
    pub modes: Modes,
    /// No bastion adds anything.
    pub direct: bool,
    pub saw_start_mark: bool,
    /// The terminal has yet to echo our Ctrl+C.
    pub caret_due: bool,
    /// The shell may say `exit` or `logout` as it ends.
    pub exit_text_due: bool,
    /// The shell may report on background jobs before its prompt.
    pub notices_due: bool,
    /// It may also announce a new one, as `[1] 4242`.
    pub launch_due: bool,
    /// The reports that were taken out of the output.
    pub notices: Vec<String>,
    mid_line: bool,
    charset: Charset,
    /// What comes before the start mark was printed by the host's hooks.
    start_due: bool,
    /// What follows this mark was printed by the host's hooks too. Empty for a shell without hooks.
    end_mark: Vec<u8>,
    /// The command's own block prints the mark, so a later one is the hook's.
    first_mark_counts: bool,
    /// How much text followed the mark.
    pub after_end: u64,
}

impl Stream {
    pub fn new(setup: &Setup, token: Token) -> Self {
        Self {
            direct: setup.direct,
            charset: setup.wire_charset(),
            start_due: setup.marks_starts,
            end_mark: if setup.dialect.has_hooks() { token.end_mark().into_bytes() } else { Vec::new() },
            first_mark_counts: setup.noisy_prompt,
            ..Self::default()
        }
    }

    /// For the same command's standard error.
    pub fn twin(&self) -> Self {
        let Self { direct, charset, exit_text_due, notices_due, launch_due, .. } = *self;
        Self { direct, charset, exit_text_due, notices_due, launch_due, ..Self::default() }
    }

    /// The shell has said that the command's output begins here.
    pub fn note_start(&mut self) {
        self.saw_start_mark = true;
        self.start_due = false;
    }

    pub fn observe(&mut self, bytes: &[u8]) {
        self.modes.feed(bytes);
        self.tail.extend_from_slice(&bytes[bytes.len().saturating_sub(TAIL_BYTES)..]);
        self.saw_start_mark = self.saw_start_mark
            || memmem::find(bytes, START_MARK).or_else(|| memmem::find(&self.tail, START_MARK)).is_some();
        self.tail.drain(..self.tail.len().saturating_sub(TAIL_BYTES));
    }

    /// Takes from `pending` what is certainly output. A marker may be starting at `undecided`.
    pub fn release(&mut self, pending: &mut Vec<u8>, undecided: usize) -> Vec<u8> {
        let undecided = undecided.saturating_sub(self.drop_preamble(pending));
        if self.start_due && pending.len() <= MAX_HOOK_BYTES {
            return Vec::new();
        }
        self.start_due = false;
        let before = &pending[..undecided];
        let undecided = self.find_end(before).unwrap_or_else(|| undecided - overlap(before, &self.end_mark));
        let certain = &pending[..undecided];
        let mut keep_from = if self.direct { undecided } else { undecided.min(possible_bastion_start(pending)) };
        if self.exit_text_due {
            let before_menu = &certain[..keep_from];
            keep_from -= FAREWELLS.iter().map(|word| overlap(before_menu, word)).max().unwrap_or(0);
        }
        if self.caret_due {
            keep_from =
                keep_from.min(undecided - CARETS.iter().map(|caret| overlap(certain, caret)).max().unwrap_or(0));
        }
        if self.notices_due {
            keep_from = keep_from.min(possible_notice_start(certain));
        }
        let kept = pending.split_off(keep_from);
        let mut output = std::mem::replace(pending, kept);
        self.drop_caret(&mut output);
        self.without_notices(output)
    }

    /// The last of the output.
    pub fn finish(&mut self, mut output: Vec<u8>, shell_ended: bool) -> Vec<u8> {
        self.drop_preamble(&mut output);
        let after_end = self.find_end(&output).map(|end| output.split_off(end).split_off(self.end_mark.len()));
        if shell_ended && !self.direct {
            output.truncate(filter::ends_with_menu_prompt(&output).unwrap_or(output.len()));
            output.truncate(filter::list_start(&output).unwrap_or(output.len()));
            output.truncate(filter::cut_off(&output).map_or(output.len(), |cut_off| cut_off.start));
        }
        if shell_ended {
            let farewell = FAREWELLS.iter().find(|word| self.exit_text_due && output.ends_with(word));
            output.truncate(output.len() - farewell.map_or(0, |word| word.len()));
        }
        if let Some(caret) = CARETS.iter().find(|caret| self.caret_due && output.ends_with(caret)) {
            output.truncate(output.len() - caret.len());
        } else {
            self.drop_caret(&mut output);
        }
        let output = self.without_notices(output);
        if let Some(rest) = after_end {
            self.mid_line = false;
            self.after_end = Screen::of(&self.without_notices(rest)).text().trim().len() as u64;
        }
        output
    }

    /// Gives how many bytes were dropped.
    fn drop_preamble(&mut self, pending: &mut Vec<u8>) -> usize {
        let Some(start) = self.start_due.then(|| memmem::find(pending, START_MARK)).flatten() else { return 0 };
        self.start_due = false;
        pending.drain(..start).len()
    }

    fn find_end(&self, bytes: &[u8]) -> Option<usize> {
        let recent = bytes.len().saturating_sub(MAX_HOOK_BYTES);
        let found = match self.first_mark_counts {
            _ if self.end_mark.is_empty() => None,
            true => memmem::find(&bytes[recent..], &self.end_mark),
            false => memmem::rfind(&bytes[recent..], &self.end_mark),
        };
        found.map(|at| recent + at)
    }

    fn without_notices(&mut self, output: Vec<u8>) -> Vec<u8> {
        let Some(notice) = self.notices_due.then(|| JOB_NOTICE.as_ref()).flatten() else { return output };
        let mut kept = Vec::with_capacity(output.len());
        for line in output.split_inclusive(|&byte| byte == b'\n') {
            let text = line.strip_prefix(START_MARK).unwrap_or(line);
            let whole = !self.mid_line && text.starts_with(b"[") && text.ends_with(b"\n") && text.len() <= TAIL_BYTES;
            let is_launch = text.trim_ascii_end().iter().all(|byte| b"[] \t0123456789".contains(byte));
            if whole && (self.launch_due || !is_launch) && self.notices.len() < MAX_NOTICES && notice.is_match(text) {
                self.notices.push(Screen::of(text).text().split_whitespace().collect::<Vec<_>>().join(" "));
            } else {
                kept.extend_from_slice(line);
            }
            self.mid_line = !text.ends_with(b"\n") && (self.mid_line || !text.is_empty());
        }
        kept
    }

    fn drop_caret(&mut self, output: &mut Vec<u8>) {
        if self.caret_due
            && let Some(at) = memmem::find(output, b"^C")
        {
            output.drain(at..at + 2);
            self.caret_due = false;
        }
    }

    pub fn ends_like_menu(&self) -> bool {
        !self.direct && filter::ends_with_menu_prompt(&self.tail).is_some()
    }

    pub fn cut_off(&self) -> Option<String> {
        filter::cut_off(&self.tail).map(|cut_off| cut_off.message)
    }

    /// Password prompts with other wording are not recognised, and run into the command's timeout.
    pub fn ends_like_password_prompt(&self) -> bool {
        let Some(row) = self.unfinished_row().filter(|row| row.ends_with([':', '：', '?'])) else { return false };
        row.ends_with("'s password:")
            || row.ends_with(") password:")
            || PASSWORD_PROMPTS.split('|').any(|prompt| row.starts_with(prompt))
    }

    /// `less` and `more` can wait for a key without leaving the normal screen.
    pub fn ends_like_pager(&self) -> bool {
        let Some(row) = self.unfinished_row() else { return false };
        let is_less = row.ends_with(':') || row.ends_with("(end)") || row.starts_with("lines ");
        (is_less && self.modes.wants_keys) || row.starts_with("--more--") || row.starts_with("press return to continue")
    }

    /// Its end, in lower case.
    fn unfinished_row(&self) -> Option<String> {
        let row = self.tail.rsplit(|byte| *byte == b'\n').next().filter(|row| !row.is_empty())?;
        Some(self.charset.decode(Screen::of(row).row()).trim_end().to_lowercase())
    }

    pub fn has_recent_line(&self, start: &str) -> bool {
        self.tail.split(|byte| *byte == b'\n').any(|line| Screen::of(line).row().starts_with(start.as_bytes()))
    }

    pub fn sudo_asked(&self) -> bool {
        memmem::find(&self.tail, SUDO_PROMPT).is_some()
    }
}

/// Where the bastion's menu prompt, its list or its cut-off message may be starting.
fn possible_bastion_start(bytes: &[u8]) -> usize {
    let starts = MENU_PROMPTS.into_iter().chain([filter::LIST_OPENING]);
    let menu = bytes.len() - starts.map(|start| overlap(bytes, start)).max().unwrap_or(0);
    let list = filter::list_start(bytes);
    let recent = list.unwrap_or(bytes.len()).saturating_sub(TAIL_BYTES);
    let menu = list.unwrap_or(menu);
    filter::cut_off(&bytes[recent..]).map_or(menu, |cut_off| menu.min(recent + cut_off.start))
}

/// Where the unfinished last line starts, if it may yet become a job notice.
fn possible_notice_start(bytes: &[u8]) -> usize {
    let line = &bytes[memchr::memrchr(b'\n', bytes).map_or(0, |end| end + 1)..];
    let text = line.strip_prefix(START_MARK).unwrap_or(line);
    let may_be_one = text.starts_with(b"[") && text.get(1).is_none_or(u8::is_ascii_digit) && text.len() <= TAIL_BYTES;
    bytes.len() - if may_be_one || START_MARK.starts_with(text) { text.len() } else { 0 }
}
