//! Tokens of the small part of JavaScript that the MongoDB analyser follows.

use crate::quote::unescaped;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Token<'a> {
    Name(&'a str),
    /// A string as written, without its quotes.
    Text(&'a str),
    /// A number or a regular expression.
    Literal,
    /// A comparison, arithmetic or logic: nothing that assigns.
    Operator,
    Arrow,
    Symbol(char),
}

pub(super) fn tokens(script: &str) -> Vec<Token<'_>> {
    let mut tokens = Vec::new();
    let mut rest = script.trim_ascii_start();
    while let Some(first) = rest.chars().next() {
        let expects_value = matches!(tokens.last(), Some(Token::Symbol(':' | '(' | ',' | '[')));
        let span = |accepts: fn(char) -> bool| rest.find(|c| !accepts(c)).unwrap_or(rest.len());
        let operator = ["===", "!==", "==", "!=", "<=", ">=", "&&", "||"].into_iter().find(|op| rest.starts_with(op));
        let disputed = ["++", "--", "//", "/*", "<!"].iter().any(|start| rest.starts_with(start));
        let (token, length) = match (first, operator) {
            _ if disputed => (Token::Symbol('#'), 2),
            (_, Some(operator)) => (Token::Operator, operator.len()),
            ('=', _) if rest.starts_with("=>") => (Token::Arrow, 2),
            ('\'' | '"', _) => match closing(rest, first) {
                Some(end) => (Token::Text(&rest[1..end]), end + 1),
                None => (Token::Symbol(first), 1),
            },
            // A slash inside a character class does not end the expression, so such a class is not followed.
            ('/', _) if expects_value => match closing(rest, '/').filter(|&end| closes_classes(&rest[..end])) {
                Some(end) => {
                    let after = rest[end + 1..].trim_start_matches(['i', 'm', 's', 'g', 'u']);
                    (Token::Literal, rest.len() - after.len())
                }
                None => (Token::Symbol('/'), rest.len()),
            },
            ('/', _) if !matches!(tokens.last(), Some(Token::Name(_) | Token::Literal | Token::Symbol(')'))) => {
                (Token::Symbol('/'), 1)
            }
            ('+' | '-' | '*' | '/' | '%' | '<' | '>' | '!', _) => (Token::Operator, 1),
            ('0'..='9', _) => (Token::Literal, span(|c| c.is_ascii_digit() || c == '.' || c == 'e')),
            ('a'..='z' | 'A'..='Z' | '_' | '$', _) => {
                let length = span(|c| c.is_ascii_alphanumeric() || c == '_' || c == '$');
                (Token::Name(&rest[..length]), length)
            }
            _ => (Token::Symbol(first), first.len_utf8()),
        };
        tokens.push(token);
        // After a quote that never closes, nothing can be told from text.
        if matches!(token, Token::Symbol('\'' | '"')) {
            break;
        }
        rest = rest[length..].trim_ascii_start();
    }
    tokens
}

fn closing(text: &str, quote: char) -> Option<usize> {
    let end = 1 + text[1..].find(unescaped([quote, '\n', '\r']))?;
    text[end..].starts_with(quote).then_some(end)
}

fn closes_classes(pattern: &str) -> bool {
    !pattern.contains("\\]") && pattern.rfind('[') <= pattern.rfind(']')
}
