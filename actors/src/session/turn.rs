//! Taking turns at the conversation's own shell, and at its named ones.

use castellan_policy::Target;
use castellan_system::clock;
use tokio::sync::OwnedMutexGuard;

use super::{Activity, NamedShell, Queued, Session};
use crate::lane::{Lane, Place};
use crate::{Call, Code, Failure};

const MAX_QUEUED_CALLS: usize = 256;

pub(super) type Turn = OwnedMutexGuard<Lane>;

impl Session {
    pub(super) async fn take_turn(&self, call: &Call) -> Result<Turn, Failure> {
        self.take_turn_at(call, None).await
    }

    /// Waits behind earlier calls, but not behind a job: that may take many minutes.
    pub(super) async fn take_turn_at(&self, call: &Call, shell: Option<&NamedShell>) -> Result<Turn, Failure> {
        let (lane, queued) = shell.map_or((&self.0.lane, &self.0.queued), |shell| (&shell.lane, &shell.queued));
        let Some(_queued) = Queued::join(queued, MAX_QUEUED_CALLS) else {
            return Err(Failure::new(
                Code::SessionBusy,
                format!("{MAX_QUEUED_CALLS} calls are already waiting for this shell"),
            ));
        };
        let mut active = self.0.active.subscribe();
        let job_in_the_way = async {
            let active = active.wait_for(|active| blocking_job(active, shell).is_some()).await;
            active.ok().and_then(|active| blocking_job(&active, shell).map(str::to_owned)).unwrap_or_default()
        };
        let turn = call
            .bounded(async {
                tokio::select! {
                    biased;
                    turn = lane.clone().lock_owned() => Ok(turn),
                    job = job_in_the_way => Err(busy(job)),
                }
            })
            .await?;
        self.presence().last_used = clock::now();
        Ok(turn)
    }

    /// Whether the conversation's channel is on the connection that leads to `target`.
    pub(super) fn shares_link_with(&self, target: &str) -> bool {
        match self.status().place.filter(Place::is_direct) {
            Some(place) => place.was_entered_as(target),
            None => !Target::parse(target).is_direct(),
        }
    }

    /// Frees the conversation's channel for other work, when the server allows no further one. The place is kept,
    /// and the conversation's next command restores it.
    pub(super) async fn borrow_channel(&self, call: &Call) -> Result<Turn, Failure> {
        let mut turn = self.take_turn(call).await?;
        turn.give_up_channel().await;
        Ok(turn)
    }
}

fn blocking_job<'a>(active: &'a [Activity], shell: Option<&NamedShell>) -> Option<&'a str> {
    active.iter().filter(|activity| activity.is_in(shell)).find_map(|activity| activity.work.job_id())
}

fn busy(job: String) -> Failure {
    Failure::new(Code::SessionBusy, format!("job {job} is using this shell; nothing was sent"))
        .next("follow it with jumpserver_job_read, or end it with jumpserver_job_stop")
        .fact("busyJobId", job)
}
