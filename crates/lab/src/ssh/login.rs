//! One connection's way through the first factor, MFA and login review.

use std::sync::Arc;

use russh::keys::PublicKey;
use russh::server::Auth;
use russh::{MethodKind, MethodSet};

use super::link::Link;
use crate::Flavour;
use crate::state::Shared;
use crate::token::TokenLogin;

const LOCKOUT_FAILURES: usize = 7;
const MENU_TRIES: usize = 4;
const MFA_METHODS: [&str; 2] = ["OTP", "SMS"];

pub(super) fn first_factors(flavour: Flavour) -> MethodSet {
    let methods = [MethodKind::Password, MethodKind::PublicKey, MethodKind::KeyboardInteractive];
    // Older releases advertise keyboard-interactive although it never works as a first factor.
    MethodSet::from(if flavour >= Flavour::V4 { &methods[..2] } else { &methods[..] })
}

fn demand(method: MethodKind) -> Auth {
    Auth::Reject { proceed_with_methods: Some(MethodSet::from(&[method][..])), partial_success: true }
}

#[derive(Clone, Copy)]
enum Stage {
    FirstFactor,
    MfaMenu { tries: usize },
    MfaCode { method: &'static str },
    Review,
}

pub(super) struct Login {
    shared: Arc<Shared>,
    link: Arc<Link>,
    stage: Stage,
    key_is_proven: bool,
    /// Set if a connection token has logged in.
    pub token: Option<TokenLogin>,
}

impl Login {
    pub fn new(shared: Arc<Shared>, link: Arc<Link>) -> Self {
        Self { shared, link, stage: Stage::FirstFactor, key_is_proven: false, token: None }
    }

    pub fn password(&mut self, user: &str, password: &str) -> Auth {
        if let Some(id) = user.strip_prefix("JMS-") {
            self.token = self.shared.update(|state| state.tokens.spend(id, password));
            return if self.token.is_some() { Auth::Accept } else { self.refuse(false) };
        }
        if self.shared.settings.key_and_password && !self.key_is_proven {
            return demand(MethodKind::PublicKey);
        }
        self.first_factor(user, password == self.shared.settings.user.password)
    }

    /// An unknown key spends an attempt as soon as it is offered; a known one when its signature arrives.
    pub fn key_offered(&mut self, user: &str, key: &PublicKey) -> Auth {
        if self.knows(key) { Auth::Accept } else { self.first_factor(user, false) }
    }

    pub fn key_proven(&mut self, user: &str, key: &PublicKey) -> Auth {
        if self.shared.settings.key_and_password && self.knows(key) {
            self.key_is_proven = true;
            return demand(MethodKind::Password);
        }
        self.first_factor(user, self.knows(key))
    }

    fn knows(&self, key: &PublicKey) -> bool {
        self.shared.authorized_keys.iter().any(|known| known.key_data() == key.key_data())
    }

    fn first_factor(&mut self, user: &str, secret_is_right: bool) -> Auth {
        let settings = &self.shared.settings;
        let passed = self.shared.update(|state| {
            let passed = secret_is_right && user == settings.user.name && state.failed_logins < LOCKOUT_FAILURES;
            state.login_attempts += 1;
            state.failed_logins = if passed { 0 } else { state.failed_logins + 1 };
            passed
        });
        if !passed {
            return self.refuse(settings.key_and_password && !self.key_is_proven);
        }
        self.stage = match (&self.shared.totp, settings.login_review) {
            (Some(_), _) => self.mfa_start(),
            (None, true) => Stage::Review,
            (None, false) => return Auth::Accept,
        };
        self.refuse(true)
    }

    fn mfa_start(&self) -> Stage {
        if self.shared.settings.mfa_menu { Stage::MfaMenu { tries: 0 } } else { Stage::MfaCode { method: "OTP" } }
    }

    pub fn refuse(&self, partial_success: bool) -> Auth {
        let methods = match self.stage {
            Stage::FirstFactor => first_factors(self.shared.settings.flavour),
            _ => MethodSet::from(&[MethodKind::KeyboardInteractive][..]),
        };
        Auth::Reject { proceed_with_methods: Some(methods), partial_success }
    }

    /// A keyboard-interactive step: its start when there is no answer, else the answer to the last question.
    pub async fn interactive(&mut self, user: &str, answer: Option<String>) -> Auth {
        if user != self.shared.settings.user.name {
            return self.refuse(false);
        }
        let Some(answer) = answer else { return self.question() };
        match (self.stage, answer.trim().to_ascii_lowercase().as_str()) {
            (Stage::FirstFactor, _) | (Stage::Review, "n" | "no") => self.refuse(false),
            (Stage::MfaMenu { tries }, choice) => self.choose_method(choice, tries + 1),
            (Stage::Review, "" | "y" | "yes") => self.await_reviewer().await,
            (Stage::MfaCode { .. }, "") | (Stage::Review, _) => self.question(),
            (Stage::MfaCode { .. }, code) => self.check_code(code),
        }
    }

    fn question(&self) -> Auth {
        let settings = &self.shared.settings;
        let (instructions, prompt) = match self.stage {
            Stage::FirstFactor => return self.refuse(false),
            Stage::MfaMenu { .. } => {
                let lead = if settings.flavour == Flavour::V2 { "" } else { "\n" };
                ("Please Select MFA Option", format!("{lead}1. OTP\n2. SMS\nOption> "))
            }
            Stage::MfaCode { method } => ("Please Enter MFA Code.", format!("[{method} Code]: ")),
            Stage::Review => ("Please wait for your admin to confirm.", "Do you want to continue [Y/n]? : ".into()),
        };
        Auth::Partial {
            name: settings.user.name.clone().into(),
            instructions: instructions.into(),
            prompts: vec![(prompt.into(), true)].into(),
        }
    }

    fn choose_method(&mut self, choice: &str, tries: usize) -> Auth {
        self.stage = match choice.parse::<usize>().ok().and_then(|number| MFA_METHODS.get(number.checked_sub(1)?)) {
            Some(method) => Stage::MfaCode { method },
            None if tries < MENU_TRIES => Stage::MfaMenu { tries },
            None => {
                self.stage = self.mfa_start();
                return self.refuse(false);
            }
        };
        self.question()
    }

    fn check_code(&mut self, code: &str) -> Auth {
        let step = self.shared.totp.as_ref().and_then(|totp| totp.step_of(code));
        let passed = self.shared.update(|state| {
            let fresh = step.filter(|step| !state.used_totp_steps.contains(step));
            state.mfa_attempts += 1;
            state.used_totp_steps.extend(fresh);
            fresh.is_some()
        });
        if !passed {
            self.stage = self.mfa_start();
            self.refuse(false)
        } else if self.shared.settings.login_review {
            self.stage = Stage::Review;
            self.question()
        } else {
            Auth::Accept
        }
    }

    async fn await_reviewer(&self) -> Auth {
        let mut ticket = self.shared.open_ticket();
        tokio::select! {
            approved = ticket.approved() => if approved { Auth::Accept } else { self.refuse(false) },
            () = self.link.closed.cancelled() => self.refuse(false),
        }
    }
}
