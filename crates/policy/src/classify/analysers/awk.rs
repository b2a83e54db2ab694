//! Reads an awk program far enough to know that it has no `system`, pipe, output redirection or network file.

use crate::Risk;
use crate::classify::arg::{Arg, NUMBER, Truth};
use crate::classify::call::Call;
use crate::classify::line::{Judge, Stream};
use crate::quote::unescaped;

const HINT: &str =
    "Use a literal program that only prints, pass values with -v, and put comparisons after print in brackets";

pub(super) fn awk(judge: &mut Judge, call: &Call, _: &Stream) {
    let Some((program, files)) = call.operands.split_first() else { return };
    let text = program.text.replace(NUMBER, "1");
    if program.glob || Arg::new(text.as_str()).has_holes() {
        judge.report(call, Risk::Unknown, "part of the program comes from an expansion", HINT);
    }
    // gawk opens a connection for these names.
    if files.iter().any(|file| file.with_text(file.prefix()).matches("/inet*", false) == Truth::Yes) {
        judge.report(call, Risk::Unknown, "opens a network connection", HINT);
    }
    let effect = read(&text);
    // Reading stops at the first write, and a command could follow it.
    if matches!(effect, Err(Effect::Writes(_))) && (text.contains("system") || text.replace("||", "").contains('|')) {
        judge.report(call, Risk::Unknown, "the program may also run commands", HINT);
    }
    match effect {
        Ok(files) => files.into_iter().for_each(|path| judge.reads(&Arg::new(path))),
        Err(Effect::Writes(path)) => {
            judge.report(call, Risk::Modify, "redirects its output to a file", HINT);
            path.into_iter().for_each(|path| judge.writes(&Arg::new(path)));
        }
        Err(Effect::Runs(command)) => {
            judge.report(call, Risk::Unknown, "the program runs commands or opens files by computed names", HINT);
            command.into_iter().for_each(|command| judge.nested_script(&Arg::new(command)));
        }
        Err(Effect::Unclear) => judge.report(call, Risk::Unknown, "the program could not be read with certainty", HINT),
    }
}

enum Effect<'a> {
    Writes(Option<&'a str>),
    Runs(Option<&'a str>),
    Unclear,
}

/// What a `/` would start at this point.
#[derive(Clone, Copy, PartialEq)]
enum Slash {
    Regex,
    Division,
    /// Implementations differ: after `if (…)`, `++`, `length` and `getline`.
    Either,
}

const BEFORE_OPERAND: &[&str] = &["print", "printf", "return", "else", "do", "in", "exit", "delete"];
const BEFORE_CONDITION: &[&str] = &["if", "while", "for", "switch"];

/// The files that `getline` reads.
fn read(program: &str) -> Result<Vec<&str>, Effect<'_>> {
    let mut files = Vec::new();
    let mut rest = program;
    let mut slash = Slash::Regex;
    // For each open bracket, whether it holds the condition of a statement.
    let mut brackets = Vec::new();
    // The bracket depth of the `print` or `getline` being read.
    let (mut printing, mut getting) = (None, None);
    let mut previous = "";
    while let Some(c) = rest.chars().next() {
        let is_word = |c: char| c.is_ascii_alphanumeric() || c == '_';
        let length = match c {
            '"' => string(rest).ok_or(Effect::Unclear)?.len() + 2,
            '/' if slash == Slash::Regex => regex_length(rest).ok_or(Effect::Unclear)?,
            '/' if slash == Slash::Either => return Err(Effect::Unclear),
            '#' => rest.find('\n').unwrap_or(rest.len()),
            // A number ends where a name starts: `1system(…)`.
            '0'..='9' => rest.find(|c: char| !c.is_ascii_digit()).unwrap_or(rest.len()),
            _ if is_word(c) => rest.find(|c| !is_word(c)).unwrap_or(rest.len()),
            _ if ["||", "&&", "++", "--", "\\\n"].iter().any(|pair| rest.starts_with(pair)) => 2,
            _ => c.len_utf8(),
        };
        let token = &rest[..length];
        rest = &rest[length..];
        let operand = || string(rest.trim_start_matches([' ', '>', '(']));
        // Only a lone string is a known name; anything after it would be concatenated.
        let lone = |text: &&str| {
            rest.trim_start()
                .get(text.len() + 2..)
                .is_some_and(|after| after.trim_start_matches(' ').starts_with([')', ';', '}', '\n']))
        };
        // Letters after a number may be its exponent or hex digits, and so hide the start of a name.
        let follows_number = is_word(c) && previous.starts_with(|c: char| c.is_ascii_digit() || c == '.');
        let is_suffix = |name: &&str| token.ends_with(name) && token != *name;
        match token {
            " " | "\t" | "\\\n" => continue,
            _ if c == '#' => continue,
            "|" => return Err(Effect::Runs(operand())),
            _ if token == "system" || (follows_number && token.ends_with("system")) => {
                return Err(Effect::Runs(operand()));
            }
            "@" | "\\" | "ARGV" | "SYMTAB" | "extension" => return Err(Effect::Runs(None)),
            _ if follows_number && token.len() > 5 && ["print", "printf", "getline", "ARGV"].iter().any(is_suffix) => {
                return Err(Effect::Unclear);
            }
            "print" | "printf" => printing = Some(brackets.len()),
            "getline" => getting = Some(brackets.len()),
            ">" if printing.is_some_and(|depth| brackets.len() <= depth) => match operand() {
                Some(path @ ("/dev/stderr" | "/dev/stdout" | "/dev/null")) if lone(&path) => {}
                path => return Err(Effect::Writes(path)),
            },
            "<" if getting.is_some_and(|depth| brackets.len() <= depth) => {
                let is_plain_file = |path: &&str| !path.starts_with("/inet") && !path.contains('\\');
                files.push(operand().filter(lone).filter(is_plain_file).ok_or(Effect::Runs(None))?);
            }
            _ if matches!(token, ";" | "}") || (token == "\n" && slash != Slash::Regex && brackets.is_empty()) => {
                printing = None;
                getting = None;
            }
            "(" | "[" => brackets.push(BEFORE_CONDITION.contains(&previous)),
            _ => {}
        }
        slash = match token {
            ")" | "]" if brackets.pop().ok_or(Effect::Unclear)? => Slash::Either,
            "++" | "--" | "length" | "getline" | "case" | "$" => Slash::Either,
            ")" | "]" | "." => Slash::Division,
            _ if BEFORE_OPERAND.contains(&token) => Slash::Regex,
            _ if is_word(c) || c == '"' || (c == '/' && length > 1) => Slash::Division,
            _ => Slash::Regex,
        };
        previous = token;
    }
    Ok(files)
}

/// The inside of the string that `text` starts with.
fn string(text: &str) -> Option<&str> {
    let inside = text.strip_prefix('"')?;
    let end = inside.find(unescaped(['"', '\n']))?;
    inside[end..].starts_with('"').then(|| &inside[..end])
}

/// `None` if the end is missing or in doubt: only some implementations let a bracket expression hold a bare `/`.
fn regex_length(text: &str) -> Option<usize> {
    let bytes = text.as_bytes();
    let (mut at, mut open) = (1, 0usize);
    loop {
        match bytes.get(at..)? {
            [] | [b'\n', ..] => return None,
            [b'\\', ..] => at += 1,
            [b'/', ..] => return (open == 0).then_some(at + 1),
            // A `]` that comes first is a member.
            [b'[', b'^', b']', ..] | [b'[', b']', ..] if open == 0 => {
                at += if bytes[at + 1] == b'^' { 2 } else { 1 };
                open = 1;
            }
            [b'[', next, ..] if open == 0 || *next == b':' => open += 1,
            [b']', ..] => open = open.saturating_sub(1),
            _ => {}
        }
        at += 1;
    }
}
