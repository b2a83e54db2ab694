//! An actor's panic ends the work in flight as unknown, and nothing else.

use castellan_terminal::shell::Delivery;
use futures::FutureExt;
use ractor::{ActorCell, Message};

use super::{PATIENCE, Rig, call, command, host, patiently, report};
use crate::fault_injection::{make_panic, with_descendants};
use crate::job::JobMessage;
use crate::pty_owner::{PtyMessage, Readiness};
use crate::shell::ShellMessage;
use crate::target_worker::WorkerMessage;
use crate::{Code, Job, JobState, Plan, PlanKind, ShellChoice, StartIn, Step, Task};

const ENDLESS: &str = "echo x >> marks; echo ready; sleep 600";

/// The conversation's actors that take `M`, oldest first.
fn actors<M: Message>(rig: &Rig) -> Vec<ActorCell> {
    let mut all = with_descendants(rig.conversation.0.actor.current().unwrap().get_cell());
    all.retain(|actor| actor.is_message_type_of::<M>() == Some(true));
    all.sort_by_key(|actor| actor.get_id().pid());
    all
}

fn panic_shell(rig: &Rig) {
    make_panic(&actors::<PtyMessage>(rig)[0]);
}

fn panic_conversation(rig: &Rig) {
    make_panic(&rig.conversation.0.actor.current().unwrap());
}

fn batch(text: &str) -> Plan {
    let task = Task {
        shell: ShellChoice::Own(host(), StartIn::ConversationDirectory),
        steps: vec![Step::Run(command(text, PATIENCE))],
    };
    Plan::new(PlanKind::Batch { concurrency: 1, stop_on_error: false }, vec![task])
}

/// Runs [`ENDLESS`] in the conversation's shell, and causes the panic once it has printed.
async fn panic_under_a_command(rig: &Rig, cause_panic: fn(&Rig)) {
    let saboteur = async {
        let work = rig.job_under_way(|job| job.command() == ENDLESS).await;
        work.log().changed(0).await;
        cause_panic(rig);
    };
    let (result, ()) = tokio::join!(rig.run(ENDLESS), patiently(saboteur));
    assert_lost(&result.job);
}

#[track_caller]
fn assert_lost(work: &Job) {
    let report = report(work);
    assert_eq!(report.failure().map(|failure| failure.code), Some(Code::ConnectionLost));
    assert_eq!((report.outcome.delivery, work.state()), (Delivery::Unknown, JobState::Lost));
}

#[tokio::test]
async fn a_shell_that_panics_under_a_command_is_replaced_and_spares_the_jobs() {
    let rig = Rig::start(true).await;
    let job = rig.start_job(&call(&rig.conversation), "sleep 600", PATIENCE).await;
    panic_under_a_command(&rig, panic_shell).await;
    assert!(rig.still_works("after the panic").await);
    assert_eq!(job.state(), JobState::Running);
    assert_eq!(rig.lab.connections(), 1);
    rig.shut_down().await;
    assert_eq!(rig.lines("work/marks"), ["x"]);
}

#[tokio::test]
async fn an_idle_shell_that_panics_is_replaced_unasked() {
    let rig = Rig::start(true).await;
    panic_shell(&rig);
    patiently(rig.lab.wait_until(|lab| lab.typed().len() == 2 && lab.open_shells() == 0)).await;
    assert!(rig.still_works("after the panic").await);
    assert_eq!(rig.lab.typed().len(), 2, "the supervisor's channel was used");
}

#[tokio::test]
async fn a_command_that_meets_a_dying_shell_runs_once_in_the_next() {
    let rig = Rig::start(false).await;
    panic_shell(&rig);
    assert_eq!(rig.conversation.0.main_shell.status().readiness(), Readiness::Shell, "the panic has not happened yet");
    let report = report(&rig.run("echo x >> marks").await.job);
    assert_eq!((report.exit_code(), report.shell_restarted), (Some(0), true));
    assert_eq!(rig.lines("work/marks"), ["x"]);
}

#[tokio::test]
async fn a_conversation_that_panics_loses_its_work_audibly_and_carries_on() {
    let rig = Rig::start(true).await;
    let job = rig.start_job(&call(&rig.conversation), "echo ready; sleep 600", PATIENCE).await;
    patiently(job.log().changed(0)).await;
    panic_under_a_command(&rig, panic_conversation).await;
    patiently(job.ended()).await;
    assert_lost(&job);
    patiently(rig.lab.wait_until(|lab| lab.open_channels() == 0)).await;

    assert!(rig.still_works("after the panic").await);
    assert_eq!(rig.conversation.jobs().get(job.id().unwrap()).unwrap().log().excerpt().text, "ready\n");
    let next = rig.start_job(&call(&rig.conversation), "exit 4", PATIENCE).await;
    patiently(next.ended()).await;
    assert_eq!(report(&next).exit_code(), Some(4));

    rig.shut_down().await;
    assert_eq!(rig.lines("work/marks"), ["x"]);
    let ends = rig.audit().into_iter().filter(|record| record["operation"] == "job-stop");
    assert_eq!(ends.map(|record| record["result"].clone()).collect::<Vec<_>>(), ["LOST", "EXITED"]);
}

#[tokio::test]
async fn a_worker_that_falls_with_its_conversation_closes_its_intent() {
    let rig = Rig::start(true).await;
    let call = call(&rig.conversation);
    let saboteur = async {
        rig.lab.wait_until(|lab| lab.audit().iter().any(|entry| entry.command == ENDLESS)).await;
        panic_conversation(&rig);
    };
    let (results, ()) = tokio::join!(patiently(rig.conversation.run(&call, batch(ENDLESS))), patiently(saboteur));
    assert_lost(&results[0].steps[0].job);

    rig.shut_down().await;
    let records: Vec<_> = rig.audit().into_iter().filter(|record| record["command"] == ENDLESS).collect();
    let [intent, end] = &records[..] else { panic!("{records:?}") };
    assert!(end["intentId"] == intent["intentId"] && end["delivery"] == "unknown", "{end}");
}

#[tokio::test]
async fn a_job_actor_or_shell_that_panics_under_a_command_ends_it_as_lost_once() {
    let panic_job: fn(&Rig) = |rig| make_panic(actors::<JobMessage>(rig).last().unwrap());
    for cause_panic in [panic_job, |rig| make_panic(&actors::<ShellMessage>(rig)[0])] {
        let rig = Rig::start(true).await;
        panic_under_a_command(&rig, cause_panic).await;
        assert!(rig.still_works("after the panic").await);
        rig.shut_down().await;
        assert_eq!(rig.lines("work/marks"), ["x"]);
        let records = rig.audit().into_iter().filter(|record| record["command"] == ENDLESS);
        assert_eq!(records.map(|record| record["result"].clone()).collect::<Vec<_>>(), ["PENDING", "CONNECTION_LOST"]);
    }
}

#[tokio::test]
async fn a_crashed_worker_frees_its_permit() {
    let rig = Rig::start(true).await;
    let (first_call, second_call) = (call(&rig.conversation), call(&rig.conversation));
    let saboteur = async {
        rig.lab.wait_until(|lab| lab.audit().iter().any(|entry| entry.command == ENDLESS)).await;
        let mut next = Box::pin(rig.conversation.run(&second_call, batch("true")));
        assert!((&mut next).now_or_never().is_none());
        rig.still_works("while the only permit is taken").await;
        assert!((&mut next).now_or_never().is_none());
        make_panic(&actors::<WorkerMessage>(&rig)[0]);
        next.await
    };
    let (crashed, next) =
        tokio::join!(patiently(rig.conversation.run(&first_call, batch(ENDLESS))), patiently(saboteur));
    assert_lost(&crashed[0].steps[0].job);
    assert_eq!(next[0].steps[0].job.exit_code(), Some(0));
}
