use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::sync::Arc;

use bytes::Bytes;
use castellan_lab::{Account, Asset, CutOff, Fault, FileOperation, Lab};
use russh::client::Handle;
use russh_sftp::client::RawSftpSession;
use russh_sftp::client::error::Error;
use russh_sftp::protocol::{Close, FileAttributes, Open, OpenFlags, Packet, Stat, StatusCode, Write};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::task::JoinSet;

use crate::client::{PROMPT, Pinned, Screen, log_in, web};

const BLOCK: usize = 32 * 1024;

async fn open_sftp(link: &Handle<Pinned>) -> RawSftpSession {
    let channel = link.channel_open_session().await.unwrap();
    channel.request_subsystem(true, "sftp").await.unwrap();
    let sftp = RawSftpSession::new(channel.into_stream());
    sftp.set_timeout(120);
    sftp.init().await.unwrap();
    sftp
}

/// Keeps a test's files in the asset's throwaway home.
fn at_home() -> Asset {
    web().sftp_root("~")
}

/// Each name with its mode, sorted.
async fn list(sftp: &RawSftpSession, path: &str) -> Vec<String> {
    let handle = sftp.opendir(path).await.unwrap().handle;
    let mut names = Vec::new();
    while let Ok(batch) = sftp.readdir(&handle).await {
        names.extend(batch.files.iter().map(|file| format!("{} {:o}", file.filename, file.attrs.permissions.unwrap())));
    }
    names.sort();
    names
}

async fn open(sftp: &RawSftpSession, path: &str, flags: OpenFlags) -> Result<String, Error> {
    Ok(sftp.open(path, flags, FileAttributes::empty()).await?.handle)
}

async fn put(sftp: &RawSftpSession, path: &str, flags: OpenFlags, text: &str) -> Result<(), Error> {
    let handle = open(sftp, path, flags).await?;
    sftp.write(&handle, 0, text.into()).await?;
    sftp.close(handle).await.map(drop)
}

fn code<T>(outcome: Result<T, Error>) -> StatusCode {
    match outcome {
        Ok(_) => StatusCode::Ok,
        Err(Error::Status(status)) => status.status_code,
        Err(other) => panic!("{other}"),
    }
}

#[tokio::test]
async fn the_tree_has_nodes_assets_and_accounts() {
    let accounts = [Account::new("On call", "ops"), "dba".into(), Account::manual_input("secret")];
    let lab = Lab::builder().assets([
        Asset::new("a/b", "10.0.0.1").node("eu/west").sftp_root("~").file("first", ""),
        Asset::new("a_b", "10.0.0.2").node("eu/west"),
        Asset::new("db", "10.0.0.3").accounts(accounts).sftp_root("${HOME}/${ACCOUNT}").file("ops/mine", "123"),
        Asset::new("switch", "10.0.0.4").without_sftp(),
    ]);
    let lab = lab.start().await.unwrap();
    let link = log_in(&lab).await;
    let sftp = open_sftp(&link).await;
    assert_eq!(list(&sftp, "/").await, ["Default 40444"]);
    assert_eq!(list(&sftp, "/Default").await, ["db 40644", "eu_west 40444"]);
    assert_eq!(list(&sftp, "/Default/eu_west").await, ["a_b 40644", "a_b_ 40644"]);
    assert_eq!(list(&sftp, "/Default/db").await, ["On call 40755", "dba 40755"]);
    assert_eq!(list(&sftp, "/Default").await, ["db 40444", "eu_west 40444"]);
    assert_eq!(sftp.stat("/Default/db/On call/mine").await.unwrap().attrs.size, Some(3));
    assert_eq!(code(sftp.stat("/Default/eu_west/a_b/first").await), StatusCode::Ok);
    assert_eq!(code(sftp.stat("/Default/eu_west/a_b/second").await), StatusCode::NoSuchFile);
    for path in ["/Default/switch", "/Default/db/ops/mine", "/db", "/Default/eu_west/a_b/../home"] {
        assert_eq!(code(sftp.stat(path).await), StatusCode::Failure, "{path}");
    }
    assert_eq!(lab.file_log(), []);
}

#[tokio::test]
async fn paths_are_joined_to_tmp_beside_a_working_shell() {
    let scratch = tempfile::tempdir_in("/tmp").unwrap();
    let real = scratch.path().join("note").display().to_string();
    let lab = Lab::builder().asset(web()).start().await.unwrap();
    let link = log_in(&lab).await;
    let mut screen = Screen::shell(&link).await;
    let sftp = open_sftp(&link).await;
    put(&sftp, &real.replacen("/tmp", "/Default/web", 1), OpenFlags::WRITE, "landed\x03").await.unwrap();
    assert!(screen.run(&format!("cat {real}"), PROMPT).await.contains("landed"));
    assert_eq!(code(open(&sftp, &format!("/Default/web{real}"), OpenFlags::READ).await), StatusCode::NoSuchFile);

    let log: Vec<_> = lab.file_log().into_iter().map(|entry| (entry.operation, entry.path, entry.success)).collect();
    assert_eq!(
        log,
        [(FileOperation::Upload, real.clone(), true), (FileOperation::Download, format!("/tmp{real}"), false)]
    );
    assert_eq!((lab.file_log()[0].asset.as_str(), lab.file_log()[0].account.as_str()), ("web", "ops"));
    assert_eq!((lab.interrupts(), lab.typed()[1].len()), (0, 0));
    drop(sftp);
    lab.wait_until(|lab| lab.open_channels() == 1).await;
}

async fn operations_have_kokos_traps(asset: Asset) {
    let lab = Lab::builder().asset(asset.file("old", "a long text").file(".hidden", "")).start().await.unwrap();
    let (home, link) = (lab.home("web"), log_in(&lab).await);
    let sftp = open_sftp(&link).await;
    fs::set_permissions(home.join("old"), fs::Permissions::from_mode(0o640)).unwrap();
    symlink("old", home.join("link")).unwrap();
    symlink("nowhere", home.join("broken")).unwrap();

    for flags in [OpenFlags::APPEND, OpenFlags::CREATE | OpenFlags::EXCLUDE, OpenFlags::READ] {
        fs::write(home.join("old"), "a long text").unwrap();
        put(&sftp, "/Default/web/old", OpenFlags::WRITE | flags, "new").await.unwrap();
        assert_eq!(fs::read_to_string(home.join("old")).unwrap(), "new");
    }
    let private = FileAttributes { permissions: Some(0o600), ..FileAttributes::empty() };
    sftp.setstat("/Default/web/old", private).await.unwrap();
    assert_eq!(list(&sftp, "/Default/web").await, ["link 100640", "old 100640"]);
    assert_eq!(code(sftp.stat("/Default/web/.hidden").await), StatusCode::Ok);
    assert_eq!(code(sftp.rename("/Default/web/old", "/Default/web/.hidden").await), StatusCode::Failure);

    sftp.mkdir("/Default/web/a/b/c", FileAttributes::empty()).await.unwrap();
    sftp.rename("/Default/web/old", "/Default/web/a/b/c/.moved").await.unwrap();
    assert!(home.join("a/b/c/.moved").exists());
    sftp.rmdir("/Default/web/a").await.unwrap();
    assert!(!home.join("a").exists());
    assert_eq!(code(sftp.rmdir("/Default/web").await), StatusCode::PermissionDenied);
}

#[tokio::test]
async fn operations_on_this_machine_have_kokos_traps() {
    operations_have_kokos_traps(at_home()).await;
}

#[tokio::test]
#[ignore = "needs OpenSSH's sftp-server"]
async fn operations_through_a_server_have_kokos_traps() {
    let asset = at_home().sftp_server(["/usr/lib/openssh/sftp-server"]);
    operations_have_kokos_traps(asset.clone()).await;
    blocks_arrive_in_any_order(asset).await;
}

#[tokio::test]
async fn each_permission_refuses_its_own_operations_and_logs_nothing() {
    use FileOperation::{Delete, Download, Mkdir, Rename, Rmdir, Upload};
    for (asset, forbidden) in [
        (at_home().without_upload(), &[Upload, Mkdir, Rename][..]),
        (at_home().without_download(), &[Download]),
        (at_home().without_delete(), &[Delete, Rmdir]),
    ] {
        let lab = Lab::builder().asset(asset.file("a", "").file("b", "").file("d/e", "")).start().await.unwrap();
        let link = log_in(&lab).await;
        let sftp = open_sftp(&link).await;
        let outcomes = [
            (Download, code(open(&sftp, "/Default/web/a", OpenFlags::READ).await)),
            (Upload, code(open(&sftp, "/Default/web/a", OpenFlags::WRITE).await)),
            (Mkdir, code(sftp.mkdir("/Default/web/new", FileAttributes::empty()).await)),
            (Rename, code(sftp.rename("/Default/web/a", "/Default/web/c").await)),
            (Delete, code(sftp.remove("/Default/web/b").await)),
            (Rmdir, code(sftp.rmdir("/Default/web/d").await)),
        ];
        for (operation, outcome) in outcomes {
            let is_allowed = !forbidden.contains(&operation);
            assert_eq!(
                outcome,
                if is_allowed { StatusCode::Ok } else { StatusCode::PermissionDenied },
                "{operation:?}"
            );
            assert_eq!(lab.file_log().iter().any(|entry| entry.operation == operation), is_allowed, "{operation:?}");
        }
    }
}

#[tokio::test]
async fn a_taken_name_can_get_a_suffix_and_dot_files_can_be_listed() {
    let lab = Lab::builder().asset(at_home().file(".app.conf", "old")).renames_duplicates().lists_dot_files();
    let lab = lab.start().await.unwrap();
    let link = log_in(&lab).await;
    let sftp = open_sftp(&link).await;
    put(&sftp, "/Default/web/.app.conf", OpenFlags::WRITE, "new").await.unwrap();
    let written = lab.file_log().remove(0).path;
    assert!(written.contains("/.app_duplicate_") && written.ends_with(".conf"), "{written}");
    assert_eq!(fs::read_to_string(written).unwrap(), "new");
    assert_eq!(fs::read_to_string(lab.home("web").join(".app.conf")).unwrap(), "old");
    assert_eq!(list(&sftp, "/Default/web").await.len(), 2);
}

#[tokio::test]
async fn an_unreachable_asset_may_come_back_but_an_ended_session_needs_a_new_channel() {
    let lab = Lab::builder().asset(at_home().file("a", "").fault(Fault::Refused)).start().await.unwrap();
    let link = log_in(&lab).await;
    let sftp = open_sftp(&link).await;
    assert_eq!(code(sftp.stat("/Default/web/a").await), StatusCode::ConnectionLost);
    lab.set_fault("web", None);
    assert_eq!(code(sftp.stat("/Default/web/a").await), StatusCode::Ok);
    lab.cut_off(CutOff::Idle);
    assert_eq!(code(sftp.stat("/Default/web/a").await), StatusCode::ConnectionLost);
    assert_eq!(code(open_sftp(&link).await.stat("/Default/web/a").await), StatusCode::Ok);
}

#[tokio::test]
async fn only_a_close_waits_for_a_write() {
    let lab = Lab::builder().asset(at_home()).start().await.unwrap();
    let link = log_in(&lab).await;
    let channel = link.channel_open_session().await.unwrap();
    channel.request_subsystem(true, "sftp").await.unwrap();
    let mut stream = channel.into_stream();
    // One write, so that the requests arrive together.
    let mut ask = async |requests: Vec<Packet>| {
        let packets: Vec<Bytes> = requests.into_iter().map(|request| request.try_into().unwrap()).collect();
        stream.write_all(&packets.concat()).await.unwrap();
        let mut replies = Vec::new();
        for _ in packets {
            let mut reply = vec![0; stream.read_u32().await.unwrap() as usize];
            stream.read_exact(&mut reply).await.unwrap();
            replies.push(match Packet::try_from(&mut Bytes::from(reply)).unwrap() {
                Packet::Status(status) => status.status_code.to_string(),
                Packet::Handle(opened) => format!("handle {}", opened.handle),
                Packet::Attrs(stat) => format!("{} bytes", stat.attrs.len()),
                other => panic!("{other:?}"),
            });
        }
        replies
    };
    let path = || "/Default/web/a".to_owned();
    let open = Open { id: 1, filename: path(), pflags: OpenFlags::WRITE, attrs: FileAttributes::empty() };
    let write = || Packet::Write(Write { id: 2, handle: "1".into(), offset: 0, data: "abc".into() });
    let stat = || Packet::Stat(Stat { id: 3, path: path() });
    assert_eq!(ask(vec![Packet::Open(open), write()]).await, ["handle 1", "Failure"]);
    let close = Packet::Close(Close { id: 4, handle: "1".into() });
    assert_eq!(ask(vec![write(), stat(), close, stat()]).await, ["Ok", "0 bytes", "Ok", "3 bytes"]);
}

#[tokio::test]
async fn reading_a_file_that_is_open_for_writing_writes_zeros() {
    let lab = Lab::builder().asset(at_home()).start().await.unwrap();
    let link = log_in(&lab).await;
    let sftp = open_sftp(&link).await;
    let handle = open(&sftp, "/Default/web/a", OpenFlags::READ | OpenFlags::WRITE).await.unwrap();
    sftp.write(&handle, 0, "abcdef".into()).await.unwrap();
    assert!(sftp.read(&handle, 1, 3).await.is_err());
    assert_eq!(fs::read(lab.home("web").join("a")).unwrap(), b"a\0\0\0ef");
}

/// Sends all the blocks of a file at once and backwards, and reads them the same way.
async fn blocks_arrive_in_any_order(asset: Asset) {
    let block = |number: u8| vec![number; BLOCK];
    let offset = |number: u8| u64::from(number) * BLOCK as u64;
    let lab = Lab::builder().asset(asset).start().await.unwrap();
    let link = log_in(&lab).await;
    let sftp = Arc::new(open_sftp(&link).await);
    let mut requests = JoinSet::new();

    let handle = open(&sftp, "/Default/web/big", OpenFlags::WRITE).await.unwrap();
    for number in (0..200).rev() {
        let (sftp, handle) = (sftp.clone(), handle.clone());
        requests.spawn(async move { drop(sftp.write(handle, offset(number), block(number)).await.unwrap()) });
    }
    std::mem::take(&mut requests).join_all().await;
    assert!(fs::read(lab.home("web").join("big")).unwrap() == (0..200).map(block).collect::<Vec<_>>().concat());

    let handle = open(&sftp, "/Default/web/big", OpenFlags::READ).await.unwrap();
    for number in (0..200).rev() {
        let (sftp, handle) = (sftp.clone(), handle.clone());
        // A longer read still gives one block.
        requests.spawn(async move {
            assert!(sftp.read(handle, offset(number), 1 << 17).await.unwrap().data == block(number))
        });
    }
    requests.join_all().await;
    assert_eq!(code(sftp.read(handle, offset(200), 1).await), StatusCode::Eof);
}

#[tokio::test]
async fn blocks_arrive_in_any_order_on_this_machine() {
    blocks_arrive_in_any_order(at_home()).await;
}
