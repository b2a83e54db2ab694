//! Aliases' host names as the configuration's text gives them, since `ssh -G` takes a process for each alias.
//!
//! They are for lists only. A connection, and the scope that allows it, always go by `ssh -G`.

use std::collections::HashMap;
use std::net::IpAddr;
use std::sync::Arc;

use super::patterns::{is_literal, selects};

/// The arguments of a line that decides which hosts the lines after it apply to.
#[derive(Clone)]
pub(super) enum Condition {
    Host(Arc<[String]>),
    Match(Arc<[String]>),
}

/// One keyword's line, with the conditions that it stands under, the innermost last.
pub(super) struct Setting {
    pub value: String,
    pub conditions: Vec<Condition>,
}

/// The lines that bear on host names, in the files' order.
#[derive(Default)]
pub(super) struct HostNames {
    pub host_name: Vec<Setting>,
    pub canonicalize: Vec<Setting>,
}

/// From worst to best, so that several conditions together are the least of them.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Applies {
    No,
    OnlySshKnows,
    Yes,
}

impl HostNames {
    /// One for each alias. `None` where it depends on a `Match` line, on DNS or on how `ssh` writes an address.
    pub fn of(&self, aliases: &[&str]) -> Vec<Option<String>> {
        let host_names = first_values(&self.host_name, aliases);
        let canonicalize = first_values(&self.canonicalize, aliases);
        let host_name_of = |alias: &&str| {
            let written = host_names.get(alias).copied().unwrap_or(Some("%h"))?;
            let name = written.replace("%h", alias).to_ascii_lowercase();
            if written.replace("%h", "").contains('%') {
                return None;
            }
            if may_be_address(&name) {
                return name.parse::<IpAddr>().is_ok_and(|address| address.is_ipv4()).then_some(name);
            }
            let canonicalize = canonicalize.get(alias).copied().unwrap_or(Some("no"))?;
            canonicalize.eq_ignore_ascii_case("no").then_some(name)
        };
        aliases.iter().map(host_name_of).collect()
    }
}

/// `ssh` rewrites forms such as `10.1`, `0x0a.0.0.1` and `0:0::1`.
fn may_be_address(name: &str) -> bool {
    let is_number = |part: &str| part.starts_with("0x") || part.chars().all(|digit| digit.is_ascii_digit());
    name.contains(':') || name.split('.').all(is_number)
}

/// For each alias that has one, the value of the first line that applies, or `None` if only `ssh` can tell which does.
fn first_values<'a>(settings: &'a [Setting], aliases: &[&'a str]) -> HashMap<&'a str, Option<&'a str>> {
    let mut values = HashMap::new();
    for setting in settings {
        // Most blocks spell out their hosts, and trying only those keeps a long file from taking quadratic time.
        let candidates: Vec<&str> = match setting.conditions.last() {
            Some(Condition::Host(patterns)) if patterns.iter().all(|pattern| is_literal(pattern)) => {
                patterns.iter().map(String::as_str).collect()
            }
            _ => aliases.to_vec(),
        };
        for alias in candidates {
            if values.contains_key(alias) {
                continue;
            }
            let applies = setting.conditions.iter().map(|condition| condition.applies_to(alias)).min();
            let value = match applies.unwrap_or(Applies::Yes) {
                Applies::No => continue,
                Applies::OnlySshKnows => None,
                Applies::Yes => Some(setting.value.as_str()),
            };
            values.insert(alias, value);
        }
    }
    values
}

impl Condition {
    fn applies_to(&self, alias: &str) -> Applies {
        match self {
            Self::Host(patterns) if selects(patterns.iter(), alias) => Applies::Yes,
            Self::Host(_) => Applies::No,
            Self::Match(criteria) => match &criteria[..] {
                [only] if only.eq_ignore_ascii_case("all") => Applies::Yes,
                [first, list, ..]
                    if first.eq_ignore_ascii_case("originalhost")
                        && !selects(list.to_ascii_lowercase().split(','), &alias.to_ascii_lowercase()) =>
                {
                    Applies::No
                }
                _ => Applies::OnlySshKnows,
            },
        }
    }
}
