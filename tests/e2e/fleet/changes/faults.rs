//! A change to real hosts, with the link cut, the server killed or a disk filled at each point of it in turn.
//!
//! A point is the start of a program that a step runs on a host, or a new line in the journal. `CASTELLAN_SEED` chooses
//! which fault comes at which.

use std::os::unix::fs::{MetadataExt, PermissionsExt, chown};
use std::path::PathBuf;
use std::time::Duration;

use castellan_lab::Lab;
use rand::rngs::SmallRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rustix::fs::{FallocateFlags, fallocate, statvfs};
use rustix::process::{Pid, Signal, kill_process};

use super::*;
use crate::support::test_host::TestHost;
use crate::support::{eventually, patiently};

/// For each of the four tests.
const SCHEDULES: usize = 125;
const NEVER: usize = 100_000;
const OPS: u32 = 2001;
/// Stands in front of a program. At the chosen start it waits until the test has made its fault.
const COUNTER: &str = r#"#!/bin/sh
read -r left </run/faults/left
if [ "${left:-0}" -gt 0 ]; then
  echo $((left - 1)) >/run/faults/left
  [ "$left" != 1 ] || { true >/run/faults/here; until [ -e /run/faults/go ]; do sleep 0.002; done; }
fi
exec "/usr/bin/${0##*/}" "$@"
"#;

#[derive(Debug, Clone, Copy, PartialEq)]
enum Fault {
    CutAndRestore,
    CutForGood,
    Kill,
    FillHost,
    FillOwnDisk,
}

#[derive(Debug, Clone, Copy)]
enum Point {
    Program { host: usize, number: usize },
    JournalLine(usize),
}

struct Rig {
    hosts: Vec<TestHost>,
    lab: Option<Lab>,
    home: Home,
    /// On a small disk of its own.
    data: PathBuf,
    last_step_fails: bool,
}

/// Each file's name, and its content before and after.
fn files() -> [(&'static str, [Option<Vec<u8>>; 2]); 3] {
    let conf = |size: &str| Some(format!("{}pool = {size}\n", "# filler\n".repeat(600)).into_bytes());
    [
        ("app.conf", [conf("2"), conf("20")]),
        ("data.bin", [Some(noise(9_000, 1)), Some(noise(20_000, 2))]),
        ("old.conf", [Some(b"old\n".to_vec()), None]),
    ]
}

fn fill(folder: &Path) {
    let (disk, file) = (statvfs(folder).unwrap(), fs::File::create(folder.join("filler")).unwrap());
    // Something may be written meanwhile.
    let _ =
        fallocate(&file, FallocateFlags::empty(), 0, (disk.f_bavail * disk.f_frsize).saturating_sub(1 << 20).max(1));
    let _ = std::io::copy(&mut std::io::repeat(0), &mut &file);
}

async fn until(mut condition: impl FnMut() -> bool) {
    while !condition() {
        tokio::time::sleep(Duration::from_millis(2)).await;
    }
}

impl Rig {
    async fn start(through_bastion: bool, last_step_fails: bool) -> Self {
        // A second host doubles the work, so only the rollback over SSH has one. Its last step fails there.
        let names = if last_step_fails && !through_bastion { &["app-1", "app-2"][..] } else { &["app-2"] };
        let hosts = futures::future::join_all(names.iter().map(|name| TestHost::start(name))).await;
        for host in &hosts {
            host.write("/usr/local/bin/counter", COUNTER).await;
            host.run(
                "mount -t tmpfs -o size=256k,uid=2001 none /srv; mount -t tmpfs -o size=64m none /mnt; mkdir -m 777 /run/faults
                 install -m 666 /dev/null /run/faults/left; rm -f /etc/update-motd.d/* /home/ops/.bashrc; cd /usr/local/bin
                 chmod 755 counter; for name in mv cat sha256sum unlink rm; do ln counter $name; done",
            )
            .await;
        }
        let settings = config("FULL_ACCESS", json!({"transferDirs": ["~"]}));
        let (lab, mut home) = if through_bastion {
            let lab = Lab::builder().asset(hosts[0].asset("203.0.113.1")).start().await.unwrap();
            let home = Home::with_lab(&lab, settings);
            (Some(lab), home)
        } else {
            let home = Home::empty();
            home.write_config(&merged(json!({"ssh": TestHost::enable_ssh(&home, &hosts)}), settings).to_string());
            (None, home)
        };
        let data = hosts[0].outside("/mnt");
        home.env.push(("CASTELLAN_DATA_DIR".into(), data.display().to_string()));
        fs::write(home.path("up.bin"), noise(20_000, 2)).unwrap();
        Self { hosts, lab, home, data, last_step_fails }
    }

    fn change(&self) -> Value {
        let noted = |word: &str| format!("cat /dev/null; echo {word} >>/run/faults/ran; cat /dev/null");
        let steps = json!([
            {"path": "/srv/app.conf", "old": "pool = 2", "new": "pool = 20"},
            {"path": "/srv/data.bin", "localPath": "up.bin"},
            {"run": noted("run"), "undo": noted("undo")},
            {"path": "/srv/old.conf", "remove": true},
            {"run": if self.last_step_fails { "grep -q app-1 /etc/hostname" } else { "true" }},
        ]);
        let hosts = Vec::from_iter(self.hosts.iter().map(TestHost::name));
        json!({"hosts": hosts, "reason": "test", "steps": steps, "check": "cat /dev/null", "checkTimeout": 1})
    }

    fn reset(&self, point: Option<Point>) {
        let _ = fs::remove_dir_all(self.data.join("changes"));
        for (index, host) in self.hosts.iter().enumerate() {
            for (name, [old, _]) in files() {
                let path = host.outside("/srv").join(name);
                fs::write(&path, old.unwrap()).unwrap();
                chown(&path, Some(OPS), Some(OPS)).unwrap();
                fs::set_permissions(&path, fs::Permissions::from_mode(0o640)).unwrap();
            }
            ["here", "go", "ran"].iter().for_each(|name| drop(fs::remove_file(host.outside("/run/faults").join(name))));
            let left = match point {
                Some(Point::Program { host, number }) if host == index => number,
                Some(_) => 0,
                None => NEVER,
            };
            fs::write(host.outside("/run/faults/left"), format!("{left}\n")).unwrap();
        }
    }

    fn change_id(&self) -> Option<String> {
        let folders = fs::read_dir(self.data.join("changes")).ok()?.flatten();
        folders
            .filter(|folder| folder.path().join("plan").exists())
            .find_map(|folder| folder.file_name().into_string().ok())
    }

    fn journal_lines(&self) -> usize {
        let journal = self
            .change_id()
            .and_then(|id| fs::read_to_string(self.data.join(format!("changes/{id}/journal.jsonl"))).ok());
        journal.map_or(0, |journal| journal.lines().count())
    }

    /// Found by a run without a fault.
    async fn points(&self, client: &Client) -> Vec<Point> {
        self.reset(None);
        let answer = client.fleet("change", self.change()).await;
        assert_eq!(
            answer.each("outcome"),
            json!(vec![if self.last_step_fails { "rolled_back" } else { "applied" }; self.hosts.len()]),
            "{}",
            answer.text
        );
        let programs = self.hosts.iter().enumerate().flat_map(|(host, machine)| {
            let left: usize = fs::read_to_string(machine.outside("/run/faults/left")).unwrap().trim().parse().unwrap();
            (1..=NEVER - left).map(move |number| Point::Program { host, number })
        });
        programs.chain((1..=self.journal_lines()).map(Point::JournalLine)).collect()
    }

    /// How many of a host's files are new. Each must be wholly old or wholly new.
    fn new_files(&self, host: &TestHost, context: &str) -> usize {
        let is_new = |(name, [old, new]): &(&str, [Option<Vec<u8>>; 2])| {
            let content = fs::read(host.outside("/srv").join(name)).ok();
            assert!(content == *old || content == *new, "{context}: {name} on {} is torn", host.name());
            content == *new
        };
        files().iter().filter(|file| is_new(file)).count()
    }

    /// How often the command and its undo have run.
    fn runs(&self, host: &TestHost, context: &str) -> [usize; 2] {
        let ran = fs::read_to_string(host.outside("/run/faults/ran")).unwrap_or_default();
        let counts = ["run", "undo"].map(|word| ran.lines().filter(|line| *line == word).count());
        assert!(counts.iter().all(|count| *count <= 1), "{context}: on {} ran {ran}", host.name());
        counts
    }

    fn set_links(&self, are_up: bool) {
        match &self.lab {
            Some(lab) => {
                (!are_up).then(|| lab.drop_links());
                let fault = (!are_up).then_some(castellan_lab::Fault::Refused);
                self.hosts.iter().for_each(|host| assert!(lab.set_fault(host.name(), fault)));
            }
            None => self.hosts.iter().for_each(|host| if are_up { host.link.restore() } else { host.link.cut() }),
        }
    }

    /// Says whether the change got as far as the point.
    async fn run(&self, client: &mut Client, point: Point, fault: Fault, context: &str) -> bool {
        self.reset(Some(point));
        let mut answering = Box::pin(client.begin_fleet("change", self.change()).answer());
        let reached = until(|| match point {
            Point::Program { host, .. } => self.hosts[host].outside("/run/faults/here").exists(),
            Point::JournalLine(lines) => self.journal_lines() >= lines,
        });
        tokio::select! {
            biased;
            () = reached => {}
            _ = &mut answering => return false,
        }
        self.hosts.iter().for_each(|host| _ = self.new_files(host, context));
        match fault {
            Fault::CutAndRestore | Fault::CutForGood => self.set_links(false),
            Fault::Kill => kill_process(Pid::from_raw(client.pid() as i32).unwrap(), Signal::KILL).unwrap(),
            Fault::FillHost => self.hosts.iter().for_each(|host| fill(&host.outside("/srv"))),
            Fault::FillOwnDisk => fill(&self.data),
        }
        (fault == Fault::CutAndRestore).then(|| self.set_links(true));
        self.hosts.iter().for_each(|host| fs::write(host.outside("/run/faults/go"), "").unwrap());
        let answer = if fault == Fault::Kill { None } else { Some(answering.await) };

        self.set_links(true);
        let disks = self.hosts.iter().map(|host| host.outside("/srv")).chain([self.data.clone()]);
        disks.for_each(|disk| drop(fs::remove_file(disk.join("filler"))));
        // The bastion's refusal is remembered for two minutes.
        if fault == Fault::Kill || (fault == Fault::CutForGood && self.lab.is_some()) {
            client.kill().await;
            *client = self.home.serve().await;
        }
        let is_at_work =
            |host: &TestHost| host.processes().iter().any(|process| process.command_line.contains("castellan"));
        eventually("the hosts to finish", || !self.hosts.iter().any(is_at_work)).await;
        let (told, outcomes) = match answer {
            Some(answer) => (answer.text.clone(), answer.each("outcome")),
            None => self.outcomes_after_restart(client).await,
        };
        let context = format!("{context}\n{told}\n");
        self.check_outcomes(&outcomes, fault, &context);
        self.undo(client, &context).await;
        true
    }

    async fn outcomes_after_restart(&self, client: &Client) -> (String, Value) {
        let notes = client.fleet("hosts", json!({})).await["notes"].to_string();
        let outcome_of = |host: &TestHost| {
            let group = notes.split(['(', ';', ')']).find(|group| group.contains(host.name()));
            group.and_then(|group| group.split(':').next()).map(str::trim).map(str::to_owned)
        };
        // With no note, the change had either not begun or had ended.
        let otherwise = match (self.change_id(), self.last_step_fails) {
            (None, _) => "untouched",
            (_, true) => "rolled_back",
            (_, false) => "applied",
        };
        let outcomes = self.hosts.iter().map(|host| outcome_of(host).unwrap_or(otherwise.to_owned())).collect();
        (notes, outcomes)
    }

    fn check_outcomes(&self, outcomes: &Value, fault: Fault, context: &str) {
        for (host, outcome) in self.hosts.iter().zip(outcomes.as_array().unwrap()) {
            let (new, [ran, undone]) = (self.new_files(host, context), self.runs(host, context));
            let is_true = match outcome.as_str().unwrap() {
                "applied" => (new, ran, undone) == (3, 1, 0),
                "untouched" => (new, ran, undone) == (0, 0, 0),
                "rolled_back" => new == 0 && ran == undone,
                "failed" => new > 0 || ran > undone,
                "unknown" => !matches!(fault, Fault::FillHost | Fault::FillOwnDisk),
                _ => false,
            };
            assert!(
                is_true,
                "{context}{} is {outcome}, with {new} new files, {ran} runs and {undone} undos",
                host.name()
            );
        }
    }

    async fn undo(&self, client: &Client, context: &str) {
        let mut told = String::new();
        if let Some(id) = self.change_id() {
            let undone = client.finished(&self.home, "undo", json!({"changeId": id})).await;
            assert!(undone["ok"] == true, "{context}{}", undone.text);
            told = undone.text;
        }
        let context = &format!("{context}{told}\n");
        for host in &self.hosts {
            let [ran, undone] = self.runs(host, context);
            assert!(
                self.new_files(host, context) == 0 && (ran <= undone || told.contains("may have run")),
                "{context}"
            );
            let left = ["/srv", "/tmp", "/var/tmp"].map(|folder| names_in(host.outside(folder))).concat();
            // The rig has a folder of its own in /tmp.
            let left = Vec::from_iter(left.into_iter().filter(|name| !name.starts_with(".tmp")));
            assert_eq!(left, files().map(|(name, _)| name), "{context}");
            for name in left {
                let file = fs::metadata(host.outside("/srv").join(name)).unwrap();
                assert_eq!((file.uid(), file.gid(), file.mode() & 0o7777), (OPS, OPS, 0o640), "{context}");
            }
        }
        assert!(!client.fleet("hosts", json!({})).await.text.contains("cut off"), "{context}");
    }
}

async fn run_schedules(through_bastion: bool, last_step_fails: bool) {
    let seed = std::env::var("CASTELLAN_SEED").map_or(1, |seed| seed.parse().unwrap());
    let mut random = SmallRng::seed_from_u64(seed * 4 + u64::from(through_bastion) * 2 + u64::from(last_step_fails));
    let rig = Rig::start(through_bastion, last_step_fails).await;
    let mut client = rig.home.serve().await;
    let points = rig.points(&client).await;
    let faults =
        [Fault::CutAndRestore, Fault::CutForGood, Fault::Kill, Fault::Kill, Fault::FillHost, Fault::FillOwnDisk];
    let (first, mut made, mut tried) = (random.random_range(0..points.len()), 0, 0);
    // Every point comes at least once.
    while made < SCHEDULES || tried < points.len() {
        let (point, fault) = (points[(first + tried) % points.len()], *faults.choose(&mut random).unwrap());
        let context = format!("seed {seed}, schedule {tried}: {fault:?} at {point:?}");
        made += usize::from(patiently(&context, rig.run(&mut client, point, fault, &context)).await);
        tried += 1;
    }
    eprintln!("{made} schedules over {} points", points.len());
}

#[tokio::test]
#[ignore = "needs root"]
async fn faults_during_a_change_over_ssh() {
    run_schedules(false, false).await;
}

#[tokio::test]
#[ignore = "needs root"]
async fn faults_during_a_rollback_over_ssh() {
    run_schedules(false, true).await;
}

#[tokio::test]
#[ignore = "needs root"]
async fn faults_during_a_change_through_the_bastion() {
    run_schedules(true, false).await;
}

#[tokio::test]
#[ignore = "needs root"]
async fn faults_during_a_rollback_through_the_bastion() {
    run_schedules(true, true).await;
}
