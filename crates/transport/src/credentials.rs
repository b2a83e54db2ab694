//! What a bastion login has beyond a password.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use russh::keys::PublicKey;
use secrecy::SecretString;

use super::identity::{Identity, KeyError, KeyFile, Keyring, read_key_text};
use super::{CodeCommand, Totp};
use crate::api::Api;
use crate::asking::{Asker, PendingQuestions};
use crate::keychain::Keychain;

/// The topic of the questions of the bastion's login.
pub const BASTION_TOPIC: &str = "bastion";
const MAX_KEYS_NAMED: usize = 10;

#[derive(Clone, Debug, Default)]
pub struct Credentials {
    /// Used instead of the password, which is then sent only to a bastion that demands both.
    pub key: Option<KeySource>,
    /// Asked for the password at each login that was given none.
    pub keychain: Option<Keychain>,
    /// Without one, a person is asked for each code.
    pub codes: Option<CodeSource>,
    /// The bastion's name for the MFA method to choose, such as `OTP` or `SMS`.
    pub mfa_method: Option<String>,
    pub questions: Option<PendingQuestions>,
    /// With it, each shell logs in by a token, and nothing else here is used.
    pub api: Option<Arc<Api>>,
}

#[derive(Clone, Debug)]
pub enum KeySource {
    File { path: PathBuf, passphrase: Option<SecretString> },
    Agent { socket: Option<PathBuf>, key: AgentKey },
}

#[derive(Clone, Debug)]
pub struct AgentKey {
    /// A fingerprint, a comment, or a public key.
    pub name: String,
    /// Where `name` leads if it is the path of a public key's file.
    pub as_path: Option<PathBuf>,
}

#[derive(Clone, Debug)]
pub enum CodeSource {
    Totp(Totp),
    Command(CodeCommand),
}

impl CodeSource {
    /// The setting, as messages name it.
    pub fn key(&self) -> &'static str {
        match self {
            Self::Totp(_) => "mfa.totpSecretEnv",
            Self::Command(_) => "mfa.command",
        }
    }

    /// Identifies the source without revealing its secret, so that a changed setting starts a new count of failures.
    pub(super) fn tag(&self) -> String {
        match self {
            Self::Totp(totp) => totp.code(0),
            Self::Command(command) => command.tag(),
        }
    }
}

impl KeySource {
    /// The key's fingerprint, found without a person. [`KeyError::Locked`] if only a person can unlock it.
    pub async fn check(&self) -> Result<String, KeyError> {
        Ok(self.identity(&Keyring::default(), None).await?.fingerprint())
    }

    pub(super) async fn identity(&self, keyring: &Keyring, asker: Option<&Asker>) -> Result<Identity, KeyError> {
        match self {
            Self::File { path, passphrase } => {
                keyring.unlock(&KeyFile::read(path).await?, passphrase.as_ref(), asker).await
            }
            Self::Agent { socket, key } => key.find(socket.as_deref().ok_or(KeyError::NoAgent)?).await,
        }
    }
}

impl AgentKey {
    /// Exactly one key, because the bastion counts each that it rejects as a failed login.
    async fn find(&self, socket: &Path) -> Result<Identity, KeyError> {
        let in_file = match &self.as_path {
            Some(path) => read_key_text(path).await.ok(),
            None => None,
        };
        let public = PublicKey::from_openssh(in_file.as_deref().unwrap_or(&self.name).trim()).ok();
        let mut held = Identity::in_agent(socket).await?;
        held.retain(|key| !key.is_certificate());
        let mut fitting = held.iter().filter(|key| {
            public.as_ref().is_some_and(|public| public.key_data() == key.public_key().key_data())
                || key.fingerprint() == self.name.trim_end_matches('=')
                || key.comment() == self.name
        });
        let problem = match (fitting.next(), fitting.next()) {
            (Some(key), None) => return Ok(key.clone()),
            (Some(_), Some(_)) => "holds several keys that fit `agentKey`; give the fingerprint of one",
            (None, _) => "holds no key that fits `agentKey`; add it with ssh-add, or correct the setting",
        };
        let named: Vec<_> = held.iter().take(MAX_KEYS_NAMED).map(Identity::fingerprint).collect();
        let named = if named.is_empty() { "none".to_owned() } else { named.join(", ") };
        Err(KeyError::Agent { socket: socket.to_owned(), problem: format!("{problem} (it has {named})") })
    }
}
