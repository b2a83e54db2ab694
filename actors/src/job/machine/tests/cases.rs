//! One rule for each test.

use castellan_policy::PermissionMode::{FullAccess, ReadOnly};
use castellan_terminal::shell::{Delivery, End, StopCause};

use super::super::protocol::{Input, StepInput, TaskInput};
use super::{Machine, at_place, no_channel, ran};
use crate::plan::PlanKind;

const NOTHING: [&str; 0] = [];
const BATCH: PlanKind = PlanKind::Batch { concurrency: 2, stop_on_error: false };

fn single(command: &str) -> Machine {
    let mut machine = Machine::start(PlanKind::Single, FullAccess, &[&[command]]);
    assert_eq!(machine.effects(), ["take turn"]);
    machine
}

#[test]
fn a_verdict_comes_after_its_record_and_after_the_shell_is_free() {
    let mut machine = single("uptime");
    assert_eq!(machine.prepare(), ["type"]);
    assert_eq!(machine.step(StepInput::Started), NOTHING);
    assert_eq!(machine.step(ran(End::Exited(0), Delivery::Ran)), ["record SUCCESS -", "release"]);
    assert_eq!(machine.task(0, TaskInput::Recorded), ["publish", "finish", "answer"]);
}

#[test]
fn a_write_is_typed_only_after_its_intent_and_not_at_all_if_stopped_meanwhile() {
    let mut machine = single("touch a");
    assert_eq!(machine.prepare(), ["intent"]);
    assert_eq!(machine.step(StepInput::IntentDeclared(Ok(()))), ["type"]);

    let mut machine = single("touch a");
    machine.prepare();
    assert_eq!(
        machine.feed(Input::Stop(StopCause::Requested)),
        ["record error COMMAND_INTERRUPTED after intent", "release"]
    );
    assert_eq!(machine.step(StepInput::IntentDeclared(Ok(()))), NOTHING);
}

#[test]
fn every_way_of_stopping_gives_one_interrupt_and_a_stuck_audit_delays_the_verdict_two_seconds() {
    let mut machine = single("sleep 600");
    machine.prepare();
    machine.step(StepInput::Started);
    assert_eq!(machine.feed(Input::Stop(StopCause::Requested)), ["interrupt"]);
    assert_eq!(machine.task(0, TaskInput::StopStep(machine.steps[0][0], StopCause::Requested)), NOTHING);
    machine.now.call_stopped = Some(StopCause::Closing);
    assert_eq!(machine.feed(Input::Tick), NOTHING);
    machine.step(ran(End::Stopped(StopCause::Requested), Delivery::Ran));
    assert_eq!(machine.sleep(), (2, vec!["publish".to_owned(), "finish".to_owned(), "answer".to_owned()]));
}

#[test]
fn an_input_that_arrives_after_the_deadline_types_nothing() {
    let mut machine = single("touch a");
    machine.prepare();
    machine.now.time = machine.now.reply_by.unwrap();
    assert_eq!(machine.step(StepInput::IntentDeclared(Ok(()))), ["record error CALL_TIMEOUT after intent", "release"]);
}

#[test]
fn a_command_that_is_half_typed_at_the_deadline_gets_seven_seconds_more() {
    let mut machine = single("uptime");
    machine.prepare();
    assert_eq!(machine.sleep(), (50, Vec::new()));
    assert_eq!(machine.sleep(), (7, vec!["return permit".to_owned(), "answer with a job".to_owned()]));
    assert_eq!(machine.run.wake_at(), None);
}

#[test]
fn a_batch_command_that_becomes_a_job_returns_its_permit_and_the_rest_never_runs() {
    let mut machine = Machine::start(BATCH, FullAccess, &[&["tail -f log", "uptime"]]);
    machine.prepare();
    machine.step(StepInput::Started);
    assert_eq!(machine.sleep(), (50, vec!["record error CALL_TIMEOUT".to_owned()]));
    assert_eq!(machine.task(0, TaskInput::Recorded), ["publish", "return permit", "answer with a job"]);
    assert_eq!(machine.step(ran(End::Exited(0), Delivery::Ran)), ["record SUCCESS -", "release"]);
}

#[test]
fn each_refusal_in_a_task_is_recorded_and_none_of_its_commands_enters_the_host() {
    let mut machine = Machine::start(BATCH, ReadOnly, &[&["uptime", "touch a", "rm -rf x"]]);
    let blocked = "record BLOCKED COMMAND_BLOCKED";
    assert_eq!(machine.effects(), ["discard", blocked, blocked]);
}

#[test]
fn only_a_command_that_was_never_submitted_is_typed_again_and_three_times_at_most() {
    let mut machine = single("uptime");
    machine.prepare();
    for _ in 0..2 {
        assert_eq!(machine.step(ran(End::LinkLost, Delivery::NotSent)), ["reach"]);
        assert_eq!(machine.step(at_place()), ["type"]);
    }
    assert_eq!(machine.step(ran(End::LinkLost, Delivery::NotSent)), ["record error CONNECTION_LOST", "release"]);

    let mut machine = single("uptime");
    machine.prepare();
    assert_eq!(
        machine.step(ran(End::LinkLost, Delivery::Unknown)),
        ["record CONNECTION_LOST CONNECTION_LOST", "release"]
    );
}

#[test]
fn a_refused_channel_costs_workers_then_the_conversations_channel_then_idle_shells() {
    let mut machine = Machine::start(BATCH, FullAccess, &[&["uptime"], &["uptime"]]);
    assert_eq!(machine.effects(), ["log in"]);
    assert_eq!(machine.feed(Input::LoggedIn(Ok(()))), ["worker 0", "worker 1"]);
    assert_eq!(machine.task(1, no_channel()), NOTHING);
    assert_eq!(machine.task(0, no_channel()), ["worker 0"]);
    assert_eq!(machine.task(0, no_channel()), ["borrow"]);
    assert_eq!(machine.feed(Input::ChannelBorrowed(0, Ok(()))), ["worker 0, making room"]);
    assert_eq!(machine.task(0, no_channel()), ["record error SESSION_BUSY", "worker 1"]);
}

#[test]
fn a_batch_with_a_write_has_one_worker_at_a_time() {
    let mut machine = Machine::start(BATCH, FullAccess, &[&["uptime"], &["touch a"]]);
    machine.effects();
    assert_eq!(machine.feed(Input::LoggedIn(Ok(()))), ["worker 0"]);
}
