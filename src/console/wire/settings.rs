//! The Settings tab.

use std::collections::BTreeMap;

use castellan_policy::redact::Weakness;

use super::Done;
use crate::config::Setting;
use crate::store::accounts::Account;

wire_types! {
    pub struct Settings {
        /// `host`, `port`, `username` and `password`.
        pub connection: Vec<Setting>,
        /// Every other key.
        pub policy: Vec<Setting>,
        pub config_file: Option<String>,
        pub warnings: Vec<String>,
        /// Of the login in use. Only an operator is told.
        pub weak_password: Option<Weakness>,
        pub known_hosts: KnownHosts,
        pub accounts: Accounts,
        pub console_tabs: Tabs,
    }

    /// A corrupt store reads as empty, refuses writes, and says why in `problem`.
    pub struct StoreHealth { pub integrity: Integrity, pub problem: Option<String>, pub store_path_hint: String }

    pub enum Integrity { Ok, Corrupt }

    pub struct KnownHosts {
        #[serde(flatten)]
        pub health: StoreHealth,
        pub hosts: Vec<KnownHost>,
    }

    pub struct KnownHost {
        /// `host:port`
        pub host: String,
        pub algorithm: Option<String>,
        pub fingerprint: String,
        pub first_seen_at: Option<String>,
        pub source: Option<String>,
    }

    pub struct Accounts {
        #[serde(flatten)]
        pub health: StoreHealth,
        pub profiles: Vec<Account>,
        /// The account that this instance logs in with; null for the environment and configuration.
        pub active_profile_id: Option<String>,
        /// False refuses save and remove; activate still works.
        pub allow_credential_write: bool,
    }

    pub struct AccountSaved {
        #[serde(flatten)]
        pub done: Done,
        pub id: String,
    }

    /// A tab whose toolset is off is in none of these.
    pub struct Tabs {
        #[serde(flatten)]
        pub health: StoreHealth,
        #[cfg_attr(test, ts(type = "TabId[]"))]
        pub visible: Vec<&'static str>,
        #[cfg_attr(test, ts(type = "TabId[]"))]
        pub hidden: Vec<&'static str>,
        #[cfg_attr(test, ts(type = "Partial<Record<TabId, TabSource>>"))]
        pub sources: BTreeMap<&'static str, TabSource>,
    }

    /// `config` and `always` are locked.
    pub enum TabSource { Config, Local, Default, Always }

    pub struct TabSwitched {
        #[serde(flatten)]
        pub tabs: Tabs,
        #[serde(flatten)]
        pub done: Done,
    }
}
