//! Generated files under generated names are edited through a real shell, and every other byte must stay.

use castellan_lab::{Asset, Lab};
use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;

use super::*;
use crate::support::{Scene, full_tier};

const SECRET: &str = "Zq7xKp2mVw9r";
const OLD: &str = "TARGET = old";

#[derive(Debug)]
struct Case {
    name: String,
    lines: Vec<String>,
    /// Where the edited line is.
    at: usize,
    new: String,
    is_crlf: bool,
    ends_in_newline: bool,
    is_gbk: bool,
}

fn cases() -> impl Strategy<Value = Case> {
    let name = "-?([a-c]|[ '\"\n\t$`\\\\*;!#~%]|配置){1,8}[a-z]?";
    let line = prop_oneof![
        4 => "[a-z \t'\"$`\\\\%!-]{0,30}",
        2 => "(端口|連接|乗|[a-z ]){1,10}",
        1 => Just(format!("password = {SECRET}")),
        1 => (2_000..40_000_usize).prop_map(|length| "long ".repeat(length / 5)),
    ];
    let new = prop_oneof![
        4 => "([a-z \t'\"$`\\\\%!-]|\n|新值){0,40}",
        1 => (1_000..12_000_usize).prop_map(|length| "wide ".repeat(length / 5)),
    ];
    (name, prop::collection::vec(line, 0..8), any::<prop::sample::Index>(), new, any::<[bool; 3]>()).prop_map(
        |(name, lines, at, new, [is_crlf, ends_in_newline, is_gbk])| Case {
            at: at.index(lines.len() + 1),
            new: format!("SET {new}."),
            name,
            lines,
            is_crlf,
            ends_in_newline,
            is_gbk,
        },
    )
}

impl Case {
    fn bytes(&self, edited_line: &str) -> Vec<u8> {
        // The first line shows the file's line end and its encoding.
        let mut lines = Vec::from_iter(["# 配置".to_owned()].into_iter().chain(self.lines.iter().cloned()));
        lines.insert(self.at + 1, edited_line.to_owned());
        let text = lines.join("\n") + if self.ends_in_newline { "\n" } else { "" };
        let text = if self.is_crlf { text.replace('\n', "\r\n") } else { text };
        if self.is_gbk { encoding_rs::GBK.encode(&text).0.into_owned() } else { text.into_bytes() }
    }
}

/// `folder` is the shell's directory on `host`.
async fn edit_and_undo(client: &Client, home: &Home, host: &str, folder: &Path, count: usize) {
    let mut runner = TestRunner::deterministic();
    client.run_on(host, &format!("cd {}", folder.display())).await.ok();
    for _ in 0..count {
        let case = cases().new_tree(&mut runner).unwrap().current();
        let (file, encoding) = (folder.join(&case.name), case.is_gbk.then_some("gbk"));
        let path = if case.name.starts_with('~') { format!("./{}", case.name) } else { case.name.clone() };
        fs::write(&file, case.bytes(OLD)).unwrap();
        let read = client
            .fleet("file_read", json!({"host": host, "path": path, "encoding": encoding, "maxChars": 200_000}))
            .await;
        assert!(read["ok"] == true && read.text.contains("# 配置\n"), "{host}: {}\n{case:?}", read.text);

        let edit = json!({"hosts": host, "path": path, "old": OLD, "new": case.new, "encoding": encoding});
        let edited = client.fleet("file_edit", edit).await;
        assert!(
            edited["ok"] == true && fs::read(&file).unwrap() == case.bytes(&case.new),
            "{host}: {}\n{case:?}",
            edited.text
        );
        let undone = client.undo(home, &edited).await;
        assert!(
            undone["ok"] == true && fs::read(&file).unwrap() == case.bytes(OLD),
            "{host}: {}\n{case:?}",
            undone.text
        );
        assert!(
            [&read, &edited, &undone].iter().all(|answer| !format!("{answer:?}").contains(SECRET)),
            "{host}: {case:?}"
        );
        assert_eq!(names_in(folder), [case.name.as_str()]);
        fs::remove_file(file).unwrap();
    }
    assert!(!format!("{:?}", home.audit()).contains(SECRET));
}

#[tokio::test]
async fn edits_are_exact_in_a_direct_shell() {
    let (home, client) = local("FULL_ACCESS", json!({})).await;
    edit_and_undo(&client, &home, "local", &home.path("work"), 40).await;
}

#[tokio::test]
async fn edits_are_exact_through_the_bastion_by_sftp_and_typed() {
    let asset = |name: &str, number: usize| Asset::new(name, format!("203.0.113.{number}"));
    let mut assets = vec![("sftp", asset("sftp", 1)), ("typed", asset("typed", 2).without_upload())];
    if full_tier() {
        assets.push(("ash", asset("ash", 3).without_sftp().shell(["busybox", "ash"])));
        assets.push(("zsh", asset("zsh", 4).without_upload().shell(["zsh"])));
    }
    let lab = Lab::builder().assets(assets.iter().map(|(_, asset)| asset.clone()));
    let Scene { client, home, lab } = Scene::start(lab, config("FULL_ACCESS", json!({}))).await;
    for (name, _) in assets {
        let folder = tempfile::tempdir().unwrap();
        edit_and_undo(&client, &home, name, folder.path(), 12).await;
    }
    assert!(!format!("{:?}", lab.audit()).contains(SECRET));
}

#[tokio::test]
async fn a_masked_value_can_be_neither_guessed_nor_overwritten() {
    let (home, client) = local("FULL_ACCESS", json!({})).await;
    let content = format!("password = {SECRET}\nport = 80\n");
    fs::write(home.path("work/db.conf"), &content).unwrap();
    let edit =
        |old: &str, new: &str| client.fleet("file_edit", on_local("work/db.conf", json!({"old": old, "new": new})));
    let [right, wrong] =
        [edit("= Zq7", "= x").await.fails("EDIT_REFUSED"), edit("= Ab1", "= x").await.fails("EDIT_REFUSED")];
    assert_eq!(right.text, wrong.text);
    edit("port = 80", "copy = ******").await.fails("EDIT_REFUSED");
    client
        .fleet("file_write", on_local("work/db.conf", json!({"content": "password = ******\n"})))
        .await
        .fails("EDIT_REFUSED");
    assert_eq!(fs::read_to_string(home.path("work/db.conf")).unwrap(), content);
}
