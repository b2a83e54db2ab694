//! What one conversation's heavy work does to the commands of another conversation in the same process.

use std::sync::Arc;
use std::time::Duration;

use futures::future::join_all;
use serde_json::{Map, Value, json};
use tokio_util::sync::CancellationToken;

use crate::measure::{percentile, timed};
use crate::support::shared::{ALICE, BOB, Daemon, Remote, WITH_SESSIONS, with_tokens};
use crate::support::{Home, merged, unguarded};

const SCALE: usize = if cfg!(debug_assertions) { 10 } else { 1 };
const LOG_LINE: &str = "2026-03-01T12:00:00Z INFO 请求已处理 path=/api/v1/orders status=200 took 123ms\n";
/// Leaves the two cores to the heavy work, and is far shorter than any stall worth reporting.
const PAUSE: Duration = Duration::from_millis(2);

fn hosts(count: usize) -> Vec<String> {
    (0..count).map(|number| format!("spawn:host-{number}")).collect()
}

fn home() -> Home {
    let home = Home::empty().with_token_variables();
    let spawn = Map::from_iter((0..16).map(|number| (format!("host-{number}"), json!(["bash", "--norc"]))));
    let step = json!({"id": "look", "command": "cat 200kb", "expect": {"matches": "(?=.*ERROR)(?=.*disk)"}});
    let config = json!({
        "local": true, "spawn": spawn, "maxSessions": 16, "replyWithin": 0, "commandTimeout": 600,
        "runbooks": {"lookahead": {"steps": [step]}},
    });
    home.write_config(&with_tokens(merged(unguarded(), config)).to_string());
    let write = |name, bytes: usize| std::fs::write(home.path(name), LOG_LINE.repeat(bytes / LOG_LINE.len())).unwrap();
    write("150kb", 150_000);
    write("231mb", 231_000_000 / SCALE);
    let long_line = LOG_LINE.replace('\n', " ").repeat(20) + "\n";
    std::fs::write(home.path("200kb"), long_line.repeat(200_000 / SCALE / long_line.len())).unwrap();
    let numbered: String = (0..45_000 / SCALE).map(|number| format!("{number} {LOG_LINE}")).collect();
    std::fs::write(home.path("4mb"), numbered).unwrap();
    home
}

/// Repeats `tool` for as long as `work` takes. It has a thread of its own, so that only the server can hold it up.
async fn beside(neighbour: &Arc<Remote>, (tool, arguments): &(&'static str, Value), name: &str, work: impl Future) {
    let (neighbour, tool, arguments, done) = (neighbour.clone(), *tool, arguments.clone(), CancellationToken::new());
    let working = done.clone().drop_guard();
    let sample = async move {
        let mut samples = Vec::new();
        while samples.is_empty() || !done.is_cancelled() {
            samples.push(timed(async { neighbour.call(tool, arguments.clone()).await.ok() }).await.0);
            tokio::time::sleep(PAUSE).await;
        }
        samples
    };
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let sampling = std::thread::spawn(move || runtime.block_on(sample));
    let (took, _) = timed(work).await;
    drop(working);
    let mut samples = sampling.join().unwrap();
    let (median, worst) = (percentile(&mut samples, 50), percentile(&mut samples, 100));
    println!("{name}, {took:.1?}: {tool} median {median:.1?}, worst {worst:.1?} of {}", samples.len());
}

pub async fn run() {
    let home = home();
    let daemon = Daemon::spawn(home.command_under("ulimit -n 1024", &["--http", "127.0.0.1:0"])).await;
    let neighbour = Arc::new(daemon.connect(ALICE, WITH_SESSIONS).await);
    let heavy = daemon.connect(BOB, WITH_SESSIONS).await;
    neighbour.run("local", "true").await.ok();
    let echo = ("exec", json!({"command": "echo hi"}));
    let beside_echo = async |name: &str, tool: &str, arguments: Value| {
        beside(&neighbour, &echo, name, async { heavy.call(tool, arguments).await.ok() }).await;
    };
    beside(&neighbour, &echo, "quiet", tokio::time::sleep(Duration::from_secs(1))).await;

    let mut commands = vec!["cat 150kb"; 1100 / SCALE];
    commands.push("touch made");
    let batch = json!({"tasks": [{"target": "local", "commands": commands}], "confirm": true});
    beside_echo("1,100 cats of 150 KB", "batch", batch).await;
    assert!(home.audit().iter().any(|record| record["command"] == "touch made" && record["result"] == "SUCCESS"));

    let budget = json!({"grep": {"pattern": r"\b\w+\b.*\b\d{5}ms"}});
    let cat = json!({"target": "local", "command": "cat 231mb", "budget": budget});
    beside_echo("a pattern on 231 MB as it arrives", "run", cat).await;
    let jobs = heavy.call("jobs", json!({})).await.ok();
    let job = jobs["jobs"].as_array().unwrap().iter().find(|job| job["command"] == "cat 231mb").unwrap();
    beside_echo("a search of 231 MB", "job_read", json!({"jobId": job["jobId"], "budget": budget})).await;

    let runbook = json!({"runbook": "lookahead", "targets": hosts(10)});
    beside_echo("a lookahead on 10 x 200 KB", "profile_run", runbook).await;
    beside_echo("a compare of 16 x 4 MB", "compare", json!({"command": "cat 4mb", "targets": hosts(16)})).await;

    let unknown = Value::from_iter((0..200_000 / SCALE).map(|number| (format!("k{number}"), 1)));
    let unknown = heavy.calling("status", unknown);
    let refused = async { heavy.answer(&unknown).await.fails("INVALID_ARGUMENT") };
    beside(&neighbour, &echo, "200,000 unknown arguments", refused).await;

    let silent = json!({"target": "local", "command": "sleep 600", "confirm": true});
    let job = json!({"jobId": heavy.call("job_start", silent).await.ok()["jobId"]});
    let wait = || async { heavy.call("job_read", merged(job.clone(), json!({"wait": 2}))).await.ok() };
    beside(&neighbour, &echo, "512 calls in flight, with its own", join_all((0..511).map(|_| wait()))).await;

    // A command is answered only once it is in the audit, so the neighbour asks for its status instead.
    let lock = std::fs::File::open(home.path("data/audit.jsonl.lock")).unwrap();
    lock.lock().unwrap();
    let release = async {
        tokio::time::sleep(Duration::from_secs(2)).await;
        drop(lock);
    };
    let stop = futures::future::join(async { heavy.call("job_stop", job.clone()).await.ok() }, release);
    beside(&neighbour, &("status", json!({})), "job_stop while the audit is locked for 2 s", stop).await;
    daemon.stop().await;
}
