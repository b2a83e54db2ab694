//! A person's leave to run one command again and again, in the places that they were shown, for a limited time.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::consent::{Approval, Approver, Decision, Subject};
use crate::gate::Host;
use crate::target_list::{EntryError, Spellings, TargetList};
use crate::{Risk, Target};

pub const MAX_GRANT: Duration = Duration::from_hours(8);
const MAX_PATTERNS: usize = 32;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Grant {
    pub id: String,
    /// Of the id and the command, which may hold a secret and so is not stored.
    command_digest: String,
    pub detached: bool,
    pub places: Vec<GrantedPlace>,
    /// Further hosts, on which the account, the user and the directory must be those of one of the places.
    pub hosts: Vec<String>,
    #[serde(flatten)]
    pub holder: Holder,
    pub seconds: u64,
    pub person: String,
    pub comment: Option<String>,
}

/// Whose requests a grant serves.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Holder {
    /// `USER@HOST:PORT`. Behind another bastion, the same names stand for other hosts.
    pub bastion: Option<String>,
    /// On a shared server, the name of the bearer token.
    pub token_name: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct GrantedPlace {
    pub name: String,
    pub address: String,
    pub account: String,
    pub user: String,
    pub cwd: String,
    /// Of the id, the host's own name and the way to it, which may hold a secret.
    machine_digest: String,
}

/// What a person asks for when they give a grant.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Terms {
    pub seconds: u64,
    pub hosts: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum NotGrantable {
    #[error("only a shell command can be granted, not a change, a line of input or another action")]
    NoCommand,
    #[error("a DANGEROUS command is never granted")]
    Dangerous,
    #[error("the command uses a variable, which the agent could set to something else")]
    UsesVariable,
    #[error("a grant lasts from 1 second to 8 hours")]
    Duration,
    #[error("a grant takes at most {MAX_PATTERNS} further host patterns")]
    TooManyPatterns,
    #[error("the host pattern {0}")]
    Pattern(#[from] EntryError),
}

impl Terms {
    pub fn check(&self) -> Result<(), NotGrantable> {
        if !(1..=MAX_GRANT.as_secs()).contains(&self.seconds) {
            return Err(NotGrantable::Duration);
        }
        if self.hosts.len() > MAX_PATTERNS {
            return Err(NotGrantable::TooManyPatterns);
        }
        TargetList::strict(&self.hosts)?;
        Ok(())
    }
}

impl Subject {
    /// The command's text, and whether it is started detached.
    pub fn grantable(&self) -> Result<(&str, bool), NotGrantable> {
        match self.parts() {
            _ if self.risk() == Some(Risk::Dangerous) => Err(NotGrantable::Dangerous),
            [Self::Command { has_first_answer: true, .. }, ..] => Err(NotGrantable::NoCommand),
            [Self::Command { command, .. }, ..] if uses_variable(command) => Err(NotGrantable::UsesVariable),
            [Self::Command { command, is_detached, .. }, ..] => Ok((command, *is_detached)),
            _ => Err(NotGrantable::NoCommand),
        }
    }
}

/// Quotes are not considered, since `sh -c` and the like expand what stands in them.
fn uses_variable(command: &str) -> bool {
    let starts_variable = |c: char| c.is_alphanumeric() || "_{[@*#!=~^+".contains(c);
    command.contains("((")
        || command.replace("\\\n", "").split('$').skip(1).any(|rest| rest.starts_with(starts_variable))
}

fn digest(parts: &[&str]) -> String {
    hex::encode(Sha256::digest(parts.join("\0")))
}

impl Grant {
    /// For the command of `subject`, in each of its places.
    pub fn new(
        id: String,
        subject: &Subject,
        terms: Terms,
        holder: Holder,
        (person, comment): (String, Option<String>),
    ) -> Result<Self, NotGrantable> {
        let (command, detached) = subject.grantable()?;
        terms.check()?;
        let Terms { seconds, hosts } = terms;
        let places = subject.places().map(|(host, cwd)| GrantedPlace::new(&id, host, cwd)).collect();
        let command_digest = digest(&[&id, command]);
        Ok(Self { id, command_digest, detached, places, hosts, holder, seconds, person, comment })
    }

    /// With more time left than it was given, the date has been set back or the file edited.
    pub fn is_live(&self, time_left: Duration) -> bool {
        !time_left.is_zero() && time_left <= Duration::from_secs(self.seconds).min(MAX_GRANT)
    }

    /// For one run of one command on one host.
    pub fn approve(&self, subject: &Subject, holder: &Holder, time_left: Duration) -> Option<Approval> {
        let (Subject::Command { host, cwd, .. }, Ok((command, is_detached))) = (subject, subject.grantable()) else {
            return None;
        };
        let is_covered = self.is_live(time_left)
            && (is_detached, digest(&[&self.id, command])) == (self.detached, self.command_digest.clone())
            && self.holder.token_name == holder.token_name
            && (Target::parse(&host.name).is_direct() || self.holder.bastion == holder.bastion)
            && self.covers_place(host, cwd);
        let decision = Decision {
            person: Some(self.person.clone()),
            comment: self.comment.clone(),
            grant_id: Some(self.id.clone()),
            ..Approver::Grant.into()
        };
        is_covered.then(|| Approval::new(subject.clone(), decision))
    }

    fn covers_place(&self, host: &Host, cwd: &str) -> bool {
        let (wanted, spellings) = (GrantedPlace::new(&self.id, host, cwd), Spellings::new(&host.name, &host.address));
        let further = TargetList::strict(&self.hosts).unwrap_or_default();
        let route = |name| std::mem::discriminant(&Target::parse(name));
        self.places.iter().any(|place| {
            // A pattern means aliases only on the route that the person was looking at.
            let sees_alias = route(&place.name) == route(&host.name);
            *place == wanted
                || ((&place.account, &place.user, &place.cwd) == (&wanted.account, &wanted.user, &wanted.cwd)
                    && further.entries().any(|entry| entry.fits_certainly(&spellings, sees_alias)))
        })
    }
}

impl GrantedPlace {
    fn new(id: &str, host: &Host, cwd: &str) -> Self {
        let Host { name, address, account, hostname, user, way } = host.clone();
        Self { name, address, account, user, cwd: cwd.to_owned(), machine_digest: digest(&[id, &hostname, &way]) }
    }
}
