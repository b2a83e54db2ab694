//! Closing a conversation or one of its named shells, on request or when idle.

use std::time::Duration;

use castellan_audit::{AuditOperation, AuditResult};
use castellan_system::clock;
use futures::FutureExt;
use futures::future::join_all;

use super::messages::{ConversationMessage, NamedShell};
use super::state::State;
use crate::address::{Reply, send_when_done};
use crate::gateway::GatewayMessage;
use crate::pty_owner::Readiness;
use crate::report::Ending;
use crate::shell::STOP_TIMEOUT;

const MIN_IDLE_LIMIT: Duration = Duration::from_secs(1);

impl State {
    /// Without `reply`, it is closed for being idle.
    pub(super) fn close(&mut self, reply: Option<Reply<()>>) {
        self.consents.revoke();
        self.connections.begin_closing();
        // Every JobActor follows its call, so this stops them all.
        self.update(|status| std::mem::take(&mut status.closed)).cancel();
        let named = self.update(|status| std::mem::take(&mut status.named_shells));
        let named_closed = join_all(named.iter().map(|named| named.shell.end()));
        // After an idle close, the next command on a host still runs in the directory where the last one ended.
        let (kept, is_idle) = (self.kept_shells(), reply.is_none());
        if !is_idle {
            self.update(|status| status.kept_shells.clear());
        }
        let kept_closed = join_all(kept.into_iter().map(|shell| match is_idle {
            true => async move { shell.free_channel().map(drop).await }.left_future(),
            false => shell.end().right_future(),
        }));
        let main_closed = self.conversation.0.main_shell.close();
        let jobs: Vec<_> =
            self.status().running.iter().filter(|plan| plan.runs_commands).map(|plan| plan.job.clone()).collect();
        let closing = async move {
            let jobs_ended = tokio::time::timeout(STOP_TIMEOUT, join_all(jobs.iter().map(|job| job.ended())));
            let (turn, ..) = tokio::join!(main_closed, named_closed, kept_closed, jobs_ended);
            ConversationMessage::ShellsClosed(turn, reply)
        };
        send_when_done(&self.myself, closing).detach();
    }

    /// The login to the bastion is shared, so it ends with the last conversation that uses it.
    pub(super) fn finish_closing(&mut self, reply: Option<Reply<()>>) {
        let (services, id) = (self.conversation.services(), self.conversation.id());
        self.connections.finish_closing();
        services.ssh.release(id);
        services.gateway.tell(GatewayMessage::Leave(id.to_owned()));
        self.update(|status| status.last_used = clock::now());
        self.announce_change();
        for reply in reply.map_or_else(|| self.expiring.take().unwrap_or_default(), |reply| vec![reply]) {
            let _ = reply.send(());
        }
    }

    /// From now on nothing more is typed into those that are `chosen`. Gives each with the wait for its end.
    pub(super) fn close_named<F>(&self, chosen: F) -> Vec<(NamedShell, impl Future<Output = ()> + use<F>)>
    where
        F: Fn(&NamedShell) -> bool,
    {
        let taken: Vec<_> = self.update(|status| status.named_shells.extract_if(.., |named| chosen(named)).collect());
        taken.into_iter().map(|named| (named.clone(), named.shell.end())).collect()
    }

    pub(super) fn expire(&mut self, reply: Option<Reply<()>>) {
        let conversation = self.conversation.clone();
        let limit = conversation.settings().idle_timeout.max(MIN_IDLE_LIMIT);
        for (named, closed) in self.close_named(move |named| named.idle_for() >= limit) {
            let (entry, recorder) =
                (conversation.audit_entry(None, AuditOperation::SessionDestroy), conversation.clone());
            conversation.spawn(
                closed.map(move |()| recorder.record(named.closing_entry(entry), Ending::Done(AuditResult::Idle))),
            );
        }
        let open_kept = self
            .status()
            .kept_shells
            .values()
            .filter(|shell| shell.status().readiness() != Readiness::Closed)
            .cloned()
            .collect::<Vec<_>>();
        let kept_idle_for: Vec<Duration> = open_kept.iter().map(|shell| shell.status().idle_for()).collect();
        for (shell, _) in open_kept.into_iter().zip(&kept_idle_for).filter(|(_, idle_for)| **idle_for >= limit) {
            tokio::spawn(async move { shell.free_channel().await });
        }
        let idle_for = clock::since(self.status().last_used);
        let is_in_use = conversation.is_busy() || conversation.0.main_shell.status().is_in_use;
        if idle_for >= limit && conversation.is_open() && !is_in_use && self.expiring.is_none() {
            self.expiring = Some(Vec::new());
            self.close(None);
        }
        let until_job_expires = conversation.jobs().expire();
        match (reply, &mut self.expiring) {
            (Some(reply), Some(waiting)) => waiting.push(reply),
            (Some(reply), None) => {
                let _ = reply.send(());
            }
            (None, _) => {
                let idle_times =
                    self.status().named_shells.iter().map(NamedShell::idle_for).chain([idle_for]).collect::<Vec<_>>();
                let longest =
                    idle_times.into_iter().chain(kept_idle_for).filter(|idle| *idle < limit).max().unwrap_or_default();
                let timer = clock::sleep((limit - longest).min(until_job_expires));
                self.expiry_timer =
                    Some(send_when_done(&self.myself, timer.map(|()| ConversationMessage::Expire(None))));
            }
        }
    }
}
