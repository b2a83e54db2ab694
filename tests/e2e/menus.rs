//! Finding out which menu the bastion has, and what differs in v5's text mode once a host is entered.

use castellan_lab::{Asset, CutOff, Fault, Flavour, Language, RuleAction, V5Build};
use serde_json::json;

use crate::support::{Scene, two_hosts, unguarded};

const SMALL_WINDOW: Flavour = Flavour::V5(V5Build::TextForSmallWindow);
const UNKNOWN_TERMINAL: Flavour = Flavour::V5(V5Build::TextForUnknownTerminal);

#[tokio::test]
async fn a_foreign_screen_is_named_at_once_and_nothing_is_typed() {
    for (screen, seen) in [
        ("Last login: today\r\nalice@gateway:~$ ", "a shell's prompt"),
        ("\t1) Enter a host's name\r\n\t2) Enter q to leave\r\nOpt> ", "keys are not those of KoKo"),
    ] {
        // The test would give up long before this limit.
        let scene = Scene::start(two_hosts().foreign_screen(screen), json!({"connectTimeout": 300})).await;
        let refused = scene.run("web-1", "hostname").await.fails("MENU_NOT_DETECTED");
        let last_line = screen.lines().last().unwrap().trim();
        assert!([seen, last_line, "api.url"].iter().all(|told| refused.text.contains(told)), "{}", refused.text);
        assert_eq!(scene.lab.typed(), [b""]);
    }
}

#[tokio::test]
async fn the_terminal_that_led_to_the_menu_is_remembered() {
    for (flavour, tries, term) in
        [(Flavour::V4, 1, "xterm\n"), (SMALL_WINDOW, 2, "xterm\n"), (UNKNOWN_TERMINAL, 3, "xterm-xfree86\n")]
    {
        let scene = Scene::start(two_hosts().flavour(flavour), unguarded()).await;
        assert_eq!(scene.run("web-1", "echo $TERM").await.ok().output(), term);
        let typed = scene.lab.typed();
        assert_eq!((typed.len(), typed[..tries - 1].concat()), (tries, vec![]), "{flavour:?}");
        scene.call("close", json!({})).await.ok();
        assert_eq!(scene.run("web-2", "hostname").await.ok().output(), "web-2\n");
        assert_eq!((scene.lab.typed().len(), scene.lab.prefers_text_mode()), (tries + 1, false), "{flavour:?}");
    }
}

#[tokio::test]
async fn text_mode_reports_a_failed_entry_and_keeps_its_channel() {
    for language in [Language::English, Language::Chinese] {
        let lab = two_hosts().flavour(SMALL_WINDOW).prefers_text_mode().language(language).assets([
            Asset::new("down", "192.0.2.1").fault(Fault::Refused).protocols(["telnet", "ssh"]),
            Asset::new("locked", "192.0.2.2").fault(Fault::AuthFailed).accounts(["dba", "ops"]),
            Asset::new("denied", "192.0.2.3").fault(Fault::AclReject),
            Asset::new("bare", "192.0.2.4").fault(Fault::NoAccount),
        ]);
        let scene = Scene::start(lab, json!({})).await;
        scene.run("down", "hostname").await.fails("ASSET_UNREACHABLE");
        for (target, english, chinese) in [
            ("locked", "Authentication", "认证失败"),
            ("denied", "ACL", "已拒绝"),
            ("bare", "no available", "没有可用"),
        ] {
            let arguments = json!({"target": target, "command": "hostname", "accountIndex": 1});
            let refused = scene.call("run", arguments).await.fails("ASSET_ENTER_TIMEOUT");
            assert!([english, chinese].iter().any(|said| refused.string("detail").contains(said)), "{}", refused.text);
        }
        assert_eq!(scene.run("web-1", "hostname").await.ok().output(), "web-1\n");
        assert_eq!((scene.lab.entries().len(), scene.lab.typed().len()), (1, 1));
    }
}

#[tokio::test]
async fn the_filter_is_understood_in_v5_s_words() {
    let lab = two_hosts()
        .flavour(UNKNOWN_TERMINAL)
        .rule("whoami", RuleAction::Reject)
        .rule("uptime", RuleAction::Review)
        .rule("date", RuleAction::NotifyAndWarn);
    let scene = Scene::start(lab, json!({})).await;
    for (command, code) in
        [("whoami", "BASTION_REJECTED"), ("uptime", "COMMAND_APPROVAL_REQUIRED"), ("date", "COMMAND_APPROVAL_REQUIRED")]
    {
        assert_eq!(scene.run("web-1", command).await.fails(code)["delivery"], "not_sent");
    }
    assert_eq!(scene.exec("hostname").await.ok().output(), "web-1\n");
    assert_eq!(scene.lab.entries().len(), 1);
}

#[tokio::test]
async fn the_list_that_follows_a_forced_end_is_neither_output_nor_a_reason_to_wait() {
    let scene = Scene::start(two_hosts().flavour(SMALL_WINDOW), unguarded()).await;
    let running = scene.begin("run", json!({"target": "web-1", "command": "echo begun; touch begun; sleep 600"}));
    crate::support::eventually("the command", || scene.lab.home("web-1").join("begun").exists()).await;
    scene.lab.cut_off(CutOff::MaxTime);
    let ended = running.answer().await;
    assert!(ended.text.contains("Session exceeded maximum connection time"), "{}", ended.text);
    assert!(!ended.text.contains("Address") && !ended.text.contains("End session"), "{}", ended.text);

    let killed = scene.run("web-2", "echo last; sh -c 'kill -9 $PPID'").await.fails("COMMAND_STATE_UNKNOWN");
    assert_eq!(killed.output(), "last\n");
    assert_eq!(scene.run("web-1", "hostname").await.ok().output(), "web-1\n");
}
