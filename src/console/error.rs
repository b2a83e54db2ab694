//! Refusals as the page reads them, and extractors that refuse in the same form.

use std::fmt::Display;
use std::str::FromStr;

use axum::body::Bytes;
use axum::extract::{FromRequest, FromRequestParts, Query, Request};
use axum::http::request::Parts;
use axum::http::{HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use castellan_actors::{Code, Failure};
use castellan_agents::AgentError;
use serde::de::{self, DeserializeOwned};
use serde::{Deserialize, Deserializer, Serialize};

pub use super::wire::ApiError;
use crate::tools::agents::{codes, failure};

pub const MAX_BODY_BYTES: usize = 64 * 1024;

pub type Answer<T> = Result<axum::Json<T>, ApiError>;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
#[cfg_attr(test, derive(ts_rs::TS), ts(rename = "ErrorCode"))]
pub enum Problem {
    TokenInvalid,
    TokenExpired,
    OperatorRequired,
    ForeignRequest,
    CredentialWriteDisabled,
    InstanceGone,
    InvalidArgument,
    TabAlwaysVisible,
    BodyTooLarge,
    NotFound,
    ProfileNotFound,
    TooManyViewers,
    PrefsFileUnreadable,
    PrefsWriteFailed,
    ProfilesFileUnreadable,
    AccountWriteFailed,
    AuditUnavailable,
    Failed,
}

impl Problem {
    pub fn because(self, message: impl Display) -> ApiError {
        ApiError { ok: false, error: self, message: message.to_string() }
    }

    fn status(self) -> StatusCode {
        match self {
            Self::TokenInvalid
            | Self::TokenExpired
            | Self::OperatorRequired
            | Self::ForeignRequest
            | Self::CredentialWriteDisabled => StatusCode::FORBIDDEN,
            Self::InstanceGone => StatusCode::GONE,
            Self::InvalidArgument | Self::TabAlwaysVisible => StatusCode::BAD_REQUEST,
            Self::BodyTooLarge => StatusCode::PAYLOAD_TOO_LARGE,
            Self::NotFound | Self::ProfileNotFound => StatusCode::NOT_FOUND,
            Self::TooManyViewers => StatusCode::SERVICE_UNAVAILABLE,
            Self::PrefsFileUnreadable
            | Self::PrefsWriteFailed
            | Self::ProfilesFileUnreadable
            | Self::AccountWriteFailed
            | Self::AuditUnavailable
            | Self::Failed => StatusCode::INTERNAL_SERVER_ERROR,
        }
    }
}

impl From<Failure> for ApiError {
    fn from(failure: Failure) -> Self {
        let problem = match failure.code {
            Code::AuditUnavailable => Problem::AuditUnavailable,
            Code::Disabled | codes::AGENT_NOT_FOUND => Problem::NotFound,
            Code::InvalidArgument => Problem::InvalidArgument,
            _ => Problem::Failed,
        };
        problem.because(failure.message)
    }
}

impl From<AgentError> for ApiError {
    fn from(error: AgentError) -> Self {
        failure(error).into()
    }
}

impl IntoResponse for ApiError {
    fn into_response(self) -> Response {
        let mut response = (self.error.status(), axum::Json(&self)).into_response();
        if self.error == Problem::TokenExpired {
            response.headers_mut().insert("x-console-token-expired", HeaderValue::from_static("1"));
        }
        response
    }
}

/// A JSON body. An empty one counts as `{}`.
pub struct Posted<T>(pub T);

impl<S: Send + Sync, T: DeserializeOwned> FromRequest<S> for Posted<T> {
    type Rejection = ApiError;

    async fn from_request(request: Request, state: &S) -> Result<Self, ApiError> {
        let body = Bytes::from_request(request, state).await.map_err(|rejection| match rejection.status() {
            StatusCode::PAYLOAD_TOO_LARGE => {
                Problem::BodyTooLarge.because(format!("the body is over {MAX_BODY_BYTES} bytes"))
            }
            _ => Problem::InvalidArgument.because(rejection),
        })?;
        let parsed = serde_json::from_slice(if body.is_empty() { b"{}" } else { &body });
        parsed
            .map(Self)
            .map_err(|error| Problem::InvalidArgument.because(format!("the body is not as expected: {error}")))
    }
}

/// A query string.
pub struct Asked<T>(pub T);

impl<S: Sync, T: DeserializeOwned> FromRequestParts<S> for Asked<T> {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, ApiError> {
        let Query(query) = Query::try_from_uri(&parts.uri).map_err(|error| Problem::InvalidArgument.because(error))?;
        Ok(Self(query))
    }
}

/// For a query parameter whose empty value means the same as leaving it out.
pub fn unless_empty<'de, D: Deserializer<'de>, T: FromStr<Err: Display>>(field: D) -> Result<Option<T>, D::Error> {
    let text = String::deserialize(field)?;
    (!text.is_empty()).then(|| text.parse().map_err(de::Error::custom)).transpose()
}
