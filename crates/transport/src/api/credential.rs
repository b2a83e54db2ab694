//! What proves the user to the API, and the `Authorization` header that carries it.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use hmac::{Hmac, KeyInit, Mac};
use secrecy::{ExposeSecret, SecretString};
use sha2::Sha256;

/// Newer cores accept each signature once, so two requests in one second must differ in something that is signed.
pub(super) const NONCE_HEADER: &str = "x-castellan-nonce";
const MAX_BYTES: usize = 4096;
const PRIVATE_TOKEN_DIGITS: usize = 40;

#[derive(Clone, Debug)]
pub struct ApiCredential {
    scheme: Scheme,
    secret: SecretString,
}

#[derive(Clone, Debug, PartialEq, Eq)]
enum Scheme {
    AccessKey { id: String },
    PrivateToken,
    BearerToken,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum InvalidCredential {
    #[error("an access key's id is a UUID, which JumpServer shows under the user's profile")]
    KeyId,
    #[error("an API secret or token is one word of at most {MAX_BYTES} ASCII characters")]
    Secret,
}

impl ApiCredential {
    pub fn access_key(id: &str, secret: &str) -> Result<Self, InvalidCredential> {
        let id = uuid::Uuid::try_parse(id.trim()).map_err(|_| InvalidCredential::KeyId)?.to_string();
        Self::new(Scheme::AccessKey { id }, secret)
    }

    /// The secret of the access key `key_id`, or without one a token.
    pub fn of(key_id: Option<&str>, secret: &SecretString) -> Result<Self, InvalidCredential> {
        let secret = secret.expose_secret();
        key_id.map_or_else(|| Self::token(secret), |id| Self::access_key(id, secret))
    }

    /// `text` may start with `Token` or `Bearer`. Without either, the form that core gives private tokens decides.
    pub fn token(text: &str) -> Result<Self, InvalidCredential> {
        let text = text.trim();
        let looks_private = text.len() == PRIVATE_TOKEN_DIGITS && text.bytes().all(|byte| byte.is_ascii_hexdigit());
        match text.split_once(' ') {
            Some((word, token)) if word.eq_ignore_ascii_case("token") => Self::new(Scheme::PrivateToken, token),
            Some((word, token)) if word.eq_ignore_ascii_case("bearer") => Self::new(Scheme::BearerToken, token),
            _ => Self::new(if looks_private { Scheme::PrivateToken } else { Scheme::BearerToken }, text),
        }
    }

    fn new(scheme: Scheme, secret: &str) -> Result<Self, InvalidCredential> {
        let secret = secret.trim();
        let is_one_word = (1..=MAX_BYTES).contains(&secret.len()) && secret.bytes().all(|byte| byte.is_ascii_graphic());
        is_one_word.then(|| Self { scheme, secret: secret.into() }).ok_or(InvalidCredential::Secret)
    }

    pub fn secret(&self) -> &SecretString {
        &self.secret
    }

    pub fn noun(&self) -> &'static str {
        match self.scheme {
            Scheme::AccessKey { .. } => "access key",
            Scheme::PrivateToken => "private token",
            Scheme::BearerToken => "bearer token",
        }
    }

    /// Why core may have rejected it. Its answer is the same for most causes.
    pub(super) fn likely_fault(&self) -> &'static str {
        match self.scheme {
            Scheme::AccessKey { .. } => {
                "its id or secret is wrong, it was deleted, disabled or limited to other addresses, or its user has expired"
            }
            Scheme::PrivateToken => "it is wrong or was revoked, or its user is disabled",
            Scheme::BearerToken => "it is wrong or has expired, as one does after 24 hours; an access key does not",
        }
    }

    pub(super) fn signs_the_date(&self) -> bool {
        matches!(self.scheme, Scheme::AccessKey { .. })
    }

    /// `target` is the path with its query, exactly as it is sent. `nonce` is the value of [`NONCE_HEADER`].
    pub(super) fn authorization(&self, method: &str, target: &str, date: &str, nonce: &str) -> SecretString {
        let secret = self.secret.expose_secret();
        match &self.scheme {
            Scheme::PrivateToken => format!("Token {secret}"),
            Scheme::BearerToken => format!("Bearer {secret}"),
            Scheme::AccessKey { id } => {
                let method = method.to_ascii_lowercase();
                let signed = format!("(request-target): {method} {target}\ndate: {date}\n{NONCE_HEADER}: {nonce}");
                // HMAC takes a key of any length.
                let digest = Hmac::<Sha256>::new_from_slice(secret.as_bytes())
                    .map(|mac| STANDARD.encode(mac.chain_update(signed).finalize().into_bytes()))
                    .unwrap_or_default();
                format!(
                    r#"Signature keyId="{id}",algorithm="hmac-sha256",headers="(request-target) date {NONCE_HEADER}",signature="{digest}""#
                )
            }
        }
        .into()
    }
}

impl PartialEq for ApiCredential {
    fn eq(&self, other: &Self) -> bool {
        self.scheme == other.scheme && self.secret.expose_secret() == other.secret.expose_secret()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_token_is_sent_under_the_scheme_that_it_names_or_that_its_form_shows() {
        let private = "0123456789abcdef0123456789abcdef01234567";
        for (text, header) in [
            (format!("{private}\r\n"), format!("Token {private}")),
            (format!("bearer  {private}"), format!("Bearer {private}")),
            ("Token abc".to_owned(), "Token abc".to_owned()),
            ("sRua9ISYXrMpcO8m".to_owned(), "Bearer sRua9ISYXrMpcO8m".to_owned()),
        ] {
            assert_eq!(ApiCredential::token(&text).unwrap().authorization("GET", "/", "", "").expose_secret(), header);
        }
    }

    #[test]
    fn what_could_not_stand_in_a_header_is_refused() {
        for text in ["", "two words", "a\r\nX-Other: b", "密钥"] {
            assert_eq!(ApiCredential::token(text).unwrap_err(), InvalidCredential::Secret, "{text}");
        }
        assert_eq!(ApiCredential::access_key("a\",b=\"", "secret").unwrap_err(), InvalidCredential::KeyId);
    }
}
