//! Files through the bastion's SFTP, and where it forbids that.

use castellan_lab::{Account, Asset, Lab, LabBuilder, RuleAction};

use super::*;
use crate::support::Scene;

async fn scene(lab: LabBuilder) -> Scene {
    let scene = Scene::start(lab, config("FULL_ACCESS", json!({"transferDirs": ["~/shared"]}))).await;
    fs::create_dir(scene.home.path("shared")).unwrap();
    fs::write(scene.home.path("shared/up.bin"), noise(400_000, 3)).unwrap();
    scene
}

fn web() -> Asset {
    Asset::new("web/1 东", "203.0.113.1").node("prod").file("app.conf", "port = 80\n")
}

async fn edit(scene: &Scene, new: &str, more: Value) -> Answer {
    scene
        .fleet("file_edit", merged(json!({"hosts": "203.0.113.1", "path": "app.conf", "old": "80", "new": new}), more))
        .await
}

async fn copy(scene: &Scene, direction: &str, path: &str, local_path: &str) -> Answer {
    scene
        .fleet(
            "file_copy",
            json!({"hosts": "203.0.113.1", "direction": direction, "path": path, "localPath": local_path}),
        )
        .await
}

#[tokio::test]
async fn an_edit_an_upload_and_a_download_go_by_sftp_on_the_same_login_from_any_root() {
    for root in ["/tmp", "/"] {
        let scene = scene(Lab::builder().renames_duplicates().asset(web().sftp_root(root).without_delete())).await;
        edit(&scene, "8080", json!({})).await.ok();
        copy(&scene, "put", "up.bin", "up.bin").await.ok();
        copy(&scene, "get", "up.bin", "down.bin").await.ok();
        assert!(fs::read(scene.home.path("shared/down.bin")).unwrap() == noise(400_000, 3));
        let log = scene.lab.file_log();
        assert_eq!((log.len(), scene.lab.connections()), (3, 1), "{log:?}");
        for (entry, words) in log.iter().zip([["Upload", "app.conf"], ["Upload", "up.bin"], ["Download", "up.bin"]]) {
            assert_holds(&format!("{entry:?}"), &words);
            assert!(!Path::new(&entry.path).parent().unwrap().exists(), "{entry:?}");
        }
        assert!(!format!("{:?}", scene.lab.audit()).contains("8080"));
    }
}

#[tokio::test]
async fn the_chosen_account_has_its_own_folder() {
    let accounts = [Account::new("Deploy/user", "ops"), Account::new("Other", "app")];
    let scene = scene(Lab::builder().asset(web().accounts(accounts))).await;
    edit(&scene, "8080", json!({"account": "ops"})).await.ok();
    assert_holds(&format!("{:?}", scene.lab.file_log()), &["ops", "app.conf"]);
}

#[tokio::test]
async fn where_transfers_are_forbidden_a_copy_is_refused_and_an_edit_is_typed_readably() {
    for (asset, why) in [(web().without_upload().without_download(), "forbid"), (web().without_sftp(), "sftp protocol")]
    {
        let scene = scene(Lab::builder().asset(asset).rule("reboot", RuleAction::Reject)).await;
        let file = scene.lab.home("web/1 东").join("app.conf");
        for (direction, path, local_path) in [("put", "up.bin", "up.bin"), ("get", "app.conf", "down.conf")] {
            assert_holds(&copy(&scene, direction, path, local_path).await.fails("TRANSFER_REFUSED").text, &[why]);
        }
        assert_eq!(names_in(scene.home.path("shared")), ["up.bin"]);

        // The filter sees the words of the new lines, whatever stands before them.
        for new in ["80\nreboot", "80\treboot"] {
            edit(&scene, new, json!({})).await.fails("BASTION_REJECTED");
        }
        let edited = edit(&scene, "8080", json!({})).await.ok();
        assert_eq!(fs::read_to_string(&file).unwrap(), "port = 8080\n");
        assert_holds(&format!("{:?}", scene.lab.audit()), &["port = 8080"]);
        scene.undo(&scene.home, &edited).await.ok();
        assert_eq!(fs::read_to_string(&file).unwrap(), "port = 80\n");

        // A file that could not be fetched, or could not be put back, is not removed.
        for size in [400_000, 4_000] {
            fs::write(file.with_extension("bin"), noise(size, 4)).unwrap();
            let removal =
                json!({"hosts": "203.0.113.1", "reason": "test", "steps": [{"path": "app.bin", "remove": true}]});
            scene.fleet("change", removal).await.fails("BACKUP_FAILED");
            assert!(file.with_extension("bin").exists());
        }
    }
}
