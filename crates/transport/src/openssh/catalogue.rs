//! Which names the user's configuration declares. Where they lead is left to `ssh -G`. Everything here blocks.

use std::collections::HashSet;
use std::net::Ipv4Addr;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use castellan_system::text::without_mark;
use sha2::{Digest, Sha256};
use tokio::sync::OnceCell;

use super::algorithms;
use super::error::Problem;
use super::host_names::{Condition, HostNames, Setting};
use super::listing::ListedHost;
use super::patterns::{fits, is_literal, selects};
use super::text_file;

/// OpenSSH's own limit.
const MAX_INCLUDE_DEPTH: usize = 16;
const MAX_FILES: usize = 4096;

#[derive(Default)]
pub(super) struct Catalogue {
    blocks: Vec<Block>,
    pub host_names: HostNames,
    /// Worked out when it is first asked for.
    pub listing: OnceCell<Arc<[ListedHost]>>,
    contents: Sha256,
    /// Each file that was read, with its bytes if it exists.
    files: Vec<(PathBuf, Option<Vec<u8>>)>,
    includes: Vec<Include>,
    home: PathBuf,
}

/// One pattern of an `Include` line, and the files that it led to.
struct Include {
    pattern: String,
    base: PathBuf,
    files: Vec<PathBuf>,
}

struct Block {
    patterns: Arc<[String]>,
    /// The lines under which its file was included.
    within: Vec<Condition>,
    /// Algorithms that the block adds or lists, each with its keyword in lower case.
    algorithms: Vec<(String, String)>,
}

/// A configuration file, and where its relative `Include`s start.
pub(super) struct Source {
    pub file: PathBuf,
    pub base: PathBuf,
    pub required: bool,
}

impl Catalogue {
    pub fn read(sources: &[Source], home: &Path) -> Result<Self, Problem> {
        let mut catalogue = Self { home: home.to_owned(), ..Self::default() };
        for source in sources {
            if source.required && !source.file.exists() {
                return Err(unusable(&source.file, "it does not exist"));
            }
            catalogue.read_file(&source.file, &source.base, &[], 0)?;
        }
        Ok(catalogue)
    }

    /// Whether reading again would give the same. Bytes are compared, because a quick edit can keep a file's size and time.
    pub fn is_current(&self) -> bool {
        let has_same_files =
            |include: &Include| files_matching(&include.pattern, &include.base, &self.home) == include.files;
        self.includes.iter().all(has_same_files)
            && self.files.iter().all(|(file, bytes)| text_file::read_bytes(file).is_ok_and(|now| now == *bytes))
    }

    /// Changes with any of the files.
    pub fn digest(&self) -> [u8; 32] {
        self.contents.clone().finalize().into()
    }

    /// The names that are spelled out, in the files' order.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        let spelled_out = self.blocks.iter().flat_map(|block| {
            block.patterns.iter().map(String::as_str).filter(|name| is_literal(name) && block.declares(name))
        });
        let mut seen = HashSet::new();
        spelled_out.filter(move |name| seen.insert(*name))
    }

    pub fn declares(&self, name: &str) -> bool {
        self.blocks.iter().any(|block| block.declares(name))
    }

    /// Whether a block that is about `name`, and not about every host, asks for `algorithm`.
    pub fn opts_in(&self, name: &str, keywords: &[&str], algorithm: &str) -> bool {
        let asks = |(keyword, listed): &(String, String)| listed == algorithm && keywords.contains(&keyword.as_str());
        self.blocks.iter().any(|block| block.algorithms.iter().any(asks) && block.declares(name))
    }

    fn read_file(&mut self, file: &Path, base: &Path, within: &[Condition], depth: usize) -> Result<(), Problem> {
        if depth > MAX_INCLUDE_DEPTH || self.files.len() >= MAX_FILES {
            return Err(unusable(file, "its Include lines go in a circle, over 16 deep or to over 4096 files"));
        }
        let bytes = text_file::read_bytes(file).map_err(|reason| unusable(file, &reason))?;
        let saved = bytes.as_deref().unwrap_or_default();
        // Only Windows' `ssh` skips a byte order mark.
        let text = text_file::text_of(if cfg!(windows) { without_mark(saved) } else { saved });
        let text = text.map_err(|reason| unusable(file, &reason))?;
        self.files.push((file.to_owned(), bytes));
        if let Some((number, stray)) = (1..).zip(text.lines()).find_map(|(n, line)| Some((n, stray_character(line)?))) {
            let reason = format!("line {number} has {stray}, which OpenSSH takes for part of a word; retype the line");
            return Err(unusable(file, &reason));
        }
        self.contents.update(&text);
        let mut current = None;
        let mut conditions = within.to_vec();
        for (keyword, arguments) in text.lines().filter_map(split_line) {
            let setting =
                || arguments.first().map(|value| Setting { value: value.clone(), conditions: conditions.clone() });
            match keyword.as_str() {
                "host" => {
                    let patterns: Arc<[String]> = arguments.into();
                    current = Some(self.blocks.len());
                    conditions = [within, &[Condition::Host(Arc::clone(&patterns))]].concat();
                    self.blocks.push(Block { patterns, within: within.to_vec(), algorithms: Vec::new() });
                }
                "match" => {
                    current = None;
                    conditions = [within, &[Condition::Match(arguments.into())]].concat();
                }
                "hostname" => self.host_names.host_name.extend(setting()),
                "canonicalizehostname" => self.host_names.canonicalize.extend(setting()),
                "include" => {
                    for pattern in arguments {
                        let files = files_matching(&pattern, base, &self.home);
                        for included in &files {
                            self.read_file(included, base, &conditions, depth + 1)?;
                        }
                        self.includes.push(Include { pattern, base: base.to_owned(), files });
                    }
                }
                _ if algorithms::is_keyword(&keyword) => {
                    let Some((index, list)) = current.zip(arguments.first()) else { continue };
                    if !list.starts_with('-') {
                        let names = list.trim_start_matches(['+', '^']).split(',');
                        self.blocks[index].algorithms.extend(names.map(|name| (keyword.clone(), name.to_owned())));
                    }
                }
                _ => {}
            }
        }
        Ok(())
    }
}

impl Block {
    fn declares(&self, name: &str) -> bool {
        let is_included = |condition: &Condition| match condition {
            Condition::Host(patterns) => selects(patterns.iter(), name),
            Condition::Match(_) => true,
        };
        self.patterns.iter().any(|pattern| singles_out(pattern, name))
            && selects(self.patterns.iter(), name)
            && self.within.iter().all(is_included)
    }
}

/// `*` and `*.*` fit any host on earth, and `web-*` fits `web-1.anyones-domain.example`.
fn singles_out(pattern: &str, name: &str) -> bool {
    let dots = |text: &str| text.matches('.').count();
    let adds_a_domain = || pattern.ends_with('*') && dots(name) > dots(pattern) && name.parse::<Ipv4Addr>().is_err();
    fits(pattern, name) && pattern.contains(char::is_alphanumeric) && !adds_a_domain()
}

fn unusable(file: &Path, reason: &str) -> Problem {
    Problem::Config(format!("{} cannot be used: {reason}", file.display()))
}

fn files_matching(pattern: &str, base: &Path, home: &Path) -> Vec<PathBuf> {
    let (start, rest) = Path::new(pattern).strip_prefix("~").map_or((base, Path::new(pattern)), |rest| (home, rest));
    let pattern = Path::new(&glob::Pattern::escape(&start.to_string_lossy())).join(rest);
    let options = glob::MatchOptions { require_literal_leading_dot: true, ..glob::MatchOptions::new() };
    let found = glob::glob_with(&pattern.to_string_lossy(), options);
    found.into_iter().flatten().flatten().filter(|path| path.is_file()).collect()
}

/// What an editor or a web page has put into a keyword or among a `Host` line's names, where it hides hosts.
fn stray_character(line: &str) -> Option<String> {
    let code = line.split('#').next()?.trim_ascii_start();
    let keyword = code.split([' ', '\t', '=']).next()?;
    let searched = if keyword.eq_ignore_ascii_case("host") { code } else { keyword };
    searched.chars().find_map(|character| {
        let name = match character {
            '\u{feff}' => "a byte order mark",
            '\u{200b}'..='\u{200f}' | '\u{2060}' => "an invisible character",
            '‘' | '’' | '“' | '”' => "a curly quote",
            _ if character.is_whitespace() && !character.is_ascii() => "a no-break or wide space",
            _ => return None,
        };
        Some(format!("{name} (U+{:04X})", u32::from(character)))
    })
}

/// The keyword in lower case, and the arguments without their quotes.
fn split_line(line: &str) -> Option<(String, Vec<String>)> {
    let (keyword, rest) = line.trim().split_once([' ', '\t', '='])?;
    let mut characters = rest.trim_start().trim_start_matches('=').chars().peekable();
    let (mut arguments, mut word, mut quote) = (Vec::new(), String::new(), None);
    while let Some(character) = characters.next() {
        match (character, quote) {
            ('\\', _) => word.push(characters.next_if(|next| "\\\"' ".contains(*next)).unwrap_or('\\')),
            ('#', None) if word.is_empty() => break,
            (' ' | '\t', None) => arguments.push(std::mem::take(&mut word)),
            ('"' | '\'', None) => quote = Some(character),
            (_, Some(opening)) if character == opening => quote = None,
            _ => word.push(character),
        }
    }
    arguments.push(word);
    arguments.retain(|argument| !argument.is_empty());
    Some((keyword.to_ascii_lowercase(), arguments))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(files: &[(&str, &[u8])]) -> Result<Catalogue, Problem> {
        let home = tempfile::tempdir().unwrap();
        let base = home.path().join(".ssh");
        std::fs::create_dir_all(base.join("d")).unwrap();
        files.iter().for_each(|(name, text)| std::fs::write(base.join(name), text).unwrap());
        Catalogue::read(&[Source { file: base.join("config"), base, required: true }], home.path())
    }

    #[test]
    fn names_come_from_host_lines_and_the_includes_that_apply_to_them() {
        let catalogue = read(&[
            (
                "config",
                b"Include d/*.conf \"~/.ssh/my hosts\" gone\r\n#Host no\r\nHOST=a 'b' # c\r\n Include only-a\r\n",
            ),
            ("d/1.conf", b"Host\tweb-1 web-* !web-2\nMatch host m\nHost = a\n"),
            ("my hosts", b"Host db\n"),
            ("only-a", b"Host never\n"),
        ]);
        assert_eq!(catalogue.unwrap().names().collect::<Vec<_>>(), ["web-1", "a", "db", "b"]);
    }

    #[test]
    fn a_wildcard_declares_names_only_within_what_it_spells_out() {
        let catalogue = read(&[("config", b"Host web-* !web-2 *.corp.test 10.1.*\nHost * *.* ?*\n")]).unwrap();
        for name in ["web-1", "a.b.corp.test", "10.1.2.3"] {
            assert!(catalogue.declares(name), "{name}");
        }
        for name in ["web-2", "other", "other.test", "web-1.other.test", "10.1.other.test", "WEB-1"] {
            assert!(!catalogue.declares(name), "{name}");
        }
    }

    #[test]
    fn only_a_hosts_own_block_opts_in() {
        let text = b"Host old\n MACs +a,hmac-sha1\nHost new\n MACs -a,hmac-sha1\nHost *\n MACs +hmac-sha1\n";
        let catalogue = read(&[("config", text)]).unwrap();
        assert!(catalogue.opts_in("old", &["macs"], "hmac-sha1"));
        assert!(!catalogue.opts_in("old", &["ciphers"], "hmac-sha1"));
        assert!(!catalogue.opts_in("new", &["macs"], "hmac-sha1"));
    }

    #[test]
    fn a_file_that_cannot_be_used_is_named_with_the_cause() {
        let cases: [(&[u8], &str); 13] = [
            (b"Include config\n", "circle"),
            (b"\xEF\xBB\xBFHost a\n", "byte order mark"),
            (b"Host a\n\xEF\xBB\xBF# joined\n", "line 2 has a byte order mark"),
            (b"\xFF\xFEH\0", "UTF-16"),
            (b"H\0o\0s\0t\0", "UTF-16"),
            (b"Host a\nH\0o\0s\0t\0", "UTF-16"),
            (b"# mine\rHost a\r Port 2\r", "line 1 ends in CR alone"),
            (b"Host a\n Port 2\rHost b\n", "line 2 ends in CR alone"),
            (b"{\\rtf1\\ansi Host a}", "RTF"),
            ("Host a\u{2028}Port 2".as_bytes(), "line separator"),
            ("Host\u{a0}a\n".as_bytes(), "U+00A0"),
            ("Host a\u{3000}\n".as_bytes(), "U+3000"),
            ("Host “a”\n".as_bytes(), "curly quote"),
        ];
        for (text, cause) in cases {
            let message = read(&[("config", text)]).err().unwrap().to_string();
            assert!(message.contains(cause) && message.contains("config"), "{message}");
        }
        assert!(read(&[]).err().unwrap().to_string().contains("does not exist"));
    }
}
