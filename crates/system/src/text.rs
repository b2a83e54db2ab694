//! Turns bytes into text: UTF-8, or UTF-16 where a byte order mark says so. The mark is dropped.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use encoding_rs::{Encoding, UTF_8};

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {line} is not UTF-8 or UTF-16 text; save the file as UTF-8")]
pub struct NotText {
    pub line: usize,
}

/// Refuses a file of more than `limit` bytes. Blocks.
pub fn read_text(path: &Path, limit: u64) -> io::Result<String> {
    let bytes = read_bytes(path, limit)?;
    decode(&bytes, UTF_8).map(Cow::into_owned).map_err(|error| io::Error::new(io::ErrorKind::InvalidData, error))
}

/// Refuses a file of more than `limit` bytes. Blocks.
pub fn read_bytes(path: &Path, limit: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    File::open(path)?.take(limit + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 <= limit {
        return Ok(bytes);
    }
    let limit = if limit >= 1 << 20 { format!("{} MiB", limit >> 20) } else { format!("{} KiB", limit >> 10) };
    Err(io::Error::new(io::ErrorKind::FileTooLarge, format!("it is larger than {limit}")))
}

/// `unmarked` is the encoding of bytes without a mark.
pub fn decode<'a>(bytes: &'a [u8], unmarked: &'static Encoding) -> Result<Cow<'a, str>, NotText> {
    let (text, _, is_malformed) = unmarked.decode(bytes);
    if !is_malformed {
        return Ok(text);
    }
    let readable = text.chars().take_while(|c| *c != char::REPLACEMENT_CHARACTER);
    Err(NotText { line: 1 + readable.filter(|c| *c == '\n').count() })
}

/// For text in which a stray byte does no harm, such as a key with a comment.
pub fn decode_lossy(bytes: &[u8]) -> Cow<'_, str> {
    UTF_8.decode(bytes).0
}

/// For UTF-8 that must stay byte for byte as it is: a line that is hashed, or one that a JSON parser will check.
pub fn without_mark(bytes: &[u8]) -> &[u8] {
    Encoding::for_bom(bytes).filter(|(encoding, _)| *encoding == UTF_8).map_or(bytes, |(_, length)| &bytes[length..])
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(bytes: &[u8]) -> Result<String, String> {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, bytes).unwrap();
        read_text(file.path(), 1024).map_err(|error| error.to_string())
    }

    #[test]
    fn a_file_gives_its_text_or_the_cause() {
        let marked = "\u{feff}a\n磁盘";
        let utf16 = |bytes: fn(u16) -> [u8; 2]| marked.encode_utf16().flat_map(bytes).collect::<Vec<u8>>();
        for saved in ["a\n磁盘".into(), marked.into(), utf16(u16::to_le_bytes), utf16(u16::to_be_bytes)] {
            assert_eq!(read(&saved).unwrap(), "a\n磁盘");
        }
        assert!(read(b"a\n\xC9\xCC").unwrap_err().starts_with("line 2 is not UTF-8"));
        assert_eq!(read(&[b'a'; 1024]).unwrap().len(), 1024);
        assert_eq!(read(&[b'a'; 1025]).unwrap_err(), "it is larger than 1 KiB");
    }
}
