//! Follows the scripts and queries that a program is given, as arguments or as its input.

use super::arg::{Arg, HOLES, Spread};
use super::call::Call;
use super::command::hint;
use super::downloads::Code;
use super::line::{Judge, Stream};
use super::verdict;
use crate::rules::model::{Language, Source};
use crate::{Risk, query};

pub const INSTEAD_OF_SHELL: &str = "Give each command with the switch, as `sudo -u USER COMMAND` or \
    `su - USER -c 'COMMAND'`, or enter the host as that account if the bastion offers it (accountIndex)";

impl Judge<'_> {
    pub(super) fn no_text(&mut self, call: &Call, what: &str) {
        let reason = format!("{}: takes its {what} from a terminal, file or pipe that cannot be checked", call.tool);
        let hint = hint(call, call.node).unwrap_or_else(|| format!("Give the {what} as an argument"));
        self.own.raise(verdict(Risk::Unknown, format!("{}.interactive", call.tool), reason).hinted(&hint));
    }

    pub(super) fn texts(
        &mut self,
        call: &Call,
        language: Language,
        sources: &[Source],
        input: &Stream,
        may_be_absent: bool,
    ) {
        // Each text is a list of words, which only Redis keeps apart.
        let mut texts: Vec<Vec<&Arg>> = Vec::new();
        for source in sources {
            match source {
                Source::Option(names) => texts.extend(call.values(names).map(|value| vec![value])),
                Source::Joined => texts.extend((!call.operands.is_empty()).then(|| call.operands.clone())),
                Source::EachFrom(first) => texts.extend(call.operands.iter().skip(*first).map(|arg| vec![*arg])),
                Source::Operand(index) => texts.extend(call.operands.get(*index).map(|arg| vec![*arg])),
                Source::Stdin => {}
            }
        }
        let by_position = sources.iter().any(|source| matches!(source, Source::Operand(_) | Source::EachFrom(_)));
        if call.hidden_options || (by_position && call.operands.first().is_some_and(|arg| arg.spread != Spread::One)) {
            self.expansion_in_doubt(call);
        }
        let takes_input = sources.iter().any(|source| matches!(source, Source::Stdin));
        let is_shell_on_input = takes_input && texts.is_empty() && matches!(language, Language::Shell);
        if is_shell_on_input {
            self.runs_code(Code::Input(input));
        }
        match input {
            _ if !texts.is_empty() => texts.iter().for_each(|words| self.text(call, language, words)),
            Stream::Text(text) if takes_input => match language {
                Language::Redis if text.text.contains(['"', '\'', '\\']) => self.no_text(call, "query"),
                Language::Redis => {
                    for line in text.text.lines().filter(|line| !line.trim().is_empty()) {
                        let words: Vec<Arg> = line.split_whitespace().map(Arg::new).collect();
                        self.text(call, language, &words.iter().collect::<Vec<_>>());
                    }
                }
                // A command that reads its input would eat part of the script and expose the rest.
                Language::Shell if text.text.trim().contains('\n') => {
                    self.no_text(call, "script");
                    self.text(call, language, &[text]);
                }
                _ => self.text(call, language, &[text]),
            },
            _ if may_be_absent => {}
            Stream::Terminal if is_shell_on_input && self.as_other_user => self.opens_shell(call),
            _ => self.no_text(call, if matches!(language, Language::Shell) { "script" } else { "query" }),
        }
    }

    fn opens_shell(&mut self, call: &Call) {
        self.opens_shell = true;
        let reason = format!("{}: opens another user's interactive shell", call.tool);
        self.parts.add(verdict(Risk::Unknown, "shell.other-user", reason).hinted(INSTEAD_OF_SHELL));
    }

    fn text(&mut self, call: &Call, language: Language, words: &[&Arg]) {
        let whole = Arg::joined(words.iter().copied());
        let plain = |text: &str| text.replace(HOLES, "x");
        let found = match language {
            Language::Shell => {
                let outer = std::mem::replace(&mut self.in_child_shell, true);
                self.nested_script(&whole);
                self.in_child_shell = outer;
                return;
            }
            Language::Sql(dialect) => query::sql(&plain(&whole.text), dialect),
            Language::Mongo => query::mongo(&plain(&whole.text)),
            Language::Redis => {
                let words: Vec<String> = words.iter().map(|word| plain(&word.text)).collect();
                vec![query::redis(&words.iter().map(String::as_str).collect::<Vec<_>>())]
            }
        };
        if words.iter().any(|word| word.literal().is_none()) {
            let reason = format!("{}: part of the query comes from an expansion or glob", call.tool);
            self.own.raise(
                verdict(Risk::Unknown, "expansion.query", reason).hinted("Write the query out, in single quotes"),
            );
        }
        found.into_iter().for_each(|statement| self.own.add(statement));
    }
}
