//! Whether a command names Castellan's own program, configuration or data.
//!
//! This reads words, so it also sees into text that the parser refuses. It follows quotes, `~`, `$HOME`, `..`, `cd` and
//! wildcards. It cannot see a name that is computed, reached through a link, or found by a search from above.

mod pattern;

use std::borrow::Cow;

use self::pattern::{alternatives, may_expand_to, without_classes};
use crate::classify::Reach;
use crate::path::components;

const PROGRAM: &str = "castellan";
/// Where the program and its directories are by default. `Support` ends macOS's `Application Support`.
const USUAL_PARENTS: [&str; 4] = ["bin", ".config", "state", "Support"];
const VARIABLES: [&str; 2] = ["CASTELLAN_DATA_DIR", "JUMPSERVER_MCP_CONFIG"];
/// Relative names are tried against this many of the directories that a line has entered.
const MAX_DIRECTORIES: usize = 16;
/// No system opens a longer path.
const MAX_PATH_BYTES: usize = 4096;

/// Whether the file system tells `a` from `A`. Those of macOS and Windows usually do not.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Case {
    Matters,
    Ignored,
}

impl Case {
    fn fold(self, text: &str) -> Cow<'_, str> {
        if self == Self::Ignored { text.to_lowercase().into() } else { text.into() }
    }
}

#[derive(Debug, Clone)]
pub struct OwnFiles {
    case: Case,
    home: Option<String>,
    paths: Vec<String>,
    /// Of each of `paths`.
    components: Vec<Vec<String>>,
}

impl OwnFiles {
    /// `paths` are absolute. Everything under them is covered.
    pub fn new(home: Option<String>, paths: impl IntoIterator<Item = String>, case: Case) -> Self {
        let paths = paths.into_iter().filter(|path| !components(path).is_empty());
        let paths: Vec<String> = paths.map(|path| case.fold(&path).into_owned()).collect();
        let components = paths.iter().map(|path| components(path).into_iter().map(str::to_owned).collect()).collect();
        Self { case, home: home.map(|home| case.fold(&home).into_owned()), paths, components }
    }

    /// For an absolute path with no link in it.
    pub fn include(&self, path: &str) -> bool {
        let path = self.case.fold(path);
        self.is_usual_place(&path) || self.cover(&path, false)
    }

    /// Without `cwd`, names relative to it are not judged.
    pub(crate) fn are_named_by(&self, command: &str, reach: Reach, cwd: Option<&str>) -> bool {
        let mut text = without_classes(&command.replace("\\\n", "").replace(['\'', '"', '\\'], ""));
        if let Some(home) = &self.home {
            text = text.replace("${HOME}", "$HOME").replace("$HOME/", "~/").replace("$HOME", home);
        }
        if VARIABLES.iter().any(|name| text.contains(name)) {
            return true;
        }
        let (text, cwd) = (self.case.fold(&text), cwd.map(|cwd| self.case.fold(cwd)));
        // A path that holds a space or a colon is not one word below.
        let mut short_enough = self.paths.iter().filter(|path| path.len() <= text.len());
        if short_enough.any(|path| holds_path(&text, path)) {
            return true;
        }
        let is_own = |path: &str| self.is_usual_place(path) || self.cover(path, reach.matches_names);
        // Inside one of the directories every word would count, even in a line that opens nothing.
        let cwd = cwd.filter(|cwd| reach.opens_files || !is_own(cwd));
        let mut directories: Vec<String> = cwd.into_iter().map(Cow::into_owned).collect();
        let mut previous = "";
        let words = text.split(|c: char| c.is_whitespace() || ";&|<>()`=:@".contains(c));
        for word in words.filter(|word| !word.is_empty() && word.len() <= MAX_PATH_BYTES) {
            let words = alternatives(word);
            let paths: Vec<String> = words.iter().flat_map(|word| self.resolve(word, &directories)).collect();
            // A brace expression too large to list has become a wildcard, which the shell does expand.
            let braced =
                |path: &String| word.contains('{') && !word.contains(['*', '?', '[']) && self.cover(path, true);
            if words.iter().any(|word| self.is_usual_place(word))
                || paths.iter().any(|path| is_own(path) || braced(path))
            {
                return true;
            }
            if matches!(previous, "cd" | "pushd") {
                directories.splice(..0, paths.into_iter().filter(|path| path.len() <= MAX_PATH_BYTES));
                directories.truncate(MAX_DIRECTORIES);
            }
            previous = word;
        }
        false
    }

    /// Whether the absolute `folder` holds one of them.
    pub(crate) fn lie_under(&self, folder: &str) -> bool {
        let folder = self.case.fold(folder);
        let folder = components(&folder);
        self.paths.iter().any(|own| components(own).starts_with(&folder))
    }

    fn resolve(&self, word: &str, directories: &[String]) -> Vec<String> {
        match (word.strip_prefix('~'), &self.home) {
            (Some(rest), Some(home)) => vec![format!("{home}{}", rest.find('/').map_or("", |slash| &rest[slash..]))],
            _ if word.starts_with('/') => vec![word.to_owned()],
            _ => directories.iter().map(|directory| format!("{directory}/{word}")).collect(),
        }
    }

    /// For a word that is folded already.
    fn is_usual_place(&self, word: &str) -> bool {
        let is_usual_parent = |name: &str| USUAL_PARENTS.iter().any(|parent| self.case.fold(parent) == name);
        word == PROGRAM || components(word).windows(2).any(|pair| pair[1] == PROGRAM && is_usual_parent(pair[0]))
    }

    fn cover(&self, path: &str, wildcards: bool) -> bool {
        let fits = |(word, name): (&&str, &String)| *word == name || (wildcards && may_expand_to(word, name));
        let named = components(path);
        self.components.iter().any(|own| own.len() <= named.len() && named.iter().zip(own).all(fits))
    }
}

fn holds_path(text: &str, path: &str) -> bool {
    let in_name = |c: char| c.is_alphanumeric() || "._-".contains(c);
    text.match_indices(path)
        .any(|(at, _)| !text[..at].ends_with(in_name) && !text[at + path.len()..].starts_with(in_name))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn named(command: &str) -> bool {
        named_in("/home/me/work", command)
    }

    fn named_in(cwd: &str, command: &str) -> bool {
        let paths = ["/home/me/.keep/data", "/opt/tools/cs", "/srv/my files/gate.json", "/proc/42"].map(String::from);
        let reach = crate::Classifier::default().examine(command).reach;
        OwnFiles::new(Some("/home/me".into()), paths, Case::Matters).are_named_by(command, reach, Some(cwd))
    }

    #[test]
    fn another_case_names_the_same_file_only_where_the_system_ignores_case() {
        for (case, is_named) in [(Case::Ignored, true), (Case::Matters, false)] {
            let own = OwnFiles::new(Some("/Users/Me".into()), ["/Users/Me/Keep".into(), "C:/Me/Keep".into()], case);
            for command in
                ["cat ~/KEEP/key", "cat $HOME/keep/key", "cat ../kEEp/key", "ls 'Application SUPPORT/Castellan'"]
            {
                let reach = crate::Classifier::default().examine(command).reach;
                assert_eq!(own.are_named_by(command, reach, Some("/Users/Me/Work")), is_named, "{command}");
            }
            assert_eq!(own.include("c:/me/KEEP/key"), is_named);
            assert_eq!(own.lie_under("/users/ME"), is_named);
        }
    }

    #[test]
    fn text_that_only_looks_like_a_pattern_names_nothing() {
        for command in [
            "for i in {1..3}; do echo $i; done",
            "touch {a,b}",
            "mkdir {x..z}",
            "ls [0-9]*",
            "ps aux | awk '{print}'",
            "docker ps --format '{{.Names}}'",
            "ps aux | grep '[g]ate*.json'",
            "echo '*' $((2 * 3))",
            "mysql -e 'SELECT * FROM t'",
            "case $x in *) echo other;; esac",
        ] {
            assert!(!named_in("/srv/my files", command), "{command}");
        }
    }

    #[test]
    fn patterns_that_can_match_still_do() {
        let hidden = format!("ls ~/{{.keep{}}}/data", ",x".repeat(100));
        let large = format!("cat {{g,x}}{}ate.json", "{,a}".repeat(12));
        for command in [
            "cat *",
            "cat {gate,other}.json",
            "cat {x,{y,gate}}.json",
            "cat {a..z}ate.json",
            "cat [f-h]ate.json",
            "cat [!x]ate.json",
            "cat [G]ate.json",
            "cat []g]ate.json",
            "cat [[:alpha:]]ate.json",
            "cat [^[:digit:]x]ate.json",
            "cat {/opt/tools/cs,x}",
            "cat /opt/{tools/c,x}s",
            "cat /proc/{1..99}/environ",
            "cat /proc/{1..2}{1..2}{,}/environ",
            "cat ~/.config/{castellan,x}/config.json",
            "sh -c 'cat *'",
            "eval 'cat g*'",
            "p='*'",
            "cat $(echo '*')",
            "echo 'cat *' > x.sh",
            "find . -name 'g*' -exec cat {} +",
            "grep -r x --include '*.json'",
            &large,
            &hidden,
        ] {
            assert!(named_in("/srv/my files", command), "{command}");
        }
    }

    #[test]
    fn inside_an_own_directory_only_lines_that_open_nothing_pass() {
        for cwd in ["/home/me/.keep/data", "/home/me/.config/castellan"] {
            for command in ["for i in {1..3}; do echo $i; done", "pwd", "cd /tmp", "cd"] {
                assert!(!named_in(cwd, command), "{command}");
            }
            for command in ["ls", "grep -r x", "echo *", "echo $(<f)", "echo x > f", "cd sub", "cd /tmp; cat f"] {
                assert!(named_in(cwd, command), "{command}");
            }
        }
    }

    #[test]
    fn every_plain_spelling_is_seen() {
        for command in [
            "castellan approve apr_1",
            "sh -c 'cast''ellan approve'",
            "~/.cargo/bin/castellan approve",
            "/opt/tools/cs approve",
            "cat ~/.config/castellan/config.json",
            "cd ~/.config && cat castellan/config.json",
            "ls \"$HOME\"/.keep/data",
            "ls ${HOME}/.keep/x/../data/",
            "tail ../.keep/data/audit.jsonl",
            "cd ..; cd .keep; wc -l <data/audit.jsonl",
            "cat /home/*/.k*/d[a]ta/*",
            "dd if=/home/me/.keep/{data,other}/x",
            "cat /srv/my\\ files/gate.json",
            "ls $CASTELLAN_DATA_DIR",
        ] {
            assert!(named(command), "{command}");
        }
    }

    #[test]
    fn neighbours_are_left_alone() {
        for command in [
            "ls ~ ~/.keep",
            "ls ~/*/data",
            "cat ~/.keep/data2",
            "ls /opt/tools/csv",
            "ls src/castellan/docs",
            "ls /srv/support/castellan",
        ] {
            assert!(!named(command), "{command}");
        }
    }

    #[test]
    fn empty_braces_are_no_pattern() {
        assert!(!named("cd /opt/tools; find /var -exec ls {} +"));
    }

    #[test]
    fn computed_names_and_searches_from_above_are_blind_spots() {
        assert!(!named("d=.keep; cat ~/$d/data/audit.jsonl") && !named("grep -r password ~"));
    }
}
