//! Putting a login's question to the person at this terminal.

use std::io::{self, BufRead, IsTerminal, Read, Write};

use castellan_system::text::decode_lossy;
use castellan_system::{blocking, keyboard};
use castellan_transport::asking::{AnswerError, Ask, Audience, Kind, OpenQuestion};
use secrecy::SecretString;
use tokio_util::task::AbortOnDropHandle;

use super::progress;
use super::question::has_person;
use crate::login;
use crate::server::Server;

/// Longer than any answer that a login accepts, so that an overlong answer is refused rather than cut.
const MAX_LINE_BYTES: u64 = 1536;

pub fn describe(ask: &Ask) -> String {
    let Ask { kind, subject, prompt, instructions, choices, again, already_used, .. } = ask;
    let said = if instructions.is_empty() { String::new() } else { format!("The server says: {instructions}\n") };
    let lead = match (already_used, again) {
        (true, _) => "That code has been used; wait for the next one. ",
        (false, true) => "The last answer did not work. ",
        (false, false) => "",
    };
    let prompt = if prompt.is_empty() { String::new() } else { format!(" ({prompt})") };
    let choices: String = choices.iter().zip(1..).map(|(name, number)| format!("\n  {number}. {name}")).collect();
    format!("{said}{lead}{subject} needs {}{prompt}{choices}", kind.noun())
}

/// One line of standard input, which is not echoed if it is a secret. `None` for no answer, or no to a review.
pub async fn read_answer(ask: &Ask) -> io::Result<Option<SecretString>> {
    let at_terminal = io::stdin().is_terminal();
    // The reading thread cannot be stopped, so it must not hold this.
    let _silence = (at_terminal && ask.kind.is_secret()).then(keyboard::echo_off).transpose()?;
    if at_terminal {
        let how = match ask.kind {
            Kind::LoginReview => "Ask the bastion's reviewers? [y/N]: ",
            kind if kind.is_secret() => "Answer (not shown): ",
            _ => "Answer: ",
        };
        progress::erase();
        write!(io::stderr(), "{}\n{how}", describe(ask))?;
    }
    let read = || {
        let mut line = String::new();
        io::stdin().lock().take(MAX_LINE_BYTES).read_line(&mut line).map(|_| line)
    };
    let line = blocking::run(move |_| read()).await?;
    let has_line = !line.is_empty();
    let line = decode_lossy(line.as_bytes());
    let line = line.trim_end_matches(['\r', '\n']);
    let is_given = match ask.kind {
        Kind::LoginReview => matches!(line.trim().to_ascii_lowercase().as_str(), "y" | "yes"),
        Kind::Other => has_line,
        _ => !line.is_empty(),
    };
    Ok(is_given.then(|| line.into()))
}

/// Answers this process's own logins from its terminal, until dropped. Without a terminal, they fail at once.
pub fn attend(server: &Server) -> Option<AbortOnDropHandle<()>> {
    let questions = server.questions().clone();
    let is_present = has_person();
    questions.set_audience(if is_present { Audience::Present } else { Audience::Nobody });
    let (server, mut changes) = (server.clone(), questions.changes());
    let attending = async move {
        let mut announced = Vec::new();
        loop {
            changes.mark_unchanged();
            match questions.list().into_iter().find(|question| !announced.contains(&question.id)) {
                Some(OpenQuestion { id, ask }) if ask.kind.is_a_wait() => {
                    let _ = writeln!(io::stderr(), "{}; Ctrl+C gives up", describe(&ask));
                    announced.push(id);
                }
                Some(OpenQuestion { id, ask }) => {
                    let answer = read_answer(&ask).await.ok().flatten();
                    if let Err(error @ AnswerError::Unfit(_)) = login::answer(&server, &id, answer).await {
                        let _ = writeln!(io::stderr(), "{error}");
                    }
                }
                None => {
                    let _ = changes.changed().await;
                }
            }
        }
    };
    is_present.then(|| AbortOnDropHandle::new(tokio::spawn(attending)))
}
