//! Why the API did not give what was asked. No error holds a credential or a connection token.

use std::time::Duration;

use crate::keychain::KeychainError;

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum ApiError {
    #[error(
        "the API is set up without a credential; set JUMPSERVER_API_KEY_ID and JUMPSERVER_API_SECRET for an access \
         key, or JUMPSERVER_API_TOKEN, or save one with the account in the console"
    )]
    NoCredential,
    #[error("the API's secret could not be read, so no request was sent: {0}")]
    Keychain(#[from] KeychainError),
    #[error("the API's secret in the keychain cannot be used: {0}")]
    UnfitCredential(#[from] super::InvalidCredential),
    #[error("no connection to the API at {origin}: {reason}; check `api.url` and the network")]
    Unreachable { origin: String, reason: String },
    #[error(
        "the certificate of {origin} is not trusted ({reason}), so no credential was sent; if a private authority \
         issued it, name that authority's PEM file as `api.caFile`. It must also hold the host name of `api.url`, \
         be in date by this machine's clock, and not be the authority's own"
    )]
    Untrusted { origin: String, reason: String },
    #[error("the API did not answer in time; check the network, or raise `connectTimeout`")]
    TimedOut,
    #[error("the API rejected the {noun} ({said}): {fault}")]
    Rejected { noun: &'static str, said: String, fault: &'static str },
    #[error("the API's credential belongs to {actual}, but `username` is {expected}; correct one of them")]
    OtherUser { expected: String, actual: String },
    #[error("the API limits this user's requests, and takes the next in {} s", retry_after.as_secs().max(1))]
    RateLimited { retry_after: Duration },
    #[error("the API sends requests on to {location}, which is not followed; set `api.url` to the final address")]
    Redirected { location: String },
    #[error("`api.org` is {wanted:?}, but the user's organisations are {}", known.join(", "))]
    UnknownOrganisation { wanted: String, known: Vec<String> },
    #[error("{refusal} ({said})")]
    Refused { refusal: Refusal, said: String },
    #[error("the API answered {status} ({said})")]
    Status { status: u16, said: String },
    #[error("{origin} does not answer as JumpServer v3 or later does ({reason}); `api.url` is its web page's address")]
    Unreadable { origin: String, reason: String },
    #[error(
        "a login rule of the bastion wants a further step, such as a reason, a code, a face check or a review, which only its web page can take"
    )]
    TokenInactive,
    #[error("the reviewer rejected the login")]
    ReviewRejected,
    #[error("the ticket for the login was closed without a verdict")]
    ReviewClosed,
    #[error("no reviewer decided within the {} s for which the bastion keeps a token, so the ticket was withdrawn", .0.as_secs())]
    ReviewTooLate(Duration),
}

/// Why core makes no connection token.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    #[error("a login rule of the bastion wants a review of each login")]
    Review,
    #[error("a login rule of the bastion forbids this login")]
    Forbidden,
    #[error("a login rule of the bastion wants a face check, which only its web page can make")]
    FaceCheck,
    #[error("the user's permission for this asset has expired")]
    Expired,
    #[error("the user may not use this account or protocol")]
    NotPermitted,
}

impl Refusal {
    pub(super) fn with_code(code: &str) -> Option<Self> {
        Some(match code {
            "acl_review" => Self::Review,
            "acl_reject" | "connect_method_rejected" => Self::Forbidden,
            "acl_face_verify" | "acl_face_online" | "acl_face_online_not_supported" => Self::FaceCheck,
            "perm_expired" => Self::Expired,
            "perm_account_invalid" => Self::NotPermitted,
            _ => return None,
        })
    }
}
