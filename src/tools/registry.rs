//! The tools of one server, settled at its start.

use std::sync::Arc;

use castellan_actors::Failure;
use dashmap::DashMap;
use serde_json::Value;
use strum::IntoEnumIterator;

use super::own::Candidate;
use super::permissions::PermissionError;
use super::{Grants, Needs, Tool, agents, diag, fleet, sessions, table};
use crate::config::Toolset;

impl Toolset {
    pub(super) fn tools(self) -> &'static [Tool] {
        match self {
            Self::Fleet => fleet::TOOLS,
            Self::Jumpserver => table::TOOLS,
            Self::Sessions => sessions::TOOLS,
            Self::Diag => diag::TOOLS,
            Self::Agents => agents::TOOLS,
        }
    }
}

/// Whether the built-in tool of this name only ends work. A relay, which has no registry, must know that too.
pub fn is_stop(name: &str) -> bool {
    Registry::built_in(name).is_some_and(|tool| tool.only_stops)
}

pub struct Registry {
    toolsets: Vec<Toolset>,
    tools: Vec<&'static Tool>,
    /// The input schemas of the tools that have been called, since deriving one takes longer than a check against it.
    schemas: DashMap<(&'static str, bool), Arc<Value>>,
}

impl Registry {
    pub fn new(toolsets: Vec<Toolset>, require_arm: bool) -> Self {
        let is_offered = |home: Toolset, tool: &Tool| match tool.needs {
            Needs::ArmingEnabled => require_arm,
            _ => toolsets.contains(&home) || (tool.follows_jobs && toolsets.contains(&Toolset::Sessions)),
        };
        let all = Toolset::iter().flat_map(|home| home.tools().iter().map(move |tool| (home, tool)));
        let tools = all.filter(|(home, tool)| is_offered(*home, tool)).map(|(_, tool)| tool).collect();
        Self { toolsets, tools, schemas: DashMap::new() }
    }

    /// A built-in tool, whether or not its toolset is on.
    pub(super) fn built_in(name: &str) -> Option<&'static Tool> {
        Toolset::iter().flat_map(Toolset::tools).find(|tool| tool.name == name)
    }

    /// Puts an adjusted tool in place of the one with its name, if that is offered.
    pub fn adjust(&mut self, adjusted: &'static Tool) {
        self.tools.iter_mut().filter(|tool| tool.name == adjusted.name).for_each(|tool| *tool = adjusted);
    }

    /// Adds the operator's tools, and gives a warning for each that is left out.
    ///
    /// Of several with one name, the overriding one with the highest ordinal wins; else a built-in; else the highest
    /// ordinal. On a tie the first stays.
    pub fn add(&mut self, mut candidates: Vec<Candidate>) -> Vec<(usize, String)> {
        candidates.sort_by_key(|candidate| std::cmp::Reverse((candidate.overrides, candidate.ordinal)));
        let (mut winners, mut skipped) = (Vec::<Candidate>::new(), Vec::new());
        for candidate in candidates {
            let name = candidate.tool.name;
            let why_not = match winners.iter().find(|winner| winner.tool.name == name) {
                Some(winner) => format!("tools[{}] has the same name and wins", winner.index),
                None if !candidate.overrides && self.find(name).is_some() => {
                    "a built-in tool has this name; set `override` to replace it".to_owned()
                }
                None if self.toolsets == [Toolset::Diag] && !candidate.tool.only_reads() => {
                    "with the `diag` toolset alone, nothing that can write is offered".to_owned()
                }
                None => {
                    winners.push(candidate);
                    continue;
                }
            };
            skipped.push((candidate.index, format!("{name} is left out: {why_not}")));
        }
        winners.sort_by_key(|winner| winner.index);
        let job_tools = table::TOOLS.iter().filter(|tool| tool.follows_jobs && !winners.is_empty());
        let missing: Vec<_> = job_tools.filter(|tool| self.find(tool.name).is_none()).collect();
        self.tools.extend(missing.into_iter().filter(|tool| tool.only_reads() || self.toolsets != [Toolset::Diag]));
        for Candidate { tool, .. } in winners {
            match self.find(tool.name) {
                Some(_) => self.adjust(tool),
                None => self.tools.push(tool),
            }
        }
        skipped
    }

    pub(super) fn input_schema(&self, tool: &Tool) -> Arc<Value> {
        // A person can call the built-in `undo` beside an operator's tool of that name.
        self.schemas
            .entry((tool.name, tool.is_operator_defined))
            .or_insert_with(|| Arc::new(tool.input_schema()))
            .clone()
    }

    pub fn has_own_tools(&self) -> bool {
        self.tools.iter().any(|tool| tool.is_operator_defined)
    }

    pub(super) fn may_read_jobs(&self, grants: &Grants) -> bool {
        self.tools.iter().any(|tool| tool.follows_jobs && tool.only_reads() && grants.allow(tool))
    }

    /// Ignores permissions, since [`Tool::call`] refuses a caller who may not use it.
    pub fn find(&self, name: &str) -> Option<&'static Tool> {
        self.tools.iter().copied().find(|tool| tool.name == name)
    }

    /// Drops a failure's `next` if it sends the caller to a tool that this server does not offer.
    pub(super) fn without_stray_advice(&self, mut failure: Failure) -> Failure {
        let is_absent = |word: &str| word.contains('_') && Self::built_in(word).is_some() && self.find(word).is_none();
        failure.next.take_if(|next| next.split(|c: char| !c.is_alphanumeric() && c != '_').any(is_absent));
        failure
    }

    pub fn listed(&self, grants: &Grants) -> Vec<&'static Tool> {
        self.tools.iter().copied().filter(|tool| grants.allow(tool)).collect()
    }

    pub fn grants(&self, ids: &[String]) -> Result<Grants, PermissionError> {
        Grants::parse(ids, &self.tools)
    }
}
