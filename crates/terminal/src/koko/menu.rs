//! The state machine of one channel's menu. It sends one line, then waits for that line's echo and a whole screen.

use std::mem;

use super::entry::{self, Choice};
use super::lines::{Lines, Token};
use super::lookup::{Hit, Lookup};
use super::pages::{Page, Walk};
use super::{Asset, Effect, Event, Failure, NotReady, Question, table, texts};

/// Room for the largest list on a single page.
const MAX_SCREEN_BYTES: usize = 32 * 1024 * 1024;
/// KoKo's line editor drops what is typed past this.
const MAX_ANSWER_CHARS: usize = 4096;

#[derive(Debug, Default)]
pub struct Menu {
    state: State,
    lines: Lines,
    screen: Screen,
    /// The rows that a typed number would pick from, if known.
    shown: Vec<Asset>,
    found: Option<Hit>,
}

#[derive(Debug, Default)]
enum State {
    #[default]
    Banner,
    Idle,
    Paging(Walk, Goal),
    Entering(Attempt),
    AtAccounts(Attempt, usize),
    AtQuestion(Attempt),
    /// Going back from a choice of protocols that lacks ssh.
    BackingOut,
    /// Inside an asset, closed, or no longer understood. Nothing is ever sent again.
    Over,
}

#[derive(Debug)]
enum Goal {
    List,
    Find {
        lookup: Box<Lookup>,
        then_enter: bool,
    },
    /// Stop at the page that shows this row, and enter it.
    Reach(Asset),
}

#[derive(Debug)]
struct Attempt {
    address: String,
    protocol_chosen: bool,
    /// Before v4.10 the login review shows two prompts for its one question.
    review_asked: bool,
}

/// What has arrived since the last line was sent.
#[derive(Debug, Default)]
struct Screen {
    /// The line whose echo is still due. What precedes it, such as a repainted prompt, is no part of the answer.
    awaited_echo: Option<String>,
    /// Joined, because the editor breaks a long line at the terminal's width.
    before_echo: String,
    lines: Vec<String>,
    has_table: bool,
    bytes: usize,
}

impl Screen {
    fn add(&mut self, line: String) {
        self.bytes += line.len() + size_of::<String>();
        if let Some(echo) = &self.awaited_echo {
            self.before_echo.push_str(&line);
            if self.before_echo.ends_with(echo) {
                self.awaited_echo = None;
            }
        } else if !line.trim().is_empty() {
            self.has_table |= table::is_header(&line);
            self.lines.push(line);
        }
    }
}

impl Menu {
    /// For a new channel: [`Event::Ready`] follows the banner.
    pub fn new() -> Self {
        Self::default()
    }

    /// For a channel whose asset session has ended and whose menu prompt, perhaps a stale `ID> `, was already seen.
    pub fn resumed() -> Self {
        Self { state: State::Idle, ..Self::default() }
    }

    /// For a channel that a connection token has opened. KoKo shows no menu there, and is already entering `address`.
    pub fn for_token(address: &str) -> Self {
        let attempt = Attempt { address: address.to_owned(), protocol_chosen: true, review_asked: false };
        Self { state: State::Entering(attempt), ..Self::default() }
    }

    /// What KoKo said before it closed the channel during an entry, which is how an entry by token fails.
    pub fn failure_at_close(&self) -> Option<Failure> {
        let is_entering = matches!(self.state, State::Entering(_));
        is_entering.then(|| entry::stated_failure(&self.screen.lines)).flatten()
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
                Some(Token::LineTooLong) => Some(self.lose_track("a line of the menu is longer than 64 KiB")),
            });
        }
        effects
    }

    /// Reads every page of the asset list; ends in [`Event::Listed`].
    pub fn list(&mut self) -> Result<Vec<Effect>, NotReady> {
        self.require_idle()?;
        Ok(vec![self.search(String::new(), Goal::List)])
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
            State::AtAccounts(attempt, count) if (1..=count).contains(&(index as usize)) => {
                Ok(vec![self.send(&index.to_string(), State::Entering(attempt))])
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
        self.screen = Screen { awaited_echo: Some(line.to_owned()), ..Screen::default() };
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

    fn on_line(&mut self, line: String) -> Option<Effect> {
        // The banner's announcement is free text.
        if matches!(self.state, State::Banner) {
            return None;
        }
        if texts::IDLE.matches(&line) {
            return Some(self.report(Event::Failed(Failure::Closed { line }), State::Over));
        }
        if matches!(self.state, State::Paging(..) | State::Entering(_) | State::BackingOut) {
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
            State::Banner => return None,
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
        // Rows are indented and the text around them is coloured, so no cell can pass for a prompt on its own line.
        let at_prompt = texts::PROMPTS.iter().any(|prompt| self.lines.current() == prompt.as_bytes());
        match mem::take(&mut self.state) {
            State::Banner if at_prompt => Some(self.report(Event::Ready, State::Idle)),
            State::BackingOut if at_prompt && !self.screen.has_table => Some(self.fail(Failure::NoSshProtocol)),
            State::Paging(walk, goal) if at_prompt && !self.screen.lines.is_empty() => Some(self.on_page(walk, goal)),
            State::Entering(attempt) if at_prompt && self.screen.has_table => Some(self.on_choice(attempt)),
            State::Entering(attempt) if !self.screen.has_table => self.on_entry_prompt(attempt),
            state => {
                self.state = state;
                None
            }
        }
    }

    fn search(&mut self, term: String, goal: Goal) -> Effect {
        let walk = Walk::new(term);
        self.send(&walk.opening_line(), State::Paging(walk, goal))
    }

    fn start_lookup(&mut self, lookup: Result<Lookup, Failure>, then_enter: bool) -> Effect {
        match lookup {
            Ok(lookup) => self.continue_lookup(Box::new(lookup), then_enter),
            Err(failure) => self.fail(failure),
        }
    }

    fn continue_lookup(&mut self, mut lookup: Box<Lookup>, then_enter: bool) -> Effect {
        if let Some(term) = lookup.next_term() {
            return self.search(term, Goal::Find { lookup, then_enter });
        }
        match lookup.conclude() {
            Ok(hit) if then_enter => self.reach(hit),
            Ok(hit) => {
                self.found = Some(hit.clone());
                self.report(Event::Found(hit.asset), State::Idle)
            }
            Err(failure) => self.fail(failure),
        }
    }

    /// Searches afresh for a row that is not on show: `b` from a short last page lands off the page boundary.
    fn reach(&mut self, hit: Hit) -> Effect {
        self.enter_if_shown(&hit.asset).unwrap_or_else(|| self.search(hit.term, Goal::Reach(hit.asset)))
    }

    fn enter_if_shown(&mut self, asset: &Asset) -> Option<Effect> {
        let rows: Vec<(usize, &Asset)> = (1..).zip(&self.shown).filter(|(_, row)| row.is_same(asset)).collect();
        match rows[..] {
            [] => None,
            [(id, _)] => {
                let attempt = Attempt { address: asset.address.clone(), protocol_chosen: false, review_asked: false };
                Some(self.send(&id.to_string(), State::Entering(attempt)))
            }
            _ => {
                let twins = rows.into_iter().map(|(_, row)| row.clone()).collect();
                Some(self.fail(Failure::Ambiguous(twins)))
            }
        }
    }

    fn on_page(&mut self, mut walk: Walk, goal: Goal) -> Effect {
        let page = match Page::read(&self.screen.lines, &walk.term) {
            Ok(page) => page,
            Err(reason) => return self.lose_track(reason),
        };
        let has_more = walk.add(&page);
        self.shown = page.rows;
        match &goal {
            Goal::List => walk.keep_text(&self.screen.lines),
            Goal::Reach(asset) => {
                if let Some(effect) = self.enter_if_shown(asset) {
                    return effect;
                }
            }
            Goal::Find { .. } => {}
        }
        match goal {
            _ if has_more => self.send("n", State::Paging(walk, goal)),
            Goal::List => self.report(Event::Listed(walk.into_listing()), State::Idle),
            Goal::Reach(_) => self.fail(Failure::NotFound { similar: Vec::new() }),
            Goal::Find { mut lookup, then_enter } if walk.is_complete() => {
                lookup.add(&walk.term, &walk.assets);
                self.continue_lookup(lookup, then_enter)
            }
            // A row that was not seen could be the target, or a second asset of the same name.
            Goal::Find { .. } => self.fail(Failure::Unreadable {
                reason: format!("the search for {:?} showed more or fewer assets than it counted", walk.term),
            }),
        }
    }

    fn on_choice(&mut self, attempt: Attempt) -> Effect {
        if self.lines.current() != texts::CHOICE_PROMPT.as_bytes() {
            return self.lose_track("the bastion answered a row number with a list");
        }
        match entry::choice(&self.screen.lines) {
            Ok(Choice::Account(accounts)) => {
                let next = State::AtAccounts(attempt, accounts.len());
                self.report(Event::AccountChoice(accounts), next)
            }
            Ok(Choice::Protocol(_)) if attempt.protocol_chosen => self.lose_track("the protocol was asked for twice"),
            Ok(Choice::Protocol(Some(id))) => {
                self.send(&id.to_string(), State::Entering(Attempt { protocol_chosen: true, ..attempt }))
            }
            Ok(Choice::Protocol(None)) => self.send("b", State::BackingOut),
            Err(reason) => self.lose_track(reason),
        }
    }

    fn on_entry_prompt(&mut self, mut attempt: Attempt) -> Option<Effect> {
        if let Some(failure) = entry::failure(&self.screen.lines, self.lines.current()) {
            return Some(self.fail(failure));
        }
        let is_new = |question: &Question| !(attempt.review_asked && *question == Question::LoginReview);
        let Some(question) = entry::question(self.lines.current()).filter(is_new) else {
            self.state = State::Entering(attempt);
            return None;
        };
        attempt.review_asked |= question == Question::LoginReview;
        Some(self.report(Event::Question(question), State::AtQuestion(attempt)))
    }
}
