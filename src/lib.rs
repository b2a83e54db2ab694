//! Castellan: an MCP server through which an AI agent operates a Linux fleet while a person stays in charge.

mod changes;
pub mod cli;
pub mod config;
mod console;
mod control;
mod coordination;
mod history;
mod judge;
mod login;
mod machine;
mod mcp;
mod notify;
mod otel;
mod rules;
mod server;
mod store;
pub mod tools;
