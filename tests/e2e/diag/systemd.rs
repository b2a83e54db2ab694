//! The three tools that ask systemd: a real `journalctl` on a journal file, and recorded output of `systemctl`.

use std::path::Path;

use serde_json::{Value, json};

use super::namespaces::serve_after;
use super::{Diag, Fleet, line, output_of, rows, scratch, text};
use crate::support::Home;

const SYSTEMCTL: &str = include_str!("fixtures/systemctl.sh");

async fn check_units(diag: &Diag, target: Option<&str>) {
    let expected = json!({
        "unit": "nginx.service", "found": true, "description": "A high performance web server and a reverse proxy server",
        "load_state": "loaded", "active_state": "active", "sub_state": "running", "unit_file_state": "disabled",
        "main_pid": 8417, "exec_main_status": 0, "result": "success", "restarts": 2,
        "active_since": "Fri 2026-12-25 12:12:19 UTC", "fragment_path": "/lib/systemd/system/nginx.service",
    });
    assert_eq!(diag.get(target, "service_status", json!({"unit": "nginx"})).await, expected);
    let unknown = diag.get(target, "service_status", json!({"unit": "nope.timer"})).await;
    assert_eq!(line(&unknown, "found main_pid restarts active_since"), "false null null null");
    let denied = diag.ask(target, "service_status", json!({"unit": "other"})).await.fails("FAILED");
    assert_eq!(denied["message"], "systemctl exited with 4: Failed to get properties: Access denied");

    let failed = diag.get(target, "failed_units", json!({})).await;
    assert_eq!(
        line(&failed["units"][0], "unit load active sub description"),
        "backup.service loaded failed failed Nightly backup of /srv"
    );
    assert_eq!((&failed["units"][1]["load"], &failed["count"]), (&json!("not-found"), &json!(2)));
}

#[tokio::test]
async fn units_are_read_on_targets() {
    let fleet = Fleet::start(json!({}), |asset| asset.program("systemctl", SYSTEMCTL)).await;
    for &target in &fleet.routes[1..] {
        check_units(&fleet, target).await;
    }
}

#[tokio::test]
#[ignore = "needs user namespaces"]
async fn units_are_read_on_this_machine() {
    let home = Home::empty();
    std::fs::write(home.path("source"), SYSTEMCTL).unwrap();
    let script = "install source systemctl; mount --bind systemctl \"$(command -v systemctl)\"";
    check_units(&serve_after(script, &home).await, None).await;
}

#[tokio::test]
async fn a_unit_name_with_shell_syntax_enters_no_host() {
    let fleet = Fleet::plain().await;
    for target in [None, Some("bash")] {
        for tool in ["service_status", "journal_tail"] {
            for unit in ["a;id", "$(id)", "a b", "a\nid", "--host=x", "a*", "a'"] {
                let refused = fleet.ask(target, tool, json!({"unit": unit})).await.fails("INVALID_ARGUMENT");
                assert!(
                    refused.text.starts_with("Invalid arguments: `unit` must be a unit's name"),
                    "{}",
                    refused.text
                );
            }
        }
    }
    assert_eq!(fleet.lab.connections(), 0);
}

#[tokio::test]
async fn a_host_without_systemd_says_so() {
    let chroot = "echo \"Running in chroot, ignoring command '$1'\" >&2";
    let fleet =
        Fleet::start(json!({}), |asset| asset.program("systemctl", chroot).program("journalctl", "exit 127")).await;
    let has_systemd = Path::new("/run/systemd/system").exists();
    for target in [Some("bash")].into_iter().chain((!has_systemd).then_some(None)) {
        for (tool, arguments) in [("failed_units", json!({})), ("service_status", json!({"unit": "cron"}))] {
            let refused = fleet.ask(target, tool, arguments).await.fails("NO_SYSTEMD");
            assert!(refused.text.starts_with("this host does not run systemd: "), "{}", refused.text);
        }
    }
    fleet.ask(Some("bash"), "journal_tail", json!({})).await.fails("NO_SYSTEMD");
}

#[tokio::test]
async fn an_account_that_sees_only_its_own_journal_is_told_so() {
    let journalctl = r#"case "$*" in
        *--system*) echo "No journal files were opened due to insufficient permissions." >&2; exit 1;;
        *--unit*|*--header*) ;;
        *) echo "2026-01-01T00:00:00+0000 h app: mine";;
    esac"#;
    let fleet = Fleet::start(json!({}), |asset| asset.program("journalctl", journalctl)).await;
    assert_eq!(line(&fleet.get(Some("bash"), "journal_tail", json!({})).await, "count only_own_entries"), "1 true");
    let refused = fleet.ask(Some("bash"), "journal_tail", json!({"unit": "nginx"})).await.fails("FAILED");
    assert!(refused.text.contains("may not read the system's journal"), "{}", refused.text);
}

fn write_journal(folder: &Path) {
    let entries = [
        (3000, "web", 6, "started"),
        (2000, "db", 3, "login failed for postgres://app:hunter2hunter2@db/shop"),
        (1, "web", 4, "slow request"),
        (0, "web", 2, "out of memory"),
    ];
    let now = jiff::Timestamp::now().as_microsecond();
    let export = entries.map(|(minutes_ago, unit, priority, message): (i64, _, _, _)| {
        let (time, monotonic) = (now - minutes_ago * 60_000_000, 4000 - minutes_ago);
        format!(
            "__REALTIME_TIMESTAMP={time}\n__MONOTONIC_TIMESTAMP={monotonic}\n_BOOT_ID={}\n_HOSTNAME=h\n\
             _SYSTEMD_UNIT={unit}.service\nSYSLOG_IDENTIFIER={unit}\nPRIORITY={priority}\nMESSAGE={message}\n\n",
            "ab".repeat(16)
        )
    });
    std::fs::write(folder.join("export"), export.concat()).unwrap();
    let output = format!("--output={}/system.journal", text(folder));
    output_of("/lib/systemd/systemd-journal-remote", &[&output, text(&folder.join("export"))]);
}

async fn check_journal(diag: &Diag, target: Option<&str>) {
    let failure = "db: login failed for postgres://<credentials>@db/shop";
    for (arguments, expected, redacted) in [
        (json!({}), vec!["web: started", failure, "web: slow request", "web: out of memory"], 1),
        (json!({"unit": "web", "lines": 2}), vec!["web: slow request", "web: out of memory"], 0),
        (json!({"priority": "err"}), vec![failure, "web: out of memory"], 1),
        (json!({"since_minutes": 1000}), vec!["web: slow request", "web: out of memory"], 0),
        (json!({"unit": "absent"}), vec![], 0),
    ] {
        let tail = diag.get(target, "journal_tail", arguments).await;
        let message = |line: &Value| line.as_str().unwrap().split_once(" h ").unwrap().1.to_owned();
        assert_eq!(Vec::from_iter(rows(&tail["lines"]).iter().map(message)), expected, "{target:?}");
        assert_eq!((&tail["count"], &tail["redacted_lines"]), (&json!(expected.len()), &json!(redacted)));
    }
}

#[tokio::test]
#[ignore = "needs systemd-journal-remote"]
async fn the_journal_is_filtered_by_journalctl_and_masked() {
    let (_folder, journal) = scratch();
    write_journal(&journal);
    let journalctl = format!(r#"PATH=/usr/bin:/bin exec journalctl --directory={} "$@""#, text(&journal));
    let fleet = Fleet::start(json!({}), |asset| asset.program("journalctl", &journalctl)).await;
    check_journal(&fleet, Some("bash")).await;
}

#[tokio::test]
#[ignore = "needs user namespaces"]
async fn the_journal_is_read_on_this_machine() {
    let (_folder, journal) = scratch();
    write_journal(&journal);
    let (home, empty) = (Home::empty(), "mount -t tmpfs none /var/log; mount -t tmpfs none /run");
    let filled = format!("{empty}; mkdir -p /run/log/journal; cp {}/system.journal /run/log/journal", text(&journal));
    check_journal(&serve_after(&filled, &home).await, None).await;
    serve_after(empty, &home).await.ask(None, "journal_tail", json!({})).await.fails("NO_SYSTEMD");
}
