//! The state machine of one channel's menu. It sends one line, then waits for that line's echo and a whole screen.

mod entering;
mod screen;
mod searching;

use std::mem;

use self::entering::Attempt;
use self::screen::Screen;
use self::searching::{Goal, View};
use super::banner::Banner;
use super::lines::{Lines, Token};
use super::lookup::{Hit, Lookup};
use super::pages::Walk;
use super::texts::{self, Prompt};
use super::{Asset, Effect, Event, Failure, Foreign, MenuKind, NotReady, entry};

/// Room for the largest list on a single page.
const MAX_SCREEN_BYTES: usize = 32 * 1024 * 1024;
/// KoKo's line editor drops what is typed past this.
const MAX_ANSWER_CHARS: usize = 4096;

#[derive(Debug, Default)]
pub struct Menu {
    state: State,
    kind: MenuKind,
    view: View,
    lines: Lines,
    screen: Screen,
    /// The rows that a typed number would pick from, with their numbers, if known.
    shown: Vec<(usize, Asset)>,
    found: Option<Hit>,
}

#[derive(Debug, Default)]
enum State {
    Banner(Banner),
    Idle,
    /// These two are v5's steps before a search.
    ToHelp(Walk, Goal),
    ToEverything(Walk, Goal),
    Paging(Walk, Goal),
    Entering(Attempt),
    /// With KoKo's number for each account, in the order in which they were reported.
    AtAccounts(Attempt, Vec<u32>),
    AtQuestion(Attempt),
    /// Going back from a choice after this failure, with the number of steps taken.
    BackingOut(Failure, usize),
    /// Inside an asset, closed, or no longer understood. Nothing is ever sent again.
    #[default]
    Over,
}

impl Menu {
    /// For a new channel: [`Event::Ready`] follows a banner that is known, and [`Failure::NoMenu`] any other.
    pub fn new() -> Self {
        Self { state: State::Banner(Banner::default()), ..Self::default() }
    }

    /// For a channel whose asset session has ended and whose menu prompt, perhaps a stale `ID> `, was already seen.
    pub fn resumed(kind: MenuKind) -> Self {
        Self { state: State::Idle, kind, ..Self::default() }
    }

    /// For a channel that a connection token has opened. KoKo shows no menu there, and is already entering `address`.
    pub fn for_token(address: &str) -> Self {
        Self { state: State::Entering(Attempt::new(address)), ..Self::default() }
    }

    /// What KoKo said before it closed the channel, in place of a menu or during an entry, as one by token fails.
    pub fn failure_at_close(&self) -> Option<Failure> {
        match self.state {
            State::Banner(_) if !self.screen_tail().is_empty() => Some(self.no_menu(Foreign::LastWords)),
            State::Entering(_) => entry::stated_failure(&self.screen.lines),
            _ => None,
        }
    }

    /// Whether the main menu is waiting for `list`, `find` or `enter`.
    pub fn is_idle(&self) -> bool {
        matches!(self.state, State::Idle)
    }

    /// The last few hundred characters shown, as plain text.
    pub fn screen_tail(&self) -> String {
        self.lines.tail()
    }

    /// Takes the channel's next bytes. The result does not depend on where they were cut.
    pub fn feed(&mut self, bytes: &[u8]) -> Vec<Effect> {
        let mut effects = Vec::new();
        for (at, &byte) in bytes.iter().enumerate() {
            if matches!(self.state, State::Over) {
                break;
            }
            effects.extend(match self.lines.push(byte) {
                None => None,
                Some(Token::Line(line)) => self.on_line(line),
                Some(Token::PossiblePrompt) => self.on_possible_prompt(),
                Some(Token::Title(title)) => self.on_title(&title, &bytes[at + 1..]),
                Some(Token::FullScreen) => self.on_full_screen(),
                Some(Token::LineTooLong) => Some(self.lose_track("a line of the menu is longer than 64 KiB")),
            });
        }
        effects
    }

    /// Reads every page of the asset list; ends in [`Event::Listed`].
    pub fn list(&mut self) -> Result<Vec<Effect>, NotReady> {
        self.require_idle()?;
        Ok(vec![self.search(Walk::new(String::new()), Goal::List)])
    }

    /// Looks for the one asset with this name or address, without logging in; ends in [`Event::Found`].
    pub fn find(&mut self, target: &str) -> Result<Vec<Effect>, NotReady> {
        self.require_idle()?;
        self.found = None;
        Ok(vec![self.start_lookup(Lookup::new(target), false)])
    }

    /// Enters an asset over ssh. Any but the one that `find` just gave is first looked up by name and address.
    pub fn enter(&mut self, asset: &Asset) -> Result<Vec<Effect>, NotReady> {
        self.require_idle()?;
        Ok(vec![match self.found.take().filter(|hit| hit.asset == *asset) {
            Some(hit) => self.reach(hit),
            None => self.start_lookup(Lookup::for_row(asset), true),
        }])
    }

    /// Answers [`Event::AccountChoice`] with one of the indexes shown.
    pub fn choose_account(&mut self, index: u32) -> Result<Vec<Effect>, NotReady> {
        match mem::take(&mut self.state) {
            State::AtAccounts(attempt, ids)
                if let Some(&id) = index.checked_sub(1).and_then(|at| ids.get(at as usize)) =>
            {
                Ok(vec![self.send(&id.to_string(), State::Entering(attempt))])
            }
            state => self.refuse(state),
        }
    }

    /// Answers [`Event::Question`] with one line of printable text, which may not be empty.
    pub fn answer(&mut self, text: &str) -> Result<Vec<Effect>, NotReady> {
        let is_one_line = (1..=MAX_ANSWER_CHARS).contains(&text.chars().count()) && !text.contains(char::is_control);
        match mem::take(&mut self.state) {
            State::AtQuestion(attempt) if is_one_line => {
                let effect = self.send(text, State::Entering(attempt));
                // A password is neither echoed nor to be kept.
                self.screen.awaited_echo = Some(String::new());
                Ok(vec![effect])
            }
            state => self.refuse(state),
        }
    }

    fn require_idle(&self) -> Result<(), NotReady> {
        if self.is_idle() { Ok(()) } else { Err(NotReady) }
    }

    fn refuse(&mut self, state: State) -> Result<Vec<Effect>, NotReady> {
        self.state = state;
        Err(NotReady)
    }

    fn send(&mut self, line: &str, next: State) -> Effect {
        self.state = next;
        self.shown.clear();
        self.view = View::Other;
        self.screen = Screen::after(line);
        Effect::Send(format!("{line}\r").into_bytes())
    }

    fn report(&mut self, event: Event, next: State) -> Effect {
        self.state = next;
        self.screen = Screen::default();
        Effect::Event(event)
    }

    fn fail(&mut self, failure: Failure) -> Effect {
        self.report(Event::Failed(failure), State::Idle)
    }

    fn lose_track(&mut self, reason: impl Into<String>) -> Effect {
        self.report(Event::Failed(Failure::Unreadable { reason: reason.into() }), State::Over)
    }

    fn no_menu(&self, seen: Foreign) -> Failure {
        Failure::NoMenu { seen, screen: self.screen_tail() }
    }

    fn on_full_screen(&mut self) -> Option<Effect> {
        let is_foreign = matches!(&self.state, State::Banner(banner) if !banner.has_menu());
        is_foreign.then(|| self.report(Event::Failed(self.no_menu(Foreign::FullScreen)), State::Over))
    }

    fn on_line(&mut self, line: String) -> Option<Effect> {
        // The banner's announcement is free text.
        if let State::Banner(banner) = &mut self.state {
            banner.add(&line);
            return None;
        }
        // So is the one on the help screen.
        if texts::IDLE.matches(&line) && !matches!(self.state, State::ToHelp(..)) {
            return Some(self.report(Event::Failed(Failure::Closed { line }), State::Over));
        }
        if !matches!(self.state, State::Idle | State::AtAccounts(..) | State::AtQuestion(_)) {
            self.screen.add(line);
        }
        (self.screen.bytes > MAX_SCREEN_BYTES).then(|| self.lose_track("a screen of the menu is larger than 32 MiB"))
    }

    fn on_title(&mut self, title: &str, rest: &[u8]) -> Option<Effect> {
        // A title sequence inside a table comes from a cell's text, not from entering an asset.
        if !entry::is_session_title(title) || self.screen.has_table {
            return None;
        }
        let event = match &self.state {
            State::Banner(banner) if banner.has_menu() => return None,
            State::Banner(_) => Event::Failed(self.no_menu(Foreign::Session)),
            State::Entering(attempt) => match entry::login(title, &attempt.address) {
                Ok((username, address)) => Event::Entered { username, address, rest: rest.to_vec() },
                Err(failure) => Event::Failed(failure),
            },
            _ => return Some(self.lose_track(format!("the bastion opened {title:?} unasked"))),
        };
        Some(self.report(event, State::Over))
    }

    fn on_possible_prompt(&mut self) -> Option<Effect> {
        if self.screen.awaited_echo.is_some() {
            return None;
        }
        // Rows are indented and hints start with a label, so no cell can pass for a prompt on its own line.
        let prompt = Prompt::of(self.lines.current());
        let is_text_mode = self.kind == MenuKind::V5Text;
        // Before v5 any prompt may be the main menu's.
        let at_list = if is_text_mode { prompt == Some(Prompt::List) } else { prompt.is_some() };
        let has_lines = !self.screen.lines.is_empty();
        match mem::take(&mut self.state) {
            State::Banner(banner) => self.on_banner_prompt(banner),
            State::ToHelp(walk, goal) if prompt == Some(Prompt::Main) => Some(self.search_from(View::Help, walk, goal)),
            State::ToEverything(walk, goal) if at_list && has_lines => {
                Some(self.search_from(View::Everything, walk, goal))
            }
            State::Paging(walk, goal) if at_list && has_lines => Some(self.on_page(walk, goal)),
            State::Entering(attempt) => self.while_entering(attempt, prompt),
            State::BackingOut(failure, steps) if prompt == Some(Prompt::Choice) => Some(self.back_out(failure, steps)),
            State::BackingOut(failure, _) if at_list && (is_text_mode || !self.screen.has_table) => {
                Some(self.fail(failure))
            }
            state => {
                self.state = state;
                None
            }
        }
    }

    fn search_from(&mut self, view: View, walk: Walk, goal: Goal) -> Effect {
        self.view = view;
        self.search(walk, goal)
    }

    fn on_banner_prompt(&mut self, banner: Banner) -> Option<Effect> {
        match banner.at_prompt(self.lines.current()) {
            Some(Ok(kind)) => {
                (self.kind, self.view) = (kind, View::Help);
                Some(self.report(Event::Ready(kind), State::Idle))
            }
            Some(Err(seen)) => Some(self.report(Event::Failed(self.no_menu(seen)), State::Over)),
            None => {
                self.state = State::Banner(banner);
                None
            }
        }
    }
}
