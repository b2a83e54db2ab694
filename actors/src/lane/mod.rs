//! A way to one shell at a time that outlives any one channel. The conversation has one, as has each named shell, job and
//! worker.
//!
//! A lane remembers its place. When its shell is lost it opens another, and goes on only if host, account and
//! directory are the same again.

mod answers;
mod direct;
mod entering;
mod failures;
mod questions;
mod running;

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

pub(crate) use answers::Answers;
use castellan_policy::Target;
use castellan_policy::gate::Host;
use castellan_terminal::koko::{Account, Asset, MENU_COLUMNS, MENU_ROWS};
use castellan_transport::{OpenError, Terminal, TerminalSize};
pub(crate) use entering::AccountChoice;
pub(crate) use failures::{is_channel_refusal, not_in_asset};
use ractor::ActorCell;

use crate::mirror::MAIN_SHELL;
use crate::pty_owner::{Navigation, Readiness, Shell};
use crate::routes::Direct;
use crate::{Failure, Session};

const MENU_SIZE: TerminalSize = TerminalSize { columns: MENU_COLUMNS, rows: MENU_ROWS };

/// Where a lane's commands run.
#[derive(Debug, Clone, PartialEq)]
pub struct Place {
    /// As the caller wrote it.
    pub target: String,
    pub host: Host,
    pub cwd: String,
    /// The row that was chosen, if the asset has several accounts.
    pub(crate) account: Option<Account>,
}

impl Place {
    pub fn is_direct(&self) -> bool {
        Target::parse(&self.target).is_direct()
    }

    /// Whether `target` is the one that was entered, in any spelling.
    pub(crate) fn was_entered_as(&self, target: &str) -> bool {
        Target::parse(&self.target) == Target::parse(target)
    }

    /// Whether `target` names this host. An SSH host's address, as a target, would mean an asset.
    pub(crate) fn answers_to(&self, target: &str) -> bool {
        let target = Target::parse(target);
        target == Target::parse(&self.target)
            || target == Target::parse(&self.host.name)
            || (!self.is_direct() && target == Target::Bastion(&self.host.address))
    }
}

/// What others may see of a lane without waiting for it.
#[derive(Clone, Default)]
pub(crate) struct LaneView {
    pub shell: Option<Shell>,
    pub place: Option<Place>,
}

impl LaneView {
    pub fn readiness(&self) -> Readiness {
        self.shell.as_ref().map_or(Readiness::Closed, Shell::readiness)
    }
}

#[derive(Clone, Default)]
pub(crate) struct SharedView(Arc<Mutex<LaneView>>);

impl SharedView {
    pub fn lock(&self) -> MutexGuard<'_, LaneView> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// An account prompt that waits for the caller's choice.
struct Parked {
    target: String,
    asset: Asset,
    accounts: Vec<Account>,
}

pub(crate) struct Lane {
    name: String,
    /// `None` for the conversation's own lanes, whose supervisor may be restarted.
    supervisor: Option<ActorCell>,
    view: SharedView,
    parked: Option<Parked>,
    review: Option<questions::Review>,
    /// The current shell is the one in which the place was verified.
    settled: bool,
    /// The place was reached again in a new shell, and no result has said so yet.
    restarted: bool,
    /// A command may have left a process in the background.
    may_have_children: bool,
}

impl Lane {
    pub fn main(view: SharedView) -> Self {
        Self::named(MAIN_SHELL.to_owned(), view)
    }

    /// A lane that calls take turns at, directly under the conversation.
    pub fn named(name: String, view: SharedView) -> Self {
        Self {
            name,
            supervisor: None,
            view,
            parked: None,
            review: None,
            settled: false,
            restarted: false,
            may_have_children: false,
        }
    }

    pub fn under(supervisor: ActorCell, name: String) -> Self {
        Self { supervisor: Some(supervisor), ..Self::named(name, SharedView::default()) }
    }

    /// Whether calls take turns at it.
    pub fn is_shared(&self) -> bool {
        self.supervisor.is_none()
    }

    pub fn awaits_reviewer(&self) -> bool {
        self.review.is_some()
    }

    pub fn place(&self) -> Option<Place> {
        self.view.lock().place.clone()
    }

    pub fn readiness(&self) -> Readiness {
        self.view.lock().readiness()
    }

    fn set_place(&mut self, place: Option<Place>) {
        self.view.lock().place = place;
    }

    fn shell(&self) -> Option<Shell> {
        self.view.lock().shell.clone()
    }

    /// Gets a channel that is at the menu, leaving the current shell if there is one. The place is kept.
    pub async fn reach_menu(&mut self, session: &Session) -> Result<Shell, Failure> {
        self.parked = None;
        self.review = None;
        self.settled = false;
        self.leave_shell().await;
        if let Some(shell) = self.shell().filter(|shell| shell.readiness() == Readiness::Menu) {
            return Ok(shell);
        }
        self.close_channel().await;
        // Boxed, or every future that might open a channel would carry room for this one several times over.
        let shell = Box::pin(self.open_channel(session)).await?;
        match shell.navigate(Navigation::AwaitMenu, session.settings().connect_timeout).await {
            Ok(_) => Ok(shell),
            Err(error) => Err(failures::no_menu(error)),
        }
    }

    async fn open_channel(&mut self, session: &Session) -> Result<Shell, Failure> {
        let link = session.link().await?;
        let mut opened = link.open_terminal(MENU_SIZE).await;
        if matches!(opened, Err(OpenError::Lost | OpenError::TimedOut)) && !link.answers().await {
            // The link died unnoticed. It knows now, so the Gateway will dial afresh.
            opened = session.link().await?.open_terminal(MENU_SIZE).await;
        }
        self.adopt(session, opened.map_err(failures::no_channel)?, None).await
    }

    /// Gives `terminal` its PtyOwner. It starts at the bastion's menu, or else in the login to `direct`.
    async fn adopt(&mut self, session: &Session, terminal: Terminal, direct: Option<Direct>) -> Result<Shell, Failure> {
        let supervisor = match &self.supervisor {
            Some(supervisor) => supervisor.clone(),
            None => session.conversation().running().await?.get_cell(),
        };
        let shell = Shell::spawn(session, &self.name, terminal, direct, supervisor).await?;
        self.view.lock().shell = Some(shell.clone());
        Ok(shell)
    }

    async fn leave_shell(&mut self) {
        if let Some(shell) = self.shell().filter(|shell| shell.readiness() == Readiness::Shell) {
            shell.leave().await;
        }
    }

    /// Hangs up, and keeps the place for later.
    pub async fn close_channel(&mut self) {
        self.review = None;
        self.settled = false;
        let shell = self.view.lock().shell.take();
        if let Some(shell) = shell {
            shell.close().await;
        }
    }

    /// Like [`Self::close_channel`], but lets the shell exit, so that its background processes live on.
    pub async fn give_up_channel(&mut self) {
        self.leave_shell().await;
        self.close_channel().await;
    }

    /// Ends a job's or a worker's lane the quickest way that harms nothing it started.
    pub async fn release(&mut self) {
        if self.may_have_children {
            self.leave_shell().await;
        }
        self.close_channel().await;
    }

    /// A fresh channel in place of a lost one. An account prompt that went with it stays known as expired.
    pub async fn reopen(&mut self, session: &Session) -> Result<(), Failure> {
        let parked = self.parked.take();
        let reached = self.reach_menu(session).await;
        self.parked = parked;
        reached.map(drop)
    }

    pub fn forget_place(&mut self) {
        self.parked = None;
        self.restarted = false;
        self.set_place(None);
    }
}
