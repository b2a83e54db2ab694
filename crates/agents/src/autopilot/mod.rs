//! Autopilot: when an agent stops, a judge model decides whether it should go on.
//!
//! [`Autopilot`] is the durable part, a plain value that is fed the time: switches, budgets and open choices.

pub mod evidence;
pub mod judge;
#[cfg(test)]
mod tests;

use std::time::Duration;

use serde::{Deserialize, Serialize};

use self::judge::{Choice, Severity, Verdict};
use crate::board::{Author, Time, shortened, signature};
use crate::hooks::HookReport;

/// Past this, the session that has been quiet longest is forgotten. Those with their own on/off setting go last.
const MAX_SESSIONS: usize = 500;
const FORGOTTEN_AFTER: Duration = Duration::from_hours(7 * 24);
const MAX_STOPS_KEPT: usize = 32;
const MAX_REQUEST_CHARS: usize = 2000;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Autopilot {
    pub sessions: Vec<AutopilotState>,
}

#[derive(Debug, Clone, Copy)]
pub struct Rules {
    /// For sessions without a switch of their own.
    pub on_by_default: bool,
    /// Continuations for one turn of the user's.
    pub budget: u32,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct AutopilotState {
    #[serde(flatten)]
    pub author: Author,
    pub switch: Option<bool>,
    pub notice: Option<Notice>,
    pub question: Option<Question>,
    pub updated_at: Time,
    turn: UserTurn,
    /// The stops that have been taken up, oldest first.
    stops: Vec<String>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
struct UserTurn {
    /// Counts the user's turns, so that a verdict on an earlier one is dropped.
    number: u64,
    /// The harness's own name for it, if it has one.
    id: Option<String>,
    request: Option<String>,
    continuations: u32,
    /// The signature of the last goal, which some harnesses report back as a prompt.
    goal: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
pub struct Notice {
    pub title: String,
    pub body: String,
    pub severity: Severity,
    pub at: Time,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Question {
    pub id: String,
    pub choices: Vec<Choice>,
    pub picked: Option<String>,
    pub at: Time,
}

/// A stop that the caller has claimed, and must now put to the judge.
#[derive(Debug, Clone)]
pub struct Claim {
    pub remaining: u32,
    pub request: Option<String>,
    turn: u64,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Decision {
    Continue {
        goal: String,
    },
    /// `outcome` is a word for the audit, and `notice` is for the person.
    Rest {
        outcome: &'static str,
        notice: Option<String>,
    },
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum PickError {
    #[error("that choice is not on offer; the session may have moved on")]
    NotOffered,
    #[error("a choice has been made already")]
    AlreadyPicked,
}

impl AutopilotState {
    pub fn continuations(&self) -> u32 {
        self.turn.continuations
    }

    fn begin_turn(&mut self, id: Option<String>, request: Option<String>) {
        self.turn = UserTurn { number: self.turn.number.wrapping_add(1), id, request, ..UserTurn::default() };
        self.notice = None;
        self.question = None;
    }

    fn notify(&mut self, outcome: &'static str, title: &str, body: String, severity: Severity, at: Time) -> Decision {
        let notice = Some(format!("Autopilot: {title}. {body}"));
        self.notice = Some(Notice { title: title.to_owned(), body, severity, at });
        Decision::Rest { outcome, notice }
    }
}

impl Autopilot {
    pub fn is_on(&self, session_id: &str, rules: Rules) -> bool {
        let own = self.sessions.iter().find(|session| session.author.session_id == session_id);
        own.and_then(|session| session.switch).unwrap_or(rules.on_by_default)
    }

    pub fn switch(&mut self, author: &Author, on: bool, now: Time) {
        let session = self.session(author, now);
        session.switch = Some(on);
        if !on {
            session.notice = None;
            session.question = None;
        }
    }

    /// A prompt has reached the session. Unless it is our own goal coming back, it renews the budget.
    pub fn prompted(&mut self, report: &HookReport, now: Time) {
        let session = self.session(&report.author, now);
        let is_same_turn = report.turn_id.is_some() && report.turn_id == session.turn.id;
        let is_own_goal = report.text.as_deref().is_some_and(|text| Some(signature(&text.trim())) == session.turn.goal);
        if !is_same_turn && !is_own_goal {
            let request = report.text.as_deref().map(|text| shortened(text, MAX_REQUEST_CHARS));
            session.begin_turn(report.turn_id.clone(), request);
        }
    }

    /// `None` if autopilot is off, or this stop has been taken up before. `progress` tells two stops with equal
    /// input apart, such as by the transcript's length.
    pub fn claim(&mut self, report: &HookReport, progress: u64, rules: Rules, now: Time) -> Option<Claim> {
        if !self.is_on(&report.author.session_id, rules) {
            return None;
        }
        let session = self.session(&report.author, now);
        let stop = signature(&(&report.fingerprint, progress));
        if session.stops.contains(&stop) {
            return None;
        }
        session.stops.push(stop);
        session.stops.drain(..session.stops.len().saturating_sub(MAX_STOPS_KEPT));
        // Some harnesses give each continuation a new turn id. That must not renew the budget.
        if report.turn_id.is_some() && report.turn_id != session.turn.id && !report.continued {
            session.begin_turn(report.turn_id.clone(), None);
        }
        let UserTurn { number, request, continuations, .. } = session.turn.clone();
        Some(Claim { remaining: rules.budget.saturating_sub(continuations), request, turn: number })
    }

    /// Applies what the judge said, or why it said nothing.
    pub fn settle(
        &mut self,
        author: &Author,
        claim: &Claim,
        verdict: Result<Verdict, String>,
        rules: Rules,
        now: Time,
    ) -> Decision {
        let is_on = self.is_on(&author.session_id, rules);
        let session = self.session(author, now);
        if !is_on || session.turn.number != claim.turn {
            return Decision::Rest { outcome: "overtaken", notice: None };
        }
        session.notice = None;
        session.question = None;
        match verdict {
            Ok(Verdict::Continue { next_goal }) if session.turn.continuations < rules.budget => {
                session.turn.continuations += 1;
                let goal = format!("[Castellan autopilot: written by a judge model, not by your user] {next_goal}");
                session.turn.goal = Some(signature(&goal.trim()));
                Decision::Continue { goal }
            }
            Ok(Verdict::Continue { next_goal }) => {
                let body = format!("The judge would go on with: {next_goal}");
                session.notify("budget-spent", "The budget for this turn is spent", body, Severity::Medium, now)
            }
            Ok(Verdict::Done { summary, notify: true }) => session.notify("done", "Done", summary, Severity::Low, now),
            Ok(Verdict::Done { .. }) => Decision::Rest { outcome: "done", notice: None },
            Ok(Verdict::Human { title, body, severity }) => session.notify("human", &title, body, severity, now),
            Ok(Verdict::Choice { choices }) => {
                let labels: Vec<&str> = choices.iter().map(|choice| choice.label.as_str()).collect();
                let notice = format!("Autopilot: choose in Castellan's console between {}", labels.join(" / "));
                session.question =
                    Some(Question { id: uuid::Uuid::new_v4().to_string(), choices, picked: None, at: now });
                Decision::Rest { outcome: "choice", notice: Some(notice) }
            }
            Err(problem) => session.notify("error", "The judge failed", problem, Severity::Medium, now),
        }
    }

    /// Gives the session to resume and its goal, once.
    pub fn pick(&mut self, question_id: &str, choice_id: &str) -> Result<(Author, String), PickError> {
        let (author, question) = self.question(question_id).ok_or(PickError::NotOffered)?;
        if question.picked.is_some() {
            return Err(PickError::AlreadyPicked);
        }
        let choice =
            question.choices.iter().find(|choice| choice.choice_id == choice_id).ok_or(PickError::NotOffered)?;
        let goal = choice.next_goal.clone();
        question.picked = Some(choice_id.to_owned());
        Ok((author.clone(), goal))
    }

    /// Only for a pick whose goal is known not to have been sent.
    pub fn reopen(&mut self, question_id: &str) {
        if let Some((_, question)) = self.question(question_id) {
            question.picked = None;
        }
    }

    fn question(&mut self, id: &str) -> Option<(&Author, &mut Question)> {
        self.sessions.iter_mut().find_map(|AutopilotState { author, question, .. }| {
            Some((&*author, question.as_mut().filter(|question| question.id == id)?))
        })
    }

    fn session(&mut self, author: &Author, now: Time) -> &mut AutopilotState {
        self.sessions.retain(|session| session.switch.is_some() || now.since(session.updated_at) < FORGOTTEN_AFTER);
        let session = match self.sessions.iter().position(|session| session.author.session_id == author.session_id) {
            Some(index) => &mut self.sessions[index],
            None => {
                if self.sessions.len() >= MAX_SESSIONS {
                    self.sessions.sort_by_key(|session| (session.switch.is_some(), session.updated_at));
                    self.sessions.remove(0);
                }
                self.sessions.push_mut(AutopilotState {
                    author: author.clone(),
                    switch: None,
                    notice: None,
                    question: None,
                    updated_at: now,
                    turn: UserTurn::default(),
                    stops: Vec::new(),
                })
            }
        };
        session.author.harness = author.harness.clone().or(session.author.harness.take());
        session.updated_at = now;
        session
    }
}
