//! The command line. With no command, the MCP server.

mod approve;
mod audit;
mod call;
mod classify;
mod config_file;
mod console;
#[cfg(unix)]
mod demo;
mod demo_folder;
mod doctor;
mod edit;
mod grants;
mod history;
mod hook;
mod import;
mod init;
mod keychain;
mod logging;
mod login_question;
mod offline;
mod paint;
mod progress;
mod question;
mod serve;
mod setup;
mod undo;

use std::error::Error;
use std::fmt::Display;
use std::io::Write;
use std::process::ExitCode;

use castellan_system::blocking;
use clap::{ArgMatches, CommandFactory, FromArgMatches, Parser, Subcommand};

use crate::config::{self, Config, ConfigError, Flags};
use crate::tools::ConfiguredTools;

type Outcome = Result<ExitCode, Box<dyn Error>>;

/// Lets an AI agent investigate and operate a Linux fleet while a person stays in charge.
///
/// With no command, serves MCP on standard input and output.
#[derive(Parser)]
#[command(name = "castellan", version)]
struct Cli {
    #[command(flatten)]
    flags: Flags,
    /// Serve against the built-in bastion, whose hosts are simulated; always READ_ONLY
    #[arg(long, global = true)]
    demo: bool,
    /// Print the tool definitions as JSON and exit
    #[arg(long)]
    list_tools: bool,
    /// The same as the command doctor
    #[arg(long)]
    doctor: bool,
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(Subcommand)]
#[command(defer = true)]
enum Command {
    /// Watch an incident being found and repaired on a simulated shop
    Demo,
    /// Set Castellan up by answering a few questions: your hosts, the mode and your MCP client
    Init(init::Arguments),
    /// Print the entry for an MCP client, or add it to the client's file; flags given here go into it
    Setup(setup::Arguments),
    /// Store a password in the system's keychain, or remove it
    #[command(subcommand)]
    Keychain(keychain::Command),
    /// Bring over a jumpserver-mcp install, leaving it unchanged
    Import(import::Arguments),
    /// Check the configuration and files
    Doctor(doctor::Arguments),
    /// Open the console with the operator link, which can approve commands
    Console(console::Arguments),
    /// Call one tool; exits with 0 only for success
    Call(call::Arguments),
    /// Explain how a command would be classified, without running it
    Classify(classify::Arguments),
    /// Approve commands or answer a login that is waiting, or list those that are
    Approve(approve::Arguments),
    /// Refuse a command that is waiting, or take back an approval that has not been used
    Deny {
        /// The approvalIds or questionIds that the agent was given
        #[arg(value_name = "ID", required = true)]
        ids: Vec<String>,
        /// Why, which the agent is told
        #[arg(long, visible_alias = "comment", value_name = "TEXT")]
        reason: Option<String>,
    },
    /// List the grants and kept rules in force, or revoke some
    Grants(grants::Arguments),
    /// Take a change back, after showing how and asking; or list the latest changes
    Undo(undo::Arguments),
    /// Report a coding agent's hook to the coordination board
    Hook(hook::Arguments),
    /// Show what was asked, how it ended and who allowed it; with an id, also what it printed
    History(history::Arguments),
    /// Write a timeline in Markdown, by default of the last 24 hours
    Report(crate::history::Question),
    /// Work with the audit log
    #[command(subcommand)]
    Audit(audit::Command),
    /// Print the JSON Schema of the configuration file
    Schema,
    /// Print the completion script for a shell
    Completions { shell: clap_complete::Shell },
}

pub fn main() -> ExitCode {
    let words = std::env::args_os().map(|word| if word == "-doctor" { "--doctor".into() } else { word });
    let matches = match Cli::command().try_get_matches_from(words) {
        Ok(matches) => matches,
        Err(error) if hook::is_run_by_a_harness(&error) => return hook::answer(Err(error.into())),
        Err(error) => error.exit(),
    };
    // One thread keeps calls in the order they arrived, and spares each command a dozen cross-thread wake-ups.
    let outcome = tokio::runtime::Builder::new_current_thread()
        .on_thread_start(blocking::lower_priority)
        .enable_all()
        .build()
        .map_err(Box::from)
        .and_then(|runtime| {
            let outcome = runtime.block_on(run(&matches));
            // A read of standard input may still be blocking a thread.
            runtime.shutdown_background();
            outcome
        });
    outcome.unwrap_or_else(|error| {
        let cause = error.downcast_ref::<std::io::Error>().and_then(std::io::Error::get_ref);
        if !cause.is_some_and(|cause| cause.is::<ReaderGone>()) {
            warn(error);
        }
        ExitCode::FAILURE
    })
}

async fn run(matches: &ArgMatches) -> Outcome {
    let Cli { flags, demo, list_tools, doctor, command } = Cli::from_arg_matches(matches)?;
    let demo = demo || flags.practice;
    let flags = if demo && !matches!(command, Some(Command::Setup(_))) { demo_folder::enter(flags) } else { flags };
    match command {
        None if doctor => doctor::doctor(&flags, doctor::Arguments::default()).await,
        None if list_tools => {
            let offered = ConfiguredTools::new(&mut Config::load(&flags, &variable)?)?;
            let tools: Vec<_> = offered.registry.listed(&offered.grants).iter().map(|tool| tool.definition()).collect();
            print(serde_json::to_string_pretty(&tools)?)?;
            Ok(ExitCode::SUCCESS)
        }
        None => serve::serve(&flags, demo).await,
        #[cfg(unix)]
        Some(Command::Demo) => demo::tour().await,
        #[cfg(not(unix))]
        Some(Command::Demo) => Err(serve::NO_DEMO.into()),
        Some(Command::Doctor(arguments)) => doctor::doctor(&flags, arguments).await,
        Some(Command::Console(arguments)) => console::console(&flags, demo, arguments).await,
        Some(Command::Call(arguments)) => call::call(&flags, demo, arguments).await,
        Some(Command::Classify(arguments)) => classify::classify(&load_config(&flags)?, &arguments).await,
        Some(Command::Grants(arguments)) => grants::grants(&flags, arguments).await,
        Some(Command::Approve(arguments)) => approve::approve(&flags, demo, arguments).await,
        Some(Command::Deny { ids, reason }) => approve::deny(&flags, demo, &ids, reason.as_deref()).await,
        Some(Command::Hook(arguments)) => hook::hook(&flags, arguments).await,
        Some(Command::Undo(_) | Command::History(_) | Command::Report(_)) if demo && !demo_folder::is_in(&flags) => {
            Err(demo_folder::NO_RECORD.into())
        }
        Some(Command::Undo(arguments)) => undo::undo(&flags, demo, arguments).await,
        Some(Command::History(arguments)) => history::history(&load_config(&flags)?, arguments),
        Some(Command::Report(question)) => history::report(&load_config(&flags)?, question),
        Some(Command::Audit(command)) => audit::audit(&load_config(&flags)?, command),
        Some(Command::Init(_) | Command::Keychain(_)) if demo => {
            Err("the demo needs no settings; `castellan setup CLIENT --demo --write` connects a client to it".into())
        }
        Some(Command::Init(arguments)) => init::init(&flags, arguments, &Cli::command(), matches).await,
        Some(Command::Keychain(command)) => keychain::keychain(&flags, command).await,
        Some(Command::Setup(arguments)) => setup::setup(&flags, demo, arguments, &Cli::command(), matches),
        Some(Command::Import(_)) if demo => Err("the demo keeps no data, so there is nothing to import into".into()),
        Some(Command::Import(arguments)) => import::import(&flags, arguments),
        Some(Command::Schema) => Ok(print(config::JSON_SCHEMA.trim_end()).map(|()| ExitCode::SUCCESS)?),
        Some(Command::Completions { shell }) => {
            // Into memory first, because the generator panics when a write fails.
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "castellan", &mut script);
            print(String::from_utf8_lossy(&script).trim_end())?;
            Ok(ExitCode::SUCCESS)
        }
    }
}

fn load_config(flags: &Flags) -> Result<Config, ConfigError> {
    Config::load(flags, &variable).and_then(with_tools_checked)
}

/// A mistake in `tools` or `permissions` would stop a server, so commands that start none report it too.
fn with_tools_checked(mut config: Config) -> Result<Config, ConfigError> {
    ConfiguredTools::new(&mut config)?;
    Ok(config)
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok()
}

/// It ends a command without a message, since a reader such as `head` stops on purpose.
#[derive(Debug, thiserror::Error)]
#[error("nothing reads the output any more")]
struct ReaderGone;

/// Unlike `println!`, does not panic when the reader has gone.
fn print(line: impl Display) -> std::io::Result<()> {
    writeln!(std::io::stdout(), "{line}").map_err(|error| match error.kind() {
        std::io::ErrorKind::BrokenPipe => std::io::Error::new(error.kind(), ReaderGone),
        _ => error,
    })
}

/// On standard error, so that what is printed can be piped.
fn note(text: impl Display) {
    let _ = writeln!(std::io::stderr(), "{text}");
}

fn warn(problem: impl Display) {
    note(format_args!("[castellan] {problem}"));
}

fn exit_code(success: bool) -> ExitCode {
    if success { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
