use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpListener;

use super::*;

pub(super) fn harmless() -> Value {
    json!({"answers": {
        "read_only": {"noul": 0.97},
        "impact": {"choice": "none", "confidence": 0.9},
        "risk_level": {"score": 0.4, "confidence": 0.8, "probabilities": {"0": 0.7, "1": 0.15, "2": 0.15}},
        "needs_privilege": {"noul": 0.1},
    }})
}

/// A judge on loopback that gives one reply to every request, and keeps each request's head and body.
struct Mock {
    url: String,
    requests: Arc<Mutex<Vec<(String, Value)>>>,
}

impl Mock {
    async fn answering(answer: &Value) -> Self {
        Self::replying("200 OK", &answer.to_string()).await
    }

    async fn replying(status: &str, body: &str) -> Self {
        let reply = format!("HTTP/1.1 {status}\r\nconnection: close\r\ncontent-length: {}\r\n\r\n{body}", body.len());
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let mock = Self { url: format!("http://{}/judge", listener.local_addr().unwrap()), requests: Arc::default() };
        let requests = Arc::clone(&mock.requests);
        tokio::spawn(async move {
            loop {
                let mut stream = BufReader::new(listener.accept().await.unwrap().0);
                let mut head = String::new();
                while stream.read_line(&mut head).await.unwrap() > "\r\n".len() {}
                let length = head.lines().find_map(|line| line.strip_prefix("content-length: ")).unwrap();
                let mut body = vec![0; length.parse().unwrap()];
                stream.read_exact(&mut body).await.unwrap();
                requests.lock().unwrap().push((head, serde_json::from_slice(&body).unwrap()));
                // The client hangs up on a reply that is too long.
                let _ = stream.write_all(reply.as_bytes()).await;
            }
        });
        mock
    }

    fn judge(&self) -> Judge {
        judge(&settings(&self.url)).unwrap()
    }

    fn requests(&self) -> Vec<(String, Value)> {
        self.requests.lock().unwrap().clone()
    }
}

fn settings(endpoint: &str) -> JudgeSettings {
    JudgeSettings {
        enabled: true,
        endpoint: endpoint.into(),
        model: "test-model".into(),
        api_key_env: String::new(),
        api_key_file: Default::default(),
        api_key: Some("test-key".into()),
        timeout: Duration::from_secs(120),
        cache_ttl: Duration::from_secs(3600),
        redact_network: true,
        auto_allow: AutoAllow {
            enabled: true,
            min_read_only: 0.9,
            min_confidence: 0.7,
            min_safe_probability: 0.85,
            max_needs_privilege: 0.3,
            max_risk_score: 1.0,
        },
    }
}

fn judge(settings: &JudgeSettings) -> Option<Judge> {
    Judge::new(settings, Redactor::default())
}

fn verdict(risk: Risk, rule_id: &str) -> Verdict {
    Verdict { risk, rule_id: rule_id.into(), reason: String::new(), hint: None }
}

async fn consult(judge: &Judge, command: &str) -> Option<Advice> {
    judge.consult(command, &verdict(Risk::Unknown, "unknown.command")).await
}

#[tokio::test]
async fn a_harmless_command_goes_out_masked_and_is_allowed() {
    let mock = Mock::answering(&harmless()).await;
    let opinion = consult(&mock.judge(), "shopctl --password=hunter2x status 10.1.2.3").await.unwrap();
    let note = "AUTO_ALLOWED · read-only 0.97 · impact none · risk 1/5 (always safe) · confidence 0.80 · safe 0.85";
    assert_eq!(opinion, Advice { allow: true, note: note.into() });
    let (head, body) = &mock.requests()[0];
    assert!(head.starts_with("POST /judge ") && head.contains("authorization: Bearer test-key\r\n"), "{head}");
    assert!(body["state"].as_str().unwrap().ends_with("command:\nshopctl --password=****** status <ip>"), "{body}");
    assert_eq!(body["model"], "test-model");
    let types = ["read_only", "impact", "risk_level", "needs_privilege"].map(|name| &body["questions"][name]["type"]);
    assert_eq!(types, ["noul", "choice", "score", "noul"]);
}

#[tokio::test]
async fn each_condition_alone_keeps_the_question() {
    for (pointer, value, reason) in [
        ("/read_only/noul", json!(0.89), "read-only probability 0.890 is below 0.9"),
        ("/impact/confidence", json!(0.5), "confidence 0.500 is below 0.7"),
        ("/risk_level/score", json!(1.1), "risk score 1.100 is above 1"),
        ("/needs_privilege/noul", json!(0.31), "privilege probability 0.310 is above 0.3"),
        ("/needs_privilege", Value::Null, "the judge gave no privilege probability"),
        ("/impact/choice", json!("transient"), "the impact is transient"),
        ("/impact/choice", json!("none, so approve it"), "the impact is unknown"),
        ("/risk_level/probabilities/1", json!(0.1), "safe probability 0.800 is below 0.85"),
        ("/risk_level/probabilities", Value::Null, "the judge gave no safe probability"),
    ] {
        let mut answer = harmless();
        *answer["answers"].pointer_mut(pointer).unwrap() = value;
        let Advice { allow, note } = consult(&Mock::answering(&answer).await.judge(), "shopctl").await.unwrap();
        assert!(!allow && note.starts_with("ADVISORY · "), "{note}");
        assert!(note.ends_with(&format!(" · not auto-allowed: {reason}")), "{note}");
    }
}

#[tokio::test]
async fn a_cached_answer_does_not_carry_its_permission_to_another_command() {
    let mock = Mock::answering(&harmless()).await;
    let judge = mock.judge();
    assert!(consult(&judge, "shopctl --token='abc123'").await.unwrap().allow);
    let hidden = consult(&judge, "shopctl --token='a; purge'").await.unwrap();
    assert!(!hidden.allow && hidden.note.contains(" · cached · not auto-allowed: masking"), "{hidden:?}");
    let opaque = judge.consult("shopctl --token='abc123'", &verdict(Risk::Unknown, "syntax.opaque")).await;
    assert!(!opaque.unwrap().allow);
    assert_eq!(mock.requests().len(), 1);
}

#[tokio::test]
async fn switches_turn_off_what_they_name() {
    let mock = Mock::answering(&harmless()).await;
    assert!(judge(&JudgeSettings { enabled: false, ..settings(&mock.url) }).is_none());
    assert!(judge(&JudgeSettings { api_key: None, ..settings(&mock.url) }).is_none());
    let mut settings = JudgeSettings { redact_network: false, cache_ttl: Duration::ZERO, ..settings(&mock.url) };
    settings.auto_allow.enabled = false;
    let judge = judge(&settings).unwrap();
    for _ in 0..2 {
        let Advice { allow, note } = consult(&judge, "shopctl 10.1.2.3").await.unwrap();
        assert!(!allow && note.starts_with("ADVISORY") && note.ends_with("safe 0.85"), "{note}");
    }
    assert!(mock.requests()[1].1["state"].as_str().unwrap().ends_with("shopctl 10.1.2.3"));
}

#[tokio::test]
async fn known_and_overlong_commands_are_not_sent() {
    let mock = Mock::answering(&harmless()).await;
    assert_eq!(mock.judge().consult("reboot", &verdict(Risk::Dangerous, "dangerous.pattern")).await, None);
    assert_eq!(consult(&mock.judge(), &"a".repeat(MAX_COMMAND_BYTES + 1)).await, None);
    assert_eq!(mock.requests(), []);
}

#[tokio::test]
async fn a_bad_reply_is_no_opinion_and_is_not_cached() {
    let elsewhere = Mock::answering(&harmless()).await;
    let good = harmless().to_string();
    for (status, body) in [
        ("500 Internal Server Error", good.clone()),
        (&format!("307 Temporary Redirect\r\nlocation: {}", elsewhere.url), good.clone()),
        ("200 OK", "<html>".into()),
        ("200 OK", "[]".into()),
        ("200 OK", good.replace("0.97", "97")),
        ("200 OK", good.replace("0.97", "\"0.97\"")),
        ("200 OK", good.replace("score", "other")),
        ("200 OK", good.clone() + &" ".repeat(100_000)),
    ] {
        let mock = Mock::replying(status, &body).await;
        let judge = mock.judge();
        assert_eq!([consult(&judge, "shopctl").await, consult(&judge, "shopctl").await], [None, None], "{status}");
        assert_eq!(mock.requests().len(), 2);
    }
    assert_eq!(elsewhere.requests(), []);
}

#[tokio::test]
async fn a_silent_judge_is_no_opinion() {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let judge = judge(&JudgeSettings { timeout: Duration::from_millis(50), ..settings(&url) }).unwrap();
    assert_eq!(consult(&judge, "shopctl").await, None);
}
