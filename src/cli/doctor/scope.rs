//! What each entry of `allowedTargets` and `deniedTargets` matches, and whether the SSH hosts can be listed.

use castellan_actors::{Core, Failure};
use castellan_policy::consent::visible;
use castellan_policy::redact::Redactor;
use castellan_policy::scope::{Coverage, Scope};
use castellan_terminal::koko::Asset;

use super::{Check, Verdict};
use crate::config::Config;
use crate::server::settings;

const MAX_NAMED: usize = 20;

/// Against the targets that need no bastion. Nothing is dialled.
pub async fn without_connecting(config: &Config) -> Result<Vec<Check>, Box<dyn std::error::Error>> {
    let core = Core::start(settings(config, Redactor::default())).await?;
    let (assets, unreadable) = core.direct_assets().await;
    core.shutdown().await;
    let unlisted = config.host.is_some().then_some("the bastion's assets are listed only with --connect");
    let unreadable = unreadable.map(|Failure { message, .. }| Verdict::Fail.of("ssh hosts", message));
    Ok(unreadable.into_iter().chain(checks(&config.scope, &assets, unlisted)).collect())
}

/// `unlisted` says why the bastion may have assets that are not among these.
pub fn checks(scope: &Scope, assets: &[Asset], unlisted: Option<&str>) -> Vec<Check> {
    let hosts: Vec<_> = assets.iter().map(|asset| (asset.name.as_str(), asset.address.as_str())).collect();
    scope.coverage(&hosts).into_iter().map(|coverage| check(coverage, unlisted)).collect()
}

fn check(Coverage { list, entry, matches, can_match_assets }: Coverage<'_>, unlisted: Option<&str>) -> Check {
    let unlisted = unlisted.filter(|_| can_match_assets).map(|why| format!("; {why}"));
    match (matches.len(), unlisted) {
        (0, Some(unlisted)) => Verdict::Ok.of(list, format!("{entry:?} is not checked{unlisted}")),
        (0, None) => Verdict::Warn.of(list, format!("{entry:?} matches nothing that is listed")).fix(match list {
            "allowedTargets" => "check its spelling; an SSH alias or a spawn name is allowed as ssh:NAME or spawn:NAME",
            _ => "check its spelling; it takes a target, an alias, a host name or an address, without user or port",
        }),
        (count, unlisted) => {
            let named = visible(&matches[..count.min(MAX_NAMED)].join(", "));
            let more = if count > MAX_NAMED { format!(" and {} more", count - MAX_NAMED) } else { String::new() };
            Verdict::Ok.of(list, format!("{entry:?} matches {named}{more}{}", unlisted.unwrap_or_default()))
        }
    }
}
