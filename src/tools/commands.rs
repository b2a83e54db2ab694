//! `exec` and `run`, and the form in which any command's result is given.

use std::num::NonZeroU64;
use std::time::Duration;

use castellan_actors::output::{OutputLog, OutputStats};
use castellan_actors::{
    Code, Command, Conversation, Ending, Failure, Job, Plan, ShellChoice, Step, StepResult, millis,
};
use castellan_policy::consent::visible;
use castellan_terminal::output::{Budget, BudgetReport, CompiledBudget, Excerpt};
use castellan_terminal::shell::Delivery;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::reply::{Reply, into_fields, present_fields};
use super::schema::{ANY_LENGTH, HostArguments};
use super::{Context, echo, invalid_arguments};
use crate::config::Config;

const MAX_TIMEOUT_SECONDS: f64 = 600.0;
/// The least that is worth showing of one command: its verdict, a short excerpt, and the job that holds the rest.
const MIN_COMMAND_BYTES: usize = 400;

#[derive(Deserialize, JsonSchema)]
struct CommandArguments {
    #[schemars(length(max = ANY_LENGTH))]
    command: String,
    /// Seconds, 1 to 600
    timeout: Option<f64>,
    budget: Option<Budget>,
}

#[derive(Deserialize, JsonSchema)]
pub struct ExecArguments {
    #[serde(flatten)]
    command: CommandArguments,
    /// Refuse unless this is the current target
    target: Option<String>,
}

pub async fn exec(context: Context, ExecArguments { command, target }: ExecArguments) -> Result<Reply, Failure> {
    let expected = target.map(|target| target.trim().to_owned());
    execute(context, ShellChoice::Current { expected }, command).await
}

#[derive(Deserialize, JsonSchema)]
pub struct RunArguments {
    #[serde(flatten)]
    host: HostArguments,
    #[serde(flatten)]
    command: CommandArguments,
}

pub async fn run(context: Context, RunArguments { host, command }: RunArguments) -> Result<Reply, Failure> {
    execute(context, ShellChoice::SwitchTo(host.destination()), command).await
}

async fn execute(context: Context, shell: ShellChoice, arguments: CommandArguments) -> Result<Reply, Failure> {
    let CommandArguments { command, timeout, budget } = arguments;
    let budget = compile_for_plan(&context, budget).await?;
    let command = Command::new(command, command_timeout(context.config(), timeout), budget);
    let result = context.conversation.run_step(&context.call, Plan::single(shell, Step::Run(command))).await?;
    Ok(command_reply(&context, &result))
}

pub(super) fn command_reply(context: &Context, result: &StepResult) -> Reply {
    let conversation = &context.conversation;
    fit_outputs(context, 1, |max_chars| CommandView::new(conversation, result, max_chars).reply(conversation))
}

/// A reply about so many `commands`. For a client with a limit, their outputs are shortened alike until it fits:
/// `render` gets the most characters that it may show of each.
pub(super) fn fit_outputs(context: &Context, commands: usize, render: impl Fn(Option<usize>) -> Reply) -> Reply {
    match context.cap.filter(|cap| cap.part(commands).bytes() >= MIN_COMMAND_BYTES) {
        Some(cap) => cap.shrink(|max_chars| render(Some(max_chars)), |reply| &reply.text),
        None => render(None),
    }
}

pub(super) fn command_timeout(config: &Config, seconds: Option<f64>) -> Duration {
    let seconds = seconds.filter(|seconds| seconds.is_finite()).unwrap_or(config.command_timeout.as_secs_f64());
    Duration::from_secs_f64(seconds.clamp(1.0, MAX_TIMEOUT_SECONDS))
}

/// A pattern with many large classes takes seconds to compile.
pub(super) async fn compile_for_plan(
    context: &Context,
    budget: Option<Budget>,
) -> Result<Option<CompiledBudget>, Failure> {
    match budget {
        Some(Budget { grep: Some(_), .. }) => context.conversation.before_plan(&context.call, || compile(budget)).await,
        _ => compile(budget),
    }
}

pub(super) fn compile(budget: Option<Budget>) -> Result<Option<CompiledBudget>, Failure> {
    budget.map(|budget| budget.compile()).transpose().map_err(|error| invalid_arguments(&format!("`budget`: {error}")))
}

/// All that is said of one command.
pub(super) struct CommandView {
    pub failure: Option<Failure>,
    pub message: String,
    pub target: Option<String>,
    pub hostname: Option<String>,
    pub cwd: Option<String>,
    pub exit_code: Option<i32>,
    pub status: &'static str,
    pub execution_state: &'static str,
    pub delivery: Delivery,
    pub duration_ms: u64,
    pub job_id: Option<String>,
    pub notes: Vec<String>,
    pub excerpt: Excerpt,
    /// Standard error, where it is kept apart.
    pub errors: Option<Excerpt>,
    judge_note: Option<String>,
    stats: OutputStats,
    /// The text must say what otherwise only the structure does.
    is_text_alone: bool,
}

impl CommandView {
    /// With `max_chars`, each stream is cut to that, and the command becomes a job if this leaves anything out.
    pub fn new(conversation: &Conversation, result: &StepResult, max_chars: Option<usize>) -> Self {
        let (job, place) = (&result.job, result.job.place());
        let shown = |log: &OutputLog| log.excerpt_within(max_chars.unwrap_or(usize::MAX));
        let (excerpt, errors) = (shown(job.log()), job.errors().map(shown));
        if max_chars.is_some() && errors.iter().chain([&excerpt]).any(|excerpt| excerpt.truncated) {
            conversation.jobs().keep(job);
        }
        let job_id = job.id().filter(|id| conversation.jobs().get(id).is_ok()).map(str::to_owned);
        let mut view = Self {
            failure: None,
            message: "the command completed".to_owned(),
            target: Some(job.target().to_owned()).filter(|target| !target.is_empty()),
            hostname: place.as_ref().map(|place| place.host.hostname.clone()),
            cwd: place.map(|place| place.cwd),
            exit_code: None,
            status: "UNKNOWN",
            execution_state: "ERROR",
            delivery: Delivery::NotSent,
            duration_ms: millis(job.elapsed()),
            job_id,
            notes: Vec::new(),
            excerpt,
            errors,
            judge_note: None,
            stats: both_streams(job),
            is_text_alone: max_chars.is_some(),
        };
        match &result.ending {
            Some(Ending::Command(report)) => {
                view.failure = report.failure();
                view.exit_code = report.exit_code();
                view.status = report.command_status();
                view.execution_state = report.execution_state();
                view.delivery = report.outcome.delivery;
                view.duration_ms = millis(report.duration);
                view.cwd = Some(report.outcome.cwd.clone()).filter(|cwd| !cwd.is_empty()).or(view.cwd);
                view.notes = report.notes().iter().map(|note| shown_note(conversation, note)).collect();
                view.judge_note.clone_from(&report.judge_note);
            }
            Some(Ending::Refused(failure)) => view.failure = Some(failure.clone()),
            _ => {
                view.status = "RUNNING";
                view.execution_state = "RUNNING";
                view.delivery = if job.has_started() { Delivery::Ran } else { Delivery::Unknown };
                let id = view.job_id.as_deref().unwrap_or_default();
                view.message =
                    format!("still running as job {id}. Do not repeat it: follow it with jumpserver_job_read");
            }
        }
        view.cwd = view.cwd.map(|cwd| conversation.settings().redactor.redact(&cwd).into_owned());
        view.notes.extend(output_notes(&view.stats));
        view.notes.extend(view.excerpt.budget.as_ref().and_then(BudgetReport::note));
        if let (true, Some(id)) = (view.is_cut(), &view.job_id) {
            view.notes.push(format!("output was cut; read or search all of it with jumpserver_job_read, jobId={id}"));
        }
        view
    }

    pub fn is_cut(&self) -> bool {
        self.excerpt.truncated || self.errors.as_ref().is_some_and(|errors| errors.truncated)
    }

    /// What the budget did to each stream, if there was one.
    pub fn budget(&self) -> Option<Value> {
        let errors = self.errors.as_ref().and_then(|errors| errors.budget.as_ref());
        Some(budget_reports(self.excerpt.budget.as_ref()?, errors))
    }

    /// Follows the output in a text.
    pub fn errors_section(&self) -> String {
        errors_section(self.errors.as_ref().map_or("", |errors| &errors.text))
    }

    pub fn fields(&self) -> Map<String, Value> {
        let mut fields = into_fields(json!({
            "exitCode": self.exit_code, "commandStatus": self.status, "executionState": self.execution_state,
            "completed": self.exit_code.is_some(), "delivery": self.delivery, "durationMs": self.duration_ms,
            "cwd": self.cwd, "output": self.excerpt.text, "truncated": self.is_cut(),
        }));
        let cut_output = Some(&self.excerpt).filter(|output| output.truncated || output.budget.is_some());
        let cut_errors = self.errors.as_ref().filter(|errors| errors.truncated);
        fields.extend(present_fields(json!({
            "totalChars": cut_output.map(|output| output.total_chars),
            "totalLines": cut_output.map(|output| output.total_lines),
            "omittedChars": cut_output.map(|output| output.omitted_chars),
            "stderr": self.errors.as_ref().map(|errors| &errors.text),
            "stderrTotalChars": cut_errors.map(|errors| errors.total_chars),
            "stderrTotalLines": cut_errors.map(|errors| errors.total_lines),
            "stderrOmittedChars": cut_errors.map(|errors| errors.omitted_chars),
            "budget": self.budget(), "jobId": self.job_id, "riskJudge": self.judge_note,
        })));
        fields.extend(output_flags(&self.stats));
        fields
    }

    pub fn reply(&self, conversation: &Conversation) -> Reply {
        let mut reply = match &self.failure {
            Some(failure) => Reply::failed(conversation, failure),
            None => Reply::ok(self.message.as_str()),
        };
        if let Some(note) = &self.judge_note {
            reply = reply.text_line("riskJudge", note);
        }
        reply = reply
            .state_lines(conversation, conversation.status().state.as_str(), self.target.as_deref())
            .line("target", self.target.as_deref())
            .line("hostname", self.hostname.as_deref())
            .line("exitCode", self.exit_code);
        if let Some(cwd) = self.cwd.as_deref().filter(|_| self.is_text_alone) {
            reply = reply.text_line("cwd", visible(cwd));
        }
        if self.exit_code.is_none() {
            reply = reply.text_line("delivery", self.delivery.as_str());
        }
        if let Some(id) = &self.job_id {
            reply = reply.text_line("jobId", id);
        }
        if let Some(budget) = &self.excerpt.budget {
            reply = reply.text_line(
                "budget",
                format_args!("{} kept {} of {} lines", budget.mode, budget.lines_kept, budget.lines_total),
            );
        }
        reply.extend(self.fields()).notes(&self.notes).output(&self.excerpt.text).section(&self.errors_section())
    }
}

/// Why a command did not run to its end. A non-zero exit is not a failure here.
pub(super) fn failure_of(ending: &Ending) -> Option<Failure> {
    ending.failure().filter(|failure| failure.code != Code::CommandExitNonzero)
}

/// A shell's notice about a background job quotes its command.
pub(super) fn shown_note(conversation: &Conversation, note: &str) -> String {
    echo::message(&conversation.settings().redactor.redact(note)).into_owned()
}

pub(super) fn errors_section(errors: &str) -> String {
    if errors.is_empty() { String::new() } else { format!("--- stderr ---\n{errors}") }
}

pub(super) fn budget_reports(output: &BudgetReport, errors: Option<&BudgetReport>) -> Value {
    present_fields(json!({"stdout": output, "stderr": errors})).collect()
}

/// The output's totals, with what was masked, replaced or dropped in standard error added.
pub(super) fn both_streams(job: &Job) -> OutputStats {
    let (mut stats, errors) = (job.log().stats(), job.errors().map(OutputLog::stats).unwrap_or_default());
    stats.masked += errors.masked;
    stats.flags.invalid_bytes += errors.flags.invalid_bytes;
    stats.flags.control_bytes += errors.flags.control_bytes;
    stats.flags.overwritten_chars += errors.flags.overwritten_chars;
    stats.flags.binary |= errors.flags.binary;
    stats
}

/// Counts of whatever was changed on the way, each present only if it is not zero.
pub(super) fn output_flags(stats: &OutputStats) -> impl Iterator<Item = (String, Value)> {
    let (flags, count) = (stats.flags, NonZeroU64::new);
    present_fields(json!({
        "masked": count(stats.masked), "invalidBytes": count(flags.invalid_bytes), "controlBytes": count(flags.control_bytes),
        "overwrittenChars": count(flags.overwritten_chars), "binary": flags.binary.then_some(true),
    }))
}

pub(super) fn output_notes(stats: &OutputStats) -> impl Iterator<Item = String> {
    let (masked, flags) = (stats.masked, stats.flags);
    [
        (masked > 0).then(|| format!("{masked} secret(s) masked")),
        flags.binary.then(|| "the output is binary; use base64 or xxd to see it exactly".to_owned()),
        (flags.invalid_bytes > 0).then(|| {
            let (charset, other) = (flags.charset, if flags.charset.is_utf8() { "GBK" } else { "UTF-8" });
            format!(
                "{} byte(s) were not valid {charset} and were replaced; for {other}, pipe through iconv -f {other} -t {charset}",
                flags.invalid_bytes
            )
        }),
        (flags.overwritten_chars > 0).then(|| {
            format!(
                "{} character(s) were drawn over and are left out: a progress bar, or a CR in the data, as from Windows line ends; `| cat -v` shows them",
                flags.overwritten_chars
            )
        }),
        (flags.control_bytes > 0).then(|| format!("{} control byte(s) dropped", flags.control_bytes)),
    ]
    .into_iter()
    .flatten()
}
