//! Host key fingerprints, in the forms that people copy from `ssh-keygen` and web consoles.

use std::fmt;
use std::str::FromStr;

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use sha2::{Digest, Sha256};

/// The digest of a host's public key. Displays as OpenSSH prints it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Fingerprint {
    Sha256([u8; 32]),
    Md5([u8; 16]),
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error(
    "not a host key fingerprint; give SHA256:<43 base64 characters> as `ssh-keygen -l` prints it, \
     the base64 alone, 64 hex digits, or MD5:<32 hex digits>"
)]
pub struct InvalidFingerprint;

impl Fingerprint {
    /// The SHA-256 fingerprint of a public key in SSH's wire encoding.
    pub fn of(key: &[u8]) -> Self {
        Self::Sha256(Sha256::digest(key).into())
    }

    /// The fingerprint of `key` under this one's hash, so that the two can be compared.
    pub fn in_same_form(&self, key: &[u8]) -> Self {
        match self {
            Self::Sha256(_) => Self::of(key),
            Self::Md5(_) => Self::Md5(md5::compute(key).0),
        }
    }
}

impl FromStr for Fingerprint {
    type Err = InvalidFingerprint;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let text = text.trim();
        if let Some(digits) = without_prefix(text, "MD5:") {
            return from_hex(digits).map(Self::Md5).ok_or(InvalidFingerprint);
        }
        let digest = without_prefix(text, "SHA256:").unwrap_or(text);
        from_hex(digest).or_else(|| from_base64(digest)).map(Self::Sha256).ok_or(InvalidFingerprint)
    }
}

fn without_prefix<'a>(text: &'a str, prefix: &str) -> Option<&'a str> {
    let (head, rest) = text.split_at_checked(prefix.len())?;
    head.eq_ignore_ascii_case(prefix).then(|| rest.trim_start())
}

fn from_hex<const N: usize>(text: &str) -> Option<[u8; N]> {
    hex::decode(text.replace(':', "")).ok()?.try_into().ok()
}

fn from_base64(text: &str) -> Option<[u8; 32]> {
    STANDARD_NO_PAD.decode(text.trim_end_matches('=')).ok()?.try_into().ok()
}

impl fmt::Display for Fingerprint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Sha256(digest) => write!(f, "SHA256:{}", STANDARD_NO_PAD.encode(digest)),
            Self::Md5(digest) => {
                f.write_str("MD5")?;
                digest.iter().try_for_each(|byte| write!(f, ":{byte:02x}"))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const BASE64: &str = "ungWv48Bz+pBQUDeXa4iI7ADYaOWF3qctBD/YfIAFa0";

    #[test]
    fn every_accepted_form_names_the_same_key() {
        for form in [
            &format!("SHA256:{BASE64}"),
            &format!(" sha256:{BASE64}=\n"),
            BASE64,
            "BA7816BF8F01CFEA414140DE5DAE2223b00361a396177a9cb410ff61f20015ad",
            "MD5:900150983cd24fb0d6963f7d28e17f72",
            "md5:90:01:50:98:3C:D2:4F:B0:d6:96:3f:7d:28:e1:7f:72",
        ] {
            let pin: Fingerprint = form.parse().unwrap();
            assert_eq!(pin.in_same_form(b"abc"), pin, "{form}");
            assert_ne!(pin.in_same_form(b"abd"), pin, "{form}");
            assert_eq!(pin.to_string().parse(), Ok(pin));
        }
        assert_eq!(Fingerprint::of(b"abc").to_string(), format!("SHA256:{BASE64}"));
    }

    #[test]
    fn anything_else_is_refused() {
        for form in ["", "SHA256:", &BASE64[..40], "MD5:9001", "指纹指纹指纹", &format!("MD5:{BASE64}")] {
            assert_eq!(form.parse::<Fingerprint>(), Err(InvalidFingerprint), "{form}");
        }
    }
}
