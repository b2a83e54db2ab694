//! From the bastion's menu into a verified shell, and from there into one of another user.

use std::time::Instant;

use castellan_policy::Target;
use castellan_policy::gate::Host;
use castellan_terminal::koko::{Asset, Effect, Event, MenuKind};
use castellan_terminal::shell::{Greeting, LOGIN_COLUMNS, Login, LoginEffect, Method, Note, SHELL_COLUMNS, Token};
use secrecy::ExposeSecret;

use super::messages::{Arrival, Navigation, NavigationError};
use super::state::{Navigating, Phase, State};
use crate::address::Reply;
use crate::host_quirks::Quirks;
use crate::mirror::ShellEvent;

impl State {
    pub(super) fn navigate(
        &mut self,
        navigation: Navigation,
        deadline: Instant,
        reply: Reply<Result<Arrival, NavigationError>>,
    ) {
        if self.navigating.is_none() && self.switch_user(&navigation) {
            return self.navigating = Some(Navigating { deadline, reply });
        }
        let (Phase::Menu { menu, entering }, None) = (&mut self.phase, &self.navigating) else {
            let _ = reply.send(Err(NavigationError::OutOfPlace));
            return;
        };
        let effects = match navigation {
            Navigation::AwaitMenu
                if menu.is_idle()
                    && let Some(kind) = self.menu_kind =>
            {
                let _ = reply.send(Ok(Arrival::Menu(kind)));
                return;
            }
            Navigation::AwaitMenu | Navigation::AwaitShell | Navigation::SwitchUser(..) => {
                let _ = reply.send(Err(NavigationError::OutOfPlace));
                return;
            }
            Navigation::List => menu.list(),
            Navigation::Find(target) => menu.find(&target),
            Navigation::Enter(asset) => menu.enter(entering.insert(asset)),
            Navigation::ChooseAccount(index) => menu.choose_account(index),
            Navigation::Answer(answer) => menu.answer(answer.expose_secret()),
        };
        self.navigating = Some(Navigating { deadline, reply });
        match effects {
            Ok(effects) => self.carry_out_menu_effects(effects),
            Err(_) => self.give_up(NavigationError::OutOfPlace),
        }
    }

    /// Says whether `navigation` was a step towards another user's shell, and has begun.
    fn switch_user(&mut self, navigation: &Navigation) -> bool {
        let keys = match (navigation, &mut self.phase) {
            (Navigation::SwitchUser(method, user), Phase::Shell { framer, .. }) if framer.is_idle() => {
                self.begin_switch(*method, user)
            }
            (Navigation::Answer(password), Phase::Login { login, .. }) => {
                login.give_password(password.expose_secret(), Instant::now())
            }
            _ => None,
        };
        keys.map(|keys| self.input.send(keys)).is_some()
    }

    /// Gives the line to type.
    fn begin_switch(&mut self, method: Method, user: &str) -> Option<Vec<u8>> {
        let Phase::Shell { framer, host } = std::mem::replace(&mut self.phase, Phase::Closed) else { return None };
        let Host { name, address, account, way, .. } = host;
        let (tokens, refused) = (rand::random::<[u64; 2]>().map(Token::new), self.quirks.of(&name).refused);
        let (login, line) = Login::as_other_user(*framer, (method, user), tokens, refused, Instant::now());
        let asset = Asset { name, address, ..Asset::default() };
        self.phase = Phase::Login { login: Box::new(login), asset, account: Some(account), way, own_shell: false };
        // The line itself makes the window this narrow.
        self.columns = LOGIN_COLUMNS;
        Some(line)
    }

    pub(super) fn carry_out_menu_effects(&mut self, effects: Vec<Effect>) {
        for effect in effects {
            match effect {
                Effect::Send(bytes) => self.input.send(bytes),
                Effect::Event(Event::Ready(kind)) => {
                    self.menu_kind = Some(kind);
                    // The window may have been opened low, to keep the full-screen interface away.
                    if kind == MenuKind::V5Text {
                        self.size_for_menu();
                    }
                    self.arrive(Ok(Arrival::Menu(kind)));
                }
                Effect::Event(Event::Listed(listing)) => self.arrive(Ok(Arrival::Listed(listing))),
                Effect::Event(Event::Found(asset)) => self.arrive(Ok(Arrival::Found(asset))),
                Effect::Event(Event::AccountChoice(accounts)) => self.arrive(Ok(Arrival::Accounts(accounts))),
                Effect::Event(Event::Entered { username, rest, .. }) => self.begin_login(username, &rest),
                Effect::Event(Event::Question(question)) => self.arrive(Err(NavigationError::Question(question))),
                Effect::Event(Event::Failed(failure)) => match &mut self.phase {
                    Phase::Menu { menu, entering } if menu.is_idle() => {
                        *entering = None;
                        self.arrive(Err(NavigationError::Koko(failure)));
                    }
                    _ => self.give_up(NavigationError::Koko(failure)),
                },
            }
        }
    }

    fn begin_login(&mut self, account: String, first_bytes: &[u8]) {
        let Phase::Menu { entering: Some(asset), .. } = std::mem::replace(&mut self.phase, Phase::Closed) else {
            return self.give_up(NavigationError::OutOfPlace);
        };
        self.set_width(LOGIN_COLUMNS);
        let now = Instant::now();
        let asset = Asset { name: Target::Bastion(&asset.name).to_string(), ..asset };
        let login =
            Box::new(Login::behind_bastion(Token::new(rand::random()), self.quirks.of(&asset.name).refused, now));
        self.phase = Phase::Login { login, asset, account: Some(account), way: String::new(), own_shell: false };
        self.feed(first_bytes, now);
    }

    pub(super) fn carry_out_login_effect(&mut self, effect: Option<LoginEffect>) {
        let (Phase::Login { login, asset, account, way, own_shell }, Some(effect)) = (&self.phase, effect) else {
            return;
        };
        match effect {
            LoginEffect::Send(bytes) => {
                // Before every line, since KoKo loses a resize that arrives while it is still setting the session up.
                if bytes.len() > 1 {
                    self.set_width(SHELL_COLUMNS);
                }
                self.input.send(bytes);
            }
            LoginEffect::Nudge => self.nudge(),
            LoginEffect::PasswordWanted { whose } => self.arrive(Ok(Arrival::PasswordWanted { whose })),
            LoginEffect::Failed(error) => self.give_up(NavigationError::Login { error, screen: login.screen_tail() }),
            LoginEffect::Ready(mut framer, Greeting { hostname, user, refused }) => {
                if *own_shell {
                    framer.add_note(Note::OwnShell);
                }
                if !refused.is_empty() {
                    self.quirks.set(&asset.name, Quirks { refused, ..Quirks::default() });
                }
                self.show(ShellEvent::Target { target: asset.name.clone(), hostname: hostname.clone() });
                let (name, address) = (asset.name.clone(), asset.address.clone());
                let account = account.clone().unwrap_or_else(|| user.clone());
                let host = Host { name, address, account, hostname, user, way: way.clone() };
                let arrival = Arrival::Shell { host: host.clone(), cwd: framer.cwd().to_owned() };
                self.phase = Phase::Shell { framer, host };
                self.arrive(Ok(arrival));
            }
        }
    }

    /// KoKo ignores Ctrl+C while it dials, so the only way out is to close the channel.
    pub(super) fn time_out_navigation(&mut self) {
        self.give_up(match &self.phase {
            Phase::Menu { menu, .. } => NavigationError::TimedOut { found_shell: false, screen: menu.screen_tail() },
            Phase::Login { login, .. } => {
                NavigationError::TimedOut { found_shell: login.found_shell(), screen: login.screen_tail() }
            }
            Phase::Shell { .. } | Phase::Closed => NavigationError::OutOfPlace,
        });
    }

    pub(super) fn give_up(&mut self, error: NavigationError) {
        self.close();
        self.arrive(Err(error));
    }

    fn arrive(&mut self, result: Result<Arrival, NavigationError>) {
        let Some(navigating) = self.navigating.take() else { return };
        self.publish_readiness();
        // If the Shell has stopped waiting, it will not know where this channel is, so the channel is closed.
        if navigating.reply.send(result).is_err() {
            self.close();
        }
    }
}
