use std::path::Path;
use std::time::Duration;

use castellan_lab::{CutOff, Lab, RuleAction};

use crate::client::{PROMPT, Screen, log_in, web, with_web};

fn audit(lab: &Lab) -> Vec<String> {
    lab.audit().iter().map(|entry| format!("{}{}", if entry.rejected { "no: " } else { "" }, entry.command)).collect()
}

#[tokio::test]
async fn bash_gets_its_rc_files_programs_and_hostname() {
    check_shells(&["bash", "env bash"]).await;
}

#[tokio::test]
#[ignore = "needs dash, zsh, ksh, BusyBox, fish and tcsh"]
async fn every_shell_gets_its_rc_files_programs_and_hostname() {
    check_shells(&["dash", "zsh", "ksh", "busybox ash", "fish", "tcsh"]).await;
}

async fn check_shells(shells: &[&str]) {
    for shell in shells {
        let argv: Vec<&str> = shell.split(' ').collect();
        let asset = web().hostname("web.lan").shell(argv).banner("motd").rc("echo from-rc").env("TERM", "dumb");
        let lab = Lab::builder().asset(asset.file("a/b", "text\n").program("df", "echo stub")).start().await.unwrap();
        let link = log_in(&lab).await;
        let mut screen = Screen::menu(&link).await;
        let login = screen.ask("web\r", "ops@web").await;
        assert!(login.contains("\x07motd\r\n") && login.contains("from-rc"), "{shell}: {login:?}");
        let output = screen.ask("hostname; hostname -s; uname -n; cat a/b; df\r", "stub\r\n").await;
        assert!(output.ends_with("web.lan\r\nweb\r\nweb.lan\r\ntext\r\nstub\r\n"), "{shell}: {output:?}");
        screen.channel.close().await.unwrap();
        lab.wait_until(|lab| lab.open_channels() == 0).await;
    }
}

#[tokio::test]
async fn rules_reject_review_and_warn() {
    let lab = with_web().rule("rm", RuleAction::Reject).rule("touch", RuleAction::Review);
    let lab = lab.rule("true", RuleAction::NotifyAndWarn).start().await.unwrap();
    let link = log_in(&lab).await;
    let mut screen = Screen::shell(&link).await;
    assert!(screen.run("rm -f x", PROMPT).await.starts_with("\r\n\x1b[31mCommand `rm` is forbidden\n\r\x1b[0m"));

    let question = "\r\nThe command 'touch f' requires review. Continue or not [Y/n]?";
    assert_eq!(screen.run("touch f", "?").await, question);
    assert_eq!(screen.ask("\x03", "?").await, question);
    screen.ask("n", PROMPT).await;
    for verdict in [None, Some(false), Some(true)] {
        assert!(!lab.home("web").join("f").exists());
        screen.run("touch f", question).await;
        screen.ask("y", "\x08.   0s").await;
        assert_eq!(lab.pending_reviews(), 1);
        match verdict {
            Some(approve) => assert!(lab.decide_review(approve)),
            None => screen.send("\x03").await,
        }
        screen.until(PROMPT).await;
        assert_eq!(lab.pending_reviews(), 0);
    }
    assert!(lab.home("web").join("f").exists());

    screen.run("true", "Do you want to continue?[Y/N]").await;
    screen.ask("y", PROMPT).await;
    screen.until(PROMPT).await;
    assert_eq!(audit(&lab), ["no: rm -f x", "no: touch f", "no: touch f", "no: touch f", "touch f", "true"]);
}

#[tokio::test]
async fn a_slow_or_missing_echo_hides_the_command() {
    let lab = Lab::builder().asset(web().echo_delay(Duration::from_millis(150))).start().await.unwrap();
    let link = log_in(&lab).await;
    let mut screen = Screen::shell(&link).await;
    assert!(screen.ask("echo $((6*7))\r", PROMPT).await.contains("42"));
    screen.run("stty -echo", PROMPT).await;
    screen.send("echo $((7*7))").await;
    screen.ask("\r", "49").await;
    assert_eq!(audit(&lab), ["stty -echo"]);
}

#[tokio::test]
async fn resizes_locks_and_cut_offs_reach_the_session() {
    let lab = with_web().start().await.unwrap();
    let link = log_in(&lab).await;
    let mut screen = Screen::shell(&link).await;
    screen.channel.window_change(16384, 1000, 0, 0).await.unwrap();
    screen.run("stty size", "1000 16384").await;
    lab.lock_sessions(true);
    screen.send("dropped").await;
    lab.wait_until(|lab| lab.typed()[0].ends_with(b"dropped")).await;
    lab.cut_off(CutOff::Expired);
    let end = screen.until("[Host]> ").await;
    assert!(end.ends_with("\n\r\x1b[31mPermission has expired, disconnect\n\r\x1b[0m[Host]> "), "{end:?}");
    assert!(!end.contains("dropped"));
    assert_eq!(lab.open_shells(), 0);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_flood_does_not_starve_its_sibling() {
    let lab = with_web().start().await.unwrap();
    let link = log_in(&lab).await;
    let (mut flood, mut sibling) = (Screen::shell(&link).await, Screen::shell(&link).await);
    flood.run("yes", "y\r\ny\r\n").await;
    let (mut output, keys) = flood.channel.split();
    let drain = tokio::spawn(async move { while output.wait().await.is_some() {} });
    sibling.run("echo $((6*7))", "42").await;
    keys.data(&b"\x03"[..]).await.unwrap();
    lab.wait_until(|lab| lab.interrupts() == 1).await;
    keys.close().await.unwrap();
    lab.wait_until(|lab| lab.open_channels() == 1).await;
    drain.abort();
}

#[tokio::test]
async fn ctrl_c_stops_a_command_and_large_output_arrives_whole() {
    let lab = with_web().start().await.unwrap();
    let link = log_in(&lab).await;
    let mut screen = Screen::shell(&link).await;
    screen.run("yes", "y\r\ny\r\n").await;
    // Behind a CR, so that the rest of the flood is not read as the start of the next command.
    screen.ask("\r\x03", PROMPT).await;
    let output = screen.run("head -c 20000000 /dev/zero; exit", "[Host]> ").await;
    assert_eq!(memchr::memchr_iter(0, output.as_bytes()).count(), 20_000_000);
    assert_eq!(audit(&lab), ["yes", "head -c 20000000 /dev/zero; exit"]);
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn dropping_the_lab_ends_what_a_hang_up_did_not() {
    use tokio::io::AsyncReadExt;

    let lab = with_web().start().await.unwrap();
    let link = log_in(&lab).await;
    let mut screen = Screen::shell(&link).await;
    screen.run("mkfifo pipe; trap '' HUP; echo $$ >pid", PROMPT).await;
    let home = lab.home("web");
    let mut pipe = tokio::net::unix::pipe::OpenOptions::new().open_receiver(home.join("pipe")).unwrap();
    screen.run("(echo $((6*7)) >&2; exec sleep 1000) >pipe &", "42\r\n").await;
    let shell = Path::new("/proc").join(std::fs::read_to_string(home.join("pid")).unwrap().trim());
    lab.drop_links();
    lab.wait_until(|lab| lab.open_channels() == 0).await;
    assert!(!shell.exists());
    drop(lab);
    assert!(!home.exists());
    let ended = tokio::time::timeout(Duration::from_secs(120), pipe.read(&mut [0])).await;
    assert_eq!(ended.expect("the background process outlived the lab").unwrap(), 0);
}
