//! This machine, read without a shell and off the runtime's thread.

use std::fs;
use std::io::{self, Read};
use std::process::Stdio;
use std::time::Duration;

use castellan_actors::{Code, Failure};
use castellan_facts::diag::Files;
use castellan_system::descriptors;
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::sync::{Semaphore, oneshot};

use super::{Finished, NOT_FOUND, too_large};
use crate::tools::crashed;
use crate::tools::diag::text::Text;

/// The socket table of a host with 400,000 connections.
const MAX_FILE_BYTES: u64 = 64 << 20;
const MAX_STDOUT_BYTES: usize = 1_000_000;
const MAX_STDERR_BYTES: usize = 20_000;
const ENVIRONMENT: [(&str, &str); 6] = [
    ("PATH", "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"),
    ("LC_ALL", "C.UTF-8"),
    ("LANG", "C.UTF-8"),
    ("SYSTEMD_PAGER", ""),
    ("SYSTEMD_COLORS", "0"),
    ("SYSTEMD_URLIFY", "0"),
];

/// Limits the threads of [`off_thread`], including those that are stuck.
static THREADS: Semaphore = Semaphore::const_new(256);

/// Gives up on `work` after `limit`. A call into a dead network mount may never return, so it gets a thread of its
/// own rather than one of the pool that also writes the audit.
pub async fn off_thread<T: Send + 'static>(
    what: &str,
    limit: Duration,
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<T, Failure> {
    let finished = async {
        let permit = THREADS.acquire().await.map_err(|_| crashed())?;
        let (sender, result) = oneshot::channel();
        let spawned = std::thread::Builder::new().name("diag".to_owned()).spawn(move || {
            let _ = sender.send(work());
            drop(permit);
        });
        spawned.map_err(|error| Failure::new(Code::Failed, format!("no thread could be started: {error}")))?;
        result.await.map_err(|_| crashed())
    };
    tokio::time::timeout(limit, finished).await.unwrap_or_else(|_| Err(late(what, limit)))
}

fn late(what: &str, limit: Duration) -> Failure {
    Failure::new(Code::CommandTimeout, format!("{what} took longer than {}", humantime::format_duration(limit)))
}

/// Blocks.
pub fn files(patterns: &[String]) -> Result<Files, Failure> {
    let mut files = Files::default();
    for path in patterns.iter().flat_map(|pattern| expand(pattern)) {
        let mut bytes = Vec::new();
        match fs::File::open(&path).and_then(|file| file.take(MAX_FILE_BYTES).read_to_end(&mut bytes)) {
            Ok(read) if read as u64 == MAX_FILE_BYTES => return Err(too_large(&path)),
            Ok(_) => files.0.insert(path, String::from_utf8_lossy(&bytes).into_owned()),
            Err(_) => continue,
        };
    }
    Ok(files)
}

/// Blocks.
pub fn expand(pattern: &str) -> Vec<String> {
    let Some((before, rest)) = pattern.split_once('*') else { return vec![pattern.to_owned()] };
    let directory = before.trim_end_matches("[0-9]");
    let names =
        fs::read_dir(directory).into_iter().flatten().flatten().flat_map(|entry| entry.file_name().into_string());
    let fits = |name: &String| directory == before || name.starts_with(|c: char| c.is_ascii_digit());
    names.filter(fits).map(|name| format!("{directory}{name}{rest}")).collect()
}

pub async fn run(program: &str, arguments: &[&str], limit: Duration) -> Result<Finished, Failure> {
    let mut command = tokio::process::Command::new(program);
    command.args(arguments).env_clear().envs(ENVIRONMENT).current_dir("/").kill_on_drop(true);
    command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let finished = async {
        let mut child = descriptors::spawn(&mut command)?;
        let (stdout, stderr) = (child.stdout.take(), child.stderr.take());
        let ((content, unread_bytes), (stderr, _), status) =
            tokio::try_join!(last_lines(stdout, MAX_STDOUT_BYTES), last_lines(stderr, MAX_STDERR_BYTES), child.wait())?;
        io::Result::Ok(Finished {
            code: status.code(),
            stdout: Text { content, has_masks: false },
            unread_bytes,
            stderr,
        })
    };
    match tokio::time::timeout(limit, finished).await.map_err(|_| late(program, limit))? {
        Err(error) if error.kind() == io::ErrorKind::NotFound => {
            Ok(Finished { code: Some(NOT_FOUND), ..Finished::default() })
        }
        result => result.map_err(|error| Failure::new(Code::Failed, format!("{program} could not be run: {error}"))),
    }
}

/// Keeps the end, where a journal's newest lines are, and counts the bytes before it.
async fn last_lines(stream: Option<impl AsyncRead + Unpin>, limit: usize) -> io::Result<(String, usize)> {
    let Some(mut stream) = stream else { return Ok((String::new(), 0)) };
    let (mut bytes, mut dropped) = (Vec::new(), 0);
    while (&mut stream).take(limit as u64).read_to_end(&mut bytes).await? > 0 {
        dropped += bytes.drain(..bytes.len().saturating_sub(limit)).len();
    }
    let text = String::from_utf8_lossy(&bytes);
    let kept = if dropped > 0 { without_cut_line(&text) } else { &text };
    Ok((kept.to_owned(), dropped + text.len() - kept.len()))
}

/// Text that starts in the middle of a line loses that line, unless it is the only one.
pub fn without_cut_line(text: &str) -> &str {
    text.split_once('\n').map(|(_, rest)| rest).filter(|rest| !rest.is_empty()).unwrap_or(text)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn work_that_never_returns_is_given_up_and_the_next_runs() {
        let (release, held) = std::sync::mpsc::channel::<()>();
        let failure = off_thread("waiting", Duration::from_millis(1), move || held.recv()).await.unwrap_err();
        assert_eq!((failure.code, failure.message.as_str()), (Code::CommandTimeout, "waiting took longer than 1ms"));
        assert_eq!(off_thread("adding", Duration::MAX, || 1 + 1).await, Ok(2));
        drop(release);
    }

    #[tokio::test]
    async fn long_output_keeps_its_last_whole_lines() {
        assert_eq!(last_lines(Some(&b"one\ntwo\nthree\nfour\n"[..]), 13).await.unwrap(), ("three\nfour\n".into(), 8));
        assert_eq!(last_lines(Some(&b"one\ntwo\n"[..]), 8).await.unwrap(), ("one\ntwo\n".into(), 0));
    }
}
