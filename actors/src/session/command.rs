//! One command's way through the gate to a shell, which is the same for `exec`, `run`, jobs, batches and surveys.

use std::sync::Arc;
use std::time::{Duration, Instant};

use castellan_policy::Risk;
use castellan_policy::consent::Approver;
use castellan_policy::gate::{Judged, Refusal};
use castellan_policy::syntax::check_complete;
use castellan_terminal::output::CompiledBudget;
use castellan_terminal::shell::{BastionQuestion, End, Request, StopCause, Streams, check_typeable};
use futures::FutureExt;

use super::consent::{Asked, Consent, Inquiry};
use super::{Activity, Attempt, HostChange, NamedShell, Operation, Session};
use crate::call::{given_up, out_of_time};
use crate::lane::{AccountChoice, Lane, Place};
use crate::pty_owner::Capture;
use crate::report::Report;
use crate::work::{Ending, Finisher, Stage, Work};
use crate::{Call, Code, Failure};

/// Time for work that is being given up to say why in its own words.
const WITHDRAWAL_GRACE: Duration = Duration::from_secs(1);
/// Time for a half-typed command or a review to be cancelled, and the shell verified.
const CANCELLATION_GRACE: Duration = Duration::from_secs(7);

#[derive(Clone)]
pub struct Command {
    pub text: String,
    pub timeout: Duration,
    pub budget: Option<CompiledBudget>,
}

pub enum Destination {
    /// The current target, which must be `expected` if that is given.
    Current {
        expected: Option<String>,
    },
    Target {
        target: String,
        account_index: Option<u32>,
    },
    /// Its commands get no input, on a direct route not even a terminal.
    Named(Arc<NamedShell>),
}

/// What a call has to say about a command. Without an ending it is still running, as a job.
#[derive(Debug, Clone)]
pub struct CommandResult {
    pub work: Work,
    pub ending: Option<Ending>,
}

pub(super) enum Step {
    Done(Report),
    /// A person must be asked first, and the conversation's shell is not to be held meanwhile.
    Ask(Inquiry),
}

/// A command from its arrival to its audit record.
pub(super) struct Errand {
    pub session: Session,
    pub call: Call,
    pub attempt: Attempt,
    pub judged: Judged,
    pub bastion_question: Option<BastionQuestion>,
    pub asked: Asked,
    /// Its entry on the board of changes, if it has one.
    pub change: Option<HostChange>,
    timeout: Duration,
    budget: Option<CompiledBudget>,
    /// What a direct route is asked for. Jobs and surveys leave it merged, and so get both streams in order.
    pub streams: Streams,
    output: Capture,
    finisher: Finisher,
    /// The audit has been told that this job is running.
    pub announced: bool,
}

impl Errand {
    pub fn new(session: &Session, call: &Call, attempt: Attempt, judged: Judged, command: Command) -> Self {
        let mut attempt = attempt.of(Some(&command.text));
        attempt.judged(judged.verdict());
        let (output, log) = session.spool().open(command.budget.clone());
        let (target, shown) = (attempt.record.target.clone(), attempt.record.command.clone());
        let (_, finisher) = Work::new(target.unwrap_or_default(), shown.unwrap_or_default(), log);
        Self {
            session: session.clone(),
            call: call.clone(),
            attempt,
            judged,
            bastion_question: None,
            asked: Asked::default(),
            change: None,
            timeout: command.timeout,
            budget: command.budget,
            streams: Streams::Merged,
            output: Capture::new(output),
            finisher,
            announced: false,
        }
    }

    pub fn work(&self) -> &Work {
        self.finisher.work()
    }

    /// The checks that need no host, so that a refused command enters nothing.
    pub fn admit(&mut self, target: &str) -> Result<(), Failure> {
        self.session.settings().check_target(target)?;
        let command = self.judged.command();
        let untypeable = |why: String| Failure::new(Code::CommandNotTypeable, format!("{why}; nothing was typed"));
        // A dangerous command is reported as blocked even if it is also malformed.
        if self.judged.verdict().risk != Risk::Dangerous || self.judged.ruling().is_ok() {
            check_typeable(command).map_err(|why| untypeable(why.to_string()))?;
            check_complete(command).map_err(|why| untypeable(why.to_string()))?;
        }
        self.judged.ruling().map(drop).map_err(|refusal| self.blocked(&refusal))
    }

    fn blocked(&mut self, refusal: &Refusal) -> Failure {
        self.attempt.record.refusal_reason = Some(refusal.to_string());
        let verdict = self.judged.verdict();
        let code = if let Refusal::OutOfScope(_) = refusal { Code::TargetDenied } else { Code::CommandBlocked };
        let reason = self.session.redact(&self.judged.findings().reason());
        let next = match (refusal, &verdict.hint) {
            (Refusal::WritesMask, _) => "change the file without retyping the masked value".to_owned(),
            (Refusal::NamesCastellan, _) => "leave Castellan's own files to the user".to_owned(),
            (Refusal::OpensShell, _) => castellan_policy::INSTEAD_OF_SHELL.to_owned(),
            (_, Some(hint)) => format!("{hint}. confirm cannot lift a block"),
            _ => "use a command that only reads, or tell the user. confirm cannot lift a block".to_owned(),
        };
        Failure::new(code, format!("{refusal}: [{}] {reason}; nothing was sent", verdict.risk))
            .next(next)
            .fact("risk", verdict.risk.as_str())
            .fact("ruleId", verdict.rule_id.clone())
    }

    /// A step before typing, given up if the work is stopped or its call must be answered.
    pub async fn prepare<T>(&self, step: impl Future<Output = Result<T, Failure>>) -> Result<T, Failure> {
        self.work().unless_stopped(self.call.bounded(step)).await
    }

    /// Gets consent and runs the command at the lane's place. `later` are the commands that follow it in a batch.
    pub async fn run_on(&mut self, lane: &mut Lane, later: &[Judged]) -> Result<Step, Failure> {
        let (session, call, work) = (self.session.clone(), self.call.clone(), self.work().clone());
        loop {
            let place = self.prepare(lane.restore(&session)).await?;
            self.attempt.at(&place);
            work.set_place(&place);
            let allowed = session.settings().gate.check_place(&self.judged, &place.host, &place.cwd);
            allowed.map_err(|refusal| self.blocked(&refusal))?;
            let warning = self.heed_neighbours(&place.host).await?;
            let approval = match self.seek_consent(&place, later, warning).await? {
                Consent::Given(approval) => approval,
                Consent::Ask(inquiry) if lane.is_shared() && inquiry.ends_request => return Ok(Step::Ask(inquiry)),
                Consent::Ask(inquiry) => {
                    self.ask(inquiry).await?;
                    continue;
                }
            };
            let cleared = session.settings().gate.clear(&self.judged, &place.host, &place.cwd, approval);
            let cleared = cleared.map_err(|refusal| self.blocked(&refusal))?;
            let approver = cleared.approver();
            if let Some(approver) = approver {
                self.attempt.approved(approver);
            }
            if self.judged.verdict().risk != Risk::Read {
                if session.0.services.abandoned.load(std::sync::atomic::Ordering::Relaxed) {
                    return Err(Failure::new(Code::CommandInterrupted, "the client went away before this was sent"));
                }
                self.attempt.declare_intent().await?;
                self.post_change().await;
            }

            if place.is_direct() && self.streams != Streams::Merged && work.errors().is_none() {
                let (writer, log) = session.spool().open(self.budget.clone());
                self.output.keep_errors_apart(self.streams, writer);
                work.set_errors(log);
            }
            let approved = approver.is_some_and(|approver| approver != Approver::Judge);
            let request = Request { timeout: self.timeout, submit_by: call.reply_by(), approved };
            let began = Instant::now();
            let running = lane.run(&session, (&call, &work), cleared, request, &self.output);
            let outcome = announcing_job(running, &self.attempt, &work, &mut self.announced).await?;
            match outcome.end {
                End::Declined(question) if !approved && self.bastion_question.is_none() => {
                    self.bastion_question = Some(question);
                }
                _ => {
                    let judge_note =
                        self.attempt.record.risk_judge.clone().filter(|_| approver == Some(Approver::Judge));
                    let (duration, shell_restarted) = (began.elapsed(), lane.take_restarted());
                    return Ok(Step::Done(Report { outcome, duration, shell_restarted, judge_note }));
                }
            }
        }
    }

    /// For a lane of the errand's own, which may be held while a person is asked.
    pub async fn run_to_end(&mut self, lane: &mut Lane, later: &[Judged]) -> Result<Report, Failure> {
        loop {
            match self.run_on(lane, later).await? {
                Step::Done(report) => return Ok(report),
                Step::Ask(inquiry) => self.ask(inquiry).await?,
            }
        }
    }

    /// Writes the one audit record, then gives every waiter the verdict.
    pub async fn conclude(mut self, result: Result<Report, Failure>) {
        self.output.finish();
        self.settle_change(&result).await;
        if let Some(id) = self.work().job_id() {
            self.attempt.record.task_id = Some(id.to_owned());
        }
        let ending = match result {
            Ok(report) => {
                self.attempt.report(&report, self.announced).await;
                Ending::Command(Arc::new(report))
            }
            Err(failure) => {
                self.attempt.refuse(&failure).await;
                Ending::Refused(failure)
            }
        };
        self.finisher.finish(ending);
    }
}

/// Follows `running`, and for a job writes its `job-start` record as soon as the shell has it.
async fn announcing_job<T>(
    running: impl Future<Output = T>,
    attempt: &Attempt,
    work: &Work,
    announced: &mut bool,
) -> T {
    if attempt.operation != Operation::JobStart {
        return running.await;
    }
    let mut running = std::pin::pin!(running);
    let early = tokio::select! {
        result = &mut running => Some(result),
        () = work.reached(|stage| matches!(stage, Stage::Started)) => None,
    };
    if work.has_started() {
        *announced = true;
        attempt.note_job_running().await;
    }
    match early {
        Some(result) => result,
        None => running.await,
    }
}

enum Binding {
    /// The place that was current when the call arrived.
    Current(Place),
    Target(String, AccountChoice),
    Named(Arc<NamedShell>),
}

impl Session {
    /// `exec` and `run`: a command in the conversation's own shell, or in a named one.
    pub async fn execute(&self, call: &Call, destination: Destination, command: Command) -> CommandResult {
        let current = self.status().place;
        let (operation, target, binding) = match destination {
            Destination::Target { target, account_index } => {
                self.note_asked_for(&target, account_index);
                let checked = if account_index.is_none() { self.check_account_is_plain(&target) } else { Ok(()) };
                (Operation::Run, Some(target.clone()), checked.map(|()| Binding::Target(target, account_index.into())))
            }
            Destination::Current { expected } => {
                let target = current.as_ref().map(|place| place.target.clone()).or(expected.clone());
                (Operation::Exec, target, self.bind(current, expected.as_deref()))
            }
            Destination::Named(shell) => (Operation::Exec, Some(shell.plan.target.clone()), Ok(Binding::Named(shell))),
        };
        let attempt = self.attempt(Some(call), operation).on(target.as_deref());
        let (attempt, streams) = match &binding {
            Ok(Binding::Named(shell)) => (attempt.in_shell(&shell.id), Streams::ApartWithoutInput),
            _ => (attempt, Streams::Apart),
        };
        let mut errand = Errand::new(self, call, attempt, self.settings().gate.judge(&command.text), command);
        errand.streams = streams;
        let work = errand.work().clone();
        let task = async move {
            let result = match binding {
                Ok(binding) => perform(&mut errand, &target.unwrap_or_default(), &binding).await,
                Err(failure) => Err(failure),
            };
            errand.conclude(result).await;
        };
        self.spawn_in_order(task).await;
        self.answer(call, work).await
    }

    /// Runs `task` up to its first wait before spawning it, so that calls join the queue in the order they came.
    async fn spawn_in_order(&self, task: impl Future<Output = ()> + Send + 'static) {
        let mut task = Box::pin(task);
        if (&mut task).now_or_never().is_none() {
            self.spawn(task);
        }
    }

    fn bind(&self, current: Option<Place>, expected: Option<&str>) -> Result<Binding, Failure> {
        let Some(place) = current else {
            expected.map_or(Ok(()), |expected| self.settings().check_target(expected))?;
            return Err(self.no_current_target());
        };
        match expected {
            None => self.check_host_is_plain(&place)?,
            Some(expected) if !place.answers_to(expected) => {
                let message = format!("the current target is {}, not {expected}; nothing was sent", place.target);
                let failure = Failure::new(Code::TargetVerificationFailed, message);
                return Err(failure.next("use jumpserver_run to switch hosts"));
            }
            Some(_) => {}
        }
        self.check_account_is_plain(&place.target)?;
        Ok(Binding::Current(place))
    }

    /// Waits for `work` until the call must be answered. A command that is running by then becomes a job, and one
    /// that has not been typed never will be.
    pub(super) async fn answer(&self, call: &Call, work: Work) -> CommandResult {
        tokio::select! {
            biased;
            _ = work.ended() => {}
            () = call.cancelled() => {
                work.stop(StopCause::Cancelled);
                if tokio::time::timeout(WITHDRAWAL_GRACE, work.ended()).await.is_err() {
                    work.withdraw(given_up());
                }
                work.ended().await;
            }
            () = call.overdue(Duration::ZERO) => self.settle_overdue(call, &work).await,
        }
        let ending = work.ending();
        work.finish_excerpts(call).await;
        if ending.is_none() || work.is_cut() {
            self.keep_as_job(&work);
        }
        CommandResult { work, ending }
    }

    pub(super) async fn settle_overdue(&self, call: &Call, work: &Work) {
        for grace in [WITHDRAWAL_GRACE, CANCELLATION_GRACE] {
            tokio::select! {
                biased;
                () = work.reached(|stage| matches!(stage, Stage::Started | Stage::Done(..))) => return,
                () = call.overdue(grace) => drop(work.withdraw(out_of_time())),
            }
        }
    }
}

async fn perform(errand: &mut Errand, target: &str, binding: &Binding) -> Result<Report, Failure> {
    let session = errand.session.clone();
    errand.admit(target)?;
    let shell = if let Binding::Named(shell) = binding { Some(shell.clone()) } else { None };
    loop {
        let mut turn = errand.work().unless_stopped(session.take_turn_at(&errand.call, shell.as_deref())).await?;
        let active =
            session.list_as_active(Activity { work: errand.work().clone(), holds_turn: true, shell: shell.clone() });
        match binding {
            Binding::Named(shell) => shell.check_usable(&turn)?,
            Binding::Target(target, account) => {
                drop(errand.prepare(turn.go_to(&session, target, account.clone())).await?)
            }
            Binding::Current(bound) if turn.place().is_some_and(|place| place.host == bound.host) => {}
            Binding::Current(bound) => {
                let message =
                    format!("the session left {} while this call was waiting; nothing was sent", bound.target);
                return Err(Failure::new(Code::TargetVerificationFailed, message));
            }
        }
        match errand.run_on(&mut turn, &[]).await? {
            Step::Done(report) => return Ok(report),
            Step::Ask(inquiry) => {
                drop((active, turn));
                errand.ask(inquiry).await?;
            }
        }
    }
}
