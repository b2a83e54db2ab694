//! Why a login gives no usable shell, and what a person can do about it.

use crate::koko::Blind;
use crate::shell::other_user::Method;

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum LoginError {
    #[error("the shell ended before it could be used")]
    ShellEnded,
    #[error("the bastion's command filter refused a line that Castellan cannot do without: {reason}")]
    SetupRefused { reason: String, line: String },
    #[error("the login shell is not a POSIX shell, and none could be started from it")]
    NoPosixShell,
    #[error(
        "what looked like a prompt is not a POSIX shell's: it is another command line, or a question, and has had one `echo` line"
    )]
    NoAnswer,
    #[error("the shell did not report its hostname, user and directory")]
    NoIdentity,
    #[error("it asks for a password or some other answer, which Castellan never types")]
    AsksForInput,
    #[error("the login stopped at something that is not a shell's prompt, so nothing was typed")]
    UnknownPrompt,
    #[error("the login starts tmux, screen or another full-screen program, and nothing is ever typed into one")]
    Multiplexer,
    #[error("the terminal does not echo what is typed, so no command could be checked")]
    NoEcho,
    #[error(
        "the host keeps its own prompt, through a read-only PS1 or PROMPT_COMMAND, so the end of a command cannot be seen"
    )]
    PromptLocked,
    #[error("the login's own output is the trouble: {0}")]
    BlindsBastion(Blind),
    #[error("the password was not accepted")]
    WrongPassword,
    #[error("{0} gave no shell of that user")]
    NoOtherUser(Method),
}

impl LoginError {
    pub fn cure(&self) -> String {
        match self {
            Self::ShellEnded => "read what the login printed, in `detail`, and tell the user",
            Self::SetupRefused { line, .. } => {
                return format!("ask the bastion's administrator to allow this line: {}", line.trim_start());
            }
            Self::NoPosixShell => "ask for an account whose shell is bash, zsh, ksh, dash or BusyBox ash",
            Self::NoAnswer => "show the user `detail`; the account needs a login that ends at a POSIX shell without asking",
            Self::NoIdentity => {
                "the user should check that `uname -n` and `id -un` work there, and that ~/.inputrc binds no printable key"
            }
            Self::AsksForInput => {
                "the user must log in by hand and settle it; a question asked at every login has to be left out of this \
                 account's start-up files"
            }
            Self::UnknownPrompt => {
                "if `detail` shows a question, the user must settle it by hand; if it shows the prompt, end PS1 with `$ `"
            }
            Self::Multiplexer => {
                "the user should start it by hand and not from this account's start-up files; if the administrator \
                 requires it, ask for another account"
            }
            Self::NoEcho => "the user should remove `stty -echo`, or a like setting, from the start-up files",
            Self::PromptLocked => {
                "ask the host's administrator to leave PS1 to this account, or PROMPT_COMMAND writable; a read-only \
                 PROMPT_COMMAND that only logs is no obstacle"
            }
            Self::WrongPassword => "tell the user; nothing more is tried with it",
            Self::NoOtherUser(_) => {
                "read `detail`. Where sudoers allows only single commands, leave `as` out and start the command with sudo"
            }
            Self::BlindsBastion(_) => "remove the binary data from the login's banner, start-up files or directory name",
        }
        .to_owned()
    }
}
