//! Many hosts at once: a TargetWorker for each, under the Semaphore's permits.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use castellan_policy::Target;
use castellan_terminal::shell::StopCause;
use futures::stream::FuturesUnordered;
use futures::{FutureExt, StreamExt};
use tokio::sync::oneshot;

use super::command::Errand;
use super::{Command, CommandResult, Operation, Session};
use crate::call::given_up;
use crate::lane::{AccountChoice, Lane, Place, is_channel_refusal};
use crate::report::Report;
use crate::semaphore::SemaphoreMessage;
use crate::slot::restarted;
use crate::work::Work;
use crate::worker::{Assignment, TargetWorker};
use crate::{Call, Code, Failure, Progress};

#[derive(Debug, Clone)]
pub struct Visit {
    pub target: String,
    pub account_index: Option<u32>,
}

impl Visit {
    fn needs_bastion(&self) -> bool {
        !Target::parse(&self.target).is_direct()
    }
}

pub struct Survey {
    /// The audit's `batchId`.
    pub id: String,
    pub visits: Vec<Visit>,
    pub concurrency: usize,
    /// Stopping this stops the workers.
    pub work: Work,
}

/// A worker's verified shell on one host.
pub struct Visitor {
    lane: Lane,
    session: Session,
    call: Call,
    survey: Work,
    batch_id: String,
    place: Place,
    commands_run: usize,
}

impl Visitor {
    pub fn place(&self) -> &Place {
        &self.place
    }

    /// Why the survey was given up, if it was. Nothing more will run then.
    pub fn given_up(&self) -> Option<Failure> {
        self.survey.stop_cause().map(|_| given_up())
    }

    /// Runs one command through the gate, which here lets only plain READ pass. The result always has an ending.
    pub async fn read(&mut self, text: &str, timeout: Duration) -> CommandResult {
        self.read_judged(self.session.settings().gate.judge(text).read_only(), timeout).await
    }

    /// Like [`Self::read`], but leaves a PRIVILEGED_READ to the permission mode.
    pub async fn read_sensitive(&mut self, text: &str, timeout: Duration) -> CommandResult {
        let judged = self.session.settings().gate.judge(text);
        let is_sensitive = judged.verdict().risk == castellan_policy::Risk::PrivilegedRead;
        self.read_judged(if is_sensitive { judged } else { judged.read_only() }, timeout).await
    }

    async fn read_judged(&mut self, judged: castellan_policy::gate::Judged, timeout: Duration) -> CommandResult {
        let (session, target) = (self.session.clone(), self.place.target.clone());
        let attempt = session.attempt(Some(&self.call), Operation::BatchCommand).on(Some(&target));
        let attempt = attempt.in_batch(&self.batch_id, self.commands_run);
        self.commands_run += 1;
        let command = Command { text: judged.command().to_owned(), timeout, budget: None };
        let errand = Errand::new(&session, &self.call, attempt, judged, command);
        let work = errand.work().clone();
        self.run(errand, &[]).await;
        CommandResult { ending: work.ending(), work }
    }

    pub(super) async fn join_conversation(&mut self) {
        self.lane.join_conversation(&self.session).await;
    }

    /// Takes `errand` to its conclusion, and stops it if the survey is stopped.
    pub(super) async fn run(&mut self, errand: Errand, later: &[castellan_policy::gate::Judged]) {
        let (work, mut owed) = (errand.work().clone(), Owed(Some(errand)));
        let Some(errand) = &mut owed.0 else { return };
        let running = async {
            errand.admit(&self.place.target)?;
            errand.run_to_end(&mut self.lane, later).await
        };
        let relay_stop = async {
            work.stop(self.survey.stopped().await);
            std::future::pending().await
        };
        let result = tokio::select! {
            biased;
            result = relay_stop => result,
            result = running => result,
        };
        owed.conclude(|_| result);
        drop(work.ended().await);
    }
}

/// An errand in a worker's hands. If the worker is killed or panics, it still gets its verdict and audit record.
struct Owed(Option<Errand>);

impl Owed {
    /// In a task of its own, which the worker's end cannot cut short.
    fn conclude(&mut self, result: impl FnOnce(&Work) -> Result<Report, Failure>) {
        if let (Some(errand), Ok(_)) = (self.0.take(), tokio::runtime::Handle::try_current()) {
            let (session, result) = (errand.session.clone(), result(errand.work()));
            session.spawn(errand.conclude(result));
        }
    }
}

impl Drop for Owed {
    fn drop(&mut self) {
        self.conclude(|work| if work.is_handed_over() { Ok(Report::lost(work.elapsed())) } else { Err(restarted()) });
    }
}

impl Session {
    /// Gives each host's result in input order. A host that cannot be entered costs only its own result. The survey
    /// has no deadline, since it goes on as a job; when it is stopped, what was gathered is returned. It fails as
    /// a whole only if every host is behind the bastion, and that cannot be logged in to.
    pub async fn survey<T, F, Fut>(
        &self,
        call: &Call,
        survey: &Survey,
        at_host: F,
    ) -> Result<Vec<Result<T, Failure>>, Failure>
    where
        T: Send + 'static,
        F: Fn(usize, Visitor) -> Fut + Send + Sync + 'static,
        Fut: Future<Output = (T, Visitor)> + Send + 'static,
    {
        let call = &call.without_deadline();
        if survey.visits.iter().all(Visit::needs_bastion) {
            survey.work.unless_stopped(call.bounded(self.link())).await?;
        }
        let results = self.fan_out(call, survey, at_host, |_, _| {}).await;
        // A cancellation that came while no worker was in a shell has not been passed on.
        if call.cancelled().now_or_never().is_some() {
            survey.work.stop(StopCause::Cancelled);
        }
        let denied = survey.visits.iter().zip(&results).filter_map(|(visit, result)| match result {
            Err(failure) if failure.code == Code::TargetDenied => Some((&visit.target, failure.clone())),
            _ => None,
        });
        let denied: Vec<_> = denied.collect();
        for (target, failure) in denied {
            let attempt = self.attempt(Some(call), Operation::BatchCommand).on(Some(target));
            attempt.in_batch(&survey.id, 0).refuse(&failure).await;
        }
        Ok(results)
    }

    /// Audits a command that the survey `id` will run on no host.
    pub async fn refuse_in_survey(&self, call: &Call, id: &str, command: &str, failure: &Failure) {
        let mut attempt = self.attempt(Some(call), Operation::BatchCommand).of(Some(command)).in_batch(id, 0);
        attempt.judged(self.settings().gate.judge(command).verdict());
        attempt.refuse(failure).await;
    }

    /// `on_failure` hears at once of each host that could not be entered.
    pub(super) async fn fan_out<T, F, Fut>(
        &self,
        call: &Call,
        survey: &Survey,
        at_host: F,
        mut on_failure: impl FnMut(usize, &Failure) + Send,
    ) -> Vec<Result<T, Failure>>
    where
        T: Send + 'static,
        F: Fn(usize, Visitor) -> Fut + Send + Sync + 'static,
        Fut: Future<Output = (T, Visitor)> + Send + 'static,
    {
        let (at_host, total) = (Arc::new(at_host), survey.visits.len());
        let mut results: Vec<Option<Result<T, Failure>>> = survey.visits.iter().map(|_| None).collect();
        let (mut waiting, mut running): (VecDeque<usize>, _) = ((0..total).collect(), FuturesUnordered::new());
        let (mut lanes, mut borrowed, mut done) = (survey.concurrency.max(1), None, 0);
        // A failed login must not be tried again for every host.
        let mut no_bastion = match survey.visits.iter().any(Visit::needs_bastion) {
            true => survey.work.unless_stopped(call.bounded(self.link())).await.err(),
            false => None,
        };
        let mut no_channel = None;
        call.report_progress(Progress { done, total, message: format!("0 of {total} targets") });
        loop {
            while running.len() < lanes
                && let Some(index) = waiting.pop_front()
            {
                let fatal = no_bastion.clone().filter(|_| survey.visits[index].needs_bastion()).or(no_channel.clone());
                let (at_host, alone) = (at_host.clone(), lanes == 1);
                running.push(async move {
                    let result = match fatal {
                        Some(failure) => Err(failure),
                        None => self.visit(call, survey, index, move |visitor| at_host(index, visitor)).await,
                    };
                    (index, alone, result)
                });
            }
            let Some((index, alone, mut result)) = running.next().await else { break };
            let can_make_room = !alone || (borrowed.is_none() && self.shares_link_with(&survey.visits[index].target));
            if result.as_ref().is_err_and(is_channel_refusal) && can_make_room {
                // Go on with fewer lanes, down to the conversation's own channel.
                lanes = running.len().clamp(1, lanes);
                if alone {
                    let turn = survey.work.unless_stopped(self.borrow_channel(call)).await;
                    no_channel = turn.as_ref().err().cloned();
                    borrowed = turn.ok().map(|turn| (self.activate(&survey.work, true), turn));
                }
                waiting.push_front(index);
                continue;
            }
            if let Err(failure) = &mut result {
                on_failure(index, failure);
                if survey.visits[index].needs_bastion()
                    && matches!(failure.code, Code::AuthFailed | Code::HostKeyMismatch | Code::ConnectionTimeout)
                {
                    no_bastion = Some(failure.clone());
                }
            }
            done += 1;
            let outcome = result.as_ref().err().map_or("done", |failure| failure.code.as_str());
            call.report_progress(Progress {
                done,
                total,
                message: format!("{}: {outcome}", survey.visits[index].target),
            });
            results[index] = Some(result);
        }
        results.into_iter().map(|result| result.unwrap_or_else(|| Err(given_up()))).collect()
    }

    async fn visit<T, Fut>(
        &self,
        call: &Call,
        survey: &Survey,
        index: usize,
        at_host: impl FnOnce(Visitor) -> Fut + Send + 'static,
    ) -> Result<T, Failure>
    where
        T: Send + 'static,
        Fut: Future<Output = (T, Visitor)> + Send + 'static,
    {
        let Visit { target, account_index } = survey.visits[index].clone();
        let permit = self.0.services.semaphore.ask(SemaphoreMessage::Acquire);
        let permit = survey.work.unless_stopped(call.bounded(permit)).await?;
        let account: AccountChoice = self.account_for(&target, account_index);
        let (session, call, work, batch_id) = (self.clone(), call.clone(), survey.work.clone(), survey.id.clone());
        let (reply, result) = oneshot::channel();
        let assignment = Assignment::new(format!("{batch_id} {target}"), |mut lane| async move {
            let entered = work.unless_stopped(call.bounded(lane.go_to(&session, &target, account))).await;
            let (result, mut lane) = match entered {
                Err(failure) => (Err(failure), lane),
                Ok(place) => {
                    let relay_cancel = async {
                        call.cancelled().await;
                        work.stop(StopCause::Cancelled);
                        std::future::pending().await
                    };
                    let visitor = Visitor {
                        lane,
                        session,
                        call: call.clone(),
                        survey: work.clone(),
                        batch_id,
                        place,
                        commands_run: 0,
                    };
                    let (value, visitor) = tokio::select! {
                        biased;
                        never = relay_cancel => never,
                        finished = at_host(visitor) => finished,
                    };
                    (Ok(value), visitor.lane)
                }
            };
            lane.release().await;
            let _ = reply.send(result);
        });
        TargetWorker::start(self, permit, assignment).await?;
        result.await.unwrap_or_else(|_| Err(Failure::new(Code::Failed, "this host's worker crashed")))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Core, Settings};
    use castellan_audit::AuditSettings;

    const PATIENCE: Duration = Duration::from_secs(120);

    fn with_one_permit() -> Settings {
        Settings {
            bastion: Err(Failure::new(Code::ConfigIncomplete, "there is none")).into(),
            routes: Default::default(),
            gate: Default::default(),
            approval: Default::default(),
            approve_command: String::new(),
            questions: castellan_transport::asking::PendingQuestions::new(Default::default(), String::new()),
            advisor: None,
            change_board: None,
            redactor: Default::default(),
            audit: AuditSettings { path: Default::default(), enabled: false },
            ssh: Default::default(),
            require_audit: false,
            require_arm: false,
            auto_reconnect: false,
            max_sessions: 1,
            connect_timeout: PATIENCE,
            enter_timeout: PATIENCE,
            idle_timeout: PATIENCE,
            asset_cache_ttl: PATIENCE,
            reply_within: None,
        }
    }

    #[tokio::test]
    async fn a_crashed_worker_frees_its_permit() {
        let core = Core::start(with_one_permit()).await.unwrap();
        let session = core.session("test").await.unwrap();
        let acquire = || session.0.services.semaphore.ask(SemaphoreMessage::Acquire);
        let (crash, told_to_crash) = oneshot::channel::<()>();
        let assignment = Assignment::new("doomed".to_owned(), |_| async move {
            told_to_crash.await.unwrap();
            panic!("as the test asked");
        });
        TargetWorker::start(&session, acquire().await.unwrap(), assignment).await.unwrap();

        let mut next = std::pin::pin!(acquire());
        assert!((&mut next).now_or_never().is_none());
        crash.send(()).unwrap();
        assert!(tokio::time::timeout(PATIENCE, next).await.unwrap().is_ok());
        core.shutdown().await;
    }
}
