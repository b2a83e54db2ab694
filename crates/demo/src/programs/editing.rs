//! Programs that work with regular expressions.

use regex_automata::meta::Regex;
use regex_automata::util::syntax;

use super::{Call, MAX_BYTES, Outcome, Program, not_simulated, program, too_much};

pub const PROGRAMS: &[Program] = &[
    program("grep", "c e: h i l n o q r s v w A: B: C: E F H", grep),
    program("sed", "e: i n r E", sed),
    program("awk", "v:", read_log),
];

const MAX_COMPILED_BYTES: usize = 256 * 1024;
const MAX_EDITS: usize = 20;

/// Writes a POSIX expression in the regex crate's syntax. In a basic one, `\(` is special and `(` is not.
fn expression(pattern: &str, is_extended: bool) -> String {
    let (mut written, mut characters) = (String::new(), pattern.chars());
    while let Some(c) = characters.next() {
        let (c, is_escaped) = if c == '\\' { (characters.next().unwrap_or(c), true) } else { (c, false) };
        if is_escaped != (!is_extended && "(){}|+?".contains(c)) {
            written.push('\\');
        }
        written.push(c);
    }
    written
}

fn compile(expression: &str, ignores_case: bool) -> Result<Regex, String> {
    Regex::builder()
        .configure(Regex::config().nfa_size_limit(Some(MAX_COMPILED_BYTES)))
        .syntax(syntax::Config::new().case_insensitive(ignores_case))
        .build(expression)
        .map_err(|_| not_simulated(format!("the expression {expression}")))
}

fn grep(call: &mut Call<'_>) -> Outcome {
    let patterns = if call.has("e") { call.values("e") } else { vec![call.first_operand()?] };
    let written = patterns.iter().map(|pattern| match call.has("F") {
        true => pattern.chars().map(|c| format!("\\x{{{:x}}}", u32::from(c))).collect(),
        false => expression(pattern, call.has("E")),
    });
    let edge = if call.has("w") { r"\b" } else { "" };
    let regex = compile(&format!("{edge}(?:{}){edge}", Vec::from_iter(written).join("|")), call.has("i"))?;
    if call.has("r") {
        let named = if call.operands.is_empty() { vec![".".to_owned()] } else { std::mem::take(&mut call.operands) };
        let files = named.iter().flat_map(|named| call.tree(named)).filter(|(_, _, entry)| !entry.is_folder);
        call.operands = files.map(|(path, ..)| path).collect();
        if call.operands.is_empty() {
            return Ok(1);
        }
    }
    let names_files = !call.has("h") && (call.has("H") || call.has("r") || call.operands.len() > 1);
    let context =
        |option| call.value(option).or(call.value("C")).and_then(|lines| lines.parse().ok()).unwrap_or(0usize);
    let (before, after, is_inverted, mut has_matched) = (context("B"), context("A"), call.has("v"), false);
    for (name, bytes) in call.sources()? {
        let text = String::from_utf8_lossy(&bytes);
        let hits = Vec::from_iter(text.lines().enumerate().filter(|(_, line)| regex.is_match(line) != is_inverted));
        let prefix = if names_files { format!("{name}:") } else { String::new() };
        has_matched |= !hits.is_empty();
        if call.has("q") || call.has("l") {
            call.say_all((call.has("l") && !hits.is_empty()).then_some(name))?;
        } else if call.has("c") {
            call.say(format_args!("{prefix}{}", hits.len()))?;
        } else {
            for (index, line) in text.lines().enumerate() {
                let nearest = hits.get(hits.partition_point(|(hit, _)| hit.saturating_add(after) < index));
                if nearest.is_some_and(|(hit, _)| hit.saturating_sub(before) <= index) {
                    let number = if call.has("n") { format!("{}:", index + 1) } else { String::new() };
                    let shown = match call.has("o") {
                        true => regex.find_iter(line).map(|found| &line[found.range()]).collect(),
                        false => vec![line],
                    };
                    call.say_all(shown.into_iter().map(|shown| format!("{prefix}{number}{shown}")))?;
                }
            }
        }
    }
    let has_failed = !call.errors.is_empty();
    if call.has("s") {
        call.errors.clear();
    }
    Ok(if has_failed { 2 } else { i32::from(!has_matched) })
}

enum Edit {
    Replace { regex: Regex, with: String, everywhere: bool },
    Print(std::ops::RangeInclusive<usize>),
}

fn edits(mut script: &str, is_extended: bool) -> Result<Vec<Edit>, String> {
    let (mut edits, unknown) = (Vec::new(), || not_simulated("sed commands other than s/OLD/NEW/ and FIRST,LASTp"));
    while !script.trim().is_empty() && edits.len() < MAX_EDITS {
        let command = script.trim_start();
        if let Some((delimiter, rest)) = command.strip_prefix('s').and_then(|rest| rest.split_at_checked(1)) {
            let [old, with, rest] = Vec::from_iter(rest.splitn(3, delimiter))[..] else { return Err(unknown()) };
            let flags;
            (flags, script) = rest.split_once(';').unwrap_or((rest, ""));
            if !["", "g"].contains(&flags.trim()) {
                return Err(unknown());
            }
            let regex = compile(&expression(old, is_extended), false)?;
            edits.push(Edit::Replace { regex, with: with.to_owned(), everywhere: flags.contains('g') });
        } else {
            let print;
            (print, script) = command.split_once(';').unwrap_or((command, ""));
            let lines = print.strip_suffix('p').ok_or_else(unknown)?;
            let (first, last) = lines.split_once(',').unwrap_or((lines, lines));
            edits.push(Edit::Print(first.parse().map_err(|_| unknown())?..=last.parse().map_err(|_| unknown())?));
        }
    }
    if script.trim().is_empty() { Ok(edits) } else { Err(unknown()) }
}

fn replace(line: &str, regex: &Regex, with: &str, everywhere: bool) -> Result<String, String> {
    let (mut replaced, mut done) = (String::new(), 0);
    for groups in regex.captures_iter(line).take(if everywhere { usize::MAX } else { 1 }) {
        let Some(whole) = groups.get_group(0) else { continue };
        replaced += &line[done..whole.start];
        done = whole.end;
        let mut characters = with.chars();
        while let Some(c) = characters.next() {
            match (c, (c == '\\').then(|| characters.next()).flatten()) {
                ('&', _) => replaced += &line[whole],
                (_, Some('n')) => replaced.push('\n'),
                (_, Some(digit @ '1'..='9')) => {
                    replaced.extend(groups.get_group(digit as usize - '0' as usize).map(|group| &line[group]));
                }
                (c, escaped) => replaced.push(escaped.unwrap_or(c)),
            }
            if replaced.len() > MAX_BYTES {
                return Err(too_much());
            }
        }
    }
    Ok(replaced + &line[done..])
}

fn sed(call: &mut Call<'_>) -> Outcome {
    let script = if call.has("e") { call.values("e").join(";") } else { call.first_operand()? };
    let edits = edits(&script, call.has("E") || call.has("r"))?;
    for (name, bytes) in call.sources()? {
        for (line, number) in String::from_utf8_lossy(&bytes).lines().zip(1..) {
            let mut line = line.to_owned();
            for edit in &edits {
                match edit {
                    Edit::Replace { regex, with, everywhere } => line = replace(&line, regex, with, *everywhere)?,
                    Edit::Print(lines) => drop(call.say_all(lines.contains(&number).then_some(&line))?),
                }
            }
            call.say_all((!call.has("n")).then_some(line))?;
        }
        if call.has("i") {
            let (path, edited, shell, now) = (call.path(&name), std::mem::take(&mut call.output), call.shell, call.now);
            call.disk().write(&path, &shell.user, now, &edited).map_err(|error| format!("{name}: {error}"))?;
        }
    }
    Ok(0)
}

/// Stands in for the awk program with which `logs` filters on a host, and prints in its format. It leaves the time range
/// to Castellan, which checks each line's time again in any case.
fn read_log(call: &mut Call<'_>) -> Outcome {
    let program = call.first_operand()?;
    let log = call.values("v").iter().find_map(|setting| setting.strip_prefix("n=").map(str::to_owned));
    let Some(log) = log.filter(|_| program.starts_with("function within(")) else {
        return Err(not_simulated("awk programs; cut, grep and sed are there"));
    };
    let pattern = call.shell.variables.get("g").filter(|_| program.contains("ENVIRON"));
    let regex = compile(pattern.map_or("", String::as_str), program.contains("tolower($0)"))?;
    let text = call.text()?;
    let lines = Vec::from_iter(text.lines().filter(|line| !line.trim().is_empty() && regex.is_match(line)));
    call.say_all(lines.iter().map(|line| format!("{log}:{line}")))?;
    call.say(format_args!("{log}={0} {0}", lines.len()))
}
