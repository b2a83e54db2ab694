//! Drives an interactive shell through a terminal, which a bastion may be watching.
//!
//! [`Login`] recognises the shell and installs a prompt that carries a random token, the exit status and the
//! directory. [`Framer`] then types one command at a time: the text alone, and a lone CR once its echo is back.
//! Both are fed bytes and the time, and answer with effects.

mod dialect;
mod echo;
mod framer;
mod login;
mod needs;
mod outcome;
mod prompt;
mod quoting;
mod relay;
mod screen;
mod script;
mod setup;
mod stream;

pub use dialect::{Dialect, LOGIN_COLUMNS, OWN_SHELL, SHELL_COLUMNS, SHELL_ROWS};
pub use framer::{Effect, Framer, RunLimits, Streams};
pub use login::{Greeting, Login, LoginEffect, LoginError};
pub use outcome::{BastionQuestion, Delivery, End, Merged, Note, Outcome, StopCause};
pub use prompt::Token;
pub use script::{Untypeable, change_directory, check_typeable};
pub use setup::Parts;
