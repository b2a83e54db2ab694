//! What a host has answered so far, from which each probe works out its finding or its next commands.

use std::collections::HashMap;

use castellan_policy::quote;

use super::Fact;
use super::lines::MAX_COMMAND_BYTES;
use crate::text::{MASK, left_out, line, other_lines};
use crate::{Ran, Reason};

pub const NOT_FOUND: Option<i32> = Some(127);

#[derive(Debug)]
pub enum Finding {
    Known(Fact),
    /// True as far as it goes, and why it goes no further.
    Partial(Fact, Reason),
    /// The host has no such thing.
    Absent(String),
    Unknown(Reason),
}

impl Finding {
    pub fn with_gap(fact: Fact, gap: Option<Reason>) -> Self {
        match gap {
            Some(reason) => Self::Partial(fact, reason),
            None => Self::Known(fact),
        }
    }
}

/// The commands that a probe needs before it can say more.
pub struct Wanted(pub Vec<String>);

/// A finding, with the command that answered or else the one whose failure says most.
pub type Resolved = Result<(Ran, Finding), Wanted>;

/// By command. Probes that need the same command share one run of it.
#[derive(Default)]
pub struct Answers(HashMap<String, Ran>);

impl Answers {
    pub fn insert(&mut self, ran: Ran) {
        self.0.insert(ran.command.clone(), ran);
    }

    pub fn get(&self, command: &str) -> Result<&Ran, Wanted> {
        self.0.get(command).ok_or_else(|| Wanted(vec![command.to_owned()]))
    }

    /// Wants all that are missing at once, so that they travel together.
    pub fn all(&self, commands: &[impl AsRef<str>]) -> Result<Vec<&Ran>, Wanted> {
        let commands = commands.iter().map(AsRef::as_ref);
        let missing =
            Vec::from_iter(commands.clone().filter(|command| !self.0.contains_key(*command)).map(String::from));
        if missing.is_empty() { commands.map(|command| self.get(command)).collect() } else { Err(Wanted(missing)) }
    }

    pub fn each<const N: usize>(&self, commands: [&str; N]) -> Result<[&Ran; N], Wanted> {
        self.all(&commands)?.try_into().map_err(|_| Wanted(Vec::new()))
    }
}

pub fn unknown(ran: &Ran) -> Resolved {
    Ok((ran.clone(), Finding::Unknown(ran.complaint())))
}

pub fn found(ran: &Ran, fact: Fact, gap: Option<Reason>) -> Resolved {
    let cut =
        || ran.truncated.then(|| format!("the output of `{}` was cut{}", ran.command, left_out(ran.omitted_chars)));
    Ok((ran.clone(), Finding::with_gap(fact, cut().map(Reason::from).or(gap))))
}

/// The paths that a program such as `find` was not allowed to open.
pub fn denied_paths(output: &str) -> impl Iterator<Item = &str> {
    output.lines().filter_map(|row| {
        let start = row.strip_suffix(": Permission denied")?;
        Some(start[start.find('/')?..].trim_end_matches('\''))
    })
}

pub fn needs_root(paths: &[&str]) -> Option<Reason> {
    let more = if paths.len() > 1 { format!(" (+{} more)", paths.len() - 1) } else { String::new() };
    Some(Reason::new("needs root".to_owned(), &format!("{}{more} cannot be read", line(paths.first()?, 200))))
}

/// What went wrong in a walk over many files, apart from files that are missing or closed to this account.
/// `is_row` recognises the lines that were asked for.
pub fn walk_failure(ran: &Ran, is_row: impl Fn(&str) -> bool) -> Option<Reason> {
    if ran.interruption().is_some() || ran.exit_code == NOT_FOUND {
        return Some(ran.complaint());
    }
    let expected = [": Permission denied", ": No such file or directory", ": No such process"];
    let is_complaint = |row: &&str| !is_row(row) && !expected.iter().any(|end| row.ends_with(end));
    let complaints = Vec::from_iter(ran.output.lines().filter(is_complaint).filter(|_| ran.exit_code != Some(0)));
    let said = line(complaints.first()?, 200) + &other_lines(complaints.len());
    Some(Reason::new("some of it could not be read".to_owned(), &said))
}

/// Whether a path from a host can be typed back as one quoted word, and still means the same file.
pub fn is_typeable_path(path: &str) -> bool {
    let is_odd = |c: char| c.is_control() || matches!(c, '!' | '\u{fffd}');
    path.starts_with('/') && path.len() <= 255 && !path.contains(is_odd) && !path.contains(MASK) && !path.contains('\'')
}

/// `before PATH… after`, as often as it takes to name every path.
pub fn commands_over<'a>(before: &str, paths: impl IntoIterator<Item = &'a str>, after: &str) -> Vec<String> {
    let mut commands = Vec::<String>::new();
    for word in paths.into_iter().map(quote::if_needed) {
        match commands.last_mut().filter(|last| last.len() + word.len() + after.len() < MAX_COMMAND_BYTES) {
            Some(last) => last.extend([" ", &word]),
            None => commands.push(format!("{before} {word}")),
        }
    }
    commands.into_iter().map(|command| command + after).collect()
}
