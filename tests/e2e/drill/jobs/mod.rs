//! The jobs, and what several of them use.

pub mod answering;
pub mod files;
pub mod full_disk;
pub mod lost_link;
pub mod rollout;
pub mod rules;
pub mod timeline;
pub mod tracing;
pub mod typo;

use serde_json::{Value, json};

/// What the agent has learnt earlier in its conversation.
pub struct Notes {
    pub shop: Shop,
    pub transfer_folder: String,
}

/// How the shop's service is configured and checked.
pub struct Shop {
    pub config: String,
    pub check: String,
}

impl Shop {
    /// The arguments of a `change` that edits one setting, restarts the service and checks it.
    pub fn edit(&self, hosts: &str, (old, new): (&str, &str), reason: &str) -> Value {
        let restart = "service shop restart";
        let steps = json!([{"path": self.config, "old": old, "new": new}, {"run": restart, "undo": restart}]);
        json!({"hosts": [hosts], "as": "root", "reason": reason, "steps": steps, "check": self.check, "checkTimeout": 5})
    }
}

/// What the service on a host says of its own settings.
const SERVED: &str = "curl -fsS localhost:8080/health | cut -d' ' -f2-";
/// How often the service has started on a host.
const STARTS: &str = "grep -c 'started on port' /var/log/shop/shop.log";
