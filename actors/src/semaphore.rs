//! The process-wide cap on hosts being surveyed at once, first come first served.

use std::collections::VecDeque;

use ractor::{Actor, ActorProcessingErr, ActorRef};

use crate::address::Reply;

pub(crate) struct Semaphore;

pub(crate) enum SemaphoreMessage {
    Acquire(Reply<Permit>),
    Released,
}

/// Returns when dropped, so a crashed worker frees its permit too.
pub(crate) struct Permit(ActorRef<SemaphoreMessage>);

impl Drop for Permit {
    fn drop(&mut self) {
        let _ = self.0.cast(SemaphoreMessage::Released);
    }
}

pub(crate) struct Permits {
    free: usize,
    /// At most one for each TargetWorker.
    waiting: VecDeque<Reply<Permit>>,
}

impl Actor for Semaphore {
    type Msg = SemaphoreMessage;
    type State = Permits;
    type Arguments = usize;

    async fn pre_start(&self, _: ActorRef<Self::Msg>, free: usize) -> Result<Permits, ActorProcessingErr> {
        Ok(Permits { free, waiting: VecDeque::new() })
    }

    async fn handle(
        &self,
        myself: ActorRef<Self::Msg>,
        message: Self::Msg,
        permits: &mut Permits,
    ) -> Result<(), ActorProcessingErr> {
        match message {
            SemaphoreMessage::Acquire(reply) => permits.waiting.push_back(reply),
            SemaphoreMessage::Released => permits.free += 1,
        }
        while permits.free > 0
            && let Some(reply) = permits.waiting.pop_front()
        {
            permits.free -= 1;
            // If the asker has gone, the permit is dropped and comes back.
            let _ = reply.send(Permit(myself.clone()));
        }
        Ok(())
    }
}
