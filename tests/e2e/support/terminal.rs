//! A person at a terminal.

use std::fs::File;
use std::io::{Read, Write};

use rustix::process::{Pid, Signal, kill_process};
use rustix::pty::{OpenptFlags, grantpt, openpt, ptsname, unlockpt};

use super::{Home, patiently};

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
    let (master, mut child) = start(home, arguments);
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
    let (mut master, mut child) = start(home, arguments);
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

fn start(home: &Home, arguments: &[&str]) -> (File, tokio::process::Child) {
    let master = openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY).unwrap();
    rustix::io::fcntl_setfd(&master, rustix::io::FdFlags::CLOEXEC).unwrap();
    grantpt(&master).and_then(|()| unlockpt(&master)).unwrap();
    let flags = rustix::fs::OFlags::RDWR | rustix::fs::OFlags::NOCTTY | rustix::fs::OFlags::CLOEXEC;
    let slave = rustix::fs::open(ptsname(&master, Vec::new()).unwrap(), flags, rustix::fs::Mode::empty()).unwrap();
    let end = || slave.try_clone().unwrap();
    let child = home.command(arguments).stdin(end()).stdout(end()).stderr(end()).spawn().unwrap();
    (File::from(master), child)
}
