//! The closed set of lines that start, read and stop a detached job.
//!
//! Such a job has a private folder on its host, which holds `command`, `output`, `pid` and at last `exit`.

use crate::risk::verdict;
use crate::{Risk, Verdict};

const PREFIX: &str = "det_";
const DIGITS: usize = 16;
/// One read fetches this much of the end of what it asks for.
pub const MAX_READ_BYTES: u64 = 4_000_000;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct DetachedJob(String);

/// What can be done to a job once it has started.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Query {
    /// Prints what [`Status::read`] reads.
    Status,
    /// Prints the output's lines after the first so many, up to the second number if there is one.
    Lines(u64, Option<u64>),
    /// Ends its processes if they are still ours, and prints the status.
    Stop,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Status {
    /// With its finished lines of output so far.
    Running(u64),
    Exited(i32),
    /// Its process is gone and has left no exit status, as after a reboot or a `kill -9`.
    Lost,
    /// Its folder is gone.
    Missing,
}

impl DetachedJob {
    pub fn new(random: u64) -> Self {
        Self(format!("{PREFIX}{random:0DIGITS$x}"))
    }

    /// `None` unless `id` has the form of one.
    pub fn with_id(id: &str) -> Option<Self> {
        let digits = id.strip_prefix(PREFIX)?;
        (digits.len() == DIGITS && digits.bytes().all(|byte| byte.is_ascii_hexdigit())).then(|| Self(id.to_owned()))
    }

    pub fn id(&self) -> &str {
        &self.0
    }

    pub fn folder(&self) -> String {
        format!("/var/tmp/castellan-{}", self.0)
    }

    /// The command stays readable, line by line, so that a bastion's filter sees it. `mkdir` fails if anything has the
    /// folder's name already, so no job starts twice.
    pub(crate) fn start(&self, command: &str) -> String {
        let (folder, end) = (self.folder(), &self.0);
        let run = r#"{ trap : TERM; "$1" "$0/command" >"$0/output" 2>&1; echo $? >"$0/ended"; mv "$0/ended" "$0/exit"; } 2>/dev/null & echo $$ $! >"$0/pid""#;
        format!(
            "(mkdir -m 700 {folder} && cat >{folder}/command && setsid sh -c '{run}' {folder} \"${{BASH:-${{ZSH_NAME:-sh}}}}\" \
             </dev/null >/dev/null && test -s {folder}/pid) <<'{end}'\n{}\n{end}",
            command.trim_matches('\n')
        )
    }

    /// A process counts as ours only while its arguments name the folder, since its number may have been given to another.
    pub(crate) fn line(&self, query: Query) -> String {
        let folder = self.folder();
        let is_ours = format!("read -r _g _p <{folder}/pid && grep -qsF {folder} /proc/$_p/cmdline");
        let status = format!(
            "if ! test -O {folder} || ! test -s {folder}/pid; then echo missing; elif {is_ours}; \
             then echo running $(cat {folder}/output 2>/dev/null | wc -l); else echo ended $(cat {folder}/exit 2>/dev/null); fi"
        );
        let signal = |name: &str, tenths: u8| {
            format!(
                "if test -O {folder} && {is_ours}; then kill -s {name} -- -$_g; pkill -{name} -s $_g; _n=0; \
                 while test $_n -lt {tenths} && {is_ours}; do sleep 0.1; _n=$((_n+1)); done; fi 2>/dev/null"
            )
        };
        match query {
            Query::Status => format!("({status})"),
            Query::Lines(after, last) => {
                let last = last.map_or("$".to_owned(), |last| last.to_string());
                format!("sed -n '{},{last}p' {folder}/output | tail -c {MAX_READ_BYTES}", after.saturating_add(1))
            }
            Query::Stop => format!("({}\n{}\n{status})", signal("TERM", 50), signal("KILL", 20)),
        }
    }
}

impl Query {
    pub(crate) fn verdict(self) -> Verdict {
        match self {
            Self::Stop => verdict(Risk::Modify, "detached.stop", "ends a job that Castellan started"),
            Self::Status | Self::Lines(..) => {
                verdict(Risk::Read, "detached.read", "reads a job that Castellan started")
            }
        }
    }
}

impl Status {
    pub fn read(output: &str) -> Option<Self> {
        match output.lines().last()?.split_whitespace().collect::<Vec<_>>()[..] {
            ["running", lines] => lines.parse().ok().map(Self::Running),
            ["ended", status] => status.parse().ok().map(Self::Exited),
            ["ended"] => Some(Self::Lost),
            ["missing"] => Some(Self::Missing),
            _ => None,
        }
    }
}
