//! Keeps the page's `wire.ts` equal to the Rust types.

use std::any::TypeId;
use std::collections::{BTreeMap, HashSet};

use ts_rs::{Config, TS, TypeVisitor};

use super::*;
use crate::store::preferences::TABS;

const FILE: &str = "console-ui/src/wire.ts";
const COMMAND: &str = "CASTELLAN_UPDATE_DOCS=1 cargo test --lib wire";

struct Declarations {
    config: Config,
    seen: HashSet<TypeId>,
    by_name: BTreeMap<String, String>,
}

impl TypeVisitor for Declarations {
    fn visit<T: TS + 'static + ?Sized>(&mut self) {
        if !self.seen.insert(TypeId::of::<T>()) {
            return;
        }
        // Primitives and containers have no declaration.
        if T::output_path().is_some() {
            let declaration = format!("{}export {}", T::docs().unwrap_or_default(), T::decl(&self.config));
            let earlier = self.by_name.insert(T::ident(&self.config), declaration.clone());
            assert!(earlier.is_none_or(|earlier| earlier == declaration), "this name is taken: {declaration}");
        }
        T::visit_dependencies(self);
        T::visit_generics(self);
    }
}

fn generated() -> String {
    let config = Config::new().with_large_int("number");
    let mut all = Declarations { config, seen: HashSet::new(), by_name: BTreeMap::new() };
    all.visit::<(ClientMessage, ServerMessage, ApiError, Done, castellan_transport::asking::AnswerOutcome)>();
    all.visit::<(Terminals, Interrupted, Closed, JobStopped, Assets, Topology<'static>)>();
    all.visit::<(AuditPage, Entries, Chain, Stats, castellan_audit::Archived)>();
    all.visit::<(EntryPage, OutputLines, RunningOutput, RunningStopped)>();
    all.visit::<(castellan_audit::history::Statistics, castellan_audit::history::ConversationSummary)>();
    all.visit::<(Settings, AccountSaved, TabSwitched, TabSource, StoreHealth)>();
    all.visit::<(Roster, Conversation, Board, Sent, AgentStopped, Changes)>();
    all.visit::<(Rules, crate::rules::listing::Listing)>();
    let tabs = TABS.map(|tab| format!("{tab:?}")).join(" | ");
    let text = format!(
        "// Generated from src/console/wire by `{COMMAND}`. Do not edit.\n\
         import type {{ AuditEntry }} from \"./api-types\";\n\n\
         export type TabId = {tabs};\n\n{}",
        Vec::from_iter(all.by_name.into_values()).join("\n\n")
    );
    text.lines().flat_map(|line| [line.trim_end(), "\n"]).collect()
}

#[test]
fn the_committed_typescript_is_current() {
    let path = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join(FILE);
    if std::env::var_os("CASTELLAN_UPDATE_DOCS").is_some() {
        std::fs::write(&path, generated()).unwrap();
    }
    let committed = std::fs::read_to_string(path).unwrap().replace("\r\n", "\n");
    assert!(committed == generated(), "{FILE} is stale; run: {COMMAND}");
}
