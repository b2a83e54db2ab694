//! Reads a sed script far enough to know that it has no `w`, `W` or `e`, as a command or as a flag of `s`.

use crate::Risk;
use crate::classify::arg::{Arg, NUMBER};
use crate::classify::call::Call;
use crate::classify::line::{Judge, Stream};

const HINT: &str = "Use a literal script that only prints: p, d, s and the like, without w or e";

pub(super) fn sed(judge: &mut Judge, call: &Call, _: &Stream) {
    let mut scripts: Vec<&Arg> = call.values(&["-e", "--expression"]).collect();
    if scripts.is_empty() {
        scripts.extend(call.operands.first());
    }
    // Each script is read alone: text that continues into the next can only hide commands that we then still see.
    for script in scripts {
        let text = script.text.replace(NUMBER, "1");
        let known = !script.glob && !Arg::new(text.as_str()).has_holes();
        let mut reader = Reader { rest: &text, reads: Vec::new(), writes: Vec::new() };
        if reader.script().is_none() || !known {
            judge.report(call, Risk::Unknown, "the script may run a command or write a file", HINT);
        }
        reader.reads.iter().for_each(|path| judge.reads(&Arg::new(*path)));
        reader.writes.iter().for_each(|path| judge.writes(&Arg::new(*path)));
    }
}

struct Reader<'a> {
    rest: &'a str,
    reads: Vec<&'a str>,
    writes: Vec<&'a str>,
}

impl<'a> Reader<'a> {
    fn next(&mut self) -> Option<char> {
        let c = self.rest.chars().next()?;
        self.rest = &self.rest[c.len_utf8()..];
        Some(c)
    }

    fn skip(&mut self, characters: &str) {
        self.rest = self.rest.trim_start_matches(|c| characters.contains(c));
    }

    fn until(&mut self, ends: &[char]) -> &'a str {
        let (taken, rest) = self.rest.split_at(self.rest.find(ends).unwrap_or(self.rest.len()));
        self.rest = rest;
        taken.trim()
    }

    /// `None` for anything that runs a command or is not understood.
    fn script(&mut self) -> Option<()> {
        loop {
            self.skip(" \t\n;0123456789,$~+!");
            let Some(command) = self.next() else { return Some(()) };
            match command {
                '/' | '\\' => {
                    let delimiter = if command == '/' { command } else { self.next()? };
                    self.delimited(delimiter, true)?;
                    self.skip("IM");
                }
                's' | 'y' => {
                    let delimiter = self.next()?;
                    self.delimited(delimiter, command == 's')?;
                    self.delimited(delimiter, false)?;
                    // A `w` or `e` flag is read next, as the command of that name.
                    self.skip("gpiImM0123456789 \t");
                    if !self.rest.is_empty() && !self.rest.starts_with([';', '\n', '}', '#', 'w']) {
                        return None;
                    }
                }
                'w' | 'W' | 'r' | 'R' => {
                    let path = self.until(&['\n']);
                    if matches!(command, 'w' | 'W') { &mut self.writes } else { &mut self.reads }.push(path);
                }
                'a' | 'i' | 'c' => while self.until(&['\n']) == "\\" && self.next().is_some() {},
                '#' => _ = self.until(&['\n']),
                ':' | 'b' | 't' | 'T' => {
                    self.skip(" \t");
                    // Implementations end a label at different characters.
                    if !self.until(&['\n', ';', '}', ' ', '\t']).chars().all(|c| c.is_alphanumeric() || c == '_') {
                        return None;
                    }
                }
                _ if "{}=dDgGhHlnNpPqQxzF".contains(command) => {}
                _ => return None,
            }
        }
    }

    fn delimited(&mut self, delimiter: char, is_regex: bool) -> Option<()> {
        if matches!(delimiter, '\\' | '\n' | '[' | ']') || !delimiter.is_ascii() {
            return None;
        }
        loop {
            match self.next()? {
                c if c == delimiter => return Some(()),
                '\\' => _ = self.next()?,
                '\n' => return None,
                '[' if is_regex => self.bracket(delimiter)?,
                _ => {}
            }
        }
    }

    /// GNU, BSD and BusyBox sed all let a bracket expression hold the delimiter.
    fn bracket(&mut self, delimiter: char) -> Option<()> {
        self.rest = self.rest.strip_prefix('^').unwrap_or(self.rest);
        self.rest = self.rest.strip_prefix(']').unwrap_or(self.rest);
        // BusyBox ends the bracket at a class's `]`, and so would see a later delimiter.
        let mut after_class = false;
        loop {
            match self.next()? {
                ']' => return Some(()),
                '[' if self.rest.starts_with(':') => {
                    let (name, rest) = self.rest[1..].split_once(":]")?;
                    name.bytes().all(|byte| byte.is_ascii_lowercase()).then_some(())?;
                    self.rest = rest;
                    after_class = true;
                }
                '[' if self.rest.starts_with(['.', '=']) => return None,
                // BusyBox also lets a backslash hide the closing bracket.
                '\\' if self.rest.starts_with(']') => return None,
                c if c == '\n' || (c == delimiter && after_class) => return None,
                _ => {}
            }
        }
    }
}
