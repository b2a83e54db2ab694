//! A simulated host's shell, behind a terminal that echoes keys and gathers them into lines.

mod builtins;
mod expand;
pub(crate) mod pattern;
pub(crate) mod run;
mod syntax;

use self::run::{Buffer, Run, Shell, Stop, Streams};
use self::syntax::SyntaxError;
use crate::Shop;

/// Twice the longest command that Castellan types.
const MAX_COMMAND_BYTES: usize = 128 * 1024;
const INTERRUPT: u8 = 0x03;

/// One login on one host.
pub struct Terminal {
    host: usize,
    shell: Shell,
    /// The lines of a command that is not finished yet, with the line that is being typed.
    typed: Vec<u8>,
    has_ended: bool,
}

impl Terminal {
    /// `host` is an index into [`HOSTS`](crate::HOSTS).
    pub fn log_in(host: usize, user: &str) -> Self {
        Self { host, shell: Shell::login(host, user), typed: Vec::new(), has_ended: false }
    }

    pub fn first_prompt(&self) -> &str {
        self.shell.variables.get("PS1").map_or("", String::as_str)
    }

    pub fn has_ended(&self) -> bool {
        self.has_ended
    }

    /// Takes a key, and adds its echo to `screen`. True if it ends a line, and [`Self::enter`] must be called.
    pub fn press(&mut self, key: u8, screen: &mut Vec<u8>) -> bool {
        match key {
            b'\r' | b'\n' => self.typed.push(b'\n'),
            INTERRUPT => {
                screen.extend(b"^C");
                (self.typed, self.shell.status) = (Vec::new(), 130);
            }
            // A key that finds no room is not echoed, and Castellan sends no Enter for a line whose echo is cut.
            _ if self.typed.len() >= MAX_COMMAND_BYTES => return false,
            _ => {
                screen.push(key);
                self.typed.push(key);
                return false;
            }
        }
        true
    }

    /// Runs what has been typed, if it is a whole command. Gives its output and the next prompt. `now` is in seconds
    /// since 1970.
    pub fn enter(&mut self, shop: &mut Shop, now: i64) -> Vec<u8> {
        let screen = Buffer::new(vec![b'\n'].into());
        self.run(shop, now, &screen);
        screen.take().split(|byte| *byte == b'\n').collect::<Vec<_>>().join(&b"\r\n"[..])
    }

    fn run(&mut self, shop: &mut Shop, now: i64, screen: &Buffer) {
        let (command, streams) = (String::from_utf8_lossy(&self.typed).into_owned(), Streams::to(screen));
        let is_unfinished = syntax::script(&command).is_err_and(|error| error == SyntaxError::Unfinished);
        if is_unfinished && command.len() < MAX_COMMAND_BYTES {
            return self.prompt("PS2", shop, now, screen);
        }
        self.typed.clear();
        match Run::new(shop, self.host, now, &mut self.shell).script(&command, &streams) {
            Ok(_) if command.trim().is_empty() => {}
            Ok(status) | Err(Stop::Return(status)) => self.shell.status = status,
            Err(Stop::Break | Stop::Continue) => {}
            Err(Stop::Login(user)) => self.shell = Shell::login(self.host, &user),
            Err(Stop::Error(message)) => {
                screen.borrow_mut().extend(format!("sh: {message}\n").bytes());
                self.shell.status = 2;
            }
            Err(Stop::Exit(status)) => {
                (self.shell.status, self.has_ended) = (status, true);
                let last = std::mem::take(&mut self.shell.on_exit);
                let _ = Run::new(shop, self.host, now, &mut self.shell).script(&last, &streams);
                return;
            }
        }
        self.prompt("PS1", shop, now, screen);
    }

    fn prompt(&mut self, variable: &str, shop: &mut Shop, now: i64, screen: &Buffer) {
        let mut run = Run::new(shop, self.host, now, &mut self.shell);
        let word = syntax::prompt(&run.parameter(variable).unwrap_or_default()).unwrap_or_default();
        let prompt = run.whole(&word, &Streams::to(screen)).unwrap_or_default();
        screen.borrow_mut().extend(pattern::text(&prompt).bytes());
    }
}
