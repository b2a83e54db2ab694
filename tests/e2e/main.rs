//! Castellan as its users meet it: the real binary, spoken to over stdio, against the lab bastion and real shells.
#![cfg(unix)]
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic, clippy::print_stdout)]

mod agents;
mod api;
mod arrival_order;
mod bastion;
mod bastion_questions;
mod big_output;
mod board;
mod clients;
mod config;
mod consent;
mod console;
mod contention;
mod demo;
mod diag;
#[cfg(target_os = "linux")]
mod drill;
mod exact_entry;
mod fleet;
mod hosts;
mod http;
mod install;
mod jobs;
mod load;
mod logins;
mod manual;
mod menus;
mod protocol;
mod record;
mod recovery;
mod registry;
mod released;
mod routes;
mod rules;
mod safeguards;
mod shells;
mod soak;
mod ssh;
mod support;
mod surveys;
#[cfg(target_os = "linux")]
mod test_hosts;
#[cfg(target_os = "linux")]
mod windows;
