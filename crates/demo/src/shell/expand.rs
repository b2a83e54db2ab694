//! Turns words into arguments: parameters, substitutions, sums, splitting and wildcards.

use super::pattern::{self, Field, field, text};
use super::run::{Run, Stop, Streams};
use super::syntax::{Kind, Part, Word};
use crate::disk::resolve;

impl Run<'_> {
    pub fn arguments(&mut self, words: &[Word], streams: &Streams) -> Result<Vec<String>, Stop> {
        let mut arguments = Vec::new();
        for word in words {
            for field in self.fields(word, streams)? {
                let paths = if pattern::has_wildcard(&field) { self.matching_paths(&field)? } else { Vec::new() };
                arguments.extend(paths.is_empty().then(|| text(&field)).into_iter().chain(paths));
            }
        }
        Ok(arguments)
    }

    fn fields(&mut self, word: &Word, streams: &Streams) -> Result<Vec<Field>, Stop> {
        let (mut fields, mut open) = (Vec::new(), None::<Field>);
        for (index, part) in word.iter().enumerate() {
            if matches!(&part.kind, Kind::Parameter { name, .. } if name == "@" && part.is_quoted) {
                self.charge(self.shell.arguments.concat().len() + self.shell.arguments.len())?;
                for (index, argument) in self.shell.arguments.iter().enumerate() {
                    fields.extend(open.take_if(|_| index > 0));
                    open.get_or_insert_default().extend(field(argument, true));
                }
                continue;
            }
            let value = self.part(part, index == 0, streams)?;
            if part.is_quoted || matches!(part.kind, Kind::Text(_)) {
                open.get_or_insert_default().extend(value);
                continue;
            }
            for character in value {
                match character {
                    (' ' | '\t' | '\n', false) => fields.extend(open.take()),
                    _ => open.get_or_insert_default().push(character),
                }
            }
        }
        Ok(fields.into_iter().chain(open).collect())
    }

    /// A word that is neither split nor matched against files.
    pub fn whole(&mut self, word: &Word, streams: &Streams) -> Result<Field, Stop> {
        let parts = word.iter().enumerate().map(|(index, part)| self.part(part, index == 0, streams));
        Ok(parts.collect::<Result<Vec<_>, _>>()?.concat())
    }

    fn part(&mut self, part: &Part, is_first: bool, streams: &Streams) -> Result<Field, Stop> {
        let value = match &part.kind {
            Kind::Text(text) if is_first && !part.is_quoted && (text == "~" || text.starts_with("~/")) => {
                self.parameter("HOME").unwrap_or_default() + &text[1..]
            }
            Kind::Text(text) => text.clone(),
            Kind::Output(list) => {
                let (output, captured) = streams.capturing();
                self.substituted_status = self.subshell(|run| run.list(list, &captured))?;
                String::from_utf8_lossy(&output.take()).trim_end_matches('\n').replace('\0', "")
            }
            Kind::Arithmetic(word) => {
                let sum = text(&self.whole(word, streams)?);
                self.arithmetic(&sum)?.to_string()
            }
            Kind::Parameter { name, operator, operand } => {
                let value = self.parameter(name).filter(|value| !(operator.starts_with(':') && value.is_empty()));
                match (operator.trim_start_matches(':'), value) {
                    ("-", None) | ("+", Some(_)) => text(&self.whole(operand, streams)?),
                    ("" | "-" | "+", value) | (_, value @ None) => value.unwrap_or_default(),
                    (_, Some(value)) => pattern::trimmed(&value, operator, &self.whole(operand, streams)?).to_owned(),
                }
            }
        };
        self.charge(value.len())?;
        Ok(field(&value, part.is_quoted))
    }

    pub fn parameter(&self, name: &str) -> Option<String> {
        let shell = &self.shell;
        match name {
            "?" => Some(shell.status.to_string()),
            "#" => Some(shell.arguments.len().to_string()),
            "@" | "*" => Some(shell.arguments.join(" ")),
            "-" => Some("i".to_owned()),
            "PWD" => Some(shell.directory.clone()),
            _ => match name.parse::<usize>() {
                Ok(number) => shell.arguments.get(number.checked_sub(1)?).cloned(),
                Err(_) => shell.variables.get(name).cloned(),
            },
        }
    }

    /// Adds and subtracts, with an optional `name+=` in front. Castellan's prompt counts with that.
    fn arithmetic(&mut self, expression: &str) -> Result<i64, Stop> {
        let target = expression.split_once("+=").map(|(name, _)| name.trim());
        let mut sum = 0i64;
        for term in expression.replace("+=", "+").replace(' ', "").replace('-', "+-").split('+') {
            let (sign, term) = term.strip_prefix('-').map_or((1, term), |term| (-1, term));
            if !term.chars().all(super::syntax::is_name_character) {
                return Err(Stop::Error("the demo does not simulate arithmetic other than + and -".to_owned()));
            }
            let value = term.parse().ok().or_else(|| self.parameter(term)?.parse::<i64>().ok()).unwrap_or(0);
            sum = sum.wrapping_add(value.wrapping_mul(sign));
        }
        target.map_or(Ok(()), |name| self.assign(name, sum.to_string())).map(|()| sum)
    }

    fn matching_paths(&mut self, field: &Field) -> Result<Vec<String>, Stop> {
        let mut paths = vec![String::new()];
        for name in field.split(|(c, _)| *c == '/') {
            self.charge_command()?;
            let (disk, directory) = (&self.shop.machines[self.host].disk, &self.shell.directory);
            let (matches, literal) = (pattern::matcher(name), text(name));
            let is_wanted = |found: &&str| matches(found) && (!found.starts_with('.') || literal.starts_with('.'));
            let extended = paths.iter().flat_map(|path| {
                let children = disk.children(&resolve(directory, path)).into_iter().map(|(name, _)| name);
                let names = match pattern::has_wildcard(name) {
                    true => children.filter(is_wanted).collect(),
                    false => vec![literal.as_str()],
                };
                names.into_iter().map(move |name| format!("{path}{name}/"))
            });
            paths = extended.filter(|path| disk.get(&resolve(directory, path)).is_ok()).collect();
            self.charge(paths.concat().len())?;
        }
        Ok(paths.iter().map(|path| path[..path.len() - 1].to_owned()).collect())
    }
}
