//! `castellan init`: a few questions, a check of the connection, and then the configuration and a client's entry.

mod answers;
mod bastion;
mod ssh_hosts;

use std::error::Error;

use castellan_policy::PermissionMode;
use castellan_transport::keychain::Keychain;
use clap::{ArgMatches, Command, ValueEnum};

use self::answers::{Choice, ask, choose};
use self::bastion::NewPassword;
use super::config_file::ConfigFile;
use super::setup::{self, Client};
use super::{Outcome, exit_code, note, variable, warn};
use crate::config::directories::{Directories, Platform};
use crate::config::{Config, Flags, PASSWORD_VARIABLE};
use crate::login::Login;

type Asked<T> = Result<T, Box<dyn Error>>;

/// These go into the configuration as answers. In an entry they would override every later change to it.
const ANSWERING_FLAGS: [&str; 3] = ["--mode", "--ssh", "--ssh-config"];

#[derive(clap::Args)]
pub struct Arguments {
    /// Connect to nothing, as when the VPN is down
    #[arg(long)]
    no_check: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Way {
    Ssh,
    Bastion,
    Both,
}

/// What is left to do once the configuration has its answers.
struct Plan {
    password: Option<NewPassword>,
    clients: Vec<Client>,
    /// Those of [`ANSWERING_FLAGS`] whose question was asked.
    answered: &'static [&'static str],
}

pub async fn init(given: &Flags, arguments: Arguments, command: &Command, matches: &ArgMatches) -> Outcome {
    if given.http.attach.is_some() {
        return Err("a shared server has its own settings; run `castellan --attach URL setup CLIENT --write`".into());
    }
    let mut entry_flags = setup::given_flags(command, matches, &Directories::new(&variable, Platform::CURRENT))?;
    entry_flags.retain(|flag| !setup::name_of(flag).is_some_and(|name| ANSWERING_FLAGS.contains(&name)));
    let flags = Flags { mode: None, ssh_hosts: Vec::new(), ssh_config: None, ..given.clone() };
    let mut file = ConfigFile::open(&flags)?;
    let so_far = ConfigFile::open(given)?.load()?;

    note(format_args!("This sets up {}, and keeps what else that file holds.", file.path().display()));
    note("Enter takes the answer in [brackets]. Nothing is written before the last question, and Ctrl+C stops.");
    let plan = interview(&mut file, &so_far, !arguments.no_check).await;
    let Plan { password, clients, answered } = plan.map_err(|cause| format!("nothing was written: {cause}"))?;

    note("");
    file.save()?;
    let mut is_complete = true;
    if let Some(NewPassword { slot, secret }) = password {
        match answers::unless_interrupted(async { Ok(Keychain::store(&slot, secret).await?) }).await {
            Ok(()) => note(format_args!("Stored the password in the keychain, as {}.", slot.name())),
            Err(error) => {
                is_complete = false;
                warn(format_args!("the password was not stored: {error}. Then run `{}`", slot.command()));
            }
        }
    }
    for client in &clients {
        if let Err(error) =
            setup::add_entry(&flags, false, entry_flags.clone(), setup::Arguments::writing(*client, answered))
        {
            is_complete = false;
            warn(error);
        }
    }
    let config = Login::stored(&file.load()?).config;
    if let Some(name) = config.missing_secret_variable().filter(|_| config.names_a_bastion()) {
        // Another name is not repeated, since it may be a pasted secret.
        let name = if name == PASSWORD_VARIABLE { name } else { "the variable that the configuration names" };
        note(format_args!(
            "No login works until you export the secret as {name}, and start your client from that shell."
        ));
    }
    match clients.is_empty() {
        true => note("Next, connect a client with `castellan setup CLIENT --write`."),
        false if is_complete => {
            note("Next, restart your client, and ask your agent to list your hosts and inspect one.")
        }
        false => {}
    }
    Ok(exit_code(is_complete))
}

/// `so_far` has the flags too, and gives the answers that Enter takes.
async fn interview(file: &mut ConfigFile, so_far: &Config, checks: bool) -> Asked<Plan> {
    let way = way(so_far).await?;
    if way != Way::Bastion {
        ssh_hosts::set_up(file, so_far, checks).await?;
    }
    let password = if way == Way::Ssh { None } else { bastion::set_up(file, checks).await? };
    file.set(&["permissionMode"], mode(so_far).await?.as_str())?;
    let answered: &[&str] = if way == Way::Bastion { &["--mode"] } else { &ANSWERING_FLAGS };
    Ok(Plan { password, clients: clients().await?, answered })
}

async fn way(so_far: &Config) -> Asked<Way> {
    let found = ssh_hosts::listed(so_far, &["*".to_owned()]).await.map_or(0, |hosts| hosts.len());
    let usual = match (so_far.names_a_bastion(), so_far.ssh.hosts.is_empty()) {
        (true, true) => Some(Way::Bastion),
        (true, false) => Some(Way::Both),
        (false, true) if found == 0 => None,
        (false, _) => Some(Way::Ssh),
    };
    let ssh = format!("by SSH, as your SSH configuration says (it names {found})");
    let choices = [
        Choice::new(Way::Ssh, "ssh", &ssh),
        Choice::new(Way::Bastion, "bastion", "through a JumpServer bastion"),
        Choice::new(Way::Both, "both", "some in each way"),
    ];
    choose("How do you reach your hosts?", &choices, usual).await
}

async fn mode(so_far: &Config) -> Asked<PermissionMode> {
    let choices = PermissionMode::ALL.map(|mode| {
        let meaning = match mode {
            PermissionMode::ReadOnly => "it only reads; every change is blocked",
            PermissionMode::Auto => "it reads, and each change waits for your approval",
            PermissionMode::FullAccess => "it makes changes unasked; unknown and dangerous commands wait for you",
        };
        Choice::new(mode, mode.as_str(), meaning)
    });
    choose("What may the agent do?", &choices, Some(so_far.modes.general.mode)).await
}

async fn clients() -> Asked<Vec<Client>> {
    let (installed, others): (Vec<Client>, Vec<Client>) =
        Client::value_variants().iter().partition(|client| client.is_installed(&variable, Platform::CURRENT));
    let words = |clients: &[Client]| Vec::from_iter(clients.iter().map(|client| client.word())).join(", ");
    note("\nWhich MCP clients should get an entry for Castellan? Name one, several, or none.");
    if !installed.is_empty() {
        note(format_args!("  Found here: {}", words(&installed)));
    }
    if !others.is_empty() {
        note(format_args!("  Not found here, but known: {}", words(&others)));
    }
    let usual = match installed[..] {
        [] => "none".to_owned(),
        [only] => only.word(),
        _ => String::new(),
    };
    ask("Clients", &usual, async |answer| {
        let names = answers::words(answer).filter(|name| !name.eq_ignore_ascii_case("none"));
        names.map(|name| Client::from_str(name, true).map_err(|_| "use the names above, or none".to_owned())).collect()
    })
    .await
}
