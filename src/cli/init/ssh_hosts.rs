//! Which hosts of the user's SSH configuration the agent may reach.

use std::sync::Arc;

use castellan_policy::consent::visible;
use castellan_transport::openssh::{ListedHost, OpenSsh, Problem, SshSettings};

use super::Asked;
use super::answers::{self, Next};
use crate::cli::config_file::ConfigFile;
use crate::cli::{doctor, note};
use crate::config::{Config, Source};
use crate::machine;

const MAX_SHOWN: usize = 40;
/// Each host that is down costs `connectTimeout`.
const MAX_CHECKED: usize = 3;

/// The hosts that `patterns` would enable.
pub async fn listed(config: &Config, patterns: &[String]) -> Result<Arc<[ListedHost]>, Problem> {
    let settings =
        SshSettings { hosts: patterns.to_vec(), environment: machine::environment(config), ..config.ssh.clone() };
    OpenSsh::new(settings, config.connect_timeout).list().await
}

pub async fn set_up(file: &mut ConfigFile, so_far: &Config, checks: bool) -> Asked<()> {
    if let Some(path) = so_far.ssh.config_file.as_ref().filter(|_| so_far.source("ssh.configFile") == Source::Flag) {
        file.set(&["ssh", "configFile"], path.to_string_lossy())?;
    }
    let mut patterns = so_far.ssh.hosts.clone();
    loop {
        let all = listed(so_far, &["*".to_owned()]).await?;
        show(&all);
        let chosen;
        (*file, patterns, chosen) =
            answers::ask("Hosts", &patterns.join(" "), async |answer| with_hosts(file.clone(), &all, answer).await)
                .await?;
        if !checks {
            return Ok(());
        }
        let targets = Vec::from_iter(chosen.iter().take(MAX_CHECKED).map(|host| format!("ssh:{}", host.alias)));
        note(format_args!("\nThat enables {} host(s). Opening a shell on {}:", chosen.len(), targets.join(", ")));
        if doctor::try_draft(file.load()?, &targets).await?.has_passed()
            || answers::after_failed_check().await? == Next::KeepAnswers
        {
            return Ok(());
        }
    }
}

fn show(hosts: &[ListedHost]) {
    if hosts.is_empty() {
        note("\nYour SSH configuration names no hosts. Which may the agent reach? Give the names that you give `ssh`.");
        return;
    }
    note("\nYour SSH configuration has these hosts:");
    let shown = &hosts[..hosts.len().min(MAX_SHOWN)];
    let width = shown.iter().map(|host| host.alias.len()).max().unwrap_or(0);
    for (ListedHost { alias, host_name }, number) in shown.iter().zip(1..) {
        note(format!("  {number:2}. {alias:width$}  {}", visible(host_name.as_deref().unwrap_or_default())).trim_end());
    }
    if hosts.len() > MAX_SHOWN {
        note(format_args!("  and {} more", hosts.len() - MAX_SHOWN));
    }
    note("Which may the agent reach? Give numbers, names or patterns, such as 1 3, or web-* !web-9, or * for all.");
}

/// The file with the answer in it, the answer as patterns, and the hosts that they enable.
async fn with_hosts(
    mut file: ConfigFile,
    all: &[ListedHost],
    answer: &str,
) -> Result<(ConfigFile, Vec<String>, Arc<[ListedHost]>), String> {
    let patterns = answers::words(answer).map(|word| pattern(word, all)).collect::<Result<Vec<_>, _>>()?;
    file.set(&["ssh", "hosts"], patterns.clone())?;
    let config = file.load().map_err(|_| "give each host without user or port, and with only * and ? as wildcards")?;
    let chosen = listed(&config, &patterns).await.map_err(|problem| problem.to_string())?;
    if chosen.is_empty() {
        return Err("that leaves no host".to_owned());
    }
    Ok((file, patterns, chosen))
}

/// A number stands for the host of that row, unless a host has it as its name.
fn pattern(word: &str, all: &[ListedHost]) -> Result<String, String> {
    let (sign, name) = word.strip_prefix('!').map_or(("", word), |name| ("!", name));
    let name = name.strip_prefix("ssh:").unwrap_or(name);
    let is_listed = all.iter().any(|host| host.alias == name);
    match name.parse::<usize>() {
        Ok(number) if !is_listed => {
            let row = number.checked_sub(1).and_then(|index| all.get(index)).ok_or("no row has that number")?;
            Ok(format!("{sign}{}", row.alias))
        }
        // A misspelt exclusion would leave its host enabled.
        _ if !sign.is_empty() && !is_listed && !name.contains(['*', '?']) => {
            Err("a host that you exclude is not in the list".to_owned())
        }
        _ => Ok(format!("{sign}{name}")),
    }
}
