//! The values that `set` and `map` give to the variables in a backend's address.

use std::collections::HashMap;

use super::Statement;

/// Of one address.
const MAX_VALUES: usize = 64;
/// A variable may be set from another, or from itself.
const MAX_DEPTH: usize = 4;
const MAX_ADDRESS_BYTES: usize = 1_024;

type Values<'a> = HashMap<&'a str, Vec<&'a str>>;

pub struct Variables<'a> {
    /// For a variable that no enclosing block has set so far, as in an included file.
    anywhere: Values<'a>,
    /// The open blocks, outermost first. An `if` has no variables of its own.
    blocks: Vec<Option<Values<'a>>>,
}

impl<'a> Variables<'a> {
    pub fn new(statements: impl Iterator<Item = &'a Statement>) -> Self {
        let (mut anywhere, mut mapped) = (Values::new(), None);
        for (words, end) in statements {
            match (words.as_slice(), end, mapped) {
                ([directive, _, variable], '{', _) if directive == "map" => mapped = Some(variable.as_str()),
                (_, '}', _) => mapped = None,
                ([key, value], ';', Some(variable)) if key != "include" => {
                    anywhere.entry(variable).or_default().push(value)
                }
                ([directive, variable, value], ';', None) if directive == "set" => {
                    anywhere.entry(variable).or_default().push(value)
                }
                _ => {}
            }
        }
        Self { anywhere, blocks: vec![Some(Values::new())] }
    }

    /// Takes each statement in order.
    pub fn follow(&mut self, words: &'a [String], end: char) {
        match (words, end) {
            (_, '{') => self
                .blocks
                .push(words.first().is_none_or(|word| word != "if" && !word.starts_with("if(")).then(Values::new)),
            (_, '}') if self.blocks.len() > 1 => drop(self.blocks.pop()),
            ([directive, variable, value], ';') if directive == "set" => {
                let is_conditional = self.blocks.last().is_some_and(Option::is_none);
                let mut values = self.in_blocks(variable).filter(|_| is_conditional).cloned().unwrap_or_default();
                values.truncate(MAX_VALUES);
                values.push(value);
                if let Some(block) = self.blocks.iter_mut().flatten().next_back() {
                    block.insert(variable, values);
                }
            }
            _ => {}
        }
    }

    fn in_blocks(&self, variable: &str) -> Option<&Vec<&'a str>> {
        self.blocks.iter().rev().flatten().find_map(|block| block.get(variable))
    }

    /// Every address that `text` can stand for here. nginx's own variables stay as they are.
    pub fn expand(&self, text: &str) -> Vec<String> {
        let mut texts = vec![text.to_owned()];
        for _ in 0..MAX_DEPTH {
            texts = texts.iter().flat_map(|text| self.expand_once(text)).take(MAX_VALUES).collect();
        }
        texts.retain(|text| !text.is_empty());
        texts
    }

    fn expand_once(&self, text: &str) -> Vec<String> {
        let mut parts = text.split('$');
        let mut texts = Vec::from_iter(parts.next().map(str::to_owned));
        for part in parts {
            let braced = part.strip_prefix('{').and_then(|part| part.split_once('}'));
            let end = part.find(|c: char| !c.is_ascii_alphanumeric() && c != '_').unwrap_or(part.len());
            let (name, rest) = braced.unwrap_or(part.split_at(end));
            let variable = format!("${name}");
            let endings = match self.in_blocks(&variable).or(self.anywhere.get(variable.as_str())) {
                Some(values) => values.iter().take(MAX_VALUES).map(|value| format!("{value}{rest}")).collect(),
                None => vec![format!("${part}")],
            };
            let joined = texts.iter().flat_map(|start| endings.iter().map(move |ending| format!("{start}{ending}")));
            texts = joined.filter(|text| text.len() <= MAX_ADDRESS_BYTES).take(MAX_VALUES).collect();
        }
        texts
    }
}
