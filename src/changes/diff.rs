//! The diff that a step on a file is shown with.

use std::collections::HashSet;
use std::sync::Arc;

use castellan_policy::files::State;
use castellan_policy::redact::Redactor;
use castellan_system::blocking;
use encoding_rs::Encoding;

use super::Caller;
use super::record::Action;
use super::step::PlannedStep;

/// Adds the diff, if both sides are at hand and are text.
pub(super) async fn add_diff(caller: &Caller, step: &mut PlannedStep, encoding: &'static Encoding) {
    let Action::File(file) = &step.record.action else { return };
    let side =
        |state: &State, bytes: Option<Arc<[u8]>>| if *state == State::Absent { Some(Arc::default()) } else { bytes };
    let new = step.bytes.new.in_memory();
    let (Some(old), Some(new)) = (side(&file.before, step.bytes.old.clone()), side(&file.after, new)) else { return };
    let (redactor, size) = (caller.conversation.settings().redactor.clone(), old.len() + new.len());
    let is_the_models = step.record.undoes.is_none() && !step.bytes.is_copy;
    let compare = move || {
        (
            castellan_edits::diff(&old, &new, encoding, &redactor),
            is_the_models && masks_shell_syntax(&old, &new, &redactor),
        )
    };
    let (diff, hides_syntax) = blocking::run_if_large(size, move |_| compare()).await;
    if let Some(file) = step.shown_file() {
        let warning = "WARNING: a new masked value holds shell syntax, which runs if the file is a script";
        file.details.extend(hides_syntax.then(|| warning.to_owned()));
        file.diff = diff.map(Arc::from);
    }
}

/// Whether the diff hides something in a new line with which a shell could start another command.
fn masks_shell_syntax(old: &[u8], new: &[u8], redactor: &Redactor) -> bool {
    let (old, new) = (String::from_utf8_lossy(old), String::from_utf8_lossy(new));
    let known: HashSet<&str> = old.lines().collect();
    let added = new.lines().filter(|line| !known.contains(line)).collect::<Vec<_>>().join("\n");
    let syntax = |text: &str| text.matches([';', '&', '|', '`', '<', '>', '(']).count();
    syntax(&redactor.redact_output(&added)) < syntax(&added)
}
