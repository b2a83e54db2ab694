//! The sole writer of one channel. It lives exactly as long as that channel, feeds the state machines of
//! `castellan-terminal`, and carries out their effects.

use std::sync::Arc;
use std::time::{Duration, Instant};

use castellan_system::clock;
use castellan_system::pacer::Pacer;
use castellan_terminal::koko::{Asset, Menu};
use castellan_terminal::shell::{LOGIN_COLUMNS, Login, Token};
use castellan_transport::{Closure, Terminal, TerminalEvent, TerminalOutput};
use futures::FutureExt;
use ractor::{Actor, ActorProcessingErr, ActorRef};
use tokio::sync::{Semaphore, watch};
use tokio_util::task::AbortOnDropHandle;

use super::messages::{Navigation, NavigationError, PtyMessage, Readiness};
use super::state::{Navigating, Phase, State};
use crate::actor_registry::ActorKind;
use crate::address::send_when_done;
use crate::connections::Direct;
use crate::mirror::{Mirror, ShellEvent};
use crate::services::Services;

/// After a read of this size the next waits for the pacer, so that many busy terminals hold others up no more than one.
const LARGE_READ: usize = 4096;
/// A timer that fires later than this shows that the process was paused.
const TIMER_TOLERANCE: Duration = Duration::from_millis(20);
const MAX_CATCH_UP: Duration = Duration::from_secs(1);

pub(super) struct PtyOwner;

/// What is starting on a new terminal.
pub(crate) enum Start {
    Menu,
    /// The bastion's entry into this asset, for which a connection token has logged in.
    Token(Asset),
    /// The shell of a host that no bastion stands in front of.
    Direct(Direct),
}

pub(crate) struct Arguments {
    pub terminal: Terminal,
    pub start: Start,
    pub name: Arc<str>,
    pub mirror: Mirror,
    pub services: Arc<Services>,
}

impl Actor for PtyOwner {
    type Msg = PtyMessage;
    type State = State;
    type Arguments = (Arguments, watch::Sender<Readiness>);

    async fn pre_start(
        &self,
        myself: ActorRef<PtyMessage>,
        arguments: Self::Arguments,
    ) -> Result<State, ActorProcessingErr> {
        let (Arguments { terminal: Terminal { input, output }, start, name, mirror, services }, readiness) = arguments;
        let phase = match start {
            Start::Direct(Direct { asset, way, own_shell }) => {
                let login = Box::new(Login::direct(Token::new(rand::random()), Instant::now()));
                Phase::Login { login, asset, account: None, way, own_shell }
            }
            Start::Token(asset) => {
                Phase::Menu { menu: Box::new(Menu::for_token(&asset.address)), entering: Some(asset) }
            }
            Start::Menu => Phase::Menu { menu: Box::new(Menu::new()), entering: None },
        };
        Ok(State {
            unread: Some(output),
            reader: None,
            pacer: services.large_reads.clone(),
            _registration: services.actors.register(&myself, ActorKind::PtyOwner, &name),
            myself,
            input,
            name,
            mirror,
            redactor: services.settings.redactor.clone(),
            quirks: services.host_quirks.clone(),
            readiness,
            phase,
            menu_kind: None,
            navigating: None,
            running: None,
            leaving: None,
            columns: LOGIN_COLUMNS,
            timer: None,
            last_heard: (Instant::now(), clock::now()),
        })
    }

    async fn handle(
        &self,
        _: ActorRef<PtyMessage>,
        message: PtyMessage,
        state: &mut State,
    ) -> Result<(), ActorProcessingErr> {
        let now = Instant::now();
        match message {
            PtyMessage::Read(TerminalEvent::Data(bytes), permit) => {
                state.last_heard = (now, clock::now());
                state.feed(&bytes, now);
                state.admit_next_read(permit);
            }
            PtyMessage::Read(TerminalEvent::Closed(closure), _) => state.on_closed(closure),
            PtyMessage::Tick => state.on_tick(now),
            PtyMessage::Navigate(Navigation::AwaitMenu | Navigation::AwaitShell, deadline, reply)
                if state.unread.is_some() =>
            {
                state.navigating = Some(Navigating { deadline, reply });
                state.start_reading();
            }
            PtyMessage::Navigate(navigation, deadline, reply) => state.navigate(navigation, deadline, reply),
            PtyMessage::Run(run) => state.run(*run, now),
            PtyMessage::Stop(cause) => state.stop(cause, now),
            PtyMessage::Password(password) => state.give_password(&password, now),
            PtyMessage::Input(line) => state.type_input(line, now),
            PtyMessage::Leave(reply) => state.leave(reply, now),
            #[cfg(any(test, feature = "fault-injection"))]
            PtyMessage::Panic => crate::address::injected_panic(),
        }
        state.carry_out_shell_effects(now);
        state.publish_readiness();
        state.arm_timer();
        Ok(())
    }
}

async fn read(mut output: TerminalOutput, owner: ActorRef<PtyMessage>, pacer: Pacer) {
    // The mailbox is unbounded, so reads are let in one at a time.
    let one_read = Arc::new(Semaphore::new(1));
    let mut flooding = false;
    while let Ok(permit) = one_read.clone().acquire_owned().await {
        if flooding {
            pacer.wait().await;
        }
        let event = output.next().await;
        flooding = matches!(&event, TerminalEvent::Data(bytes) if bytes.len() >= LARGE_READ);
        let last = matches!(event, TerminalEvent::Closed(_));
        if owner.cast(PtyMessage::Read(event, permit)).is_err() || last {
            return;
        }
    }
}

impl State {
    fn start_reading(&mut self) {
        if let Some(output) = self.unread.take() {
            self.reader =
                Some(AbortOnDropHandle::new(tokio::spawn(read(output, self.myself.clone(), self.pacer.clone()))));
        }
    }

    pub(super) fn feed(&mut self, bytes: &[u8], now: Instant) {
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
        if self.navigating.as_ref().is_some_and(|navigating| navigating.deadline <= now) {
            return self.time_out_navigation();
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
            self.show(ShellEvent::Error { message: "the connection was lost".to_owned() });
            self.myself.stop(Some("link lost".to_owned()));
        }
        match &mut self.phase {
            Phase::Shell { framer, .. } => framer.closed(link_lost),
            Phase::Login { login, account, .. } if !link_lost && (account.is_none() || login.switches_user()) => {
                let effect = login.closed();
                self.carry_out_login_effect(effect);
            }
            Phase::Menu { menu, .. } if !link_lost && let Some(failure) = menu.failure_at_close() => {
                self.give_up(NavigationError::Koko(failure));
            }
            _ => self.close(),
        }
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
        let Some(due) =
            of_phase.into_iter().chain(self.navigating.as_ref().map(|navigating| navigating.deadline)).min()
        else {
            return;
        };
        if self.timer.as_ref().is_none_or(|(armed, _)| due < *armed) {
            let tick = wake_at(due).map(|()| PtyMessage::Tick);
            self.timer = Some((due, send_when_done(&self.myself, tick)));
        }
    }
}

/// Sleeps until `due`, and then lets in what the host had sent by then. Otherwise a command that ended while this
/// process was paused would count as timed out.
async fn wake_at(mut due: Instant) {
    loop {
        tokio::time::sleep_until(due.into()).await;
        let late_by = due.elapsed();
        if late_by <= TIMER_TOLERANCE {
            return tokio::task::yield_now().await;
        }
        due = Instant::now() + late_by.min(MAX_CATCH_UP);
        if late_by < MAX_CATCH_UP {
            return tokio::time::sleep_until(due.into()).await;
        }
    }
}
