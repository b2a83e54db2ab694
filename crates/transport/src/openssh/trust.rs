//! Whether what a host presents is what the user's files vouch for.

use std::path::Path;
use std::sync::Mutex;

use castellan_system::blocking;
use castellan_system::descriptors;
use castellan_system::text::decode_lossy;
use jiff::Timestamp;
use russh::keys::ssh_key::public::KeyData;
use russh::keys::{Certificate, HashAlg, PublicKey, PublicKeyOrCertificate};

use super::error::Problem;
use super::known_hosts::{self, Entry, Key, Role};
use super::local::Local;
use super::patterns::fits;
use super::platform;
use super::route::Trust;
use super::text_file::{self, quotable};

const KRL_MAGIC: &[u8] = b"SSHKRL\n\0";

/// Held from finding a host unknown to recording it, so that two first connections cannot trust two keys.
static RECORDING: Mutex<()> = Mutex::new(());

/// What the files say about one host.
pub(super) struct Records {
    trust: Trust,
    entries: Vec<Entry>,
}

impl Records {
    /// Blocks.
    pub fn read(trust: Trust) -> Result<Self, Problem> {
        Ok(Self { entries: known_hosts::look_up(&trust)?, trust })
    }

    pub fn key_types(&self) -> Vec<&str> {
        self.vouching(Role::HostKey).filter_map(|entry| Some(entry.key.as_ref()?.kind.as_str())).collect()
    }

    pub fn has_authority(&self) -> bool {
        self.vouching(Role::Authority).next().is_some()
    }

    /// Accepts or refuses, and records a new key where the user's configuration allows. Blocks.
    pub fn check(self, presented: &PublicKeyOrCertificate, now: Timestamp) -> Result<(), Problem> {
        let key = key_of(presented.public_key().key_data());
        if self.knows(&key, presented.certificate(), now)? {
            return Ok(());
        }
        let name = self.trust.listed_name();
        if !self.trust.accept_new {
            return Err(Problem::UnknownHost { name, presented: key.describe() });
        }
        let _recording = crate::lock(&RECORDING);
        let fresh = Self::read(self.trust)?;
        if !fresh.knows(&key, presented.certificate(), now)?
            && let Some(file) = fresh.trust.user_files.first()
        {
            // If the key cannot be recorded the login fails, or any later key would be accepted as new too.
            known_hosts::add(file, &name, fresh.trust.hash_new, &key).map_err(|error| Problem::TrustUnreadable {
                file: file.clone(),
                reason: format!("the new key cannot be recorded: {error}"),
            })?;
        }
        Ok(())
    }

    /// False if the files have nothing for or against the key.
    fn knows(&self, key: &Key, certificate: Option<&Certificate>, now: Timestamp) -> Result<bool, Problem> {
        let authority = certificate.map(|certificate| key_of(certificate.signature_key()));
        for entry in self.all(Role::Revoked) {
            let revoked = entry.key.as_ref().ok_or_else(|| damaged(entry))?;
            if let Some(what) = revoked_part(revoked, key, certificate) {
                return Err(Problem::Revoked { what, by: entry.place.to_string() });
            }
        }
        let lists =
            |role, key: &Key| self.vouching(role).any(|entry| entry.key.as_ref().is_some_and(|k| k.blob == key.blob));
        if lists(Role::HostKey, key) {
            return Ok(true);
        }
        let name = self.trust.listed_name();
        if let Some((certificate, _)) = certificate.zip(authority).filter(|(_, signer)| lists(Role::Authority, signer))
        {
            let verdict = self.trust.validate(certificate, now);
            return verdict.map(|()| true).map_err(|reason| Problem::BadCertificate { name, reason });
        }
        let others = self.all(Role::HostKey).filter(|entry| !entry.is_portless);
        let Some(entry) = others.min_by_key(|entry| entry.key.as_ref().is_none_or(|other| other.kind != key.kind))
        else {
            return Ok(false);
        };
        let expected = entry.key.as_ref().ok_or_else(|| damaged(entry))?.describe();
        Err(Problem::ChangedKey { name, presented: key.describe(), expected, place: entry.place.clone() })
    }

    fn all(&self, role: Role) -> impl Iterator<Item = &Entry> {
        self.entries.iter().filter(move |entry| entry.role == role)
    }

    /// A key recorded for the port itself rules out those recorded without it.
    fn vouching(&self, role: Role) -> impl Iterator<Item = &Entry> {
        let has_own = role == Role::HostKey && self.all(role).any(|entry| !entry.is_portless);
        self.all(role).filter(move |entry| !(has_own && entry.is_portless))
    }
}

impl Trust {
    pub fn listed_name(&self) -> String {
        self.port.map_or_else(|| self.name.clone(), |port| format!("[{}]:{port}", self.name))
    }

    /// The certificate's signer is a trusted authority.
    fn validate(&self, certificate: &Certificate, now: Timestamp) -> Result<(), String> {
        let now = u64::try_from(now.as_second()).unwrap_or(0);
        let time = |seconds| {
            i64::try_from(seconds).ok().and_then(|n| Timestamp::from_second(n).ok()).unwrap_or(Timestamp::MAX)
        };
        let (principals, algorithm) = (certificate.valid_principals(), certificate.signature().algorithm());
        if !certificate.cert_type().is_host() {
            Err("it is a user certificate".into())
        } else if now < certificate.valid_after() {
            Err(format!("it is not valid before {}", time(certificate.valid_after())))
        } else if now >= certificate.valid_before() {
            Err(format!("it expired at {}", time(certificate.valid_before())))
        } else if !principals.iter().any(|principal| fits(principal, &self.name)) {
            Err(format!("its principals are [{}], not {}", quotable(&principals.join(", ")), self.name))
        } else if !certificate.critical_options().is_empty() {
            Err("it has critical options, and none is defined for hosts".into())
        } else if !self.authority_algorithms.iter().any(|allowed| allowed == algorithm.as_str()) {
            Err(format!("it is signed with {algorithm}, which CASignatureAlgorithms leaves out"))
        } else {
            let signer = certificate.signature_key().fingerprint(HashAlg::Sha256);
            certificate.validate_at(now, [&signer]).map_err(|_| "its signature is wrong".into())
        }
    }
}

/// RevokedHostKeys: a list of public keys, or a binary revocation list, which `ssh-keygen` reads.
pub(super) async fn check_revocations(
    file: &Path,
    presented: &PublicKeyOrCertificate,
    local: &Local,
) -> Result<(), Problem> {
    let unreadable = |reason: String| Problem::TrustUnreadable { file: file.into(), reason };
    let revoked = |what| Problem::Revoked { what, by: file.display().to_string() };
    let path = file.to_owned();
    let bytes = blocking::run(move |_| text_file::read_bytes(&path)).await.map_err(unreadable)?;
    let bytes = bytes.ok_or_else(|| unreadable("it does not exist".into()))?;
    let key = key_of(presented.public_key().key_data());
    if !bytes.starts_with(KRL_MAGIC) {
        let text = text_file::text_of(&bytes).map_err(unreadable)?;
        let text = decode_lossy(text.as_bytes());
        let lines = text.lines().map(str::trim).enumerate();
        for (index, line) in lines.filter(|(_, line)| !line.is_empty() && !line.starts_with('#')) {
            let listed = Key::parse(line.split_ascii_whitespace());
            let listed = listed.ok_or_else(|| unreadable(format!("line {} is not a public key", index + 1)))?;
            if let Some(what) = revoked_part(&listed, &key, presented.certificate()) {
                return Err(revoked(what));
            }
        }
        return Ok(());
    }
    let line = presented.certificate().map_or_else(|| presented.public_key().to_openssh(), Certificate::to_openssh);
    let query = async {
        // In a file, because Windows has no `/dev/stdin`.
        let line = line.map_err(std::io::Error::other)?;
        let key_file = blocking::run(move |_| {
            let key_file = tempfile::NamedTempFile::new()?.into_temp_path();
            std::fs::write(&key_file, line).map(|()| key_file)
        })
        .await?;
        let mut keygen = local.command(platform::program("ssh-keygen"));
        descriptors::spawn(keygen.args(["-Q", "-f"]).arg(file).arg(&key_file))?.wait_with_output().await
    };
    let output = query
        .await
        .map_err(|error| unreadable(format!("ssh-keygen could not check it: {error}")).or_shortage(&error))?;
    match (output.status.success(), output.stdout.trim_ascii_end()) {
        (true, verdict) if verdict.ends_with(b": ok") => Ok(()),
        (_, verdict) if verdict.ends_with(b": REVOKED") => Err(revoked(format!("the host key {}", key.describe()))),
        _ => Err(unreadable(quotable(&String::from_utf8_lossy(&output.stderr)))),
    }
}

/// Names the part of the host's key or certificate that `revoked` matches, if any.
fn revoked_part(revoked: &Key, key: &Key, certificate: Option<&Certificate>) -> Option<String> {
    let revoked_certificate = Certificate::from_bytes(&revoked.blob).ok();
    let blob = revoked_certificate.map_or_else(|| revoked.blob.clone(), |revoked| key_of(revoked.public_key()).blob);
    if blob == key.blob {
        return Some(format!("the host key {}", key.describe()));
    }
    let authority = key_of(certificate?.signature_key());
    (blob == authority.blob)
        .then(|| format!("the authority {} that signed the host's certificate", authority.describe()))
}

fn damaged(entry: &Entry) -> Problem {
    let reason = format!("the key on line {} is damaged", entry.place.line);
    Problem::TrustUnreadable { file: entry.place.file.clone(), reason }
}

fn key_of(data: &KeyData) -> Key {
    let key = PublicKey::new(data.clone(), "");
    Key { kind: key.algorithm().as_str().to_owned(), blob: key.to_bytes().unwrap_or_default() }
}
