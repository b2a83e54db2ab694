//! Drives an interactive shell through a terminal, which a bastion may be watching.
//!
//! [`Login`] recognises the shell and installs a prompt that carries a random token, the exit status and the
//! directory. [`Framer`] then types one command at a time. Behind a bastion that is the text alone, and a lone CR once
//! its echo is back; elsewhere it is one write that the shell checks. Both are fed bytes and the time, and give effects.

mod checked;
mod dialect;
mod echo;
mod framer;
mod login;
mod needs;
mod other_user;
mod outcome;
mod prompt;
mod quoting;
mod relay;
mod screen;
mod script;
mod setup;
mod stream;

pub use dialect::{Dialect, LOGIN_COLUMNS, OWN_SHELL, SHELL_COLUMNS, SHELL_ROWS};
pub use framer::{Effect, Framer, InputError, RunLimits, Streams, check_input};
pub use login::{Greeting, Login, LoginEffect, LoginError};
pub use other_user::{Method, is_user_name, may_ask_sudo};
pub use outcome::{BastionQuestion, Delivery, End, Merged, Note, Outcome, StopCause};
pub use prompt::Token;
pub use script::{Untypeable, change_directory, check_typeable};
pub use setup::Parts;
