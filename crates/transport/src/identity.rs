//! Keys to log in with, from a file or in an agent.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use castellan_system::blocking;
use castellan_system::text;
use russh::client::{AuthResult, Handle, Handler};
use russh::keys::agent::AgentIdentity;
use russh::keys::agent::client::{AgentClient, AgentStream};
use russh::keys::{Certificate, HashAlg, PrivateKey, PrivateKeyWithHashAlg, PublicKey};
use russh::{AgentAuthError, keys};
use secrecy::{ExposeSecret, SecretString};
use sha2::{Digest, Sha256};

use crate::asking::{Ask, Asker, Kind, Unanswered};
use crate::lock;

/// A 16,384-bit RSA key takes 13 KiB.
const MAX_KEY_BYTES: u64 = 256 << 10;
const PASSPHRASE_TRIES: usize = 3;

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum KeyError {
    #[error("the key {} cannot be used: {reason}", path.display())]
    Unusable { path: PathBuf, reason: String },
    #[error("the key {} needs a passphrase", .0.display())]
    Locked(PathBuf),
    #[error("the passphrase does not unlock the key {}", .0.display())]
    WrongPassphrase(PathBuf),
    #[error("the key {} needs a passphrase, and {why}", path.display())]
    Unanswered { path: PathBuf, why: Unanswered },
    #[error("the SSH agent at {} {problem}", socket.display())]
    Agent { socket: PathBuf, problem: String },
    #[error("no SSH agent is running: SSH_AUTH_SOCK is not set in the server's environment")]
    NoAgent,
    #[error("the connection closed during the login")]
    Disconnected,
}

/// A private key's file, read but not yet unlocked.
#[derive(Clone)]
pub struct KeyFile {
    path: PathBuf,
    text: SecretString,
}

impl KeyFile {
    pub async fn read(path: &Path) -> Result<Self, KeyError> {
        let text = read_key_text(path).await?;
        if !text.contains("PRIVATE KEY-----") && !text.starts_with("PuTTY-User-Key-File-") {
            return Err(match text.starts_with("ssh-") || text.starts_with("ecdsa-") {
                true => unusable(path, "it is a public key; name the private one"),
                false => unusable(path, "it is not a private key in OpenSSH, PEM or PuTTY format"),
            });
        }
        if text.contains("DEK-Info:") && !text.contains("DEK-Info: AES-128-CBC") {
            return Err(unusable(path, "its cipher is not supported; convert it with `ssh-keygen -p`"));
        }
        Ok(Self { path: path.to_owned(), text: text.into() })
    }

    pub fn is_encrypted(&self) -> bool {
        let text = self.text.expose_secret();
        ["BEGIN ENCRYPTED PRIVATE KEY", "DEK-Info:", "Encryption: aes"].iter().any(|sign| text.contains(sign))
            || PrivateKey::from_openssh(text).is_ok_and(|key| key.is_encrypted())
    }

    /// Known without the passphrase only for OpenSSH's format.
    pub fn public_key(&self) -> Option<PublicKey> {
        PrivateKey::from_openssh(self.text.expose_secret()).ok().map(|key| key.public_key().clone())
    }

    /// Deriving a key from a passphrase is slow by design, so it runs on the blocking pool.
    async fn decode(&self, passphrase: Option<SecretString>) -> Result<Arc<PrivateKey>, KeyError> {
        let encrypted = self.is_encrypted();
        if encrypted && passphrase.is_none() {
            return Err(KeyError::Locked(self.path.clone()));
        }
        let (text, passphrase) = (self.text.clone(), passphrase.filter(|_| encrypted));
        let decode =
            move || keys::decode_secret_key(text.expose_secret(), passphrase.as_ref().map(|p| p.expose_secret()));
        match blocking::run(move |_| decode()).await {
            Ok(key) => Ok(Arc::new(key)),
            Err(keys::Error::KeyIsEncrypted) => Err(KeyError::Locked(self.path.clone())),
            Err(_) if encrypted => Err(KeyError::WrongPassphrase(self.path.clone())),
            Err(error) => Err(unusable(&self.path, format!("it is damaged or of an unknown type ({error})"))),
        }
    }
}

/// The keys unlocked so far, by their file's content, so that a person gives each passphrase once.
#[derive(Default)]
pub struct Keyring(Mutex<HashMap<[u8; 32], Arc<PrivateKey>>>);

impl Keyring {
    /// With `passphrase` if there is one, else by asking. With neither, an encrypted key is [`KeyError::Locked`].
    pub async fn unlock(
        &self,
        file: &KeyFile,
        passphrase: Option<&SecretString>,
        asker: Option<&Asker>,
    ) -> Result<Identity, KeyError> {
        let digest: [u8; 32] = Sha256::digest(file.text.expose_secret()).into();
        let known = lock(&self.0).get(&digest).cloned();
        let key = match known {
            Some(key) => key,
            None => match (file.decode(passphrase.cloned()).await, asker) {
                (Err(KeyError::Locked(_)), Some(asker)) => Self::unlock_by_asking(file, asker).await?,
                (decoded, _) => decoded?,
            },
        };
        lock(&self.0).insert(digest, key.clone());
        Ok(Identity { holder: Holder::Memory(key.clone()), public: key.public_key().clone().into() })
    }

    async fn unlock_by_asking(file: &KeyFile, asker: &Asker) -> Result<Arc<PrivateKey>, KeyError> {
        for tries in 0..PASSPHRASE_TRIES {
            let ask = Ask::new(Kind::Passphrase, &file.path.display().to_string()).again(tries > 0);
            let answer = asker.ask(ask).await.map_err(|why| KeyError::Unanswered { path: file.path.clone(), why })?;
            match file.decode(Some(answer)).await {
                Err(KeyError::WrongPassphrase(_)) => {}
                decoded => return decoded,
            }
        }
        Err(KeyError::WrongPassphrase(file.path.clone()))
    }
}

/// A key, or a certificate, that is ready to sign.
#[derive(Clone)]
pub struct Identity {
    holder: Holder,
    public: AgentIdentity,
}

#[derive(Clone)]
enum Holder {
    Memory(Arc<PrivateKey>),
    Agent(PathBuf),
}

impl Identity {
    /// Every key and certificate of the agent, in its order.
    pub async fn in_agent(socket: &Path) -> Result<Vec<Self>, KeyError> {
        let listed = connect_agent(socket).await?.request_identities().await;
        let listed = listed.map_err(|error| agent_error(socket, format!("did not list its keys ({error})")))?;
        Ok(listed.into_iter().map(|public| Self { holder: Holder::Agent(socket.to_owned()), public }).collect())
    }

    /// The same key, presented with `certificate`. `None` if that certifies another key.
    pub fn with_certificate(&self, certificate: &Certificate) -> Option<Self> {
        (certificate.public_key() == self.public_key().key_data())
            .then(|| Self { holder: self.holder.clone(), public: certificate.clone().into() })
    }

    pub fn is_certificate(&self) -> bool {
        matches!(self.public, AgentIdentity::Certificate { .. })
    }

    pub fn public_key(&self) -> PublicKey {
        self.public.public_key().into_owned()
    }

    /// `SHA256:…`, as `ssh-add -l` prints it.
    pub fn fingerprint(&self) -> String {
        self.public_key().fingerprint(HashAlg::Sha256).to_string()
    }

    pub fn comment(&self) -> &str {
        self.public.comment()
    }

    /// One authentication attempt. After an agent's refusal to sign, the handle can still try something else.
    pub async fn present<H: Handler>(&self, handle: &mut Handle<H>, user: &str) -> Result<AuthResult, KeyError> {
        let hash = match self.public_key().algorithm().is_rsa() {
            // A server that does not say what it accepts is old enough to know only SHA-1.
            true => handle.best_supported_rsa_hash().await.map_err(|_| KeyError::Disconnected)?.flatten(),
            false => None,
        };
        let socket = match &self.holder {
            Holder::Agent(socket) => socket,
            Holder::Memory(key) => {
                let key = PrivateKeyWithHashAlg::new(key.clone(), hash);
                let result = match self.public.clone() {
                    // Signing here needs no person, so asking first whether the server would take the key only costs
                    // a round trip.
                    AgentIdentity::PublicKey { .. } => handle.authenticate_publickey_direct(user, key).await,
                    AgentIdentity::Certificate { certificate, .. } => {
                        handle.authenticate_openssh_cert(user, key, certificate).await
                    }
                };
                return result.map_err(|_| KeyError::Disconnected);
            }
        };
        let mut agent = connect_agent(socket).await?;
        let result = match self.public.clone() {
            AgentIdentity::PublicKey { key, .. } => {
                handle.authenticate_publickey_with(user, key, hash, &mut agent).await
            }
            AgentIdentity::Certificate { certificate, .. } => {
                handle.authenticate_certificate_with(user, certificate, hash, &mut agent).await
            }
        };
        result.map_err(|error| match error {
            AgentAuthError::Send(_) => KeyError::Disconnected,
            AgentAuthError::Key(error) => agent_error(socket, format!("did not sign ({error})")),
        })
    }
}

/// A key's or certificate's file, however an editor or a chat window left it: trimmed lines that end in LF.
pub async fn read_key_text(path: &Path) -> Result<String, KeyError> {
    let owned = path.to_owned();
    let bytes =
        blocking::run(move |_| text::read_bytes(&owned, MAX_KEY_BYTES)).await.map_err(|error| unusable(path, error))?;
    let text = text::decode_lossy(&bytes).replace("\r\n", "\n").replace('\r', "\n");
    if text.contains('\0') {
        return Err(unusable(path, "it is binary or UTF-16; save it as UTF-8 text"));
    }
    Ok(text.trim().lines().flat_map(|line| [line.trim(), "\n"]).collect())
}

async fn connect_agent(socket: &Path) -> Result<AgentClient<impl AgentStream + Send + Unpin + use<>>, KeyError> {
    #[cfg(unix)]
    let agent = AgentClient::connect_uds(socket).await;
    #[cfg(windows)]
    let agent = AgentClient::connect_named_pipe(socket).await;
    agent.map_err(|error| agent_error(socket, format!("cannot be reached ({error})")))
}

fn agent_error(socket: &Path, problem: String) -> KeyError {
    KeyError::Agent { socket: socket.to_owned(), problem }
}

fn unusable(path: &Path, reason: impl ToString) -> KeyError {
    KeyError::Unusable { path: path.to_owned(), reason: reason.to_string() }
}
