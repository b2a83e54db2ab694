//! One Ctrl+C, one verdict: every way of stopping a command, raced on seeded schedules.

use std::collections::BTreeMap;
use std::time::Duration;

use castellan_audit::AuditOperation;
use castellan_terminal::shell::{Delivery, End};
use futures::future::join_all;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

use super::{PATIENCE, Rig, call, command, delivery, full_tier, host, patiently};
use crate::job_view::Stage;
use crate::{Call, Ending, Interruption, Job, JobState, Plan, ShellChoice, Step};

const RIGS: u64 = 8;

#[derive(Debug, Clone, Copy, PartialEq)]
enum Move {
    Stop,
    Cancel,
    Interrupt,
    DropLink,
}

/// The moment from which a schedule's moves are timed.
#[derive(Debug, Clone, Copy)]
enum Cue {
    Typing,
    Started,
    Printed,
}

#[derive(Debug)]
struct Schedule {
    as_job: bool,
    /// What the command does once it has printed.
    rest: &'static str,
    timeout: Duration,
    cue: Cue,
    moves: Vec<(Move, Pause)>,
}

/// Turns of the scheduler place a move between two messages, and milliseconds between two round trips.
#[derive(Debug, Clone, Copy)]
enum Pause {
    Turns(u32),
    Millis(u64),
}

impl Schedule {
    fn draw(random: &mut StdRng) -> Self {
        let stops = [Move::Stop, Move::Cancel, Move::Interrupt];
        let mut moves: Vec<Move> = (0..random.random_range(1..=4)).map(|_| *stops.choose(random).unwrap()).collect();
        moves.extend(random.random_ratio(1, 6).then_some(Move::DropLink));
        let mut pause = || match random.random() {
            true => Pause::Turns(random.random_range(0..12)),
            false => Pause::Millis(random.random_range(0..25)),
        };
        Self {
            moves: moves.into_iter().map(|step| (step, pause())).collect(),
            as_job: random.random_ratio(1, 5),
            rest: ["sleep 600", "sleep 600", "true\nsleep 600", "sleep 0.01", "true"].choose(random).unwrap(),
            timeout: if random.random() { Duration::from_millis(random.random_range(0..25)) } else { PATIENCE },
            cue: *[Cue::Typing, Cue::Started, Cue::Printed].choose(random).unwrap(),
        }
    }
}

/// What one caller was told.
fn verdict(work: &Job) -> (JobState, String) {
    (work.state(), format!("{:?}", work.ending()))
}

async fn make_move(rig: &Rig, (call, work): (&Call, &Job), (step, pause): (Move, Pause)) -> Option<(JobState, String)> {
    match pause {
        Pause::Turns(turns) => {
            for _ in 0..turns {
                tokio::task::yield_now().await;
            }
        }
        Pause::Millis(millis) => tokio::time::sleep(Duration::from_millis(millis)).await,
    }
    let conversation = &rig.conversation;
    match step {
        Move::Stop => {
            work.stop().await;
            return Some(verdict(work));
        }
        Move::Interrupt => {
            let interruption =
                conversation.interrupt(conversation.audit_entry(None, AuditOperation::Interrupt)).await.unwrap();
            if let Interruption::Foreground(works) | Interruption::Jobs(works) = interruption {
                assert!(works.iter().all(|stopped| stopped == work));
                return Some(verdict(work));
            }
        }
        Move::Cancel => call.cancel(),
        Move::DropLink => rig.lab.drop_links(),
    }
    None
}

/// Plays one schedule, and checks that all who waited were told the same.
async fn play(rig: &Rig, schedule: &Schedule, text: &str, context: &str) -> Job {
    let (conversation, call) = (&rig.conversation, call(&rig.conversation));
    let caller = async {
        let command = command(text, schedule.timeout);
        let plan = match schedule.as_job {
            true => Plan::background(host(), command),
            false => Plan::single(ShellChoice::Current { expected: None }, Step::Run(command)),
        };
        let result = conversation.run_step(&call, plan).await.unwrap();
        result.job.ended().await;
        verdict(&result.job)
    };
    let others = async {
        let work = rig.job_under_way(|job| job.command() == text).await;
        match schedule.cue {
            Cue::Typing => work.reached(|status| !matches!(status.stage, Stage::Waiting)).await,
            Cue::Started => work.reached(|status| matches!(status.stage, Stage::Started | Stage::Ended(..))).await,
            Cue::Printed => work.log().changed(0).await,
        }
        (join_all(schedule.moves.iter().map(|step| make_move(rig, (&call, &work), *step))).await, work)
    };
    let (first, (verdicts, work)) = patiently(async { tokio::join!(biased; caller, others) }).await;
    for other in verdicts.into_iter().flatten().chain([verdict(&work)]) {
        assert_eq!(other, first, "{context}");
    }
    work
}

/// Gives each schedule's outcome in words.
async fn race(seed: u64, schedules: u64) -> Vec<String> {
    let (rig, mut random) = (Rig::for_seed(seed).await, StdRng::seed_from_u64(seed));
    let (mut claims, mut outcomes) = (Vec::new(), Vec::new());
    for number in 0..schedules {
        let schedule = Schedule::draw(&mut random);
        let (mark, context) = (format!("x{number}"), format!("seed {seed}, schedule {number}: {schedule:?}"));
        let before = rig.lab.interrupts();
        let work =
            play(&rig, &schedule, &format!("echo {mark} >> ~/marks; echo go; {}", schedule.rest), &context).await;
        let context = format!("{context} ended as {:?}", work.ending());
        // The next command follows any Ctrl+C on the wire, so the count is complete after it.
        rig.still_works(&context).await;
        let sent = rig.lab.interrupts() - before;

        let link_dropped = schedule.moves.iter().any(|(step, _)| *step == Move::DropLink);
        let (interrupted, outcome) = match work.ending() {
            Some(Ending::Command(report)) => {
                let end = &report.outcome.end;
                assert!(link_dropped || matches!(end, End::Stopped(_) | End::Exited(0)), "{context}");
                (report.outcome.interrupted, format!("{end:?} {}", work.state().as_str()))
            }
            _ => (false, "withdrawn".to_owned()),
        };
        assert!(sent == usize::from(interrupted) || (link_dropped && sent == 0), "{context}: {sent} Ctrl+C");
        let output = work.log().excerpt().text;
        assert!(!output.contains("not found"), "{context}: part of the line ran: {output}");
        let printed = output.contains("go\n");
        claims.push((mark, delivery(&work), printed, context));
        outcomes.push(format!("{outcome}{}", if link_dropped { ", link dropped" } else { "" }));
    }

    rig.shut_down().await;
    let marks = rig.lines("marks");
    for (mark, delivery, printed, context) in claims {
        // A shell that has the command may still be interrupted before its first word.
        let possible = usize::from(printed)..=usize::from(delivery != Delivery::NotSent);
        assert!(possible.contains(&marks.iter().filter(|line| **line == mark).count()), "{context}");
    }
    outcomes
}

#[tokio::test]
async fn racing_stops_send_one_ctrl_c_and_share_one_verdict() {
    let schedules = if full_tier() { 1_000 } else { 200 };
    let outcomes = join_all((0..RIGS).map(|seed| race(seed, schedules / RIGS))).await.concat();
    let mut tally = BTreeMap::<&str, usize>::new();
    outcomes.iter().for_each(|outcome| *tally.entry(outcome).or_default() += 1);
    println!("{} schedules: {tally:#?}", outcomes.len());
    for winner in ["Timeout", "Requested", "Cancelled"] {
        assert!(tally.contains_key(format!("Stopped({winner}) STOPPED").as_str()), "{winner} never won");
    }
}
