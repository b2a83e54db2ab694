//! nginx configuration, as `nginx -T` dumps it.

mod variables;

use std::collections::HashSet;

use castellan_policy::wildcard::Syntax;

use self::variables::Variables;
use super::name;
use crate::inventory::{Nginx, Upstream, UpstreamServer};
use crate::text::distinct;

pub const FILE_HEADER: &str = "# configuration file ";
const PASSES: [&str; 6] = ["proxy_pass", "fastcgi_pass", "grpc_pass", "uwsgi_pass", "scgi_pass", "memcached_pass"];

/// A directive's words, and the character that ended it: `;`, `{` or `}`.
type Statement = (Vec<String>, char);

pub struct Config<'a> {
    /// The main file comes first.
    files: Vec<(&'a str, Vec<Statement>)>,
}

impl<'a> Config<'a> {
    pub fn parse(dump: &'a str) -> Option<Self> {
        let mut files: Vec<(&str, String)> = Vec::new();
        for line in dump.lines() {
            if let Some(path) = line.strip_prefix(FILE_HEADER).and_then(|rest| rest.trim_end().strip_suffix(':')) {
                files.push((path, String::new()));
            } else if let (Some((_, text)), false) = (files.last_mut(), line.starts_with("nginx: ")) {
                text.extend([line, "\n"]);
            }
        }
        let files = super::non_empty(files)?.into_iter().map(|(path, text)| (path, statements(&text))).collect();
        Some(Self { files })
    }

    pub fn main_file(&self) -> &str {
        self.files.first().map_or("", |(path, _)| path)
    }

    /// Every `include` pattern, made absolute.
    pub fn includes(&self) -> impl Iterator<Item = String> {
        let statements = self.files.iter().flat_map(|(_, statements)| statements);
        statements.filter_map(|(words, _)| match words.as_slice() {
            [directive, pattern] if directive == "include" => Some(self.absolute(pattern)),
            _ => None,
        })
    }

    fn absolute(&self, pattern: &str) -> String {
        match self.main_file().rsplit_once('/') {
            Some((directory, _)) if !pattern.starts_with('/') => format!("{directory}/{pattern}"),
            _ => pattern.to_owned(),
        }
    }

    pub fn summary(&self) -> Nginx {
        let (mut upstreams, mut hosts, mut passes) = (Vec::new(), Vec::new(), Vec::new());
        let mut variables = Variables::new(self.files.iter().flat_map(|(_, statements)| statements));
        for (_, statements) in &self.files {
            for (position, (words, end)) in statements.iter().enumerate() {
                variables.follow(words, *end);
                match (words.as_slice(), end) {
                    ([directive, upstream], '{') if directive == "upstream" => {
                        let body = statements[position + 1..].iter().take_while(|(_, end)| *end == ';');
                        upstreams.push(Upstream { name: name(upstream), servers: self.servers(body) });
                    }
                    ([directive, names @ ..], ';') if directive == "server_name" => {
                        hosts.extend(names.iter().filter(|host| !matches!(host.as_str(), "" | "_")));
                    }
                    ([directive, url], ';') => {
                        if let Some(pass) = PASSES.into_iter().find(|pass| pass == directive) {
                            passes
                                .extend([url.clone()].into_iter().chain(variables.expand(url)).map(|url| (pass, url)));
                        }
                    }
                    _ => {}
                }
            }
        }
        let server_names = distinct(hosts).into_iter().map(|host| name(host)).collect();
        let passes = Vec::from_iter(distinct(passes).into_iter().map(|(pass, url)| (pass, name(&url))));
        let proxies = passes.iter().filter(|(pass, _)| *pass == "proxy_pass").map(|(_, url)| url.clone()).collect();
        Nginx { upstreams, proxies, server_names, passes }
    }

    /// The servers of an upstream block and of the files it includes, each file at most once.
    fn servers<'s>(&'s self, body: impl Iterator<Item = &'s Statement>) -> Vec<UpstreamServer> {
        let mut pending: Vec<&Statement> = body.collect();
        let mut included = HashSet::new();
        let mut servers = Vec::new();
        let mut next = 0;
        while let Some((words, _)) = pending.get(next).copied() {
            next += 1;
            match words.as_slice() {
                [directive, address, options @ ..] if directive == "server" => {
                    let (host, port) = split_address(address);
                    servers.push(UpstreamServer { host: name(host), port, down: options.iter().any(|o| o == "down") });
                }
                [directive, pattern] if directive == "include" => {
                    let pattern = self.absolute(pattern);
                    let files = self.files.iter().filter(|(path, _)| glob(&pattern, path) && included.insert(*path));
                    pending.extend(files.flat_map(|(_, statements)| statements));
                }
                _ => {}
            }
        }
        servers
    }
}

/// `host`, `host:port`, `[v6]:port`, or `unix:/path`, which stays whole.
pub fn split_address(address: &str) -> (&str, Option<u16>) {
    let (host, port) = match address.rsplit_once(':').map(|(host, port)| (host, port.parse().ok())) {
        Some((host, Some(port))) => (host, Some(port)),
        _ => (address, None),
    };
    (host.trim_matches(['[', ']']), port)
}

/// Matches `*` within one path component.
fn glob(pattern: &str, path: &str) -> bool {
    let component = |(pattern, text)| Syntax::STAR.matches(pattern, text);
    pattern.split('/').count() == path.split('/').count() && pattern.split('/').zip(path.split('/')).all(component)
}

fn statements(text: &str) -> Vec<Statement> {
    let mut statements = Vec::new();
    let mut words = Vec::new();
    let mut chars = text.chars().peekable();
    while let Some(first) = chars.next() {
        match first {
            '#' => while chars.next_if(|&c| c != '\n').is_some() {},
            ';' | '{' | '}' => statements.push((std::mem::take(&mut words), first)),
            '"' | '\'' => {
                let mut word = String::new();
                while let Some(c) = chars.next().filter(|&c| c != first) {
                    word.extend(if c == '\\' { chars.next() } else { Some(c) });
                }
                words.push(word);
            }
            _ if first.is_whitespace() => {}
            _ => {
                // Inside a word `#` and `}` are ordinary, and so is the `{` of `${name}`.
                let mut word = String::from(first);
                let ends = |c: char, word: &str| c.is_whitespace() || c == ';' || (c == '{' && !word.ends_with('$'));
                while let Some(c) = chars.next_if(|&c| word.ends_with('\\') || !ends(c, &word)) {
                    word.push(c);
                }
                words.push(word);
            }
        }
    }
    statements
}
