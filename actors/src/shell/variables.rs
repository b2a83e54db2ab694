//! The variables that a shell's commands have set, which a restart loses.

use std::collections::BTreeSet;

/// Past this, further names are not remembered.
const MAX_NAMES: usize = 256;
const MAX_NAME_BYTES: usize = 64;

#[derive(Default)]
pub(super) struct Variables(BTreeSet<String>);

fn is_name_part(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}

fn assigned(command: &str) -> impl Iterator<Item = &str> {
    let names = command.match_indices('=').filter_map(|(at, _)| command[..at].rsplit(|c| !is_name_part(c)).next());
    names.filter(|name| (1..=MAX_NAME_BYTES).contains(&name.len()))
}

impl Variables {
    pub fn note(&mut self, command: &str) {
        let room = MAX_NAMES.saturating_sub(self.0.len());
        self.0.extend(assigned(command).take(room).map(str::to_owned));
    }

    /// One that an earlier command has set, and that `command` uses without setting it.
    pub fn needed_by<'a>(&self, command: &'a str) -> Option<&'a str> {
        let name_in = |rest: &'a str| rest.trim_start_matches('{').split(|c| !is_name_part(c)).next();
        let own: BTreeSet<&str> = assigned(command).collect();
        command.split('$').skip(1).filter_map(name_in).find(|name| self.0.contains(*name) && !own.contains(name))
    }
}
