//! The `jumpserver` toolset, in the order in which it is listed.

use castellan_actors::session::Operation;

use super::{
    Effect, Handler, Needs, Permission, Tool, assets, batch, commands, console, history, job_read, jobs, session,
    surveys,
};

const READ: &[Permission] = &[Permission::Read];
const SURVEY: &[Permission] = &[Permission::Survey];
const EXECUTE: &[Permission] = &[Permission::Execute];
/// Whoever can start work can follow it and stop it.
const JOBS: &[Permission] = &[Permission::Survey, Permission::Custom];

const SURVEY_TOOL: Tool = Tool {
    effect: Effect::Reads,
    needs: Needs::Bastion(Operation::BatchCommand),
    permissions: SURVEY,
    default_tree: Some(""),
    ..Tool::PLAIN
};

pub static TOOLS: &[Tool] = &[
    Tool {
        name: "jumpserver_status",
        about: "Session state, current target, permission mode and what the configuration lacks. Contacts nothing.",
        effect: Effect::Reads,
        needs: Needs::Arming(Operation::Other("status")),
        permissions: READ,
        handler: &Handler(session::status),
        ..Tool::PLAIN
    },
    Tool {
        name: "jumpserver_console_rotate_token",
        about: "Give a new console link, when the old one has expired or leaked. Earlier ones stop at once.",
        effect: Effect::Writes,
        needs: Needs::Arming(Operation::Other("rotate-token")),
        permissions: READ,
        handler: &Handler(console::rotate_token),
        ..Tool::PLAIN
    },
    Tool {
        name: "jumpserver_connect",
        about: "Log in to the bastion. Needed only before jumpserver_enter; other tools connect by themselves.",
        effect: Effect::Navigates,
        needs: Needs::Bastion(Operation::Other("connect")),
        permissions: EXECUTE,
        handler: &Handler(session::connect),
        ..Tool::PLAIN
    },
    Tool {
        name: "jumpserver_enter",
        about: "From the bastion's menu, open a shell on an asset and verify its identity.",
        effect: Effect::Navigates,
        needs: Needs::Bastion(Operation::Other("enter")),
        permissions: EXECUTE,
        handler: &Handler(session::enter),
        ..Tool::PLAIN
    },
    Tool {
        name: "jumpserver_assets",
        about: "List the hosts that this user may reach.",
        effect: Effect::Reads,
        needs: Needs::Bastion(Operation::Other("list-assets")),
        permissions: READ,
        handler: &Handler(assets::assets),
        default_tree: Some(""),
        ..Tool::PLAIN
    },
    Tool {
        name: "jumpserver_exec",
        about: "Run a shell command on the current target. Directory and variables carry over. No input, pagers or editors.",
        effect: Effect::Executes,
        needs: Needs::Bastion(Operation::Exec),
        permissions: EXECUTE,
        takes_confirm: true,
        handler: &Handler(commands::exec),
        ..Tool::PLAIN
    },
    Tool {
        name: "jumpserver_run",
        about: "Run a shell command on a host, connecting and switching as needed, and stay there. The usual way to run one. \
                A long command or a big output gives a jobId.",
        effect: Effect::Executes,
        needs: Needs::Bastion(Operation::Run),
        permissions: EXECUTE,
        takes_confirm: true,
        handler: &Handler(commands::run),
        ..Tool::PLAIN
    },
    Tool {
        name: "jumpserver_batch",
        about: "Run lists of commands on several hosts, each task in a fresh shell: in parallel if all only read, else in order. \
                A failure stops nothing after it.",
        effect: Effect::Executes,
        needs: Needs::Bastion(Operation::BatchCommand),
        permissions: EXECUTE,
        takes_confirm: true,
        handler: &Handler(batch::batch),
        ..Tool::PLAIN
    },
    Tool {
        name: "jumpserver_leave",
        about: "Leave the current target and return to the bastion's menu.",
        effect: Effect::Navigates,
        needs: Needs::Bastion(Operation::Other("leave")),
        permissions: EXECUTE,
        handler: &Handler(session::leave),
        ..Tool::PLAIN
    },
    Tool {
        name: "jumpserver_close",
        about: "End the session: stop its commands and jobs, and log out.",
        effect: Effect::Navigates,
        needs: Needs::Nothing,
        permissions: SURVEY,
        handler: &Handler(session::close),
        ..Tool::PLAIN
    },
    Tool {
        name: "jumpserver_snapshot",
        about: "What this conversation's terminals have shown, oldest first.",
        effect: Effect::Reads,
        needs: Needs::Arming(Operation::Other("snapshot")),
        permissions: EXECUTE,
        handler: &Handler(history::snapshot),
        ..Tool::PLAIN
    },
    Tool {
        name: "jumpserver_audit",
        about: "The newest audit records: what ran and what was refused.",
        effect: Effect::Reads,
        needs: Needs::Nothing,
        permissions: READ,
        handler: &Handler(history::audit),
        default_tree: Some(""),
        ..Tool::PLAIN
    },
    Tool {
        name: "jumpserver_arm",
        about: "Unlock the other tools for 30 minutes. Call it only when the user asks for work on the fleet.",
        effect: Effect::Writes,
        needs: Needs::ArmingEnabled,
        permissions: &[],
        takes_confirm: true,
        handler: &Handler(session::arm),
        ..Tool::PLAIN
    },
    Tool {
        name: "jumpserver_disarm",
        about: "Lock the other tools, stop all jobs and close the session.",
        effect: Effect::Writes,
        needs: Needs::ArmingEnabled,
        permissions: &[],
        handler: &Handler(session::disarm),
        ..Tool::PLAIN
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
        effect: Effect::Writes,
        needs: Needs::Bastion(Operation::BatchCommand),
        permissions: SURVEY,
        handler: &Handler(surveys::baselines::capture),
        ..Tool::PLAIN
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
        effect: Effect::Executes,
        needs: Needs::Nothing,
        permissions: SURVEY,
        handler: &Handler(jobs::interrupt),
        ..Tool::PLAIN
    },
    Tool {
        name: "jumpserver_job_start",
        about: "Start a streaming command, such as tail -f, in a shell of its own. Gives a jobId.",
        effect: Effect::Executes,
        needs: Needs::Bastion(Operation::JobStart),
        permissions: EXECUTE,
        takes_confirm: true,
        handler: &Handler(jobs::start),
        ..Tool::PLAIN
    },
    Tool {
        name: "jumpserver_job_read",
        about: "Read a job's output from where the last read ended, or search all of it with budget.",
        effect: Effect::Reads,
        needs: Needs::Nothing,
        permissions: JOBS,
        handler: &Handler(job_read::read),
        ..Tool::PLAIN
    },
    Tool {
        name: "jumpserver_job_stop",
        about: "Stop a job with one Ctrl+C. Its output stays readable.",
        effect: Effect::Executes,
        needs: Needs::Nothing,
        permissions: JOBS,
        handler: &Handler(jobs::stop),
        ..Tool::PLAIN
    },
    Tool {
        name: "jumpserver_jobs",
        about: "List this conversation's jobs.",
        effect: Effect::Reads,
        needs: Needs::Nothing,
        permissions: SURVEY,
        handler: &Handler(jobs::list),
        ..Tool::PLAIN
    },
];
