//! Wildcard matching for rule patterns: `*`, `?`, and `\` escapes, where `\s` is a space and `\n` a line break.

pub(crate) fn matches(pattern: &str, text: &str) -> bool {
    compare(pattern, text, false, false)
}

fn unescaped(letter: u8) -> u8 {
    match letter {
        b's' => b' ',
        b'n' => b'\n',
        other => other,
    }
}

/// With `open_ended`, whether some text that starts with `text` could match.
pub(super) fn compare(pattern: &str, text: &str, ignore_case: bool, open_ended: bool) -> bool {
    let (pattern, text) = (pattern.as_bytes(), text.as_bytes());
    let (mut p, mut t, mut star) = (0, 0, None);
    while let Some(&byte) = text.get(t) {
        let same = |expected: u8| expected == byte || (ignore_case && expected.eq_ignore_ascii_case(&byte));
        let width = match pattern[p..] {
            [b'*', ..] => {
                p += 1;
                star = Some((p, t));
                continue;
            }
            [b'?', ..] => Some(1),
            [b'\\', escaped, ..] => same(unescaped(escaped)).then_some(2),
            [expected, ..] => same(expected).then_some(1),
            [] => None,
        };
        match (width, star) {
            (Some(width), _) => (p, t) = (p + width, t + 1),
            (None, Some((after, from))) => (p, t, star) = (after, from + 1, Some((after, from + 1))),
            (None, None) => return false,
        }
    }
    open_ended || pattern[p..].iter().all(|&byte| byte == b'*')
}
