//! Which first screens are menus, and which are not.

use super::*;

const V2: [&str; 10] = ["part IP, Hostname, Comment", "/ + IP, Hostname", "p", "g", "d", "k", "r", "s", "h", "q"];
const V4: [&str; 11] = ["part IP, Hostname, Comment", "/ + IP, Hostname", "p", "g", "h", "d", "k", "r", "s", "?", "q"];
pub const V5: [&str; 9] = ["/ + IP, Hostname, Comment", "p", "g", "c", "f", "s", "t", "?", "q"];
const ENGLISH: &str = "\tN) Enter \x1b[1;32mKEY\x1b[0m to display a list.\r\n";

fn banner_with(title: &str, item: &str, keys: &[&str]) -> String {
    let items = (1..).zip(keys).map(|(number, key)| item.replacen('N', &format!("{number:2}"), 1).replace("KEY", key));
    format!("\x1b[H\x1b[2J\t\t\x1b[1;32mAnn,\x1b[0m  {title}\r\n\r\n{}", items.collect::<String>())
}

pub fn banner(keys: &[&str]) -> String {
    banner_with("Welcome", ENGLISH, keys)
}

#[track_caller]
fn assert_foreign(screen: &str, expected: Foreign) -> String {
    let shown = CUTS.map(|size| {
        let mut menu = Menu::new();
        let effects = feed(&mut menu, screen, size);
        let [Effect::Event(Event::Failed(Failure::NoMenu { seen, screen }))] = &effects[..] else {
            panic!("{effects:?} for {screen:?}")
        };
        assert_eq!((*seen, menu.find("web"), menu.list()), (expected, Err(NotReady), Err(NotReady)));
        screen.clone()
    });
    shown[0].clone()
}

#[test]
fn each_menu_is_known_by_its_keys_in_any_language() {
    let oldest = ["part IP", "/ + IP", "p", "g", "d", "r", "h", "q"];
    for item in [
        ENGLISH,
        "\tN) 输入 \x1b[1;32mKEY\x1b[0m 进行显示.\r\n",
        "\tN) \x1b[1;32mKEY\x1b[0m를 입력해 보기\r\n",
        "\tN) Nhập \x1b[1;32mKEY\x1b[0m để xem\r\n",
        // Korean v4 puts the line end where the key belongs.
        "\tN) KEY.표시에 대해 \x1b[1;32m\r\n\x1b[0m를 입력하세요",
    ] {
        for (keys, kind) in
            [(&oldest[..], MenuKind::V2), (&V2, MenuKind::V2), (&V4, MenuKind::V3OrV4), (&V5, MenuKind::V5Text)]
        {
            check(Menu::new, &(banner_with("Welcome", item, keys) + "Opt> "), &event(Event::Ready(kind)));
        }
    }
}

#[test]
fn a_title_and_an_announcement_may_say_anything() {
    let title = "ann@corp:~$ Opt> title\r\n1) pay in $ only\r\n2) p";
    let announcement = "\x1b[1;32m\r\nAnnouncement: a\r\n\x1b[0m\n\x1b[1;32m1) type / at\r\nOpt> \r\n2) not p\r\n\
                        \x1b[?1049hroot@db:~# \r\nConnect idle more than 5 minutes, disconnect\r\n\x1b[0m\r\n";
    for (keys, kind) in [(&V4[..], MenuKind::V3OrV4), (&V5, MenuKind::V5Text)] {
        let mut menu = check(Menu::new, &(banner_with(title, ENGLISH, keys) + announcement), &[]);
        assert_eq!(menu.list(), Err(NotReady));
        assert_eq!(menu.feed(b"Opt> \x1b[5D\x1b[KOpt> "), event(Event::Ready(kind)));
        assert!(menu.is_idle());
    }
}

#[test]
fn a_title_cannot_make_text_mode_pass_for_an_older_menu() {
    let screen = banner_with(&banner(&V4), ENGLISH, &V5) + "Opt> ";
    check(Menu::new, &screen, &event(Event::Ready(MenuKind::V5Text)));
}

#[test]
fn a_foreign_screen_fails_at_once_and_takes_no_input() {
    assert_foreign("\x1b[?1049h\x1b[22;0;0t\x1b[H\x1b[2JOpt> ", Foreign::FullScreen);
    assert_foreign("Connecting to ops@10.0.0.1\r\n\x1b]2;ssh://ops@10.0.0.1\x07", Foreign::Session);
    for prompt in ["ann@db:~$ ", "\x1b[?2004h[root@db ~]# ", "db% ", "$ ", "\x1b[32mann\x1b[0m@db ~> "] {
        let shown =
            assert_foreign(&format!("# Usage of /: 5% of 9GB\r\nLast login: today\r\n{prompt}"), Foreign::Shell);
        assert!(shown.contains("Last login: today\n"), "{shown}");
    }
    let reordered = ["/ + IP", "p", "g", "h", "d", "k", "r", "s", "?", "q"];
    for other in [String::new(), "Pick a host\r\n".into(), banner(&reordered), banner(&V4[..10])] {
        assert_foreign(&(other + "Opt> "), Foreign::OtherMenu);
    }
}

#[test]
fn last_words_in_place_of_a_menu_are_kept() {
    assert_eq!(Menu::new().failure_at_close(), None);
    let menu = check(Menu::new, "This terminal cannot run the TUI.\r\n", &[]);
    let screen = "This terminal cannot run the TUI.".to_owned();
    assert_eq!(menu.failure_at_close(), Some(Failure::NoMenu { seen: Foreign::LastWords, screen }));
}
