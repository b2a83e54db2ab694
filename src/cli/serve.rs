//! Starting the server, and stopping it in good order.

use std::error::Error;
use std::io::IsTerminal;
use std::process::ExitCode;

use castellan_actors::Core;
use castellan_policy::redact::Redactor;
use castellan_system::descriptors;
use secrecy::ExposeSecret;

use super::{Outcome, logging, variable};
use crate::config::{Config, Flags};
use crate::mcp::http::Listening;
use crate::server::Server;
use crate::tools::ConfiguredTools;

#[cfg(not(unix))]
pub const NO_DEMO: &str = "the demo's bastion needs Unix, so it does not run on this system";

/// A server, and whatever must live as long as it does.
pub struct Running {
    pub server: Server,
    #[cfg(unix)]
    _bastion: Option<super::demo::Bastion>,
}

pub async fn start(flags: &Flags, demo: bool, adjust: impl FnOnce(&mut Config)) -> Result<Running, Box<dyn Error>> {
    descriptors::raise_limit();
    #[cfg(unix)]
    let (mut config, bastion) = match demo {
        true => super::demo::Bastion::start(flags).await.map(|(bastion, config)| (config, Some(bastion)))?,
        false => (Config::load(flags, &variable)?, None),
    };
    #[cfg(not(unix))]
    let mut config = if demo { return Err(NO_DEMO.into()) } else { Config::load(flags, &variable)? };
    let tools = ConfiguredTools::new(&mut config)?;
    adjust(&mut config);

    let redactor = Redactor::new(config.secrets());
    logging::start(redactor.clone());
    config.warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
    Ok(Running {
        server: Server::start(config, tools, redactor, demo).await?,
        #[cfg(unix)]
        _bastion: bastion,
    })
}

pub async fn serve(flags: &Flags, demo: bool) -> Outcome {
    match &flags.http.attach {
        Some(url) => attach(flags, url).await,
        None => serve_observed(flags, demo, |_| {}).await,
    }
}

impl Flags {
    /// The server that these flags describe, for a program that embeds it. `observe` gets the tree before any client does.
    pub async fn serve(&self, observe: impl FnOnce(&Core)) -> Outcome {
        serve_observed(self, false, observe).await
    }
}

async fn serve_observed(flags: &Flags, demo: bool, observe: impl FnOnce(&Core)) -> Outcome {
    // `nohup` takes standard error off the terminal, and a shared server started so is meant to outlive it.
    let terminated = signalled(flags.http.http.is_none() || std::io::stderr().is_terminal())?;
    let running = start(flags, demo, |_| {}).await?;
    observe(running.server.core());
    if !demo {
        running.server.start_following(flags);
    }
    let listening = match flags.http.http {
        Some(address) => Some(Listening::on(address, running.server.config().http.tokens(&variable)?).await?),
        None => None,
    };
    running.server.changes().unfinished().await.iter().for_each(|change| tracing::warn!("{change}"));
    let console = running.server.start_console().await;
    let _control = (crate::control::listen(&running.server), crate::control::watchers::keep_informed(&running.server));
    let serving = async {
        match listening {
            Some(listening) => match listening.serve(running.server.clone()).await {},
            None => crate::mcp::serve_stdio(running.server.clone()).await,
        }
    };
    let served = tokio::select! {
        served = serving => served,
        () = terminated => Ok(()),
        failure = running.server.core().root_ended() => Err(failure.message),
    };
    if let Some(console) = console {
        console.stop().await;
    }
    running.server.shutdown().await;
    Ok(served.map(|()| ExitCode::SUCCESS)?)
}

/// Needs no configuration: the shared server has it.
async fn attach(flags: &Flags, url: &str) -> Outcome {
    let token = flags.http.attach_token(&variable)?;
    logging::start(Redactor::new([token.expose_secret().to_owned()]));
    if flags.mode.is_some() || flags.config.is_some() || flags.toolsets.is_some() {
        tracing::warn!(
            "--mode, --config and --toolsets have no effect with --attach: the shared server's settings apply"
        );
    }
    crate::mcp::attach::relay(url, &token, termination()?).await?;
    Ok(ExitCode::SUCCESS)
}

/// Listens from now on, and resolves at the first signal that asks the process to end.
pub fn termination() -> std::io::Result<impl Future<Output = ()>> {
    signalled(true)
}

#[cfg(unix)]
fn signalled(ends_on_hangup: bool) -> std::io::Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut hangup = signal(SignalKind::hangup())?;
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
            _ = hangup.recv(), if ends_on_hangup => {}
        }
    })
}

#[cfg(windows)]
fn signalled(_: bool) -> std::io::Result<impl Future<Output = ()>> {
    use tokio::signal::windows::{ctrl_break, ctrl_c, ctrl_close};
    let (mut interrupt, mut stop, mut window_closed) = (ctrl_c()?, ctrl_break()?, ctrl_close()?);
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = stop.recv() => {}
            _ = window_closed.recv() => {}
        }
    })
}
