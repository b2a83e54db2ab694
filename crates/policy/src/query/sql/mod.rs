//! SQL as a command-line client receives it: statements mixed with the client's own commands.

mod client;
mod implicit;
mod lexer;
mod statement;
#[cfg(test)]
mod tests;
mod vocabulary;

use self::lexer::{Backslash, Piece};
use super::{MAX_QUERY_BYTES, too_long, verdict};
use crate::{Risk, Verdict};

#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::EnumString)]
#[strum(serialize_all = "lowercase")]
pub(crate) enum Dialect {
    MySql,
    Postgres,
    Hana,
    Oracle,
    Sqlite,
    /// Any other client. Syntax on which vendors disagree is not READ.
    #[strum(serialize = "sql")]
    Generic,
}

const READ_HINT: &str = "SELECT, SHOW, DESCRIBE and EXPLAIN with built-in functions are READ";

/// The verdict for each statement or client command in `text`.
pub(crate) fn sql(text: &str, dialect: Dialect) -> Vec<Verdict> {
    if text.len() > MAX_QUERY_BYTES {
        return vec![too_long("sql.too-long")];
    }
    let mut literal = judge(text, dialect, Backslash::Literal);
    if matches!(dialect, Dialect::Sqlite | Dialect::Generic) {
        literal.extend(implicit::quoted_pragma_table(text));
    }
    // A server setting that we cannot see decides whether `\'` ends a string, so both readings must be harmless.
    let setting_matters = matches!(dialect, Dialect::MySql | Dialect::Postgres | Dialect::Generic);
    if setting_matters && text.contains('\\') {
        [judge(text, dialect, Backslash::Escapes), literal].concat()
    } else {
        literal
    }
}

fn judge(text: &str, dialect: Dialect, backslash: Backslash) -> Vec<Verdict> {
    let judge_piece = |piece| match piece {
        Piece::Statement(tokens) => statement::judge(&tokens, dialect),
        Piece::Client(line) => client::judge(line, dialect),
        Piece::Doubt(why) => unknown("sql.opaque", why),
    };
    let found: Vec<Verdict> = lexer::split(text, dialect, backslash).into_iter().map(judge_piece).collect();
    if found.is_empty() { vec![unknown("sql.empty", "there is no statement to judge")] } else { found }
}

fn unknown(rule_id: &str, reason: impl Into<String>) -> Verdict {
    verdict(Risk::Unknown, rule_id, reason).hinted(READ_HINT)
}
