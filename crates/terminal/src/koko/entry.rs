//! Reads what KoKo prints between a row number and the asset's shell.

use super::asset::could_be_cut_from;
use super::table::Table;
use super::{Account, Failure, Question, texts};

pub(super) enum Choice {
    /// The ID of ssh, if it is offered.
    Protocol(Option<usize>),
    Account(Vec<Account>),
}

pub(super) fn choice(screen: &[String]) -> Result<Choice, String> {
    let table = Table::read(screen)?.ok_or("a choice has no table")?;
    match table.header.len() {
        2 => {
            let is_ssh = |row: &Vec<String>| row.last().is_some_and(|name| name.eq_ignore_ascii_case("ssh"));
            Ok(Choice::Protocol(table.rows.iter().position(is_ssh).map(|at| table.first_id + at)))
        }
        3 => {
            let rows = table.rows.into_iter().filter_map(|row| <[String; 3]>::try_from(row).ok());
            let account = |[id, name, username]: [String; 3]| Some(Account { index: id.parse().ok()?, name, username });
            Ok(Choice::Account(rows.map(account).collect::<Option<_>>().ok_or("an account has no number")?))
        }
        columns => Err(format!("a choice of account or protocol has {columns} columns")),
    }
}

/// The question that the unfinished `line` asks. Only a review's ending is translated, and it takes `y` in every language.
pub(super) fn question(line: &[u8]) -> Option<Question> {
    if line == b"username: " {
        Some(Question::Username)
    } else if ["(y/n):", "(s/n):", "(y/n) : "].iter().any(|end| line.ends_with(end.as_bytes())) || line == b"y/n: " {
        Some(Question::LoginReview)
    } else if line.ends_with(b"'s password: ") || line.eq_ignore_ascii_case(b"password: ") {
        Some(Question::Password { prompt: String::from_utf8_lossy(line).trim().to_owned() })
    } else {
        None
    }
}

/// The failure, if the unfinished `line` shows that the main menu is back.
pub(super) fn failure(screen: &[String], line: &[u8]) -> Option<Failure> {
    let before = texts::PROMPTS.iter().find_map(|prompt| line.strip_suffix(prompt.as_bytes()))?;
    let before = std::str::from_utf8(before).ok()?.trim();
    if !before.is_empty() {
        // Anything else could be an account's name in the middle of a dial that is going to succeed.
        return texts::UNTERMINATED_REFUSAL.matches(before).then(|| Failure::Refused { line: before.to_owned() });
    }
    Some(stated_failure(screen).unwrap_or_else(unexplained))
}

pub(super) fn unexplained() -> Failure {
    Failure::Refused { line: "the bastion returned to its menu without giving a reason".into() }
}

/// The reason that `screen` gives for an entry that is over, if it shows anything.
pub(super) fn stated_failure(screen: &[String]) -> Option<Failure> {
    let dial_error = screen.iter().find_map(|line| Some((line, line.split_once(" error: ")?.1)));
    // v5 has no fixed word for it: the line after `Connecting to account@address` is `Connection failed: reason`.
    let has_dialled = screen.iter().any(|line| line.contains('@'));
    let last_error = screen.last().filter(|_| has_dialled).and_then(|line| Some((line, line.split_once(": ")?.1)));
    match (dial_error.or(last_error), screen.last()) {
        (Some((line, reason)), _) if texts::NETWORK_FAILURE.occurs_in(reason) => {
            Some(Failure::Unreachable { line: line.trim().to_owned() })
        }
        (Some((line, _)), _) | (None, Some(line)) => Some(Failure::Refused { line: line.trim().to_owned() }),
        (None, None) => None,
    }
}

/// Whether a window title announces a session. KoKo also sets one when the channel closes.
pub(super) fn is_session_title(title: &str) -> bool {
    title.starts_with("k8s+") || title.split_once("://").is_some_and(|(_, login)| login.contains('@'))
}

/// The user name and address in a session's title, which must be an ssh session on `expected`.
pub(super) fn login(title: &str, expected: &str) -> Result<(String, String), Failure> {
    // An asset with one protocol is entered without a question, whichever that is.
    let login = title.strip_prefix("ssh://").and_then(|login| login.rsplit_once('@'));
    let (username, address) = login.ok_or(Failure::NoSshProtocol)?;
    if address.trim() == expected || could_be_cut_from(expected, address) {
        Ok((username.to_owned(), address.to_owned()))
    } else {
        Err(Failure::WrongAddress { expected: expected.to_owned(), actual: address.to_owned() })
    }
}
