//! Time-based one-time passwords (RFC 6238).

use std::str::FromStr;
use std::time::Duration;

use castellan_system::text::decode_lossy;
use hmac::{Hmac, KeyInit, Mac};
use jiff::Timestamp;
use secrecy::{ExposeSecret, SecretSlice};

/// JumpServer's, and nearly everyone's.
pub(super) const USUAL_PERIOD: u64 = 30;
const MAX_PERIOD: u64 = 120;
/// The shortest secret that authenticators hand out: 16 letters of base32.
const MIN_SECRET_BYTES: usize = 10;

#[derive(Clone, Debug)]
pub struct Totp {
    secret: SecretSlice<u8>,
    /// [`sign`] with the chosen hash.
    sign: fn(&[u8], u64) -> Vec<u8>,
    digits: u32,
    pub(super) period: u64,
}

/// Never quotes the secret.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct InvalidTotp(&'static str);

impl Totp {
    /// As an authenticator would be given it.
    pub fn secret_in_base32(&self) -> String {
        data_encoding::BASE32_NOPAD.encode(self.secret.expose_secret())
    }

    pub(super) fn code_at(&self, now: Timestamp) -> String {
        self.code(now.as_second().unsigned_abs() / self.period)
    }

    pub(super) fn code(&self, step: u64) -> String {
        let digest = (self.sign)(self.secret.expose_secret(), step);
        let offset = digest.last().map_or(0, |last| usize::from(last & 0xf));
        let number = digest.iter().skip(offset).take(4).fold(0, |number, &byte| number << 8 | u32::from(byte));
        format!("{:0width$}", (number & 0x7fff_ffff) % 10u32.pow(self.digits), width = self.digits as usize)
    }

    fn from_uri(uri: &str) -> Result<Self, InvalidTotp> {
        let (path, query) = uri.split_once('?').unwrap_or((uri, ""));
        if !path.starts_with("otpauth://totp") {
            return Err(InvalidTotp("only otpauth://totp/ URIs are supported"));
        }
        let fields = query.split('&').filter_map(|pair| pair.split_once('='));
        let field = |wanted: &str| fields.clone().find(|(name, _)| *name == wanted).map(|(_, value)| value);
        let secret = field("secret").ok_or(InvalidTotp("the otpauth URI has no `secret`"))?;
        let digits = field("digits").unwrap_or("6").parse().ok().filter(|digits| (6..=8).contains(digits));
        let period = field("period").map_or(Some(USUAL_PERIOD), |period| period.parse().ok());
        Ok(Self {
            secret: decode(&secret.replace("%3d", "").replace("%20", "").replace('+', ""))?,
            sign: match field("algorithm").unwrap_or("sha1") {
                "sha1" => sign::<Hmac<sha1::Sha1>>,
                "sha256" => sign::<Hmac<sha2::Sha256>>,
                "sha512" => sign::<Hmac<sha2::Sha512>>,
                _ => return Err(InvalidTotp("the URI's `algorithm` must be SHA1, SHA256 or SHA512")),
            },
            digits: digits.ok_or(InvalidTotp("the URI's `digits` must be 6, 7 or 8"))?,
            period: period
                .filter(|period| (1..=MAX_PERIOD).contains(period))
                .ok_or(InvalidTotp("the URI's `period` must be from 1 to 120"))?,
        })
    }
}

impl FromStr for Totp {
    type Err = InvalidTotp;

    /// Base32 in any case and grouping, or an `otpauth://` URI.
    fn from_str(text: &str) -> Result<Self, InvalidTotp> {
        let text = decode_lossy(text.as_bytes());
        let text = text.trim_matches(|c: char| c.is_whitespace() || "\"'".contains(c)).to_ascii_lowercase();
        if text.starts_with("otpauth") {
            return Self::from_uri(&text);
        }
        Ok(Self { secret: decode(&text)?, sign: sign::<Hmac<sha1::Sha1>>, digits: 6, period: USUAL_PERIOD })
    }
}

fn sign<M: KeyInit + Mac>(secret: &[u8], step: u64) -> Vec<u8> {
    // HMAC takes a key of any length.
    let Ok(mac) = <M as KeyInit>::new_from_slice(secret) else { return Vec::new() };
    mac.chain_update(step.to_be_bytes()).finalize().into_bytes().to_vec()
}

fn decode(text: &str) -> Result<SecretSlice<u8>, InvalidTotp> {
    let letters = text.replace(|c: char| c.is_whitespace() || "-=".contains(c), "").to_ascii_uppercase();
    if (6..=8).contains(&letters.len()) && letters.bytes().all(|byte| byte.is_ascii_digit()) {
        return Err(InvalidTotp("this is one code; give the secret that was shown when the authenticator was set up"));
    }
    // Many secrets are random letters, whose last few bits belong to no byte.
    let mut lenient = data_encoding::BASE32_NOPAD.specification();
    lenient.check_trailing_bits = false;
    match lenient.encoding().ok().and_then(|base32| base32.decode(letters.as_bytes()).ok()) {
        Some(secret) if secret.len() >= MIN_SECRET_BYTES => Ok(secret.into()),
        Some(_) => Err(InvalidTotp("the secret is cut short: it has at least 16 letters")),
        None => Err(InvalidTotp("this is neither a whole base32 secret (A to Z, 2 to 7) nor an otpauth:// URI")),
    }
}

pub(super) fn until_next_step(period: u64, now: Timestamp) -> Duration {
    let period = period * 1000;
    Duration::from_millis(period - now.as_millisecond().unsigned_abs() % period)
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECRET: &str = "GEZDGNBVGY3TQOJQGEZDGNBVGY3TQOJQ";

    fn code(text: &str, second: i64) -> String {
        text.parse::<Totp>().unwrap().code_at(Timestamp::from_second(second).unwrap())
    }

    #[test]
    fn codes_match_the_rfc_vectors() {
        let uri = |bytes: usize, algorithm: &str| {
            let secret = data_encoding::BASE32.encode(&"1234567890".repeat(7).as_bytes()[..bytes]).replace('=', "%3D");
            format!("otpauth://totp/Jump:ops?issuer=Jump&secret={secret}&algorithm={algorithm}&digits=8")
        };
        assert_eq!(code(&uri(20, "SHA1"), 1_111_111_109), "07081804");
        assert_eq!(code(&uri(32, "SHA256"), 59), "46119246");
        assert_eq!(code(&uri(64, "SHA512"), 59), "90693936");
    }

    #[test]
    fn a_secret_is_read_as_people_paste_it() {
        let grouped = "gezd gnbv-gy3t\u{a0}qojq\nGEZD GNBV GY3T QOJQ====\r\n";
        for text in [SECRET, grouped, &format!("\"{SECRET}\""), &format!("otpauth://totp/a?secret={SECRET}")] {
            assert_eq!(code(text, 59), "287082");
        }
        assert_eq!(code("GEZDGNBVGY3TQOJQGF", 59), code("GEZDGNBVGY3TQOJQGE", 59));
    }

    #[test]
    fn a_mistake_is_named_without_the_secret() {
        let uri = |rest: &str| format!("otpauth://totp/a?secret={SECRET}&{rest}");
        for (text, cause) in [
            ("123 456", "one code"),
            ("GEZDGNBV", "cut short"),
            ("GEZDGNBVGY3TQOJ1", "base32"),
            ("otpauth://hotp/a?secret=GEZDGNBVGY3TQOJQ", "totp"),
            ("otpauth://totp/a", "no `secret`"),
            (&uri("period=0"), "period"),
            (&uri("digits=10"), "digits"),
            (&uri("algorithm=MD5"), "algorithm"),
        ] {
            let error = text.parse::<Totp>().unwrap_err().to_string();
            assert!(error.contains(cause) && !error.contains("GEZD"), "{error}");
        }
    }
}
