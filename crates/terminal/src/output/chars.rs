//! Counting and cutting by characters.

/// The most bytes one character takes in UTF-8.
pub(super) const MAX_CHAR_BYTES: usize = 4;

/// The first `count` characters of `text`, or all of it.
pub fn first_chars(text: &str, mut count: usize) -> &str {
    // `count` bytes never hold more than `count` characters, and counting in bulk is far faster than decoding.
    let mut end = 0;
    while count > 0 && end < text.len() {
        let next = text.ceil_char_boundary(end.saturating_add(count));
        count -= text[end..next].chars().count();
        end = next;
    }
    &text[..end]
}

/// The first `count` characters of `text`, followed by `…` if there were more.
pub fn with_ellipsis(text: &str, count: usize) -> String {
    let start = first_chars(text, count);
    format!("{start}{}", if start.len() < text.len() { "…" } else { "" })
}

/// The last `count` characters of `text`, or all of it.
pub(super) fn last_chars(text: &str, mut count: usize) -> &str {
    let mut start = text.len();
    while count > 0 && start > 0 {
        let next = text.floor_char_boundary(start.saturating_sub(count));
        count -= text[next..start].chars().count();
        start = next;
    }
    &text[start..]
}

/// Most output is ASCII, which is quicker to recognise than to count.
pub fn char_count(text: &str) -> u64 {
    (if text.is_ascii() { text.len() } else { text.chars().count() }) as u64
}

pub(super) fn newline_count(text: &str) -> u64 {
    memchr::memchr_iter(b'\n', text.as_bytes()).count() as u64
}
