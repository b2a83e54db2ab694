//! Asking until the answer can be used. Piped answers get one try each, since the next line is for the next question.

use castellan_transport::asking::{Ask, Kind};
use castellan_transport::keychain::Keychain;
use secrecy::SecretString;

use super::Asked;
use crate::cli::question::{has_person, read_line};
use crate::cli::{login_question, note, serve};

pub struct Choice<'a, T> {
    value: T,
    word: &'a str,
    meaning: &'a str,
}

impl<'a, T> Choice<'a, T> {
    pub fn new(value: T, word: &'a str, meaning: &'a str) -> Self {
        Self { value, word, meaning }
    }
}

/// What to do about a check that failed.
#[derive(Clone, Copy, PartialEq)]
pub enum Next {
    AskAgain,
    KeepAnswers,
}

/// Catches Ctrl+C, so that a hidden answer gives the terminal its echo back.
pub async fn unless_interrupted<T>(work: impl Future<Output = Asked<T>>) -> Asked<T> {
    let terminated = serve::termination()?;
    tokio::select! {
        result = work => result,
        () = terminated => {
            note("");
            Err("interrupted".into())
        }
    }
}

/// `usual` is what Enter stands for, unless it is empty. No problem quotes the answer, which may be a stray password.
pub async fn ask<T>(label: &str, usual: &str, read: impl AsyncFn(&str) -> Result<T, String>) -> Asked<T> {
    let prompt = if usual.is_empty() { format!("{label}: ") } else { format!("{label} [{usual}]: ") };
    loop {
        let line = unless_interrupted(async { Ok(read_line(prompt.clone()).await?) }).await?;
        if line.is_none() || !has_person() {
            note("");
        }
        let line = line.ok_or("the input ended before the last question")?;
        // PowerShell starts what it pipes with a byte order mark.
        let line = line.trim_start_matches('\u{feff}');
        let answer = match if line.is_empty() { usual } else { line } {
            "" => Err("this needs an answer".to_owned()),
            answer if answer.contains(char::is_control) => Err("that holds a control character".to_owned()),
            answer => read(answer).await,
        };
        match answer {
            Ok(answer) => return Ok(answer),
            Err(problem) if has_person() => complain(&problem)?,
            Err(problem) => return Err(format!("{label}: {problem}").into()),
        }
    }
}

/// Tells a person, who is then asked again. Without one, it is an error.
pub fn complain(problem: &str) -> Asked<()> {
    if !has_person() {
        return Err(problem.into());
    }
    note(format_args!("  {problem}"));
    Ok(())
}

/// Takes a choice's number or its word. Without `usual`, Enter is no answer.
pub async fn choose<T: Copy + PartialEq>(question: &str, choices: &[Choice<'_, T>], usual: Option<T>) -> Asked<T> {
    note(format_args!("\n{question}"));
    let width = choices.iter().map(|choice| choice.word.len()).max().unwrap_or(0);
    for (Choice { word, meaning, .. }, number) in choices.iter().zip(1..) {
        note(format_args!("  {number}. {word:width$}  {meaning}"));
    }
    let usual = choices.iter().find(|choice| Some(choice.value) == usual).map_or("", |choice| choice.word);
    ask("Choice", usual, async |answer| {
        let word = answer.replace(['-', ' '], "_");
        let mut numbered = choices.iter().zip(1_usize..);
        let found =
            numbered.find(|(choice, number)| word.eq_ignore_ascii_case(choice.word) || answer.parse() == Ok(*number));
        found
            .map(|(choice, _)| choice.value)
            .ok_or_else(|| format!("give a number from 1 to {}, or its word", choices.len()))
    })
    .await
}

/// Not shown as it is typed. `None` for an empty line.
pub async fn password(whose: &str) -> Asked<Option<SecretString>> {
    loop {
        let ask = Ask::new(Kind::Password, whose);
        let password = unless_interrupted(async { Ok(login_question::read_answer(&ask).await?) }).await?;
        match password.as_ref().map(Keychain::check) {
            Some(Err(problem)) => complain(&problem.to_string())?,
            _ => return Ok(password),
        }
    }
}

pub async fn after_failed_check() -> Asked<Next> {
    if !has_person() {
        return Err("the check failed; correct the answers, or skip it with --no-check".into());
    }
    let choices = [
        Choice::new(Some(Next::AskAgain), "again", "go through these answers again, and check once more"),
        Choice::new(Some(Next::KeepAnswers), "keep", "keep them, and check later with `castellan doctor --connect`"),
        Choice::new(None, "quit", "stop, and write nothing"),
    ];
    Ok(choose("The check failed. What now?", &choices, Some(Some(Next::AskAgain))).await?.ok_or("the check failed")?)
}

pub fn words(answer: &str) -> impl Iterator<Item = &str> {
    answer.split([',', ' ']).map(|word| word.trim_matches(['\'', '"'])).filter(|word| !word.is_empty())
}
