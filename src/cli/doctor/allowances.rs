//! What the bastion allows this user: files, channels and the API. No asset is entered.

use castellan_actors::{CallOptions, Conversation};
use castellan_terminal::koko::Asset;
use castellan_transport::OpenError;
use castellan_transport::api::{Api, AssetDetail, Protocol};
use futures::{StreamExt, stream};

use super::{Check, Verdict};

/// Each takes a request.
const MAX_ASSETS_ASKED: usize = 20;
const ASKED_AT_ONCE: usize = 4;

/// The conversation holds one channel, at the menu.
pub async fn by_menu(conversation: &Conversation) -> Vec<Check> {
    let link = match conversation.bastion_link(&conversation.begin_call(CallOptions::default())).await {
        Ok(link) => link,
        Err(failure) => return vec![Verdict::Fail.of("login", failure.message)],
    };
    let at_once = conversation.settings().max_sessions;
    let channels = match link.spare_channels(at_once).await {
        Ok(spare) if spare == at_once => {
            Verdict::Ok.of("channels", format!("at least {} on one login, enough for maxSessions", spare + 1))
        }
        Ok(spare) => Verdict::Warn
            .of("channels", format!("only {} on one login, so work on many hosts takes turns", spare + 1))
            .fix("ask the administrator for more, or set `api.url`, which gives each shell its own connection"),
        Err(error) => Verdict::Warn.of("channels", error),
    };
    let files = match link.open_sftp(()).await {
        Ok(_) => Verdict::Ok.of("files", "SFTP is offered; what each asset permits shows at its first transfer"),
        Err(OpenError::Refused { is_final: false, .. }) => {
            Verdict::Warn.of("files", "no channel is left for SFTP beside a shell, so no file can be transferred")
        }
        Err(error) => Verdict::Warn.of("files", format!("no SFTP, so no file can be transferred ({error})")),
    };
    vec![files, channels, Verdict::Ok.of("api", "not tried, as `api.url` is not set")]
}

/// `will_enter` if an asset was named, so that a token is going to be tried.
pub async fn by_api(api: &Api, assets: &[Asset], will_enter: bool) -> Vec<Check> {
    let ids = assets.iter().filter_map(|asset| asset.api.as_ref()?.id.parse().ok()).take(MAX_ASSETS_ASKED);
    let answers = stream::iter(ids).map(|id| api.asset_detail(id)).buffered(ASKED_AT_ONCE).collect::<Vec<_>>().await;
    let details: Vec<AssetDetail> = match answers.into_iter().collect::<Result<Vec<_>, _>>() {
        Ok(details) => details.into_iter().flatten().collect(),
        Err(error) => return vec![Verdict::Fail.of("accounts", error)],
    };
    let version = match details.first() {
        Some(detail) => format!("JumpServer {}, by the shape of its answers", detail.release()),
        None => "unknown, as the API tells it only by the shape of an asset".to_owned(),
    };
    let way_in = match api.offers_clients(Protocol::Ssh).await {
        Ok(false) => Verdict::Warn
            .of("way in", "connection tokens, but the bastion offers this user no SSH client")
            .fix("ask the administrator to allow that connection method; newer releases refuse the token otherwise"),
        _ if will_enter => Verdict::Ok.of("way in", "connection tokens, without KoKo's menu"),
        _ => Verdict::Warn
            .of("way in", "connection tokens, of which none was tried, since that would enter an asset")
            .fix("name an asset after --connect, to see that `host` and `port` accept this API's tokens"),
    };
    let channels = Verdict::Ok.of("channels", "each shell has its own connection, so no limit on channels applies");
    vec![Verdict::Ok.of("version", version), way_in, files(&details), channels]
}

fn files(details: &[AssetDetail]) -> Check {
    let allowing = |action: &str| {
        let allows = |detail: &&AssetDetail| detail.accounts.iter().any(|one| one.actions().any(|has| has == action));
        details.iter().filter(|detail| detail.allows(Protocol::Sftp)).filter(allows).count()
    };
    let (up, down, asked) = (allowing("upload"), allowing("download"), details.len());
    let detail = format!("of the first {asked} asset(s), {up} allow uploads and {down} downloads by SFTP");
    if up.min(down) == asked { Verdict::Ok.of("files", detail) } else { Verdict::Warn.of("files", detail) }
}
