//! Who can reach a job, and for how long.

use std::time::Duration;

use castellan_system::clock;

use super::{PATIENCE, Rig, call};
use crate::work::Stage;
use crate::{Code, Ending, JobState};

#[tokio::test]
async fn conversations_that_share_a_login_do_not_share_jobs() {
    let rig = Rig::start(true).await;
    let job = rig.start_job(&call(&rig.session), "sleep 600", PATIENCE).await;
    let other = rig.core.session("other").await.unwrap();
    other.connect(&call(&other)).await.unwrap();
    assert_eq!(other.stop_job(job.job_id().unwrap()).await.unwrap_err().code, Code::UnknownJob);
    other.close(None, "close").await;

    assert!(!rig.still_works("after the other's close").await);
    assert_eq!((job.state(), rig.lab.connections(), rig.lab.interrupts()), (JobState::Running, 1, 0));
}

#[tokio::test]
async fn a_finished_job_keeps_its_verdict_for_ten_minutes() {
    let Rig { session, .. } = &Rig::start(true).await;
    let ended = |seconds_ago| {
        let text = session.begin_text(String::new(), String::new());
        text.work().advance(Stage::Done(Ending::Text, clock::now() - Duration::from_secs(seconds_ago)));
        session.keep_as_job(text.work())
    };
    let (old, recent) = (ended(601), ended(300));
    assert!(session.expire_jobs() <= Duration::from_secs(300));
    assert_eq!(session.job(&old).unwrap_err().code, Code::UnknownJob);
    assert_eq!(session.stop_job(&recent).await.unwrap().state(), JobState::Exited);
}
