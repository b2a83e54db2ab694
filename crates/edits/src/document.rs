//! A file as the model sees it, and the way back from there to its bytes.

use std::ops::Range;

use castellan_policy::redact::{MASK, Redactor};
use encoding_rs::{Encoding, UTF_8};

use crate::EditError;
use crate::decode::{BOM, Charset, Decoded, Offsets, decode, text_encoding};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct View {
    /// Masked, with `\n` for every line end. It has as many lines as the file.
    pub text: String,
    /// How many masks it has.
    pub masked: usize,
    /// What the text does not show, such as "CRLF line ends".
    pub traits: Vec<String>,
}

pub fn view(bytes: &[u8], encoding: &'static Encoding, redactor: &Redactor) -> Result<View, EditError> {
    let document = Document::open(bytes, encoding, redactor)?;
    let Charset { encoding, is_clean } = document.charset;
    let ends = LineEnds::of(bytes);
    let undecoded = format!("not valid {}: \u{FFFD} stands for a byte that does not decode", encoding.name());
    let traits = [
        (is_clean && encoding != UTF_8, encoding.name()),
        (!is_clean, &undecoded),
        (bytes.starts_with(BOM), "byte order mark"),
        (ends.has_crlf && !ends.has_lf, "CRLF line ends"),
        (ends.has_crlf && ends.has_lf, "mixed CRLF and LF line ends"),
        (!document.text.is_empty() && !bytes.ends_with(b"\n"), "no final newline"),
    ];
    let traits = traits.into_iter().filter(|(applies, _)| *applies).map(|(_, note)| note.to_owned()).collect();
    Ok(View { masked: document.masks.len(), text: document.text, traits })
}

#[derive(Default)]
pub(crate) struct LineEnds {
    pub has_crlf: bool,
    pub has_lf: bool,
}

impl LineEnds {
    pub fn of(bytes: &[u8]) -> Self {
        let mut ends = Self::default();
        for line in bytes.split_inclusive(|&byte| byte == b'\n') {
            match line {
                [.., b'\r', b'\n'] => ends.has_crlf = true,
                [.., b'\n'] => ends.has_lf = true,
                _ => {}
            }
        }
        ends
    }
}

pub(crate) struct Mask {
    /// Where it starts in the masked text.
    pub start: usize,
    /// Where its secret ends in the decoded text.
    decoded_end: usize,
    /// Its secret in the file.
    pub bytes: Range<usize>,
}

impl Mask {
    pub fn end(&self) -> usize {
        self.start + MASK.len()
    }
}

pub(crate) struct Document<'a> {
    pub bytes: &'a [u8],
    pub charset: Charset,
    /// Decoded and masked. Offsets are in this text unless they are called bytes.
    pub text: String,
    pub masks: Vec<Mask>,
    offsets: Offsets,
}

impl<'a> Document<'a> {
    pub fn open(bytes: &'a [u8], named: &'static Encoding, redactor: &Redactor) -> Result<Self, EditError> {
        Ok(Self::read_as(bytes, text_encoding(bytes, named)?, redactor))
    }

    /// Takes any bytes, text or not.
    pub fn read_as(bytes: &'a [u8], encoding: &'static Encoding, redactor: &Redactor) -> Self {
        let Decoded { text: decoded, offsets, charset } = decode(bytes, encoding);
        let (mut text, mut masks, mut copied) = (String::with_capacity(decoded.len()), Vec::new(), 0);
        for secret in redactor.secrets_in_output(&decoded) {
            // Each line of a secret gets its own mask, so that line numbers stay true.
            let mut start = secret.start;
            for line in decoded[secret].split('\n') {
                let end = start + line.len();
                if !line.is_empty() {
                    text.push_str(&decoded[copied..start]);
                    let bytes = offsets.byte_at(start)..offsets.byte_at(end);
                    masks.push(Mask { start: text.len(), decoded_end: end, bytes });
                    text.push_str(MASK);
                    copied = end;
                }
                start = end + 1;
            }
        }
        text.push_str(&decoded[copied..]);
        Self { bytes, charset, text, masks, offsets }
    }

    /// `offset` must not be inside a mask.
    pub fn byte_at(&self, offset: usize) -> usize {
        let passed = &self.masks[..self.masks.partition_point(|mask| mask.end() <= offset)];
        self.offsets.byte_at(passed.last().map_or(offset, |mask| mask.decoded_end + (offset - mask.end())))
    }

    /// The masks that reach into `range`, or that lie on both sides of an empty one.
    pub fn masks_in(&self, range: &Range<usize>) -> &[Mask] {
        let later = &self.masks[self.masks.partition_point(|mask| mask.end() <= range.start)..];
        &later[..later.partition_point(|mask| mask.start < range.end)]
    }

    pub fn splits_mask(&self, range: &Range<usize>) -> bool {
        [range.start, range.end].iter().any(|&offset| !self.masks_in(&(offset..offset)).is_empty())
    }

    /// Counted from 1. It reads all the text up to there.
    pub fn line_at(&self, offset: usize) -> usize {
        1 + self.text[..offset].matches('\n').count()
    }
}
