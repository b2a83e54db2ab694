//! What a change needs of the core: its mandate, Castellan's own lines, and SFTP.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use castellan_audit::{AuditOperation, AuditResult};
use castellan_policy::OwnLine;
use castellan_policy::change::{JudgedProposal, Mandate, ProposedHost};
use castellan_policy::gate::{Host, Refusal, Ruling};
use castellan_system::{blocking, lock};
use castellan_terminal::Charset;
use castellan_transport::Sftp;

use super::handle::Conversation;
use crate::audit_entry::AuditEntry;
use crate::call::Call;
use crate::change_board::HostChange;
use crate::failure::{Code, Failure};
use crate::job_view::Job;
use crate::place::Place;
use crate::plan::{Plan, ShellChoice, Step};
use crate::pty_owner::PrivateOutput;
use crate::report::Ending;

/// What became of a line of Castellan's own.
pub struct OwnResult {
    pub job: Job,
    pub ending: Ending,
    /// Unmasked, so it must not be shown. Empty if the line's output went to its job's log.
    pub output: String,
    pub charset: Charset,
}

impl OwnResult {
    pub(super) fn new(job: Job, ending: Ending) -> Self {
        let private = job.attached::<Mutex<PrivateOutput>>().map(|private| std::mem::take(&mut *lock(&private)));
        let (output, charset) = private.unwrap_or_default().finish();
        Self { job, ending, output, charset }
    }
}

impl Conversation {
    /// Gets the mandate for the change `id`, with a person's approval if the mode wants one. `call` must be patient.
    /// `remarks` follow what that person is told of its risk.
    pub async fn propose(
        &self,
        call: &Call,
        id: &str,
        judged: &JudgedProposal,
        remarks: String,
    ) -> Result<Arc<Mandate>, Failure> {
        let settings = self.settings();
        let blocked = |refusal: Refusal| Failure::blocked(&refusal, judged.findings(), &settings.redactor);
        let admitted = async {
            Ok((
                settings.gate().rule_on_proposal(judged).map_err(blocked)?,
                self.consult_board(call, id, judged).await?,
            ))
        };
        let approval = match admitted.await {
            Ok((Ruling::Run, _)) => None,
            Ok((Ruling::Ask, warnings)) => {
                let step = Step::Propose(Box::new(judged.clone()), judged.findings().reason() + &warnings + &remarks);
                self.perform(call, Plan::single(ShellChoice::None, step)).await?;
                call.take_approval(&judged.subject())
            }
            Err(failure) => return Err(self.refuse_change(call, judged, failure).await),
        };
        match settings.gate().mandate(id, judged, approval) {
            Ok(mandate) => Ok(Arc::new(mandate)),
            Err(refusal) => Err(self.refuse_change(call, judged, blocked(refusal)).await),
        }
    }

    async fn refuse_change(&self, call: &Call, judged: &JudgedProposal, failure: Failure) -> Failure {
        self.record(self.change_entry(call, judged), Ending::Refused(failure.clone())).written().await;
        failure
    }

    async fn consult_board(&self, call: &Call, id: &str, judged: &JudgedProposal) -> Result<String, Failure> {
        let Some(board) = &self.settings().change_board else { return Ok(String::new()) };
        let (command, mut warnings, mut news) =
            (self.settings().redact(&judged.proposal().summary()), String::new(), None);
        // Every host is consulted, so that one repetition of the call is enough.
        for ProposedHost { host, .. } in &judged.proposal().hosts {
            let conversation = self.connector().identity.clone();
            let change = HostChange { id: id.to_owned(), conversation, host: host.clone(), command: command.clone() };
            match board.consult(&change, call.claim(), false).await.into_warning(host, "") {
                Ok(warning) => warnings.extend(warning.map(|warning| format!("; {}: {warning}", host.name))),
                Err(failure) => news = news.or(Some(failure)),
            }
        }
        news.map_or(Ok(warnings), Err)
    }

    /// Puts a change's diff on record before anybody is asked about it. `diff` must already be safe to show.
    pub async fn record_plan(&self, call: &Call, id: &str, judged: &JudgedProposal, diff: String) {
        let mut entry = self.change_entry(call, judged);
        (entry.record.operation, entry.record.batch_id) = (AuditOperation::ChangePlan, Some(id.to_owned()));
        let entry = blocking::run_if_large(diff.len(), move |_| entry.output(&diff)).await;
        self.record(entry, Ending::OK).written_or_late().await;
    }

    /// Records how a change that had its mandate ended, with the outcome on each host that it proposed to change.
    pub async fn record_change(
        &self,
        call: &Call,
        judged: &JudgedProposal,
        mandate: &Mandate,
        outcomes: Vec<String>,
        failure: Option<&Failure>,
    ) {
        let mut entry = self.change_entry(call, judged);
        entry.record.hosts.iter_mut().zip(outcomes).for_each(|(host, outcome)| host.outcome = Some(outcome));
        entry.record.refusal_reason = failure.map(|failure| self.settings().redact(&failure.message));
        entry.record.batch_id = Some(mandate.id().to_owned());
        entry.record.error_code = failure.map(|failure| failure.code.as_str().to_owned());
        mandate.decision().into_iter().for_each(|decision| entry.set_approver(decision));
        self.record(entry, Ending::Done(AuditResult::of_success(failure.is_none()))).written_or_late().await;
    }

    fn change_entry(&self, call: &Call, judged: &JudgedProposal) -> AuditEntry {
        self.audit_entry(Some(call), AuditOperation::Change).change(judged.proposal(), &judged.findings().verdict)
    }

    /// Waits for the line's end, however long the call may wait.
    pub async fn run_own(
        &self,
        call: &Call,
        shell: ShellChoice,
        (line, timeout): (OwnLine, Duration),
        mandate: Option<Arc<Mandate>>,
    ) -> Result<OwnResult, Failure> {
        let job = self.run_step(call, Plan::single(shell, Step::Own(Box::new(line), timeout, mandate))).await?.job;
        let ending = job.ended().await;
        Ok(OwnResult::new(job, ending))
    }

    /// On the login that leads to `place`. `None` if the route or its server offers no SFTP.
    pub async fn open_sftp(&self, call: &Call, mandate: &Mandate, place: &Place) -> Result<Option<Sftp>, Failure> {
        if !mandate.covers_host(&place.host) {
            return Err(Failure::new(Code::CommandBlocked, Refusal::NotApproved.to_string()));
        }
        call.bounded(self.connector().for_call(call).open_sftp(place)).await
    }

    /// Closes this conversation's idle shells on `host`, which keep their directories. KoKo gives a new session the
    /// connection of one that is open.
    pub async fn leave_host(&self, host: &Host) {
        let kept = self.0.status.borrow().kept_shells.values().cloned().collect::<Vec<_>>();
        for shell in kept.iter().chain([&self.0.main_shell]) {
            if shell.place().is_some_and(|place| (&place.host.name, &place.host.address) == (&host.name, &host.address))
            {
                shell.free_channel().await;
            }
        }
    }
}
