//! Asking the person at this terminal.

use std::io::{self, BufRead, IsTerminal, Read, Write};

use castellan_actors::{Dialog, Question};
use castellan_system::{blocking, keyboard};
use tokio::sync::mpsc;

use super::{paint, progress};

const MAX_ANSWER_BYTES: u64 = 4096;

pub fn has_person() -> bool {
    io::stdin().is_terminal() && io::stderr().is_terminal()
}

/// Nobody else can answer this process, so anything but a yes is a no.
async fn ask(question: String) -> io::Result<bool> {
    let line = read_line(format!("{question}\nApprove? [y]es or [n]o: ")).await?;
    Ok(line.and_then(|line| yes_or_no(&line)) == Some(true))
}

pub fn yes_or_no(word: &str) -> Option<bool> {
    match word.to_ascii_lowercase().as_str() {
        "y" | "yes" => Some(true),
        "n" | "no" => Some(false),
        _ => None,
    }
}

/// Trimmed. `None` at the end of the input.
pub async fn read_line(prompt: String) -> io::Result<Option<String>> {
    let asking = move || {
        keyboard::discard_typed();
        progress::erase();
        write!(io::stderr(), "{prompt}")?;
        let mut line = Vec::new();
        io::stdin().lock().take(MAX_ANSWER_BYTES).read_until(b'\n', &mut line)?;
        Ok((!line.is_empty()).then(|| String::from_utf8_lossy(&line).trim().to_owned()))
    };
    blocking::run(move |_| asking()).await
}

/// This terminal as a call's dialog, if a person is at it.
pub fn terminal_dialog() -> Option<Dialog> {
    if !has_person() {
        return None;
    }
    let (questions, mut asked) = mpsc::channel(1);
    tokio::spawn(async move {
        while let Some(Question { whole, answer, .. }) = asked.recv().await {
            if let Ok(approved) = ask(paint::for_stderr(&whole)).await {
                let _ = answer.send(approved);
            }
        }
    });
    Some(Dialog { questions, ends_request: false, is_terminal: true })
}
