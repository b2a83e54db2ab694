//! Who can reach a job, and for how long.

use std::time::Duration;

use castellan_system::clock;

use super::{PATIENCE, Rig, call};
use crate::job_view::Stage;
use crate::{Code, Ending, JobState};

#[tokio::test]
async fn conversations_that_share_a_login_do_not_share_jobs() {
    let rig = Rig::start(true).await;
    let job = rig.start_job(&call(&rig.conversation), "sleep 600", PATIENCE).await;
    let other = rig.core.conversation("other", None).await.unwrap();
    other.connect(&call(&other)).await.unwrap();
    assert_eq!(other.jobs().get(job.id().unwrap()).unwrap_err().code, Code::UnknownJob);
    other.close(None).await;

    assert!(!rig.still_works("after the other's close").await);
    assert_eq!((job.state(), rig.lab.connections(), rig.lab.interrupts()), (JobState::Running, 1, 0));
}

#[tokio::test]
async fn a_finished_job_keeps_its_verdict_for_ten_minutes() {
    let Rig { conversation, .. } = &Rig::start(true).await;
    let ended = |seconds_ago| {
        let writer = conversation.jobs().writer("", "");
        writer
            .job()
            .update(|status| status.stage = Stage::Ended(Ending::OK, clock::now() - Duration::from_secs(seconds_ago)));
        conversation.jobs().keep(writer.job())
    };
    let (old, recent) = (ended(601), ended(300));
    assert!(conversation.jobs().expire() <= Duration::from_secs(300));
    assert_eq!(conversation.jobs().get(&old).unwrap_err().code, Code::UnknownJob);
    assert_eq!(conversation.jobs().get(&recent).unwrap().stop().await, JobState::Exited);
}
