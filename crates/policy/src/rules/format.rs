//! Reads one `program` block.

use std::cmp::Ordering;
use std::iter::Peekable;
use std::str::FromStr;

use super::model::*;
use crate::Risk;
use crate::quote::unescaped;

type Read<T> = Result<T, String>;

struct Line {
    indent: usize,
    keyword: Text,
    rest: Text,
}

/// Logical lines: continuations joined, blank lines and comments dropped.
fn lines(mut text: Text) -> impl Iterator<Item = Line> {
    let logical = std::iter::from_fn(move || {
        let continued = |at: usize| text[..at].ends_with(" \\");
        let end = text.match_indices('\n').find(|(at, _)| !continued(*at)).map_or(text.len(), |(at, _)| at + 1);
        let line = &text[..end];
        text = &text[end..];
        (!line.is_empty()).then_some(line)
    });
    logical.filter(|line| !line.trim().is_empty() && !line.trim_start().starts_with('#')).map(|line| {
        let (keyword, rest) = line.trim().split_once(' ').unwrap_or((line.trim(), ""));
        Line { indent: line.len() - line.trim_start().len(), keyword, rest: rest.trim() }
    })
}

fn words(text: Text) -> impl Iterator<Item = Text> {
    text.split_ascii_whitespace().filter(|&word| word != "\\")
}

pub(super) fn parse(block: Text) -> Read<Node> {
    let mut lines = lines(block).peekable();
    let head = lines.next().ok_or("empty block")?;
    let program = node(&head, &mut lines)?;
    lines.next().map_or(Ok(program), |line| Err(format!("`{} {}` is not indented", line.keyword, line.rest)))
}

#[cfg(test)]
pub(super) fn examples(block: Text) -> impl Iterator<Item = (Risk, String)> {
    let listed = lines(block).filter_map(|line| Some((risk(line.keyword.strip_suffix('>')?).ok()?, line.rest)));
    listed.flat_map(|(risk, rest)| rest.split(" ;; ").map(move |text| (risk, text.trim().replace('⏎', "\n"))))
}

fn node(head: &Line, lines: &mut Peekable<impl Iterator<Item = Line>>) -> Read<Node> {
    let in_line = |line: &Line, problem: String| format!("{problem} in `{} {}`", line.keyword, line.rest);
    let mut this = heading(head).map_err(|problem| in_line(head, problem))?;
    while let Some(line) = lines.next_if(|line| line.indent > head.indent) {
        match (head.keyword, line.keyword) {
            ("when", keyword) if !matches!(keyword, "hint" | "saves") && !keyword.ends_with('>') => {
                return Err(in_line(&line, "a `when` can only have `hint` and `saves`".into()));
            }
            ("form", "verb" | "values" | "optional" | "flags" | "strict" | "style" | "run" | "as") => {
                return Err(in_line(&line, "options are read before a form is chosen; move this up".into()));
            }
            (_, "verb") => this.verbs.push(node(&line, lines)?),
            (_, "form") => this.forms.push(node(&line, lines)?),
            (_, "when") => this.whens.push(node(&line, lines)?),
            _ => setting(&mut this, &line).map_err(|problem| in_line(&line, problem))?,
        }
    }
    Ok(this)
}

fn heading(line: &Line) -> Read<Node> {
    let (subject, outcome) = line.rest.split_once(" = ").ok_or("no ` = RISK: reason`")?;
    let (label, reason) = outcome.split_once(": ").ok_or("no reason")?;
    let mut label = words(label);
    let outcome = Outcome { risk: risk(label.next().unwrap_or_default())?, id: label.next(), reason };
    Ok(match line.keyword {
        "program" | "verb" => Node { names: words(subject).collect(), outcome, ..Node::default() },
        _ => Node { condition: words(subject).map(term).collect::<Read<_>>()?, outcome, ..Node::default() },
    })
}

fn risk(word: &str) -> Read<Risk> {
    Ok(match word {
        "read" => Risk::Read,
        "privileged" => Risk::PrivilegedRead,
        "unknown" => Risk::Unknown,
        "modify" => Risk::Modify,
        "dangerous" => Risk::Dangerous,
        _ => return Err(format!("unknown risk `{word}`")),
    })
}

fn setting(node: &mut Node, line: &Line) -> Read<()> {
    let mut declare = |arity| node.options.extend(words(line.rest).flat_map(alternatives).map(|name| (name, arity)));
    match (line.keyword, line.rest) {
        ("values", _) => declare(Arity::Value),
        ("optional", _) => declare(Arity::Optional),
        ("flags", _) => declare(Arity::Flag),
        ("info", rest) => node.info.extend(words(rest)),
        ("paths", rest) => node.directories.extend(words(rest)),
        ("hint", rest) => node.hint = Some(rest),
        (keyword, "") if let Ok(switch) = keyword.parse() => node.traits.push(switch),
        ("interprets", rest) => node.actions.push(Action::Interprets(words(rest).collect())),
        ("prints", "numbers") => node.prints = Some(Prints::Numbers),
        ("prints", "names") => node.prints = Some(Prints::Names),
        ("style", rest) => node.styles.append(&mut words(rest).map(|word| named(word, "style")).collect::<Read<_>>()?),
        ("run", rest) => node.actions.push(Action::Run(run(rest)?)),
        ("as", program) => node.actions.push(Action::As(program)),
        ("analyse", name) => {
            node.actions.push(Action::Analyse(crate::classify::analyser(name).ok_or("unknown analyser")?))
        }
        ("script", rest) => node.actions.push(Action::Text(Language::Shell, sources(rest)?)),
        ("query", rest) => {
            let (kind, rest) = rest.split_once(' ').ok_or("no source")?;
            node.actions.push(Action::Text(language(kind)?, sources(rest)?));
        }
        (keyword, _) => _ = risk(keyword.strip_suffix('>').ok_or("unknown keyword")?)?,
    }
    Ok(())
}

/// The variant that `word` names.
fn named<T: FromStr>(word: &str, what: &str) -> Read<T> {
    word.parse().map_err(|_| format!("unknown {what} `{word}`"))
}

fn language(word: Text) -> Read<Language> {
    Ok(match word {
        "redis" => Language::Redis,
        "mongo" => Language::Mongo,
        _ => Language::Sql(named(word, "query kind")?),
    })
}

fn run(text: Text) -> Read<Run> {
    let mut run = Run::default();
    for word in words(text) {
        match word {
            "dashes" => run.dashes = true,
            "joined" => run.joined = true,
            "env" => run.env = true,
            _ => run.skip = number(word.strip_prefix("skip=").unwrap_or(word))?,
        }
    }
    Ok(run)
}

fn number(text: &str) -> Read<usize> {
    text.parse().map_err(|_| format!("`{text}` is not a number"))
}

fn sources(text: Text) -> Read<Vec<Source>> {
    let source = |word: Text| {
        Ok(match word {
            "stdin" => Source::Stdin,
            "args" => Source::Joined,
            _ if word.starts_with('-') => Source::Option(alternatives(word)),
            _ if word.starts_with("args") => Source::EachFrom(number(&word[4..])?.saturating_sub(1)),
            _ if word.starts_with("arg") => Source::Operand(number(&word[3..])?.saturating_sub(1)),
            _ => return Err(format!("`{word}` is neither an option nor an operand")),
        })
    };
    words(text).map(source).collect()
}

fn position(word: &str) -> Read<Position> {
    match word.strip_prefix("arg") {
        Some("") => Ok(Position::Any),
        Some(digits) => Ok(Position::Index(number(digits)?.saturating_sub(1))),
        None if word == "last" => Ok(Position::Last),
        None => Err(format!("`{word}` is neither an option nor an operand")),
    }
}

fn alternatives(text: Text) -> Vec<Text> {
    text.split(unescaped(['|'])).collect()
}

fn term(word: Text) -> Read<Term> {
    let (negated, word) = word.strip_prefix('!').map_or((false, word), |word| (true, word));
    let counts = [("args=", Ordering::Equal), ("args>", Ordering::Greater), ("args<", Ordering::Less)];
    let test = if word == "spread" {
        Test::Spread
    } else if word == "child-shell" {
        Test::ChildShell
    } else if let Some(names) = word.strip_prefix("only:") {
        Test::Only(alternatives(names))
    } else if let Some((count, order)) = counts.iter().find_map(|(sign, order)| Some((word.strip_prefix(sign)?, order)))
    {
        Test::Count(*order, number(count)?)
    } else {
        let (subject, patterns) = match word.split_once('=') {
            Some((subject, list)) => {
                let any = alternatives(list).into_iter().map(pattern).collect::<Read<_>>()?;
                (subject.trim_end_matches('!'), Some(Patterns { inverted: subject.ends_with('!'), any }))
            }
            None => (word, None),
        };
        match patterns {
            _ if alternatives(subject).iter().all(|name| name.starts_with('-')) => {
                Test::Option(alternatives(subject), patterns)
            }
            Some(patterns) if subject == "program" => Test::Program(patterns),
            Some(patterns) if subject == "word" => Test::Word(patterns),
            Some(patterns) => Test::Operand(position(subject)?, patterns),
            None => return Err(format!("`{word}` is not a term")),
        }
    };
    Ok(Term { negated, test })
}

fn pattern(text: Text) -> Read<Pattern> {
    let is_class = |name: &&str| name.len() > 1 && name.bytes().all(|byte| byte.is_ascii_lowercase());
    match text.strip_prefix('@').filter(is_class) {
        Some(name) => named(name, "class").map(Pattern::Class),
        None => Ok(Pattern::Glob(text)),
    }
}
