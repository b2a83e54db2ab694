//! The part of a Shell's state that its operations work on: the channel, and the way back to its place.

use castellan_system::lock;
use castellan_terminal::koko::{self, Account, Asset, Foreign, MENU_COLUMNS, Opening};
use castellan_transport::{Link, OpenError, Terminal, TerminalSize};
use ractor::ActorCell;

use super::failures;
use super::handle::{Shell, ShellStatus};
use super::idle::SharedShells;
use super::review::Review;
use super::ticket::Ticket;
use super::variables::Variables;
use crate::connections::Connector;
use crate::failure::{Code, Failure};
use crate::mirror::Mirror;
use crate::place::Place;
use crate::pty_owner::{Arguments, Arrival, Navigation, NavigationError, Pty, Readiness, Start};
use crate::settings::Settings;

/// A server that still refuses after this many shells gave way has another reason, and the rest are left alone.
const MAX_CHANNELS_FREED: usize = 2;

/// What all shells of one conversation need.
#[derive(Clone)]
pub(crate) struct ShellContext {
    pub connector: Connector,
    pub mirror: Mirror,
    pub shared_shells: SharedShells,
}

#[derive(Clone, Copy)]
enum Destination<'a> {
    Menu(Opening),
    Direct { target: &'a str, own_shell: bool },
}

/// An account prompt that waits for the caller's choice.
pub(super) struct AccountPrompt {
    pub target: String,
    pub asset: Asset,
    pub accounts: Vec<Account>,
}

pub(super) struct Navigator {
    pub shell: Shell,
    pub actor: ActorCell,
    pub context: ShellContext,
    /// Calls take turns at it, and it stays open between them.
    pub is_shared: bool,
    pub may_free_channels: bool,
    pub account_prompt: Option<AccountPrompt>,
    pub review: Option<Review>,
    /// The open channel is the one in which the place was verified.
    pub is_verified: bool,
    /// The place was reached again in a new channel, and no command has run there yet.
    pub was_restarted: bool,
    pub variables: Variables,
    /// A command may have left a process in the background.
    pub may_have_children: bool,
    pub has_own_connection: bool,
    /// The connection of the last channel, if a token opened it. It ends with that channel.
    pub token_link: Option<Link>,
    pub ticket: Option<Ticket>,
}

impl Navigator {
    pub fn connector(&self) -> &Connector {
        &self.context.connector
    }

    pub fn settings(&self) -> &Settings {
        self.connector().settings()
    }

    pub fn readiness(&self) -> Readiness {
        self.shell.status().readiness()
    }

    /// Whether the shell is at its prompt, in the place that was verified.
    pub fn is_ready(&self) -> bool {
        self.is_verified && self.readiness() == Readiness::Shell
    }

    pub fn pty(&self) -> Option<Pty> {
        self.shell.status().pty.clone()
    }

    pub fn set_place(&mut self, place: Option<Place>) {
        self.shell.status.send_modify(|status| status.place = place);
    }

    pub fn forget_place(&mut self) {
        self.account_prompt = None;
        self.was_restarted = false;
        self.shell.status.send_modify(|status| (status.place, status.returns_to) = (None, None));
    }

    /// Gets a channel that is at the menu, leaving the current host if there is one. The place is kept.
    pub async fn reach_menu(&mut self) -> Result<Pty, Failure> {
        self.account_prompt = None;
        self.review = None;
        self.is_verified = false;
        self.leave_host().await;
        if let Some(pty) = self.pty().filter(|pty| pty.readiness() == Readiness::Menu) {
            return Ok(pty);
        }
        // Boxed, or every future that might open a channel would carry room for this one several times over.
        Box::pin(self.open_menu()).await
    }

    /// Opens channels until one shows a menu of text. Only a full-screen interface leads to a further try.
    async fn open_menu(&mut self) -> Result<Pty, Failure> {
        let services = self.connector().services.clone();
        let first = lock(&services.last_menu).map(|(_, opening)| opening).unwrap_or_default();
        let mut last_words = None;
        for opening in first.and_the_rest() {
            self.close_channel().await;
            let pty = self.open_channel_to(Destination::Menu(opening)).await?;
            tracing::debug!("waiting for the bastion's menu");
            match pty.navigate(Navigation::AwaitMenu, self.settings().connect_timeout).await {
                Ok(Arrival::Menu(kind)) => {
                    tracing::debug!("found {kind}");
                    *lock(&services.last_menu) = Some((kind, opening));
                    return Ok(pty);
                }
                Err(NavigationError::Koko(koko::Failure::NoMenu { seen: Foreign::FullScreen, .. })) => {}
                // A v5 without text mode refuses the terminal that would have led there.
                Err(NavigationError::Koko(koko::Failure::NoMenu { seen: Foreign::LastWords, screen }))
                    if opening != Opening::Usual =>
                {
                    last_words = Some(screen);
                }
                other => return Err(failures::no_menu(other.err().unwrap_or(NavigationError::OutOfPlace))),
            }
        }
        Err(failures::only_full_screen(last_words))
    }

    /// Starts a PtyOwner on the direct route to `target`.
    pub async fn open_channel(&mut self, target: &str, own_shell: bool) -> Result<Pty, Failure> {
        self.open_channel_to(Destination::Direct { target, own_shell }).await
    }

    async fn open_channel_to(&mut self, destination: Destination<'_>) -> Result<Pty, Failure> {
        let target = if let Destination::Direct { target, .. } = destination { Some(target) } else { None };
        self.make_room().await;
        let mut opened = self.open_terminal(destination).await;
        for _ in 0..MAX_CHANNELS_FREED {
            let Some(refusal) = opened.as_ref().err().filter(|failure| failure.is_channel_refusal) else { break };
            let lacks_descriptors = refusal.code == Code::OutOfDescriptors;
            let would_help =
                |other: &ShellStatus| other.shares_link_with(target) || (lacks_descriptors && other.is_kept);
            if !self.may_free_channels || !self.context.shared_shells.free_a_channel(would_help).await {
                break;
            }
            opened = self.open_terminal(destination).await;
        }
        let (terminal, start) = opened?;
        self.start_pty(terminal, start).await
    }

    pub async fn make_room(&self) {
        let is_kept = self.shell.status().is_kept;
        if is_kept {
            self.context.shared_shells.make_room_for_kept().await;
        }
    }

    pub async fn start_pty(&mut self, terminal: Terminal, start: Start) -> Result<Pty, Failure> {
        let (mirror, services) = (self.context.mirror.clone(), self.connector().services.clone());
        let arguments = Arguments { terminal, start, name: self.shell.name.clone(), mirror, services };
        let pty = Pty::spawn(arguments, self.actor.clone()).await?;
        self.shell.status.send_modify(|status| status.pty = Some(pty.clone()));
        Ok(pty)
    }

    async fn open_terminal(&self, destination: Destination<'_>) -> Result<(Terminal, Start), Failure> {
        let opening = match destination {
            Destination::Menu(opening) => opening,
            Destination::Direct { target, own_shell } => {
                let (terminal, direct) =
                    self.connector().open_direct(target, own_shell, self.has_own_connection).await?;
                return Ok((terminal, Start::Direct(direct)));
            }
        };
        let (size, term) = (TerminalSize { columns: MENU_COLUMNS, rows: opening.rows() }, opening.terminal_type());
        let link = self.connector().link().await?;
        tracing::debug!("waiting for the bastion to open a channel");
        let mut opened = link.open_terminal_of_type(size, term).await;
        if matches!(opened, Err(OpenError::Lost | OpenError::TimedOut)) && !link.answers().await {
            // The link died unnoticed. It knows now, so the Gateway will dial afresh.
            opened = self.connector().link().await?.open_terminal_of_type(size, term).await;
        }
        Ok((opened.map_err(failures::no_channel)?, Start::Menu))
    }

    /// Lets the shell exit, so that its background processes live on.
    pub async fn leave_host(&mut self) {
        if let Some(pty) = self.pty().filter(|pty| pty.readiness() == Readiness::Shell) {
            pty.leave().await;
        }
    }

    /// Hangs up, and keeps the place for later.
    pub async fn close_channel(&mut self) {
        (self.review, self.ticket, self.token_link) = (None, None, None);
        self.is_verified = false;
        if let Some(pty) = self.pty() {
            self.shell.status.send_modify(|status| status.pty = None);
            pty.close().await;
        }
    }

    /// Like [`Self::close_channel`], but harms nothing that was started here.
    pub async fn free_channel(&mut self) {
        if self.is_shared || self.may_have_children {
            self.leave_host().await;
        }
        self.close_channel().await;
    }
}
