//! Commands in a verified shell.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use castellan_policy::gate::Cleared;
use castellan_terminal::Charset;
use castellan_terminal::koko::{MENU_COLUMNS, MENU_ROWS, Menu};
use castellan_terminal::shell::{Delivery, Effect, Outcome, Request, StopCause, Streams, Untypeable, change_directory};
use castellan_transport::TerminalSize;
use ractor::RpcReplyPort;
use tokio::sync::{OwnedSemaphorePermit, oneshot};

use super::{Phase, State};
use crate::mirror::Happening;
use crate::output::OutputWriter;

/// How often text that may yet be drawn over is looked at again, and so how late an unfinished row can be seen.
const SETTLE_EVERY: Duration = Duration::from_millis(250);

/// All that a PtyOwner will type at a caller's request.
pub(crate) enum Typed {
    Command(Arc<Cleared>),
    /// Takes a restarted shell back to where its predecessor was.
    ReturnTo(String),
}

pub(crate) struct Run {
    pub serial: u64,
    pub typed: Typed,
    pub request: Request,
    pub output: Capture,
    /// Fired before the first key. If it is dropped instead, nothing was typed.
    pub accepted: oneshot::Sender<()>,
    pub started: oneshot::Sender<()>,
    pub finished: oneshot::Sender<RunResult>,
}

pub(crate) type RunResult = Result<Outcome, RunError>;

/// A command's writers. They outlive any one PtyOwner, since a command that was never sent may go to another.
#[derive(Clone)]
pub(crate) struct Capture {
    output: Arc<Mutex<OutputWriter>>,
    errors: Option<(Streams, Arc<Mutex<OutputWriter>>)>,
}

impl Capture {
    pub fn new(writer: OutputWriter) -> Self {
        Self { output: Arc::new(Mutex::new(writer)), errors: None }
    }

    pub fn keep_errors_apart(&mut self, streams: Streams, writer: OutputWriter) {
        self.errors = Some((streams, Arc::new(Mutex::new(writer))));
    }

    fn streams(&self) -> Streams {
        self.errors.as_ref().map_or(Streams::Merged, |(streams, _)| *streams)
    }

    fn output(&self) -> MutexGuard<'_, OutputWriter> {
        self.output.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn errors(&self) -> MutexGuard<'_, OutputWriter> {
        let writer = self.errors.as_ref().map_or(&self.output, |(_, writer)| writer);
        writer.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn set_charset(&self, charset: Charset) {
        self.output().set_charset(charset);
        self.errors().set_charset(charset);
    }

    fn is_holding(&self) -> bool {
        let output = self.output().is_holding();
        output || self.errors().is_holding()
    }

    fn settle(&self) -> String {
        let output = self.output().settle().to_owned();
        if self.errors.is_some() { output + self.errors().settle() } else { output }
    }

    /// Ends both logs, the output last, and gives the text that had been held back.
    pub fn finish(&self) -> String {
        let errors = self.errors().finish().to_owned();
        self.output().finish().to_owned() + &errors
    }
}

pub(crate) enum RunError {
    /// The shell has just ended, or is busy.
    NotReady,
    /// The clearance is for another host, account or directory.
    WrongPlace,
    Untypeable(Untypeable),
}

pub(super) struct Running {
    serial: u64,
    output: Capture,
    started: Option<oneshot::Sender<()>>,
    finished: oneshot::Sender<RunResult>,
    pub settle_at: Option<Instant>,
}

impl State {
    pub(super) fn run(&mut self, run: Run, now: Instant) {
        let Run { serial, typed, request, output, accepted, started, finished } = run;
        if finished.is_closed() {
            return;
        }
        match self.begin_typing(&typed, &output, request, now) {
            Ok(()) => {
                let _ = accepted.send(());
                self.running = Some(Running { serial, output, started: Some(started), finished, settle_at: None });
            }
            Err(error) => drop(finished.send(Err(error))),
        }
    }

    fn begin_typing(
        &mut self,
        typed: &Typed,
        output: &Capture,
        request: Request,
        now: Instant,
    ) -> Result<(), RunError> {
        let Phase::Shell { framer, host } = &mut self.phase else { return Err(RunError::NotReady) };
        let text = match typed {
            _ if !framer.is_idle() => return Err(RunError::NotReady),
            Typed::Command(cleared) if cleared.covers(host, framer.cwd()) => cleared.command().to_owned(),
            Typed::Command(_) => return Err(RunError::WrongPlace),
            Typed::ReturnTo(directory) => change_directory(directory),
        };
        output.set_charset(framer.charset());
        framer.run_with(&text, output.streams(), request, now).map_err(RunError::Untypeable)?;
        self.show(Happening::Input { text: self.redactor.redact(&text).into_owned() });
        Ok(())
    }

    pub(super) fn stop(&mut self, serial: u64, cause: StopCause, now: Instant) {
        if let (Phase::Shell { framer, .. }, Some(running)) = (&mut self.phase, &self.running)
            && running.serial == serial
        {
            framer.stop(cause, now);
        }
    }

    pub(super) fn leave(&mut self, reply: RpcReplyPort<()>, now: Instant) {
        self.leaving = Some(reply);
        match &mut self.phase {
            Phase::Shell { framer, .. } if framer.is_idle() => framer.leave(now),
            _ => self.close(),
        }
    }

    pub(super) fn carry_out_shell_effects(&mut self, now: Instant) {
        let mut finished = None;
        while let Phase::Shell { framer, .. } = &mut self.phase
            && let Some(effect) = framer.next_effect()
        {
            match effect {
                Effect::Send(bytes) => self.input.send(bytes),
                Effect::Nudge => self.nudge(),
                Effect::Started => {
                    if let Some(started) = self.running.as_mut().and_then(|running| running.started.take()) {
                        let _ = started.send(());
                    }
                }
                Effect::Output(bytes) => self.record(|capture| capture.output().push(&bytes).to_owned()),
                Effect::Errors(bytes) => self.record(|capture| capture.errors().push(&bytes).to_owned()),
                Effect::Finished(outcome) => finished = Some(outcome),
                Effect::Gone { at_menu: true } => self.return_to_menu(),
                Effect::Gone { at_menu: false } => self.close(),
            }
        }
        if let Some(outcome) = finished {
            self.finish(outcome);
        }
        if let Some(running) = self.running.as_mut().filter(|running| running.settle_at.is_none()) {
            running.settle_at = running.output.is_holding().then(|| now + SETTLE_EVERY);
        }
    }

    /// The next read waits for `permit`, which is kept for as long as the command's logs are behind.
    pub(super) fn admit_next_read(&self, permit: OwnedSemaphorePermit) {
        let Some(Running { output: capture, .. }) = &self.running else { return };
        let backlog = capture.output().backlog();
        if let Some(backlog) = backlog.or_else(|| capture.errors().backlog()) {
            tokio::spawn(async move {
                backlog.await;
                drop(permit);
            });
        }
    }

    pub(super) fn settle_output(&mut self, now: Instant) {
        if self.running.as_mut().is_some_and(|running| running.settle_at.take_if(|at| *at <= now).is_some()) {
            self.record(Capture::settle);
        }
    }

    fn record(&mut self, write: impl FnOnce(&Capture) -> String) {
        let Some(running) = &self.running else { return };
        let text = write(&running.output);
        if !text.is_empty() {
            self.show(Happening::Output { text });
        }
    }

    fn finish(&mut self, outcome: Outcome) {
        if outcome.delivery != Delivery::NotSent {
            self.record(Capture::finish);
        }
        let Some(running) = self.running.take() else { return };
        self.publish_readiness();
        let _ = running.finished.send(Ok(outcome));
    }

    fn return_to_menu(&mut self) {
        self.input.resize(TerminalSize { columns: MENU_COLUMNS, rows: MENU_ROWS });
        self.phase = Phase::Menu { menu: Box::new(Menu::resumed()), entering: None };
        self.publish_readiness();
        if let Some(reply) = self.leaving.take() {
            let _ = reply.send(());
        }
    }
}
