//! What every request passes first: its credential and the rate limit.

use std::collections::HashMap;
use std::sync::Arc;

use aws_lc_rs::hmac;
use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::http::header::{DATE, RETRY_AFTER};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use data_encoding::BASE64;
use jiff::fmt::rfc2822::{DateTimeParser, DateTimePrinter};
use jiff::{SignedDuration, Timestamp};

use super::{Core, CoreVersion, SeenRequest, problem};
use crate::host::lock;

const MAX_SKEW_SECONDS: i64 = 300;

pub(super) async fn admit(State(core): State<Arc<Core>>, request: Request, next: Next) -> Response {
    let headers = request.headers().iter().map(|(name, value)| (name.to_string(), value.to_str().unwrap_or("").into()));
    let seen = SeenRequest {
        method: request.method().to_string(),
        target: request.uri().to_string(),
        headers: headers.collect(),
    };
    lock(&core.state).requests.push(seen.clone());
    let response = match core.rejection(&seen).or_else(|| core.rate_limit()) {
        Some(refusal) => refusal,
        None => next.run(request).await,
    };
    ([(DATE, DateTimePrinter::new().timestamp_to_rfc9110_string(&core.now()).unwrap_or_default())], response)
        .into_response()
}

impl Core {
    fn now(&self) -> Timestamp {
        Timestamp::now() + SignedDuration::from_secs(self.options.clock_offset)
    }

    fn rejection(&self, request: &SeenRequest) -> Option<Response> {
        let authorization = request.headers.get("authorization").and_then(|value| value.split_once(' '));
        let (is_right, code, detail) = match authorization {
            Some(("Signature", fields)) => {
                (self.is_signed(request, fields).is_some(), "authentication_failed", "Invalid signature.")
            }
            Some(("Token", token)) => (token == self.private_token, "authentication_failed", "Invalid token."),
            other => (
                other == Some(("Bearer", &self.bearer_token)),
                "not_authenticated",
                "Authentication credentials were not provided.",
            ),
        };
        (!is_right || lock(&self.state).is_revoked).then(|| problem(StatusCode::UNAUTHORIZED, code, detail))
    }

    fn is_signed(&self, request: &SeenRequest, fields: &str) -> Option<()> {
        let fields: HashMap<&str, &str> = fields
            .split(',')
            .filter_map(|field| field.split_once('='))
            .map(|(name, value)| (name.trim(), value.trim_matches('"')))
            .collect();
        let covered = Vec::from_iter(fields.get("headers")?.split(' '));
        let line = |name: &&str| match *name {
            "(request-target)" => Some(format!("{name}: {} {}", request.method.to_lowercase(), request.target)),
            _ => Some(format!("{name}: {}", request.headers.get(*name)?)),
        };
        let text = covered.iter().map(line).collect::<Option<Vec<_>>>()?.join("\n");
        let signature = *fields.get("signature")?;
        let key = hmac::Key::new(hmac::HMAC_SHA256, self.key_secret.as_bytes());
        hmac::verify(&key, text.as_bytes(), &BASE64.decode(signature.as_bytes()).ok()?).ok()?;
        if self.options.version == CoreVersion::Newest {
            let date = DateTimeParser::new().parse_timestamp(request.headers.get("date")?).ok()?;
            let is_fresh = self.now().duration_since(date).as_secs().abs() <= MAX_SKEW_SECONDS;
            (is_fresh && lock(&self.state).signatures.insert(signature.to_owned())).then_some(())?;
        }
        let covers_enough = ["(request-target)", "date"].iter().all(|name| covered.contains(name));
        (covers_enough && *fields.get("keyId")? == self.key_id && *fields.get("algorithm")? == "hmac-sha256")
            .then_some(())
    }

    fn rate_limit(&self) -> Option<Response> {
        let (left, seconds) = &mut lock(&self.state).throttled;
        *left = left.checked_sub(1)?;
        let detail = format!("Request was throttled. Expected available in {seconds} seconds.");
        let refusal = problem(StatusCode::TOO_MANY_REQUESTS, "throttled", &detail);
        Some(([(RETRY_AFTER, seconds.to_string())], refusal).into_response())
    }
}
