//! The sole writer of one channel. It lives exactly as long as that channel, feeds the state machines of
//! `castellan-terminal`, and carries out their effects.

mod commands;
mod handle;
mod navigation;

use std::sync::Arc;
use std::time::Instant;

use castellan_policy::gate::Host;
use castellan_policy::redact::Redactor;
use castellan_terminal::koko::{Asset, Menu};
use castellan_terminal::shell::{Framer, LOGIN_COLUMNS, Login, SHELL_ROWS, StopCause, Token};
use castellan_transport::{Closure, Terminal, TerminalEvent, TerminalInput, TerminalOutput, TerminalSize};
pub(crate) use commands::{Capture, Run, RunError, RunResult, Typed};
pub(crate) use handle::{Readiness, Shell};
pub(crate) use navigation::{Arrival, Navigation, NavigationError};
use ractor::{Actor, ActorProcessingErr, ActorRef, RpcReplyPort};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, watch};
use tokio_util::task::AbortOnDropHandle;

use crate::host_quirks::HostQuirks;
use crate::mirror::{Happening, Mirror, SessionState};
use crate::routes::Direct;

/// After a read of this size the thread looks at its other sockets, which tokio would do only every 61 tasks.
const LARGE_READ: usize = 4096;
/// The stop reason by which a supervisor knows that nobody meant the channel to end.
pub(crate) const LINK_LOST: &str = "link lost";

pub(crate) struct PtyOwner;

pub(crate) struct Arguments {
    pub terminal: Terminal,
    /// The host whose shell is starting on the terminal. Without one, a bastion's menu is.
    pub direct: Option<Direct>,
    pub name: Arc<str>,
    pub mirror: Mirror,
    pub redactor: Redactor,
    pub quirks: HostQuirks,
    pub readiness: watch::Sender<Readiness>,
}

pub(crate) enum Message {
    Read(TerminalEvent, OwnedSemaphorePermit),
    Tick,
    Navigate(Navigation, Instant, RpcReplyPort<Result<Arrival, NavigationError>>),
    Run(Box<Run>),
    /// For the command with this serial only, so that a late stop cannot hit the next one.
    Stop(u64, StopCause),
    /// Answered once the menu is back. If it does not come back, the actor ends instead.
    Leave(RpcReplyPort<()>),
    /// Only tests send this.
    Panic,
}

enum Phase {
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
    myself: ActorRef<Message>,
    input: TerminalInput,
    name: Arc<str>,
    mirror: Mirror,
    redactor: Redactor,
    quirks: HostQuirks,
    readiness: watch::Sender<Readiness>,
    phase: Phase,
    journey: Option<navigation::Journey>,
    running: Option<commands::Running>,
    leaving: Option<RpcReplyPort<()>>,
    columns: u16,
    timer: Option<(Instant, AbortOnDropHandle<()>)>,
    /// A direct terminal is left unread until somebody waits for its shell, who must learn what becomes of it.
    unread: Option<TerminalOutput>,
    reader: Option<AbortOnDropHandle<()>>,
}

impl Actor for PtyOwner {
    type Msg = Message;
    type State = State;
    type Arguments = Arguments;

    async fn pre_start(&self, myself: ActorRef<Message>, arguments: Arguments) -> Result<State, ActorProcessingErr> {
        let Arguments { terminal: Terminal { input, output }, direct, name, mirror, redactor, quirks, readiness } =
            arguments;
        let phase = match direct {
            Some(Direct { asset, way, own_shell, keeps_history }) => {
                let login = Login::direct(Token::new(rand::random()), Instant::now());
                let login = Box::new(if keeps_history { login } else { login.without_history() });
                Phase::Login { login, asset, account: None, way, own_shell }
            }
            None => Phase::Menu { menu: Box::new(Menu::new()), entering: None },
        };
        let mut state = State {
            unread: Some(output),
            reader: None,
            myself,
            input,
            name,
            mirror,
            redactor,
            quirks,
            readiness,
            phase,
            journey: None,
            running: None,
            leaving: None,
            columns: LOGIN_COLUMNS,
            timer: None,
        };
        if let Phase::Menu { .. } = state.phase {
            state.start_reading();
        }
        Ok(state)
    }

    async fn handle(
        &self,
        _: ActorRef<Message>,
        message: Message,
        state: &mut State,
    ) -> Result<(), ActorProcessingErr> {
        let now = Instant::now();
        match message {
            Message::Read(TerminalEvent::Data(bytes), permit) => {
                state.feed(&bytes, now);
                state.admit_next_read(permit);
            }
            Message::Read(TerminalEvent::Closed(closure), _) => state.on_closed(closure),
            Message::Tick => state.on_tick(now),
            Message::Navigate(navigation, deadline, reply) => state.navigate(navigation, deadline, reply),
            Message::Run(run) => state.run(*run, now),
            Message::Stop(serial, cause) => state.stop(serial, cause, now),
            Message::Leave(reply) => state.leave(reply, now),
            #[allow(clippy::panic, reason = "that is what is asked for")]
            Message::Panic => panic!("injected by a test"),
        }
        state.carry_out_shell_effects(now);
        state.publish_readiness();
        state.arm_timer();
        Ok(())
    }
}

async fn read(mut output: TerminalOutput, owner: ActorRef<Message>) {
    // The mailbox is unbounded, so reads are let in one at a time.
    let (door, mut flooding) = (Arc::new(Semaphore::new(1)), false);
    while let Ok(permit) = door.clone().acquire_owned().await {
        if flooding {
            tokio::task::yield_now().await;
        }
        let event = output.next().await;
        flooding = matches!(&event, TerminalEvent::Data(bytes) if bytes.len() >= LARGE_READ);
        let last = matches!(event, TerminalEvent::Closed(_));
        if owner.cast(Message::Read(event, permit)).is_err() || last {
            return;
        }
    }
}

impl State {
    fn start_reading(&mut self) {
        if let Some(output) = self.unread.take() {
            self.reader = Some(AbortOnDropHandle::new(tokio::spawn(read(output, self.myself.clone()))));
        }
    }

    fn feed(&mut self, bytes: &[u8], now: Instant) {
        match &mut self.phase {
            Phase::Menu { menu, .. } => {
                let effects = menu.feed(bytes);
                self.carry_out_menu_effects(effects);
            }
            Phase::Login { login, .. } => {
                let effect = login.feed(bytes, now);
                self.carry_out_login_effect(effect);
            }
            Phase::Shell { framer, .. } => framer.feed(bytes, now),
            Phase::Closed => {}
        }
    }

    fn on_tick(&mut self, now: Instant) {
        self.timer = None;
        if self.journey.as_ref().is_some_and(|journey| journey.deadline <= now) {
            return self.time_out_journey();
        }
        match &mut self.phase {
            Phase::Login { login, .. } => {
                let effect = login.tick(now);
                self.carry_out_login_effect(effect);
            }
            Phase::Shell { framer, .. } => {
                framer.tick(now);
                self.settle_output(now);
            }
            Phase::Menu { .. } | Phase::Closed => {}
        }
    }

    fn on_closed(&mut self, closure: Closure) {
        let link_lost = matches!(closure, Closure::LinkLost);
        if link_lost {
            self.show(Happening::Error { message: "the connection was lost".to_owned() });
            self.myself.stop(Some(LINK_LOST.to_owned()));
        }
        match &mut self.phase {
            Phase::Shell { framer, .. } => framer.closed(link_lost),
            Phase::Login { login, account: None, .. } if !link_lost => {
                let effect = login.closed();
                self.carry_out_login_effect(effect);
            }
            _ => self.close(),
        }
    }

    /// Ends the actor, which closes the channel. Whoever still waits for a reply learns it from the dropped port.
    fn close(&mut self) {
        self.phase = Phase::Closed;
        self.publish_readiness();
        self.myself.stop(None);
    }

    /// Deadlines mostly move later, so one timer is kept until it fires or an earlier one is needed.
    fn arm_timer(&mut self) {
        let of_phase = match &self.phase {
            Phase::Login { login, .. } => login.deadline(),
            Phase::Shell { framer, .. } => {
                framer.deadline().into_iter().chain(self.running.as_ref().and_then(|running| running.settle_at)).min()
            }
            Phase::Menu { .. } | Phase::Closed => None,
        };
        let Some(due) = of_phase.into_iter().chain(self.journey.as_ref().map(|journey| journey.deadline)).min() else {
            return;
        };
        if self.timer.as_ref().is_none_or(|(armed, _)| due < *armed) {
            let myself = self.myself.clone();
            let timer = tokio::spawn(async move {
                tokio::time::sleep_until(due.into()).await;
                let _ = myself.cast(Message::Tick);
            });
            self.timer = Some((due, AbortOnDropHandle::new(timer)));
        }
    }

    /// Called before every reply too, so that the receiver finds the shell as the reply describes it.
    fn publish_readiness(&self) {
        let busy = self.journey.is_some();
        self.set_readiness(match &self.phase {
            Phase::Menu { menu, .. } if menu.is_idle() && !busy => Readiness::Menu,
            Phase::Menu { entering: Some(_), .. } if !busy => Readiness::AccountPrompt,
            Phase::Menu { entering: Some(_), .. } | Phase::Login { .. } => Readiness::Busy(SessionState::EnteringAsset),
            Phase::Menu { .. } if self.readiness.borrow().state().is_live() => {
                Readiness::Busy(SessionState::JumpserverMenu)
            }
            Phase::Menu { .. } => Readiness::Busy(SessionState::Connecting),
            Phase::Shell { framer, .. } if framer.is_idle() => Readiness::Shell,
            Phase::Shell { .. } if self.running.is_some() => Readiness::Busy(SessionState::CommandRunning),
            Phase::Shell { .. } => Readiness::Busy(SessionState::AssetShell),
            Phase::Closed => Readiness::Closed,
        });
    }

    fn set_readiness(&self, readiness: Readiness) {
        let before = *self.readiness.borrow();
        if before != readiness {
            self.readiness.send_replace(readiness);
        }
        if before.state() != readiness.state() {
            self.show(Happening::State { from: before.state(), to: readiness.state() });
        }
    }

    fn set_width(&mut self, columns: u16) {
        self.columns = columns;
        self.input.resize(TerminalSize { columns, rows: SHELL_ROWS });
    }

    /// Changes the window's width by one column, down and up in turn.
    fn nudge(&mut self) {
        self.set_width(if self.columns.is_multiple_of(2) { self.columns - 1 } else { self.columns + 1 });
    }

    fn show(&self, happening: Happening) {
        self.mirror.publish(&self.name, happening);
    }
}

impl Drop for State {
    fn drop(&mut self) {
        self.set_readiness(Readiness::Closed);
    }
}
