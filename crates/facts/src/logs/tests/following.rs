use std::io::{BufRead, BufReader};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{Receiver, RecvTimeoutError, channel};
use std::time::{Duration, Instant};

use jiff::Timestamp;

use super::machine::{Machine, Tools, USUAL, with_all_tools};
use super::{ask, at, body};
use crate::logs::{Arguments, Follower, HOLD_BACK};

with_all_tools!(following_goes_on_where_reading_ended, following_filters_and_keeps_traces);

/// Only a test that fails waits so long.
const PATIENCE: Duration = Duration::from_secs(60);

pub struct Following<'a> {
    machine: &'a Machine,
    child: Child,
    lines: Receiver<Vec<u8>>,
    follower: Option<Follower>,
    before: String,
    printed: String,
}

impl<'a> Following<'a> {
    pub fn start(machine: &'a Machine, arguments: &Arguments) -> Self {
        let query = arguments.query();
        let merged = query.merge(vec![machine.survey(&query).0]);
        let [(0, command)] = merged.follow_commands()[..] else { panic!("{}", merged.whole()) };
        let (reader, writer) = std::io::pipe().unwrap();
        let mut shell = machine.command(command);
        let child = shell.process_group(0).stderr(writer.try_clone().unwrap()).stdout(writer).spawn().unwrap();
        let (sender, lines) = channel();
        std::thread::spawn(move || BufReader::new(reader).split(b'\n').try_for_each(|line| sender.send(line.unwrap())));
        Self { machine, child, lines, follower: Some(merged.follower()), before: body(&merged), printed: String::new() }
    }

    pub fn wait_for(&mut self, text: &str) {
        while !self.printed.contains(text) {
            let line = self.lines.recv_timeout(PATIENCE).unwrap_or_else(|_| panic!("no {text} in {}", self.printed));
            self.printed += &(self.machine.text(&line) + "\n");
        }
    }

    fn signal(&self, name: &str) {
        let kill = format!("kill -{name} -- -{}", self.child.id());
        Command::new("bash").args(["-c", &kill]).stderr(Stdio::null()).status().unwrap();
    }

    /// Sends what a terminal sends for Ctrl+C, and gives the entries.
    pub fn stop(mut self) -> String {
        self.signal("INT");
        let stopped = Instant::now();
        let end = std::iter::repeat_with(|| self.lines.recv_timeout(PATIENCE)).find_map(Result::err);
        assert_eq!(end, Some(RecvTimeoutError::Disconnected));
        while let Some(name) = running_in_group(self.child.id()).next() {
            assert!(stopped.elapsed() < PATIENCE, "{name} is still running");
            std::thread::yield_now();
        }
        let mut follower = self.follower.take().unwrap();
        let text = follower.feed(0, &self.printed, Timestamp::now()) + &follower.finish(Timestamp::now());
        text.split_inclusive('\n').filter(|line| !line.starts_with("-- ") && !line.starts_with("note: ")).collect()
    }
}

/// The status lines of the processes in the group that have not ended.
fn running_in_group(group: u32) -> impl Iterator<Item = String> {
    let processes = std::fs::read_dir("/proc").unwrap().flatten();
    processes.filter_map(|process| std::fs::read_to_string(process.path().join("stat")).ok()).filter(move |stat| {
        let fields = Vec::from_iter(stat.rsplit(") ").next().unwrap().split(' '));
        matches!(fields[..], [state, _, its_group, ..] if state != "Z" && its_group == group.to_string())
    })
}

impl Drop for Following<'_> {
    fn drop(&mut self) {
        self.signal("KILL");
        self.child.wait().unwrap();
    }
}

fn following_goes_on_where_reading_ended(tools: Tools) {
    let machine = Machine::new(tools).named("web", "CST-8");
    machine.append("a b.log", "2024-01-31 17:14:00 old\n");
    let arguments = ask(&["/var/log/a b.log", "/var/log/new.log"]).between("2024-01-31", "").following();
    let mut following = Following::start(&machine, &arguments);
    assert_eq!(following.before, "!! web: /var/log/new.log: no such file\n09:14:00 web a b.log| old\n");
    machine.append("a b.log", b"2024-01-31 17:14:01 \x1b[31mone\x1b[0m \xff\x18.\r\n");
    following.wait_for("one");
    std::fs::rename(machine.path("a b.log"), machine.path("a b.log.1")).unwrap();
    machine.append("a b.log", format!("2024-01-31 17:14:03 {}\n", "x".repeat(9_000)));
    machine.append("new.log", "2024-01-31 17:14:02 two\n");
    ["two", "xxx"].into_iter().for_each(|text| following.wait_for(text));
    let text = following.stop();
    let start = "09:14:01 web a b.log| one \u{fffd} .\n09:14:02 web new.log| two\n09:14:03 web a b.log| xxx";
    assert!(text.starts_with(start) && text.ends_with("x (cut)\n") && text.len() < 2_200, "{text}");
}

fn following_filters_and_keeps_traces(tools: Tools) {
    let machine = Machine::new(tools);
    machine.append("app.log", "2024-01-31 09:13:00 pool/old\n");
    let mut following =
        Following::start(&machine, &ask(&["/var/log/app.log"]).grep(r"pool/\w+|it's \[\\\]").following());
    assert_eq!(following.before, "");
    machine.append(
        "app.log",
        "2024-01-31 09:14:00 quiet\n2024-01-31 09:14:01 failed\n\tat a\nCaused by: POOL/empty\n\tat b\n\
         2024-01-31 09:14:02 other\n\tat c\n2024-01-31 09:14:03 it's [\\] last\n",
    );
    following.wait_for("last");
    assert!(!following.printed.contains("quiet"), "{}", following.printed);
    assert_eq!(
        following.stop(),
        "09:14:01 web| failed\n   at a\n  Caused by: POOL/empty\n   at b\n09:14:03 web| it's [\\] last\n"
    );
}

#[test]
fn a_complaint_is_written_whole_so_that_no_entry_lands_inside_it() {
    let machine = Machine::new(USUAL);
    let mut following = Following::start(&machine, &ask(&["/var/log/new.log"]).following());
    following.wait_for("No such file");
    let tail = running_in_group(following.child.id()).find(|stat| stat.contains(" (tail) ")).unwrap();
    let counts = std::fs::read_to_string(format!("/proc/{}/io", tail.split(' ').next().unwrap())).unwrap();
    let writes: usize = counts.lines().find_map(|line| line.strip_prefix("syscw: ")).unwrap().parse().unwrap();
    // In pieces, this complaint alone takes four. There may be two more, about inotify.
    assert!(writes < 4, "{counts}");
}

fn follower() -> Follower {
    let machines = [Machine::new(USUAL).named("east", "CST-8"), Machine::new(USUAL).named("west", "PST8")];
    machines.iter().for_each(|machine| _ = machine.append("app.log", ""));
    super::machine::read_all(&machines.each_ref(), &ask(&["/var/log/app.log"]).following()).follower()
}

#[test]
fn entries_wait_a_second_for_their_traces_and_for_other_hosts() {
    let now = at("2024-01-31T09:14:05");
    let east = "0:Jan 31 17:14:02 é failed\r\n0: at a\r\n0:Jan 31 17:14:03 three\r\n";
    for cut in (0..east.len()).filter(|cut| east.is_char_boundary(*cut)).step_by(7) {
        let mut follower = follower();
        assert_eq!(follower.next_due(), None);
        let early = [(0, &east[..cut]), (1, "0:Jan 31 01:14:01 one\n"), (0, &east[cut..])];
        assert_eq!(early.map(|(host, chunk)| follower.feed(host, chunk, now)).concat(), "");
        assert_eq!(follower.next_due(), Some(now + HOLD_BACK));
        assert_eq!(
            follower.take_due(now + HOLD_BACK),
            "-- 2024-01-31, UTC+00:00 --\n09:14:01 west| one\n09:14:02 east| é failed\n   at a\n09:14:03 east| three\n"
        );
        assert_eq!(follower.next_due(), None);
        assert_eq!(
            follower.feed(1, "tail: file truncated\n0:Jan 31 01:14:09 cut", now),
            "note: west: tail: file truncated\n"
        );
        assert_eq!(follower.finish(now), "09:14:09 west| cut\n");
    }
}

#[test]
fn a_flood_is_given_out_early_and_whole() {
    let (mut follower, now) = (follower(), at("2024-01-31T09:14:05"));
    let flood = String::from_iter((0..3_000).map(|number| format!("0:Jan 31 17:14:02 {number:2000}\n")));
    let early = follower.feed(0, &flood, now);
    assert!(!early.is_empty());
    assert_eq!((early + &follower.finish(now)).matches("east|").count(), 3_000);
}
