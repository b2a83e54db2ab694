use std::process::Command;

use jiff::Timestamp;

use super::following::Following;
use super::machine::{Machine, OTHERS, USUAL, program};
use super::{ask, at, body};

/// Adds a file to the machine's journal. An entry is a time, a unit and a message.
fn write_journal(machine: &Machine, name: &str, entries: &[(Timestamp, &str, &str)]) {
    let mut export = Vec::new();
    for (time, unit, message) in entries {
        let (time, boot) = (time.as_microsecond(), "ab".repeat(16));
        let fields = format!(
            "__REALTIME_TIMESTAMP={time}\n__MONOTONIC_TIMESTAMP={time}\n_BOOT_ID={boot}\n_HOSTNAME=web\n\
             _SYSTEMD_UNIT={unit}.service\nSYSLOG_IDENTIFIER={unit}\nMESSAGE\n"
        );
        export.extend([fields.as_bytes(), &(message.len() as u64).to_le_bytes(), message.as_bytes(), b"\n\n"].concat());
    }
    machine.append(&format!("{name}.export"), export);
    let file = machine.path(&format!("../{name}.journal"));
    let mut remote = Command::new("/lib/systemd/systemd-journal-remote");
    assert!(
        remote.arg("-o").arg(&file).arg(machine.path(&format!("{name}.export"))).output().unwrap().status.success()
    );
    let whole = std::fs::read(file).unwrap();
    machine.append("new", whole);
    std::fs::rename(machine.path("new"), machine.path(&format!("{name}.journal"))).unwrap();
}

fn with_journal(machine: Machine) -> Machine {
    machine.script("journalctl", &format!(r#"exec {} -D "$HOME" "$@""#, program("journalctl").display()));
    let entries = [
        (at("2024-01-31T09:00"), "shop", "started"),
        (at("2024-01-31T09:14:00.5"), "db", "too many clients"),
        (at("2024-01-31T09:14:01"), "shop", "request failed\n  at Pool.take"),
        (at("2024-01-31T09:14:01.1"), "shop", "Caused by: \x1b[31mpool empty\x1b[0m"),
        (at("2024-01-31T09:15:00.9"), "shop", "recovered"),
        (at("2024-01-31T09:15:01"), "shop", "idle"),
    ];
    write_journal(&machine, "system", &entries);
    machine
}

#[test]
#[ignore = "needs systemd-journal-remote, dash, zsh, BusyBox, mawk and gawk"]
fn the_journal_is_read_by_unit_or_whole() {
    for tools in [USUAL].into_iter().chain(OTHERS) {
        let machine = with_journal(Machine::new(tools).named("web", "CST-8"));
        let failure = "09:14:01 web| shop: request failed\n      at Pool.take\n  Caused by: pool empty\n";
        assert_eq!(
            body(&machine.read(&ask(&[]).between("2024-01-31 09:14", "2024-01-31 09:15"))),
            format!("09:14:00.500 web| db: too many clients\n{failure}09:15:00.900 web| shop: recovered\n")
        );
        assert_eq!(body(&machine.read(&ask(&["shop"]).grep("pool empty|clients"))), failure);
        assert_eq!(
            body(&machine.read(&ask(&["db", "shpo"]))),
            "!! web: shpo.service: the journal shows no entry of this unit\n09:14:00.500 web| db: too many clients\n"
        );
    }
}

#[test]
#[ignore = "needs systemd-journal-remote"]
fn the_journal_is_followed() {
    let machine = with_journal(Machine::new(USUAL));
    let mut following = Following::start(&machine, &ask(&["shop"]).following());
    let soon = at("2100-01-01T00:00");
    write_journal(&machine, "later", &[(soon, "db", "other"), (soon, "shop", "news")]);
    following.wait_for("news");
    assert_eq!(following.stop(), "00:00:00 web| shop: news\n");
}

#[test]
fn without_a_journal_the_default_is_syslog() {
    let machine = Machine::new(USUAL);
    let said = |sources: &[&str]| body(&machine.read(&ask(sources)));
    assert_eq!(said(&[]), "!! web: there is no journal, /var/log/syslog or /var/log/messages; name a log with paths\n");
    assert_eq!(said(&["shop"]), "!! web: shop.service: there is no journal\n");

    machine.script("journalctl", "echo 'No journal files were opened due to insufficient permissions.' >&2; exit 1");
    assert_eq!(said(&[]), "!! web: the journal: permission denied; try as: \"root\"\n");
    assert_eq!(said(&["shop"]), "!! web: shop.service: permission denied; try as: \"root\"\n");

    machine.write("messages", "2024-01-31T10:00", "Jan 31 09:14:00 web kernel: hello\n");
    assert_eq!(said(&[]), "09:14:00 web| kernel: hello\n");
}

#[test]
fn a_journal_that_shows_only_the_users_entries_is_no_success() {
    let machine = Machine::new(USUAL);
    let hint = "Hint: You are currently not seeing messages from other users and the system.";
    machine.script(
        "journalctl",
        &format!("case $1 in -q*) ;; *) echo '{hint}' >&2;; esac; echo 2024-01-31T09:14:00Z mine"),
    );
    assert_eq!(
        body(&machine.read(&ask(&[]))),
        "!! web: the journal shows this user only their own entries; try as: \"root\"\n09:14:00 web| mine\n"
    );
}
