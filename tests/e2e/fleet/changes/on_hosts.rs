//! Files of other users on real hosts, by every route, and on hosts that lack things.

use super::*;
use crate::support::test_host::{Access, Route, TestHost};

async fn access(host: &TestHost, route: Route) -> Access<'_> {
    let access = host.access(route, config("FULL_ACCESS", json!({"transferDirs": ["~/shared"]}))).await;
    fs::create_dir(access.home.path("shared")).unwrap();
    fs::write(access.home.path("shared/up.bin"), noise(600_000, 5)).unwrap();
    access
}

async fn describe(host: &TestHost) -> String {
    host.run("cd /srv/app; ls -A . /tmp /var/tmp; stat -c '%n %U:%G %a' *; getfacl -s *; sha256sum *").await
}

/// An edit, a removal and an upload over a file, and then their undoing. `owner` has the files, and `user` works on them.
async fn change_and_undo(host: &TestHost, route: Route, user: Option<&str>, owner: &str) {
    host.run(&format!(
        "rm -rf /srv/app; mkdir /srv/app; cd /srv/app; echo 'pool = 2' >app.conf; head -c 500000 /dev/urandom >data.bin
         echo gone >old.conf; chown -R {owner}: .; chmod 640 *; setfacl -m u:svc:r app.conf old.conf"
    ))
    .await;
    let (before, access) = (describe(host).await, access(host, route).await);
    let (client, home, context) = (access.serve().await, &access.home, format!("{route:?} as {user:?}"));
    let steps = json!([
        {"path": "/srv/app/app.conf", "old": "2", "new": "20"},
        {"path": "/srv/app/old.conf", "remove": true},
        {"path": "/srv/app/data.bin", "localPath": "up.bin"},
    ]);
    let changed =
        client.fleet("change", json!({"hosts": access.target, "as": user, "reason": "test", "steps": steps})).await;
    assert_eq!(changed.each("outcome"), json!(["applied"]), "{context}: {}", changed.text);
    let read = client.fleet("file_read", json!({"host": access.target, "as": user, "path": "/srv/app/app.conf"})).await;
    assert_eq!(read.printed(), "pool = 20\n");
    let both =
        [format!("app.conf {owner}:{owner} 640"), format!("data.bin {owner}:{owner} 640"), "user:svc:r--".to_owned()];
    assert_holds(&describe(host).await, &both.each_ref().map(String::as_str));
    let get = json!({"hosts": access.target, "as": user, "direction": "get", "path": "/srv/app/data.bin", "localPath": "down.bin"});
    client.fleet("file_copy", get).await.ok();
    assert!(fs::read(home.path("shared/down.bin")).unwrap() == noise(600_000, 5), "{context}");
    client.undo(home, &changed).await.ok();
    assert_eq!(
        describe(host).await.replace(char::is_whitespace, " "),
        before.replace(char::is_whitespace, " "),
        "{context}"
    );
}

#[tokio::test]
#[ignore = "needs root"]
async fn bytes_owner_mode_and_acl_are_kept_on_every_route_and_as_any_user() {
    let host = TestHost::builder().sudoers(NOPASSWD).start().await;
    for route in Route::ALL {
        for (user, owner) in [(None, "ops"), (Some("root"), "app"), (Some("app"), "app")] {
            change_and_undo(&host, route, user, owner).await;
        }
    }
}

#[tokio::test]
#[ignore = "needs root"]
async fn busybox_is_enough_without_sftp_perl_or_python() {
    let host = TestHost::builder().login_shell("ash").sudoers(NOPASSWD).start().await;
    host.run(
        "sed -i '/^Subsystem/d' /etc/ssh/sshd_config; kill -HUP $(cat /run/sshd.pid); rm -f /usr/bin/perl* /usr/bin/python*
         for name in sh cat cp mv rm ls ln truncate id stat head tail base64 sha256sum readlink chmod chown touch sync unlink mkdir rmdir; do
           busybox ln -sf busybox /usr/bin/$name
         done
         until echo | nc -w1 127.0.0.1 22 | grep -q SSH; do sleep 0.05; done",
    )
    .await;
    for route in [Route::Ssh, Route::Bastion] {
        change_and_undo(&host, route, Some("root"), "app").await;
    }
    change_and_undo(&host, Route::Ssh, None, "ops").await;
}

#[tokio::test]
#[ignore = "needs root"]
async fn a_file_that_cannot_be_moved_is_written_in_place_and_a_full_disk_leaves_it_whole() {
    let host = TestHost::builder().sudoers(NOPASSWD).start().await;
    host.run(
        "mkdir /srv/small; mount -t tmpfs -o size=64k none /srv/small; echo old >/srv/small/real; touch /srv/mounted
         mount --bind /srv/small/real /srv/mounted; echo old >/srv/shared; chmod 666 /srv/shared; echo old >/srv/closed",
    )
    .await;
    let access = access(&host, Route::Ssh).await;
    let client = access.serve().await;
    let write = |path: &str, user: Option<&str>, content: &str| {
        client.fleet("file_write", json!({"hosts": access.target, "as": user, "path": path, "content": content}))
    };
    for (path, user) in [("/srv/mounted", Some("root")), ("/srv/shared", None)] {
        let written = write(path, user, "new and longer\n").await.ok();
        assert_eq!(host.run(&format!("cat {path}; stat -c %U {path}")).await, "new and longer\nroot\n");
        client.undo(&access.home, &written).await.ok();
        assert_eq!(host.read(path).await, "old\n");
    }
    for path in ["/srv/mounted", "/srv/small/real"] {
        let refused = write(path, Some("root"), &"too much\n".repeat(20_000)).await.fails("WRITE_FAILED");
        assert_eq!((refused.each("outcome"), host.read(path).await.as_str()), (json!(["untouched"]), "old\n"));
    }
    assert_holds(&write("/srv/closed", None, "new\n").await.fails("FILE_UNUSABLE").text, &["`as`"]);
    assert_holds(
        &write("/proc/sys/net/ipv4/ip_forward", Some("root"), "1\n").await.fails("FILE_UNUSABLE").text,
        &["kernel"],
    );
    assert_eq!(
        host.run("ls -A /srv /srv/small /var/tmp").await,
        "/srv:\nclosed\nmounted\nshared\nsmall\n\n/srv/small:\nreal\n\n/var/tmp:\n"
    );
}

#[tokio::test]
#[ignore = "needs root"]
async fn a_large_file_goes_there_and_back_whole() {
    let host = TestHost::start("app-1").await;
    let (access, bytes) = (access(&host, Route::Ssh).await, noise(9_000_001, 6));
    fs::write(access.home.path("shared/large"), &bytes).unwrap();
    let client = access.serve().await;
    for (direction, local_path) in [("put", "large"), ("get", "back")] {
        let copy = json!({"hosts": access.target, "direction": direction, "path": "large", "localPath": local_path});
        client.fleet("file_copy", copy).await.ok();
    }
    assert!(
        host.read_bytes("/home/ops/large").await == bytes
            && fs::read(access.home.path("shared/back")).unwrap() == bytes
    );
}

#[tokio::test]
#[ignore = "needs root"]
async fn of_two_assets_with_one_name_only_the_right_one_gets_the_bytes() {
    let (one, two) = tokio::join!(TestHost::start("twin"), TestHost::start("twin"));
    let assets = [one.asset("203.0.113.1").sftp_root("~"), two.asset("203.0.113.2").sftp_root("~")];
    let scene =
        crate::support::Scene::start(castellan_lab::Lab::builder().assets(assets), config("FULL_ACCESS", json!({})))
            .await;
    for (address, host) in [("203.0.113.2", &two), ("203.0.113.1", &one)] {
        scene.fleet("file_write", json!({"hosts": address, "path": "note", "content": address})).await.ok();
        assert_eq!(host.read("/home/ops/note").await, address);
    }
    let log = scene.lab.file_log();
    assert!(log.len() == 2 && log.iter().all(|entry| entry.success), "{log:?}");
}
