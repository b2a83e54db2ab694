//! The routes of the record: entries, their output, statistics and downloads.

use std::io::{self, BufWriter, Write};

use axum::Json;
use axum::body::Body;
use axum::response::{IntoResponse, Response};
use castellan_audit::OutputState;
use castellan_audit::history::{Found, Reader};
use futures::{StreamExt, stream};
use serde::{Deserialize, Serialize};
use tokio::sync::mpsc;

use super::ConsoleState;
use super::audit::unreadable;
use super::error::{ApiError, Asked, Problem};
use super::export::download;
use super::wire::{EntryPage, OutputLines};
use crate::history::export::Format;
use crate::history::{Question, cast};

const DEFAULT_ENTRIES: usize = 50;
const MAX_ENTRIES: usize = 500;
const LISTED_STEPS: usize = 8;
const MAX_CONVERSATIONS: usize = 200;
const DEFAULT_LINES: usize = 200;
const MAX_LINES: usize = 5_000;
const MAX_LINES_BYTES: usize = 1 << 20;
const CHUNK_BYTES: usize = 64 << 10;

type Routed = Result<Response, ApiError>;

/// Runs `answer` on another thread, with what `question` finds.
async fn ask<T: Send + 'static>(
    console: &ConsoleState,
    question: &Question,
    answer: impl FnOnce(&mut Reader<'_>, &Found<'_>) -> io::Result<T> + Send + 'static,
) -> Result<T, ApiError> {
    let zone = console.config().time_zone.clone();
    let query = question.query(&zone).map_err(|error| Problem::InvalidArgument.because(error))?;
    let reading = console.server.records().read(move |snapshot, cancelled| {
        let mut reader = snapshot.reader();
        let found = reader.find(&query, &zone, cancelled)?;
        (query.id.is_none() || !found.is_empty()).then(|| answer(&mut reader, &found)).transpose()
    });
    reading.await.map_err(|error| unreadable(console, &error))?.ok_or_else(no_entry)
}

fn no_entry() -> ApiError {
    Problem::NotFound.because("the record has no such entry")
}

fn json(value: impl Serialize) -> io::Result<Response> {
    Ok(Json(value).into_response())
}

#[derive(Deserialize)]
pub struct Paging {
    limit: Option<usize>,
    skip: Option<usize>,
}

pub async fn list(console: ConsoleState, Asked(question): Asked<Question>, Asked(paging): Asked<Paging>) -> Routed {
    let (audit_enabled, recording_enabled) = (console.config().enable_audit, console.config().recording.enabled);
    ask(&console, &question, move |reader, found| {
        let (limit, mut entries) = (paging.limit.unwrap_or(DEFAULT_ENTRIES).min(MAX_ENTRIES), Vec::new());
        for index in (0..found.len()).rev().skip(paging.skip.unwrap_or(0)).take(limit) {
            let mut entry = reader.entry(found, index)?;
            entry.keep_steps(LISTED_STEPS);
            entries.push(entry);
        }
        let files_left_out = found.files_left_out();
        json(EntryPage { total: found.len(), entries, files_left_out, audit_enabled, recording_enabled })
    })
    .await
}

#[derive(Deserialize)]
pub struct Which {
    id: String,
    #[serde(default)]
    step: usize,
    from: Option<usize>,
    lines: Option<usize>,
}

impl Which {
    fn question(&self) -> Result<Question, ApiError> {
        let id = Some(self.id.clone()).filter(|id| !id.trim().is_empty()).ok_or_else(no_entry)?;
        Ok(Question { id: Some(id), ..Question::default() })
    }
}

pub async fn entry(console: ConsoleState, Asked(which): Asked<Which>) -> Routed {
    ask(&console, &which.question()?, |reader, found| json(reader.entry(found, found.len() - 1)?)).await
}

pub async fn output(console: ConsoleState, Asked(which): Asked<Which>) -> Routed {
    ask(&console, &which.question()?, move |reader, found| {
        let transcript = match reader.output(found, found.len() - 1, which.step)? {
            Ok(transcript) => transcript,
            Err(state) => return json(OutputLines { state, total: 0, from: 0, lines: Vec::new() }),
        };
        let (total, wanted) = (transcript.lines().count(), which.lines.unwrap_or(DEFAULT_LINES).min(MAX_LINES));
        let mut from = which.from.unwrap_or(total.saturating_sub(wanted)).min(total);
        let mut lines: Vec<&str> = transcript.lines().skip(from).take(wanted).collect();
        let mut bytes = 0;
        let mut fits = |line: &&&str| {
            bytes += line.len();
            bytes <= MAX_LINES_BYTES
        };
        if which.from.is_some() {
            lines.truncate(lines.iter().take_while(&mut fits).count());
        } else {
            from += lines.drain(..lines.len() - lines.iter().rev().take_while(&mut fits).count()).count();
        }
        let lines = lines.into_iter().map(|line| line.trim_end_matches('\n').to_owned()).collect();
        json(OutputLines { state: OutputState::Kept, total, from, lines })
    })
    .await
}

pub async fn text(console: ConsoleState, Asked(which): Asked<Which>) -> Routed {
    let read =
        ask(&console, &which.question()?, move |reader, found| reader.output(found, found.len() - 1, which.step))
            .await?;
    let transcript = read.map_err(|state| Problem::NotFound.because(state))?;
    Ok(download("output", ("txt", "text/plain; charset=utf-8"), transcript.text.into()))
}

pub async fn statistics(console: ConsoleState, Asked(question): Asked<Question>) -> Routed {
    ask(&console, &question, |_, found| json(found.statistics())).await
}

pub async fn conversations(console: ConsoleState) -> Routed {
    ask(&console, &Question::default(), |_, found| json(found.conversations(MAX_CONVERSATIONS))).await
}

#[derive(Deserialize)]
pub struct As {
    #[serde(default)]
    format: Format,
}

pub async fn export(
    console: ConsoleState,
    Asked(question): Asked<Question>,
    Asked(As { format }): Asked<As>,
) -> Routed {
    let body = streamed(console, question, move |out, reader, found| format.write(out, reader, found, 0..found.len()));
    Ok(download("history", format.file_type(), body.await?))
}

pub async fn cast(console: ConsoleState, Asked(question): Asked<Question>) -> Routed {
    let write = |out: &mut Chunks, reader: &mut Reader<'_>, found: &Found<'_>| match found.is_empty() {
        true => Ok(()),
        false => cast::write(out, reader, found),
    };
    let body = streamed(console, question, write).await?;
    Ok(download("replay", ("cast", cast::MEDIA_TYPE), body))
}

type Chunks = BufWriter<ChunkSender>;

/// Waits for the reader, and fails once that has gone.
struct ChunkSender(mpsc::Sender<Result<Vec<u8>, ApiError>>);

impl Write for ChunkSender {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.blocking_send(Ok(bytes.to_vec())).map_err(|_| io::ErrorKind::BrokenPipe)?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// A failure before the first chunk is the answer. A later one breaks the download, so that no file silently lacks entries.
async fn streamed(
    console: ConsoleState,
    question: Question,
    write: impl FnOnce(&mut Chunks, &mut Reader<'_>, &Found<'_>) -> io::Result<()> + Send + 'static,
) -> Result<Body, ApiError> {
    let (sender, mut chunks) = mpsc::channel(2);
    let mut out = BufWriter::with_capacity(CHUNK_BYTES, ChunkSender(sender.clone()));
    console.clone().spawn(async move {
        let writing =
            ask(&console, &question, move |reader, found| write(&mut out, reader, found).and_then(|()| out.flush()));
        tokio::select! {
            written = writing => if let Err(error) = written {
                let _ = sender.send(Err(error)).await;
            },
            () = sender.closed() => {}
        }
    });
    let first = chunks.recv().await.transpose()?;
    let rest = stream::poll_fn(move |context| chunks.poll_recv(context));
    Ok(Body::from_stream(
        stream::iter(first.map(Ok)).chain(rest).map(|chunk| chunk.map_err(|error| io::Error::other(error.message))),
    ))
}
