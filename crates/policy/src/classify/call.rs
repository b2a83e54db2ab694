//! Sorts a command's arguments into verbs, options and operands, the way the program would.
//!
//! Where the rules do not say how an option is read, both readings are kept, so that a mistake can only raise a verdict.

use super::arg::{Arg, HOLES, Spread};
use crate::rules::model::{Action, Arity, Node, Style, Trait};
use crate::wildcard::Syntax;

#[derive(Debug)]
pub(super) struct Opt {
    /// With its dashes, as written.
    pub name: String,
    pub value: Option<Arg>,
    pub declared: bool,
    /// The word is probably another option's value, so it counts against a command but never for it.
    pub doubtful: bool,
}

#[derive(Debug)]
pub(crate) struct Call<'a> {
    pub(super) tool: &'a str,
    /// Everything after the program's name.
    pub(super) args: &'a [Arg],
    /// The program's node, then each verb's.
    pub(super) path: Vec<&'static Node>,
    pub(super) node: &'static Node,
    pub(super) verb: Option<&'a Arg>,
    pub(super) options: Vec<Opt>,
    pub(super) operands: Vec<&'a Arg>,
    /// The command that `run` starts, or the arguments that `as` hands on.
    pub(super) inner: &'a [Arg],
    /// An expansion or glob could add options.
    pub(super) hidden_options: bool,
    /// An expansion could move the verb or the inner command.
    pub(super) shifted: bool,
    pub(super) unknown_verb: Option<&'a Arg>,
    /// The first undeclared option at a place where that matters.
    pub(super) unknown_option: Option<String>,
    pub(super) in_child_shell: bool,
}

impl<'a> Call<'a> {
    pub(super) fn read(tool: &'a str, program: &'static Node, args: &'a [Arg], in_child_shell: bool) -> Self {
        let mut call = Self {
            tool,
            args,
            path: vec![program],
            node: program,
            verb: None,
            options: Vec::new(),
            operands: Vec::new(),
            inner: &[],
            hidden_options: false,
            shifted: false,
            unknown_verb: None,
            unknown_option: None,
            in_child_shell,
        };
        call.scan();
        if call.has(Trait::Strict) || call.node.run().is_some() {
            call.require_known_options();
        }
        call
    }

    pub(super) fn has(&self, wanted: Trait) -> bool {
        self.path.iter().any(|node| node.traits.contains(&wanted))
    }

    pub(super) fn has_style(&self, wanted: Style) -> bool {
        self.path.iter().any(|node| node.styles.contains(&wanted))
    }

    fn scan(&mut self) {
        let mut rest = self.args;
        let mut options_ended = false;
        // After an undeclared option, `--` may have been its value.
        let mut end_in_doubt = false;
        let mut spread = false;
        let last_dashes = self.args.iter().rposition(|arg| arg.is("--"));
        if let [first, after @ ..] = rest
            && self.has_style(Style::Bare)
            && first.literal().is_some_and(|text| !text.starts_with('-'))
        {
            rest = self.bare_options(first, after);
        }
        while let [arg, after @ ..] = rest {
            if self.node.actions.iter().any(|action| matches!(action, Action::As(_))) {
                break;
            }
            let is_option = !options_ended && arg.text.len() > 1 && arg.text.starts_with('-');
            if is_option && arg.is("--") {
                options_ended = true;
                end_in_doubt = self.options.last().is_some_and(|option| !option.declared && option.value.is_some());
                rest = after;
                continue;
            }
            if is_option && !(self.has_style(Style::DashVerbs) && self.find_verb(arg).is_some()) {
                let takes_next = self.option(arg, after.first(), false);
                spread |= arg.spread != Spread::One;
                rest = after;
                if let (true, [value, after @ ..]) = (takes_next, rest) {
                    self.hidden_options |= value.spread != Spread::One && value.may_hide_option();
                    self.doubtful_option(value, after.first());
                    if value.spread != Spread::One {
                        spread = true;
                        self.operands
                            .extend((self.node.verbs.is_empty() && self.node.run().is_none()).then_some(value));
                    }
                    rest = after;
                }
                continue;
            }
            if let Some(run) = self.node.run() {
                let dashes_follow = last_dashes.is_some_and(|at| at > self.args.len() - rest.len());
                if self.operands.len() >= run.skip && (options_ended || !run.dashes || !dashes_follow) {
                    // Some programs start the command at an operand before `--`, and others after it.
                    self.shifted |= spread || self.hidden_options || self.operands.len() > run.skip;
                    break;
                }
            }
            self.hidden_options |= (!options_ended || end_in_doubt) && arg.may_hide_option();
            if end_in_doubt {
                self.doubtful_option(arg, after.first());
            }
            spread |= arg.spread != Spread::One;
            if self.node.verbs.is_empty() || self.unknown_verb.is_some() {
                self.operands.push(arg);
                options_ended |= self.has_style(Style::Ordered);
            } else {
                self.shifted |= spread || self.hidden_options;
                self.enter_verb(arg);
                options_ended |= self.node.verbs.is_empty() && self.has_style(Style::Operands);
            }
            rest = after;
        }
        self.shifted |= spread && !self.node.verbs.is_empty();
        self.inner = rest;
    }

    fn find_verb(&self, arg: &Arg) -> Option<&'static Node> {
        let ignore_case = self.has_style(Style::NoCase);
        let named = |name: &&str| match (arg.literal(), name.split_once('[')) {
            (None, _) => *name == "*",
            (Some(word), Some((stem, tail))) => {
                word.strip_prefix(stem).is_some_and(|more| tail.starts_with(more) && !more.ends_with(']'))
            }
            (Some(word), None) => {
                Syntax::Rule.compare(name, word, ignore_case, false) && !(*name == "*" && word.starts_with('-'))
            }
        };
        self.node.verbs.iter().find(|verb| verb.names.iter().any(named))
    }

    fn enter_verb(&mut self, arg: &'a Arg) {
        // An undeclared option may have taken this word as its value.
        self.require_known_options();
        // An unknown word could be a named verb rather than the catch-all.
        self.shifted |= arg.literal().is_none() && self.node.verbs.len() > 1;
        match self.find_verb(arg) {
            Some(verb) => {
                self.path.push(verb);
                self.node = verb;
                self.verb = Some(arg);
            }
            None => {
                self.unknown_verb = Some(arg);
                self.operands.push(arg);
            }
        }
    }

    fn require_known_options(&mut self) {
        let numeric = |name: &str| name.bytes().skip(1).all(|byte| byte.is_ascii_digit());
        let undeclared =
            self.options.iter().find(|option| !option.declared && !option.doubtful && !numeric(&option.name));
        if self.unknown_option.is_none() {
            self.unknown_option = undeclared.map(|option| option.name.clone());
        }
    }

    fn arity(&self, name: &str) -> Option<Arity> {
        let words = self.has_style(Style::Words);
        let mut declared = self.path.iter().rev().flat_map(|node| &node.options);
        declared.find(|(pattern, _)| same_option(pattern, name, words)).map(|(_, arity)| *arity)
    }

    fn doubtful_option(&mut self, arg: &Arg, next: Option<&Arg>) {
        let name = arg.text.split('=').next().unwrap_or_default();
        if name.len() > 1
            && name.starts_with('-')
            && !name.contains([' ', ',', '%'])
            && !name.as_bytes()[1].is_ascii_digit()
        {
            self.option(arg, next, true);
        }
    }

    /// Records the options in one word; true if the next word is a value.
    fn option(&mut self, arg: &Arg, next: Option<&Arg>, doubtful: bool) -> bool {
        self.hidden_options |= arg.spread == Spread::Arbitrary;
        let known = arg.prefix().len();
        if arg.text.starts_with("--") || self.has_style(Style::Words) {
            let (name, attached) =
                arg.text.split_once('=').map_or((&*arg.text, None), |(name, value)| (name, Some(value)));
            self.hidden_options |= name.len() > known;
            return self.record(name.to_owned(), attached.map(|value| arg.with_text(value)), next, doubtful).1;
        }
        // Past this many letters a word is data; the cap keeps undeclared letters from each copying the rest.
        for (count, (at, letter)) in arg.text.char_indices().skip(1).enumerate() {
            if at >= known || count > 64 {
                self.hidden_options = true;
                break;
            }
            let after = &arg.text[at + letter.len_utf8()..];
            let attached = (!after.is_empty()).then(|| arg.with_text(after.strip_prefix('=').unwrap_or(after)));
            // An attached expansion that turns out empty makes the option take the next word.
            let may_be_empty =
                attached.as_ref().is_some_and(|value| value.has_holes() && value.text.trim_matches(HOLES).is_empty());
            let (arity, takes_next) = self.record(format!("-{letter}"), attached, next, doubtful);
            if matches!(arity, Some(Arity::Value | Arity::Optional)) {
                self.shifted |= may_be_empty && !(self.node.verbs.is_empty() && self.node.actions.is_empty());
                return takes_next;
            }
        }
        false
    }

    fn record(
        &mut self,
        name: String,
        attached: Option<Arg>,
        next: Option<&Arg>,
        doubtful: bool,
    ) -> (Option<Arity>, bool) {
        let arity = self.arity(&name);
        let takes_next = arity == Some(Arity::Value) && attached.is_none();
        let value = match arity {
            Some(Arity::Flag) if name.len() == 2 && !self.has_style(Style::Words) => None,
            Some(Arity::Flag | Arity::Optional) => attached,
            Some(Arity::Value) | None => attached.or_else(|| next.cloned()),
        };
        self.options.push(Opt { name, value, declared: arity.is_some(), doubtful });
        (arity, takes_next)
    }

    /// `tar tvf FILE`: each letter that takes a value takes the next word.
    fn bare_options(&mut self, letters: &Arg, mut rest: &'a [Arg]) -> &'a [Arg] {
        self.hidden_options |= letters.text.len() > 64;
        for letter in letters.text.chars().take(64) {
            let (_, takes_next) = self.record(format!("-{letter}"), None, rest.first(), false);
            if takes_next && let [value, after @ ..] = rest {
                self.hidden_options |= value.spread != Spread::One && value.may_hide_option();
                rest = after;
            }
        }
        rest
    }

    /// Whether `option` is one of `names`. `suspicious` also counts abbreviations and doubtful words.
    pub(super) fn is_one_of(&self, option: &Opt, names: &[&str], suspicious: bool) -> bool {
        let words = self.has_style(Style::Words);
        let abbreviates = |name: &str| {
            option.name.len() > 2
                && name.starts_with(&option.name)
                && !option.declared
                && !words
                && !self.has_style(Style::Exact)
        };
        (suspicious || !option.doubtful)
            && names.iter().any(|name| same_option(name, &option.name, words) || (suspicious && abbreviates(name)))
    }

    /// The values of every option that may be one of `names`.
    pub(super) fn values<'s>(&'s self, names: &'s [&str]) -> impl Iterator<Item = &'s Arg> {
        self.options
            .iter()
            .filter(|option| self.is_one_of(option, names, true))
            .filter_map(|option| option.value.as_ref())
    }

    pub(super) fn has_option(&self, names: &[&str]) -> bool {
        self.options.iter().any(|option| self.is_one_of(option, names, false))
    }
}

fn same_option(pattern: &str, name: &str, any_dashes: bool) -> bool {
    let (pattern, name) =
        if any_dashes { (pattern.trim_start_matches('-'), name.trim_start_matches('-')) } else { (pattern, name) };
    pattern == name || (pattern.contains('*') && Syntax::Rule.matches(pattern, name))
}
