//! How much text a client takes.

/// For what is added to a finished result: the console's hint, a conversation's handle, and warnings.
const NOTICE_BYTES: usize = 1_200;
/// A shorter excerpt would be little more than its markers.
const MIN_EXCERPT_CHARS: usize = 200;

/// A number of bytes, counted as the text is written in a JSON string. Clients measure characters, bytes or escaped
/// bytes, and this is the largest of the three.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct SizeCap(usize);

fn escaped_char_size(c: char) -> usize {
    match c {
        '"' | '\\' | '\n' | '\r' | '\t' => 2,
        '\0'..='\x1f' => 6,
        c => c.len_utf8(),
    }
}

pub fn escaped_size(text: &str) -> usize {
    text.chars().map(escaped_char_size).sum()
}

impl SizeCap {
    /// What a tool may fill when the client's limit for the whole result is `bytes`.
    pub fn for_limit(bytes: usize) -> Self {
        Self(bytes).less(NOTICE_BYTES)
    }

    pub fn of_bytes(bytes: usize) -> Self {
        Self(bytes)
    }

    pub fn bytes(self) -> usize {
        self.0
    }

    pub fn less(self, bytes: usize) -> Self {
        Self(self.0.saturating_sub(bytes))
    }

    /// One of so many equal parts.
    pub fn part(self, parts: usize) -> Self {
        Self(self.0 / parts.max(1))
    }

    pub fn holds(self, text: &str) -> bool {
        text.len() <= self.0 && escaped_size(text) <= self.0
    }

    /// The longest start of `text` that fits.
    pub fn start_of(self, text: &str) -> &str {
        &text[..self.fitting_bytes(text.chars())]
    }

    /// The longest end of `text` that fits.
    pub fn end_of(self, text: &str) -> &str {
        &text[text.len() - self.fitting_bytes(text.chars().rev())..]
    }

    fn fitting_bytes(self, chars: impl Iterator<Item = char>) -> usize {
        let mut used = 0;
        let fitting = chars.take_while(|&c| {
            used += escaped_char_size(c);
            used <= self.0
        });
        fitting.map(char::len_utf8).sum()
    }

    /// Calls `render` with ever smaller limits, until its text fits or a smaller limit would be of no use. The limits
    /// only fall, so whatever one attempt has cut, the last one cuts too.
    pub fn shrink<T>(self, render: impl Fn(usize) -> T, text: impl Fn(&T) -> &str) -> T {
        let mut limit = self.0.max(MIN_EXCERPT_CHARS);
        loop {
            let rendered = render(limit);
            let size = escaped_size(text(&rendered));
            if size <= self.0 || limit == MIN_EXCERPT_CHARS {
                return rendered;
            }
            limit = (limit.saturating_mul(self.0) / size * 19 / 20).max(MIN_EXCERPT_CHARS);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    proptest::proptest! {
        #[test]
        fn no_measure_of_a_fitting_text_is_over_the_cap(text in "[a\"\\\\\n\t\x01磁😀]{0,40}", bytes in 0..60usize) {
            let cap = SizeCap(bytes);
            assert_eq!(escaped_size(&text) + 2, serde_json::json!(text).to_string().len());
            assert!(cap.holds(cap.start_of(&text)) && cap.holds(cap.end_of(&text)));
            assert_eq!(cap.start_of(&text) == text, cap.holds(&text));
        }
    }
}
