//! Profiles, their probes, and running them on a host.

mod answers;
mod certificates;
mod changes;
mod config;
mod deleted;
mod disks;
mod fallbacks;
mod kernel;
mod lines;
mod nginx;
mod prober;
mod processes;
mod profile;
mod table;
#[cfg(test)]
mod tests;
mod units;

pub(crate) use answers::Finding;
pub(crate) use config::{Table, UNREADABLE};
pub(crate) use prober::{Probed, Prober};
pub use profile::{Profile, Profiles};
pub(crate) use table::{Fact, Probe};
