//! Replays the real KoKo's logins with a second factor.

use std::path::Path;

use castellan_lab::Language;
use russh::MethodSet;
use russh::client::{AuthResult, KeyboardInteractiveAuthResponse as Reply};
use serde_json::{Value, json};

use crate::client::{dial, with_web};

/// What the recording's stand-in for JumpServer's core took for a right code.
const RIGHT_CODE: &str = "123456";

fn names(methods: &MethodSet) -> Value {
    json!(methods.iter().map(<&str>::from).collect::<Vec<_>>())
}

async fn replay(login: &Value) {
    let user = login["login"].as_str().unwrap();
    let language = if login["language"] == "zh" { Language::Chinese } else { Language::English };
    let builder = with_web().login(user, "secret").language(language).totp("GEZDGNBVGY3TQOJQ");
    let lab = if user == "mfa2" { builder.mfa_menu() } else { builder }.start().await.unwrap();
    let mut link = dial(&lab).await;
    for step in login["steps"].as_array().unwrap() {
        let Some(rounds) = step["rounds"].as_array() else {
            let result = match step["method"].as_str() {
                Some("none") => link.authenticate_none(user).await,
                _ => link.authenticate_password(user, "secret").await,
            };
            let Ok(AuthResult::Failure { remaining_methods, partial_success }) = result else { panic!("{step}") };
            assert_eq!(names(&remaining_methods), step["can_continue"]);
            assert_eq!(partial_success, step["result"] == "partial success");
            continue;
        };
        let mut reply = link.authenticate_keyboard_interactive_start(user, None).await.unwrap();
        for round in rounds {
            let Reply::InfoRequest { name, instructions, prompts } = reply else { panic!("no round for {round}") };
            let prompts: Vec<_> = prompts.iter().map(|one| json!({"prompt": one.prompt, "echo": one.echo})).collect();
            let answer = round["answer"].as_str().unwrap();
            assert_eq!(
                json!({"name": name, "instruction": instructions, "prompts": prompts, "answer": answer}),
                *round
            );
            let answer = if answer == RIGHT_CODE { lab.totp_code().unwrap() } else { answer.to_owned() };
            reply = link.authenticate_keyboard_interactive_respond(vec![answer]).await.unwrap();
        }
        match reply {
            Reply::Success => assert_eq!(step["result"], "success"),
            Reply::Failure { partial_success, .. } => assert!(step["result"] == "failure" && !partial_success),
            Reply::InfoRequest { .. } => panic!("a round too many in {step}"),
        }
    }
}

#[tokio::test]
#[ignore = "needs CASTELLAN_REFERENCE_DIR"]
async fn logins_with_a_second_factor_match_the_recording() {
    let reference = std::env::var_os("CASTELLAN_REFERENCE_DIR").unwrap();
    let text = std::fs::read_to_string(Path::new(&reference).join("koko-captures/v4.10.1/mfa.json")).unwrap();
    let recording: Value = serde_json::from_str(&text).unwrap();
    let mut logins = recording["logins"].as_array().unwrap().clone();
    // The lab has no direct mode.
    logins.retain(|login| !login["login"].as_str().unwrap().contains('@'));
    assert_eq!(logins.len(), 5);
    for login in &logins {
        replay(login).await;
    }
}
