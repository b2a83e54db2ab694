//! Keys, second factors and questions for a person.

mod assets;
mod doctor;
mod keys;
mod mfa;
mod person;

use std::process::Stdio;

use castellan_lab::{Lab, LabBuilder};
use serde_json::{Value, json};
use tokio::io::AsyncWriteExt;

use crate::support::{Answer, Client, Home, Scene, patiently, two_hosts};

const SECRET: &str = "GEZDGNBVGY3TQOJQGEZDGNBVGY3TQOJQ";
/// Too short to be right by chance.
const WRONG_CODE: &str = "12345";
const ASKED: &str = "LOGIN_INPUT_REQUIRED";

fn with_mfa() -> LabBuilder {
    two_hosts().totp(SECRET)
}

fn home_with(lab: &Lab, config: Value, env: &[(&str, &str)]) -> Home {
    let mut home = Home::with_lab(lab, config);
    home.env.extend(env.iter().map(|(name, value)| (name.to_string(), value.to_string())));
    home
}

async fn uptime(client: &Client) -> Answer {
    client.run("web-1", "uptime").await
}

/// The id of the question that a call meets.
async fn asked(client: &Client) -> String {
    uptime(client).await.fails(ASKED).string("questionId").to_owned()
}

/// The command line's success and all that it printed, with `input` piped in.
pub async fn piped(home: &Home, arguments: &[&str], input: &str) -> (bool, String) {
    let mut command = home.command(arguments);
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    // A command that fails early reads nothing.
    let _ = child.stdin.take().unwrap().write_all(input.as_bytes()).await;
    let output = patiently("the command line", child.wait_with_output()).await.unwrap();
    (output.status.success(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

pub async fn answer(home: &Home, id: &str, input: &str) {
    let (succeeded, printed) = piped(home, &["approve", id], input).await;
    assert!(succeeded, "{printed}");
}

#[track_caller]
pub fn assert_holds(text: &str, parts: &[&str]) {
    parts.iter().for_each(|part| assert!(text.contains(part), "no {part:?} in {text}"));
}

/// Repeats a call, as an agent would, until it gets past the wait that `code` stands for.
pub async fn once_past(client: &Client, target: &str, code: &str) -> Answer {
    let repeating = async {
        loop {
            let answer = client.run(target, "uptime").await;
            if answer["code"] != code {
                return answer;
            }
        }
    };
    patiently("the end of the wait", repeating).await
}

fn survey() -> Value {
    json!({"targets": ["web-1", "web-2"], "command": "uname"})
}
