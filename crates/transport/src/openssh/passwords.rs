//! Where a host's password comes from, and what keeps a wrong one from locking an account.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use castellan_system::clock::{self, Moment};
use secrecy::SecretString;

use super::SshCredential;
use super::route::Route;
use crate::lock;

/// How many hosts may reject a password that has worked nowhere yet. Their failures may all count against one directory
/// account.
const HOSTS_ALLOWED_TO_REJECT: usize = 2;
const REJECTION_KEPT: Duration = Duration::from_mins(30);

pub(super) struct Passwords {
    configured: Vec<Configured>,
    /// What people gave, for reconnecting. `None` once it has been rejected.
    given: Mutex<HashMap<Arc<Route>, Option<SecretString>>>,
}

struct Configured {
    hosts: Vec<String>,
    password: SecretString,
    /// Held by each try until the password has worked somewhere.
    turn: tokio::sync::Mutex<()>,
    record: Mutex<Record>,
}

#[derive(Default)]
struct Record {
    has_worked: bool,
    rejected_by: HashMap<Arc<Route>, Moment>,
}

pub(super) enum Source<'a> {
    Known(Try<'a>),
    /// A configured password that has failed.
    Withheld,
    Person {
        again: bool,
    },
}

/// One presentation of a password.
pub(super) struct Try<'a> {
    pub password: SecretString,
    route: Arc<Route>,
    passwords: &'a Passwords,
    configured: Option<&'a Configured>,
    _turn: Option<tokio::sync::MutexGuard<'a, ()>>,
}

impl Passwords {
    pub fn new(credentials: &[SshCredential]) -> Self {
        let configured = credentials.iter().filter_map(|credential| {
            let (hosts, password) = (credential.hosts.clone(), credential.password.clone()?);
            Some(Configured { hosts, password, turn: Default::default(), record: Mutex::default() })
        });
        Self { configured: configured.collect(), given: Mutex::default() }
    }

    pub async fn source(&self, route: &Arc<Route>) -> Source<'_> {
        let Some(configured) = self.configured.iter().find(|configured| route.takes_secrets_of(&configured.hosts))
        else {
            let given = lock(&self.given).get(route).cloned();
            return match given {
                Some(Some(password)) => Source::Known(self.given(route, password)),
                earlier => Source::Person { again: earlier.is_some() },
            };
        };
        let turn = configured.turn.lock().await;
        let mut record = lock(&configured.record);
        record.rejected_by.retain(|_, at| clock::since(*at) < REJECTION_KEPT);
        let is_suspect = !record.has_worked && record.rejected_by.len() >= HOSTS_ALLOWED_TO_REJECT;
        if is_suspect || record.rejected_by.contains_key(route) {
            return Source::Withheld;
        }
        Source::Known(Try {
            password: configured.password.clone(),
            route: Arc::clone(route),
            passwords: self,
            configured: Some(configured),
            _turn: (!record.has_worked).then_some(turn),
        })
    }

    pub fn given(&self, route: &Arc<Route>, password: SecretString) -> Try<'_> {
        lock(&self.given).insert(Arc::clone(route), Some(password.clone()));
        Try { password, route: Arc::clone(route), passwords: self, configured: None, _turn: None }
    }
}

impl Try<'_> {
    /// Counts as rejected from now on, so that a login which hangs or is dropped cannot repeat it without end.
    pub fn sending(&self) {
        let route = Arc::clone(&self.route);
        if let Some(configured) = self.configured {
            lock(&configured.record).rejected_by.insert(route, clock::now());
        } else {
            lock(&self.passwords.given).insert(route, None);
        }
    }

    /// The server will judge it together with a person's answer, so the verdict says nothing about the password.
    pub fn inconclusive(self) {
        if let Some(configured) = self.configured {
            lock(&configured.record).rejected_by.remove(&self.route);
        } else {
            lock(&self.passwords.given).remove(&self.route);
        }
    }

    pub fn accepted(self) {
        match self.configured {
            Some(configured) => {
                let mut record = lock(&configured.record);
                record.has_worked = true;
                record.rejected_by.remove(&self.route);
            }
            None => {
                lock(&self.passwords.given).insert(self.route, Some(self.password));
            }
        }
    }
}
