//! What `ssh -G` prints for one host, and the `%` tokens that it leaves for later.

use std::collections::HashMap;
use std::path::PathBuf;
use std::str::FromStr;

use super::error::Problem;
use super::local::Local;
use super::platform::PROGRAM_DATA;

pub(super) struct Options(HashMap<String, Vec<String>>);

impl Options {
    pub fn parse(printed: &str) -> Self {
        let mut options = HashMap::<_, Vec<_>>::new();
        for (keyword, value) in printed.lines().filter_map(|line| line.split_once(' ')) {
            options.entry(keyword.to_owned()).or_default().push(value.to_owned());
        }
        Self(options)
    }

    /// Every value but `none`.
    pub fn all(&self, keyword: &str) -> impl Iterator<Item = &str> {
        self.0.get(keyword).into_iter().flatten().map(String::as_str).filter(|value| *value != "none")
    }

    /// The first value, even `none`.
    pub fn literal(&self, keyword: &str) -> Option<&str> {
        self.0.get(keyword)?.first().map(String::as_str)
    }

    pub fn text(&self, keyword: &str) -> Option<&str> {
        self.all(keyword).next()
    }

    pub fn required<T: FromStr>(&self, keyword: &str) -> Result<T, Problem> {
        let value = self.literal(keyword).and_then(|value| value.parse().ok());
        value.ok_or_else(|| Problem::Config(format!("`ssh -G` printed no usable {keyword}; is `ssh` OpenSSH's?")))
    }

    pub fn number<T: FromStr>(&self, keyword: &str) -> Option<T> {
        self.text(keyword)?.parse().ok()
    }

    pub fn is_on(&self, keyword: &str) -> bool {
        self.text(keyword).is_some_and(|value| !matches!(value, "no" | "false"))
    }

    pub fn list(&self, keyword: &str) -> impl Iterator<Item = &str> {
        self.text(keyword).into_iter().flat_map(|list| list.split(','))
    }

    /// Paths are printed unquoted, so a space separates two only where the next starts like a path.
    pub fn paths(&self, keyword: &str) -> Vec<String> {
        let starts_path = |word: &str| {
            word.starts_with(['/', '\\', '~', '.']) || word.starts_with(PROGRAM_DATA) || word.get(1..2) == Some(":")
        };
        let mut paths: Vec<String> = Vec::new();
        for word in self.text(keyword).into_iter().flat_map(|text| text.split(' ')) {
            match paths.last_mut() {
                Some(path) if !starts_path(word) => path.extend([" ", word]),
                _ => paths.push(word.to_owned()),
            }
        }
        paths
    }
}

pub(super) struct Tokens<'a> {
    pub name: &'a str,
    pub host: &'a str,
    pub port: u16,
    pub user: &'a str,
    pub key_alias: Option<&'a str>,
    pub local: &'a Local,
}

impl Tokens<'_> {
    pub fn expand(&self, text: &str) -> Result<String, Problem> {
        let (mut expanded, mut characters) = (String::new(), text.chars());
        while let Some(character) = characters.next() {
            if character != '%' {
                expanded.push(character);
                continue;
            }
            expanded += &match characters.next() {
                Some('%') => "%".to_owned(),
                Some('n') => self.name.to_owned(),
                Some('h') => self.host.to_owned(),
                Some('p') => self.port.to_string(),
                Some('r') => self.user.to_owned(),
                Some('k') => self.key_alias.unwrap_or(self.name).to_owned(),
                Some('d') => self.local.home.to_string_lossy().into_owned(),
                Some('u') => self.local.user.clone(),
                Some('i') => self.local.uid.to_string(),
                Some('l') => self.local.hostname.clone(),
                Some('L') => self.local.hostname.split('.').next().unwrap_or_default().to_owned(),
                other => {
                    let token: String = other.into_iter().collect();
                    return Err(Problem::Config(format!(
                        "the token %{token} in the SSH configuration is not supported"
                    )));
                }
            };
        }
        Ok(expanded)
    }

    /// Also expands `~` and `${VARIABLE}`.
    pub fn path(&self, text: &str) -> Result<PathBuf, Problem> {
        let (mut expanded, mut rest) = (String::new(), text);
        while let Some((before, (name, after))) =
            rest.split_once("${").and_then(|(before, tail)| Some((before, tail.split_once('}')?)))
        {
            let unset = || Problem::Config(format!("the SSH configuration uses ${{{name}}}, which is not set"));
            expanded += &self.expand(before)?;
            expanded += self.local.variable(name).ok_or_else(unset)?;
            rest = after;
        }
        expanded += &self.expand(rest)?;
        Ok(self.local.path(&expanded))
    }
}

/// A host to resolve, with what a ProxyJump line may say beside its name.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(super) struct Hop {
    pub name: String,
    pub user: Option<String>,
    pub port: Option<u16>,
}

impl FromStr for Hop {
    type Err = Problem;

    /// `[ssh://][user@]host[:port]`, with an IPv6 address in brackets.
    fn from_str(text: &str) -> Result<Self, Problem> {
        let malformed = || Problem::Config(format!("the ProxyJump hop \"{text}\" is not [user@]host[:port]"));
        let rest = text.strip_prefix("ssh://").unwrap_or(text);
        let (user, rest) = rest.rsplit_once('@').map_or((None, rest), |(user, rest)| (Some(user.to_owned()), rest));
        let (name, port) = match rest.strip_prefix('[') {
            Some(bracketed) => bracketed.split_once(']').ok_or_else(malformed)?,
            None => rest.split_at(rest.find(':').unwrap_or(rest.len())),
        };
        let port = match port {
            "" => None,
            port => Some(port.strip_prefix(':').and_then(|port| port.parse().ok()).ok_or_else(malformed)?),
        };
        if name.is_empty() || name.starts_with('-') {
            return Err(malformed());
        }
        Ok(Self { name: name.to_owned(), user, port })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hops_are_read_in_each_form() {
        let hop = |name: &str, user: Option<&str>, port| Hop { name: name.into(), user: user.map(Into::into), port };
        assert_eq!("a".parse(), Ok(hop("a", None, None)));
        assert_eq!("ssh://me@corp@a:2".parse(), Ok(hop("a", Some("me@corp"), Some(2))));
        assert_eq!("[::1]:33".parse(), Ok(hop("::1", None, Some(33))));
        for text in ["", "me@", "a:b", "a:70000", "[::1", "[::1]2", "-J"] {
            assert!(text.parse::<Hop>().is_err(), "{text}");
        }
    }

    #[test]
    fn paths_keep_their_spaces() {
        let options = Options::parse("userknownhostsfile /my home/a ~/b\nglobalknownhostsfile none\n");
        assert_eq!(options.paths("userknownhostsfile"), ["/my home/a", "~/b"]);
        assert!(options.paths("globalknownhostsfile").is_empty());
        let on_windows = Options::parse("files C:\\Users\\Li Na/.ssh/a __PROGRAMDATA__\\ssh/b \\\\share\\c\r\n");
        assert_eq!(on_windows.paths("files"), [r"C:\Users\Li Na/.ssh/a", r"__PROGRAMDATA__\ssh/b", r"\\share\c"]);
    }

    #[test]
    fn tokens_are_expanded_once() {
        let local = Local::new(vec![("HOME".into(), "/h".into()), ("KEYS".into(), "%h".into())]);
        let tokens = Tokens { name: "web", host: "10.0.0.1", port: 2, user: "me", key_alias: None, local: &local };
        assert_eq!(tokens.path("~/${KEYS}/%n-%r@%h:%p%%h"), Ok("/h/%h/web-me@10.0.0.1:2%h".into()));
        assert!(tokens.path("${UNSET}").is_err() && tokens.expand("%Z").is_err() && tokens.expand("%").is_err());
    }
}
