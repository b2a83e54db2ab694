//! Turns a file's bytes into text and back, and remembers which bytes each place in the text came from.

use encoding_rs::{DecoderResult, Encoding, UTF_8};

use crate::{EditError, MAX_TEXT_BYTES};

pub(crate) const BOM: &[u8] = b"\xEF\xBB\xBF";
/// In GB18030, and in UTF-8.
const MAX_CHARACTER_BYTES: usize = 4;

/// How a file's characters are written.
#[derive(Clone, Copy)]
pub(crate) struct Charset {
    pub encoding: &'static Encoding,
    /// Every byte of the file decodes.
    pub is_clean: bool,
}

impl Charset {
    pub const UTF_8: Self = Self { encoding: UTF_8, is_clean: true };

    pub fn encode(self, text: &str) -> Result<Vec<u8>, EditError> {
        let encoding = self.encoding.name();
        if !self.is_clean && !text.is_ascii() {
            return Err(EditError::Undecodable { encoding });
        }
        // Reading it back also catches look-alikes, such as the backslash that Shift_JIS writes for a yen sign.
        let bytes = self.encoding.encode(text).0;
        let (read_back, _) = self.encoding.decode_without_bom_handling(&bytes);
        let mut read_back = read_back.chars();
        match text.chars().find(|&character| read_back.next() != Some(character)) {
            Some(character) => Err(EditError::Unencodable { encoding, character }),
            None => Ok(bytes.to_vec()),
        }
    }
}

/// Finds the byte offset of a place in the decoded text.
pub(crate) struct Offsets {
    /// A text offset and its byte offset, from which both advance alike until the next pair. The first is at 0.
    pairs: Vec<(usize, usize)>,
}

impl Offsets {
    pub fn byte_at(&self, offset: usize) -> usize {
        let (text, byte) = self.pairs[self.pairs.partition_point(|&(text, _)| text <= offset) - 1];
        byte + (offset - text)
    }
}

pub(crate) struct Decoded {
    /// Without the byte order mark, and with `\n` for CRLF.
    pub text: String,
    pub offsets: Offsets,
    pub charset: Charset,
}

/// The encoding in which a file is read, if it is text.
pub(crate) fn text_encoding(bytes: &[u8], named: &'static Encoding) -> Result<&'static Encoding, EditError> {
    if bytes.len() > MAX_TEXT_BYTES {
        return Err(EditError::TooLarge);
    }
    let unmarked = || if str::from_utf8(bytes).is_ok() { UTF_8 } else { named };
    let encoding = Encoding::for_bom(bytes).map_or_else(unmarked, |(marked, _)| marked);
    if !encoding.is_ascii_compatible() {
        return Err(EditError::UnsupportedEncoding(encoding.name()));
    }
    if bytes.contains(&0) { Err(EditError::Binary) } else { Ok(encoding) }
}

/// `encoding` must be compatible with ASCII.
pub(crate) fn decode(bytes: &[u8], encoding: &'static Encoding) -> Decoded {
    let mut position = if bytes.starts_with(BOM) { BOM.len() } else { 0 };
    let (mut text, mut pairs, mut is_clean) = (String::with_capacity(bytes.len()), vec![(0, position)], true);
    while let Some(&byte) = bytes.get(position) {
        let rest = &bytes[position..];
        let (character, length) = match rest {
            [b'\r', b'\n', ..] => ('\n', 2),
            _ if byte.is_ascii() => (char::from(byte), 1),
            _ => first_character(rest, encoding).unwrap_or_else(|| {
                is_clean = false;
                (char::REPLACEMENT_CHARACTER, 1)
            }),
        };
        text.push(character);
        position += length;
        if character.len_utf8() != length {
            pairs.push((text.len(), position));
        }
    }
    Decoded { text, offsets: Offsets { pairs }, charset: Charset { encoding, is_clean } }
}

/// With its length in `bytes`.
fn first_character(bytes: &[u8], encoding: &'static Encoding) -> Option<(char, usize)> {
    let bytes = &bytes[..bytes.len().min(MAX_CHARACTER_BYTES)];
    if encoding == UTF_8 {
        let character = bytes.utf8_chunks().next()?.valid().chars().next()?;
        return Some((character, character.len_utf8()));
    }
    let (mut decoder, mut output) = (encoding.new_decoder_without_bom_handling(), [0; 16]);
    for (index, byte) in bytes.iter().enumerate() {
        match decoder.decode_to_utf8_without_replacement(&[*byte], &mut output, false) {
            (DecoderResult::InputEmpty, _, 0) => {}
            // Big5 has four codes for two characters each. An edit could fall between those, so they do not parse.
            (DecoderResult::InputEmpty, _, written) => {
                return Some((str::from_utf8(&output[..written]).ok()?.parse().ok()?, index + 1));
            }
            _ => break,
        }
    }
    None
}
