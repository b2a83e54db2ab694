//! The `fleet` toolset beside execkit-mcp, OpenSSH, clush and Ansible, over a link with a 50 ms round trip.
//! Within each measure the contenders take turns, and every output is checked. A missed target fails the run.

pub mod changes;
mod contenders;
mod site;
mod targets;
mod tools;

use std::time::Duration;

use self::contenders::{ANSIBLE_FORKS, Contender, Program};
use self::site::{HOSTS, Site, host_names, measure_round_trip};
use self::targets::{Target, Verdicts};
use crate::measure::{percentile, timed};

const LOGINS: usize = 5;
const ROUNDS: usize = 15;
/// A slow contender sits out a measure's further rounds once it has this many samples, and they took this long.
const ENOUGH: (usize, Duration) = (3, Duration::from_secs(4));
const SCRIPT_LINES: usize = 50;
const FLEET_ROUNDS: usize = 3;

/// Each program's times.
type Samples = Vec<(Program, Vec<Duration>)>;

pub async fn run() {
    let Some(peers) = std::env::var_os("CASTELLAN_PEERS_DIR") else {
        return println!("skipped: scripts/bench installs the peers");
    };
    let site = Site::start(peers.into()).await;
    let round_trip = measure_round_trip().await;
    println!(
        "Measured round trip: {round_trip:.2?}. Every host is this machine, so its processors limit all programs."
    );
    println!("Castellan and clush have their default settings; Ansible has pipelining and {ANSIBLE_FORKS} forks.");
    let mut verdicts = Verdicts::default();
    one_host(&site, round_trip, &mut verdicts).await;
    many_hosts(&site, &mut verdicts).await;
    verdicts.conclude();
}

async fn one_host(site: &Site, round_trip: Duration, verdicts: &mut Verdicts) {
    let (over_ssh, through_bastion) = (Program::Castellan, Program::CastellanThroughBastion);
    let mut report = |title: &str, samples: Samples, targets: &[(Program, Target)]| {
        println!("{title}, in round trips:");
        for (program, mut times) in samples {
            let median = percentile(&mut times, 50);
            let trips = median.div_duration_f64(round_trip);
            println!("  {}: {trips:.2} (median {median:.1?} of {})", program.name(), times.len());
            if let Some((_, target)) = targets.iter().find(|(measured, _)| *measured == program) {
                verdicts.check(&format!("{title} ({}), in round trips", program.name()), trips, *target);
            }
        }
    };
    let hosts = host_names(2);
    let (first, second) = hosts.split_at(1);

    let mut logins = no_samples(&Program::ALL);
    for _ in 0..LOGINS {
        for (program, times) in &mut logins {
            times.push(time_command(&mut Contender::start(*program, site).await, first, 1).await);
        }
    }
    report("Login and first command", logins, &[]);

    let mut contenders = Vec::new();
    for program in Program::ALL {
        let mut contender = Contender::start(program, site).await;
        time_command(&mut contender, first, 1).await;
        contenders.push(contender);
    }
    let warm = async |contender: &mut Contender<'_>| time_command(contender, first, 1).await;
    report("A warm command", take_turns(&mut contenders, ROUNDS, warm).await, &[(over_ssh, Target::AtMost(1.2))]);

    let script = async |contender: &mut Contender<'_>| time_command(contender, first, SCRIPT_LINES).await;
    let title = format!("A script of {SCRIPT_LINES} lines");
    report(&title, take_turns(&mut contenders, ROUNDS, script).await, &[(over_ssh, Target::AtMost(2.0))]);

    let going_back = async |contender: &mut Contender<'_>| {
        time_command(contender, second, 1).await;
        time_command(contender, first, 1).await
    };
    // A bastion must see a command's echo before its Enter, so there no command takes less than two.
    let targets = [(over_ssh, Target::AtMost(2.0)), (through_bastion, Target::RoundedAtMost(2.0))];
    report("Going back to a host", take_turns(&mut contenders, ROUNDS, going_back).await, &targets);

    contenders.retain(|contender| [over_ssh, through_bastion].contains(&contender.program));
    let targets = [(over_ssh, Target::AtMost(8.0)), (through_bastion, Target::AtMost(15.0))];
    for profile in [None, Some("full")] {
        let inspect = async |contender: &mut Contender<'_>| timed(contender.inspect(first, profile)).await.0;
        let title = format!("inspect of a logged-in host, {} profile", profile.unwrap_or("default"));
        report(&title, take_turns(&mut contenders, ROUNDS, inspect).await, &targets);
    }
}

async fn many_hosts(site: &Site, verdicts: &mut Verdicts) {
    let hosts = host_names(HOSTS);
    let mut contenders = Vec::new();
    println!("A first command on {HOSTS} SSH hosts:");
    for program in [Program::Castellan, Program::Clush, Program::Ansible] {
        let mut contender = Contender::start(program, site).await;
        println!("  {}: {:.2} s", program.name(), time_command(&mut contender, &hosts, 1).await.as_secs_f64());
        contenders.push(contender);
    }
    let repeat = async |contender: &mut Contender<'_>| time_command(contender, &hosts, 1).await;
    let (quick, ansible) = contenders.split_at_mut(2);
    let mut samples = take_turns(quick, FLEET_ROUNDS, repeat).await;
    // Once, because it takes most of a minute.
    samples.extend(take_turns(ansible, 1, repeat).await);

    println!("A repeated command on {HOSTS} SSH hosts:");
    let own = percentile(&mut samples[0].1, 50);
    for (program, mut times) in samples {
        let median = percentile(&mut times, 50);
        println!("  {}: {:.2} s (median of {})", program.name(), median.as_secs_f64(), times.len());
        let ratio = median.div_duration_f64(own);
        if program != Program::Castellan {
            println!("  => Castellan is {ratio:.1} times as fast as {}", program.name());
        }
        if program == Program::Clush {
            let what = format!("A repeated command on {HOSTS} SSH hosts, times as fast as clush");
            verdicts.check(&what, ratio, Target::AtLeast(5.0));
        }
    }
}

fn no_samples(programs: &[Program]) -> Samples {
    programs.iter().map(|program| (*program, Vec::new())).collect()
}

async fn take_turns(
    contenders: &mut [Contender<'_>],
    rounds: usize,
    measure: impl AsyncFn(&mut Contender<'_>) -> Duration,
) -> Samples {
    let mut samples = no_samples(&Vec::from_iter(contenders.iter().map(|contender| contender.program)));
    for _ in 0..rounds {
        for (contender, (_, times)) in contenders.iter_mut().zip(&mut samples) {
            if times.len() < ENOUGH.0 || times.iter().sum::<Duration>() < ENOUGH.1 {
                times.push(measure(contender).await);
            }
        }
    }
    samples
}

/// The command has `lines` lines. Its output is new each time and not part of its text, so neither an echo nor an
/// earlier answer can pass for it.
async fn time_command(contender: &mut Contender<'_>, hosts: &[String], lines: usize) -> Duration {
    let stamp: u32 = rand::random();
    let command: Vec<String> = (1..=lines).map(|line| format!("printf '%s-%s\\n' {stamp} {line}")).collect();
    let expected: Vec<String> = (1..=lines).map(|line| format!("{stamp}-{line}")).collect();
    let (took, outputs) = timed(contender.run(hosts, &command.join("\n"))).await;
    assert_eq!(outputs.len(), hosts.len(), "{}", contender.program.name());
    for (host, output) in hosts.iter().zip(outputs) {
        assert_eq!(Vec::from_iter(output.lines()), expected, "{} on {host}", contender.program.name());
    }
    took
}
