//! OpenSSH's patterns: `*`, `?`, and lists in which `!` excludes.

use castellan_policy::wildcard::Syntax;

/// Whether the whole of `text` fits `pattern`.
pub(super) fn fits(pattern: &str, text: &str) -> bool {
    Syntax::OpenSsh.matches(pattern, text)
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
