//! The Agents tab.

pub mod actions;
pub mod views;
