//! From a row's number through the choices and questions that follow it, or back to the list if the entry fails.

use std::mem;

use super::{Menu, State};
use crate::koko::entry::{self, Choice};
use crate::koko::texts::{self, Prompt};
use crate::koko::{Account, Effect, Event, Failure, MenuKind, Question, text_mode};

/// More accounts on one asset end the dialogue.
const MAX_ACCOUNTS: usize = 10_000;
/// From the accounts to the protocols, and from there to the list.
const MAX_STEPS_BACK: usize = 2;

#[derive(Debug, Default)]
pub(super) struct Attempt {
    pub address: String,
    protocol_chosen: bool,
    /// Those on the pages read so far.
    accounts: Vec<Account>,
    /// The accounts have all been read and reported.
    accounts_offered: bool,
    /// Before v4.10 the login review shows two prompts for its one question.
    review_asked: bool,
}

impl Attempt {
    pub fn new(address: &str) -> Self {
        Self { address: address.to_owned(), ..Self::default() }
    }
}

impl Menu {
    pub(super) fn while_entering(&mut self, attempt: Attempt, prompt: Option<Prompt>) -> Option<Effect> {
        match (self.kind, prompt, self.screen.has_table) {
            (_, Some(Prompt::Choice | Prompt::Id), true) => Some(self.on_choice(attempt)),
            // After a failure v5 asks for the account again, or shows the list again.
            (MenuKind::V5Text, Some(Prompt::Choice), false) => Some(self.back_out(self.remarked_failure(), 0)),
            (MenuKind::V5Text, Some(Prompt::List), _) => Some(self.fail(self.remarked_failure())),
            (_, Some(_), true) => Some(self.lose_track("the bastion answered a row number with a list")),
            (_, None, true) => {
                self.state = State::Entering(attempt);
                None
            }
            (_, _, false) => self.on_entry_prompt(attempt),
        }
    }

    /// Leaves a choice, so that `failure` is reported at the list and the channel can be used again.
    pub(super) fn back_out(&mut self, failure: Failure, steps_taken: usize) -> Effect {
        if steps_taken == MAX_STEPS_BACK {
            return self.report(Event::Failed(failure), State::Over);
        }
        self.send("b", State::BackingOut(failure, steps_taken + 1))
    }

    fn remarked_failure(&self) -> Failure {
        entry::stated_failure(&text_mode::remarks(&self.screen.lines)).unwrap_or_else(entry::unexplained)
    }

    fn on_choice(&mut self, attempt: Attempt) -> Effect {
        match entry::choice(&self.screen.lines) {
            Ok(Choice::Account(accounts)) => self.on_accounts(attempt, accounts),
            Ok(Choice::Protocol(_)) if attempt.protocol_chosen => self.lose_track("the protocol was asked for twice"),
            Ok(Choice::Protocol(Some(id))) => {
                self.send(&id.to_string(), State::Entering(Attempt { protocol_chosen: true, ..attempt }))
            }
            Ok(Choice::Protocol(None)) => self.back_out(Failure::NoSshProtocol, 0),
            Err(reason) => self.lose_track(reason),
        }
    }

    fn on_accounts(&mut self, mut attempt: Attempt, page: Vec<Account>) -> Effect {
        let is_text_mode = self.kind == MenuKind::V5Text;
        let has_more = is_text_mode && text_mode::has_next_page(&self.screen.lines);
        // A sole account is taken unasked, and v5 offers it only once it has failed.
        let is_sole = attempt.accounts.is_empty() && page.len() == 1 && !has_more;
        if is_text_mode && (attempt.accounts_offered || is_sole) {
            return self.back_out(self.remarked_failure(), 0);
        }
        let follows = page.first().is_some_and(|first| first.index as usize == attempt.accounts.len() + 1);
        if !follows || attempt.accounts.len() + page.len() > MAX_ACCOUNTS {
            return self.lose_track(format!("the accounts are out of order, or more than {MAX_ACCOUNTS}"));
        }
        attempt.accounts.extend(page);
        if has_more {
            return self.send("n", State::Entering(attempt));
        }
        let mut accounts = mem::take(&mut attempt.accounts);
        if is_text_mode {
            // v5 may put the last used first, and an index must mean the same account from one call to the next.
            accounts.sort_by(|a, b| (&a.name, &a.username).cmp(&(&b.name, &b.username)));
        }
        // KoKo takes any account's number on any page.
        let ids = (1..).zip(&mut accounts).map(|(index, account)| mem::replace(&mut account.index, index)).collect();
        let next = State::AtAccounts(Attempt { accounts_offered: true, ..attempt }, ids);
        self.report(Event::AccountChoice(accounts), next)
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
        let line = String::from_utf8_lossy(self.lines.current()).trim().to_owned();
        // A person's consent to a review must not answer any other question.
        if self.kind == MenuKind::V5Text && question == Question::LoginReview && !texts::REVIEW_WORD.occurs_in(&line) {
            return Some(self.report(Event::Failed(Failure::Refused { line }), State::Over));
        }
        attempt.review_asked |= question == Question::LoginReview;
        Some(self.report(Event::Question(question), State::AtQuestion(attempt)))
    }
}
