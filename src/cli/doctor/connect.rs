//! `castellan doctor --connect`: the way to each kind of host, one step at a time. No command is run.

use std::error::Error;
use std::io;
use std::net::SocketAddr;
use std::sync::Arc;

use castellan_actors::{
    Asker, CallOptions, Code, Conversation, Core, Destination, Failure, Place, Plan, ShellChoice, StartIn,
};
use castellan_policy::Target;
use castellan_policy::redact::Redactor;
use castellan_system::blocking;
use castellan_terminal::koko::{Listing, Opening};
use castellan_transport::api::Api;
use castellan_transport::{BastionLogin, ConnectError, LoginGuard};
use tokio::net::{TcpStream, lookup_host};
use tokio::time::timeout;

use super::{Check, Checklist, Verdict, allowances, scope};
use crate::cli::{login_question, serve};
use crate::config::{Config, Flags};
use crate::server::Server;
use crate::tools::ConfiguredTools;

/// A wildcard can enable hundreds of SSH hosts.
const MAX_TARGETS_TRIED: usize = 16;
pub(super) const LOGIN_STEP: &str = "login";

pub async fn walk(flags: &Flags, named: &[String], report: &mut Checklist) -> Result<(), Box<dyn Error>> {
    let terminated = serve::termination()?;
    let running = serve::start(flags, false, wait_for_every_step).await?;
    let server = &running.server;
    attended(server, terminated, async |conversation| {
        let (mut listed, mut unlisted) = (None, None);
        if let Ok(login) = conversation.settings().bastion.login() {
            bastion(server.core(), &login, conversation, named, Pause::Lift, report).await?;
            // It is there only if the last step was reached.
            listed = server.core().events().listing().borrow().clone().map(|listed| listed.listing);
            let is_complete = listed.as_ref().is_some_and(|listing| listing.complete);
            unlisted = (!is_complete).then_some("the bastion's assets could not all be listed");
        }
        let assets = match listed {
            Some(listing) => listing.assets.clone(),
            None => server.core().direct_assets().await.0,
        };
        scope::checks(&conversation.settings().gate(), &assets, unlisted)
            .into_iter()
            .try_for_each(|check| report.add(check))?;
        targets(server.core(), conversation, named, report).await
    })
    .await
}

/// Tries a configuration that is in no file yet: a shell on each of `named`, or without any the way to the bastion.
pub async fn try_draft(mut config: Config, named: &[String]) -> Result<Checklist, Box<dyn Error>> {
    let terminated = serve::termination()?;
    wait_for_every_step(&mut config);
    let (tools, redactor) = (ConfiguredTools::new(&mut config)?, Redactor::new(config.secrets()));
    let server = Server::start(config, tools, redactor, false).await?;
    let mut report = Checklist::default();
    let steps = async |conversation: &Conversation| match conversation.settings().bastion.login() {
        _ if !named.is_empty() => targets(server.core(), conversation, named, &mut report).await,
        Ok(login) => bastion(server.core(), &login, conversation, &[], Pause::Keep, &mut report).await,
        Err(failure) => report.add(failed("connection", failure)),
    };
    attended(&server, terminated, steps).await?;
    Ok(report)
}

fn wait_for_every_step(config: &mut Config) {
    config.reply_within = None;
    // The report has them already.
    config.warnings.clear();
}

/// Takes `steps` while the person at the terminal answers the logins' questions, and then stops the server.
async fn attended(
    server: &Server,
    terminated: impl Future<Output = ()>,
    steps: impl AsyncFnOnce(&Conversation) -> io::Result<()>,
) -> Result<(), Box<dyn Error>> {
    let conversation = server.conversation().await?;
    let attendant = login_question::attend(server);
    let walked = tokio::select! {
        walked = steps(&conversation) => walked,
        () = terminated => Err(io::Error::other("interrupted")),
    };
    drop(attendant);
    server.shutdown().await;
    Ok(walked?)
}

/// What becomes of the pause after failed logins.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Pause {
    Lift,
    Keep,
}

/// Stops at the first step that fails.
async fn bastion(
    core: &Core,
    login: &BastionLogin,
    conversation: &Conversation,
    named: &[String],
    pause: Pause,
    report: &mut Checklist,
) -> io::Result<()> {
    let will_enter = named.iter().any(|target| !Target::parse(target).is_direct());
    let mut passes = |check: Check| {
        let passed = check.verdict != Verdict::Fail;
        report.add(check).map(|()| passed)
    };
    let found = in_time(login, lookup_host((login.host.trim_matches(['[', ']']), login.port))).await;
    let addresses: Vec<SocketAddr> = match found {
        Ok(addresses) => addresses.collect(),
        Err(error) => {
            let check = Verdict::Fail.of("name lookup", format!("{}: {error}", login.host));
            return report.add(check.fix("check `host`, which takes no scheme or port, and whether you need a VPN"));
        }
    };
    let listed: Vec<String> = addresses.iter().map(|address| address.ip().to_string()).collect();
    let api = login.credentials.api.as_deref();
    let is_in = passes(Verdict::Ok.of("name lookup", format!("{} is {}", login.host, listed.join(", "))))?
        && passes(reach(login, &addresses).await)?
        && passes(host_key(login).await)?
        && match api {
            Some(api) => passes(api_login(api, &login.username).await)?,
            None => passes(log_in(login, conversation, pause).await)? && passes(menu(core, conversation).await)?,
        };
    if !is_in {
        return Ok(());
    }
    let assets = match listing(conversation).await {
        Ok(listing) => passes(count(&listing)).map(|_| listing)?,
        Err(failure) => return report.add(failed("listing", failure)),
    };
    let allowed = match api {
        Some(api) => allowances::by_api(api, &assets.assets, will_enter).await,
        None => allowances::by_menu(conversation).await,
    };
    allowed.into_iter().try_for_each(|check| report.add(check))
}

async fn api_login(api: &Api, username: &str) -> Check {
    if let Err(error) = api.confirm_user().await {
        return Verdict::Fail.of("api", error);
    }
    let (origin, credential) = (api.settings().origin(), api.credential().await);
    let accepted = format!("{origin} accepts the {} of {username}", credential.map_or("credential", |one| one.noun()));
    match api.clock_correction() {
        None => Verdict::Ok.of("api", accepted),
        Some(seconds) => Verdict::Warn
            .of("api", format!("{accepted}, but its clock is {} s from this machine's", seconds.abs()))
            .fix("set the clock that is wrong; until then requests are signed with the server's time"),
    }
}

async fn reach(login: &BastionLogin, addresses: &[SocketAddr]) -> Check {
    match in_time(login, TcpStream::connect(addresses)).await.and_then(|stream| stream.peer_addr()) {
        Ok(address) => Verdict::Ok.of("tcp", format!("{address} accepts connections")),
        Err(error) => Verdict::Fail
            .of("tcp", format!("port {}: {error}", login.port))
            .fix("check `port` (KoKo's is usually 2222), and any firewall or VPN on the way"),
    }
}

async fn in_time<T>(login: &BastionLogin, step: impl Future<Output = io::Result<T>>) -> io::Result<T> {
    timeout(login.connect_timeout, step)
        .await
        .unwrap_or_else(|_| Err(io::Error::other("no answer within connectTimeout")))
}

async fn host_key(login: &BastionLogin) -> Check {
    match login.check_host_key().await {
        Ok(fingerprint) if login.pinned.is_some() => Verdict::Ok.of("host key", format!("{fingerprint}, as pinned")),
        Ok(fingerprint) => Verdict::Ok.of("host key", format!("{fingerprint}, the first key seen there")),
        Err(error @ (ConnectError::Network { .. } | ConnectError::TimedOut)) => Verdict::Fail
            .of("ssh handshake", error)
            .fix("`port` must be KoKo's SSH port, usually 2222, and not the web page's"),
        Err(error) => Verdict::Fail.of("host key", error),
    }
}

async fn log_in(login: &BastionLogin, conversation: &Conversation, pause: Pause) -> Check {
    let resetting = login.clone();
    if pause == Pause::Lift
        && let Err(error) = blocking::run(move |_| LoginGuard::reset(&resetting)).await
    {
        return Verdict::Fail.of(LOGIN_STEP, format!("the count of failed logins cannot be cleared: {error}"));
    }
    match conversation.log_in(&conversation.begin_call(CallOptions::default())).await {
        Ok(()) => Verdict::Ok.of(LOGIN_STEP, format!("accepted as {}", login.username)),
        Err(failure) if failure.code == Code::AuthFailed => Verdict::Fail
            .of(LOGIN_STEP, failure.message)
            .fix("correct that before trying again: seven failures lock the user out for 30 minutes"),
        Err(failure) => failed(LOGIN_STEP, failure),
    }
}

async fn menu(core: &Core, conversation: &Conversation) -> Check {
    if let Err(failure) = conversation.connect(&conversation.begin_call(CallOptions::default())).await {
        return failed("menu", failure).fix(
            "set `api.url`, which needs no menu; or use KoKo's SSH port and a plain user name. \
             For a server that is no JumpServer, use --ssh instead",
        );
    }
    let (kind, opening) = core.last_menu().unwrap_or_default();
    let reached = match opening {
        Opening::Usual => "",
        Opening::LowWindow => ", reached by a low window; your stored preference is unchanged",
        Opening::OtherType => ", reached by another terminal type; your stored preference is unchanged",
    };
    Verdict::Ok.of("menu", format!("the way in is {kind}{reached}"))
}

async fn listing(conversation: &Conversation) -> Result<Arc<Listing>, Failure> {
    let assets =
        conversation.assets(&conversation.begin_call(CallOptions::default()), true, "doctor --connect").await?;
    assets.bastion_failure.map_or(Ok(assets.listing), Err)
}

fn count(listing: &Listing) -> Check {
    let count = listing.assets.iter().filter(|asset| !Target::parse(&asset.name).is_direct()).count();
    match (listing.complete, count) {
        (true, 0) => Verdict::Warn.of("listing", "no assets").fix("ask the bastion's administrator to grant you some"),
        (true, _) => Verdict::Ok.of("listing", format!("{count} asset(s)")),
        (false, _) => {
            Verdict::Warn.of("listing", format!("{count} asset(s) were read, which is not what the bastion counted"))
        }
    }
}

/// Opens a shell on each named target, or else on those that need no bastion.
async fn targets(core: &Core, conversation: &Conversation, named: &[String], report: &mut Checklist) -> io::Result<()> {
    let mut targets = named.to_vec();
    if named.is_empty() {
        let scope = &conversation.settings().gate().scope;
        let (enabled, unreadable) = core.direct_assets().await;
        let patterns = &conversation.settings().ssh.hosts;
        if let Some(failure) = unreadable {
            report.add(failed("ssh hosts", failure))?;
        } else if !patterns.is_empty() && !enabled.iter().any(|row| matches!(Target::parse(&row.name), Target::Ssh(_)))
        {
            let detail =
                format!("no Host line of the SSH configuration spells out a name that fits {}", patterns.join(", "));
            report.add(Verdict::Fail.of("ssh hosts", detail).fix(
                "put names from ~/.ssh/config in the configuration's `ssh.hosts`, or after --ssh\n\
                 if only a wildcard there covers your host, try it with --connect ssh:NAME",
            ))?;
        }
        let enabled = enabled.into_iter();
        targets.extend(enabled.filter(|row| scope.check_asset(&row.name, &row.address).is_ok()).map(|row| row.name));
        if targets.len() > MAX_TARGETS_TRIED {
            let detail = format!("only the first {MAX_TARGETS_TRIED} of {} are tried", targets.len());
            report.add(Verdict::Warn.of("targets", detail).fix("name others after --connect"))?;
            targets.truncate(MAX_TARGETS_TRIED);
        }
    }
    for target in targets {
        report.add(match try_target(conversation, &target).await {
            Ok(place) => {
                Verdict::Ok.of("target", format!("{target}: a shell as {}@{}", place.host.user, place.host.hostname))
            }
            Err(failure) if failure.code == Code::AccountSelectionRequired => Verdict::Ok.of("target", failure.message),
            Err(failure) => {
                // Some messages start with the target already.
                let cause = failure.message.trim_start_matches(&format!("{target}: "));
                failed("target", Failure { message: format!("{target}: {cause}"), ..failure })
            }
        })?;
    }
    Ok(())
}

/// Opens a verified shell on `target`, and closes it again.
async fn try_target(conversation: &Conversation, target: &str) -> Result<Place, Failure> {
    let shell = ShellChoice::Own(Destination { target: target.to_owned(), account_index: None }, StartIn::Home);
    let plan = Plan { asker: Asker::Person, ..Plan::single(shell, castellan_actors::Step::Enter) };
    conversation.perform(&conversation.begin_call(CallOptions::default()), plan).await?.into_place()
}

/// Most of what a failure says to do next is meant for a model.
fn failed(step: &'static str, failure: Failure) -> Check {
    let detail = failure.detail.map(|detail| format!(" ({detail})")).unwrap_or_default();
    let check = Verdict::Fail.of(step, format!("{}{detail}", failure.message));
    match failure.code {
        Code::LoginInputRequired | Code::AssetInputRequired => check.fix("run this on a terminal, where you are asked"),
        _ => check,
    }
}
