//! Changes and copies over a link with a 50 ms round trip, beside Ansible and OpenSSH's `sftp`. The contenders take
//! turns, and every result is checked. A missed target fails the run.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use rand::Rng;
use serde_json::{Value, json};
use tokio::process::Command;

use super::contenders::{ANSIBLE_FORKS, ansible, printed_by};
use super::site::{ROUND_TRIP, host_names, measure_round_trip, slow_link};
use super::targets::{Target, Verdicts};
use super::tools::{self, FLAGS};
use crate::measure::{memory_mib, percentile, timed};
use crate::peers::contenders::{Arena, handshake};
use crate::support::relay::Relay;
use crate::support::{Client, Home, merged, two_hosts};

const HOSTS: usize = 20;
const WAVE: usize = 5;
const ROUNDS: usize = 3;
const EDITS: usize = 9;
const COPY_BYTES: usize = 200_000_000;
/// The service is a process that has read the configuration once.
const RESTART: &str = "{ test ! -e ~/pid || kill $(cat ~/pid); } && cp ~/app.conf ~/loaded \
                       && (setsid sleep 300 </dev/null >/dev/null 2>&1 & echo $! >~/pid)";

/// An sshd with a home of its own, at the far end of a slow link.
struct Host {
    arena: Arena,
    link: Relay,
}

pub async fn run() {
    let Some(peers) = std::env::var_os("CASTELLAN_PEERS_DIR").map(PathBuf::from) else {
        return println!("skipped: scripts/bench installs the peers");
    };
    let (round_trip, mut verdicts, mut hosts) = (measure_round_trip().await, Verdicts::default(), Vec::new());
    println!(
        "Measured round trip: {round_trip:.2?}. Every host is this machine, so its processors limit all programs."
    );
    for _ in 0..HOSTS {
        hosts.push(Host::start(&peers).await);
    }
    rollouts(&hosts, &mut verdicts).await;
    edits_through_the_bastion(round_trip, &mut verdicts).await;
    copies(&hosts[..1], &mut verdicts).await;
    verdicts.conclude();
}

impl Host {
    async fn start(peers: &Path) -> Self {
        let arena = Arena::start(peers.to_owned()).await;
        arena.sshd.configure("ForceCommand none\nLogLevel ERROR\nSubsystem sftp internal-sftp");
        let link = slow_link(arena.sshd.port()).await;
        arena.sshd.write("known_hosts", &format!("[127.0.0.1]:{} {}", link.port(), arena.sshd.read("host.pub")));
        Self { arena, link }
    }

    fn path(&self, name: &str) -> PathBuf {
        self.arena.sshd.path("home").join(name)
    }
}

/// With an SSH configuration in which `hosts` are `web-1` and so on.
fn home_for(hosts: &[Host]) -> Home {
    let block = |(host, name): (&Host, String)| {
        host.arena.sshd.host_block(&name, &format!("Port {}\nIdentitiesOnly yes", host.link.port()))
    };
    let home = Home::empty();
    fs::write(home.path("ssh_config"), hosts.iter().zip(host_names(HOSTS)).map(block).collect::<String>()).unwrap();
    let ssh = json!({"hosts": ["*"], "configFile": home.path("ssh_config")});
    home.write_config(&settings(json!({"ssh": ssh, "transferDirs": ["~"], "maxSessions": ANSIBLE_FORKS})).to_string());
    home
}

/// Nobody is asked, so that no person's time is measured.
fn settings(more: Value) -> Value {
    merged(json!({"permissionMode": "FULL_ACCESS", "replyWithin": 0}), more)
}

fn configuration(pool: usize) -> String {
    let line = |number| {
        if number == 200 { format!("pool_size = {pool};\n") } else { format!("option_{number} = some value\n") }
    };
    (1..=400).map(line).collect()
}

async fn rollouts(hosts: &[Host], verdicts: &mut Verdicts) {
    let (names, mut pool) = (host_names(HOSTS), 0);
    hosts.iter().for_each(|host| fs::write(host.path("app.conf"), configuration(pool)).unwrap());
    // By contender, and then by whether it had its connections already.
    let mut samples: [[Vec<Duration>; 2]; 2] = Default::default();
    for _ in 0..ROUNDS {
        let home = home_for(hosts);
        let client = handshake(home.command(&FLAGS)).await;
        for (contender, is_warm) in [(0, 0), (1, 0), (0, 1), (1, 1)] {
            let (old, new) = (format!("pool_size = {pool};"), format!("pool_size = {};", pool + 1));
            let check = format!("pgrep -F ~/pid && grep -qF '{new}' ~/loaded");
            let took = if contender == 0 {
                let steps = json!([{"path": "~/app.conf", "old": old, "new": new}, {"run": RESTART, "undo": RESTART}]);
                let change = json!({"reason": "measure", "steps": steps, "check": check, "waves": [WAVE]});
                timed(tools::call(&client, "change", &names, change)).await.0
            } else {
                let tasks = json!([
                    {"replace": {"path": "~/app.conf", "regexp": old, "replace": new}},
                    {"shell": RESTART},
                    {"shell": check, "register": "checked", "until": "checked.rc == 0"},
                ]);
                let play = json!([{"hosts": "all", "serial": WAVE, "gather_facts": false, "any_errors_fatal": true, "tasks": tasks}]);
                fs::write(home.path("play.json"), play.to_string()).unwrap();
                let mut playbook = ansible("ansible-playbook", &hosts[0].arena, &home, &names);
                playbook.arg("play.json");
                timed(printed_by(playbook)).await.0
            };
            pool += 1;
            assert!(hosts.iter().all(|host| fs::read_to_string(host.path("loaded")).unwrap() == configuration(pool)));
            samples[contender][is_warm].push(took);
        }
    }
    for host in hosts {
        let _ = Command::new("kill").arg(fs::read_to_string(host.path("pid")).unwrap().trim()).status().await;
    }
    println!(
        "Edit, restart and check on {HOSTS} hosts in waves of {WAVE}; Ansible has pipelining; forks and maxSessions are {ANSIBLE_FORKS}:"
    );
    for (is_warm, what) in ["with their logins", "already logged in"].into_iter().enumerate() {
        let [own, ansible] = samples.each_mut().map(|samples| percentile(&mut samples[is_warm], 50));
        println!("  {what}: Castellan {own:.2?}, Ansible {ansible:.2?} (medians of {ROUNDS})");
        verdicts.check(
            &format!("A rollout, {what}, times as fast as Ansible"),
            ansible.div_duration_f64(own),
            Target::AtLeast(5.0),
        );
    }
}

async fn edits_through_the_bastion(round_trip: Duration, verdicts: &mut Verdicts) {
    let lab = two_hosts().round_trip(ROUND_TRIP).start().await.unwrap();
    let (home, hosts, file) =
        (Home::with_lab(&lab, settings(json!({}))), host_names(1), lab.home("web-1").join("app.conf"));
    fs::write(&file, configuration(0)).unwrap();
    let client = handshake(home.command(&FLAGS)).await;
    tools::run(&client, &hosts, "true").await;
    let mut trips = Vec::new();
    for pool in 0..EDITS {
        let edit = json!({"path": "app.conf", "old": format!("size = {pool}"), "new": format!("size = {}", pool + 1)});
        trips.push(timed(tools::call(&client, "file_edit", &hosts, edit)).await.0);
        assert_eq!((fs::read_to_string(&file).unwrap(), lab.file_log().len()), (configuration(pool + 1), pool + 1));
    }
    let [first, later] = [trips[0], percentile(&mut trips[1..], 50)].map(|took| took.div_duration_f64(round_trip));
    println!(
        "A one-line edit of 400 lines through the bastion, in round trips: the first {first:.1}, later ones {later:.1}"
    );
    verdicts.check("The first edit through the bastion, in round trips", first, Target::AtMost(25.0));
    verdicts.check("A later edit through the bastion, in round trips", later, Target::AtMost(25.0));
}

/// Each copy has its login, as `sftp` has.
async fn copies(hosts: &[Host], verdicts: &mut Verdicts) {
    let (home, names, mut bytes) = (home_for(hosts), host_names(1), vec![0; COPY_BYTES]);
    rand::rng().fill_bytes(&mut bytes);
    let (here, there) = (home.path("copy.bin"), hosts[0].path("copy.bin"));
    for (direction, from, to) in [("put", &here, &there), ("get", &there, &here)] {
        fs::write(from, &bytes).unwrap();
        fs::File::open(from).unwrap().sync_all().unwrap();
        let (mut own, mut peer, mut peak) = (Vec::new(), Vec::new(), 0.0_f64);
        let take_copy = || {
            assert!(fs::read(to).unwrap() == bytes, "the copy differs");
            fs::remove_file(to).unwrap();
        };
        for _ in 0..ROUNDS {
            let client: Client = handshake(home.command(&FLAGS)).await;
            let copy = json!({"direction": direction, "path": there, "localPath": here});
            own.push(timed(tools::call(&client, "file_copy", &names, copy)).await.0);
            peak = peak.max(memory_mib(client.pid(), "VmHWM"));
            take_copy();

            fs::write(home.path("batch"), format!("{direction} {} {}\n", from.display(), to.display())).unwrap();
            peer.push(
                timed(printed_by(home.program("/usr/bin/sftp", &["-F", "ssh_config", "-b", "batch", "web-1"]))).await.0,
            );
            take_copy();
        }
        fs::remove_file(from).unwrap();
        let [own, peer] = [own, peer].map(|mut samples| percentile(&mut samples, 50));
        println!(
            "200 MB, {direction}: Castellan {own:.2?} within {peak:.1} MiB, sftp {peer:.2?} (medians of {ROUNDS})"
        );
        verdicts.check(
            &format!("{direction}, in percent of sftp's speed"),
            100.0 * peer.div_duration_f64(own),
            Target::AtLeast(80.0),
        );
        verdicts.check(&format!("{direction}, peak memory in MiB"), peak, Target::AtMost(60.0));
    }
}
