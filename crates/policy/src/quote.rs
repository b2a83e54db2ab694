//! Quotes text as one word for a POSIX shell, and finds where quoted text ends.

pub fn always(text: &str) -> String {
    if text.is_empty() {
        return "''".to_owned();
    }
    let part = |part: &str| if part.is_empty() { String::new() } else { format!("'{part}'") };
    text.split('\'').map(part).collect::<Vec<_>>().join(r"\'")
}

/// Leaves a plain word as it is, for lines that people read.
pub fn if_needed(text: &str) -> String {
    let is_plain = !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || "/._-,:@".contains(c));
    if is_plain { text.to_owned() } else { always(text) }
}

/// A pattern for `find` and `split`: one of `wanted` that no backslash escapes.
pub(crate) fn unescaped<const N: usize>(wanted: [char; N]) -> impl FnMut(char) -> bool {
    let mut escaped = false;
    move |c| {
        let found = !escaped && wanted.contains(&c);
        escaped = !escaped && c == '\\';
        found
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_text_becomes_one_word() {
        for (text, word) in
            [("", "''"), ("/a.b", "/a.b"), ("a b", "'a b'"), ("{a,b}", "'{a,b}'"), ("'it's'", r"\''it'\''s'\'")]
        {
            assert_eq!(if_needed(text), word);
        }
    }
}
