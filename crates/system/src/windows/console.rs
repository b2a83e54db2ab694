//! The console's keyboard.

use std::io::{self, Write};
use std::os::windows::io::AsRawHandle;

use windows_sys::Win32::System::Console::{
    CONSOLE_MODE, ENABLE_ECHO_INPUT, FlushConsoleInputBuffer, GetConsoleMode, SetConsoleMode,
};

use super::check;

pub fn discard_typed() {
    // SAFETY: a handle that is not a console's only makes the call fail.
    unsafe { FlushConsoleInputBuffer(io::stdin().as_raw_handle()) };
}

pub struct EchoOff(CONSOLE_MODE);

impl EchoOff {
    pub fn begin() -> io::Result<Self> {
        let (input, mut before) = (io::stdin().as_raw_handle(), 0);
        // SAFETY: a handle that is not a console's only makes the calls fail.
        unsafe {
            check(GetConsoleMode(input, &mut before))?;
            check(SetConsoleMode(input, before & !ENABLE_ECHO_INPUT))?;
        }
        discard_typed();
        Ok(Self(before))
    }
}

impl Drop for EchoOff {
    fn drop(&mut self) {
        discard_typed();
        // SAFETY: as above.
        unsafe { SetConsoleMode(io::stdin().as_raw_handle(), self.0) };
        // The Enter was not echoed either.
        let _ = writeln!(io::stderr());
    }
}
