//! The conversation's approvals, as the terminal and the console read and answer them.

use castellan_audit::ApprovalResult;
use castellan_policy::consent::{Answer, Approvals, Approver, Request, Subject};
use castellan_system::clock;

use super::PendingApproval;
use crate::conversation::ConversationMessage;
use crate::lane::Place;
use crate::session::Operation;
use crate::{Failure, Session};

impl Session {
    pub(super) async fn with_approvals<T: Send + 'static>(
        &self,
        act: impl FnOnce(&mut Approvals) -> T + Send + 'static,
    ) -> Result<T, Failure> {
        let message = |reply: ractor::RpcReplyPort<T>| {
            ConversationMessage::Approvals(Box::new(move |book| drop(reply.send(act(book)))))
        };
        self.conversation().ask(message).await
    }

    pub(super) async fn request(&self, id: &str) -> Result<Option<Request>, Failure> {
        let id = id.to_owned();
        self.with_approvals(move |book| book.requests(clock::now()).find(|request| request.id == id).cloned()).await
    }

    /// One request, answered or not, unless it has been used or has lapsed.
    pub async fn approval(&self, id: &str) -> Result<Option<PendingApproval>, Failure> {
        Ok(self.request(id).await?.map(|request| self.show(&request)))
    }

    /// Requests that a person can still answer, oldest first.
    pub async fn pending_approvals(&self) -> Result<Vec<PendingApproval>, Failure> {
        let is_open = |request: &&Request| matches!(request.answer, None | Some(Answer::Denied(Approver::Dialog)));
        let open =
            self.with_approvals(move |book| book.requests(clock::now()).filter(is_open).cloned().collect::<Vec<_>>());
        Ok(open.await?.iter().map(|request| self.show(request)).collect())
    }

    /// A person's answer from outside the client. Gives what was answered, if this conversation has that request.
    pub async fn answer_approval(&self, id: &str, answer: Answer) -> Result<Option<PendingApproval>, Failure> {
        let Some(request) = self.record_answer(id, answer).await? else { return Ok(None) };
        self.note_answer(&request, answer).await;
        Ok(Some(self.show(&request)))
    }

    /// For an answer that no call is waiting for, and so no call's record would show.
    pub(super) async fn note_answer(&self, request: &Request, answer: Answer) {
        let mut attempt = self.attempt(None, Operation::Other("approval")).by_person();
        (attempt.record.approval_required, attempt.record.approval_id) = (true, Some(request.id.clone()));
        if let Subject::Command { host, cwd, command, .. } = &request.subject {
            attempt = attempt.of(Some(command));
            attempt.judged(self.settings().gate.judge(command).verdict());
            attempt.at(&Place { target: host.name.clone(), host: (**host).clone(), cwd: cwd.clone(), account: None });
        }
        if let Subject::Action(action) = &request.subject {
            attempt.describe(action);
        }
        match answer {
            Answer::Approved(by) => attempt.approved(by),
            Answer::Denied(_) => attempt.record.approval_result = ApprovalResult::Denied,
        }
        attempt.note(if let Answer::Approved(_) = answer { "approved" } else { "denied" }).await;
    }

    pub(super) async fn record_answer(&self, id: &str, answer: Answer) -> Result<Option<Request>, Failure> {
        let id = id.to_owned();
        let request = self.with_approvals(move |book| book.answer(&id, answer, clock::now())).await?;
        self.0.answers.send_replace(());
        Ok(request)
    }
}
