//! The `jumpserver` toolset, in the order in which it is listed.

use super::{
    Effect, Handler, Needs, Permission, Tool, assets, batch, commands, console, history, job_read, jobs, session,
    surveys,
};

const READ: &[Permission] = &[Permission::Read];
const SURVEY: &[Permission] = &[Permission::Survey];
const EXECUTE: &[Permission] = &[Permission::Execute];
/// Whoever can start work can follow it and stop it.
const JOBS: &[Permission] = &[Permission::Survey, Permission::Custom];

const SURVEY_TOOL: Tool =
    Tool { default_tree: Some(""), ..tool(Effect::Reads, Needs::Bastion("run-batch-cmd"), SURVEY) };

const fn tool(effect: Effect, needs: Needs, permissions: &'static [Permission]) -> Tool {
    Tool { effect, needs, permissions, ..Tool::PLAIN }
}

pub static TOOLS: &[Tool] = &[
    Tool {
        name: "jumpserver_status",
        about: "Session state, current target, permission mode and what the configuration lacks. Contacts nothing.",
        handler: &Handler(session::status),
        ..tool(Effect::Reads, Needs::Arming("status"), READ)
    },
    Tool {
        name: "jumpserver_console_rotate_token",
        about: "Give a new console link, when the old one has expired or leaked. Earlier ones stop at once.",
        handler: &Handler(console::rotate_token),
        ..tool(Effect::Writes, Needs::Arming("rotate-token"), READ)
    },
    Tool {
        name: "jumpserver_connect",
        about: "Log in to the bastion. Needed only before jumpserver_enter; other tools connect by themselves.",
        handler: &Handler(session::connect),
        ..tool(Effect::Navigates, Needs::Bastion("connect"), EXECUTE)
    },
    Tool {
        name: "jumpserver_enter",
        about: "From the bastion's menu, open a shell on an asset and verify its identity.",
        handler: &Handler(session::enter),
        ..tool(Effect::Navigates, Needs::Bastion("enter"), EXECUTE)
    },
    Tool {
        name: "jumpserver_assets",
        about: "List the hosts that this user may reach.",
        handler: &Handler(assets::assets),
        default_tree: Some(""),
        ..tool(Effect::Reads, Needs::Bastion("list-assets"), READ)
    },
    Tool {
        name: "jumpserver_exec",
        about: "Run a shell command on the current target. Directory and variables carry over. No input, pagers or editors.",
        takes_confirm: true,
        handler: &Handler(commands::exec),
        ..tool(Effect::Executes, Needs::Bastion("exec"), EXECUTE)
    },
    Tool {
        name: "jumpserver_run",
        about: "Run a shell command on a host, connecting and switching as needed, and stay there. The usual way to run one. \
                A long command or a big output gives a jobId.",
        takes_confirm: true,
        handler: &Handler(commands::run),
        ..tool(Effect::Executes, Needs::Bastion("run"), EXECUTE)
    },
    Tool {
        name: "jumpserver_batch",
        about: "Run lists of commands on several hosts, each task in a fresh shell: in parallel if all only read, else in order. \
                Only stopOnError stops at a failure.",
        takes_confirm: true,
        handler: &Handler(batch::batch),
        ..tool(Effect::Executes, Needs::Bastion("run-batch-cmd"), EXECUTE)
    },
    Tool {
        name: "jumpserver_leave",
        about: "Leave the current target and return to the bastion's menu.",
        handler: &Handler(session::leave),
        ..tool(Effect::Navigates, Needs::Bastion("leave"), EXECUTE)
    },
    Tool {
        name: "jumpserver_close",
        about: "End the session: stop its commands and jobs, and log out.",
        only_stops: true,
        handler: &Handler(session::close),
        ..tool(Effect::Navigates, Needs::Nothing, SURVEY)
    },
    Tool {
        name: "jumpserver_snapshot",
        about: "What this conversation's terminals have shown, oldest first.",
        handler: &Handler(history::snapshot),
        ..tool(Effect::Reads, Needs::Arming("snapshot"), EXECUTE)
    },
    Tool {
        name: "jumpserver_audit",
        about: "The newest audit records: what ran and what was refused.",
        handler: &Handler(history::audit),
        default_tree: Some(""),
        ..tool(Effect::Reads, Needs::Nothing, READ)
    },
    Tool {
        name: "jumpserver_arm",
        about: "Unlock the other tools for 30 minutes. Call it only when the user asks for work on the fleet.",
        takes_confirm: true,
        handler: &Handler(session::arm),
        ..tool(Effect::Writes, Needs::ArmingEnabled, &[])
    },
    Tool {
        name: "jumpserver_disarm",
        about: "Lock the other tools, stop all jobs and close the session.",
        only_stops: true,
        handler: &Handler(session::disarm),
        ..tool(Effect::Writes, Needs::ArmingEnabled, &[])
    },
    Tool {
        name: "jumpserver_inspect",
        about: "Survey hosts in parallel with read-only probes: OS, load, disks, ports, processes, services and roles.",
        handler: &Handler(surveys::inspect),
        ..SURVEY_TOOL
    },
    Tool {
        name: "jumpserver_topology",
        about: "Map which of these hosts talk to which, with evidence from sockets, nginx and /etc/hosts.",
        handler: &Handler(surveys::topology),
        ..SURVEY_TOOL
    },
    Tool {
        name: "jumpserver_profile_run",
        about: "Run a configured runbook of read-only checks on hosts, with a pass or fail for each.",
        handler: &Handler(surveys::profile_run),
        ..SURVEY_TOOL
    },
    Tool {
        name: "jumpserver_compare",
        about: "Find the odd host: run one read-only command, or one inspect profile, on two or more and show the lines that differ.",
        permissions: EXECUTE,
        handler: &Handler(surveys::compare),
        ..SURVEY_TOOL
    },
    Tool {
        name: "jumpserver_baseline_capture",
        about: "Inspect hosts and save their state under a name, for jumpserver_baseline_compare.",
        handler: &Handler(surveys::baselines::capture),
        ..tool(Effect::Writes, Needs::Bastion("run-batch-cmd"), SURVEY)
    },
    Tool {
        name: "jumpserver_baseline_compare",
        about: "Inspect a baseline's hosts again and report what has changed.",
        handler: &Handler(surveys::baselines::compare),
        ..SURVEY_TOOL
    },
    Tool {
        name: "jumpserver_interrupt",
        about: "Stop the foreground command with one Ctrl+C, or else the running jobs.",
        only_stops: true,
        handler: &Handler(jobs::interrupt),
        ..tool(Effect::Executes, Needs::Nothing, SURVEY)
    },
    Tool {
        name: "jumpserver_job_start",
        about: "Start a streaming command, such as tail -f, in a shell of its own. Gives a jobId.",
        takes_confirm: true,
        handler: &Handler(jobs::start),
        ..tool(Effect::Executes, Needs::Bastion("job-start"), EXECUTE)
    },
    Tool {
        name: "jumpserver_job_read",
        about: "Read a job's output from where the last read ended, or search all of it with budget.",
        follows_jobs: true,
        handler: &Handler(job_read::read),
        ..tool(Effect::Reads, Needs::Nothing, JOBS)
    },
    Tool {
        name: "jumpserver_job_stop",
        about: "Stop a job with one Ctrl+C. Its output stays readable.",
        follows_jobs: true,
        only_stops: true,
        handler: &Handler(jobs::stop),
        ..tool(Effect::Executes, Needs::Nothing, JOBS)
    },
    Tool {
        name: "jumpserver_jobs",
        about: "List this conversation's jobs.",
        handler: &Handler(jobs::list),
        ..tool(Effect::Reads, Needs::Nothing, SURVEY)
    },
];
