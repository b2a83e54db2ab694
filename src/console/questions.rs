//! The questions that logins wait on. Any link sees them, and only the operator's answers.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use castellan_transport::asking::{AnswerError, AnswerOutcome, OpenQuestion};
use secrecy::SecretString;
use serde::Deserialize;

use super::Console;
use super::actions::{ById, to_the_end};
use super::error::{Answer, Posted, Problem};
use crate::login;

#[derive(Deserialize)]
pub struct Given {
    id: String,
    answer: String,
}

pub fn open(console: &Console) -> Vec<OpenQuestion> {
    console.server.core().settings().questions.list()
}

pub async fn get(State(console): State<Arc<Console>>) -> Json<Vec<OpenQuestion>> {
    Json(open(&console))
}

pub async fn answer(
    State(console): State<Arc<Console>>,
    Posted(Given { id, answer }): Posted<Given>,
) -> Answer<AnswerOutcome> {
    to_the_end(settle(console, id, Some(answer.into()))).await
}

pub async fn decline(State(console): State<Arc<Console>>, Posted(ById { id }): Posted<ById>) -> Answer<AnswerOutcome> {
    to_the_end(settle(console, id, None)).await
}

async fn settle(console: Arc<Console>, id: String, answer: Option<SecretString>) -> Answer<AnswerOutcome> {
    match login::answer(&console.server, &id, answer).await {
        Ok(outcome) => Ok(Json(outcome)),
        Err(error @ AnswerError::NotOpen) => Err(Problem::NotFound.because(error)),
        Err(error @ AnswerError::Unfit(_)) => Err(Problem::InvalidArgument.because(error)),
    }
}
