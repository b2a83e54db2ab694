//! Runs a runbook's steps on one host, judging each as it ends.

use std::sync::Arc;
use std::time::Duration;

use serde::Serialize;

use super::check::{Check, Observed, Verdict};
use super::plan::{Kind, PlannedStep, RunbookPlan};
use crate::probe::{Finding, Probe, Probed, Prober};
use crate::text::{COMMAND_CHARS, MASK, cut, left_out};
use crate::{ErrorInfo, Ran, Script, Step};

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct StepResult {
    pub id: String,
    pub title: Option<String>,
    pub(super) kind: Kind,
    pub source: String,
    pub output: String,
    pub exit_code: Option<i32>,
    pub truncated: bool,
    pub duration_ms: u64,
    pub error: Option<ErrorInfo>,
    /// Why a judged command could not run.
    assertion_error: Option<ErrorInfo>,
    pub(super) commands: Vec<CommandResult>,
    probes: Vec<Probe>,
    pub(super) check: Option<Check>,
    /// Whether the judged output held masked values.
    #[serde(skip)]
    pub masked: bool,
    /// The non-zero code of a step that passed without asserting one.
    #[serde(skip)]
    pub overlooked_exit: Option<i32>,
}

#[derive(Clone, Debug, Serialize)]
pub(super) struct CommandResult {
    pub probe: Option<Probe>,
    #[serde(flatten)]
    pub ran: Ran,
    /// Why the output is not the whole answer.
    #[serde(skip)]
    gap: Option<String>,
}

pub struct RunbookRun {
    plan: Arc<RunbookPlan>,
    position: usize,
    prober: Prober,
    done: Vec<StepResult>,
}

impl RunbookPlan {
    pub fn script(self: &Arc<Self>) -> RunbookRun {
        let plan = self.clone();
        let mut run = RunbookRun { plan, position: 0, prober: Prober::new([]), done: Vec::new() };
        run.begin(0);
        run
    }
}

impl RunbookRun {
    fn begin(&mut self, from: usize) {
        let steps = &self.plan.steps;
        self.position = (from..steps.len()).find(|&position| steps[position].skipped.is_none()).unwrap_or(steps.len());
        self.prober = Prober::new(steps.get(self.position).into_iter().flat_map(|step| step.probes.iter().copied()));
    }

    fn end_profile_step(&mut self, is_stopped: &dyn Fn() -> bool) {
        let results = std::mem::take(&mut self.prober).finish().into_iter().map(|Probed { probe, ran, finding }| {
            let gap = match finding {
                Finding::Partial(_, reason) | Finding::Unknown(reason) => Some(reason.text),
                Finding::Known(_) | Finding::Absent(_) => None,
            };
            CommandResult { probe: Some(probe), ran, gap }
        });
        self.end_step(results.collect(), is_stopped);
    }

    fn end_step(&mut self, commands: Vec<CommandResult>, is_stopped: &dyn Fn() -> bool) {
        let Some(step) = self.plan.steps.get(self.position) else { return };
        self.done.push(conclude(step, commands, self.plan.kept_bytes_per_command, is_stopped));
        self.begin(self.position + 1);
    }
}

impl Script for RunbookRun {
    type Output = Vec<StepResult>;

    fn next(&mut self) -> Option<Step> {
        let step = self.plan.steps.get(self.position)?;
        let command = if step.kind == Kind::Command { step.source.clone() } else { self.prober.command()? };
        Some(Step { command, timeout: step.timeout_ms.map(Duration::from_millis) })
    }

    fn record(&mut self, ran: Ran, is_stopped: &dyn Fn() -> bool) {
        let Some(step) = self.plan.steps.get(self.position) else { return };
        if step.kind == Kind::Command {
            let gap = ran.truncated.then(|| format!("the output was cut{}", left_out(ran.omitted_chars)));
            return self.end_step(vec![CommandResult { probe: None, ran, gap }], is_stopped);
        }
        self.prober.record(ran);
        if self.prober.command().is_none() {
            self.end_profile_step(is_stopped);
        }
    }

    fn finish(mut self) -> Vec<StepResult> {
        while let Some(step) = self.plan.steps.get(self.position) {
            match step.kind {
                Kind::Command => self.record(Ran::not_run(&step.source), &|| false),
                Kind::Profile => self.end_profile_step(&|| false),
            }
        }
        self.done
    }
}

fn conclude(
    step: &PlannedStep,
    mut commands: Vec<CommandResult>,
    kept_bytes: usize,
    is_stopped: &dyn Fn() -> bool,
) -> StepResult {
    let judged =
        Vec::from_iter(commands.iter().filter(|command| step.judged.is_none() || command.probe == step.judged));
    let assertion_error =
        step.assertion.as_ref().and_then(|_| judged.iter().find_map(|command| command.ran.interruption()));
    let check = step.assertion.as_ref().map(|assertion| match &assertion_error {
        Some(error) => assertion.conclude(vec![format!("could not run: {}: {}", error.code, error.message)]),
        None => assertion.judge(&Observed {
            text: &joined(judged.iter().copied()),
            exit_code: exit_code(judged.iter().copied()),
            incomplete: judged.iter().find_map(|command| command.gap.as_deref()),
            is_stopped,
        }),
    });
    let masked = check.is_some() && judged.iter().any(|command| command.ran.output.contains(MASK));
    let passed = check.as_ref().is_some_and(|check| check.verdict == Verdict::Pass);
    let asserts_exit = step.expect.as_ref().is_some_and(|expect| expect.exit_code.is_some());
    let overlooked_exit = exit_code(judged.iter().copied()).filter(|&code| code != 0 && passed && !asserts_exit);
    for CommandResult { ran, .. } in &mut commands {
        if ran.output.len() > kept_bytes {
            let rest = ran.output.split_off(ran.output.floor_char_boundary(kept_bytes));
            ran.omitted_chars += rest.chars().count() as u64;
            ran.truncated = true;
        }
        ran.output.shrink_to_fit();
        ran.command = cut(&ran.command, COMMAND_CHARS);
    }
    StepResult {
        id: step.id.clone(),
        title: step.title.clone(),
        kind: step.kind,
        source: cut(&step.source, COMMAND_CHARS),
        output: joined(&commands),
        exit_code: exit_code(&commands),
        truncated: commands.iter().any(|command| command.ran.truncated),
        duration_ms: commands.iter().fold(0, |sum, command| command.ran.duration_ms.saturating_add(sum)),
        error: commands.iter().find_map(|command| command.ran.interruption()),
        assertion_error,
        probes: step.probes.clone(),
        commands,
        check,
        masked,
        overlooked_exit,
    }
}

fn joined<'a>(commands: impl IntoIterator<Item = &'a CommandResult>) -> String {
    let mut text = String::new();
    for command in commands {
        if !text.is_empty() && !text.ends_with('\n') {
            text.push('\n');
        }
        text.push_str(&command.ran.output);
    }
    text
}

/// The last non-zero code, or `None` if any command has none.
fn exit_code<'a>(commands: impl IntoIterator<Item = &'a CommandResult>) -> Option<i32> {
    commands
        .into_iter()
        .try_fold(0, |last, command| command.ran.exit_code.map(|code| if code == 0 { last } else { code }))
}
