//! The keyboard of the terminal on standard input.

use std::io;

#[cfg(unix)]
use self::unix as system;
#[cfg(windows)]
use crate::windows::console as system;

/// Keys pressed before a question was on the screen are no answer to it.
pub fn discard_typed() {
    system::discard_typed();
}

/// Keeps the terminal from echoing until the result is dropped. What is typed before is discarded, and so is what is
/// unread at the end, or half a secret would be left for the shell to show.
pub fn echo_off() -> io::Result<impl Send> {
    system::EchoOff::begin()
}

#[cfg(unix)]
mod unix {
    use std::io;

    use rustix::termios::{LocalModes, OptionalActions, QueueSelector, Termios, tcflush, tcgetattr, tcsetattr};

    pub fn discard_typed() {
        let _ = tcflush(io::stdin(), QueueSelector::IFlush);
    }

    pub struct EchoOff(Termios);

    impl EchoOff {
        pub fn begin() -> io::Result<Self> {
            let before = tcgetattr(io::stdin())?;
            let mut silent = before.clone();
            silent.local_modes = (silent.local_modes - LocalModes::ECHO) | LocalModes::ECHONL;
            tcsetattr(io::stdin(), OptionalActions::Flush, &silent)?;
            Ok(Self(before))
        }
    }

    impl Drop for EchoOff {
        fn drop(&mut self) {
            let _ = tcsetattr(io::stdin(), OptionalActions::Flush, &self.0);
        }
    }
}
