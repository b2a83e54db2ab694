//! The command ACL.

use regex_automata::meta::Regex;
use regex_automata::util::syntax;

use crate::LabError;

/// What the bastion does with a matching command. When several rules match, the first kind listed here decides.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum RuleAction {
    Reject,
    /// Asks `y` or `n`, then waits for [`Lab::decide_review`](crate::Lab::decide_review).
    Review,
    /// Asks `y` or `n`.
    NotifyAndWarn,
}

pub(crate) struct Rules(Vec<(Regex, RuleAction)>);

impl Rules {
    pub fn compile(rules: &[(String, RuleAction)]) -> Result<Self, LabError> {
        let mut compiled = Vec::new();
        for (pattern, action) in rules {
            let regex = Regex::builder().syntax(syntax::Config::new().case_insensitive(true)).build(&expand(pattern));
            let regex = regex.map_err(|error| LabError::Rule {
                pattern: pattern.clone(),
                reason: error.syntax_error().map_or_else(|| error.to_string(), ToString::to_string),
            })?;
            compiled.push((regex, *action));
        }
        compiled.sort_by_key(|(_, action)| *action);
        Ok(Self(compiled))
    }

    /// The deciding rule's action, and the part of the command that it matched.
    pub fn judge<'a>(&self, command: &'a str) -> Option<(RuleAction, &'a str)> {
        self.0.iter().find_map(|(regex, action)| Some((*action, command.get(regex.find(command)?.range())?)))
    }
}

fn expand(pattern: &str) -> String {
    if pattern.contains(|c| r"\.+*?()|[]{}^$".contains(c)) {
        pattern.into()
    } else if pattern.contains(' ') {
        pattern.split_whitespace().collect::<Vec<_>>().join(r"\s+")
    } else if pattern.ends_with(|c: char| c.is_ascii_alphabetic()) {
        format!(r"\b{pattern}\b")
    } else {
        format!(r"\b{pattern}")
    }
}

#[cfg(test)]
mod tests {
    use super::RuleAction::*;
    use super::*;

    #[test]
    fn words_phrases_and_patterns_match_as_in_jumpserver() {
        let rules =
            [("^ls", NotifyAndWarn), ("rm", Reject), ("systemctl stop", Review)].map(|(text, act)| (text.into(), act));
        let rules = Rules::compile(&rules).unwrap();
        assert_eq!(rules.judge("ls; RM x"), Some((Reject, "RM")));
        assert_eq!(rules.judge("ls firmware"), Some((NotifyAndWarn, "ls")));
        assert_eq!(rules.judge("sudo systemctl   stop x"), Some((Review, "systemctl   stop")));
        assert_eq!(rules.judge("echo ls"), None);
    }
}
