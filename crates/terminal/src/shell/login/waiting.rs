//! Tells a shell's prompt from a question and from a login that is still busy, without typing a key.
//!
//! A line editor is the best sign of a shell. It gives itself away by its escape sequences, or by repainting its row
//! when the window changes. Without one, the row's shape decides. A question that is asked through an editor, or ends
//! like a prompt, and has none of the words below, is mistaken for a prompt.

use std::time::Duration;

use crate::shell::screen::Screen;

/// Words of a question.
const ASKING: &str = "password passphrase passcode pin otp code token login username press hit enter return key continue \
    proceed accept agree choice choose select option type please ticket reason name your y/n yes/no y/n/c";
const ASKING_IN_CHINESE: [&str; 5] = ["密码", "口令", "请", "按", "是否"];
/// Stronger signs, for a question on a finished line: a banner can hold any of the words above.
const REQUESTS: &str =
    "press enter|press return|press [enter|hit enter|any key|y/n|yes/no|type yes|to accept|to continue|to proceed|回车";

/// What the login seems to be waiting at.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Waiting {
    /// After this much silence.
    Prompt(Duration),
    Question(Duration),
    /// The row may be anything. An editor would repaint it.
    Unknown,
    /// Nothing suggests that it waits for us.
    Busy,
}

/// How long a row must stay unchanged before it is acted on. The less certain its meaning, the longer.
const MOMENT: Duration = Duration::from_millis(50);
pub(super) const PAUSE: Duration = Duration::from_millis(250);
const SILENCE: Duration = Duration::from_millis(1500);

/// `editor` is whether a line editor has shown that it is reading.
pub(super) fn judge(screen: &Screen, editor: bool) -> Waiting {
    let row = String::from_utf8_lossy(screen.row()).to_lowercase();
    let shown = row.trim_end();
    let usual = ["$ ", "# ", "% "].iter().any(|ending| row.ends_with(ending));
    let surely_prompt = usual && (editor || shown.contains('@'));
    if (!surely_prompt && has_asking_word(shown)) || (!editor && shown == ">" && offers_choices(screen)) {
        Waiting::Question(SILENCE)
    } else if usual || row.ends_with("> ") {
        Waiting::Prompt(if editor { Duration::ZERO } else { MOMENT })
    } else if editor {
        Waiting::Prompt(PAUSE)
    } else if shown.is_empty() {
        let text = screen.text().to_lowercase();
        let line = text.trim_end().lines().next_back().unwrap_or_default();
        let asks = REQUESTS.split('|').any(|request| line.contains(request))
            || line.ends_with(['?', '？'])
            || (line.ends_with([':', '：']) && has_asking_word(line));
        if asks { Waiting::Question(2 * SILENCE) } else { Waiting::Busy }
    } else if shown.ends_with(['.', '…']) {
        Waiting::Busy
    } else if looks_like_prompt(shown) {
        Waiting::Prompt(SILENCE)
    } else {
        Waiting::Unknown
    }
}

/// Whether some row starts like `2)`, `2.` or `[2]`.
fn offers_choices(screen: &Screen) -> bool {
    let is_choice = |row: &str| row.strip_prefix('2').is_some_and(|rest| rest.starts_with([')', '.', ']', ':']));
    screen.text().lines().any(|row| is_choice(row.trim_start_matches([' ', '\t', '[', '('])))
}

/// Host names and paths, such as `me@login-1:~/select`, are not words.
fn has_asking_word(text: &str) -> bool {
    let words =
        text.split(|c: char| c.is_whitespace() || "[]()<>,!?:'\"".contains(c)).map(|word| word.trim_end_matches('.'));
    let mut words = words.filter(|word| !word.is_empty());
    words.any(|word| ASKING.split_whitespace().any(|asking| asking == word))
        || ASKING_IN_CHINESE.iter().any(|word| text.contains(word))
}

fn looks_like_prompt(row: &str) -> bool {
    let is_sign = |c: char| "$#%>λ".contains(c) || !(c.is_ascii() || c.is_alphanumeric() || "：？。！".contains(c));
    row.ends_with(is_sign) || (row.contains(['@', '~']) && !row.ends_with('?'))
}

/// Whether the bytes since the last Enter show that a line editor is reading now.
pub(super) fn editor_announced(raw: &[u8]) -> bool {
    let last = |sequence: &[u8]| memchr::memmem::rfind(raw, sequence);
    // Bracketed paste is on, or BusyBox has asked where its prompt ended.
    last(b"\x1b[?2004h") > last(b"\x1b[?2004l") || (raw.ends_with(b"\x1b[6n") && last(b"999").is_none())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn judged(shown: &str, editor: bool) -> Waiting {
        judge(&Screen::of(shown.as_bytes()), editor)
    }

    #[test]
    fn a_question_is_never_a_prompt() {
        for question in [
            "Press Enter to continue",
            "[oh-my-zsh] Would you like to update? [Y/n] ",
            "Your password has expired.\r\nCurrent password: ",
            "--- Type one of the keys in parentheses --- ",
            "Select> ",
            "请输入工单号：",
        ] {
            for editor in [false, true] {
                assert!(matches!(judged(question, editor), Waiting::Question(_)), "{question}");
            }
        }
        for question in ["Press any key to go on\r\n", "Change ticket # ", "1) web\r\n2) db\r\n> "] {
            assert!(matches!(judged(question, false), Waiting::Question(_)), "{question}");
        }
        for unknown in ["Who is it? ", "#? ", "Change: "] {
            assert_eq!(judged(unknown, false), Waiting::Unknown, "{unknown}");
        }
    }

    #[test]
    fn a_prompt_may_have_any_shape_under_an_editor() {
        for prompt in ["", "web-1: ", "what now? ", "➜  ~ ", "me@login-1:~/select: ", "..."] {
            assert!(matches!(judged(prompt, true), Waiting::Prompt(_)), "{prompt}");
        }
        for prompt in ["$ ", "[root@password-vault key]# ", "me@web:~> ", "❯ ", "web#", "[me@web ~]: "] {
            assert!(matches!(judged(prompt, false), Waiting::Prompt(_)), "{prompt}");
        }
    }

    #[test]
    fn a_slow_login_is_waited_for() {
        for busy in ["", "Last login: today\r\n", "Loading...", "Please read the password policy.\r\n"] {
            assert_eq!(judged(busy, false), Waiting::Busy, "{busy}");
        }
    }
}
