//! A question as a person or a model writes it.

use castellan_audit::history::{EntryKind, EntryStatus, Query};
use castellan_facts::logs::{BadTime, parse_time};
use castellan_policy::Risk;
use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::TimeZone;
use serde::Deserialize;

const MAX_TEXT_CHARS: usize = 1_000;
const MAX_HOSTS: usize = 1_000;

// An empty text counts as left out. A doc comment here would replace the commands' own help.
#[derive(Debug, Clone, Default, Deserialize, clap::Args)]
#[command(next_help_heading = "Conditions")]
#[serde(rename_all = "camelCase", default)]
pub struct Question {
    /// Names, addresses, globs or !exclusions, separated by commas
    #[arg(long, visible_alias = "host", value_name = "HOSTS")]
    pub hosts: Option<String>,
    /// 2h, 09:14, yesterday, 2026-01-31 or 2026-01-31 09:14
    #[arg(long, value_name = "TIME")]
    pub since: Option<String>,
    /// The same; a day counts whole
    #[arg(long, value_name = "TIME")]
    pub until: Option<String>,
    /// Only what may have changed a host
    #[arg(long = "changes", visible_alias = "changes-only")]
    pub changes_only: bool,
    /// Only what was blocked, denied or never approved
    #[arg(long = "refused", visible_alias = "refused-only")]
    pub refused_only: bool,
    /// Only what failed, timed out, was rolled back or has an unknown outcome
    #[arg(long = "failed", visible_alias = "failed-only")]
    pub failed_only: bool,
    /// In any case, in commands, reasons, comments or kept output
    #[arg(long)]
    pub text: Option<String>,
    /// The person who approved or denied
    #[arg(long, value_name = "NAME")]
    pub approver: Option<String>,
    /// A conversation's key, as an entry shows it
    #[arg(long, value_name = "KEY")]
    pub conversation: Option<String>,
    #[arg(skip)]
    pub status: Option<EntryStatus>,
    #[arg(skip)]
    pub kind: Option<EntryKind>,
    #[arg(skip)]
    pub risk: Option<String>,
    #[arg(skip)]
    pub id: Option<String>,
}

#[derive(Debug, thiserror::Error)]
pub enum QuestionError {
    #[error("`{0}`: {1}")]
    Time(&'static str, BadTime),
    #[error("`since` ({0}) is not before `until` ({1})")]
    Backwards(String, String),
    #[error("`text` has more than {MAX_TEXT_CHARS} characters")]
    LongText,
    #[error("`hosts` has more than {MAX_HOSTS} entries")]
    ManyHosts,
    #[error("the record does not know who was in the group {0:?} at the time; give names, addresses or a glob")]
    Group(String),
    #[error("`risk` must be READ, PRIVILEGED_READ, UNKNOWN, MODIFY or DANGEROUS")]
    Risk,
}

impl Question {
    pub fn query(&self, zone: &TimeZone) -> Result<Query, QuestionError> {
        let given = |text: &Option<String>| Some(text.as_deref()?.trim().to_owned()).filter(|text| !text.is_empty());
        let now = Timestamp::now();
        let time = |name, text: &str| parse_time(text, now, zone).map_err(|error| QuestionError::Time(name, error));
        let since = given(&self.since).map(|text| time("since", &text)).transpose()?;
        let until = given(&self.until).map(|text| Ok(end_of(&text, time("until", &text)?, zone))).transpose()?;
        if let Some((since, until)) = since.zip(until).filter(|(since, until)| since >= until) {
            return Err(QuestionError::Backwards(super::text::local(since, zone), super::text::local(until, zone)));
        }
        let hosts = self.hosts.iter().flat_map(|hosts| hosts.split([',', '，'])).map(str::trim);
        let hosts: Vec<String> = hosts.filter(|host| !host.is_empty()).map(str::to_owned).collect();
        if let Some(group) = hosts.iter().find(|host| host.trim_start_matches('!').starts_with('@')) {
            return Err(QuestionError::Group(group.chars().take(80).collect()));
        } else if hosts.len() > MAX_HOSTS {
            return Err(QuestionError::ManyHosts);
        } else if self.text.as_ref().is_some_and(|text| text.chars().count() > MAX_TEXT_CHARS) {
            return Err(QuestionError::LongText);
        }
        let risk = |name: String| Risk::ALL.into_iter().find(|risk| risk.as_str() == name).ok_or(QuestionError::Risk);
        Ok(Query {
            hosts,
            since,
            until,
            changes_only: self.changes_only,
            refused_only: self.refused_only,
            failed_only: self.failed_only,
            status: self.status,
            kind: self.kind,
            risk: given(&self.risk).map(risk).transpose()?,
            approver: given(&self.approver),
            conversation: given(&self.conversation),
            token_name: None,
            text: given(&self.text),
            id: given(&self.id),
        })
    }
}

/// "Until yesterday" takes in all of yesterday.
fn end_of(text: &str, start: Timestamp, zone: &TimeZone) -> Timestamp {
    let is_date = !text.contains(':') && text.len() == "2026-01-31".len() && text.parse::<Date>().is_ok();
    let is_day = is_date || ["today", "yesterday"].iter().any(|day| text.eq_ignore_ascii_case(day));
    let next_day = zone.to_datetime(start).date().tomorrow().ok().filter(|_| is_day);
    next_day.and_then(|day| zone.to_timestamp(day.at(0, 0, 0, 0)).ok()).unwrap_or(start)
}
