//! Reads the POSIX shell language, except for here-documents, backticks and background jobs.
//!
//! The classifier's parser cannot serve here, because it drops the control flow that running a script needs.

use std::rc::Rc;

const MAX_DEPTH: usize = 24;
const CLOSERS: [&str; 8] = ["}", "then", "elif", "else", "fi", "do", "done", "esac"];

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum SyntaxError {
    #[error("syntax error: unexpected end of input")]
    Unfinished,
    #[error("syntax error near `{0}`")]
    Unexpected(String),
    #[error("the demo does not simulate {0}")]
    NotSimulated(&'static str),
}

type Parsed<T> = Result<T, SyntaxError>;
pub type List = Vec<Pipeline>;
pub type Word = Vec<Part>;

pub struct Pipeline {
    /// After `&&` or `||`, it runs only if the last status was, or was not, a success.
    pub needs_success: Option<bool>,
    pub is_negated: bool,
    pub commands: Vec<Command>,
}

pub struct Command {
    pub body: Body,
    pub redirects: Vec<Redirect>,
}

pub enum Body {
    Simple { assignments: Vec<(String, Word)>, words: Vec<Word> },
    Group(List),
    Subshell(List),
    If { condition: List, then: List, otherwise: Option<Box<Body>> },
    Loop { while_success: bool, condition: List, body: List },
    For { name: String, items: Option<Vec<Word>>, body: List },
    Case { subject: Word, arms: Vec<(Vec<Word>, List)> },
    Function { name: String, body: Rc<Command> },
}

pub struct Redirect {
    pub descriptor: usize,
    pub operator: &'static str,
    pub target: Word,
}

pub struct Part {
    pub kind: Kind,
    pub is_quoted: bool,
}

pub enum Kind {
    Text(String),
    Parameter { name: String, operator: &'static str, operand: Word },
    Output(List),
    Arithmetic(Word),
}

pub fn script(text: &str) -> Parsed<List> {
    let mut parser = Parser { rest: text, depth: 0 };
    let list = parser.list()?;
    if parser.rest.is_empty() { Ok(list) } else { Err(parser.unexpected()) }
}

/// A prompt is expanded as if it stood in double quotes.
pub fn prompt(text: &str) -> Parsed<Word> {
    Parser { rest: text, depth: 0 }.parts(true, |_| false)
}

pub fn is_name_character(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}

fn ends_word(c: char) -> bool {
    " \t\n;&|<>()".contains(c)
}

struct Parser<'a> {
    rest: &'a str,
    depth: usize,
}

impl<'a> Parser<'a> {
    fn unexpected(&self) -> SyntaxError {
        match self.rest {
            "" => SyntaxError::Unfinished,
            rest => SyntaxError::Unexpected(rest.trim_end().chars().take(20).collect()),
        }
    }

    fn eat(&mut self, token: &str) -> bool {
        self.rest.strip_prefix(token).map(|rest| self.rest = rest).is_some()
    }

    fn eat_any(&mut self, tokens: &[&'static str]) -> Option<&'static str> {
        tokens.iter().copied().find(|token| self.eat(token))
    }

    fn take_while(&mut self, keep: impl Fn(char) -> bool) -> &'a str {
        let taken;
        (taken, self.rest) = self.rest.split_at(self.rest.find(|c| !keep(c)).unwrap_or(self.rest.len()));
        taken
    }

    fn character(&mut self) -> Parsed<&'a str> {
        let taken;
        (taken, self.rest) = self.rest.split_at(self.rest.chars().next().ok_or(SyntaxError::Unfinished)?.len_utf8());
        Ok(taken)
    }

    fn blanks(&mut self) {
        while self.eat_any(&[" ", "\t", "\\\n"]).is_some() {}
        if self.eat("#") {
            self.take_while(|c| c != '\n');
        }
    }

    fn line_breaks(&mut self) {
        self.blanks();
        while self.eat("\n") {
            self.blanks();
        }
    }

    fn is_at(&self, keyword: &str) -> bool {
        self.rest.strip_prefix(keyword).is_some_and(|rest| rest.chars().next().is_none_or(ends_word))
    }

    fn keyword(&mut self, keyword: &str) -> bool {
        self.is_at(keyword) && self.eat(keyword)
    }

    fn expect(&mut self, token: &str) -> Parsed<()> {
        if self.eat(token) { Ok(()) } else { Err(self.unexpected()) }
    }

    fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        if self.depth >= MAX_DEPTH {
            return Err(SyntaxError::NotSimulated("commands that are nested so deeply"));
        }
        self.depth += 1;
        let parsed = parse(self);
        self.depth -= 1;
        parsed
    }

    fn list(&mut self) -> Parsed<List> {
        let (mut list, mut needs_success) = (Vec::new(), None);
        loop {
            self.line_breaks();
            let is_closed = self.rest.is_empty() || self.rest.starts_with(')') || self.rest.starts_with(";;");
            if needs_success.is_none() && (is_closed || CLOSERS.iter().any(|closer| self.is_at(closer))) {
                return Ok(list);
            }
            let is_negated = self.keyword("!");
            let mut commands = vec![self.nested(Self::command)?];
            while !self.rest.starts_with("||") && self.eat("|") {
                self.line_breaks();
                commands.push(self.nested(Self::command)?);
            }
            list.push(Pipeline { needs_success, is_negated, commands });
            needs_success = self.eat_any(&["&&", "||"]).map(|operator| operator == "&&");
            if self.rest.starts_with('&') {
                return Err(SyntaxError::NotSimulated("background jobs"));
            } else if needs_success.is_none() && (self.rest.starts_with(";;") || self.eat_any(&[";", "\n"]).is_none()) {
                return Ok(list);
            }
        }
    }

    fn list_until(&mut self, closer: &str) -> Parsed<List> {
        let list = self.list()?;
        self.expect(closer).map(|()| list)
    }

    fn command(&mut self) -> Parsed<Command> {
        self.blanks();
        let compound = self.compound()?;
        let (mut assignments, mut words, mut redirects) = (Vec::new(), Vec::new(), Vec::new());
        loop {
            self.blanks();
            let after_name = self.rest.trim_start_matches(is_name_character);
            if let Some(redirect) = self.redirect()? {
                redirects.push(redirect);
            } else if compound.is_some() || self.rest.chars().next().is_none_or(ends_word) {
                break;
            } else if words.is_empty() && after_name.starts_with('=') && after_name.len() < self.rest.len() {
                let name = self.take_while(is_name_character).to_owned();
                self.expect("=")?;
                assignments.push((name, self.parts(false, ends_word)?));
            } else {
                words.push(self.word()?);
            }
        }
        if compound.is_none() && assignments.is_empty() && words.is_empty() && redirects.is_empty() {
            return Err(self.unexpected());
        }
        Ok(Command { body: compound.unwrap_or(Body::Simple { assignments, words }), redirects })
    }

    fn compound(&mut self) -> Parsed<Option<Body>> {
        let while_success = self.is_at("while");
        Ok(Some(if self.eat("(") {
            Body::Subshell(self.list_until(")")?)
        } else if self.keyword("{") {
            Body::Group(self.list_until("}")?)
        } else if self.keyword("if") {
            self.conditional()?
        } else if self.keyword("while") || self.keyword("until") {
            Body::Loop { while_success, condition: self.list_until("do")?, body: self.list_until("done")? }
        } else if self.keyword("for") {
            self.for_loop()?
        } else if self.keyword("case") {
            self.case()?
        } else if self.rest.trim_start_matches(is_name_character).starts_with("()") {
            let name = self.take_while(is_name_character).to_owned();
            self.expect("()")?;
            self.line_breaks();
            Body::Function { name, body: Rc::new(self.nested(Self::command)?) }
        } else {
            return Ok(None);
        }))
    }

    fn conditional(&mut self) -> Parsed<Body> {
        let (condition, then) = (self.list_until("then")?, self.list()?);
        let otherwise = if self.keyword("elif") {
            Some(self.nested(Self::conditional)?)
        } else if self.keyword("else") {
            Some(Body::Group(self.list_until("fi")?))
        } else {
            self.expect("fi").map(|()| None)?
        };
        Ok(Body::If { condition, then, otherwise: otherwise.map(Box::new) })
    }

    fn for_loop(&mut self) -> Parsed<Body> {
        self.blanks();
        let name = self.take_while(is_name_character).to_owned();
        self.blanks();
        let mut items = self.keyword("in").then(Vec::new);
        self.blanks();
        while let Some(items) = items.as_mut().filter(|_| !self.rest.starts_with([';', '\n'])) {
            items.push(self.word()?);
        }
        self.eat(";");
        self.line_breaks();
        self.expect("do")?;
        Ok(Body::For { name, items, body: self.list_until("done")? })
    }

    fn case(&mut self) -> Parsed<Body> {
        let (subject, mut arms) = (self.word()?, Vec::new());
        self.line_breaks();
        self.expect("in")?;
        self.line_breaks();
        while !self.keyword("esac") {
            let mut patterns = vec![self.word()?];
            while self.eat("|") {
                patterns.push(self.word()?);
            }
            self.expect(")")?;
            arms.push((patterns, self.list()?));
            self.eat(";;");
            self.line_breaks();
        }
        Ok(Body::Case { subject, arms })
    }

    fn redirect(&mut self) -> Parsed<Option<Redirect>> {
        let number = match self.rest.as_bytes() {
            [b'0'..=b'9', b'<' | b'>', ..] => self.character()?.parse().ok(),
            _ => None,
        };
        if self.rest.starts_with("<<") {
            return Err(SyntaxError::NotSimulated("here-documents"));
        }
        let Some(operator) = self.eat_any(&["<&", "<", ">&", ">>", ">"]) else { return Ok(None) };
        let descriptor = number.unwrap_or(usize::from(operator.starts_with('>')));
        Ok(Some(Redirect { descriptor, operator, target: self.word()? }))
    }

    /// Takes the blanks around it too.
    fn word(&mut self) -> Parsed<Word> {
        self.blanks();
        let word = self.parts(false, ends_word)?;
        self.blanks();
        if word.is_empty() { Err(self.unexpected()) } else { Ok(word) }
    }

    fn parts(&mut self, is_quoted: bool, ends: fn(char) -> bool) -> Parsed<Word> {
        let text = |text: &str, is_quoted| Part { kind: Kind::Text(text.to_owned()), is_quoted };
        let is_plain = |c: char| !ends(c) && !"\\'\"$`".contains(c);
        let mut word = Vec::new();
        while self.rest.starts_with(|c| !ends(c)) {
            match self.character()? {
                "\\" if self.eat("\n") => {}
                "\\" if !is_quoted || self.rest.starts_with(['$', '`', '"', '\\']) => {
                    word.push(text(self.character()?, true));
                }
                "'" if !is_quoted => {
                    word.push(text(self.take_while(|c| c != '\''), true));
                    self.expect("'")?;
                }
                "\"" => {
                    let inside = self.nested(|parser| parser.parts(true, |c| c == '"'))?;
                    word.extend(inside.is_empty().then(|| text("", true)).into_iter().chain(inside));
                    self.expect("\"")?;
                }
                "`" => return Err(SyntaxError::NotSimulated("backticks")),
                "$" => word.push(Part { kind: self.nested(Self::expansion)?, is_quoted }),
                first => word.push(text(&[first, self.take_while(is_plain)].concat(), is_quoted)),
            }
        }
        Ok(word)
    }

    /// What follows a `$`.
    fn expansion(&mut self) -> Parsed<Kind> {
        if self.eat("((") {
            let sum = self.parts(true, |c| c == ')')?;
            return self.expect("))").map(|()| Kind::Arithmetic(sum));
        } else if self.eat("(") {
            return self.list_until(")").map(Kind::Output);
        }
        let is_braced = self.eat("{");
        let name = match self.rest.starts_with(|c: char| c.is_ascii_digit() || "?#@*$!-".contains(c)) {
            true => self.character()?.to_owned(),
            false => self.take_while(is_name_character).to_owned(),
        };
        if !is_braced && name.is_empty() {
            return Ok(Kind::Text("$".to_owned()));
        }
        let (mut operator, mut operand) = ("", Vec::new());
        if is_braced && let Some(found) = self.eat_any(&[":-", ":+", "-", "+", "##", "#", "%%", "%"]) {
            (operator, operand) = (found, self.parts(false, |c| c == '}')?);
        }
        self.expect(if is_braced { "}" } else { "" })?;
        Ok(Kind::Parameter { name, operator, operand })
    }
}
