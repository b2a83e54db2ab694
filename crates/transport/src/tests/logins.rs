use std::fs;
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use russh::{MethodKind, MethodSet};
use tokio::sync::Semaphore;

use super::server::Wire;
use super::*;

async fn fail_twice(login: &BastionLogin) {
    for _ in 0..2 {
        assert!(matches!(dial(login).await, Err(ConnectError::AuthFailed { .. })));
    }
    assert!(matches!(dial(login).await, Err(ConnectError::LoginsPaused { retry_after: Some(_), .. })));
}

#[tokio::test]
async fn two_failures_pause_dialling_until_a_reset_or_another_password() {
    let server = Server::start(Script::default()).await;
    let wrong = with_password(&server.login, "hunter2");
    fail_twice(&wrong).await;
    assert_eq!((server.connections(), server.passwords()), (2, 2));
    assert!(!fs::read_to_string(&wrong.login_guard).unwrap().contains("hunter2"));
    assert!(!format!("{wrong:?}").contains("hunter2"));
    LoginGuard::reset(&wrong).unwrap();
    fail_twice(&wrong).await;

    // A second wrong password gets its own two tries, and does not free the first.
    fail_twice(&with_password(&wrong, "hunter3")).await;
    assert!(matches!(dial(&wrong).await, Err(ConnectError::LoginsPaused { .. })));

    dial(&server.login).await.unwrap();
    fail_twice(&wrong).await;
}

#[tokio::test]
async fn the_pause_ends_after_thirty_minutes() {
    let server = Server::start(Script::default()).await;
    let (guard, password, now) = (LoginGuard::new(&server.login), "wrong".into(), Timestamp::now());
    for _ in 0..2 {
        guard.rejected(guard.lock_attempt(&password, now).unwrap(), &password, now);
    }
    assert!(guard.check(&password, now + SignedDuration::from_secs(1799)).is_err());
    assert!(guard.check(&password, now + SignedDuration::from_secs(1800)).is_ok());
}

#[tokio::test]
async fn many_gateways_starting_at_once_present_a_wrong_password_twice_in_all() {
    let server = Server::start(Script::default()).await;
    let wrong = with_password(&server.login, "wrong");
    let results = futures::future::join_all((0..10).map(|_| dial(&wrong))).await;
    let paused = results.iter().filter(|result| matches!(result, Err(ConnectError::LoginsPaused { .. }))).count();
    assert_eq!((server.passwords(), paused), (2, 8));
}

#[tokio::test]
async fn a_damaged_guard_pauses_logins_until_it_is_reset() {
    let server = Server::start(Script::default()).await;
    fs::create_dir(server.directory.path().join("data")).unwrap();
    fs::write(&server.login.login_guard, "{").unwrap();
    let error = dial(&server.login).await.unwrap_err();
    assert!(matches!(&error, ConnectError::LoginsPaused { reason, .. } if reason.contains("logins.json")), "{error}");
    LoginGuard::reset(&server.login).unwrap();
    dial(&server.login).await.unwrap();
}

#[tokio::test]
async fn a_failed_second_step_is_its_own_error_and_no_wrong_password() {
    let server = Server::start(Script { second_factor: true, ..Script::default() }).await;
    for _ in 0..3 {
        let error = dial(&server.login).await.unwrap_err();
        assert!(matches!(error, ConnectError::SecondFactorFailed { .. }), "{error}");
    }
}

#[tokio::test]
async fn a_rejection_that_leaves_no_method_is_told_from_a_drop() {
    let answers = Arc::new(Semaphore::new(1));
    let methods = MethodSet::from(&[MethodKind::Password][..]);
    let mut server = Server::start(Script { methods, answers, ..Script::default() }).await;
    let wrong = with_password(&server.login, "wrong");
    assert!(matches!(dial(&wrong).await, Err(ConnectError::AuthFailed { .. })));
    server.expect(Event::Password).await;
    let cut = async {
        server.expect(Event::Password).await;
        server.set_wire(Wire::Down);
    };
    assert!(matches!(tokio::join!(dial(&wrong), cut).0, Err(ConnectError::Network { .. })));
}

#[tokio::test]
async fn a_silent_port_times_out() {
    let server = Server::start(Script { wire: Wire::Frozen, ..Script::default() }).await;
    let login = BastionLogin { connect_timeout: Duration::from_millis(100), ..server.login.clone() };
    assert_eq!(dial(&login).await.unwrap_err(), ConnectError::TimedOut);
}

#[tokio::test]
async fn without_a_password_nothing_is_dialled() {
    let server = Server::start(Script::default()).await;
    for login in [BastionLogin { password: None, ..server.login.clone() }, with_password(&server.login, "")] {
        assert_eq!(dial(&login).await.unwrap_err(), ConnectError::NoPassword);
    }
    assert_eq!(server.connections(), 0);
}

#[cfg(unix)]
#[tokio::test]
async fn a_reconnect_neither_asks_a_person_nor_dials_where_one_was_needed() {
    use crate::asking::PendingQuestions;

    let lab = castellan_lab::Lab::builder().totp("GEZDGNBVGY3TQOJQ").start().await.unwrap();
    let (questions, server) =
        (PendingQuestions::new(Default::default(), String::new()), Server::start(Script::default()).await);
    let dialer = Dialer::new(BastionLogin {
        port: lab.port(),
        username: lab.username().into(),
        credentials: Credentials { questions: Some(questions.clone()), ..Credentials::default() },
        ..with_password(&server.login, lab.password())
    });
    for _ in 0..2 {
        assert_eq!(dialer.redial().await.unwrap_err(), ConnectError::NeedsPerson);
        assert_eq!((lab.connections(), questions.list().len()), (1, 0));
    }

    // A call does ask, and the question goes when the bastion hangs up.
    let hang_up = async {
        questions.asker(BASTION_TOPIC).unless_asked(std::future::pending::<()>()).await.unwrap_err();
        lab.drop_links();
    };
    let (result, ()) = eventually(async { tokio::join!(dialer.dial(), hang_up) }).await;
    assert!(matches!(result, Err(ConnectError::Network { .. })));
    assert_eq!((lab.mfa_attempts(), questions.list().len()), (0, 0));
}
