//! Saved accounts. Their passwords are decrypted with jumpserver-mcp's key and sealed again with ours.

use aes_gcm::aead::{Aead, KeyInit};
use aes_gcm::{Aes256Gcm, Nonce};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use castellan_system::text::read_bytes;
use secrecy::SecretString;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::install::Install;
use super::{ImportProgress, Step};
use crate::config::{Config, Source};
use crate::store::account_api::ApiChange;
use crate::store::accounts::{Accounts, Details, Password, PasswordChange};
use crate::store::private::PrivateFile;

const KEY_BYTES: u64 = 32;
const NONCE_BYTES: usize = 12;

#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Profiles {
    active_profile_id: Option<String>,
    profiles: Vec<Profile>,
}

#[derive(Serialize, Deserialize)]
struct Profile {
    id: String,
    #[serde(flatten)]
    details: Details,
    #[serde(default)]
    secret: Value,
}

pub fn import(install: &Install, config: &Config, report: &mut ImportProgress) -> Step {
    let file = install.private.join("profiles.json");
    let theirs = PrivateFile::<Profiles>::at(file.clone()).load()?.unwrap_or_default();
    if theirs.profiles.is_empty() {
        report.ok(format_args!("none in {}", file.display()));
        return Ok(());
    }
    let key_file = install.private.join("vault.key");
    let cipher = read_bytes(&key_file, KEY_BYTES).ok().and_then(|key| Aes256Gcm::new_from_slice(&key).ok());
    let store = Accounts::in_directory(config.private_dir());
    let ours = store.list()?;

    for Profile { id, details, secret } in theirs.profiles {
        let label = format!("{:?}", details.label);
        let details = match details.checked() {
            Ok(details) => details,
            Err(error) => {
                report.fail(format_args!("{label}: {error}"));
                continue;
            }
        };
        let own = ours.iter().find(|account| account.details == details);
        let lacks_password = own.is_none_or(|own| matches!(own.password, Password::None));
        let password = secret["token"].as_str().filter(|_| lacks_password).and_then(|token| {
            let password = cipher.as_ref().and_then(|cipher| decrypt(cipher, token));
            if password.is_none() {
                let key_file = key_file.display();
                report.warn(format_args!("{key_file} does not open the password of {label}; enter it in the console"));
            }
            password
        });
        if own.is_some() && password.is_none() {
            report.ok(format_args!("{label} is already there"));
            continue;
        }
        let outcome = if password.is_some() { "saved, with its password encrypted anew" } else { "saved" };
        let change = password.map_or(PasswordChange::Keep, PasswordChange::Set);
        let account = store.save(own.map(|own| own.id.as_str()), details, change, ApiChange::Keep)?;
        report.ok(format_args!("{label} {outcome}"));

        if theirs.active_profile_id.as_ref() == Some(&id) && own.is_none() {
            // An active account overrides everything else, so it must not displace a bastion chosen for Castellan.
            let is_theirs =
                [install.setting("host"), Some(account.details.host.as_str())].contains(&config.host.as_deref());
            if ours.is_empty() && (config.source("host") != Source::Config || is_theirs) {
                store.activate(Some(&account.id))?;
                report.ok(format_args!("{label} is the active account"));
            } else {
                report
                    .warn(format_args!("{label} was active, but Castellan keeps its own login; switch in the console"));
            }
        }
    }
    Ok(())
}

/// A token is `v1:<nonce>:<tag>:<ciphertext>`, each part in base64.
fn decrypt(cipher: &Aes256Gcm, token: &str) -> Option<SecretString> {
    let parts: Result<Vec<_>, _> = token.strip_prefix("v1:")?.split(':').map(|part| STANDARD.decode(part)).collect();
    let [nonce, tag, ciphertext]: [Vec<u8>; 3] = parts.ok()?.try_into().ok()?;
    let nonce: [u8; NONCE_BYTES] = nonce.try_into().ok()?;
    let password = cipher.decrypt(&Nonce::from(nonce), [ciphertext, tag].concat().as_slice()).ok()?;
    String::from_utf8(password).ok().map(SecretString::from)
}
