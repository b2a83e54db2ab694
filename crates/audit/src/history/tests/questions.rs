//! Filters and statistics.

use super::*;

fn verified(name: &str, address: &str, target: &str, command: &str) -> Value {
    json!({"target": target, "hostname": name, "hosts": [{"name": name, "address": address}], "command": command})
}

#[test]
fn a_host_is_found_exactly_by_its_name_or_its_address_however_it_was_asked_for() {
    let log = Log::of([
        record(0, json!({"target": "10.0.0.1", "command": "old, by address"})),
        record(1, json!({"command": "old, by name"})),
        record(2, verified("web-1", "10.0.0.1", "10.0.0.1", "by address")),
        record(3, verified("web-10", "10.0.0.10", "web-10", "another")),
        record(4, verified("ssh:db", "10.0.0.2", "ssh:db", "direct")),
    ]);
    for name in ["web-1", "WEB-1", "10.0.0.1", "bastion:web-1", "web-*,!web-10"] {
        assert_eq!(log.commands(on(name)), ["old, by address", "old, by name", "by address"], "{name}");
    }
    assert_eq!(
        [on("db"), on("ssh:db"), on("bastion:db"), on("web")].map(|query| log.entries(query).len()),
        [1, 1, 0, 0]
    );
    let by_host = log.ask(&Query::default(), |_, found| found.statistics().by_host);
    assert_eq!(
        Vec::from_iter(by_host.iter().map(|one| (&*one.key, one.requests))),
        [("web-1", 3), ("ssh:db", 1), ("web-10", 1)]
    );
}

#[test]
fn old_records_tie_an_address_to_a_name_only_by_a_hostname_that_nothing_else_has() {
    let at = |target, hostname| record(0, json!({"target": target, "hostname": hostname}));
    let log = Log::of([
        at("web-1", "w1"),
        at("10.0.0.1", "w1"),
        at("db", "clone"),
        at("10.0.0.2", "clone"),
        at("10.0.0.3", "clone"),
    ]);
    assert_eq!(["web-1", "10.0.0.1", "db", "10.0.0.2"].map(|name| log.entries(on(name)).len()), [2, 2, 1, 1]);
}

#[test]
fn an_address_that_has_moved_does_not_mix_its_hosts() {
    let log = Log::of([
        record(0, verified("old", "10.0.0.1", "10.0.0.1", "a")),
        record(1, verified("new", "10.0.0.1", "10.0.0.1", "b")),
    ]);
    assert_eq!((log.commands(on("new")), log.entries(on("10.0.0.1")).len()), (vec!["b".to_owned()], 2));
}

#[test]
fn a_search_reads_text_and_local_times_and_not_json() {
    let log = Log::of([
        record(0, json!({"command": "grep \"Foo bar\" C:\\x", "reason": "数据库 ÉTÉ"})),
        record(75, json!({})),
    ]);
    let found = |text| log.entries(with_text(text)).len();
    assert_eq!(["grep \"foo BAR\"", "c:\\x", "数据库 été", "2026-03-02 16:00", "17:15"].map(found), [1; 5]);
    assert_eq!(["timestamp", "\\\"", ".*", "T08:00"].map(found), [0; 4]);
}

#[test]
fn a_request_is_in_every_span_that_it_touches() {
    let log = Log::of([
        record(70, json!({"command": "long", "durationMs": 20 * 60_000})),
        record(185, json!({"command": "late"})),
    ]);
    let time = |text: &str| Some(format!("2026-03-02T{text}:00Z").parse().unwrap());
    let between = |since, until| log.commands(Query { since: time(since), until: time(until), ..Query::default() });
    assert_eq!([between("08:00", "08:51"), between("09:05", "11:05")], [["long"], ["long"]]);
    assert!(between("08:00", "08:50").is_empty());
    let statistics = log.ask(&Query::default(), |_, found| found.statistics());
    let hours = Vec::from_iter(statistics.by_hour.iter().map(|hour| (&hour.key[11..], hour.requests)));
    assert_eq!(hours, [("16:00", 1), ("17:00", 1), ("18:00", 0), ("19:00", 1)]);
    assert_eq!((&*statistics.by_day[0].key, statistics.by_day[0].requests), ("2026-03-02", 2));
}

#[test]
fn old_conversations_of_one_name_are_told_apart_at_each_restart() {
    let log = Log::of(
        [1, 2, 3, 1, 2].into_iter().zip(0..).map(|(sequence, minute)| record(minute, json!({"sequence": sequence}))),
    );
    let conversations = log.ask(&Query::default(), |_, found| found.conversations(9));
    assert_eq!(Vec::from_iter(conversations.iter().map(|one| one.requests)), [2, 3]);
}
