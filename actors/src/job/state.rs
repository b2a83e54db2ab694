//! What a JobActor owns besides its machine: its steps' outputs, its turns at shells, its workers and its waits.

use std::collections::HashMap;
use std::sync::atomic::Ordering;

use futures::FutureExt;
use ractor::ActorRef;
use tokio::time::Instant;
use tokio_util::task::task_tracker::TaskTrackerToken;
use tracing::Span;

use super::machine::{Input, Now, PlanRun, StepId};
use super::messages::JobMessage;
use super::step_output::StepOutput;
use crate::activity::PartGuard;
use crate::actor_registry::Registration;
use crate::address::{Address, Reply, Waiting, restarted, send_when_done};
use crate::call::Call;
use crate::consent::ConsentMessage;
use crate::events::Event;
use crate::failure::Failure;
use crate::job_registry::JobRegistry;
use crate::job_view::Job;
use crate::report::Ending;
use crate::services::Services;
use crate::shell::{Shell, ShellContext, Turn};
use crate::target_worker::WorkerMessage;

/// What a JobActor may use of its conversation.
pub(crate) struct JobContext {
    pub shells: ShellContext,
    /// The named shell that the plan chose, or else the conversation's own.
    pub shared_shell: Shell,
    /// By task.
    pub kept_shells: HashMap<usize, Shell>,
    pub consent: Address<ConsentMessage>,
    pub jobs: JobRegistry,
}

impl JobContext {
    pub(super) fn services(&self) -> &Services {
        &self.shells.connector.services
    }

    pub(super) fn now(&self, call: &Call) -> Now {
        Now {
            time: Instant::now(),
            reply_by: call.reply_by(),
            call_stopped: call.stop_cause(),
            client_has_gone: self.services().is_abandoned.load(Ordering::Relaxed),
        }
    }
}

pub(super) enum Hold {
    /// With the wait for the turn. It is `None` where a TargetWorker waits instead.
    Asked {
        _waiting: Option<Waiting>,
    },
    Held(Turn),
}

impl Hold {
    pub fn turn(&self) -> Option<&Turn> {
        match self {
            Self::Held(turn) => Some(turn),
            Self::Asked { .. } => None,
        }
    }
}

pub(crate) struct State {
    pub(super) myself: ActorRef<JobMessage>,
    pub(super) machine: PlanRun,
    pub(super) context: JobContext,
    pub(super) call: Call,
    pub(super) name: String,
    pub(super) job: Job,
    /// Whether `job` is that of a whole batch or survey, which no step ends.
    pub(super) has_many_hosts: bool,
    pub(super) is_wave: bool,
    pub(super) answer: Option<Reply<Vec<Option<Failure>>>>,
    /// By task.
    pub(super) shells: HashMap<usize, Hold>,
    pub(super) workers: HashMap<usize, ActorRef<WorkerMessage>>,
    pub(super) borrowed: Option<Hold>,
    pub(super) steps: HashMap<StepId, StepOutput>,
    pub(super) timer: Option<(Instant, Waiting)>,
    /// Background waits that are given up only when the actor ends.
    pub(super) waits: Vec<Waiting>,
    pub(super) span: Span,
    pub(super) _underway: PartGuard,
    pub(super) _registration: Registration,
    pub(super) _shutdown_waits: TaskTrackerToken,
}

impl State {
    pub(super) fn feed(&mut self, input: Input) {
        self.machine.handle(input, self.context.now(&self.call));
    }

    pub(super) fn input_when_done(&self, work: impl Future<Output = Input> + Send + 'static) -> Waiting {
        send_when_done(&self.myself, work.map(JobMessage::Input))
    }

    pub(super) fn jobs_changed(&self) {
        if self.job.id().is_some() {
            self.context.services().events.publish(Event::JobsChanged);
        }
    }
}

impl Drop for State {
    fn drop(&mut self) {
        if self.has_many_hosts {
            self.job.end(Ending::Refused(restarted()));
            self.jobs_changed();
        }
    }
}
