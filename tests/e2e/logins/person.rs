//! Questions that a person answers.

use super::*;
use crate::support::{ReservedPort, at_terminal};

pub(super) const HIDDEN_PROMPT: &str = "Answer (not shown): ";

#[tokio::test]
async fn a_call_says_how_to_answer_and_its_repetition_goes_on() {
    let Scene { lab, home, .. } = Scene::start(with_mfa(), json!({})).await;
    let client = Client::spawn(home.command(&[]));
    client.initialize("2025-11-25", json!({"elicitation": {}})).await;
    let first = uptime(&client).await.fails(ASKED);
    let id = first.string("questionId");
    assert_holds(&first.text, &["an MFA code", &format!("approve {id}")]);
    assert_eq!(first["delivery"], "not_sent");
    assert_eq!(client.call("compare", survey()).await.fails(ASKED)["questionId"], id);
    assert_holds(&piped(&home, &["approve"], "").await.1, &[id, "alice@127.0.0.1", "an MFA code"]);

    let code = lab.totp_code().unwrap();
    let (succeeded, printed) = piped(&home, &["approve", id], &format!("{} {}\r\n", &code[..3], &code[3..])).await;
    assert!(succeeded && printed.contains("accepted"), "{printed}");
    client.call("compare", survey()).await.ok();
    assert_eq!((lab.connections(), lab.mfa_attempts()), (1, 1));

    let record = home.audit().into_iter().find(|record| record["operation"] == "login-question").unwrap();
    assert_eq!((&record["actor"], &record["result"]), (&json!("HUMAN"), &json!("answered")));
    assert!(!record["command"].to_string().contains(&code) && !client.finish().await.1.contains(&code));
}

#[tokio::test]
async fn a_wrong_code_is_asked_for_again_on_the_same_connection_three_times() {
    let scene = Scene::start(with_mfa().mfa_menu(), json!({})).await;
    let id = asked(&scene).await;
    let (succeeded, printed) = piped(&scene.home, &["approve", &id], "EMAIL\n").await;
    assert!(!succeeded && printed.contains("none of OTP, SMS"), "{printed}");
    // Each line answers the next question.
    let (succeeded, printed) = piped(&scene.home, &["approve", &id], &format!("2\n{WRONG_CODE}\n")).await;
    assert!(!succeeded, "{printed}");
    assert_holds(&printed, &["did not work", "(SMS)"]);
    assert_holds(&uptime(&scene).await.fails(ASKED).text, &["did not work"]);

    let (succeeded, printed) = piped(&scene.home, &["approve", &asked(&scene).await], "12346\n12347\n").await;
    assert!(!succeeded && printed.contains("3 answers were wrong"), "{printed}");
    assert_eq!((scene.lab.connections(), scene.lab.mfa_attempts()), (1, 3));
    assert_holds(&once_past(&scene, "web-1", ASKED).await.fails("AUTH_FAILED").text, &["3 answers were wrong"]);

    answer(&scene.home, &asked(&scene).await, &format!("otp\n{}", scene.lab.totp_code().unwrap())).await;
    uptime(&scene).await.ok();
}

#[tokio::test]
async fn a_code_that_another_process_used_is_not_sent() {
    let scene = Scene::start(with_mfa(), json!({})).await;
    let (other, code) = (scene.home.serve().await, scene.lab.totp_code().unwrap());
    answer(&scene.home, &asked(&scene).await, &code).await;
    let (succeeded, printed) = piped(&scene.home, &["approve", &asked(&other).await], &code).await;
    assert!(!succeeded && printed.contains("has been used"), "{printed}");
    assert_eq!(scene.lab.mfa_attempts(), 1);
}

#[tokio::test]
async fn a_question_ends_with_its_login() {
    let scene = Scene::start(with_mfa(), json!({})).await;
    let declined = asked(&scene).await;
    assert!(piped(&scene.home, &["deny", &declined], "").await.0);
    scene.until("the hang-up", |lab| lab.open_connections() == 0).await;
    assert_holds(&uptime(&scene).await.fails("AUTH_FAILED").text, &["a person declined"]);

    let closed = asked(&scene).await;
    scene.call("close", json!({})).await;
    scene.until("the hang-up", |lab| lab.open_connections() == 0).await;
    for id in [declined, closed] {
        let (succeeded, printed) = piped(&scene.home, &["approve", &id], WRONG_CODE).await;
        assert!(!succeeded && printed.contains("no such question"), "{printed}");
    }
    assert_eq!(scene.lab.mfa_attempts(), 0);
}

#[tokio::test]
async fn a_login_review_is_requested_by_a_person_and_waited_for() {
    for (builder, approved) in [(two_hosts(), false), (with_mfa(), true)] {
        let lab = builder.login_review().start().await.unwrap();
        let home = Home::with_lab(&lab, json!({}));
        let client = home.serve().await;
        let code = lab.totp_code().map(|code| code + "\n").unwrap_or_default();
        answer(&home, &asked(&client).await, &format!("{code}y\n")).await;
        patiently("the ticket", lab.wait_until(|lab| lab.pending_reviews() == 1)).await;
        assert_holds(&uptime(&client).await.fails(ASKED).text, &["waits for the bastion's reviewer"]);
        assert!(lab.decide_review(approved));
        if approved {
            once_past(&client, "web-1", ASKED).await.ok();
            assert_eq!(lab.connections(), 1);
        } else {
            patiently("the hang-up", lab.wait_until(|lab| lab.open_connections() == 0)).await;
        }
    }
}

#[tokio::test]
async fn only_the_operator_link_answers() {
    let (lab, port) = (with_mfa().start().await.unwrap(), ReservedPort::take());
    let home = Home::with_lab(&lab, port.in_config(json!({}))).with_console();
    let client = home.serve().await;
    let (viewer, id) = (client.viewer().await, asked(&client).await);
    assert_eq!(viewer.get("/api/questions").await.ok()[0]["kind"], "mfaCode");
    let given = json!({"id": id, "answer": lab.totp_code()});
    for route in ["/api/questions/answer", "/api/questions/decline"] {
        viewer.post(route, given.clone()).await.refused(403, "OPERATOR_REQUIRED");
    }
    let operator = home.operator(&["--no-open"]).await;
    for unfit in [String::new(), "1\u{1b}2".into(), "1".repeat(2000)] {
        operator
            .post("/api/questions/answer", json!({"id": id, "answer": unfit}))
            .await
            .refused(400, "INVALID_ARGUMENT");
    }
    operator.post("/api/questions/answer", given.clone()).await.ok();
    operator.post("/api/questions/answer", given).await.refused(404, "NOT_FOUND");
    uptime(&client).await.ok();
    assert_eq!(lab.mfa_attempts(), 1);
}

#[tokio::test]
async fn a_terminal_does_not_show_the_code() {
    for arguments in [&["approve"][..], &["call", "run", r#"{"target": "web-1", "command": "uname"}"#]] {
        let scene = Scene::start(with_mfa(), json!({})).await;
        if arguments == ["approve"] {
            asked(&scene).await;
        }
        let answers = ["wrong-one".to_owned(), scene.lab.totp_code().unwrap()];
        let (succeeded, screen) = at_terminal(&scene.home, arguments, HIDDEN_PROMPT, &answers).await;
        assert!(succeeded && screen.contains("did not work"), "{screen}");
        assert!(!answers.iter().any(|answer| screen.contains(answer)), "{screen}");
        assert_eq!(scene.lab.mfa_attempts(), 2);
    }
}

#[tokio::test]
async fn a_call_without_a_terminal_fails_at_once() {
    let lab = with_mfa().start().await.unwrap();
    let (succeeded, printed) = piped(&Home::with_lab(&lab, json!({})), &["call", "connect"], "").await;
    assert!(!succeeded && printed.contains(ASKED) && printed.contains("on a terminal"), "{printed}");
}
