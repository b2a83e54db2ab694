//! Which paths may name a log. They are a Linux host's, wherever Castellan runs.

use castellan_policy::path::components;

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum BadPath {
    #[error("is not an absolute path")]
    Relative,
    #[error("holds a quote")]
    Quote,
    #[error("holds a newline, a NUL or another control character")]
    Control,
}

pub fn check(path: &str) -> Result<(), BadPath> {
    if path.contains(char::is_control) {
        Err(BadPath::Control)
    } else if path.contains(['\'', '"', '`']) {
        Err(BadPath::Quote)
    } else if path.starts_with('/') {
        Ok(())
    } else {
        Err(BadPath::Relative)
    }
}

/// By whole components. The root contains nothing, since allowing it would allow everything.
pub fn is_inside(path: &str, directory: &str) -> bool {
    let directory = components(directory);
    !directory.is_empty() && components(path).starts_with(&directory)
}

/// What a file with this `st_mode` is, unless it is a regular one.
pub fn irregular_kind(mode: u32) -> Option<&'static str> {
    Some(match mode & 0o170_000 {
        0o100_000 => return None,
        0o010_000 => "a FIFO",
        0o020_000 | 0o060_000 => "a device",
        0o040_000 => "a directory",
        0o120_000 => "a symbolic link",
        0o140_000 => "a socket",
        _ => "a special file",
    })
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LogFile {
    pub path: String,
    pub size_bytes: u64,
    /// Seconds since 1970.
    pub modified: i64,
    pub readable: bool,
}

impl LogFile {
    /// For `stat -c`. A name may hold newlines, so `mark` must be a word that no name can foresee.
    pub fn format(mark: &str, readable: bool) -> String {
        format!("{mark} {readable} %s %Y %n")
    }

    /// Records in [`Self::format`].
    pub fn parse(output: &str, mark: &str) -> Vec<Self> {
        let record = |text: &str| {
            let mut fields = text.strip_prefix(' ')?.strip_suffix('\n')?.splitn(4, ' ');
            Some(Self {
                readable: fields.next()?.parse().ok()?,
                size_bytes: fields.next()?.parse().ok()?,
                modified: fields.next()?.parse().ok()?,
                path: fields.next()?.to_owned(),
            })
        };
        output.split(mark).skip(1).filter_map(record).collect()
    }
}
