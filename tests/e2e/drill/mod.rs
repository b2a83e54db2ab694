//! Nine on-call jobs on real hosts, through the `fleet` tools alone. `scripts/drill` runs it; docs/drill.md explains it.
//!
//! A job's `run` makes the fault, and afterwards looks at the hosts without Castellan. The agent's part, mostly `work`,
//! is not given the hosts, and so can learn only from what it is told and from its calls.

mod agent;
mod jobs;
mod person;
mod score;
mod shown;
mod site;

use self::agent::Agent;
use self::jobs::{answering, files, full_disk, lost_link, rollout, rules, timeline, tracing, typo};
use self::score::Score;
use self::site::Site;

#[tokio::test]
#[ignore = "needs root"]
async fn nine_on_call_jobs_finish_within_their_limits() {
    let site = Site::start().await;
    let mut agent = Agent::start(&site.home).await;
    let mut scores = Vec::new();
    let mut finished = |title, agent: &mut Agent<'_>| scores.push((title, agent.take_score()));

    let notes = typo::run(&site, &mut agent).await;
    finished("A config typo behind 502s", &mut agent);
    full_disk::run(&site, &mut agent).await;
    finished("A disk filled by a deleted log", &mut agent);
    rollout::run(&site, &mut agent, &notes).await;
    finished("A rollout that fails half-way", &mut agent);
    tracing::run(&site, &mut agent).await;
    finished("One request traced across hosts", &mut agent);
    files::run(&site, &mut agent, &notes).await;
    finished("Files up and down", &mut agent);
    let usage = answering::run(&site, &mut agent).await;
    finished("An application user and a y/n question", &mut agent);
    lost_link::run(&site, &mut agent, &usage).await;
    finished("A migration across a lost link", &mut agent);
    timeline::run(&site, &mut agent).await;
    finished("The timeline afterwards", &mut agent);
    rules::run(&site, &mut agent).await;
    finished("Rules for staging, production and the database", &mut agent);

    let (instructions, tools) = agent.introduction;
    println!("\n{}", score::table(&scores));
    println!("Not counted: {tools} characters of tools/list and {instructions} of instructions, once a conversation.");
    println!("No password was in anything that the model sent or got.");

    let total = Score::total(&scores);
    total.assert_within_limits();
    assert!(scores.iter().all(|(_, job)| job.approvals <= job.repairs));
    let answers = site
        .home
        .audit()
        .into_iter()
        .filter(|record| record["operation"] == "approval" && record["result"] != "PENDING");
    assert_eq!(answers.count(), total.approvals, "the audit log has other answers than those that were counted");
}
