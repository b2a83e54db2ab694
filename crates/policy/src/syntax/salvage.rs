//! Picks likely commands out of a line that the parser declined. The result may only raise a verdict.

use std::collections::VecDeque;

/// A guess at one simple command.
#[derive(Debug, Default)]
pub(crate) struct Fragment {
    pub words: Vec<String>,
    /// Targets of `>` and `>>`.
    pub outputs: Vec<String>,
    /// It follows a `|`.
    pub piped: bool,
    /// Something other than the terminal is its input, or its words are probably data: a here-document, array or pattern.
    pub off_terminal: bool,
}

const KEYWORDS: [&str; 11] = ["{", "}", "!", "if", "then", "elif", "else", "while", "until", "do", "coproc"];

#[derive(Default)]
struct Splitter {
    fragments: Vec<Fragment>,
    current: Fragment,
    word: String,
    redirected: bool,
    /// The next word ends a here-document.
    names_document: bool,
    /// The lines that will end the here-documents begun on this line.
    document_ends: VecDeque<String>,
    in_array: bool,
}

impl Splitter {
    fn end_word(&mut self) {
        let word = std::mem::take(&mut self.word);
        let assignment = word.split_once('=').is_some_and(|(name, _)| super::tree::is_name(name));
        if word.is_empty() {
        } else if std::mem::take(&mut self.names_document) {
            self.document_ends.push_back(word.trim_start_matches('-').to_owned());
        } else if std::mem::take(&mut self.redirected) {
            self.current.outputs.push(word);
        } else if !self.current.words.is_empty() || !(assignment || KEYWORDS.contains(&word.as_str())) {
            self.current.words.push(word);
        }
    }

    fn end_command(&mut self) {
        self.end_word();
        self.redirected = false;
        self.names_document = false;
        self.current.off_terminal |= self.in_array || self.current.piped;
        if !self.current.words.is_empty() || !self.current.outputs.is_empty() {
            self.fragments.push(std::mem::take(&mut self.current));
        }
    }
}

pub(crate) fn fragments(text: &str) -> Vec<Fragment> {
    split(text, false)
}

/// A here-document is split by itself, so that a quote in it ends with it.
fn split(text: &str, in_document: bool) -> Vec<Fragment> {
    let mut splitter = Splitter::default();
    let mut quote = None;
    let mut characters = text.chars().peekable();
    // The quotation to resume after each open bracket.
    let mut outer = Vec::new();
    while let Some(c) = characters.next() {
        match c {
            _ if quote == Some(c) => quote = None,
            _ if quote == Some('\'') => splitter.word.push(c),
            '\\' => splitter.word.extend(characters.next().filter(|&c| c != '\n')),
            '$' if characters.next_if_eq(&'(').is_some() => {
                outer.push(quote.take());
                splitter.end_command();
            }
            _ if quote.is_some() => splitter.word.push(c),
            '\'' | '"' => quote = Some(c),
            '#' if splitter.word.is_empty() => while characters.next_if(|&c| c != '\n').is_some() {},
            ' ' | '\t' => splitter.end_word(),
            '<' => {
                splitter.end_word();
                splitter.current.off_terminal = true;
                let document = characters.next_if_eq(&'<').is_some() && characters.next_if_eq(&'<').is_none();
                splitter.names_document = document && !in_document && outer.is_empty();
            }
            '>' => {
                let after_digit = matches!(splitter.word.as_str(), "1" | "2");
                splitter.end_word();
                splitter.redirected = characters.next_if_eq(&'&').is_none();
                if !splitter.redirected {
                    characters.next_if(|c| matches!(c, '0'..='9' | '-'));
                }
                // The descriptor before the arrow is not an argument.
                splitter.current.words.pop_if(|word| matches!(word.as_str(), "1" | "2") && after_digit);
            }
            '(' | ')' | ';' | '&' | '|' | '`' | '\n' | '\r' => {
                let opens_array = c == '(' && splitter.word.ends_with('=');
                splitter.current.off_terminal |= c == ')' && outer.is_empty();
                match c {
                    '(' => outer.push(None),
                    ')' => quote = outer.pop().flatten(),
                    _ => {}
                }
                splitter.end_command();
                splitter.in_array = opens_array || (splitter.in_array && c != ')');
                splitter.current.piped |= c == '|' && characters.next_if_eq(&'|').is_none();
                while let Some(end) = splitter.document_ends.pop_front_if(|_| c == '\n') {
                    let body = document(&mut characters, &end);
                    splitter.fragments.extend(split(&body, true));
                }
            }
            _ => splitter.word.push(c),
        }
    }
    splitter.end_command();
    splitter.fragments.iter_mut().for_each(|fragment| fragment.off_terminal |= in_document);
    splitter.fragments
}

/// The lines before `end`, which is taken too.
fn document(characters: &mut impl Iterator<Item = char>, end: &str) -> String {
    let (mut body, mut line_start) = (String::new(), 0);
    for c in characters {
        if c == '\n' && body[line_start..].trim() == end {
            body.truncate(line_start);
            break;
        }
        body.push(c);
        if c == '\n' {
            line_start = body.len();
        }
    }
    body
}

/// Whether the text defines a function that pipes itself into itself or starts itself twice in the background.
pub(crate) fn has_fork_bomb(text: &str) -> bool {
    let dense: String = text.chars().filter(|c| !c.is_whitespace()).collect();
    dense.match_indices("(){").take(16).any(|(at, _)| {
        let mut calls = dense[at + 3..].split(['|', '&']);
        let (Some(name), Some(next)) = (calls.next(), calls.next()) else { return false };
        let is_repeated = || next.trim_end_matches([';', '}']) == name || next.starts_with(&format!("{name};"));
        !name.is_empty() && dense[..at].ends_with(name) && is_repeated()
    })
}
