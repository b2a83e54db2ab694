//! From an alias to its route: whether it is a target at all, then what `ssh -G` makes of it and of its jump hosts.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use castellan_system::blocking::{self, Cancelled};
use castellan_system::clock::{self, Moment};
use castellan_system::descriptors;
use futures::FutureExt;
use futures::future::BoxFuture;
use tokio::sync::OnceCell;
use tokio::time::timeout;

use super::OpenSsh;
use super::catalogue::{Catalogue, Source};
use super::error::{Problem, SshError};
use super::options::{Hop, Options};
use super::patterns::{fits, selects};
use super::platform;
use super::route::{Route, Way};
use super::text_file::quotable;
use crate::lock;

const MAX_ALIAS_BYTES: usize = 253;
const MAX_JUMPS: usize = 8;
/// Edits to the files are noticed at once. This limit is for answers that depend on `Match exec` or DNS.
const ANSWER_KEPT: Duration = Duration::from_secs(60);
const DEFAULT_PORT: u16 = 22;

/// What `ssh -G` has printed since the files last changed.
#[derive(Default)]
pub(super) struct Answers {
    digest: [u8; 32],
    since: Moment,
    by_hop: HashMap<Hop, Arc<OnceCell<Arc<Options>>>>,
}

/// The last catalogue, and when its comparison with the files began.
pub(super) struct Checked {
    catalogue: Arc<Catalogue>,
    began: Instant,
}

impl OpenSsh {
    /// Reads and runs nothing for an alias that is not enabled.
    pub async fn resolve(&self, alias: &str) -> Result<Arc<Route>, SshError> {
        check_enabled(&self.settings.hosts, alias).map_err(|problem| problem.at(alias))?;
        let catalogue = self.catalogue().await.map_err(|problem| problem.at(alias))?;
        if !catalogue.declares(alias) && !self.settings.hosts.iter().any(|named| named == alias) {
            return Err(Problem::Undeclared.at(alias));
        }
        let hop = Hop { name: alias.to_owned(), user: None, port: None };
        self.route(&catalogue, hop, None, Vec::new()).await
    }

    /// As in `ssh`, only the first hop of a ProxyJump line uses its own proxy settings. Each other goes `through` the
    /// one before.
    fn route<'a>(
        &'a self,
        catalogue: &'a Catalogue,
        hop: Hop,
        through: Option<Arc<Route>>,
        mut waiting: Vec<Hop>,
    ) -> BoxFuture<'a, Result<Arc<Route>, SshError>> {
        async move {
            let here = |problem: Problem| problem.at(&hop.name);
            if through.is_none() && waiting.contains(&hop) {
                let circle: Vec<&str> = waiting.iter().chain([&hop]).map(|hop| hop.name.as_str()).collect();
                return Err(here(Problem::Config(format!("ProxyJump goes in a circle: {}", circle.join(" via ")))));
            }
            let too_long = || here(Problem::Config(format!("ProxyJump leads through more than {MAX_JUMPS} hosts")));
            if waiting.len() > MAX_JUMPS {
                return Err(too_long());
            }
            let options = self.options(catalogue, &hop).await.map_err(here)?;
            if waiting.is_empty() && options.text("remotecommand").is_some() {
                let reason = "it has a RemoteCommand, so its login shell may not be what the alias stands for; \
                              use an alias with `RemoteCommand none`";
                return Err(here(Problem::Config(reason.into())));
            }
            let (mut route, jumps) = Route::new(&hop.name, &options, catalogue, self.local().await).map_err(here)?;
            route.is_other_login = self.is_other_login(catalogue, &hop).await.map_err(here)?;
            let mut last = through;
            if let Some(jumps) = jumps.filter(|_| last.is_none()) {
                waiting.push(hop.clone());
                for jump in jumps.split(',') {
                    last = Some(self.route(catalogue, jump.parse().map_err(here)?, last, waiting.clone()).await?);
                }
            }
            if let Some(jump) = last {
                if jump.path().count() > MAX_JUMPS {
                    return Err(too_long());
                }
                route.way = Way::Jump(jump);
            }
            Ok(Arc::new(route))
        }
        .boxed()
    }

    /// Whether a ProxyJump line overrides a user or port that the alias sets. Overriding a default does not count.
    async fn is_other_login(&self, catalogue: &Catalogue, hop: &Hop) -> Result<bool, Problem> {
        if hop.user.is_none() && hop.port.is_none() {
            return Ok(false);
        }
        let own = self.options(catalogue, &Hop { name: hop.name.clone(), user: None, port: None }).await?;
        let (user, port): (String, u16) = (own.required("user")?, own.required("port")?);
        let local_user = &self.local().await.user;
        let is_other_user = hop.user.as_ref().is_some_and(|given| *given != user && user != *local_user);
        let is_other_port = hop.port.is_some_and(|given| given != port && port != DEFAULT_PORT);
        Ok(catalogue.declares(&hop.name) && (is_other_user || is_other_port))
    }

    /// The file for `ssh -F`. Without it `ssh` reads the account's file and the system's.
    async fn named_file(&self) -> Option<PathBuf> {
        let local = self.local().await;
        let is_other_home = local.account_home.as_ref() != Some(&local.home);
        self.settings.config_file.clone().or_else(|| is_other_home.then(|| local.home.join(".ssh").join("config")))
    }

    /// The files are read on every call, and parsed again only if they differ. Callers that wait together share one read.
    pub(super) async fn catalogue(&self) -> Result<Arc<Catalogue>, Problem> {
        let asked = Instant::now();
        let mut checked = self.catalogue.lock().await;
        if let Some(checked) = checked.as_ref().filter(|checked| checked.began > asked) {
            return Ok(Arc::clone(&checked.catalogue));
        }
        let home = self.local().await.home.clone();
        let (base, system) = (home.join(".ssh"), platform::system_folder(self.local().await));
        let sources = match self.named_file().await {
            Some(file) => vec![Source { file, base, required: self.settings.config_file.is_some() }],
            None => vec![
                Source { file: base.join("config"), base, required: false },
                Source { file: system.join("ssh_config"), base: system, required: false },
            ],
        };
        let began = Instant::now();
        let last = checked.as_ref().map(|checked| Arc::clone(&checked.catalogue));
        let read = move |_: &Cancelled| match last.filter(|last| last.is_current()) {
            Some(last) => Ok(last),
            None => Catalogue::read(&sources, &home).map(Arc::new),
        };
        let catalogue = blocking::run(read).await?;
        *checked = Some(Checked { catalogue: Arc::clone(&catalogue), began });
        Ok(catalogue)
    }

    /// Callers that want the same hop at once share one process.
    pub(super) async fn options(&self, catalogue: &Catalogue, hop: &Hop) -> Result<Arc<Options>, Problem> {
        let answer = {
            let mut answers = lock(&self.answers);
            let digest = catalogue.digest();
            if answers.digest != digest || clock::since(answers.since) > ANSWER_KEPT {
                *answers = Answers { digest, since: clock::now(), by_hop: HashMap::new() };
            }
            Arc::clone(answers.by_hop.entry(hop.clone()).or_default())
        };
        answer.get_or_try_init(|| self.ask_ssh(hop)).await.cloned()
    }

    async fn ask_ssh(&self, hop: &Hop) -> Result<Arc<Options>, Problem> {
        let _turn = self.running.acquire().await;
        let mut ssh = self.local().await.command(platform::program("ssh"));
        ssh.args(["-G", "-T"]).stdin(std::process::Stdio::null());
        if let Some(file) = self.named_file().await {
            let owned = file.clone();
            let absent = self.settings.config_file.is_none() && !blocking::run(move |_| owned.exists()).await;
            ssh.arg("-F").arg(if absent { "/dev/null".as_ref() } else { file.as_os_str() });
        }
        ssh.args(hop.user.iter().flat_map(|user| ["-l", user]));
        ssh.args(hop.port.iter().flat_map(|port| ["-p".to_owned(), port.to_string()]));
        let output = async { descriptors::spawn(ssh.arg("--").arg(&hop.name))?.wait_with_output().await };
        let output = timeout(self.connect_timeout, output)
            .await
            .map_err(|_| Problem::Config("`ssh -G` did not finish; check the `Match exec` commands".into()))?
            .map_err(|error| Problem::NoSshProgram(error.to_string()).or_shortage(&error))?;
        if !output.status.success() {
            let words = quotable(&String::from_utf8_lossy(&output.stderr));
            return Err(Problem::Config(format!("`ssh -G` rejects the SSH configuration: {words}")));
        }
        Ok(Arc::new(Options::parse(&String::from_utf8_lossy(&output.stdout))))
    }
}

/// An alias comes from a model and ends up in `ssh`'s arguments and, through `%h`, in the user's shell commands.
pub(super) fn check_enabled(enabled: &[String], alias: &str) -> Result<(), Problem> {
    let is_plain = alias.len() <= MAX_ALIAS_BYTES
        && alias.starts_with(|c: char| c.is_alphanumeric() || c == '_')
        && alias.chars().all(|c| c.is_alphanumeric() || "._-+".contains(c));
    if !is_plain {
        return Err(Problem::NotAnAlias);
    }
    // DNS ignores case and a final dot, so neither may get round an exclusion.
    let folded = alias.trim_end_matches('.').to_lowercase();
    let mut exclusions = enabled.iter().filter_map(|pattern| pattern.strip_prefix('!'));
    if !selects(enabled, alias) || exclusions.any(|pattern| fits(&pattern.to_lowercase(), &folded)) {
        return Err(Problem::NotEnabled);
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_alias_is_only_ever_a_name() {
        let enabled = ["*".to_owned(), "!prod-?".to_owned()];
        for alias in ["web-1", "10.0.0.1", "_a+b", "数据库"] {
            assert_eq!(check_enabled(&enabled, alias), Ok(()), "{alias}");
        }
        let long = "a".repeat(254);
        for alias in ["", "-V", "me@a", "a:22", "ssh://a", "a b", "a;b", "$(a)", "%h", "a\n", "../a", "a,b", "*", &long]
        {
            assert_eq!(check_enabled(&enabled, alias), Err(Problem::NotAnAlias), "{alias}");
        }
        for alias in ["prod-1", "PROD-1", "prod-1."] {
            assert_eq!(check_enabled(&enabled, alias), Err(Problem::NotEnabled), "{alias}");
        }
        assert_eq!(check_enabled(&[], "web-1"), Err(Problem::NotEnabled));
    }
}
