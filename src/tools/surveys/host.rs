//! Runs one script in one host's shell.

use std::time::Duration;

use castellan_actors::output::OutputLog;
use castellan_actors::{Code, Ending, Failure, Job, JobState, OpenHost, StepResult, millis};
use castellan_facts::{Ran, Script, Step};
use castellan_system::blocking::{self, Cancelled};
use jiff::Timestamp;

use super::vetting::Surveyor;
use crate::tools::commands::failure_of;
use crate::tools::reply::error_info;

const PROBE_TIMEOUT: Duration = Duration::from_secs(15);
const MAX_TIMEOUT: Duration = Duration::from_secs(600);
/// Of one line's output. Twice the `ss` table of a host with 20,000 connections.
const MAX_OUTPUT_BYTES: usize = 4 << 20;
const READ_CHARS: usize = 64 << 10;

/// A way to run READ commands on one host.
pub trait LineRunner: Send {
    /// Runs one line through the gate. A refusal or a timeout is a result like any other, with its ending.
    fn run(&mut self, line: &str, timeout: Duration) -> impl Future<Output = StepResult> + Send;

    /// Whether the survey was stopped, so that nothing more is to be run.
    fn is_given_up(&self) -> bool;
}

impl LineRunner for OpenHost {
    async fn run(&mut self, line: &str, timeout: Duration) -> StepResult {
        self.read(line, timeout).await
    }

    fn is_given_up(&self) -> bool {
        self.given_up().is_some()
    }
}

impl Surveyor {
    /// Runs one host's `script` to its end. Long work on an output ends early once `survey` no longer runs.
    pub async fn visit<S: Script>(&self, mut script: S, host: &mut impl LineRunner, survey: &Job) -> S::Output {
        let command_timeout = self.context.config().command_timeout;
        let mut total_bytes = 0;
        while !host.is_given_up()
            && let Some(Step { command, timeout }) = script.next()
        {
            let written = self.written(&command);
            let default = if written.is_some() { command_timeout } else { command_timeout.min(PROBE_TIMEOUT) };
            let timeout = timeout.unwrap_or(default).clamp(Duration::from_secs(1), MAX_TIMEOUT);
            let sent = Timestamp::now().as_millisecond();
            let result = host.run(written.unwrap_or(&command), timeout).await;
            let span_ms = Some((sent, Timestamp::now().as_millisecond()));
            let ran = Ran { span_ms, ..self.ran(command, &result).await };
            let survey = survey.clone();
            // A probe that waits for a later round reads its earlier output again.
            total_bytes += ran.output.len();
            script = self
                .compute::<S, _>(total_bytes, move |cancelled| {
                    script.record(ran, &|| cancelled.is_set() || survey.state() != JobState::Running);
                    script
                })
                .await;
            if shell_is_out_of_reach(&result) {
                break;
            }
        }
        self.compute::<S, _>(total_bytes, |_| script.finish()).await
    }

    /// Runs a script's `work` on so many `bytes` of output.
    async fn compute<S: Script, T: Send + 'static>(
        &self,
        bytes: usize,
        work: impl FnOnce(&Cancelled) -> T + Send + 'static,
    ) -> T {
        if S::ONLY_PARSES && bytes < blocking::LARGE_BYTES {
            return work(&Cancelled::default());
        }
        let _core = self.cores.acquire().await;
        blocking::run(work).await
    }

    async fn ran(&self, command: String, result: &StepResult) -> Ran {
        let mut failure = result.ending.as_ref().and_then(failure_of);
        let mut ran = Ran { command, ..Ran::default() };
        if let Some(Ending::Command(report)) = &result.ending {
            ran.exit_code = report.exit_code();
            ran.duration_ms = millis(report.duration);
        }
        match whole_output(result.job.log()).await {
            Ok((output, omitted_chars)) => ran = Ran { output, truncated: omitted_chars > 0, omitted_chars, ..ran },
            Err(error) => failure = Some(Failure::new(Code::Failed, format!("its output could not be read: {error}"))),
        }
        Ran { error: failure.map(|failure| error_info(&self.context.conversation, &failure)), ..ran }
    }
}

/// The shell was lost and the host could not be entered again, so each further step would only wait and fail.
fn shell_is_out_of_reach(result: &StepResult) -> bool {
    matches!(&result.ending, Some(Ending::Refused(failure))
        if !matches!(failure.code, Code::CommandBlocked | Code::CommandNotTypeable | Code::ApprovalRequired))
}

/// The output, and how many of its characters are missing.
pub async fn whole_output(log: &OutputLog) -> std::io::Result<(String, u64)> {
    let (mut output, mut since, mut dropped) = (String::new(), 0, 0);
    loop {
        let chunk = log.read(since, READ_CHARS).await?;
        output.push_str(&chunk.text);
        since = chunk.next;
        dropped += chunk.dropped;
        if !chunk.more {
            return Ok((output, dropped));
        }
        if output.len() >= MAX_OUTPUT_BYTES {
            // Half a row could parse as a different whole one.
            output.truncate(output.rfind('\n').map_or(output.len(), |end| end + 1));
            let omitted = log.stats().chars.saturating_sub(output.chars().count() as u64);
            return Ok((output, omitted));
        }
    }
}
