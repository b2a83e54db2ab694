//! `job_read`: a job's output from a cursor, its end, or a search of all of it.

use std::fmt::Write;
use std::time::Duration;

use castellan_actors::output::{OutputLog, SEARCH_GRACE};
use castellan_actors::{Call, Code, Ending, Failure, Job, JobState, StepResult, millis};
use castellan_system::blocking;
use castellan_terminal::output::{Budget, BudgetReport, CompiledBudget, MAX_READ_CHARS};
use futures::FutureExt;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::commands::{CommandView, both_streams, budget_reports, compile, errors_section, output_flags, output_notes};
use super::fit::{SizeCap, escaped_size};
use super::jobs::ending_notes;
use super::reply::present_fields;
use super::{Context, Reply, echo};

const DEFAULT_READ_CHARS: usize = 8_000;
/// For a read's labels and counts.
const READ_HEADING_BYTES: usize = 500;
/// Reserved for output, so that every read makes progress.
const MIN_READ_BYTES: usize = 1_000;

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Arguments {
    job_id: String,
    /// Character offset; repeatable
    since_seq: Option<u64>,
    stderr_since_seq: Option<u64>,
    /// The last 262144 characters
    full: Option<bool>,
    /// Default 8000
    #[schemars(range(min = 200, max = MAX_READ_CHARS))]
    max_chars: Option<usize>,
    /// Seconds to wait for new output or the end
    #[schemars(range(max = 45))]
    wait: Option<u64>,
    budget: Option<Budget>,
}

/// Which stretch of a job's logs is wanted. Without an offset, it begins where the last read ended.
pub(super) struct Reading {
    pub since: Option<u64>,
    pub errors_since: Option<u64>,
    pub full: bool,
    pub max_chars: usize,
}

/// One read of a job's log.
pub(super) struct Window {
    mode: &'static str,
    pub text: String,
    pub next: u64,
    pub dropped: u64,
    pub partial: bool,
    pub budget: Option<BudgetReport>,
}

impl Window {
    /// The next read begins with what does not fit.
    fn keep_start(&mut self, cap: SizeCap) {
        let rest = self.text.split_off(cap.start_of(&self.text).len());
        self.next -= rest.chars().count() as u64;
        self.partial |= !rest.is_empty();
    }

    fn keep_end(&mut self, cap: SizeCap) {
        let start = self.text.len() - cap.end_of(&self.text).len();
        self.dropped += self.text.drain(..start).count() as u64;
    }
}

pub async fn read(context: Context, mut arguments: Arguments) -> Result<Reply, Failure> {
    let conversation = &context.conversation;
    let budget = match arguments.budget.take() {
        Some(budget) => blocking::run(|_| compile(Some(budget))).await?,
        None => None,
    };
    let job = conversation.jobs().get(&arguments.job_id)?;
    if let Some(wait @ 1..) = arguments.wait {
        let since =
            (arguments.since_seq.unwrap_or(job.cursor()), arguments.stderr_since_seq.unwrap_or(job.error_cursor()));
        let news = context.call.bounded(job.output_after(since.0, since.1).map(Ok));
        let _ = tokio::time::timeout(Duration::from_secs(wait), news).await;
    }
    // Taken before the read, so that a finished state means that nothing follows this output.
    let (state, exit_code, mut notes) = (job.state(), job.exit_code(), ending_notes(conversation, &job));
    let ending = job.ending().filter(|ending| matches!(ending, Ending::Command(_) | Ending::Refused(_)));
    let command = echo::command(job.command());
    let cap = context.cap.map(|cap| {
        let said: usize = notes.iter().map(String::as_str).chain([&*command, job.target()]).map(escaped_size).sum();
        cap.less((READ_HEADING_BYTES + said).min(cap.less(MIN_READ_BYTES).bytes()))
    });
    let reading = Reading {
        since: arguments.since_seq,
        errors_since: arguments.stderr_since_seq,
        full: arguments.full == Some(true),
        max_chars: arguments.max_chars.unwrap_or(DEFAULT_READ_CHARS),
    };
    let (window, errors) = windows(&context.call, &job, &reading, budget, cap).await?;
    let stats = both_streams(&job);
    notes.extend(output_notes(&stats));
    notes.extend(window.budget.as_ref().and_then(BudgetReport::note));

    let elapsed = millis(job.elapsed());
    let mut text = format!(
        "jobId={} state={} target={} elapsedMs={elapsed} bytes={}",
        arguments.job_id,
        state.as_str(),
        job.target(),
        stats.bytes
    );
    text.extend((stats.first_kept > 0).then_some(" (buffer truncated)"));
    text.extend(exit_code.map(|code| format!(" exitCode={code}")));
    let _ = write!(text, "\n$ {command}\nnextSeq={} mode={}", window.next, window.mode);
    text.extend(window.partial.then_some(" partial=true (more is buffered)"));
    text.extend((window.dropped > 0).then(|| format!(" droppedChars={} (not in this read)", window.dropped)));
    text.extend(
        window
            .budget
            .as_ref()
            .map(|report| format!(" linesKept={} linesTotal={}", report.lines_kept, report.lines_total)),
    );
    let held = if window.budget.is_none() { job.log().held_at(window.next) } else { String::new() };
    let shown = match (window.text.is_empty() && held.is_empty(), state) {
        (false, _) => &window.text,
        (true, JobState::Waiting | JobState::Running | JobState::Stopping) => "(no output yet)",
        (true, _) => "(no further output)",
    };
    let _ = write!(text, "\n--- output ({}) ---\n{shown}{held}", window.mode);
    if let Some(errors) = errors.as_ref().filter(|errors| !errors.text.is_empty()) {
        let _ = write!(text, "\n{}", errors_section(&errors.text));
        notes.extend(errors.partial.then(|| format!("more stderr is buffered, from stderrSinceSeq={}", errors.next)));
        notes.extend(
            (errors.dropped > 0).then(|| format!("{} characters of stderr are not in this read", errors.dropped)),
        );
    }
    text.extend(notes.iter().map(|note| format!("\nnote: {note}")));

    let errors = errors.as_ref();
    let error_report = errors.and_then(|errors| errors.budget.as_ref());
    let ended =
        ending.is_some().then(|| CommandView::new(conversation, &StepResult { job: job.clone(), ending }, None));
    let fields = present_fields(json!({
        "ok": true, "jobId": arguments.job_id, "state": state.as_str(), "target": job.target(), "command": command,
        "elapsedMs": elapsed, "bytes": stats.bytes, "totalChars": stats.chars, "totalLines": stats.lines, "mode": window.mode,
        "output": window.text, "nextSeq": window.next, "partial": window.partial || errors.is_some_and(|errors| errors.partial),
        "droppedChars": window.dropped, "notes": notes, "exitCode": exit_code,
        "budget": window.budget.map(|report| budget_reports(&report, error_report)),
        "stderr": errors.map(|errors| &errors.text), "stderrNextSeq": errors.map(|errors| errors.next),
        "stderrDroppedChars": errors.map(|errors| errors.dropped), "pending": Some(held).filter(|held| !held.is_empty()),
    }));
    let verdict =
        present_fields(ended.map(|view| json!({"commandStatus": view.status, "delivery": view.delivery})).into());
    Ok(Reply::new(text, fields.chain(output_flags(&stats)).chain(verdict).collect()))
}

/// The output, and standard error if that is kept apart. A search leaves the reader's place in both alone.
pub(super) async fn windows(
    call: &Call,
    job: &Job,
    read: &Reading,
    budget: Option<CompiledBudget>,
    cap: Option<SizeCap>,
) -> Result<(Window, Option<Window>), Failure> {
    let unreadable = |error| Failure::new(Code::Failed, format!("the job's output could not be read: {error}"));
    let errors = match job.errors() {
        Some(log) => {
            let (place, half) = ((read.errors_since, job.error_cursor()), cap.map(|cap| cap.part(2)));
            Some(window(call, log, place, read, budget.clone(), half).await.map_err(unreadable)?)
        }
        None => None,
    };
    let rest = cap.map(|cap| cap.less(errors.as_ref().map_or(0, |errors| escaped_size(&errors.text))));
    let output =
        window(call, job.log(), (read.since, job.cursor()), read, budget.clone(), rest).await.map_err(unreadable)?;
    if budget.is_none() {
        job.advance_cursor(output.next);
        job.advance_error_cursor(errors.as_ref().map_or(0, |errors| errors.next));
    }
    Ok((output, errors))
}

async fn window(
    call: &Call,
    log: &OutputLog,
    (since, cursor): (Option<u64>, u64),
    &Reading { full, max_chars, .. }: &Reading,
    budget: Option<CompiledBudget>,
    cap: Option<SizeCap>,
) -> std::io::Result<Window> {
    if let Some(budget) = budget {
        let (since, end) = (since.unwrap_or(0), log.stats().chars);
        let give_up = futures::future::join(call.must_answer(), tokio::time::sleep(SEARCH_GRACE));
        let found = log.search(since, budget, give_up).await?;
        let excerpt = match cap {
            Some(cap) => cap.shrink(|max_chars| found.excerpt_within(max_chars), |excerpt| &excerpt.text),
            None => found.excerpt_within(usize::MAX),
        };
        let (next, dropped, partial) = (found.next, found.dropped, found.next < end);
        let budget = excerpt.budget.map(|report| BudgetReport { next_seq: partial.then_some(next), ..report });
        return Ok(Window { mode: "budget", text: excerpt.text, next, dropped, partial, budget });
    }
    let (mode, since, max_chars) = match full {
        true => ("full", log.stats().chars.saturating_sub(MAX_READ_CHARS as u64), MAX_READ_CHARS),
        false => ("cursor", since.unwrap_or(cursor), max_chars),
    };
    let chunk = log.read(since, max_chars).await?;
    let dropped = chunk.dropped + if full { since } else { 0 };
    let mut window = Window { mode, text: chunk.text, next: chunk.next, dropped, partial: chunk.more, budget: None };
    match cap {
        Some(cap) if full => window.keep_end(cap),
        Some(cap) => window.keep_start(cap),
        None => {}
    }
    Ok(window)
}
