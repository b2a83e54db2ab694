//! What a word with braces or wildcards can stand for. Where shells differ, the wider reading is taken.

/// A word with more alternatives, or longer than this with braces in it, is read as a wildcard.
const MAX_ALTERNATIVES: usize = 64;
const MAX_BRACED_BYTES: usize = 512;

/// Turns `[:alpha:]` and the like into a range of everything, so that the colons do not split the word.
pub(super) fn without_classes(text: &str) -> String {
    const CLASSES: &str = "alnum alpha ascii blank digit graph lower print punct space upper word xdigit";
    if !text.contains("[:") {
        return text.to_owned();
    }
    CLASSES.split(' ').fold(text.to_owned(), |text, class| text.replace(&format!("[:{class}:]"), ANY_CLASS))
}

const ANY_CLASS: &str = "\u{1}";

/// The word itself, which is what dash sees, and the words that its braces give.
pub(super) fn alternatives(word: &str) -> Vec<String> {
    let mut words = vec![word.to_owned()];
    let (Some(open), Some(close)) = (word.find('{'), word.rfind('}')) else { return words };
    let expands = open < close && (word[open..close].contains(',') || word[open..close].contains(".."));
    if expands && (word.len() > MAX_BRACED_BYTES || !expand(word, &mut words)) {
        // The braces may hold slashes, so each of their items is tried too.
        let (before, after) = (&word[..open], &word[close + 1..]);
        let items = word[open..close].split(['{', ',', '}']).filter(|item| item.contains('/')).take(MAX_ALTERNATIVES);
        words.extend(items.chain(["*", ".*"]).map(|item| format!("{before}{item}{after}")));
    }
    words
}

/// Works from the innermost braces out. False once there are too many words.
fn expand(word: &str, words: &mut Vec<String>) -> bool {
    let innermost = word.match_indices('}').find_map(|(close, _)| Some((word[..close].rfind('{')?, close)));
    let Some((open, close)) = innermost else {
        words.push(word.to_owned());
        return words.len() <= MAX_ALTERNATIVES;
    };
    let (before, inside, after) = (&word[..open], &word[open + 1..close], &word[close + 1..]);
    let mut with = |middle: &str| expand(&format!("{before}{middle}{after}"), words);
    match inside.split_once("..") {
        _ if inside.contains(',') => inside.split(',').all(with),
        Some(_) if inside.bytes().all(|byte| byte.is_ascii_digit() || b".-".contains(&byte)) => with("[0-9-]*"),
        Some((from, to)) if from.len() == 1 && to.len() == 1 => with(&format!("[{from}-{to}{to}-{from}]")),
        Some(_) => with("*"),
        // These braces are plain text, and only hide any outer ones.
        None => with(&format!("({inside})")),
    }
}

/// Whether one component of a path matches `name`.
pub(super) fn may_expand_to(pattern: &str, name: &str) -> bool {
    if name.starts_with('.') && pattern.starts_with(['*', '?', '[']) {
        return false;
    }
    let name: Vec<char> = name.chars().collect();
    // For each length, whether the pattern so far can match that much of the name.
    let mut reached: Vec<bool> = (0..=name.len()).map(|length| length == 0).collect();
    let mut rest = pattern;
    while let Some(first) = rest.chars().next().filter(|_| reached.contains(&true)) {
        let set = bracket(rest);
        rest = &rest[set.map_or(first.len_utf8(), |set| set.len() + 2)..];
        if first == '*' {
            (1..reached.len()).for_each(|length| reached[length] |= reached[length - 1]);
            continue;
        }
        for (at, &c) in name.iter().enumerate().rev() {
            reached[at + 1] = reached[at] && set.map_or(first == '?' || first == c, |set| may_hold(set, c));
        }
        reached[0] = false;
    }
    reached[name.len()]
}

/// The inside of the bracket expression that `text` starts with. A `]` that comes first is a member.
fn bracket(text: &str) -> Option<&str> {
    let inside = text.strip_prefix('[')?;
    let members = inside.strip_prefix(['!', '^']).unwrap_or(inside);
    let after_first = members.get(members.chars().next()?.len_utf8()..)?;
    Some(&inside[..inside.len() - after_first.len() + after_first.find(']')?])
}

/// A negation or a class is taken to hold anything, and case is ignored, as some locales' ranges do.
fn may_hold(set: &str, c: char) -> bool {
    let members: Vec<char> = set.chars().collect();
    let holds = |c: char| {
        members.contains(&c) || members.windows(3).any(|range| range[1] == '-' && (range[0]..=range[2]).contains(&c))
    };
    set.starts_with(['!', '^'])
        || set.contains(ANY_CLASS)
        || holds(c.to_ascii_lowercase())
        || holds(c.to_ascii_uppercase())
}
