//! KoKo's belief that a ZMODEM transfer is under way. Its test for a start is so loose that binary output passes it.

use memchr::{memchr, memmem};

use crate::Flavour;

const ESCAPE: u8 = 0x18;
/// A line feed with its high bit set.
const HEADER_END: u8 = 0x8a;
const HEADER_LENGTH: usize = 18;
const ABORT: &[u8] = &[ESCAPE; 5];
const FINISH_HEADER: &[u8] = b"**\x18B08";

/// The side that sends the file. Only that side's bytes can end a transfer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Sender {
    Asset,
    Client,
}

pub(super) struct Transfer {
    sender: Sender,
    /// The end has been seen, and takes effect with the sender's next piece.
    ending: bool,
}

impl Transfer {
    /// Neither the header's leading stars nor its checksum is checked, and only the piece's first escape is tried.
    pub fn started_by(piece: &[u8]) -> Option<Self> {
        let rest = &piece[memchr(ESCAPE, piece)?..];
        let (line, rest) = rest.split_at(memchr(HEADER_END, rest).or_else(|| memchr(b'\n', rest))? + 1);
        let header = trim_end(line);
        if header.len() != HEADER_LENGTH {
            return None;
        }
        let sender = match (hex_digit(header[2]), hex_digit(header[3])) {
            (0, 0) => Sender::Asset,
            (0, 1) => Sender::Client,
            _ => return None,
        };
        Some(Self { sender, ending: memmem::find(rest, ABORT).is_some() })
    }

    /// Takes one piece, and says whether the transfer is over with it.
    pub fn ends_with(&mut self, piece: &[u8], from: Sender, flavour: Flavour) -> bool {
        if from != self.sender {
            return false;
        }
        let finishes = memmem::find(piece, FINISH_HEADER).is_some();
        let was_ending = std::mem::replace(&mut self.ending, finishes);
        was_ending || memmem::find(piece, ABORT).is_some() || (finishes && flavour < Flavour::V4)
    }
}

/// Removes white space, that of Unicode too, from the end of bytes that need not be text.
fn trim_end(bytes: &[u8]) -> &[u8] {
    let last_text = bytes.utf8_chunks().last().filter(|chunk| chunk.invalid().is_empty());
    let text = last_text.map_or("", |chunk| chunk.valid());
    &bytes[..bytes.len() - (text.len() - text.trim_end().len())]
}

/// Anything but a lower-case digit counts as 0.
fn hex_digit(byte: u8) -> u32 {
    char::from(byte).to_digit(16).filter(|_| !byte.is_ascii_uppercase()).unwrap_or(0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn eighteen_bytes_and_a_type_of_0_or_1_start_a_transfer() {
        let cases: [(&[u8], _); 12] = [
            (b"**\x18B00000000000000\r\x8a\x11", Some(Sender::Asset)),
            (b"**\x18B0100000023be50\r\x8a\x11", Some(Sender::Client)),
            (b"text\x18seventeen letters\r\nmore", None),
            (b"text\x18just any 17 bytes\r\nmore", Some(Sender::Asset)),
            (b"\x18BFF00000000000000 \t\xc2\xa0\r\n", Some(Sender::Asset)),
            (b"\x18\xff\xff\xff\n000000000000\x8a", Some(Sender::Asset)),
            (b"\x18B0200000000000000\r\n", None),
            (b"\x180000000000000000\r\n", None),
            (b"\x18000000000000000000\r\n", None),
            (b"\x1800000000000000000", None),
            (b"\x1800000000000000000\r\n\xc3\x8a", None),
            (b"\x18\r\n\x1800000000000000000\r\n", None),
        ];
        for (piece, sender) in cases {
            assert_eq!(Transfer::started_by(piece).map(|transfer| transfer.sender), sender, "{}", piece.escape_ascii());
        }
    }
}
