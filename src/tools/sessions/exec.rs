//! `session_exec`, and a command's result in execkit's fields.

use std::time::Duration;

use castellan_actors::{Code, Command, Conversation, Failure, Plan, PlanKind, ShellChoice, Step, StepResult, Task};
use castellan_policy::checkpoints::{Checkpoint, Occasion, Problem};
use castellan_terminal::output::Budget;
use castellan_terminal::shell::Delivery;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::{checkpoints, reply};
use crate::tools::commands::{CommandView, compile_for_plan, fit_outputs};
use crate::tools::reply::{error_json, into_fields, present_fields};
use crate::tools::schema::ANY_LENGTH;
use crate::tools::{Context, Reply, echo};

const DEFAULT_TIMEOUT_SECONDS: u64 = 120;
const MAX_TIMEOUT_SECONDS: u64 = 3600;
/// As `timeout` gives it.
const TIMED_OUT: i32 = 124;

#[derive(Deserialize, JsonSchema)]
pub struct Arguments {
    session_id: String,
    #[schemars(length(max = ANY_LENGTH))]
    command: String,
    /// Default 120, at most 3600
    timeout_secs: Option<u64>,
    budget: Option<Budget>,
}

pub async fn exec(context: &Context, arguments: Arguments) -> Result<Reply, Failure> {
    let Arguments { session_id, command, timeout_secs, budget } = arguments;
    let conversation = &context.conversation;
    let shell = conversation.named_shell(session_id.trim())?;
    let seconds = timeout_secs.unwrap_or(DEFAULT_TIMEOUT_SECONDS).clamp(1, MAX_TIMEOUT_SECONDS);
    let budget = compile_for_plan(context, budget).await?.or_else(|| shell.options.budget.clone());
    let command = Command::new(command, Duration::from_secs(seconds), budget);
    let snapshot = checkpoints::automatic(context, &shell);
    let snapshot = snapshot.map(|line| Step::Prelude(Box::new(line), checkpoints::TIME_LIMIT));
    let steps = [Step::Run(command)].into_iter().chain(snapshot).collect();
    let plan = Plan::new(PlanKind::Single, vec![Task { shell: ShellChoice::Named(shell.id().to_owned()), steps }]);
    let (result, snapshot) = conversation.run_with_prelude(&context.call, plan).await?;
    let checkpoint = snapshot.as_ref().and_then(|taken| checkpoints::remember(&shell, taken, Occasion::BeforeCommand));

    if let CommandView { delivery: delivery @ Delivery::NotSent, failure: Some(failure), .. } =
        CommandView::new(conversation, &result, None)
    {
        let failure = match snapshot.filter(|_| failure.code == Code::BackupFailed) {
            Some(snapshot) => checkpoints::automatic_failed(context, &snapshot),
            None => failure,
        };
        return Err(failure.fact("delivery", delivery.as_str()));
    }
    let taken = snapshot.filter(|snapshot| snapshot.ending.failure().is_none());
    let taken = taken.map(|_| checkpoint.as_ref().map(Checkpoint::id).ok_or(Problem::Damaged));
    Ok(fit_outputs(context, 1, |max_chars| answer(conversation, &result, taken.as_ref(), seconds, max_chars)))
}

/// `checkpoint` is the id of the one that was taken before the command.
fn answer(
    conversation: &Conversation,
    result: &StepResult,
    checkpoint: Option<&Result<&str, Problem>>,
    seconds: u64,
    max_chars: Option<usize>,
) -> Reply {
    let mut view = CommandView::new(conversation, result, max_chars);
    if let Some(Err(problem)) = checkpoint {
        view.notes.push(format!("the checkpoint before this command cannot be restored: {problem}"));
    }
    if result.job.place().is_some_and(|place| !place.is_direct()) {
        view.notes.push("through a bastion, standard error is merged into stdout".to_owned());
    }
    let timed_out = view.failure.as_ref().is_some_and(|failure| failure.code == Code::CommandTimeout);
    let mut facts = fields(&view, result.job.command(), timed_out.then_some(seconds));
    if let Some(Ok(id)) = checkpoint {
        facts.insert("checkpoint_id".to_owned(), (*id).into());
    }
    if result.ending.is_none() {
        facts.extend([("running".to_owned(), true.into()), ("hint".to_owned(), view.message.as_str().into())]);
    }
    // To execkit's clients a non-zero exit and a timeout are results, not errors.
    let error = view.failure.as_ref().filter(|failure| !timed_out && failure.code != Code::CommandExitNonzero);
    if let Some(error) = error {
        facts.extend(error_json(conversation, error));
        facts.insert("delivery".to_owned(), view.delivery.as_str().into());
    }
    Reply { is_error: error.is_some(), ..reply(facts.into(), view.failure.is_none()) }
}

fn fields(view: &CommandView, command: &str, timed_out_after: Option<u64>) -> Map<String, Value> {
    let mut stderr = view.errors.as_ref().map(|errors| errors.text.clone()).unwrap_or_default();
    if let Some(seconds) = timed_out_after {
        stderr.extend((!stderr.is_empty() && !stderr.ends_with('\n')).then_some('\n'));
        stderr += &format!("castellan: stopped after {seconds} s; for longer work raise timeout_secs\n");
    }
    let mut fields = into_fields(json!({
        "command": echo::command(command), "stdout": view.excerpt.text, "stderr": stderr,
        "exit_code": timed_out_after.map(|_| TIMED_OUT).or(view.exit_code), "duration_ms": view.duration_ms,
        "cwd": view.cwd, "truncated": view.is_cut(), "timed_out": timed_out_after.is_some(),
    }));
    let (budget, notes) = (view.budget(), Some(&view.notes).filter(|notes| !notes.is_empty()));
    let hint = (view.is_cut() && budget.is_none()).then_some("the output was cut; a budget chooses what is kept");
    fields.extend(present_fields(json!({"budget": budget, "hint": hint, "jobId": view.job_id, "notes": notes})));
    fields
}
