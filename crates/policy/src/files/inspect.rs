//! Finding out what is at a path, and reading it.
//!
//! Names and content come back in base64, since a terminal changes line ends and a bastion takes some bytes for ZMODEM.

use std::collections::HashMap;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use super::words::{path_word, word};
use super::{Attributes, Content, Digest, READ, State, step_verdict};
use crate::Risk;
use crate::own_line::{Leave, OwnLine, in_sh};

/// A larger file is neither hashed nor copied.
pub const MAX_FILE_BYTES: u64 = 4 << 30;
/// Of what a host prints in place of an answer.
const MAX_COMPLAINT_CHARS: usize = 500;

const RESOLVE: &str = r#"
    until test -e "$p" || test -L "$p"; do t=/${p##*/}$t p=${p%/*}; p=${p:-/}; done
    r=$(readlink -f "$p" && echo .) || { ls -dL "$p"; exit 1; }
    r=${r%??}; f=${r%/}$t; f=${f:-/} d=${r%/*}/
    test -z "$t" || d=$r
    test -d "$d" && test -x "$d" || { ls -d "$f"; exit 1; }
    echo @path $(printf "%s\000%s" "$f" "$t" | base64)"#;
const ACCESS: &str = r#"
    echo @user $(id -u) $(id -G)
    test -w "$d" && echo @folder-writable
    test -w "$f" && echo @writable
    sed "s/.040/ /g" /proc/self/mounts 2>/dev/null | grep -qF " $f " && echo @mounted
    stat -f -c "@disk %b %a %f %S" "$d" 2>/dev/null"#;
const STAT: &str = r#"
    test -e "$f" || test -L "$f" || { echo @absent; exit; }
    stat -c "@stat %f %u %g %h" "$f" || exit
    test -L "$f" && { echo @target $(readlink -n "$f" | base64); exit; }"#;
const LABELS: &str = r#"
    echo @acl $(getfacl -cnspE "$f" 2>/dev/null)
    echo @extras $({ getcap "$f"; getfattr -m "^user" "$f"; } 2>/dev/null)
    echo @label $(stat -c %C "$f" 2>/dev/null)"#;
/// The check is on what was read, so a file that is being written can be read too.
pub(crate) const SEND: &str = r#"echo @data; echo "$x"; echo @check $(echo "$x" | sha256sum)"#;

/// What a file is inspected for. Each names the most bytes that come back with the answer.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Look {
    /// A directory's content is its listing. A larger file is not hashed.
    ToRead(u64),
    ToChange(u64),
    /// A symbolic link is itself the file.
    ToRemove(u64),
}

#[derive(Debug, Clone)]
pub struct Inspection {
    /// Absolute, with no link in it.
    pub path: String,
    /// How many of the folders above it do not exist.
    pub missing_folders: usize,
    pub entry: Entry,
    pub attributes: Attributes,
    pub access: Access,
    /// `None` if they are over the limit.
    pub bytes: Option<Vec<u8>>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Entry {
    Known(State),
    /// A file of this size, which was not read.
    TooLarge(u64),
    Directory,
    /// A device, pipe or socket.
    Special,
}

/// What the shell's user can do there.
#[derive(Debug, Clone, Copy, Default)]
pub struct Access {
    pub is_root: bool,
    pub writes_file: bool,
    pub writes_folder: bool,
    /// A new file can be given this one's owner and group.
    pub keeps_owner: bool,
    /// It has hard links, or is a mount point.
    pub has_other_names: bool,
    /// It has capabilities or extended attributes. Only looked for before a removal.
    pub has_extras: bool,
    pub free_bytes: Option<u64>,
}

/// With what the host printed instead.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Unreadable {
    #[error("{0}")]
    Refused(String),
    #[error("its name is not text in the host's character set")]
    Name,
    #[error("other output on the terminal damaged the answer")]
    Damaged,
}

impl OwnLine {
    pub fn inspect(path: &str, look: Look) -> Self {
        let (Look::ToRead(limit) | Look::ToChange(limit) | Look::ToRemove(limit)) = look;
        let (is_read, is_removal) = (matches!(look, Look::ToRead(_)), matches!(look, Look::ToRemove(_)));
        let only_if = |condition: bool, text: &str| if condition { text.to_owned() } else { String::new() };
        // Files under /proc claim to be empty, so the limit is applied again.
        let over = limit + 1;
        let script = [
            "case $1 in /*) p=$1;; *) p=$PWD/$1;; esac; t=".to_owned(),
            only_if(is_removal, r#"test -L "$p" && t=/${p##*/} p=${p%/*}/"#),
            RESOLVE.to_owned(),
            only_if(!is_read, ACCESS),
            STAT.to_owned(),
            only_if(is_removal, LABELS),
            only_if(
                is_read,
                &format!(
                    r#"test -d "$f" && {{ true <"$f" && x=$(ls -lA "$f/" | head -c {limit} | base64) || exit; {SEND}; }}"#
                ),
            ),
            r#"test -f "$f" || exit 0; true <"$f" && n=$(stat -c %s "$f") || exit"#.to_owned(),
            format!(
                "test $n -le {limit} || {{ echo @size $n{}; exit; }}",
                only_if(!is_read, &format!(r#" $(test $n -le {MAX_FILE_BYTES} && head -c $n "$f" | sha256sum)"#))
            ),
            format!(r#"x=$(head -c {over} "$f" | base64); {SEND}"#),
        ];
        let statements = in_sh(&script.join("\n"), &[&path_word(path, word)]);
        Self::new(READ, format!("read {path}"), statements, Leave::AsRead).about(path)
    }

    /// For a route without SFTP. Prints what [`read_piece`] reads.
    pub fn read_piece(path: &str, offset: u64, length: u64) -> Self {
        let script = format!(r#"x=$(tail -c +{} "$1" | head -c {length} | base64); {SEND}"#, offset + 1);
        let description = format!("read {length} bytes of {path} from byte {offset}");
        Self::new(READ, description, in_sh(&script, &[&word(path)]), Leave::Mandate(step_verdict(Risk::Read)))
            .about(path)
    }
}

pub fn read_piece(output: &str) -> Result<Vec<u8>, Unreadable> {
    Answer::of(output).data()?.ok_or(Unreadable::Damaged)
}

/// The lines that a script has printed.
pub(crate) struct Answer<'a> {
    facts: HashMap<&'a str, Vec<&'a str>>,
    encoded: String,
    others: Vec<&'a str>,
}

impl<'a> Answer<'a> {
    pub fn of(output: &'a str) -> Self {
        let mut answer = Self { facts: HashMap::new(), encoded: String::new(), others: Vec::new() };
        for line in output.lines().map(str::trim) {
            match line.strip_prefix('@').map(str::split_whitespace) {
                Some(mut words) => drop(answer.facts.insert(words.next().unwrap_or_default(), words.collect())),
                None if answer.has("data") && !answer.has("check") => answer.encoded.extend([line, "\n"]),
                None => answer.others.extend((!line.is_empty()).then_some(line)),
            }
        }
        answer
    }

    fn has(&self, name: &str) -> bool {
        self.facts.contains_key(name)
    }

    pub fn words(&self, name: &str) -> &[&'a str] {
        self.facts.get(name).map_or(&[], Vec::as_slice)
    }

    fn numbers(&self, name: &str) -> Vec<u64> {
        self.words(name).iter().filter_map(|word| word.parse().ok()).collect()
    }

    fn decoded(&self, name: &str) -> Result<Vec<u8>, Unreadable> {
        STANDARD.decode(self.words(name).concat()).map_err(|_| Unreadable::Damaged)
    }

    /// What the host's programs had to say.
    pub fn complaint(&self) -> String {
        if self.facts.is_empty() && self.others.is_empty() {
            return "the shell printed nothing".to_owned();
        }
        self.others.join("; ").chars().take(MAX_COMPLAINT_CHARS).collect()
    }

    fn data(&self) -> Result<Option<Vec<u8>>, Unreadable> {
        if !self.has("data") {
            return Ok(None);
        }
        match self.words("check").first() {
            // Without `base64` the text is empty, and its check is right.
            _ if self.others.iter().any(|line| line.contains("not found")) => {
                Err(Unreadable::Refused(self.complaint()))
            }
            Some(check) if *check == Content::of(self.encoded.as_bytes()).digest.to_string() => {
                STANDARD.decode(self.encoded.replace('\n', "")).map(Some).map_err(|_| Unreadable::Damaged)
            }
            _ => Err(Unreadable::Damaged),
        }
    }
}

impl Inspection {
    /// `as_text` decodes a name in the host's character set.
    pub fn read(output: &str, look: Look, as_text: impl Fn(&[u8]) -> Option<String>) -> Result<Self, Unreadable> {
        let (Look::ToRead(limit) | Look::ToChange(limit) | Look::ToRemove(limit)) = look;
        let answer = Answer::of(output);
        let refused = || Unreadable::Refused(answer.complaint());
        let name = |fact| as_text(&answer.decoded(fact)?).ok_or(Unreadable::Name);
        let names = name("path")?;
        let (path, missing) = names.split_once('\0').ok_or_else(refused)?;
        if !path.starts_with('/') || missing.split('/').any(|part| part == "." || part == "..") {
            return Err(Unreadable::Refused("it leads through a folder that does not exist".to_owned()));
        }
        let user = answer.numbers("user");
        let is_root = user.first() == Some(&0);
        let free_bytes = match answer.numbers("disk")[..] {
            [blocks, for_users, for_root, unit] if blocks > 0 => {
                Some(if is_root { for_root } else { for_users }.saturating_mul(unit))
            }
            _ => None,
        };
        let (writes_file, writes_folder) = (answer.has("writable"), answer.has("folder-writable"));
        let mut found = Self {
            path: path.replace("//", "/"),
            missing_folders: missing.split('/').filter(|part| !part.is_empty()).count().saturating_sub(1),
            entry: Entry::Known(State::Absent),
            attributes: Attributes::default(),
            access: Access { is_root, writes_file, writes_folder, free_bytes, ..Access::default() },
            bytes: answer.data()?,
        };
        if answer.has("absent") {
            return Ok(found);
        }
        let [mode, owner, group, links] = answer.words("stat")[..] else { return Err(refused()) };
        let number = |text: &str, radix| u32::from_str_radix(text, radix).map_err(|_| Unreadable::Damaged);
        let (mode, owner, group) = (number(mode, 16)?, number(owner, 10)?, number(group, 10)?);
        found.access.has_extras = !answer.words("extras").is_empty();
        found.access.has_other_names = links != "1" || answer.has("mounted");
        found.access.keeps_owner = is_root
            || user.split_first().is_some_and(|(id, groups)| *id == u64::from(owner) && groups.contains(&group.into()));
        found.attributes = Attributes {
            mode: Some(mode & 0o7777),
            owner: Some((owner, group)),
            acl: Some(answer.words("acl").join(",")).filter(|acl| !acl.is_empty()),
            label: answer.words("label").first().filter(|label| label.contains(':')).map(ToString::to_string),
        };
        found.entry = match (mode >> 12, &found.bytes, answer.words("size")) {
            (0o04, None, _) if matches!(look, Look::ToRead(_)) => return Err(refused()),
            (0o04, ..) => Entry::Directory,
            (0o12, ..) => Entry::Known(State::Link(name("target")?)),
            (0o10, Some(bytes), _) if bytes.len() as u64 > limit => Entry::TooLarge(bytes.len() as u64),
            (0o10, Some(bytes), _) => Entry::Known(State::File(Content::of(bytes))),
            (0o10, None, [size, rest @ ..]) => {
                let size = size.parse().map_err(|_| Unreadable::Damaged)?;
                let digest = rest.first().and_then(|digest| Digest::try_from((*digest).to_owned()).ok());
                digest.map_or(Entry::TooLarge(size), |digest| Entry::Known(State::File(Content { digest, size })))
            }
            (0o10, ..) => return Err(refused()),
            _ => Entry::Special,
        };
        Ok(found)
    }
}
