//! A connection token that waits for the bastion's reviewer.

pub(super) struct Ticket;
