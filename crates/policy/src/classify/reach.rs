//! How a line could get at files, for the guard on Castellan's own. Only a READ line is known well enough to say.

use super::arg::{ANY, Arg, Spread, WILDCARDS};
use crate::words::Words;

/// Programs that open no file which their arguments or the working directory could choose.
const OPEN_NO_FILES: &[&str] =
    &["echo", "printf", "true", "false", ":", "sleep", "seq", "expr", "pwd", "id", "whoami", "uname", "uptime", "free"];
/// Programs that never match a pattern against file names, unless they are told to search a tree.
static TAKE_TEXT: Words =
    Words::new("grep egrep fgrep sed awk jq tr cut test [ pgrep mysql mariadb psql redis-cli systemctl");

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Reach {
    /// A wildcard may be matched against file names, by the shell or by a program.
    pub matches_names: bool,
    /// A relative path, or the working directory itself, may be opened.
    pub opens_files: bool,
}

impl Reach {
    pub const ANY: Self = Self { matches_names: true, opens_files: true };

    /// A word after the shell has expanded it.
    pub(super) fn note_word(&mut self, word: &Arg) {
        if word.glob || word.spread == Spread::Arbitrary {
            *self = Self::ANY;
        }
    }

    /// A later command may expand the variable without quotes.
    pub(super) fn note_assignment(&mut self, value: &Arg) {
        self.matches_names |= value.text.contains(WILDCARDS) || value.text.contains(ANY);
    }

    pub(super) fn note_command(&mut self, name: &str, args: &[Arg]) {
        let leaves = name == "cd" && args.iter().all(|arg| arg.text.starts_with(['/', '~']));
        if leaves || OPEN_NO_FILES.contains(&name) {
            return;
        }
        self.opens_files = true;
        let is_pattern = |arg: &Arg| arg.text.contains(WILDCARDS);
        let picks_files = |arg: &Arg| arg.text.starts_with("--inc") || arg.text.starts_with("--exc");
        self.matches_names |=
            args.iter().any(is_pattern) && (!TAKE_TEXT.list().contains(&name) || args.iter().any(picks_files));
    }
}
