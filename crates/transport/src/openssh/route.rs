//! Everything that decides a connection. Equal routes share one.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use super::algorithms::Algorithms;
use super::catalogue::Catalogue;
use super::error::Problem;
use super::local::Local;
use super::options::{Options, Tokens};
use super::patterns::selects;
use super::platform::DEFAULT_AGENT;
use crate::BastionLogin;
use crate::link::KEEPALIVE_MISSES;

#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Route {
    /// The alias, or the hop as ProxyJump names it.
    pub name: String,
    pub host: String,
    pub port: u16,
    pub user: String,
    /// A ProxyJump line has put another user or port in place of those that the alias has.
    pub(super) is_other_login: bool,
    pub(super) way: Way,
    pub(super) trust: Trust,
    pub(super) login: Login,
    pub(super) algorithms: Algorithms,
    pub(super) connect_timeout: Option<Duration>,
    pub(super) keepalive: Duration,
    pub(super) keepalive_misses: usize,
}

#[derive(Debug, PartialEq, Eq, Hash)]
pub(super) enum Way {
    Direct { ipv4: bool, ipv6: bool },
    Jump(Arc<Route>),
    Command(String),
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(super) struct Trust {
    /// HostKeyAlias, else the host name. A host certificate must list it.
    pub name: String,
    /// Part of the name in known_hosts, unless it is 22 or there is a HostKeyAlias.
    pub port: Option<u16>,
    /// A new key goes into the first.
    pub user_files: Vec<PathBuf>,
    pub global_files: Vec<PathBuf>,
    pub revocation_file: Option<PathBuf>,
    pub accept_new: bool,
    pub hash_new: bool,
    pub authority_algorithms: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(super) struct Login {
    /// In the order to try them.
    pub methods: Vec<Method>,
    pub identity_files: Vec<PathBuf>,
    pub certificate_files: Vec<PathBuf>,
    pub identities_only: bool,
    pub agent: Option<PathBuf>,
    /// False under BatchMode.
    pub may_ask: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Method {
    Key,
    Interactive,
    Password,
}

impl Route {
    /// Builds the route from the host's own options. Its ProxyJump line, if any, is returned for the caller to resolve.
    pub(super) fn new(
        name: &str,
        options: &Options,
        catalogue: &Catalogue,
        local: &Local,
    ) -> Result<(Self, Option<String>), Problem> {
        let (host, user): (String, String) = (options.required("hostname")?, options.required("user")?);
        let (port, key_alias) = (options.required("port")?, options.text("hostkeyalias"));
        let tokens = Tokens { name, host: &host, port, user: &user, key_alias, local };
        let family = options.text("addressfamily");
        let way = match options.text("proxycommand") {
            Some(_) if options.is_on("proxyusefdpass") => {
                return Err(Problem::Config("ProxyUseFdpass is not supported; use a ProxyCommand that relays".into()));
            }
            Some(command) => Way::Command(tokens.expand(command)?),
            None => Way::Direct { ipv4: family != Some("inet6"), ipv6: family != Some("inet") },
        };
        let seconds =
            |keyword| options.number::<u32>(keyword).filter(|n| *n > 0).map(|n| Duration::from_secs(n.into()));
        let route = Self {
            name: name.to_owned(),
            host: host.clone(),
            port,
            user: user.clone(),
            is_other_login: false,
            way,
            trust: Trust::new(options, &tokens)?,
            login: Login::new(options, &tokens)?,
            algorithms: Algorithms::new(name, options, catalogue),
            connect_timeout: seconds("connecttimeout"),
            keepalive: seconds("serveraliveinterval").unwrap_or(BastionLogin::DEFAULT_KEEPALIVE),
            keepalive_misses: options.number("serveralivecountmax").unwrap_or(KEEPALIVE_MISSES),
        };
        Ok((route, options.text("proxyjump").map(|hops| tokens.expand(hops)).transpose()?))
    }

    pub fn jump(&self) -> Option<&Arc<Self>> {
        match &self.way {
            Way::Jump(jump) => Some(jump),
            Way::Direct { .. } | Way::Command(_) => None,
        }
    }

    /// This host, then its jump hosts, nearest to it first.
    pub fn path(self: &Arc<Self>) -> impl Iterator<Item = &Arc<Self>> {
        std::iter::successors(Some(self), |route| route.jump())
    }

    /// All that decides which server is reached.
    pub fn way_there(self: &Arc<Self>) -> String {
        let hops = self.path().map(|hop| match &hop.way {
            Way::Command(command) => format!("{} by {command}", hop.address()),
            Way::Direct { .. } | Way::Jump(_) => hop.address(),
        });
        hops.collect::<Vec<_>>().join(" via ")
    }

    /// Tells logins apart, for a person and for `PendingQuestions`, which gives one answer to all who ask the same. One address
    /// can be two hosts behind two jump hosts.
    pub fn describe(&self) -> String {
        let own = format!("{} ({}@{})", self.name, self.user, self.address());
        match self.jump() {
            Some(jump) => format!("{own} via {}", jump.describe()),
            None => own,
        }
    }

    /// Whether an entry of `ssh.credentials` with these patterns is meant for this login.
    pub(super) fn takes_secrets_of(&self, patterns: &[String]) -> bool {
        if !self.is_other_login {
            return selects(patterns, &self.name);
        }
        let is_not_excluded = selects(patterns.iter().chain([&self.name]), &self.name);
        is_not_excluded && selects(patterns, &format!("{}@{}:{}", self.user, self.name, self.port))
    }

    pub fn address(&self) -> String {
        if self.host.contains(':') {
            format!("[{}]:{}", self.host, self.port)
        } else {
            format!("{}:{}", self.host, self.port)
        }
    }

    pub fn network_problem(&self, reason: impl ToString) -> Problem {
        Problem::Network { address: self.address(), reason: reason.to_string() }
    }

    pub(super) fn dropped(&self, reason: impl ToString) -> Problem {
        Problem::Dropped { address: self.address(), reason: reason.to_string() }
    }

    /// Whether its ProxyCommand runs `ssh`, and so logs in to a gateway once for each connection.
    pub(super) fn proxy_logs_in(&self) -> bool {
        let is_ssh = |word: &str| matches!(word.rsplit(['/', '\\']).next(), Some("ssh" | "ssh.exe"));
        matches!(&self.way, Way::Command(command) if command.split([' ', '\t', '\'', '"']).any(is_ssh))
    }
}

impl Trust {
    fn new(options: &Options, tokens: &Tokens<'_>) -> Result<Self, Problem> {
        let local = tokens.local;
        let files = |keyword| options.paths(keyword).iter().map(|path| local.path(path)).collect::<Vec<_>>();
        let defaults_in = |home: &PathBuf| [".ssh/known_hosts", ".ssh/known_hosts2"].map(|file| home.join(file));
        let mut user_files = files("userknownhostsfile");
        // `ssh` has put the account's home into the default, even where HOME names another.
        if local.account_home.as_ref().is_some_and(|home| user_files == defaults_in(home)) {
            user_files = defaults_in(&local.home).into();
        }
        let lenient = matches!(options.text("stricthostkeychecking"), Some("accept-new" | "false" | "no"));
        Ok(Self {
            name: tokens.key_alias.unwrap_or(tokens.host).to_lowercase(),
            port: Some(tokens.port).filter(|port| *port != 22 && tokens.key_alias.is_none()),
            user_files,
            global_files: files("globalknownhostsfile"),
            revocation_file: options.text("revokedhostkeys").map(|file| tokens.path(file)).transpose()?,
            // KnownHostsCommand is not run and might know a different key, so no new key is accepted where it is set.
            accept_new: lenient && options.text("knownhostscommand").is_none(),
            hash_new: options.is_on("hashknownhosts"),
            authority_algorithms: options.list("casignaturealgorithms").map(str::to_owned).collect(),
        })
    }
}

impl Login {
    fn new(options: &Options, tokens: &Tokens<'_>) -> Result<Self, Problem> {
        let paths = |keyword| options.all(keyword).map(|path| tokens.path(path)).collect::<Result<Vec<_>, _>>();
        let from_variable = |name| tokens.local.variable(name).filter(|path| !path.is_empty()).map(PathBuf::from);
        let agent = match options.literal("identityagent") {
            Some("none") => None,
            None | Some("SSH_AUTH_SOCK") => from_variable("SSH_AUTH_SOCK").or(DEFAULT_AGENT.map(PathBuf::from)),
            Some(path) => match path.strip_prefix('$').filter(|name| !name.starts_with('{')) {
                Some(name) => from_variable(name),
                None => Some(tokens.path(path)?),
            },
        };
        let method = |name| match name {
            "publickey" => options.is_on("pubkeyauthentication").then_some(Method::Key),
            "keyboard-interactive" => options.is_on("kbdinteractiveauthentication").then_some(Method::Interactive),
            "password" => options.is_on("passwordauthentication").then_some(Method::Password),
            _ => None,
        };
        let order = options.text("preferredauthentications").unwrap_or("publickey,keyboard-interactive,password");
        Ok(Self {
            methods: order.split(',').filter_map(method).collect(),
            identity_files: paths("identityfile")?,
            certificate_files: paths("certificatefile")?,
            identities_only: options.is_on("identitiesonly"),
            agent,
            may_ask: !options.is_on("batchmode"),
        })
    }
}
