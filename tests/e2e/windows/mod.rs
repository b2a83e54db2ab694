//! The Windows binary under Wine, against the lab bastion and a real sshd. `scripts/cross` builds it and runs these.

mod bastion;
mod ssh;
mod wine;

use serde_json::Value;

use self::wine::Wine;
use crate::support::{Answer, Client};

/// A call that waits for a person, who approves it with the Windows binary.
async fn approved(wine: &Wine, client: &Client, tool: &str, arguments: Value) -> Answer {
    let waiting = client.fleet(tool, arguments).await;
    wine.cli(&["approve", waiting.string("approvalId")]).await;
    client.read_until(&waiting, |read| !read.is_unfinished()).await
}
