//! The grammar. Names are neither trimmed nor quoted.

use std::ops::Range;
use std::str::FromStr;

use super::{Node, Tree};

const MAX_CHARS: usize = 2048;
const MAX_DEPTH: usize = 16;
const PUNCTUATION: [char; 5] = [',', '[', ']', '{', '}'];

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum TreeError {
    #[error("expected {expected} at offset {offset}")]
    Syntax { expected: &'static str, offset: usize },
    #[error("is longer than {MAX_CHARS} characters")]
    TooLong,
    #[error("nests deeper than {MAX_DEPTH} levels")]
    TooDeep,
}

impl FromStr for Tree {
    type Err = TreeError;

    fn from_str(text: &str) -> Result<Self, TreeError> {
        if text.chars().count() > MAX_CHARS {
            return Err(TreeError::TooLong);
        }
        let mut parser = Parser { text, rest: text };
        let tree = parser.list(1)?;
        if parser.rest.is_empty() { Ok(tree) } else { Err(parser.expected("`,` or the end")) }
    }
}

struct Parser<'a> {
    text: &'a str,
    rest: &'a str,
}

impl<'a> Parser<'a> {
    fn expected(&self, expected: &'static str) -> TreeError {
        TreeError::Syntax { expected, offset: self.text.chars().count() - self.rest.chars().count() }
    }

    fn eat(&mut self, sign: char) -> bool {
        let after = self.rest.strip_prefix(sign);
        self.rest = after.unwrap_or(self.rest);
        after.is_some()
    }

    fn ahead_until(&self, ends: impl Fn(char) -> bool) -> (&'a str, &'a str) {
        self.rest.split_at(self.rest.find(ends).unwrap_or(self.rest.len()))
    }

    fn list(&mut self, depth: usize) -> Result<Tree, TreeError> {
        if depth > MAX_DEPTH {
            return Err(TreeError::TooDeep);
        }
        let mut nodes = vec![self.node(depth)?];
        while self.eat(',') {
            nodes.push(self.node(depth)?);
        }
        Ok(Tree(nodes))
    }

    fn node(&mut self, depth: usize) -> Result<Node, TreeError> {
        let (name, rest) = self.ahead_until(|c| PUNCTUATION.contains(&c));
        if name.is_empty() {
            return Err(self.expected("a name"));
        }
        self.rest = rest;
        let mut node = Node { name: name.to_owned(), inner: Tree::default(), range: 0..usize::MAX };
        if self.eat('[') {
            node.inner = self.list(depth + 1)?;
            if !self.eat(']') {
                return Err(self.expected("`,` or `]`"));
            }
        }
        if self.eat('{') {
            node.range = self.range()?;
            if !self.eat('}') {
                return Err(self.expected("`}`"));
            }
        }
        Ok(node)
    }

    fn range(&mut self) -> Result<Range<usize>, TreeError> {
        let first = self.number()?;
        let has_comma = self.eat(',');
        let second = if has_comma { self.number()? } else { None };
        match (first, second) {
            (None, None) => Err(self.expected("a number")),
            (Some(only), None) if !has_comma => Ok(only..only + 1),
            (start, end) => Ok(start.unwrap_or(0)..end.unwrap_or(usize::MAX)),
        }
    }

    fn number(&mut self) -> Result<Option<usize>, TreeError> {
        let (digits, rest) = self.ahead_until(|c| !c.is_ascii_digit());
        if digits.is_empty() {
            return Ok(None);
        }
        let number = digits.parse::<i32>().ok().and_then(|number| usize::try_from(number).ok());
        let number = number.ok_or_else(|| self.expected("a number of at most 2147483647"))?;
        self.rest = rest;
        Ok(Some(number))
    }
}
