//! Reading and writing single files, on this machine.

use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};

use super::*;

async fn read(client: &Client, path: impl AsRef<Path>, more: Value) -> Answer {
    client.fleet("file_read", merged(json!({"host": "local", "path": path.as_ref()}), more)).await
}

#[tokio::test]
async fn a_file_is_read_by_lines_masked_and_a_directory_by_its_entries() {
    let (home, client) = local("READ_ONLY", json!({})).await;
    let (file, long) = (home.path("work/app.conf"), home.path("work/long.txt"));
    fs::write(&file, "port = 80\r\npassword = kT9vQ2xLm4\r\nlast").unwrap();
    let whole = read(&client, &file, json!({})).await.ok();
    assert_eq!(whole.printed(), "port = 80\npassword = ******\nlast");
    assert_holds(&whole.text, &["lines 1-3 of 3", "CRLF", "1 value(s) masked"]);
    assert_eq!(read(&client, "work/app.conf", json!({"offset": 2, "limit": 1})).await.printed(), "password = ******\n");
    assert_holds(read(&client, "~/work/", json!({})).await.ok().printed(), &["app.conf"]);

    fs::write(&long, (1..=5000).map(|line| format!("line {line}\n")).collect::<String>()).unwrap();
    let first = read(&client, &long, json!({})).await.ok();
    let next = first["hosts"][0]["nextOffset"].as_u64().unwrap();
    assert!(first.text.len() <= 8_000 && first.printed().ends_with(&format!("line {}\n", next - 1)), "{}", first.text);
    assert!(
        read(&client, "/proc/version", json!({})).await.ok().printed().starts_with("Linux")
            || cfg!(not(target_os = "linux"))
    );

    let (_, log) = client.finish().await;
    let audit = format!("{:?}", home.audit());
    assert!(audit.contains("file-read") && !audit.contains("kT9vQ2xLm4") && !log.contains("kT9vQ2xLm4"), "{audit}");
}

#[tokio::test]
async fn what_cannot_be_read_says_why() {
    let (home, client) = local("READ_ONLY", json!({})).await;
    fs::write(home.path("work/binary"), b"\x7fELF\0\x18").unwrap();
    fs::File::create(home.path("work/large")).unwrap().set_len((8 << 20) + 1).unwrap();
    symlink("loop", home.path("work/loop")).unwrap();
    for (path, code, words) in [
        ("work/none/such", "FILE_NOT_FOUND", "does not exist"),
        ("work/binary", "FILE_UNUSABLE", "binary"),
        ("work/binary/below", "FILE_UNUSABLE", "Not a directory"),
        ("work/large", "FILE_UNUSABLE", "8 MiB"),
        ("work/loop", "FILE_UNUSABLE", "symbolic links"),
        ("/dev/zero", "FILE_UNUSABLE", "device"),
        ("a\0b", "INVALID_ARGUMENT", "NUL"),
    ] {
        assert_holds(&read(&client, path, json!({})).await.fails(code).text, &[words]);
    }
}

#[tokio::test]
async fn a_link_gets_no_file_past_the_gate() {
    let (home, client) = local("READ_ONLY", json!({})).await;
    fs::write(home.path("work/id_rsa"), "key\n").unwrap();
    symlink("id_rsa", home.path("work/notes")).unwrap();
    symlink(home.path(".config/castellan/config.json"), home.path("work/settings")).unwrap();
    for path in ["work/id_rsa", "work/notes", "work/settings", ".config/castellan/config.json"] {
        read(&client, path, json!({})).await.fails("COMMAND_BLOCKED");
    }

    let (home, client) = local("FULL_ACCESS", json!({})).await;
    symlink(home.path(".config/castellan"), home.path("work/folder")).unwrap();
    client
        .fleet("file_write", on_local("work/folder/new.json", json!({"content": "{}"})))
        .await
        .fails("COMMAND_BLOCKED");
    fs::create_dir(home.path("work/.ssh")).unwrap();
    symlink(".ssh/authorized_keys", home.path("work/keys")).unwrap();
    let waiting = client.fleet("file_write", on_local("work/keys", json!({"content": "key\n"}))).await;
    assert_eq!(waiting["state"], "WAITING", "{}", waiting.text);
    assert_eq!(names_in(home.path("work/.ssh")), [""; 0]);
}

#[tokio::test]
async fn an_edit_follows_a_link_keeps_the_mode_and_other_names_and_can_be_undone() {
    let (home, client) = local("AUTO", json!({})).await;
    let (file, twin) = (home.path("work/real.conf"), home.path("work/twin.conf"));
    fs::write(&file, "size = 2\n").unwrap();
    fs::set_permissions(&file, fs::Permissions::from_mode(0o440)).unwrap();
    symlink("real.conf", home.path("work/link.conf")).unwrap();
    let edited =
        client.finished(&home, "file_edit", on_local("work/link.conf", json!({"old": "2", "new": "20"}))).await.ok();
    assert_holds(&edited.text, &["applied", "real.conf", "by the link", "-size = 2\n+size = 20"]);
    assert_eq!(
        (fs::read_to_string(&file).unwrap().as_str(), fs::metadata(&file).unwrap().mode() & 0o7777),
        ("size = 20\n", 0o440)
    );
    assert!(home.path("work/link.conf").is_symlink());

    fs::set_permissions(&file, fs::Permissions::from_mode(0o640)).unwrap();
    fs::hard_link(&file, &twin).unwrap();
    let shorter = client.finished(&home, "file_write", on_local(&file, json!({"content": "x\n"}))).await.ok();
    assert_eq!(fs::read_to_string(&twin).unwrap(), "x\n");
    assert_holds(&client.undo(&home, &edited).await.fails("FILE_CHANGED").text, &["altered since"]);
    client.undo(&home, &shorter).await.ok();
    assert_eq!(fs::read_to_string(&twin).unwrap(), "size = 20\n");
    client.undo(&home, &edited).await.ok();
    assert_eq!(
        (fs::read_to_string(&twin).unwrap().as_str(), fs::metadata(&file).unwrap().mode() & 0o7777),
        ("size = 2\n", 0o440)
    );
    assert_eq!(names_in(home.path("work")), ["link.conf", "real.conf", "twin.conf"]);
    assert_eq!(approvals_given(&home), 4);
}

#[tokio::test]
async fn new_files_folders_links_and_modes_are_all_taken_back() {
    let (home, client) = local("FULL_ACCESS", json!({})).await;
    fs::write(home.path("work/old"), noise(700_000, 1)).unwrap();
    fs::set_permissions(home.path("work/old"), fs::Permissions::from_mode(0o751)).unwrap();
    fs::write(home.path("work/script"), "true\n").unwrap();
    fs::write(home.path("work/empty"), "").unwrap();
    symlink("script", home.path("work/enabled")).unwrap();
    let steps = json!([
        {"path": "work/a/b/new.txt", "content": "one\n", "mode": "600"},
        {"path": "work/a/b/new.txt", "old": "one", "new": "two"},
        {"path": "work/old", "remove": true},
        {"path": "work/enabled", "remove": true},
        {"path": "work/enabled", "content": ""},
        {"path": "work/script", "content": "true\n", "mode": "0755"},
        {"path": "work/empty", "content": "full"},
        {"path": "work/never", "remove": true},
    ]);
    let changed = client.fleet("change", json!({"hosts": "local", "reason": "test", "steps": steps})).await.ok();
    let mode = |path: &str| fs::metadata(home.path(path)).unwrap().mode() & 0o7777;
    assert_eq!(
        (fs::read_to_string(home.path("work/a/b/new.txt")).unwrap().as_str(), mode("work/a/b/new.txt")),
        ("two\n", 0o600)
    );
    assert_eq!(
        (mode("work/script"), mode("work/enabled"), home.path("work/enabled").is_symlink()),
        (0o755, 0o644, false)
    );
    assert_eq!(names_in(home.path("work")), ["a", "empty", "enabled", "script"]);

    let undone = client.undo(&home, &changed).await.ok();
    assert_eq!(names_in(home.path("work")), ["empty", "enabled", "old", "script"]);
    assert!(
        fs::read(home.path("work/old")).unwrap() == noise(700_000, 1)
            && fs::read(home.path("work/empty")).unwrap().is_empty()
    );
    assert_eq!((mode("work/old"), mode("work/script") & 0o111), (0o751, 0));
    assert_eq!(fs::read_link(home.path("work/enabled")).unwrap(), Path::new("script"));
    assert_eq!(client.undo(&home, &changed).await.ok().each("outcome"), json!(["unchanged"]));
    client.undo(&home, &undone).await.ok();
    assert_eq!(names_in(home.path("work")), ["a", "empty", "enabled", "script"]);
}

#[tokio::test]
async fn a_file_that_changes_while_a_person_decides_is_not_touched() {
    let (home, client) = local("AUTO", json!({})).await;
    let file = home.path("work/app.conf");
    fs::write(&file, "a = 1\nb = 1\n").unwrap();
    let waiting = client.fleet("file_edit", on_local(&file, json!({"old": "b = 1", "new": "b = 2"}))).await;
    fs::write(&file, "a = 1\nb = 9\n").unwrap();
    let refused = client.finish_job(&home, waiting).await.fails("FILE_CHANGED");
    assert_eq!(refused.each("outcome"), json!(["untouched"]));
    assert_eq!((fs::read_to_string(&file).unwrap().as_str(), names_in(home.path("work")).len()), ("a = 1\nb = 9\n", 1));
}

#[tokio::test]
async fn the_validator_sees_the_new_content_and_its_no_keeps_the_old() {
    let (home, client) = local("FULL_ACCESS", json!({})).await;
    let file = home.path("work/it's here.conf");
    fs::write(&file, "mode = safe\n").unwrap();
    let edit = |new: &str, validate: &str| on_local(&file, json!({"old": "safe", "new": new, "validate": validate}));
    let refused = client.fleet("file_edit", edit("fast", "grep -c safe %s")).await.fails("VALIDATION_FAILED");
    assert_eq!((refused.each("outcome"), refused.each("exitCode")), (json!(["untouched"]), json!([1])));
    assert_eq!(names_in(home.path("work")), ["it's here.conf"]);
    client.fleet("file_edit", edit("fast", "true")).await.fails("INVALID_ARGUMENT");
    client.fleet("file_edit", edit("fast", "grep \"fast\" \"x%s\"")).await.fails("INVALID_ARGUMENT");
    client.fleet("file_edit", edit("fast", "grep -q fast '%s'")).await.ok();
    assert_eq!(fs::read_to_string(&file).unwrap(), "mode = fast\n");
}

#[tokio::test]
async fn backups_are_encrypted_bounded_and_expire() {
    let (home, client) = local("FULL_ACCESS", json!({"backups": {"maxMiB": 1, "keepDays": 2}})).await;
    fs::write(home.path("work/one"), "a telltale line\n".repeat(40_000)).unwrap();
    fs::write(home.path("work/two"), noise(600_000, 2)).unwrap();
    let write = |path: &str| client.fleet("file_write", on_local(path, json!({"content": "new\n"})));
    let first = write("work/one").await.ok();
    let folder = home.path("data/changes").join(first.string("changeId"));
    for name in names_in(&folder) {
        let stored = String::from_utf8_lossy(&fs::read(folder.join(&name)).unwrap()).into_owned();
        assert!(!stored.contains("telltale") && !stored.contains("work/one"), "{name}");
    }
    assert_holds(&write("work/two").await.fails("BACKUP_FAILED").text, &["backups.maxMiB", "nothing was changed"]);
    assert_eq!(fs::read(home.path("work/two")).unwrap().len(), 600_000);

    let long_ago = std::time::SystemTime::now() - std::time::Duration::from_hours(49);
    fs::File::options().write(true).open(folder.join("plan")).unwrap().set_modified(long_ago).unwrap();
    let second = write("work/two").await.ok();
    assert_holds(&client.undo(&home, &first).await.fails("UNKNOWN_CHANGE").text, &["2 days"]);
    client.fleet("undo", json!({"changeId": "../baselines"})).await.fails("UNKNOWN_CHANGE");

    let folder = home.path("data/changes").join(second.string("changeId"));
    let backup = folder.join(names_in(&folder).into_iter().find(|name| name.starts_with("backup-")).unwrap());
    fs::write(&backup, &fs::read(&backup).unwrap()[..1000]).unwrap();
    assert_holds(&client.undo(&home, &second).await.fails("BACKUP_FAILED").text, &["damaged"]);
    assert_eq!(fs::read_to_string(home.path("work/two")).unwrap(), "new\n");
}
