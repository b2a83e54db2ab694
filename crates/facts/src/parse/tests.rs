use serde_json::{json, to_value};

use super::sockets::State::{Established, Listening};
use super::*;
use crate::Report;
use crate::testing::{Fake, fixture, inspect};

#[test]
fn every_source_of_sockets_agrees() {
    let ends =
        |sockets: Option<Vec<sockets::Socket>>| Vec::from_iter(sockets.unwrap().iter().map(|s| (s.local, s.remote)));
    let from_ss = ends(sockets::ss(fixture!("debian/ss-conns"), Established));
    assert_eq!((from_ss.len(), from_ss[7].0.to_string().as_str()), (8, "192.0.2.10:8080"));
    assert_eq!(from_ss, ends(sockets::netstat(fixture!("debian/netstat-conns"), Established)));
    assert_eq!(from_ss, ends(sockets::proc_net(fixture!("debian/proc-net-tcp"), Established)));
    for (sockets, process) in [
        (sockets::ss(fixture!("debian/ss-listen"), Listening), Some("python3")),
        (sockets::ss(fixture!("debian/ss-listen-unprivileged"), Listening), None),
        (sockets::netstat(fixture!("debian/netstat-listen"), Listening), Some("python3")),
        (sockets::netstat(fixture!("debian/netstat-listen-unprivileged"), Listening), None),
    ] {
        let sockets = sockets.unwrap();
        assert_eq!(Vec::from_iter(sockets.iter().map(|s| s.local.port())), [6379, 5432, 8080, 9000]);
        assert_eq!(
            (sockets[3].local.to_string().as_str(), sockets[3].process.as_deref()),
            ("[2001:db8::10]:9000", process)
        );
    }
}

#[test]
fn every_source_of_addresses_and_routes_agrees() {
    for interfaces in [
        network::ip_addr(fixture!("debian/ip-addr")),
        network::ip_addr(fixture!("busybox/ip-addr")),
        network::ifconfig(fixture!("debian/ifconfig")),
        network::ifconfig(fixture!("busybox/ifconfig")),
        network::proc_addresses(fixture!("debian/proc-addresses")),
    ] {
        let mut addrs = Vec::from_iter(interfaces.unwrap().into_iter().flat_map(|interface| interface.addrs));
        addrs.sort();
        assert_eq!(json!(addrs), json!(["172.17.0.1", "192.0.2.10", "192.0.2.11", "2001:db8::10"]));
    }
    assert_eq!(network::proc_route(fixture!("debian/proc-net-route")), network::ip_route(fixture!("debian/ip-route")));
    assert!(network::ip_route(fixture!("debian/ip-route6")).unwrap().starts_with("default via 2001:db8::1"));
}

#[test]
fn gnu_and_busybox_system_figures() {
    for df in [fixture!("debian/df"), fixture!("busybox/df")] {
        let disks = Vec::from_iter(system::df(df).unwrap().into_iter().map(|d| (d.fs, d.use_pct, d.mount)));
        assert_eq!(json!(disks), json!([["/dev/vda", 22, "/"], ["/dev/mapper/vg0-archive", 0, "/srv/old logs"]]));
    }
    for uptime in [fixture!("debian/uptime"), fixture!("busybox/uptime")] {
        assert_eq!(system::uptime(uptime), Some(("15 min".into(), Some([0.87, 0.96, 0.6]))));
    }
    assert_eq!(system::free(fixture!("busybox/free")).unwrap().available_mb, Some(23664));
    assert_eq!(
        system::free(fixture!("debian/free")).unwrap().total_mb,
        system::meminfo(fixture!("debian/meminfo")).unwrap().total_mb
    );
    assert_eq!(workloads::ps_plain(fixture!("busybox/ps-plain")).unwrap()[1].cmd, "/usr/bin/python3 /run/app.py");
}

#[test]
fn rhel_and_translated_formats() {
    let rhel6 = "  total used free shared buffers cached\nMem: 8000 7600 400 0 600 5000\n-/+ buffers/cache: 2000 6000\nSwap: 0 0 0\n";
    assert_eq!(system::free(rhel6).unwrap().used_pct, 25);
    assert_eq!(
        system::free("  总计 已用 空闲 共享 缓冲/缓存 可用\n内存：  1000 500 100 1 400 450\n").unwrap().used_pct,
        50
    );
    assert_eq!(
        system::uptime(" 10:00 up 3 days,  2:01, 1 user,  load average: 0,52, 1,10, 2,00").unwrap().1,
        Some([0.52, 1.1, 2.0])
    );
    assert_eq!(system::redhat_release("CentOS release 6.10 (Final)\n").unwrap().to_string(), "CentOS 6.10 (Final)");
    assert_eq!(
        system::os_release("NAME=\"Rocky Linux\"\r\nVERSION=\"9.3 (Blue Onyx)\"\r\nVERSION_ID=\"9.3\"\r\n")
            .unwrap()
            .to_string(),
        "Rocky Linux 9.3 (Blue Onyx)"
    );
    let rhel7 = "LISTEN 0 128 :::22 :::* users:((\"sshd\",1021,4))\nLISTEN 0 50 ::ffff:127.0.0.1:8005 :::*\nLISTEN 0 9 127.0.0.53%lo:53 *:*\n";
    let ends = Vec::from_iter(sockets::ss(rhel7, Listening).unwrap().into_iter().map(|s| s.local));
    assert_eq!(json!(ends), json!(["[::]:22", "127.0.0.1:8005", "127.0.0.53:53"]));
    let units = "UNIT LOAD ACTIVE SUB DESCRIPTION\ncrond.service loaded active running Scheduler\n● old.service not-found active running old\n\n2 loaded units listed.\n";
    assert_eq!(workloads::systemctl(units).unwrap(), ["crond.service", "old.service"]);
    assert_eq!(workloads::sysv("crond (pid  1201) is running...\nntpd is stopped\n").unwrap(), ["crond"]);
    let docker = "CONTAINER ID   IMAGE   COMMAND   CREATED   STATUS   PORTS   NAMES\n0a1b   redis:7   \"sh  -c x\"   2 days ago   Up 2 days   6379/tcp   cache\n2c3d   job   \"run\"   1 hour ago   Up 1 hour (healthy)         batch\n";
    let rows = Vec::from_iter(workloads::containers(docker).unwrap().into_iter().map(|c| (c.name, c.status, c.ports)));
    assert_eq!(json!(rows), json!([["cache", "Up 2 days", "6379/tcp"], ["batch", "Up 1 hour (healthy)", ""]]));
}

#[test]
fn nginx_follows_includes_and_ignores_comments_and_strings() {
    let expected = json!({
        "upstreams": [
            {"name": "cache", "servers": [{"host": "192.0.2.31", "port": 11211}]},
            {"name": "shop", "servers": [
                {"host": "192.0.2.21", "port": 8080}, {"host": "2001:db8::22", "port": 8080}, {"host": "192.0.2.23", "port": null},
                {"host": "192.0.2.24", "port": 8080, "down": true}, {"host": "unix:/run/shop.sock", "port": null}]}],
        "proxies": ["http://shop", "https://192.0.2.40", "http://${b}:81/a#b", "http://x:81/a#b"],
        "serverNames": ["shop.example", "www.shop.example"]});
    assert_eq!(to_value(nginx::Config::parse(fixture!("debian/nginx")).unwrap().summary()).unwrap(), expected);
    let circular =
        "# configuration file /a:\nupstream u { include /b*; }\n# configuration file /b:\ninclude /b; server x;";
    assert_eq!(nginx::Config::parse(circular).unwrap().summary().upstreams[0].servers.len(), 1);
}

#[test]
fn no_parser_panics_on_foreign_or_cut_output() {
    let samples = [
        fixture!("debian/nginx"),
        fixture!("debian/ss-conns"),
        fixture!("busybox/df"),
        fixture!("debian/ps"),
        "- /\n5% /\nMem: 0 0 0 0 0\n内存：é\nPID USER\n",
    ];
    let triage =
        "1 (é) Z 1\n-9223372036854775808 /é\n8:1 99999999999999999999 /proc/1/fd/1\n[é] Killed process 1 (\n0 -9999\n";
    for sample in samples.into_iter().chain([triage]) {
        for (at, _) in sample.char_indices().step_by(37) {
            // With the second status, every fallback is tried.
            for (part, code) in [&sample[..at], &sample[at..]].into_iter().flat_map(|part| [(part, 0), (part, 127)]) {
                let host = Fake::new("a").exits("", code, part).says("date", "1798733687 +0000\n");
                inspect("full,triage,changes,config", &[host]).text();
            }
        }
    }
    assert_eq!(sockets::netstat(fixture!("busybox/netstat-refused"), Listening), None);
    assert_eq!(sockets::ss("Cannot open netlink socket\nState Recv-Q Send-Q\n", Listening), None);
    assert_eq!(workloads::systemctl("Running in chroot, ignoring request.\n"), None);
}
