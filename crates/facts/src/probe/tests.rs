use castellan_policy::{Classifier, Risk};
use strum::VariantArray;

use super::lines::MAX_LINE_BYTES;
use crate::inspect::InspectPlan;
use crate::testing::{CUT, Fake, HANGS, REJECTED, fixture, gate, inspect};
use crate::{Profile, Profiles};

fn lines(profiles: &str, host: &Fake) -> Vec<String> {
    host.run(InspectPlan::new(Profiles::parse([profiles]).unwrap(), 1, &gate).unwrap().script()).1
}

/// Makes every probe go on to its later steps.
fn troubled() -> Fake {
    let certificates: String = (0..12).map(|number| format!("/etc/nginx/tls/site {number}.pem\n")).collect();
    (Fake::debian("a")
        .exits("ps", 1, "")
        .says("ps -eo pid,ppid,user", "1 0 root 0 0 1:00 nginx: master process nginx\n2 1 app 0 0 1:00 java Shop\n"))
    .exits("/usr/sbin/nginx -T", 1, fixture!("debian/nginx-unprivileged"))
    .says("tail -v -n +1 /etc/nginx/nginx.conf", fixture!("debian/tail-main"))
    .says("tail -v -n +1 /etc/nginx/conf.d/*.conf", fixture!("debian/tail-conf-d"))
    .exits("timeout 4 df", 124, "")
    .says(
        "cat /proc/self/mountinfo",
        "1 0 8:1 / / rw - ext4 /dev/sda1 rw\n2 1 0:9 / /mnt/a\\040b rw - nfs4 nas:/x rw\n",
    )
    .says("date", "1798733687 +0000\n")
    .says("cat /proc/uptime", "9000.5 1.0\n")
    .says("readlink /proc/self", "pid:[4026532222]\n")
    .says("cut -d' '", "1 (init) S 0 1 1\n7 (a b) Z 1 1 1\n")
    .says("timeout 5 find -L", "8:12 90000000 /proc/1/fd/3\n")
    .says(r"find /etc -xdev \( -type f -o -path", &format!("{certificates}/etc/ssl/private/a.pem\n/etc/$(id)'.crt\n"))
    .exits("find /etc /usr", 1, "find: '/var/spool/cron/crontabs': Permission denied\n")
}

#[test]
fn every_line_is_read_and_short_and_a_profile_takes_at_most_six() {
    let classifier = Classifier::default();
    let names = Profile::VARIANTS.iter().map(Profile::to_string).chain(["full".to_owned()]);
    for profiles in names {
        // On a host where nothing is found, every fallback is tried.
        for host in [Fake::new("a"), Fake::debian("a"), troubled()] {
            let lines = lines(&profiles, &host);
            assert!(lines.len() <= 6, "{profiles}: {lines:#?}");
            for line in lines {
                let verdict = classifier.classify(&line);
                assert_eq!(verdict.risk, Risk::Read, "{line}: {}", verdict.reason);
                assert!(line.len() <= MAX_LINE_BYTES && !line.contains(['\n', '!']), "{line}");
            }
        }
    }
    assert_eq!(lines("basic", &Fake::debian("a").says("cat /proc/loadavg", "1 1 1\n")).len(), 1);
}

#[test]
fn a_probe_that_hangs_is_refused_or_floods_costs_only_its_own_field() {
    let sound = &inspect("full", &[Fake::debian("a")]).inventories[0];
    for (start, field) in
        [("hostname", "hostname"), ("nproc", "cores"), ("ss -tnp", "connections"), ("timeout 4 df", "disks")]
    {
        for (code, cause) in [(HANGS, "COMMAND_TIMEOUT"), (REJECTED, "BASTION_REJECTED"), (CUT, "no usable answer")] {
            let host = &inspect("full", &[Fake::debian("a").exits(start, code, "")]).inventories[0];
            let lost = Vec::from_iter(host.unknown.keys().filter(|field| !sound.unknown.contains_key(*field)));
            assert_eq!(lost, [&field], "{start} {cause}");
            assert!(host.unknown[field].text.contains(cause), "{}", host.unknown[field].text);
            assert_eq!(
                (&host.processes, &host.listening, &host.kernel),
                (&sound.processes, &sound.listening, &sound.kernel)
            );
        }
    }
}

#[test]
fn a_refused_command_is_not_tried_in_another_form_and_a_stuck_host_is_left() {
    let typed = lines("network", &Fake::debian("a").exits("ss", REJECTED, ""));
    assert!(typed.iter().all(|line| !line.contains("netstat") && !line.contains("/proc/net/tcp")), "{typed:#?}");
    let stuck = Fake::new("a").exits("", HANGS, "");
    assert_eq!(lines("full", &stuck).len(), 3);
    let reason = &inspect("full", &[stuck]).inventories[0].unknown["disks"].text;
    assert!(reason.contains("ended before this command, after COMMAND_TIMEOUT"), "{reason}");
}

#[test]
fn init_scripts_are_asked_only_where_there_is_no_systemd() {
    let host = Fake::new("a").exits("ls", 2, "").says("service", " [ + ]  cron\n");
    let found =
        inspect("service", &[host.clone(), host.exits("systemctl", 1, "Failed to connect to bus\n")]).inventories;
    assert_eq!((&found[0].services, &found[1].services), (&Some(vec!["cron".to_owned()]), &None));
}
