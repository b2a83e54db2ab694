//! The demo's shop, simulated in memory.
//!
//! Each host has files, one service, and a small POSIX shell whose programs are functions of this crate. The crate does
//! no I/O and reads no clock: it is given keys and the time. So nothing that is typed on a demo host can read or change
//! the real machine, and the demo behaves the same on every system.

mod disk;
mod programs;
mod shell;
mod shop;

pub use shell::Terminal;
pub use shop::{ACCOUNT, APP_CONFIG, HOSTS, Host, Shop};
