//! The demo: a built-in bastion on loopback, and a guided tour of it.

mod fleet;
mod tour;

use std::error::Error;

use castellan_lab::Lab;
use castellan_policy::PermissionMode;
use tempfile::TempDir;
pub use tour::tour;

use crate::config::{Config, Flags};

/// The built-in bastion and its scratch files, both gone when this is dropped.
pub struct Bastion {
    _lab: Lab,
    _scratch: TempDir,
}

impl Bastion {
    /// Gives a configuration that can reach only this bastion. The user's own is read only if `--config` names it.
    pub async fn start(flags: &Flags) -> Result<(Self, Config), Box<dyn Error>> {
        let scratch = tempfile::Builder::new().prefix("castellan-demo-").tempdir()?;
        let lab = fleet::fleet().login("demo", format!("{:032x}", rand::random::<u128>())).start().await?;
        let flags = Flags {
            data_dir: flags.data_dir.clone().or(Some(scratch.path().to_owned())),
            mode: Some(PermissionMode::ReadOnly),
            ..flags.clone()
        };
        let env = |name: &str| match name {
            "JUMPSERVER_HOST" => Some("127.0.0.1".to_owned()),
            "JUMPSERVER_PORT" => Some(lab.port().to_string()),
            "JUMPSERVER_USERNAME" => Some(lab.username().to_owned()),
            "JUMPSERVER_PASSWORD" => Some(lab.password().to_owned()),
            "HOME" => Some(scratch.path().display().to_string()),
            _ => None,
        };
        let mut config = match flags.config {
            Some(_) => Config::load(&flags, &env)?,
            None => Config::load_without_file(&flags, &env)?,
        };
        config.host_fingerprint = Some(lab.fingerprint().parse()?);
        config.known_hosts_path = scratch.path().join("known_hosts.json");
        config.isolated_in = Some(scratch.path().to_owned());
        config.api.withhold();
        config.console.port = 0;
        config.privileged_read_in_read_only = false;
        fleet::describe(&mut config)?;
        Ok((Self { _lab: lab, _scratch: scratch }, config))
    }
}
