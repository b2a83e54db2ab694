//! The top-level keys of the configuration file, in the manual's order. `schema.rs` explains the attributes.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

use castellan_facts::runbook::Runbook;
use castellan_policy::{ApprovalMode, OperatorRule, PermissionMode};
use castellan_transport::Fingerprint;
use indexmap::IndexMap;
use schemars::JsonSchema;
use secrecy::SecretString;
use serde::de::Error as _;
use serde::{Deserialize, Deserializer};
use serde_json::{Map, Value};

use super::agents::AgentKeys;
use super::api::ApiKeys;
use super::clients::ClientSettings;
use super::credentials::CredentialKeys;
use super::diag::DiagKeys;
use super::files::FileSettings;
use super::http::HttpSettings;
use super::notify::NotifyKeys;
use super::other_user::BecomeKeys;
use super::policies::PolicyKeys;
use super::record::{OtelKeys, RecordingSettings};
use super::routes::RouteSettings;
use super::ssh::SshKeys;
use super::tools::Definition;
use super::{ConsoleSettings, JudgeSettings, PASSWORD_VARIABLE};

/// Flags win over environment variables, which win over this file.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Keys {
    /// When false, connecting gives `DISABLED`.
    #[schemars(extend("default" = true))]
    pub enabled: bool,
    /// The bastion's host name or address.
    #[schemars(extend("variable" = "JUMPSERVER_HOST", "mistakenFor" = ["hostname", "server"]))]
    pub host: Option<String>,
    /// KoKo's SSH port.
    #[schemars(range(min = 1), extend("default" = 2222, "variable" = "JUMPSERVER_PORT"))]
    pub port: u16,
    /// The JumpServer user.
    #[schemars(extend("variable" = "JUMPSERVER_USERNAME", "mistakenFor" = ["user"]))]
    pub username: Option<String>,
    /// Used when no variable holds a password.
    #[schemars(with = "Option<String>", extend("text" = "secret", "mistakenFor" = ["pass", "pwd"]))]
    pub password: Option<SecretString>,
    /// The variable that holds the password.
    #[schemars(extend("text" = "variable", "default" = PASSWORD_VARIABLE))]
    pub(super) password_env: String,
    /// Reads the bastion's password or the API's secret from the system's keychain, when nothing else gives one.
    #[schemars(extend("default" = false, "mistakenFor" = ["keyring", "passwordKeychain"]))]
    pub keychain: bool,
    /// The only host key to accept, as `SHA256:…` or `MD5:…`. Unset trusts the first key seen.
    #[serde(default, deserialize_with = "parsed::<_, Fingerprint, _>")]
    #[schemars(with = "String", extend("restricts" = true, "mistakenFor" = ["fingerprint", "hostKeyFingerprint"]))]
    pub host_fingerprint: Option<Fingerprint>,

    /// Which risks run, are asked about, or are blocked.
    #[serde(deserialize_with = "parsed::<_, PermissionMode, _>")]
    #[schemars(with = "String", extend("enum" = PermissionMode::ALL.map(PermissionMode::as_str)))]
    #[schemars(extend("default" = "READ_ONLY", "restricts" = true, "mistakenFor" = ["permission", "mode", "readOnly"]))]
    pub(super) permission_mode: PermissionMode,
    /// Hosts with a mode of their own.
    #[serde(default)]
    #[schemars(extend("restricts" = true, "mistakenFor" = ["policy", "hostPolicies", "hostModes"]))]
    pub(super) policies: Vec<PolicyKeys>,
    /// When the model's `confirm:true` counts as consent.
    #[serde(deserialize_with = "parsed::<_, ApprovalMode, _>")]
    #[schemars(with = "String", extend("enum" = ApprovalMode::ALL.map(ApprovalMode::as_str)))]
    #[schemars(extend("default" = "auto", "restricts" = true, "mistakenFor" = ["approvalMode"]))]
    pub approval: ApprovalMode,
    /// Lets `READ_ONLY` run privileged reads.
    #[serde(default)]
    pub privileged_read_in_read_only: bool,
    /// A conversation must be armed before it runs commands.
    #[schemars(extend("default" = false, "restricts" = true, "mistakenFor" = ["requireArming"]))]
    pub require_arm: bool,
    /// Targets that may be reached. Empty allows all.
    #[serde(default)]
    #[schemars(extend("restricts" = true, "mistakenFor" = ["allowedHosts", "allowedAssets", "allowlist", "whitelist"]))]
    pub allowed_targets: Vec<String>,
    /// Targets that may never be reached.
    #[serde(default)]
    #[schemars(extend("restricts" = true, "mistakenFor" = [
        "denyTargets", "blockedTargets", "disallowedTargets", "deniedHosts", "deniedAssets", "denylist", "blacklist"
    ]))]
    pub denied_targets: Vec<String>,
    /// Your own classifier rules.
    #[serde(default)]
    #[schemars(extend("restricts" = true))]
    pub(super) command_rules: Vec<OperatorRule>,

    /// Limit for the SSH login, and again for the menu.
    #[schemars(extend("unit" = "seconds", "default" = 15))]
    pub connect_timeout: Duration,
    /// Wait for a person to confirm a login's push or link.
    #[schemars(extend("unit" = "seconds", "default" = 180))]
    pub login_timeout: Duration,
    /// Limit for a command whose call gives none.
    #[schemars(extend("unit" = "seconds", "cap" = 600, "default" = 60))]
    pub command_timeout: Duration,
    /// Wait for an asset's shell.
    #[schemars(extend("unit" = "seconds", "minimum" = 1, "maximum" = 300, "default" = 40))]
    pub enter_timeout: Duration,
    /// Closes a session that was silent this long.
    #[schemars(extend("unit" = "minutes", "default" = 30))]
    pub idle_timeout: Duration,
    /// A call still at work by then is answered with a `jobId`; 0 never does.
    #[serde(deserialize_with = "zero_is_never")]
    #[schemars(extend("unit" = "seconds", "minimum" = 0, "default" = 50))]
    pub reply_within: Option<Duration>,
    /// Dials again after a dropped link. Commands are never replayed.
    #[schemars(extend("default" = true))]
    pub auto_reconnect: bool,
    /// Hosts that all surveys together work on at once.
    #[schemars(range(min = 1, max = 64), extend("default" = 8))]
    pub max_sessions: usize,
    /// Hosts that one survey works on at once.
    #[schemars(range(min = 1, max = 64), extend("derived" = "`maxSessions`"))]
    pub(super) batch_concurrency: Option<usize>,
    /// How long an asset list is reused.
    #[serde(rename = "assetCacheTtlSeconds")]
    #[schemars(extend("unit" = "seconds", "minimum" = 0, "floor" = 10, "default" = 300))]
    pub asset_cache_ttl: Duration,
    /// Named sets of assets. Names ignore case.
    #[serde(default, deserialize_with = "in_order")]
    #[schemars(with = "BTreeMap<String, AssetGroup>")]
    pub(super) asset_groups: Vec<(String, AssetGroup)>,
    /// Named lists of read-only checks.
    #[serde(default)]
    #[schemars(with = "BTreeMap<String, Runbook>")]
    pub(super) runbooks: Map<String, Value>,

    /// Holds the audit log, host keys and baselines.
    #[schemars(extend("text" = "path", "derived" = "the state directory", "variable" = "CASTELLAN_DATA_DIR"))]
    pub(super) data_dir: Option<PathBuf>,
    /// The audit log.
    #[schemars(extend("text" = "path", "derived" = "`audit.jsonl` in `dataDir`"))]
    pub(super) audit_path: Option<PathBuf>,
    /// The bastion's trusted host keys.
    #[schemars(extend("text" = "path", "derived" = "`known_hosts.json` in `dataDir`"))]
    pub(super) known_hosts_path: Option<PathBuf>,
    /// When false nothing is recorded, refusals included.
    #[schemars(extend("default" = true))]
    pub enable_audit: bool,
    /// Only READ commands run while the log cannot be written.
    #[schemars(extend("default" = false, "restricts" = true))]
    pub require_audit: bool,
    /// Output and diffs, kept beside the audit log.
    #[schemars(extend("restricts" = true))]
    pub recording: RecordingSettings,
    /// Reporting each request to OpenTelemetry.
    #[schemars(extend("mistakenFor" = ["opentelemetry", "otlp"]))]
    pub(super) otel: OtelKeys,
    /// An IANA name or `local`, for displayed times. An unknown name displays UTC.
    #[schemars(extend("default" = "local"))]
    pub(super) time_zone: String,
    /// Lines of one output that the console holds at a time.
    #[schemars(range(min = 100), extend("default" = 5000))]
    pub terminal_scrollback: usize,
    /// The console.
    #[serde(rename = "auditViewer")]
    #[schemars(extend("mistakenFor" = ["console"]))]
    pub console: ConsoleSettings,
    /// A second opinion on UNKNOWN commands.
    pub risk_judge: JudgeSettings,
    /// Telling a person that an approval is waiting.
    #[schemars(extend("mistakenFor" = ["notifications", "webhook"]))]
    pub(super) notify: NotifyKeys,

    #[serde(flatten)]
    pub clients: ClientSettings,
    #[serde(flatten)]
    pub(super) credentials: CredentialKeys,
    #[serde(flatten)]
    pub routes: RouteSettings,
    /// JumpServer's REST API, as the way in instead of KoKo's menu.
    #[schemars(extend("mistakenFor" = ["apiUrl", "rest", "core"]))]
    pub(super) api: ApiKeys,
    /// Hosts of your SSH configuration, as `ssh:ALIAS`.
    pub(super) ssh: SshKeys,
    /// Working as another user, with `as` or `sudo`.
    #[serde(rename = "become")]
    #[schemars(extend("mistakenFor" = ["sudo"]))]
    pub(super) other_user: BecomeKeys,
    #[serde(flatten)]
    pub files: FileSettings,
    /// The shared server that `--http` starts.
    pub http: HttpSettings,
    /// Which of `fleet`, `jumpserver`, `sessions`, `diag` and `agents` are offered.
    #[schemars(extend("derived" = "`jumpserver`", "restricts" = true))]
    pub(super) toolsets: Option<Vec<String>>,
    /// What a caller may use. An empty list grants nothing.
    #[schemars(extend("derived" = "`admin`", "restricts" = true, "mistakenFor" = ["grants", "allowedTools"]))]
    pub permissions: Option<Vec<String>>,
    /// Your own tools, and changes to built-in ones.
    #[serde(default)]
    pub tools: Vec<Definition>,
    #[serde(flatten)]
    pub(super) diag: DiagKeys,
    /// The `agents` toolset.
    pub(super) agents: AgentKeys,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize, JsonSchema)]
pub struct AssetGroup {
    #[serde(skip)]
    pub name: String,
    /// An asset belongs if any keyword is part of its name, address, platform, organisation or comment.
    #[serde(default)]
    pub keywords: Vec<String>,
    /// With the API: it must also be in or below one of these nodes.
    #[serde(default)]
    #[schemars(extend("restricts" = true))]
    pub nodes: Vec<String>,
    /// With the API: it must also have one of these labels, as `name=value`.
    #[serde(default)]
    #[schemars(extend("restricts" = true))]
    pub labels: Vec<String>,
    /// With the API: it must also have one of these accounts.
    #[serde(default)]
    #[schemars(extend("restricts" = true))]
    pub accounts: Vec<String>,
    /// Further conditions, which only a group that a caller spells out can have.
    #[serde(skip)]
    pub also: Vec<Self>,
}

pub(super) fn parsed<'de, D: Deserializer<'de>, T: FromStr<Err: Display>, Field: From<T>>(
    text: D,
) -> Result<Field, D::Error> {
    String::deserialize(text)?.parse::<T>().map(Field::from).map_err(D::Error::custom)
}

pub(super) fn zero_is_never<'de, D: Deserializer<'de>>(time: D) -> Result<Option<Duration>, D::Error> {
    Ok(Some(Duration::deserialize(time)?).filter(|time| !time.is_zero()))
}

/// An object's entries, in the order in which they were written.
pub(super) fn in_order<'de, D: Deserializer<'de>, T: Deserialize<'de>>(map: D) -> Result<Vec<(String, T)>, D::Error> {
    Ok(IndexMap::<String, T>::deserialize(map)?.into_iter().collect())
}
