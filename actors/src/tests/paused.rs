//! Deadlines of the real actors, on a paused clock. Arming needs a person and no host, so nothing here does I/O.

use std::time::Duration;

use castellan_policy::{ApprovalMode, PermissionMode};
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep};

use crate::test_settings::test_settings;
use crate::{Call, CallOptions, Code, Conversation, Core, Dialog, Plan, Question, Settings, ShellChoice, Step};

const REPLY_WITHIN: Duration = Duration::from_secs(50);

async fn asking() -> (Conversation, Call, mpsc::Receiver<Question>) {
    let settings = Settings {
        rules: crate::test_settings::rules(PermissionMode::FullAccess, ApprovalMode::Human),
        reply_within: Some(REPLY_WITHIN),
        ..test_settings()
    };
    let conversation = Core::start(settings).await.unwrap().conversation("test", None).await.unwrap();
    let (questions, asked) = mpsc::channel(1);
    let call = conversation.begin_call(CallOptions {
        dialog: Some(Dialog { questions, ends_request: false, is_terminal: false }),
        ..Default::default()
    });
    (conversation, call, asked)
}

fn arming() -> Plan {
    Plan::single(ShellChoice::None, Step::Arm)
}

#[tokio::test(start_paused = true)]
async fn a_call_is_answered_at_its_deadline_and_a_late_yes_serves_its_repetition() {
    let ((conversation, call, mut asked), began) = (asking().await, Instant::now());
    let failure = conversation.perform(&call, arming()).await.unwrap_err();
    assert_eq!((failure.code, began.elapsed()), (Code::ApprovalRequired, REPLY_WITHIN));

    asked.recv().await.unwrap().answer.send(true).unwrap();
    sleep(Duration::from_secs(1)).await;
    assert_eq!(conversation.armed_for().await, None, "nothing happens after the answer");
    conversation.perform(&conversation.begin_call(CallOptions::default()), arming()).await.unwrap();
    assert!(conversation.armed_for().await.is_some());
}

#[tokio::test(start_paused = true)]
async fn a_suspended_call_gets_its_whole_time_again_when_it_resumes() {
    let ((conversation, call, _asked), began) = (asking().await, Instant::now());
    let client = async {
        sleep(Duration::from_secs(40)).await;
        call.suspend();
        sleep(Duration::from_secs(300)).await;
        call.resume();
    };
    let (result, ()) = tokio::join!(conversation.perform(&call, arming()), client);
    assert_eq!((result.unwrap_err().code, began.elapsed()), (Code::ApprovalRequired, Duration::from_secs(390)));
}

#[tokio::test(start_paused = true)]
async fn roots_failure_is_announced() {
    let core = Core::start(test_settings()).await.unwrap();
    core.inject_root_panic();
    assert!(core.root_ended().await.message.contains("supervision tree has failed"));
    assert_eq!(core.conversation("test", None).await.err().map(|failure| failure.code), Some(Code::Failed));
}
