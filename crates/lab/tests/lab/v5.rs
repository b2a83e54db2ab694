//! The lab's v5 has the traps that the tests of exact entry rely on.

use castellan_lab::{Flavour, V5Build};

use crate::client::{PROMPT, Screen, log_in, with_web};

#[tokio::test]
async fn a_slash_logs_in_on_one_hit_and_two_slashes_only_narrow_a_list() {
    let lab = with_web().flavour(Flavour::V5(V5Build::TextForSmallWindow)).start().await.unwrap();
    let link = log_in(&lab).await;
    let mut screen = Screen::open(&link, 80, 23).await;
    screen.until("Opt> ").await;
    assert!(screen.ask("//10.0.0.1\r", "Opt> ").await.contains("Invalid input."));
    screen.ask("p\r", "Asset> ").await;
    assert!(screen.ask("//10.0.0.1\r", "Asset> ").await.contains("| 10.0.0.10 |"));
    assert!(screen.ask("//db\r", "Asset> ").await.contains("Search: 10.0.0.1 & db"));
    assert_eq!(lab.entries(), []);
    assert!(screen.ask("/10.0.0.1\r", PROMPT).await.contains("ssh://ops@10.0.0.10"));
    assert!(screen.ask("\x04", "Asset> ").await.contains("| 10.0.0.10 |"));
    assert!(!lab.prefers_text_mode());
}

#[tokio::test]
async fn the_key_for_text_mode_is_stored_and_enter_logs_in_from_the_full_screen() {
    let lab = with_web().flavour(Flavour::V5(V5Build::TextForUnknownTerminal)).start().await.unwrap();
    let link = log_in(&lab).await;
    let mut screen = Screen::open(&link, 80, 23).await;
    screen.until("\x1b[?1049h").await;
    screen.ask("/x\r", PROMPT).await;
    screen.ask("\x04", "\x1b[?1049h").await;
    screen.ask("t", "Opt> ").await;
    assert!(lab.prefers_text_mode());
    assert!(!Screen::open(&link, 200, 50).await.until("Opt> ").await.contains("\x1b[?1049h"));
}
