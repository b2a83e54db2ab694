//! Requests to the web addresses that an operator has configured.

use std::error::Error;

use castellan_system::blocking;
use reqwest::redirect::Policy;
use reqwest::{Response, Url};

/// Reads the system's certificates, so it is best made on first use.
pub async fn client_for(url: &Url) -> reqwest::Result<reqwest::Client> {
    let builder = builder_for(url);
    blocking::run(|_| builder.build()).await
}

pub(crate) fn builder_for(url: &Url) -> reqwest::ClientBuilder {
    // A redirect would hand the request to a server that the operator never named.
    let mut builder = reqwest::Client::builder().redirect(Policy::none());
    if is_loopback(url) {
        builder = builder.no_proxy();
        if url.scheme() == "http" {
            builder = builder.tls_certs_only([]);
        }
    }
    builder
}

pub fn is_loopback(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost" || host.parse().is_ok_and(|address: std::net::IpAddr| address.is_loopback())
}

/// `None` if it is longer than `max_bytes`.
pub async fn body(mut response: Response, max_bytes: usize) -> reqwest::Result<Option<Vec<u8>>> {
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await? {
        if body.len() + chunk.len() > max_bytes {
            return Ok(None);
        }
        body.extend_from_slice(&chunk);
    }
    Ok(Some(body))
}

/// The innermost error is the one that says what happened.
pub fn cause(error: &(dyn Error + 'static)) -> String {
    std::iter::successors(Some(error), |&error| error.source()).last().unwrap_or(error).to_string()
}
