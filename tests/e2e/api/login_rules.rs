//! What stands between a request for a token and the shell: a reviewer, a face check, a password.

use std::time::Duration;

use castellan_lab::Account;

use super::*;
use crate::logins::{answer, once_past};

const NEEDS_INPUT: &str = "ASSET_INPUT_REQUIRED";

async fn asked(scene: &Scene) -> Answer {
    scene.run("db-1", "uptime").await.fails(NEEDS_INPUT)
}

/// Gives the person's consent, and waits for the ticket.
async fn open_ticket(scene: &Scene) -> Answer {
    let consent = asked(scene).await;
    assert_eq!(scene.lab.pending_reviews(), 0);
    answer(&scene.home, consent.string("questionId"), "y\n").await;
    let waiting = asked(scene).await;
    assert_holds(&waiting.text, &["reviewer"]);
    waiting
}

#[tokio::test]
async fn a_review_needs_consent_and_one_ticket_serves_all_calls_until_its_verdict() {
    for approved in [true, false] {
        let (scene, api) = start(with(Asset::login_review), json!({})).await;
        let waiting = open_ticket(&scene).await;
        assert_eq!(asked(&scene).await["questionId"], waiting["questionId"]);
        assert_eq!(scene.lab.pending_reviews(), 1);
        assert!(scene.lab.decide_review(approved));
        let ended = once_past(&scene, "db-1", NEEDS_INPUT).await;
        assert!(ended["ok"] == approved && (approved || ended.text.contains("reviewer rejected")), "{}", ended.text);
        assert_eq!(Vec::from_iter(api.tokens().iter().map(|token| token.uses)), [usize::from(approved)]);
    }
}

#[tokio::test]
async fn moving_on_withdraws_the_ticket() {
    let (scene, _api) = start(with(Asset::login_review), json!({})).await;
    open_ticket(&scene).await;
    uptime(&scene).await.ok();
    scene.until("the ticket's end", |lab| lab.pending_reviews() == 0).await;
    assert_holds(&piped(&scene.home, &["approve"], "").await.1, &["nothing is waiting"]);
}

#[tokio::test]
async fn a_ticket_is_withdrawn_when_its_token_runs_out() {
    let options = ApiOptions { token_lifetime: Some(Duration::from_secs(1)), ..ApiOptions::default() };
    let (scene, _api) = Scene::with_api(with(Asset::login_review), options, json!({})).await;
    answer(&scene.home, asked(&scene).await.string("questionId"), "y\n").await;
    assert_holds(&once_past(&scene, "db-1", NEEDS_INPUT).await.fails("ASSET_ENTER_TIMEOUT").text, &["no reviewer"]);
    scene.until("the ticket's end", |lab| lab.pending_reviews() == 0).await;
}

#[tokio::test]
async fn a_face_check_is_left_to_the_web_page_and_no_inactive_token_is_tried() {
    for version in [CoreVersion::V4, CoreVersion::Newest] {
        let (scene, api) = Scene::with_api(with(Asset::face_check), of(version), json!({})).await;
        assert_holds(&scene.run("db-1", "true").await.fails("BASTION_REJECTED").text, &["face check", "web terminal"]);
        assert!(api.tokens().iter().all(|token| token.uses == 0));
    }
}

#[tokio::test]
async fn a_manual_account_gives_the_api_its_user_name_and_only_koko_its_password() {
    let (scene, _api) = start(with(|db| db.accounts([Account::manual_input("plum tree 42")])), json!({})).await;
    answer(&scene.home, asked(&scene).await.string("questionId"), "dba\npear tree\n").await;
    scene.run("db-1", "uptime").await.fails("ASSET_ENTER_TIMEOUT");
    answer(&scene.home, asked(&scene).await.string("questionId"), "dba\nplum tree 42\n").await;
    scene.run("db-1", "uptime").await.ok();
    assert_eq!(entered(&scene.lab), ["dba@db-1"]);
}

#[tokio::test]
async fn an_account_without_a_stored_secret_has_its_edits_typed() {
    let lab =
        with(|db| db.accounts([Account::from("ops").without_secret("plum tree 42")]).file("app.conf", "port = 80\n"));
    let (scene, api) = start(lab, crate::fleet::config("FULL_ACCESS", json!({}))).await;
    let asked = scene.run_on("db-1", "true").await.text;
    let question = asked.split([' ', ')']).find(|word| word.starts_with("ask_")).unwrap();
    answer(&scene.home, question, "plum tree 42\n").await;
    scene.fleet("file_edit", json!({"hosts": "db-1", "path": "app.conf", "old": "80", "new": "8080"})).await.ok();
    assert!(scene.lab.file_log().is_empty() && api.tokens().iter().all(|token| token.protocol == "ssh"));
}
