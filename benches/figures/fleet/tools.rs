//! Calls to Castellan's `fleet` tools. Any answer but a whole success on every host ends the benchmark.

use serde_json::{Value, json};

use crate::support::{Answer, Client, merged};

pub const FLAGS: [&str; 2] = ["--toolsets", "fleet"];

/// Each host's output.
pub async fn run(client: &Client, hosts: &[String], command: &str) -> Vec<String> {
    let answer = call(client, "run", hosts, json!({"command": command})).await;
    let output = |row: &Value| {
        assert!(row["delivery"] == "ran" && row["exitCode"] == 0, "run did not end well: {row}");
        row["output"].as_str().unwrap_or_else(|| panic!("run gave no output: {row}")).to_owned()
    };
    rows(&answer).iter().map(output).collect()
}

pub async fn inspect(client: &Client, hosts: &[String], profile: Option<&str>) {
    let arguments = profile.map_or_else(|| json!({}), |profile| json!({"profile": profile}));
    let answer = call(client, "inspect", hosts, arguments).await;
    if profile == Some("full") {
        // Every host is this machine.
        let kernel = std::fs::read_to_string("/proc/sys/kernel/osrelease").unwrap();
        let facts = answer.data.to_string();
        assert!(facts.contains(kernel.trim()), "inspect did not find the kernel {}: {facts}", kernel.trim());
    }
}

pub async fn call(client: &Client, tool: &str, hosts: &[String], arguments: Value) -> Answer {
    let arguments = merged(arguments, json!({"hosts": hosts, "format": "json"}));
    let answer = client.request("tools/call", json!({"name": tool, "arguments": arguments})).answer().await;
    assert!(answer["ok"] == true && !answer.is_error, "{tool} failed: {}\n{}", answer.text, answer.data);
    assert_eq!(rows(&answer).len(), hosts.len(), "{tool} answered for other hosts: {}", answer.data);
    for (host, row) in hosts.iter().zip(rows(&answer)) {
        let bare_name = row["host"].as_str().and_then(|name| name.rsplit(':').next());
        // This machine may have alerts of its own, which are no failure of `inspect`.
        let is_ok = row["ok"] == true || (tool == "inspect" && row["delivery"] == "ran" && row["code"].is_null());
        assert!(bare_name == Some(host) && is_ok, "{tool} failed on {host}: {row}");
    }
    answer
}

fn rows(answer: &Answer) -> &[Value] {
    answer["hosts"].as_array().unwrap_or_else(|| panic!("no hosts in {}\n{}", answer.data, answer.text))
}
