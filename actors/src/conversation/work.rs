//! Work that goes on as one job, whatever plans it takes: it waits for people, and outlasts the call that began it.

use castellan_audit::{AuditOperation, AuditResult};
use castellan_policy::Risk;
use castellan_policy::consent::Action;
use castellan_policy::gate::other_users_read;
use castellan_system::clock;
use castellan_terminal::shell::{Delivery, InputError, check_input};

use super::handle::Conversation;
use crate::activity::{Part, PartGuard};
use crate::call::Call;
use crate::events::{Event, Events};
use crate::failure::{Code, Failure};
use crate::job_registry::ResultWriter;
use crate::job_view::{InputLine, Job};
use crate::plan::Asker;
use crate::report::Ending;

/// Dropping it ends its job.
pub struct Work {
    /// For its plans. It has no deadline, and is stopped with the job.
    pub call: Call,
    pub output: ResultWriter,
    events: Events,
    _underway: PartGuard,
}

impl Work {
    pub fn job(&self) -> &Job {
        self.output.job()
    }
}

impl Drop for Work {
    fn drop(&mut self) {
        self.job().end(Ending::OK);
        if self.call.has_outlived() {
            self.events.publish(Event::JobsChanged);
        }
    }
}

impl Conversation {
    /// Its job has an id at once, and is listed once it is [kept](crate::JobRegistry::keep).
    pub fn begin_work(&self, call: &Call, target: &str, description: &str, reason: Option<&str>) -> Work {
        let settings = self.settings();
        let output = self.jobs().writer(&settings.redact(target), &settings.redact(description));
        let call = call.for_work(output.job().ensure_id(), reason.map(|reason| settings.redact(reason)));
        output.job().set_work(call.clone());
        call.request().set_asked(output.job().command());
        let _underway = self.begin_part(&call, Part::Work(output.job().clone()));
        Work { call, output, events: self.services().events.clone(), _underway }
    }

    /// Types one line for the program of a command that [takes input](crate::Manner::TakesInput), if the gate lets it.
    pub async fn send_input(&self, call: &Call, job: &Job, text: &str) -> Result<(), Failure> {
        let (keyboard, place) = (job.status().keyboard.clone(), job.place());
        let (Some(keyboard), Some(place)) = (keyboard, place) else { return Err(not_typed(InputError::NotRunning)) };
        check_input(text).map_err(not_typed)?;
        // Asked before the text is recorded or shown to anybody, as it may be a password.
        keyboard.ask(|reply| InputLine { text: None, reply }).await?.map_err(not_typed)?;

        let was_in_doubt = job.status().input_is_in_doubt;
        let judged = self.settings().gate().judge_input(job.command(), text, was_in_doubt);
        let mut verdict =
            judged.map_err(|refusal| Failure::new(Code::CommandBlocked, format!("{refusal}; nothing was sent")))?;
        if verdict.risk == Risk::Read && place.run_as.is_some() {
            verdict = other_users_read();
        }
        let is_unknown = verdict.risk >= Risk::Unknown && verdict.risk != Risk::Modify;
        let action = Action {
            target: format!("input for job {}: {}", job.id().unwrap_or_default(), job.command()),
            host: Some(Box::new(place.host)),
            cwd: Some(place.cwd),
            text: text.to_owned(),
            verdict,
        };
        let mut first_answer = None;
        job.update(|status| first_answer = status.first_answer.take());
        if let Some(approval) = first_answer.and_then(|leave| leave.approve(&action, clock::now())) {
            call.keep_approval(approval);
        }
        let permitted = self.permit(call, AuditOperation::JobSend, action, Asker::Model).await?;
        let typed = if job.ending().is_some() {
            Err(InputError::NotRunning)
        } else if job.status().input_is_in_doubt && !was_in_doubt && !is_unknown {
            Err(InputError::Busy)
        } else {
            job.update(|status| status.input_is_in_doubt |= is_unknown);
            let typed = keyboard.ask(|reply| InputLine { text: Some(text.to_owned()), reply }).await;
            typed.unwrap_or(Err(InputError::Ended))
        };
        let (result, delivery) = match &typed {
            Ok(()) => (AuditResult::Ok, Delivery::Ran),
            // A program that takes single keys may have read them.
            Err(InputError::NoEcho | InputError::Ended) => (AuditResult::Error, Delivery::Unknown),
            Err(_) => (AuditResult::Error, Delivery::NotSent),
        };
        let typed = typed.map_err(not_typed);
        permitted.finish(result, delivery, typed.as_ref().err()).await;
        typed
    }
}

fn not_typed(error: InputError) -> Failure {
    let failure = |code| Failure::new(code, error.to_string());
    match error {
        InputError::PasswordPrompt | InputError::NoEcho => failure(Code::PasswordPrompt).next("tell the user"),
        InputError::Rejected(_) => failure(Code::BastionRejected),
        InputError::Busy => failure(Code::SessionBusy),
        InputError::NotOneLine => failure(Code::CommandNotTypeable),
        InputError::NotRunning | InputError::Ended => {
            failure(Code::CommandNotTypeable).next("only a running job that was started with `background` takes input")
        }
    }
}
