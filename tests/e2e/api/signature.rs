//! The requests' signatures, judged by the library that JumpServer's core verifies them with.

use std::process::Stdio;

use tokio::io::AsyncWriteExt;

use super::*;

/// Prints a verdict for each request, and one for the same request with another path.
const VERIFY: &str = r#"
import json, sys
from httpsig import HeaderVerifier

given = json.load(sys.stdin)
def holds(request, path):
    wanted = ["(request-target)", "date"]
    return HeaderVerifier(request["headers"], given["secret"], wanted, request["method"].lower(), path).verify()
print(json.dumps([[holds(one, one["target"]), holds(one, one["target"] + "x")] for one in given["requests"]]))
"#;

#[tokio::test]
#[ignore = "needs pyhttpsig"]
async fn pyhttpsig_accepts_every_signature() {
    let name = "生产 db|a&b=c%d+e";
    let (scene, api) = start(two_hosts().asset(Asset::new(name, "203.0.113.9")), json!({})).await;
    scene.call("assets", json!({})).await.ok();
    scene.run(name, "true").await.ok();
    let requests = api.requests();
    assert!(requests.iter().any(|request| request.method == "POST"));
    // Core signs the query after escaping what may not stand in an address, so nothing may be left for it to escape.
    assert!(
        requests
            .iter()
            .all(|request| request.target.chars().all(|c| c.is_ascii_alphanumeric() || "/?&=%+-_.".contains(c)))
    );

    let mut python = scene.home.program("python3", &["-c", VERIFY]);
    python.env("PYTHONPATH", concat!(env!("CARGO_TARGET_TMPDIR"), "/pyhttpsig"));
    let mut python = python.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let seen = requests.iter().map(|one| json!({"method": one.method, "target": one.target, "headers": one.headers}));
    let input = json!({"secret": api.access_key().1, "requests": Value::from_iter(seen)}).to_string();
    python.stdin.take().unwrap().write_all(input.as_bytes()).await.unwrap();
    let verdicts: Vec<[bool; 2]> = serde_json::from_slice(&python.wait_with_output().await.unwrap().stdout).unwrap();
    assert_eq!(verdicts, vec![[true, false]; requests.len()]);
}
