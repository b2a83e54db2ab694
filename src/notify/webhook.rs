//! One message to a webhook, in the form that its service takes.

use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use castellan_policy::consent::visible;
use castellan_terminal::output::first_chars;
use castellan_transport::web;
use hmac::{Hmac, KeyInit, Mac};
use jiff::Timestamp;
use reqwest::{StatusCode, Url};
use secrecy::ExposeSecret;
use serde_json::{Value, json};
use sha2::Sha256;
use tokio::sync::OnceCell;

use super::message::{Message, escaped};
use crate::config::notify::{Format, WebhookSettings};

const PATIENCE: Duration = Duration::from_secs(10);
const MAX_ANSWER_BYTES: usize = 64 << 10;
const MAX_QUOTED_CHARS: usize = 200;
const MAX_SLACK_CHARS: usize = 3_000;

pub struct Webhook {
    settings: WebhookSettings,
    http: OnceCell<reqwest::Client>,
}

#[derive(Debug, thiserror::Error)]
pub enum WebhookError {
    #[error("no answer in {} s", PATIENCE.as_secs())]
    Timeout(#[from] tokio::time::error::Elapsed),
    #[error("it could not be reached: {0}")]
    Unreachable(String),
    #[error("it answered with status {0}")]
    Status(StatusCode),
    /// Feishu and DingTalk refuse with status 200.
    #[error("it refused the message: {0}")]
    Refused(String),
}

impl From<reqwest::Error> for WebhookError {
    /// Gives the innermost cause, which says the most and does not quote the address.
    fn from(error: reqwest::Error) -> Self {
        Self::Unreachable(web::cause(&error.without_url()))
    }
}

impl Webhook {
    pub fn new(settings: WebhookSettings) -> Self {
        Self { settings, http: OnceCell::new() }
    }

    pub async fn post(&self, message: &Message) -> Result<(), WebhookError> {
        let http = self.http.get_or_try_init(|| web::client_for(&self.settings.url)).await?;
        tokio::time::timeout(PATIENCE, self.exchange(http, message)).await?
    }

    async fn exchange(&self, http: &reqwest::Client, message: &Message) -> Result<(), WebhookError> {
        let (url, body) = request(&self.settings, message, Timestamp::now());
        let response = http.post(url).json(&body).send().await?;
        if !response.status().is_success() {
            return Err(WebhookError::Status(response.status()));
        }
        let (code, words) = match self.settings.format {
            Format::Json | Format::Slack => return Ok(()),
            Format::Feishu => ("code", "msg"),
            Format::Dingtalk => ("errcode", "errmsg"),
        };
        let answer = web::body(response, MAX_ANSWER_BYTES).await?.unwrap_or_default();
        let answer: Value = serde_json::from_slice(&answer).unwrap_or_default();
        let words = visible(first_chars(answer[words].as_str().unwrap_or_default(), MAX_QUOTED_CHARS));
        match answer[code].as_i64() {
            Some(0) => Ok(()),
            Some(number) => Err(WebhookError::Refused(format!("{code} {number}, {words:?}"))),
            None => Err(WebhookError::Refused(format!("its answer has no `{code}`"))),
        }
    }
}

fn request(settings: &WebhookSettings, message: &Message, now: Timestamp) -> (Url, Value) {
    let (mut url, secret) = (settings.url.clone(), settings.secret.as_ref().map(ExposeSecret::expose_secret));
    let body = match settings.format {
        Format::Json => {
            let mut body = message.fields.clone();
            (body["version"], body["text"]) = (1.into(), message.text().into());
            body
        }
        Format::Slack => {
            let section = |line: &String| {
                let text =
                    json!({"type": "plain_text", "text": first_chars(&escaped(line), MAX_SLACK_CHARS), "emoji": false});
                json!({"type": "section", "text": text})
            };
            let header = json!({"type": "header", "text": {"type": "plain_text", "text": message.title}});
            let blocks = Vec::from_iter([header].into_iter().chain(message.lines.iter().map(section)));
            // `text` is what a phone's notification shows.
            let text = escaped(&message.text());
            json!({"text": text, "mrkdwn": false, "unfurl_links": false, "unfurl_media": false, "blocks": blocks})
        }
        Format::Feishu => {
            // Its text has tags for mentions and Markdown's links, and no way to escape them.
            let text = message.text().replace('<', "＜").replace("](", "] (");
            let mut body = json!({"msg_type": "text", "content": {"text": text}});
            if let Some(secret) = secret {
                let time = now.as_second().to_string();
                (body["sign"], body["timestamp"]) = (signature(&format!("{time}\n{secret}"), "").into(), time.into());
            }
            body
        }
        Format::Dingtalk => {
            if let Some(secret) = secret {
                let time = now.as_millisecond().to_string();
                let sign = signature(secret, &format!("{time}\n{secret}"));
                url.query_pairs_mut().append_pair("timestamp", &time).append_pair("sign", &sign);
            }
            json!({"msgtype": "text", "text": {"content": message.text()}, "at": {"isAtAll": false}})
        }
    };
    (url, body)
}

/// HMAC takes a key of any length, so this is never empty.
fn signature(key: &str, data: &str) -> String {
    let mac = Hmac::<Sha256>::new_from_slice(key.as_bytes()).map(|mac| mac.chain_update(data).finalize().into_bytes());
    mac.map(|mac| BASE64_STANDARD.encode(mac)).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The expected values were computed with Python's `hmac`, by each service's description.
    #[test]
    fn each_service_is_signed_for_in_its_own_way() {
        let signed = |format, secret: &str| {
            let url = "https://robot.example/send?access_token=t".parse().unwrap();
            let settings = WebhookSettings { url, format, secret: Some(secret.into()) };
            request(&settings, &Message::test(), Timestamp::from_second(1_599_360_473).unwrap())
        };
        let (_, body) = signed(Format::Feishu, "demo");
        assert_eq!([&body["timestamp"], &body["sign"]], ["1599360473", "l1N0gAcBjdwBvGm1xMjOF0XSyaLRpR7tuO5dHfhAYc8="]);
        assert_eq!(
            signed(Format::Dingtalk, "this is secret").0.query().unwrap(),
            "access_token=t&timestamp=1599360473000&sign=hXZTWifRGHclNuZSKxoXc%2F%2Fsh51SWfVfRIhcdeKs63I%3D"
        );
    }
}
