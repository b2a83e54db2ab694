//! Judges a step's output against its `expect`.

use fancy_regex::Regex;
use serde::Serialize;

use super::matching::{Undecided, is_match};
use super::{Expect, pattern};

/// The verdict on a whole is the greatest of those on its parts: it fails if any does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "UPPERCASE")]
pub enum Verdict {
    Pass,
    Fail,
}

#[derive(Clone, Debug, Serialize)]
pub struct Check {
    pub verdict: Verdict,
    pub failures: Vec<String>,
}

pub struct Observed<'a> {
    pub text: &'a str,
    pub exit_code: Option<i32>,
    /// Why `text` may not be all there is, in which case nothing can be shown to be missing from it.
    pub incomplete: Option<&'a str>,
    pub is_stopped: &'a dyn Fn() -> bool,
}

/// An `expect` that tests something, with its pattern compiled.
#[derive(Debug)]
pub struct Assertion {
    expect: Expect,
    pattern: Option<Result<Regex, String>>,
}

pub fn given(text: &Option<String>) -> Option<&str> {
    text.as_deref().filter(|text| !text.is_empty())
}

impl Assertion {
    pub fn new(expect: &Expect) -> Option<Self> {
        let texts = [&expect.contains, &expect.not_contains, &expect.matches];
        let tests = texts.into_iter().any(|text| given(text).is_some())
            || expect.exit_code.is_some()
            || expect.not_empty == Some(true)
            || expect.min_lines.is_some();
        tests.then(|| Self { expect: expect.clone(), pattern: given(&expect.matches).map(pattern::compile) })
    }

    pub fn judge(&self, observed: &Observed) -> Check {
        let Self { expect, pattern } = self;
        // The final newline is the terminal's, and `^active$` is meant to match without it.
        let text = observed.text.trim_end_matches(['\n', '\r']);
        let lowered = observed.text.to_lowercase();
        let mut failures = Vec::new();
        if let Some(wanted) = given(&expect.contains).filter(|wanted| !lowered.contains(&wanted.to_lowercase())) {
            failures.push(format!("output does not contain \"{wanted}\""));
        }
        if let Some(unwanted) = given(&expect.not_contains) {
            if lowered.contains(&unwanted.to_lowercase()) {
                failures.push(format!("output contains \"{unwanted}\""));
            } else if let Some(reason) = observed.incomplete {
                failures.push(format!("cannot tell that \"{unwanted}\" is absent: {reason}"));
            }
        }
        if let (Some(pattern), Some(source)) = (pattern, &expect.matches) {
            let doubt = observed.incomplete.filter(|_| source.contains("(?!"));
            failures.extend(match pattern.as_ref().map(|pattern| is_match(pattern, text, observed.is_stopped)) {
                Ok(Ok(true)) => doubt.map(|reason| format!("cannot tell that /{source}/ holds: {reason}")),
                Ok(Ok(false)) => Some(format!("output does not match /{source}/")),
                Ok(Err(Undecided::Stopped)) => Some(format!("the survey was stopped before /{source}/ was decided")),
                Ok(Err(Undecided::Backtracking)) => {
                    Some(format!("/{source}/ needs too much backtracking on this output"))
                }
                Err(error) => Some(format!("/{source}/ is an invalid pattern: {error}")),
            });
        }
        if let Some(wanted) = expect.exit_code.filter(|&wanted| observed.exit_code.map(i64::from) != Some(wanted)) {
            failures.push(format!("exit code is {}, expected {wanted}", crate::text::or_unknown(observed.exit_code)));
        }
        let lines = text.lines().filter(|line| !line.trim().is_empty()).count() as u64;
        if expect.not_empty == Some(true) && lines == 0 {
            failures.push("output is empty".to_owned());
        }
        if let Some(least) = expect.min_lines.filter(|&least| lines < least) {
            failures.push(format!("output has {lines} lines, expected at least {least}"));
        }
        self.conclude(failures)
    }

    pub fn conclude(&self, mut failures: Vec<String>) -> Check {
        if let Some(message) = given(&self.expect.message) {
            failures.iter_mut().for_each(|failure| failure.push_str(&format!(" ({message})")));
        }
        Check { verdict: if failures.is_empty() { Verdict::Pass } else { Verdict::Fail }, failures }
    }
}
