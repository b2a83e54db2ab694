//! The character set that a host's locale declares.

use std::borrow::Cow;
use std::fmt;

use encoding_rs::{Decoder, Encoding, UTF_8};

/// Always one in which ASCII stands for itself.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Charset(&'static Encoding);

/// A character that cannot be typed in a host's character set.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Unencodable {
    #[error("the host's locale declares {charset}, which has no {character:?}")]
    Missing { character: char, charset: Charset },
    #[error(
        "in {charset}, which the host's locale declares, {character:?} holds a byte that a shell may take for syntax"
    )]
    LikeSyntax { character: char, charset: Charset },
}

impl Default for Charset {
    fn default() -> Self {
        Self(UTF_8)
    }
}

impl fmt::Display for Charset {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0.name())
    }
}

impl Charset {
    /// The set named by a locale such as `zh_CN.GBK`. `C`, `POSIX` and `en_US` name none.
    pub fn of_locale(locale: &str) -> Option<Self> {
        let locale = locale.to_ascii_lowercase();
        let (locale, modifier) = locale.split_once('@').unwrap_or((&locale, ""));
        // The C library has spellings of its own, and a default for each of these countries.
        let label = match locale.split_once('.').map_or(locale, |(_, name)| name) {
            "zh_cn" | "zh_sg" => "gbk",
            "zh_tw" | "zh_hk" | "big5hkscs" => "big5",
            "ja_jp" | "eucjp" | "ujis" => "euc-jp",
            "ko_kr" | "euckr" => "euc-kr",
            name if name == locale && modifier == "euro" => "iso-8859-15",
            "koi8r" => "koi8-r",
            "koi8u" => "koi8-u",
            name => name,
        };
        Encoding::for_label(label.as_bytes()).filter(|encoding| encoding.is_ascii_compatible()).map(Self)
    }

    pub fn encoding(self) -> &'static Encoding {
        self.0
    }

    pub fn is_utf8(self) -> bool {
        self.0 == UTF_8
    }

    pub(crate) fn decoder(self) -> Decoder {
        self.0.new_decoder_without_bom_handling()
    }

    pub fn decode(self, bytes: &[u8]) -> Cow<'_, str> {
        self.0.decode_without_bom_handling(bytes).0
    }

    /// `None` if a byte does not decode, since the text would then name another file.
    pub fn decode_name(self, name: &[u8]) -> Option<String> {
        self.0.decode_without_bom_handling_and_without_replacement(name).map(String::from)
    }

    /// For text that has passed [`Self::check`].
    pub(crate) fn encode(self, text: &str) -> Cow<'_, [u8]> {
        self.0.encode(text).0
    }

    /// In GBK, Big5 and Shift_JIS a character's second byte can be `|` or `\`. A shell that lacks the locale would
    /// then run another command than the one that was classified.
    pub(crate) fn check(self, text: &str) -> Result<(), Unencodable> {
        for character in text.chars().filter(|character| !self.is_utf8() && !character.is_ascii()) {
            let mut buffer = [0; 4];
            let (bytes, _, missing) = self.0.encode(character.encode_utf8(&mut buffer));
            if missing {
                return Err(Unencodable::Missing { character, charset: self });
            }
            if bytes.iter().any(|byte| byte.is_ascii_punctuation() && !b"_@^~".contains(byte)) || bytes.is_ascii() {
                return Err(Unencodable::LikeSyntax { character, charset: self });
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_locale_names_its_character_set_or_none() {
        let name = |locale| Charset::of_locale(locale).map(|charset| charset.to_string());
        for (locale, expected) in [
            ("zh_CN.GBK", "GBK"),
            ("zh_CN.gb18030", "gb18030"),
            ("zh_CN", "GBK"),
            ("ja_JP.eucJP", "EUC-JP"),
            ("de_DE.ISO-8859-15@euro", "ISO-8859-15"),
            ("de_DE@euro", "ISO-8859-15"),
            ("C.utf8", "UTF-8"),
        ] {
            assert_eq!(name(locale).as_deref(), Some(expected));
        }
        for locale in ["", "C", "POSIX", "en_US", "xx.UTF-16", "ja_JP.ISO-2022-JP"] {
            assert_eq!(name(locale), None, "{locale}");
        }
    }

    #[test]
    fn a_character_that_hides_a_pipe_is_refused() {
        let (gbk, big5) = (Charset::of_locale("zh_CN.GBK").unwrap(), Charset::of_locale("zh_TW.Big5").unwrap());
        assert_eq!((gbk.check("grep 失败"), &*gbk.encode("失败")), (Ok(()), &b"\xca\xa7\xb0\xdc"[..]));
        assert!(matches!(gbk.check("echo 😀"), Err(Unencodable::Missing { .. })));
        assert_eq!(&*big5.encode("會"), b"\xb7|");
        assert!(matches!(big5.check("echo 會sh"), Err(Unencodable::LikeSyntax { character: '會', .. })));
    }
}
