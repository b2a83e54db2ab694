//! The bastion's API as a way in: its assets as rows of the asset list, and a login by connection token.

use castellan_terminal::koko::{self, Account, ApiFields, Asset, Listing, Lookup};
use castellan_transport::api::{
    Api, ApiAsset, ApiError, AssetDetail, ConnectionToken, Protocol, Refusal, TokenRequest,
};
use castellan_transport::{Dialer, Sftp, TokenConnection, TokenLink};
use futures::{StreamExt, TryStreamExt, stream};
use tokio_util::task::AbortOnDropHandle;

use super::connector::Connector;
use super::login_failure::connect_failure;
use crate::address::restarted;
use crate::failure::{Code, Failure};
use crate::ids::millis;

/// The API gives accounts for one asset at a time.
const MAX_ASSETS_ASKED_FOR_ACCOUNTS: usize = 1_000;
const DETAILS_AT_ONCE: usize = 8;

/// Why there is no login by token.
pub(crate) enum NoTokenLogin {
    Api(ApiError),
    Ssh(Failure),
}

impl From<NoTokenLogin> for Failure {
    fn from(why: NoTokenLogin) -> Self {
        match why {
            NoTokenLogin::Api(error) => api_failure(error),
            NoTokenLogin::Ssh(failure) => failure,
        }
    }
}

/// A connection to KoKo that is being made. Dropping it closes it.
pub(crate) struct Connecting(AbortOnDropHandle<Result<TokenConnection, Failure>>);

impl Connecting {
    /// The token is handed over only once the host key has been checked.
    pub async fn log_in(
        self,
        token: impl Future<Output = Result<ConnectionToken, ApiError>>,
    ) -> Result<TokenLink, NoTokenLogin> {
        tracing::debug!("waiting for a connection token, and for a connection to use it on");
        let token = token.await.map_err(NoTokenLogin::Api)?;
        let connection = self.0.await.unwrap_or_else(|_| Err(restarted())).map_err(NoTokenLogin::Ssh)?;
        connection.log_in(token).await.map_err(|error| NoTokenLogin::Ssh(connect_failure(error)))
    }
}

pub(crate) async fn list(api: &Api) -> Result<Listing, Failure> {
    let list = api.all_assets().await.map_err(api_failure)?;
    let assets = list.assets.iter().map(row).collect();
    Ok(Listing { assets, reported_total: list.total, complete: list.complete, raw_text: String::new() })
}

/// The asset with this id, or else the one that is exactly `target` by the rules that hold for the menu.
pub(crate) async fn find(api: &Api, target: &str) -> Result<Result<(Asset, ApiAsset), koko::Failure>, Failure> {
    if let Some(asset) = api.with_id(target).await.map_err(api_failure)? {
        return Ok(Ok((row(&asset), asset)));
    }
    let (mut lookup, mut seen) = match Lookup::new(target) {
        Ok(lookup) => (lookup, Vec::new()),
        Err(invalid) => return Ok(Err(invalid)),
    };
    while let Some(term) = lookup.next_term() {
        let found = api.search(&term).await.map_err(api_failure)?;
        // A row that was not seen could be the target, or a second asset of the same name.
        if !found.complete {
            let message = format!("{target}: the API showed more or fewer assets than it counted; nothing was sent");
            return Err(Failure::new(Code::UnknownState, message).next("try again, as the list may have been changing"));
        }
        lookup.add(&term, &Vec::from_iter(found.assets.iter().map(row)));
        seen.extend(found.assets);
    }
    Ok(lookup.conclude().and_then(|hit| {
        let asset = seen.into_iter().find(|asset| row(asset) == hit.asset);
        Ok((hit.asset, asset.ok_or(koko::Failure::NotFound { similar: Vec::new() })?))
    }))
}

/// Fills in the accounts of those of `assets` that came from the API and lack them.
pub(crate) async fn add_accounts(api: &Api, assets: Vec<&mut Asset>) -> Result<(), Failure> {
    let rows = assets.into_iter().filter_map(|asset| asset.api.as_deref_mut());
    let lacking = Vec::from_iter(rows.filter(|fields| fields.accounts.is_none()));
    if lacking.len() > MAX_ASSETS_ASKED_FOR_ACCOUNTS {
        let message = format!(
            "the API gives accounts one asset at a time, and {} are more than the {MAX_ASSETS_ASKED_FOR_ACCOUNTS} that are asked",
            lacking.len()
        );
        return Err(Failure::new(Code::TooManyTargets, message).next("narrow it, as in @node:prod&account:root"));
    }
    let ids = Vec::from_iter(lacking.iter().map(|fields| fields.id.parse().unwrap_or_default()));
    let ask = |id| async move { Ok(api.asset_detail(id).await?.as_ref().map(accounts).unwrap_or_default()) };
    let found: Vec<_> =
        stream::iter(ids).map(ask).buffered(DETAILS_AT_ONCE).try_collect().await.map_err(api_failure)?;
    lacking.into_iter().zip(found).for_each(|(fields, accounts)| fields.accounts = Some(accounts));
    Ok(())
}

/// Numbered as the menu would number them.
pub(crate) fn accounts(detail: &AssetDetail) -> Vec<Account> {
    let numbered = (1..).zip(&detail.accounts);
    numbered.map(|(index, one)| Account { index, name: one.name.clone(), username: one.username.clone() }).collect()
}

fn row(asset: &ApiAsset) -> Asset {
    let nodes = asset.nodes.iter().map(|node| one_line(&node.name)).collect();
    let labels = asset.labels.iter().map(|label| one_line(label)).collect();
    let cell = |text: Option<&String>| text.map(|text| one_line(text)).filter(|text| !text.is_empty());
    Asset {
        name: one_line(&asset.name),
        address: one_line(&asset.address),
        platform: cell(asset.platform.as_ref().map(|platform| &platform.name)),
        node: cell(asset.org_name.as_ref()),
        comment: cell(asset.comment.as_ref()),
        api: Some(Box::new(ApiFields { id: asset.id.to_string(), nodes, labels, accounts: None })),
    }
}

/// A comment may have several lines, which would pass for further rows of a list.
fn one_line(text: &str) -> String {
    text.replace(char::is_control, " ").trim().to_owned()
}

impl Connector {
    /// Starts to connect to KoKo, which can go on while the API finds the asset and makes the token.
    pub fn connect_for_token(&self) -> Connecting {
        let login = self.settings().bastion.login();
        let connecting = async { Dialer::new((*login?).clone()).connect_for_token().await.map_err(connect_failure) };
        Connecting(AbortOnDropHandle::new(tokio::spawn(connecting)))
    }

    /// On a connection of its own, whose `/` is the asset's SFTP root.
    pub(super) async fn open_sftp_by_token(&self, api: &Api, wanted: &TokenRequest) -> Result<Sftp, Failure> {
        let refused = |why: &str| {
            Failure::new(Code::TransferRefused, format!("the bastion allows no SFTP here: {why}")).next("tell the user")
        };
        if !wanted.has_secret {
            return Err(refused("it stores no secret for this account"));
        }
        let link =
            self.connect_for_token().log_in(api.token(wanted, Protocol::Sftp)).await.map_err(|why| match why {
                NoTokenLogin::Api(error @ (ApiError::Refused { .. } | ApiError::TokenInactive)) => {
                    refused(&error.to_string())
                }
                other => other.into(),
            })?;
        link.into_sftp().await.map_err(|error| Failure::new(Code::ConnectionLost, format!("SFTP by token: {error}")))
    }
}

pub(crate) fn api_failure(error: ApiError) -> Failure {
    let failure = |code| Failure::new(code, error.to_string());
    let settled = "tell the user; repeating the call will not change the answer";
    match &error {
        ApiError::Keychain(_) => failure(Code::NotConfigured).next("tell the user"),
        ApiError::NoCredential
        | ApiError::UnfitCredential(_)
        | ApiError::Redirected { .. }
        | ApiError::UnknownOrganisation { .. }
        | ApiError::Unreadable { .. } => failure(Code::NotConfigured).next(settled),
        ApiError::Rejected { .. } | ApiError::OtherUser { .. } | ApiError::Status { status: 403, .. } => {
            failure(Code::AuthFailed).next(settled)
        }
        ApiError::Untrusted { .. } => failure(Code::HostKeyUnknown).next(settled),
        ApiError::TimedOut => failure(Code::ConnectionTimeout),
        ApiError::Unreachable { .. } => failure(Code::ConnectionLost),
        ApiError::Status { status: 500.., .. } => failure(Code::ConnectionLost)
            .next("try once more, then tell the user that the server at api.url is failing"),
        ApiError::RateLimited { retry_after } => failure(Code::SessionBusy)
            .next("repeat the call after that time")
            .fact("retryAfterMs", millis(*retry_after)),
        ApiError::Refused { refusal: Refusal::FaceCheck, .. } | ApiError::TokenInactive => {
            failure(Code::BastionRejected).next("tell the user, who can reach this host in JumpServer's web terminal")
        }
        ApiError::Refused { .. } | ApiError::Status { .. } | ApiError::ReviewRejected | ApiError::ReviewClosed => {
            failure(Code::BastionRejected).next(settled)
        }
        ApiError::ReviewTooLate(_) => {
            failure(Code::AssetEnterTimeout).next("repeat the call once a reviewer is at hand")
        }
    }
}
