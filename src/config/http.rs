//! Serving MCP over HTTP, and attaching to a server that does.

use std::net::{Ipv4Addr, SocketAddr};
use std::time::Duration;

use reqwest::Url;
use schemars::JsonSchema;
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;

use super::loader::{Loader, may_be_a_secret, non_blank};
use super::{ConfigError, Env};

const MIN_TOKEN_CHARS: usize = 16;
const MAX_NAME_CHARS: usize = 64;
const ATTACH_VARIABLE: &str = "CASTELLAN_TOKEN";

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct HttpSettings {
    /// Who may connect. `--http` needs at least one.
    #[serde(default)]
    pub tokens: Vec<TokenEntry>,
    /// Names under which clients or a reverse proxy reach the server, besides its own address.
    #[serde(default)]
    pub allowed_hosts: Vec<String>,
    /// Origins such as `https://mcp.example.com` whose requests are accepted.
    #[serde(default)]
    pub allowed_origins: Vec<String>,
    /// Conversations at once, of all tokens together.
    #[schemars(range(min = 1, max = 512), extend("default" = 128))]
    pub max_conversations: usize,
    /// Ends a conversation that had no request and no job for this long.
    #[schemars(extend("unit" = "minutes", "default" = 60))]
    pub idle_timeout: Duration,
    /// Limit for a request's headers to arrive, and again for its body.
    #[schemars(extend("unit" = "seconds", "default" = 30))]
    pub request_timeout: Duration,
    /// Gives models the console's view link, which shows and can stop every conversation.
    #[serde(default)]
    pub console_link: bool,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct TokenEntry {
    /// Names the token in the audit and the console.
    pub name: String,
    /// The variable that holds the token.
    #[schemars(extend("text" = "variable"))]
    token_env: String,
    /// What its holder may use.
    #[schemars(extend("derived" = "the top-level `permissions`"))]
    pub permissions: Option<Vec<String>>,
}

#[derive(Debug, Clone, Default, clap::Args)]
pub struct HttpFlags {
    /// Serve MCP at http://ADDR/mcp instead of on standard input and output, such as 127.0.0.1:18787
    #[arg(long, value_name = "ADDR", value_parser = listening_address)]
    pub http: Option<SocketAddr>,
    /// Relay standard input and output to the shared server at URL
    #[arg(long, value_name = "URL", conflicts_with = "http")]
    pub attach: Option<String>,
    /// The variable that holds the bearer token for --attach [default: CASTELLAN_TOKEN]
    #[arg(long, value_name = "NAME", requires = "attach")]
    pub token_env: Option<String>,
}

impl HttpFlags {
    pub fn attach_token(&self, env: Env<'_>) -> Result<SecretString, TokenError> {
        read_token(env, self.attach_variable(), "--attach")
    }

    pub fn attach_variable(&self) -> &str {
        self.token_env.as_deref().unwrap_or(ATTACH_VARIABLE)
    }
}

/// A bare port is on loopback.
fn listening_address(text: &str) -> Result<SocketAddr, &'static str> {
    let port = text.strip_prefix("localhost").unwrap_or(text).trim_start_matches(':');
    let on_loopback = port.parse().map(|port| SocketAddr::from((Ipv4Addr::LOCALHOST, port)));
    on_loopback.or(text.parse()).map_err(|_| "expected an IP address and a port, such as 127.0.0.1:18787 or [::1]:0")
}

pub struct Token {
    pub name: String,
    pub secret: SecretString,
}

#[derive(Debug, thiserror::Error)]
pub enum TokenError {
    #[error(
        "--http needs a bearer token. Put \"http\": {{\"tokens\": [{{\"name\": \"me\", \"tokenEnv\": \"{ATTACH_VARIABLE}\"}}]}} \
         in the configuration, and make one with: export {ATTACH_VARIABLE}=$(openssl rand -hex 32)"
    )]
    NoneConfigured,
    #[error(
        "{user}: the variable {variable} {problem}. Use the token that server and client share, or make one with: \
             export {variable}=$(openssl rand -hex 32)"
    )]
    Unusable { user: String, variable: String, problem: String },
    #[error("{0}: expected the name of a variable that is set, not the token itself")]
    NotAName(String),
    #[error("http.tokens: {0:?} and {1:?} hold the same token, so their callers could not be told apart")]
    Shared(String, String),
}

impl HttpSettings {
    /// Only a server that listens needs the variables, so their absence stops no other command.
    pub fn tokens(&self, env: Env<'_>) -> Result<Vec<Token>, TokenError> {
        let mut tokens: Vec<Token> = Vec::new();
        for TokenEntry { name, token_env, .. } in self.tokens.iter().cloned() {
            let secret = read_token(env, &token_env, &format!("the token {name:?} in http.tokens"))?;
            if let Some(twin) = tokens.iter().find(|token| token.secret.expose_secret() == secret.expose_secret()) {
                return Err(TokenError::Shared(twin.name.clone(), name));
            }
            tokens.push(Token { name, secret });
        }
        if tokens.is_empty() { Err(TokenError::NoneConfigured) } else { Ok(tokens) }
    }

    /// Checks the tokens' names. Puts hosts in lower case without a port, and origins as a browser writes them.
    pub(super) fn complete(&mut self, loader: &mut Loader<'_>) -> Result<(), ConfigError> {
        for (index, TokenEntry { name, token_env, .. }) in self.tokens.iter().enumerate() {
            let key = format!("http.tokens[{index}].name");
            if name.chars().count() > MAX_NAME_CHARS || name.contains(char::is_control) {
                return Err(loader.error(&key, format!("expected at most {MAX_NAME_CHARS} printable characters")));
            }
            if self.tokens[..index].iter().any(|earlier| earlier.name == *name) {
                return Err(loader.error(&key, "is also the name of an earlier token"));
            }
            loader.secrets.extend(non_blank(loader.env, token_env).map(SecretString::from));
        }
        let error =
            |key, expected| loader.error(&format!("http.{key}"), format!("expected {expected}, without wildcards"));
        for (index, entry) in self.allowed_hosts.iter_mut().enumerate() {
            *entry = host_name(entry)
                .ok_or_else(|| error(format!("allowedHosts[{index}]"), "a host name such as mcp.example.com"))?;
        }
        for (index, entry) in self.allowed_origins.iter_mut().enumerate() {
            *entry = origin(entry).ok_or_else(|| {
                error(format!("allowedOrigins[{index}]"), "an origin such as https://mcp.example.com")
            })?;
        }
        Ok(())
    }
}

fn read_token(env: Env<'_>, variable: &str, user: &str) -> Result<SecretString, TokenError> {
    let problem = match non_blank(env, variable) {
        None if may_be_a_secret(env, variable) => return Err(TokenError::NotAName(user.to_owned())),
        None => "is not set".to_owned(),
        Some(token) if !token.bytes().all(|byte| byte.is_ascii_graphic()) => {
            "holds a space or a character that a header cannot carry".to_owned()
        }
        Some(token) if token.len() < MIN_TOKEN_CHARS => format!("holds fewer than {MIN_TOKEN_CHARS} characters"),
        Some(token) => return Ok(token.into()),
    };
    Err(TokenError::Unusable { user: user.to_owned(), variable: variable.to_owned(), problem })
}

/// The name in a `Host` header or in an entry of `allowedHosts`.
pub fn host_name(authority: &str) -> Option<String> {
    Some(bare_url(&format!("http://{authority}"))?.host_str()?.to_owned())
}

fn origin(text: &str) -> Option<String> {
    Some(bare_url(text)?.origin()).filter(|origin| origin.is_tuple()).map(|origin| origin.ascii_serialization())
}

fn bare_url(text: &str) -> Option<Url> {
    Url::parse(text).ok().filter(|url| url.path() == "/" && !text.contains(['*', '@', '?', '#']))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_without_a_host_is_on_loopback() {
        for text in ["8080", ":8080", "localhost:8080", "127.0.0.1:8080"] {
            assert_eq!(listening_address(text).unwrap().to_string(), "127.0.0.1:8080");
        }
        assert_eq!(listening_address("[::]:0").unwrap().to_string(), "[::]:0");
        assert!(["", "127.0.0.1", "example.com:80", "70000"].iter().all(|text| listening_address(text).is_err()));
    }

    #[test]
    fn hosts_and_origins_are_brought_to_one_spelling() {
        assert_eq!(host_name("MCP.Example.com:443").unwrap(), "mcp.example.com");
        assert_eq!(origin("HTTPS://MCP.example.com:443/").unwrap(), "https://mcp.example.com");
        assert!(["", "*", "https://a", "a/b", "x@localhost"].iter().all(|text| host_name(text).is_none()));
        assert!(
            ["null", "example.com", "https://*.example.com", "https://a/b"].iter().all(|text| origin(text).is_none())
        );
    }
}
