//! Carries out what the machine asks for one step.

use std::sync::Arc;

use castellan_audit::{ApprovalResult, AuditOperation, AuditResult, Durability};
use castellan_system::clock;
use futures::future::BoxFuture;
use futures::{FutureExt, TryFutureExt};

use super::machine::{Input, StepEffect, StepId, StepInput, TaskInput};
use super::messages::JobMessage;
use super::state::{Hold, JobContext, State};
use crate::address::{Address, restarted, spawn_for};
use crate::audit_entry::AuditEntry;
use crate::call::Call;
use crate::change_board::HostChange;
use crate::consent::prompt::note_on;
use crate::consent::{ApprovalQuestion, Consent, ConsentMessage, Requested};
use crate::failure::Failure;
use crate::job_view::Stage;
use crate::shell::Reached;

type Answer = BoxFuture<'static, Result<StepInput, Failure>>;

impl State {
    pub(super) fn carry_out_for_step(&mut self, task: usize, id: StepId, effect: StepEffect) {
        let step =
            Address::of(&self.myself, move |input| JobMessage::Input(Input::Task(task, TaskInput::Step(id, input))));
        let (services, consent) = (self.context.shells.connector.services.clone(), &self.context.consent);
        let turn = self.shells.get(&task).and_then(Hold::turn);
        // Only a step that has ended has no output.
        let Some(output) = self.steps.get_mut(&id) else { return };
        let answer: Answer = match (effect, turn) {
            (StepEffect::Shell(operation), Some(turn)) => turn.perform(operation).map_ok(StepInput::Reached).boxed(),
            (StepEffect::Type(cleared, limits, entry), Some(turn)) => {
                output.keep_entry(entry);
                output.job.update(|status| {
                    status.stage = Stage::Typing;
                    status.keyboard = limits.takes_input.then(|| turn.keyboard());
                    status.first_answer = cleared.first_answer(clock::now());
                });
                let (started, finished) = turn.run(cleared, limits, output.capture(&turn.shell_name));
                let step = step.clone();
                Box::pin(async move {
                    if started.await.is_ok() {
                        tracing::debug!("the command is running");
                        step.tell(StepInput::Started);
                    }
                    finished.await.map_or(Ok(StepInput::Lost), |ran| ran.map(StepInput::Ran))
                })
            }
            (StepEffect::Shell(_) | StepEffect::Type(..), None) => return step.tell(StepInput::Failed(restarted())),
            (StepEffect::Interrupt(cause), Some(turn)) => return turn.stop(cause),
            // The command was lost with its shell, and that ends the step.
            (StepEffect::Interrupt(_), None) => return,
            (StepEffect::AskIfRequested(subject), _) if self.call.has_approval(&subject) => {
                return step.tell(StepInput::IsRequested(Requested::Answered));
            }
            (StepEffect::AskIfRequested(subject), _) => {
                consent.ask(|reply| ConsentMessage::IsRequested(subject, reply)).map_ok(StepInput::IsRequested).boxed()
            }
            (StepEffect::ConsultGrants(subject), _) => {
                let (settings, call) = (services.settings.clone(), self.call.clone());
                let holder = settings.holder(self.context.shells.connector.identity.token_name.as_deref());
                Box::pin(async move {
                    let approval = settings.rules.granted(*subject, holder).await;
                    call.note(approval.as_ref().and_then(|approval| note_on(&settings, approval.decision())));
                    Ok(StepInput::Granted(approval.map(Box::new)))
                })
            }
            (StepEffect::ConsultJudge(advisor, command, verdict), _) => {
                async move { Ok(StepInput::Advice(advisor.advise(&command, &verdict).await)) }.boxed()
            }
            (StepEffect::KeepApproval(approval), _) => {
                self.call.keep_approval(*approval);
                return step.tell(StepInput::Reached(Reached::Nothing));
            }
            (StepEffect::SeekConsent(need), _) => {
                if let Some(approval) = self.call.take_approval(&need.subject) {
                    return step.tell(StepInput::Consent(Consent::Given(approval)));
                }
                let call = self.call.clone();
                consent.ask(|reply| ConsentMessage::Seek(need, call, reply)).map_ok(StepInput::Consent).boxed()
            }
            (StepEffect::AskPerson(question, entry), _) => ask_person(&self.context, &self.call, question, entry),
            (StepEffect::DeclareIntent(entry), _) => {
                let intent = entry.interim(AuditOperation::Intent, AuditResult::Pending);
                output.keep_entry(entry);
                let writing = services.auditor.write(intent, Durability::OnDisk);
                writing.result().map(|written| Ok(StepInput::IntentDeclared(written))).boxed()
            }
            (StepEffect::ConsultChangeBoard { board, host, is_imminent }, _) => {
                let conversation = self.context.shells.connector.identity.clone();
                let (board, change) = output
                    .change
                    .get_or_insert_with(|| {
                        let (id, command) =
                            (format!("{:016x}", rand::random::<u64>()), output.job.command().to_owned());
                        (board, Arc::new(HostChange { id, conversation, host: *host, command }))
                    })
                    .clone();
                let claim = self.call.claim();
                output.board_visit = Some(services.tasks.spawn(async move {
                    step.tell(StepInput::OtherChanges(board.consult(&change, claim, is_imminent).await));
                }));
                return;
            }
            (StepEffect::PostChange, _) => {
                let change = output.change.clone();
                output.board_visit = Some(services.tasks.spawn(async move {
                    if let Some((board, change)) = change {
                        board.post(&change).await;
                    }
                    step.tell(StepInput::ChangePosted);
                }));
                return;
            }
            (StepEffect::RecordRunning(entry), _) => {
                let mut running = entry.interim(AuditOperation::JobStart, AuditResult::Running);
                running.intent_id = None;
                services.auditor.write(running, Durability::InFile);
                return output.keep_entry(entry);
            }
            (StepEffect::Arm, _) => {
                consent.tell(ConsentMessage::Arm(self.call.clone()));
                return step.tell(StepInput::Reached(Reached::Nothing));
            }
            (StepEffect::HandToCaller(entry), _) => {
                output.keep_entry(entry);
                return output.job.update(|status| status.stage = Stage::Started);
            }
        };
        let answering = answer.map(move |answer| step.tell(answer.unwrap_or_else(StepInput::Failed)));
        output.waiting = Some(spawn_for(&self.myself, answering));
    }
}

fn ask_person(context: &JobContext, call: &Call, question: Box<ApprovalQuestion>, mut entry: AuditEntry) -> Answer {
    // The request may end with the question, so the audit must show why before the client hears it.
    let noted = (question.ends_request || (call.is_patient() && !question.is_repeat)).then(|| {
        entry.set_unapproved(&question.request.id, ApprovalResult::Pending);
        let pending = entry.interim(AuditOperation::Approval, AuditResult::Pending);
        context.services().auditor.write(pending, Durability::InFile)
    });
    let (consent, call) = (context.consent.clone(), call.clone());
    Box::pin(async move {
        if let Some(noted) = noted {
            noted.written().await;
        }
        consent.ask(|reply| ConsentMessage::Ask(question, call, reply)).await.map(StepInput::PersonAnswered)
    })
}
