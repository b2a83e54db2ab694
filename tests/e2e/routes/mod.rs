//! Targets that need no bastion: `local`, `spawn:NAME`, and how they mix with the others.

mod checkpoints;
mod isolation;
mod local;
mod sessions;
mod ssh;
mod streams;

use serde_json::{Value, json};

use crate::support::{Client, Home, merged, unguarded};

/// A home with `local` enabled and no bastion.
fn local_home(config: Value) -> Home {
    let home = Home::empty();
    home.write_config(&merged(json!({"local": true}), config).to_string());
    home
}

async fn unguarded_local() -> (Home, Client) {
    let home = local_home(unguarded());
    let client = home.serve().await;
    (home, client)
}
