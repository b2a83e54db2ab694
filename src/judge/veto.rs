//! Commands that a person must see, whatever the judge thinks of them.
//!
//! Only one simple command of literal words can pass. Blind spot: a wrapper that neither this list nor
//! the classifier knows is left to the judge.

use castellan_policy::{Classifier, Verdict};

/// Programs whose effect lies in their arguments or on another machine. Version suffixes are ignored.
const INDIRECT: &str = "sudo su doas pkexec runuser sg setpriv eval exec command builtin env xargs parallel nohup setsid \
    time timeout nice ionice chrt taskset stdbuf watch flock strace ltrace gdb chroot nsenter unshare systemd-run at batch \
    script screen tmux busybox toybox sh bash rbash zsh ksh mksh dash csh tcsh ash fish pwsh ssh sshpass scp sftp rsync \
    curl wget nc ncat netcat socat telnet ftp python pypy perl ruby node nodejs deno bun npx php lua tclsh expect awk gawk \
    mawk nawk sed";

/// Builtins that change how later commands run, and words that start a compound command.
const SHELL_WORDS: &str = ". source export unset set shopt setopt alias unalias declare typeset local readonly let read \
    mapfile readarray printf hash enable trap bind umask ulimit stty fc ! if for while until case select function coproc";

/// The only variables that may be set for a command: any other could choose what code it loads.
const HARMLESS_VARIABLES: &str =
    "LANG LANGUAGE LC_ALL LC_CTYPE LC_MESSAGES LC_NUMERIC LC_TIME TZ COLUMNS LINES NO_COLOR";

#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub(super) enum Veto {
    #[error("the command has syntax that hides what would run")]
    Opaque,
    #[error("the command has several lines or parts")]
    Chained,
    #[error("the command redirects its output")]
    Redirects,
    #[error("`{0}` runs other code or uses the network")]
    Indirect(&'static str),
    #[error("the command runs another command")]
    Wrapped,
    #[error("the command changes the shell or its environment")]
    ChangesShell,
    #[error("masking hid part of the command from the judge")]
    Masked,
}

/// `sent` is the text that the judge saw.
pub(super) fn find(command: &str, sent: &str, verdict: &Verdict) -> Option<Veto> {
    if verdict.rule_id.starts_with("syntax.") {
        return Some(Veto::Opaque);
    }
    let wraps = || Classifier::default().examine(command).commands > 1;
    check(command.trim(), sent.trim()).err().or_else(|| wraps().then_some(Veto::Wrapped))
}

fn check(command: &str, sent: &str) -> Result<(), Veto> {
    let words = literal_words(command)?;
    let is_harmless =
        |word: &&String| word.split_once('=').is_some_and(|(name, _)| listed(HARMLESS_VARIABLES, name).is_some());
    let assignments = words.iter().take_while(is_harmless).count();
    let program = words.get(assignments).ok_or(Veto::ChangesShell)?;
    if program.contains('=') || listed(SHELL_WORDS, program).is_some() {
        return Err(Veto::ChangesShell);
    }
    if program.contains(['*', '?', '[', '{']) {
        return Err(Veto::Opaque);
    }
    let name =
        program.rsplit('/').next().unwrap_or_default().trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
    if let Some(name) = listed(INDIRECT, name) {
        return Err(Veto::Indirect(name));
    }
    if masks_only_values(command, sent, program) { Ok(()) } else { Err(Veto::Masked) }
}

fn listed(list: &'static str, word: &str) -> Option<&'static str> {
    list.split_ascii_whitespace().find(|entry| *entry == word)
}

/// The words of one simple command, unquoted.
fn literal_words(command: &str) -> Result<Vec<String>, Veto> {
    if command.contains(|c: char| c.is_control() && c != '\t') {
        return Err(Veto::Chained);
    }
    let (mut words, mut word, mut quote) = (Vec::new(), None::<String>, None);
    let mut rest = command.chars();
    while let Some(c) = rest.next() {
        match (quote, c) {
            (Some(open), _) if c == open => quote = None,
            (Some('\''), _) => word.get_or_insert_default().push(c),
            (_, '\\') => word.get_or_insert_default().push(rest.next().ok_or(Veto::Opaque)?),
            // A comment could hold instructions to the judge, or hide a quote from this scan.
            (_, '$' | '`') | (None, '(' | ')' | '<' | '#') => return Err(Veto::Opaque),
            (None, '\'' | '"') => {
                word.get_or_insert_default();
                quote = Some(c);
            }
            (None, ';' | '&' | '|') => return Err(Veto::Chained),
            (None, '>') => {
                // Before the program, a redirection would be taken for it.
                let after =
                    discarded_output(rest.as_str()).filter(|_| words.iter().any(|word: &String| !word.contains('=')));
                rest = after.ok_or(Veto::Redirects)?.chars();
            }
            (None, ' ' | '\t') => words.extend(word.take()),
            _ => word.get_or_insert_default().push(c),
        }
    }
    words.extend(word);
    if quote.is_some() { Err(Veto::Opaque) } else { Ok(words) }
}

/// What follows a redirection's target, if that target is a standard stream or `/dev/null`.
fn discarded_output(after_arrow: &str) -> Option<&str> {
    let rest = ["&1", "&2", "/dev/null", " /dev/null"].iter().find_map(|target| after_arrow.strip_prefix(target))?;
    (rest.is_empty() || rest.starts_with(' ')).then_some(rest)
}

/// Whether the judge saw the program and every word, with at most a plain value masked inside some.
fn masks_only_values(command: &str, sent: &str, program: &str) -> bool {
    let is_plain = |word: &str| !word.contains([';', '&', '|', '$', '`', '(', ')', '<', '>', '\\']);
    let is_value = |word: &str| is_plain(word) && !word.replace(['\'', '"'], "").contains(program);
    command.split_whitespace().count() == sent.split_whitespace().count()
        && command.split_whitespace().zip(sent.split_whitespace()).all(|(word, seen)| word == seen || is_value(word))
        && (command == sent || sent.contains(program))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_one_literal_command_passes() {
        for command in ["shopctl status", "LANG=C /opt/shopctl 'a;b' \"c|d\" e\\&f", "shopctl ls 2>&1 >/dev/null"] {
            assert_eq!(check(command, command), Ok(()), "{command}");
        }
        for (veto, commands) in [
            (Veto::Chained, &["a; b", "a | b", "a &", "a\nb", "a\rb", "a 'x\ny'", "a '\\'; b", "a \"\\\"\"; b"][..]),
            (Veto::Opaque, &["a $(b)", "a \"`b`\"", "a $X", "a <(b)", "a 'b", "a # safe", "/bin/s? x", "{sh,x}"]),
            (Veto::Redirects, &["a > f", "a >>f", "a >/dev/nullx", "a >&1x", "2>/dev/null sudo a", "TZ=a >&2 sudo a"]),
            (Veto::ChangesShell, &["PATH=/tmp a", "LANG=C", "TZ=a LD_PRELOAD=x a", "export A=1", ". ./x", "! sudo a"]),
            (Veto::Indirect("sudo"), &["sudo a", "TZ='a b' sudo a", "\\sudo a", "s'ud'o a", "/usr/bin/sudo a"]),
            (Veto::Indirect("python"), &["python3 a.py", "python3.12 a.py"]),
        ] {
            for command in commands {
                assert_eq!(check(command, command), Err(veto), "{command}");
            }
        }
    }

    #[test]
    fn a_wrapper_cannot_carry_a_command_past_its_veto() {
        let veto = |command| find(command, command, &Classifier::default().classify(command));
        for command in ["docker exec web sudo shopctl", "pct exec 100 -- sh -c 'a; b'", "unbuffer env shopctl"] {
            assert_eq!(veto(command), Some(Veto::Wrapped), "{command}");
        }
        assert_eq!(veto("shopctl status"), None);
    }

    #[test]
    fn masking_may_hide_a_value_but_not_a_command() {
        assert_eq!(check("shopctl --token abc status 10.0.0.1", "shopctl --token ****** status <ip>"), Ok(()));
        for (command, sent) in [
            ("shopctl --token 'a purge all'", "shopctl --token ******"),
            ("shopctl --token='a;purge'", "shopctl --token=******"),
            ("./wipe.local now", "./<host> now"),
        ] {
            assert_eq!(check(command, sent), Err(Veto::Masked), "{command}");
        }
    }
}
