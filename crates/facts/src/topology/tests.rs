use super::*;
use crate::inspect::InspectPlan;
use crate::testing::{Fake, gate, whole};
use crate::{Profiles, Report, Summary};

fn host(name: &str, ip: &str, port: u16, sockets: &[(&str, &str)]) -> Fake {
    let sockets: String = sockets.iter().map(|(local, remote)| format!("ESTAB 0 0 {local} {remote}\n")).collect();
    Fake::debian(name)
        .says("hostname", name)
        .says("ip -o addr", &format!("2: eth0 inet {ip}/24\n3: docker0 inet 172.17.0.1/16\n4: lo inet 10.9.9.9/32\n"))
        .says("ss -lntp", &format!("LISTEN 0 1 *:{port} *:*\n"))
        .says("ss -tnp", &format!("State Recv-Q\n{sockets}"))
}

fn proxy(fake: Fake, config: &str) -> Fake {
    fake.says("nginx -T", &format!("# configuration file /etc/nginx/nginx.conf:\n{config}"))
}

fn survey(fleet: &[Fake], depth: u8) -> Topology {
    let plan =
        InspectPlan::for_topology(Profiles::parse(["network,process,web"]).unwrap(), fleet.len(), &gate).unwrap();
    Topology::new(plan.report(fleet.iter().map(|host| host.run(plan.script()).0).collect(), 7), depth)
}

fn edges(topology: &Topology) -> Vec<String> {
    let show = |e: &serde_json::Value| {
        ["from", "to", "type", "port", "confidence"].map(|key| e[key].to_string()).join(" ").replace('"', "")
    };
    whole(topology)["edges"].as_array().unwrap().iter().map(show).collect()
}

#[test]
fn three_tiers_give_exactly_the_true_edges() {
    let config = "upstream cache { server 10.0.0.2:8080; server [2001:db8::3]:8080; server 10.0.0.4:1 down; }
        proxy_pass http://cache; proxy_pass http://172.17.0.1:81; proxy_pass http://10.9.9.9;";
    let fleet = [
        proxy(host("web", "10.0.0.1", 80, &[]), config),
        host("app1", "10.0.0.2", 8080, &[("10.0.0.2:40000", "10.0.0.4:6379"), ("10.0.0.2:8080", "10.0.0.1:41000")]),
        // Its second socket was accepted by a listener that has since closed.
        host(
            "app2",
            "2001:db8::3",
            8080,
            &[("10.0.0.3:40000", "[::ffff:10.0.0.4]:6379"), ("10.0.0.3:9090", "10.0.0.1:41001")],
        ),
        host("cache", "10.0.0.4", 6379, &[("10.0.0.4:6379", "10.0.0.2:40000")]),
    ];
    let expected = [
        "web app1 reverse_proxy 8080 HIGH",
        "web app2 reverse_proxy 8080 HIGH",
        "app1 cache tcp_client 6379 HIGH",
        "app2 cache tcp_client 6379 HIGH",
    ];
    let topology = survey(&fleet, 1);
    assert_eq!(edges(&topology), expected);
    assert_eq!(topology.edges[0].evidence, ["nginx upstream \"cache\" -> 10.0.0.2:8080", "peer listens on 8080"]);
    assert!(topology.text().contains("├── tcp_client :6379 ──> cache  [HIGH] ESTABLISHED 10.0.0.4:6379"));
    assert!(edges(&survey(&fleet, 2)).contains(&"app2 app1 same_upstream null MEDIUM".to_owned()));
}

#[test]
fn names_resolve_with_care_and_shared_addresses_make_no_edge() {
    let config = "proxy_pass http://db:81; proxy_pass https://api.vendor.example; proxy_pass http://db.staging; proxy_pass http://10.9.9.9; proxy_pass http://10.0.0.7;";
    let web = proxy(Fake::debian("web"), config).says("cat /etc/hosts", "10.0.0.3 alias\n");
    let topology =
        survey(&[web, host("db.prod", "10.0.0.2", 1, &[]), host("api", "10.0.0.3", 1, &[]), Fake::down("10.0.0.7")], 1);
    let expected = [
        "web db.prod reverse_proxy 81 HIGH",
        "web api reverse_proxy 443 MEDIUM",
        "web 10.0.0.7 reverse_proxy 80 HIGH",
        "web api hosts_alias null MEDIUM",
    ];
    assert_eq!(edges(&topology), expected);
    assert!(topology.warnings[0].ends_with("10.9.9.9") && topology.warnings[1].starts_with("10.0.0.7: unreachable"));
}

#[test]
fn mermaid_keeps_host_text_as_text() {
    let chart = survey(&[host("a", "10.0.0.1", 1, &[]).says("hostname", "x\"]-->y<b>`%%")], 1).mermaid();
    assert_eq!(chart, "flowchart LR\n  n0[\"a<br/>x#34;#93;--#62;y#60;b#62;#96;#37;#37;<br/>java\"]\n");
}

#[test]
fn a_thousand_hosts_fold_into_their_tiers() {
    let apps = (1..1000).map(|n| {
        host(&format!("app{n}"), &format!("10.1.{}.{}", n / 250, n % 250), 8080, &[("10.1.0.1:40000", "10.0.0.4:6379")])
    });
    let topology = survey(&Vec::from_iter(apps.chain([host("cache", "10.0.0.4", 6379, &[])])), 2);
    assert_eq!(topology.edges.len(), 999);
    assert!(topology.text().len() < 1000 && topology.text().contains("──> cache  [HIGH] edges=999"));
    assert!(topology.mermaid().contains("n0 -->|\"tcp_client :6379 x999\"| n1"));
}

#[test]
fn a_backend_named_through_a_variable_is_an_edge() {
    for (config, expected) in [
        ("set $up http://192.0.2.13:8080; proxy_pass $up;", &["a 8080"][..]),
        ("server { set $h 192.0.2.13; location / { set $up ${h}:81; proxy_pass http://$up$request_uri; } }", &["a 81"]),
        (
            "location /a { set $h 192.0.2.13; proxy_pass http://$h:1; } location /b { set $h b; proxy_pass http://$h:2; }",
            &["a 1", "b 2"],
        ),
        ("location / { set $h a; if ($arg_b) { set $h b; } fastcgi_pass $h:9000; }", &["a 9000", "b 9000"]),
        ("map $host $pool { default a:1; beta b:2; } server { proxy_pass http://$pool; }", &["a 1", "b 2"]),
        ("set $up $up$up$up; proxy_pass http://$up; proxy_pass http://$host;", &[]),
    ] {
        let fleet = [
            proxy(host("web", "192.0.2.1", 80, &[]), config),
            host("a", "192.0.2.13", 80, &[]),
            host("b", "192.0.2.14", 80, &[]),
        ];
        let found = edges(&survey(&fleet, 1));
        let found =
            found.iter().map(|edge| edge.replace("web ", "").replace(" reverse_proxy", "").replace(" HIGH", ""));
        assert_eq!(Vec::from_iter(found), expected, "{config}");
    }
}

#[test]
fn a_summary_gives_each_peer_its_own_address_and_one_hosts_file_once() {
    let names = "10.0.0.1 web\n10.0.0.2 app1\n10.0.0.3 app2\n";
    let fleet = [
        proxy(host("web", "10.0.0.1", 80, &[]), "upstream shop { server 10.0.0.2:8080; server 10.0.0.3:8080; }"),
        host("app1", "10.0.0.2", 8080, &[]),
        host("app2", "10.0.0.3", 8080, &[]),
    ];
    let text = survey(&fleet.map(|host| host.says("cat /etc/hosts", names)), 1).summary(8_000).text;
    for line in [
        "-> app1 (nginx upstream \"shop\" -> 10.0.0.2:8080)",
        "-> app2 (nginx upstream \"shop\" -> 10.0.0.3:8080)",
        "hosts_alias [MEDIUM] from, 3 hosts: web, app1, app2",
    ] {
        assert!(text.contains(line), "no {line} in {text}");
    }
}

#[test]
fn a_summary_folds_hosts_that_talk_to_the_same_peer() {
    let client = |n: usize| {
        host(
            &format!("app{n}"),
            &format!("10.1.{}.{}", n / 200, n % 200 + 1),
            80,
            &[("10.1.0.1:40000", "10.0.0.4:6379")],
        )
    };
    let fleet = Vec::from_iter((0..500).map(client).chain([host("cache", "10.0.0.4", 6379, &[]), Fake::down("dead")]));
    let topology = survey(&fleet, 1);
    let text = topology.summary(1_000).text;
    let order = [
        "502 hosts: 500 links",
        "(ASSET_UNREACHABLE): dead",
        "tcp_client :6379 [HIGH]",
        "from, 500 hosts: app0",
        "-> cache",
    ];
    assert!(order.map(|part| text.find(part).expect(&text)).is_sorted() && text.chars().count() <= 1_000, "{text}");
    assert_eq!(topology.hosts()[0].data["edges"][0]["to"], "cache");
}
