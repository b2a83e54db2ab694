//! Which algorithms to offer a host: those that `ssh` would, but old ones only where its own block asks for them.

use russh::keys::Algorithm;
use russh::{AlgorithmKind, Preferred, cipher, kex, mac};

use super::catalogue::Catalogue;
use super::error::Problem;
use super::options::Options;
use super::text_file::quotable;

/// One kind of algorithm. The names in `sound` and `old` are separated by white space.
struct Kind {
    plural: &'static str,
    keyword: &'static str,
    /// As `ssh -G` prints it, in any version.
    spellings: &'static [&'static str],
    /// Best first. Among sound key exchanges that means cheapest, since all share the runtime's one thread.
    sound: &'static str,
    old: &'static str,
}

const KEY_EXCHANGES: Kind = Kind {
    plural: "key exchanges",
    keyword: "KexAlgorithms",
    spellings: &["kexalgorithms"],
    sound: "mlkem768x25519-sha256 curve25519-sha256 curve25519-sha256@libssh.org
        mlkem768nistp256-sha256 mlkem1024nistp384-sha384 ecdh-sha2-nistp256 ecdh-sha2-nistp384 ecdh-sha2-nistp521
        diffie-hellman-group14-sha256 diffie-hellman-group-exchange-sha256
        diffie-hellman-group16-sha512 diffie-hellman-group18-sha512",
    old: "diffie-hellman-group14-sha1 diffie-hellman-group-exchange-sha1 diffie-hellman-group1-sha1",
};

const HOST_KEYS: Kind = Kind {
    plural: "host key algorithms",
    keyword: "HostKeyAlgorithms",
    spellings: &["hostkeyalgorithms"],
    sound: "ssh-ed25519 ecdsa-sha2-nistp256 ecdsa-sha2-nistp384 ecdsa-sha2-nistp521 rsa-sha2-512 rsa-sha2-256",
    old: "ssh-rsa ssh-dss",
};

const USER_KEYS: Kind = Kind {
    plural: "signature algorithms",
    keyword: "PubkeyAcceptedAlgorithms",
    spellings: &["pubkeyacceptedalgorithms", "pubkeyacceptedkeytypes"],
    sound: "",
    old: HOST_KEYS.old,
};

const CIPHERS: Kind = Kind {
    plural: "ciphers",
    keyword: "Ciphers",
    spellings: &["ciphers"],
    sound: "chacha20-poly1305@openssh.com aes256-gcm@openssh.com aes128-gcm@openssh.com
        aes256-ctr aes192-ctr aes128-ctr",
    old: "aes256-cbc aes192-cbc aes128-cbc 3des-cbc",
};

const MACS: Kind = Kind {
    plural: "MACs",
    keyword: "MACs",
    spellings: &["macs"],
    sound: "hmac-sha2-256-etm@openssh.com hmac-sha2-512-etm@openssh.com hmac-sha2-256 hmac-sha2-512",
    old: "hmac-sha1-etm@openssh.com hmac-sha1",
};

#[derive(Debug, PartialEq, Eq, Hash)]
pub(super) struct Algorithms {
    key_exchanges: Vec<&'static str>,
    host_keys: Vec<&'static str>,
    host_certificates: Vec<&'static str>,
    ciphers: Vec<&'static str>,
    macs: Vec<&'static str>,
    old_signatures: Vec<&'static str>,
}

impl Algorithms {
    pub fn new(name: &str, options: &Options, catalogue: &Catalogue) -> Self {
        let listed = |kind: &Kind, algorithm: &str| {
            kind.spellings.iter().flat_map(|keyword| options.list(keyword)).any(|listed| listed == algorithm)
        };
        let allowed = |kind: &Kind| {
            let old =
                kind.old.split_whitespace().filter(|algorithm| catalogue.opts_in(name, kind.spellings, algorithm));
            kind.sound.split_whitespace().chain(old).filter(|algorithm| listed(kind, algorithm)).collect()
        };
        let certified = |key: &&str| listed(&HOST_KEYS, &format!("{key}-cert-v01@openssh.com"));
        Self {
            key_exchanges: allowed(&KEY_EXCHANGES),
            host_keys: allowed(&HOST_KEYS),
            host_certificates: HOST_KEYS.sound.split_whitespace().filter(certified).collect(),
            ciphers: allowed(&CIPHERS),
            macs: allowed(&MACS),
            old_signatures: allowed(&USER_KEYS),
        }
    }

    /// Types of key that are `known` for the host come first: another of its keys would look like a change.
    pub fn offer(&self, known: &[&str], certificates: bool) -> Preferred {
        let keys = |names: &[&str]| {
            let mut names = names.to_vec();
            names.sort_by_key(|name| !known.contains(if name.starts_with("rsa-") { &"ssh-rsa" } else { name }));
            names.into_iter().filter_map(|name| Algorithm::new(name).ok()).collect()
        };
        let extensions = [kex::EXTENSION_SUPPORT_AS_CLIENT, kex::EXTENSION_OPENSSH_STRICT_KEX_AS_CLIENT];
        let key_exchanges = self.key_exchanges.iter().filter_map(|name| kex::Name::try_from(*name).ok());
        Preferred {
            kex: key_exchanges.chain(extensions).collect(),
            key: keys(&self.host_keys),
            host_key_certificates: keys(if certificates { &self.host_certificates } else { &[] }),
            cipher: self.ciphers.iter().filter_map(|name| cipher::Name::try_from(*name).ok()).collect(),
            mac: self.macs.iter().filter_map(|name| mac::Name::try_from(*name).ok()).collect(),
            ..Preferred::default()
        }
    }

    /// An error says how to allow it.
    pub fn may_sign_with(&self, name: &str, algorithm: &str) -> Result<(), String> {
        if USER_KEYS.old.split_whitespace().any(|old| old == algorithm) && !self.old_signatures.contains(&algorithm) {
            return Err(opt_in(name, &USER_KEYS, algorithm));
        }
        Ok(())
    }
}

/// Whether `keyword`, in lower case, lists algorithms.
pub(super) fn is_keyword(keyword: &str) -> bool {
    [KEY_EXCHANGES, HOST_KEYS, USER_KEYS, CIPHERS, MACS].iter().any(|kind| kind.spellings.contains(&keyword))
}

fn opt_in(name: &str, kind: &Kind, algorithm: &str) -> String {
    format!("to allow {algorithm} for this host alone, add `{} +{algorithm}` under `Host {name}`", kind.keyword)
}

pub(super) fn nothing_in_common(name: &str, kind: &AlgorithmKind, theirs: &[String]) -> Problem {
    let is_algorithm = |name: &&str| !name.starts_with("kex-strict-") && !name.starts_with("ext-info-");
    let offered = quotable(&theirs.iter().map(String::as_str).filter(is_algorithm).collect::<Vec<_>>().join(", "));
    let kind = match kind {
        AlgorithmKind::Kex => &KEY_EXCHANGES,
        AlgorithmKind::Key => &HOST_KEYS,
        AlgorithmKind::Cipher => &CIPHERS,
        AlgorithmKind::Mac => &MACS,
        AlgorithmKind::Compression => {
            return Problem::NoCommonAlgorithm { kind: "compressions", offered, remedy: "none is supported".into() };
        }
    };
    let mut supported = kind.sound.split_whitespace().chain(kind.old.split_whitespace());
    let remedy = match supported.find(|ours| theirs.iter().any(|name| name == ours)) {
        Some(algorithm) => opt_in(name, kind, algorithm),
        None => "Castellan supports none of them".to_owned(),
    };
    Problem::NoCommonAlgorithm { kind: kind.plural, offered, remedy }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn russh_has_every_algorithm_that_an_error_may_recommend() {
        let all = |kind: &Kind| kind.sound.split_whitespace().chain(kind.old.split_whitespace());
        all(&KEY_EXCHANGES).for_each(|name| assert!(kex::Name::try_from(name).is_ok(), "{name}"));
        all(&CIPHERS).for_each(|name| assert!(cipher::Name::try_from(name).is_ok(), "{name}"));
        all(&MACS).for_each(|name| assert!(mac::Name::try_from(name).is_ok(), "{name}"));
        all(&HOST_KEYS).for_each(|name| assert_eq!(Algorithm::new(name).unwrap().as_str(), name));
    }
}
