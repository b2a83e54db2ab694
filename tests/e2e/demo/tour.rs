//! `castellan demo`.

use std::process::Stdio;

use tokio::io::{AsyncBufReadExt, BufReader};

use super::assert_nothing_of_this_machine;
use crate::support::at_terminal_until;
use crate::support::{Home, patiently};

/// Its temporary folder is its home, so that whatever is left anywhere shows.
fn empty_home() -> Home {
    let mut home = Home::empty();
    home.env.extend(
        [("TMPDIR", home.path("").display().to_string()), ("NO_COLOR", "1".to_owned())]
            .map(|(name, value)| (name.to_owned(), value)),
    );
    home
}

fn assert_empty(home: &Home) {
    assert_eq!(
        Vec::from_iter(std::fs::read_dir(home.path("")).unwrap().map(|entry| entry.unwrap().path())),
        [""; 0].map(std::path::PathBuf::from)
    );
}

fn assert_in_order(shown: &str, parts: &[&str]) {
    parts.iter().fold(shown, |rest, part| rest.split_once(part).unwrap_or_else(|| panic!("no {part} in {shown}")).1);
}

#[tokio::test]
async fn the_demo_repairs_the_shop_with_no_environment_and_leaves_nothing_behind() {
    let home = empty_home();
    let mut demo = home.command(&["demo"]);
    // With this PATH no program could be started.
    demo.env_clear().env("TMPDIR", home.path("")).env("PATH", "/nowhere");
    let output = patiently("the demo", demo.output()).await.unwrap();
    let shown = String::from_utf8_lossy(&output.stdout);
    assert!(output.status.success() && output.stderr.is_empty(), "{shown}{}", String::from_utf8_lossy(&output.stderr));
    let approved = "the demo approves for you";
    let (first, second) = (["+pool_size = 200", approved, "rolled_back"], ["+pool_size = 20\n", approved, "applied"]);
    let last = ["undo {", "+pool_size = 2\n", approved, "pool exhausted", "approved by `demo`", "--practice --write"];
    assert_in_order(&shown, &[&["shop-lb", "pool exhausted"][..], &first, &second, &last].concat());
    assert!(!shown.contains("s3cr3t"), "{shown}");
    assert_nothing_of_this_machine(&shown, &home);
    assert_empty(&home);
}

#[tokio::test]
async fn a_person_answers_the_demo_and_a_no_changes_nothing() {
    let refused = "You said no";
    for (answers, expected) in [
        (&["maybe", "n", "no"][..], &[refused, "pool exhausted", refused, "pool exhausted", "# Timeline"][..]),
        (&["y", "y", "n"], &["rolled_back", "applied", refused, "│ ok", "approved by `you`"]),
    ] {
        let (home, mut answers) = (empty_home(), answers.iter());
        let reply = move |screen: &str| match screen {
            _ if screen.ends_with("Press Enter to go on. ") => Some(""),
            _ if screen.ends_with("[n]o: ") => answers.next().copied(),
            _ => None,
        };
        let (succeeded, screen) = at_terminal_until(&home, &["demo"], reply, "until you press Ctrl+C").await;
        assert!(succeeded && !screen.contains("approves for you"), "{screen}");
        assert_in_order(&screen, expected);
        assert_empty(&home);
    }
}

#[tokio::test]
async fn an_interrupted_demo_fails_and_leaves_nothing_behind() {
    let home = empty_home();
    let (succeeded, screen) =
        at_terminal_until(&home, &["demo"], |screen| screen.ends_with("go on. ").then_some(""), "Approve?").await;
    assert!(!succeeded && screen.contains("interrupted"), "{screen}");
    assert_empty(&home);

    // As with `castellan demo | head -1`.
    let mut demo = home.command(&["demo"]).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    BufReader::new(demo.stdout.take().unwrap()).read_line(&mut String::new()).await.unwrap();
    patiently("the demo", demo.wait()).await.unwrap();
    assert_empty(&home);
}
