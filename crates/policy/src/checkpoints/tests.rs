use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use super::*;
use crate::files::Content;
use crate::gate::tests::host;
use crate::gate::{Gate, Host, Machine, Refusal, Ruling};
use crate::{OwnFiles, PermissionMode, Risk};

fn sent(text: &str) -> String {
    let encoded = STANDARD.encode(text) + "\n";
    format!("@data\n{encoded}@check {} -\n", Content::of(encoded.as_bytes()).digest)
}

fn workspace(root: &str, paths: &[&str]) -> Workspace {
    let selection = Selection::new(&Vec::from_iter(paths.iter().map(ToString::to_string)), Vec::new()).unwrap();
    let output = sent(&format!("{root}\0/home/ops"));
    Workspace::found(&output, selection, 7, |bytes| String::from_utf8(bytes.to_vec()).ok()).unwrap()
}

fn checkpoint(start: &str, occasion: Occasion) -> Checkpoint {
    Checkpoint::read(&format!("@checkpoint {start:0<40} 1700000000 3"), occasion).unwrap()
}

fn deleting(workspace: &Workspace, names: &[String]) -> RestoreList {
    let lines: Vec<String> = names.iter().map(|name| format!("D 644 0:0 100644:ab\t{name}\n")).collect();
    let target = checkpoint("a", Occasion::BeforeCommand);
    RestoreList::read(&sent(&lines.concat()), workspace, target, |bytes| String::from_utf8_lossy(bytes).into()).unwrap()
}

#[test]
fn the_mode_rules_on_a_checkpoint_and_one_before_a_command_asks_nobody() {
    let blocked = Err(Refusal::ReadOnlyMode);
    for (mode, alone, before_command) in [
        (PermissionMode::ReadOnly, blocked.clone(), blocked),
        (PermissionMode::Auto, Ok(Ruling::Ask), Ok(Ruling::Run)),
        (PermissionMode::FullAccess, Ok(Ruling::Run), Ok(Ruling::Run)),
    ] {
        let (gate, line) = (Gate { modes: mode.into(), ..Gate::default() }, workspace("/srv/app", &[]).snapshot());
        assert_eq!(gate.best_ruling(&gate.judge_own(line.clone()), None), alone);
        assert_eq!(gate.best_ruling(&gate.judge_prelude(line), None), before_command);
    }
}

#[test]
fn a_restore_is_dangerous_in_a_system_folder_or_with_a_file_that_decides_login() {
    for (root, paths, name, risk) in [
        ("/srv/app", &[][..], "main.py", Risk::Modify),
        ("/etc/nginx", &[], "nginx.conf", Risk::Modify),
        ("/etc", &["nginx"], "nginx/nginx.conf", Risk::Modify),
        ("/etc", &[], "motd", Risk::Dangerous),
        ("/", &["etc/"], "etc/motd", Risk::Dangerous),
        ("/etc/ssh", &[], "sshd_config", Risk::Dangerous),
        ("/etc/sudoers.d", &[], r#""a\tb""#, Risk::Dangerous),
    ] {
        assert_eq!(deleting(&workspace(root, paths), &[name.to_owned()]).verdict.risk, risk, "{root} {name}");
    }
}

#[test]
fn a_long_list_is_counted_and_shows_its_dangerous_files_first() {
    let mut names: Vec<String> = (0..500).map(|number| format!("f{number:03}")).collect();
    names.extend(["a), b".to_owned(), "z/authorized_keys".to_owned()]);
    let list = deleting(&workspace("/srv/app", &[]), &names);
    let text = list.to_string();
    assert!(text.starts_with(r#"502 files deleted (z/authorized_keys, "a), b", f000, "#), "{text}");
    assert!(text.contains("f037, and 462 more); list "), "{text}");
    assert_eq!(list.file_counts(), [0, 0, 502]);
}

#[test]
fn no_workspace_on_this_machine_may_hold_or_lie_in_castellans_files() {
    let own_files = OwnFiles::new(None, ["/srv/desk/data".to_owned()], crate::Case::Matters);
    let gate = Gate { machine: Some(Machine { own_files, hostname: None }), ..Gate::default() };
    let local = Host { name: "local".into(), ..host() };
    for (root, paths, is_allowed) in [
        ("/", &[][..], false),
        ("/srv/desk", &[], false),
        ("/srv/desk/data/baselines", &[], false),
        ("/srv", &["app", "desk"], false),
        ("/srv/desk", &["app"], true),
        ("/srv/desk/dat", &[], true),
    ] {
        let judged = gate.judge_own(workspace(root, paths).snapshot());
        assert_eq!(gate.check_place(&judged, &local, "/").is_ok(), is_allowed, "{root} {paths:?}");
        assert_eq!(gate.check_place(&judged, &host(), "/"), Ok(()));
    }
}

#[test]
fn an_id_must_name_one_checkpoint_and_none_names_the_newest_that_no_restore_took() {
    let mut all = Checkpoints::new(workspace("/srv/app", &[]), true);
    all.add(checkpoint("abcd1", Occasion::Asked("first".into())));
    all.add(checkpoint("abcd2", Occasion::BeforeCommand));
    all.add(checkpoint("ef", Occasion::BeforeRestore));
    let found =
        [None, Some("ABCD1"), Some("ef00"), Some("abcd"), Some("ef")].map(|id| all.find(id).map(Checkpoint::label));
    assert_eq!(found, [Some("auto"), Some("first"), Some("before restore"), None, None]);
    assert!(Checkpoint::read(&format!("@checkpoint {:;<40} 1 1", "a"), Occasion::BeforeCommand).is_none());
}

#[test]
fn every_statement_fits_the_line_that_busybox_takes() {
    let workspace = workspace("/srv/app", &[]);
    let line = workspace.restore(&deleting(&workspace, &["a".to_owned()]));
    assert!(line.typed(1000).lines().all(|line| line.len() <= 1000));
    assert_eq!(line.typed(usize::MAX).matches('\'').count(), 2, "a script holds a single quote");
}
