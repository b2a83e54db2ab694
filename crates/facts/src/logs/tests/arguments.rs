use castellan_policy::{Classifier, Risk};
use jiff::tz::TimeZone;

use super::machine::{Machine, USUAL};
use super::{ask, at};
use crate::logs::{Arguments, Query, parse_time};
use crate::{Ran, Script};

fn checked(arguments: &Arguments) -> Result<Query, String> {
    // It is 09:20 in Berlin.
    let zone = TimeZone::posix("CET-1CEST,M3.5.0,M10.5.0/3").unwrap();
    Query::new(arguments, 1, at("2024-01-31T08:20"), zone).map_err(|error| error.to_string())
}

#[test]
fn times_are_read_as_people_write_them() {
    let Query { now, zone, .. } = checked(&ask(&[])).unwrap();
    for (text, expected) in [
        ("15m", "2024-01-31T08:05"),
        ("-2h", "2024-01-31T06:20"),
        (" 1 hour ago ", "2024-01-31T07:20"),
        ("1d", "2024-01-30T08:20"),
        ("1w", "2024-01-24T08:20"),
        ("now", "2024-01-31T08:20"),
        ("9:14", "2024-01-31T08:14"),
        ("23:00:30", "2024-01-30T22:00:30"),
        ("today", "2024-01-30T23:00"),
        ("Yesterday 09:14", "2024-01-30T08:14"),
        ("2023-07-01", "2023-06-30T22:00"),
        ("2024-01-31 09:14", "2024-01-31T08:14"),
        ("2024-01-31T09:14Z", "2024-01-31T09:14"),
        ("2024-01-31 09:14:00 UTC", "2024-01-31T09:14"),
        ("2024-01-31 09:14:00 +0800", "2024-01-31T01:14"),
    ] {
        assert_eq!(parse_time(text, now, &zone), Ok(at(expected)), "{text}");
    }
    let range = checked(&ask(&[]).between("09:14", "09:30")).unwrap();
    assert_eq!((range.since, range.until), (Some(at("2024-01-31T08:14")), Some(at("2024-01-31T08:30"))));
}

#[test]
fn a_bad_argument_is_named_with_its_cause() {
    let all = || ask(&[]);
    for (arguments, expected) in [
        (all().between("soon", ""), r#"since "soon" is not a time; write 15m"#),
        (all().between("15", ""), "is not a time"),
        (all().between("", "2024-02-30"), r#"until "2024-02-30" is not a time"#),
        (all().between("99999999999d", ""), "is not a time"),
        (
            all().between("1h", "2h"),
            "since (2024-01-31 08:20:00+01:00) is later than until (2024-01-31 07:20:00+01:00)",
        ),
        (all().between("2025-01-01", ""), "is in the future"),
        (all().between("", "1h").following(), "until cannot be given with follow"),
        (all().grep("a(b"), "grep is not a regular expression (unclosed group)"),
        (all().grep("(?=a)"), "look-around"),
        (all().grep(r"a\bb"), "only at its start or end"),
        (all().grep("a\nb"), "one line at a time"),
        (all().grep("(a{500}){500}"), "longer than 500 bytes"),
        (all().grep(&"'".repeat(300)), "longer than 500 bytes"),
        (ask(&["/a\nb"]), "no control character"),
        (ask(&[&"/a".repeat(201)]), "1 to 400 bytes"),
        (ask(&["a; reboot"]), r#"the unit "a; reboot" must be a unit's name"#),
        (ask(&["--all"]), "must be a unit's name"),
        (ask(&["a"; 51]), "at most 50"),
    ] {
        let error = checked(&arguments).unwrap_err();
        assert!(error.contains(expected), "{error}");
    }
}

#[test]
fn the_longest_arguments_fit_one_line() {
    let machine = Machine::new(USUAL);
    let name = format!("{}/{}", "d".repeat(190), "f".repeat(200));
    std::fs::create_dir(machine.path(&"d".repeat(190))).unwrap();
    let word = "x".repeat(496);
    machine.write(&name, "2024-01-31T10:00", format!("2024-01-31 09:00:00 {word}\n"));
    let arguments = ask(&[&format!("/var/log/{name}")]).grep(&word).between("2024-01-01", "2024-02-01");
    assert_eq!(super::texts(&machine.read(&arguments)).len(), 1);
}

/// The other tests run only what is READ.
#[test]
fn only_a_credential_file_makes_a_privileged_read() {
    for (path, pattern, risk) in [
        ("/etc/shadow", "root", Risk::PrivilegedRead),
        ("/srv/app/.env", "", Risk::PrivilegedRead),
        ("/var/log/auth.log", "/etc/shadow", Risk::Read),
        ("/var/log/auth.log", "credentials|id_rsa", Risk::Read),
    ] {
        let mut script = ask(&[path]).grep(pattern).between("2024-01-01", "").following().query().script();
        let listing = script.next().unwrap().command;
        let output =
            format!("now 1706691600 +0000\nsed gnu\npath {path}\nkind regular file\nfile 0,1706691600,9,{path}\n");
        script.record(Ran { output, exit_code: Some(0), ..Ran::default() }, &|| false);
        let reading = script.next().unwrap().command;
        let following = script.finish().followed.unwrap().command;
        let class = |command: &str| Classifier::default().classify(command).risk;
        assert!(class(&listing) <= risk, "{listing}");
        assert_eq!([class(&reading), class(&following)], [risk; 2], "{path} {pattern}");
    }
}
