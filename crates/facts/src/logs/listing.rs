//! The first command on a host: its clock and zone, its tools, and the files and units that it has.

use castellan_policy::quote;
use indexmap::IndexMap;
use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::query::Query;
use super::stamp;

pub(super) const SYSTEM_LOGS: [&str; 2] = ["/var/log/syslog", "/var/log/messages"];
/// A file is binary if its last 512 bytes hold this many control characters that text has no use for.
const BINARY_BYTES: u32 = 8;

const HOST: &str = concat!(
    r#"date "+now %s %z"; for z in "/usr/share/zoneinfo/${TZ#:}" /etc/localtime; do "#,
    r#"echo "zone $(tail -n 1 "$z" 2>/dev/null | tr -dc " -~")"; done; echo "tz $TZ"; "#,
    r#"echo "shell $(readlink /proc/$PPID/exe)"; echo a | stdbuf -oL sed "s/A/sed gnu/MI" 2>/dev/null;"#,
);
/// The two formats are asked for because systemd before 234 lacks the first.
const JOURNAL: &str = concat!(
    r#"for o in short-iso-precise short-iso; do journalctl -q -n 0 -o $o >/dev/null 2>&1 && echo "format $o"; done; "#,
    r#"journalctl --no-pager -n 1 -o short-iso 2>&1 | sed "s/^[0-9].*/entry/;s/^/journal /";"#,
);
const EACH_UNIT: &str = r#"echo "unit $(journalctl -q -n 1 -u "$u" 2>/dev/null | wc -l) $u""#;
/// A file of no size is not opened: reading /proc/kmsg would wait, and take messages from the logger.
const EACH_PATH: &str = concat!(
    r#"case $p in *[[:cntrl:]]*) echo odd; continue;; esac; printf "path %s\nkind " "$p"; stat -L -c %F -- "$p"; "#,
    r#"for f in "$p" "$p"[-.][0-9]* "${p%.*}"[-._]20[0-9][0-9]*; do case $f in *[[:cntrl:]]*) continue;; esac; "#,
    r#"[ -f "$f" ] && stat -L -c "file $([ -r "$f" ] && { [ -s "$f" ] && tail -c 512 -- "$f"; } | "#,
    r#"tr -dc "\0\2-\6\16-\32" | wc -c),%Y,%s,%n" -- "$f"; done"#,
);

/// One thing to ask a host.
#[derive(Clone, Debug)]
pub(super) enum Question {
    Host,
    Journal,
    Unit(String),
    /// A shell word.
    Path(String),
}

pub(super) fn questions(query: &Query) -> Vec<Question> {
    let mut questions = vec![Question::Host];
    if query.wants_system_log() {
        questions.extend(SYSTEM_LOGS.map(|path| Question::Path(path.to_owned())));
    }
    if query.wants_system_log() || !query.units.is_empty() {
        questions.push(Question::Journal);
    }
    questions.extend(query.units.iter().cloned().map(Question::Unit));
    questions.extend(query.paths.iter().cloned().map(Question::Path));
    questions
}

/// It runs in `sh`, because zsh gives up at a wildcard that matches nothing.
pub(super) fn command(questions: &[Question]) -> String {
    let mut script = String::new();
    let mut units: Vec<&str> = Vec::new();
    let mut paths: Vec<&str> = Vec::new();
    for question in questions {
        match question {
            Question::Host => script += &format!("{HOST}\n"),
            Question::Journal => script += &format!("{JOURNAL}\n"),
            Question::Unit(unit) => units.push(unit),
            Question::Path(word) => paths.push(word),
        }
    }
    if !units.is_empty() {
        script += &format!("for u in {}; do {EACH_UNIT}; done;\n", units.join(" "));
    }
    if !paths.is_empty() {
        script += &format!("for p in {}; do\n{EACH_PATH}; done", paths.join(" "));
    }
    format!(r"LC_ALL=C sh -c {} 2>&1 | tr '\0-\11\13-\37\177' ' '", quote::always(script.trim_end()))
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct File {
    pub path: String,
    /// In seconds since 1970.
    pub modified: i64,
    pub bytes: u64,
    pub is_readable: bool,
    pub is_binary: bool,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Listing {
    pub now: Option<Timestamp>,
    offset: Option<jiff::tz::Offset>,
    /// POSIX rules: of the file that `TZ` names, of /etc/localtime, and `TZ` itself.
    zone_rules: Vec<String>,
    pub is_busybox: bool,
    pub has_gnu_sed: bool,
    pub journal_format: Option<&'static str>,
    pub journal_has_entries: bool,
    /// This user may see only a part of the journal, or none.
    pub journal_is_restricted: bool,
    /// Those of which the journal shows nothing.
    pub silent_units: Vec<String>,
    /// What was asked for, with wildcards expanded, and what `stat` said of it.
    pub paths: IndexMap<String, String>,
    /// Those paths, and whatever may be their rotations.
    pub files: IndexMap<String, File>,
    /// How many names were left out because they cannot be typed.
    pub odd_names: usize,
}

impl Listing {
    pub fn take_in(&mut self, output: &str) {
        let mut path = "";
        for line in output.lines() {
            let (label, value) = line.split_once(' ').unwrap_or((line, ""));
            match label {
                "now" => {
                    let (seconds, offset) = value.split_once(' ').unwrap_or_default();
                    self.now = seconds.parse().ok().and_then(|seconds| Timestamp::from_second(seconds).ok());
                    self.offset = stamp::offset(offset).map(|(offset, _)| offset);
                }
                "zone" => self.zone_rules.push(value.to_owned()),
                "tz" => self.zone_rules.insert(self.zone_rules.len().min(1), value.to_owned()),
                "shell" => self.is_busybox = value.contains("busybox"),
                "sed" => self.has_gnu_sed = true,
                "format" if value == "short-iso-precise" => self.journal_format = Some("short-iso-precise"),
                "format" => self.journal_format = self.journal_format.or(Some("short-iso")),
                "journal" => {
                    self.journal_has_entries |= value == "entry";
                    self.journal_is_restricted |=
                        value.contains("not seeing messages") || value.contains("insufficient permissions");
                }
                "unit" => self.silent_units.extend(value.trim_start().strip_prefix("0 ").map(str::to_owned)),
                "odd" => self.odd_names += 1,
                "path" if value.contains(is_odd) => (path, self.odd_names) = ("", self.odd_names + 1),
                "path" => path = value,
                "kind" if is_path(path) => {
                    let cause = value.rsplit(": ").next().unwrap_or(value);
                    self.paths.insert(path.to_owned(), cause.to_owned());
                }
                "file" => self.files.extend(file(value).map(|file| (file.path.clone(), file))),
                _ => {}
            }
        }
    }

    /// The first rule that agrees with the host's clock.
    pub fn zone_with_rule(&self) -> Option<TimeZone> {
        let now = self.now?;
        let mut zones = self.zone_rules.iter().filter_map(|rule| TimeZone::posix(rule).ok());
        zones.find(|zone| Some(zone.to_offset(now)) == self.offset)
    }

    pub fn present_offset(&self) -> TimeZone {
        self.offset.map_or(TimeZone::UTC, TimeZone::fixed)
    }
}

/// So that no name from a host can be an option, or spoil a command that names other files too.
fn is_path(text: &str) -> bool {
    (text.starts_with('/') || text.starts_with("./")) && !text.contains(is_odd)
}

/// A name with such a character cannot be typed back.
fn is_odd(c: char) -> bool {
    c.is_control() || c == char::REPLACEMENT_CHARACTER
}

fn file(text: &str) -> Option<File> {
    let mut fields = text.splitn(4, ',');
    let odd_bytes: Option<u32> = fields.next()?.trim().parse().ok();
    let modified = Timestamp::from_second(fields.next()?.parse().ok()?).ok()?.as_second();
    let bytes = fields.next()?.parse().ok()?;
    let path = fields.next().filter(|path| is_path(path))?.to_owned();
    let is_binary = odd_bytes.is_some_and(|count| count >= BINARY_BYTES);
    Some(File { path, modified, bytes, is_readable: odd_bytes.is_some(), is_binary })
}
