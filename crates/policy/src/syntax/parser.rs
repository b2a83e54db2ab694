//! A single-pass parser for the shell syntax that bash, dash, zsh, ksh and ash agree on. It never backtracks.

use super::tree::{Body, Chain, Command, List, Opaque, Part, Pipeline, Redirect, Script, Word, is_name, is_name_byte};

/// How deep groups, loops, substitutions and wrappers may nest.
pub(crate) const MAX_DEPTH: usize = 16;

const CLOSERS: [&str; 8] = ["}", "then", "elif", "else", "fi", "do", "done", "esac"];
const MALFORMED: Opaque = Opaque("incomplete or unusual syntax");

pub(super) type Parsed<T> = Result<T, Opaque>;

pub(crate) fn parse(text: &str) -> Parsed<Script> {
    if text.chars().any(is_hidden) {
        return Err(Opaque("a control or invisible character"));
    }
    let mut parser = Parser::new(text, 0);
    let list = parser.whole()?;
    Ok(Script { list, documents: parser.documents })
}

pub(crate) fn is_hidden(c: char) -> bool {
    (c.is_control() && c != '\n' && c != '\t')
        || matches!(c, '\u{200b}'..='\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2060}'..='\u{2069}' | '\u{feff}')
}

pub(super) fn ends_word(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t' | b'\n' | b';' | b'&' | b'|' | b'<' | b'>' | b'(' | b')')
}

struct PendingDocument {
    end: String,
    quoted: bool,
    strip_tabs: bool,
}

pub(super) struct Parser<'a> {
    text: &'a str,
    pub at: usize,
    pub depth: usize,
    /// Shells disagree about comments, `case` and here-documents inside a substitution.
    pub in_substitution: bool,
    pending: Vec<PendingDocument>,
    documents: Vec<Word>,
}

impl<'a> Parser<'a> {
    pub fn new(text: &'a str, depth: usize) -> Self {
        Self { text, at: 0, depth, in_substitution: false, pending: Vec::new(), documents: Vec::new() }
    }

    pub fn rest(&self) -> &'a str {
        self.text.get(self.at..).unwrap_or_default()
    }

    pub fn peek(&self) -> Option<u8> {
        self.text.as_bytes().get(self.at).copied()
    }

    pub fn eat(&mut self, token: &str) -> bool {
        let found = self.rest().starts_with(token);
        self.at += if found { token.len() } else { 0 };
        found
    }

    /// `keep` must treat all non-ASCII bytes alike.
    pub fn take_while(&mut self, keep: impl Fn(u8) -> bool) -> &'a str {
        let rest = self.rest();
        let length = rest.bytes().take_while(|&byte| keep(byte)).count();
        self.at += length;
        rest.get(..length).unwrap_or_default()
    }

    pub fn whole(&mut self) -> Parsed<List> {
        let list = self.list()?;
        if self.peek().is_some() || !self.pending.is_empty() { Err(MALFORMED) } else { Ok(list) }
    }

    fn blanks(&mut self) -> Parsed<()> {
        while self.eat(" ") || self.eat("\t") || self.eat("\\\n") {}
        if self.peek() == Some(b'#') {
            if self.in_substitution || self.text[..self.at].ends_with([')', '<', '>']) {
                return Err(Opaque("a comment in an unusual place"));
            }
            self.take_while(|byte| byte != b'\n');
        }
        Ok(())
    }

    fn line_breaks(&mut self) -> Parsed<()> {
        self.blanks()?;
        while self.eat("\n") {
            for document in std::mem::take(&mut self.pending) {
                let body = self.document(&document)?;
                self.documents.push(body);
            }
            self.blanks()?;
        }
        Ok(())
    }

    fn at_keyword(&self, keyword: &str) -> bool {
        self.rest().strip_prefix(keyword).is_some_and(|after| after.bytes().next().is_none_or(ends_word))
    }

    fn keyword(&mut self, keyword: &str) -> bool {
        self.at_keyword(keyword) && self.eat(keyword)
    }

    fn expect(&mut self, keyword: &str) -> Parsed<()> {
        if self.keyword(keyword) { Ok(()) } else { Err(MALFORMED) }
    }

    pub fn list(&mut self) -> Parsed<List> {
        self.depth += 1;
        if self.depth > MAX_DEPTH {
            return Err(Opaque("nesting more than 16 levels deep"));
        }
        let mut list = Vec::new();
        loop {
            self.line_breaks()?;
            let closed = matches!(self.peek(), None | Some(b')')) || self.rest().starts_with(";;");
            if closed || CLOSERS.iter().any(|closer| self.at_keyword(closer)) {
                break;
            }
            let mut pipelines = vec![self.pipeline()?];
            while self.eat("&&") || self.eat("||") {
                self.line_breaks()?;
                pipelines.push(self.pipeline()?);
            }
            let background = self.eat("&");
            list.push(Chain { pipelines, background });
            if !(background || self.peek() == Some(b'\n') || (!self.rest().starts_with(";;") && self.eat(";"))) {
                break;
            }
        }
        self.depth -= 1;
        Ok(list)
    }

    fn list_until(&mut self, closer: &str) -> Parsed<List> {
        let list = self.list()?;
        self.expect(closer)?;
        if list.is_empty() { Err(MALFORMED) } else { Ok(list) }
    }

    fn pipeline(&mut self) -> Parsed<Pipeline> {
        if self.eat("! ") {
            self.blanks()?;
        }
        let mut commands = vec![self.command()?];
        while !self.rest().starts_with("||") && (self.eat("|&") || self.eat("|")) {
            self.line_breaks()?;
            commands.push(self.command()?);
        }
        Ok(commands)
    }

    fn command(&mut self) -> Parsed<Command> {
        let Some(body) = self.compound()? else { return self.simple() };
        let mut redirects = Vec::new();
        self.blanks()?;
        while let Some(redirect) = self.redirect()? {
            redirects.push(redirect);
            self.blanks()?;
        }
        Ok(Command { body, redirects })
    }

    fn compound(&mut self) -> Parsed<Option<Body>> {
        let lists = if self.eat("((") {
            return Ok(Some(Body::Counting { steps: vec![self.arithmetic_command()?], list: Vec::new() }));
        } else if self.eat("(") {
            let list = self.list()?;
            if list.is_empty() || !self.eat(")") {
                return Err(MALFORMED);
            }
            vec![list]
        } else if self.keyword("{") {
            vec![self.list_until("}")?]
        } else if self.keyword("while") || self.keyword("until") {
            vec![self.list_until("do")?, self.list_until("done")?]
        } else if self.keyword("if") {
            let mut lists = vec![self.list_until("then")?, self.list()?];
            while self.keyword("elif") {
                lists.extend([self.list_until("then")?, self.list()?]);
            }
            if self.keyword("else") {
                lists.push(self.list()?);
            }
            self.expect("fi")?;
            lists
        } else if self.keyword("for") {
            return self.for_loop().map(Some);
        } else if self.keyword("case") {
            return self.case().map(Some);
        } else {
            return Ok(None);
        };
        Ok(Some(Body::Compound { words: Vec::new(), lists }))
    }

    fn for_loop(&mut self) -> Parsed<Body> {
        self.blanks()?;
        // dash and ash refuse this form, and so run none of it.
        if self.eat("((") {
            let steps = vec![self.arithmetic(";")?, self.arithmetic(";")?, self.arithmetic("))")?];
            self.blanks()?;
            self.eat(";");
            self.line_breaks()?;
            self.expect("do")?;
            return Ok(Body::Counting { steps, list: self.list_until("done")? });
        }
        let name = self.take_while(is_name_byte);
        self.blanks()?;
        if !is_name(name) || !self.keyword("in") {
            return Err(Opaque("a `for` loop other than `for NAME in WORDS`"));
        }
        let mut items = Vec::new();
        self.blanks()?;
        while !self.eat(";") && self.peek() != Some(b'\n') {
            items.push(self.word()?);
            self.blanks()?;
        }
        self.line_breaks()?;
        self.expect("do")?;
        Ok(Body::For { name: name.to_owned(), items, list: self.list_until("done")? })
    }

    fn case(&mut self) -> Parsed<Body> {
        if self.in_substitution {
            return Err(Opaque("`case` inside a substitution"));
        }
        self.blanks()?;
        let (mut words, mut lists) = (vec![self.word()?], Vec::new());
        self.line_breaks()?;
        self.expect("in")?;
        self.line_breaks()?;
        while !self.keyword("esac") {
            loop {
                self.blanks()?;
                words.push(self.word()?);
                self.blanks()?;
                if !self.eat("|") {
                    break;
                }
            }
            if !self.eat(")") {
                return Err(MALFORMED);
            }
            lists.push(self.list()?);
            if !self.eat(";;") && !self.at_keyword("esac") {
                return Err(MALFORMED);
            }
            self.line_breaks()?;
        }
        Ok(Body::Compound { words, lists })
    }

    fn simple(&mut self) -> Parsed<Command> {
        let (mut assignments, mut words, mut redirects) = (Vec::new(), Vec::new(), Vec::new());
        let mut after_both = false;
        loop {
            self.blanks()?;
            after_both |= self.rest().starts_with("&>");
            if let Some(redirect) = self.redirect()? {
                redirects.push(redirect);
            } else if self.joins_tests(&words) {
                self.at += 2;
                words.push(vec![Part::Text { text: "-a".into(), quoted: true }]);
            } else if self.peek() == Some(b'(') {
                return Err(Opaque("a function definition, array or extended pattern"));
            } else if self.peek().is_none_or(ends_word) && !self.rest().starts_with("<(") {
                break;
            } else if after_both {
                return Err(Opaque("words after `&>`, which dash runs as a command"));
            } else if let Some(name) = self.assigned_name().filter(|_| words.is_empty()) {
                self.at += name.len() + 1;
                let value = if self.peek().is_none_or(ends_word) { Vec::new() } else { self.word()? };
                assignments.push((name.to_owned(), value));
            } else {
                words.push(self.word()?);
            }
        }
        if assignments.is_empty() && words.is_empty() && redirects.is_empty() {
            return Err(MALFORMED);
        }
        Ok(Command { body: Body::Simple { assignments, words }, redirects })
    }

    /// `&&` or `||` inside `[[ … ]]`. dash would run what follows as a command, so it must start with an operator like `-f`.
    fn joins_tests(&self, words: &[Word]) -> bool {
        let is = |word: Option<&Word>, bracket| matches!(word.map(Vec::as_slice), Some([Part::Text { text, quoted: false }]) if text == bracket);
        let Some(next) = ["&& ", "|| "].iter().find_map(|operator| self.rest().strip_prefix(operator)) else {
            return false;
        };
        let unary = matches!(next.strip_prefix("! ").unwrap_or(next).as_bytes(), [b'-', letter, b' ', ..] if letter.is_ascii_alphabetic());
        unary && is(words.first(), "[[") && !is(words.last(), "]]")
    }

    fn assigned_name(&self) -> Option<&'a str> {
        let (name, after) = self.rest().split_at(self.rest().bytes().take_while(|&byte| is_name_byte(byte)).count());
        (after.starts_with('=') && is_name(name)).then_some(name)
    }

    fn redirect(&mut self) -> Parsed<Option<Redirect>> {
        let digits = self.rest().bytes().take_while(u8::is_ascii_digit).count();
        match self.rest().as_bytes().get(digits..).unwrap_or_default() {
            [b'<', b'(', ..] if digits == 0 => return Ok(None),
            [b'<' | b'>', b'(', ..] => return Err(Opaque("a process substitution that is written to")),
            [b'<' | b'>', ..] if digits > 1 => return Err(Opaque("a file descriptor above 9")),
            [b'&', b'>', ..] if digits > 0 => return Err(Opaque("a number before `&>`")),
            [b'<' | b'>', ..] | [b'&', b'>', ..] => {}
            _ => return Ok(None),
        }
        if digits == 1 && self.rest().as_bytes().get(1) == Some(&b'<') && self.peek() != Some(b'0') {
            return Err(Opaque("input on a descriptor other than 0"));
        }
        self.at += digits;
        if self.eat(">&") || self.eat("<&") {
            self.blanks()?;
            return match self.rest().as_bytes() {
                // Not 0: after `<file 1>&0`, writing to /dev/stdout would open the file.
                [b'1' | b'2' | b'-', after @ ..] if after.first().is_none_or(|byte| b" \t\n;&|)".contains(byte)) => {
                    self.at += 1;
                    Ok(Some(Redirect::Duplicate))
                }
                _ => Ok(Some(Redirect::Output(self.word()?))),
            };
        }
        let make = if self.eat("<<<") {
            Redirect::Text
        } else if self.eat("<<") {
            return self.document_start().map(Some);
        } else if ["&>>", "&>", ">>", ">|", ">", "<>"].iter().any(|operator| self.eat(operator)) {
            Redirect::Output
        } else {
            self.at += 1;
            Redirect::Input
        };
        self.blanks()?;
        Ok(Some(make(self.word()?)))
    }

    fn document_start(&mut self) -> Parsed<Redirect> {
        let strip_tabs = self.eat("-");
        self.blanks()?;
        let raw = self.take_while(|byte| !ends_word(byte));
        let within = |quote| raw.strip_prefix(quote)?.strip_suffix(quote);
        let unquoted = within('\'').or_else(|| within('"')).or_else(|| raw.strip_prefix('\\'));
        let end = unquoted.unwrap_or(raw);
        if self.in_substitution || end.is_empty() || !end.bytes().all(is_name_byte) {
            return Err(Opaque("an unusual here-document"));
        }
        self.pending.push(PendingDocument { end: end.to_owned(), quoted: unquoted.is_some(), strip_tabs });
        Ok(Redirect::Document(self.documents.len() + self.pending.len() - 1))
    }

    fn document(&mut self, document: &PendingDocument) -> Parsed<Word> {
        let mut text = String::new();
        loop {
            if self.peek().is_none() || self.in_substitution {
                return Err(Opaque("an unfinished here-document"));
            }
            let line = self.take_while(|byte| byte != b'\n');
            self.eat("\n");
            let line = if document.strip_tabs { line.trim_start_matches('\t') } else { line };
            if line == document.end {
                break;
            }
            if !document.quoted && line.ends_with('\\') {
                return Err(Opaque("a continued line in a here-document"));
            }
            text.extend([line, "\n"]);
        }
        if document.quoted {
            return Ok(vec![Part::Text { text, quoted: true }]);
        }
        let mut word = Vec::new();
        Parser::new(&text, self.depth).quoted(&mut word, None)?;
        Ok(word)
    }
}
