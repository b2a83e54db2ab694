//! `castellan keychain`: stores a secret in the system's keychain, or removes it. Nothing prints one.

use std::error::Error;
use std::process::ExitCode;

use castellan_terminal::shell::is_user_name;
use castellan_transport::api::ApiCredential;
use castellan_transport::asking::{Ask, Kind};
use castellan_transport::keychain::{Keychain, KeychainError, Slot};

use super::config_file::ConfigFile;
use super::question::has_person;
use super::{Outcome, login_question, note, serve};
use crate::config::{Config, Flags, PASSWORD_VARIABLE};
use crate::login::Login;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Ask for a secret, or read it from standard input, and store it; the configuration is told to use it
    Set {
        #[command(flatten)]
        item: Item,
        /// For sudo: hosts that may be given this password, such as 'ssh:web-*'. May be repeated
        #[arg(long, value_name = "GLOB")]
        hosts: Vec<String>,
    },
    /// Remove a secret
    Remove {
        #[command(flatten)]
        item: Item,
    },
}

#[derive(clap::Args)]
pub struct Item {
    #[arg(default_value = "bastion")]
    secret: Secret,
    /// For sudo: the account whose password it is
    #[arg(long, value_name = "NAME", required_if_eq("secret", "sudo"))]
    user: Option<String>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Secret {
    /// The password of the configured bastion and user
    Bastion,
    /// The secret of the access key `api.keyId`, or without one a token
    Api,
    /// The password that sudo or su asks for
    Sudo,
}

impl Item {
    fn slot(self, config: &Config) -> Result<Slot, &'static str> {
        match (self.secret, self.user) {
            (Secret::Sudo, Some(account)) if account.split('\\').all(is_user_name) => Ok(Slot::Sudo { account }),
            (Secret::Sudo, _) => {
                Err("--user takes an account's name: letters, digits and . _ - @, after DOMAIN\\ if it has one")
            }
            (_, Some(_)) => Err("--user is only for sudo; the bastion's user is the configured `username`"),
            (Secret::Bastion, None) => config
                .bastion_slot()
                .ok_or("a password is kept for one bastion and user, and none is configured; run `castellan init`"),
            (Secret::Api, None) => {
                let login = config.api.settings().zip(config.username.as_deref());
                let slot = login.map(|(api, username)| api.keychain_slot(username));
                slot.ok_or("an API secret is kept for one address and user; configure `api.url` and `username` first")
            }
        }
    }
}

pub async fn keychain(flags: &Flags, command: Command) -> Outcome {
    let file = ConfigFile::open(flags)?;
    let config = Login::stored(&file.load()?).config;
    match command {
        // With the signal caught, the terminal gets its echo back.
        Command::Set { item, hosts } => {
            let terminated = serve::termination()?;
            tokio::select! {
                stored = set(file, &config, item.slot(&config)?, &hosts) => stored?,
                () = terminated => return Err("interrupted".into()),
            }
        }
        Command::Remove { item } => {
            let slot = item.slot(&config)?;
            match Keychain::remove(&slot).await? {
                true => note(format_args!("Removed {} from the keychain.", slot.name())),
                false => note(format_args!("The keychain holds nothing for {}.", slot.name())),
            }
        }
    }
    Ok(ExitCode::SUCCESS)
}

fn with_advice(error: &KeychainError, slot: &Slot) -> String {
    let variable = match slot {
        _ if !matches!(error, KeychainError::Unavailable(_)) => return error.to_string(),
        Slot::Bastion { .. } => PASSWORD_VARIABLE,
        Slot::Api { .. } => "the variable that `api.secretEnv` or `api.tokenEnv` names",
        Slot::Sudo { .. } => "a variable, and name that in `become.passwordEnv`",
    };
    format!("{error}. Instead, export the secret as {variable}")
}

async fn set(mut file: ConfigFile, config: &Config, slot: Slot, hosts: &[String]) -> Result<(), Box<dyn Error>> {
    let before = file.value();
    match &slot {
        Slot::Sudo { .. } => {
            let mut listed = before["become"]["keychain"].as_array().cloned().unwrap_or_default();
            let new =
                Vec::from_iter(hosts.iter().map(|host| host.as_str().into()).filter(|host| !listed.contains(host)));
            listed.extend(new);
            if listed.is_empty() {
                return Err("say which hosts may be given this password, as in --hosts 'ssh:web-*'".into());
            }
            file.set(&["become", "keychain"], listed)?;
        }
        _ if !hosts.is_empty() => return Err("--hosts is only for sudo".into()),
        _ => file.set(&["keychain"], true)?,
    }
    file.load()?;
    // So that nobody types a password in vain.
    if has_person()
        && let Err(absent @ KeychainError::Unavailable(_)) = Keychain::default().read(&slot).await
    {
        return Err(with_advice(&absent, &slot).into());
    }

    let secret = login_question::read_answer(&Ask::new(Kind::Password, &slot.name())).await?;
    let secret = secret.ok_or("no secret was given, so nothing was stored")?;
    if let Slot::Api { .. } = slot {
        ApiCredential::of(config.api.key_id.as_deref(), &secret)?;
    }
    Keychain::store(&slot, secret).await.map_err(|error| with_advice(&error, &slot))?;
    note(format_args!("Stored {} in the keychain.", slot.name()));
    if file.value() != before {
        file.save()?;
        note("Restart your MCP client to use it. For Codex, run `castellan setup codex --write` again first.");
    }
    let rival = match slot {
        Slot::Bastion { .. } => config.password_label(),
        Slot::Api { .. } => config.api.credential.as_ref().map(|credential| credential.noun().to_owned()),
        Slot::Sudo { .. } => None,
    };
    if let Some(rival) = rival {
        note(format_args!("The secret that is already configured ({rival}) is used in its place until you remove it."));
    }
    Ok(())
}
