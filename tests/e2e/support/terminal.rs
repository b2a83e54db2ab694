//! A person at a terminal.

use std::fs::File;
use std::io::{Read, Write};

use rustix::process::{Pid, Signal, kill_process};
use rustix::pty::{OpenptFlags, grantpt, openpt, ptsname, unlockpt};
use rustix::termios::{LocalModes, tcgetattr};
use tokio::process::{Child, Command};
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};

use super::{Home, PATIENCE, patiently};

/// Runs the command line on a terminal, typing one answer at each `prompt`. Gives its success and the screen.
pub async fn at_terminal(
    home: &Home,
    arguments: &[&str],
    prompt: &'static str,
    answers: &[impl ToString],
) -> (bool, String) {
    at_terminal_while(home, arguments, prompt, answers, async |_| {}).await
}

/// The same, and `meanwhile` is given the process.
pub async fn at_terminal_while(
    home: &Home,
    arguments: &[&str],
    prompt: &'static str,
    answers: &[impl ToString],
    meanwhile: impl AsyncFnOnce(Pid),
) -> (bool, String) {
    at_terminal_of(home.command(arguments), prompt, answers, meanwhile).await
}

/// The same for any program.
pub async fn at_terminal_of(
    command: Command,
    prompt: &'static str,
    answers: &[impl ToString],
    meanwhile: impl AsyncFnOnce(Pid),
) -> (bool, String) {
    let (master, mut child) = start(command);
    let answers: Vec<String> = answers.iter().map(ToString::to_string).collect();
    let person = tokio::task::spawn_blocking(move || {
        let (mut master, mut screen, mut given, mut buffer) = (master, String::new(), 0, [0; 4096]);
        while let Ok(length @ 1..) = master.read(&mut buffer) {
            screen.push_str(&String::from_utf8_lossy(&buffer[..length]));
            if screen.matches(prompt).count() > given {
                writeln!(master, "{}", answers[given]).unwrap();
                given += 1;
            }
        }
        assert_eq!(given, answers.len(), "{screen}");
        screen
    });
    meanwhile(Pid::from_raw(child.id().unwrap().cast_signed()).unwrap()).await;
    (patiently("the command line", child.wait()).await.unwrap().success(), person.await.unwrap())
}

/// Types a line whenever `reply` has one for the screen so far, and interrupts the process once the screen holds `last`.
pub async fn at_terminal_until(
    home: &Home,
    arguments: &[&str],
    mut reply: impl FnMut(&str) -> Option<&'static str> + Send + 'static,
    last: &'static str,
) -> (bool, String) {
    let (mut master, mut child) = start(home.command(arguments));
    let mut uninterrupted = Pid::from_raw(child.id().unwrap().cast_signed());
    let person = tokio::task::spawn_blocking(move || {
        let (mut bytes, mut buffer) = (Vec::new(), [0; 4096]);
        while let Ok(length @ 1..) = master.read(&mut buffer) {
            bytes.extend(&buffer[..length]);
            let screen = String::from_utf8_lossy(&bytes);
            if let Some(process) = uninterrupted.take_if(|_| screen.contains(last)) {
                kill_process(process, Signal::INT).unwrap();
            } else if let Some(line) = reply(&screen) {
                writeln!(master, "{line}").unwrap();
            }
        }
        String::from_utf8_lossy(&bytes).into_owned()
    });
    (patiently("the command line", child.wait()).await.unwrap().success(), person.await.unwrap())
}

/// Gives the terminal's other end.
fn start(mut command: Command) -> (File, Child) {
    let master = openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY).unwrap();
    rustix::io::fcntl_setfd(&master, rustix::io::FdFlags::CLOEXEC).unwrap();
    grantpt(&master).and_then(|()| unlockpt(&master)).unwrap();
    let flags = rustix::fs::OFlags::RDWR | rustix::fs::OFlags::NOCTTY | rustix::fs::OFlags::CLOEXEC;
    let slave = rustix::fs::open(ptsname(&master, Vec::new()).unwrap(), flags, rustix::fs::Mode::empty()).unwrap();
    let end = || slave.try_clone().unwrap();
    let child = command.stdin(end()).stdout(end()).stderr(end()).spawn().unwrap();
    (File::from(master), child)
}

/// For a dialogue whose questions differ.
pub struct Person {
    child: Child,
    keyboard: File,
    shown: UnboundedReceiver<Vec<u8>>,
    screen: Vec<u8>,
    /// How much of the screen has been waited for.
    read: usize,
}

impl Person {
    pub fn runs(home: &Home, arguments: &[&str]) -> Self {
        let ((keyboard, child), (show, shown)) = (start(home.command(arguments)), unbounded_channel());
        let (mut display, mut buffer) = (keyboard.try_clone().unwrap(), [0; 4096]);
        std::thread::spawn(move || {
            while let Ok(length @ 1..) = display.read(&mut buffer) {
                let _ = show.send(buffer[..length].to_vec());
            }
        });
        Self { child, keyboard, shown, screen: Vec::new(), read: 0 }
    }

    pub async fn wait_for(&mut self, words: &str) {
        loop {
            if let Some(start) = self.screen[self.read..].windows(words.len()).position(|part| part == words.as_bytes())
            {
                self.read += start + words.len();
                return;
            }
            match tokio::time::timeout(PATIENCE, self.shown.recv()).await {
                Ok(Some(more)) => self.screen.extend(more),
                _ => panic!("{words:?} did not follow:\n{}", String::from_utf8_lossy(&self.screen)),
            }
        }
    }

    pub async fn answer(&mut self, prompt: &str, answer: &str) {
        self.wait_for(prompt).await;
        writeln!(self.keyboard, "{answer}").unwrap();
    }

    /// The signal of Ctrl+C, since the terminal controls no process.
    pub fn interrupt(&self) {
        kill_process(Pid::from_raw(self.child.id().unwrap().cast_signed()).unwrap(), Signal::INT).unwrap();
    }

    pub fn sees_own_typing(&self) -> bool {
        tcgetattr(&self.keyboard).unwrap().local_modes.contains(LocalModes::ECHO)
    }

    /// Gives the command's success and the screen.
    pub async fn finish(mut self) -> (bool, String) {
        while let Some(more) = patiently("the command line", self.shown.recv()).await {
            self.screen.extend(more);
        }
        (self.child.wait().await.unwrap().success(), String::from_utf8_lossy(&self.screen).into_owned())
    }
}
