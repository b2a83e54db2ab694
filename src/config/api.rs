//! `api`: reaching the bastion's assets through JumpServer's REST API instead of KoKo's menu.

use std::path::{Path, PathBuf};

use castellan_transport::api::{ApiCredential, ApiSettings};
use reqwest::{Certificate, Url};
use schemars::JsonSchema;
use secrecy::ExposeSecret;
use serde::Deserialize;

use super::loader::{Loader, web_url};
use super::{ConfigError, document};

const URL_KEY: &str = "api.url";
const ID_KEY: &str = "api.keyId";
const SECRET_KEY: &str = "api.secretEnv";
const TOKEN_KEY: &str = "api.tokenEnv";
const CA_KEY: &str = "api.caFile";

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct ApiKeys {
    /// The address of JumpServer's web page. With it, assets are listed by the API and entered by token.
    #[schemars(extend("text" = "url", "variable" = "JUMPSERVER_API_URL", "mistakenFor" = ["endpoint", "baseUrl"]))]
    url: Option<String>,
    /// The id of an access key.
    #[schemars(extend("variable" = "JUMPSERVER_API_KEY_ID", "mistakenFor" = ["accessKeyId", "accessKey"]))]
    key_id: Option<String>,
    /// The variable that holds that key's secret.
    #[schemars(extend("text" = "variable", "default" = "JUMPSERVER_API_SECRET", "mistakenFor" = ["secret"]))]
    pub secret_env: String,
    /// The variable that holds a private or bearer token, used when there is no access key.
    #[schemars(extend("text" = "variable", "default" = "JUMPSERVER_API_TOKEN", "mistakenFor" = ["token"]))]
    pub token_env: String,
    /// The one organisation whose assets count, by name or id.
    #[schemars(extend("derived" = "all of the user's", "restricts" = true, "mistakenFor" = ["organization", "organisation", "orgId"]))]
    org: Option<String>,
    /// A PEM file of certificate authorities to trust for the API, beside the system's.
    #[schemars(extend("text" = "path", "mistakenFor" = ["ca", "caCert", "caBundle"]))]
    ca_file: Option<PathBuf>,
}

/// Without `url` the API is off, but a saved account may bring one.
#[derive(Debug, Clone, Default)]
pub struct ApiConfig {
    pub url: Option<Url>,
    pub credential: Option<ApiCredential>,
    pub key_id: Option<String>,
    pub org: Option<String>,
    pub authorities: Vec<Certificate>,
}

impl ApiConfig {
    pub fn settings(&self) -> Option<ApiSettings> {
        let Self { url, credential, key_id, org, authorities } = self.clone();
        Some(ApiSettings { url: url?, credential, key_id, org, authorities })
    }

    /// Gives up an address and a credential that are meant for another login, and says whether there was an address.
    pub(crate) fn withhold(&mut self) -> bool {
        self.credential = None;
        let had_url = self.url.take().is_some();
        self.org.take_if(|_| had_url);
        had_url
    }
}

impl ApiKeys {
    pub fn resolve(&self, loader: &mut Loader<'_>, has_keychain: bool) -> Result<ApiConfig, ConfigError> {
        let url = self.url.as_deref().map(api_url).transpose().map_err(|problem| loader.error(URL_KEY, problem))?;
        let credential = self.credential(loader, has_keychain)?;
        match (&url, &credential) {
            (Some(url), _) => loader.warn_if_unprotected(URL_KEY, url),
            (None, Some(_)) => loader.warn(URL_KEY, "is not set, so the API's credential is not used"),
            (None, None) => {}
        }
        let authorities = self.ca_file.as_deref().map(|file| authorities(loader, file)).transpose()?;
        let (key_id, org) = (self.key_id.clone(), self.org.clone());
        Ok(ApiConfig { url, credential, key_id, org, authorities: authorities.unwrap_or_default() })
    }

    fn credential(&self, loader: &mut Loader<'_>, has_keychain: bool) -> Result<Option<ApiCredential>, ConfigError> {
        let (secret, token) =
            (loader.api_key(SECRET_KEY, &self.secret_env), loader.api_key(TOKEN_KEY, &self.token_env));
        let (key, credential) = match (&self.key_id, secret, token) {
            (Some(id), Some(secret), _) => (ID_KEY, ApiCredential::access_key(id, secret.expose_secret())),
            (.., Some(token)) => (TOKEN_KEY, ApiCredential::token(token.expose_secret())),
            (id, secret, None) => {
                if (id.is_some() && !has_keychain) || secret.is_some() {
                    loader
                        .warn(ID_KEY, format!("and the variable of `{SECRET_KEY}` must both be set for an access key"));
                }
                return Ok(None);
            }
        };
        let credential = credential.map_err(|problem| loader.error(key, problem))?;
        loader.secrets.push(credential.secret().clone());
        Ok(Some(credential))
    }
}

/// Only the origin counts, so an address copied from the browser will do.
pub fn api_url(text: &str) -> Result<Url, String> {
    web_url(text.trim(), SECRET_KEY)?.join("/").map_err(|error| error.to_string())
}

fn authorities(loader: &mut Loader<'_>, file: &Path) -> Result<Vec<Certificate>, ConfigError> {
    const NOT_PEM: &str = "holds no PEM certificate; `openssl x509 -inform der -in FILE` converts a binary one";
    let file = loader.path(CA_KEY, file)?;
    let text = document::read(&file).map_err(|error| match error {
        ConfigError::Unreadable { cause, .. } => loader.error(CA_KEY, format!("cannot be read: {cause}")),
        _ => loader.error(CA_KEY, NOT_PEM),
    })?;
    let found = Certificate::from_pem_bundle(text.as_bytes()).ok().filter(|found| !found.is_empty());
    found.ok_or_else(|| loader.error(CA_KEY, NOT_PEM))
}
