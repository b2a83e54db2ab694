//! The model's side of the conversation. Every call goes through here, and is counted and searched for passwords.

use serde_json::{Value, json};

use super::person::{self, Verdict};
use super::score::Score;
use super::shown::Shown;
use super::site::DB_PASSWORD;
use crate::support::test_host::{APP_PASSWORD, OPS_PASSWORD, ROOT_PASSWORD};
use crate::support::{Client, Home};

/// The longest that `job_read` waits.
const WAIT_SECONDS: u64 = 45;

pub struct Agent<'a> {
    home: &'a Home,
    client: Client,
    score: Score,
    /// Characters of the server's instructions and of `tools/list`, which a conversation is given once.
    pub introduction: (usize, usize),
}

impl<'a> Agent<'a> {
    /// A new server and conversation. The client has no dialog and nobody watches, so each wait costs a further call.
    pub async fn start(home: &'a Home) -> Self {
        let client = Client::spawn(home.command(&[]));
        let server = client.initialize("2025-11-25", json!({})).await;
        let tools = client.request("tools/list", json!({})).response().await["result"]["tools"].to_string();
        assert_no_password(&format!("{server}{tools}"));
        let introduction = (server["instructions"].as_str().unwrap().chars().count(), tools.chars().count());
        Self { home, client, score: Score::default(), introduction }
    }

    /// Ends the server, and goes on with a new one that remembers nothing but what is on disk.
    pub async fn start_afresh(&mut self) {
        let earlier = std::mem::replace(&mut self.client, Self::start(self.home).await.client);
        assert!(earlier.finish().await.0.success());
    }

    /// The cost since it was last taken.
    pub fn take_score(&mut self) -> Score {
        std::mem::take(&mut self.score)
    }

    /// What the engineer tells the agent.
    pub fn is_told(&self, text: &str) -> Shown {
        assert_no_password(text);
        transcribe("engineer", text);
        Shown(text.to_owned())
    }

    /// A call that must need no approval.
    pub async fn call(&mut self, tool: &str, arguments: Value) -> Shown {
        self.call_and_wait(tool, arguments, None).await
    }

    /// A call that changes or fetches something, and may need one approval.
    pub async fn repair(&mut self, tool: &str, arguments: Value, verdict: Verdict<'_>) -> Shown {
        self.score.repairs += 1;
        self.call_and_wait(tool, arguments, Some(verdict)).await
    }

    /// The job's news, as soon as there are any.
    pub async fn read_job(&mut self, id: &str) -> Shown {
        self.call("job_read", json!({"jobId": id, "wait": WAIT_SECONDS})).await
    }

    /// Does what a result's `next` says, until the call has its answer.
    async fn call_and_wait(&mut self, tool: &str, arguments: Value, mut verdict: Option<Verdict<'_>>) -> Shown {
        let mut shown = self.exchange(tool, arguments).await;
        while shown.starts_with("WAITING") || shown.starts_with("RUNNING for") {
            for [id] in shown.all(r"^questionId: (\S+)") {
                self.score.passwords += 1;
                transcribe("person", &person::give_password(self.home, &id).await);
            }
            for [id] in shown.all(r"^approvalId: (\S+)") {
                let Some(verdict) = verdict.take() else { panic!("one approval too many for {tool}:\n{}", shown.0) };
                self.score.approvals += 1;
                transcribe("person", &person::decide(self.home, &id, verdict).await);
            }
            let [id] = shown.take(r"^jobId: (\S+)");
            shown = self.exchange("job_read", json!({"jobId": id, "wait": WAIT_SECONDS})).await;
        }
        shown
    }

    async fn exchange(&mut self, tool: &str, arguments: Value) -> Shown {
        let sent = format!("{tool} {arguments}");
        transcribe("call", &sent);
        let response =
            self.client.request("tools/call", json!({"name": tool, "arguments": arguments})).response().await;
        assert_no_password(&format!("{sent}{response}"));
        let result = &response["result"];
        let Some([block]) = result["content"].as_array().map(Vec::as_slice) else { panic!("{response}") };
        // So the one text is all that any client can show its model.
        assert!(result.get("structuredContent").is_none(), "{response}");
        let text = block["text"].as_str().unwrap();
        transcribe("result", text);
        self.score.calls += 1;
        self.score.arguments += sent.chars().count();
        self.score.results += text.chars().count();
        Shown(text.to_owned())
    }
}

#[track_caller]
fn assert_no_password(text: &str) {
    for password in [OPS_PASSWORD, APP_PASSWORD, ROOT_PASSWORD, DB_PASSWORD] {
        assert!(!text.contains(password), "a password is in: {text}");
    }
}

fn transcribe(speaker: &str, text: &str) {
    if std::env::var_os("CASTELLAN_DRILL_TRANSCRIPT").is_some() {
        println!("\n[{speaker}] {}", text.replace('\n', "\n    "));
    }
}
