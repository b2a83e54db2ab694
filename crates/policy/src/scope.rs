//! Which targets the agent may reach: `allowedTargets` and `deniedTargets`.
//!
//! Entries are compared with strings, ignoring case; no name is resolved. KoKo shows a space in a name as `_`, so the
//! two count as one character here. It also replaces the middle of a long name by `...`: such a name is denied if any
//! full name behind it would be, and allowed only if all of them would be.
//!
//! Every spelling of a target is judged alike, and an entry that starts with `bastion:` is about assets alone.
//! A deny is read widely: it also sees the bare alias of `ssh:ALIAS` and `spawn:NAME`, with or without a final dot.

use std::net::IpAddr;

use ipnet::IpNet;

use crate::Target;
use crate::wildcard::Syntax;

/// Stands for the part of a name that the bastion cut out. No entry holds it, so only `*` can match it.
const GAP: char = '\0';

/// The operator's allow and deny lists, compiled. The default allows everything.
#[derive(Debug, Clone, Default)]
pub struct Scope {
    allowed: Vec<Entry>,
    denied: Vec<Entry>,
}

/// An entry that cannot be understood. Skipping it would silently change who can be reached.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{entry:?} {problem}")]
pub struct ScopeError {
    /// `allowedTargets` or `deniedTargets`.
    pub list: &'static str,
    pub index: usize,
    pub entry: String,
    problem: &'static str,
}

/// Why a target is out of scope.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Denial {
    #[error("target {target:?} is denied by the deniedTargets entry {entry:?}")]
    Denied { target: String, entry: String },
    #[error("the bastion shows {target:?} cut short, and in full it could match the deniedTargets entry {entry:?}")]
    PossiblyDenied { target: String, entry: String },
    #[error("target {name:?} (address {address:?}) matches no entry of allowedTargets")]
    NotAllowed { name: String, address: String },
}

/// One entry, and the targets that it matches.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Coverage<'a> {
    /// `allowedTargets` or `deniedTargets`.
    pub list: &'static str,
    pub entry: &'a str,
    pub matches: Vec<&'a str>,
    /// False for an entry that names another route than the bastion.
    pub can_match_assets: bool,
}

impl Scope {
    pub fn new(allowed: &[String], denied: &[String]) -> Result<Self, ScopeError> {
        Ok(Self { allowed: compile("allowedTargets", allowed)?, denied: compile("deniedTargets", denied)? })
    }

    /// Why `entry`, which would be taken letter for letter, was probably meant as several targets.
    pub fn likely_mistake(entry: &str) -> Option<&'static str> {
        let is_class = |inside: &str| matches!(inside.as_bytes(), [_, b'-', _]) || inside.parse::<u64>().is_ok();
        let has_class =
            entry.split('[').skip(1).filter_map(|rest| rest.split_once(']')).any(|(inside, _)| is_class(inside));
        let is_range = entry.split_once('-').is_some_and(|(first, last)| {
            first.trim().parse::<IpAddr>().is_ok()
                && (last.trim().parse::<IpAddr>().is_ok() || last.parse::<u8>().is_ok())
        });
        if entry.contains([',', ';', '，', '；', '、', '|']) {
            Some("is one entry; give each target a string of its own")
        } else if entry.contains('?') || has_class {
            Some("has `?` or `[…]`, but the only wildcard is `*`")
        } else {
            is_range.then_some("is a range of addresses; write it like 10.0.1.0/28, or list them")
        }
    }

    /// The check before navigation. Only a deny refuses: an allow entry may match the asset's other identifier.
    pub fn check_request(&self, target: &str) -> Result<(), Denial> {
        let host = Host::new(target, "");
        self.denied.iter().find_map(|entry| entry.denies(&host)).map_or(Ok(()), Err)
    }

    /// The check on a resolved host, whose `name` is a target: a deny on either identifier denies, else an allow on
    /// either allows.
    pub fn check_asset(&self, name: &str, address: &str) -> Result<(), Denial> {
        let host = Host::new(name, address);
        let certain = self.denied.iter().find_map(|entry| entry.denies(&host));
        if let Some(denial) = certain.or_else(|| self.denied.iter().find_map(|entry| entry.may_deny(&host))) {
            return Err(denial);
        }
        if self.allowed.is_empty() || self.allowed.iter().any(|entry| entry.allows(&host)) {
            return Ok(());
        }
        let [name, address] = host.identifiers.map(|identifier| identifier.shown);
        Err(Denial::NotAllowed { name, address })
    }

    /// What each entry matches among `hosts`, which are targets with their addresses.
    pub fn coverage<'a>(&'a self, hosts: &[(&'a str, &str)]) -> Vec<Coverage<'a>> {
        let hosts: Vec<_> = hosts.iter().map(|(name, address)| (*name, Host::new(name, address))).collect();
        let cover = |list, entry: &'a Entry, fits: fn(&Entry, &Host) -> bool| Coverage {
            list,
            entry: &entry.written,
            matches: hosts.iter().filter(|(_, host)| fits(entry, host)).map(|(name, _)| *name).collect(),
            can_match_assets: entry.route != Route::Direct,
        };
        let denies = |entry: &Entry, host: &Host| entry.denies(host).or_else(|| entry.may_deny(host)).is_some();
        let allowed = self.allowed.iter().map(|entry| cover("allowedTargets", entry, Entry::allows));
        allowed.chain(self.denied.iter().map(|entry| cover("deniedTargets", entry, denies))).collect()
    }
}

#[derive(Debug, Clone)]
struct Entry {
    written: String,
    route: Route,
    form: Form,
}

/// The route that an entry names.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Route {
    Any,
    Bastion,
    Direct,
}

/// A host, in the spellings that entries are compared with.
struct Host {
    /// `Bastion` or `Direct`.
    route: Route,
    /// The name, which only for an asset has no prefix, and the address.
    identifiers: [Identifier; 2],
    /// `db-1` for `ssh:db-1` and `spawn:db-1`.
    bare_name: String,
    /// `ssh:10.0.0.1` for an SSH host with that host name.
    prefixed_address: String,
}

struct Identifier {
    shown: String,
    normal: String,
    /// With [`GAP`] where the bastion cut it.
    marked: String,
}

impl Host {
    fn new(target: &str, address: &str) -> Self {
        let target = Target::parse(target);
        let (name, bare_name, prefixed_address) = match target {
            Target::Bastion(asset) => (asset.to_owned(), "", String::new()),
            Target::Local => (target.to_string(), "", String::new()),
            Target::Spawn(name) => (target.to_string(), name, String::new()),
            Target::Ssh(alias) => (target.to_string(), alias, Target::Ssh(address.trim()).to_string()),
        };
        let identifier = |shown: &str| {
            let normal = normalise(shown);
            Identifier { shown: shown.trim().to_owned(), marked: mark_gaps(&normal), normal }
        };
        Self {
            route: if target.is_direct() { Route::Direct } else { Route::Bastion },
            identifiers: [identifier(&name), identifier(address)],
            bare_name: normalise(bare_name),
            prefixed_address: if address.trim().is_empty() { String::new() } else { normalise(&prefixed_address) },
        }
    }
}

#[derive(Debug, Clone)]
enum Form {
    /// Matches nothing, yet keeps an allow list from being empty and so from allowing everything.
    Blank,
    /// A range, or one address however it is spelled.
    Network(IpNet),
    Exact(String),
    /// The text around each `*`. A prefix is a glob that ends in `*`.
    Glob(String),
}

fn compile(list: &'static str, entries: &[String]) -> Result<Vec<Entry>, ScopeError> {
    let compile_one = |(index, written): (usize, &String)| {
        let written = written.trim().to_owned();
        let lower = written.to_lowercase();
        let (route, pattern) = match Target::parse(&lower) {
            Target::Bastion("") if !lower.is_empty() => (Route::Bastion, "*".to_owned()),
            Target::Bastion(asset) if asset != lower => (Route::Bastion, asset.to_owned()),
            Target::Bastion(asset) => (Route::Any, asset.to_owned()),
            direct => (Route::Direct, direct.to_string()),
        };
        match Form::parse(&normalise(&pattern)) {
            Ok(form) => Ok(Entry { written, route, form }),
            Err(problem) => Err(ScopeError { list, index, entry: written, problem }),
        }
    };
    entries.iter().enumerate().map(compile_one).collect()
}

impl Form {
    fn parse(text: &str) -> Result<Self, &'static str> {
        if text.is_empty() {
            Ok(Self::Blank)
        } else if text.contains(char::is_control) {
            Err("contains a control character")
        } else if text.contains('/') {
            let range = text.parse().map_err(|_| "contains `/` but is not a range like 10.0.0.0/24 or fd00::/64")?;
            Ok(Self::Network(range))
        } else if text.contains('*') {
            Ok(Self::Glob(text.to_owned()))
        } else if text.ends_with(['.', '-', ':']) {
            Ok(Self::Glob(format!("{text}*")))
        } else {
            Ok(parse_address(text).map_or_else(|| Self::Exact(text.to_owned()), |ip| Self::Network(ip.into())))
        }
    }
}

impl Entry {
    fn allows(&self, host: &Host) -> bool {
        [Route::Any, host.route].contains(&self.route) && host.identifiers.iter().any(|one| self.matches(&one.marked))
    }

    fn denies(&self, host: &Host) -> Option<Denial> {
        let [name, address] = &host.identifiers;
        let other_spelling = if self.route == Route::Any { &host.bare_name } else { &host.prefixed_address };
        let spellings = [(&name.normal, name), (&address.normal, address), (other_spelling, name)];
        // To DNS a name is the same with a final dot.
        let fits = |text: &str| {
            let undotted = text.strip_suffix('.').filter(|_| host.route == Route::Direct);
            self.matches(text) || undotted.is_some_and(|text| self.matches(text))
        };
        let (_, matched) = spellings.into_iter().find(|(text, _)| self.can_deny(host) && fits(text))?;
        Some(Denial::Denied { target: matched.shown.clone(), entry: self.written.clone() })
    }

    fn may_deny(&self, host: &Host) -> Option<Denial> {
        let cut = host.identifiers.iter().find(|one| self.can_deny(host) && self.could_match_in_full(&one.marked))?;
        Some(Denial::PossiblyDenied { target: cut.shown.clone(), entry: self.written.clone() })
    }

    fn can_deny(&self, host: &Host) -> bool {
        (self.route, host.route) != (Route::Bastion, Route::Direct)
    }

    fn matches(&self, text: &str) -> bool {
        !text.is_empty()
            && match &self.form {
                Form::Blank => false,
                Form::Network(range) => {
                    parse_address(text).is_some_and(|ip| range.contains(&ip) || range.contains(&ip.to_canonical()))
                }
                Form::Exact(exact) => exact == text,
                Form::Glob(pattern) => Syntax::STAR.matches(pattern, text),
            }
    }

    /// Whether some full name behind a cut one matches. False for a name that was not cut.
    fn could_match_in_full(&self, marked: &str) -> bool {
        let (Some((head, _)), Some((_, tail))) = (marked.split_once(GAP), marked.rsplit_once(GAP)) else {
            return false;
        };
        match &self.form {
            Form::Blank => false,
            Form::Network(_) => marked.chars().all(|c| c.is_ascii_hexdigit() || matches!(c, '.' | ':' | GAP)),
            Form::Exact(exact) => Syntax::Only(GAP as u8).matches(marked, exact),
            // The gap can hold whatever lies between the stars, so only the two ends can rule a match out.
            Form::Glob(pattern) => {
                pattern.split('*').next().is_some_and(|first| first.starts_with(head) || head.starts_with(first))
                    && pattern.rsplit('*').next().is_some_and(|last| last.ends_with(tail) || tail.ends_with(last))
            }
        }
    }
}

fn normalise(text: &str) -> String {
    text.trim().to_lowercase().replace(char::is_whitespace, "_")
}

/// Replaces each run of three or more dots by [`GAP`]. In a longer run nobody can tell which dots are the name's own.
fn mark_gaps(text: &str) -> String {
    let mut marked = String::with_capacity(text.len());
    let mut rest = text;
    while let Some((before, after)) = rest.split_once("...") {
        marked.push_str(before);
        marked.push(GAP);
        rest = after.trim_start_matches('.');
    }
    marked + rest
}

fn parse_address(text: &str) -> Option<IpAddr> {
    text.strip_prefix('[').and_then(|inner| inner.strip_suffix(']')).unwrap_or(text).parse().ok()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn strings(entries: &[&str]) -> Vec<String> {
        entries.iter().map(|entry| (*entry).to_owned()).collect()
    }

    fn scope(allowed: &[&str], denied: &[&str]) -> Scope {
        Scope::new(&strings(allowed), &strings(denied)).unwrap()
    }

    #[test]
    fn each_form_matches_what_it_should() {
        for (entry, hit, miss) in [
            ("10.0.0.0/24", "10.0.0.255", "10.0.1.0"),
            ("10.0.0.9/24", "::ffff:10.0.0.1", "10.0.0.1.example"),
            ("0.0.0.0/0", "203.0.113.1", "web"),
            ("FD00::/64", "[fd00::1]", "fd00:0:0:1::1"),
            ("::/0", "fd00::1", "10.0.0.1"),
            ("fd00::1", "fd00:0::0001", "fd00::10"),
            ("10.0.0.1", "10.0.0.1", "10.0.0.10"),
            ("10.0.", "10.0.7.7", "10.01.0.1"),
            ("shop-", "SHOP-1", "shop"),
            ("ssh:", "ssh:web", "web"),
            ("*-db-*", "a-db-1", "a-db"),
            ("a*a", "aa", "a"),
            (" Ledger ", " ledger\n", "ledger2"),
            ("core db", "core_db", "coredb"),
            ("商城*", "商城一号", "一号商城"),
        ] {
            let denial = Denial::Denied { target: hit.trim().to_owned(), entry: entry.trim().to_owned() };
            assert_eq!(scope(&[], &[entry]).check_request(hit), Err(denial));
            assert_eq!(scope(&[], &[entry]).check_asset(miss, miss), Ok(()), "{entry} {miss}");
            assert_eq!(scope(&[entry], &[]).check_asset(hit, ""), Ok(()), "{entry} {hit}");
            assert!(scope(&[entry], &[]).check_asset(miss, "").is_err(), "{entry} {miss}");
        }
    }

    #[test]
    fn a_name_does_not_get_past_a_deny_on_the_address() {
        let scope = scope(&["shop-*"], &["10.0.0.250"]);
        assert_eq!(scope.check_request("shop-vault"), Ok(()));
        assert!(matches!(scope.check_asset("shop-vault", "10.0.0.250"), Err(Denial::Denied { .. })));
        assert_eq!(scope.check_request("10.0.0.1"), Ok(()));
        assert_eq!(scope.check_asset("shop-web", "10.0.0.1"), Ok(()));
        assert!(matches!(scope.check_asset("mail", "10.0.0.1"), Err(Denial::NotAllowed { .. })));
    }

    #[test]
    fn a_route_prefix_neither_dodges_a_deny_nor_borrows_an_allow() {
        for (entry, target) in
            [("web", "bastion:web"), ("bastion:web", "web"), ("bastion:", "web"), ("ssh:*", "ssh: a")]
        {
            assert!(scope(&[], &[entry]).check_request(target).is_err(), "{entry} {target}");
        }
        assert!(scope(&[], &["10.0.0.0/8"]).check_asset("ssh:web", "10.0.0.1").is_err());
        assert_eq!(scope(&[], &["bastion:*"]).check_asset("ssh:web", "10.0.0.1"), Ok(()));
        for (entry, allowed, other) in
            [("local", "local", "bastion:local"), ("bastion:local", "bastion:local", "local")]
        {
            assert_eq!(scope(&[entry], &[]).check_asset(allowed, ""), Ok(()));
            assert!(scope(&[entry], &[]).check_asset(other, "").is_err(), "{entry} {other}");
        }
    }

    #[test]
    fn a_deny_sees_the_bare_alias_and_an_allow_does_not() {
        for (entry, target) in [
            ("db-*", "ssh:db-1"),
            ("DB-1", "ssh:Db-1"),
            ("db-1", "ssh:db-1."),
            ("ssh:db-1", "ssh:db-1."),
            ("db-", "spawn:DB-1"),
            ("core db", "spawn:core db"),
            ("10.0.0.0/8", "ssh:10.1.2.3"),
        ] {
            assert!(scope(&[], &[entry]).check_request(target).is_err(), "{entry} {target}");
            assert!(scope(&[], &[entry]).check_asset(target, "192.0.2.1").is_err(), "{entry} {target}");
            assert!(scope(&[entry], &[]).check_asset(target, "192.0.2.1").is_err(), "{entry} {target}");
        }
        for entry in ["db.example.com", "ssh:db.example.com"] {
            assert!(scope(&[], &[entry]).check_asset("ssh:main", "DB.example.com.").is_err(), "{entry}");
        }
        for (entry, target) in [("bastion:db-1", "ssh:db-1"), ("spawn:db-1", "ssh:db-1"), ("local", "ssh:local")] {
            assert_eq!(scope(&[], &[entry]).check_asset(target, "192.0.2.1"), Ok(()), "{entry} {target}");
        }
    }

    #[test]
    fn blank_entries_match_nothing() {
        assert!(scope(&[" "], &[]).check_asset("web", "").is_err());
        assert_eq!(scope(&[], &[""]).check_asset("web", ""), Ok(()));
        assert_eq!(Scope::default().check_asset("web", "10.0.0.1"), Ok(()));
    }

    #[test]
    fn a_malformed_range_is_an_error() {
        for entry in ["10.0.0.0/33", "10.0.0/24", "10.0.0.0/", "shop/web", "fd00::/129"] {
            let error = Scope::new(&[], &strings(&["web", entry])).unwrap_err();
            assert_eq!((error.list, error.index, error.entry.as_str()), ("deniedTargets", 1, entry));
        }
    }

    #[test]
    fn a_cut_name_is_denied_in_doubt_and_never_allowed_by_guess() {
        let cut = "shop-eu...node-7";
        for entry in ["*vault*", "shop-eu-vault-node-7", "shop-eu-vault-"] {
            let denial = scope(&[], &[entry]).check_asset(cut, "10.0.0.1");
            assert!(matches!(denial, Err(Denial::PossiblyDenied { .. })), "{entry}");
            assert!(scope(&[entry], &[]).check_asset(cut, "10.0.0.1").is_err(), "{entry}");
        }
        assert_eq!(
            scope(&["shop-*-7"], &["mail-*", "*-8", "ledger", "10.1.0.0/16"]).check_asset(cut, "10.0.0.1"),
            Ok(())
        );
        assert!(scope(&["shop-eu."], &[]).check_asset(cut, "10.0.0.1").is_err());
    }

    proptest! {
        #[test]
        fn cutting_a_name_never_widens_the_scope(
            entry in "[ab.*-]{1,6}", head in "[ab.-]{0,3}", middle in "[ab.-]{1,4}", tail in "[ab.-]{0,3}",
        ) {
            for scope in [scope(&[&entry], &[]), scope(&[], &[&entry])] {
                let full = format!("{head}{middle}{tail}");
                prop_assume!(!full.contains("..."));
                let cut_passes = scope.check_asset(&format!("{head}...{tail}"), "").is_ok();
                prop_assert!(!cut_passes || scope.check_asset(&full, "").is_ok());
            }
        }
    }
}
