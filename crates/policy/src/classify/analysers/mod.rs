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

/// Raises the judge's verdict, and says what is known about the command's output.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Analyser(pub(super) fn(&mut Judge, &Call, &Stream) -> Stream);

pub(crate) fn analyser(name: &str) -> Option<Analyser> {
    Some(Analyser(match name {
        "awk" => awk::awk,
        "sed" => sed::sed,
        "find" => find::find,
        "xargs" => find::xargs,
        "delete" => find::delete,
        "handshake" => handshake::handshake,
        "rman" => rman::rman,
        "runuser" => runuser::runuser,
        "build" => build,
        "cd" => builtins::cd,
        "command" => builtins::command,
        "echo" => builtins::echo,
        "eval" => builtins::eval,
        "export" => builtins::export,
        "filter" => builtins::filter,
        "kill" => builtins::kill,
        "printf" => builtins::printf,
        "read" => builtins::read,
        "source" => builtins::source,
        "test" => builtins::test,
        "tr" => builtins::tr,
        _ => return None,
    }))
}

/// A build runs the scripts of whatever directory it is in.
fn build(judge: &mut Judge, _: &Call, _: &Stream) -> Stream {
    judge.runs_code(Code::File(&Arg::default()));
    Stream::Unknown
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
