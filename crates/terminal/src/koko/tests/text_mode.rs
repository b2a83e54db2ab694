//! v5's text mode, screen by screen.

use super::banners::{V5, banner};
use super::bastion::table;
use super::*;

const BACK: &str = "\x1b[1;32m[b]\x1b[0m Back  ·  \x1b[1;32m[exit]\x1b[0m End session\r\r\n";
const NEXT: &str = "\x1b[1;32m[n]\x1b[0m Next page  ·  ";
const DIAL: &str = "Connecting to ops(root)@h1…  0.0\x08\x08\x080.1\r\n";

/// A list whose rows are numbered from `first`. Each row's address is `h` and its number.
fn list(first: usize, names: &[&str], status: &str, next: &str) -> String {
    let cells: Vec<_> = (first..).zip(names).map(|(id, name)| (id.to_string(), name, format!("h{id}"))).collect();
    let mut rows = vec![vec!["序号", "名称", "地址", "平台", "组织", "备注"]];
    rows.extend(cells.iter().map(|(id, name, address)| vec![&**id, name, address, "Linux", "Default", ""]));
    format!("\x1b[H\x1b[2J{}{}", table(&rows), footer(status, next))
}

fn footer(status: &str, next: &str) -> String {
    format!("--------\r\r\n{status}\r\r\nSearch: //keyword (refine) · /keyword\r\r\n{next}{BACK}Asset> ")
}

fn choice(rows: &[Vec<&str>], next: &str, prompt: &str) -> String {
    let table = if rows.is_empty() { String::new() } else { table(rows) };
    format!("{table}────────\r\r\nCurrent asset: [n] web(h1)\r\r\n{next}{BACK}{prompt}")
}

fn accounts(ids: &[&'static str], next: &str) -> String {
    let rows = ids.iter().map(|id| vec![*id, "ops", "root"]);
    choice(&[vec!["NO", "NAME", "USERNAME"]].into_iter().chain(rows).collect::<Vec<_>>(), next, "Account> ")
}

fn protocols(second: &str) -> String {
    choice(&[vec!["아이디", "프로토콜"], vec!["1", "telnet"], vec!["2", second]], "", "Protocol> ")
}

/// Expects each line to be sent in turn, answers it with its screen, and gives what follows the last.
#[track_caller]
fn play(menu: &mut Menu, mut effects: Vec<Effect>, dialogue: &[(&str, &str)]) -> Vec<Effect> {
    for (line, screen) in dialogue {
        assert_eq!(effects, sent(line));
        let reply = format!("{line}\r\n{screen}");
        let (body, last) = reply.split_at(reply.len() - 1);
        assert_eq!(feed(menu, body, 1), [], "{screen:?}");
        effects = menu.feed(last.as_bytes());
    }
    effects
}

/// A menu that has sent `//web`.
fn searching() -> (Menu, Vec<Effect>) {
    let mut menu = check(Menu::new, &(banner(&V5) + "Opt> "), &event(Event::Ready(MenuKind::V5Text)));
    let effects = menu.find("web").unwrap();
    let effects = play(&mut menu, effects, &[("p", &list(1, &["web"], "Search tip: / + IP", ""))]);
    (menu, effects)
}

fn search(dialogue: &[(&str, &str)]) -> (Menu, Vec<Effect>) {
    let (mut menu, effects) = searching();
    let effects = play(&mut menu, effects, dialogue);
    (menu, effects)
}

fn enter(dialogue: &[(&str, &str)]) -> (Menu, Vec<Effect>) {
    let (mut menu, _) = search(&[("//web", &web())]);
    let effects = menu.enter(&asset("web", "h1")).unwrap();
    let effects = play(&mut menu, effects, dialogue);
    (menu, effects)
}

fn web() -> String {
    list(1, &["web"], "Search: web", "")
}

#[test]
fn a_search_after_another_or_after_a_session_starts_from_the_help_screen() {
    let (after_search, effects) = search(&[("//web", &web())]);
    assert_eq!(effects, event(Event::Found(asset("web", "h1"))));
    for mut menu in [after_search, Menu::resumed(MenuKind::V5Text)] {
        let effects = menu.find("web").unwrap();
        let help = banner(&V5) + "[b] Back to assets\r\r\nOpt> ";
        assert_eq!(play(&mut menu, effects, &[("?", &help), ("p", &web())]), sent("//web"));
    }
}

#[test]
fn a_row_on_a_later_page_is_entered_by_its_running_number() {
    for (first, second) in [
        ("Search: web    1-2 / 3", "Search: web    3-3 / 3"),
        ("搜索：web    1-2 / 可连接 3 / 总数 9", "搜索：web    3-3 / 可连接 3 / 总数 9"),
        ("Recherche : web  ·  ⊘ Cannot connect\r\r\n   1-2 / 3", "Recherche : web\r\r\n   3-3 / 3"),
        ("Search: web · ⊘ Cannot connect    1-2 / 3", "Search: web    3-3 / 3"),
        // The window grew between the pages, so KoKo counts only one.
        ("Search: web    1-2 / 3", "Search: web"),
    ] {
        let pages = [list(1, &["web-a", "⊘ web-b"], first, NEXT), list(3, &["web"], second, "")];
        let (mut menu, effects) = search(&[("//web", &pages[0]), ("n", &pages[1])]);
        assert_eq!(effects, event(Event::Found(asset("web", "h3"))));
        assert_eq!(menu.enter(&asset("web", "h3")), Ok(sent("3")));
    }
}

#[test]
fn a_listing_has_every_page_and_may_be_searched_at_once() {
    let mut menu = check(Menu::new, &(banner(&V5) + "Opt> "), &event(Event::Ready(MenuKind::V5Text)));
    let effects = menu.list().unwrap();
    let pages = [list(1, &["a", "⊘ b"], "⊘ Cannot connect    1-2 / 3", NEXT), list(3, &["c"], "    3-3 / 3", "")];
    let effects = play(&mut menu, effects, &[("p", &pages[0]), ("n", &pages[1])]);
    let [Effect::Event(Event::Listed(listing))] = &effects[..] else { panic!("{effects:?}") };
    assert_eq!(
        (&listing.assets[..], listing.complete),
        (&[asset("a", "h1"), asset("b", "h2"), asset("c", "h3")][..], true)
    );
    assert_eq!(menu.find("web"), Ok(sent("//web")));
}

#[test]
fn nothing_found_is_told_from_a_list_that_could_not_be_loaded() {
    let red = |line: &str| format!("\x1b[31m{line}\x1b[0m\r\r\n{}", footer("Search: web", ""));
    for empty in [red("No matching assets"), footer("Search: web    0-0 / Connectable 0 / Total 2", "")] {
        assert_eq!(search(&[("//web", &empty)]).1, failed(Failure::NotFound { similar: vec![] }));
    }
    let reason = "the bastion showed no list: Assets unavailable. (HTTP 502)".into();
    assert_eq!(search(&[("//web", &red("Assets unavailable. (HTTP 502)"))]).1, failed(Failure::Unreadable { reason }));
}

#[test]
fn a_list_that_may_hide_a_row_is_not_trusted() {
    for screen in [
        list(1, &["web"], "Search: db & web", ""),
        list(1, &["web"], "Search: web & db", ""),
        list(1, &["web"], "Search: web1", ""),
        list(1, &["web"], "Search: web", NEXT),
        list(1, &["web"], "Search: web    1-2 / 2", ""),
        list(2, &["web"], "Search: web    2-2 / 2", ""),
        "Search condition already included: web\r\r\nAsset> ".into(),
    ] {
        let (_, effects) = search(&[("//web", &screen)]);
        assert!(matches!(&effects[..], [Effect::Event(Event::Failed(Failure::Unreadable { .. }))]), "{screen:?}");
    }
}

#[test]
fn accounts_are_read_from_every_page_before_one_is_chosen() {
    let (mut menu, effects) =
        enter(&[("1", &protocols("ssh")), ("2", &accounts(&["1", "2"], NEXT)), ("n", &accounts(&["3"], ""))]);
    let all = (1..=3).map(|index| Account { index, name: "ops".into(), username: "root".into() }).collect();
    assert_eq!(effects, event(Event::AccountChoice(all)));
    let effects = menu.choose_account(1).unwrap();
    assert_eq!(
        play(&mut menu, effects, &[("1", &format!("{DIAL}\x1b]2;ssh://root@h1\x07"))]),
        entered("root", "h1", "")
    );
}

#[test]
fn an_account_keeps_its_index_when_the_last_used_comes_first() {
    let rows = [vec!["NO", "NAME", "USERNAME"], vec!["1", "ops", "root"], vec!["2", "dba", "mysql"]];
    let (mut menu, effects) = enter(&[("1", &choice(&rows, "", "Account> "))]);
    let account = |index, name: &str, username: &str| Account { index, name: name.into(), username: username.into() };
    assert_eq!(effects, event(Event::AccountChoice(vec![account(1, "dba", "mysql"), account(2, "ops", "root")])));
    assert_eq!((menu.choose_account(0), menu.choose_account(3)), (Err(NotReady), Err(NotReady)));
    assert_eq!(menu.choose_account(1), Ok(sent("2")));
}

#[test]
fn a_failed_entry_is_not_tried_again_and_ends_at_the_list() {
    let line = "连接失败: 网络不通（连接拒绝）: dial tcp 10.0.0.1:22: connect: connection refused".to_owned();
    let sole = format!("{DIAL}\x1b[31m{line}\n\r\x1b[0m{}", accounts(&["1"], ""));
    let (menu, effects) = enter(&[("1", &protocols("ssh")), ("2", &sole), ("b", &protocols("ssh")), ("b", &web())]);
    assert_eq!((effects, menu.is_idle()), (failed(Failure::Unreachable { line }), true));

    let line = "连接失败: 认证失败（用户名或密码错误）: ssh: handshake failed".to_owned();
    let again = format!("{DIAL}\x1b[31m{line}\n\r\x1b[0m{}", choice(&[], "", "Account> "));
    let (mut menu, _) = enter(&[("1", &accounts(&["1", "2"], ""))]);
    let effects = menu.choose_account(2).unwrap();
    assert_eq!(play(&mut menu, effects, &[("2", &again), ("b", &web())]), failed(Failure::Refused { line }));
}

#[test]
fn a_refusal_is_read_above_the_prompt_or_under_the_list() {
    let line = "Asset web has no available login account.";
    let notice = format!("\x1b[31m{line}\n\r\x1b[0mAsset> ");
    for screen in [notice.clone(), web().replace("Asset> ", &notice)] {
        assert_eq!(enter(&[("1", &screen)]).1, failed(Failure::Refused { line: line.into() }));
    }
    assert_eq!(enter(&[("1", &protocols("mysql")), ("b", &web())]).1, failed(Failure::NoSshProtocol));
}

#[test]
fn only_a_question_about_a_review_is_taken_for_one() {
    for review in ["Approval is required. Submit a request? (y/n):", "需要审核，继续？(y/n):"] {
        assert_eq!(enter(&[("1", review)]).1, event(Event::Question(Question::LoginReview)));
    }
    let line = "Push the same-name account before connecting? (y/n):";
    assert_eq!(enter(&[("1", line)]).1, failed(Failure::Refused { line: line.into() }));
}
