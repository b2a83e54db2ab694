//! At most once: the link is cut at random bytes around a command that leaves a trace.

use std::collections::BTreeMap;

use castellan_lab::Direction;
use castellan_terminal::shell::Delivery;
use futures::future::join_all;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::{PATIENCE, Rig, call, delivery, full_tier, patiently, report};
use crate::JobState;

const RIGS: u64 = 4;
/// The program itself prints, so a Ctrl+C after its output is sure to reach it.
const ENDLESS: &str = "sh -c 'echo ready; exec sleep 600'";

/// Gives, for each cut that took place, its direction and the delivery that was reported.
async fn cut_repeatedly(seed: u64, rounds: usize) -> Vec<(Direction, Delivery)> {
    let (rig, mut random) = (Rig::for_seed(seed).await, StdRng::seed_from_u64(seed));
    let (mut claims, mut cuts) = (Vec::new(), Vec::new());
    for round in 0..rounds {
        let mark = format!("x{round}");
        let (text, packets) = match random.random_ratio(1, 4) {
            true => (format!("true\necho {mark} >> marks"), 4),
            false => (format!("echo {mark} >> marks"), 1),
        };
        // A little more than the command's traffic, so that some cuts come too late.
        let (direction, traffic) = match random.random() {
            true => (Direction::ToBastion, 150 * packets),
            false => (Direction::ToClient, 300 + 150 * packets),
        };
        let offset = random.random_range(0..traffic);
        let context = format!("seed {seed}, round {round}: {text:?} cut {direction:?} after {offset} bytes");

        rig.lab.drop_link_after(direction, offset);
        let work = rig.run(&text).await.job;
        if rig.lab.keep_links() {
            assert_eq!(report(&work).exit_code(), Some(0), "{context}");
        } else {
            cuts.push((direction, delivery(&work)));
        }
        rig.still_works(&context).await;
        claims.push((mark, delivery(&work), context));
    }

    rig.shut_down().await;
    let marks = rig.lines("work/marks");
    for (mark, delivery, context) in claims {
        let runs = marks.iter().filter(|line| **line == mark).count();
        let possible = match delivery {
            Delivery::NotSent => 0..=0,
            Delivery::Ran => 1..=1,
            Delivery::Unknown => 0..=1,
        };
        assert!(possible.contains(&runs), "{context}: reported {delivery:?}, ran {runs} time(s)");
    }
    assert!(marks.iter().all(|line| line.starts_with('x')) && rig.lines("marks").is_empty());
    cuts
}

#[tokio::test]
async fn a_cut_link_never_runs_a_command_twice_or_misreports_its_delivery() {
    let rounds = if full_tier() { 100 } else { 20 };
    let cuts = join_all((0..RIGS).map(|seed| cut_repeatedly(seed, rounds))).await.concat();
    let mut tally = BTreeMap::<String, usize>::new();
    cuts.iter().for_each(|cut| *tally.entry(format!("{cut:?}")).or_default() += 1);
    println!("{} cuts: {tally:?}", cuts.len());
    for direction in [Direction::ToBastion, Direction::ToClient] {
        assert!(cuts.contains(&(direction, Delivery::Ran)), "no cut came before the CR: {tally:?}");
        assert!(cuts.contains(&(direction, Delivery::Unknown)), "no cut came after the CR: {tally:?}");
    }
}

/// The login ends with the last conversation that the Gateway knows to use it.
#[tokio::test]
async fn a_link_lost_during_a_close_leaves_the_conversation_closed_and_its_next_login_counted() {
    let rig = Rig::start(true).await;
    let other = rig.core.conversation("other", None).await.unwrap();
    other.log_in(&call(&other)).await.unwrap();
    rig.lab.lock_sessions(true);
    let cut_while_leaving = async {
        rig.lab.wait_until(|lab| lab.typed()[0].ends_with(b"exit")).await;
        rig.lab.drop_links();
        rig.lab.lock_sessions(false);
    };
    patiently(async { tokio::join!(rig.conversation.close(None), cut_while_leaving) }).await;
    other.connect(&call(&other)).await.unwrap();
    let was_reopened = rig.conversation.is_open();

    let job = rig.start_job(&call(&rig.conversation), ENDLESS, PATIENCE).await;
    patiently(job.log().changed(0)).await;
    other.close(None).await;
    assert_eq!((was_reopened, job.stop().await), (false, JobState::Stopped), "{:?}", job.ending());
    rig.shut_down().await;
}

#[tokio::test]
async fn a_job_that_is_sent_during_a_close_starts_after_it_and_keeps_its_link() {
    let rig = Rig::start(true).await;
    // The shell does not get its `exit`, so the close lasts until it gives up waiting.
    rig.lab.lock_sessions(true);
    let start_while_leaving = async {
        rig.lab.wait_until(|lab| lab.typed()[0].ends_with(b"exit")).await;
        rig.lab.lock_sessions(false);
        rig.start_job(&call(&rig.conversation), ENDLESS, PATIENCE).await
    };
    let ((), job) = patiently(async { tokio::join!(rig.conversation.close(None), start_while_leaving) }).await;
    patiently(job.log().changed(0)).await;
    assert_eq!((rig.conversation.is_open(), job.stop().await), (true, JobState::Stopped), "{:?}", job.ending());
    rig.shut_down().await;
}
