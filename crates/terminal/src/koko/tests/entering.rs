use super::bastion::table;
use super::*;

const DIAL: &str = "Connecting to ops(root)@10.0.0.1  0.0\x08\x08\x080.1\r\n";
const TITLE: &str = "\x1b]2;ssh://root@10.0.0.1\x07";

fn start() -> Menu {
    entering("10.0.0.1")
}

fn choice(rows: &[Vec<&str>]) -> String {
    table(rows) + "\x1b[32mTips: [x\r\nID> ]\x1b[0m\r\r\n\x1b[32mBack: B/b\x1b[0m\r\r\nID> "
}

fn protocols(first: &str, second: &str) -> String {
    choice(&[vec!["ID", "PROTOCOL"], vec!["1", first], vec!["2", second]])
}

fn parked() -> Menu {
    let screen = choice(&[vec!["ID", "名称", "用户名"], vec!["1", "ID> a | b", "root"], vec!["2", "开发 账号", "dev"]]);
    let account = |index, name: &str, username: &str| Account { index, name: name.into(), username: username.into() };
    let accounts = vec![account(1, "ID> a | b", "root"), account(2, "开发 账号", "dev")];
    check(start, &screen, &event(Event::AccountChoice(accounts)))
}

#[test]
fn the_title_marks_the_entry_and_the_rest_belongs_to_the_asset() {
    let rest = "motd\r\n[Host]> ";
    let mut menu = check(start, &format!("{DIAL}{TITLE}{rest}"), &entered("root", "10.0.0.1", rest));
    assert_eq!((menu.feed(b"\r\nOpt> "), menu.is_idle()), (vec![], false));
    check(|| entering("2001:db8::1"), "\x1b]2;ssh://a@corp@2001:db8::1\x07", &entered("a@corp", "2001:db8::1", ""));
}

#[test]
fn another_address_or_protocol_is_a_failure_that_leaves_no_menu() {
    let wrong = Failure::WrongAddress { expected: "10.0.0.1".into(), actual: "10.0.0.10".into() };
    for (title, failure) in [
        ("ssh://root@10.0.0.10", wrong),
        ("mysql://root@10.0.0.1", Failure::NoSshProtocol),
        ("k8s+https://10.0.0.1", Failure::NoSshProtocol),
    ] {
        assert!(!check(start, &format!("\x1b]2;{title}\x07"), &failed(failure)).is_idle());
    }
    check(start, "\x1b]2;JumpServer\x07", &[]);
}

#[test]
fn an_account_is_chosen_in_place_and_only_from_those_shown() {
    let mut menu = parked();
    for refused in [menu.choose_account(0), menu.choose_account(3), menu.find("web"), menu.list(), menu.answer("1")] {
        assert_eq!(refused, Err(NotReady));
    }
    assert_eq!(menu.feed(b"\x1b[4D\x1b[KID> "), []);
    assert_eq!(menu.choose_account(1), Ok(sent("1")));
    assert_eq!(menu.choose_account(1), Err(NotReady));
    assert_eq!(feed(&mut menu, &format!("\x1b[4D\x1b[KID> 1\r\n{DIAL}{TITLE}"), 1), entered("root", "10.0.0.1", ""));
}

#[test]
fn a_stale_id_prompt_is_the_main_menu() {
    let mut menu = parked();
    menu.choose_account(2).unwrap();
    assert_eq!(menu.feed(b"2\r\nACL reject\r\r\nID> "), failed(Failure::Refused { line: "ACL reject".into() }));
    assert_eq!(menu.choose_account(2), Err(NotReady));
    assert_eq!(menu.find("web"), Ok(sent("/web")));
}

#[test]
fn ssh_is_chosen_or_the_choice_is_left() {
    check(start, &protocols("telnet", "ssh"), &sent("2"));
    let mut menu = check(start, &protocols("telnet", "mysql"), &sent("b"));
    assert_eq!(menu.feed(b"b\r\nID> "), failed(Failure::NoSshProtocol));
    assert!(menu.is_idle());
}

#[test]
fn failures_are_reported_once_the_prompt_is_back() {
    let dial_error = |reason| format!("Connecting to ops(root)@10.0.0.1 error: {reason}");
    let unreachable =
        |reason| (format!("{DIAL}{}\r\n", dial_error(reason)), Failure::Unreachable { line: dial_error(reason) });
    let refused = |screen: &str, line: &str| (screen.to_owned(), Failure::Refused { line: line.into() });
    for (screen, failure) in [
        unreachable("i/o timeout"),
        unreachable("网络不通（连接拒绝）"),
        unreachable("dial tcp: lookup db: no such host"),
        refused(&format!("{DIAL}{}\r\n", dial_error("Authentication failed")), &dial_error("Authentication failed")),
        refused("No account found.\r\n\r", "No account found."),
        refused("\x1b[31mno permission\r\n\r\x1b[0m", "no permission"),
        refused("Core API failed", "Core API failed"),
        refused("", "the bastion returned to its menu without giving a reason"),
    ] {
        assert!(!check(start, &screen, &[]).is_idle());
        assert!(check(start, &format!("{screen}[Host]> "), &failed(failure)).is_idle());
    }
}

#[test]
fn a_prompt_in_an_account_name_does_not_end_a_dial() {
    let menu = check(start, "Connecting to [Host]> (root)@10.0.0.1  0.0\x08\x08\x089.9", &[]);
    assert!(menu.screen_tail().ends_with("\nConnecting to [Host]> (root)@10.0.0.1 9.9"), "{}", menu.screen_tail());
}

#[test]
fn a_manual_account_asks_for_name_and_password() {
    let mut menu = check(start, "username: ", &event(Event::Question(Question::Username)));
    for unusable in ["", "root\r1", "\x03"] {
        assert_eq!(menu.answer(unusable), Err(NotReady));
    }
    assert_eq!(menu.answer("root"), Ok(sent("root")));
    let question = Question::Password { prompt: "Manual(root)'s password:".into() };
    assert_eq!(feed(&mut menu, "root\r\nManual(root)'s password: ", 1), event(Event::Question(question)));
    assert_eq!(menu.answer("hunter2"), Ok(sent("hunter2")));
    assert!(!format!("{menu:?}").contains("hunter2"));
    assert_eq!(feed(&mut menu, &format!("\r\n{DIAL}{TITLE}"), 1), entered("root", "10.0.0.1", ""));
}

#[test]
fn a_login_review_is_asked_once_even_with_two_prompts() {
    let mut menu = check(start, "Need ACL review, continue? (y/n):", &event(Event::Question(Question::LoginReview)));
    assert_eq!(menu.answer("y"), Ok(sent("y")));
    let wait = " \r\r\ny/n: y\r\nNeed ticket\r\n\x08\x08Please wait 0s\r\n\x1b[31mBo rejected\x1b[0m\r\n [Host]> ";
    assert_eq!(feed(&mut menu, wait, 1), failed(Failure::Refused { line: "Bo rejected".into() }));
}

#[test]
fn the_idle_limit_closes_the_menu_wherever_it_waits() {
    let line = "Connect idle more than 30 minutes, disconnect";
    for start in [resumed, parked] {
        assert!(!check(start, &format!("\r\n{line}\r\n"), &failed(Failure::Closed { line: line.into() })).is_idle());
    }
}
