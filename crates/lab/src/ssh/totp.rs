//! Time-based one-time passwords (RFC 6238) with JumpServer's parameters.

use std::time::{SystemTime, UNIX_EPOCH};

use aws_lc_rs::hmac;

use crate::LabError;

const STEP_SECONDS: u64 = 30;
/// Each way: JumpServer's two steps.
const TOLERANCE_SECONDS: u64 = 60;

pub(crate) struct Totp {
    key: hmac::Key,
    step_seconds: u64,
}

impl Totp {
    pub fn new(base32_secret: &str, step_seconds: Option<u64>) -> Result<Self, LabError> {
        let letters = base32_secret.replace([' ', '='], "").to_ascii_uppercase();
        let secret = data_encoding::BASE32_NOPAD.decode(letters.as_bytes())?;
        let step_seconds = step_seconds.unwrap_or(STEP_SECONDS).max(1);
        Ok(Self { key: hmac::Key::new(hmac::HMAC_SHA1_FOR_LEGACY_USE_ONLY, &secret), step_seconds })
    }

    pub fn current_code(&self) -> String {
        self.code(self.current_step())
    }

    /// The time step near the present for which `code` is right.
    pub fn step_of(&self, code: &str) -> Option<u64> {
        let (now, tolerance) = (self.current_step(), TOLERANCE_SECONDS / self.step_seconds);
        (now.saturating_sub(tolerance)..=now + tolerance).find(|&step| self.code(step) == code)
    }

    fn code(&self, step: u64) -> String {
        let tag = hmac::sign(&self.key, &step.to_be_bytes());
        let digest = tag.as_ref();
        let offset = usize::from(digest[19] & 0xf);
        let number = digest[offset..offset + 4].iter().fold(0, |number, &byte| number << 8 | u32::from(byte));
        format!("{:06}", (number & 0x7fff_ffff) % 1_000_000)
    }

    fn current_step(&self) -> u64 {
        SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs() / self.step_seconds
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn codes_match_the_rfc_vectors() {
        let totp = Totp::new("gezd gnbv gy3t qojq GEZDGNBVGY3TQOJQ", None).unwrap();
        assert_eq!(totp.code(59 / STEP_SECONDS), "287082");
        assert_eq!(totp.code(1_111_111_109 / STEP_SECONDS), "081804");
    }
}
