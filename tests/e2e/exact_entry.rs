//! Exact entry on every way in. What was opened is taken from the bastion's own record, not from Castellan's answer.

use castellan_lab::{Account, ApiOptions, Asset, CoreVersion, Flavour, Lab, LabBuilder, Language, V5Build};
use futures::future::join_all;
use serde_json::{Value, json};

use crate::support::Scene;

#[derive(Clone, Copy, Debug)]
enum Way {
    Menu(Flavour, Language),
    /// v5, for a user who has chosen text mode.
    PreferredTextMode,
    Api(Flavour, CoreVersion),
}

const WAYS: [Way; 8] = [
    Way::Menu(Flavour::V2, Language::English),
    Way::Menu(Flavour::V3, Language::Chinese),
    Way::Menu(Flavour::V4, Language::English),
    Way::Menu(Flavour::V5(V5Build::TextForSmallWindow), Language::Chinese),
    Way::Menu(Flavour::V5(V5Build::TextForUnknownTerminal), Language::English),
    Way::PreferredTextMode,
    Way::Api(Flavour::V3, CoreVersion::V3),
    Way::Api(Flavour::V5(V5Build::FullScreenOnly), CoreVersion::Newest),
];

impl Way {
    async fn start(self, lab: LabBuilder) -> Scene {
        let lab = match self {
            Self::Menu(flavour, language) => lab.flavour(flavour).language(language),
            Self::PreferredTextMode => lab.flavour(Flavour::V5(V5Build::TextForSmallWindow)).prefers_text_mode(),
            Self::Api(flavour, version) => {
                let options = ApiOptions { version, page_cap: Some(3), ..ApiOptions::default() };
                return Scene::with_api(lab.flavour(flavour), options, json!({})).await.0;
            }
        };
        Scene::start(lab, json!({})).await
    }

    fn cuts_long_names(self) -> bool {
        matches!(self, Self::Menu(..) | Self::PreferredTextMode)
    }
}

struct Trial {
    way: Way,
    scene: Scene,
}

/// Runs `check` on each way, against a bastion of its own with three rows to a page.
async fn on_every_way(assets: &[Asset], check: impl AsyncFn(&Trial)) {
    join_all(WAYS.map(async |way| {
        let trial = Trial { way, scene: way.start(Lab::builder().page_size(3).assets(assets.to_vec())).await };
        let preference = trial.scene.lab.prefers_text_mode();
        check(&trial).await;
        assert_eq!(trial.scene.lab.prefers_text_mode(), preference, "{way:?}");
    }))
    .await;
}

impl Trial {
    /// Runs a command, and gives the error code if there is one, and each `account@asset` that was opened for it.
    async fn outcome(&self, mut arguments: Value) -> (Option<String>, Vec<String>) {
        let (entered, audited) = (self.scene.lab.entries().len(), self.scene.lab.audit().len());
        arguments["command"] = "echo exact".into();
        let answer = self.scene.call("run", arguments).await;
        let opened = self.scene.lab.entries().split_off(entered);
        let commands = self.scene.lab.audit().split_off(audited);
        let ran_on: Vec<_> =
            commands.iter().filter(|seen| seen.command == "echo exact").map(|seen| &seen.asset).collect();
        assert_eq!(
            ran_on,
            opened.iter().map(|entry| &entry.asset).collect::<Vec<_>>(),
            "{:?}: {}",
            self.way,
            answer.text
        );
        let code = answer["code"].as_str().map(String::from);
        (code, opened.iter().map(|entry| format!("{}@{}", entry.account, entry.asset)).collect())
    }

    async fn opens(&self, target: &str, asset: &str) {
        let outcome = self.outcome(json!({"target": target})).await;
        assert_eq!(outcome, (None, vec![format!("ops@{asset}")]), "{:?}: {target}", self.way);
    }

    async fn refuses(&self, target: &str, code: &str) {
        let outcome = self.outcome(json!({"target": target})).await;
        assert_eq!(outcome, (Some(code.to_owned()), vec![]), "{:?}: {target}", self.way);
    }
}

fn named(names: &[&str]) -> Vec<Asset> {
    (101..).zip(names).map(|(number, name)| Asset::new(*name, format!("192.0.2.{number}"))).collect()
}

#[tokio::test]
async fn part_of_an_address_a_name_or_a_comment_opens_nothing() {
    let assets = [Asset::new("web-ten", "10.0.0.10").comment("replaces legacy")];
    on_every_way(&assets, async |trial| {
        for target in ["10.0.0.1", "0.0.0.10", "web", "ten", "legacy", "1", "p", "t", "q", "/web", "web-ten\r1"] {
            trial.refuses(target, "ASSET_NOT_FOUND").await;
        }
        trial.opens("10.0.0.10", "web-ten").await;
        trial.refuses("10.0.0.1", "ASSET_NOT_FOUND").await;
    })
    .await;
}

#[tokio::test]
async fn the_exact_row_is_chosen_among_those_that_contain_it_on_any_page() {
    let mut assets = named(&["a-db", "b-db", "c-db", "db", "db-1", "db-2", "db-3", "old-db"]);
    assets.extend([
        Asset::new("one", "10.0.0.1"),
        Asset::new("also-ten", "10.0.0.10"),
        Asset::new("decoy", "192.0.2.1").comment("one db 10.0.0.1"),
    ]);
    on_every_way(&assets, async |trial| {
        for (target, asset) in [("10.0.0.1", "one"), ("10.0.0.10", "also-ten"), ("one", "one"), ("db", "db")] {
            trial.opens(target, asset).await;
        }
        let listing = trial.scene.call("assets", json!({})).await.ok();
        assert_eq!(listing["count"], assets.len(), "{:?}", trial.way);
        // The same search again, after its list was shown anew on leaving.
        trial.scene.call("leave", json!({})).await.ok();
        trial.opens("db", "db").await;
    })
    .await;
}

#[tokio::test]
async fn a_shared_address_opens_nothing_and_each_name_its_own_asset() {
    let mut assets: Vec<_> = (0..4).map(|n| Asset::new(format!("near-{n}"), format!("10.0.0.7{n}"))).collect();
    assets.extend([Asset::new("a-twin", "10.0.0.7"), Asset::new("z-twin", "10.0.0.7")]);
    on_every_way(&assets, async |trial| {
        trial.refuses("10.0.0.7", "ASSET_AMBIGUOUS").await;
        trial.opens("z-twin", "z-twin").await;
        trial.opens("a-twin", "a-twin").await;
    })
    .await;
}

#[tokio::test]
async fn a_name_is_never_taken_for_a_row_number_or_a_key() {
    let names = ["2", "1", "p", "q", "n", "b", "t", "exit"];
    on_every_way(&named(&names), async |trial| {
        for name in names {
            trial.opens(name, name).await;
        }
        trial.refuses("3", "ASSET_NOT_FOUND").await;
    })
    .await;
}

#[tokio::test]
async fn spaces_and_chinese_are_matched_whole() {
    on_every_way(
        &named(&["pay db", "db pay", "pay db 2", "商城 数据库", "商城 数据库 备份", "数据库"]),
        async |trial| {
            for name in ["pay db", "商城 数据库", "数据库"] {
                trial.opens(name, name).await;
            }
            trial.refuses("商城", "ASSET_NOT_FOUND").await;
        },
    )
    .await;
}

#[tokio::test]
async fn a_name_that_the_menu_cuts_is_refused_plainly_and_its_address_works() {
    let [first, second] = ["甲", "乙"].map(|middle| format!("{0}{middle}{0}", "华东二区生产环境".repeat(7)));
    on_every_way(&named(&[&first, &second]), async |trial| {
        if trial.way.cuts_long_names() {
            let refused = trial.scene.run(&second, "true").await.fails("ASSET_AMBIGUOUS");
            assert!(refused.text.contains("cuts long names"), "{}", refused.text);
            assert!(["address", "api.url"].iter().all(|way| refused.string("next").contains(way)), "{}", refused.text);
            assert_eq!(trial.scene.lab.entries(), []);
        } else {
            trial.opens(&second, &second).await;
        }
        trial.opens("192.0.2.101", &first).await;
    })
    .await;
}

#[tokio::test]
async fn only_the_chosen_account_is_opened() {
    // More than fit on the largest page of accounts.
    let accounts = (1..=200).map(|n| Account::new(format!("user {n:03}"), format!("u{n:03}")));
    let assets = [Asset::new("db", "192.0.2.1").accounts(accounts), Asset::new("web", "192.0.2.2")];
    on_every_way(&assets, async |trial| {
        trial.refuses("db", "ACCOUNT_SELECTION_REQUIRED").await;
        // Another target is not typed at the prompt that is still waiting.
        trial.opens("web", "web").await;
        for (index, opened) in [(199, "u199@db"), (2, "u002@db"), (1, "u001@db")] {
            let outcome = trial.outcome(json!({"target": "db", "accountIndex": index})).await;
            assert_eq!(outcome, (None, vec![opened.to_owned()]), "{:?}", trial.way);
        }
    })
    .await;
}

#[tokio::test]
async fn ssh_is_chosen_among_protocols_and_no_other_is_opened() {
    let assets = [
        Asset::new("both", "192.0.2.1").protocols(["telnet", "ssh"]),
        Asset::new("neither", "192.0.2.2").protocols(["telnet", "mysql"]),
    ];
    on_every_way(&assets, async |trial| {
        match trial.way {
            // In v2 an asset is always entered over ssh.
            Way::Menu(Flavour::V2, _) => {}
            // It is not even listed.
            Way::Api(..) => trial.refuses("neither", "ASSET_NOT_FOUND").await,
            _ => trial.refuses("neither", "ASSET_ENTER_TIMEOUT").await,
        }
        trial.opens("both", "both").await;
    })
    .await;
}

#[tokio::test]
async fn a_bastion_with_only_a_full_screen_interface_is_refused_with_nothing_typed() {
    let way = Way::Menu(Flavour::V5(V5Build::FullScreenOnly), Language::English);
    let trial = Trial { way, scene: way.start(Lab::builder().assets(named(&["web"]))).await };
    trial.refuses("web", "MENU_NOT_DETECTED").await;
    let refused = trial.scene.call("assets", json!({})).await.fails("MENU_NOT_DETECTED");
    for told in ["only a full-screen interface", "This terminal cannot run the TUI", "api.url"] {
        assert!(refused.text.contains(told), "{}", refused.text);
    }
    assert_eq!(trial.scene.lab.typed().concat(), b"");
}
