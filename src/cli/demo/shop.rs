//! Puts the simulated shop behind the built-in bastion, and keeps its state.

use std::io::{self, Read, Write};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::sync::{Arc, Mutex};

use castellan_demo::{ACCOUNT, APP_CONFIG, HOSTS, Shop, Terminal};
use castellan_lab::{Asset, Simulation};
use castellan_system::lock;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::config::{AssetGroup, Config};
use crate::store::private::{PrivateFile, StoreError};

#[derive(Serialize, Deserialize)]
pub struct State {
    shop: Shop,
}

impl Default for State {
    fn default() -> Self {
        Self { shop: Shop::new(now()) }
    }
}

fn now() -> i64 {
    jiff::Timestamp::now().as_second()
}

pub enum Store {
    Memory(Box<Mutex<State>>),
    /// Every process of one data directory sees the same shop.
    File(PrivateFile<State>),
}

impl Store {
    pub fn in_memory() -> Self {
        Self::Memory(Box::default())
    }

    pub fn in_directory(directory: &Path) -> Result<Self, StoreError> {
        let file = PrivateFile::at(directory.join("shop.json"));
        file.change(|_| Ok::<_, StoreError>(()))?;
        Ok(Self::File(file))
    }

    pub fn assets(self) -> impl Iterator<Item = Asset> {
        let store = Arc::new(self);
        HOSTS.iter().enumerate().map(move |(index, host)| {
            let asset = Asset::new(host.name, host.address).comment(host.purpose()).accounts([ACCOUNT]);
            asset.simulated(SimulatedHost { index, store: store.clone() })
        })
    }

    fn enter(&self, terminal: &mut Terminal) -> Result<Vec<u8>, StoreError> {
        let mut enter = |state: &mut State| Ok(terminal.enter(&mut state.shop, now()));
        match self {
            Self::Memory(state) => enter(&mut lock(state)),
            Self::File(file) => file.change(enter),
        }
    }
}

struct SimulatedHost {
    index: usize,
    store: Arc<Store>,
}

impl std::fmt::Debug for SimulatedHost {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(HOSTS[self.index].name)
    }
}

impl Simulation for SimulatedHost {
    fn serve(&self, user: &str, mut line: UnixStream) -> io::Result<()> {
        let (mut terminal, mut keys) = (Terminal::log_in(self.index, user), [0; 4096]);
        line.write_all(terminal.first_prompt().as_bytes())?;
        while let count @ 1.. = line.read(&mut keys)? {
            let mut screen = Vec::new();
            for key in &keys[..count] {
                if terminal.press(*key, &mut screen) {
                    let entered = self.store.enter(&mut terminal).inspect_err(|error| tracing::warn!("{error}"));
                    screen.extend(entered.map_err(io::Error::other)?);
                }
                if terminal.has_ended() {
                    return line.write_all(&screen);
                }
            }
            line.write_all(&screen)?;
        }
        Ok(())
    }
}

/// Adds the shop's groups and runbook. They come last, so that a user's own of the same name wins.
pub fn describe(config: &mut Config) -> serde_json::Result<()> {
    let group = |name: &str, keyword: &str| AssetGroup {
        name: name.to_owned(),
        keywords: vec![keyword.to_owned()],
        ..AssetGroup::default()
    };
    config.asset_groups.extend([group("storefront", "storefront"), group("shop", "203.0.113.")]);
    let checkout = json!({"title": "Can customers pay?", "steps": [{
        "id": "pool",
        "title": "Database pool",
        "command": format!("grep pool_size {APP_CONFIG}"),
        "expect": {"matches": r"= \d{2,}$", "message": "fewer than 10 connections"},
    }]});
    config.runbooks.push(("checkout".to_owned(), serde_json::from_value(checkout)?));
    Ok(())
}
