//! What `doctor --connect` says of the way in, and of what the bastion allows.

use castellan_lab::{Flavour, V5Build};

use super::*;

async fn connect(home: &Home, target: &[&str]) -> (bool, String) {
    piped(home, &[&["doctor", "--connect"], target].concat(), "").await
}

#[tokio::test]
async fn by_the_api_it_names_the_release_and_the_permissions_and_enters_nothing_unasked() {
    for (version, release) in [(CoreVersion::V3, "v3 to v4.9"), (CoreVersion::V4, "v4.10 or later")] {
        let (scene, api) = Scene::with_api(with(Asset::without_upload), of(version), json!({})).await;
        let (passed, printed) = connect(&scene.home, &[]).await;
        assert!(passed && api.tokens().is_empty(), "{printed}");
        let words = [
            "accepts the access key of alice",
            release,
            "tokens, of which none was tried",
            "3 asset(s), 2 allow uploads and 3 downloads",
        ];
        assert_holds(&printed, &words);
        assert_holds(&connect(&scene.home, &["web-1"]).await.1, &["a shell as"]);
        api.revoke();
        let (passed, printed) = connect(&scene.home, &[]).await;
        assert!(!passed && printed.contains("rejected the access key"), "{printed}");
    }
}

#[tokio::test]
async fn a_user_who_is_offered_no_ssh_client_is_warned() {
    for web_only in [true, false] {
        let (scene, _api) =
            Scene::with_api(two_hosts(), ApiOptions { web_only, ..of(CoreVersion::V4) }, json!({})).await;
        let (passed, printed) = connect(&scene.home, &[]).await;
        let warning = "[WARN] way in: connection tokens, but the bastion offers this user no SSH client";
        assert!(passed && printed.contains(warning) == web_only, "{printed}");
    }
}

#[tokio::test]
async fn a_wrong_clock_is_a_warning() {
    let (scene, _api) =
        Scene::with_api(two_hosts(), ApiOptions { clock_offset: 4000, ..of(CoreVersion::Newest) }, json!({})).await;
    assert_holds(&connect(&scene.home, &[]).await.1, &["its clock is", "s from this machine's"]);
}

#[tokio::test]
async fn by_the_menu_it_counts_channels_and_tries_sftp() {
    for (lab, words) in [
        (two_hosts(), ["at least 9 on one login", "SFTP is offered"]),
        (two_hosts().channel_cap(3), ["only 3 on one login", "SFTP is offered"]),
        (two_hosts().channel_cap(1), ["only 1 on one login", "no channel is left for SFTP"]),
    ] {
        let scene = Scene::start(lab, json!({})).await;
        let (passed, printed) = connect(&scene.home, &[]).await;
        assert!(passed && scene.lab.entries().is_empty(), "{printed}");
        assert_holds(&printed, &[words[0], words[1], "`api.url` is not set"]);
    }
}

#[tokio::test]
async fn by_the_menu_it_names_the_version_or_the_other_way_in() {
    for (flavour, words) in [
        (Flavour::V2, "KoKo v2's menu"),
        (Flavour::V4, "KoKo v3's or v4's menu"),
        (Flavour::V5(V5Build::TextForSmallWindow), "KoKo v5's text mode, reached by a low window"),
        (Flavour::V5(V5Build::FullScreenOnly), "set `api.url`"),
    ] {
        let scene = Scene::start(two_hosts().flavour(flavour), json!({})).await;
        assert_holds(&connect(&scene.home, &[]).await.1, &[words]);
    }
}
