//! The on-call engineer, who answers from a terminal when the agent asks for it.

use crate::fleet::{assert_holds, piped};
use crate::support::Home;
use crate::support::test_host::OPS_PASSWORD;

/// How the person answers a request for approval.
#[derive(Clone, Copy)]
pub enum Verdict<'a> {
    /// The request must show each of these.
    Approve(&'a [&'a str]),
    /// With this reason.
    Deny(&'a str),
}

/// Gives what the person's terminal showed.
pub async fn decide(home: &Home, id: &str, verdict: Verdict<'_>) -> String {
    match verdict {
        Verdict::Approve(expected) => {
            let shown = at_terminal(home, &["approve", id], "").await;
            assert_holds(&shown, expected);
            shown
        }
        Verdict::Deny(reason) => at_terminal(home, &["deny", id, "--reason", reason], "").await,
    }
}

pub async fn give_password(home: &Home, id: &str) -> String {
    at_terminal(home, &["approve", id], OPS_PASSWORD).await
}

async fn at_terminal(home: &Home, arguments: &[&str], input: &str) -> String {
    let (succeeded, printed) = piped(home, arguments, input).await;
    assert!(succeeded, "{printed}");
    format!("$ castellan {}\n{}", arguments.join(" "), printed.trim_end())
}
