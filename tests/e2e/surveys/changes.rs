//! Real changes to a test host, as the `changes` profile and a baseline show them.

use serde_json::{Value, json};

use super::column;
use super::real_host::{OPS, ROOT, Surveyed};

fn install(package: &str, version: &str) -> String {
    format!(
        "mkdir -p /root/package/DEBIAN; cd /root
         printf 'Package: {package}\nVersion: {version}\nArchitecture: all\nMaintainer: test\nDescription: test\n' >package/DEBIAN/control
         dpkg-deb --build package package.deb; dpkg --log=/var/log/dpkg.log --install package.deb\n"
    )
}

#[tokio::test]
#[ignore = "needs root"]
async fn changes_lists_what_was_installed_edited_started_and_who_logged_in() {
    let scene = Surveyed::start().await;
    let changes = "install -m 664 -g utmp /dev/null /var/log/wtmp
        echo '2001-01-01 00:00:00 install ancient:all <none> 1' >/var/log/dpkg.log.1
        echo 'pool = 2' >/root/shop.conf; touch -d 2001-01-01 /root/shop.conf
        # Only the newest files are listed, so this one must be a second newer than those of the host's set-up.
        until cp -p /root/shop.conf /etc; (($(stat -c %Z /etc/shop.conf) > $(stat -c %Z /root/shop.conf))); do sleep 0.05; done
        cp /bin/sleep /root/shopd; /root/shopd 600 &>/dev/null &
        until grep -q shopd /proc/$!/comm; do sleep 0.01; done";
    // The log of dpkg is in local time.
    let zone = "export TZ=IST-5:30; echo 'export TZ=IST-5:30' >/etc/profile.d/zone.sh\n".to_owned();
    scene.host.run(&(zone + &install("shop", "1.0") + &install("shop", "1.1") + changes)).await;

    let answer = scene.inspect(OPS, "changes").await;
    let host = &answer["inventories"][0];
    for (field, what) in [
        ("installed", "installed shop 1.0"),
        ("installed", "upgraded shop 1.0 -> 1.1"),
        ("edited", "/etc/shop.conf"),
        ("restarted", "shopd"),
        ("logins", "ops from 127.0.0.1"),
    ] {
        let event = host[field].as_array().and_then(|events| events.iter().find(|event| event["what"] == what));
        let age = event.and_then(|event| event["secondsAgo"].as_u64());
        assert!(age.is_some_and(|age| age < 600) && answer.text.contains(what), "{what}, {age:?}: {}", answer.text);
    }
    assert_eq!(host["installed"].as_array().unwrap().len(), 2);
    assert!(host["partial"]["edited"].as_str().unwrap().starts_with("needs root"), "{}", host["partial"]);
}

/// Each change as its field and the name that it is about. Memory and disks are this machine's, and move by themselves.
fn drift(answer: &Value) -> Vec<String> {
    let changes = answer["drift"]["hosts"][0]["changes"].as_array().unwrap().iter();
    let changes = changes.filter(|change| !["memoryUsedPct", "changed"].map(Value::from).contains(&change["field"]));
    let show = |change: &Value| {
        let entry = &change[if change["after"] == "-" { "before" } else { "after" }];
        format!("{} {}", change["field"].as_str().unwrap(), entry.as_str().unwrap().split('=').next().unwrap())
    };
    changes.map(show).collect()
}

#[tokio::test]
#[ignore = "needs root"]
async fn a_baseline_notices_an_edit_a_removed_package_a_new_user_and_new_cron_files() {
    let scene = Surveyed::start().await;
    let before = "echo 'password = hunter2-secret' >/etc/shop.conf; install -dm 1730 /var/spool/cron/crontabs
        echo '* * * * * root mysqldump -phunter2-secret' >/etc/cron.d/backup";
    scene.host.run(&(install("shop", "1.0") + before)).await;
    let compare = async |name: &str| scene.client.call("baseline_compare", json!({"name": name})).await.ok();
    for (name, target) in [("root", ROOT), ("ops", OPS)] {
        scene.client.call("baseline_capture", json!({"name": name, "targets": [target]})).await.ok();
        let file = std::fs::read_to_string(scene.home.path(&format!("data/baselines/{name}.json"))).unwrap();
        assert!(file.contains("/etc/shop.conf") && !file.contains("hunter2") && !file.contains("$6$"));
        let same = compare(name).await;
        assert_eq!(
            (drift(&same.data), column(&same["drift"]["hosts"], "/unknown")),
            (vec![], json!([[]])),
            "{}",
            same.text
        );
        assert_eq!(same.text.contains("need root"), name == "ops", "{}", same.text);
    }

    let changes = "echo 'pool = 2' >>/etc/shop.conf; dpkg --remove shop; useradd --system --no-user-group intruder
        echo '* * * * * root true' >/etc/cron.d/miner; echo '* * * * * true' >/var/spool/cron/crontabs/app";
    scene.host.run(changes).await;
    let mut expected = vec![
        "users.added intruder",
        "cron.added /etc/cron.d/miner",
        "cron.added /var/spool/cron/crontabs/app",
        "configFiles.changed /etc/passwd",
        "configFiles.changed /etc/shadow",
        "configFiles.changed /etc/shop.conf",
        "packages.removed shop",
    ];
    assert_eq!(drift(&compare("root").await.data), expected);
    expected.retain(|change| !change.contains("crontabs") && !change.contains("shadow"));
    assert_eq!(drift(&compare("ops").await.data), expected);
}
