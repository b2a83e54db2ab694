//! Taking one file from one state to another, so that it is wholly old or wholly new whatever happens meanwhile.
//!
//! The draft is `NAME.part` while it is written, `NAME` once it is sealed, and `NAME.move` while it is committed. A
//! commit that arrives late does nothing once the draft has been discarded, so the file's state is then final.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use super::inspect::Answer;
use super::staging::{Staging, folder_name, folder_word, is_plain};
use super::words::{printed, word};
use super::{Attributes, Piece, State, WRITE, step_verdict, write_verdict};
use crate::own_line::{Leave, OwnLine, in_sh, piped};
use crate::{Risk, quote};

const NEW_FILE_MODE: u32 = 0o644;
const MAX_EXTENSION_BYTES: usize = 16;

/// `$3` is the target of a link that is to be made, and `$4` and `$5` are an ACL and a label.
const PRELUDE: &str = r#"
    f=$1 d=$2 p=$2.part m=$2.move
    no() { for x in "$p" "$d" "$m"; do unlink "$x" 2>/dev/null; done; echo @refused $1; exit 1; }"#;
/// BusyBox has no `--attributes-only`.
const INHERIT: &str = r#"chown -h $(stat -c %u:%g "$f") "$p" && { cp --attributes-only --preserve=all "$f" "$p" || getfacl -cp "$f" | setfacl -M - "$p"; :; } 2>/dev/null && chmod $(stat -c %a "$f") "$p" && touch "$p""#;

#[derive(Debug, Clone)]
pub struct FileWrite {
    /// Absolute, with no link among its folders.
    pub path: String,
    /// Tells its draft and its transfer folder from every other.
    pub tag: String,
    /// It is touched only in one of these states, or in any if there is none.
    pub from: Vec<State>,
    pub to: State,
    pub attributes: Attributes,
    /// A file that is moved there would lose its owner or its other names, or the folder takes none.
    pub in_place: bool,
    pub drafts_beside: bool,
    /// How many of the folders above it the change makes. They go again with the file.
    pub new_folders: usize,
    /// It removes a file that Castellan has made.
    pub removes_own: bool,
}

/// Where a draft's bytes come from.
#[derive(Clone, Copy)]
pub enum Data<'a> {
    None,
    /// Typed readably. The flag is whether the shell takes UTF-8.
    Pieces(&'a [Piece], bool),
    /// Typed in base64, which is only for a route without a bastion.
    Encoded(&'a [u8]),
    Staged(&'a Staging),
}

/// What a line does besides adding its data to the draft.
#[derive(Debug, Clone, Copy)]
pub struct Stages {
    pub begins: bool,
    pub seals: bool,
}

/// Why a line gave up, with what the host's programs said.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Refused {
    /// The file is in none of the states in which it may be touched.
    Changed,
    /// The draft does not have the expected content.
    Damaged(String),
    Failed(String),
    /// Writing in place failed half-way.
    Torn(String),
}

impl Refused {
    pub fn read(output: &str) -> Self {
        let answer = Answer::of(output);
        match answer.words("refused") {
            ["changed"] => Self::Changed,
            ["damaged"] => Self::Damaged(answer.complaint()),
            ["torn"] => Self::Torn(answer.complaint()),
            _ => Self::Failed(answer.complaint()),
        }
    }
}

/// A validator's command for the file at `path`. `None` if the path could end a quote that surrounds `%s`.
pub fn with_path(template: &str, path: &str) -> Option<String> {
    let (template, word) = (template.replace("'%s'", "%s").replace("\"%s\"", "%s"), word(path));
    (word == path || !template.contains(['\'', '"', '`', '\\', '#', '<'])).then(|| template.replace("%s", &word))
}

impl FileWrite {
    /// It is hidden from patterns such as `*.conf`, and keeps the extension, by which some validators go.
    pub fn draft(&self) -> String {
        let (folder, name) = self.path.rsplit_once('/').unwrap_or_default();
        let is_usual =
            |extension: &&str| extension.len() <= MAX_EXTENSION_BYTES && extension.chars().all(|c| is_plain(&c));
        let extension = name.rsplit_once('.').map(|(_, extension)| extension).filter(is_usual);
        let folder = if self.drafts_beside { folder } else { "/var/tmp" };
        format!("{folder}/.{}{}", folder_name(&self.tag), extension.map(|text| format!(".{text}")).unwrap_or_default())
    }

    /// The draft while it is written.
    pub fn unsealed_draft(&self) -> String {
        self.draft() + ".part"
    }

    pub fn write_draft(&self, data: Data<'_>, Stages { begins, seals }: Stages) -> OwnLine {
        let mut script = vec![r#"trap "no failed" HUP INT PIPE TERM"#.to_owned()];
        if begins && self.to != State::Absent {
            script.push(r#"test -d "${f%/*}/" || (umask 022; mkdir -p "${f%/*}") || no failed"#.to_owned());
        }
        script.push(match (&self.to, begins) {
            (State::Link(_), _) => r#"ln -s -- "$3" "$p" || no failed"#.to_owned(),
            (_, true) => r#"umask 077; unlink "$p" 2>/dev/null; set -C; cat >"$p" || no failed"#.to_owned(),
            (_, false) => r#"test -f "$p" && cat >>"$p" || no failed"#.to_owned(),
        });
        script.extend(seals.then(|| self.sealing()));
        let source = match data {
            Data::None => Vec::new(),
            Data::Pieces(pieces, takes_unicode) => {
                pieces.iter().flat_map(|one| self.print(one, takes_unicode)).collect()
            }
            Data::Encoded(bytes) => vec![format!("echo {} | base64 -d", STANDARD.encode(bytes))],
            Data::Staged(staging) => staging.hand_over(),
        };
        self.line(format!("write a draft of {}", self.path), piped(source, self.run(&script.join("\n"))))
    }

    fn print(&self, piece: &Piece, takes_unicode: bool) -> Vec<String> {
        match piece {
            Piece::Insert(bytes) => printed(bytes, takes_unicode),
            Piece::Keep(range) => vec![format!("head -c {} {} | tail -c {}", range.end, word(&self.path), range.len())],
        }
    }

    fn sealing(&self) -> String {
        let mut script = Vec::new();
        let Attributes { mode, owner, acl, label } = &self.attributes;
        if let State::File(content) = &self.to {
            let (digest, guard) = (content.digest, self.guard());
            script.push(format!(
                r#"test "$(sha256sum <"$p")" = "{digest}  -" || {{ {guard} || no changed; no damaged; }}"#
            ));
        }
        if let (State::File(content), false) = (&self.to, self.in_place) {
            let otherwise = format!(r#"chmod {NEW_FILE_MODE:o} "$p""#);
            script.push(format!(
                r#"if test -f "$f" && ! test -L "$f"; then {INHERIT}; else {otherwise}; fi || no failed"#
            ));
            script.push(format!(r#"test $(stat -c %s "$p") = {} || no damaged"#, content.size));
        }
        if self.to != State::Absent && !self.in_place {
            script.extend(owner.map(|(user, group)| format!(r#"chown -h {user}:{group} "$p" || no failed"#)));
        }
        if let (State::File(_), false) = (&self.to, self.in_place) {
            script.extend(acl.as_ref().map(|_| r#"setfacl --set "$4" "$p" || no failed"#.to_owned()));
            script.extend(label.as_ref().map(|_| r#"chcon "$5" "$p""#.to_owned()));
            script.extend(mode.map(|mode| format!(r#"chmod {mode:o} "$p" || no failed"#)));
            script.push(r#"sync -d "$p" 2>/dev/null"#.to_owned());
        }
        script.push(r#"mv -f "$p" "$d" || no failed"#.to_owned());
        script.join("\n")
    }

    /// Runs the caller's own command on the sealed draft.
    pub fn validate(&self, template: &str) -> Option<OwnLine> {
        let command = with_path(template, &self.draft())?;
        let line = OwnLine::new("run", command.clone(), vec![command], Leave::Mandate(step_verdict(Risk::Unknown)));
        Some(OwnLine { commands: vec![template.to_owned()], has_private_output: false, ..line.about(&self.path) })
    }

    /// `rechecks` is for a draft that a validator has had, and may have rewritten.
    pub fn commit(&self, rechecks: bool) -> OwnLine {
        let verb = if self.to == State::Absent { "remove" } else { "write" };
        self.line(format!("{verb} {}", self.path), self.committing(rechecks))
    }

    /// A lost link does not stop this half-way.
    pub(super) fn committing(&self, rechecks: bool) -> Vec<String> {
        let mut script = vec![
            r#"trap "" HUP INT PIPE TERM"#.to_owned(),
            r#"cd -P "${f%/*}/" && test "${PWD%/}" = "${f%/*}" || no changed"#.to_owned(),
            format!("{} || no changed", self.guard()),
        ];
        let expected = self.to.content().filter(|_| rechecks).map(|content| content.digest);
        script.extend(expected.map(|digest| {
            format!(r#"test "$(sha256sum <"$d")" = "{digest}  -" || {{ echo validate has altered it; no damaged; }}"#)
        }));
        script.push(r#"mv -f "$d" "$m" || no failed"#.to_owned());
        let unlinking = if self.removes_own { "unlink" } else { "rm -f" };
        script.push(match &self.to {
            State::Absent => format!("{unlinking} \"$f\" || no failed; unlink \"$m\"\n{}", self.removing_folders()),
            State::File(content) if self.in_place => self.writing_in_place(content.size),
            // Moved onto a link to a folder, it would land in that folder.
            _ => r#"{ ! test -L "$f" || unlink "$f"; } && mv -f "$m" "$f" || no failed"#.to_owned(),
        });
        self.run(&script.join("\n"))
    }

    /// The file first grows to its new size, so that a full disk shows before any old byte is lost.
    fn writing_in_place(&self, size: u64) -> String {
        let Attributes { mode, owner, .. } = &self.attributes;
        let owner = owner.map(|(user, group)| format!(r#"chown {user}:{group} "$f""#)).unwrap_or_default();
        let mode = mode.map(|mode| format!(r#"chmod {mode:o} "$f""#)).unwrap_or_default();
        format!(
            r#"o=$(stat -c %s "$f") && truncate -s $o "$f" || no failed
            tail -c +$((o+1)) "$m" >>"$f" || {{ truncate -s $o "$f"; no failed; }}
            cat "$m" 1<>"$f" && truncate -s {size} "$f" || no torn
            {owner}
            {mode}
            unlink "$m""#
        )
    }

    /// Removes whatever a step may have left, after waiting for a commit that is under way. `staging_roots` are the
    /// places where it may have had a transfer folder.
    pub fn discard(&self, staging_roots: &[String]) -> OwnLine {
        let script = format!(
            r#"for x in "$p" "$d"; do unlink "$x"; done 2>/dev/null
            n=0; while test -e "$m" && test $n -lt 20; do sleep 1; n=$((n+1)); done
            unlink "$m" 2>/dev/null; shift 2
            for s; do test -O "$s" && ! test -L "$s" && {{ for x in "$s"/*; do unlink "$x"; done; rmdir "$s"; }}; done 2>/dev/null
            {}"#,
            self.removing_folders()
        );
        let mut arguments = vec![word(&self.path), word(&self.draft())];
        arguments
            .extend(staging_roots.iter().map(|root| folder_word(root.trim_end_matches('/'), &folder_name(&self.tag))));
        let statements = in_sh(&format!("{PRELUDE}\n{script}"), &Vec::from_iter(arguments.iter().map(String::as_str)));
        let description = format!("discard any draft of {}", self.path);
        OwnLine::new(WRITE, description, statements, Leave::NoneNeeded(step_verdict(Risk::Modify))).about(&self.path)
    }

    /// Only those that are empty go.
    fn removing_folders(&self) -> String {
        r#"f=${f%/*}; rmdir "$f" 2>/dev/null; "#.repeat(self.new_folders).replace("; f=", "\nf=") + ":"
    }

    fn guard(&self) -> String {
        let tests = self.from.iter().map(|state| match state {
            State::Absent => r#"{ ! test -e "$f" && ! test -L "$f"; }"#.to_owned(),
            State::File(content) => {
                format!(
                    r#"{{ ! test -L "$f" && test -f "$f" && test "$(sha256sum <"$f")" = "{}  -"; }}"#,
                    content.digest
                )
            }
            State::Link(_) => r#"test -L "$f""#.to_owned(),
        });
        if self.from.is_empty() { ":".to_owned() } else { Vec::from_iter(tests).join(" || ") }
    }

    fn run(&self, script: &str) -> Vec<String> {
        let target = if let State::Link(target) = &self.to { Some(target) } else { None };
        let further = [target, self.attributes.acl.as_ref(), self.attributes.label.as_ref()];
        let given = further.iter().rposition(Option::is_some).map_or(0, |last| last + 1);
        let mut arguments = vec![word(&self.path), word(&self.draft())];
        arguments.extend(further[..given].iter().map(|text| text.map_or_else(|| quote::always(""), |text| word(text))));
        in_sh(&format!("{PRELUDE}\n{script}"), &Vec::from_iter(arguments.iter().map(String::as_str)))
    }

    fn line(&self, description: String, statements: Vec<String>) -> OwnLine {
        OwnLine::new(WRITE, description, statements, Leave::Mandate(write_verdict(&self.path))).about(&self.path)
    }
}
