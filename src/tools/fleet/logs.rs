//! `logs`: lines from many hosts, merged by time, and followed as a job.

use std::time::Duration;

use castellan_actors::{Command, Failure, Job, OpenHost, Plan, PlanKind, ShellChoice, Step, StepResult, Task};
use castellan_facts::logs::{self, Follower, Merged, Query};
use castellan_system::blocking;
use futures::future::{OptionFuture, select_all};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::answer::{Limit, POINTER_CHARS};
use super::patterns::{Host, HostArguments};
use super::surveys::{gather, remarks};
use super::work::{self, About, Output, Stream, Worker};
use crate::tools::reply::{fields_of, present_fields};
use crate::tools::schema::{ANY_LENGTH, COMMA_SEPARATED};
use crate::tools::surveys::Surveyor;
use crate::tools::surveys::host::LineRunner;
use crate::tools::{Context, Reply, invalid_arguments};

/// Each takes a shell of its own for as long as it is followed.
const MAX_FOLLOWED_HOSTS: usize = 32;
const FOLLOWED_FOR: Duration = Duration::from_mins(30);
/// For the heading of the first read of a job that follows.
const JOB_HEADING_CHARS: usize = 1_000;
const READ_CHARS: usize = 64 << 10;

#[derive(Deserialize, JsonSchema)]
pub struct Arguments {
    #[serde(flatten)]
    hosts: HostArguments,
    /// Files or globs; by default the system log
    paths: Option<Vec<String>>,
    #[schemars(extend("format" = COMMA_SEPARATED))]
    units: Option<Vec<String>>,
    /// Regex
    #[schemars(length(max = ANY_LENGTH))]
    grep: Option<String>,
    /// 15m, 09:14 or ISO 8601
    since: Option<String>,
    until: Option<String>,
    /// Go on as a job
    follow: Option<bool>,
}

/// A log may be a file whose reading the mode must allow.
struct AnyRead(OpenHost);

impl LineRunner for AnyRead {
    async fn run(&mut self, line: &str, timeout: Duration) -> StepResult {
        self.0.read_sensitive(line, timeout).await
    }

    fn is_given_up(&self) -> bool {
        self.0.is_given_up()
    }
}

pub async fn logs(context: Context, arguments: Arguments) -> Result<Reply, Failure> {
    let Arguments { hosts, paths, units, grep, since, until, follow } = arguments;
    let (paths, units, follow) = (paths.unwrap_or_default(), units.unwrap_or_default(), follow == Some(true));
    let what = format!("logs {}", [paths.join(" "), units.join(" ")].join(" ").trim());
    let asked = logs::Arguments { paths, units, grep, since, until, follow };
    work::start(context, About { hosts: &hosts.describe(), what: &what, reason: None }, async move |worker: Worker| {
        let Worker { context, output } = worker;
        let chosen = hosts.resolve(&context).await?;
        if follow && chosen.hosts.len() > MAX_FOLLOWED_HOSTS {
            return Err(invalid_arguments(&format!("`follow` takes at most {MAX_FOLLOWED_HOSTS} hosts")));
        }
        let query = Query::new(&asked, chosen.hosts.len(), Timestamp::now(), context.config().time_zone.clone());
        let query = query.map_err(|problem| invalid_arguments(&problem.to_string()))?;
        let surveyor = Surveyor::new(context, "log");
        let (found, stopped, advice) = gather(&surveyor, &chosen.hosts, || query.script(), AnyRead).await?;
        let were_reached: Vec<bool> = found.iter().map(|host| host.result.is_ok()).collect();
        let (remarks, context) = (remarks(&chosen.notes, stopped, &advice), surveyor.context.clone());
        let limit = Limit::of(&context).less(remarks.len() + if follow { JOB_HEADING_CHARS } else { POINTER_CHARS });
        let merging = blocking::run(move |_| {
            let merged = query.merge(found);
            let text = limit.largest(limit.chars, |chars| merged.text(chars)).1;
            let rest = Some(merged.whole()).filter(|whole| *whole != text);
            (answer(&merged, format!("{}\n{remarks}", text.trim_end()), &were_reached, limit), merged, rest)
        });
        let (reply, merged, rest) = merging.await;
        if follow && !stopped && !merged.follow_commands().is_empty() {
            output.write(&format!("{}\n", reply.text));
            follow_hosts(&surveyor, &chosen.hosts, &merged, &output).await;
            return Ok(reply);
        }
        let Some(whole) = rest else { return Ok(reply) };
        output.write(&whole);
        Ok(output.with_pointer(reply, &context))
    })
    .await
}

fn answer(merged: &Merged, text: String, were_reached: &[bool], limit: Limit) -> Reply {
    let with_delivery = |(host, was_reached): (_, &bool)| {
        let mut fields = fields_of(host);
        fields.insert("delivery".to_owned(), if *was_reached { "ran" } else { "not_sent" }.into());
        Value::from(fields)
    };
    let hosts: Vec<Value> = merged.data(limit.chars).into_iter().zip(were_reached).map(with_delivery).collect();
    let code = hosts.iter().find_map(|host| host.get("code"));
    let fields = present_fields(json!({"ok": merged.is_ok(), "code": code, "hosts": hosts})).collect();
    Reply { is_error: !were_reached.contains(&true), ..Reply::new(text.trim_end().to_owned(), fields) }
}

/// One host's command, and how far its output has been read.
struct Followed {
    host: usize,
    job: Job,
    read: u64,
}

/// Returns when every host's command has ended.
async fn follow_hosts(surveyor: &Surveyor, hosts: &[Host], merged: &Merged, output: &Output) {
    let commands = merged.follow_commands();
    let task = |(host, command): &(usize, &str)| Task {
        shell: ShellChoice::BesideKept(hosts[*host].visit.clone()),
        steps: vec![Step::Read {
            command: Command::new((*command).to_owned(), FOLLOWED_FOR, None),
            or_sensitive: true,
        }],
    };
    let kind = PlanKind::Wave { id: surveyor.id.clone(), concurrency: MAX_FOLLOWED_HOSTS };
    let Context { conversation, call, .. } = &surveyor.context;
    let jobs = conversation.start(call, Plan::new(kind, commands.iter().map(task).collect())).await.jobs();
    let mut open: Vec<Followed> =
        commands.iter().zip(jobs).map(|((host, _), job)| Followed { host: *host, job, read: 0 }).collect();
    output.stream(Stream::Own);

    let mut follower = merged.follower();
    while !open.is_empty() {
        let Some(index) = next_with_news(&open, &follower).await else {
            output.write(&follower.take_due(Timestamp::now()));
            continue;
        };
        let Followed { host, job, read } = &mut open[index];
        let chunk = job.log().read(*read, READ_CHARS).await.unwrap_or_default();
        *read = chunk.next.max(*read);
        if chunk.dropped > 0 {
            output.write(&format!(
                "note: {} characters from {} came too fast, and are lost\n",
                chunk.dropped, hosts[*host].name
            ));
        }
        output.write(&follower.feed(*host, &chunk.text, Timestamp::now()));
        if chunk.text.is_empty() && job.log().stats().finished {
            let why = job.ended().await.failure().map_or("its command ended".to_owned(), |failure| failure.message);
            if !call.is_stopped() {
                output.write(&format!(
                    "note: {} is no longer followed: {}\n",
                    hosts[*host].name,
                    surveyor.context.redact(&why)
                ));
            }
            open.remove(index);
        } else {
            // The others get their turn before a host that never pauses.
            open.rotate_left(index + 1);
            tokio::task::yield_now().await;
        }
    }
    output.write(&follower.finish(Timestamp::now()));
}

/// `None` if entries that were held back are due first.
async fn next_with_news(open: &[Followed], follower: &Follower) -> Option<usize> {
    let until_due = follower.next_due().map(|due| due.duration_since(Timestamp::now()).try_into().unwrap_or_default());
    tokio::select! {
        biased;
        ((), index, _) = select_all(open.iter().map(|one| Box::pin(one.job.log().changed(one.read)))) => Some(index),
        Some(()) = OptionFuture::from(until_due.map(tokio::time::sleep)) => None,
    }
}
