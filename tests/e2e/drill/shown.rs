//! A text that the model has been shown. Whatever goes into its next call is taken from one of these.

use regex_automata::meta::Regex;
use regex_automata::util::syntax;

use crate::fleet::assert_holds;

pub struct Shown(pub String);

impl Shown {
    /// The groups of each match. In `pattern`, `^` and `$` match at each line.
    pub fn all<const N: usize>(&self, pattern: &str) -> Vec<[String; N]> {
        let regex = Regex::builder().syntax(syntax::Config::new().multi_line(true)).build(pattern).unwrap();
        let matches = regex.captures_iter(&self.0);
        matches
            .map(|found| std::array::from_fn(|index| self.0[found.get_group(index + 1).unwrap().range()].into()))
            .collect()
    }

    /// The groups of the first match, which must be there.
    #[track_caller]
    pub fn take<const N: usize>(&self, pattern: &str) -> [String; N] {
        let Some(groups) = self.all(pattern).into_iter().next() else { panic!("no {pattern:?} in:\n{}", self.0) };
        groups
    }

    #[track_caller]
    pub fn says(&self, parts: &[&str]) {
        assert_holds(&self.0, parts);
    }

    pub fn starts_with(&self, word: &str) -> bool {
        self.0.starts_with(word)
    }
}
