//! The `fleet` toolset: any host on any route, as any user, with nothing to connect or enter first.
//!
//! `patterns` finds a call's hosts. Its work then runs as one job (`work`), which waits for people and may outlast the
//! call. `folding` makes one short text of many hosts' results, and `answer` has what all replies share.

mod answer;
mod change;
mod change_report;
mod change_steps;
mod detached;
mod file_read;
mod folding;
mod history;
mod hosts;
mod jobs;
mod logs;
mod outcome;
mod patterns;
mod run;
mod surveys;
mod work;

use serde_json::{Value, json};

pub(super) use self::answer::{failed, finish};
use super::{Effect, Handler, Needs, Permission, Tool};

const FLEET: Tool = Tool { is_fleet: true, ..Tool::PLAIN };
/// Whoever can start work can follow it and stop it.
const JOBS: Tool = Tool { needs: Needs::Nothing, permissions: &[Permission::Survey], ..FLEET };
const SURVEY: Tool = Tool { effect: Effect::Reads, needs: Needs::Arming("run-batch-cmd"), ..JOBS };
const EXECUTE: &[Permission] = &[Permission::Execute];
const SHARED_ARGUMENTS: [&str; 4] = ["hosts", "as", "account", "budget"];
const CHANGE: Tool = Tool { needs: Needs::Arming("change"), permissions: EXECUTE, ..FLEET };

pub(super) static TOOLS: &[Tool] = &[
    Tool {
        name: "hosts",
        about: "List hosts with their route, groups and mode, and the console's link.",
        effect: Effect::Reads,
        needs: Needs::Arming("list-assets"),
        permissions: &[Permission::Read],
        handler: &Handler(hosts::hosts),
        ..FLEET
    },
    Tool {
        name: "run",
        about: "Run a shell command on hosts. Each host's shell keeps its directory and variables. Reads run in \
                parallel; a change takes one approval, tries one host first and stops at a failure. sudo works. \
                WAITING or RUNNING: do not repeat, use job_read.",
        needs: Needs::Arming("run"),
        permissions: EXECUTE,
        handler: &Handler(run::run),
        ..FLEET
    },
    Tool {
        name: "inspect",
        about: "Find what is wrong on hosts, trouble first: disks, OOM kills, units, pressure, clock, certificates. \
                The profile changes shows what was lately installed, edited or restarted.",
        handler: &Handler(surveys::inspect),
        ..SURVEY
    },
    Tool { name: "topology", about: "Show which hosts talk to which.", handler: &Handler(surveys::topology), ..SURVEY },
    Tool {
        name: "baseline",
        about: "Save hosts' packages, users, services and configuration by name, or report drift.",
        effect: Effect::Writes,
        handler: &Handler(surveys::baseline),
        ..SURVEY
    },
    Tool {
        name: "logs",
        about: "Search hosts' log files or systemd units, merged by time, rotations included.",
        handler: &Handler(logs::logs),
        ..SURVEY
    },
    Tool {
        name: "file_read",
        about: "Read a text file, secrets masked, or list a directory.",
        effect: Effect::Reads,
        needs: Needs::Arming("file-read"),
        handler: &Handler(file_read::read),
        ..CHANGE
    },
    Tool {
        name: "file_edit",
        about: "Replace text in a file; old must occur once unless all. Can be undone.",
        handler: &Handler(change::edit),
        ..CHANGE
    },
    Tool {
        name: "file_write",
        about: "Create or replace a file. Can be undone.",
        handler: &Handler(change::write),
        ..CHANGE
    },
    Tool {
        name: "file_copy",
        about: "Upload (put) or download (get) a file without reading it.",
        handler: &Handler(change::copy),
        ..CHANGE
    },
    Tool {
        name: "change",
        about: "Repair hosts with file steps and commands: one approval, waves, a check, and rollback on failure.",
        handler: &Handler(change::change),
        ..CHANGE
    },
    Tool { name: "undo", about: "Take a change back.", handler: &Handler(change::undo), ..CHANGE },
    Tool {
        name: "history",
        about: "What ran, how it ended and who approved, also in earlier conversations. text searches output too; id \
                gives output and diff.",
        effect: Effect::Reads,
        needs: Needs::Arming("history"),
        permissions: &[Permission::Read],
        handler: &Handler(history::history),
        ..FLEET
    },
    Tool {
        name: "job_read",
        about: "A job's new output or result. Without jobId, lists jobs. sinceSeq or budget reads what was cut.",
        effect: Effect::Reads,
        handler: &Handler(jobs::read),
        ..JOBS
    },
    Tool {
        name: "job_send",
        about: "Type a line into a background job and get its output. Never a password.",
        needs: Needs::Arming("job-send"),
        permissions: EXECUTE,
        handler: &Handler(jobs::send),
        ..FLEET
    },
    Tool { name: "job_stop", about: "Stop a job.", only_stops: true, handler: &Handler(jobs::stop), ..JOBS },
];

/// The arguments that every tool here takes, and that [`answer`] reads.
pub(super) fn add_common_arguments(schema: &mut Value) {
    schema["properties"]["format"] = json!({"type": "string", "enum": ["text", "json"]});
    schema["properties"]["maxChars"] =
        json!({"type": "integer", "minimum": answer::MIN_CHARS, "maximum": answer::MAX_CHARS});
}

/// Shortens a published schema, which costs context in every conversation. A call that passes a limit is told of it, and
/// the arguments that many tools take are explained once, for `run`.
pub(super) fn shorten(name: &str, schema: &mut Value) {
    let Some(fields) = schema.as_object_mut() else { return };
    fields.retain(|keyword, _| !["minimum", "maximum", "maxLength", "maxItems"].contains(&keyword.as_str()));
    fields.get_mut("items").into_iter().for_each(|items| shorten(name, items));
    for (argument, schema) in fields.get_mut("properties").and_then(Value::as_object_mut).into_iter().flatten() {
        if let Some(schema) =
            schema.as_object_mut().filter(|_| name != "run" && SHARED_ARGUMENTS.contains(&argument.as_str()))
        {
            schema.shift_remove("description");
        }
        shorten(name, schema);
    }
}
