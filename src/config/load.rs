//! Finds the file and turns the layered values into a [`Config`].

use std::collections::HashSet;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use castellan_facts::runbook::Runbook;
use castellan_policy::Classifier;
use castellan_policy::scope::{Scope, ScopeError, likely_mistake};
use jiff::tz::TimeZone;
use serde::Deserialize;
use serde_json::Value;
use sha2::{Digest, Sha256};

use super::check::{self, join, printable};
use super::directories::{Directories, Platform};
use super::loader::{Loader, non_blank};
use super::schema::Key;
use super::settings::Settings;
use super::{
    AssetGroup, Config, ConfigError, Env, Flags, IMPORT_MARKER, Keys, Origin, PASSWORD_VARIABLE, PREDECESSOR_FOLDER,
    Source, Toolset, document, policies,
};

pub(super) const FILE_VARIABLE: &str = "JUMPSERVER_MCP_CONFIG";
pub(super) const SESSION_VARIABLE: &str = "JUMPSERVER_MCP_SESSION";
/// Under the working directory, for a process that was given no home.
const HOMELESS_DATA_DIR: &str = ".castellan";

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct FileDigest([u8; 32]);

/// The file may hold a password, which its digest would let somebody guess.
impl std::fmt::Debug for FileDigest {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("FileDigest")
    }
}

impl FileDigest {
    pub fn of(text: &str) -> Self {
        Self(Sha256::digest(text).into())
    }
}

impl Config {
    /// The text that `file` has now, or `None` if there is no such file.
    pub(crate) fn read_file(file: &Path) -> Result<Option<String>, ConfigError> {
        read(file, None)
    }

    /// Reads the configuration. Creates nothing.
    pub fn load(flags: &Flags, env: Env<'_>) -> Result<Self, ConfigError> {
        let (file, named_by) = locate(flags, env)?;
        let text = file.as_deref().map(|file| read(file, named_by)).transpose()?.flatten();
        let mut config = build(flags, env, file.as_deref().zip(text.as_deref()))?;
        config.warnings.extend(unimported_install(env, &config.data_dir));
        Ok(config)
    }

    /// Like [`Config::load`], from flags, variables and defaults alone.
    pub fn load_without_file(flags: &Flags, env: Env<'_>) -> Result<Self, ConfigError> {
        build(flags, env, None)
    }

    /// What [`Config::load`] would give if `file` held `text`.
    pub(crate) fn load_text(file: &Path, text: &str, flags: &Flags, env: Env<'_>) -> Result<Self, ConfigError> {
        build(flags, env, Some((file, text)))
    }

    /// The file that [`Config::load`] would read, whether or not it exists.
    pub(crate) fn locate(flags: &Flags, env: Env<'_>) -> Result<Option<PathBuf>, ConfigError> {
        Ok(locate(flags, env)?.0)
    }
}

/// The file, and what named it if it is not the default.
fn locate(flags: &Flags, env: Env<'_>) -> Result<(Option<PathBuf>, Option<&'static str>), ConfigError> {
    let directories = &Directories::new(env, Platform::CURRENT);
    let (path, name, origin) = match (&flags.config, non_blank(env, FILE_VARIABLE)) {
        (Some(path), _) => (path.clone(), "--config", Origin::Flag("--config")),
        (None, Some(path)) => (path.into(), FILE_VARIABLE, Origin::Variable(FILE_VARIABLE)),
        (None, None) => return Ok((default_file(directories), None)),
    };
    Ok((Some(directories.resolve(&path).map_err(|problem| origin.error("file", problem))?), Some(name)))
}

fn default_file(directories: &Directories) -> Option<PathBuf> {
    Some(directories.config.as_ref()?.join("config.json"))
}

/// Only a file that nobody named may be absent.
fn read(path: &Path, named_by: Option<&'static str>) -> Result<Option<String>, ConfigError> {
    match document::read(path) {
        // A dangling link stands for a file that someone meant to be read.
        Err(ConfigError::Unreadable { file, cause })
            if matches!(cause.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) && !path.is_symlink() =>
        {
            named_by.map_or(Ok(None), |named_by| Err(ConfigError::Missing { file, named_by }))
        }
        read => read.map(Some),
    }
}

fn unimported_install(env: Env<'_>, data_dir: &Path) -> Option<String> {
    let install = Directories::new(env, Platform::CURRENT).home?.join(PREDECESSOR_FOLDER);
    (install.is_dir() && !data_dir.join(IMPORT_MARKER).exists()).then(|| {
        format!(
            "{} shows a jumpserver-mcp install that was never imported, so its accounts, host keys and target \
             restrictions may not be in force; run `castellan import DIR` with the folder that it is installed in",
            install.display()
        )
    })
}

/// `found` is the file's path and text.
fn build(flags: &Flags, env: Env<'_>, found: Option<(&Path, &str)>) -> Result<Config, ConfigError> {
    let directories = &Directories::new(env, Platform::CURRENT);
    let settings = Settings::default();
    let mut loader =
        Loader { env, flags, directories, settings, warnings: vec![], secrets: vec![], secret_variables: vec![] };
    let written = found.map_or(Ok(Value::Null), |(file, text)| check::file(&mut loader, file, text))?;
    let mut keys: Keys = serde_path_to_error::deserialize(loader.layer("", Key::root(), &written)?)
        .map_err(|error| loader.error(&error.path().to_string(), error.inner()))?;
    if keys.require_audit && !keys.enable_audit {
        return Err(loader.error("requireAudit", "cannot be true while enableAudit is false"));
    }
    let api = keys.api.resolve(&mut loader, keys.keychain)?;
    if let (None, Some(host)) = (&keys.host, api.url.as_ref().and_then(|url| url.host_str())) {
        loader.settings.record("host", host, loader.settings.origin("api.url"));
        keys.host = Some(host.to_owned());
    }
    check_host(&mut loader, keys.host.as_deref().unwrap_or_default())?;
    keys.routes.check(&loader)?;
    keys.risk_judge.complete(&mut loader)?;
    keys.http.complete(&mut loader)?;
    keys.files.complete(&mut loader)?;
    let data_dir = data_dir(&mut loader, flags.data_dir.as_ref().or(keys.data_dir.as_ref()))?;
    let in_data_dir = |given: &Option<PathBuf>, name| given.clone().unwrap_or_else(|| data_dir.join(name));
    let batch_concurrency = keys.batch_concurrency.unwrap_or(keys.max_sessions);
    loader.show("batchConcurrency", batch_concurrency);
    let time_zone = time_zone(&mut loader, &keys.time_zone);
    let toolsets = keys.toolsets.as_deref().map_or(Ok(vec![Toolset::Jumpserver]), Toolset::named);
    let file = found.map(|(file, _)| file.to_owned());
    let hint = file.clone().or_else(|| default_file(directories));
    let mut config = Config {
        file,
        file_digest: found.map(|(_, text)| FileDigest::of(text)),
        file_hint: hint.unwrap_or_else(|| "~/.config/castellan/config.json".into()),
        audit_path: loader.path("auditPath", &in_data_dir(&keys.audit_path, "audit.jsonl"))?,
        known_hosts_path: loader.path("knownHostsPath", &in_data_dir(&keys.known_hosts_path, "known_hosts.json"))?,
        baselines_dir: data_dir.join("baselines"),
        data_dir,
        isolated_in: None,
        password_label: choose_password(&mut loader, &mut keys),
        modes: policies::modes(&loader, &keys)?,
        scope: scope(&mut loader, &keys.allowed_targets, &keys.denied_targets)?,
        classifier: Classifier::new(&keys.command_rules)
            .map_err(|error| loader.error(&format!("commandRules[{}]", error.index), error.problem))?,
        time_zone_name: time_zone.iana_name().unwrap_or("local").to_owned(),
        time_zone,
        batch_concurrency,
        asset_groups: asset_groups(&mut loader, &keys),
        runbooks: keys.runbooks.iter().map(|entry| runbook(&loader, entry)).collect::<Result<_, _>>()?,
        session_id: non_blank(env, SESSION_VARIABLE),
        toolsets: toolsets.map_err(|problem| loader.error("toolsets", problem))?,
        credentials: keys.credentials.resolve(&mut loader)?,
        api,
        other_user: keys.other_user.resolve(&mut loader)?,
        notify: keys.notify.resolve(&mut loader)?,
        otel: keys.otel.resolve(&mut loader)?,
        ssh: keys.ssh.resolve(&mut loader)?,
        diag: keys.diag.resolve(&mut loader)?,
        agents: keys.agents.resolve(&mut loader)?,
        keys,
        settings: loader.settings,
        secrets: loader.secrets,
        secret_variables: loader.secret_variables,
        warnings: loader.warnings,
    };
    withhold_secrets_of_another_login(&mut config, env, &written);
    Ok(config)
}

/// The file's secrets are for the file's login, so they are given up when a variable names another.
fn withhold_secrets_of_another_login(config: &mut Config, env: Env<'_>, file: &Value) {
    // A pinned key shows that another address, such as a tunnel's, leads to the same bastion.
    let is_pinned = config.host_fingerprint.is_some();
    let hosts = file["host"].as_str().zip(config.host.as_deref());
    let differences = [
        ("host", !is_pinned && hosts.is_some_and(|(written, used)| !written.eq_ignore_ascii_case(used))),
        ("port", !is_pinned && file["port"].as_u64().is_some_and(|port| port != u64::from(config.port))),
        ("username", file["username"].as_str().is_some_and(|name| Some(name) != config.username.as_deref())),
    ];
    let Some((key, _)) = differences.into_iter().find(|(_, differs)| *differs) else { return };
    if config.source("api.url") == Source::Config && key != "username" && config.api.withhold() {
        config.warnings.push(format!(
            "the environment names another `{key}` than the file, so the file's `api.url` is not used; \
             set JUMPSERVER_API_URL, or take `{key}` out of the file"
        ));
    }
    let had_password = env(PASSWORD_VARIABLE).is_none_or(|password| password.is_empty()) && config.withhold_password();
    if config.withhold_key_and_codes() || had_password {
        config.warnings.push(format!(
            "the environment names another `{key}` than the file, so the file's password, key and `mfa` are not used; \
             set {PASSWORD_VARIABLE}, or take `{key}` out of the file"
        ));
    }
}

fn data_dir(loader: &mut Loader<'_>, given: Option<&PathBuf>) -> Result<PathBuf, ConfigError> {
    let Some(path) = given.or(loader.directories.state.as_ref()) else {
        loader
            .warn("dataDir", format!("HOME is not set, so data goes to {HOMELESS_DATA_DIR} in the working directory"));
        return loader.path("dataDir", Path::new(HOMELESS_DATA_DIR));
    };
    loader.path("dataDir", path)
}

fn check_host(loader: &mut Loader<'_>, host: &str) -> Result<(), ConfigError> {
    // Refused rather than warned about, because a host is shown everywhere and this one may hold a password.
    if host.contains('@') {
        return Err(loader.error("host", "must not hold a user or password; set `username` instead"));
    }
    if !is_bare_host(host) {
        loader.warn("host", "should be a bare host name or address, without scheme or port");
    }
    Ok(())
}

/// Puts the password that wins into `keys`, and gives its label. The others are masked all the same.
fn choose_password(loader: &mut Loader<'_>, keys: &mut Keys) -> Option<String> {
    loader.secrets.extend(keys.password.clone());
    let name = &keys.password_env;
    let named = if loader.is_variable_name("passwordEnv", name) { loader.password(name) } else { None };
    let (password, label) = match (loader.password(PASSWORD_VARIABLE), named) {
        (Some(password), _) => (password, PASSWORD_VARIABLE.to_owned()),
        (None, Some(password)) => (password, name.clone()),
        (None, None) => return keys.password.is_some().then(|| "password".to_owned()),
    };
    keys.password = Some(password);
    loader.settings.record("password", "(set)", Origin::Variable(PASSWORD_VARIABLE));
    Some(label)
}

fn time_zone(loader: &mut Loader<'_>, name: &str) -> TimeZone {
    if name.eq_ignore_ascii_case("local") {
        return super::local_zone::find();
    }
    TimeZone::get(name).unwrap_or_else(|_| {
        loader.warn("timeZone", format!("unknown zone \"{}\"; times are shown in UTC", printable(name)));
        TimeZone::UTC
    })
}

fn scope(loader: &mut Loader<'_>, allowed: &[String], denied: &[String]) -> Result<Scope, ConfigError> {
    if !allowed.is_empty() && allowed.iter().all(String::is_empty) {
        loader.warn("allowedTargets", "holds only blank entries, so no target is allowed");
    }
    let first_mistake = |entries: &[String]| {
        entries.iter().enumerate().find_map(|(index, entry)| Some((index, likely_mistake(entry)?)))
    };
    if let Some((index, mistake)) = first_mistake(denied) {
        return Err(loader.error(&format!("deniedTargets[{index}]"), format!("would deny nothing: it {mistake}")));
    }
    if let Some((index, mistake)) = first_mistake(allowed) {
        loader.warn(&format!("allowedTargets[{index}]"), mistake);
    }
    Scope::new(allowed, denied)
        .map_err(|ScopeError { list, error }| loader.error(&format!("{list}[{}]", error.index), error))
}

fn asset_groups(loader: &mut Loader<'_>, keys: &Keys) -> Vec<AssetGroup> {
    let mut names = HashSet::new();
    if let Some((name, _)) = keys.asset_groups.iter().find(|(name, _)| !names.insert(name.to_lowercase())) {
        loader.warn(&join("assetGroups", name), "differs from an earlier group only in case, which names ignore");
    }
    // As a filter, a blank keyword would match every asset.
    let named = |(name, mut group): (String, AssetGroup)| {
        group.keywords.retain(|keyword| !keyword.is_empty());
        AssetGroup { name, ..group }
    };
    keys.asset_groups.iter().cloned().map(named).collect()
}

fn runbook(loader: &Loader<'_>, (name, entry): (&String, &Value)) -> Result<(String, Runbook), ConfigError> {
    let runbook = Runbook::deserialize(entry).map_err(|problem| loader.error(&join("runbooks", name), problem))?;
    Ok((name.clone(), runbook))
}

/// One colon is a port; an IPv6 address has more.
pub fn is_bare_host(host: &str) -> bool {
    !host.contains(['/', ' ']) && host.matches(':').count() != 1
}
