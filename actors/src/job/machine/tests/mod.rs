//! The machine on a clock that moves only when a test moves it.

mod cases;
mod schedules;

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use castellan_audit::{AuditOperation, AuditSettings};
use castellan_policy::gate::Host;
use castellan_policy::{ApprovalMode, PermissionMode};
use castellan_terminal::shell::{Delivery, End, Outcome};
use tokio::time::Instant;

use super::plan_run::PlanRun;
use super::protocol::{Effect, Input, Now, StepEffect, StepId, StepInput, TaskEffect, TaskInput};
use super::step::StepRun;
use super::task::{Access, TaskRun};
use crate::audit_entry::AuditEntry;
use crate::consent::Requested;
use crate::failure::{Code, Failure};
use crate::ids::Identity;
use crate::place::Place;
use crate::plan::{Asker, Command, PlanKind, Step};
use crate::settings::Settings;
use crate::shell::{Goal, Ran, Reached};
use crate::test_settings::{PATIENCE, rules, test_settings};

const REPLY_WITHIN: Duration = Duration::from_secs(50);

struct Machine {
    run: PlanRun,
    now: Now,
    /// By task.
    steps: Vec<Vec<StepId>>,
}

impl Machine {
    /// Each task is on a host of its own. A single one uses the conversation's shell.
    fn start(kind: PlanKind, mode: PermissionMode, tasks: &[&[&str]]) -> Self {
        let (rules, audit) =
            (rules(mode, ApprovalMode::Confirm), AuditSettings { enabled: true, ..Default::default() });
        let settings = Arc::new(Settings { rules, audit, ..test_settings() });
        let step = |text: &&str| {
            let entry = AuditEntry::new(&settings, &Identity::default(), None, AuditOperation::Run);
            let command = Command::new((*text).to_owned(), PATIENCE, None);
            StepRun::new(Step::Run(command), entry, Asker::Model, &settings)
        };
        let (mut runs, mut steps) = (Vec::new(), Vec::new());
        for (index, commands) in tasks.iter().enumerate() {
            let task: VecDeque<StepRun> = commands.iter().map(step).collect();
            steps.push(task.iter().map(|step| step.id).collect());
            let access =
                if kind == PlanKind::Single { Access::Shared(Goal::Stay) } else { Access::Own(Some(Goal::Stay)) };
            runs.push(TaskRun::new(index, Some(format!("web-{index}")), access, task, false));
        }
        let time = Instant::now();
        let now = Now { time, reply_by: Some(time + REPLY_WITHIN), call_stopped: None, client_has_gone: false };
        Self { run: PlanRun::start(kind, runs, settings, false, now), now, steps }
    }

    fn effects(&mut self) -> Vec<String> {
        self.run.take_effects().iter().filter_map(in_words).collect()
    }

    fn feed(&mut self, input: Input) -> Vec<String> {
        self.run.handle(input, self.now);
        self.effects()
    }

    fn task(&mut self, task: usize, input: TaskInput) -> Vec<String> {
        self.feed(Input::Task(task, input))
    }

    /// For the first step of the first task.
    fn step(&mut self, input: StepInput) -> Vec<String> {
        self.task(0, TaskInput::Step(self.steps[0][0], input))
    }

    /// Moves the clock to the machine's next wake-up. Gives how far that was, and the effects.
    fn sleep(&mut self) -> (u64, Vec<String>) {
        let before = std::mem::replace(&mut self.now.time, self.run.wake_at().unwrap());
        ((self.now.time - before).as_secs(), self.feed(Input::Tick))
    }

    /// Gives the first step its shell and its place, and finds no request for an approval.
    fn prepare(&mut self) -> Vec<String> {
        self.feed(Input::LoggedIn(Ok(())));
        self.task(0, TaskInput::ShellReady(Ok(())));
        self.step(at_place());
        self.step(StepInput::IsRequested(Requested::No))
    }
}

fn in_words(effect: &Effect) -> Option<String> {
    Some(match effect {
        Effect::LogIn => "log in".to_owned(),
        Effect::BorrowChannel(_) => "borrow".to_owned(),
        Effect::ReturnChannel => "return channel".to_owned(),
        Effect::Progress { .. } => return None,
        Effect::Answer { outliving, .. } if outliving.is_empty() => "answer".to_owned(),
        Effect::Answer { .. } => "answer with a job".to_owned(),
        Effect::Finish => "finish".to_owned(),
        Effect::Task(task, effect) => match effect {
            TaskEffect::TakeTurn => "take turn".to_owned(),
            TaskEffect::StartWorker { may_free_channels: true, .. } => format!("worker {task}, making room"),
            TaskEffect::StartWorker { .. } => format!("worker {task}"),
            TaskEffect::ReturnPermit => "return permit".to_owned(),
            TaskEffect::ReleaseShell => "release".to_owned(),
            TaskEffect::Record(_, entry, ending) => {
                let record = entry.clone().into_record(ending);
                let intent = record.intent_id.map_or("", |_| " after intent");
                format!("record {} {}{intent}", record.result.as_str(), record.error_code.as_deref().unwrap_or("-"))
            }
            TaskEffect::Discard(_) => "discard".to_owned(),
            TaskEffect::Publish(_) => "publish".to_owned(),
            TaskEffect::Step(_, StepEffect::Shell(_)) => "reach".to_owned(),
            TaskEffect::Step(_, StepEffect::DeclareIntent(_)) => "intent".to_owned(),
            TaskEffect::Step(_, StepEffect::Type(..)) => "type".to_owned(),
            TaskEffect::Step(_, StepEffect::Interrupt(_)) => "interrupt".to_owned(),
            TaskEffect::Step(_, effect) => effect.describe().to_owned(),
        },
    })
}

fn at_place() -> StepInput {
    let [name, address, account, hostname, user] = ["web-0", "203.0.113.5", "ops", "web0", "ops"].map(String::from);
    let host = Host { name: name.clone(), address, account, hostname, user, way: String::new() };
    StepInput::Reached(Reached::Place(Box::new(Place {
        token_request: None,
        target: name,
        host,
        cwd: "/srv".to_owned(),
        account: None,
        run_as: None,
    })))
}

fn ran(end: End, delivery: Delivery) -> StepInput {
    let is_worth_retrying = delivery == Delivery::NotSent && end == End::LinkLost;
    let outcome =
        Outcome { end, delivery, cwd: "/srv".to_owned(), shell_kept: true, interrupted: false, notes: Vec::new() };
    StepInput::Ran(Ran { outcome, is_worth_retrying, shell_restarted: false, no_password: None })
}

fn no_channel() -> TaskInput {
    TaskInput::ShellReady(Err(Failure::new(Code::SessionBusy, "no further channel").channel_refusal()))
}
