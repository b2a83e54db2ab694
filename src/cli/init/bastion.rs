//! The bastion's address, the user, and how they log in.

use std::num::NonZeroU16;
use std::path::Path;

use castellan_transport::KeyError;
use castellan_transport::keychain::{Keychain, KeychainError, Slot};
use secrecy::SecretString;

use super::Asked;
use super::answers::{self, Choice, Next, ask, choose, complain};
use crate::cli::config_file::ConfigFile;
use crate::cli::{doctor, note, variable};
use crate::config::directories::{Directories, Platform};
use crate::config::{Config, PASSWORD_VARIABLE, Source, is_bare_host};
use crate::login::Login;

/// JumpServer locks a user out after seven, and the user's other programs may have spent some.
const MAX_FAILED_LOGINS: usize = 3;
/// The keys that say how to log in, which a new answer replaces.
const FIRST_FACTOR_KEYS: [&str; 6] =
    ["password", "passwordEnv", "keychain", "identityFile", "passphraseEnv", "agentKey"];
/// The other keys that hold for one login only.
const LOGIN_KEYS: [&str; 2] = ["mfa", "api"];

/// To be stored once all questions are answered.
pub struct NewPassword {
    pub slot: Slot,
    pub secret: SecretString,
}

#[derive(Clone, PartialEq)]
struct Address {
    host: String,
    port: u16,
    username: String,
}

impl Address {
    fn of(config: &Config) -> Self {
        let text = |value: &Option<String>| value.clone().unwrap_or_default();
        Self { host: text(&config.host).to_lowercase(), port: config.port, username: text(&config.username) }
    }

    fn slot(&self) -> Slot {
        Slot::Bastion { username: self.username.clone(), host: self.host.clone(), port: self.port }
    }
}

impl std::fmt::Display for Address {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}@{}:{}", self.username, self.host, self.port)
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Method {
    Keychain,
    Variable,
    KeyFile,
    Agent,
}

pub async fn set_up(file: &mut ConfigFile, checks: bool) -> Asked<Option<NewPassword>> {
    let before = file.clone();
    let login = Login::stored(&before.load()?);
    let mut address = Address::of(&login.config);
    if login.account_id.is_some() {
        note(format_args!("\nThe saved account {address} is in use. `castellan console` is where to change it."));
        if checks && !doctor::try_draft(before.load()?, &[]).await?.has_passed() {
            note("That account is left as it is. Once it is corrected, `castellan doctor --connect` checks it again.");
        }
        return Ok(None);
    }
    let names_a_secret =
        login.config.missing_secret_variable().is_none() || login.config.source("passwordEnv") != Source::Default;
    let is_complete = login.config.bastion_slot().is_some() && names_a_secret;
    let choices = [Choice::new(true, "keep", "keep it as it is"), Choice::new(false, "change", "give another login")];
    let mut keeps = is_complete && choose(&format!("The bastion {address} is set up."), &choices, Some(true)).await?;
    let (mut method, mut failed_logins) = (None, 0);
    loop {
        let mut password = None;
        if !std::mem::take(&mut keeps) {
            address = ask_address(&address, &login.config).await?;
            *file = with_address(before.clone(), &address)?;
            if file.load()?.api.url.is_some() {
                note(
                    "This login goes by `api.url`, so it takes no password. `castellan keychain set api` stores its secret.",
                );
            } else {
                FIRST_FACTOR_KEYS.into_iter().try_for_each(|key| file.remove(key))?;
                password = ask_method(file, &address, &mut method, checks).await?;
            }
            let (old, new) = (before.value(), file.value());
            let dropped = old.as_object().into_iter().flatten().map(|(key, _)| key.as_str());
            let dropped = Vec::from_iter(dropped.filter(|key| new.get(key).is_none())).join(", ");
            if !dropped.is_empty() {
                note(format_args!("These settings of the earlier login will remain only in the backup: {dropped}."));
            }
        }
        let mut config = file.load()?;
        if let Some(password) = &password {
            config.password = Some(password.clone());
        }
        let password = password.filter(|_| config.keychain).map(|secret| NewPassword { slot: address.slot(), secret });
        if !checks {
            return Ok(password);
        }
        if config.missing_secret_variable().is_some() {
            note("Without its secret the login is not checked. `castellan doctor --connect` does that later.");
            return Ok(None);
        }
        note(format_args!("\nChecking {address}:"));
        let report = doctor::try_draft(config, &[]).await?;
        if report.has_passed() {
            return Ok(password);
        }
        failed_logins += usize::from(report.has_failed_login());
        if failed_logins == MAX_FAILED_LOGINS {
            return Err(format!(
                "{MAX_FAILED_LOGINS} logins have failed, and more could lock the account. \
                 Try the same login on JumpServer's web page before you run this again"
            )
            .into());
        }
        if answers::after_failed_check().await? == Next::KeepAnswers {
            // A server would go on spending attempts on a password that has just failed.
            if password.is_some() && report.has_failed_login() {
                note("That password is not stored. `castellan keychain set` stores the right one.");
                return Ok(None);
            }
            return Ok(password);
        }
    }
}

async fn ask_address(usual: &Address, config: &Config) -> Asked<Address> {
    // The file could hold another value, but no server started from this shell would use it.
    let unless_overridden = |key: &str, is_same: bool| match config.source(key) {
        Source::Env if !is_same => {
            Err(format!("JUMPSERVER_{} is set and wins over the file; unset it to give another", key.to_uppercase()))
        }
        _ => Ok(()),
    };
    note("\nWhere is the bastion? Its SSH port is usually 2222, and is not the port of its web page.");
    let host = ask("Host name or address", &usual.host, async |host| {
        if !is_bare_host(host) || host.contains('@') {
            return Err("give only a name such as jump.example.com, without https://, user or port".to_owned());
        }
        unless_overridden("host", host.eq_ignore_ascii_case(&usual.host)).map(|()| host.to_lowercase())
    })
    .await?;
    let port = ask("SSH port", &usual.port.to_string(), async |port| {
        let port = port.parse::<NonZeroU16>().map_err(|_| "give a number from 1 to 65535")?.get();
        unless_overridden("port", port == usual.port).map(|()| port)
    })
    .await?;
    let username = ask("JumpServer user name", &usual.username, async |name| {
        unless_overridden("username", name == usual.username).map(|()| name.to_owned())
    })
    .await?;
    Ok(Address { host, port, username })
}

/// Drops whatever belongs to another login, so that no secret of that one is sent to this one.
fn with_address(mut file: ConfigFile, address: &Address) -> Asked<ConfigFile> {
    let (written, config) = (file.value(), file.load()?);
    let old = Address::of(&config);
    // A variable may have hidden what the file says.
    let old_port = written["port"].as_u64().unwrap_or(old.port.into());
    let differs = |key: &str, used: &str, new: &str| {
        let value = written[key].as_str().unwrap_or(used);
        !value.is_empty() && !value.eq_ignore_ascii_case(new)
    };
    let is_other_bastion =
        differs("host", &old.host, &address.host) || (!old.host.is_empty() && old_port != u64::from(address.port));
    if is_other_bastion {
        file.remove("hostFingerprint")?;
    }
    if is_other_bastion || differs("username", &old.username, &address.username) {
        FIRST_FACTOR_KEYS.into_iter().chain(LOGIN_KEYS).try_for_each(|key| file.remove(key))?;
    }
    file.set(&["host"], address.host.as_str())?;
    file.set(&["port"], address.port)?;
    file.set(&["username"], address.username.as_str())?;
    Ok(file)
}

/// Gives the password, if one was typed. `usual` is the method that was chosen last.
async fn ask_method(
    file: &mut ConfigFile,
    address: &Address,
    usual: &mut Option<Method>,
    checks: bool,
) -> Asked<Option<SecretString>> {
    let in_variable = format!("with a password in {PASSWORD_VARIABLE}, which you set yourself");
    let choices = [
        Choice::new(Method::Keychain, "keychain", "with a password, which is kept in the system's keychain"),
        Choice::new(Method::Variable, "variable", &in_variable),
        Choice::new(Method::KeyFile, "key", "with a private key's file"),
        Choice::new(Method::Agent, "agent", "with one key of your SSH agent"),
    ];
    let has_variable = variable(PASSWORD_VARIABLE).is_some_and(|password| !password.is_empty());
    let read_keychain = || answers::unless_interrupted(async { Ok(Keychain::default().read(&address.slot()).await) });
    if usual.is_none() {
        let offers_keychain = !has_variable && !matches!(read_keychain().await?, Err(KeychainError::Unavailable(_)));
        *usual = Some(if offers_keychain { Method::Keychain } else { Method::Variable });
    }
    loop {
        let method = choose("How do you log in?", &choices, *usual).await?;
        *usual = Some(method);
        match method {
            Method::Keychain => {
                let is_stored = match read_keychain().await? {
                    Ok(_) => true,
                    Err(KeychainError::Empty(_) | KeychainError::Locked | KeychainError::Unfit) => false,
                    Err(error) => {
                        *usual = Some(Method::Variable);
                        complain(&error.to_string())?;
                        continue;
                    }
                };
                if has_variable {
                    note(format_args!("{PASSWORD_VARIABLE} wins over the keychain wherever it is set, so unset it."));
                }
                if is_stored {
                    note("The keychain has a password for this login, and Enter keeps it.");
                }
                let password = answers::password(&address.to_string()).await?;
                if password.is_some() || is_stored {
                    file.set(&["keychain"], true)?;
                    return Ok(password);
                }
                complain("no password was given")?;
            }
            Method::Variable if has_variable => return Ok(None),
            Method::Variable => {
                note(format_args!("{PASSWORD_VARIABLE} is not set here. Set it wherever your MCP client starts."));
                if !checks {
                    return Ok(None);
                }
                note("To check the login now, give the password, which is not kept. Enter skips the check.");
                return answers::password(&address.to_string()).await;
            }
            Method::KeyFile | Method::Agent => {
                let (key, label) = match method {
                    Method::KeyFile => ("identityFile", "The key's file, or back"),
                    _ => ("agentKey", "The key's fingerprint, comment or .pub file, or back"),
                };
                if let Some(with_key) = ask(label, "", async |answer| with_key(file.clone(), key, answer).await).await?
                {
                    *file = with_key;
                    return Ok(None);
                }
            }
        }
    }
}

/// Looks at the key on this machine, where a mistake costs no login. `None` goes back to the methods.
async fn with_key(mut file: ConfigFile, key: &str, answer: &str) -> Result<Option<ConfigFile>, String> {
    if answer.eq_ignore_ascii_case("back") {
        return Ok(None);
    }
    // A file that is dragged into a terminal arrives in quotes, and a client starts the server in another folder.
    let answer = answer.trim_matches(['\'', '"']);
    let path =
        Directories::new(&variable, Platform::CURRENT).resolve(Path::new(answer)).ok().filter(|path| path.is_file());
    file.set(&[key], path.map_or(answer.to_owned(), |path| path.to_string_lossy().into_owned()))?;
    let config = file.load().map_err(|error| error.to_string())?;
    let source = config.credentials.key.as_ref().ok_or("this needs an answer")?;
    match tokio::time::timeout(config.connect_timeout, source.check()).await {
        Ok(Ok(_) | Err(KeyError::Locked(_))) => Ok(Some(file)),
        Ok(Err(error)) => Err(error.to_string()),
        Err(_) => Err("the key could not be read in time".to_owned()),
    }
}
