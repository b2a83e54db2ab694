//! The commands that read and follow one host's logs. Each names its files in full, for the classifier to see.
//!
//! They are written with a line feed wherever a space would do as well. [`typed`] picks one or the other.

use castellan_policy::quote;
use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::filter;
use super::listing::File;
use super::query::Query;
use super::rotation::decompressor;
use super::sources::{END_BYTES, Origin, Source};
use super::stamp::Clock;

/// The longest line that every shell but BusyBox's takes.
pub(super) const LINE_BYTES: usize = 4_000;
pub(super) const BUSYBOX_LINE_BYTES: usize = 1_000;
/// What one log, one host and all hosts together may print. The worker passes on 4 MiB of a command.
const MAX_LOG_BYTES: usize = 1 << 20;
const MAX_HOST_BYTES: usize = 3 << 20;
const MAX_FLEET_BYTES: usize = 128 << 20;
/// When nothing is searched for, so many of the journal's last entries are read.
pub(super) const END_RECORDS: usize = 2 * filter::MAX_ENTRIES;

/// One file of a log, or all that the journal has of it.
#[derive(Clone, Debug)]
pub(super) struct Part {
    pub log: usize,
    pub file: Option<File>,
}

/// What the listing found out about a host, and what is wanted from it.
#[derive(Clone, Debug)]
pub(super) struct Plan {
    pub sources: Vec<Source>,
    pub zone: TimeZone,
    /// By the host's clock. When following, the journal is read up to this second and followed from it.
    pub listed_at: Timestamp,
    pub journal_format: &'static str,
    pub has_gnu_sed: bool,
}

impl Plan {
    pub fn parts(&self, query: &Query) -> Vec<Part> {
        let mut parts = Vec::new();
        for (log, source) in self.sources.iter().enumerate() {
            match &source.origin {
                Origin::Journal { .. } if query.follow && query.since.is_none() => {}
                Origin::Journal { .. } => parts.push(Part { log, file: None }),
                Origin::Files { files, .. } => {
                    parts.extend(files.iter().map(|file| Part { log, file: Some(file.clone()) }));
                }
            }
        }
        parts
    }

    /// For the parts of one log.
    pub fn clock(&self, parts: &[Part]) -> Clock {
        let modified = parts.iter().filter_map(|part| Some(part.file.as_ref()?.modified)).max();
        let written = modified.and_then(|second| Timestamp::from_second(second).ok()).unwrap_or(self.listed_at);
        Clock { zone: self.zone.clone(), written, previous: None }
    }

    pub fn read(&self, query: &Query, parts: &[Part]) -> String {
        let host_bytes = MAX_HOST_BYTES.min(MAX_FLEET_BYTES / query.host_count.max(1));
        let program = filter::reader(query, &self.zone, MAX_LOG_BYTES.min(host_bytes / self.sources.len().max(1)));
        let mut command = format!("(export LC_ALL=C{};\np='{program}'", filter::pattern_variable(query));
        for parts in parts.chunk_by(|a, b| a.log == b.log) {
            // `echo` ends a last line that lacks its line feed.
            let mut printers = Vec::from_iter(parts.iter().map(|part| self.printer(query, part))).join("; echo;\n");
            if parts.len() > 1 {
                printers = format!("{{ {printers}; }}");
            }
            let (year, month) = self.clock(parts).last_month();
            let options = format!("-v n={} -v y={year} -v m={month}", parts[0].log);
            command += &format!(";\n{printers} |\n{} | awk {options} \"$p\"", filter::CLEAN);
        }
        command + ") 2>&1"
    }

    fn printer(&self, query: &Query, part: &Part) -> String {
        let source = &self.sources[part.log];
        let Some(file) = &part.file else {
            let bound = |name: &str, time: Option<Timestamp>, margin: i64| {
                time.map_or_else(String::new, |time| format!(" --{name} @{}", (time.as_second() + margin).max(0)))
            };
            let until = if query.follow { Some(self.listed_at) } else { query.until };
            let end = if query.wants_end_only() { format!(" -n {END_RECORDS}") } else { String::new() };
            let range = bound("since", query.since, 0) + &bound("until", until, i64::from(!query.follow));
            return self.journalctl(&source.origin) + &range + &end;
        };
        let path = quote::if_needed(&file.path);
        match decompressor(&file.path) {
            Some(decompressor) => format!("{decompressor} {path}"),
            // Following starts at this byte.
            None if query.follow && file.path == source.name => format!("head -c {} {path}", file.bytes),
            None if query.wants_end_only() && file.bytes > END_BYTES => {
                format!("tail -c {END_BYTES} {path} | tail -n +2")
            }
            None => format!("cat {path}"),
        }
    }

    fn journalctl(&self, origin: &Origin) -> String {
        let unit = match origin {
            Origin::Journal { unit: Some(unit) } => format!(" -u {unit}"),
            _ => String::new(),
        };
        format!("journalctl -qa -o {}{unit}", self.journal_format)
    }

    /// The logs are stages of one pipeline, because a job in the background would not get the Ctrl+C.
    /// They all write to `cat`, by way of standard error, and its pipe keeps their lines whole.
    /// It runs in `sh`, because an interactive ksh puts the last log into a process group that misses the Ctrl+C.
    pub fn follow(&self, query: &Query, logs: &[usize]) -> String {
        let stages = logs.iter().map(|log| {
            let source = &self.sources[*log];
            let printer = match &source.origin {
                Origin::Files { follow_from, .. } => {
                    // Unbuffered, GNU tail writes a complaint in pieces, and another log's line can land inside it.
                    let tail = if self.has_gnu_sed { "stdbuf -eL tail" } else { "tail" };
                    format!(
                        "{tail} -c +{} -F {}",
                        follow_from.unwrap_or(0).saturating_add(1),
                        quote::if_needed(&source.name)
                    )
                }
                journal => format!("{} -f --no-tail --since @{}", self.journalctl(journal), self.listed_at.as_second()),
            };
            match self.has_gnu_sed {
                true => format!(r#"{{ {printer} | stdbuf -oL sed -E -e "$p" -e 's/^/{log}/Mg' >&2; }}"#),
                false => format!(r#"{{ {printer} | awk -v n={log} "$p" >&2; }}"#),
            }
        });
        let (variable, program) = match self.has_gnu_sed {
            true => (String::new(), filter::sed_follower(query.pattern.as_ref())),
            false => (filter::pattern_variable(query), filter::awk_follower(query.pattern.as_ref())),
        };
        let stages = Vec::from_iter(stages).join(" |\n");
        let script = format!("export LC_ALL=C{variable};\np={};\n{{ {stages}; }} 2>&1 | cat", quote::always(&program));
        format!("sh -c {}", quote::always(&script))
    }
}

/// The command on one line, or on several if it is longer than `line_bytes`.
pub(super) fn typed(command: &str, line_bytes: usize) -> String {
    let mut lines: Vec<String> = Vec::new();
    for piece in command.lines().map(str::trim_start) {
        match lines.last_mut() {
            Some(line) if line.len() + piece.len() < line_bytes => *line += &format!(" {piece}"),
            _ => lines.push(piece.to_owned()),
        }
    }
    lines.join("\n")
}

/// How many of the first `items` fit into one command. One that is too long alone is left for the shell to refuse.
pub(super) fn fitting<T>(items: &[T], line_bytes: usize, command: impl Fn(&[T]) -> String) -> usize {
    let fits = |count: &usize| {
        let typed = typed(&command(&items[..*count]), line_bytes);
        typed.len() <= LINE_BYTES && typed.lines().all(|line| line.len() <= line_bytes)
    };
    (2..=items.len()).take_while(fits).last().unwrap_or(items.len().min(1))
}
