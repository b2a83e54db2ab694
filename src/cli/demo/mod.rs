//! The demo: a simulated shop behind a built-in bastion on loopback, and a guided repair of it.

mod guide;
mod shop;
mod tour;

use std::error::Error;
use std::path::Path;

use castellan_lab::Lab;
use castellan_policy::PermissionMode;
use jiff::tz::TimeZone;
use tempfile::TempDir;
pub use tour::tour;

use self::shop::Store;
use super::demo_folder;
use crate::config::{Config, Flags, Source, Toolset};

/// The built-in bastion and its scratch files, both gone when this is dropped.
pub struct Bastion {
    _lab: Lab,
    _scratch: TempDir,
}

impl Bastion {
    /// Gives a configuration that can reach only this bastion. The user's own is read only if `--config` names it.
    pub async fn start(flags: &Flags) -> Result<(Self, Config), Box<dyn Error>> {
        let scratch = tempfile::Builder::new().prefix("castellan-demo-").tempdir()?;
        let first_look = load(flags, scratch.path(), None)?;
        // The mode also rules over messages to coding agents, and those are real.
        let repairs = flags.practice && !first_look.has(Toolset::Agents);
        if repairs && flags.data_dir.is_some() && !demo_folder::is_in(flags) {
            let named = &first_look.data_dir;
            demo_folder::create(named).map_err(|error| format!("cannot write in {}: {error}", named.display()))?;
        }
        let mode = if repairs { flags.mode.unwrap_or(PermissionMode::Auto) } else { PermissionMode::ReadOnly };
        let data_dir = flags.data_dir.as_ref().map_or(scratch.path(), |_| &first_look.data_dir).to_owned();
        let flags = demo_folder::enter(Flags { mode: Some(mode), data_dir: Some(data_dir), ..flags.clone() });
        let lasting = flags.data_dir.as_deref().filter(|_| demo_folder::is_in(&flags));

        let store = lasting.map_or_else(|| Ok(Store::in_memory()), Store::in_directory)?;
        let lab = Lab::builder().assets(store.assets()).scratch_folder(scratch.path());
        let lab = lab.login("demo", format!("{:032x}", rand::random::<u128>())).start().await?;
        let mut config = load(&flags, scratch.path(), Some(&lab))?;
        config.host_fingerprint = Some(lab.fingerprint().parse()?);
        config.known_hosts_path = scratch.path().join("known_hosts.json");
        config.isolated_in = Some(lasting.unwrap_or(scratch.path()).to_owned());
        config.api.withhold();
        config.console.port = 0;
        // `file_copy` is the one tool that has a host at one end and this machine at the other.
        config.files.transfer_dirs.clear();
        if config.source("timeZone") == Source::Default {
            (config.time_zone, config.time_zone_name) = (TimeZone::UTC, "UTC".to_owned());
        }
        shop::describe(&mut config)?;
        Ok((Self { _lab: lab, _scratch: scratch }, config))
    }
}

/// Without the user's environment.
fn load(flags: &Flags, home: &Path, lab: Option<&Lab>) -> Result<Config, Box<dyn Error>> {
    let env = |name: &str| match name {
        "JUMPSERVER_HOST" => Some("127.0.0.1".to_owned()),
        "JUMPSERVER_PORT" => Some(lab?.port().to_string()),
        "JUMPSERVER_USERNAME" => Some(lab?.username().to_owned()),
        "JUMPSERVER_PASSWORD" => Some(lab?.password().to_owned()),
        "HOME" => Some(home.display().to_string()),
        _ => None,
    };
    Ok(match flags.config {
        Some(_) => Config::load(flags, &env)?,
        None => Config::load_without_file(flags, &env)?,
    })
}
