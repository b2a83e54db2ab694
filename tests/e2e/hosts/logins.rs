//! Logins that ask, advise, dawdle or start another shell.

use futures::future::join_all;

use super::*;

#[tokio::test]
async fn a_question_is_quoted_and_never_answered() {
    let questions = [
        ("read -p 'Press Enter to continue' answer", "Press Enter to continue"),
        ("read -n 1 -p '[framework] Would you like to update? [Y/n] ' answer", "like to update"),
        ("echo 'Your password has expired.'; read -s -p 'Current password: ' answer", "has expired"),
        ("echo 'Press any key'; read -n 1 answer", "any key"),
        ("read -e -p 'Ticket: ' answer", "Ticket"),
        ("select answer in web db; do break; done", "2) db"),
        ("read -p 'Who sent you ' answer", "Who sent you"),
    ];
    join_all(questions.map(async |(question, quoted)| {
        let hosts = bash(&format!("{question}; printf %s \"$answer$REPLY\" > ~/answered")).hosts().await;
        join_all(hosts.iter().map(async |host| {
            let refused = host.run("echo a").await.fails("ASSET_INPUT_REQUIRED");
            assert!(refused.text.contains(quoted) && refused.string("next").contains("by hand"), "{}", refused.text);
            assert_eq!(host.read("answered"), "", "{question}");
        }))
        .await;
    }))
    .await;
}

#[tokio::test]
async fn nothing_is_typed_ahead_of_a_slow_logins_question() {
    let rc = "printf 'Loading...'; sleep 2; read -p ' Continue? ' answer; printf %s \"$answer\" > ~/answered";
    join_all(bash(rc).hosts().await.iter().map(async |host| {
        host.run("echo a").await.fails("ASSET_INPUT_REQUIRED");
        assert_eq!(host.read("answered"), "");
    }))
    .await;
}

#[tokio::test]
async fn advice_from_a_login_that_ends_is_passed_on() {
    for pause in ["", "printf 'Closing...'; sleep 2;"] {
        for host in bash(&format!("echo 'Please login as the user \"ec2-user\".'; {pause} exit 142")).hosts().await {
            let refused = host.run("echo a").await;
            assert!(refused.is_error && refused.string("detail").contains("\"ec2-user\""), "{}", refused.text);
        }
    }
}

#[tokio::test]
#[ignore = "needs fish, tcsh and zsh"]
async fn a_profile_that_starts_another_shell_is_no_obstacle() {
    all_work(["exec fish", "fish", "exec tcsh -f", "exec zsh -f"].map(bash)).await;
}

#[tokio::test]
async fn a_command_line_that_is_no_shell_is_refused() {
    let rc = "while read -p 'switch> ' line; do echo 'unknown command'; done; exit";
    join_all(bash(rc).hosts().await.iter().map(async |host| {
        assert!(host.run("echo a").await.fails("ASSET_VERIFY_FAILED").text.contains("not a POSIX shell"));
    }))
    .await;
}
