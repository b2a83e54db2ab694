//! The Agents tab.

pub mod actions;
pub mod views;

use castellan_actors::{Code, Failure};

use super::error::{ApiError, Problem};
use crate::tools::agents::codes;

fn refusal(failure: Failure) -> ApiError {
    match failure.code {
        Code::Disabled | codes::AGENT_NOT_FOUND => Problem::NotFound.because(failure.message),
        Code::InvalidArgument => Problem::InvalidArgument.because(failure.message),
        _ => failure.into(),
    }
}
