//! What the jobs cost, and the limits on that.

use std::fmt::Write;

const MAX_CALLS: usize = 50;
/// Results and arguments together.
const MAX_CHARACTERS: usize = 40_000;

#[derive(Clone, Copy, Default)]
pub struct Score {
    /// Every `tools/call`, also those that only wait for an earlier one.
    pub calls: usize,
    /// What the agent set out to change or fetch, whether or not that was allowed or worked.
    pub repairs: usize,
    /// Requests that the person had to approve or deny.
    pub approvals: usize,
    /// How often the person typed the password for sudo.
    pub passwords: usize,
    /// Characters of all that the results hold for the model.
    pub results: usize,
    /// Characters of the tools' names, and of their arguments as compact JSON.
    pub arguments: usize,
}

impl Score {
    pub fn total(jobs: &[(&str, Self)]) -> Self {
        jobs.iter().fold(Self::default(), |sum, (_, job)| Self {
            calls: sum.calls + job.calls,
            repairs: sum.repairs + job.repairs,
            approvals: sum.approvals + job.approvals,
            passwords: sum.passwords + job.passwords,
            results: sum.results + job.results,
            arguments: sum.arguments + job.arguments,
        })
    }

    pub fn assert_within_limits(self) {
        let characters = self.results + self.arguments;
        assert!(self.calls <= MAX_CALLS, "{} calls", self.calls);
        assert!(characters <= MAX_CHARACTERS, "{characters} characters");
    }
}

pub fn table(jobs: &[(&str, Score)]) -> String {
    let mut text = format!("{:49}  Calls  Repairs  Approvals  Passwords  Results  Arguments\n", "Job");
    let numbered = jobs.iter().zip(1..).map(|((title, score), number)| (format!("{number}. {title}"), *score));
    let total = Score::total(jobs);
    for (title, score) in numbered.chain([("In all".to_owned(), total)]) {
        let Score { calls, repairs, approvals, passwords, results, arguments } = score;
        writeln!(text, "{title:49}  {calls:5}  {repairs:7}  {approvals:9}  {passwords:9}  {results:7}  {arguments:9}")
            .unwrap();
    }
    let (calls, characters) = (total.calls, total.results + total.arguments);
    format!(
        "{text}\n{calls} calls of at most {MAX_CALLS}. {characters} characters of results and arguments, of at most \
         {MAX_CHARACTERS}."
    )
}
