//! Judges a line that is typed into a running program.

use crate::gate::{Gate, Refusal};
use crate::risk::verdict;
use crate::{Risk, Verdict};

const SQL_CLIENTS: [&str; 4] = ["psql", "mysql", "mariadb", "sqlite3"];
const REDIS_CLIENT: &str = "redis-cli";
const DOCUMENT_END: &str = "CASTELLAN_INPUT";
const SENDING_AGAIN: [&str; 4] = ["g", "G", "watch", "crosstabview"];
const LEAVING: [&str; 5] = ["quit", "exit", "\\q", ".quit", ".exit"];

impl Gate {
    /// `program` is the job's command. A database client's line is judged as if it were that command's whole input.
    ///
    /// After an UNKNOWN line nobody knows what the program makes of the next, so with `is_in_doubt` none is less.
    pub fn judge_input(&self, program: &str, line: &str, is_in_doubt: bool) -> Result<Verdict, Refusal> {
        if crate::redact::holds_mask(line) {
            return Err(Refusal::WritesMask);
        }
        let runs = |name: &str| program.split_whitespace().any(|word| word.rsplit('/').next() == Some(name));
        let is_sql = SQL_CLIENTS.into_iter().any(runs);
        let is_one_command = !program.trim().contains([';', '&', '|', '\n', '#', '<', '(', '`']);
        let line = line.trim();
        if !is_one_command || !(is_sql || runs(REDIS_CLIENT)) || line == DOCUMENT_END {
            return Ok(unknown_input());
        }
        if !is_in_doubt && (line.is_empty() || LEAVING.contains(&line.trim_end_matches(';').to_lowercase().as_str())) {
            return Ok(verdict(Risk::Read, "input.leave", "runs nothing"));
        }
        let findings =
            self.classifier.examine(&format!("{} <<'{DOCUMENT_END}'\n{line}\n{DOCUMENT_END}", program.trim()));
        let is_whole = !is_sql
            || is_one_client_command(line)
            || (ends_statement(line) && !line.contains("--") && !line.contains('#'));
        Ok(match findings.parts.iter().any(|part| part.risk == Risk::Unknown) {
            _ if findings.verdict.risk == Risk::Dangerous => findings.verdict,
            true => unknown(&findings.reason()),
            false if is_in_doubt => unknown("it follows a line whose effect is not known"),
            false if !is_whole => unknown("the statement does not end with `;`, so a later line could add to it"),
            false => findings.verdict,
        })
    }
}

fn unknown(reason: &str) -> Verdict {
    verdict(Risk::Unknown, "input.unknown", reason)
}

pub(crate) fn unknown_input() -> Verdict {
    unknown("what this program does with its input is not known")
}

/// Such as `\dt` or `.tables`. Those that send the previous statement again do not count.
fn is_one_client_command(line: &str) -> bool {
    match line.strip_prefix('\\') {
        Some(rest) => !rest.contains('\\') && !SENDING_AGAIN.iter().any(|name| rest.starts_with(name)),
        None => line.starts_with('.'),
    }
}

/// mysql's `\G` ends a statement too.
fn ends_statement(line: &str) -> bool {
    line.ends_with(';') || line.ends_with("\\G")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_is_judged_in_its_clients_language() {
        for (program, line, risk) in [
            ("redis-cli -p 6380", "GET cart:7", Risk::Read),
            ("redis-cli", "SET cart:7 x", Risk::Modify),
            ("redis-cli", "FLUSHALL", Risk::Dangerous),
            ("redis-cli", "quit", Risk::Read),
            ("psql shop", "select count(*) from orders;", Risk::Read),
            ("psql shop", "\\dt", Risk::Read),
            ("psql shop", "\\! id", Risk::Unknown),
            ("psql shop", "\\g", Risk::Unknown),
            ("psql shop", "\\x \\watch 1", Risk::Unknown),
            ("psql shop", "select * from orders", Risk::Unknown),
            ("psql shop", "select 1 -- ;", Risk::Unknown),
            ("psql shop", "select ';", Risk::Unknown),
            ("sudo -u postgres psql", "select 1;", Risk::PrivilegedRead),
            ("mysql shop", "update orders set paid = 1 where id = 7;", Risk::Modify),
            ("sqlite3 shop.db", "drop table orders;", Risk::Dangerous),
            ("apt-get remove nginx", "y", Risk::Unknown),
            ("bash", "ls", Risk::Unknown),
            ("./ask; psql", "select 1;", Risk::Unknown),
        ] {
            assert_eq!(Gate::default().judge_input(program, line, false).unwrap().risk, risk, "{program}: {line}");
        }
    }

    #[test]
    fn after_an_unknown_line_no_line_is_a_read() {
        for line in ["select 1;", "", "quit"] {
            assert_eq!(Gate::default().judge_input("psql", line, true).unwrap().risk, Risk::Unknown, "{line}");
        }
    }
}
