//! Why a file cannot be shown or edited. No error holds any of the file's text.

use castellan_policy::redact::MASK;

use crate::MAX_TEXT_BYTES;

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum EditError {
    #[error("the file is larger than {} MiB, the limit for text", MAX_TEXT_BYTES >> 20)]
    TooLarge,
    #[error("the file would become larger than {} MiB, the limit for text", MAX_TEXT_BYTES >> 20)]
    ResultTooLarge,
    #[error("the file is binary: it holds NUL bytes")]
    Binary,
    #[error("`new` holds a NUL character, which would make the file binary")]
    NewIsBinary,
    #[error("files in {0} cannot be read or edited as text; convert it to UTF-8 first")]
    UnsupportedEncoding(&'static str),
    #[error("`old` is empty; to insert text, put a neighbouring line in both `old` and `new`")]
    EmptyOld,
    #[error("`old` does not occur in the file; read the file again and copy the text exactly")]
    NotFound,
    #[error("`old` does not occur in the file, but the text at line {line} differs from it only in white space")]
    WhiteSpaceDiffers { line: usize },
    /// `lines` are those of the first matches.
    #[error(
        "`old` occurs {count} times (at lines {}{}); add neighbouring text to pick one, or set `all`",
        .lines.iter().map(usize::to_string).collect::<Vec<_>>().join(", "),
        if *.count > .lines.len() { ", ..." } else { "" }
    )]
    Ambiguous { count: usize, lines: Vec<usize> },
    #[error(
        "the new text holds the mask {MASK}, which would be written over a real secret; edit the text before or \
         after the mask, with the mask in neither `old` nor `new`, and the secret stays as it is"
    )]
    HoldsMask,
    #[error("the edit starts or ends inside the mask {MASK} at line {line}; leave the mask out of `old`")]
    SplitsMask { line: usize },
    #[error(
        "the edit would replace the masked value at line {line}; leave the mask out of `old` to keep the value, or \
         remove it in an edit that adds no text and add the new value in another"
    )]
    ReplacesSecret { line: usize },
    #[error("the edit would make the masked value at line {line} readable; keep its name, or remove the value too")]
    RevealsSecret { line: usize },
    #[error(
        "the file is not valid {encoding}, so the new text must be ASCII and cannot stand in for the bytes shown as \
         \u{FFFD}; name the file's real encoding in the `encoding` argument"
    )]
    Undecodable { encoding: &'static str },
    #[error(
        "the file is not valid {encoding}, and the edit at line {line} may cut one of its characters in two; name \
         the file's real encoding in the `encoding` argument"
    )]
    MaySplitCharacter { encoding: &'static str, line: usize },
    #[error("{encoding} cannot hold {character:?}; leave it out, or check that the `encoding` argument is the file's")]
    Unencodable { encoding: &'static str, character: char },
}
