//! Commands in a verified shell.

use std::time::{Duration, Instant};

use castellan_policy::OwnLine;
use castellan_system::clock;
use castellan_terminal::koko::Menu;
use castellan_terminal::shell::{
    Delivery, Effect, Framer, InputError, Outcome, RunLimits, StopCause, change_directory,
};
use secrecy::{ExposeSecret, SecretString};
use tokio::sync::OwnedSemaphorePermit;

use super::capture::Capture;
use super::messages::{Run, RunError, Typed};
use super::state::{Phase, Running, State};
use crate::address::Reply;
use crate::job_view::InputLine;
use crate::mirror::ShellEvent;

/// How often text that may yet be drawn over is looked at again, and so how late an unfinished row can be seen.
const SETTLE_EVERY: Duration = Duration::from_millis(250);
/// After this machine has slept so long, the link may have died unnoticed.
const SUSPEND: Duration = Duration::from_secs(5);

impl State {
    pub(super) fn run(&mut self, run: Run, now: Instant) {
        let Run { typed, limits, output, accepted, started, finished, sudo_prompts } = run;
        if finished.is_closed() {
            return;
        }
        match self.begin_typing(&typed, &output, limits, now) {
            Ok(()) => {
                let _ = accepted.send(());
                let started = Some(started);
                self.running =
                    Some(Running { output, started, finished, sudo_prompts, input_ended: None, settle_at: None });
            }
            Err(error) => {
                let _ = finished.send(Err(error));
            }
        }
    }

    fn begin_typing(
        &mut self,
        typed: &Typed,
        output: &Capture,
        limits: RunLimits,
        now: Instant,
    ) -> Result<(), RunError> {
        let Phase::Shell { framer, host } = &mut self.phase else { return Err(RunError::NotReady) };
        let (text, shown) = match typed {
            _ if !framer.is_idle() => return Err(RunError::NotReady),
            Typed::Command(cleared) if cleared.covers(host, framer.cwd()) => match cleared.described() {
                Some(line) => (fitted(line, framer), Some(format!("# {}", cleared.command()))),
                None => (cleared.command().to_owned(), None),
            },
            Typed::Command(_) => return Err(RunError::WrongPlace),
            Typed::ReturnTo(directory) => (change_directory(directory), None),
        };
        if clock::since(self.last_heard.1) > now.duration_since(self.last_heard.0) + SUSPEND {
            framer.doubt();
        }
        output.set_charsets(framer.charset(), framer.host_charset());
        framer.run(&text, output.streams(), limits, now).map_err(RunError::Untypeable)?;
        self.show(ShellEvent::Input { text: self.redactor.redact(shown.as_deref().unwrap_or(&text)).into_owned() });
        Ok(())
    }

    pub(super) fn stop(&mut self, cause: StopCause, now: Instant) {
        if let (Phase::Shell { framer, .. }, Some(_)) = (&mut self.phase, &self.running) {
            framer.stop(cause, now);
        }
    }

    pub(super) fn give_password(&mut self, password: &SecretString, now: Instant) {
        if let Phase::Shell { framer, .. } = &mut self.phase {
            framer.give_password(password.expose_secret(), now);
        }
    }

    pub(super) fn type_input(&mut self, InputLine { text, reply }: InputLine, now: Instant) {
        let answer = match (&mut self.phase, &mut self.running, text) {
            (Phase::Shell { framer, .. }, Some(running), Some(text)) => match framer.type_input(&text, now) {
                Ok(()) => return running.input_ended = Some(reply),
                refused => refused,
            },
            (Phase::Shell { framer, .. }, Some(_), None) => framer.check_takes_input(),
            _ => Err(InputError::NotRunning),
        };
        let _ = reply.send(answer);
    }

    pub(super) fn leave(&mut self, reply: Reply<()>, now: Instant) {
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
                Effect::Output(bytes) => self.record(|capture| capture.push_output(&bytes)),
                Effect::Errors(bytes) => self.record(|capture| capture.errors().push(&bytes).to_owned()),
                Effect::PasswordWanted { whose } => {
                    if let Some(running) = &self.running {
                        let _ = running.sudo_prompts.send(whose);
                    }
                }
                Effect::InputEnded(result) => {
                    if let Some(reply) = self.running.as_mut().and_then(|running| running.input_ended.take()) {
                        let _ = reply.send(result);
                    }
                }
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
            running.output.timeline.mark();
            self.show(ShellEvent::Output { text });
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
        // A channel that a token has opened has no menu to return to.
        let Some(kind) = self.menu_kind else { return self.close() };
        self.size_for_menu();
        self.phase = Phase::Menu { menu: Box::new(Menu::resumed(kind)), entering: None };
        self.publish_readiness();
        if let Some(reply) = self.leaving.take() {
            let _ = reply.send(());
        }
    }
}

/// The line in a form that this shell takes whole.
fn fitted(line: &OwnLine, framer: &Framer) -> String {
    let encode = |text: &str| framer.host_charset().encoding().encode(text).0.into_owned();
    if framer.takes_only_ascii() {
        line.in_ascii(encode).typed(framer.max_line_bytes())
    } else {
        line.typed(framer.max_line_bytes())
    }
}
