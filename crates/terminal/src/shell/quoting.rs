//! Tells where an empty line can be put into a command without changing it.

/// Whether `text` ends outside every quote and substitution, and not on a backslash. Any here-document counts as open.
pub(super) fn ends_in_the_open(text: &str) -> bool {
    // What closes each open construct, innermost last. `$` stands for the quote that closes `$'`.
    let mut closers = Vec::new();
    let mut rest = text.as_bytes();
    let mut starts_word = true;
    while let [byte, after @ ..] = rest {
        let mut length = 1;
        match (closers.last().copied(), *byte, after) {
            (Some(b'\'' | b'$'), b'\'', _) => {
                closers.pop();
            }
            (Some(b'\''), ..) => {}
            (_, b'\\', []) => return false,
            (_, b'\\', _) => length = 2,
            (Some(b'$'), ..) => {}
            (Some(closer), byte, _) if closer == byte => {
                closers.pop();
            }
            (_, b'$', [b'(', ..]) | (Some(b')'), b'(', _) => {
                length += usize::from(*byte == b'$');
                closers.push(b')');
            }
            (_, b'$', [b'{', ..]) => closers.push(b'}'),
            (_, b'`', _) => closers.push(b'`'),
            (Some(b'"'), ..) => {}
            (_, b'$', [b'\'', ..]) => {
                length = 2;
                closers.push(b'$');
            }
            (_, b'\'' | b'"', _) => closers.push(*byte),
            (_, b'<', [b'<', b'<', ..]) => length = 3,
            (_, b'<', [b'<', ..]) => return false,
            (None | Some(b')'), b'#', _) if starts_word => length = memchr::memchr(b'\n', rest).unwrap_or(rest.len()),
            _ => {}
        }
        starts_word = b" \t\n;&|(".contains(byte);
        rest = rest.get(length..).unwrap_or_default();
    }
    closers.is_empty()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_empty_line_is_harmless_only_between_words() {
        let open =
            ["a &&", "for f in *; do", r"a \\", "a \\\n b", "a # it's", r#"a "$(b "c")" '\'"#, "a <<<b", r"a $'\''"];
        for text in open {
            assert!(ends_in_the_open(text), "{text}");
        }
        let enclosed = [
            r"a \",
            "a 'b",
            "a \"b\nc",
            r#"a "$(b "c"#,
            r#"a "${b:-"c"#,
            r"a $'b\'",
            "a <<E\nb",
            "a#'b",
            r"a\ #'",
            "a `b",
        ];
        for text in enclosed {
            assert!(!ends_in_the_open(text), "{text}");
        }
    }
}
