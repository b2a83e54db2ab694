//! Authentication: each key once, then one password.

use std::collections::VecDeque;
use std::sync::Arc;

use russh::client::{AuthResult, Handle, KeyboardInteractiveAuthResponse as Challenge};
use russh::keys::agent::AgentIdentity;
use russh::keys::{HashAlg, PublicKey};
use russh::{MethodKind, MethodSet, SendError, Signer};
use secrecy::{ExposeSecret, SecretString};

use super::OpenSsh;
use super::keys::{self, Holder, Offer};
use super::passwords::{Source, Try};
use super::route::{Method, Route};
use crate::asking::{Ask, Asker, Kind, Unanswered, Words};
use crate::handler::Callbacks;
use crate::identity::KeyError;
use crate::link::SshConnection;
use crate::notices::past_notices;

/// Rounds of keyboard-interactive questions. A password and a code take three.
const MAX_ROUNDS: usize = 8;

pub(super) enum LoginEnd {
    Refused(String),
    /// The server hung up while a person was being asked, or the question lapsed. It was sent no answer.
    AnsweredTooLate,
}

pub(super) struct Login<'a> {
    ssh: &'a OpenSsh,
    route: &'a Arc<Route>,
    asker: &'a Asker,
    handle: &'a mut Handle<Callbacks>,
    words: &'a Words,
    /// `None` until keys are wanted.
    offers: Option<VecDeque<Offer>>,
    /// The methods that have nothing left to try.
    spent: Vec<Method>,
    /// What happened, for the message if the login fails.
    notes: Vec<String>,
}

impl<'a> Login<'a> {
    pub fn new(ssh: &'a OpenSsh, route: &'a Arc<Route>, asker: &'a Asker, session: &'a mut SshConnection) -> Self {
        let SshConnection { handle, words, .. } = session;
        Self { ssh, route, asker, handle, words, offers: None, spent: Vec::new(), notes: Vec::new() }
    }

    pub async fn run(mut self) -> Result<(), LoginEnd> {
        let mut answer = self.handle.authenticate_none(&self.route.user).await.unwrap_or_else(|_| hung_up());
        while let AuthResult::Failure { remaining_methods: wanted, .. } = &answer {
            let is_open = |method: &&Method| !self.spent.contains(method) && wanted.contains(&kind_of(**method));
            let Some(&method) = self.route.login.methods.iter().find(is_open) else {
                let wanted: Vec<&str> = wanted.iter().map(Into::into).collect();
                return Err(self.refused(match wanted.is_empty() {
                    true => "the server hung up, as it does after too many keys (see IdentitiesOnly)".to_owned(),
                    false => format!("the server wants {}", wanted.join(" or ")),
                }));
            };
            self.words.note_credential();
            let attempt = match method {
                Method::Key => self.next_key().await?,
                Method::Interactive => self.interactive().await?,
                Method::Password => self.password().await?,
            };
            if method != Method::Interactive && attempt.as_ref().is_some_and(is_progress) {
                // A server that had no questions as a first factor may have some as a second.
                self.spent.retain(|spent| *spent != Method::Interactive);
            }
            answer = attempt.unwrap_or(answer);
        }
        Ok(())
    }

    /// `None` if the server was sent nothing that it refused or took.
    async fn next_key(&mut self) -> Result<Option<AuthResult>, LoginEnd> {
        if self.offers.is_none() {
            let offers = keys::offers(&self.route.login, &self.ssh.keyring, &mut self.notes).await;
            if offers.is_empty() {
                self.notes.push("no key was found in IdentityFile or an agent (SSH_AUTH_SOCK)".into());
            }
            self.offers = Some(offers.into());
        }
        let Some(offer) = self.offers.as_mut().and_then(VecDeque::pop_front) else {
            self.spent.push(Method::Key);
            return Ok(None);
        };
        match self.present(&offer).await {
            Ok(answer) => {
                let verdict = if is_progress(&answer) { "accepted" } else { "refused" };
                self.notes.push(format!("{} was {verdict}", offer.label));
                Ok(Some(answer))
            }
            Err(Unsent::AnsweredTooLate) => Err(LoginEnd::AnsweredTooLate),
            Err(Unsent::Key(KeyError::Disconnected) | Unsent::Lost(_)) => Ok(Some(hung_up())),
            Err(Unsent::Key(error @ KeyError::Unanswered { .. })) => Err(self.refused(error.to_string())),
            Err(why) => {
                self.notes.push(why.to_string());
                Ok(None)
            }
        }
    }

    async fn present(&mut self, offer: &Offer) -> Result<AuthResult, Unsent> {
        let (route, public) = (self.route, offer.holder.public_key());
        let identity = match &offer.holder {
            Holder::Ready(identity) => (**identity).clone(),
            Holder::Locked(file, _) => {
                if let Some(public) = public
                    && let Some(refusal) = self.query_key(offer, public).await?
                {
                    return Ok(refusal);
                }
                let fitting = self.ssh.settings.credentials.iter().filter(|entry| route.takes_secrets_of(&entry.hosts));
                let passphrase = fitting.filter_map(|entry| entry.passphrase.as_ref()).next();
                let identity =
                    self.ssh.keyring.unlock(file, passphrase, route.login.may_ask.then_some(self.asker)).await?;
                if self.handle.is_closed() {
                    return Err(Unsent::AnsweredTooLate);
                }
                identity
            }
        };
        self.signature_hash(offer, &identity.public_key()).await?;
        let certified = offer.certificate.as_ref().and_then(|certificate| identity.with_certificate(certificate));
        Ok(certified.unwrap_or(identity).present(self.handle, &route.user).await?)
    }

    /// Shows the server a key without signing. `None` if it would take it.
    async fn query_key(&mut self, offer: &Offer, key: PublicKey) -> Result<Option<AuthResult>, Unsent> {
        let (hash, user) = (self.signature_hash(offer, &key).await?, &self.route.user);
        let answer = match offer.certificate.clone() {
            Some(certificate) => {
                self.handle.authenticate_certificate_with(user, certificate, hash, &mut NoSigner).await
            }
            None => self.handle.authenticate_publickey_with(user, key, hash, &mut NoSigner).await,
        };
        match answer {
            Err(Unsent::SignatureWanted) => Ok(None),
            answer => answer.map(Some),
        }
    }

    /// Refuses an old signature algorithm that the host has not opted in to.
    async fn signature_hash(&mut self, offer: &Offer, key: &PublicKey) -> Result<Option<HashAlg>, Unsent> {
        let hash = match key.algorithm().is_rsa() {
            true => self.handle.best_supported_rsa_hash().await.map_err(|_| KeyError::Disconnected)?.flatten(),
            false => None,
        };
        if hash.is_none() {
            let allowed = self.route.algorithms.may_sign_with(&self.route.name, key.algorithm().as_str());
            allowed.map_err(|remedy| Unsent::Old { label: offer.label.clone(), remedy })?;
        }
        Ok(hash)
    }

    async fn password(&mut self) -> Result<Option<AuthResult>, LoginEnd> {
        self.spent.push(Method::Password);
        let attempt = self.obtain_password().await?;
        attempt.sending();
        let answer = self.handle.authenticate_password(&self.route.user, attempt.password.expose_secret()).await;
        self.judge(attempt, answer.unwrap_or_else(|_| hung_up()))
    }

    async fn interactive(&mut self) -> Result<Option<AuthResult>, LoginEnd> {
        self.spent.push(Method::Interactive);
        let mut given = Given::default();
        let mut challenge = self.handle.authenticate_keyboard_interactive_start(&self.route.user, None).await;
        for _ in 0..MAX_ROUNDS {
            let answer = match past_notices(challenge, self.handle, self.words).await {
                Ok(Challenge::InfoRequest { name, instructions, prompts }) => {
                    self.words.add_instruction(&name, &instructions);
                    let mut responses = Vec::new();
                    for prompt in prompts {
                        responses.push(self.respond(&prompt.prompt, &mut given).await?.expose_secret().to_owned());
                    }
                    if let Some(attempt) = &given.sole_password {
                        attempt.sending();
                    }
                    challenge = self.handle.authenticate_keyboard_interactive_respond(responses).await;
                    continue;
                }
                Ok(Challenge::Success) => AuthResult::Success,
                Ok(Challenge::Failure { remaining_methods, partial_success }) => {
                    AuthResult::Failure { remaining_methods, partial_success }
                }
                Err(_) => hung_up(),
            };
            return match given.sole_password {
                Some(attempt) => self.judge(attempt, answer),
                None if given.other && !is_progress(&answer) => Err(self.refused("the answers were rejected".into())),
                None => Ok(Some(answer)),
            };
        }
        Err(self.refused(format!("the server asked more than {MAX_ROUNDS} rounds of questions")))
    }

    async fn respond(&mut self, prompt: &str, given: &mut Given<'a>) -> Result<SecretString, LoginEnd> {
        if !asks_for_password(prompt) {
            given.other = true;
            given.sole_password.take().into_iter().for_each(Try::inconclusive);
            let answer = self.ask(Ask::new(Kind::Other, &self.route.describe()).prompt(prompt)).await;
            // PAM puts its messages before the next prompt, so a link may come here, and be needed after the answer.
            self.words.keep_if_needed(prompt);
            let answer = answer?;
            return if self.handle.is_closed() { Err(LoginEnd::AnsweredTooLate) } else { Ok(answer) };
        }
        if std::mem::replace(&mut given.password, true) {
            return Err(self.refused("the server asks for another password, so it is wrong or has expired".into()));
        }
        let attempt = self.obtain_password().await?;
        let password = attempt.password.clone();
        if given.other {
            attempt.inconclusive();
        } else {
            given.sole_password = Some(attempt);
        }
        Ok(password)
    }

    async fn obtain_password(&mut self) -> Result<Try<'a>, LoginEnd> {
        let passwords = &self.ssh.passwords;
        let attempt = match passwords.source(self.route).await {
            Source::Known(attempt) => attempt,
            Source::Withheld => {
                let reason = "the password from `ssh.credentials` has failed and is not sent again, so that no account \
                              is locked; correct it and restart Castellan, or wait 30 minutes";
                return Err(self.refused(reason.into()));
            }
            Source::Person { again } => passwords
                .given(self.route, self.ask(Ask::new(Kind::Password, &self.route.describe()).again(again)).await?),
        };
        if self.handle.is_closed() { Err(LoginEnd::AnsweredTooLate) } else { Ok(attempt) }
    }

    /// A rejected password ends the login: another method would only present it again.
    fn judge(&mut self, attempt: Try<'_>, answer: AuthResult) -> Result<Option<AuthResult>, LoginEnd> {
        if matches!(&answer, AuthResult::Failure { remaining_methods, .. } if remaining_methods.is_empty()) {
            let reason = "the server hung up: it rejected the password, or had stopped waiting for it";
            return Err(self.refused(reason.into()));
        }
        if !is_progress(&answer) {
            return Err(self.refused("the password was rejected".into()));
        }
        attempt.accepted();
        Ok(Some(answer))
    }

    async fn ask(&mut self, ask: Ask) -> Result<SecretString, LoginEnd> {
        let wanted = format!("the server wants {}", ask.kind.noun());
        if !self.route.login.may_ask {
            return Err(self.refused(format!("{wanted}, and BatchMode forbids asking a person")));
        }
        if !self.notes.is_empty() {
            // Such as an expired certificate, which is why the person is being asked at all.
            tracing::warn!("{}: {}; now {wanted}", self.route.describe(), self.notes.join("; "));
        }
        let answer = self.asker.ask(ask.after(self.words)).await;
        answer.map_err(|why| match why {
            Unanswered::Lapsed => LoginEnd::AnsweredTooLate,
            why => self.refused(format!("{wanted}, and {why}")),
        })
    }

    fn refused(&mut self, last: String) -> LoginEnd {
        self.notes.push(last);
        LoginEnd::Refused(self.notes.join("; "))
    }
}

/// What has been answered in one keyboard-interactive exchange.
#[derive(Default)]
struct Given<'a> {
    password: bool,
    other: bool,
    /// While the verdict can only be about the password.
    sole_password: Option<Try<'a>>,
}

/// Why a key was not presented.
#[derive(Debug, thiserror::Error)]
enum Unsent {
    #[error(transparent)]
    Key(#[from] KeyError),
    #[error("{label} was not offered: {remedy}")]
    Old { label: String, remedy: String },
    #[error("the server stopped waiting")]
    AnsweredTooLate,
    #[error("the server wants a signature")]
    SignatureWanted,
    #[error(transparent)]
    Lost(#[from] SendError),
}

struct NoSigner;

impl Signer for NoSigner {
    type Error = Unsent;

    async fn auth_sign(&mut self, _: &AgentIdentity, _: Option<HashAlg>, _: Vec<u8>) -> Result<Vec<u8>, Unsent> {
        Err(Unsent::SignatureWanted)
    }
}

fn kind_of(method: Method) -> MethodKind {
    match method {
        Method::Key => MethodKind::PublicKey,
        Method::Interactive => MethodKind::KeyboardInteractive,
        Method::Password => MethodKind::Password,
    }
}

/// As russh reports a closed connection.
fn hung_up() -> AuthResult {
    AuthResult::Failure { remaining_methods: MethodSet::empty(), partial_success: false }
}

fn is_progress(answer: &AuthResult) -> bool {
    !matches!(answer, AuthResult::Failure { partial_success: false, .. })
}

/// A guess from the words. A prompt that it does not know goes to a person, which is the safe way to be wrong.
fn asks_for_password(prompt: &str) -> bool {
    let prompt = prompt.to_lowercase();
    let is_code = ["one-time", "one time", "otp", "token", "动态"].iter().any(|word| prompt.contains(word));
    (prompt.contains("password") || prompt.contains("密码")) && !is_code
}
