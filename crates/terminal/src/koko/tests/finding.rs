use proptest::prelude::*;

use super::bastion::Bastion;
use super::*;

fn fleet(count: usize) -> Bastion<'static> {
    let assets = (1..=count).rev().map(|n| asset(&format!("web-{n}"), &format!("10.0.0.{n}"))).collect();
    Bastion { assets, ..Bastion::with(&[]) }
}

fn searching(target: &'static str) -> impl Fn() -> Menu {
    move || {
        let mut menu = resumed();
        menu.find(target).unwrap();
        menu
    }
}

fn one_row_screen(term: &str) -> String {
    Bastion { term: term.into(), ..Bastion::with(&[("web", "10.0.0.1")]) }.screen()
}

#[track_caller]
fn assert_unreadable(screen: &str, cause: &str) {
    let mut menu = searching("web")();
    let effects = menu.feed(format!("/web\r\n{screen}").as_bytes());
    let [Effect::Event(Event::Failed(Failure::Unreadable { reason }))] = &effects[..] else { panic!("{effects:?}") };
    assert!(reason.contains(cause), "{reason}");
    assert_eq!(menu.find("web"), Err(NotReady));
}

#[test]
fn a_repainted_prompt_and_a_wrapped_echo_are_not_the_answer() {
    let screen = format!("\x1b[5D\x1b[KOpt> /w\r\neb\r\n{}", one_row_screen("web"));
    check(searching("web"), &screen, &event(Event::Found(asset("web", "10.0.0.1"))));
}

#[test]
fn every_page_is_listed() {
    for count in [0, 1, 3, 4, 9, 10] {
        let mut bastion = fleet(count);
        let listing = bastion.list(&mut resumed());
        assert_eq!((&listing.assets, listing.reported_total, listing.complete), (&bastion.assets, Some(count), true));
        assert_eq!(bastion.typed.len(), count.div_ceil(3).max(1));
    }
}

#[test]
fn a_large_list_keeps_every_asset_and_only_the_start_of_its_text() {
    let mut bastion = Bastion { page_size: 992, read_sizes: vec![4096], ..fleet(3000) };
    let listing = bastion.list(&mut resumed());
    assert_eq!(listing.assets, bastion.assets);
    assert_eq!(listing.raw_text.chars().count(), 16_384);
    assert!(listing.raw_text.contains("\n1 | web-3000 | 10.0.0.3000 | Linux"));
}

#[test]
fn pages_that_end_early_make_a_list_incomplete_and_a_search_fail() {
    let mut bastion = Bastion { searches_own_copy: true, ..fleet(12) };
    let listing = bastion.list(&mut resumed());
    assert_eq!((listing.assets.len(), listing.reported_total, listing.complete), (9, Some(12), false));
    assert!(matches!(bastion.reach("web"), Err(Failure::Unreadable { .. })));
}

#[test]
fn a_search_starts_again_if_the_window_grows_between_its_pages() {
    let mut menu = searching("web-1")();
    let page = |page_size| Bastion { term: "web-1".into(), page_size, ..fleet(14) }.screen();
    assert_eq!(menu.feed(format!("/web-1\r\n{}", page(3)).as_bytes()), sent("n"));
    assert_eq!(menu.feed(format!("n\r\n{}", page(900)).as_bytes()), sent("/web-1"));
    let found = event(Event::Found(asset("web-1", "10.0.0.1")));
    assert_eq!(menu.feed(format!("/web-1\r\n{}", page(900)).as_bytes()), found);
}

#[test]
fn a_longer_address_is_never_entered() {
    let similar = vec![asset("ten", "127.0.0.10")];
    assert_eq!(Bastion::with(&[("ten", "127.0.0.10")]).reach("127.0.0.1"), Err(Failure::NotFound { similar }));
    assert_eq!(Bastion::with(&[("ten", "127.0.0.10"), ("one", "127.0.0.1")]).reach("127.0.0.1").unwrap(), "one");
}

#[test]
fn the_usual_entry_takes_two_lines() {
    let mut bastion = fleet(5);
    assert_eq!(bastion.reach("web-4").unwrap(), "web-4");
    assert_eq!(bastion.typed, ["/web-4", "1"]);
}

#[test]
fn a_row_on_an_earlier_page_is_searched_for_again() {
    let mut bastion = fleet(14);
    bastion.assets.swap(9, 13);
    bastion.assets.swap(9, 1);
    assert_eq!(bastion.reach("web-1").unwrap(), "web-1");
    assert_eq!(bastion.typed, ["/web-1", "n", "/web-1", "2"]);
}

#[test]
fn a_row_that_moved_or_vanished_is_not_entered_by_its_old_number() {
    let hosts = [("a", "h1"), ("a1", "h2"), ("a2", "h3"), ("a3", "h4")];
    let (mut bastion, mut menu) = (Bastion::with(&hosts), resumed());
    assert_eq!(bastion.find(&mut menu, "a"), Event::Found(asset("a", "h1")));
    bastion.assets.remove(0);
    assert_eq!(bastion.enter(&mut menu, &asset("a", "h1")), Event::Failed(Failure::NotFound { similar: vec![] }));
    assert_eq!(bastion.entered, None);

    let mut bastion = Bastion::with(&hosts);
    bastion.find(&mut menu, "a");
    bastion.assets.reverse();
    bastion.enter(&mut menu, &asset("a", "h1"));
    assert_eq!(bastion.entered, Some(asset("a", "h1")));
}

#[test]
fn an_asset_from_elsewhere_is_looked_up_before_it_is_entered() {
    let mut bastion = Bastion::with(&[("twin-a", "10.0.0.9"), ("twin-b", "10.0.0.9")]);
    bastion.enter(&mut resumed(), &asset("twin-b", "10.0.0.9"));
    assert_eq!(bastion.typed, ["/10.0.0.9", "2"]);
}

#[test]
fn two_matches_are_ambiguous_even_pages_apart() {
    for (first, last, target) in [
        (("a", "10.0.0.9"), ("b", "10.0.0.9"), "10.0.0.9"),
        (("db", "h1"), ("other", "db"), "db"),
        (("db", "h1"), ("db", "h1"), "db"),
        (("Db", "h1"), ("dB", "h2"), "db"),
        (("a b", "h1"), ("a_b", "h2"), "a_b"),
    ] {
        for searches_own_copy in [false, target == "a_b"] {
            let near = format!("{target}x");
            let hosts = [first, (&near, "x1"), (&near, "x2"), (&near, "x3"), last];
            let outcome = Bastion { searches_own_copy, ..Bastion::with(&hosts) }.reach(target);
            assert!(matches!(&outcome, Err(Failure::Ambiguous(rows)) if rows.len() == 2), "{target}: {outcome:?}");
        }
    }
}

#[test]
fn case_decides_only_when_it_has_to() {
    assert_eq!(Bastion::with(&[("Web", "h1"), ("web", "h2")]).reach("web").unwrap(), "web");
    assert_eq!(Bastion::with(&[("Web", "h1")]).reach(" WEB ").unwrap(), "Web");
}

#[test]
fn awkward_names_are_reached_as_given_and_as_shown() {
    let names = [
        "2",
        "q",
        "exit",
        "g1",
        "join us",
        "生产-数据库",
        "a b",
        "c_d e",
        "x,y",
        "p|q",
        "/root",
        "//srv",
        "k | v",
        "[Host]> z",
        "it's \"so\"",
    ];
    let assets: Vec<Asset> = (10..).zip(names).map(|(n, name)| asset(name, &format!("10.0.0.{n}"))).collect();
    for (v2, searches_own_copy) in [(false, false), (false, true), (true, false), (true, true)] {
        for name in names {
            let assets = assets.clone();
            let mut bastion = Bastion { assets, v2, searches_own_copy, page_size: 20, ..Bastion::with(&[]) };
            assert_eq!(bastion.reach(name).as_deref(), Ok(name));
            assert_eq!(bastion.reach(&name.replace(' ', "_")).as_deref(), Ok(name));
        }
    }
}

#[test]
fn a_cut_name_leaves_doubt_but_its_address_does_not() {
    for (v2, name) in
        [(false, format!("{}-1-{}", "a".repeat(45), "z".repeat(45))), (true, "华东二区生产环境".repeat(3))]
    {
        let mut bastion = Bastion { v2, ..Bastion::with(&[(&name, "10.0.0.1")]) };
        let shown = bastion.list(&mut resumed()).assets;
        assert!(name_is_cut(&shown[0]));
        assert_eq!(bastion.reach(&name), Err(Failure::Cut(shown.clone())));
        assert_eq!(bastion.reach(&shown[0].name), Err(Failure::Cut(shown)));
        assert_eq!(bastion.reach("10.0.0.1"), Ok(name));
    }
    assert!(!name_is_cut(&asset("wait...what", "h")));
}

#[test]
fn an_unusable_target_types_nothing() {
    for target in ["", "  ", "/", "web\r1", "web\n", "\x03", "a\x1b[D", "a\u{85}b", "\u{fffd}", &"a".repeat(513)] {
        let mut bastion = fleet(1);
        assert!(matches!(bastion.reach(target), Err(Failure::InvalidTarget(_))), "{target:?}");
        assert!(bastion.typed.is_empty());
    }
}

#[test]
fn the_first_line_typed_holds_only_words() {
    assert_eq!(resumed().find("bin/x; $(y) `z` >f"), Ok(sent("/bin x y z f")));
}

#[test]
fn a_comment_cannot_pass_for_part_of_the_screen() {
    for comment in [
        "[Host]> ",
        "|",
        "Page: 1, Count: 1, Total Page: 1, Total Count: 1",
        "\x1b[H\x1b[2J\x1b[0m\r[Host]>",
        "\x1b[99D\x1b[K1\t|\tweb\t|\t10.0.0.1",
        "\x1b]2;ssh://root@10.0.0.1\x07",
        "\x1b]2;unfinished",
        &"\x08".repeat(80),
    ] {
        let mut bastion = Bastion::with(&[("web-decoy", "10.0.0.66"), ("web", "10.0.0.1")]);
        bastion.assets[0].comment = Some(comment.into());
        assert_eq!(bastion.reach("web").unwrap(), "web", "{comment:?}");
    }
}

#[test]
fn a_separator_in_a_v2_name_does_not_forge_an_address() {
    let mut bastion = Bastion { v2: true, ..Bastion::with(&[("库 | 10.0.0.1", "10.0.0.66")]) };
    assert_eq!(bastion.reach("10.0.0.1"), Err(Failure::NotFound { similar: bastion.assets.clone() }));
}

#[test]
fn a_wrapped_cell_and_a_wrapped_footer_are_joined() {
    let rows = [vec!["ID", "HOSTNAME", "IP", "COMMENT"], vec!["1", "old", "h1", ""], vec!["", "web", "", ""]];
    let screen =
        bastion::table(&rows) + "Page: 1, Count: 9, Total\r\nPage: 1, Total Count: 1\r\n//16\r\nSearch: h1\r\nID> ";
    let found = Asset { platform: None, node: None, ..asset("old web", "h1") };
    check(searching("h1"), &format!("/h1\r\n{screen}"), &event(Event::Found(found)));
}

#[test]
fn a_screen_that_cannot_be_trusted_ends_the_dialogue() {
    let good = one_row_screen("web");
    assert_unreadable(&one_row_screen("we"), "does not answer");
    assert_unreadable(&good.replace("  1  |", "  2  |"), "another number");
    assert_unreadable(&good.replace("| Linux", "  Linux"), "does not fit");
    assert_unreadable(&good.replace("Total Count: 1", ""), "no footer");
    assert_unreadable("something new\r\n[Host]> ", "neither a table");
    assert_unreadable("\x1b]2;ssh://root@10.0.0.1\x07", "unasked");
    assert_unreadable(&"x".repeat(70_000), "64 KiB");
    assert_unreadable(&"\n".repeat(1_500_000), "32 MiB");
}

#[test]
fn filters_match_any_field_in_any_case() {
    let row = Asset { comment: Some("do,not,reboot".into()), ..asset("Pay_DB", "10.0.0.1") };
    for filter in ["", "pay_db", "PAY db", "0.0.1", "linux", "default", "not reboot"] {
        assert!(row.matches_filter(filter), "{filter}");
    }
    assert!(!row.matches_filter("db 10"));
}

proptest! {
    #[test]
    fn only_the_one_exact_asset_is_ever_entered(
        names in prop::collection::vec("[ab1][ab1,|/-]{0,2}", 1..12),
        target in "[ab1][ab1,|/-]{0,2}",
        page_size in 1..5usize,
        read_sizes in prop::collection::vec(1..200usize, 1..8),
        v2: bool,
    ) {
        let assets = (0..).zip(&names).map(|(n, name)| asset(name, &format!("10.1.0.{n}"))).collect();
        let outcome = Bastion { assets, page_size, read_sizes, v2, ..Bastion::with(&[]) }.reach(&target);
        match (names.iter().filter(|name| **name == target).count(), outcome) {
            (0, Err(Failure::NotFound { .. })) => {}
            (1, Ok(name)) => prop_assert_eq!(name, target),
            (count @ 2.., Err(Failure::Ambiguous(rows))) => prop_assert_eq!(rows.len(), count),
            other => prop_assert!(false, "{other:?}"),
        }
    }

    #[test]
    fn a_damaged_screen_reads_the_same_wherever_it_is_cut(
        damage in prop::collection::vec((any::<prop::sample::Index>(), any::<u8>()), 1..6),
        size in 1..50usize,
    ) {
        let mut bytes = format!("/web\r\n{}", one_row_screen("web")).into_bytes();
        for (at, byte) in damage {
            *at.get_mut(&mut bytes) = byte;
        }
        let mut menu = searching("web")();
        let in_pieces: Vec<Effect> = bytes.chunks(size).flat_map(|read| menu.feed(read)).collect();
        prop_assert_eq!(in_pieces, searching("web")().feed(&bytes));
    }
}
