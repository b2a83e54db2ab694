//! Replays recordings of real KoKo releases. Expected rows come from slicing each table under its rule, which the
//! parser does not do for these tables; every other expectation is written out here from the scenario.
//!
//! Most recordings enter an asset by bare text, which `Menu` never sends, so each reply is fed without its echo to a
//! menu brought to the same point.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use regex_automata::meta::Regex;
use serde_json::Value;
use unicode_width::UnicodeWidthChar;

use super::*;
use crate::koko::filter::{self, Reaction, Review};
use crate::koko::lines::{Lines, Token};
use crate::koko::pages::{Numbering, Page};

/// What was typed, and everything printed before the next input. The first step has no input.
type Steps = Vec<(String, String)>;

const CLEAR: &str = "\x1b[H\x1b[2J";
const BANNER: &str = "\x1b[2J\t\t";
const TITLE: &str = "\x1b]2;ssh://";

fn load(path: &Path) -> Steps {
    let mut steps = vec![(String::new(), String::new())];
    for line in fs::read_to_string(path).unwrap().lines().skip(1) {
        let record: Value = serde_json::from_str(line).unwrap();
        let data = record[2].as_str().unwrap();
        match record[1].as_str().unwrap() {
            "i" => steps.push((data.into(), String::new())),
            "o" => steps.last_mut().unwrap().1 += data,
            _ => {}
        }
    }
    steps
}

fn children(dir: &Path) -> Vec<PathBuf> {
    fs::read_dir(dir).map(|entries| entries.map(|entry| entry.unwrap().path()).collect()).unwrap_or_default()
}

fn plain(text: &str) -> String {
    static ESCAPES: std::sync::LazyLock<Regex> =
        std::sync::LazyLock::new(|| Regex::new(r"\x1b\[[0-9;?]*[A-Za-z]|\r").unwrap());
    ESCAPES.split(text).map(|span| &text[span]).collect()
}

fn rows_under_rule(screen: &str) -> Vec<Vec<String>> {
    let screen = plain(screen);
    let mut lines = screen.lines().skip_while(|line| !line.starts_with("---"));
    let Some(rule) = lines.next() else { return Vec::new() };
    let slice = |line: &str| {
        let (mut cells, mut column) = (vec![String::new()], 0);
        for character in line.chars() {
            match rule.as_bytes().get(column) {
                Some(b'+') => cells.push(String::new()),
                _ => cells.last_mut().unwrap().push(character),
            }
            column += character.width().unwrap();
        }
        cells.iter().map(|cell| cell.trim().to_owned()).collect()
    };
    lines.take_while(|line| line.starts_with("  ")).map(slice).collect()
}

fn expected_assets(screen: &str) -> Vec<Asset> {
    let asset = |row: Vec<String>| {
        let cell = |at: usize| Some(row[at].clone()).filter(|cell| !cell.is_empty());
        Asset {
            name: row[1].clone(),
            address: row[2].clone(),
            platform: cell(3),
            node: cell(4),
            comment: cell(5),
            api: None,
        }
    };
    rows_under_rule(screen).into_iter().map(asset).collect()
}

fn check_page(screen: &str) {
    let text = plain(screen);
    let after = |labels: [&str; 2]| labels.iter().find_map(|label| text.split_once(label)).map(|(_, rest)| rest);
    let number =
        |labels| after(labels).map_or(0, |rest| rest.split([',', '，', '\n']).next().unwrap().parse().unwrap());
    let expected = Page {
        rows: expected_assets(screen),
        numbering: Numbering::PerPage {
            number: number(["\nPage: ", "页码："]),
            size: number([", Count: ", "每页行数："]),
            last_number: number(["Total Page: ", "总页数："]),
        },
        total: number(["Total Count: ", "总数量："]),
    };
    let term = after(["Search: ", "搜索："]).unwrap().lines().next().unwrap().trim();

    let mut lines = Lines::default();
    let read = screen.bytes().filter_map(|byte| match lines.push(byte) {
        Some(Token::Line(line)) => Some(line),
        _ => None,
    });
    assert_eq!(Page::read(&read.collect::<Vec<_>>(), term), Ok(expected));

    // Through the public interface, the screen must cause one effect, at its last byte and no sooner.
    let (body, last) = screen.split_at(screen.len() - 1);
    let searching = || {
        let mut menu = resumed();
        let effects = if term.is_empty() { menu.list() } else { menu.find(term) }.unwrap();
        let [Effect::Send(line)] = &effects[..] else { panic!("{effects:?}") };
        menu.feed(&[&line[..], b"\n"].concat());
        menu
    };
    let mut menu = check(searching, body, &[]);
    let effects = menu.feed(last.as_bytes());
    assert!(effects.len() == 1 && (menu.is_idle() || matches!(effects[0], Effect::Send(_))), "{effects:?}");
}

/// What the reply to `input` means while an asset is being entered.
fn expected_entry(scenario: &str, input: &str, reply: &str) -> (String, Vec<Effect>) {
    if let Some((_, title)) = reply.split_once(TITLE) {
        let (login, rest) = title.split_once('\x07').unwrap();
        let (username, address) = login.split_once('@').unwrap();
        return (address.into(), entered(username, address, rest));
    }
    let line = || plain(reply).lines().rev().skip(1).find(|line| !line.is_empty()).unwrap().to_owned();
    let password = |prompt: &str| event(Event::Question(Question::Password { prompt: prompt.into() }));
    let effects = match (scenario, input) {
        ("unreachable-refused" | "unreachable-timeout", _) => failed(Failure::Unreachable { line: line() }),
        ("asset-auth-failure" | "login-acl-reject" | "no-account", _) | ("multi-account-invalid", "0") => {
            failed(Failure::Refused { line: line() })
        }
        ("multi-account-back", "b") => {
            failed(Failure::Refused { line: "the bastion returned to its menu without giving a reason".into() })
        }
        ("unreachable-silent", _) => Vec::new(),
        ("multi-protocol", _) => sent("1"),
        ("manual-account", "manual-01") => event(Event::Question(Question::Username)),
        ("manual-account", _) => password("Manual input(kl_dev)'s password:"),
        ("account-without-secret", _) => password("ops(kl_ops)'s password:"),
        (_, "multi-01") | ("multi-account-invalid", _) => {
            let rows = [("Manual input", "@INPUT"), ("ops", "kl_ops"), ("开发账号", "kl_dev")];
            let account = |(index, (name, username)): (u32, (&str, &str))| Account {
                index,
                name: name.into(),
                username: username.into(),
            };
            event(Event::AccountChoice((1..).zip(rows).map(account).collect()))
        }
        other => panic!("no expectation for {other:?}: {reply:?}"),
    };
    ("h1".into(), effects)
}

/// Checks one reply of the menu and says what kind it was.
fn check_menu_reply(scenario: &str, input: &str, output: &str) -> &'static str {
    let input = input.split('\r').next().unwrap();
    let reply = output.split_once("\r\n").map_or("", |(_, reply)| reply);
    if output.contains(BANNER) {
        let (banner, closing) = output.split_at(output.rfind("Opt> ").unwrap() + "Opt> ".len());
        let mut menu = check(Menu::new, banner, &event(Event::Ready(MenuKind::V3OrV4)));
        if scenario == "idle-menu" {
            assert_eq!(feed(&mut menu, closing, 1), failed(Failure::Closed { line: closing.trim().into() }));
        }
        "banner"
    } else if reply.starts_with(CLEAR) || scenario == "search-none" && input != "q" {
        check_page(reply);
        "asset page"
    } else if ["q", "g", "s", "\x03", "abc", "/twin\n"].contains(&input) {
        "never sent"
    } else {
        let (address, expected) = expected_entry(scenario, input, reply);
        check(|| entering(&address), reply, &expected);
        "entry step"
    }
}

/// Checks one reply inside an asset and says what kind it was.
fn check_asset_reply(scenario: &str, input: &str, output: &str) -> &'static str {
    if (scenario, input) == ("acl-review", "y") {
        let outcome = filter::review_outcome(output.as_bytes());
        match (output.contains("chmod 600"), output.contains("chmod 777"), &outcome) {
            (true, _, Review::Approved { consumed }) => assert!(output[*consumed..].starts_with("\r\n\x1b[?2004l")),
            (_, true, Review::Rejected { message }) => assert!(message.contains("admin") && message.contains("chmod")),
            (false, false, Review::Waiting) => {}
            _ => panic!("{outcome:?} for {output:?}"),
        }
        return "review outcome";
    }
    let Some((command, after_cr)) = input.strip_suffix('\r').and_then(|c| Some((c, output.strip_prefix(c)?))) else {
        return "other input";
    };
    let expected = match (scenario, command.split(' ').next().unwrap()) {
        ("acl-review", "chmod" | "") => Reaction::ReviewQuestion,
        ("acl-warn", "chgrp") => Reaction::WarnQuestion,
        _ if after_cr.starts_with("\r\n\x1b[31m") => {
            Reaction::Rejected { message: plain(after_cr).lines().nth(1).unwrap().into() }
        }
        _ => {
            assert!(!after_cr.contains("forbidden") && !after_cr.contains("被禁止"), "{after_cr:?}");
            if after_cr.len() > 2 { Reaction::None } else { Reaction::Undecided }
        }
    };
    for length in 0..after_cr.len() {
        let early = filter::reaction(&after_cr.as_bytes()[..length]);
        assert!(early == Reaction::Undecided || early == expected, "{early:?} at {length} of {after_cr:?}");
    }
    assert_eq!(filter::reaction(after_cr.as_bytes()), expected, "{after_cr:?}");
    if expected == Reaction::None || expected == Reaction::Undecided { "command passed" } else { "command filtered" }
}

#[test]
#[ignore = "needs CASTELLAN_REFERENCE_DIR"]
fn every_recorded_screen_is_read() {
    let dir = reference_dir();
    let folders: Vec<PathBuf> = children(&dir.join("koko-captures")).iter().flat_map(|dir| children(dir)).collect();
    let mut counts: BTreeMap<&str, usize> = BTreeMap::new();
    for path in folders.iter().flat_map(|dir| children(dir)) {
        let scenario = path.file_stem().unwrap().to_str().unwrap();
        // A direct login has no menu.
        if scenario.starts_with("direct-") {
            continue;
        }
        println!("{}", path.display());
        *counts.entry("recording").or_default() += 1;
        let mut in_asset = false;
        for (input, output) in load(&path) {
            let check = if in_asset { check_asset_reply } else { check_menu_reply };
            *counts.entry(check(scenario, &input, &output)).or_default() += 1;
            let at_menu = filter::ends_with_menu_prompt(output.as_bytes()).is_some();
            // A bare `> ` is the shell asking for the rest of a command.
            assert_eq!(at_menu, output.ends_with("> ") && !plain(&output).ends_with("\n> "), "{output:?}");
            in_asset = (in_asset || output.contains(TITLE)) && !at_menu;
            let cut_off = filter::cut_off(output.as_bytes());
            assert_eq!(cut_off.is_some(), scenario == "idle-asset" && output.contains(TITLE));
        }
    }
    println!("{counts:?}");
    for kind in ["banner", "asset page", "entry step", "review outcome", "command passed", "command filtered"] {
        assert!(counts.contains_key(kind), "no {kind} was found");
    }
}

#[test]
#[ignore = "needs CASTELLAN_REFERENCE_DIR"]
fn recorded_dialogues_are_followed_line_for_line() {
    let dir = reference_dir();
    for folder in ["v4.10.1/en", "v4.10.1/zh", "v3.10.20/en", "v3.10.20/zh"] {
        let steps = |name: &str| load(&dir.join(format!("koko-captures/{folder}/{name}.cast")));
        for size in CUTS {
            // Plays the recording for as long as the menu types what it typed.
            let follow = |menu: &mut Menu, mut effects: Vec<Effect>, steps: &[(String, String)]| {
                for (input, output) in steps {
                    if effects != [Effect::Send(input.clone().into_bytes())] {
                        break;
                    }
                    effects = feed(menu, output, size);
                }
                let [Effect::Event(event)] = &effects[..] else { panic!("{folder}: {effects:?}") };
                event.clone()
            };
            for (name, pages) in [("list-80x24", 4), ("list-200x50", 2)] {
                let (steps, mut menu) = (steps(name), Menu::new());
                assert_eq!(feed(&mut menu, &steps[0].1, size), event(Event::Ready(MenuKind::V3OrV4)));
                let effects = menu.list().unwrap();
                let Event::Listed(listing) = follow(&mut menu, effects, &steps[1..]) else { panic!("{folder}") };
                assert_eq!((listing.assets.len(), listing.reported_total, listing.complete), (60, Some(60), true));
                let expected: Vec<Asset> =
                    steps[1..=pages].iter().flat_map(|(_, page)| expected_assets(page)).collect();
                assert_eq!(listing.assets, expected);
                assert_eq!(listing.assets.iter().filter(|asset| name_is_cut(asset)).count(), 3);
            }
            for (name, expected) in [
                ("search-prefix-both", Event::Found(asset("app-one", "127.0.0.1"))),
                (
                    "search-prefix-only-longer",
                    Event::Failed(Failure::NotFound { similar: vec![asset("app-ten", "127.0.0.10")] }),
                ),
            ] {
                let mut menu = resumed();
                let effects = menu.find("127.0.0.1").unwrap();
                assert_eq!(follow(&mut menu, effects, &steps(name)[3..]), expected);
            }
            if folder.starts_with("v4") {
                let (steps, mut menu) = (steps("search-slash-first"), resumed());
                let effects = menu.find("single-01").unwrap();
                let Event::Found(found) = follow(&mut menu, effects, &steps[1..]) else { panic!("{folder}") };
                let effects = menu.enter(&found).unwrap();
                let event = follow(&mut menu, effects, &steps[2..]);
                assert!(
                    matches!(event, Event::Entered { username, address, .. } if username == "kl_ops" && address == "127.0.1.1")
                );
            }
        }
    }
}
