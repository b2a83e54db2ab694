//! Replays recordings of the real KoKo, up to the point where an asset's own output begins.

use std::path::{Path, PathBuf};

use castellan_lab::{Account, Asset, Fault, Flavour, Lab, Language};
use serde_json::Value;

use crate::client::{REPAINT, Screen, log_in};

const SCENARIOS: &str = "banner list-80x24 list-200x50 list-500x1000 nodes search-none search-slash-first search-many \
    search-cjk-enter search-prefix-both search-same-address single-account multi-account-valid multi-account-invalid \
    multi-account-back multi-protocol manual-account account-without-secret no-account login-acl-reject \
    unreachable-refused asset-auth-failure ctrl-c-menu ctrl-c-account-prompt menu-line-endings";

struct Cast {
    size: [u32; 2],
    /// Each write and the output that followed. The first has no write.
    steps: Vec<(String, String)>,
}

fn load(path: &Path) -> Option<Cast> {
    let text = std::fs::read_to_string(path).ok()?;
    let mut lines = text.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    let header = lines.next()?;
    let mut steps = vec![(String::new(), String::new())];
    for event in lines {
        match (event[1].as_str()?, event[2].as_str()?) {
            ("i", keys) => steps.push((keys.into(), String::new())),
            (_, output) => steps.last_mut()?.1.push_str(output),
        }
    }
    // Whether KoKo repaints its first prompt is a race.
    if header["width"] != 80 && !steps[0].1.ends_with(REPAINT) {
        steps[0].1.push_str(REPAINT);
    }
    Some(Cast { size: ["width", "height"].map(|key| header[key].as_u64().unwrap() as u32), steps })
}

/// The recorded fleet, read from its widest listing.
fn fleet(root: &Path) -> Vec<Asset> {
    let listing = load(&root.join("v4.10.1/en/list-500x1000.cast")).unwrap().steps.remove(1).1;
    let password = load(&root.join("v4.10.1/en/manual-account.cast")).unwrap().steps.remove(3).0;
    let (ops, manual) = (Account::new("ops", "kl_ops"), Account::manual_input(password.trim()));
    let asset = |row: &str| {
        let cells: Vec<&str> = row.splitn(6, " | ").map(str::trim).collect();
        let asset = Asset::new(cells[1].replace("...", "-cut-from-the-list-"), cells[2]).accounts([ops.clone()]);
        let asset = asset.platform(cells[3]).organization(cells[4]).comment(cells[5]);
        match cells[1] {
            "multi-01" => asset.accounts([ops.clone(), manual.clone(), Account::new("开发账号", "kl_dev")]),
            "manual-01" => asset.accounts([manual.clone()]),
            "nosecret-01" => asset.accounts([ops.clone().without_secret(password.trim())]),
            "twoproto-01" => asset.protocols(["ssh", "telnet"]),
            "noaccount-01" => asset.fault(Fault::NoAccount),
            "denied-01" => asset.fault(Fault::AclReject),
            "closed-01" => asset.fault(Fault::Refused),
            "badpass-01" => asset.fault(Fault::AuthFailed),
            _ => asset,
        }
    };
    listing.lines().filter(|line| line.contains(" | ")).skip(1).map(asset).collect()
}

/// Removes what varies between runs of KoKo itself: the dial counter, and which column gets a table's spare cells.
/// The length of each table's rule is kept.
fn steady(output: &str) -> String {
    let line = |line: &str| match line.split_once("  0.0\x08") {
        Some((connecting, _)) => connecting.into(),
        None if line.starts_with("---") => format!("rule of {}", line.len()),
        None if line.contains(" | ") => line.split(' ').filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" "),
        None => line.into(),
    };
    output.split("\r\n").map(line).collect::<Vec<String>>().join("\r\n").replace(" \x1b[0m", "\x1b[0m")
}

async fn replay(lab: &Lab, cast: Cast, name: &str) {
    println!("replaying {name}");
    let link = log_in(lab).await;
    let mut screen = Screen::open(&link, cast.size[0], cast.size[1]).await;
    for (keys, recorded) in cast.steps {
        let title = recorded.find("\x1b]2;").map(|at| at + recorded[at..].find('\x07').unwrap());
        let expected = title.map_or(&recorded[..], |end| &recorded[..=end]);
        let last_row = expected.rsplit(['\n', '\r']).next().unwrap();
        let shown = screen.ask(&keys, last_row).await;
        assert_eq!(steady(&shown), steady(expected), "{name} after {keys:?}");
        if title.is_some() {
            break;
        }
    }
}

#[tokio::test]
#[ignore = "needs CASTELLAN_REFERENCE_DIR"]
async fn the_menu_shows_what_koko_showed() {
    let root = std::env::var_os("CASTELLAN_REFERENCE_DIR").map(|dir| PathBuf::from(dir).join("koko-captures")).unwrap();
    let mut replayed = 0;
    for (release, flavour) in [("v4.10.1", Flavour::V4), ("v3.10.20", Flavour::V3)] {
        for (locale, language) in [("en", Language::English), ("zh", Language::Chinese)] {
            for scenario in SCENARIOS.split_whitespace() {
                let name = format!("{release}/{locale}/{scenario}.cast");
                let Some(cast) = load(&root.join(&name)) else { continue };
                let lab = Lab::builder().flavour(flavour).language(language).assets(fleet(&root));
                replay(&lab.start().await.unwrap(), cast, &name).await;
                replayed += 1;
            }
        }
    }
    assert!(replayed >= 79, "only {replayed} recordings were found");
}
