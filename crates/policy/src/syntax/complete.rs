//! Refuses lines that would leave a shell waiting for more. It never refuses valid bash: when unsure it accepts.

use super::parser::ends_word;

/// Deeper nesting is accepted unread.
const MAX_DEPTH: usize = 64;

/// Why a shell would wait for more input, and where the unfinished part starts.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{cause} at line {line}, column {column}")]
pub struct Incomplete {
    cause: Cause,
    line: usize,
    column: usize,
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
enum Cause {
    #[error("unclosed {0}")]
    Unclosed(&'static str),
    #[error("no line {0:?} ends the here-document")]
    HereDocument(String),
    #[error("nothing follows the {0}")]
    Trailing(&'static str),
}

enum Stop {
    Unsure,
    Refuse(Cause, usize),
}

type Scan = Result<(), Stop>;

/// Checks quotes, substitutions, here-documents and the end of the line.
pub fn check_complete(command: &str) -> Result<(), Incomplete> {
    let mut scanner = Scanner { text: command.as_bytes(), at: 0, depth: 0 };
    let Err(Stop::Refuse(cause, at)) = scanner.commands(None) else { return Ok(()) };
    let before = command.get(..at).unwrap_or(command);
    let column = before.rsplit('\n').next().map_or(0, |line| line.chars().count()) + 1;
    Err(Incomplete { cause, line: before.matches('\n').count() + 1, column })
}

struct HereDocument {
    end: Vec<u8>,
    quoted: bool,
    strip_tabs: bool,
    at: usize,
}

impl HereDocument {
    fn refusal(&self) -> Stop {
        Stop::Refuse(Cause::HereDocument(String::from_utf8_lossy(&self.end).chars().take(40).collect()), self.at)
    }
}

struct Scanner<'a> {
    text: &'a [u8],
    at: usize,
    depth: usize,
}

impl Scanner<'_> {
    fn rest(&self) -> &[u8] {
        self.text.get(self.at..).unwrap_or_default()
    }

    fn peek(&self) -> Option<u8> {
        self.text.get(self.at).copied()
    }

    fn eat(&mut self, token: &str) -> bool {
        let found = self.rest().starts_with(token.as_bytes());
        self.at += if found { token.len() } else { 0 };
        found
    }

    /// Scans to the end of the text, or of the `$(` opened at `opened`.
    fn commands(&mut self, opened: Option<usize>) -> Scan {
        let mut documents = Vec::new();
        let mut dangling = None;
        let mut parens = 0usize;
        let mut in_word = false;
        // Inside `((`, `[`, `=(` or a pattern, `<<` and `#` may be plain text.
        let mut ambiguous = false;
        let mut brackets = 0usize;
        while let Some(byte) = self.peek() {
            let start = self.at;
            if self.eat("\\\n") {
                if self.peek().is_none() {
                    return Err(Stop::Refuse(Cause::Trailing("backslash"), start));
                }
                if start > 0 && b"$<(|&".contains(&self.text[start - 1]) {
                    return Err(Stop::Unsure);
                }
                continue;
            }
            match byte {
                b' ' | b'\t' => self.at += 1,
                b'\n' => {
                    self.at += 1;
                    documents.drain(..).try_for_each(|document| self.body(&document, opened.is_some()))?;
                }
                b'#' if !in_word => {
                    if ambiguous || brackets > 0 || (start > 0 && self.text[start - 1] == b')') {
                        return Err(Stop::Unsure);
                    }
                    self.at += self.rest().iter().take_while(|&&b| b != b'\n').count();
                }
                b'|' | b'&' => {
                    let operator = ["||", "&&", "|&", "|"].into_iter().find(|operator| self.eat(operator));
                    self.at += usize::from(operator.is_none());
                    dangling = operator.map(|operator| (operator, start));
                }
                _ => {
                    dangling = None;
                    if self.eat("<<<") {
                    } else if self.eat("<<") {
                        if ambiguous || brackets > 0 {
                            return Err(Stop::Unsure);
                        }
                        documents.push(self.delimiter(start)?);
                        in_word = true;
                        continue;
                    } else if byte == b'(' {
                        ambiguous |= in_word || self.rest().starts_with(b"((");
                        parens += 1;
                        self.at += 1;
                    } else if byte == b')' {
                        self.at += 1;
                        if parens == 0 && opened.is_some() {
                            return if documents.is_empty() { Ok(()) } else { Err(Stop::Unsure) };
                        }
                        parens = parens.saturating_sub(1);
                    } else {
                        // The `)` of a case pattern cannot be told from the end of `$(` without a full parser.
                        if opened.is_some() && !in_word && self.rest().starts_with(b"case") {
                            return Err(Stop::Unsure);
                        }
                        ambiguous |= self.rest().starts_with(b"=~");
                        brackets = (brackets + usize::from(byte == b'[')).saturating_sub(usize::from(byte == b']'));
                        match self.piece(false) {
                            // Arithmetic is scanned without matching `${`.
                            Err(Stop::Refuse(Cause::Unclosed("${"), _)) if ambiguous || brackets > 0 => {
                                return Err(Stop::Unsure);
                            }
                            scanned => scanned?,
                        }
                    }
                }
            }
            in_word = !ends_word(byte);
        }
        match (opened, documents.first(), dangling) {
            (Some(at), ..) => Err(Stop::Refuse(Cause::Unclosed("$("), at)),
            (_, Some(document), _) => Err(document.refusal()),
            (.., Some((operator, at))) => Err(Stop::Refuse(Cause::Trailing(operator), at)),
            _ => Ok(()),
        }
    }

    /// Consumes one character, or one whole quotation or expansion.
    fn piece(&mut self, in_quotes: bool) -> Scan {
        self.depth += 1;
        if self.depth > MAX_DEPTH {
            return Err(Stop::Unsure);
        }
        let start = self.at;
        if self.eat("$$") {
        } else if self.rest().starts_with(b"$\\\n") || (in_quotes && self.rest().starts_with(b"$[")) {
            return Err(Stop::Unsure);
        } else if self.eat("$((") {
            self.arithmetic(start)?;
        } else if self.eat("$(") {
            self.commands(Some(start))?;
        } else if self.eat("${") {
            self.until(b'}', "${", start, |scanner| match scanner.rest() {
                [b'<' | b'>', b'(', ..] => Err(Stop::Unsure),
                _ => scanner.piece(false),
            })?;
        } else if self.eat("`") {
            self.until(b'`', "backtick", start, Self::escaped)?;
        } else if !in_quotes && self.eat("$'") {
            self.until(b'\'', "$' quote", start, Self::escaped)?;
        } else if !in_quotes && self.eat("'") {
            self.until(b'\'', "single quote", start, |scanner| {
                scanner.at += 1;
                Ok(())
            })?;
        } else if !in_quotes && self.eat("\"") {
            self.until(b'"', "double quote", start, |scanner| scanner.piece(true))?;
        } else if !in_quotes && self.rest() == b"\\" {
            return Err(Stop::Refuse(Cause::Trailing("backslash"), start));
        } else {
            self.escaped()?;
        }
        self.depth -= 1;
        Ok(())
    }

    fn escaped(&mut self) -> Scan {
        self.at += if self.peek() == Some(b'\\') { 2 } else { 1 };
        Ok(())
    }

    fn until(&mut self, end: u8, what: &'static str, start: usize, step: fn(&mut Self) -> Scan) -> Scan {
        while let Some(byte) = self.peek() {
            if byte == end {
                self.at += 1;
                return Ok(());
            }
            step(self)?;
        }
        Err(Stop::Refuse(Cause::Unclosed(what), start))
    }

    fn arithmetic(&mut self, start: usize) -> Scan {
        let mut open = 2usize;
        while let Some(byte) = self.peek() {
            if b"'\"`\\#\n".contains(&byte) {
                return Err(Stop::Unsure);
            }
            self.at += 1;
            open = open + usize::from(byte == b'(') - usize::from(byte == b')');
            if open == 0 {
                return Ok(());
            }
        }
        Err(Stop::Refuse(Cause::Unclosed("$(("), start))
    }

    fn delimiter(&mut self, at: usize) -> Result<HereDocument, Stop> {
        let mut document = HereDocument { end: Vec::new(), quoted: false, strip_tabs: self.eat("-"), at };
        while self.eat(" ") || self.eat("\t") {}
        let mut quote = None;
        while let Some(byte) = self.peek().filter(|&byte| quote.is_some() || !ends_word(byte)) {
            self.at += 1;
            match byte {
                b'$' | b'`' | b'\n' | b'#' => return Err(Stop::Unsure),
                b'\\' if quote.is_some() || !self.peek().is_some_and(|b| b.is_ascii_alphanumeric()) => {
                    return Err(Stop::Unsure);
                }
                b'\\' => document.quoted = true,
                _ if quote == Some(byte) => quote = None,
                b'\'' | b'"' if quote.is_none() => {
                    quote = Some(byte);
                    document.quoted = true;
                }
                _ => document.end.push(byte),
            }
        }
        match quote {
            Some(_) => Err(document.refusal()),
            None if document.end.is_empty() || self.peek() == Some(b'(') => Err(Stop::Unsure),
            None => Ok(document),
        }
    }

    fn body(&mut self, document: &HereDocument, in_substitution: bool) -> Scan {
        while self.peek().is_some() {
            let length = self.rest().iter().take_while(|&&b| b != b'\n').count();
            let whole = &self.text[self.at..self.at + length];
            self.at += length + 1;
            let tabs = if document.strip_tabs { whole.iter().take_while(|&&b| b == b'\t').count() } else { 0 };
            let line = &whole[tabs..];
            if line == document.end || whole == document.end {
                return Ok(());
            }
            // bash joins continued lines first, and lets `EOF)` end both the document and the substitution.
            if (!document.quoted && line.ends_with(b"\\")) || (in_substitution && line.starts_with(&document.end)) {
                return Err(Stop::Unsure);
            }
        }
        Err(document.refusal())
    }
}
