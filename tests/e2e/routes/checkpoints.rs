//! Checkpoints of a session's workspace, with real git.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use castellan_lab::{Asset, Lab};

use super::sessions::{call, command, create, occupy, text_of};
use super::*;
use crate::support::sshd::Sshd;
use crate::support::{Answer, Scene, two_hosts};

const STORES: &str = ".castellan/checkpoints-v1";
const NEEDS_APPROVAL: &str = "COMMAND_APPROVAL_REQUIRED";
const ODD_NAMES: [&[u8]; 10] = [
    b" two  words ",
    b"-rf",
    b"back\\slash\\1",
    b"\"quoted\"",
    b"it's %s",
    b"line\nbreak/inner",
    b"\x011\xff",
    b"*",
    b":(top)$(x)",
    "\u{4e2d}\u{6587}".as_bytes(),
];

fn write(folder: &Path, name: impl AsRef<Path>, content: impl AsRef<[u8]>) {
    let path = folder.join(name);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, content).unwrap();
}

fn read(folder: &Path, name: &str) -> String {
    fs::read_to_string(folder.join(name)).unwrap_or_else(|_| "absent".to_owned())
}

fn chmod(path: PathBuf, mode: u32) {
    fs::set_permissions(path, fs::Permissions::from_mode(mode)).unwrap();
}

/// The mode, owner and content of everything under `folder`.
fn state(folder: &Path) -> BTreeMap<PathBuf, String> {
    let mut all = BTreeMap::new();
    for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        let about = path.symlink_metadata().unwrap();
        let content = match fs::read_link(&path) {
            Ok(target) => target.as_os_str().as_bytes().to_vec(),
            Err(_) => fs::read(&path).unwrap_or_default(),
        };
        all.extend(about.is_dir().then(|| state(&path)).into_iter().flatten());
        all.insert(path, format!("{:o} {}:{} {}", about.mode(), about.uid(), about.gid(), content.escape_ascii()));
    }
    all
}

fn stores(home: &Path) -> usize {
    fs::read_dir(home.join(STORES)).map_or(0, Iterator::count)
}

/// A server in this mode, and the folder `app` in its home, with one file.
async fn start(mode: &str) -> (Home, Client, PathBuf) {
    let home = local_home(json!({"toolsets": ["sessions"], "permissionMode": mode}));
    let (client, app) = (home.serve().await, home.path("app"));
    write(&app, "main", "one");
    (home, client, app)
}

async fn open(client: &Client, more: Value) -> String {
    create(client, merged(json!({"target": "local", "workspace": "app"}), more)).await
}

async fn ask(client: &Client, tool: &str, id: &str, more: Value) -> Answer {
    call(client, tool, merged(json!({"session_id": id}), more)).await
}

async fn take(client: &Client, id: &str) -> String {
    ask(client, "checkpoint", id, json!({})).await.ok().string("checkpoint_id").to_owned()
}

async fn restore(client: &Client, id: &str) -> Answer {
    ask(client, "restore", id, json!({})).await
}

async fn labels(client: &Client, id: &str) -> Vec<String> {
    let listed = text_of(&ask(client, "checkpoints", id, json!({})).await.ok());
    listed.as_array().unwrap().iter().map(|row| row["label"].as_str().unwrap().to_owned()).collect()
}

/// For a server in FULL_ACCESS, whose `target` has this home directory.
async fn restores_every_byte_and_takes_that_back(client: &Client, target: &str, home: &Path) {
    let app = home.join("my 'app'");
    for name in ODD_NAMES {
        write(&app, OsStr::from_bytes(name), name);
    }
    write(&app, ".gitattributes", "* text eol=lf ident working-tree-encoding=UTF-16\n");
    write(&app, "private/key", b"$Id$\r\n\xb2\xe2\0no end");
    write(&app, "run", "#!/bin/sh\n");
    write(&app, "was-file", "");
    fs::create_dir_all(app.join("empty/inner")).unwrap();
    symlink("private/key", app.join("link")).unwrap();
    for (name, mode) in [("private/key", 0o600), ("private", 0o2750), ("run", 0o755)] {
        chmod(app.join(name), mode);
    }
    // Only root can.
    let _ = std::os::unix::fs::chown(app.join("private/key"), Some(12), Some(34));
    let before = state(&app);
    let id = create(client, json!({"target": target, "workspace": "~/my 'app'"})).await;
    let first = ask(client, "checkpoint", &id, json!({"label": "clean"})).await.ok();
    assert_eq!(first["files"], 15);

    for name in ODD_NAMES {
        fs::remove_file(app.join(OsStr::from_bytes(name))).unwrap();
        write(&app.join("new"), OsStr::from_bytes(name), "new");
    }
    for folder in ["private", "empty", "line\nbreak"] {
        fs::remove_dir_all(app.join(folder)).unwrap();
    }
    fs::remove_file(app.join("was-file")).unwrap();
    write(&app, "was-file/inner", "x");
    symlink(home, app.join("private")).unwrap();
    chmod(app.join("run"), 0o700);
    let touched = call(client, "exec", command(&id, "touch elsewhere")).await.ok();
    let mangled = state(&app);

    let restored = ask(client, "restore", &id, json!({"checkpoint_id": first.string("checkpoint_id")[..8]})).await.ok();
    assert_eq!(state(&app), before);
    let expected = json!({
        "restored_to": first["checkpoint_id"], "files_changed": 25, "changed": 1, "brought_back": 12, "deleted": 12,
        "undo_checkpoint_id": restored["undo_checkpoint_id"],
    });
    assert_eq!(text_of(&restored), expected);
    assert_eq!(labels(client, &id).await, ["before restore", "auto", "clean"]);
    ask(client, "restore", &id, json!({"checkpoint_id": restored["undo_checkpoint_id"]})).await.ok();
    assert_eq!(state(&app), mangled);
    let again = restore(client, &id).await.ok();
    assert_eq!((&again["restored_to"], &again["files_changed"]), (&touched["checkpoint_id"], &json!(0)));

    fs::remove_dir_all(&app).unwrap();
    ask(client, "restore", &id, json!({"checkpoint_id": first["checkpoint_id"]})).await.ok();
    assert_eq!((state(&app), stores(home)), (before, 1));
    assert_eq!(text_of(&ask(client, "destroy", &id, json!({})).await), json!({"destroyed": true}));
    assert_eq!(stores(home), 0);
}

#[tokio::test]
#[ignore = "needs git"]
async fn a_restore_is_exact_on_this_machine() {
    let (home, client, _) = start("FULL_ACCESS").await;
    restores_every_byte_and_takes_that_back(&client, "local", &home.path("")).await;
}

fn full_access() -> Value {
    json!({"toolsets": ["sessions"], "permissionMode": "FULL_ACCESS"})
}

#[tokio::test]
#[ignore = "needs git"]
async fn a_restore_is_exact_through_the_bastion() {
    let scene = Scene::start(two_hosts(), full_access()).await;
    restores_every_byte_and_takes_that_back(&scene, "web-2", &scene.lab.home("web-2")).await;
}

#[tokio::test]
#[ignore = "needs git and BusyBox"]
async fn a_restore_is_exact_with_busybox_alone_and_a_host_without_git_says_so() {
    let programs = tempfile::tempdir().unwrap();
    let installed = std::process::Command::new("busybox").args(["--install", "-s"]).arg(programs.path()).status();
    assert!(installed.unwrap().success());
    let asset = Asset::new("box", "203.0.113.1").shell(["busybox", "sh", "-i"]);
    let scene =
        Scene::start(Lab::builder().asset(asset.rc(format!("PATH={}", programs.path().display()))), full_access())
            .await;
    let refused = call(&scene, "create", json!({"target": "box", "workspace": "."})).await.fails("FILE_UNUSABLE");
    assert!(refused.text.contains("need git on the host"), "{}", refused.text);
    symlink("/usr/bin/git", programs.path().join("git")).unwrap();
    restores_every_byte_and_takes_that_back(&scene, "box", &scene.lab.home("box")).await;
}

#[tokio::test]
#[ignore = "needs git and sshd"]
async fn a_restore_is_exact_over_ssh() {
    let (sshd, home) = (Sshd::start().await, Home::empty());
    home.write_config(&merged(full_access(), json!({"ssh": sshd.enable(&home, "web")})).to_string());
    let client = home.serve().await;
    let plain = create(&client, json!({"target": "ssh:web"})).await;
    let there = PathBuf::from(call(&client, "exec", command(&plain, "echo $HOME")).await.ok().string("stdout").trim());
    assert!(there.starts_with(sshd.path("")), "{}", there.display());
    restores_every_byte_and_takes_that_back(&client, "ssh:web", &there).await;
}

#[tokio::test]
#[ignore = "needs git"]
async fn repositories_in_the_workspace_are_kept_as_files_and_neither_touched_nor_obeyed() {
    let home = local_home(merged(unguarded(), full_access()));
    let (client, app) = (home.serve().await, home.path("app"));
    write(&app, "main", "one");
    write(&app, "lib/code", "one");
    write(&app, ".gitattributes", "* filter=tell");
    for hook in ["tell", "reference-transaction", "post-index-change"] {
        write(&home.path("hooks"), hook, format!("#!/bin/sh\ntouch {}\n", home.path("obeyed").display()));
        chmod(home.path("hooks").join(hook), 0o755);
    }
    for folder in ["app", "app/lib"] {
        assert!(home.program("git", &["init", "-q", folder]).status().await.unwrap().success());
    }
    let hooks = home.path("hooks").display().to_string();
    let config = format!("[core]\nhooksPath={hooks}\nfsmonitor={hooks}/tell\n[filter \"tell\"]\nclean={hooks}/tell\n");
    for file in [".gitconfig", ".config/git/config", "app/.git/config", "app/lib/.git/config"] {
        write(&home.path(""), file, &config);
    }
    let (before, id) = (state(&app), open(&client, json!({})).await);
    let variables = "export GIT_INDEX_FILE=~/app/.git/index GIT_CONFIG_GLOBAL=~/.gitconfig";
    call(&client, "exec", command(&id, variables)).await.ok();
    call(&client, "exec", command(&id, "echo two > app/main; echo two > app/lib/code")).await.ok();
    assert_eq!(restore(&client, &id).await.ok()["changed"], 2);
    assert_eq!(state(&app), before);
    assert!(!home.path("obeyed").exists());
}

#[tokio::test]
#[ignore = "needs git"]
async fn ignored_files_survive_even_if_the_rules_have_changed() {
    let (_home, client, app) = start("FULL_ACCESS").await;
    let ignored = [".env", "logs/a", "node_modules/a", ".ssh/id", "a.tmp"];
    write(&app, ".gitignore", ".env\nlogs/\n!.ssh\n");
    for name in ignored.iter().chain(&["dist/a"]) {
        write(&app, name, "one");
    }
    let id = open(&client, json!({"checkpoint_ignores": ["*.tmp", "!dist", "!.ssh"]})).await;
    take(&client, &id).await;
    write(&app, ".gitignore", "main\n");
    for name in ignored.iter().chain(&["dist/a", "main", "logs/b", "b.tmp"]) {
        write(&app, name, "two");
    }
    let restored = restore(&client, &id).await.ok();
    assert_eq!(["main", "dist/a", "logs/b", "b.tmp"].map(|name| read(&app, name)), ["one", "one", "two", "two"]);
    assert_eq!(ignored.map(|name| read(&app, name)), ["two"; 5]);
    ask(&client, "restore", &id, json!({"checkpoint_id": restored["undo_checkpoint_id"]})).await.ok();
    assert_eq!(read(&app, "main"), "two");

    fs::remove_file(app.join("main")).unwrap();
    write(&app, "main/c.tmp", "only copy");
    let refused = restore(&client, &id).await.fails("FILE_UNUSABLE");
    assert!(refused.text.contains("in the way: ./main/c.tmp"), "{}", refused.text);
    assert_eq!(read(&app, "main/c.tmp"), "only copy");
}

#[tokio::test]
#[ignore = "needs git"]
async fn only_the_chosen_paths_are_kept() {
    let (_home, client, app) = start("FULL_ACCESS").await;
    let names = ["src/a", "conf/kept", "conf/other", "main"];
    names.iter().for_each(|name| write(&app, name, "one"));
    let id = open(&client, json!({"paths": ["./src/", "conf/kept", "later"], "auto_snapshot": false})).await;
    restore(&client, &id).await.fails("INVALID_ARGUMENT");
    take(&client, &id).await;
    names.iter().chain(&["later/a"]).for_each(|name| write(&app, name, "two"));
    call(&client, "exec", command(&id, "touch app/new")).await.ok();
    restore(&client, &id).await.ok();
    assert_eq!(names.map(|name| read(&app, name)), ["one", "one", "two", "two"]);
    assert!(app.join("new").exists() && !app.join("later").exists());
}

#[tokio::test]
#[ignore = "needs git"]
async fn an_automatic_checkpoint_shares_its_commands_approval_and_precedes_nothing_else() {
    let (home, client, app) = start("AUTO").await;
    let id = open(&client, json!({})).await;
    assert!(call(&client, "exec", command(&id, "cat app/main")).await.ok()["checkpoint_id"].is_null());
    let change = command(&id, "echo two > app/main");
    let asked = call(&client, "exec", change.clone()).await.fails(NEEDS_APPROVAL);
    assert!(asked.text.contains("will first take a checkpoint"), "{}", asked.text);
    assert_eq!(stores(&home.path("")), 0);
    call(&client, "exec", change).await.ok();
    assert_eq!((labels(&client, &id).await, read(&app, "main")), (vec!["auto".to_owned()], "two\n".to_owned()));
    let records =
        home.audit().into_iter().filter(|record| record["risk"] == "MODIFY" && record["operation"] != "intent");
    let records: Vec<Value> = records.map(|one| json!([one["operation"], one["result"], one["approvedBy"]])).collect();
    let expected =
        json!([["exec", "PENDING", null], ["session-checkpoint", "SUCCESS", null], ["exec", "SUCCESS", "confirm"]]);
    assert_eq!(Value::from(records), expected);

    ask(&client, "checkpoint", &id, json!({})).await.fails(NEEDS_APPROVAL);
    ask(&client, "checkpoint", &id, json!({"confirm": true})).await.ok();
}

#[tokio::test]
#[ignore = "needs git"]
async fn a_restore_is_approved_with_its_list_and_refused_if_that_is_out_of_date() {
    let (_home, client, app) = start("AUTO").await;
    write(&app, "old", "one");
    let (id, confirm) = (open(&client, json!({})).await, json!({"confirm": true}));
    ask(&client, "checkpoint", &id, json!({})).await.fails(NEEDS_APPROVAL);
    ask(&client, "checkpoint", &id, confirm.clone()).await.ok();
    fs::rename(app.join("old"), app.join("new")).unwrap();
    write(&app, "main", "two");
    let asked = restore(&client, &id).await.fails(NEEDS_APPROVAL);
    let list = "1 file changed (main); 1 file brought back (old); 1 file deleted (new); list ";
    assert!(asked.text.contains(list) && asked.text.contains("[MODIFY]"), "{}", asked.text);

    write(&app, "main", "six");
    ask(&client, "restore", &id, confirm.clone()).await.fails("FILE_CHANGED");
    ask(&client, "restore", &id, confirm.clone()).await.fails(NEEDS_APPROVAL);
    assert_eq!(read(&app, "main"), "six");
    ask(&client, "restore", &id, confirm.clone()).await.ok();
    assert_eq!(["main", "old", "new"].map(|name| read(&app, name)), ["one", "one", "absent"]);

    write(&app, "authorized_keys", "");
    restore(&client, &id).await.fails(NEEDS_APPROVAL);
    assert!(ask(&client, "restore", &id, confirm).await.fails(NEEDS_APPROVAL).text.contains("[DANGEROUS]"));
}

#[tokio::test]
#[ignore = "needs git"]
async fn a_file_that_changes_while_the_dialog_is_open_stops_the_restore() {
    let (home, _, app) = start("AUTO").await;
    let client = Client::spawn(home.command(&[]));
    client.initialize("2025-11-25", json!({"elicitation": {}})).await;
    let id = open(&client, json!({})).await;
    let approved = async |tool: &str, meanwhile: &str| {
        let pending = client.request("tools/call", json!({"name": tool, "arguments": {"session_id": id}}));
        let question = client.next_other().await;
        write(&app, "main", meanwhile);
        let yes = json!({"action": "accept", "content": {"approve": true}});
        client.send(json!({"jsonrpc": "2.0", "id": question["id"], "result": yes}));
        (question["params"]["message"].to_string(), pending.answer().await)
    };
    approved("session_checkpoint", "one").await.1.ok();
    write(&app, "new", "");
    let (question, answer) = approved("session_restore", "two").await;
    assert!(question.contains(": 1 file deleted (new); list"), "{question}");
    answer.fails("FILE_CHANGED");
    assert!(app.join("new").exists() && read(&app, "main") == "two");
}

#[tokio::test]
#[ignore = "needs git"]
async fn nothing_is_written_in_read_only_mode() {
    let (home, client, _) = start("READ_ONLY").await;
    let id = open(&client, json!({})).await;
    call(&client, "exec", command(&id, "cat app/main")).await.ok();
    call(&client, "exec", command(&id, "touch app/new")).await.fails("COMMAND_BLOCKED");
    ask(&client, "checkpoint", &id, json!({"confirm": true})).await.fails("COMMAND_BLOCKED");
    ask(&client, "destroy", &id, json!({})).await.ok();
    assert!(!home.path(".castellan").exists());
    assert!(home.audit().iter().all(|record| record["operation"] != "intent"));
}

#[tokio::test]
#[ignore = "needs git"]
async fn a_command_does_not_run_if_its_checkpoint_fails() {
    let (_home, client, app) = start("FULL_ACCESS").await;
    let id = open(&client, json!({})).await;
    let refused_for = async |cause: &str| {
        let refused = call(&client, "exec", command(&id, "echo two > app/main")).await.fails("BACKUP_FAILED");
        assert!(refused.text.contains(cause) && refused["delivery"] == "not_sent", "{}", refused.text);
    };
    fs::File::create(app.join("large")).unwrap().set_len(513 << 20).unwrap();
    refused_for("more than 512 MiB").await;
    fs::create_dir_all(app.join("d/".repeat(65))).unwrap();
    refused_for("more than 64 deep").await;
    (0..20_000).for_each(|number| fs::hard_link(app.join("main"), app.join(number.to_string())).unwrap());
    refused_for("more than 20000 files").await;
    assert_eq!(call(&client, "exec", command(&id, "cat app/main")).await.ok()["stdout"], "one");
}

#[tokio::test]
#[ignore = "needs git"]
async fn a_workspace_that_cannot_be_kept_opens_no_session() {
    let (home, client, _) = start("FULL_ACCESS").await;
    symlink(home.path("data"), home.path("link")).unwrap();
    for (arguments, code, said) in [
        (json!({"workspace": "~"}), "COMMAND_BLOCKED", "Castellan's own"),
        (json!({"workspace": "link"}), "COMMAND_BLOCKED", "Castellan's own"),
        (json!({"workspace": "absent"}), "FILE_UNUSABLE", "No such file"),
        (json!({"workspace": "app/main"}), "FILE_UNUSABLE", "Not a directory"),
        (json!({"workspace": "app", "paths": ["../data"]}), "INVALID_ARGUMENT", "`paths`"),
        (json!({"workspace": "app", "checkpoint_ignores": ["a\nb"]}), "INVALID_ARGUMENT", "one line"),
        (json!({"workspace": "app", "paths": vec!["a"; 33]}), "INVALID_ARGUMENT", "32 entries"),
        (json!({"paths": ["src"]}), "INVALID_ARGUMENT", "need `workspace`"),
    ] {
        let refused = call(&client, "create", merged(json!({"target": "local"}), arguments)).await.fails(code);
        assert!(refused.text.contains(said), "{}", refused.text);
    }
    assert_eq!(call(&client, "list", json!({})).await.text, "[]");
    let narrowed = open(&client, json!({"workspace": "~", "paths": ["app"]})).await;
    assert_eq!(ask(&client, "checkpoint", &narrowed, json!({})).await.ok()["files"], 1);
    ask(&client, "restore", &narrowed, json!({"checkpoint_id": "--help"})).await.fails("INVALID_ARGUMENT");
    let plain = create(&client, json!({"target": "local"})).await;
    assert!(ask(&client, "checkpoint", &plain, json!({})).await.fails("INVALID_ARGUMENT").text.contains("`workspace`"));
    assert!(labels(&client, &plain).await.is_empty());
}

#[tokio::test]
#[ignore = "needs git"]
async fn stores_go_with_a_busy_session_and_when_they_are_stale() {
    let home = local_home(merged(unguarded(), json!({"toolsets": ["sessions"], "replyWithin": 0})));
    let (client, folder) = (home.serve().await, home.path(STORES));
    write(&home.path("app"), "main", "one");
    for (name, days) in [("stale", 8), ("recent", 6)] {
        write(&folder.join(name), "HEAD", "");
        let used = SystemTime::now() - Duration::from_hours(24 * days);
        fs::File::open(folder.join(name)).unwrap().set_modified(used).unwrap();
    }
    let id = open(&client, json!({})).await;
    assert!(!folder.join("stale").exists());
    let pending = occupy(&home, &client, &id).await;
    assert_eq!(stores(&home.path("")), 2);
    assert_eq!(text_of(&ask(&client, "destroy", &id, json!({})).await), json!({"destroyed": true}));
    pending.answer().await.fails("COMMAND_INTERRUPTED");
    assert!(stores(&home.path("")) == 1 && folder.join("recent").exists());
}
