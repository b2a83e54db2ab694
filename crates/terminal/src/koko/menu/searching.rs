//! From an idle menu through the pages of a list or search, up to the number of a row.

use super::{Attempt, Menu, State};
use crate::koko::lookup::{Hit, Lookup};
use crate::koko::pages::{Page, Walk};
use crate::koko::{Asset, Effect, Event, Failure, MenuKind, text_mode};

#[derive(Debug)]
pub(super) enum Goal {
    List,
    Find {
        lookup: Box<Lookup>,
        then_enter: bool,
    },
    /// Stop at the page that shows this row, and enter it.
    Reach(Asset),
}

/// Where v5's text mode stands, which decides what a line means there.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) enum View {
    Help,
    /// Some page of the list, with no search in force.
    Everything,
    #[default]
    Other,
}

impl Menu {
    /// Sends the next line on the way to the first page for `walk`.
    ///
    /// In v5 `/term` logs in on a single hit. `//term` never does, but it works only in a list, and adds to that list's
    /// terms. So the way leads through the help screen, where alone `p` lists everything.
    pub(super) fn search(&mut self, walk: Walk, goal: Goal) -> Effect {
        let term = &walk.term;
        let (line, next): (String, fn(Walk, Goal) -> State) = match (self.kind, self.view, term.is_empty()) {
            (MenuKind::V2 | MenuKind::V3OrV4, _, true) | (MenuKind::V5Text, View::Help, true) => {
                ("p".into(), State::Paging)
            }
            (MenuKind::V2 | MenuKind::V3OrV4, _, false) => (format!("/{term}"), State::Paging),
            (MenuKind::V5Text, View::Help, false) => ("p".into(), State::ToEverything),
            (MenuKind::V5Text, View::Everything, false) => (format!("//{term}"), State::Paging),
            (MenuKind::V5Text, View::Everything | View::Other, _) => ("?".into(), State::ToHelp),
        };
        self.send(&line, next(walk, goal))
    }

    pub(super) fn start_lookup(&mut self, lookup: Result<Lookup, Failure>, then_enter: bool) -> Effect {
        match lookup {
            Ok(lookup) => self.continue_lookup(Box::new(lookup), then_enter),
            Err(failure) => self.fail(failure),
        }
    }

    fn continue_lookup(&mut self, mut lookup: Box<Lookup>, then_enter: bool) -> Effect {
        if let Some(term) = lookup.next_term() {
            return self.search(Walk::new(term), Goal::Find { lookup, then_enter });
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
    pub(super) fn reach(&mut self, hit: Hit) -> Effect {
        self.enter_if_shown(&hit.asset).unwrap_or_else(|| self.search(Walk::new(hit.term), Goal::Reach(hit.asset)))
    }

    fn enter_if_shown(&mut self, asset: &Asset) -> Option<Effect> {
        let rows: Vec<&(usize, Asset)> = self.shown.iter().filter(|(_, row)| row.is_same(asset)).collect();
        match rows[..] {
            [] => None,
            [(id, _)] => Some(self.send(&id.to_string(), State::Entering(Attempt::new(&asset.address)))),
            _ => {
                let twins = rows.into_iter().map(|(_, row)| row.clone()).collect();
                Some(self.fail(Failure::Ambiguous(twins)))
            }
        }
    }

    pub(super) fn on_page(&mut self, mut walk: Walk, goal: Goal) -> Effect {
        let read = if self.kind == MenuKind::V5Text { text_mode::page } else { Page::read };
        let page = match read(&self.screen.lines, &walk.term) {
            Ok(page) => page,
            Err(reason) => return self.lose_track(reason),
        };
        if walk.is_outgrown_by(&page) {
            return self.search(Walk::new(walk.term), goal);
        }
        if walk.term.is_empty() {
            self.view = View::Everything;
        }
        let has_more = walk.add(&page);
        self.shown = (page.first_id()..).zip(page.rows).collect();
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
}
