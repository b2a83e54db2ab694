//! Carries out what the machine asks for one step.

use std::sync::Arc;

use castellan_audit::{ApprovalResult, AuditOperation, AuditResult, Durability};
use castellan_policy::gate::Cleared;
use castellan_terminal::shell::RunLimits;
use futures::future::BoxFuture;
use futures::{FutureExt, TryFutureExt};

use super::machine::{Input, StepEffect, StepId, StepInput, TaskInput};
use super::messages::JobMessage;
use super::state::{Hold, State};
use crate::address::{Address, restarted, spawn_for};
use crate::audit_entry::AuditEntry;
use crate::change_board::HostChange;
use crate::consent::{ApprovalQuestion, ConsentMessage};
use crate::failure::Failure;
use crate::job_view::Stage;
use crate::shell::Reached;

impl State {
    pub(super) fn carry_out_for_step(&mut self, task: usize, id: StepId, effect: StepEffect) -> Option<()> {
        let step =
            Address::of(&self.myself, move |input| JobMessage::Input(Input::Task(task, TaskInput::Step(id, input))));
        let services = self.context.shells.connector.services.clone();
        let consent = &self.context.consent;
        let result: BoxFuture<'static, Result<StepInput, Failure>> = match effect {
            StepEffect::Shell(operation) => match self.turn(task) {
                Some(turn) => turn.perform(operation).map_ok(StepInput::Reached).boxed(),
                None => std::future::ready(Err(restarted())).boxed(),
            },
            StepEffect::AskIfRequested(subject) => {
                consent.ask(|reply| ConsentMessage::IsRequested(subject, reply)).map_ok(StepInput::IsRequested).boxed()
            }
            StepEffect::ConsultJudge(command, verdict) => {
                let advisor = services.settings.advisor.clone()?;
                async move { Ok(StepInput::Advice(advisor.advise(&command, &verdict).await)) }.boxed()
            }
            StepEffect::SeekConsent(need) => {
                let call = self.call.clone();
                consent.ask(|reply| ConsentMessage::Seek(need, call, reply)).map_ok(StepInput::Consent).boxed()
            }
            StepEffect::AskPerson(question, entry) => self.ask_person(question, *entry).boxed(),
            StepEffect::DeclareIntent(entry) => {
                let intent = services
                    .auditor
                    .write(entry.interim(AuditOperation::Intent, AuditResult::Pending), Durability::OnDisk);
                self.steps.get_mut(&id)?.keep_entry(*entry);
                intent.result().map(|written| Ok(StepInput::IntentDeclared(written))).boxed()
            }
            StepEffect::Type(cleared, request, entry) => {
                self.type_command(task, id, cleared, request, *entry, step.clone())?.boxed()
            }
            StepEffect::ConsultChangeBoard { host, is_imminent } => {
                let (board, output) = (services.settings.change_board.clone()?, self.steps.get_mut(&id)?);
                let conversation = self.context.shells.connector.identity.clone();
                let change = output.change.get_or_insert_with(|| {
                    let (id, command) = (format!("{:016x}", rand::random::<u64>()), output.job.command().to_owned());
                    Arc::new(HostChange { id, conversation, host: *host, command })
                });
                let (change, claim) = (change.clone(), self.call.claim());
                output.board_visit = Some(services.tasks.spawn(async move {
                    step.tell(StepInput::OtherChanges(board.consult(&change, claim, is_imminent).await));
                }));
                return None;
            }
            StepEffect::PostChange => {
                let (board, output) = (services.settings.change_board.clone()?, self.steps.get_mut(&id)?);
                let change = output.change.clone()?;
                output.board_visit = Some(services.tasks.spawn(async move {
                    board.post(&change).await;
                    step.tell(StepInput::ChangePosted);
                }));
                return None;
            }
            StepEffect::Interrupt(cause) => {
                self.turn(task)?.stop(cause);
                return None;
            }
            StepEffect::RecordRunning(entry) => {
                let mut running = entry.interim(AuditOperation::JobStart, AuditResult::Running);
                running.intent_id = None;
                services.auditor.write(running, Durability::InFile);
                self.steps.get_mut(&id)?.keep_entry(*entry);
                return None;
            }
            StepEffect::Arm => {
                consent.tell(ConsentMessage::Arm(self.call.clone()));
                step.tell(StepInput::Reached(Reached::Nothing));
                return None;
            }
            StepEffect::HandToCaller(entry) => {
                let output = self.steps.get_mut(&id)?;
                output.keep_entry(*entry);
                output.job.update(|status| status.stage = Stage::Started);
                return None;
            }
        };
        let waiting =
            spawn_for(&self.myself, result.map(move |result| step.tell(result.unwrap_or_else(StepInput::Failed))));
        self.steps.get_mut(&id)?.waiting = Some(waiting);
        None
    }

    fn ask_person(
        &self,
        question: Box<ApprovalQuestion>,
        mut entry: AuditEntry,
    ) -> impl Future<Output = Result<StepInput, Failure>> + use<> {
        // The request ends with the question, so the audit must show why before the client hears it.
        let noted = question.ends_request.then(|| {
            entry.set_unapproved(&question.request.id, ApprovalResult::Pending);
            let pending = entry.interim(AuditOperation::Approval, AuditResult::Pending);
            self.context.services().auditor.write(pending, Durability::InFile)
        });
        let (consent, call) = (self.context.consent.clone(), self.call.clone());
        async move {
            if let Some(noted) = noted {
                noted.written().await;
            }
            consent.ask(|reply| ConsentMessage::Ask(question, call, reply)).await.map(StepInput::PersonAnswered)
        }
    }

    fn type_command(
        &mut self,
        task: usize,
        id: StepId,
        cleared: Arc<Cleared>,
        request: RunLimits,
        entry: AuditEntry,
        step: Address<StepInput>,
    ) -> Option<impl Future<Output = Result<StepInput, Failure>> + use<>> {
        let (Some(Hold::Held(turn)), Some(output)) = (self.shells.get(&task), self.steps.get_mut(&id)) else {
            step.tell(StepInput::Failed(restarted()));
            return None;
        };
        output.keep_entry(entry);
        output.job.update(|status| status.stage = Stage::Typing);
        let (started, finished) = turn.run(cleared, request, output.capture(&turn.shell_name));
        Some(async move {
            if started.await.is_ok() {
                tracing::debug!("the command is running");
                step.tell(StepInput::Started);
            }
            finished.await.map_or(Ok(StepInput::Lost), |ran| ran.map(StepInput::Ran))
        })
    }
}
