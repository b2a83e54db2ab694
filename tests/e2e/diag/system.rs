//! The facts of this machine, against the programs that people use for them. Only what cannot move is compared.

use std::net::{TcpListener, UdpSocket};

use serde_json::{Value, json};

use super::{Fleet, line, output_of, row, rows, squeezed};

#[tokio::test]
async fn the_overview_agrees_with_uname_nproc_and_the_kernel() {
    let fleet = Fleet::plain().await;
    let os = output_of("sh", &["-c", ". /etc/os-release; echo \"$PRETTY_NAME\""]);
    let total_kib = output_of("sed", &["-n", r"s/^MemTotal: *\([0-9]*\) kB/\1/p", "/proc/meminfo"]);
    for &target in &fleet.routes {
        let overview = fleet.get(target, "system_overview", json!({})).await;
        assert_eq!(overview["hostname"], target.map_or_else(|| output_of("uname", &["-n"]), str::to_owned));
        assert_eq!(line(&overview, "kernel architecture"), output_of("uname", &["-rm"]));
        assert_eq!((line(&overview, "cpus"), &overview["os"]), (output_of("nproc", &[]), &json!(os)));

        let bytes = |name: &str| overview["memory"][name].as_u64().unwrap();
        assert_eq!(bytes("total_bytes"), total_kib.parse::<u64>().unwrap() * 1024);
        assert_eq!(bytes("used_bytes") + bytes("available_bytes"), bytes("total_bytes"));
        let booted_at = overview["booted_at"].as_str().unwrap();
        assert!(booted_at.len() == 20 && booted_at.parse::<jiff::Timestamp>().unwrap() < jiff::Timestamp::now());
        assert!(overview["uptime_seconds"].is_u64() && overview["load"]["m1_per_cpu"].is_f64(), "{overview}");
    }
}

#[tokio::test]
async fn disks_agree_with_df() {
    let fleet = Fleet::plain().await;
    let df = output_of("df", &["-B1", "--output=fstype,size", "/"]);
    for &target in &fleet.routes {
        let shown = fleet.get(target, "disk_usage", json!({})).await;
        assert_eq!(
            line(row(&shown["filesystems"], "mount", "/"), "fstype total_bytes"),
            squeezed(df.lines().last().unwrap())
        );
        assert!(rows(&shown["filesystems"]).iter().all(|disk| disk["fstype"] != "proc" && disk["total_bytes"] != 0));
        let all = fleet.get(target, "disk_usage", json!({"include_pseudo": true})).await;
        assert_eq!(line(row(&all["filesystems"], "mount", "/proc"), "fstype total_bytes used_percent"), "proc 0 null");
    }
}

#[tokio::test]
#[ignore = "needs ps, ss and ip"]
async fn processes_agree_with_ps() {
    let fleet = Fleet::plain().await;
    let ps = || Vec::from_iter(output_of("ps", &["-eo", "pid=,ruser:64=,comm="]).lines().map(squeezed));
    for &target in &fleet.routes {
        let before = ps();
        let top = fleet.get(target, "top_processes", json!({"by": "memory", "limit": 50})).await;
        let after = ps();
        let mut compared = 0;
        for process in rows(&top["processes"]).iter().filter(|process| process["rss_bytes"] != 0) {
            let pid = format!("{} ", process["pid"]);
            let steady = before.iter().find(|listed| listed.starts_with(&pid) && after.contains(listed));
            // ps shows odd characters in its own way.
            if let Some(listed) = steady.filter(|listed| !listed.contains('?')) {
                assert_eq!(squeezed(&line(process, "pid user name")), *listed);
                compared += 1;
            }
            assert!(process["cpu_percent"].is_null() && process.get("cmdline").is_none());
        }
        assert!(compared > 0 && top["sampled_ms"] == 0, "{top}");
        assert!(rows(&top["processes"]).iter().rev().is_sorted_by_key(|process| process["rss_bytes"].as_u64()));

        let top = fleet.get(target, "top_processes", json!({"sample_ms": 100, "limit": 2})).await;
        let [first, second] = rows(&top["processes"]) else { panic!("{top}") };
        assert!(first["cpu_percent"].as_f64().unwrap() >= second["cpu_percent"].as_f64().unwrap());
        // A target's clock counts in hundredths of a second.
        assert!(top["by"] == "cpu" && top["sampled_ms"].as_u64().unwrap() >= 90, "{top}");
    }
}

#[tokio::test]
#[ignore = "needs ps, ss and ip"]
async fn listeners_agree_with_ss() {
    let fleet = Fleet::plain().await;
    let (tcp, udp) = (TcpListener::bind("127.0.0.1:0").unwrap(), UdpSocket::bind("127.0.0.1:0").unwrap());
    for (protocol, port) in [("tcp", tcp.local_addr().unwrap().port()), ("udp", udp.local_addr().unwrap().port())] {
        let ss = output_of("ss", &["-Hlnp", &format!("--{protocol}"), "src", &format!("127.0.0.1:{port}")]);
        for &target in &fleet.routes {
            let found = fleet.get(target, "listening_ports", json!({"protocol": protocol, "limit": 500})).await;
            let listeners = rows(&found["listeners"]);
            assert!(listeners.iter().all(|listener| line(listener, "protocol").starts_with(protocol)));
            let ours = listeners.iter().find(|listener| line(listener, "address port") == format!("127.0.0.1 {port}"));
            let ours = ours.unwrap_or_else(|| panic!("{target:?}: {found}"));
            assert!(ss.contains(&format!("({},pid={},", ours["process"], ours["pid"])), "{target:?}: {ours} in {ss}");
        }
    }
    let one = fleet.get(None, "listening_ports", json!({"limit": 1})).await;
    assert!(rows(&one["listeners"]).len() == 1 && one["truncated"] == true && one["count"].as_u64() >= Some(2));
}

#[tokio::test]
#[ignore = "needs ps, ss and ip"]
async fn interfaces_agree_with_ip() {
    let fleet = Fleet::plain().await;
    let ip: Value = serde_json::from_str(&output_of("ip", &["-j", "address", "show", "lo"])).unwrap();
    let addresses = |list: &Value, fields: &str| Vec::from_iter(rows(list).iter().map(|address| line(address, fields)));
    for &target in &fleet.routes {
        let found = fleet.get(target, "network_interfaces", json!({})).await;
        let lo = row(&found["interfaces"], "name", "lo");
        assert_eq!(line(lo, "state mtu mac"), line(&ip[0], "operstate mtu address").to_lowercase());
        assert_eq!(
            addresses(&lo["addresses"], "family address prefix_length scope"),
            addresses(&ip[0]["addr_info"], "family local prefixlen scope")
        );
        assert!(found["addresses_available"] == true && lo["rx_bytes"].as_u64() > Some(0));
    }
}

#[tokio::test]
async fn a_host_whose_ip_fails_still_has_its_interfaces() {
    let fleet =
        Fleet::start(json!({}), |asset| asset.program("ip", "echo 'Cannot open netlink socket' >&2; exit 1")).await;
    let found = fleet.get(Some("bash"), "network_interfaces", json!({})).await;
    let lo = row(&found["interfaces"], "name", "lo");
    assert!(found["addresses_available"] == false && lo["addresses"] == json!([]) && lo["mtu"].is_u64(), "{found}");
}
