//! Runs a list of probes on one host, in rounds: the commands that any of them wants next share a line.

use std::collections::VecDeque;

use super::answers::{Answers, Finding, Wanted};
use super::lines::Line;
use super::nginx::Master;
use super::{Fact, Probe};
use crate::{ErrorInfo, Ran};

const TIMEOUT: &str = "COMMAND_TIMEOUT";
/// After this many commands in a row have timed out, the host is taken to be stuck.
const MAX_TIMEOUTS_IN_A_ROW: usize = 3;
/// With these codes none of a line has run.
const REFUSALS: [&str; 4] =
    ["COMMAND_BLOCKED", "COMMAND_APPROVAL_REQUIRED", "BASTION_REJECTED", "COMMAND_NOT_TYPEABLE"];
const ENDED_BY_CTRL_C: Option<i32> = Some(130);

pub struct Probed {
    pub probe: Probe,
    /// The command that answered, or else the one whose failure says most.
    pub ran: Ran,
    pub finding: Finding,
}

/// What the process list tells other probes.
pub struct Running {
    pub nginx_master: Option<Master>,
    may_be_jvm: bool,
}

#[derive(Default)]
pub struct Prober {
    probes: Vec<(Probe, Option<Probed>)>,
    answers: Answers,
    /// Commands that are wanted, and on no line yet.
    queue: VecDeque<String>,
    line: Option<Line>,
    /// A joined line was refused, so each command now goes alone, and only the refused ones are lost.
    is_joining_refused: bool,
    timeouts_in_a_row: usize,
    /// What became of the last line, if it did not run to its end.
    last_error: Option<ErrorInfo>,
    skips_idle_jps: bool,
    /// `None` unless the process list is known.
    running: Option<Running>,
}

impl Prober {
    pub fn new(probes: impl IntoIterator<Item = Probe>) -> Self {
        Self::default().started(probes)
    }

    /// `jps` is a JVM itself, too costly to start where the process list shows nothing for it to find.
    pub fn without_idle_jps(probes: impl IntoIterator<Item = Probe>) -> Self {
        Self { skips_idle_jps: true, ..Self::default() }.started(probes)
    }

    fn started(mut self, probes: impl IntoIterator<Item = Probe>) -> Self {
        self.probes = probes.into_iter().map(|probe| (probe, None)).collect();
        self.prepare_line(false);
        self
    }

    /// The line to run now. `None` once there is nothing more to ask.
    pub fn command(&self) -> Option<String> {
        self.line.as_ref().map(|line| line.text.clone())
    }

    /// Takes the outcome of the line that `command` gave.
    pub fn record(&mut self, ran: Ran) {
        let Some(line) = self.line.take() else { return };
        self.last_error.clone_from(&ran.error);
        if line.commands.len() == 1 {
            self.keep(Ran { command: line.text, ..ran });
            return self.prepare_line(false);
        }
        let code = ran.error.as_ref().map_or("", |error| error.code.as_str());
        let (mut ended, rest) = line.split(&ran);
        if ran.error.is_some() {
            // Some shells go on with the line after Ctrl+C has ended one of its commands.
            ended.truncate(ended.iter().take_while(|ran| ran.exit_code != ENDED_BY_CTRL_C).count());
        }
        let mut unanswered = line.commands.into_iter().skip(ended.len());
        self.is_joining_refused |= REFUSALS.contains(&code);
        // A command that had the line's whole time would hang again. A later one may only have started late.
        if code == TIMEOUT
            && ended.is_empty()
            && let Some(command) = unanswered.next()
        {
            self.keep(Ran { command, output: rest.to_owned(), ..ran.clone() });
        }
        ended.into_iter().for_each(|ran| self.keep(ran));
        // Its output was cut, its marker is in doubt, or it took the shell with it. Alone, it has a result of its own.
        let goes_alone = code != TIMEOUT && unanswered.len() > 0;
        unanswered.rev().for_each(|command| self.queue.push_front(command));
        self.prepare_line(goes_alone);
    }

    /// In the order asked. A probe whose commands were not run is unknown for that reason.
    pub fn finish(mut self) -> Vec<Probed> {
        let cause = self.last_error.take().map(|error| format!("{}: {}", error.code, error.message));
        while let wanted @ [_, ..] = &self.resolve()[..] {
            for command in wanted {
                let mut ran = Ran::not_run(command);
                if let (Some(error), Some(cause)) = (&mut ran.error, &cause) {
                    error.message += &format!(", after {cause}");
                }
                self.answers.insert(ran);
            }
        }
        self.probes.into_iter().filter_map(|(_, probed)| probed).collect()
    }

    fn keep(&mut self, mut ran: Ran) {
        self.timeouts_in_a_row = if ran.timed_out() { self.timeouts_in_a_row + 1 } else { 0 };
        // GNU's `timeout` gives the first status, and BusyBox's the second.
        if ran.command.starts_with("LC_ALL=C timeout ") && matches!(ran.exit_code, Some(124 | 143)) {
            ran.error = Some(ErrorInfo::new(TIMEOUT, "it gave no answer in time"));
        }
        self.answers.insert(ran);
    }

    fn prepare_line(&mut self, goes_alone: bool) {
        for command in self.resolve() {
            if !self.queue.contains(&command) {
                self.queue.push_back(command);
            }
        }
        if !self.queue.is_empty() && self.timeouts_in_a_row < MAX_TIMEOUTS_IN_A_ROW {
            let most = if goes_alone || self.is_joining_refused { 1 } else { usize::MAX };
            let line = Line::of(self.queue.iter().take(most));
            self.queue.drain(..line.commands.len());
            self.line = Some(line);
        }
    }

    /// Concludes the probes that have their answers, and gives the commands that the others want.
    fn resolve(&mut self) -> Vec<String> {
        let mut wanted = Vec::new();
        let mut awaits_processes = false;
        for (probe, result) in self.probes.iter_mut().filter(|(_, result)| result.is_none()) {
            let is_idle = self.running.as_ref().is_some_and(|running| !running.may_be_jvm);
            let resolved = match probe {
                Probe::Jps if self.skips_idle_jps && (awaits_processes || is_idle) => continue,
                Probe::NginxConf if awaits_processes => self.answers.get(probe.command()).and(Err(Wanted(Vec::new()))),
                _ => probe.resolve(&self.answers, self.running.as_ref()),
            };
            match resolved {
                Ok((ran, finding)) => {
                    if let Finding::Known(Fact::Processes(all)) = &finding {
                        let may_be_jvm =
                            all.iter().any(|one| ["java", "jvm", "jsvc"].iter().any(|w| one.cmd.contains(w)));
                        self.running = Some(Running { nginx_master: Master::find(all), may_be_jvm });
                    }
                    *result = Some(Probed { probe: *probe, ran, finding });
                }
                Err(Wanted(commands)) => {
                    awaits_processes |= *probe == Probe::Ps;
                    wanted.extend(commands);
                }
            }
        }
        wanted
    }
}
