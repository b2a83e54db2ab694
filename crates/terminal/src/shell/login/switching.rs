//! The start of a login that makes a verified shell one of another user: `sudo` or `su`, and its password.

use std::time::Duration;

use super::LoginError;
use crate::shell::other_user::{Method, ONE_WRONG_TRY, prompt_start};
use crate::shell::prompt::Token;
use crate::shell::screen::Screen;

/// Older PAM prints its prompt just before it turns the echo off.
pub(super) const ECHO_OFF_PAUSE: Duration = Duration::from_millis(50);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Password {
    NotAsked,
    Wanted,
    /// Its Enter is still to come.
    Typed,
    Submitted,
}

#[derive(Debug)]
pub(super) struct Switch {
    pub method: Method,
    pub user: String,
    pub nonce: Token,
    pub password: Password,
}

impl Switch {
    /// Whose password the real program asks for, if `screen`, which began with our line's Enter, ends at its prompt.
    pub fn asks_for(&self, screen: &Screen) -> Option<String> {
        let row = String::from_utf8_lossy(screen.row());
        match self.method {
            Method::Sudo => Some(row.split_once(&prompt_start(self.nonce))?.1.strip_suffix(": ")?.to_owned()),
            // Nothing that the other user controls runs before su's prompt, and su asks only once.
            Method::Su => {
                (self.password == Password::NotAsked && screen.text().trim() == "Password:").then(|| self.user.clone())
            }
        }
    }

    /// For a program that ended without giving a shell.
    pub fn failure(&self, screen: &Screen) -> LoginError {
        let text = screen.text();
        let was_wrong =
            text.lines().any(|line| line.starts_with(ONE_WRONG_TRY) || line == "su: Authentication failure");
        match self.password {
            Password::Submitted if was_wrong => LoginError::WrongPassword,
            _ => LoginError::NoOtherUser(self.method),
        }
    }
}
