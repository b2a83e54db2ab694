//! What Castellan keeps in its data directory.

pub mod account_api;
pub mod accounts;
pub mod backups;
pub mod baselines;
pub mod changes;
pub mod detached;
pub mod grants;
pub mod last_seen;
pub mod preferences;
pub mod private;
mod vault;
