//! Capturing a baseline, finding drift, and reading the files of jumpserver-mcp.

use std::os::unix::fs::PermissionsExt;

use castellan_lab::{Asset, Fault, Lab};
use serde_json::json;

use super::{column, names, web};
use crate::support::Scene;

/// A host whose running services are the lines of its file `units`.
pub(super) fn with_services(number: usize) -> Asset {
    web(number).file("units", "cron.service loaded active running Cron\n").program("systemctl", "cat \"$HOME/units\"")
}

pub(super) fn start_a_service(lab: &Lab, host: &str) {
    let units = "cron.service loaded active running Cron\nminer.service loaded active running Miner\n";
    std::fs::write(lab.home(host).join("units"), units).unwrap();
}

fn store(scene: &Scene, name: &str, content: impl AsRef<[u8]>) {
    std::fs::create_dir_all(scene.home.path("data/baselines")).unwrap();
    std::fs::write(scene.home.path(&format!("data/baselines/{name}.json")), content).unwrap();
}

#[tokio::test]
async fn a_baseline_is_saved_privately_and_drift_is_found() {
    let scene = Scene::start(Lab::builder().assets((1..=3).map(with_services)), json!({})).await;
    let mut capture = json!({"name": "before", "targets": names(3), "profile": "service"});
    let saved = scene.call("baseline_capture", capture.clone()).await.ok();
    let mode = |path: &std::path::Path| path.metadata().unwrap().permissions().mode() & 0o777;
    assert_eq!((mode(saved.string("saved").as_ref()), mode(&scene.home.path("data/baselines"))), (0o600, 0o700));
    scene.call("baseline_capture", capture.clone()).await.fails("INVALID_ARGUMENT");
    assert_eq!(scene.call("baseline_compare", json!({"name": "before"})).await.ok()["drift"]["unchanged"], 3);

    start_a_service(&scene.lab, "web-2");
    scene.lab.set_fault("web-3", Some(Fault::Refused));
    let answer = scene.call("baseline_compare", json!({"name": "before"})).await.ok();
    let hosts = &answer["drift"]["hosts"];
    assert_eq!(column(hosts, "/status"), json!(["unchanged", "changed", "unreachable"]));
    assert_eq!(hosts[1]["changes"], json!([{"field": "services.added", "before": "-", "after": "miner.service"}]));

    capture["overwrite"] = true.into();
    scene.call("baseline_capture", capture).await.ok();
    assert_eq!(scene.call("baseline_compare", json!({"name": "before"})).await.ok()["drift"]["changed"], 0);
}

#[tokio::test]
async fn a_missing_or_damaged_baseline_is_explained() {
    let scene = Scene::start(Lab::builder().asset(web(1)), json!({})).await;
    store(&scene, "torn", r#"{"hosts": ["#);
    for (name, code, cause) in [
        ("other", "UNKNOWN_BASELINE", "known: torn"),
        ("torn", "UNKNOWN_BASELINE", "not valid JSON"),
        ("../torn", "INVALID_ARGUMENT", "name"),
    ] {
        let answer = scene.call("baseline_compare", json!({"name": name})).await.fails(code);
        assert!(answer.text.contains(cause), "{}", answer.text);
    }
    assert_eq!(scene.lab.connections(), 0);
}

#[tokio::test]
async fn an_old_file_with_echoed_commands_for_values_shows_no_false_drift() {
    let scene = Scene::start(Lab::builder().asset(with_services(1)), json!({})).await;
    let host = json!({
        "target": "web-1", "hostname": "hostname", "reachable": true, "error": null, "kernel": "uname -r", "cores": null,
        "disks": [], "listening": [], "services": ["cron.service", "ntp.service"], "roles": [],
    });
    let file = json!({"name": "old", "createdAt": "2025-01-02T03:04:05.678Z", "profile": "basic,service", "targets": ["web-1"], "hosts": [host]});
    store(&scene, "old", format!("\u{feff}{file:#}").replace('\n', "\r\n"));
    let answer = scene.call("baseline_compare", json!({"name": "old"})).await.ok();
    assert_eq!(
        column(&answer["drift"]["hosts"][0]["changes"], "/field"),
        json!(["services.removed"]),
        "{}",
        answer.text
    );
}

#[tokio::test]
#[ignore = "needs CASTELLAN_REFERENCE_DIR"]
async fn the_reference_sample_loads() {
    let reference = std::env::var_os("CASTELLAN_REFERENCE_DIR").unwrap();
    let scene = Scene::start(Lab::builder().asset(web(21)), json!({"replyWithin": 0})).await;
    let sample = std::path::Path::new(&reference).join("jumpserver-samples/baselines/shop-before-upgrade.json");
    store(&scene, "sample", std::fs::read(sample).unwrap());
    let answer = scene.call("baseline_compare", json!({"name": "sample"})).await.ok();
    assert_eq!(column(&answer["drift"]["hosts"], "/status"), json!(["changed", "unreachable", "unreachable"]));
}

#[tokio::test]
async fn a_missing_account_choice_neither_replaces_a_baseline_nor_counts_as_drift() {
    let scene = Scene::start(Lab::builder().asset(with_services(1).accounts(["dba", "ops"])), json!({})).await;
    let mut capture = json!({"name": "b", "targets": names(1), "profile": "service"});
    assert!(scene.call("baseline_capture", capture.clone()).await.ok().string("next").contains("overwrite:true"));
    let chosen = json!({"name": "b", "accountByTarget": {"web-1": 1}});
    assert_eq!(scene.call("baseline_compare", chosen.clone()).await.ok()["drift"]["incomplete"], 1);

    capture["overwrite"] = true.into();
    let mut whole = capture.clone();
    whole["accountByTarget"] = chosen["accountByTarget"].clone();
    scene.call("baseline_capture", whole).await.ok();
    let kept = scene.call("baseline_capture", capture).await.fails("ACCOUNT_SELECTION_REQUIRED");
    assert!(kept.text.contains("was kept") && kept.text.contains("overwrite:true"), "{}", kept.text);
    assert_eq!(scene.call("baseline_compare", chosen).await.ok()["drift"]["unchanged"], 1);

    let asked = scene.call("baseline_compare", json!({"name": "b"})).await.ok();
    assert!(asked.text.contains("unreachable=0 needsAccount=1"), "{}", asked.text);
    assert_eq!(column(&asked["drift"]["hosts"], "/changes"), json!([[]]));
}
