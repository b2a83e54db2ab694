//! MongoDB shell scripts. Only expressions are followed: no assignment, loop or computed call is READ.

mod lexer;
mod vocabulary;

use self::lexer::Token::{self, Arrow, Literal, Name, Operator, Symbol, Text};
use self::vocabulary::{CHANGES, DESTROYS, FUNCTIONS, HANDLES, LIBRARY_METHODS, READ_COMMANDS, READ_METHODS, SECRETS};
use super::{MAX_QUERY_BYTES, shown, too_long, verdict};
use crate::{Risk, Verdict};

/// Deeper nesting of brackets and callbacks is UNKNOWN.
const MAX_DEPTH: usize = 32;

pub(crate) fn mongo(script: &str) -> Vec<Verdict> {
    if script.len() > MAX_QUERY_BYTES {
        return vec![too_long("mongo.too-long")];
    }
    let tokens = lexer::tokens(script);
    let mut reader = Reader { rest: &tokens, parameters: Vec::new(), depth: 0 };
    let shape = match reader.script() {
        Some(()) => verdict(Risk::Read, "mongo.read", "the script only calls methods that read"),
        None => verdict(Risk::Unknown, "mongo.opaque", "the script is more than calls to methods known to only read")
            .hinted("calls such as db.c.find(…), db.serverStatus() and rs.status() are READ"),
    };
    let mut found: Vec<Verdict> = (0..tokens.len()).filter_map(|at| effect(&tokens[at..])).collect();
    // No write has the shape of a read, so that alone is not held against a script of known calls.
    if found.iter().all(|found| found.risk < Risk::Modify) || tokens.windows(2).any(is_unknown_call) {
        found.insert(0, shape);
    }
    found
}

fn is_unknown_call(pair: &[Token]) -> bool {
    let known = [&CHANGES, &DESTROYS, &FUNCTIONS, &HANDLES, &LIBRARY_METHODS, &READ_METHODS];
    match *pair {
        [Name("runCommand" | "adminCommand"), _] => false,
        [Name(name), Symbol('(')] => !known.iter().any(|words| words.has(name)),
        [Symbol(']' | ')'), Symbol('(')] => true,
        _ => false,
    }
}

/// Names what a script is seen to do, whether or not its shape is understood.
fn effect(tokens: &[Token]) -> Option<Verdict> {
    let dangerous = |reason: String| Some(verdict(Risk::Dangerous, "mongo.dangerous", reason));
    let name = match *tokens {
        [
            Symbol('.'),
            Name(name @ ("deleteMany" | "remove" | "updateMany")),
            Symbol('('),
            Symbol('{'),
            Symbol('}'),
            ..,
        ]
        | [Symbol('.'), Name(name @ ("deleteMany" | "remove")), Symbol('('), Symbol(')'), ..] => {
            return dangerous(format!("{name} without a filter reaches every document"));
        }
        [Symbol('.'), Name(name), Symbol('('), ..] if !matches!(name, "runCommand" | "adminCommand") => name,
        [Name("runCommand" | "adminCommand"), Symbol('('), Symbol('{'), Name(name) | Text(name), ..]
        | [Name("runCommand" | "adminCommand"), Symbol('('), Text(name), ..] => name,
        [Name(stage @ ("$out" | "$merge")) | Text(stage @ ("$out" | "$merge")), ..] => {
            return Some(verdict(Risk::Modify, "mongo.mutate", format!("{stage} writes the result to a collection")));
        }
        [Name("system"), Symbol('.'), Name("users" | "keys"), ..]
        | [Text("system.users" | "system.keys"), ..]
        | [Name("show"), Name("users"), ..] => "getUsers",
        _ => return None,
    };
    if DESTROYS.has(name) {
        dangerous(format!("{name} erases data or stops the server"))
    } else if CHANGES.has(name) {
        Some(verdict(Risk::Modify, "mongo.mutate", format!("{} changes data or server state", shown(name))))
    } else {
        SECRETS
            .has(name)
            .then(|| verdict(Risk::PrivilegedRead, "mongo.credentials", "the script reads accounts or keys"))
    }
}

/// Accepts the reading subset; every method gives `None` on anything else.
struct Reader<'t, 'a> {
    rest: &'t [Token<'a>],
    /// Parameters of the callbacks that enclose this point.
    parameters: Vec<&'a str>,
    depth: usize,
}

impl<'a> Reader<'_, 'a> {
    fn script(&mut self) -> Option<()> {
        loop {
            match self.rest {
                [Name("show" | "use"), Name(_), rest @ ..] => self.rest = rest,
                _ => self.expression()?,
            }
            while self.eat(Symbol(';')) {}
            if self.rest.is_empty() {
                return Some(());
            }
            // Anything but a name could continue the statement before it.
            matches!(self.rest, [Name(_), ..]).then_some(())?;
        }
    }

    fn next(&mut self) -> Option<Token<'a>> {
        self.rest.split_off_first().copied()
    }

    fn eat(&mut self, token: Token) -> bool {
        let found = self.rest.first() == Some(&token);
        if found {
            self.next();
        }
        found
    }

    fn expect(&mut self, symbol: char) -> Option<()> {
        self.eat(Symbol(symbol)).then_some(())
    }

    fn expression(&mut self) -> Option<()> {
        self.depth += 1;
        (self.depth <= MAX_DEPTH).then_some(())?;
        loop {
            while self.eat(Operator) {}
            self.operand()?;
            if !self.eat(Operator) {
                self.depth -= 1;
                return Some(());
            }
        }
    }

    fn operand(&mut self) -> Option<()> {
        self.eat(Name("new"));
        match self.next()? {
            Literal | Text(_) | Name("true" | "false" | "null") => Some(()),
            Symbol('[') => self.list(']', Self::expression),
            Symbol('{') => self.list('}', Self::field),
            Symbol('(') => self.expression().and_then(|()| self.expect(')')),
            Name("db" | "rs" | "sh") => self.chain(true),
            Name("JSON" | "EJSON" | "Object" | "Math" | "Date" | "console") if self.eat(Symbol('.')) => {
                matches!(self.next()?, Name(method) if LIBRARY_METHODS.has(method)).then_some(())?;
                self.arguments().and_then(|()| self.chain(false))
            }
            Name(function) if FUNCTIONS.has(function) => self.arguments().and_then(|()| self.chain(false)),
            Name(name) if self.parameters.contains(&name) => self.chain(false),
            _ => None,
        }
    }

    /// Properties and calls. A chain must end in data: a handle's property could be a method that writes.
    fn chain(&mut self, mut on_handle: bool) -> Option<()> {
        loop {
            match *self.rest {
                [Symbol('['), Literal, Symbol(']'), ..] => self.rest = &self.rest[3..],
                [Symbol('['), Text(name), Symbol(']'), ..] if is_plain_property(name) => self.rest = &self.rest[3..],
                [Symbol('['), Name(name), Symbol(']'), Symbol('.'), ..]
                    if on_handle && self.parameters.contains(&name) =>
                {
                    self.rest = &self.rest[3..];
                }
                [Symbol('.'), Name(method), Symbol('('), ..] => {
                    self.rest = &self.rest[2..];
                    self.call(method)?;
                    on_handle = HANDLES.has(method) || (on_handle && method == "explain");
                }
                [Symbol('.'), Name(name), ..] if is_plain_property(name) => self.rest = &self.rest[2..],
                _ => return (!on_handle).then_some(()),
            }
        }
    }

    fn call(&mut self, method: &str) -> Option<()> {
        match (method, self.rest) {
            ("forEach" | "map" | "filter" | "some" | "every", _) => {
                self.expect('(')?;
                self.callback().and_then(|()| self.expect(')'))
            }
            (
                "runCommand" | "adminCommand",
                [_, Symbol('{'), Name(name) | Text(name), ..] | [_, Text(name), Symbol(')'), ..],
            ) => {
                (READ_COMMANDS.has(name) || SECRETS.has(name)).then_some(())?;
                self.arguments()
            }
            _ if READ_METHODS.has(method) || HANDLES.has(method) || SECRETS.has(method) => self.arguments(),
            _ => None,
        }
    }

    fn callback(&mut self) -> Option<()> {
        let (parameter, body) = match *self.rest {
            [Name("print" | "printjson" | "printjsononeline"), Symbol(')'), ..] => return self.next().map(drop),
            [Name(parameter), Arrow, ..] => (parameter, 2),
            [Symbol('('), Name(parameter), Symbol(')'), Arrow, ..]
            | [Name("function"), Symbol('('), Name(parameter), Symbol(')'), ..] => (parameter, 4),
            _ => return None,
        };
        (!FUNCTIONS.has(parameter)).then_some(())?;
        self.rest = &self.rest[body..];
        self.parameters.push(parameter);
        if self.eat(Symbol('{')) {
            while !self.eat(Symbol('}')) {
                self.eat(Name("return"));
                self.expression()?;
                (self.eat(Symbol(';')) || self.rest.first() == Some(&Symbol('}'))).then_some(())?;
            }
        } else {
            self.expression()?;
        }
        self.parameters.pop().map(drop)
    }

    fn arguments(&mut self) -> Option<()> {
        self.expect('(')?;
        self.list(')', Self::expression)
    }

    fn field(&mut self) -> Option<()> {
        let (Name(key) | Text(key)) = self.next()? else { return None };
        // An escape could spell `$out`; the others run JavaScript on the server or, as `out`, name a target.
        (!key.contains('\\') && !matches!(key, "$where" | "$function" | "$accumulator" | "out")).then_some(())?;
        self.expect(':')?;
        self.expression()
    }

    fn list(&mut self, close: char, item: fn(&mut Self) -> Option<()>) -> Option<()> {
        while !self.eat(Symbol(close)) {
            item(self)?;
            if !self.eat(Symbol(',')) {
                return self.expect(close);
            }
        }
        Some(())
    }
}

fn is_plain_property(name: &str) -> bool {
    let internal = name.starts_with('_') && name != "_id";
    !internal && !name.contains('\\') && !matches!(name, "constructor" | "prototype")
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn mongo(script: &str) -> Verdict {
        super::mongo(script).into_iter().reduce(crate::query::worse).unwrap()
    }

    #[test]
    fn scripts_are_judged_by_what_they_call() {
        let cases: [(Risk, &[&str]); 5] = [
            (
                Risk::Read,
                &[
                    "rs.status()",
                    "show dbs",
                    "db.serverStatus().connections",
                    "db.adminCommand({ping: 1})",
                    "db.getSiblingDB('a').logs.find({msg: /drop/i, op: 'db.x.drop()'}).sort({_id: -1}).limit(5)",
                    "rs.status().members.forEach(m => print(m.name + ' ' + m.stateStr))",
                    "db.getCollectionNames().forEach(function(c) { printjson(db[c].stats().size / 1024); })",
                    "db.o.aggregate([{$match: {at: {$gt: new Date(Date.now() - 1000)}}}]); db.stats()",
                ],
            ),
            (Risk::PrivilegedRead, &["db.system.users.find()", "db.getUsers()", "db.runCommand({usersInfo: 1})"]),
            (
                Risk::Unknown,
                &[
                    "",
                    "load('x.js')",
                    "db.c['drop']()",
                    "db.c.find().forEach(db.c.drop)",
                    "print(db.c.drop)",
                    "print(`a`)",
                    "db.c.aggregate([{'\\u0024out': 'x'}])",
                    "db.c.find({$where: 'f()'})",
                    "db.runCommand({profile: 2})",
                    "db.stats = 1",
                    "db.c.find('open",
                    "db.stats()\n(1)",
                ],
            ),
            (Risk::Modify, &["db.c.deleteMany({a: 1})", "db.c.aggregate([{$out: 'x'}])", "rs.stepDown()"]),
            (
                Risk::Dangerous,
                &[
                    "db.dropDatabase()",
                    "var c = db.c; c.drop()",
                    "db.c.deleteMany({})",
                    "db.adminCommand({shutdown: 1})",
                ],
            ),
        ];
        for (risk, scripts) in cases {
            for script in scripts {
                assert_eq!(mongo(script).risk, risk, "{script}");
            }
        }
    }

    #[test]
    fn length_and_depth_are_limited() {
        assert_eq!(mongo(&"db.stats();".repeat(7000)).rule_id, "mongo.too-long");
        assert_eq!(mongo(&format!("{}1{}", "[".repeat(9000), "]".repeat(9000))).risk, Risk::Unknown);
    }

    proptest! {
        #[test]
        fn any_text_gets_a_reason(script in r#"(db|\.find|\.map|=>|é|1|[ \n'"\\/:;,.(){}\[\]-]){0,24}"#) {
            prop_assert!(!mongo(&script).reason.is_empty());
        }
    }
}
