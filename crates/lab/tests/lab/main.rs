//! The lab, driven by a real SSH client.
#![cfg(unix)]
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic, clippy::print_stdout)]

mod blind_spots;
mod captures;
mod client;
mod links;
mod logins;
mod menu;
mod sftp;
mod shells;
mod v5;
