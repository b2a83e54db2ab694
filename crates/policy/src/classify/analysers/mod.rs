//! Programs whose arguments are a language of their own, selected by `analyse NAME` in the rules.

mod awk;
mod builtins;
mod find;
mod handshake;
mod rman;
mod runuser;
mod sed;

use super::arg::Arg;
use super::call::Call;
use super::downloads::Code;
use super::line::{Judge, Stream};
use super::verdict;
use crate::Risk;

#[derive(Debug, Clone, Copy)]
pub(crate) enum Analyser {
    /// Raises the judge's verdict.
    Judges(fn(&mut Judge, &Call, &Stream)),
    /// May do the same, and says what is known about the command's output.
    Describes(fn(&mut Judge, &Call, &Stream) -> Stream),
}

pub(crate) fn analyser(name: &str) -> Option<Analyser> {
    Some(match name {
        "awk" => Analyser::Judges(awk::awk),
        "sed" => Analyser::Judges(sed::sed),
        "find" => Analyser::Describes(find::find),
        "xargs" => Analyser::Judges(find::xargs),
        "delete" => Analyser::Judges(find::delete),
        "handshake" => Analyser::Judges(handshake::handshake),
        "rman" => Analyser::Judges(rman::rman),
        "runuser" => Analyser::Describes(runuser::runuser),
        "build" => Analyser::Judges(build),
        "cd" => Analyser::Judges(builtins::cd),
        "command" => Analyser::Judges(builtins::command),
        "echo" => Analyser::Describes(builtins::echo),
        "eval" => Analyser::Judges(builtins::eval),
        "export" => Analyser::Judges(builtins::export),
        "filter" => Analyser::Describes(builtins::filter),
        "kill" => Analyser::Judges(builtins::kill),
        "printf" => Analyser::Judges(builtins::printf),
        "read" => Analyser::Judges(builtins::read),
        "source" => Analyser::Judges(builtins::source),
        "test" => Analyser::Judges(builtins::test),
        "tr" => Analyser::Describes(builtins::tr),
        _ => return None,
    })
}

/// A build runs the scripts of whatever directory it is in.
fn build(judge: &mut Judge, _: &Call, _: &Stream) {
    judge.runs_code(Code::File(&Arg::default()));
}

impl Judge<'_> {
    fn report(&mut self, call: &Call, risk: Risk, reason: &str, hint: &str) {
        let id = match risk {
            Risk::Dangerous => "dangerous.pattern".to_owned(),
            Risk::Modify => "mutation.verb".to_owned(),
            _ => format!("{}.unknown", call.tool),
        };
        self.own.raise(verdict(risk, id, format!("{}: {reason}", call.tool)).hinted(hint));
    }
}
