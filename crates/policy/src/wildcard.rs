//! Wildcard matching, for the classifier's rules, scope entries, SSH host patterns and nginx includes.

/// Which characters of a pattern are special.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Syntax {
    /// This ASCII character stands for any text, and no other is special.
    Only(u8),
    /// `*`, and `?` for one character.
    OpenSsh,
    /// `*`, `?` for one byte, and `\` escapes, where `\s` is a space and `\n` a line break.
    Rule,
}

impl Syntax {
    pub const STAR: Self = Self::Only(b'*');

    /// Whether the whole of `text` matches.
    pub fn matches(self, pattern: &str, text: &str) -> bool {
        self.compare(pattern, text, false, false)
    }

    /// With `open_ended`, whether some text that starts with `text` could match.
    #[inline]
    pub(crate) fn compare(self, pattern: &str, text: &str, ignore_case: bool, open_ended: bool) -> bool {
        let star = if let Self::Only(star) = self { star } else { b'*' };
        let pattern = pattern.as_bytes();
        let mut in_pattern = 0;
        let mut in_text = 0;
        // Where to resume if what follows the latest star does not match.
        let mut retry = None;
        while let Some(&byte) = text.as_bytes().get(in_text) {
            let same = |expected: u8| expected == byte || (ignore_case && expected.eq_ignore_ascii_case(&byte));
            // How far to move on in the pattern and in the text.
            let step = match (&pattern[in_pattern..], self) {
                ([first, ..], _) if *first == star => {
                    retry = Some((in_pattern + 1, in_text + 1));
                    Some((1, 0))
                }
                ([b'?', ..], Self::OpenSsh) => {
                    text.get(in_text..).and_then(|rest| Some((1, rest.chars().next()?.len_utf8())))
                }
                ([b'?', ..], Self::Rule) => Some((1, 1)),
                ([b'\\', escaped, ..], Self::Rule) => same(unescaped(*escaped)).then_some((2, 1)),
                ([expected, ..], _) => same(*expected).then_some((1, 1)),
                ([], _) => None,
            };
            if let Some((pattern_bytes, text_bytes)) = step {
                in_pattern += pattern_bytes;
                in_text += text_bytes;
            } else if let Some((after_star, next_start)) = retry {
                in_pattern = after_star;
                in_text = next_start;
                retry = Some((after_star, next_start + 1));
            } else {
                return false;
            }
        }
        open_ended || pattern[in_pattern..].iter().all(|&byte| byte == star)
    }
}

fn unescaped(letter: u8) -> u8 {
    match letter {
        b's' => b' ',
        b'n' => b'\n',
        other => other,
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    /// The definition, by trying every split.
    fn by_definition(pattern: &[char], text: &[char], has_marks: bool) -> bool {
        match (pattern, text) {
            ([], _) => text.is_empty(),
            (['*', rest @ ..], _) => (0..=text.len()).any(|taken| by_definition(rest, &text[taken..], has_marks)),
            ([wanted, rest @ ..], [first, others @ ..]) => {
                (wanted == first || (has_marks && *wanted == '?')) && by_definition(rest, others, has_marks)
            }
            _ => false,
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig::with_cases(5000))]
        #[test]
        fn matches_as_defined(pattern in r"[a库*?\\]{0,5}", text in r"[a库*?\\]{0,5}") {
            let characters = |text: &str| text.chars().collect::<Vec<_>>();
            for syntax in [Syntax::STAR, Syntax::OpenSsh] {
                let expected = by_definition(&characters(&pattern), &characters(&text), syntax == Syntax::OpenSsh);
                prop_assert_eq!(syntax.matches(&pattern, &text), expected);
            }
        }
    }
}
