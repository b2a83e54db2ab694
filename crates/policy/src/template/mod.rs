//! Command templates, in which each `{{name}}` becomes one quoted word that cannot be an option.

mod placement;
#[cfg(test)]
mod tests;

use crate::quote;
use crate::syntax::is_hidden;
use crate::{Classifier, Risk};

/// Past this many combinations of listed values, they are judged as free text.
const MAX_COMBINATIONS: usize = 256;

#[derive(Debug, Clone)]
pub struct Template {
    /// One more than `slots`, which lie between them.
    texts: Vec<String>,
    slots: Vec<Slot>,
}

#[derive(Debug, Clone)]
struct Slot {
    name: String,
    /// A program such as `sh -c` or `ssh` will read the word as shell text, so quoting alone is not enough.
    is_read_again: bool,
}

/// What a parameter may hold.
#[derive(Debug, Clone, Copy)]
pub enum Domain<'a> {
    Text,
    Number,
    OneOf(&'a [&'a str]),
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum TemplateError {
    #[error("has {0}, so it cannot be shown that a parameter stays one word")]
    Opaque(&'static str),
    #[error("{{{{{0}}}}} is not a declared parameter")]
    Undeclared(String),
    #[error(
        "{{{{{0}}}}} must be in an argument or a file name, outside quotes and substitutions; it is quoted for you"
    )]
    Misplaced(String),
    #[error("{{{{{0}}}}} would become part of an option; write `-n {{{{{0}}}}}` or `--name={{{{{0}}}}}`")]
    InOption(String),
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("`{name}` {problem}")]
pub struct ValueError {
    pub name: String,
    pub problem: ValueProblem,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum ValueProblem {
    #[error("must not be blank")]
    Blank,
    #[error("must not start with - or +, which a program would take for an option")]
    Option,
    #[error("must not hold a control character, an invisible one or a line break")]
    Control,
    #[error("must not hold `..` as part of a path")]
    Climbs,
    #[error("is read again by a shell here, so it may hold only letters, digits and _ . / : @ , -")]
    NotPlain,
}

impl Template {
    /// Braces around anything but a declared name stay as they are, for the sake of `docker --format`.
    pub fn parse(text: &str, declared: &[&str]) -> Result<Self, TemplateError> {
        let (mut texts, mut slots, mut rest) = (Vec::new(), Vec::new(), text);
        let mut literal = String::new();
        while let Some((before, after)) = rest.split_once("{{") {
            literal.push_str(before);
            match after.split_once("}}").filter(|(name, _)| declared.contains(&name.trim())) {
                Some((name, after)) => {
                    texts.push(std::mem::take(&mut literal));
                    slots.push(Slot { name: name.trim().to_owned(), is_read_again: false });
                    rest = after;
                }
                None => {
                    literal.push_str("{{");
                    rest = after;
                }
            }
        }
        texts.push(literal + rest);
        let mut template = Self { texts, slots };
        placement::check(&mut template)?;
        Ok(template)
    }

    pub fn uses(&self, name: &str) -> bool {
        self.slots.iter().any(|slot| slot.name == name)
    }

    pub fn fill(&self, value_of: impl Fn(&str) -> String) -> Result<String, ValueError> {
        let word = |slot: &Slot| {
            let value = value_of(&slot.name);
            let problem = problem_with(&value, slot.is_read_again);
            problem.map_or(Ok(quote::always(&value)), |problem| Err(ValueError { name: slot.name.clone(), problem }))
        };
        let words = self.slots.iter().map(word).collect::<Result<Vec<_>, _>>()?;
        // A value's dot can meet one of the template's, or of the next value's.
        let values = Vec::from_iter(self.slots.iter().map(|slot| value_of(&slot.name)));
        if climbs(&self.joined(|index| values[index].replace(' ', "x"))) > climbs(&self.joined(|_| "x".to_owned())) {
            let dotted = self.slots.iter().zip(&values).find(|(_, value)| value.contains(['.', '/']));
            let name = dotted.map(|(slot, _)| slot.name.clone()).unwrap_or_default();
            return Err(ValueError { name, problem: ValueProblem::Climbs });
        }
        Ok(self.joined(|index| words[index].clone()))
    }

    /// The worst that the command can do with any values, leaving aside which files they name.
    pub fn worst_risk<'a>(&self, classifier: &Classifier, domain_of: impl Fn(&str) -> Domain<'a>) -> Risk {
        let mut lines = vec![self.texts[0].clone()];
        for (slot, text) in self.slots.iter().zip(&self.texts[1..]) {
            // The classifier knows these two variables as "any text but an option" and "any number".
            let words = match domain_of(&slot.name) {
                Domain::OneOf(values) if lines.len() * values.len() <= MAX_COMBINATIONS => {
                    values.iter().map(|value| quote::always(value)).collect()
                }
                Domain::Number => vec![r#""${RANDOM}""#.to_owned()],
                Domain::Text | Domain::OneOf(_) => vec![r#""${USER}""#.to_owned()],
            };
            lines = lines.iter().flat_map(|line| words.iter().map(move |word| format!("{line}{word}{text}"))).collect();
        }
        lines.iter().map(|line| classifier.classify(line).risk).max().unwrap_or(Risk::Unknown)
    }

    fn joined(&self, word: impl Fn(usize) -> String) -> String {
        let word_before = |index: usize| index.checked_sub(1).map(&word).unwrap_or_default();
        self.texts.iter().enumerate().map(|(index, text)| word_before(index) + text).collect()
    }
}

/// How many parts of paths are `..`.
fn climbs(command: &str) -> usize {
    let unquoted = command.replace(['\'', '"', '\\'], "");
    unquoted.split(|c: char| c.is_whitespace() || "/=;|&<>()".contains(c)).filter(|part| *part == "..").count()
}

fn problem_with(value: &str, is_read_again: bool) -> Option<ValueProblem> {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "_./:@,-".contains(c);
    let problems = [
        (value.trim().is_empty(), ValueProblem::Blank),
        (value.trim_start().starts_with(['-', '+']), ValueProblem::Option),
        (value.contains(|c: char| c.is_control() || is_hidden(c)), ValueProblem::Control),
        (value.split('/').any(|part| part == ".."), ValueProblem::Climbs),
        (is_read_again && !value.chars().all(is_plain), ValueProblem::NotPlain),
    ];
    problems.into_iter().find_map(|(holds, problem)| holds.then_some(problem))
}
