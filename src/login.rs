//! Who logs in to the bastion: a saved account if one is active, else the environment and configuration.

use std::sync::Arc;

use castellan_actors::Ending;
use castellan_audit::{AuditOperation, AuditResult};
use castellan_policy::redact::{Redactor, Weakness};
use castellan_transport::api::Api;
use castellan_transport::asking::{AnswerError, AnswerOutcome, PendingQuestions};
use castellan_transport::keychain::Keychain;
use castellan_transport::{CodeSource, Credentials};
use futures::future::OptionFuture;
use secrecy::{ExposeSecret, SecretString};

use crate::config::api::ApiConfig;
use crate::config::credentials::CredentialSettings;
use crate::config::{Config, Source};
use crate::machine;
use crate::server::Server;
use crate::store::account_api::AccountApi;
use crate::store::accounts::{Account, Accounts, Details, Password};

#[derive(Clone)]
pub struct Login {
    pub account_id: Option<String>,
    /// The configuration with the account's host, port, user name, password and API laid over it.
    pub config: Arc<Config>,
}

impl Login {
    /// With the account that the store marks active. An unreadable store counts as empty, with a warning. Blocks.
    pub fn stored(config: &Config) -> Self {
        match Accounts::in_directory(config.private_dir()).active() {
            Ok(account) => Self::new(config, account),
            Err(error) => {
                let mut config = config.clone();
                config.warnings.push(format!("no saved account is in force, because {error}"));
                Self { account_id: None, config: Arc::new(config) }
            }
        }
    }

    /// Blocks.
    pub fn new(config: &Config, account: Option<Account>) -> Self {
        let mut config = config.clone();
        let account_id = account.map(|Account { id, details, password, api, .. }| {
            let has_own_secret = matches!(password, Password::Saved(_)) || api.is_some();
            let configured_api = config.api.clone();
            withhold_secrets_of_other_logins(&mut config, &details, has_own_secret);
            if let Some(api) = api {
                use_api_of_account(&mut config, configured_api, api, &details.label);
            }
            match password {
                Password::Saved(password) => config.set_account_password(&details.label, password),
                Password::Unusable => config.warnings.push(format!(
                    "the password saved for the account {} cannot be decrypted; enter it again in the console",
                    details.label
                )),
                Password::None => {}
            }
            config.set_account(details.host, details.port, details.username);
            id
        });
        Self { account_id, config: Arc::new(config) }
    }

    /// Whether the bastion could not tell the two apart.
    pub fn logs_in_like(&self, other: &Self) -> bool {
        let (ours, theirs) = (&self.config, &other.config);
        (&ours.host, ours.port, &ours.username) == (&theirs.host, theirs.port, &theirs.username)
            && ours.password.as_ref().map(ExposeSecret::expose_secret)
                == theirs.password.as_ref().map(ExposeSecret::expose_secret)
            && (&ours.api.url, &ours.api.credential) == (&theirs.api.url, &theirs.api.credential)
    }
}

fn use_api_of_account(config: &mut Config, configured: ApiConfig, api: AccountApi, label: &str) {
    let url = api.address();
    if api.credential.is_none() {
        config.warnings.push(format!(
            "the API secret saved for the account {label} cannot be decrypted; enter it again in the console"
        ));
    }
    // An organisation that was chosen for one JumpServer means nothing on another.
    let org = configured.org.filter(|_| configured.url.is_none() || configured.url == url);
    config.set_account_api(ApiConfig { url, credential: api.credential, key_id: api.key_id, org, ..configured });
}

/// Masks the secrets of an account that need not be in use. A weak one would garble output and give itself away, so
/// it is masked only once it is used.
pub fn mask_saved_password(account: &Account, redactor: &Redactor) {
    if let Password::Saved(password) = &account.password
        && Weakness::of(password.expose_secret()).is_none()
    {
        redactor.add_secret(password.expose_secret());
    }
    if let Some(credential) = account.api.as_ref().and_then(|api| api.credential.as_ref()) {
        redactor.add_secret(credential.secret().expose_secret());
    }
}

/// The same for every saved account. Blocks.
pub fn mask_saved_passwords(config: &Config, redactor: &Redactor) {
    let accounts = Accounts::in_directory(config.private_dir()).list().unwrap_or_default();
    accounts.iter().for_each(|account| mask_saved_password(account, redactor));
}

/// The configured secrets are for the configured host, port and user. Where no host is configured they serve a saved
/// account, as long as no other could be meant.
fn withhold_secrets_of_other_logins(config: &mut Config, account: &Details, has_own_secret: bool) {
    let names_a_port = config.host.is_some() || config.source("port") != Source::Default;
    let names_another = config.host.as_ref().is_some_and(|host| !host.eq_ignore_ascii_case(&account.host))
        || config.username.as_ref().is_some_and(|username| *username != account.username)
        || (names_a_port && config.port != account.port);
    let mut rivals = match config.host {
        Some(_) => Vec::new(),
        None => Accounts::in_directory(config.private_dir()).list().unwrap_or_default(),
    };
    rivals.retain(|other| !other.details.is_same_login(account));
    let label = &account.label;
    let why = match names_another {
        true => "is for another host, port or user",
        false => "may be for another saved account, as no `host` is configured",
    };
    if (names_another || !rivals.is_empty()) && config.withhold_key_and_codes() && !has_own_secret {
        config.warnings.push(format!("the account {label} does without the configured key or `mfa`, which {why}"));
    }
    if names_another && config.api.withhold() && !has_own_secret {
        config.warnings.push(format!("the account {label} does without the configured `api`, which {why}"));
    }
    rivals.retain(|other| !matches!(other.password, Password::Saved(_)));
    if (names_another || !rivals.is_empty()) && config.withhold_password() && !has_own_secret {
        config.warnings.push(format!(
            "the account {label} has no password, and the configured one {why}; save one for it in the console"
        ));
    }
}

/// Without `questions`, nobody can be asked.
pub fn credentials(config: &Config, questions: Option<PendingQuestions>) -> Credentials {
    let CredentialSettings { key, mut codes, mfa_method } = config.credentials.clone();
    if let Some(CodeSource::Command(command)) = &mut codes {
        command.environment = machine::environment(config);
    }
    let username = config.username.as_deref().unwrap_or_default();
    let redactor = questions.as_ref().map(|questions| questions.redactor().clone()).unwrap_or_default();
    let keychain = config.keychain.then(|| Keychain::new(redactor));
    let api = config.api.settings();
    let api = api.map(|settings| Arc::new(Api::new(settings, username, keychain.clone(), config.connect_timeout)));
    Credentials { key, keychain, codes, mfa_method, questions, api }
}

/// A person's answer to a login's question, or with `None` their refusal. The audit learns that it came, and no more.
pub async fn answer(server: &Server, id: &str, answer: Option<SecretString>) -> Result<AnswerOutcome, AnswerError> {
    let questions = server.questions();
    let ask = questions.list().into_iter().find(|question| question.id == id).ok_or(AnswerError::NotOpen)?.ask;
    let outcome = match &answer {
        Some(answer) => questions.hand_over(id, answer).map(Some)?,
        None => questions.decline(id).map(|()| None)?,
    };
    let record = async {
        let Ok(conversation) = server.conversation().await else { return };
        let what = format!("{} for {}", ask.kind.noun(), ask.subject);
        let entry = conversation.audit_entry(None, AuditOperation::LoginQuestion).command(Some(&what)).by_person();
        let result = if answer.is_some() { AuditResult::Answered } else { AuditResult::Declined };
        conversation.record(entry, Ending::Done(result)).written().await;
    };
    let (outcome, ()) = tokio::join!(OptionFuture::from(outcome), record);
    Ok(outcome.unwrap_or(AnswerOutcome::Unknown))
}
