//! Several commands on one line, with a marker after each that gives its exit status.
//!
//! The commands are typed as they are, so the gate and a bastion's filter read every one of them.

use std::hash::{BuildHasher, RandomState};

use crate::Ran;

/// BusyBox's editor cuts a longer line, and older bastions read no more of one.
pub const MAX_LINE_BYTES: usize = 1_000;
/// The longest command that still fits on a line together with its marker.
pub const MAX_COMMAND_BYTES: usize = 900;
/// Keeps each command's complaints between its markers, also where standard error has a way of its own.
const CLOSING: &str = "} 2>&1";

pub struct Line {
    pub commands: Vec<String>,
    pub text: String,
    /// How each marker starts. It is new for every line, so no file or name on the host can hold it.
    marker: String,
}

impl Line {
    /// Takes the first command, and as many of the following as fit. A single command gets no marker.
    pub fn of<'a>(wanted: impl IntoIterator<Item = &'a String>) -> Self {
        let marker = format!("p{:010}.", RandomState::new().hash_one(0) % 10_000_000_000);
        let (mut commands, mut text) = (Vec::<String>::new(), "{ ".to_owned());
        for command in wanted {
            let part = format!("{command}; echo {marker}{}.$?; ", commands.len());
            if !commands.is_empty() && text.len() + part.len() + CLOSING.len() > MAX_LINE_BYTES {
                break;
            }
            text.push_str(&part);
            commands.push(command.clone());
        }
        let text = if let [only] = &commands[..] { only.clone() } else { text + CLOSING };
        Self { commands, text, marker }
    }

    /// The results of the commands that are known to have ended, from the first on, and the output after them.
    /// The line's time is counted once, on its first command.
    pub fn split<'a>(&self, ran: &'a Ran) -> (Vec<Ran>, &'a str) {
        let (mut results, mut rest) = (Vec::new(), ran.output.as_str());
        for (index, command) in self.commands.iter().enumerate() {
            // A process list or a log can show the line as typed, where `$?` stands in place of the number.
            let marker = format!("{}{index}.", self.marker);
            let mut found = rest.match_indices(&marker).filter_map(|(at, _)| {
                let (status, after) = rest[at + marker.len()..].split_once('\n')?;
                Some((&rest[..at], status.parse::<u16>().ok()?, after))
            });
            // Of two markers for one command, one is an imitation.
            let (Some((output, status, after)), None) = (found.next(), found.next()) else { break };
            results.push(Ran {
                command: command.clone(),
                exit_code: Some(status.into()),
                output: output.to_owned(),
                duration_ms: if index == 0 { ran.duration_ms } else { 0 },
                span_ms: ran.span_ms,
                ..Ran::default()
            });
            rest = after;
        }
        (results, rest)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn split(line: &Line, output: &str) -> Vec<(i32, String)> {
        let ran = Ran { output: output.replace('@', &line.marker), ..Ran::default() };
        line.split(&ran).0.into_iter().map(|ran| (ran.exit_code.unwrap(), ran.output)).collect()
    }

    #[test]
    fn only_the_lines_own_markers_divide_its_output() {
        let commands = ["a", "b"].map(String::from);
        let (line, other) = (Line::of(&commands), Line::of(&commands));
        assert_eq!(split(&line, "no newline@0.3\n@1.0\n"), [(3, "no newline".into()), (0, String::new())]);
        let imitation = format!("{}0.0\n{}\n", other.marker, line.text);
        assert_eq!(split(&line, &format!("{imitation}@0.1\n")), [(1, imitation)]);
        assert_eq!(split(&line, "@0.0\nforged\n@0.1\n@1.0\n"), []);
    }
}
