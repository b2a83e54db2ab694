//! The passwords for `sudo` and `su`: where they come from, which hosts they are for, and that a wrong one is tried once.
//!
//! A person is asked once for the hosts of a request. Until one host has accepted a password, no second host gets it.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use castellan_policy::Target;
use castellan_policy::wildcard::Syntax;
use castellan_system::clock::{self, Moment};
use castellan_system::lock;
use castellan_terminal::shell::Method;
use castellan_transport::asking::{Ask, Asker, Audience, Kind, OpenQuestion};
use castellan_transport::keychain::{Keychain, Slot};
use secrecy::{ExposeSecret, SecretString};
use tokio::sync::{OwnedMutexGuard, watch};

use crate::call::{Call, Wait, WaitsFor};
use crate::failure::{Code, Failure};
use crate::place::Place;
use crate::settings::{PasswordSource, Settings};

/// How long a password is kept, and how long a configured one stays unused after it was wrong.
const LIFETIME: Duration = Duration::from_mins(30);
/// By default sudo gives up after five minutes.
const WAIT_AT_PROMPT: Duration = Duration::from_mins(4);
const MAX_HOSTS_NAMED: usize = 8;
const BASTION_WARNING: &str = "WARNING: it is typed through the bastion, and KoKo v3 records it as a command";

/// A prompt that wants a password.
pub(crate) struct Prompt<'a> {
    pub place: &'a Place,
    pub method: Method,
    /// The account whose password it is.
    pub whose: &'a str,
}

pub(crate) struct Passwords {
    settings: Arc<Settings>,
    known: Arc<Mutex<Known>>,
}

#[derive(Default)]
struct Known {
    passwords: Vec<Arc<Password>>,
    /// When a configured password, and any password, was last wrong.
    source_failed: Option<Moment>,
    last_failed: Option<Moment>,
}

struct Password {
    /// `None` for the configured one.
    hosts: Option<BTreeSet<String>>,
    whose: String,
    asker: Asker,
    /// With when it came, or why there is none.
    secret: watch::Sender<Option<Result<(SecretString, Moment), String>>>,
    is_proven: AtomicBool,
    is_wrong: AtomicBool,
    first_try: Arc<tokio::sync::Mutex<()>>,
}

/// The right to type a password once.
pub(crate) struct Attempt {
    pub secret: SecretString,
    password: Arc<Password>,
    known: Arc<Mutex<Known>>,
    call: Option<Call>,
    alone: Option<OwnedMutexGuard<()>>,
}

impl Password {
    fn is_for(&self, place: &Place) -> bool {
        self.hosts.as_ref().is_some_and(|hosts| names_of(place).iter().any(|name| hosts.contains(name)))
    }

    fn is_usable(&self) -> bool {
        let is_fresh = |secret: &Result<_, _>| matches!(secret, Ok((_, since)) if clock::since(*since) < LIFETIME);
        !self.is_wrong.load(Ordering::Relaxed) && self.secret.borrow().as_ref().is_none_or(is_fresh)
    }
}

impl Passwords {
    pub fn new(settings: Arc<Settings>) -> Self {
        Self { settings, known: Arc::default() }
    }

    /// Whether a `sudo` at `place` could be answered, at once or by a person for whom `call` can wait.
    pub fn can_answer(&self, place: &Place, call: Option<&Call>) -> bool {
        let known = lock(&self.known);
        let is_given = |password: &Arc<Password>| {
            password.is_for(place) && password.is_usable() && password.secret.borrow().is_some()
        };
        call.is_some_and(Call::is_patient)
            || self.settings.questions.audience() == Audience::Present
            || self.source_for(place, Method::Sudo, &known).is_some()
            || known.passwords.iter().any(is_given)
    }

    /// A call that cannot wait for a person fails, and the question stays open for its repeat.
    pub async fn obtain(&self, prompt: &Prompt<'_>, call: Option<&Call>) -> Result<Attempt, Failure> {
        let not_tried =
            || failure("a password was wrong on another host, so none was tried here".to_owned()).next("tell the user");
        if call.is_some_and(Call::met_wrong_password) {
            return Err(not_tried());
        }
        let password = self.find_or_ask(prompt, call);
        let secret = self.secret_of(&password, call).await?;
        let alone = match password.is_proven.load(Ordering::Relaxed) {
            true => None,
            false => Some(password.first_try.clone().lock_owned().await),
        };
        if password.is_wrong.load(Ordering::Relaxed) || call.is_some_and(Call::met_wrong_password) {
            return Err(not_tried());
        }
        let alone = alone.filter(|_| !password.is_proven.load(Ordering::Relaxed));
        Ok(Attempt { secret, password, known: self.known.clone(), call: call.cloned(), alone })
    }

    async fn secret_of(&self, password: &Password, call: Option<&Call>) -> Result<SecretString, Failure> {
        let given = || async {
            let secret =
                password.secret.subscribe().wait_for(Option::is_some).await.ok().and_then(|secret| secret.clone());
            secret.unwrap_or(Err(String::new())).map(|(secret, _)| secret).map_err(failure)
        };
        let question = match password.asker.unless_asked(given()).await {
            Ok(given) => return given,
            Err(question) => question,
        };
        let can_be_answered = self.settings.questions.audience() == Audience::Elsewhere;
        if let Some(call) = call.filter(|call| call.is_patient() && can_be_answered) {
            let _waiting = call.wait(Wait { id: question.id.clone(), what: WaitsFor::Password, is_in_dialog: false });
            if let Some(given) = clock::timeout(WAIT_AT_PROMPT, given()).await {
                return given;
            }
        }
        Err(self.needs_person(&question))
    }

    fn needs_person(&self, OpenQuestion { id, ask }: &OpenQuestion) -> Failure {
        let failure = failure(format!("{} needs a password from a person, and got none", ask.subject));
        if self.settings.questions.audience() == Audience::Nobody {
            return failure.next("run this on a terminal, or set `become.passwordEnv` or `become.passwordCommand`");
        }
        let next = format!(
            "ask the user to run `{} {id}` in their own terminal, or to answer in the console's operator page; then \
             repeat what has not run. Never ask for the password in the conversation",
            self.settings.approve_command
        );
        failure.next(next).fact("questionId", id.as_str())
    }

    fn source_for(&self, place: &Place, method: Method, known: &Known) -> Option<&PasswordSource> {
        let other_user = &self.settings.other_user;
        // Inside another user's shell, sudo wants that user's password, which the configured one is not.
        let is_login_account = place.run_as.is_none();
        let is_allowed =
            is_login_account && other_user.method == method && (place.is_direct() || other_user.through_bastion);
        let serves_place = |source: &PasswordSource| match source {
            PasswordSource::Keychain { hosts } => {
                names_of(place).iter().any(|name| hosts.iter().any(|pattern| Syntax::OpenSsh.matches(pattern, name)))
            }
            PasswordSource::Variable(_) | PasswordSource::Command(_) => true,
        };
        other_user
            .source
            .as_ref()
            .filter(|source| is_allowed && serves_place(source) && !is_recent(known.source_failed))
    }

    fn find_or_ask(&self, prompt: &Prompt<'_>, call: Option<&Call>) -> Arc<Password> {
        let mut known = lock(&self.known);
        known.passwords.retain(|password| password.is_usable());
        let source = self.source_for(prompt.place, prompt.method, &known).cloned();
        let of_account = || known.passwords.iter().filter(|password| password.whose == prompt.whose);
        let configured = || of_account().find(|password| password.hosts.is_none() && source.is_some());
        if let Some(password) = of_account().find(|password| password.is_for(prompt.place)).or_else(configured) {
            return password.clone();
        }
        let mut hosts = call.map(Call::hosts).unwrap_or_default();
        hosts.insert(Target::parse(&prompt.place.target).to_string());
        let ask = question(prompt, &hosts).again(is_recent(known.last_failed));
        let password = Arc::new(Password {
            hosts: source.is_none().then_some(hosts),
            whose: prompt.whose.to_owned(),
            asker: self.settings.questions.asker(&format!("password {:016x}", rand::random::<u64>())),
            secret: watch::Sender::new(None),
            is_proven: false.into(),
            is_wrong: false.into(),
            first_try: Arc::default(),
        });
        known.passwords.push(password.clone());
        let (fetched, known, redactor) = (password.clone(), self.known.clone(), self.settings.redactor.clone());
        tokio::spawn(async move {
            let secret = match source {
                Some(PasswordSource::Variable(secret)) => Ok(secret),
                Some(PasswordSource::Command(command)) => {
                    command.password().await.map_err(|why| format!("`become.passwordCommand` {why}"))
                }
                Some(PasswordSource::Keychain { .. }) => {
                    let slot = Slot::Sudo { account: fetched.whose.clone() };
                    Keychain::default().read(&slot).await.map_err(|why| format!("there is no password: {why}"))
                }
                None => fetched.asker.ask(ask).await.map_err(|why| format!("there is no password: {why}")),
            };
            secret.iter().for_each(|secret| redactor.add_secret(secret.expose_secret()));
            fetched.secret.send_replace(Some(secret.map(|secret| (secret, clock::now()))));
            drop(fetched);
            clock::sleep(LIFETIME).await;
            lock(&known).passwords.retain(|password| password.is_usable());
        });
        password
    }
}

impl Attempt {
    pub fn was_accepted(&mut self) {
        self.password.is_proven.store(true, Ordering::Relaxed);
        lock(&self.known).last_failed = None;
        self.password.asker.conclude(&Ok::<_, String>(()));
        self.alone = None;
    }

    /// Gives what the caller is told.
    pub fn was_wrong(self, place: &Place) -> Failure {
        self.password.is_wrong.store(true, Ordering::Relaxed);
        self.call.iter().for_each(Call::note_wrong_password);
        let mut known = lock(&self.known);
        known.last_failed = Some(clock::now());
        let which = if self.password.hosts.is_some() { "the" } else { "the configured" };
        if self.password.hosts.is_none() {
            known.source_failed = known.last_failed;
        }
        let message = format!("{} did not accept {which} password of {}", place.target, self.password.whose);
        self.password.asker.conclude(&Err::<(), _>(&message));
        failure(format!("{message}; it is tried nowhere else"))
            .next("tell the user. The next call that needs it asks a person")
    }
}

fn names_of(place: &Place) -> [String; 2] {
    [Target::parse(&place.target).to_string(), place.host.name.clone()]
}

fn is_recent(moment: Option<Moment>) -> bool {
    moment.is_some_and(|moment| clock::since(moment) < LIFETIME)
}

fn failure(message: String) -> Failure {
    Failure::new(Code::PasswordPrompt, message)
}

fn question(prompt: &Prompt<'_>, hosts: &BTreeSet<String>) -> Ask {
    let mut named = hosts.iter().take(MAX_HOSTS_NAMED).cloned().collect::<Vec<_>>().join(", ");
    if let Some(more @ 1..) = hosts.len().checked_sub(MAX_HOSTS_NAMED) {
        named += &format!(" and {more} more hosts");
    }
    let mut words = format!("the password of {}", prompt.whose);
    if hosts.iter().any(|host| !Target::parse(host).is_direct()) {
        words += &format!(". {BASTION_WARNING}");
    }
    Ask::new(Kind::Password, &format!("{} on {named}", prompt.method)).prompt(&words)
}
