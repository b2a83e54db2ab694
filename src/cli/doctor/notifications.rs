//! Whether a person would hear of a waiting approval, and a collector of requests.

use super::{Check, Verdict};
use crate::config::Config;
use crate::notify::{WEBHOOK, try_channels};

const COLLECTOR: &str = "otel collector";

pub fn configured(config: &Config) -> Option<Check> {
    let webhook = config.notify.webhook.as_ref()?;
    Some(Verdict::Ok.of(WEBHOOK, format!("{webhook:?}; --notify sends a test")))
}

pub fn collector(config: &Config) -> Option<Check> {
    let origin = config.otel.as_ref()?.url.origin().ascii_serialization();
    Some(Verdict::Ok.of(COLLECTOR, format!("{origin}; --notify tries it")))
}

pub async fn tried(config: &Config) -> Vec<Check> {
    let check = |(name, result): (_, Result<(), String>)| match result {
        Ok(()) => Verdict::Ok.of(name, "a test was sent"),
        Err(why) if name == WEBHOOK => Verdict::Fail.of(name, format!("a test failed: {why}")),
        // Desktop notifications are on also where there is no desktop.
        Err(why) => Verdict::Warn.of(name, format!("a test failed: {why}")),
    };
    let mut checks = Vec::from_iter(try_channels(config).await.into_iter().map(check));
    if checks.is_empty() {
        checks.push(Verdict::Warn.of("notify", "`notify.desktop` is off, and there is no `notify.url`"));
    }
    if let Some(otel) = &config.otel {
        checks.push(match crate::otel::try_collector(otel).await {
            Ok(()) => Verdict::Ok.of(COLLECTOR, "it took a request without spans"),
            Err(why) => Verdict::Fail.of(COLLECTOR, why),
        });
    }
    checks
}
