//! From a call's `hosts` to targets: names, addresses, globs, groups and exclusions, over all enabled routes.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};

use castellan_actors::{Code, Failure, Visit};
use castellan_policy::Target;
use castellan_policy::wildcard::Syntax;
use castellan_terminal::koko::{Asset, fold_name};
use castellan_terminal::shell::is_user_name;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::tools::groups::{belongs, find_group, learn_accounts};
use crate::tools::schema::COMMA_SEPARATED;
use crate::tools::{Context, invalid_arguments};

const MAX_HOSTS: usize = 1_000;
const MAX_SIMILAR: usize = 8;

#[derive(Deserialize, JsonSchema)]
pub struct HostArguments {
    /// Names, addresses, globs, @group, !exclusion
    #[schemars(extend("format" = COMMA_SEPARATED))]
    pub hosts: Vec<String>,
    #[serde(flatten)]
    pub user: UserArguments,
}

#[derive(Default, Deserialize, JsonSchema)]
pub struct UserArguments {
    /// Another user, such as root
    #[serde(rename = "as")]
    pub run_as: Option<String>,
    /// Bastion account
    pub account: Option<String>,
}

#[derive(Debug, Clone)]
pub struct Host {
    /// As the caller wrote it, or the shortest name that means it.
    pub name: String,
    pub visit: Visit,
}

pub struct Chosen {
    /// In the order asked, and never empty.
    pub hosts: Vec<Host>,
    pub notes: Vec<String>,
}

/// Every host of the enabled routes. An asset's name is its target.
pub struct Known {
    pub assets: Vec<Asset>,
    /// Why some route's hosts are missing.
    pub gaps: Vec<Failure>,
    has_bastion: bool,
    /// How many have each address, and each name with and without its route.
    by_address: HashMap<String, usize>,
    by_target: HashMap<String, usize>,
    by_bare_name: HashMap<String, usize>,
}

fn bare_name(target: &str) -> &str {
    Target::parse(target).bare_name()
}

pub fn route_of(target: &str) -> &'static str {
    match Target::parse(target) {
        Target::Local => "local",
        Target::Spawn(_) => "spawn",
        Target::Ssh(_) => "ssh",
        Target::Bastion(_) => "bastion",
    }
}

pub fn with_route(target: &str) -> String {
    if target == "local" { target.to_owned() } else { format!("{}:{}", route_of(target), bare_name(target)) }
}

fn is_pattern(entry: &str) -> bool {
    entry.starts_with(['@', '!']) || entry.contains(['*', '?'])
}

fn names_its_route(entry: &str) -> bool {
    Target::parse(entry).is_direct() || entry.starts_with("bastion:")
}

impl Known {
    pub async fn list(context: &Context, refresh: bool) -> Result<Self, Failure> {
        let has_bastion = context.conversation.settings().gateway().is_some();
        let (assets, gaps) = if has_bastion {
            let listed = context.conversation.assets(&context.call, refresh, "p").await?;
            let partial = Failure::new(Code::UnknownState, "the bastion did not show all of its hosts");
            let bastion = listed.bastion_failure.or((!listed.listing.complete).then_some(partial));
            (listed.listing.assets.clone(), bastion.into_iter().chain(listed.ssh_failure).collect())
        } else {
            let (assets, failure) = context.server.core().direct_assets().await;
            (assets, Vec::from_iter(failure))
        };
        let [mut by_address, mut by_target, mut by_bare_name] = std::array::from_fn(|_| HashMap::new());
        for asset in &assets {
            *by_address.entry(asset.address.clone()).or_default() += 1;
            *by_target.entry(asset.name.clone()).or_default() += 1;
            *by_bare_name.entry(bare_name(&asset.name).to_owned()).or_default() += 1;
        }
        Ok(Self { assets, gaps, has_bastion, by_address, by_target, by_bare_name })
    }

    /// The name to show, and the target. Assets that share a name go by their address, or if they share that too,
    /// by the id that the API gives them.
    pub fn names_of(&self, asset: &Asset) -> (String, String) {
        let bare = bare_name(&asset.name);
        if self.by_target.get(&asset.name) != Some(&1) {
            let id = asset.api.as_ref().filter(|_| self.by_address.get(&asset.address) != Some(&1)).map(|api| &api.id);
            let target = id.unwrap_or(&asset.address);
            (target.clone(), target.clone())
        } else if self.by_bare_name.get(bare) == Some(&1) && (bare == asset.name || !names_its_route(bare)) {
            (bare.to_owned(), asset.name.clone())
        } else {
            (with_route(&asset.name), asset.name.clone())
        }
    }

    /// Comes before [`Self::matching`] for an entry that may be a group, or the exclusion of one.
    pub async fn prepare_for(&mut self, context: &Context, entry: &str) -> Result<(), Failure> {
        let Some(name) = entry.strip_prefix('!').unwrap_or(entry).trim().strip_prefix('@') else { return Ok(()) };
        learn_accounts(context, &find_group(context, name)?, &mut self.assets).await
    }

    /// Those that a glob or a group takes in, or that have exactly this name or address.
    pub fn matching(&self, context: &Context, entry: &str) -> Result<Vec<&Asset>, Failure> {
        self.matching_as(context, entry, |text| text.into())
    }

    /// An exclusion errs on the wide side: it ignores case, and whether a space is written as `_`.
    fn excluded_by(&self, context: &Context, entry: &str) -> Result<Vec<&Asset>, Failure> {
        self.matching_as(context, entry, |text| fold_name(text).into())
    }

    fn matching_as<'a>(
        &'a self,
        context: &Context,
        entry: &str,
        form: fn(&str) -> Cow<'_, str>,
    ) -> Result<Vec<&'a Asset>, Failure> {
        if let Some(group) = entry.strip_prefix('@') {
            let group = find_group(context, group)?;
            return Ok(self.assets.iter().filter(|asset| belongs(asset, &group)).collect());
        }
        let route = names_its_route(entry).then(|| route_of(entry));
        let pattern = form(bare_name(entry));
        let fits = |text: &str| !text.is_empty() && Syntax::OpenSsh.matches(&pattern, &form(text));
        let has_id = |asset: &Asset| asset.api.as_ref().is_some_and(|api| api.id == *pattern);
        let on_route = self.assets.iter().filter(|asset| route.is_none_or(|route| route == route_of(&asset.name)));
        Ok(on_route.filter(|asset| fits(bare_name(&asset.name)) || fits(&asset.address) || has_id(asset)).collect())
    }

    /// The target of a name or address that names no route.
    fn find(&self, context: &Context, entry: &str) -> Result<String, Failure> {
        let mut found = self.matching(context, entry)?;
        // On one route, a host of that name wins over one that only has it as its address.
        let is_named = |asset: &Asset| bare_name(&asset.name) == entry;
        let named_on: Vec<_> = found.iter().filter(|one| is_named(one)).map(|one| route_of(&one.name)).collect();
        found.retain(|asset| is_named(asset) || !named_on.contains(&route_of(&asset.name)));
        match found[..] {
            [only] => Ok(self.names_of(only).1),
            // The bastion's list may be some minutes old, and its own search is exact.
            [] if self.has_bastion => Ok(entry.to_owned()),
            [] => Err(self.not_found(context, entry)),
            _ => {
                let forms: Vec<String> = found.iter().map(|asset| with_route(&self.names_of(asset).1)).collect();
                Err(Failure::new(
                    Code::AssetAmbiguous,
                    format!("{entry} could be {}; nothing was sent", forms.join(" or ")),
                )
                .next("give the one that you mean in that form"))
            }
        }
    }

    fn not_found(&self, context: &Context, entry: &str) -> Failure {
        if let Some(failure) = nothing_configured(context) {
            return failure;
        }
        let wanted = bare_name(entry).trim_matches(['*', '?', '@']).to_lowercase();
        let similar = self.assets.iter().filter(|asset| !wanted.is_empty() && asset.matches_filter(&wanted));
        let similar: Vec<String> = similar.take(MAX_SIMILAR).map(|asset| self.names_of(asset).0).collect();
        let failure = Failure::new(Code::AssetNotFound, format!("no host matches {entry}; nothing was sent"));
        let failure =
            if similar.is_empty() { failure } else { failure.detail(format!("similar: {}", similar.join(", "))) };
        failure.next(match &context.conversation.settings().ssh.hosts[..] {
            [] => "list them with hosts",
            _ => "list them with hosts. An SSH host is there only if the user has enabled it in `ssh.hosts` or --ssh",
        })
    }
}

/// If no route at all is set up, how to get one.
pub fn nothing_configured(context: &Context) -> Option<Failure> {
    let settings = context.conversation.settings();
    settings.bastion.login().err().filter(|_| !settings.has_direct_routes())
}

impl HostArguments {
    /// For the list of jobs.
    pub fn describe(&self) -> String {
        self.hosts.join(", ")
    }

    pub async fn resolve(&self, context: &Context) -> Result<Chosen, Failure> {
        let given =
            |text: &Option<String>| text.as_deref().map(str::trim).filter(|text| !text.is_empty()).map(str::to_owned);
        let (run_as, account) = (given(&self.user.run_as), given(&self.user.account));
        if run_as.as_deref().is_some_and(|user| !is_user_name(user)) {
            return Err(invalid_arguments("`as` must be a user's name: letters, digits and . _ - @"));
        }
        let entries: Vec<&str> =
            self.hosts.iter().map(|entry| entry.trim()).filter(|entry| !entry.is_empty()).collect();
        let (named, notes) = targets(context, &entries).await?;
        if named.len() > MAX_HOSTS {
            let message = format!("`hosts` takes in {} hosts, and one call works on at most {MAX_HOSTS}", named.len());
            return Err(Failure::new(Code::TooManyTargets, message));
        }
        context.call.note_hosts(named.iter().map(|(_, target)| target.as_str()));
        let host = |(name, target)| Host {
            name,
            visit: Visit { target, account: account.clone(), run_as: run_as.clone(), cwd: None },
        };
        Ok(Chosen { hosts: named.into_iter().map(host).collect(), notes })
    }
}

/// Each host's name and target, and notes.
async fn targets(context: &Context, entries: &[&str]) -> Result<(Vec<(String, String)>, Vec<String>), Failure> {
    if entries.iter().all(|entry| entry.starts_with('!')) {
        return Err(invalid_arguments("`hosts` must name at least one host, glob or @group"));
    }
    let settings = context.conversation.settings();
    let has_one_route = !settings.has_direct_routes() && settings.gateway().is_some();
    let needs_list = |entry: &&str| is_pattern(entry) || !(names_its_route(entry) || has_one_route);
    let mut known = if entries.iter().any(needs_list) { Some(Known::list(context, false).await?) } else { None };
    // With a route's hosts missing, a name could mean another host, and a glob fewer than it should.
    if let Some(gap) = known.iter().flat_map(|known| &known.gaps).next() {
        let advice = "hosts that are named exactly and with their route, as ssh:NAME or bastion:NAME, need no list";
        let next = gap.next.iter().map(String::as_str).chain([advice]).collect::<Vec<_>>().join(". ");
        return Err(gap.clone().next(next));
    }
    if let Some(known) = &mut known {
        for entry in entries {
            known.prepare_for(context, entry).await?;
        }
    }

    let (mut named, mut excluded, mut out_of_scope) = (Vec::new(), HashSet::new(), HashSet::new());
    for &entry in entries {
        let Some(known) = known.as_ref().filter(|_| is_pattern(entry) || !names_its_route(entry)) else {
            named.push((entry.to_owned(), Target::parse(entry).to_string()));
            continue;
        };
        if !is_pattern(entry) {
            named.push((entry.to_owned(), known.find(context, entry)?));
            continue;
        }
        let exclusion = entry.strip_prefix('!').map(str::trim);
        let matches =
            exclusion.map_or_else(|| known.matching(context, entry), |entry| known.excluded_by(context, entry))?;
        if matches.is_empty() {
            return Err(known.not_found(context, exclusion.unwrap_or(entry)));
        }
        for asset in matches {
            if exclusion.is_some() {
                let address = (route_of(&asset.name) == "bastion").then(|| asset.address.clone());
                let id = asset.api.as_ref().map(|api| api.id.clone());
                excluded.extend(address.into_iter().chain(id).chain([asset.name.clone()]));
            } else if settings.gate().scope.check_asset(&asset.name, &asset.address).is_ok() {
                named.push(known.names_of(asset));
            } else {
                out_of_scope.insert(&asset.name);
            }
        }
    }
    named.retain(|(_, target)| excluded.insert(target.clone()));
    let note = (!out_of_scope.is_empty()).then(|| format!("{} matching host(s) are out of scope", out_of_scope.len()));
    if named.is_empty() {
        let code = if note.is_some() { Code::TargetDenied } else { Code::AssetNotFound };
        let why = note.unwrap_or_else(|| "every match is excluded".to_owned());
        return Err(Failure::new(code, format!("no host is left: {why}; nothing was sent")));
    }
    Ok((named, Vec::from_iter(note)))
}
