//! Where commands run: a host, an account and a directory.

use castellan_policy::Target;
use castellan_policy::gate::Host;
use castellan_terminal::koko::Account;
use castellan_transport::api::TokenRequest;

/// A host as a caller names it.
#[derive(Debug, Clone, PartialEq)]
pub struct Destination {
    pub target: String,
    pub account_index: Option<u32>,
}

/// Where a command of a kept shell is to run.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Visit {
    pub target: String,
    /// A bastion account, by its name or user name.
    pub account: Option<String>,
    /// A [plain name](castellan_terminal::shell::is_user_name).
    pub run_as: Option<String>,
    /// For this command alone. Without one, the shell's own.
    pub cwd: Option<String>,
}

/// A host as its shell has confirmed it.
#[derive(Debug, Clone, PartialEq)]
pub struct Place {
    /// As the caller wrote it.
    pub target: String,
    pub host: Host,
    pub cwd: String,
    /// The other user that was asked for.
    pub run_as: Option<String>,
    /// The row that was chosen, if the asset has several accounts.
    pub(crate) account: Option<Account>,
    /// What gives a connection token for it, if it was entered by one.
    pub(crate) token_request: Option<Box<TokenRequest>>,
}

impl Place {
    pub(crate) fn new(target: &str, host: Host, cwd: String, account: Option<Account>) -> Self {
        Self { target: target.to_owned(), host, cwd, run_as: None, account, token_request: None }
    }

    pub fn was_entered_by_token(&self) -> bool {
        self.token_request.is_some()
    }

    pub fn is_direct(&self) -> bool {
        Target::parse(&self.target).is_direct()
    }

    /// As when a host has two aliases, or is reached both over SSH and through the bastion. Machines behind different
    /// ports or jump hosts can share an address and a hostname.
    pub fn is_same_machine(&self, other: &Self) -> bool {
        let (a, b) = (&self.host, &other.host);
        let is_same_way = a.way == b.way || self.is_direct() != other.is_direct();
        a == b || (!a.address.is_empty() && (&a.address, &a.hostname) == (&b.address, &b.hostname) && is_same_way)
    }

    /// The bastion's name for the account, if the asset has several.
    pub fn account_name(&self) -> Option<&str> {
        self.account.as_ref().map(|account| account.name.as_str())
    }

    /// Whether `target` is the one that was entered, in any spelling.
    pub(crate) fn was_entered_as(&self, target: &str) -> bool {
        Target::parse(&self.target) == Target::parse(target)
    }

    /// Whether `target` names this host. An SSH host's address, as a target, would mean an asset.
    pub(crate) fn answers_to(&self, target: &str) -> bool {
        let target = Target::parse(target);
        target == Target::parse(&self.target)
            || target == Target::parse(&self.host.name)
            || (!self.is_direct() && target == Target::Bastion(&self.host.address))
    }
}

#[derive(Debug, Clone)]
pub(crate) enum AccountChoice {
    /// If there are several, the caller is asked.
    None,
    Index(u32),
    Named(String),
    /// The account of an earlier shell, whatever its number is now.
    Same(Account),
}

impl From<Option<u32>> for AccountChoice {
    fn from(index: Option<u32>) -> Self {
        index.map_or(Self::None, Self::Index)
    }
}

impl AccountChoice {
    pub fn pick<'a>(&self, accounts: &'a [Account]) -> Option<&'a Account> {
        let mut fitting = accounts.iter().filter(|account| match self {
            Self::None => false,
            Self::Index(index) => account.index == *index,
            Self::Named(name) => account.name == *name || account.username == *name,
            Self::Same(same) => (&account.name, &account.username) == (&same.name, &same.username),
        });
        fitting.next().filter(|_| fitting.next().is_none())
    }

    /// False only if this asks for another row than `chosen`.
    pub fn allows(&self, chosen: Option<&Account>) -> bool {
        match (self, chosen) {
            (Self::Index(index), Some(chosen)) => *index == chosen.index,
            _ => true,
        }
    }
}

/// Which of its kept shells a conversation uses for a visit.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct KeptFor {
    target: String,
    account: Option<String>,
    run_as: Option<String>,
}

impl KeptFor {
    pub fn of(visit: &Visit) -> Self {
        let target = Target::parse(&visit.target).to_string();
        Self { target, account: visit.account.clone(), run_as: visit.run_as.clone() }
    }

    pub fn name(&self) -> String {
        let account = self.account.as_ref().map(|account| format!("{account}@")).unwrap_or_default();
        let user = self.run_as.as_ref().map(|user| format!(" as {user}")).unwrap_or_default();
        format!("{account}{}{user}", self.target)
    }
}
