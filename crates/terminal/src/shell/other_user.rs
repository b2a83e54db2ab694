//! Our own lines to the real `sudo` and `su`, and how their prompts are told from imitations.
//!
//! sudo is given a prompt with a fresh random word, through its environment, which other processes cannot read. Whoever
//! can already run code inside the shell itself, as a trap or a function that the command calls, can learn that word.

use std::time::Duration;

use super::dialect::{LOGIN_COLUMNS, SHELL_ROWS};
use super::needs::mentions;
use super::prompt::Token;

/// Only root can write to these.
const SYSTEM_DIRECTORIES: [&str; 4] = ["/run/wrappers/bin", "/usr/bin", "/bin", "/usr/local/bin"];
/// Words with which a command could read our function, or change what it calls.
const REVEALING: [&str; 16] = [
    "command",
    "function",
    "alias",
    "declare",
    "typeset",
    "functions",
    "type",
    "whence",
    "which",
    "history",
    "fc",
    "eval",
    "trap",
    "xtrace",
    "BASH_COMMAND",
    "_cu",
];
/// Follows the block, and comes before the next in case that was interrupted. ksh cannot unset a function that was
/// interrupted, so there it keeps its program.
pub(super) const FORGET_SUDO: &str =
    r#"[ -z "${_cu-}" ] || { unset -f sudo; [ "$(command -v sudo)" = sudo ] || _cu=; }"#;
/// At its prompt sudo takes Ctrl+C and exits with 1, so a script would go on. This runs beside sudo and reads its status.
/// It ends with that status, or by the signal, which makes the shell drop the rest of the script.
const PASS_ON_INTERRUPT: &str = "i=; trap i=130 INT; read s || read s; read e; s=${i:-${s:-1}}; trap - INT; \
                                 [ $s != 130 ] || kill -s INT $$; exit $s";
/// A subshell of bash acts on that signal only if the process that it reaps last has ended by it.
const END_SUBSHELL: &str = "[ $1 != 130 ] || /bin/sh -c 'kill -s INT $PPID $$'";
/// What sudo prints, in any language, when it allows one try and that was wrong.
pub(super) const ONE_WRONG_TRY: &str = "sudo: 1 ";

/// Between a password and its Enter behind a bastion. KoKo checks for a password prompt only if it reads Enter alone.
pub(super) const ENTER_PAUSE: Duration = Duration::from_millis(250);

/// The keys for a password, without its Enter. KoKo records no line that holds a control key, even where other output
/// has hidden the prompt from it. Ctrl+U erases nothing here, since the line is empty.
pub(super) fn password_keys(password: &[u8], behind_bastion: bool) -> Vec<u8> {
    behind_bastion.then_some(0x15).into_iter().chain(password.iter().copied()).collect()
}

/// The program that gives a shell of another user.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Method {
    #[default]
    Sudo,
    Su,
}

/// Whether `name` can be typed as a user's name without quoting.
pub fn is_user_name(name: &str) -> bool {
    (1..=64).contains(&name.len())
        && name.starts_with(|c: char| c.is_ascii_alphanumeric() || c == '_')
        && name.chars().all(|c| c.is_ascii_alphanumeric() || "._-@".contains(c))
}

/// Whether the shell itself may start a `sudo` for this command that asks on the terminal, and safely be answered.
pub fn may_ask_sudo(command: &str) -> bool {
    let after_sudo = command.split("sudo").skip(1);
    let mut options = after_sudo.flat_map(|rest| rest.split_whitespace().take_while(|word| word.starts_with('-')));
    let never_asks = |option: &str| match option.strip_prefix("--") {
        Some(long) => ["stdin", "askpass", "non-interactive"].contains(&long),
        None => option.contains(['S', 'A', 'n']),
    };
    let defines_it = command.split("sudo").skip(1).any(|rest| rest.trim_start().starts_with("()"));
    mentions(command, &["sudo"]) && !defines_it && !mentions(command, &REVEALING) && !options.any(never_asks)
}

/// How our prompt begins. The name of the user whose password is wanted follows, and then `: `. KoKo knows this form,
/// and leaves the answer out of its records.
pub(super) fn prompt_start(nonce: Token) -> String {
    format!("[sudo] password for {nonce}/")
}

/// Printed as each `sudo` starts, and as it ends.
pub(super) fn marks(nonce: Token) -> [String; 2] {
    ['<', '>'].map(|side| format!("\x1b]133;S;{nonce}{side}\x07"))
}

/// For one command, makes `sudo` a function that gives the real program our prompt. If the name already means anything
/// but the system's own program, it is left as it is, and its prompt is not answered.
pub(super) fn define_sudo(nonce: Token) -> String {
    let real = SYSTEM_DIRECTORIES.map(|directory| format!("{directory}/sudo")).join("|");
    let (prompt, mark) = (prompt_start(nonce), |side| format!("printf '\\033]133;S;{nonce}{side}\\a' >/dev/tty"));
    let interruptible = format!(
        "{{ {{ trap : INT; SUDO_PROMPT='{prompt}%p: ' \"$_cu\" \"$@\" >&3 3>&- && echo 0 || echo $?; }} | \
         /bin/sh -c '{PASS_ON_INTERRUPT}'; }} 3>&1"
    );
    format!(
        "{FORGET_SUDO}; _ci=${{_cu:-$(command -v sudo)}}; case $_ci in {real}) _cu=$_ci; sudo() {{ {}; \
         {interruptible} && set -- 0 || set -- $?; {}; {END_SUBSHELL}; return $1; }};; esac;",
        mark('<'),
        mark('>')
    )
}

/// Replaces the shell with one of `user`, so that a failure leaves none. `exec` runs no function, and with
/// `POSIXLY_CORRECT` bash lets none replace it.
pub(super) fn switch_line(method: Method, user: &str, nonce: Token) -> String {
    let start = match method {
        // An account without a login shell gets ours.
        Method::Sudo => format!(
            "export SUDO_PROMPT='{}%p: '; case $(getent passwd {user}) in */nologin|*/false) _cu=-Hs;; *) _cu=-i;; esac; \
             exec sudo -k $_cu -u {user}",
            prompt_start(nonce)
        ),
        Method::Su => format!("export LC_ALL=C; exec su - {user}"),
    };
    format!(
        " : castellan; POSIXLY_CORRECT=1 PATH={}:$PATH; stty sane rows {SHELL_ROWS} cols {LOGIN_COLUMNS}; unset COLUMNS; {start}; exit",
        SYSTEM_DIRECTORIES.join(":")
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_sudo_that_asks_on_the_terminal_and_cannot_see_our_prompt_is_answered() {
        for command in ["sudo systemctl restart shop", "cat a | sudo -u app tee b", "sudo ls -An", "sudo -H id"] {
            assert!(may_ask_sudo(command), "{command}");
        }
        for command in [
            "ls",
            "cat /etc/sudoers",
            "echo x | sudo -kS id",
            "sudo -n id",
            "declare -f sudo; sudo id",
            "command -V sudo",
            "sudo () { :; }",
        ] {
            assert!(!may_ask_sudo(command), "{command}");
        }
    }

    #[test]
    fn a_user_name_is_one_plain_word() {
        assert!(["root", "www-data", "a.b@corp", "_apt"].into_iter().all(is_user_name));
        assert!(!["", "-s", "a b", "a;b", "#0", "$USER", "é"].into_iter().any(is_user_name));
    }
}
