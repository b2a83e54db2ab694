//! Turns words into arguments, judging the commands inside them on the way.

use super::arg::{ANY, Arg, NAME, NUMBER, Spread, WILDCARDS};
use super::line::{Judge, Stream};
use super::verdict;
use crate::Risk;
use crate::rules::model::Prints;
use crate::syntax::tree::{List, Part, Word};

// Unquoted `{`, `,` and `}` while a word is being put together.
const OPEN: char = '\u{4}';
const COMMA: char = '\u{5}';
const CLOSE: char = '\u{6}';
const MAX_BRACE_WORDS: usize = 64;

impl Judge<'_> {
    pub(super) fn arguments(&mut self, words: &[Word]) -> Vec<Arg> {
        let mut args = Vec::with_capacity(words.len());
        for word in words {
            let arg = self.expand(word, true);
            self.reach.note_word(&arg);
            if !arg.text.contains(OPEN) && !arg.text.contains(CLOSE) {
                args.push(arg);
                continue;
            }
            let mut texts = Vec::new();
            let complete = arg.text.len() <= 1024 && braces(&arg.text, &mut texts, 0);
            // dash leaves braces alone, so an option written with them has two readings.
            if !complete || (texts.len() > 1 && arg.text.starts_with('-')) || texts.iter().any(String::is_empty) {
                args.push(Arg { spread: Spread::Arbitrary, ..Arg::new(ANY) });
            }
            for text in texts {
                let sequence = text.matches([NAME, NUMBER]).count() > arg.text.matches([NAME, NUMBER]).count();
                let spread = arg.spread.max(if sequence { Spread::Several } else { Spread::One });
                self.spend(text.len());
                args.push(Arg { text, glob: arg.glob, spread });
            }
        }
        args
    }

    /// A word that is neither split nor globbed: an assignment's value, or a here-document.
    pub(super) fn value(&mut self, word: &Word) -> Arg {
        self.expand(word, false)
    }

    fn expand(&mut self, word: &[Part], splits: bool) -> Arg {
        let mut arg = Arg::default();
        let has_braces =
            splits && word.iter().any(|part| matches!(part, Part::Text { text, quoted: false } if text.contains('{')));
        for part in word {
            let before = arg.text.len();
            match part {
                Part::Text { text, quoted } if *quoted || !splits => arg.text.push_str(text),
                Part::Text { text, .. } => {
                    let bracket = text.contains('[') && (word.len() > 1 || text.contains(']'));
                    arg.glob |= bracket || text.contains(['*', '?']);
                    if has_braces {
                        arg.text.extend(text.chars().map(mark));
                    } else {
                        arg.text.push_str(text);
                    }
                }
                Part::Variable { name, quoted } => {
                    let value = self.variable(name, arg.text.is_empty());
                    append(&mut arg, &value, splits && !quoted);
                }
                Part::OrNumber { name, quoted } => {
                    let hole = if self.variable(name, false).is_number() { NUMBER } else { ANY };
                    append(&mut arg, &Arg::new(hole), splits && !quoted);
                }
                Part::Derived { operand, quoted } => {
                    self.reads(&Arg::new(operand.as_str()));
                    append(&mut arg, &Arg::new(ANY), splits && !quoted);
                }
                Part::Escapes(text) => {
                    self.reads(&Arg::new(text.as_str()));
                    match text.as_bytes() {
                        [b'\\', b't' | b'n' | b'r', ..] => arg.text.extend(['\t', NAME]),
                        [b'-' | b'\\', ..] => arg.text.push(ANY),
                        _ => arg.text.push(NAME),
                    }
                }
                Part::Number(operands) => {
                    self.arithmetic(operands);
                    arg.text.push(NUMBER);
                }
                Part::Substitution { list, quoted } => {
                    let hole = match self.substitution(list) {
                        output if output.is_numbers() => NUMBER,
                        Stream::Shaped(Prints::Names) => NAME,
                        _ => ANY,
                    };
                    append(&mut arg, &Arg::new(hole), splits && !quoted);
                }
                Part::Process(list) => {
                    self.substitution(list);
                    arg.text.extend(['/', 'd', 'e', 'v', '/', 'f', 'd', '/', NUMBER]);
                }
            }
            if !self.spend(arg.text.len() - before) {
                return Arg { spread: Spread::Arbitrary, ..Arg::new(ANY) };
            }
        }
        if arg.glob {
            arg.spread = arg.spread.max(Spread::Several);
        }
        arg
    }

    fn substitution(&mut self, list: &List) -> Stream {
        let fetches = self.downloads.fetches;
        let output = self.list(list, &[]);
        self.downloads.captured |= self.downloads.fetches > fetches && !output.is_numbers();
        output
    }

    fn variable(&self, name: &str, starts_word: bool) -> Arg {
        if let Some((_, value)) = self.known.iter().rfind(|(known, _)| known == name) {
            return value.clone();
        }
        // Setting any of these is not READ, so they have their usual shape.
        match name {
            "HOME" if starts_word => Arg::new("~"),
            "USER" | "LOGNAME" | "HOSTNAME" => Arg::new(NAME),
            "UID" | "EUID" | "PPID" | "RANDOM" | "SECONDS" => Arg::new(NUMBER),
            "SHELL" => Arg::new(format!("{NAME}/sh")),
            "PWD" => Arg::new(format!("./{ANY}")),
            _ => Arg::new(ANY),
        }
    }

    /// Shells evaluate a variable's text as an expression, and a subscript in it can run a command.
    pub(super) fn arithmetic(&mut self, operands: &[Part]) {
        for operand in operands {
            if !self.expand(std::slice::from_ref(operand), false).is_number() {
                let name = match operand {
                    Part::Variable { name, .. } | Part::OrNumber { name, .. } => Arg::new(name.as_str()).shown(),
                    _ => "an expansion".to_owned(),
                };
                let reason = format!("arithmetic on {name}, which may not be a number, can run code");
                self.parts.add(verdict(Risk::Unknown, "syntax.opaque", reason).hinted("Calculate with awk or expr"));
            }
        }
    }
}

fn append(arg: &mut Arg, value: &Arg, splits: bool) {
    if value.glob {
        // One of the file names that the pattern matched.
        arg.text.push_str(value.prefix());
        arg.text.push(if is_named_by_kernel(value) { NAME } else { ANY });
    } else {
        arg.text.push_str(&value.text);
    }
    if splits && value.glob && is_named_by_kernel(value) {
        arg.spread = arg.spread.max(Spread::Several);
        return;
    }
    if !splits {
        return;
    }
    let fragile =
        |c: char| c == ANY || c == '{' || c == '(' || c == '\\' || c.is_whitespace() || WILDCARDS.contains(&c);
    if value.text.is_empty() || value.text.contains(fragile) {
        arg.text.push_str(if arg.text.ends_with(ANY) { "" } else { "\u{1}" });
        arg.spread = Spread::Arbitrary;
    } else if value.has_holes() {
        arg.spread = arg.spread.max(Spread::Several);
    }
}

/// A pattern such as `/dev/sd?` matches no name that somebody chose to hold an option.
fn is_named_by_kernel(pattern: &Arg) -> bool {
    let device = pattern.text.strip_prefix("/dev/").is_some_and(|name| !name.contains('/'));
    let plain = !pattern.has_holes() && !pattern.text.contains(char::is_whitespace) && !pattern.text.contains("/.");
    plain && (device || pattern.text.starts_with("/sys/class/") || pattern.text.starts_with("/sys/block/"))
}

fn mark(c: char) -> char {
    match c {
        '{' => OPEN,
        ',' => COMMA,
        '}' => CLOSE,
        _ => c,
    }
}

fn unmark(text: &str) -> String {
    text.replace(OPEN, "{").replace(COMMA, ",").replace(CLOSE, "}")
}

/// Expands braces from the innermost out; false if that gives too many words or shells could disagree.
fn braces(text: &str, words: &mut Vec<String>, depth: usize) -> bool {
    let Some((head, after)) = text.split_once(CLOSE) else {
        words.push(unmark(text));
        return words.len() <= MAX_BRACE_WORDS;
    };
    let Some((before, inside)) = head.rsplit_once(OPEN).filter(|_| depth < 16) else { return false };
    let mut with = |middle: &str| braces(&format!("{before}{middle}{after}"), words, depth + 1);
    if inside.contains(COMMA) {
        return inside.split(COMMA).all(with);
    }
    match inside.split_once("..") {
        Some((from, to))
            if !from.is_empty() && from.bytes().chain(to.bytes()).all(|byte| byte.is_ascii_digit() || byte == b'.') =>
        {
            with(&NUMBER.to_string())
        }
        Some((from, to))
            if from.len() == 1
                && to.len() == 1
                && from.bytes().chain(to.bytes()).all(|byte| byte.is_ascii_lowercase()) =>
        {
            with(&NAME.to_string())
        }
        Some(_) => false,
        None => with(&format!("{{{inside}}}")),
    }
}
