//! `run`. A read goes to all hosts at once. Anything else is rehearsed on each, approved once, and run in waves.

use std::time::Duration;

use castellan_actors::{
    Command, Ending, Failure, Job, Manner, Plan, PlanKind, Rehearsal, ShellChoice, Step, Task, Visit, new_id,
};
use castellan_audit::AuditOperation;
use castellan_policy::Risk;
use castellan_policy::consent::Subject;
use castellan_policy::detached::DetachedJob;
use castellan_policy::gate::Ruling;
use castellan_system::{blocking, lock};
use castellan_terminal::output::Budget;
use castellan_terminal::shell::may_ask_sudo;
use schemars::JsonSchema;
use serde::Deserialize;

use super::detached;
use super::folding::report;
use super::outcome::{HostRun, Stage};
use super::patterns::{Chosen, HostArguments};
use super::work::{self, About, Output, Stream, Worker};
use crate::rules::fates::Fates;
use crate::rules::recheck::Remaining;
use crate::tools::commands::compile_for_plan;
use crate::tools::schema::ANY_LENGTH;
use crate::tools::{Context, Reply, invalid_arguments};

/// As many as may have a shell open.
const READS_AT_ONCE: usize = 128;
/// All hosts of a wave start together, so none starts after another has failed.
const MAX_WAVE: usize = 32;
const BACKGROUND_TIMEOUT: Duration = Duration::from_mins(30);
const MAX_TIMEOUT_SECONDS: u64 = 86_400;
const OPTIONS_STAY: &str =
    "`set -e` and `set -u` hold for later commands too; put a script in ( ) to keep them to itself";

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Arguments {
    #[serde(flatten)]
    hosts: HostArguments,
    #[schemars(length(max = ANY_LENGTH))]
    command: String,
    /// For this command only
    #[schemars(length(max = 4096))]
    cwd: Option<String>,
    /// Seconds
    #[schemars(range(min = 1, max = MAX_TIMEOUT_SECONDS))]
    timeout: Option<u64>,
    /// As a job in a new shell, taking input (job_send)
    background: Option<bool>,
    /// As background; its approval also covers one y or n
    yes_no: Option<bool>,
    /// As a job that outlives the link and this server
    detach: Option<bool>,
    /// Shown to the person who approves
    #[schemars(length(max = 1000))]
    reason: Option<String>,
    budget: Option<Budget>,
}

pub async fn run(context: Context, arguments: Arguments) -> Result<Reply, Failure> {
    let Arguments { hosts, command: text, cwd, timeout, background, yes_no, detach, reason, budget } = arguments;
    let has_first_answer = yes_no == Some(true);
    let (manner, default_timeout) = match (background == Some(true) || has_first_answer, detach == Some(true)) {
        (_, true) if has_first_answer => return Err(invalid_arguments("a detached job takes no input, so no `yesNo`")),
        (true, true) => return Err(invalid_arguments("give `background` or `detach`, not both")),
        (_, true) if timeout.is_some() => return Err(invalid_arguments("a detached job has no `timeout`")),
        (_, true) if hosts.user.run_as.is_none() && may_ask_sudo(&text) => {
            return Err(invalid_arguments(
                "a detached job has no terminal for sudo's password; use `as`, or `sudo -n` where none is needed",
            ));
        }
        (true, _) => (Manner::TakesInput { has_first_answer }, BACKGROUND_TIMEOUT),
        (_, true) => (Manner::Detached(DetachedJob::new(rand::random())), context.config().command_timeout),
        _ => (Manner::Plain, context.config().command_timeout),
    };
    let budget = compile_for_plan(&context, budget).await?;
    let command =
        Command { text: text.clone(), timeout: timeout.map_or(default_timeout, Duration::from_secs), budget, manner };
    let reason = reason.as_deref().map(str::trim).filter(|reason| !reason.is_empty());
    let about = About { hosts: &hosts.describe(), what: &text, reason };
    work::start(context, about, move |Worker { context, output }| async move {
        let Chosen { hosts, notes } = hosts.resolve(&context).await?;
        if hosts.len() > 1 && command.manner != Manner::Plain {
            let problem =
                format!("`background`, `yesNo` and `detach` take one host, and `hosts` takes in {}", hosts.len());
            return Err(invalid_arguments(&problem));
        }
        let cwd = cwd.filter(|cwd| !cwd.is_empty());
        let visits = hosts.iter().map(|host| Visit { cwd: cwd.clone(), ..host.visit.clone() }).collect();
        *lock(&output.shown.runs) = hosts.into_iter().map(HostRun::pending).collect();
        let keeps_options = command.manner == Manner::Plain && sets_strict_options(&command.text);
        let notes = notes.iter().map(String::as_str).chain(keeps_options.then_some(OPTIONS_STAY));
        let notes: Vec<String> = notes.map(|note| format!("note: {note}")).collect();
        Rollout { context, output, command, visits, id: new_id("run") }.carry_out(&notes.join("\n")).await
    })
    .await
}

fn sets_strict_options(command: &str) -> bool {
    let options = command.trim_start().strip_prefix("set -").and_then(|rest| rest.split([' ', ';', '\n']).next());
    options.is_some_and(|options| options.contains(['e', 'u']))
}

struct Rollout {
    context: Context,
    output: Output,
    command: Command,
    /// By host. After a rehearsal, each names the directory that was approved.
    visits: Vec<Visit>,
    /// The audit's `batchId`.
    id: String,
}

/// The hosts to change, and what each was found to be.
struct Prepared {
    hosts: Vec<usize>,
    rehearsals: Vec<Rehearsal>,
    is_approved: bool,
}

impl Rollout {
    async fn carry_out(mut self, heading: &str) -> Result<Reply, Failure> {
        let (conversation, text) = (self.context.conversation.clone(), self.command.text.clone());
        let judged = blocking::run_if_large(text.len(), move |_| conversation.settings().gate().judge(&text)).await;
        let judged = match self.command.manner {
            Manner::TakesInput { has_first_answer: true } => judged.with_first_answer(),
            _ => judged,
        };
        let gate = self.context.conversation.settings().gate();
        // With policies, only a verified host tells its mode.
        let may_ask =
            gate.best_ruling(&judged, None).is_ok_and(|best| best == Ruling::Ask || !gate.modes.policies.is_empty());
        let is_detached = matches!(self.command.manner, Manner::Detached(_));
        let only_reads = judged.verdict().risk <= Risk::PrivilegedRead && !is_detached;
        let (all, is_one) = (Vec::from_iter(0..self.visits.len()), self.visits.len() == 1);
        lock(&self.output.shown.runs).iter_mut().for_each(|run| run.is_rollout = !only_reads && !is_one);

        if only_reads || (is_one && !is_detached && !may_ask) {
            self.run_on(&all).await;
        } else if let Some(prepared) = self.prepare().await {
            if let Manner::Detached(job) = self.command.manner.clone() {
                return self.detach(&job).await;
            }
            self.in_waves(&prepared).await;
        }
        Ok(self.report(heading).await)
    }

    async fn in_waves(&self, Prepared { hosts, rehearsals, is_approved }: &Prepared) {
        let (first, rest) = hosts.split_at(1);
        let mut started = 0;
        for wave in [first].into_iter().chain(rest.chunks(hosts.len().div_ceil(4).min(MAX_WAVE))) {
            let (command, not_started) = (&self.command.text, &rehearsals[started..]);
            let remaining = Remaining { command, hosts: not_started, wave: wave.len(), is_approved: *is_approved };
            // A lone host is judged, and asked about, by its own step.
            if self.visits.len() > 1
                && let Err(failure) = remaining.check(&self.context.conversation).await
            {
                return self.refuse(&hosts[started..], not_started, failure).await;
            }
            if !self.run_on(wave).await {
                return;
            }
            started += wave.len();
        }
    }

    async fn refuse(&self, hosts: &[usize], rehearsals: &[Rehearsal], failure: Failure) {
        hosts.iter().for_each(|index| self.set_stage(*index, Stage::Refused(failure.clone())));
        let Context { conversation, call, .. } = &self.context;
        let subject = Subject::Rollout(rehearsals.iter().map(|one| one.subject.clone()).collect());
        let entry = conversation.audit_entry(Some(call), AuditOperation::Run).subject(&subject);
        conversation.record(entry, Ending::Refused(failure)).written_or_late().await;
    }

    async fn report(&self, heading: &str) -> Reply {
        let mut runs = lock(&self.output.shown.runs).clone();
        let not_started = runs.iter_mut().filter(|run| matches!(run.stage, Stage::Pending | Stage::Planned(_)));
        not_started.for_each(|run| run.stage = Stage::LeftOut);
        report(&self.context, &runs, heading, Some(&self.output)).await
    }

    /// Enters every host and gets the approval. Gives the hosts to change, unless none may be.
    ///
    /// Hosts whose mode blocks the command are left out if the person who approves the rest is told so. If nobody would
    /// be asked, nothing runs, so that a change is never partial without somebody having agreed to that.
    async fn prepare(&mut self) -> Option<Prepared> {
        let rehearse = |visit: &Visit| Task {
            shell: ShellChoice::Kept(visit.clone()),
            steps: vec![Step::Rehearse(self.command.clone())],
        };
        let plan = Plan::new(self.kind(), self.visits.iter().map(rehearse).collect());
        let (conversation, call) = (&self.context.conversation, &self.context.call);
        let (mut hosts, mut rehearsals, mut can_run) = (Vec::new(), Vec::<Rehearsal>::new(), true);
        let mut blocked = Vec::new();
        for (index, job) in conversation.start(call, plan).await.jobs().into_iter().enumerate() {
            let ending = job.ended().await;
            let Ending::Rehearsed(rehearsal) = ending else {
                match ending.failure() {
                    Some(failure) if failure.is_by_mode => blocked.push(self.name_of(index)),
                    _ => can_run = false,
                }
                self.set_stage(index, Stage::Started(job));
                continue;
            };
            if let Some(earlier) = rehearsals.iter().position(|other| other.place.is_same_machine(&rehearsal.place)) {
                self.set_stage(index, Stage::SameAs(self.name_of(hosts[earlier])));
                continue;
            }
            self.visits[index].cwd = Some(rehearsal.place.cwd.clone());
            hosts.push(index);
            rehearsals.push(*rehearsal);
        }
        if !can_run || hosts.is_empty() {
            return None;
        }
        let gate = conversation.settings().gate();
        let named = hosts
            .iter()
            .zip(&rehearsals)
            .map(|(index, one)| (self.name_of(*index), &one.place.host, one.needs_approval));
        let fates = Fates::new(&gate, named, blocked);
        let is_held = fates.has_blocked() && !fates.needs_approval();
        for (index, fate) in hosts.iter().zip(fates.of_each(is_held)) {
            self.set_stage(*index, if is_held { Stage::Held(fate) } else { Stage::Planned(fate) });
        }
        if fates.needs_approval()
            && let Err(failure) = conversation
                .perform(call, Plan::single(ShellChoice::None, Step::Approve(rehearsals.clone(), fates.remarks())))
                .await
        {
            hosts.iter().for_each(|index| self.set_stage(*index, Stage::Refused(failure.clone())));
            return None;
        }
        (!is_held).then_some(Prepared { hosts, rehearsals, is_approved: fates.needs_approval() })
    }

    /// Says whether it succeeded on all of them.
    async fn run_on(&self, hosts: &[usize]) -> bool {
        let in_background = matches!(self.command.manner, Manner::TakesInput { .. });
        let task = |index: &usize| {
            let visit = self.visits[*index].clone();
            let shell = if in_background { ShellChoice::BesideKept(visit) } else { ShellChoice::Kept(visit) };
            Task { shell, steps: vec![Step::Run(self.command.clone())] }
        };
        let kind = if in_background { PlanKind::Background } else { self.kind() };
        let underway = self
            .context
            .conversation
            .start(&self.context.call, Plan::new(kind, hosts.iter().map(task).collect()))
            .await;
        let jobs = underway.jobs();
        for (index, job) in hosts.iter().zip(&jobs) {
            self.set_stage(*index, Stage::Started(job.clone()));
        }
        underway.results().await;
        if in_background && jobs.iter().any(Job::has_started) {
            self.output.stream(Stream::Command);
        }
        let endings = futures::future::join_all(jobs.iter().map(Job::ended)).await;
        endings.iter().all(|ending| ending.failure().is_none())
    }

    /// The job is on record before it starts, so that a crash in between cannot lose it.
    async fn detach(&self, job: &DetachedJob) -> Result<Reply, Failure> {
        let host = self.name_of(0);
        detached::remember(&self.context, job, &host, &self.visits[0], &self.command.text).await?;
        if self.run_on(&[0]).await {
            return Ok(detached::started(job, &host));
        }
        let reply = self.report("").await;
        if reply.structured["hosts"][0]["delivery"] != "not_sent" && reply.structured["hosts"][0]["exitCode"].is_null()
        {
            return Ok(reply.line("jobId", Some(job.id())).text_line("note", "job_read tells whether it has started"));
        }
        detached::forget(&self.context, job).await;
        Ok(reply)
    }

    fn kind(&self) -> PlanKind {
        if self.visits.len() == 1 {
            PlanKind::Single
        } else {
            PlanKind::Wave { id: self.id.clone(), concurrency: READS_AT_ONCE }
        }
    }

    fn name_of(&self, index: usize) -> String {
        lock(&self.output.shown.runs).get(index).map(|run| run.host.clone()).unwrap_or_default()
    }

    fn set_stage(&self, index: usize, stage: Stage) {
        if let Some(run) = lock(&self.output.shown.runs).get_mut(index) {
            run.stage = stage;
        }
    }
}
