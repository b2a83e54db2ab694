use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use super::following::Following;
use super::machine::{Machine, Tools, USUAL, read_all, with_all_tools};
use super::{ask, body, texts};

with_all_tools!(
    every_format_is_filtered_on_the_host,
    hosts_in_different_zones_are_merged,
    a_year_ends_and_clocks_go_back,
    a_trace_stays_with_its_first_line,
    lines_without_a_time_are_kept_and_counted,
    rotations_in_the_range_are_read,
    odd_bytes_and_long_lines_are_survived,
    names_stay_names,
    patterns_mean_the_same_everywhere,
    what_cannot_be_read_is_said,
    only_the_newest_are_fetched,
);

const APP: &str = "/var/log/app.log";
const LATER: &str = "2024-01-31T12:00";

fn every_format_is_filtered_on_the_host(tools: Tools) {
    // Each is 09:14:0S UTC, on a host that is eight hours ahead.
    let formats = [
        ("Jan 31 17:14:0S web sshd[1]: hello", "sshd[1]: hello"),
        ("2024-01-31T10:14:0S.000000+01:00 web cron[2]: hello", "cron[2]: hello"),
        ("2024-01-31T03:44:0S-0530 hello", "hello"),
        ("2024-01-31 17:14:0S,000 INFO hello", "INFO hello"),
        ("2024-01-31 09:14:0S.000 UTC [7] LOG:  hello", "[7] LOG:  hello"),
        ("[2024-01-31 11:14:0S +02] hello", "hello"),
        ("2024/01/31 17:14:0S [error] 1#1: hello", "[error] 1#1: hello"),
        (r#"192.0.2.1 - - [31/Jan/2024:02:14:0S -0700] "GET / HTTP/1.1" 200"#, r#"192.0.2.1 - - "GET / HTTP/1.1" 200"#),
        (
            "shop.example.com:443 2001:db8:0:1:2:3:4:5 - ann [31/Jan/2024:09:14:0S +0000] 200",
            "shop.example.com:443 2001:db8:0:1:2:3:4:5 - ann 200",
        ),
        ("[Wed Jan 31 17:14:0S.000000 2024] [core:error] hello", "[core:error] hello"),
        ("1:M 31 Jan 2024 17:14:0S.000 * hello", "1:M * hello"),
        ("31-Jan-2024 17:14:0S.000 SEVERE hello", "SEVERE hello"),
        (r#"time="2024-01-31T09:14:0SZ" level=info"#, "level=info"),
        (
            r#"{"at":"2020-01-01 00:00:00", "@timestamp": "2024-01-31T09:14:0SZ", "a":1}"#,
            r#"{"at":"2020-01-01 00:00:00", "a":1}"#,
        ),
        (r#"{"log":"hello\n","time":"2024-01-31T09:14:0S.000000000Z"}"#, r#"{"log":"hello\n"}"#),
        (r#"{"ts":170669244S.0,"a":1}"#, r#"{"a":1}"#),
        (r#"{"level":30,"time":170669244S000}"#, r#"{"level":30}"#),
    ];
    let machine = Machine::new(tools).named("web", "CST-8");
    let mut expected = String::new();
    for (number, (format, shown)) in formats.iter().enumerate() {
        let line = |second: u8| format.replace("0S", &format!("0{second}")).replace("4S", &format!("4{second}")) + "\n";
        // Were the host to let the later lines through, they would push out the one that is wanted.
        machine.write(&format!("{number:02}.log"), LATER, line(4) + &line(5) + &line(6).repeat(501));
        expected += &format!("09:14:05 web {number:02}.log| {shown}\n");
    }
    let arguments = ask(&["/var/log/*.log"]).between("2024-01-31 09:14:05", "2024-01-31 09:14:05");
    assert_eq!(body(&machine.read(&arguments)), expected);
}

fn hosts_in_different_zones_are_merged(tools: Tools) {
    let east = Machine::new(tools).named("east", "IST-5:30");
    east.write("app.log", LATER, "Jan 31 14:43:00 early\nJan 31 14:44:01 one\nJan 31 14:44:03 three\n");
    let west = Machine::new(tools).named("west", "PST8PDT,M3.2.0,M11.1.0");
    west.write("app.log", LATER, "2024-01-31 01:14:02.250 two\n2024-01-31 01:14:04 three\n2024-01-31 09:14:00 late\n");
    assert_eq!(
        read_all(&[&west, &east], &ask(&[APP]).between("2024-01-31 09:14", "2024-01-31 09:15")).text(8_000),
        "4 entries from 2 hosts since 2024-01-31 09:14:00+00:00 until 2024-01-31 09:15:00+00:00; times in UTC\n\
         -- 2024-01-31, UTC+00:00 --\n\
         09:14:01 east| one\n\
         09:14:02.250 west| two\n\
         09:14:03 east, west| three [2 times, until 09:14:04]\n"
    );
}

fn a_year_ends_and_clocks_go_back(tools: Tools) {
    let machine = Machine::new(tools).named("web", "CET-1CEST,M3.5.0,M10.5.0/3");
    let times = |path: &str, since: &str, until: &str| {
        let merged = machine.read(&ask(&[path]).between(since, until));
        Vec::from_iter(merged.data(8_000).remove(0).entries.into_iter().map(|entry| entry.time.unwrap()))
    };
    machine.write(
        "year",
        "2024-03-01T00:00",
        "Dec 30 23:59:59 a\nDec 31 23:59:59 b\nJan  1 00:00:01 c\nFeb 29 12:00:00 d\n",
    );
    assert_eq!(
        times("/var/log/year", "2023-12-31", "2024-03-01"),
        ["2023-12-31T22:59:59Z", "2023-12-31T23:00:01Z", "2024-02-29T11:00:00Z"]
    );
    let autumn = "Oct 29 02:10:00 a\nOct 29 02:50:00 b\nOct 29 02:10:00 c\nOct 29 02:50:00 d\nOct 29 03:10:00 e\n";
    machine.write("autumn", "2023-10-29T03:00", autumn);
    assert_eq!(
        times("/var/log/autumn", "2023-10-29 00:30", "2023-10-29 01:30"),
        ["2023-10-29T00:50:00Z", "2023-10-29T01:10:00Z"]
    );
}

fn a_trace_stays_with_its_first_line(tools: Tools) {
    let machine = Machine::new(tools);
    let java = "2024-01-31 09:14:01 ERROR failed\njava.sql.SQLException: 2020-01-01 00:00:00 is over\n\
                \tat shop.Pool.take(Pool.java:7)\nCaused by: java.io.IOException: pool empty\n\t... 3 more\n";
    machine.write("app.log", LATER, format!("2024-01-31 09:14:00 INFO before\n{java}2024-01-31 09:14:09 INFO after\n"));
    machine.write(
        "syslog",
        LATER,
        "Jan 31 09:14:02 web shop[7]: request failed\nJan 31 09:14:02 web shop[7]: Traceback (most recent call last):\n\
         Jan 31 09:14:02 web shop[7]:   File \"a.py\", line 1\nJan 31 09:14:03 web shop[7]: ValueError: pool empty\n\
         Jan 31 09:14:03 web cron[8]:   indented\n",
    );
    assert_eq!(
        body(&machine.read(&ask(&[APP, "/var/log/syslog"]).grep("pool empty"))),
        "09:14:01 web app.log| ERROR failed\n  java.sql.SQLException: 2020-01-01 00:00:00 is over\n   \
         at shop.Pool.take(Pool.java:7)\n  Caused by: java.io.IOException: pool empty\n   ... 3 more\n\
         09:14:02 web syslog| shop[7]: request failed\n  Traceback (most recent call last):\n    \
         File \"a.py\", line 1\n  ValueError: pool empty\n"
    );

    let frames: String = (1..=450).map(|frame| format!("  at frame{frame}\n")).collect();
    machine.write("deep", LATER, format!("2024-01-31 09:14:01 overflow\n{frames}"));
    let entries = texts(&machine.read(&ask(&["/var/log/deep"]).grep("overflow")));
    assert!(entries.iter().all(|entry| entry.starts_with("2024-01-31 09:14:01 overflow")));
    let kept = entries.iter().flat_map(|entry| entry.lines().skip(1));
    assert_eq!(Vec::from_iter(kept), Vec::from_iter(frames.lines()));
}

fn lines_without_a_time_are_kept_and_counted(tools: Tools) {
    let machine = Machine::new(tools);
    machine.write("plain", "2024-01-31T09:30", "zebra\nDay 12 09:00:00 apple\n  detail\nmango");
    machine.write("app.log", LATER, "banner\n2024-01-31 09:14:00 one\n2024-01-31 09:40:00 two\n");
    machine.write("crash", "2024-01-31T09:45", "banner\n2024-01-30 01:00:00 started\nSegmentation fault\n");
    let merged = machine.read(&ask(&["/var/log/*"]).between("2024-01-31 09:00", ""));
    assert_eq!(
        texts(&merged),
        [
            "2024-01-30 01:00:00 started\nSegmentation fault",
            "banner",
            "2024-01-31 09:14:00 one",
            "zebra",
            "Day 12 09:00:00 apple\n  detail",
            "mango",
            "2024-01-31 09:40:00 two",
        ]
    );
    assert!(merged.whole().contains("; lines without a time of their own: 6\n"), "{}", merged.whole());
    assert!(merged.whole().contains("\n? web plain| zebra\n"));
}

fn rotations_in_the_range_are_read(tools: Tools) {
    let machine = Machine::new(tools);
    let names = ["app.log.5.gz", "app-2024-01-22.0.log.gz", "app.log-20240123", "app.log.2.gz", "app.log.1", "app.log"];
    for (day, name) in (21..).zip(names) {
        machine.write(name, &format!("2024-01-{day}T23:00"), format!("2024-01-{day} 12:00:00 day {day}"));
    }
    machine.write("app.log.bak", LATER, "2024-01-23 12:00:00 a copy\n");
    let query = ask(&[APP]).between("2024-01-22", "2024-01-24 13:00").query();
    let (host, commands) = machine.survey(&query);
    assert_eq!(body(&query.merge(vec![host])), "12:00:00 web| day 22\n12:00:00 web| day 23\n12:00:00 web| day 24\n");
    let [_, reading] = &commands[..] else { panic!("{commands:?}") };
    assert!(!reading.contains("app.log.5.gz") && !reading.contains("app.log;"), "{reading}");

    // A wildcard that matches the rotations too gives no line twice.
    assert_eq!(texts(&machine.read(&ask(&["/var/log/app*"]).grep("day"))).len(), 6);
    assert_eq!(
        body(&machine.read(&ask(&[APP]))),
        "note: web: /var/log/app.log: only its end was read; since or grep searches it all\n\
         12:00:00 web| day 25\n12:00:00 web| day 26\n"
    );
}

#[test]
#[ignore = "needs xz, bzip2 and zstd"]
fn other_compressions_are_read_or_their_lack_is_said() {
    let machine = Machine::new(USUAL);
    for (day, name) in (21..).zip(["app.log.3.xz", "app.log.2.bz2", "app.log.1.zst", "app.log"]) {
        machine.write(name, &format!("2024-01-{day}T23:00"), format!("2024-01-{day} 12:00:00 day {day}\n"));
    }
    ["xz", "bzip2"].into_iter().for_each(|name| machine.install(name, name));
    let merged = machine.read(&ask(&[APP]).grep("day"));
    assert!(!merged.is_ok() && merged.whole().contains("zstd: command not found"), "{}", merged.whole());
    assert_eq!(texts(&merged).len(), 3);
    machine.install("zstd", "zstd");
    assert_eq!(texts(&machine.read(&ask(&[APP]).grep("day"))).len(), 4);
}

fn odd_bytes_and_long_lines_are_survived(tools: Tools) {
    let machine = Machine::new(tools);
    let long = format!("2024-01-31 09:14:05 x{} needle\n", "é".repeat(100_000));
    let lines: [&[u8]; 7] = [
        b"\xef\xbb\xbf2024-01-31 09:14:00 needle after a mark\r\n",
        b"2024-01-31 09:14:01 needle caf\xe9 \x18\x07 end\r\n\r\n",
        b"\0\0\0\x002024-01-31 09:14:02 needle after a hole\n",
        b"\x1b[32m2024-01-31 09:14:03\x1b[0m \x1b[1;31mneedle\x1b[0m\x1b[?1049h\n",
        b"2024-01-31 09:14:04 needle password=hunter2secret\n",
        long.as_bytes(),
        "2024-01-31 09:14:06 needle 连接失败\n".as_bytes(),
    ];
    machine.write("app.log", LATER, lines.concat());
    assert_eq!(
        body(&machine.read(&ask(&[APP]).grep("needle"))),
        format!(
            "09:14:00 web| needle after a mark\n09:14:01 web| needle caf\u{fffd}    end\n\
             09:14:02 web| needle after a hole\n09:14:03 web| needle\n09:14:04 web| needle password=******\n\
             09:14:05 web| x{} (+192029 bytes)\n09:14:06 web| needle 连接失败\n",
            "é".repeat(3_989)
        )
    );
}

fn names_stay_names(tools: Tools) {
    let machine = Machine::new(tools);
    let names = [
        "a b",
        "it's",
        "$(echo x)",
        "`echo y`",
        "a;b&c",
        "-n",
        "k=v",
        "q\"\\",
        "{a,b}",
        "[x y]",
        "%s!#",
        "日志",
        "token: a",
    ];
    for name in names {
        machine.write(name, LATER, format!("2024-01-31 09:14:00 {}\n", name.len()));
    }
    let sources = |paths: &[&str]| {
        let merged = machine.read(&ask(paths));
        assert!(merged.is_ok(), "{}", merged.whole());
        Vec::from_iter(merged.data(8_000)[0].entries.iter().map(|entry| entry.source.to_owned()))
    };
    let paths = names.map(|name| format!("/var/log/{name}"));
    assert_eq!(sources(&paths.each_ref().map(String::as_str)), paths);
    assert_eq!(sources(&["/var/log/*"]).len(), names.len());
    assert_eq!(sources(&["~/[i-j]t?s", "./-n"]), ["/var/log/it's", "./-n"]);

    machine.write("odd\nfile 0,1,1,x", LATER, "x\n");
    machine.write("odd\u{85}", LATER, "x\n");
    std::fs::write(machine.path("").join(OsStr::from_bytes(b"odd\xff")), "x\n").unwrap();
    let said = body(&machine.read(&ask(&["/var/log/odd*"])));
    assert_eq!(said, "!! web: files not read, as their names are not plain UTF-8 text: 3\n");
}

fn patterns_mean_the_same_everywhere(tools: Tools) {
    let machine = Machine::new(tools);
    let lines = [
        "Error 502",
        "error 50",
        "terror",
        r"C:\tmp [a] ^b$",
        "it's \"$(x)\"",
        "a/b a.b",
        "axb\t{1}",
        "失败 10.0.0.12",
    ];
    machine.write("app.log", LATER, lines.join("\n"));
    let cases: [(&str, &[usize]); 21] = [
        ("error", &[0, 1, 2]),
        ("Error", &[0]),
        ("(?i)ERROR", &[0, 1, 2]),
        (r"\berror\b", &[0, 1]),
        (r"^[[:upper:]]", &[0, 3]),
        (r"5\d{2}$|^t", &[0, 2]),
        (r"(\d{1,3}\.){3}\d+", &[7]),
        (r"\\tmp \[a\] \^b\$", &[3]),
        (r"[\]\\]", &[3]),
        (r#"'s "\$\(x\)""#, &[4]),
        (r"a/b", &[5]),
        (r"a\.b", &[5]),
        (r"b\s\{1\}", &[6]),
        (r"^\S+$", &[2]),
        (r"error( 50|)$", &[1, 2]),
        ("失败|错误", &[7]),
        (r"^C:[^\\]|^a[^\]\\]b", &[5, 6]),
        (r"c:[\\n]t", &[3]),
        (r"[\\t]err", &[2]),
        (r#"^[^"\\]+[)\]}]"#, &[6]),
        ("absent", &[]),
    ];
    for (pattern, expected) in cases {
        let merged = machine.read(&ask(&[APP]).grep(pattern));
        assert!(merged.is_ok(), "{pattern}: {}", merged.whole());
        let expected = Vec::from_iter(expected.iter().map(|at| lines[*at].replace('\t', " ")));
        assert_eq!(texts(&merged), expected, "{pattern}");

        machine.append("live.log", "");
        let mut following = Following::start(&machine, &ask(&["/var/log/live.log"]).grep(pattern).following());
        machine.append("live.log", lines.join("\n") + "\n< >\n");
        following.wait_for("< >");
        assert_eq!(following.stop(), String::from_iter(expected.iter().map(|line| format!("? web| {line}\n"))));
    }
}

fn what_cannot_be_read_is_said(tools: Tools) {
    let machine = Machine::new(tools);
    for name in ["app.log", "app.log.1", "secure"] {
        machine.write(name, LATER, "2024-01-31 09:14:00 hello\n");
    }
    machine.write("wtmp", LATER, [0, 7, 0, 0].repeat(100));
    machine.append("app.log.2.gz", "not compressed");
    ["private", "open"].into_iter().for_each(|name| std::fs::create_dir(machine.path(name)).unwrap());
    ["app.log.1", "secure", "private"].into_iter().for_each(|name| machine.forbid(name));
    let paths = ["app.log", "secure", "private/*.log", "absent", "*.absent", "open", "wtmp"]
        .map(|name| format!("/var/log/{name}"));
    let merged = machine.read(&ask(&paths.each_ref().map(String::as_str)).grep("hello"));
    std::fs::remove_dir(machine.path("private")).unwrap();
    let said = body(&merged);
    for expected in [
        r#"!! web: /var/log/app.log.1: permission denied; try as: "root""#,
        r#"!! web: /var/log/secure: permission denied; try as: "root""#,
        r#"!! web: /var/log/private/*.log: permission denied; try as: "root""#,
        "!! web: /var/log/absent: no such file",
        "!! web: /var/log/*.absent: no such file",
        "!! web: /var/log/open: is a directory; name its files, as in /var/log/open/*",
        "!! web: /var/log/wtmp: is binary",
        "!! web: /var/log/app.log: gzip: ",
        "09:14:00 web app.log| hello",
    ] {
        assert!(said.contains(expected), "{expected} is not in\n{said}");
    }
    assert!(!merged.is_ok());
}

fn only_the_newest_are_fetched(tools: Tools) {
    let machine = Machine::new(tools);
    let line = |second: usize| format!("2024-01-31 09:{:02}:{:02} request {second}\n", second / 60, second % 60);
    machine.write("app.log", LATER, String::from_iter((0..1_200).map(line)));
    let merged = machine.read(&ask(&[APP]).grep("request"));
    assert_eq!(texts(&merged), Vec::from_iter((700..1_200).map(|second| line(second).trim_end().to_owned())));
    assert_eq!(merged.data(usize::MAX)[0].omitted_entries, 700);
    let note = "note: 700 older entries were not fetched: web /var/log/app.log (700); \
                set until to 2024-01-31 09:11:40+00:00 to see more\n";
    assert!(merged.is_ok() && merged.text(8_000).starts_with(note), "{}", merged.text(8_000));
}

#[test]
fn a_large_fleet_gets_fewer_bytes_from_each_host() {
    let machine = Machine::new(USUAL);
    machine.write("app.log", LATER, format!("2024-01-31 09:14:00 {}\n", "x ".repeat(500)).repeat(400));
    let query = crate::logs::Query { host_count: 1_000, ..ask(&[APP]).query() };
    let merged = query.merge(vec![machine.survey(&query).0]);
    assert_eq!((texts(&merged).len(), merged.data(usize::MAX)[0].omitted_entries), (131, 269));
}

#[test]
fn of_too_many_logs_the_newest_are_read() {
    let machine = Machine::new(USUAL);
    (0..52).for_each(|minute| machine.write(&format!("{minute:02}.log"), &format!("2024-01-31T09:{minute:02}"), "x\n"));
    let merged = machine.read(&ask(&["/var/log/*.log"]));
    assert_eq!(texts(&merged).len(), 50);
    assert!(merged.whole().contains("only the 50 newest logs were read, and not /var/log/01.log, /var/log/00.log\n"));
}

#[test]
fn a_private_key_in_a_log_is_masked_and_the_rest_is_read() {
    let machine = Machine::new(USUAL);
    let key = "MIIEowIBAAKCAQEAx7Qm1Zk3pVd9Lr2Tn8Yw5Hs6Jc4Bf0Ue7Ga1Ki3Mo9Pq2Rt5V";
    let cut_key = format!("2024-01-31 09:14:00 loaded\n-----BEGIN RSA PRIVATE KEY-----\n{key}\n{key}\n");
    machine.write("a.log", LATER, cut_key);
    machine.write("b.log", LATER, "2024-01-31 09:14:01 next\n");
    let merged = machine.read(&ask(&["/var/log/*.log"]));
    let whole = merged.whole();
    assert!(merged.is_ok() && !whole.contains(key) && whole.ends_with("b.log| next\n"), "{whole}");
}

#[test]
fn a_large_file_gives_its_end_unless_it_is_searched() {
    let machine = Machine::new(USUAL);
    let filler = format!("2024-01-31 09:14:01 {}\n", "x ".repeat(3_000)).repeat(200);
    machine.write("app.log", LATER, format!("2024-01-31 09:14:00 first\n{filler}2024-01-31 09:14:02 last\n"));
    let end = machine.read(&ask(&[APP]));
    assert!(end.whole().contains("only its end was read") && end.whole().ends_with("| last\n"));
    assert!(texts(&end).iter().all(|text| text.starts_with("2024") && !text.contains("first")));
    assert_eq!(texts(&machine.read(&ask(&[APP]).grep("first"))), ["2024-01-31 09:14:00 first"]);
}
