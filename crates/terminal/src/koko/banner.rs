//! Tells which menu a new channel shows, or that it shows none, before anything is typed.
//!
//! The title and the announcement are free text and the help is translated, but the keys and their order are fixed.
//! A screen that gives no sign either way is left to the caller's time limit.

/// Every key that a known menu offers. `/` stands for the search.
const KEYS: &str = "/pghdkrscft?q";
const MAIN_PROMPT: &[u8] = b"Opt> ";
/// No known menu has more.
const MAX_ITEMS: usize = 16;

/// A menu whose dialogue is known. KoKo shows no version, and v3 and v4 offer the same keys.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
pub enum MenuKind {
    #[strum(to_string = "KoKo v2's menu")]
    V2,
    #[default]
    #[strum(to_string = "KoKo v3's or v4's menu")]
    V3OrV4,
    #[strum(to_string = "KoKo v5's text mode")]
    V5Text,
}

/// What a new channel showed in place of a known menu.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
pub enum Foreign {
    #[strum(to_string = "a full-screen interface")]
    FullScreen,
    #[strum(to_string = "a shell's prompt")]
    Shell,
    /// KoKo does this for a user name of the form `user@account@address`.
    #[strum(to_string = "a session on an asset")]
    Session,
    #[strum(to_string = "a menu whose keys are not those of KoKo v2 to v5")]
    OtherMenu,
    #[strum(to_string = "a message, and then closed the channel")]
    LastWords,
}

#[derive(Debug, Default)]
pub(super) struct Banner {
    /// KoKo's first line has been seen, so free text may follow that ends as a shell's prompt does.
    was_greeted: bool,
    /// The key of each item in the current run of numbered items.
    keys: Vec<Option<char>>,
    kind: Option<MenuKind>,
}

impl Banner {
    pub fn add(&mut self, line: &str) {
        self.was_greeted |= line.starts_with("\t\t") && line.contains(",  ");
        // Korean v4 breaks each item in the middle, so the next starts after a tab on the same line.
        for (number, text) in line.split('\t').filter_map(item) {
            if number == 1 {
                self.keys.clear();
            }
            if number == self.keys.len() + 1 && number <= MAX_ITEMS {
                self.keys.push(key(text));
                // If free text imitates another menu, v5's dialogue is the one that can log in on none.
                self.kind = self.kind.max(kind_of(&self.keys));
            }
        }
    }

    pub fn has_menu(&self) -> bool {
        self.kind.is_some()
    }

    /// The verdict, if the unfinished `line`, which ends as a prompt does, allows one.
    pub fn at_prompt(&self, line: &[u8]) -> Option<Result<MenuKind, Foreign>> {
        match self.kind {
            Some(kind) => line.ends_with(MAIN_PROMPT).then_some(Ok(kind)),
            None if line == MAIN_PROMPT => Some(Err(Foreign::OtherMenu)),
            None if self.was_greeted || line.starts_with(b"\t\t") => None,
            None => is_shell_prompt(line).then_some(Err(Foreign::Shell)),
        }
    }
}

fn is_shell_prompt(line: &[u8]) -> bool {
    match line {
        // A message of the day may hold `# ` at the start of a line, or `5% `.
        [b'#', b' '] | [.., b'0'..=b'9', b'%', b' '] => false,
        [.., b'$' | b'#' | b'%', b' '] => true,
        [.., b'>', b' '] => line.contains(&b'@'),
        _ => false,
    }
}

fn item(text: &str) -> Option<(usize, &str)> {
    let (number, text) = text.split_once(')')?;
    Some((number.trim().parse().ok()?, text))
}

/// The first key that is not part of a word. Chinese, Japanese and Korean put no space around it.
fn key(text: &str) -> Option<char> {
    let is_in_word = |c: char| c.is_alphanumeric() && c < '\u{2000}';
    let words = text.split(|c: char| !is_in_word(c) && !KEYS.contains(c));
    words.filter_map(|word| word.parse::<char>().ok()).find(|c| KEYS.contains(*c))
}

fn kind_of(keys: &[Option<char>]) -> Option<MenuKind> {
    let spelled = |keys: &[Option<char>]| keys.iter().copied().collect::<Option<String>>();
    if spelled(keys).as_deref() == Some("/pgcfst?q") {
        return Some(MenuKind::V5Text);
    }
    // Before v5 the first item is the bare search, which has no key.
    match spelled(keys.get(1..)?)?.as_str() {
        "/pghdkrs?q" => Some(MenuKind::V3OrV4),
        "/pgdkrshq" | "/pgdkrhq" | "/pgdrhq" => Some(MenuKind::V2),
        _ => None,
    }
}
