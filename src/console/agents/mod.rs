//! The Agents tab.

pub mod actions;
pub mod views;

use castellan_actors::{Code, Failure};
use castellan_agents::SessionKey;
use castellan_agents::board::Author;
use serde::Deserialize;

use super::error::{ApiError, Problem};
use crate::tools::agents::codes;

#[derive(Deserialize)]
pub struct Which {
    harness: String,
    id: String,
}

impl Which {
    fn key(&self) -> SessionKey {
        SessionKey::new(&self.harness, &self.id)
    }

    fn author(&self) -> Author {
        Author { session_id: self.id.clone(), harness: Some(self.harness.clone()) }
    }
}

fn refusal(failure: Failure) -> ApiError {
    match failure.code {
        Code::Disabled | codes::AGENT_NOT_FOUND => Problem::NotFound.because(failure.message),
        Code::InvalidArgument => Problem::InvalidArgument.because(failure.message),
        _ => failure.into(),
    }
}
