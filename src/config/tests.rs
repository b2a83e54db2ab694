use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::time::Duration;

use castellan_policy::{ApprovalMode, PermissionMode};
use tempfile::TempDir;

use super::*;

const EXAMPLE: &str = include_str!("../../config.example.json");
const FINGERPRINT: &str = "SHA256:AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA";

/// A throwaway home directory, and the only variables that loading can see.
pub(super) struct Home {
    directory: TempDir,
    pub variables: Vec<(&'static str, String)>,
    pub flags: Flags,
}

impl Home {
    pub fn new(variables: &[(&'static str, &str)]) -> Self {
        let directory = TempDir::new().unwrap();
        let mut variables: Vec<_> = variables.iter().map(|(name, value)| (*name, (*value).to_owned())).collect();
        for (name, path) in [("HOME", ""), ("XDG_CONFIG_HOME", "config"), ("XDG_STATE_HOME", "state")] {
            variables.push((name, directory.path().join(path).display().to_string()));
        }
        Self { directory, variables, flags: Flags::default() }
    }

    pub fn path(&self, relative: &str) -> PathBuf {
        self.directory.path().join(relative)
    }

    pub fn write(&self, relative: &str, bytes: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(relative).parent().unwrap()).unwrap();
        fs::write(self.path(relative), bytes).unwrap();
    }

    fn env(&self, name: &str) -> Option<String> {
        self.variables.iter().find(|(key, _)| *key == name).map(|(_, value)| value.clone())
    }

    pub fn load(&self) -> Result<Config, ConfigError> {
        Config::load(&self.flags, &|name| self.env(name))
    }

    pub fn load_file(&self, bytes: impl AsRef<[u8]>) -> Result<Config, ConfigError> {
        self.write("config/castellan/config.json", bytes);
        self.load()
    }
}

pub(super) fn load(text: &str) -> Config {
    Home::new(&[]).load_file(text).unwrap()
}

pub(super) fn assert_refused(bytes: impl AsRef<[u8]>, expected: &str) {
    let message = Home::new(&[]).load_file(bytes).unwrap_err().to_string();
    assert!(message.contains(&format!("config.json, {expected}")), "{message}");
    assert!(!message.contains("s3cr3t") && !message.contains("987654"), "{message}");
}

fn seconds(seconds: u64) -> Duration {
    Duration::from_secs(seconds)
}

#[test]
fn with_nothing_configured_the_defaults_hold_and_nothing_is_created() {
    let home = Home::new(&[]);
    let config = home.load().unwrap();
    assert_eq!((&config.file, &config.file_hint), (&None, &home.path("config/castellan/config.json")));
    assert_eq!(config.audit_path, home.path("state/castellan/audit.jsonl"));
    assert_eq!(config.known_hosts_path, home.path("state/castellan/known_hosts.json"));
    assert_eq!(config.baselines_dir, home.path("state/castellan/baselines"));
    assert_eq!((&config.host, config.port, config.password_label()), (&None, 2222, None));
    assert_eq!((config.modes.general.mode, config.approval), (PermissionMode::ReadOnly, ApprovalMode::Auto));
    assert_eq!((config.max_sessions, config.batch_concurrency), (8, 8));
    assert_eq!((config.idle_timeout, config.reply_within), (seconds(1800), Some(seconds(50))));
    assert!(!config.risk_judge.enabled && config.warnings.is_empty());
    assert!(config.describe().iter().all(|setting| setting.source == Source::Default));
    assert_eq!(fs::read_dir(home.path("")).unwrap().count(), 0);
}

#[test]
fn the_keys_of_the_api_reach_their_fields_and_mistakes_are_named() {
    const ID: &str = "6147CC77-a371-4d3d-87b0-520b1a157e00";
    let home = Home::new(&[("KEY", "s3cr3t-of-key\r"), ("JUMPSERVER_API_TOKEN", "s3cr3t-token")]);
    let keys = format!(r#""url": "http://Bastion.example.com:8080/ui/#/", "keyId": "{ID}", "org": "Ops""#);
    let config = home.load_file(format!(r#"{{"api": {{{keys}, "secretEnv": "KEY"}}}}"#)).unwrap();
    let api = config.api.settings().unwrap();
    assert_eq!((api.url.as_str(), api.org.as_deref()), ("http://bastion.example.com:8080/", Some("Ops")));
    assert_eq!((config.host.as_deref(), api.credential.unwrap().noun()), (Some("bastion.example.com"), "access key"));
    assert_eq!(config.secrets(), ["s3cr3t-of-key", "s3cr3t-token"]);
    assert!(config.warnings[0].contains("not https"), "{:?}", config.warnings);

    assert_refused(r#"{"api": {"url": "bastion.example.com"}}"#, "line 1: api.url: must be a URL");
    assert_refused(r#"{"api": {"url": "https://me:s3cr3t@bastion"}}"#, "line 1: api.url: must not hold a user");
    assert_refused(r#"{"api": {"organization": "Ops"}}"#, "line 1: api.organization");
    assert_refused(r#"{"assetGroups": {"a": {"nodes": ["x"], "label": ["y"]}}}"#, "line 1: assetGroups.a.label");
}

#[test]
fn every_key_reaches_its_field() {
    let home = Home::new(&[("JUDGE_KEY", " k3y "), ("OTEL_KEY", "x-key=a%20b")]);
    let text = r#"{
        "enabled": false, "host": "127.0.0.1", "port": 22, "username": "ops", "password": " pw ", "passwordEnv": "PW",
        "keychain": true, "hostFingerprint": "FINGERPRINT", "dataDir": "~/d", "auditPath": "a.jsonl", "knownHostsPath": "~/k.json",
        "connectTimeout": 1, "loginTimeout": 7, "commandTimeout": 2.5, "enterTimeout": 3, "idleTimeout": 4, "replyWithin": 0,
        "assetCacheTtlSeconds": 11, "autoReconnect": false, "privilegedReadInReadOnly": true, "requireArm": true,
        "enableAudit": true, "requireAudit": true, "permissionMode": "AUTO", "approval": "human",
        "allowedTargets": ["web-"], "deniedTargets": ["web-9"], "timeZone": "asia/tokyo", "batchConcurrency": 64,
        "policies": [{"targets": ["db-"], "mode": "read-only"}],
        "notify": {"desktop": false, "url": "https://open.feishu.cn/hook/t", "urlEnv": "", "format": "DingTalk", "secretEnv": "JUDGE_KEY"},
        "recording": {"enabled": false, "keepDays": 3, "maxMiB": 2},
        "otel": {"endpoint": "https://otel.example.com/base/", "headersEnv": "OTEL_KEY"},
        "maxSessions": 5, "terminalScrollback": 100, "assetGroups": {"Web": {"keywords": [" web ", ""]}},
        "commandRules": [{"program": "shopctl", "args": ["status"], "exact": "true", "risk": "read"}],
        "runbooks": {"b": {"steps": [{"id": "x", "timeout": "2m", "expect": {"contains": ":23 ", "exitCode": "0"}}]},
                     "a": {"steps": [{"id": "y", "timeout": -1}]}},
        "auditViewer": {"enabled": false, "port": 9, "autoOpen": false, "stableUrl": false, "portFallback": false,
                        "tokenTtlMinutes": 0, "allowCredentialWrite": false, "tabs": {"stats": false}},
        "riskJudge": {"enabled": true, "endpoint": "http://127.0.0.1:9/j", "model": "m", "apiKeyEnv": "JUDGE_KEY",
                      "apiKeyFile": "~/key", "timeoutMs": 100, "cacheTtlSeconds": 6, "redactNetwork": false,
                      "autoAllow": {"enabled": true, "minReadOnly": 0.1, "minConfidence": 0.2,
                                    "minSafeProbability": 0.4, "maxNeedsPrivilege": 0.5, "maxRiskScore": 3}}}"#;
    let c = home.load_file(text.replace("FINGERPRINT", FINGERPRINT)).unwrap();
    assert_eq!(c.warnings, [""; 0]);
    let core = c.describe().into_iter().take_while(|setting| setting.key != "resultForm");
    let unset: Vec<_> = core.filter(|setting| setting.source != Source::Config).map(|setting| setting.key).collect();
    assert_eq!(unset, ["notify.urlEnv"], "this test must set every key that `keys.rs` declares, if it can");
    assert_eq!((c.modes.of("db-1", "").mode, c.notify.desktop), (PermissionMode::ReadOnly, false));
    assert_eq!(
        c.keeping(),
        castellan_audit::Keeping { enabled: false, days: 3, max_bytes: 2 << 20, are_defaults: false }
    );
    let otel = c.otel.as_ref().unwrap();
    assert!(otel.url.as_str() == "https://otel.example.com/base/v1/traces" && otel.headers["x-key"] == "a b");
    assert_eq!(format!("{:?}", c.notify.webhook), "Some(dingtalk at https://open.feishu.cn)");
    assert_eq!((c.host.as_deref(), c.port, c.username.as_deref()), (Some("127.0.0.1"), 22, Some("ops")));
    assert_eq!(c.secrets(), [" pw ", "https://open.feishu.cn/hook/t", "k3y", "x-key=a%20b"]);
    assert_eq!(c.host_fingerprint.as_ref().unwrap().to_string(), FINGERPRINT);
    assert_eq!((&c.baselines_dir, &c.known_hosts_path), (&home.path("d/baselines"), &home.path("k.json")));
    assert_eq!(c.audit_path, std::env::current_dir().unwrap().join("a.jsonl"));
    let times = [c.connect_timeout, c.command_timeout, c.enter_timeout, c.idle_timeout, c.asset_cache_ttl];
    assert_eq!((times.map(|time| time.as_millis()), c.reply_within), ([1000, 2500, 3000, 240_000, 11_000], None));
    assert_eq!((c.login_timeout.as_secs(), c.keychain), (7, true));
    assert!(!c.enabled && !c.auto_reconnect && c.privileged_read_in_read_only && c.require_arm && c.require_audit);
    assert_eq!((c.modes.general.mode, c.approval), (PermissionMode::Auto, ApprovalMode::Human));
    assert_eq!(["web-1", "web-9", "db"].map(|name| c.scope.check_asset(name, "").is_ok()), [true, false, false]);
    assert_eq!(c.classifier.classify("shopctl status").risk, castellan_policy::Risk::Read);
    assert_eq!((c.time_zone_name.as_str(), c.time_zone.iana_name()), ("Asia/Tokyo", Some("Asia/Tokyo")));
    assert_eq!((c.batch_concurrency, c.max_sessions, c.terminal_scrollback), (64, 5, 100));
    assert_eq!(
        c.asset_groups,
        [AssetGroup { name: "Web".into(), keywords: vec!["web".into()], ..AssetGroup::default() }]
    );
    let (name, step) = (&c.runbooks[0].0, &c.runbooks[0].1.steps[0]);
    let expect = step.expect.clone().unwrap();
    assert_eq!((name.as_str(), step.timeout), ("b", Some(120.0)));
    assert_eq!((expect.contains.as_deref(), expect.exit_code), (Some(":23 "), Some(0)));
    let console = &c.console;
    assert!(!(console.enabled || console.auto_open || console.stable_url || console.port_fallback));
    assert_eq!((console.port, console.token_ttl, console.allow_credential_write), (9, None, false));
    assert_eq!(console.tabs, BTreeMap::from([("stats".to_owned(), false)]));
    let judge = &c.risk_judge;
    assert!(judge.enabled && !judge.redact_network && judge.auto_allow.enabled);
    assert_eq!((judge.endpoint.as_str(), judge.model.as_str()), ("http://127.0.0.1:9/j", "m"));
    assert_eq!((judge.timeout.as_millis(), judge.cache_ttl), (200, seconds(6)));
    let a = judge.auto_allow;
    let limits = [a.min_read_only, a.min_confidence, a.min_safe_probability, a.max_needs_privilege, a.max_risk_score];
    assert_eq!(limits, [0.1, 0.2, 0.4, 0.5, 3.0]);
}

#[test]
fn flags_win_over_variables_which_win_over_the_file() {
    let mut home = Home::new(&[
        ("JUMPSERVER_HOST", " from-env "),
        ("JUMPSERVER_USERNAME", "  "),
        ("CASTELLAN_DATA_DIR", "~/env"),
        ("JUMPSERVER_MCP_SESSION", "chat-1"),
    ]);
    let text = r#"{"host": "h", "username": "u", "dataDir": "~/file", "permissionMode": "FULL_ACCESS"}"#;
    let config = home.load_file(text).unwrap();
    assert_eq!((config.host.as_deref(), config.session_id.as_deref()), (Some("from-env"), Some("chat-1")));
    assert_eq!(config.data_dir, home.path("env"));
    assert_eq!(["host", "username", "port"].map(|key| config.source(key).as_str()), ["env", "config", "default"]);

    home.flags = Flags { data_dir: Some("~/flag".into()), mode: Some(PermissionMode::ReadOnly), ..Flags::default() };
    let config = home.load().unwrap();
    assert_eq!((&config.data_dir, config.modes.general.mode), (&home.path("flag"), PermissionMode::ReadOnly));
    assert_eq!(["dataDir", "permissionMode"].map(|key| config.source(key)), [Source::Flag; 2]);
    assert_eq!(Config::load_without_file(&home.flags, &|name| home.env(name)).unwrap().username, None);
}

#[test]
fn each_flag_overrides_its_key() {
    let mut home = Home::new(&[]);
    home.flags = Flags {
        toolsets: Some(vec!["diag".into()]),
        local: true,
        ssh_hosts: vec!["web-*".into()],
        ssh_config: Some("~/ssh".into()),
        allow_dir: vec!["/srv/log".into()],
        diag_audit: Some("~/calls".into()),
        ..Flags::default()
    };
    let text = r#"{"toolsets": ["agents"], "local": false, "ssh": {"hosts": ["db"], "configFile": "~/a"},
        "logDirs": ["/opt"], "diagAuditPath": "~/b"}"#;
    let config = home.load_file(text).unwrap();
    let keys = ["toolsets", "local", "ssh.hosts", "ssh.configFile", "logDirs", "diagAuditPath"];
    assert_eq!(keys.map(|key| config.source(key)), [Source::Flag; 6]);
    assert!(config.routes.local && config.toolsets == [Toolset::Diag]);
    assert_eq!((config.ssh.hosts, config.ssh.config_file), (vec!["web-*".into()], Some(home.path("ssh"))));
    assert_eq!((config.diag.log_dirs, config.diag.audit_path), (vec!["/srv/log".into()], Some(home.path("calls"))));
}

#[test]
fn passwords_have_an_order_and_are_never_shown() {
    let text = r#"{"password": "s3cr3t-file", "passwordEnv": "OTHER",
        "riskJudge": {"apiKeyEnv": "s3cr3t-pasted", "endpoint": "http://127.0.0.1:9/?key=s3cr3t"}}"#;
    for (first, second, label, password, count) in [
        (" s3cr3t-1", "s3cr3t-2", "JUMPSERVER_PASSWORD", " s3cr3t-1", 3),
        ("", "s3cr3t-2", "OTHER", "s3cr3t-2", 2),
        ("", "", "password", "s3cr3t-file", 1),
    ] {
        let config = Home::new(&[("JUMPSERVER_PASSWORD", first), ("OTHER", second)]).load_file(text).unwrap();
        assert_eq!(config.password.as_ref().unwrap().expose_secret(), password);
        assert_eq!((config.password_label().unwrap().as_str(), config.secrets().len()), (label, count));
        assert_eq!(config.source("password"), if label == "password" { Source::Config } else { Source::Env });
        let shown = format!("{:?} {:?} {:?}", config.describe(), config.warnings, config.password);
        assert!(!shown.contains("s3cr3t") && shown.contains("not the secret itself"), "{shown}");
    }
}

#[test]
fn the_example_gives_one_result_however_it_was_saved() {
    let home = Home::new(&[]);
    let clean = home.load_file(EXAMPLE).unwrap();
    assert_eq!((clean.warnings.len(), clean.runbooks[0].1.steps.len()), (0, 2));
    let utf16 = |text: &str, bytes: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(bytes).collect::<Vec<u8>>();
    let marked = format!("\u{feff}{EXAMPLE}");
    let mut variants = vec![marked.clone().into_bytes(), utf16(EXAMPLE, u16::to_le_bytes)];
    variants.extend([utf16(&marked, u16::to_le_bytes), utf16(&marked, u16::to_be_bytes)]);
    for (clean, saved) in [
        ("\n", "\r\n"),
        (",\n", ", // note\r"),
        ("\"port\"", "/* note */ \" port \""),
        (" }", ", }"),
        ("2222", "\" 2222\""),
        ("false", "\"False\""),
        ("\"READ_ONLY\"", "\"read-only \""),
        ("\"alice\"", "' alice '"),
        ("\"web-*\"", "\" web-* \""),
        (": 60", ": \"1m\""),
        (": 30", ": \"1800s\""),
        (": 30", ": \"30M\""),
        (": 8,", ": 8.0,"),
    ] {
        assert!(EXAMPLE.contains(clean));
        variants.push(EXAMPLE.replace(clean, saved).into_bytes());
    }
    for variant in variants {
        assert_eq!(format!("{:?}", home.load_file(variant).unwrap()), format!("{clean:?}"));
    }
}

#[test]
fn errors_name_the_line_and_key_but_no_secret() {
    for (text, expected) in [
        ("", "line 1: the file is empty"),
        ("\n[]", "line 2: the file must hold one JSON object"),
        ("{\n\"password\": s3cr3t}", "line 2: invalid JSON"),
        ("{\n\"password\": \"s3cr3t\" \"port\": 1}", "line 2: invalid JSON"),
        ("{\n\"password\": 987654}", "line 2: password: expected a string, found a number"),
        ("{\"deniedTargets\": \"s3cr3t\"}", "line 1: deniedTargets: expected a list of strings"),
        (r#"{"host": "ops:s3cr3t@jump"}"#, "line 1: host: must not hold a user or password"),
        ("{\"host\": null}", "line 1: host: expected a string, found null"),
        ("{\"auditViewer\": {\n\n\"port\": 0}}", "line 3: auditViewer.port: expected an integer from 1 to 65535"),
        ("{\"maxSessions\": 1.5}", "line 1: maxSessions: expected an integer from 1 to 64, found 1.5"),
        ("{\"enterTimeout\": \"6m\"}", "line 1: enterTimeout: expected seconds from 1 to 300"),
        ("{\"commandTimeout\": 0}", "line 1: commandTimeout: expected seconds above 0"),
        ("{\"idleTimeout\": \"NaN\"}", "line 1: idleTimeout: expected minutes"),
        ("{\"permissionMode\": \"\"}", "line 1: permissionMode: expected one of READ_ONLY"),
        ("{\"hostFingerprint\": \"SHA256:x\"}", "line 1: hostFingerprint: "),
        (r#"{"dataDir": "C:\temp"}"#, "line 1: dataDir: holds a control character"),
        ("{\"deniedTargets\": [\"a\",\n\"10.0.0.0/33\"]}", "line 2: deniedTargets[1]: \"10.0.0.0/33\""),
        ("{\"runbooks\": {\"r\": {\"steps\": [\n{}]}}}", "line 2: runbooks.r.steps[0].id: is required"),
        ("{\"runbooks\": {\n\"r\": {\"steps\": []}}}", "line 2: runbooks.r: a runbook needs at least one step"),
        ("{\"commandRules\": [\n{\"program\": \"a b\", \"risk\": \"READ\"}]}", "line 2: commandRules[0]: `program`"),
        (r#"{"tools": [{"name": " ", "command": "uptime"}]}"#, "line 1: tools[0].name: is required"),
        (r#"{"requireAudit": true, "enableAudit": false}"#, "line 1: requireAudit: cannot be true"),
        (r#"{"riskJudge": {"enabled": true, "endpoint": "http://u:s3cr3t@127.0.0.1"}}"#, "line 1: riskJudge.endpoint"),
    ] {
        assert_refused(text, expected);
    }
    assert_refused(b"{\n\"host\": \"\xC9\xCC\"}", "line 2: this is not UTF-8 or UTF-16");
    assert_refused("[".repeat(100_000), "line 1: invalid JSON");
    let message = |text: &str| Home::new(&[]).load_file(text).unwrap_err().to_string();
    assert!(message(r#"{"dataDir": "C:\Users"}"#).ends_with(r"write a backslash as \\"));
    assert!(message("{\"host\": “a”}").ends_with("its ASCII form"));
    assert!(message("```json\n{}\n```").ends_with("that were copied with it"));
    assert!(message(r#"{"idleTimeout": Infinity}"#).ends_with("must be finite"));
    assert!(message(&" ".repeat(5 << 20)).ends_with("larger than 4 MiB"));
    let error = Home::new(&[("JUMPSERVER_PORT", "22x")]).load().unwrap_err().to_string();
    assert!(error.starts_with("environment variable JUMPSERVER_PORT: port: expected an integer"), "{error}");
}

#[test]
fn a_restriction_that_would_be_lost_stops_the_start() {
    for (wrong, right) in [
        ("deniedTarget", "deniedTargets"),
        ("denied_targets", "deniedTargets"),
        ("blockedTargets", "deniedTargets"),
        ("allowTargets", "allowedTargets"),
        ("PermissionMode", "permissionMode"),
        ("requireArn", "requireArm"),
    ] {
        assert_refused(
            format!("{{\n\"{wrong}\": 1}}"),
            &format!("line 2: {wrong}: unknown key; did you mean \"{right}\""),
        );
    }
    assert_refused(r#"{"scope": {"deniedTargets": []}}"#, "line 1: scope.deniedTargets: has no effect here");
    assert_refused(r#"{"auditViewer": {"requireArm": true}}"#, "line 1: auditViewer.requireArm: has no effect here");
    assert_refused("{\"deniedTargets\": [\"a\"],\n\"deniedTargets\": []}", "line 2: deniedTargets: is also set");
    let rule = r#"{"commandRules": [{"program": "a", "subcommand": "status", "risk": "READ"}]}"#;
    assert_refused(rule, "line 1: commandRules[0].subcommand: unknown key");
}

#[test]
fn a_webhooks_format_goes_by_its_host() {
    for (url, shown) in [
        ("https://hooks.slack.com/services/T/B/x", "slack at https://hooks.slack.com"),
        ("https://open.larksuite.com/open-apis/bot/v2/hook/x", "feishu at https://open.larksuite.com"),
        ("https://oapi.dingtalk.com/robot/send?access_token=x", "dingtalk at https://oapi.dingtalk.com"),
        ("https://ops.example/hooks.slack.com", "json at https://ops.example"),
    ] {
        let config = Home::new(&[("HOOK", url)]).load_file(r#"{"notify": {"urlEnv": "HOOK"}}"#).unwrap();
        assert_eq!(format!("{:?}", config.notify.webhook.as_ref().unwrap()), shown);
        assert_eq!(config.secrets(), [url]);
    }
    assert_refused(r#"{"notify": {"url": "hooks.slack.com/x"}}"#, "line 1: notify.url: must give a URL");
}

#[test]
fn harmless_doubts_are_warnings() {
    for (text, expected) in [
        (r#"{"comandTimeout": 5}"#, "line 1: comandTimeout: unknown key, ignored; did you mean \"commandTimeout\"?"),
        (r#"{"auditViewer": {"prot": 1}}"#, "auditViewer.prot: unknown key, ignored; did you mean \"port\"?"),
        (r#"{"colour": 1, "_comment": 1, "_comment": 2, "_deniedTargets": []}"#, "colour: unknown key, ignored"),
        ("{\"port\": 1,\n\"port\": 2}", "line 2: port: is also set on line 1; the later one is used"),
        (r#"{"timeZone": "Mars/Olympus"}"#, "times are shown in UTC"),
        (r#"{"host": "https://jump.example"}"#, "host: should be a bare host name"),
        (r#"{"assetGroups": {"Web": {}, "web": {}}}"#, "assetGroups.web: differs from an earlier group only in case"),
        (r#"{"allowedTargets": [" "]}"#, "so no target is allowed"),
        (r#"{"allowedTargets": ["a, b"]}"#, "allowedTargets[0]: is one entry"),
        (r#"{"riskJudge": {"enabled": true, "endpoint": "http://127.0.0.1:9"}}"#, "the judge stays off"),
    ] {
        let warnings = load(text).warnings;
        assert!(matches!(&warnings[..], [warning] if warning.contains(expected)), "{warnings:?}");
    }
    assert_eq!(load(r#"{"port": 1, "port": 2}"#).port, 2);
    assert!(load(r#"{"allowedTargets": [" "]}"#).scope.check_asset("web", "10.0.0.1").is_err());
}

#[test]
fn extreme_times_are_brought_into_range() {
    let config = load(r#"{"commandTimeout": 9000, "assetCacheTtlSeconds": 0, "idleTimeout": 1e300, "maxSessions": 3}"#);
    assert_eq!((config.command_timeout, config.asset_cache_ttl), (seconds(600), seconds(10)));
    assert_eq!((config.idle_timeout, config.batch_concurrency), (seconds(365 * 86400), 3));
}

#[test]
fn a_named_file_must_exist() {
    let mut home = Home::new(&[("JUMPSERVER_MCP_CONFIG", "~/named.json")]);
    assert!(matches!(home.load(), Err(ConfigError::Missing { named_by: "JUMPSERVER_MCP_CONFIG", .. })));
    home.write("flag.json", "{}");
    home.flags.config = Some(home.path("flag.json"));
    assert_eq!(home.load().unwrap().file, Some(home.path("flag.json")));
    home.flags.config = Some(home.path(""));
    assert!(matches!(home.load(), Err(ConfigError::Unreadable { .. })));
}

#[test]
fn the_judge_key_comes_from_its_file_when_the_variable_is_unset() {
    let home = Home::new(&[]);
    home.write(".workbuddy/typesafe/api_key", "\u{feff}k3y\r\n");
    let config = home.load_file(r#"{"riskJudge": {"enabled": true, "endpoint": "http://127.0.0.1:9"}}"#).unwrap();
    assert_eq!(config.secrets(), ["k3y"]);
}

#[test]
fn an_install_is_mentioned_until_it_is_imported() {
    let home = Home::new(&[]);
    home.write(".workbuddy/jumpserver-mcp/profiles.json", "{}");
    assert!(home.load().unwrap().warnings[0].contains("never imported"));
    home.write(&format!("state/castellan/{IMPORT_MARKER}"), "{}");
    assert_eq!(home.load().unwrap().warnings, [""; 0]);
}

#[test]
fn without_a_home_data_goes_to_the_working_directory() {
    let config = Config::load(&Flags::default(), &|_| None).unwrap();
    assert_eq!(config.data_dir, std::env::current_dir().unwrap().join(".castellan"));
    assert!(config.warnings[0].contains("HOME is not set"));
}

#[test]
#[ignore = "needs CASTELLAN_REFERENCE_DIR"]
fn the_reference_sample_loads() {
    let directory = std::env::var_os("CASTELLAN_REFERENCE_DIR").unwrap();
    let sample = fs::read(Path::new(&directory).join("jumpserver-samples/config.json")).unwrap();
    let config = Home::new(&[]).load_file(sample).unwrap();
    assert_eq!(config.warnings, [""; 0]);
    assert_eq!((config.command_timeout.as_millis(), config.runbooks.len()), (45_500, 2));
}
