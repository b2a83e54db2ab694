//! The keys and certificates to offer a host, in `ssh`'s order.

use std::path::{Path, PathBuf};
use std::time::Duration;

use russh::keys::{Certificate, PublicKey};

use super::route::Login;
use crate::identity::{Identity, KeyFile, Keyring, read_key_text};

/// An agent lists its keys without asking anyone, so one that takes longer is stuck.
const AGENT_PATIENCE: Duration = Duration::from_secs(5);

pub(super) struct Offer {
    /// For messages.
    pub label: String,
    pub holder: Holder,
    pub certificate: Option<Certificate>,
}

#[derive(Clone)]
pub(super) enum Holder {
    Ready(Box<Identity>),
    /// The passphrase is worth asking for only if the server would take the key.
    Locked(KeyFile, Option<PublicKey>),
}

impl Holder {
    pub fn public_key(&self) -> Option<PublicKey> {
        match self {
            Self::Ready(identity) => Some(identity.public_key()),
            Self::Locked(_, public) => public.clone(),
        }
    }
}

/// What cannot be used is left out, and explained in `notes`.
pub(super) async fn offers(login: &Login, keyring: &Keyring, notes: &mut Vec<String>) -> Vec<Offer> {
    let (mut files, mut named) = (Vec::new(), Vec::new());
    for path in &login.identity_files {
        let (holder, public) = read_identity(path, keyring, notes).await;
        named.extend(public.map(|public| public.key_data().clone()));
        files.extend(holder.map(|holder| (path.display().to_string(), holder)));
    }
    let certificates = read_certificates(login, notes).await;
    named.extend(certificates.iter().map(|certificate| certificate.public_key().clone()));

    let mut in_agent = read_agent(login.agent.as_deref(), notes).await;
    let is_named = |identity: &Identity| named.contains(identity.public_key().key_data());
    in_agent.retain(|identity| !login.identities_only || is_named(identity));
    in_agent.sort_by_key(|identity| (!is_named(identity), !identity.is_certificate()));
    let agent_holds = |key: PublicKey| {
        in_agent.iter().any(|identity| !identity.is_certificate() && identity.public_key().key_data() == key.key_data())
    };
    files.retain(|(_, holder)| !holder.public_key().is_some_and(agent_holds));

    let agents =
        in_agent.into_iter().map(|key| (format!("the agent's {}", key.fingerprint()), Holder::Ready(key.into())));
    let mut offers = Vec::new();
    for (label, holder) in agents.chain(files) {
        let is_certified = matches!(&holder, Holder::Ready(identity) if identity.is_certificate());
        let public = holder.public_key().filter(|_| !is_certified);
        let own = certificates.iter().filter(|c| public.as_ref().is_some_and(|key| key.key_data() == c.public_key()));
        offers.extend(own.map(|certificate| Offer {
            label: format!("{label} with its certificate"),
            holder: holder.clone(),
            certificate: Some(certificate.clone()),
        }));
        offers.push(Offer { label, holder, certificate: None });
    }
    // A server allows few tries, and one that goes by certificates refuses every bare key.
    offers.sort_by_key(|offer| offer.certificate.is_none());
    offers
}

/// An IdentityFile may be only a public key, which chooses among the agent's.
async fn read_identity(path: &Path, keyring: &Keyring, notes: &mut Vec<String>) -> (Option<Holder>, Option<PublicKey>) {
    let file = match KeyFile::read(path).await {
        Ok(file) => file,
        Err(error) => {
            let public = match read_public(path).await {
                None => read_public(&with_suffix(path, ".pub")).await,
                public => public,
            };
            // Most of the default files do not exist.
            if public.is_none() && tokio::fs::try_exists(path).await.unwrap_or(true) {
                notes.push(error.to_string());
            }
            return (None, public);
        }
    };
    let public = match file.public_key() {
        None => read_public(&with_suffix(path, ".pub")).await,
        public => public,
    };
    if public.as_ref().is_some_and(|key| key.algorithm().as_str().starts_with("sk-")) {
        notes.push(format!("{} is a security key, which works only through an agent", path.display()));
        return (None, public);
    }
    if file.is_encrypted() {
        return (Some(Holder::Locked(file, public.clone())), public);
    }
    match keyring.unlock(&file, None, None).await {
        Ok(identity) => (Some(Holder::Ready(identity.clone().into())), Some(identity.public_key())),
        Err(error) => {
            notes.push(error.to_string());
            (None, public)
        }
    }
}

async fn read_public(path: &Path) -> Option<PublicKey> {
    PublicKey::from_openssh(read_key_text(path).await.ok()?.trim_end()).ok()
}

/// Those that CertificateFile names, else those that lie beside the keys.
async fn read_certificates(login: &Login, notes: &mut Vec<String>) -> Vec<Certificate> {
    let are_named = !login.certificate_files.is_empty();
    let beside = login.identity_files.iter().filter(|_| !are_named).map(|path| with_suffix(path, "-cert.pub"));
    let paths: Vec<PathBuf> = login.certificate_files.iter().cloned().chain(beside).collect();
    let mut certificates = Vec::new();
    for path in paths {
        match read_key_text(&path).await.map(|text| Certificate::from_openssh(text.trim_end())) {
            Ok(Ok(certificate)) => {
                if certificate.valid_before_time().is_some_and(|end| end <= std::time::SystemTime::now()) {
                    notes.push(format!("the certificate {} has expired", path.display()));
                }
                certificates.push(certificate);
            }
            Ok(Err(error)) => notes.push(format!("{} is not a certificate ({error})", path.display())),
            Err(error) if are_named => notes.push(error.to_string()),
            Err(_) => {}
        }
    }
    certificates
}

async fn read_agent(socket: Option<&Path>, notes: &mut Vec<String>) -> Vec<Identity> {
    let Some(socket) = socket else { return Vec::new() };
    notes.push(match tokio::time::timeout(AGENT_PATIENCE, Identity::in_agent(socket)).await {
        Ok(Ok(identities)) => return identities,
        Ok(Err(error)) => error.to_string(),
        Err(_) => format!("the SSH agent at {} does not answer", socket.display()),
    });
    Vec::new()
}

fn with_suffix(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}
