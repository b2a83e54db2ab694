//! `find`.

use super::{Call, Outcome, Program, not_simulated, verbatim};
use crate::disk::{Entry, file_name};
use crate::shell::pattern::{field, matcher};

pub const PROGRAMS: &[Program] = &[verbatim("find", find)];

const MAX_WORDS: usize = 100;

/// A path as `find` prints it, how deep it lies, and what is there.
type Found<'a> = (String, usize, &'a Entry);
type Test = Box<dyn Fn(&Found<'_>) -> bool>;

impl Call<'_> {
    /// What is at a path, and everything under it.
    pub(super) fn tree(&self, named: &str) -> Vec<Found<'_>> {
        let below = self.shop.machines[self.host].disk.below(&self.path(named)).into_iter();
        let below = below
            .map(|(path, entry)| (format!("{}/{path}", named.trim_end_matches('/')), path.split('/').count(), entry));
        self.entry(named).map(|entry| (named.to_owned(), 0, entry)).into_iter().chain(below).collect()
    }
}

fn find(call: &mut Call<'_>) -> Outcome {
    let words = std::mem::take(&mut call.operands);
    if words.len() > MAX_WORDS {
        return Err(not_simulated("so many arguments"));
    }
    let (roots, rest) = words.split_at(words.iter().take_while(|word| !word.starts_with(['-', '(', '!'])).count());
    let (tests, action) = rest.split_at(rest.iter().take_while(|word| *word != "-exec").count());
    let test = alternatives(&mut tests.iter().map(String::as_str), call.now)?;
    let mut paths = Vec::new();
    for root in roots.iter().map(String::as_str).chain(roots.is_empty().then_some(".")) {
        if let Err(error) = call.entry(root) {
            call.complain(format_args!("'{root}': {error}"));
        }
        paths.extend(call.tree(root).into_iter().filter(|found| test(found)).map(|(path, ..)| path));
    }
    match action {
        [] => call.say_all(paths),
        [_, command @ .., placeholder, end] if placeholder == "{}" && (end == "+" || end == ";") => {
            let at_once = if end == "+" { usize::MAX } else { 1 };
            call.then = paths.chunks(at_once).take(MAX_WORDS).map(|paths| [command, paths].concat()).collect();
            if call.then.len() < MAX_WORDS { Ok(0) } else { Err(not_simulated("so many commands")) }
        }
        _ => Err(not_simulated("-exec other than with {} at its end")),
    }
}

/// Reads tests up to a closing bracket. `-o` binds less tightly than standing side by side.
fn alternatives<'a>(words: &mut impl Iterator<Item = &'a str>, now: i64) -> Result<Test, String> {
    let (mut earlier, mut all, mut is_negated) = (Vec::new(), Vec::<(Test, bool)>::new(), false);
    while let Some(word) = words.next().filter(|word| *word != ")") {
        match word {
            "-xdev" | "-print" | "-a" => {}
            "-o" => earlier.push(std::mem::take(&mut all)),
            "!" | "-not" => is_negated = true,
            "(" => all.push((alternatives(words, now)?, std::mem::take(&mut is_negated))),
            name => all.push((test(name, words.next().unwrap_or_default(), now)?, std::mem::take(&mut is_negated))),
        }
    }
    earlier.push(all);
    Ok(Box::new(move |found| earlier.iter().any(|all| all.iter().all(|(test, is_negated)| test(found) != *is_negated))))
}

fn test(name: &str, value: &str, now: i64) -> Result<Test, String> {
    let (matches, unknown) = (matcher(&field(value, false)), || not_simulated(format!("{name} {value}")));
    let number = || value.trim_matches(['+', '-', 'k']).parse::<i64>().map_err(|_| unknown());
    let order = if value.starts_with('-') { -1 } else { i8::from(value.starts_with('+')) }.cmp(&0);
    let age = |unit: i64, number: i64| -> Test {
        Box::new(move |(.., entry)| (now.saturating_sub(entry.modified) / unit).cmp(&number) == order)
    };
    Ok(match (name, value) {
        ("-name", _) => Box::new(move |(path, ..)| matches(file_name(path))),
        ("-path", _) => Box::new(move |(path, ..)| matches(path)),
        ("-type", "f") => Box::new(|(.., entry)| !entry.is_folder),
        ("-type", "d") => Box::new(|(.., entry)| entry.is_folder),
        ("-type", _) => Box::new(|_| false),
        ("-mtime" | "-ctime", _) => age(86_400, number()?),
        ("-mmin" | "-cmin", _) => age(60, number()?),
        ("-maxdepth", _) => {
            let deepest = number()?;
            Box::new(move |(_, depth, _)| *depth as i64 <= deepest)
        }
        ("-size", _) if value.ends_with('k') => {
            let size = number()?;
            Box::new(move |(.., entry)| (entry.bytes.len().div_ceil(1024) as i64).cmp(&size) == order)
        }
        _ => return Err(unknown()),
    })
}
