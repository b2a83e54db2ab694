//! What callers are told when a shell cannot get where it was sent.

use std::time::Duration;

use castellan_policy::gate::Host;
use castellan_terminal::koko::{self, Account, Asset, Foreign};
use castellan_terminal::shell::LoginError;
use castellan_transport::OpenError;
use serde_json::json;

use crate::connections::COOLDOWN;
use crate::failure::{Code, Failure};
use crate::ids::millis;
use crate::place::AccountChoice;
use crate::pty_owner::NavigationError;

const MAX_ASSETS_NAMED: usize = 10;
const USE_THE_API: &str = "tell the user that setting api.url gives another way in, which needs no menu";

pub(super) fn no_channel(error: OpenError) -> Failure {
    match error {
        OpenError::Refused { reason, .. } => Failure::new(Code::SessionBusy, "the bastion allows no further channel")
            .detail(format!("koko={reason}"))
            .next("wait for a running job or survey to end, or stop it")
            .channel_refusal(),
        OpenError::TimedOut => Failure::new(Code::ConnectionTimeout, "the bastion did not open a channel in time"),
        OpenError::Lost => link_lost(),
    }
}

pub(super) fn link_lost() -> Failure {
    Failure::new(Code::ConnectionLost, "the channel closed before anything was run").next("try again")
}

pub(crate) fn unknown_session(message: String) -> Failure {
    Failure::new(Code::UnknownSession, message).next("see session_list, or open one with session_create")
}

pub(super) fn shell_closed(name: &str) -> Failure {
    unknown_session(format!("session {name} was closed; nothing was sent"))
}

pub(super) fn shell_lost(name: &str) -> Failure {
    unknown_session(format!("session {name} lost its shell and could not get its place back"))
}

pub(super) fn no_menu(error: NavigationError) -> Failure {
    match error {
        NavigationError::Koko(koko::Failure::NoMenu { seen, screen }) => foreign_screen(seen, &screen),
        NavigationError::Koko(koko::Failure::Unreadable { reason }) => unknown_screen("no known menu").detail(reason),
        NavigationError::TimedOut { screen, .. } => {
            unknown_screen("no known menu within connectTimeout").detail(format!("screen={screen}"))
        }
        _ => link_lost(),
    }
}

/// `last_words` are those with which the bastion refused a terminal.
pub(super) fn only_full_screen(last_words: Option<String>) -> Failure {
    let failure = unknown_screen("only a full-screen interface, as a KoKo v5 without text mode does");
    match last_words {
        Some(screen) => failure.detail(format!("screen={screen}")),
        None => failure,
    }
}

fn foreign_screen(seen: Foreign, screen: &str) -> Failure {
    let failure = unknown_screen(&seen.to_string()).detail(format!("screen={screen}"));
    match seen {
        Foreign::Shell => {
            failure.next(format!("{USE_THE_API}; or, if this is an ordinary SSH server, use an ssh: target"))
        }
        Foreign::Session => failure.next(format!("{USE_THE_API}; or log in with a user name that names no asset")),
        Foreign::FullScreen | Foreign::OtherMenu | Foreign::LastWords => failure,
    }
}

fn unknown_screen(seen: &str) -> Failure {
    Failure::new(Code::MenuNotDetected, format!("logged in, but the server showed {seen}; nothing was typed"))
        .next(USE_THE_API)
}

pub(super) fn no_listing(error: NavigationError) -> Failure {
    let unreadable = Failure::new(Code::UnknownState, "the asset list could not be read; this is not an empty account");
    match error {
        NavigationError::TimedOut { screen, .. } => unreadable.detail(format!("screen={screen}")),
        NavigationError::Koko(koko::Failure::Unreadable { reason }) => unreadable.detail(reason),
        _ => link_lost(),
    }
}

pub(super) fn unreachable(target: &str, line: &str, retry_after: Duration) -> Failure {
    let millis = millis(retry_after);
    Failure::new(Code::AssetUnreachable, format!("the bastion cannot reach {target}"))
        .detail(format!("koko={line} retryAfterMs={millis}"))
        .next("STOP — do not retry; tell the user that the bastion cannot reach this host")
        .fact("retryAfterMs", millis)
}

pub(super) fn choose_account(target: &str, accounts: &[Account], choice: &AccountChoice) -> Failure {
    let rows: Vec<String> = accounts.iter().map(|account| format!("{}) {}", account.index, account.name)).collect();
    let requested = match choice {
        AccountChoice::Index(index) => format!(" (requested accountIndex={index})"),
        AccountChoice::Named(name) => format!(" (requested account={name})"),
        AccountChoice::None | AccountChoice::Same(_) => String::new(),
    };
    Failure::new(Code::AccountSelectionRequired, format!("{target} has several accounts, and none is chosen for you"))
        .detail(format!("accounts={}{requested}", rows.join(" | ")))
        .next("ask the user which to use, then repeat the call with its number")
        .fact("accounts", json!(accounts))
}

pub(super) fn not_entered(target: &str, error: NavigationError) -> Failure {
    let failure = |code, what: &str| Failure::new(code, format!("{target}: {what}"));
    match error {
        NavigationError::Koko(koko) => match koko {
            koko::Failure::NotFound { similar } if similar.is_empty() => {
                failure(Code::AssetNotFound, "no asset has exactly this name or address")
                    .next("list them with jumpserver_assets")
            }
            koko::Failure::NotFound { similar } => {
                failure(Code::AssetNotFound, "no asset has exactly this name or address")
                    .detail(format!("similar={}", name_assets(&similar)))
            }
            koko::Failure::InvalidTarget(why) => {
                Failure::new(Code::AssetNotFound, format!("not a usable target: {why}"))
            }
            koko::Failure::Ambiguous(assets) if assets.iter().all(|asset| asset.api.is_some()) => {
                failure(Code::AssetAmbiguous, "this does not single out one asset")
                    .detail(format!("candidates={}", name_assets(&assets)))
                    .next("use the id of the one that is meant; the user can also choose one organisation with api.org")
            }
            koko::Failure::Ambiguous(assets) => failure(Code::AssetAmbiguous, "this does not single out one asset")
                .detail(format!("candidates={}", name_assets(&assets)))
                .next("use a name or address that only one of them has"),
            koko::Failure::Cut(assets) => {
                failure(Code::AssetAmbiguous, "KoKo's menu cuts long names, so it cannot show which asset has this one")
                    .detail(format!("candidates={}", name_assets(&assets)))
                    .next("use the asset's address, or ask the user to set api.url, which gives whole names")
            }
            koko::Failure::NoMenu { seen, screen } => foreign_screen(seen, &screen),
            koko::Failure::Unreachable { line } => unreachable(target, &line, COOLDOWN),
            koko::Failure::Refused { line } => failure(Code::AssetEnterTimeout, "the bastion did not open a shell")
                .detail(format!("koko={line}"))
                .next("tell the user what the bastion said; repeating the call will not change its answer"),
            koko::Failure::NoSshProtocol => failure(Code::AssetEnterTimeout, "the asset is not reached over ssh"),
            koko::Failure::WrongAddress { expected, actual } => {
                failure(Code::AssetVerifyFailed, "the bastion opened another host, so its channel was closed")
                    .detail(format!("expected={expected} actual={actual}"))
            }
            koko::Failure::Unreadable { reason } => {
                failure(Code::UnknownState, "KoKo's screen could not be read").detail(reason)
            }
            koko::Failure::Closed { line } => link_lost().detail(format!("koko={line}")),
        },
        NavigationError::Login { error, screen } => unusable_login(target, &error, &screen),
        NavigationError::TimedOut { found_shell: true, screen } => {
            unusable_login(target, &LoginError::NoIdentity, &screen)
        }
        NavigationError::TimedOut { screen, .. } => {
            failure(Code::AssetEnterTimeout, "no shell's prompt appeared within enterTimeout")
                .detail(format!("screen={screen}"))
        }
        NavigationError::OutOfPlace | NavigationError::Question(_) => {
            failure(Code::UnknownState, "KoKo's menu was not where it was expected")
        }
        NavigationError::ChannelClosed => link_lost(),
    }
}

pub(super) fn unusable_login(target: &str, error: &LoginError, screen: &str) -> Failure {
    let code = match error {
        LoginError::SetupRefused { .. } => Code::BastionRejected,
        LoginError::AsksForInput | LoginError::UnknownPrompt => Code::AssetInputRequired,
        LoginError::NoOtherUser(_) => Code::PermissionDenied,
        _ => Code::AssetVerifyFailed,
    };
    let failure = Failure::new(code, format!("{target}: {error}")).next(error.cure());
    match error {
        // Its cure points to the detail.
        LoginError::ShellEnded if screen.is_empty() => failure.detail("the login printed nothing"),
        _ if screen.is_empty() => failure,
        _ => failure.detail(format!("screen={screen}")),
    }
}

fn name_assets(assets: &[Asset]) -> String {
    let name = |asset: &Asset| match (&asset.api, &asset.node) {
        (Some(api), Some(organisation)) => {
            format!("{} ({}, in {organisation}, id {})", asset.name, asset.address, api.id)
        }
        _ => format!("{} ({})", asset.name, asset.address),
    };
    let named = assets.iter().take(MAX_ASSETS_NAMED).map(name);
    let more = assets.len().checked_sub(MAX_ASSETS_NAMED).filter(|more| *more > 0).map(|more| format!("{more} more"));
    named.chain(more).collect::<Vec<_>>().join(" | ")
}

pub(super) fn describe_change(before: &Host, after: &Host) -> String {
    let describe = |host: &Host| format!("{}@{} ({})", host.user, host.hostname, host.address).replace(" ()", "");
    match (describe(before), describe(after)) {
        (was, is) if was == is && before.way != after.way => {
            "the SSH configuration now leads there by another port, jump host or ProxyCommand".to_owned()
        }
        (was, is) => format!("it was {was} and is now {is}"),
    }
}

pub(super) fn no_directory(target: &str, directory: &str) -> Failure {
    let message = format!("{target}: the shell could not change to {directory}; nothing was sent");
    Failure::new(Code::TargetVerificationFailed, message).next("check that it exists and that this user may enter it")
}

pub(super) fn not_restored(target: &str, why: &str) -> Failure {
    Failure::new(
        Code::TargetVerificationFailed,
        format!("the shell on {target} had to be restarted, and {why}; nothing was sent"),
    )
    .next("name the target again, or open a new session, and check where you are")
}

pub(super) fn lost_variable(target: &str, name: &str) -> Failure {
    let message = format!("the shell on {target} was restarted and no longer has ${name}; nothing was sent");
    Failure::new(Code::TargetVerificationFailed, message).next("set it again")
}
