//! `file_read`: a text file by lines, masked, or a directory's entries.

use castellan_actors::{Code, Failure};
use castellan_edits::{MAX_TEXT_BYTES, View};
use castellan_policy::consent::visible;
use castellan_policy::files::{Entry, Inspection, Look, State, check_path};
use castellan_system::blocking;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::answer::Limit;
use super::change::caller;
use super::change_steps::encoding;
use super::patterns::{HostArguments, UserArguments};
use super::work::{self, About, Worker};
use crate::changes::shell::HostShell;
use crate::tools::reply::present_fields;
use crate::tools::{Context, Reply, invalid_arguments};

#[derive(Deserialize, JsonSchema)]
pub struct Arguments {
    host: String,
    #[serde(flatten)]
    user: UserArguments,
    #[schemars(length(max = 4096))]
    path: String,
    /// First line, from 1
    offset: Option<usize>,
    #[schemars(range(min = 1))]
    limit: Option<usize>,
    encoding: Option<String>,
}

pub async fn read(context: Context, arguments: Arguments) -> Result<Reply, Failure> {
    let Arguments { host, user, path, offset, limit, encoding: label } = arguments;
    check_path(&path).map_err(|why| invalid_arguments(&format!("`path`: {why}")))?;
    let (named, hosts) = (encoding(label)?, HostArguments { hosts: vec![host], user });
    let about = About { hosts: &hosts.describe(), what: &format!("read {path}"), reason: None };
    work::start(context, about, move |Worker { context, .. }| async move {
        let chosen = hosts.resolve(&context).await?.hosts;
        let [host] = &chosen[..] else {
            return Err(invalid_arguments(&format!("`host` must name one host, and takes in {}", chosen.len())));
        };
        let shell = HostShell::new(&caller(&context), host.visit.clone());
        let (mut found, charset) = shell.inspect(&path, Look::ToRead(MAX_TEXT_BYTES as u64)).await?;
        let (bytes, redactor) = (content(&mut found)?, context.conversation.settings().redactor.clone());
        let encoding = named.unwrap_or(charset.encoding());
        let view =
            blocking::run_if_large(bytes.len(), move |_| castellan_edits::view(&bytes, encoding, &redactor)).await;
        let view = view.map_err(|why| {
            Failure::new(Code::FileUnusable, format!("{}: {why}", found.path))
                .next("fetch it with file_copy, or look at it with run")
        })?;
        Ok(reply(&context, &host.name, &found, &view, (offset.unwrap_or(1).max(1), limit.unwrap_or(usize::MAX))))
    })
    .await
}

fn content(found: &mut Inspection) -> Result<Vec<u8>, Failure> {
    let path = &found.path;
    match found.entry {
        Entry::Known(State::Absent) => Err(Failure::new(Code::FileNotFound, format!("{path} does not exist"))),
        Entry::TooLarge(size) => {
            let message = format!("{path} has {size} bytes, and text is read up to {} MiB", MAX_TEXT_BYTES >> 20);
            Err(Failure::new(Code::FileUnusable, message).next("use logs, or run with tail, grep or sed -n"))
        }
        _ => found
            .bytes
            .take()
            .ok_or_else(|| Failure::new(Code::FileUnusable, format!("{path} is a device, pipe or socket"))),
    }
}

/// The lines are not numbered, so that they can be copied into `old` as they are.
fn reply(context: &Context, host: &str, found: &Inspection, view: &View, (first, most): (usize, usize)) -> Reply {
    let (limit, total) = (Limit::of(context), view.text.lines().count());
    let lines: Vec<&str> = view.text.split_inclusive('\n').skip(first - 1).take(most.min(limit.chars)).collect();
    let mut facts = Vec::from_iter(found.attributes.mode.map(|mode| format!("mode {mode:04o}")));
    facts.extend(found.attributes.owner.map(|(user, group)| format!("owner {user}:{group}")));
    facts.extend((found.entry == Entry::Directory).then(|| "a directory".to_owned()));
    facts.extend(
        view.traits.iter().cloned().chain((view.masked > 0).then(|| format!("{} value(s) masked", view.masked))),
    );
    let heading = |count: usize| {
        let range = match (count, first + count) {
            (0, _) => format!("no lines here; it has {total}"),
            (_, next) if next <= total => format!("lines {first}-{} of {total}; go on with offset {next}", next - 1),
            (_, next) => format!("lines {first}-{} of {total}", next - 1),
        };
        format!("{host}: {}, {}; {range}", visible(&found.path), facts.join(", "))
    };
    // A line that alone is too long is cut like any long result, and stays readable as a job.
    let count = limit
        .largest(lines.len(), |count| format!("{}\n{}", heading(count), lines[..count].concat()))
        .0
        .max(lines.len().min(1));
    let (text, next) = (lines[..count].concat(), Some(first + count).filter(|next| *next <= total));
    let row = json!({"host": host, "ok": true, "delivery": "ran", "path": found.path, "output": text, "lines": total, "nextOffset": next, "notes": facts});
    Reply::new(heading(count), json!({"ok": true, "hosts": [present_fields(row).collect::<serde_json::Value>()]}))
        .section(&text)
}
