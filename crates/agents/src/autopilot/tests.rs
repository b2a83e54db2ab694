use castellan_policy::redact::Redactor;
use serde_json::{Value, json};

use super::evidence::{self, Tail};
use super::*;

const RULES: Rules = Rules { on_by_default: true, budget: 2 };

fn report(event: &str, mut input: Value) -> HookReport {
    (input["hook_event_name"], input["session_id"], input["cwd"]) = (event.into(), "s".into(), "/r".into());
    HookReport::parse(input.to_string().as_bytes(), None).unwrap()
}

fn go_on() -> Result<Verdict, String> {
    Ok(Verdict::Continue { next_goal: "run the tests".to_owned() })
}

/// The goal, if the agent is to go on.
fn stop(pilot: &mut Autopilot, input: Value, progress: u64) -> Option<String> {
    let report = report("Stop", input);
    let claim = pilot.claim(&report, progress, RULES, Time::now())?;
    match pilot.settle(&report.author, &claim, go_on(), RULES, Time::now()) {
        Decision::Continue { goal } => Some(goal),
        Decision::Rest { .. } => None,
    }
}

#[test]
fn only_the_user_renews_the_budget() {
    let mut pilot = Autopilot::default();
    let goal = stop(&mut pilot, json!({}), 1).unwrap();
    assert_eq!(stop(&mut pilot, json!({}), 1), None, "a replay");
    pilot.prompted(&report("UserPromptSubmit", json!({"prompt": goal})), Time::now());
    assert!(stop(&mut pilot, json!({}), 2).is_some());
    assert_eq!(stop(&mut pilot, json!({}), 3), None);
    assert_eq!(stop(&mut pilot, json!({"turn_id": "renamed", "stop_hook_active": true}), 4), None);
    assert!(pilot.sessions[0].notice.as_ref().unwrap().title.contains("budget"));

    pilot.prompted(&report("UserPromptSubmit", json!({"prompt": "more"})), Time::now());
    assert!(stop(&mut pilot, json!({}), 5).is_some());
}

#[test]
fn a_verdict_that_the_person_has_overtaken_is_dropped() {
    let stop = report("Stop", json!({}));
    let overtakers: [fn(&mut Autopilot, &Author); 2] = [
        |pilot, author| pilot.switch(author, false, Time::now()),
        |pilot, _| pilot.prompted(&report("UserPromptSubmit", json!({"prompt": "no"})), Time::now()),
    ];
    for overtake in overtakers {
        let mut pilot = Autopilot::default();
        let claim = pilot.claim(&stop, 0, RULES, Time::now()).unwrap();
        overtake(&mut pilot, &stop.author);
        let decision = pilot.settle(&stop.author, &claim, go_on(), RULES, Time::now());
        assert_eq!(decision, Decision::Rest { outcome: "overtaken", notice: None });
    }
}

#[test]
fn a_doubtful_answer_is_no_verdict() {
    let parse = |answer: &str| Verdict::parse(answer, &Redactor::new([]));
    assert_eq!(parse("```json\n{\"kind\":\"continue\",\"nextGoal\":\" run the tests \"}\n```"), go_on());
    let choice = json!({"choiceId": "a", "label": "A", "nextGoal": "do a"});
    for answer in [
        json!("continue"),
        json!({"kind": "continue", "nextGoal": " "}),
        json!({"kind": "continue", "nextGoal": "x".repeat(4097)}),
        json!({"kind": "choice", "choices": [choice]}),
        json!({"kind": "choice", "choices": [choice, choice]}),
    ] {
        assert!(parse(&answer.to_string()).is_err(), "{answer}");
    }
}

#[test]
fn evidence_from_a_huge_torn_transcript_is_bounded_and_masked() {
    let old = json!({"message": {"role": "user", "content": "旧".repeat(1000)}});
    let tool = json!({"message": {"role": "user", "content": [{"type": "tool_result", "content": "tool output"}]}});
    let last = json!({"payload": {"role": "assistant", "content": [{"text": "the key is opensesame"}]}});
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, format!("{}{tool}\n{last}\r\n{{\"message\":{{\"ro", format!("{old}\n").repeat(1000)))
        .unwrap();

    let stop = report("Stop", json!({"last_assistant_message": format!("{}opensesame", "x ".repeat(9000))}));
    let claim = Autopilot::default().claim(&stop, 0, RULES, Time::now()).unwrap();
    let tail = Tail::read(file.path().to_str().unwrap()).unwrap();
    let evidence = evidence::gather(&stop, &claim, &tail, &Redactor::new(["opensesame".to_owned()]));
    let [transcript, answer] = ["transcriptTail", "lastAnswer"].map(|name| evidence[name].as_str().unwrap());
    assert!(transcript.len() + answer.len() <= 16 * 1024 && transcript.contains("assistant: the key is "));
    assert!(!evidence.to_string().contains("opensesame") && !transcript.contains("tool output"));
}
