//! The operator's answers to the questions that logins wait on.

use axum::Json;
use castellan_transport::asking::{AnswerError, AnswerOutcome};
use secrecy::SecretString;
use serde::Deserialize;

use super::actions::ById;
use super::error::{Answer, Posted, Problem};
use super::{Console, ConsoleState};
use crate::login;

#[derive(Deserialize)]
pub struct Given {
    id: String,
    answer: String,
}

pub async fn answer(console: ConsoleState, Posted(Given { id, answer }): Posted<Given>) -> Answer<AnswerOutcome> {
    settle(&console, &id, Some(answer.into())).await
}

pub async fn decline(console: ConsoleState, Posted(ById { id }): Posted<ById>) -> Answer<AnswerOutcome> {
    settle(&console, &id, None).await
}

async fn settle(console: &Console, id: &str, answer: Option<SecretString>) -> Answer<AnswerOutcome> {
    match login::answer(&console.server, id, answer).await {
        Ok(outcome) => Ok(Json(outcome)),
        Err(error @ AnswerError::NotOpen) => Err(Problem::NotFound.because(error)),
        Err(error @ AnswerError::Unfit(_)) => Err(Problem::InvalidArgument.because(error)),
    }
}
