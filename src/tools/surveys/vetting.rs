//! Puts a plan's commands to the gate before any host is entered, and keeps their secrets out of its report.

use std::cell::RefCell;
use std::collections::HashMap;

use castellan_actors::{Call, Code, Conversation, Ending, Failure};
use castellan_audit::AuditOperation;
use castellan_facts::{ErrorInfo, Gate, Refusal};
use castellan_policy::Risk;

use super::failure;

pub(super) struct Vetting {
    conversation: Conversation,
    call: Call,
    /// The audit's `batchId`.
    pub survey_id: String,
    /// The commands that a person or model wrote, under the masked form that the plan holds.
    written: HashMap<String, String>,
}

impl Vetting {
    pub fn new(conversation: Conversation, call: Call, survey_id: String) -> Self {
        Self { conversation, call, survey_id, written: HashMap::new() }
    }

    /// The form of `command` to plan with. Commands that differ only in a secret get different forms.
    pub fn mask(&mut self, command: &str) -> String {
        let command = command.trim();
        let masked = self.conversation.settings().redactor.redact(command).trim().to_owned();
        let (mut shown, mut number) = (masked.clone(), 1);
        while self.written.get(&shown).is_some_and(|other| other != command) {
            number += 1;
            shown = format!("{masked} #{number}");
        }
        self.written.insert(shown.clone(), command.to_owned());
        shown
    }

    /// What to type for a step that came from [`Self::mask`]. Any other step is a probe.
    pub fn written(&self, shown: &str) -> Option<&str> {
        self.written.get(shown).map(String::as_str)
    }

    /// Makes a plan, and audits once each command that it had to leave out.
    pub async fn plan<P>(&self, make: impl FnOnce(Gate) -> Result<P, ErrorInfo>) -> Result<P, Failure> {
        let (plan, refused) = {
            let refused = RefCell::new(Vec::<String>::new());
            let plan = make(&|shown| {
                let command = self.written(shown).unwrap_or(shown);
                let refusal = self.refusal(command)?;
                if !refused.borrow().iter().any(|earlier| earlier == command) {
                    refused.borrow_mut().push(command.to_owned());
                }
                Some(refusal)
            });
            (plan.map_err(failure), refused.into_inner())
        };
        let why = match &plan {
            Err(failure) if failure.code == Code::ApprovalRequired => failure.clone(),
            _ => Failure::new(Code::CommandBlocked, "skipped: a survey runs only READ commands"),
        };
        for command in refused {
            let entry = self
                .conversation
                .audit_entry(Some(&self.call), AuditOperation::RunBatchCommand)
                .in_batch(&self.survey_id, 0);
            let entry =
                entry.command(Some(&command)).verdict(self.conversation.settings().gate.judge(&command).verdict());
            self.conversation.record(entry, Ending::Refused(why.clone())).written().await;
        }
        plan
    }

    fn refusal(&self, command: &str) -> Option<Refusal> {
        let settings = self.conversation.settings();
        let verdict = settings.gate.classifier.classify(command);
        (verdict.risk != Risk::Read).then(|| Refusal {
            risk: verdict.risk.as_str().to_owned(),
            rule_id: verdict.rule_id.to_string(),
            reason: settings.redactor.redact(&verdict.reason).into_owned(),
        })
    }
}
