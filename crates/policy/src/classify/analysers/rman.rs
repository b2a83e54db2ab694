//! Oracle's Recovery Manager, judged by the first word of each command on its input.

use crate::Risk;
use crate::classify::call::Call;
use crate::classify::line::{Judge, Stream};

const HINT: &str = "LIST, REPORT and SHOW in a here-document only read";

pub(super) fn rman(judge: &mut Judge, call: &Call, input: &Stream) {
    let Stream::Text(script) = input else {
        judge.report(call, Risk::Unknown, "takes commands that cannot be checked", HINT);
        return;
    };
    if script.literal().is_none() || script.text.contains(['@', '&', '#']) {
        judge.report(call, Risk::Unknown, "takes commands that cannot be checked", HINT);
    }
    for command in script.text.to_ascii_lowercase().split([';', '\n', '{', '}']) {
        let (risk, reason) = match command.split_whitespace().next() {
            None | Some("list" | "report" | "show" | "exit" | "quit") => continue,
            Some("delete" | "drop" | "restore" | "shutdown") => {
                (Risk::Dangerous, "deletes backups, or overwrites or stops the database")
            }
            Some("backup" | "crosscheck" | "configure" | "catalog" | "recover") => {
                (Risk::Modify, "changes backups or the database")
            }
            Some(_) => (Risk::Unknown, "has a command not known to only read"),
        };
        judge.report(call, risk, reason, HINT);
    }
}
