//! A line that Castellan itself composes. Only this crate can make one, so the set of them is closed.

use crate::Verdict;
use crate::files::octal;

/// It passes the gate like a command, and is shown and recorded by its description.
#[derive(Clone)]
pub struct OwnLine {
    /// Either `; ` or a line break may stand between two of them.
    pub(crate) statements: Vec<String>,
    pub(crate) description: String,
    /// The audit's name for it.
    pub(crate) operation: &'static str,
    /// The caller's paths and commands in it.
    pub(crate) paths: Vec<String>,
    pub(crate) commands: Vec<String>,
    /// It takes in everything under its paths.
    pub(crate) takes_folders: bool,
    pub(crate) leave: Leave,
    /// What it prints goes to Castellan alone, unmasked.
    pub(crate) has_private_output: bool,
}

/// What lets a line run.
#[derive(Debug, Clone)]
pub(crate) enum Leave {
    /// Whatever would let `cat` read its paths.
    AsRead,
    /// The mandate of a change that names its host, paths and commands.
    Mandate(Verdict),
    /// It only looks at or removes what Castellan has itself put on the host.
    NoneNeeded(Verdict),
    /// The permission mode, as for a command with this verdict.
    Ruled(Verdict),
}

impl OwnLine {
    pub(crate) fn new(operation: &'static str, description: String, statements: Vec<String>, leave: Leave) -> Self {
        let (paths, commands) = (Vec::new(), Vec::new());
        Self {
            statements,
            description,
            operation,
            paths,
            commands,
            takes_folders: false,
            leave,
            has_private_output: true,
        }
    }

    pub(crate) fn about(self, path: &str) -> Self {
        Self { paths: vec![path.to_owned()], ..self }
    }

    pub fn operation(&self) -> &'static str {
        self.operation
    }

    pub fn has_private_output(&self) -> bool {
        self.has_private_output
    }

    /// For a shell whose editor takes only ASCII. All other text stands in single quotes, and the shell is to make the
    /// bytes that `encode` gives for it.
    pub fn in_ascii(&self, encode: impl Fn(&str) -> Vec<u8>) -> Self {
        let spell = |statement: &String| {
            let runs = statement
                .as_bytes()
                .chunk_by(|one, next| one.is_ascii() == next.is_ascii())
                .map(String::from_utf8_lossy);
            runs.map(
                |run| if run.is_ascii() { run } else { format!(r#"'"$(printf '{}')"'"#, octal(&encode(&run))).into() },
            )
            .collect()
        };
        Self { statements: self.statements.iter().map(spell).collect(), ..self.clone() }
    }

    /// In as few lines as possible, since a bastion costs two round trips for each.
    pub fn typed(&self, max_line_bytes: usize) -> String {
        let (mut text, mut line_start) = (String::new(), 0);
        for statement in &self.statements {
            if text.is_empty() {
                // With the word `castellan`, this space keeps the line out of the shell's history.
                text.push(' ');
            } else if text.len() - line_start + "; ".len() + statement.len() > max_line_bytes {
                text.push('\n');
                line_start = text.len();
            } else {
                text.push_str("; ");
            }
            text.push_str(statement);
        }
        text
    }
}

/// The statements may hold a file's content.
impl std::fmt::Debug for OwnLine {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("OwnLine").field(&self.operation).finish()
    }
}

/// Runs the lines of `script`, which hold no single quote, in a shell of their own. `arguments` are quoted already.
pub(crate) fn in_sh(script: &str, arguments: &[&str]) -> Vec<String> {
    let statements =
        ["export LC_ALL=C"].into_iter().chain(script.lines().map(str::trim)).filter(|line| !line.is_empty());
    let closing: String = arguments.iter().map(|argument| format!(" {argument}")).collect();
    enclosed("sh -c '", statements.map(str::to_owned).collect(), &format!("' castellan{closing}"))
}

/// `source` prints the standard input of `sink`. It runs in the outer shell, so no process has the text as an argument.
pub(crate) fn piped(source: Vec<String>, sink: Vec<String>) -> Vec<String> {
    let source = if source.is_empty() { vec![":".to_owned()] } else { source };
    enclosed("{ ", source, "").into_iter().chain(enclosed("} | ", sink, "")).collect()
}

fn enclosed(opening: &str, mut statements: Vec<String>, closing: &str) -> Vec<String> {
    statements.first_mut().into_iter().for_each(|first| first.insert_str(0, opening));
    statements.last_mut().into_iter().for_each(|last| last.push_str(closing));
    statements
}
