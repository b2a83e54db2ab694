//! `batch`: its arguments and its report.

use std::fmt::Write;
use std::time::Instant;

use castellan_actors::{
    Code, Command, Conversation, Failure, Plan, PlanKind, ShellChoice, StartIn, Step, Task, TaskResult, millis,
};
use castellan_policy::Target;
use castellan_system::blocking;
use castellan_terminal::output::Budget;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::commands::{CommandView, command_timeout, compile_for_plan, fit_outputs};
use super::reply::{error_json, fields_of, nested_error};
use super::schema::{ANY_LENGTH, HostArguments};
use super::{Context, Reply, echo};

const MAX_TASKS: usize = 1_000;
const MAX_COMMANDS: usize = 10_000;

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Arguments {
    tasks: Vec<TaskArguments>,
    /// Go in order, and run nothing after a failure
    stop_on_error: Option<bool>,
    budget: Option<Budget>,
}

#[derive(Deserialize, JsonSchema)]
struct TaskArguments {
    #[serde(flatten)]
    host: HostArguments,
    #[schemars(inner(length(max = ANY_LENGTH)))]
    commands: Vec<String>,
    /// Seconds for each command
    timeout: Option<f64>,
}

pub async fn batch(context: Context, arguments: Arguments) -> Result<Reply, Failure> {
    let (conversation, began) = (&context.conversation, Instant::now());
    let results = conversation.run(&context.call, plan(&context, arguments).await?).await;
    let (commands, duration_ms) = (results.iter().map(|task| task.steps.len()).sum(), millis(began.elapsed()));
    let rendering = blocking::run(move |_| {
        let reply = fit_outputs(&context, commands, |max_chars| answer(&context, &results, duration_ms, max_chars));
        (context, reply)
    });
    let (context, reply) = rendering.await;
    Ok(context.within_limits(reply, "batch", "results").await)
}

fn answer(context: &Context, results: &[TaskResult], duration_ms: u64, max_chars: Option<usize>) -> Reply {
    let (conversation, mut report) = (&context.conversation, BatchText { max_chars, ..BatchText::default() });
    let rows: Vec<Value> = results.iter().map(|task| report.add_task(conversation, task)).collect();
    // What was left out is no error of its own.
    let (not_run, failures): (Vec<_>, Vec<_>) =
        report.failures.iter().map(|(code, _)| *code).partition(|code| *code == Code::NotRun);
    let errors = failures.len();
    let mut message = format!("batch completed: {} target(s), {errors} error(s), {duration_ms} ms", results.len());
    if !not_run.is_empty() {
        let _ = write!(message, "; what is marked {} was left out", Code::NotRun.as_str());
    }
    let unfinished = results.iter().flat_map(|task| &task.steps).filter(|result| result.ending.is_none());
    let running: Vec<&str> = unfinished.filter_map(|result| result.job.id()).collect();
    if !running.is_empty() {
        let _ = write!(message, "; still running, so do not repeat: {}", running.join(", "));
    }
    // Non-zero exits alone are not a failure of the tool.
    let worst = failures.iter().find(|code| **code != Code::CommandExitNonzero).or(failures.first());
    let head = match worst {
        None => Reply::ok(message),
        Some(&code) => Reply::failed(conversation, &Failure::new(code, message)),
    };
    // The bastion is named if it was on the way to any of them.
    let nearest =
        results.iter().map(|task| task.target.as_str()).min_by_key(|target| Target::parse(target).is_direct());
    // The hosts' own sections may not all fit.
    let alerts = if context.cap.is_some() { report.failed_hosts() } else { String::new() };
    head.state_lines(conversation, conversation.status().state.as_str(), nearest)
        .field("targets", results.len())
        .field("errors", errors)
        .field("runningJobIds", running)
        .field("durationMs", duration_ms)
        .field("results", rows)
        .section(&alerts)
        .output(&report.text)
}

async fn plan(context: &Context, Arguments { tasks, stop_on_error, budget }: Arguments) -> Result<Plan, Failure> {
    let invalid = |message: String| Failure::new(Code::InvalidBatch, message);
    if tasks.is_empty() {
        return Err(invalid("a batch needs at least one task".to_owned()));
    }
    if tasks.len() > MAX_TASKS || tasks.iter().map(|task| task.commands.len()).sum::<usize>() > MAX_COMMANDS {
        return Err(invalid(format!("a batch takes at most {MAX_TASKS} tasks and {MAX_COMMANDS} commands")));
    }
    let budget = compile_for_plan(context, budget).await?;
    let planned = tasks.into_iter().enumerate().map(|(index, task)| {
        let timeout = command_timeout(context.config(), task.timeout);
        let commands = task.commands.into_iter().filter(|text| !text.trim().is_empty());
        let steps: Vec<Step> = commands.map(|text| Step::Run(Command::new(text, timeout, budget.clone()))).collect();
        match task.host.target.trim() {
            "" => Err(invalid(format!("tasks[{index}] has no target"))),
            _ if steps.is_empty() => Err(invalid(format!("tasks[{index}] has no commands"))),
            _ => Ok(Task { shell: ShellChoice::Own(task.host.destination(), StartIn::ConversationDirectory), steps }),
        }
    });
    let (concurrency, stop_on_error) = (context.config().batch_concurrency, stop_on_error.unwrap_or_default());
    Ok(Plan::new(PlanKind::Batch { concurrency, stop_on_error }, planned.collect::<Result<_, _>>()?))
}

#[derive(Default)]
struct BatchText {
    text: String,
    /// Each with its target.
    failures: Vec<(Code, String)>,
    /// Of each command's output.
    max_chars: Option<usize>,
}

impl BatchText {
    /// One line for each kind of failure.
    fn failed_hosts(&self) -> String {
        let lines = Code::ALL.iter().filter_map(|&code| {
            let mut targets: Vec<&str> =
                self.failures.iter().filter(|(other, _)| *other == code).map(|(_, target)| target.as_str()).collect();
            targets.dedup();
            (!targets.is_empty()).then(|| format!("!! {} on {}: {}", code.as_str(), targets.len(), targets.join(", ")))
        });
        lines.collect::<Vec<_>>().join("\n")
    }

    fn add_task(&mut self, conversation: &Conversation, task: &TaskResult) -> Value {
        let hostname = task.steps.iter().find_map(|result| result.job.place()).map(|place| place.host.hostname);
        let _ = writeln!(
            self.text,
            "target={} hostname={} commands={}",
            task.target,
            hostname.as_deref().unwrap_or("?"),
            task.steps.len()
        );
        let error = self.add_failure(conversation, &task.target, task.failure.as_ref());
        let commands = task.steps.iter().map(|result| {
            let (view, command) =
                (CommandView::new(conversation, result, self.max_chars), echo::command(result.job.command()));
            let exit_code = view.exit_code.map_or("?".to_owned(), |code| code.to_string());
            let _ = writeln!(self.text, "$ {command}");
            let _ = write!(
                self.text,
                "exitCode={exit_code} status={} state={} durationMs={}",
                view.status, view.execution_state, view.duration_ms
            );
            self.text.extend(view.exit_code.is_none().then(|| format!(" delivery={}", view.delivery.as_str())));
            self.text.push('\n');
            let error = self.add_failure(conversation, &task.target, view.failure.as_ref());
            self.text.extend(result.ending.is_none().then(|| format!("note: {}\n", view.message)));
            self.text.extend(view.notes.iter().map(|note| format!("note: {note}\n")));
            if !view.excerpt.text.is_empty() {
                let _ = writeln!(
                    self.text,
                    "--- output ---\n{}",
                    view.excerpt.text.strip_suffix('\n').unwrap_or(&view.excerpt.text)
                );
            }
            self.text.extend(view.errors_section().lines().map(|line| format!("{line}\n")));
            let row = json!({"command": command, "ok": view.failure.is_none(), "error": error, "notes": view.notes});
            Value::from_iter(fields_of(row).into_iter().chain(view.fields()))
        });
        json!({"target": task.target, "hostname": hostname, "error": error, "commands": commands.collect::<Value>()})
    }

    fn add_failure(&mut self, conversation: &Conversation, target: &str, failure: Option<&Failure>) -> Value {
        let Some(failure) = failure else { return Value::Null };
        self.failures.push((failure.code, target.to_owned()));
        let error = error_json(conversation, failure);
        if failure.code != Code::CommandExitNonzero {
            let _ = writeln!(self.text, "error={}", nested_error(&error));
        }
        error.into()
    }
}
