//! OpenSSH's patterns: `*`, `?`, and lists in which `!` excludes.

/// Whether the whole of `text` fits `pattern`.
pub(super) fn fits(pattern: &str, text: &str) -> bool {
    let (pattern, text): (Vec<char>, Vec<char>) = (pattern.chars().collect(), text.chars().collect());
    let (mut in_pattern, mut in_text) = (0, 0);
    // Where to resume if what follows the latest `*` does not fit.
    let mut retry = None;
    while in_text < text.len() {
        match pattern.get(in_pattern) {
            Some('*') => {
                in_pattern += 1;
                retry = Some((in_pattern, in_text + 1));
            }
            Some(&wanted) if wanted == '?' || wanted == text[in_text] => {
                (in_pattern, in_text) = (in_pattern + 1, in_text + 1);
            }
            _ => {
                let Some(resume) = retry else { return false };
                (in_pattern, in_text) = resume;
                retry = Some((in_pattern, in_text + 1));
            }
        }
    }
    pattern[in_pattern..].iter().all(|rest| *rest == '*')
}

/// Whether one pattern takes `text` and none excludes it.
pub(super) fn selects(patterns: impl IntoIterator<Item = impl AsRef<str>>, text: &str) -> bool {
    let mut taken = false;
    for pattern in patterns {
        match pattern.as_ref().strip_prefix('!') {
            Some(excluded) if fits(excluded, text) => return false,
            Some(_) => {}
            None => taken = taken || fits(pattern.as_ref(), text),
        }
    }
    taken
}

pub(super) fn is_literal(pattern: &str) -> bool {
    !pattern.contains(['*', '?', '!'])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn patterns_cover_the_whole_name() {
        for (pattern, text) in [("*", ""), ("web-?", "web-1"), ("*.a.b", "x.a.a.b"), ("a*b*", "ab"), ("库?", "库一")]
        {
            assert!(fits(pattern, text), "{pattern}");
        }
        for (pattern, text) in [("", "a"), ("web-?", "web-10"), ("*.a.b", "x.a.b.c"), ("web", "WEB"), ("?", "")] {
            assert!(!fits(pattern, text), "{pattern}");
        }
    }

    #[test]
    fn an_exclusion_wins_wherever_it_stands_and_takes_nothing_itself() {
        assert!(selects(["web-*", "!web-2"], "web-1"));
        assert!(!selects(["web-*", "!web-2"], "web-2"));
        assert!(!selects(["!web-2", "web-*"], "web-2"));
        assert!(!selects(["!web-2"], "web-1"));
    }
}
