//! Settings for tests: no route, no audit file, and no limit that anything but a hang would reach.

use std::sync::Arc;
use std::time::Duration;

use castellan_audit::AuditSettings;
use castellan_policy::gate::Gate;
use castellan_policy::{ApprovalMode, PermissionMode};
use castellan_transport::asking::PendingQuestions;

use crate::failure::{Code, Failure};
use crate::settings::Settings;

pub const PATIENCE: Duration = Duration::from_secs(120);

pub fn rules(mode: PermissionMode, approval: ApprovalMode) -> Arc<Gate> {
    Arc::new(Gate { modes: mode.into(), approval, ..Gate::default() })
}

pub fn test_settings() -> Settings {
    Settings {
        bastion: Err(Failure::new(Code::ConfigIncomplete, "there is none")).into(),
        routes: Default::default(),
        rules: rules(PermissionMode::FullAccess, ApprovalMode::Confirm),
        other_user: Default::default(),
        approve_command: String::new(),
        questions: PendingQuestions::new(Default::default(), String::new()),
        advisor: None,
        change_board: None,
        redactor: Default::default(),
        audit: AuditSettings::default(),
        folder: None,
        ssh: Default::default(),
        require_arm: false,
        auto_reconnect: false,
        max_sessions: 1,
        connect_timeout: PATIENCE,
        enter_timeout: PATIENCE,
        idle_timeout: 10 * PATIENCE,
        asset_cache_ttl: Duration::ZERO,
        reply_within: None,
    }
}
