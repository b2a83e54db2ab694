//! Turns a plan's steps into what a JobActor runs: each judged, with its audit entry and its output.

use std::sync::Arc;

use castellan_audit::AuditOperation;
use castellan_policy::change::Mandate;
use castellan_policy::detached::Query;
use castellan_terminal::shell::Streams;

use super::machine::StepRun;
use super::messages::PreparedStep;
use super::step_output::{Audited, StepOutput};
use crate::audit_entry::AuditEntry;
use crate::call::Call;
use crate::ids::{Identity, new_batch_id};
use crate::plan::{Asker, Command, Manner, Plan, PlanKind, ShellChoice, Step, Task};
use crate::services::Services;

/// What all steps of one plan have in common.
#[derive(Clone)]
pub(crate) struct Preparer {
    pub services: Arc<Services>,
    identity: Arc<Identity>,
    pub call: Call,
    pub kind: PlanKind,
    pub batch_id: Option<String>,
    asker: Asker,
}

impl Preparer {
    pub fn new(services: &Arc<Services>, identity: &Arc<Identity>, call: &Call, plan: &Plan) -> Self {
        Self {
            services: services.clone(),
            identity: identity.clone(),
            call: call.clone(),
            kind: plan.kind.clone(),
            batch_id: match &plan.kind {
                PlanKind::Batch { .. } => Some(new_batch_id()),
                PlanKind::Wave { id, .. } | PlanKind::Survey { id, .. } => Some(id.clone()),
                PlanKind::Single | PlanKind::Background => None,
            },
            asker: plan.asker,
        }
    }

    pub fn task(&self, Task { shell, steps }: Task) -> (ShellChoice, Vec<PreparedStep>) {
        let steps = steps.into_iter().enumerate().map(|(index, step)| self.step(&shell, index, step)).collect();
        (shell, steps)
    }

    pub(super) fn step(&self, shell: &ShellChoice, index: usize, step: Step) -> PreparedStep {
        let (operation, audited) = self.how_audited(shell, &step);
        let settings = &self.services.settings;
        let mut entry = AuditEntry::new(settings, &self.identity, Some(&self.call), operation).target(shell.target());
        if let Some(id) = step.mandate().map(Mandate::id).or(self.batch_id.as_deref()) {
            entry = entry.in_batch(id, index);
        }
        entry.record.run_as = shell.run_as().map(str::to_owned);
        let is_probe = matches!((&step, &self.kind), (Step::Read { .. } | Step::Enter, PlanKind::Survey { .. }));
        if is_probe || matches!(step, Step::Own(..) | Step::Prelude(..) | Step::QueryDetached(..)) {
            entry.set_internal();
        }
        if let Step::Run(Command { manner: Manner::Detached(job), .. }) | Step::QueryDetached(job, ..) = &step {
            entry.record.task_id = Some(job.id().to_owned());
        }
        let budget = match &step {
            Step::Run(Command { budget, .. }) | Step::QueryDetached(.., budget) => budget.clone(),
            _ => None,
        };
        let is_private = matches!(&step, Step::Own(line, ..) | Step::Prelude(line, _) if line.has_private_output());
        let streams = match (&self.kind, shell) {
            _ if matches!(step, Step::Own(..) | Step::Prelude(..) | Step::RunUnder(..)) => Streams::Merged,
            // These get both streams in the order they were written.
            (PlanKind::Background | PlanKind::Survey { .. }, _) | (_, ShellChoice::BesideKept(_)) => Streams::Merged,
            (_, ShellChoice::Named(_)) => Streams::ApartWithoutInput,
            _ => Streams::Apart,
        };
        let mut run = StepRun::new(step, entry, self.asker, settings);
        let mut output =
            StepOutput::new(&self.services, (&self.call, &self.identity), run.entry.clone(), audited, streams, budget);
        if is_private {
            output.keep_private();
        }
        if self.kind == PlanKind::Background && run.is_command() {
            self.call.job_id().inspect(|id| output.job.set_id(id));
            run.entry.record.task_id = Some(output.job.ensure_id().to_owned());
            output.keep_entry(run.entry.clone());
        }
        PreparedStep { run, output }
    }

    fn how_audited(&self, shell: &ShellChoice, step: &Step) -> (AuditOperation, Audited) {
        match (step, &self.kind, shell) {
            (Step::Enter, PlanKind::Survey { .. }, _) => (AuditOperation::RunBatchCommand, Audited::IfItFails),
            (Step::Enter, _, ShellChoice::NewNamed(_)) => (AuditOperation::SessionCreate, Audited::Always),
            (Step::Enter, ..) => (AuditOperation::Enter, Audited::Always),
            (Step::Leave, ..) => (AuditOperation::Leave, Audited::Always),
            (Step::Connect, ..) => (AuditOperation::Connect, Audited::IfBlocked),
            (Step::ListAssets { .. }, ..) => (AuditOperation::ListAssets, Audited::Always),
            (Step::Arm, ..) => (AuditOperation::Arm, Audited::Always),
            (Step::Act(operation, _), ..) => (operation.clone(), Audited::Always),
            (Step::Rehearse(_) | Step::Approve(..), ..) => (AuditOperation::Run, Audited::IfRefused),
            (Step::Propose(..), ..) => (AuditOperation::Change, Audited::IfRefused),
            (Step::RunUnder(..), ..) => (AuditOperation::Run, Audited::AsCommand),
            (Step::Own(line, ..) | Step::Prelude(line, _), ..) => (line.operation().into(), Audited::AsCommand),
            (Step::QueryDetached(_, Query::Stop, _), ..) => (AuditOperation::JobStop, Audited::AsCommand),
            (Step::Run(_) | Step::Read { .. } | Step::QueryDetached(..), kind, shell) => {
                let operation = match (kind, shell) {
                    (PlanKind::Batch { .. } | PlanKind::Wave { .. } | PlanKind::Survey { .. }, _) => {
                        AuditOperation::RunBatchCommand
                    }
                    (PlanKind::Background, _) => AuditOperation::JobStart,
                    (PlanKind::Single, ShellChoice::Current { .. } | ShellChoice::Named(_)) => AuditOperation::Exec,
                    (PlanKind::Single, _) => AuditOperation::Run,
                };
                (operation, Audited::AsCommand)
            }
        }
    }
}
