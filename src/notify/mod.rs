//! Telling a person that an approval is waiting: on the desktop, by webhook, and in `castellan approve --watch`.
//!
//! Each channel has a queue and a task of its own, so none can delay a call or another channel.

#[cfg(unix)]
mod desktop;
mod message;
#[cfg(windows)]
mod toast;
mod webhook;

use std::sync::{Arc, OnceLock};

use castellan_actors::PendingApproval;
use tokio::sync::{mpsc, watch};

#[cfg(unix)]
use self::desktop::Desktop;
use self::message::Message;
#[cfg(windows)]
use self::toast::Desktop;
use self::webhook::Webhook;
use crate::config::Config;
use crate::server::terminal_command;

pub const WEBHOOK: &str = "webhook";
/// Past this many unsent messages, a channel drops the new ones.
const MAX_QUEUED: usize = 32;

enum Channel {
    Desktop(Desktop),
    Webhook(Box<Webhook>),
}

impl Channel {
    fn all(config: &Config) -> impl Iterator<Item = Self> {
        let desktop = config.notify.desktop.then(|| Self::Desktop(Desktop::new(config)));
        desktop.into_iter().chain(config.notify.webhook.clone().map(|one| Self::Webhook(Webhook::new(one).into())))
    }

    fn name(&self) -> &'static str {
        if let Self::Desktop(_) = self { "desktop notification" } else { WEBHOOK }
    }

    async fn send(&self, message: &Message) -> Result<(), String> {
        match self {
            Self::Desktop(desktop) => desktop.show(message).await.map_err(|error| error.to_string()),
            Self::Webhook(webhook) => webhook.post(message).await.map_err(|error| error.to_string()),
        }
    }
}

struct Queue {
    name: &'static str,
    messages: mpsc::Sender<Arc<Message>>,
    /// Why the last message was not delivered.
    failure: watch::Sender<Option<String>>,
    /// Desktop notifications are on by default, also on machines that have no desktop.
    was_asked_for: bool,
}

#[derive(Default)]
pub struct Notifier {
    /// With the command that approves.
    started: OnceLock<(String, Vec<Queue>)>,
    requests: watch::Sender<()>,
}

impl Notifier {
    pub fn start(&self, config: &Config) {
        let queues = Channel::all(config).map(Queue::start).collect();
        let _ = self.started.set((terminal_command(config, "approve"), queues));
    }

    pub fn announce(&self, approval: &PendingApproval) {
        let Some((approve_command, queues)) = self.started.get() else { return };
        self.requests.send_replace(());
        let message = Arc::new(Message::waiting(approval, approve_command));
        for queue in queues.iter().filter(|queue| queue.messages.try_send(message.clone()).is_err()) {
            note_result(queue.name, &queue.failure, Err(format!("{MAX_QUEUED} earlier ones are still unsent")));
        }
    }

    pub fn note_answer(&self) {
        self.requests.send_replace(());
    }

    /// Wakes when a request has been opened, or answered from a terminal or the console.
    pub fn requests(&self) -> watch::Receiver<()> {
        self.requests.subscribe()
    }

    /// For each channel that a person relies on, and whose last message did not arrive.
    pub fn problems(&self) -> Vec<String> {
        let queues = self.started.get().into_iter().flat_map(|(_, queues)| queues);
        queues.filter(|queue| queue.was_asked_for).filter_map(|queue| queue.failure.borrow().clone()).collect()
    }
}

impl Queue {
    fn start(channel: Channel) -> Self {
        let ((messages, mut queued), failure) = (mpsc::channel::<Arc<Message>>(MAX_QUEUED), watch::Sender::default());
        let was_asked_for = matches!(channel, Channel::Webhook(_));
        let queue = Self { name: channel.name(), messages, failure: failure.clone(), was_asked_for };
        tokio::spawn(async move {
            while let Some(message) = queued.recv().await {
                note_result(channel.name(), &failure, channel.send(&message).await);
            }
        });
        queue
    }
}

/// A failure that repeats is logged once.
fn note_result(name: &str, last: &watch::Sender<Option<String>>, result: Result<(), String>) {
    let failure = result.err().map(|why| format!("the last {name} about a waiting approval failed: {why}"));
    let is_new = last.send_replace(failure.clone()) != failure;
    if let Some(failure) = failure.filter(|_| is_new) {
        tracing::warn!("{failure}");
    }
}

/// Sends a test message on each channel that is on, and gives its name and what became of it.
pub async fn try_channels(config: &Config) -> Vec<(&'static str, Result<(), String>)> {
    let mut results = Vec::new();
    for channel in Channel::all(config) {
        results.push((channel.name(), channel.send(&Message::test()).await));
    }
    results
}
