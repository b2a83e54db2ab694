//! A PtyOwner's state, and how it tells others of it.

use std::sync::Arc;
use std::time::Instant;

use castellan_policy::gate::Host;
use castellan_policy::redact::Redactor;
use castellan_system::clock::Moment;
use castellan_system::pacer::Pacer;
use castellan_terminal::koko::{Asset, MENU_COLUMNS, MENU_ROWS, Menu, MenuKind};
use castellan_terminal::shell::{Framer, InputError, Login, SHELL_ROWS};
use castellan_transport::{TerminalInput, TerminalOutput, TerminalSize};
use ractor::ActorRef;
use tokio::sync::{mpsc, watch};
use tokio_util::task::AbortOnDropHandle;

use super::capture::Capture;
use super::messages::{Arrival, NavigationError, PtyMessage, Readiness, RunResult};
use crate::actor_registry::Registration;
use crate::address::{Reply, Waiting};
use crate::host_quirks::HostQuirks;
use crate::mirror::{Mirror, ShellEvent, ShellState};

pub(super) enum Phase {
    Menu {
        menu: Box<Menu>,
        entering: Option<Asset>,
    },
    /// On a direct route no account is chosen.
    Login {
        login: Box<Login>,
        asset: Asset,
        account: Option<String>,
        way: String,
        own_shell: bool,
    },
    Shell {
        framer: Box<Framer>,
        host: Host,
    },
    Closed,
}

pub(crate) struct State {
    pub myself: ActorRef<PtyMessage>,
    pub input: TerminalInput,
    pub name: Arc<str>,
    pub mirror: Mirror,
    pub redactor: Redactor,
    pub quirks: HostQuirks,
    pub readiness: watch::Sender<Readiness>,
    pub phase: Phase,
    /// Set once the channel has shown a known menu.
    pub menu_kind: Option<MenuKind>,
    pub navigating: Option<Navigating>,
    pub running: Option<Running>,
    pub leaving: Option<Reply<()>>,
    pub columns: u16,
    pub timer: Option<(Instant, Waiting)>,
    /// On both clocks, since only the second goes on while this machine sleeps.
    pub last_heard: (Instant, Moment),
    /// The terminal is not read until the Shell waits for its menu or its login, so that no failure goes unreported.
    pub unread: Option<TerminalOutput>,
    pub reader: Option<AbortOnDropHandle<()>>,
    pub pacer: Pacer,
    pub _registration: Registration,
}

pub(super) struct Navigating {
    pub deadline: Instant,
    pub reply: Reply<Result<Arrival, NavigationError>>,
}

pub(super) struct Running {
    pub output: Capture,
    pub started: Option<Reply<()>>,
    pub finished: Reply<RunResult>,
    pub sudo_prompts: mpsc::UnboundedSender<String>,
    pub input_ended: Option<Reply<Result<(), InputError>>>,
    pub settle_at: Option<Instant>,
}

impl State {
    /// Ends the actor, which closes the channel. Whoever still waits for a reply learns it from the dropped port.
    pub fn close(&mut self) {
        self.phase = Phase::Closed;
        self.publish_readiness();
        self.myself.stop(None);
    }

    /// Called before every reply too, so that the receiver finds the shell as the reply describes it.
    pub fn publish_readiness(&self) {
        let busy = self.navigating.is_some();
        self.set_readiness(match &self.phase {
            Phase::Menu { menu, .. } if menu.is_idle() && !busy => Readiness::Menu,
            Phase::Menu { entering: Some(_), .. } if !busy => Readiness::AccountPrompt,
            Phase::Menu { entering: Some(_), .. } | Phase::Login { .. } => Readiness::Busy(ShellState::EnteringAsset),
            Phase::Menu { .. } if self.readiness.borrow().state().is_live() => {
                Readiness::Busy(ShellState::JumpserverMenu)
            }
            Phase::Menu { .. } => Readiness::Busy(ShellState::Connecting),
            Phase::Shell { framer, .. } if framer.is_idle() => Readiness::Shell,
            Phase::Shell { .. } if self.running.is_some() => Readiness::Busy(ShellState::CommandRunning),
            Phase::Shell { .. } => Readiness::Busy(ShellState::AssetShell),
            Phase::Closed => Readiness::Closed,
        });
    }

    pub fn set_readiness(&self, readiness: Readiness) {
        let before = *self.readiness.borrow();
        if before != readiness {
            self.readiness.send_replace(readiness);
        }
        if before.state() != readiness.state() {
            self.show(ShellEvent::State { from: before.state(), to: readiness.state() });
        }
    }

    pub fn set_width(&mut self, columns: u16) {
        self.columns = columns;
        self.input.resize(TerminalSize { columns, rows: SHELL_ROWS });
    }

    pub fn size_for_menu(&self) {
        self.input.resize(TerminalSize { columns: MENU_COLUMNS, rows: MENU_ROWS });
    }

    /// Changes the window's width by one column, down and up in turn.
    pub fn nudge(&mut self) {
        self.set_width(if self.columns.is_multiple_of(2) { self.columns - 1 } else { self.columns + 1 });
    }

    pub fn show(&self, event: ShellEvent) {
        self.mirror.publish(&self.name, event);
    }
}

impl Drop for State {
    fn drop(&mut self) {
        self.set_readiness(Readiness::Closed);
    }
}
