//! Which files of this machine a copy may touch.

use std::os::unix::fs::symlink;

use super::*;

fn copy(direction: &str, path: &str, local_path: impl AsRef<Path>) -> Value {
    on_local(path, json!({"direction": direction, "localPath": local_path.as_ref()}))
}

#[tokio::test]
async fn a_copy_reaches_only_the_listed_folders_and_never_castellans_own_files() {
    let (_home, client) = local("FULL_ACCESS", json!({})).await;
    assert_holds(
        &client.fleet("file_copy", copy("put", "work/x", "x")).await.fails("TRANSFER_REFUSED").text,
        &["transferDirs"],
    );

    let (home, client) = local("FULL_ACCESS", json!({"transferDirs": ["~/shared", "~/.config"]})).await;
    fs::create_dir(home.path("shared")).unwrap();
    fs::write(home.path("work/private"), "x").unwrap();
    symlink("../work", home.path("shared/way-out")).unwrap();
    for local_path in
        ["../work/private", "way-out/private", "way-out/new", "~/.config/castellan/config.json", "/etc/hostname"]
    {
        client.fleet("file_copy", copy("put", "work/x", local_path)).await.fails("TRANSFER_REFUSED");
        client.fleet("file_copy", copy("get", "work/private", local_path)).await.fails("TRANSFER_REFUSED");
    }
    client.fleet("file_copy", copy("put", "work/x", "missing")).await.fails("FILE_NOT_FOUND");
    client.fleet("file_copy", copy("put", "work/x", ".")).await.fails("FILE_UNUSABLE");
    assert_eq!(names_in(home.path("work")), ["private"]);
}

#[tokio::test]
async fn a_download_is_asked_about_replaces_nothing_and_shows_the_model_no_byte() {
    let (home, client) = local("AUTO", json!({"transferDirs": ["~/shared"]})).await;
    fs::write(home.path("work/report.txt"), "telltale\n").unwrap();
    let got = client.finished(&home, "file_copy", copy("get", "work/report.txt", "today/")).await.ok();
    assert_eq!(
        (fs::read_to_string(home.path("shared/today/report.txt")).unwrap().as_str(), approvals_given(&home)),
        ("telltale\n", 1)
    );
    assert_holds(
        &client.fleet("file_copy", copy("get", "work/report.txt", "today")).await.fails("FILE_UNUSABLE").text,
        &["exists"],
    );
    let put = client.finished(&home, "file_copy", copy("put", "work/back.txt", "today/report.txt")).await.ok();
    assert_eq!(fs::read_to_string(home.path("work/back.txt")).unwrap(), "telltale\n");
    assert!(!format!("{got:?} {put:?} {:?}", client.undo(&home, &put).await.ok()).contains("telltale"));

    let (home, client) = local("READ_ONLY", json!({"transferDirs": ["~/shared"]})).await;
    fs::write(home.path("work/report.txt"), "x").unwrap();
    client.fleet("file_copy", copy("get", "work/report.txt", "copy")).await.fails("COMMAND_BLOCKED");
}

#[tokio::test]
async fn each_hosts_download_has_a_folder_of_its_own() {
    let settings = config("FULL_ACCESS", json!({"transferDirs": ["~/shared"]}));
    let scene = crate::support::Scene::start(web_hosts(2), settings).await;
    for host in ["web-1", "web-2"] {
        fs::write(scene.lab.home(host).join("app.log"), host).unwrap();
    }
    scene
        .fleet("file_copy", json!({"hosts": "web-*", "path": "app.log", "localPath": "logs", "direction": "get"}))
        .await
        .ok();
    for host in ["web-1", "web-2"] {
        assert_eq!(fs::read_to_string(scene.home.path(&format!("shared/logs/{host}/app.log"))).unwrap(), host);
    }
}
