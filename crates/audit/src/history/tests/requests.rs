//! Which records make one request, and how it stands.

use super::*;

fn asked(id: &str) -> Value {
    json!({"risk": "UNKNOWN", "result": "PENDING", "approvalId": id, "delivery": "not_sent"})
}

fn answer(id: &str, result: &str) -> Value {
    json!({"operation": "approval", "risk": "UNKNOWN", "actor": "HUMAN", "result": result, "approvalResult": result, "approvalId": id, "decidedBy": "Mei"})
}

fn approved() -> Value {
    json!({"risk": "UNKNOWN", "approvalResult": "approved", "approvedBy": "cli", "decidedBy": "Mei", "delivery": "ran"})
}

#[test]
fn asking_answering_and_repeating_are_one_request_and_an_unknown_write_is_a_change() {
    let log = Log::of([of_call(1, 0, asked("a")), of_call(2, 1, asked("a"))]);
    assert_eq!(log.statuses(), [Unapproved]);
    log.add([of_call(3, 2, answer("a", "approved")), of_call(4, 3, approved())]);
    let [entry] = &log.entries(Query { changes_only: true, ..Query::default() })[..] else { panic!("not one entry") };
    assert_eq!((entry.status, &*entry.operation, entry.step_count, entry.by_person), (Ok, "run", 1, false));
    assert_eq!(entry.approval.as_ref().unwrap().approver(), Some("Mei"));
    assert_eq!(
        log.entries(Query { id: Some("req_000000000004".into()), ..Query::default() })[0].id,
        "req_000000000001"
    );

    // An approval serves one command, so the same again is another request.
    log.add([of_call(5, 4, approved())]);
    assert_eq!(log.statuses(), [Ok, Ok]);
}

#[test]
fn a_denial_stays_one_when_the_command_is_later_approved() {
    let log = Log::of([of_call(1, 0, asked("a")), of_call(2, 1, answer("a", "denied")), of_call(3, 2, approved())]);
    assert_eq!(log.statuses(), [Denied, Ok]);
    assert!(!log.all()[0].is_change && !log.all()[0].approval.as_ref().unwrap().approved);
}

#[test]
fn a_call_that_waits_is_not_joined_by_another_with_its_command() {
    let waiting = |mut fields: Value| {
        fields["waits"] = true.into();
        fields
    };
    let log = Log::of([
        of_call(1, 0, waiting(asked("a"))),
        of_call(2, 0, waiting(asked("b"))),
        of_call(3, 1, answer("a", "approved")),
        of_call(1, 1, waiting(approved())),
        of_call(4, 2, approved()),
    ]);
    assert_eq!(log.statuses(), [Ok, Unapproved, Ok]);
}

#[test]
fn a_batch_that_is_repeated_after_its_approval_is_merged() {
    let read = || json!({"operation": "run-batch-cmd", "command": "id", "delivery": "ran"});
    let log = Log::of([
        of_call(1, 0, asked("a")),
        of_call(1, 0, read()),
        of_call(2, 1, answer("a", "approved")),
        of_call(3, 2, read()),
        of_call(4, 2, json!({"command": "another"})),
        of_call(3, 2, approved()),
        of_call(3, 2, read()),
    ]);
    let steps = Vec::from_iter(log.all().iter().map(|entry| (entry.status, entry.step_count)));
    assert_eq!(steps, [(Ok, 4), (Ok, 1)]);
}

#[test]
fn a_host_that_an_approved_rollout_never_got_to_was_not_refused() {
    let on_both = |mut fields: Value| {
        fields["hosts"] = json!([{"name": "web-1"}, {"name": "web-2"}]);
        fields
    };
    let mut failed = approved();
    failed["exitCode"] = 1.into();
    let log = Log::of([
        of_call(1, 0, on_both(asked("a"))),
        of_call(2, 1, on_both(answer("a", "approved"))),
        of_call(1, 1, failed),
    ]);
    assert_eq!(Vec::from_iter(log.all()[0].hosts.iter().map(|host| host.status)), [Failed, NotRun]);
    assert_eq!((log.statuses(), log.entries(Query { refused_only: true, ..on("web-2") }).len()), (vec![Failed], 0));
}

#[test]
fn each_host_of_a_batch_has_its_own_answer() {
    let on_web_2 = |mut fields: Value| {
        (fields["target"], fields["hostname"], fields["decidedBy"]) = ("web-2".into(), "web-2".into(), "Ola".into());
        fields
    };
    let of = |log: &Log, query| {
        log.entries(query).remove(0).approval.map(|one| (one.approved, one.person.unwrap())).unwrap()
    };
    let both = Log::of([of_call(1, 0, approved()), of_call(1, 0, on_web_2(approved()))]);
    assert_eq!([of(&both, on("*")), of(&both, on("web-1"))], [(true, "Mei, Ola".into()), (true, "Mei".into())]);
    assert_eq!(both.entries(Query { approver: Some("Mei".into()), ..Query::default() }).len(), 1);
    let mixed = Log::of([of_call(1, 0, approved()), of_call(1, 0, on_web_2(json!({"result": "DENIED"})))]);
    assert_eq!([of(&mixed, on("*")), of(&mixed, on("web-2"))], [(true, "Mei".into()), (false, "Ola".into())]);
}

#[test]
fn a_write_without_an_ending_is_an_unfinished_change() {
    let write =
        |operation, result| json!({"operation": operation, "result": result, "risk": "MODIFY", "intentId": "i"});
    let log = Log::of([of_call(1, 0, write("intent", "PENDING"))]);
    let entry = &log.all()[0];
    assert_eq!((entry.status, entry.is_change, entry.steps[0].status), (Unfinished, true, Unfinished));
    let mut unsent = of_call(1, 0, write("run", "error"));
    unsent["delivery"] = "not_sent".into();
    log.add([unsent]);
    let entry = &log.all()[0];
    assert_eq!((entry.status, entry.is_change, entry.step_count), (Failed, false, 1));
}

#[test]
fn starting_a_detached_job_does_not_say_how_it_ended() {
    let job = |operation, result| json!({"operation": operation, "result": result, "exitCode": 0, "intentId": "i", "taskId": "det_0123456789abcdef"});
    let entry = &Log::of([of_call(1, 0, job("intent", "PENDING")), of_call(1, 0, job("run", "SUCCESS"))]).all()[0];
    assert_eq!((entry.kind, entry.status, entry.exit_code, entry.step_count), (EntryKind::Job, Unfinished, None, 1));
}

#[test]
fn input_for_a_job_is_named_so_and_found_by_the_jobs_id() {
    let log = Log::of([of_call(
        1,
        0,
        json!({"operation": "job-send", "command": "no", "shell": "input for job jsjob_1: psql"}),
    )]);
    assert_eq!(log.commands(Query { id: Some("jsjob_1".into()), ..Query::default() }), ["input for jsjob_1: no"]);
}

#[test]
fn a_batch_that_stops_fails_by_the_command_that_failed() {
    let skipped = json!({"target": "web-2", "result": "error", "errorCode": "NOT_RUN", "delivery": "not_sent"});
    let entry = &Log::of([of_call(1, 0, json!({"exitCode": 3})), of_call(1, 0, skipped)]).all()[0];
    assert_eq!((entry.status, entry.exit_code, entry.hosts[1].status), (Failed, Some(3), NotRun));
}

#[test]
fn a_probes_exit_status_does_not_fail_a_survey_but_an_unreachable_host_does() {
    let probe = json!({"batchId": "ins_1", "internal": true, "result": "EXIT_NONZERO", "exitCode": 127});
    let log = Log::of([of_call(1, 0, probe)]);
    assert_eq!((log.all()[0].kind, log.statuses()), (EntryKind::Survey, vec![Ok]));
    let dead = json!({"batchId": "ins_1", "target": "db-1", "hostname": null, "result": "error", "errorCode": "ASSET_UNREACHABLE"});
    log.add([of_call(1, 0, dead)]);
    let by_host = Vec::from_iter(log.all()[0].hosts.iter().map(|host| host.status));
    assert_eq!((log.statuses(), by_host, log.entries(on("web-1"))[0].status), (vec![Failed], vec![Failed, Ok], Ok));
    let contacts = log.history.snapshot(&Cancelled::default()).unwrap().last_contacts();
    assert!(contacts["web-1"].reached && !contacts["db-1"].reached);
}

#[test]
fn a_change_stands_by_its_verdict_and_changed_only_the_hosts_that_it_touched() {
    let hosts = |outcomes: [Option<&str>; 2]| json!([{"name": "web-1", "outcome": outcomes[0]}, {"name": "web-2", "outcome": outcomes[1]}]);
    let part = |operation, result, hosts| json!({"operation": operation, "result": result, "batchId": "chg_1", "risk": "MODIFY", "hosts": hosts, "delivery": "ran"});
    let steps = [
        of_call(1, 0, part("change-plan", "ok", hosts([None; 2]))),
        of_call(1, 0, part("run", "EXIT_NONZERO", json!([]))),
    ];
    assert_eq!(Log::of(steps.clone()).statuses(), [Unfinished]);
    for (result, outcome, status) in
        [("ok", "applied", Ok), ("error", "rolled_back", RolledBack), ("error", "unknown", Unknown)]
    {
        let log = Log::of(steps.clone());
        log.add([of_call(1, 1, part("change", result, hosts([Some(outcome), Some("untouched")])))]);
        assert_eq!((log.statuses(), log.all()[0].hosts[0].outcome.as_deref()), (vec![status], Some(outcome)));
        let changes = |host| log.entries(Query { changes_only: true, ..on(host) }).len();
        assert_eq!((changes("web-1"), changes("web-2")), (1, 0));
        assert_eq!((log.entries(on("web-2"))[0].status, log.all()[0].hosts[1].status), (NotRun, NotRun));
        assert_eq!(log.ask(&Query { changes_only: true, ..Query::default() }, |_, found| found.statistics().hosts), 1);
    }
}

#[test]
fn records_without_a_request_id_are_grouped_by_what_they_have() {
    let refused = |why| json!({"risk": "MODIFY", "result": "DENIED", "approvalResult": "denied", "refusalReason": why});
    let probe = |call| json!({"operation": "run-batch-cmd", "batchId": "ins_1", "toolCallId": call});
    let log = Log::of([
        record(0, refused("this needs the user's approval")),
        record(1, json!({"operation": "approval", "result": "approved", "approvedBy": "cli"})),
        record(
            2,
            json!({"operation": "intent", "result": "PENDING", "risk": "MODIFY", "intentId": "i", "approvedBy": "cli"}),
        ),
        record(2, json!({"risk": "MODIFY", "intentId": "i", "approvedBy": "cli"})),
        record(3, refused("this needs the user's approval")),
        record(4, json!({"operation": "approval", "result": "denied"})),
        record(5, refused("a person denied this")),
        record(6, json!({"operation": "job-start", "result": "RUNNING", "taskId": "j", "command": "tail -f log"})),
        record(7, probe("8")),
        record(7, probe("8")),
        record(8, probe("9")),
        record(9, json!({"operation": "job-stop", "result": "STOPPED", "taskId": "j", "command": null})),
    ]);
    assert_eq!(log.statuses(), [Ok, Denied, Interrupted, Ok, Ok]);
    assert_eq!(Vec::from_iter(log.all()[2].steps.iter().map(|step| &*step.command)), ["tail -f log"]);
}

#[test]
fn no_value_in_a_record_causes_a_panic() {
    let odd = [
        json!(null),
        json!(-1),
        json!(1e300),
        json!(u64::MAX),
        json!(""),
        json!([[]]),
        json!({}),
        json!("+009999-12-30T22:00:00Z"),
        json!("-009999-01-02T02:00:00Z"),
    ];
    let names = [
        "timestamp",
        "durationMs",
        "exitCode",
        "hosts",
        "output",
        "requestId",
        "result",
        "target",
        "risk",
        "approvalId",
    ];
    let log = Log::of(names.iter().flat_map(|name| odd.iter().map(move |value| record(0, json!({*name: value})))));
    assert_eq!(log.all().len(), names.len() * odd.len());
    assert!(log.entries(with_text("08:")).len() < log.all().len());
}
