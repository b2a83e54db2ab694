//! What Castellan keeps in its data directory.

pub mod accounts;
pub mod baselines;
pub mod detached;
pub mod preferences;
pub mod private;
mod vault;
