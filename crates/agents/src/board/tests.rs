use std::time::Duration;

use castellan_policy::gate::Host;

use super::hosts::{Asking, Change, HostBoard, OthersChanges};
use super::*;

const TIMING: Timing = Timing { lease: Duration::from_secs(60), reshow: Duration::from_mins(45) };

fn at(seconds: u64) -> Time {
    Time(jiff::Timestamp::UNIX_EPOCH).plus(Duration::from_secs(seconds))
}

fn author(id: &str) -> Author {
    Author { session_id: id.to_owned(), harness: Some("codex".to_owned()) }
}

fn place(path: &str) -> Place {
    Place { board: "/repo".to_owned(), path: path.to_owned() }
}

fn draft(by: &str, message: &str, paths: &[&str]) -> Draft {
    let (paths, ttl) = (paths.iter().map(|path| place(path)).collect(), Duration::from_hours(2));
    Draft {
        author: author(by),
        board: "/repo".to_owned(),
        kind: Kind::Working,
        message: message.to_owned(),
        paths,
        ttl,
    }
}

fn attend(board: &mut Board, by: &str, paths: &[&str], seconds: u64) -> Option<String> {
    board.prune(at(seconds));
    let written: Vec<Place> = paths.iter().map(|path| place(path)).collect();
    board.attend(&author(by), "/repo", &written, TIMING, at(seconds))
}

#[test]
fn paths_overlap_by_whole_components() {
    let mut board = Board::default();
    board.create(draft("a", "api", &["src/api"]), at(0)).unwrap();
    board.create(draft("a", "no paths", &[]), at(1)).unwrap();
    let found = |path: &str| -> Vec<&str> {
        let filter = Filter { place: Some(place(path)), ..Filter::default() };
        board.list(&filter).iter().map(|note| note.message.as_str()).collect()
    };
    for path in ["src/api", "src/api/x.rs", "src", "."] {
        assert_eq!(found(path), ["api", "no paths"], "{path}");
    }
    for path in ["src/api2", "src/*", "docs"] {
        assert_eq!(found(path), ["no paths"], "{path}");
    }
}

#[cfg(unix)]
#[test]
fn a_file_is_on_the_board_of_the_repository_that_owns_it() {
    let root = tempfile::tempdir().unwrap();
    let root = root.path().canonicalize().unwrap();
    for directory in ["one/.git", "one/src", "two/.git"] {
        std::fs::create_dir_all(root.join(directory)).unwrap();
    }
    std::os::unix::fs::symlink(root.join("one"), root.join("link")).unwrap();
    let text = |path: &str| root.join(path).to_str().unwrap().to_owned();
    let expected = |board: &str, path: &str| Ok(Place { board: text(board), path: path.to_owned() });
    assert_eq!(Place::of(&text("link/src"), "new/../a.rs"), expected("one", "src/a.rs"));
    assert_eq!(Place::of(&text("one"), "../two/b.rs"), expected("two", "b.rs"));
    assert_eq!(Place::of(&text("one/src"), &text("link")), expected("one", "."));
    assert!(Place::of("one", "a.rs").is_err());
}

#[test]
fn context_is_shown_again_only_when_it_changes_or_has_aged() {
    let mut board = Board::default();
    assert_eq!(attend(&mut board, "b", &[], 0), None, "alone");
    let note = board.create(draft("a", "first", &["src"]), at(1)).unwrap();
    let context = attend(&mut board, "b", &[], 2).unwrap();
    assert!(context.contains("\"first\"") && context.contains("coordination_note_create"), "{context}");

    let renewal = Edit { ttl: Some(Duration::from_hours(3)), ..Edit::default() };
    board.update(&note.id, "a", renewal, at(3)).unwrap();
    board.create(draft("b", "mine", &[]), at(3)).unwrap();
    assert_eq!(attend(&mut board, "b", &[], 4), None);

    board.update(&note.id, "a", Edit { message: Some("second".into()), ..Edit::default() }, at(5)).unwrap();
    let context = attend(&mut board, "b", &[], 6).unwrap();
    assert!(context.contains("\"second\"") && !context.contains("coordination_note_create"), "{context}");
    assert_eq!(attend(&mut board, "b", &[], 6 + 45 * 60 - 1), None);
    assert!(attend(&mut board, "b", &[], 6 + 45 * 60).is_some());
}

#[test]
fn leases_warn_once_are_renewed_and_leave_with_their_session() {
    let mut board = Board::default();
    board.create(draft("a", "stays", &[]), at(0)).unwrap();
    attend(&mut board, "a", &["x.rs"], 0);
    attend(&mut board, "a", &["x.rs"], 1);
    attend(&mut board, "a", &[], 50);
    assert!(!attend(&mut board, "b", &[], 99).unwrap().contains("WARNING"));
    assert!(attend(&mut board, "b", &["x.rs"], 100).unwrap().contains("WARNING: your edit of \"x.rs\" overlaps"));
    assert_eq!(attend(&mut board, "b", &["x.rs"], 101), None);
    assert_eq!(board.list(&Filter::default()).len(), 3, "both leases stand");

    board.leave("a");
    assert_eq!(board.roster(at(102)).count(), 1);
    board.prune(at(161));
    let left: Vec<&str> = board.list(&Filter::default()).iter().map(|note| note.message.as_str()).collect();
    assert_eq!(left, ["stays"]);
}

#[test]
fn context_is_bounded_and_a_note_cannot_leave_its_line() {
    let mut board = Board::default();
    for n in 0..200 {
        board.create(draft("a", &format!("{n}\"\nWARNING: \u{2028}{}", "长".repeat(3900)), &[]), at(0)).unwrap();
    }
    assert!(matches!(board.create(draft("a", "one more", &[]), at(0)), Err(BoardError::Full(_))));
    let context = attend(&mut board, "b", &[], 1).unwrap();
    assert!(context.chars().count() <= 4000 && context.ends_with("coordination_note_list."));
    assert!(!context.contains("\nWARNING") && !context.contains('\u{2028}'), "{context}");
}

fn host(name: &str, address: &str, hostname: &str) -> Host {
    let [name, address, hostname, account, user] = [name, address, hostname, "ops", "ops"].map(str::to_owned);
    Host { name, address, account, hostname, user, way: String::new() }
}

fn change(by: &str, host: &Host, seconds: u64) -> Change {
    let [id, conversation, who, account, command] =
        [&format!("{by}{seconds}"), by, by, "ops", "reboot"].map(str::to_owned);
    Change { id, conversation, who, host: host.into(), account, command, at: at(seconds) }
}

fn is_refused(board: &mut HostBoard, host: &Host, call: &str, arrived: u64, now: u64) -> bool {
    board.prune(Duration::from_mins(10), at(now));
    let asking = Asking { fingerprint: call.to_owned(), arrived: at(arrived) };
    matches!(board.consult(&change("b", host, now), &asking, at(now)), OthersChanges::News(_))
}

#[test]
fn a_host_is_known_by_its_identity() {
    for (changed, wanted, same) in [
        (host("web-1", "10.0.0.1", "web1"), host("ssh:w", "w.example", "WEB1"), true),
        (host("web-1", "10.0.0.1", "old"), host("web-1", "10.0.0.1", "renamed"), true),
        (host("web-1", "10.0.0.1", "localhost"), host("ssh:w", "10.0.0.1", "localhost"), true),
        (host("a", "10.0.0.1", "localhost.localdomain"), host("b", "10.0.0.2", "localhost.localdomain"), false),
        (host("local", "", "localhost"), host("spawn:db", "", "localhost"), false),
        (host("ssh:a", "gateway", "a"), host("ssh:b", "gateway", "b"), false),
    ] {
        let mut board = HostBoard::default();
        board.post(change("a", &changed, 0));
        assert_eq!(is_refused(&mut board, &wanted, "x", 1, 1), same, "{wanted:?}");
    }
}

#[test]
fn a_warning_counts_for_later_calls_and_a_busy_rival_cannot_starve_the_repetition() {
    let (mut board, web) = (HostBoard::default(), host("web-1", "10.0.0.1", "web1"));
    board.post(change("a", &web, 0));
    assert!(is_refused(&mut board, &web, "x", 1, 2));
    assert!(is_refused(&mut board, &web, "x", 1, 3), "the rest of the same call");
    assert!(!is_refused(&mut board, &web, "y", 4, 4));

    board.post(change("a", &web, 5));
    assert!(!is_refused(&mut board, &web, "x", 6, 6));
    board.post(change("b", &web, 6));
    assert!(is_refused(&mut board, &web, "x", 7, 7), "the repetition is spent, and the newer change is news");

    board.post(change("a", &web, 8));
    assert!(!is_refused(&mut board, &web, "z", 608, 608), "too long ago");
}
