//! A harness's program, started by Castellan and ended with it.

use std::collections::VecDeque;
use std::process::Stdio;
use std::time::Duration;

use castellan_system::{descriptors, program};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::process::{Child, ChildStdout, Command};
use tokio::sync::mpsc;
use tokio::time::timeout;
use tokio_util::task::AbortOnDropHandle;

use crate::HarnessError;
use crate::adapter::{AdapterContext, Result};

const MAX_UNWRITTEN: usize = 256;
/// How much of the end of its standard error is kept, to explain why it exited.
const STDERR_TAIL_BYTES: usize = 4096;
const COMPLAINT_LINES: usize = 3;
const EXIT_GRACE: Duration = Duration::from_secs(2);

pub(super) struct Process {
    child: Child,
    program: String,
    complaints: AbortOnDropHandle<String>,
    _writer: AbortOnDropHandle<()>,
}

/// A program's standard input, which closes when this is dropped. A write is never left half done by its caller.
#[derive(Clone)]
pub(super) struct Input(mpsc::Sender<Vec<u8>>);

impl Input {
    pub fn write(&self, bytes: Vec<u8>) -> Result<()> {
        self.0.try_send(bytes).map_err(|_| HarnessError::Unavailable("it does not read its input".to_owned()))
    }

    pub fn write_line(&self, value: &serde_json::Value) -> Result<()> {
        self.write(format!("{value}\n").into_bytes())
    }
}

pub(super) fn command(argv: &[String], context: &AdapterContext) -> Command {
    let mut command = program::in_background(argv.first().map_or("", String::as_str));
    command.args(argv.iter().skip(1)).env_clear().envs(context.environment.0.iter().cloned());
    command
}

impl Process {
    pub fn start(mut command: Command) -> Result<(Self, Input, ChildStdout)> {
        let program = command.as_std().get_program().to_string_lossy().into_owned();
        let failed = |why: String| HarnessError::Unavailable(format!("`{program}` cannot be started: {why}"));
        if let Some(directory) = command.as_std().get_current_dir().filter(|directory| !directory.is_dir()) {
            return Err(failed(format!("there is no directory {}", directory.display())));
        }
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true);
        let mut child = descriptors::spawn(&mut command).map_err(|error| failed(error.to_string()))?;
        let (Some(mut stdin), Some(stdout), Some(stderr)) =
            (child.stdin.take(), child.stdout.take(), child.stderr.take())
        else {
            return Err(failed("it has no pipes".to_owned()));
        };
        let (input, mut unwritten) = mpsc::channel::<Vec<u8>>(MAX_UNWRITTEN);
        let _writer = AbortOnDropHandle::new(tokio::spawn(async move {
            while let Some(bytes) = unwritten.recv().await
                && stdin.write_all(&bytes).await.is_ok()
            {}
        }));
        let complaints = AbortOnDropHandle::new(tokio::spawn(tail(stderr, STDERR_TAIL_BYTES)));
        Ok((Self { child, program, complaints, _writer }, Input(input), stdout))
    }

    /// For a program whose output has ended: whether it succeeded, and its end in words.
    pub async fn exit(mut self) -> (bool, String) {
        let status = timeout(EXIT_GRACE, self.child.wait()).await.ok().and_then(std::io::Result::ok);
        let complaints =
            timeout(EXIT_GRACE, &mut self.complaints).await.ok().and_then(|text| text.ok()).unwrap_or_default();
        let lines: Vec<&str> = complaints.lines().filter(|line| !line.trim().is_empty()).collect();
        let last: String =
            lines.iter().skip(lines.len().saturating_sub(COMPLAINT_LINES)).flat_map(|line| ["\n", line]).collect();
        let how = status.map_or("closed its output".to_owned(), |status| format!("ended with {status}"));
        (status.is_some_and(|status| status.success()), format!("`{}` {how}{last}", self.program))
    }
}

#[cfg(unix)]
impl Drop for Process {
    /// Launchers from npm and PyPI start the real program as their child, so the whole group is told.
    fn drop(&mut self) {
        use rustix::process::{Pid, Signal, kill_process_group};
        if let Some(group) = self.child.id().and_then(|id| Pid::from_raw(id.try_into().ok()?)) {
            let _ = kill_process_group(group, Signal::TERM);
        }
    }
}

/// Reads to the end, and keeps the whole lines among the last `limit` bytes: half a secret would not be masked.
pub(super) async fn tail(mut source: impl AsyncRead + Unpin, limit: usize) -> String {
    let (mut kept, mut buffer, mut cut) = (VecDeque::new(), vec![0; 8192], false);
    while let Ok(count @ 1..) = source.read(&mut buffer).await {
        kept.extend(&buffer[..count]);
        cut |= kept.drain(..kept.len().saturating_sub(limit)).len() > 0;
    }
    let text = String::from_utf8_lossy(kept.make_contiguous());
    if cut { text.split_once('\n').map_or("", |(_, rest)| rest).to_owned() } else { text.into_owned() }
}
