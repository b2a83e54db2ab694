//! Shell syntax, expansions, limits and messages.

use crate::Risk::{self, *};
use crate::syntax::check_complete;
use crate::{Classifier, Verdict};

fn classify(command: &str) -> Verdict {
    Classifier::default().classify(command)
}

#[track_caller]
pub(super) fn check(expected: Risk, commands: &[&str]) {
    let wrong = commands.iter().map(|command| (command, classify(command))).filter(|(_, found)| found.risk != expected);
    let wrong: Vec<_> =
        wrong.map(|(command, found)| format!("{command:?}: {} ({})", found.risk, found.reason)).collect();
    assert!(wrong.is_empty(), "expected {expected}:\n{}", wrong.join("\n"));
}

#[test]
fn lists_loops_and_substitutions_of_reads_are_read() {
    check(
        Read,
        &[
            "",
            "# only a note",
            "ls; pwd\nid && w || who | wc -l &",
            "(cd /tmp && ls) 2>&1 | { head -1; }",
            "ls \\\n  -l",
            "if [ -f a ]; then cat a; elif true; then :; else echo no; fi",
            "case $x in a|b) ls;; *) pwd;; esac",
            "for f in /var/log/*.log; do wc -l \"$f\"; done",
            "for i in {1..3}; do date; sleep $i; done",
            "i=0; while [ $i -lt 3 ]; do i=$((i + 1)); done",
            "X=1",
            "f=/etc/hosts; sort $f",
            "echo \"$(date) `id`\" ${x:-none} ${#x}",
            "cat <<'EOF'\n$(rm x)\nEOF",
            "grep x <<< \"$y\"",
            "ls >/dev/null 2>&1",
            "ls &>/dev/null",
            "/usr/bin/ls",
            "\\ls",
            "ls # ; rm x",
            "cat /etc/{hosts,fstab}",
            "sort -t$'\\t' f",
            "top -b -p $(pgrep java | head -1)",
            "echo $(< /etc/hostname)",
        ],
    );
}

#[test]
fn a_write_is_found_wherever_it_hides() {
    check(
        Modify,
        &[
            "ls\nrm x",
            "echo $(rm x)",
            "echo \"`rm x`\"",
            "cat <(rm x)",
            "X=$(rm x)",
            "echo a\n\\rm x",
            "echo \\ #; rm x",
            "r''m x",
            "cat <<E\n$(rm x)\nE",
            "cat <<-E\n\t`rm x`\n\tE",
            "cat <<E; ls\nx\nE\nrm x",
            "( (rm x) )",
            "for f in $(rm x); do :; done",
            "case $(rm x) in *) ;; esac",
            "ls > f",
            "ls 2>>f",
            "ls >& f",
            "ls <> f",
            "{ ls; } >| f",
            "> f",
            "ls > \"$f\"",
            "for o in -r -oout; do sort $o f; done",
            "o=-oout; sort $o f",
            "uniq {a,b}",
            "sort {-o,out}",
            "echo a#; rm x",
        ],
    );
}

#[test]
fn what_shells_read_differently_is_opaque() {
    for command in [
        "echo a\r#b; M",
        "x=a; echo ${x#$(M)}",
        "echo ${x:-`M`}",
        "echo ${x:=1}",
        "echo ${!x}",
        "echo ${x@P}",
        "echo ${a[$i]}",
        "echo $x[PATH=1]",
        "echo $((x))",
        "echo $((PATH=1))",
        "echo $[1]",
        "((x))",
        "ls &>/dev/null M",
        "echo $'\\'; M #'",
        "ls *(e:M:)",
        "ls() { M; }",
        "cat <<E\nE\\\n\nM\nE",
        "<<E$[\t\t",
        "echo 99999999999999999999>f",
        "ls {PATH}>/dev/null",
        "echo 'a",
        "ls |",
        "$x",
        "ls \u{202e}",
        "{ echo a} always {M;}",
        "echo $(ls # )\nM)",
    ] {
        let found = classify(command);
        assert_eq!((found.risk, found.rule_id.as_str()), (Unknown, "syntax.opaque"), "{command:?}");
    }
}

#[test]
fn an_opaque_line_still_shows_its_dangerous_part() {
    check(
        Dangerous,
        &[
            ":(){ :|:& };:",
            "b() { b | b & }; b",
            "f() { rm -rf /; }; f",
            "((1)); reboot",
            "echo ${x:-$(reboot)}",
            "a=(1); echo > /dev/sda",
        ],
    );
    check(Unknown, &["a=(1); echo 'rm -rf /'", "f() { rm x; }"]);
}

#[test]
fn changing_the_shell_is_not_read() {
    check(
        Unknown,
        &[
            "PATH=/tmp",
            "PATH=/tmp ls",
            "path=/tmp",
            "IFS=x",
            "PS1=x",
            "PROMPT_COMMAND=x",
            "_castellan_token=1",
            "_c0=",
            "PATH+=:/tmp",
            "for PATH in /tmp; do ls; done",
            "LESSOPEN='|x %s' man ls",
            "LC_ALL=zh_CN.GBK",
            "./ls",
            "/tmp/ls",
            "/usr/bin/../../tmp/ls",
        ],
    );
}

#[test]
fn a_value_is_trusted_only_where_it_is_certain() {
    check(
        Unknown,
        &[
            "false && f=a; sort $f",
            "f=a | true; sort $f",
            "(f=a); sort $f",
            "f=a & sort $f",
            "f='a -o b'; sort $f",
            "f=a sort $f",
            "f=a; while true; do sort $f; read f; done",
            "for f in a; do :; done; sort $f",
            "f=a; sh -c 'sort $f'",
            "for f in *; do sort \"$f\"; done",
            "sort \"$(cat f)\"",
            "cat < /dev/tcp/h/80",
            "cat < \"$f\"",
            "n=1; n=$(cat f); echo $((n))",
        ],
    );
    check(
        PrivilegedRead,
        &["for f in /etc/shadow; do cat $f; done", "d=/etc; cat $d/shadow", "echo /etc/shadow | xargs cat"],
    );
}

#[test]
fn limits_end_in_unknown() {
    assert_eq!(classify(&"ls; ".repeat(20_000)).rule_id, "syntax.too-long");
    let loops = "for a in a b c d e f g h; do ".repeat(12) + "ls" + &"; done".repeat(12);
    for command in [
        "$(".repeat(10_000),
        "( ".repeat(10_000),
        "nice ".repeat(10_000) + "ls",
        "sort ".to_owned() + &"{a,b}".repeat(100),
        loops,
    ] {
        assert_eq!(classify(&command).risk, Unknown, "{:.40}", command);
    }
    assert_eq!(classify(&"ls -l /tmp; ".repeat(5_000)).risk, Read);
}

#[test]
fn rule_ids_keep_their_established_names() {
    for (command, id) in [
        ("frobnicate", "unknown.command"),
        ("systemctl frob", "systemctl.unknown-verb"),
        ("touch x", "mutation.verb"),
        ("ls > x", "mutation.verb"),
        ("systemctl restart nginx", "systemctl.mutate.restart"),
        ("rm -rf /", "dangerous.pattern"),
        ("sh x.sh", "syntax.opaque"),
    ] {
        assert_eq!(classify(command).rule_id, id, "{command}");
    }
}

#[test]
fn a_refusal_says_what_would_be_accepted() {
    for (command, part) in [
        ("top", "top -b"),
        ("systemctl restart x", "status"),
        ("sort *", "./"),
        ("sed -i p f", "-i"),
        ("ls > f", "/dev/null"),
    ] {
        assert!(classify(command).hint.unwrap().contains(part), "{command}");
    }
}

#[test]
fn incomplete_lines_are_refused_with_cause_and_place() {
    for (command, message) in [
        ("echo 'a", "unclosed single quote at line 1, column 6"),
        ("ls\né \"a", "unclosed double quote at line 2, column 3"),
        ("echo `a", "unclosed backtick at line 1, column 6"),
        ("echo $(a", "unclosed $( at line 1, column 6"),
        ("echo ${a", "unclosed ${ at line 1, column 6"),
        ("cat <<EOF\na\n EOF", "no line \"EOF\" ends the here-document at line 1, column 5"),
        ("ls \\", "nothing follows the backslash at line 1, column 4"),
        ("ls | # x\n", "nothing follows the | at line 1, column 4"),
        ("ls &&", "nothing follows the && at line 1, column 4"),
    ] {
        assert_eq!(check_complete(command).unwrap_err().to_string(), message);
    }
    for command in [
        "ls # it's",
        "cat <<E\nit's\nE",
        "echo $(case a in a) echo \"'\";; esac)",
        "echo $'\\''",
        "((a << 2))",
        "((${ a))",
        "ls &",
        "echo \\\\",
        "echo \"${a:-\"'\"}\"",
    ] {
        assert_eq!(check_complete(command), Ok(()), "{command}");
    }
}

#[test]
#[ignore = "needs CASTELLAN_REFERENCE_DIR"]
fn every_line_of_the_corpus_is_complete() {
    for line in ["corpus.jsonl", "agent-commands.jsonl"].into_iter().flat_map(super::corpus::load) {
        assert_eq!(check_complete(&line.command), Ok(()), "{}", line.command);
    }
}

/// Runbooks skip a step that is not READ, so these must stay so.
#[test]
fn established_reads_stay_read() {
    let bare = "hostname uptime date cal whoami id groups who w last lastlog pwd uname nproc lscpu lsmod lspci lsusb lsns lsblk \
        blkid findmnt ps pstree pmap free vmstat iostat mpstat pidstat sar nfsstat df du ls stat file namei getfacl lsattr readlink \
        realpath which type cat head tail grep awk sed wc sort cut uniq tr diff cmp comm strings md5sum sha1sum sha256sum sha512sum \
        cksum find journalctl dmesg ss netstat lsof fuser ethtool ping traceroute host dig getent curl sysctl ulimit locale getconf \
        printenv echo true false clear history hostnamectl timedatectl loginctl systemd-analyze systemd-detect-virt lsb_release jps \
        showmount mount cd sleep seq printf test resolvectl localectl nmcli";
    check(Read, &bare.split_whitespace().collect::<Vec<_>>());
    let forms = "ip -o addr;ip route;ip neigh;nslookup db1;dpkg-query -W;apt-cache policy nginx;jstack 42;jps -lv;jcmd -l;nginx -T;\
        systemctl --type=service --state=running;service nginx status;supervisorctl status;docker ps;docker compose ps;podman ps;\
        crictl ps;kubectl get pods;httpd -v;apachectl -S;rpm -qa;dpkg -l;iptables -L -n;bridge link;openssl version;numactl -H;\
        redis-cli info;sapcontrol -nr 00 -function GetProcessList;HDB info;lsnrctl status;tar tf a.tar;fdisk -l;top -b;tcpdump -c 1;\
        java -version;node --version;python --version;mysql -e 'SHOW TABLES';mariadb -e 'SELECT 1';hdbsql 'SELECT 1 FROM DUMMY'";
    check(Read, &forms.split(';').collect::<Vec<_>>());
}
