//! What stands between the client's keys and the asset: the audit, the command rules and their questions.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use tokio::time::Instant;

use super::gbk::Conversion;
use super::parser::{PIECE, Parser};
use super::texts::{Texts, warning};
use crate::state::{Shared, Ticket};
use crate::{Asset, AuditEntry, CutOff, Entry, Flavour, RuleAction};

/// KoKo pauses this long between text and a CR in the same write. The lab goes on as soon as the echo is whole.
const ECHO_PATIENCE: Duration = Duration::from_millis(100);
/// Ctrl+E, Ctrl+U, CR: wipes the line and gets a new prompt.
const WIPE_LINE: Bytes = Bytes::from_static(b"\x05\x15\r");

/// A command whose Enter is held back.
struct Held {
    command: String,
    enter: Bytes,
}

enum Phase {
    Passing,
    AwaitingEcho { rest: Bytes, until: Instant },
    AskingReview(Held),
    AskingWarn(Held),
    InReview { held: Held, ticket: Ticket, since: Instant, seconds: u64 },
}

pub(super) struct Filter {
    shared: Arc<Shared>,
    texts: Texts,
    entry: Entry,
    echo_delay: Duration,
    parser: Parser,
    phase: Phase,
    conversion: Option<Conversion>,
    pub to_client: VecDeque<Bytes>,
    /// Each with the time at which a slow link delivers it.
    pub to_asset: VecDeque<(Instant, Bytes)>,
}

impl Filter {
    pub fn new(shared: Arc<Shared>, texts: Texts, entry: Entry, asset: &Asset) -> Self {
        Self {
            parser: Parser::new(texts.flavour, shared.settings.command_source),
            shared,
            texts,
            entry,
            echo_delay: asset.echo_delay,
            phase: Phase::Passing,
            conversion: asset.converted_to_gbk.then(Conversion::new),
            to_client: VecDeque::new(),
            to_asset: VecDeque::new(),
        }
    }

    pub fn say(&mut self, bytes: impl Into<Bytes>) {
        self.to_client.push_back(bytes.into());
    }

    fn forward(&mut self, bytes: Bytes) {
        let bytes = self.conversion.as_mut().map_or(bytes.clone(), |conversion| conversion.keys(&bytes));
        self.to_asset.push_back((Instant::now() + self.echo_delay, bytes));
    }

    pub fn wants_keys(&self) -> bool {
        !matches!(self.phase, Phase::AwaitingEcho { .. })
    }

    pub fn on_output(&mut self, output: Bytes) {
        let output = self.conversion.as_mut().map_or(output.clone(), |conversion| conversion.output(&output));
        let additions: Vec<_> = output.chunks(PIECE).filter_map(|piece| self.parser.see_output(piece)).collect();
        self.say(output);
        self.to_client.extend(additions.into_iter().map(Bytes::from));
        if !self.wants_keys() && self.parser.echo_is_complete() {
            self.on_alarm();
        }
    }

    pub fn on_keys(&mut self, mut keys: Bytes) {
        if self.shared.state().locked {
            return;
        }
        let cancels = keys == b"\x03"[..] || (keys == b"\x04"[..] && self.texts.flavour >= Flavour::V4);
        match (std::mem::replace(&mut self.phase, Phase::Passing), &keys.to_ascii_lowercase()[..]) {
            (Phase::Passing, _) => match memchr::memchr(b'\r', &keys) {
                Some(enter @ 1..) if self.parser.waits_for_echo() => {
                    self.pass(keys.split_to(enter));
                    self.phase = Phase::AwaitingEcho { rest: keys, until: Instant::now() + ECHO_PATIENCE };
                }
                _ => self.pass(keys),
            },
            (Phase::AskingReview(held) | Phase::AskingWarn(held), b"n") => self.refuse(held, "\r\n".into()),
            (Phase::AskingReview(held), b"y") => {
                self.say(self.texts.review_started(&held.command));
                let ticket = self.shared.open_ticket();
                self.phase = Phase::InReview { held, ticket, since: Instant::now(), seconds: 0 };
                self.on_alarm();
            }
            (Phase::AskingWarn(held), b"y") => self.allow(Held { enter: Bytes::from_static(b"\r\n"), ..held }),
            (Phase::AskingReview(held), _) => self.ask_review(held),
            (Phase::AskingWarn(held), _) => self.ask_warn(held),
            (Phase::InReview { held, .. }, _) if cancels => self.refuse(held, "\r\n\r\n".into()),
            (waiting, _) => self.phase = waiting,
        }
    }

    fn pass(&mut self, piece: Bytes) {
        let Some(command) = self.parser.see_input(&piece) else { return self.forward(piece) };
        let verdict = self.shared.rules.judge(&command).map(|(action, part)| (action, part.to_owned()));
        let held = Held { command, enter: piece };
        match verdict {
            None => self.allow(held),
            Some((RuleAction::Reject, part)) => self.refuse(held, self.texts.forbidden(&part)),
            Some((RuleAction::Review, _)) => self.ask_review(held),
            Some((RuleAction::NotifyAndWarn, _)) => self.ask_warn(held),
        }
    }

    fn ask_review(&mut self, held: Held) {
        self.say(self.texts.review_question(&held.command));
        self.phase = Phase::AskingReview(held);
    }

    fn ask_warn(&mut self, held: Held) {
        self.say(self.texts.warn_question());
        self.phase = Phase::AskingWarn(held);
    }

    fn allow(&mut self, held: Held) {
        self.record(held.command, false);
        self.forward(held.enter);
    }

    fn refuse(&mut self, held: Held, message: String) {
        self.record(held.command, true);
        self.say(message);
        self.forward(WIPE_LINE);
    }

    fn record(&self, command: String, rejected: bool) {
        let Entry { asset, account } = self.entry.clone();
        self.shared.update(|state| state.audit.push(AuditEntry { asset, account, command, rejected }));
    }

    /// When [`on_alarm`](Self::on_alarm) is due.
    pub fn alarm(&self) -> Option<Instant> {
        match self.phase {
            Phase::AwaitingEcho { until, .. } => Some(until),
            Phase::InReview { since, seconds, .. } => Some(since + Duration::from_secs(seconds)),
            _ => None,
        }
    }

    pub fn on_alarm(&mut self) {
        match &mut self.phase {
            Phase::AwaitingEcho { rest, .. } => {
                let rest = std::mem::take(rest);
                self.phase = Phase::Passing;
                self.pass(rest);
            }
            Phase::InReview { seconds, .. } => {
                let counter = format!("{:<4}{seconds}s", ".".repeat(1 + (*seconds % 3) as usize));
                *seconds += 1;
                self.say("\x08".repeat(counter.len()) + &counter);
            }
            _ => {}
        }
    }

    /// Waits for the reviewer, or for ever if there is no review. Cancel-safe.
    pub async fn verdict(&mut self) -> bool {
        match &mut self.phase {
            Phase::InReview { ticket, .. } => ticket.approved().await,
            _ => std::future::pending().await,
        }
    }

    pub fn on_verdict(&mut self, approved: bool) {
        let Phase::InReview { held, .. } = std::mem::replace(&mut self.phase, Phase::Passing) else { return };
        self.say(self.texts.review_verdict(approved));
        if approved {
            self.allow(held);
        } else {
            let message = self.texts.forbidden(&held.command);
            self.refuse(held, message);
        }
    }

    pub fn on_cut_off(&mut self, reason: CutOff) {
        self.say(format!("\n\r{}", warning(&self.texts.cut_off(reason))));
    }
}
